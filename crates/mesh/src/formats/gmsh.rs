//! Gmsh files: which of their elements are cells, and what their groups and periodic nodes mean.

mod elements;
mod input;
mod periodic;
mod sections;

use super::cursor::Cursor;
use super::source::{Cells, REPEATS, Source, padded, repeats};
use crate::Group;
use std::collections::BTreeMap;
use std::ops::Range;
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Result, bail};

/// Consecutive elements with the same labels.
struct Run {
    /// The physical group that the elements name themselves, or 0.
    group: i64,
    entity: i64,
    /// The partition that owns the elements, or 0.
    partition: i64,
    cells: Range<u32>,
}

/// The contents of a file. The arrays are indexed by dimension, and the maps by dimension and number.
#[derive(Default)]
struct File {
    points: Vec<[f64; 3]>,
    cells: [Cells; 4],
    runs: [Vec<Run>; 4],
    /// The nodes that format 4.1, or a list of parametric nodes, gives to each entity.
    node_blocks: Vec<((usize, i64), Range<u32>)>,
    links: BTreeMap<(usize, i64), periodic::Link>,
    names: BTreeMap<(usize, i64), String>,
    /// Each entity's number before any partitioning, and its physical groups.
    entities: BTreeMap<(usize, i64), (i64, Vec<i64>)>,
    /// The number of partitions, and the partition of each entity. Only format 4.1 has these.
    partitions: (u64, BTreeMap<(usize, i64), i64>),
}

/// Reads a file. Its elements of the highest dimension are the cells, and those one lower are faces.
pub fn read(cursor: &mut Cursor) -> Result<Source> {
    let mut file = cursor.locating(sections::read)?;
    let Some(dimension) = (1..=3).rfind(|&dimension| !file.cells[dimension].kinds.is_empty()) else {
        bail!(Mesh, "the file has no lines, surface elements or volume elements; generate the mesh before saving it");
    };
    let mut notices = Vec::new();
    if file.entities.keys().any(|&(higher, _)| higher > dimension) {
        notices.push(format!(
            "the model has parts of more than {dimension}D, but their elements are not in the file; \
             to use them, mesh them and put them in a physical group"
        ));
    }
    let (space_dimension, level) = span(&file.points, &file.cells[dimension], dimension);
    let mut periods = Vec::new();
    if file.links.keys().any(|&(linked, _)| linked >= dimension) {
        notices.push("ignored `$Periodic`, which pairs whole regions and not their faces".into());
    } else if !file.links.is_empty() {
        periods = periodic::join(&mut file, dimension, space_dimension)?;
        notices.push("joined the periodic faces that `$Periodic` pairs".into());
    }
    let cells = std::mem::take(&mut file.cells[dimension]);
    if let Some(cell) = cells.iter().position(|(_, vertices)| repeats(vertices)) {
        bail!(Mesh, "element {} {REPEATS}", cells.tags[cell]);
    }

    let grouped = (0..4).any(|d| file.runs[d].iter().any(|run| !file.owners(d, run, true).is_empty()));
    if !grouped && !file.names.is_empty() {
        notices.push(
            "the named groups are empty, so entity numbers stand in; to keep them, save in format 4.1 or without \
             `Mesh.SaveAll`"
                .into(),
        );
    }
    let faces: Vec<[u32; 4]> =
        file.cells[dimension - 1].iter().map(|(_, vertices)| padded(vertices.iter().copied())).collect();
    Ok(Source {
        space_dimension,
        level,
        is_piece: file.is_piece(dimension),
        regions: file.groups(dimension, grouped, |cell| cell)?,
        boundaries: file.groups(dimension - 1, grouped, |face| faces[face as usize])?,
        points: file.points,
        cells,
        periods,
        notices,
    })
}

impl File {
    /// Says whether the cells are all of one partition, which is not known to be the only one.
    fn is_piece(&self, dimension: usize) -> bool {
        let (count, of_entity) = &self.partitions;
        let owner = |run: &Run| of_entity.get(&(dimension, run.entity)).copied().unwrap_or(run.partition);
        let mut owners = self.runs[dimension].iter().map(owner).filter(|&partition| partition > 0);
        *count != 1 && owners.next().is_some_and(|first| owners.all(|other| other == first))
    }

    /// Returns the physical groups of a run or, if the file is not `grouped`, its entity.
    fn owners<'a>(&'a self, dimension: usize, run: &'a Run, grouped: bool) -> &'a [i64] {
        let one = |id: &'a i64| if *id == 0 { &[] } else { std::slice::from_ref(id) };
        match self.entities.get(&(dimension, run.entity)) {
            Some((_, groups)) if grouped => groups,
            Some((entity, _)) => one(entity),
            None => one(if grouped { &run.group } else { &run.entity }),
        }
    }

    /// Returns the groups of one dimension, with a `member` for the index of each element.
    fn groups<M>(&self, dimension: usize, grouped: bool, member: impl Fn(u32) -> M) -> Result<Vec<Group<M>>> {
        let runs = || self.runs[dimension].iter().map(|run| (self.owners(dimension, run, grouped), run.cells.clone()));
        let listed: f64 = runs().map(|(owners, cells)| owners.len() as f64 * cells.len() as f64).sum();
        ensure_memory(32.0 * listed, "listing the physical groups", "use fewer overlapping groups")?;
        let mut groups = BTreeMap::<i64, Vec<u32>>::new();
        for (owners, cells) in runs() {
            owners.iter().for_each(|&id| groups.entry(id).or_default().extend(cells.clone()));
        }
        let group = |(id, mut elements): (i64, Vec<u32>)| {
            elements.sort_unstable();
            elements.dedup();
            let name = self.names.get(&(dimension, id)).filter(|name| grouped && !name.is_empty()).cloned();
            Group { id, name, members: elements.into_iter().map(&member).collect() }
        };
        Ok(groups.into_iter().map(group).collect())
    }
}

/// Counts the coordinates up to the last that varies by more than rounding, and returns the values of the others.
fn span(points: &[[f64; 3]], cells: &Cells, dimension: usize) -> (usize, [f64; 3]) {
    let first = points[cells.nodes[0] as usize];
    let widen = |reach: [f64; 3], &node: &u32| {
        [0, 1, 2].map(|axis| reach[axis].max((points[node as usize][axis] - first[axis]).abs()))
    };
    let reach = cells.nodes.iter().fold([0.0; 3], widen);
    let noise = 2e-14 * reach.iter().chain(&first).fold(0.0, |largest, x| x.abs().max(largest));
    let count = reach.iter().rposition(|&reach| reach > noise).map_or(0, |axis| axis + 1).max(dimension);
    (count, [0, 1, 2].map(|axis| if axis >= count && first[axis].abs() > noise { first[axis] } else { 0.0 }))
}
