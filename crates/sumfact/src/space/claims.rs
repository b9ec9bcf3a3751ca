//! Which unknowns Dirichlet data fixes, and which of the cells' numbers gives each its value.

use super::{ConstraintMap, Fixed, FixedFaces, Space, SparseMap};
use std::collections::BTreeMap;
use sumfact_algebra::Csr;
use sumfact_core::form::Layout;
use sumfact_core::{Entry, Restriction, Result, Scalar, ensure};
use sumfact_mesh::vector::{Vec3, cross, dot, independence, norm};
use sumfact_space::Constraints;

/// A weight, or an angle between two equations, that is only the rounding of a mesh file.
const NEGLIGIBLE: f64 = 1e-4;

/// A direction within this angle of a sliding wall's normal is that normal, which a mesh gives no better. Data along it
/// could only be met by a huge motion along the wall, so the wall prevails.
const ALONG_NORMAL: f64 = 0.03;

/// The unknowns that some pieces of Dirichlet data fix, or that the space pins itself.
pub(crate) struct Claims {
    fixed: Vec<bool>,
    /// For each piece of data and each batch of cells, the restriction through which it writes its values, and for rotated vectors a matrix whose
    /// transpose takes them to the unknowns. Each unknown is written once among all pieces and ranks.
    pieces: Vec<(Restriction, Option<Csr>)>,
}

/// Says that a combination of the entries of a vector has a given value.
struct Equation {
    weights: Vec3,
    /// The piece and the place in its restriction that have the value, unless another rank has it.
    source: Option<(usize, usize)>,
}

impl<T: Scalar> Space<T> {
    /// Returns the constraint map with a Dirichlet condition on these faces, and which face gives each fixed unknown its
    /// value. All ranks call this together.
    pub(crate) fn constrained(&self, faces: &[FixedFaces]) -> Result<(ConstraintMap, Claims)> {
        let claims = self.claims(faces)?;
        let fixed = Fixed::new(self.device(), T::PRECISION, &claims.fixed, faces)?;
        Ok((ConstraintMap { fixed, ..self.constraints.clone() }, claims))
    }

    /// Gives each unknown to the first piece that holds it, on the lowest rank.
    fn claims(&self, held: &[FixedFaces]) -> Result<Claims> {
        let mut pieces: Vec<_> =
            held.iter().flat_map(|held| held.restrictions(&self.mesh.inner, &self.numbering)).collect();
        if let Some(constraints) = self.numbering.constraints() {
            let equations = self.independent_equations(constraints, &pieces)?;
            return self.halo().ranks.agree(solved(constraints, pieces, &equations));
        }
        let mut fixed = vec![false; self.dofs()];
        for piece in &mut pieces {
            self.halo().mark_elsewhere(piece.entries.iter().filter_map(|entry| entry.index()), &mut fixed)?;
            for entry in &mut piece.entries {
                if entry.index().is_some_and(|dof| std::mem::replace(&mut fixed[dof], true)) {
                    *entry = Entry::ABSENT;
                }
            }
        }
        Ok(Claims { fixed, pieces: pieces.into_iter().map(|piece| (piece, None)).collect() })
    }

    /// Returns the layout through which one of the pieces writes its values in a batch of cells.
    pub(crate) fn claimed(&self, claims: &Claims, piece: usize, batch: usize) -> Result<Layout> {
        let ((restriction, matrix), device) = (&claims.pieces[piece * self.domains.len() + batch], self.device());
        let map = matrix.clone().map(|matrix| SparseMap::new(device, T::PRECISION, matrix)).transpose()?;
        map.unwrap_or_default().layout(device, T::PRECISION, restriction)
    }

    /// Returns the equations that count for each vector or scalar, by its first unknown. The copies of a vector can
    /// each hold some of its directions, so the ranks take one equation at a time, until none adds to the others.
    fn independent_equations(
        &self,
        constraints: &Constraints,
        pieces: &[Restriction],
    ) -> Result<BTreeMap<usize, Vec<Equation>>> {
        let (halo, mut taken) = (self.halo(), BTreeMap::<_, Vec<Equation>>::new());
        let (private, ranks) = (halo.sharing.private, &halo.ranks);
        for (piece, restriction) in pieces.iter().enumerate() {
            for _ in 0..constraints.dimension() {
                // Each rank offers one equation for each vector, as [precedence, weights]. The least wins: the master
                // node before its images, a component before one that a wall derives from it, and then the lowest rank.
                let mut offers = BTreeMap::<_, ([f64; 4], _)>::new();
                for (place, row) in restriction.entries.iter().enumerate().filter_map(|(k, e)| Some((k, e.index()?))) {
                    let (first, weights) = constraints.equation(row);
                    let weights @ [x, y, z] =
                        [0, 1, 2].map(|k| if constraints.is_held(first + k) { 0.0 } else { weights[k] });
                    if norm(weights) < ALONG_NORMAL && constraints.slides().contains_key(&first) {
                        continue;
                    }
                    let is_derived = !constraints.is_stored(row) || constraints.is_pinned(row);
                    let precedence = (ranks.rank + usize::from(is_derived) * ranks.count) as f64;
                    let is_ahead = offers.get(&first).is_none_or(|other| precedence < other.0[0]);
                    if is_ahead && adds_to(taken.get(&first).map_or(&[], Vec::as_slice), weights) {
                        offers.insert(first, ([precedence, x, y, z], Some((piece, place))));
                    }
                }
                let none = [f64::INFINITY; 4];
                let mut shared = vec![none; self.dofs() - private];
                offers.range(private..).for_each(|(first, offer)| shared[first - private] = offer.0);
                halo.join(&mut shared, (none, |a: [f64; 4], b: [f64; 4]| if b[0] < a[0] { b } else { a }), || Ok(()))?;
                let by_others =
                    |(_, best): &(usize, [f64; 4])| *best != none && best[0] as usize % ranks.count != ranks.rank;
                offers.extend((private..).zip(shared).filter(by_others).map(|(first, best)| (first, (best, None))));
                for (first, ([_, weights @ ..], source)) in offers {
                    taken.entry(first).or_default().push(Equation { weights, source });
                }
            }
        }
        Ok(taken)
    }
}

/// Says whether an equation with these weights is independent of the `others`.
fn adds_to(others: &[Equation], weights: Vec3) -> bool {
    independence(&Vec::from_iter(others.iter().map(|other| other.weights)), weights) > NEGLIGIBLE
}

/// Solves the `equations` of each vector for the entries that they name.
fn solved(
    constraints: &Constraints,
    mut pieces: Vec<Restriction>,
    equations: &BTreeMap<usize, Vec<Equation>>,
) -> Result<Claims> {
    let (len, mut columns) = (constraints.columns(), vec![Vec::new(); pieces.len()]);
    let mut fixed = vec![false; len];
    constraints.pinned().for_each(|dof| fixed[dof] = true);
    pieces.iter_mut().for_each(|piece| piece.entries.fill(Entry::ABSENT));
    for (&first, equations) in equations {
        let is_named = |&k: &usize| equations.iter().any(|equation| equation.weights[k].abs() > NEGLIGIBLE / 2.0);
        let (named, others): (Vec<_>, Vec<_>) = (0..3).partition(is_named);
        ensure!(
            named.len() == equations.len() || !constraints.slides().contains_key(&first),
            Argument,
            "Dirichlet data with a `free` component meets a sliding wall that is oblique to all axes; make it a sliding \
             wall too, or fix all components"
        );
        ensure!(
            named.len() == equations.len(),
            Argument,
            "the Dirichlet data leaves a component `free` on the rotated side of a periodic pair, where the others \
             hold a direction that is oblique on the master side; fix all components there or only that along the \
             axis, or make this side the master"
        );
        named.iter().for_each(|k| fixed[first + k] = true);
        // With a row of the identity for each other entry, the matrix is square, and its inverse is its adjugate.
        let units = others.iter().map(|&k| [0, 1, 2].map(|j| f64::from(j == k)));
        let rows: Vec<_> = equations.iter().map(|equation| equation.weights).chain(units).collect();
        for (k, (piece, place)) in equations.iter().enumerate().filter_map(|(k, it)| Some((k, it.source?))) {
            let column = cross(rows[(k + 1) % 3], rows[(k + 2) % 3]);
            pieces[piece].entries[place] = Entry::new(columns[piece].len(), false);
            columns[piece].push(Vec::from_iter(named.iter().map(|&j| (first + j, column[j] / dot(column, rows[k])))));
        }
    }
    let piece = |(restriction, columns): (Restriction, Vec<Vec<(usize, f64)>>)| match columns.len() {
        0 => (Restriction { len, ..restriction }, None),
        count => {
            let matrix = Csr::from_rows(count, len, |i, row| columns[i].iter().for_each(|&(j, w)| row.add(j, w)));
            (Restriction { len: count, ..restriction }, Some(matrix))
        }
    };
    Ok(Claims { fixed, pieces: pieces.into_iter().zip(columns).map(piece).collect() })
}
