//! Finds the cells or faces that each piece of a coefficient covers.

use super::Coefficient;
use super::spread::{Place, Spread};
use sumfact_core::{Result, bail, ensure};
use sumfact_mesh::{Face, Group, Mesh};

/// A piece of Dirichlet data: its faces, its value and its open components.
type Piece<'a> = (Vec<Face>, Spread, &'a [usize]);

impl Coefficient {
    /// Pairs each member that is covered with the number of its piece, sorted by member.
    fn assign<M: Copy + Ord>(
        &self,
        (what, kind): (&str, &str),
        groups: &[Group<M>],
        everything: impl Iterator<Item = M>,
    ) -> Result<Vec<(M, u32)>> {
        let (mut named, mut rest) = (Vec::new(), None);
        for (piece, (labels, _)) in (0..).zip(&self.pieces) {
            match &labels[..] {
                [] => {
                    ensure!(rest.replace(piece).is_none(), Argument, "{what} has two values with no {kind}; keep one")
                }
                [label] => named.extend(find(groups, label, kind)?.members.iter().map(|&member| (member, piece))),
                _ => bail!(Argument, "{what} has a piecewise value on one {kind}; put all pieces at one level"),
            }
        }
        named.sort_unstable();
        if let Some(pair) = named.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let [a, b] = [0, 1].map(|i| &self.pieces[pair[i].1 as usize].0[0]);
            bail!(Argument, "{what} has two values for the same place, from {kind} `{a}` and {kind} `{b}`; keep one");
        }
        let excepted: Vec<_> = self.excepted.iter().map(|label| find(groups, label, kind)).collect::<Result<_>>()?;
        if let Some(piece) = rest {
            let is_left = |member: &M| excepted.iter().all(|group| group.members.binary_search(member).is_err());
            named.extend(everything.filter(is_left).map(|member| (member, piece)));
            named.sort_by_key(|pair| pair.0);
            named.dedup_by_key(|pair| pair.0);
        }
        Ok(named)
    }

    pub(super) fn spread(
        &self,
        (mesh, place): (&Mesh, Place<'_>),
        what: &'static str,
        choices: impl FnOnce() -> Result<Vec<Option<u32>>>,
        uniform: bool,
    ) -> Result<Spread> {
        let values: Vec<_> = self.pieces.iter().map(|piece| piece.1.clone()).collect();
        let closed = values.iter().all(|value| value.free.is_empty());
        ensure!(closed, Argument, "{what} has a `free` entry, which only Dirichlet data may have; give a number");
        Spread::new(mesh, place, what, values, if uniform { None } else { Some(choices()?) })
    }

    pub(super) fn is_uniform(&self) -> bool {
        matches!(&self.pieces[..], [(labels, _)] if labels.is_empty()) && self.excepted.is_empty()
    }

    /// Returns the groups that have a value of their own.
    pub(crate) fn named(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|(labels, _)| labels.first()).map(String::as_str)
    }

    /// Says whether there is a value with no name.
    pub(crate) fn has_rest(&self) -> bool {
        self.pieces.iter().any(|(labels, _)| labels.is_empty())
    }

    /// Says whether the value with no name is kept off the group with this label.
    pub(crate) fn leaves(&self, label: &str) -> bool {
        self.named().chain(self.excepted.iter().map(String::as_str)).any(|own| own == label)
    }

    /// Returns the cells that have a value, even if that is zero.
    pub(crate) fn covered_cells(&self, mesh: &Mesh) -> Result<impl Iterator<Item = usize>> {
        let assigned = self.assign(("a term", "region"), mesh.regions(), 0..mesh.cells() as u32)?;
        Ok(assigned.into_iter().map(|(cell, _)| cell as usize))
    }

    /// Returns the faces of each piece of boundary data, with its boundary unless it is the rest.
    pub(crate) fn faces_by_piece(&self, mesh: &Mesh, what: &str) -> Result<Vec<(Option<&str>, Vec<Face>)>> {
        let assigned = self.assign((what, "boundary"), mesh.boundaries(), mesh.outer_faces().iter().copied())?;
        let labels = self.pieces.iter().map(|(labels, _)| labels.first().map(String::as_str));
        let mut pieces: Vec<_> = labels.map(|label| (label, Vec::new())).collect();
        assigned.into_iter().for_each(|(face, piece)| pieces[piece as usize].1.push(face));
        Ok(pieces)
    }

    /// Lays the coefficient over the cells of a mesh.
    pub(crate) fn on_cells(&self, mesh: &Mesh, what: &'static str) -> Result<Spread> {
        let choices = || {
            let mut choices = vec![None; mesh.cells()];
            let assigned = self.assign((what, "region"), mesh.regions(), 0..mesh.cells() as u32)?;
            assigned.into_iter().for_each(|(cell, piece)| choices[cell as usize] = Some(piece));
            Ok(choices)
        };
        self.spread((mesh, Place::Cells), what, choices, self.is_uniform())
    }

    /// Returns the faces that boundary data covers, and lays it over them.
    pub(crate) fn on_faces(&self, mesh: &Mesh, what: &'static str) -> Result<(Vec<Face>, Spread)> {
        let assigned = self.assign((what, "boundary"), mesh.boundaries(), mesh.outer_faces().iter().copied())?;
        let choices = || Ok(assigned.iter().map(|pair| Some(pair.1)).collect());
        let faces: Vec<_> = assigned.iter().map(|pair| pair.0).collect();
        self.spread((mesh, Place::Faces(&faces)), what, choices, self.pieces.len() == 1).map(|spread| (faces, spread))
    }

    /// Returns each piece of Dirichlet data, named ones first.
    pub(crate) fn by_piece(&self, mesh: &Mesh, what: &'static str) -> Result<Vec<Piece<'_>>> {
        let mut pieces: Vec<_> = self.faces_by_piece(mesh, what)?.into_iter().zip(&self.pieces).collect();
        pieces.sort_by_key(|((label, _), _)| label.is_none());
        let split = pieces.into_iter().map(|((_, faces), (_, value))| {
            Ok((faces, Spread::new(mesh, Place::BehindFaces, what, vec![value.clone()], None)?, &value.free[..]))
        });
        split.collect()
    }
}

/// Finds a group by its name or its number.
fn find<'a, M>(groups: &'a [Group<M>], label: &str, kind: &str) -> Result<&'a Group<M>> {
    let by_name = groups.iter().find(|group| group.name.as_deref() == Some(label));
    let by_number = groups.iter().find(|group| label.parse() == Ok(group.id));
    if let Some(named) = by_name.filter(|named| by_number.is_some_and(|numbered| numbered.id != named.id)) {
        bail!(
            Argument,
            "`{label}` is the name of {kind} {} and the number of another; rename it in the mesh",
            named.id
        );
    }
    if let Some(group) = by_name.or(by_number) {
        return Ok(group);
    }
    let describe =
        |group: &Group<M>| group.name.as_ref().map_or(group.id.to_string(), |n| format!("`{n}` ({})", group.id));
    let known: Vec<_> = groups.iter().map(describe).collect();
    ensure!(!known.is_empty(), Argument, "the mesh has no {kind} `{label}`, nor any other; leave the name out");
    bail!(Argument, "the mesh has no {kind} `{label}`; it has {}", known.join(", "))
}
