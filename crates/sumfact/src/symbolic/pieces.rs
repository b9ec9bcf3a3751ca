//! Finds the cells or faces that each piece of a coefficient covers.

use super::Coefficient;
use crate::mesh::{Groups, marks_named};
use sumfact_core::{Result, bail, ensure};
use sumfact_mesh::{Face, Mesh};

impl Coefficient {
    /// Returns the groups on which the coefficient has a value, even if that is zero.
    pub(crate) fn support(&self) -> Groups {
        let named = self.pieces.iter().filter_map(|(labels, _)| labels.first().cloned()).collect();
        let has_rest = self.pieces.iter().any(|(labels, _)| labels.is_empty());
        Groups { named, rest: has_rest.then(|| self.excepted.clone()) }
    }

    /// Says whether the coefficient has one value for everywhere.
    pub(crate) fn is_uniform(&self) -> bool {
        matches!(&self.pieces[..], [(labels, _)] if labels.is_empty()) && self.excepted.is_empty()
    }

    /// Says whether the value with no name is kept off the group with this label.
    pub(crate) fn leaves(&self, label: &str) -> bool {
        self.support().named.iter().chain(&self.excepted).any(|own| own == label)
    }

    /// Pairs each cell or face that has a value with the number of its piece, in ascending order. `members` finds those
    /// of some groups, each of which messages call a `kind`. They call the coefficient `what`.
    pub(crate) fn assign<M: Copy + Ord>(
        &self,
        (what, kind): (&str, &str),
        members: impl Fn(&Groups) -> Result<Vec<M>>,
    ) -> Result<Vec<(M, u32)>> {
        let of = |named: &[String], rest| members(&Groups { named: named.to_vec(), rest });
        let (mut pairs, mut rest) = (Vec::new(), None);
        for (piece, (labels, _)) in (0..).zip(&self.pieces) {
            let is_nested = labels.len() > 1;
            ensure!(!is_nested, Argument, "{what} has a piecewise value on one {kind}; put all pieces at one level");
            let is_twice = labels.is_empty() && rest.replace(piece).is_some();
            ensure!(!is_twice, Argument, "{what} has two values with no {kind}; keep one");
            pairs.extend(of(labels, None)?.into_iter().map(|member| (member, piece)));
        }
        pairs.sort_unstable();
        if let Some(pair) = pairs.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let [a, b] = [0, 1].map(|i| &self.pieces[pair[i].1 as usize].0[0]);
            bail!(Argument, "{what} has two values for the same place, from {kind} `{a}` and {kind} `{b}`; keep one");
        }
        // The exceptions must exist, even if there is no rest.
        of(&self.excepted, None)?;
        if let Some(piece) = rest {
            pairs.extend(of(&[], Some(self.excepted.clone()))?.into_iter().map(|member| (member, piece)));
            pairs.sort_by_key(|pair| pair.0);
            pairs.dedup_by_key(|pair| pair.0);
        }
        Ok(pairs)
    }

    /// Returns the boundary data without its pieces on groups of points or edges.
    pub(crate) fn without_marks(&self, mesh: &Mesh) -> Self {
        let mut on_faces = self.clone();
        on_faces.pieces.retain(|piece| marks_named(mesh, &piece.0).is_none());
        on_faces
    }

    /// Returns the pieces of boundary data, the named ones first.
    pub(crate) fn boundary_pieces(&self, mesh: &Mesh, what: &str) -> Result<Vec<BoundaryPiece<'_>>> {
        let mut pieces = Vec::new();
        for (labels, value) in &self.pieces {
            let function = value.closed();
            pieces.push(BoundaryPiece { label: labels.first(), faces: Vec::new(), function, free: &value.free });
        }
        let assigned = self.assign((what, "boundary"), |groups| groups.faces(mesh))?;
        assigned.into_iter().for_each(|(face, piece)| pieces[piece as usize].faces.push(face));
        pieces.sort_by_key(|piece| piece.label.is_none());
        Ok(pieces)
    }
}

/// One value of boundary data, and where it holds.
pub(crate) struct BoundaryPiece<'a> {
    /// The boundary, unless the value is for the rest.
    pub label: Option<&'a String>,
    pub faces: Vec<Face>,
    pub function: Coefficient,
    /// The components that a Dirichlet condition leaves open.
    pub free: &'a [usize],
}
