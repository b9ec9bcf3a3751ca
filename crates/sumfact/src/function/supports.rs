//! What a Dirichlet condition is made from: data on boundaries and on groups of points or edges, pins, and unknowns.

use crate::lower::{CellPoint, Pointwise};
use crate::mesh::{Groups, marks_named};
use crate::space::FixedFaces;
use crate::symbolic::{Reading, Value};
use crate::{Coefficient, Family, Space, Vector};
use sumfact_core::{Result, Scalar, ensure};
use sumfact_mesh::vector::{minus, norm};
use sumfact_runtime::Reduce;

/// The parts of one Dirichlet condition, for [`Space::constrain`]. Where they meet, the data with a name wins, then the
/// pins, the listed unknowns and last the data with no name. A pin that would get another value than its own is refused,
/// and so is data across a sliding wall on the faces of that wall.
///
/// ```
/// use sumfact::{Device, Family, Mesh, Space, Supports};
///
/// let space = Space::<f64>::builder(Family::H1, 2).components(2).build(&Device::from_env()?, &Mesh::unit_box([4, 1])?)?;
/// let hinge_and_roller = Supports::new().pin([0.0, 0.0], [0.0, 0.0]).pin([None, Some(0.0)], [1.0, 0.0]);
/// assert_eq!(space.constrain(&hinge_and_roller)?.dofs().len(), 3);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Supports {
    pub(super) data: Option<Coefficient>,
    pins: Vec<(Option<String>, Coefficient, Vec<f64>)>,
    unknowns: Vec<(Coefficient, Vec<usize>)>,
}

impl Supports {
    /// Starts with nothing fixed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds data as [`Space::dirichlet`] takes it.
    pub fn dirichlet(mut self, g: impl Into<Coefficient>) -> Self {
        self.data = Some(self.data.take().unwrap_or_else(Coefficient::piecewise).elsewhere(g));
        self
    }

    /// Fixes the value in `h1` at the vertex that lies at a point. Components may be left free.
    pub fn pin(mut self, value: impl Into<Coefficient>, point: impl AsRef<[f64]>) -> Self {
        self.pins.push((None, value.into(), point.as_ref().to_vec()));
        self
    }

    /// Adds a [pin](Self::pin) with a name, by which a [`Reaction`](crate::Reaction) finds it.
    pub fn named_pin(mut self, name: &str, value: impl Into<Coefficient>, point: impl AsRef<[f64]>) -> Self {
        self.pins.push((Some(name.to_owned()), value.into(), point.as_ref().to_vec()));
        self
    }

    /// Fixes the unknowns `dofs` at the values that the interpolant of `g` has there. To give them one by one, let `g`
    /// be a [`Field`](crate::Field) of the same space. On a divided mesh, each rank lists its own.
    pub fn dofs(mut self, g: impl Into<Coefficient>, dofs: impl IntoIterator<Item = usize>) -> Self {
        self.unknowns.push((g.into(), dofs.into_iter().collect()));
        self
    }

    /// Returns the supports with the real (0) or the imaginary (1) part of every value.
    pub(super) fn part(&self, k: usize) -> Self {
        let mut part = self.clone();
        let values = part.pins.iter_mut().map(|pin| &mut pin.1).chain(part.unknowns.iter_mut().map(|it| &mut it.0));
        values.chain(&mut part.data).for_each(|value| *value = value.parts()[k].clone());
        part
    }

    /// Returns where each part holds and its function, in the order of precedence. All ranks call this together.
    pub(super) fn pieces<T: Scalar>(&self, space: &Space<T>, what: &str) -> Result<Vec<(FixedFaces, Coefficient)>> {
        let (mesh, ranks) = (&*space.mesh().inner, &space.halo().ranks);
        let data = space.walls().fold(self.data.clone().unwrap_or_else(Coefficient::piecewise), Coefficient::except);
        let on_faces = data.without_marks(mesh);
        let (mut boundaries, mut pieces) = (on_faces.boundary_pieces(mesh, what)?.into_iter(), Vec::new());
        let mut next_boundary = || boundaries.next().map(|it| (FixedFaces::of_faces(it.faces, it.free), it.function));
        for (labels, value) in data.pieces.iter().filter(|piece| !piece.0.is_empty()) {
            let Some((name, marks)) = marks_named(mesh, labels) else {
                pieces.extend(next_boundary());
                continue;
            };
            let is_new = pieces.iter().all(|(held, _): &(FixedFaces, _)| held.name.as_ref() != Some(&name));
            ensure!(is_new, Argument, "{what} has two values for `{name}`; keep one");
            let held = FixedFaces::of_entities(Some(name.clone()), mesh.marked(&marks), &value.free);
            let all = FixedFaces::of_entities(None, mesh.marked(&marks), &[]).restrictions(mesh, &space.numbering);
            let has_any =
                ranks.any(all.iter().flat_map(|batch| &batch.entries).any(|entry| entry.index().is_some()))?;
            ensure!(
                has_any,
                Argument,
                "`{name}` has no vertex or edge with an unknown of {}; fix a boundary",
                space.family()
            );
            pieces.push((held, value.closed()));
        }
        for (name, value, point) in &self.pins {
            ensure!(
                space.family() == Family::H1,
                Argument,
                "{} has no value at a vertex to pin; use h1",
                space.family()
            );
            let value = plain(value, "a pin")?;
            pieces.push((FixedFaces::of_entities(name.clone(), vertex(space, point)?, &value.free), value.closed()));
        }
        for (g, dofs) in &self.unknowns {
            let (len, n) = (space.dofs(), if space.family() == Family::H1 { space.components() } else { 1 });
            let beyond = ranks.any(dofs.iter().any(|&dof| dof >= len))?;
            ensure!(!beyond, Argument, "a listed unknown is beyond the {len} of the space; count from 0");
            for component in 0..n {
                let mut own: Vec<_> = dofs.iter().copied().filter(|dof| dof % n == component).collect();
                own.sort_unstable();
                let free: Vec<_> = (0..n).filter(|&other| other != component).collect();
                let held = FixedFaces::of_unknowns(mesh, &space.numbering, own, &free);
                pieces.push((held, g.clone().by_region()));
            }
        }
        let lacks_normal = pieces.iter().any(|(held, function)| held.corners.is_some() && function.reads_normal());
        ensure!(
            !lacks_normal,
            Argument,
            "{what} reads the normal `n` at a point or an edge, which has none; give a vector"
        );
        pieces.extend(next_boundary());
        Ok(pieces)
    }

    /// Checks that `values` are those of each pin, and of the `pieces` that lie on a sliding wall.
    pub(super) fn ensure_met<'a, T: Scalar>(
        &self,
        space: &Space<T>,
        pieces: impl Iterator<Item = (&'a FixedFaces, &'a Coefficient)>,
        values: &Vector<T>,
    ) -> Result<()> {
        const WHAT: &str = "the Dirichlet data";
        let (mesh, ranks, n) = (&*space.mesh().inner, &space.halo().ranks, space.components());
        let walls = Groups { named: space.walls().collect(), rest: None };
        if self.pins.is_empty() && walls.named.is_empty() {
            return Ok(());
        }
        let found = Pointwise::new(space, Some(values), (&Coefficient::unknown(space), Reading::AsGiven), WHAT)?;
        let largest = values.storage.doubles()?.into_iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let largest = -ranks.reduce([-largest], Reduce::Min)?[0];
        // The normal of a curved wall is known only roughly.
        let share = if walls.named.is_empty() { 1e-5 } else { 2e-2 };
        let misses = |wanted: &Pointwise, free: &[usize], point: CellPoint| -> Result<bool> {
            let (wanted, found) = (wanted.at(point)?, found.at(point)?);
            let allowed = share * wanted.iter().fold(largest, |largest, x| largest.max(x.abs()));
            Ok((0..n).any(|c| !free.contains(&c) && (wanted[c] - found[c]).abs() > allowed))
        };
        for (_, value, point) in &self.pins {
            let (value, mut is_missed) = (plain(value, "a pin")?, false);
            let wanted = Pointwise::new(space, None, (&value.closed(), Reading::Vector(n)), WHAT)?;
            for (cell, corners) in vertex(space, point)? {
                let at = mesh.polytope(cell as usize).corners[corners.trailing_zeros() as usize];
                is_missed |= misses(&wanted, &value.free, CellPoint { cell: cell as usize, at, side: None })?;
            }
            let remedy = "give it the same value, or leave that component `free`";
            ensure!(
                !ranks.any(is_missed)?,
                Argument,
                "the pin at {point:?} contradicts another support there; {remedy}"
            );
        }
        let (walls, mut is_missed) = (walls.faces(mesh)?, false);
        for (held, function) in pieces.filter(|piece| piece.0.corners.is_none()) {
            let wanted = Pointwise::new(space, None, (function, Reading::Vector(n)), WHAT)?;
            for face in held.faces.iter().filter(|face| walls.binary_search(face).is_ok()) {
                // Another piece may win at some of the corners.
                let (cell, side, mut everywhere) = (face.cell as usize, usize::from(face.side), true);
                for &at in mesh.polytope(cell).corners.iter().filter(|&&at| mesh.polytope(cell).is_on(side, at)) {
                    everywhere &= misses(&wanted, &held.free, CellPoint { cell, at, side: Some(side) })?;
                }
                is_missed |= everywhere;
            }
        }
        ensure!(!ranks.any(is_missed)?, Argument, "{WHAT} moves a sliding wall along its normal; keep one of the two");
        Ok(())
    }
}

fn plain<'a>(value: &'a Coefficient, what: &str) -> Result<&'a Value> {
    ensure!(value.is_uniform(), Argument, "the value of {what} is piecewise; give one value");
    Ok(&value.pieces[0].1)
}

/// Returns this rank's cells that have a vertex at a point, each with the bits of that corner.
fn vertex<T: Scalar>(space: &Space<T>, point: &[f64]) -> Result<Vec<(u32, u8)>> {
    let (mesh, ranks, place) = (&*space.mesh().inner, &space.halo().ranks, space.mesh().locate_one(point)?);
    let (point, mut found, mut nearest) = (place.points[0], Vec::new(), (f64::INFINITY, [0.0; 3]));
    for (_, hit) in &place.hits {
        let cell = hit.cell as usize;
        let reference = mesh.polytope(cell);
        for (k, &corner) in reference.corners.iter().enumerate() {
            found.extend((norm(minus(corner, hit.at)) < 1e-3).then(|| (hit.cell, reference.corners_around(corner))));
            let distance = norm(minus(mesh.corner(cell, k), point));
            nearest = if distance < nearest.0 { (distance, mesh.corner(cell, k)) } else { nearest };
        }
    }
    if !ranks.any(!found.is_empty())? {
        let [least] = ranks.reduce([nearest.0], Reduce::Min)?;
        let (_, nearest) = ranks.first(nearest.0 == least, nearest.1)?;
        let [point, nearest] = [point, nearest].map(|x| space.mesh().describe(x));
        sumfact_core::bail!(Argument, "the pin at {point} is not at a vertex; the nearest of its cell is at {nearest}");
    }
    Ok(found)
}
