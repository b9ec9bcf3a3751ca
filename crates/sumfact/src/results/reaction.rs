//! The force or the heat that a support supplies.

use crate::mesh::{Groups, marks_named};
use crate::space::wall_normals;
use crate::{Dirichlet, Family, Space, View};
use std::collections::{BTreeMap, BTreeSet};
use sumfact_core::{Result, Scalar, ensure};
use sumfact_mesh::vector::{Vec3, cross, dot, independence};
use sumfact_runtime::{AnyVector, Halo, Reduce};

/// The sum of the residual A u − b over the unknowns that one support fixes, for each component.
///
/// That balances the loads to the solver's accuracy on any mesh, which an integral of the flux does not. Every unknown
/// counts once: for a [sliding](crate::SpaceBuilder::slip) wall along its normal, and otherwise for the support that gives
/// it its value. Boundaries that one piece of data covers share their common unknowns by the number of their faces.
///
/// ```
/// use sumfact::{Device, Mesh, Operator, Reaction, Solver, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([3, 3])?, 2)?;
/// let (a, b, walls) = (Operator::new(&space, [Term::diffusion(1.0)])?, space.source(8.0)?, space.dirichlet(0.0)?);
/// let (mut u, mut residual) = (space.zeros(), space.zeros());
/// Solver::builder(&a).dirichlet(&walls).build()?.solve(&b, &mut u)?;
/// a.apply(&u, &mut residual)?;
/// residual.add_scaled(-1.0, &b)?;
/// let heat = Reaction::new(&space, Some(&walls), "xmin")?.value(&residual)?;
/// assert!((heat[0] + 2.0).abs() < 1e-8); // each side takes a quarter away
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Reaction<T: Scalar = f64> {
    space: Space<T>,
    /// An unknown that this rank owns, a component of the reaction, and the weight of the one in the other.
    weights: Vec<(usize, usize, f64)>,
}

impl<T: Scalar> Reaction<T> {
    /// Finds the unknowns of a `group`: a boundary, a group of points or edges, or a named pin.
    ///
    /// # Errors
    /// Unless the space is `h1`, and the group is a wall of it or has data in `dirichlet`.
    pub fn new(space: &Space<T>, dirichlet: Option<&Dirichlet<T>>, group: &str) -> Result<Self> {
        space.ensure_unmixed("a reaction")?;
        dirichlet.map_or(Ok(()), |it| space.vector_layout().admit(it.last().layout(), "the Dirichlet data"))?;
        if space.is_complex() {
            let real = Self::new(&space.fields()[0], dirichlet.map(|it| &it.fields()[0]), group)?.weights;
            let both = |(dof, component, weight): (usize, usize, f64)| {
                [0, 1].map(|k| (2 * dof + k, 2 * component + k, weight))
            };
            return Ok(Self { space: space.clone(), weights: real.into_iter().flat_map(both).collect() });
        }
        let (mesh, numbering, n) = (&*space.mesh().inner, &*space.numbering, space.components());
        ensure!(
            space.family() == Family::H1,
            Argument,
            "a reaction needs h1, not {}; take an integral",
            space.family()
        );
        let pieces = dirichlet.map_or(&[][..], |it| &it.constraints.fixed.faces);
        let is_pin = pieces.iter().any(|piece| piece.name.as_deref() == Some(group));
        let name = marks_named(mesh, &[group.to_owned()]).map(|found| found.0).or(is_pin.then(|| group.to_owned()));
        let faces = if name.is_some() { Vec::new() } else { Groups::named(group).faces(mesh)? };
        let mut is_support = false;

        // At a node that slides: the directions in which it is held, each with the group's share of the force along it.
        let slides = numbering.constraints().into_iter().flat_map(|constraints| constraints.slides());
        let slides: BTreeMap<_, _> =
            slides.filter(|(first, _)| **first < space.owned_dofs()).map(|(k, it)| (*k, it)).collect();
        let mut nodes: BTreeMap<_, _> =
            slides.iter().map(|(&k, it)| (k, (it.normals.clone(), vec![0.0; it.normals.len()]))).collect();
        let walls = Groups { named: space.walls().collect(), rest: None }.faces(mesh)?;
        let uses = wall_normals(mesh, space.order(), &walls).into_iter().filter_map(|(face, node, normal)| {
            let first = numbering.unknown(numbering.cell(face.cell as usize)[node])?;
            let known = &numbering.constraints()?.slides().get(&first)?.normals;
            let alike = |k: &usize| dot(known[*k], normal).abs();
            Some((
                first + (0..known.len()).max_by(|a, b| alike(a).total_cmp(&alike(b)))?,
                faces.binary_search(&face).is_ok(),
            ))
        });
        for (slot, share) in shares(space.halo(), uses, &mut is_support)? {
            nodes.entry(slot - slot % n).and_modify(|node| node.1[slot % n] = share);
        }

        let (mut weights, mut taken) =
            (Vec::new(), BTreeSet::from_iter(space.constraints.fixed.dofs.iter().map(|&dof| dof as usize)));
        for piece in pieces {
            let batches = piece.restrictions(mesh, numbering);
            let rows = batches.iter().flat_map(|rows| rows.entries.chunks(rows.per_cell));
            let uses = piece.faces.iter().zip(rows).flat_map(|(face, entries)| {
                let is_own = match piece.corners {
                    Some(_) => name.is_some() && piece.name == name,
                    None => faces.binary_search(face).is_ok(),
                };
                entries.iter().filter_map(move |&entry| Some((numbering.unknown(entry)?, is_own)))
            });
            for (dof, share) in shares(space.halo(), uses, &mut is_support)? {
                match nodes.get_mut(&(dof - dof % n)) {
                    Some((directions, shares)) if independence(directions, axis(dof % n)) > 1e-4 => {
                        directions.push(axis(dof % n));
                        shares.push(share);
                    }
                    None if taken.insert(dof) && share > 0.0 => weights.push((dof, dof % n, share)),
                    _ => {}
                }
            }
        }
        let remedy = match dirichlet {
            Some(_) => "for the heat or the force that passes there, take an integral",
            None => "if a Dirichlet condition holds there, pass it too, and otherwise take an integral",
        };
        ensure!(
            space.halo().ranks.any(is_support)?,
            Argument,
            "`{group}` has no Dirichlet data and is no sliding wall, so it has no reaction; {remedy}"
        );
        for (first, (directions, shares)) in nodes.into_iter().filter(|node| node.1.1.iter().any(|&share| share > 0.0))
        {
            for k in 0..n {
                let own = part(slides[&first].direction(k), directions.clone(), &shares);
                weights.extend((0..n).map(|component| (first + k, component, own[component])));
            }
        }
        Ok(Self { space: space.clone(), weights })
    }

    /// Returns each component of the reaction, from the `residual` A u − b, or R(u) − b of a nonlinear problem. In a
    /// complex space, each is its real and its imaginary part.
    ///
    /// # Errors
    /// If the residual is of another space.
    pub fn value<'a>(&self, residual: impl Into<View<'a, T>>) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.space.components() * self.space.fields().len()];
        residual.into().with(self.space.vector_layout(), "the residual", |residual| {
            let residual = residual.read()?;
            self.weights.iter().for_each(|&(dof, component, weight)| sums[component] += weight * residual[dof].into());
            Ok(())
        })?;
        self.space.halo().ranks.reduce(sums, Reduce::Sum)
    }
}

fn axis(k: usize) -> Vec3 {
    [0, 1, 2].map(|j| f64::from(j == k))
}

/// Counts the `uses` of each unknown on all ranks, and returns those that this rank owns with the share of the uses that
/// are marked. It sets `found` if this rank has a marked one.
fn shares(halo: &Halo, uses: impl Iterator<Item = (usize, bool)>, found: &mut bool) -> Result<Vec<(usize, f64)>> {
    let (sharing, mut counts) = (&halo.sharing, BTreeMap::<usize, [f64; 2]>::new());
    let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
    for (dof, is_marked) in uses {
        let count = counts.entry(dof).or_default();
        (*count, *found) = (add(*count, [1.0, is_marked.into()]), *found || is_marked);
    }
    let mut shared = vec![[0.0; 2]; sharing.len - sharing.private];
    counts.range(sharing.private..).for_each(|(dof, count)| shared[dof - sharing.private] = *count);
    halo.join(&mut shared, ([0.0; 2], add), || Ok(()))?;
    counts.extend((sharing.private..).zip(shared).filter(|pair| pair.1[0] > 0.0));
    Ok(counts.range(..sharing.owned).map(|(&dof, [all, marked])| (dof, marked / all)).collect())
}

/// Resolves a force along independent `directions`, and adds up the given `shares` of those parts.
fn part(force: Vec3, mut directions: Vec<Vec3>, shares: &[f64]) -> Vec3 {
    while directions.len() < 3 {
        let score = |a: &Vec3| independence(&directions, *a);
        let freest = (0..3).map(axis).max_by(|a, b| score(a).total_cmp(&score(b)));
        directions.extend(freest);
    }
    let mut sum = [0.0; 3];
    for (i, share) in shares.iter().enumerate() {
        let dual = cross(directions[(i + 1) % 3], directions[(i + 2) % 3]);
        (0..3).for_each(|c| sum[c] += share * directions[i][c] * dot(dual, force) / dot(dual, directions[i]));
    }
    sum
}

impl<T: Scalar> std::fmt::Debug for Reaction<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Reaction(on {:?})", self.space)
    }
}
