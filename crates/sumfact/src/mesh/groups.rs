//! Regions and boundaries as users name them.

use sumfact_core::{Result, bail, ensure, error};
use sumfact_mesh::{Face, Group, Mark, Mesh};

/// A choice of regions, or of boundaries, by their names or numbers.
#[derive(Clone, Debug)]
pub(crate) struct Groups {
    pub named: Vec<String>,
    /// If all other cells, or all other outer faces, are chosen too: the groups that are excepted from those.
    pub rest: Option<Vec<String>>,
}

impl Groups {
    pub const ALL: Self = Self { named: Vec::new(), rest: Some(Vec::new()) };

    /// Chooses one group.
    pub fn named(label: &str) -> Self {
        Self { named: vec![label.to_owned()], rest: None }
    }

    /// Returns the cells of the chosen regions, ascending.
    pub fn cells(&self, mesh: &Mesh) -> Result<Vec<u32>> {
        self.members("region", mesh.regions(), 0..mesh.cells() as u32)
    }

    /// Returns the faces of the chosen boundaries, ascending.
    pub fn faces(&self, mesh: &Mesh) -> Result<Vec<Face>> {
        let outer = mesh.outer_faces().iter().copied().filter(|&face| !mesh.is_axis(face));
        self.members("boundary", mesh.boundaries(), outer).map_err(|error| {
            let marks: Vec<_> = mesh.marks().iter().flatten().map(describe).collect();
            let others =
                error!(Argument, "{error}; Dirichlet data can also name the points or edges {}", marks.join(", "));
            if marks.is_empty() { error } else { others }
        })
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

/// Finds the points and edges that the one of `labels` stands for, unless a boundary has that name or number. Returns
/// them with a name that is the same for either way of asking.
pub(crate) fn marks_named<'a>(mesh: &'a Mesh, labels: &[String]) -> Option<(String, Vec<&'a Mark>)> {
    let ([label], groups) = (labels, || mesh.marks().iter().flatten()) else { return None };
    let name = |group: &Group<Mark>| group.name.clone().unwrap_or_else(|| group.id.to_string());
    let numbered: Vec<_> = groups().filter(|group| label.parse() == Ok(group.id)).collect();
    let found = match numbered[..] {
        _ if mesh.boundaries().iter().any(|it| it.name.as_ref() == Some(label) || label.parse() == Ok(it.id)) => {
            return None;
        }
        _ if groups().any(|group| group.name.as_ref() == Some(label)) => label.clone(),
        [only] => name(only),
        _ => return None,
    };
    let marks = groups().filter(|group| name(group) == found).flat_map(|group| &group.members).collect();
    Some((found, marks))
}

fn describe<M>(group: &Group<M>) -> String {
    group.name.as_ref().map_or(group.id.to_string(), |name| format!("`{name}` ({})", group.id))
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
    // Several formats ignore letter case.
    let alike = groups.iter().filter(|group| group.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(label)));
    if let [group] = alike.collect::<Vec<_>>()[..] {
        return Ok(group);
    }
    let known: Vec<_> = groups.iter().map(describe).collect();
    ensure!(!known.is_empty(), Argument, "the mesh has no {kind} `{label}`, nor any other; leave the name out");
    bail!(Argument, "the mesh has no {kind} `{label}`; it has {}", known.join(", "))
}
