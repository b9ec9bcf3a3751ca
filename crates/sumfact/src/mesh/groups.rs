//! Regions and boundaries as users name them.

use sumfact_core::{Result, bail, ensure};
use sumfact_mesh::{Face, Group, Mesh};

/// A choice of regions, or of boundaries, by their names or numbers.
#[derive(Clone, Debug)]
pub(crate) struct Groups {
    pub named: Vec<String>,
    /// If all other cells, or all other outer faces, are chosen too: the groups that are excepted from those.
    pub rest: Option<Vec<String>>,
}

impl Groups {
    pub const ALL: Self = Self { named: Vec::new(), rest: Some(Vec::new()) };

    /// Returns the cells of the chosen regions, ascending.
    pub fn cells(&self, mesh: &Mesh) -> Result<Vec<u32>> {
        self.members("region", mesh.regions(), 0..mesh.cells() as u32)
    }

    /// Returns the faces of the chosen boundaries, ascending.
    pub fn faces(&self, mesh: &Mesh) -> Result<Vec<Face>> {
        self.members("boundary", mesh.boundaries(), mesh.outer_faces().iter().copied())
    }

    fn members<M: Copy + Ord>(&self, kind: &str, groups: &[Group<M>], all: impl Iterator<Item = M>) -> Result<Vec<M>> {
        let lookup =
            |labels: &[String]| labels.iter().map(|label| find(groups, label, kind)).collect::<Result<Vec<_>>>();
        let mut members: Vec<_> = lookup(&self.named)?.iter().flat_map(|group| &group.members).copied().collect();
        if let Some(excepted) = self.rest.as_deref().map(lookup).transpose()? {
            members.extend(all.filter(|it| excepted.iter().all(|group| group.members.binary_search(it).is_err())));
        }
        members.sort();
        members.dedup();
        Ok(members)
    }
}

/// Finds a group by its name or its number.
fn find<'a, M>(groups: &'a [Group<M>], label: &str, kind: &str) -> Result<&'a Group<M>> {
    let by_name = groups.iter().find(|group| group.name.as_deref() == Some(label));
    let by_number = groups.iter().find(|group| label.parse() == Ok(group.id));
    if let Some(named) = by_name.filter(|named| by_number.is_some_and(|numbered| numbered.id != named.id)) {
        let id = named.id;
        bail!(Argument, "`{label}` is the name of {kind} {id} and the number of another; rename it in the mesh");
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
