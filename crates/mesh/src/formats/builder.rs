//! A mesh from tagged nodes and elements of any shape, which a file's reader or a program adds one by one.

mod elements;
mod marks;
mod model;
mod node_index;
mod periodic;

pub use model::{ElementIndex, Model, Set, some_of};

use super::parsed::{MixedCells, NONE, ParsedMesh, REPEATS, padded, repeats};
use crate::{Bodies, Group, Mesh, sets::ascending};
use elements::GmshType;
use node_index::NodeIndex;
use periodic::PeriodicMaster;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Result, bail, ensure, error};

/// The dimension and the number of a group, or of an entity: a point, curve, surface or volume of the CAD model.
pub type DimensionAndId = (usize, i64);

/// What an element belongs to. Zero stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    /// The region or the boundary.
    pub group: i64,
    /// The entity, which stands in for the group if no element has one.
    pub entity: i64,
    /// The partition that owns the element.
    pub partition: i64,
}

/// Consecutive elements with the same labels.
struct ElementRun {
    labels: Labels,
    cells: Range<u32>,
}

/// Checks and collects nodes, and then elements, with Gmsh's type numbers and order of nodes.
///
/// The elements of the highest dimension become the cells, those one lower the faces, and the rest
/// groups of edges and points. Arrays of four are indexed
/// by dimension.
#[derive(Default)]
pub struct ElementBuilder {
    points: Vec<[f64; 3]>,
    index: NodeIndex,
    /// The nodes inside each entity, if the source says so.
    node_blocks: Vec<(DimensionAndId, Range<u32>)>,
    types: BTreeMap<i64, GmshType>,
    cells: [MixedCells; 4],
    runs: [Vec<ElementRun>; 4],
    /// The elements so far by their corners and last node, to know one that comes again for another group.
    seen: [HashMap<([u32; 8], u32), u32>; 4],
    links: BTreeMap<DimensionAndId, PeriodicMaster>,
    names: BTreeMap<DimensionAndId, String>,
    /// Whether the source lists no element twice, which saves filling `seen`.
    pub(super) lists_once: bool,
    /// Each entity's number before any partitioning, and its groups, which override those of its elements.
    pub(super) entities: BTreeMap<DimensionAndId, (i64, Vec<i64>)>,
    /// The number of partitions, and the partition of each entity, if the source says so.
    pub(super) partitions: (u64, BTreeMap<DimensionAndId, i64>),
}

impl ElementBuilder {
    /// Starts a mesh. Nodes with tags below `dense_tags` are found through an array, and the others by hashing.
    pub fn new(dense_tags: usize) -> Self {
        Self { index: NodeIndex::new(dense_tags), ..Self::default() }
    }

    /// Adds a node, with the entity that it lies inside if that is known.
    pub fn add_node(&mut self, tag: u64, point: [f64; 3], entity: Option<DimensionAndId>) -> Result<()> {
        let is_finite = point.iter().all(|x| x.is_finite());
        ensure!(is_finite, Mesh, "node {tag} has a coordinate that is not finite; correct it");
        let node = self.index.add(tag)?;
        self.points.push(point);
        match self.node_blocks.last_mut() {
            Some((last, nodes)) if Some(*last) == entity && nodes.end == node => nodes.end += 1,
            _ => self.node_blocks.extend(entity.map(|entity| (entity, node..node + 1))),
        }
        Ok(())
    }

    /// Adds an element, whose node tags `next_node` gives in turn. One in several groups is added once for each.
    pub fn add_element(
        &mut self,
        gmsh_type: i64,
        tag: u64,
        labels: Labels,
        mut next_node: impl FnMut() -> Result<u64>,
    ) -> Result<()> {
        let GmshType { kind, places } = match self.types.entry(gmsh_type) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(GmshType::new(gmsh_type)?),
        };
        let dimension = kind.shape.dimension();
        let (cells, runs) = (&mut self.cells[dimension], &mut self.runs[dimension]);
        let start = cells.nodes.len();
        cells.nodes.resize(start + places.len(), 0);
        for place in places.iter() {
            let node = next_node()?;
            cells.nodes[start + place] = self.index.get(node).ok_or_else(|| {
                error!(Mesh, "element {tag} uses node {node}, which is not among the nodes; export the mesh again")
            })?;
        }
        let count = kind.shape.corners().len();
        let corners: [u32; 8] = padded(places[..count].iter().map(|place| cells.nodes[start + place]));
        let new = u32::try_from(cells.kinds.len()).ok().filter(|&new| new < NONE);
        let new = new.ok_or_else(|| error!(Limit, "the elements are too many to number in 32 bits"))?;
        let key = (corners, cells.nodes[start + places[places.len() - 1]]);
        let cell = if self.lists_once { new } else { *self.seen[dimension].entry(key).or_insert(new) };
        if cell == new {
            cells.kinds.push(*kind);
            cells.tags.push(tag);
            cells.vertices.extend(&corners[..count]);
        } else {
            cells.nodes.truncate(start);
        }
        match runs.last_mut() {
            Some(run) if (run.labels, run.cells.end) == (labels, cell) => run.cells.end += 1,
            _ => runs.push(ElementRun { labels, cells: cell..cell + 1 }),
        }
        Ok(())
    }

    /// Names a region or a boundary.
    pub fn name_group(&mut self, group: DimensionAndId, name: String) {
        self.names.insert(group, name);
    }

    /// Makes an entity the periodic image of `master`. `affine` is the 4 × 4 map from that, row by row, and `pairs` are
    /// the tags of a node and its master. Either may be empty.
    pub fn add_periodic(&mut self, entity: DimensionAndId, master: i64, affine: &[f64], pairs: &[[u64; 2]]) {
        // Gmsh also lists the nodes of entities that it did not save.
        let known = pairs.iter().filter_map(|&[node, master]| Some([self.index.get(node)?, self.index.get(master)?]));
        let pairs = (!pairs.is_empty()).then(|| known.collect());
        self.links.insert(entity, PeriodicMaster { master, affine: affine.as_chunks().0.try_into().ok(), pairs });
    }

    /// Makes the mesh.
    pub fn build(self, bodies: Bodies) -> Result<Mesh> {
        Mesh::from_parsed(self.into_parsed()?, bodies)
    }

    /// Picks the cells and the faces, joins the periodic nodes, and lists the groups.
    pub(super) fn into_parsed(mut self) -> Result<ParsedMesh> {
        (self.index, self.seen) = Default::default();
        let Some(dimension) = (1..=3).rfind(|&dimension| !self.cells[dimension].kinds.is_empty()) else {
            bail!(Mesh, "there are no lines, surface elements or volume elements; generate the mesh first");
        };
        let mut notices = Vec::new();
        if self.entities.keys().any(|&(higher, _)| higher > dimension) {
            notices.push(format!(
                "the model has parts of more than {dimension}D, but their elements are not in the file; \
             to use them, mesh them and put them in a physical group"
            ));
        }
        let (space_dimension, level) = span(&self.points, &self.cells[dimension], dimension);
        let mut periods = Vec::new();
        if self.links.keys().any(|&(linked, _)| linked >= dimension) {
            notices.push("ignored `$Periodic`, which pairs whole regions and not their faces".into());
        } else if !self.links.is_empty() {
            periods = periodic::join(&mut self, dimension, space_dimension)?;
            notices.push("joined the periodic faces that `$Periodic` pairs".into());
        }
        let cells = std::mem::take(&mut self.cells[dimension]);
        if let Some(cell) = cells.iter().position(|(_, vertices)| repeats(vertices)) {
            bail!(Mesh, "element {} {REPEATS}", cells.tags[cell]);
        }

        let grouped = (0..4).any(|d| self.runs[d].iter().any(|run| !self.owners(d, run, true).is_empty()));
        if !grouped && !self.names.is_empty() {
            let remedy = "to keep them, save in format 4.1 or without `Mesh.SaveAll`";
            notices.push(format!("the named groups are empty, so entity numbers stand in; {remedy}"));
        }
        let faces: Vec<[u32; 4]> =
            self.cells[dimension - 1].iter().map(|(_, vertices)| padded(vertices.iter().copied())).collect();
        // Entity numbers do not stand in for these groups, or a mistyped boundary would name one.
        let lower = |d: usize| if grouped && d + 1 < dimension { self.groups(d, true, |k| k) } else { Ok(Vec::new()) };
        let position =
            |node: u32| [0, 1, 2].map(|c| if c < space_dimension { self.points[node as usize][c] } else { 0.0 });
        let marks = marks::on_cells([lower(0)?, lower(1)?], &self.cells, &cells, position);
        Ok(ParsedMesh {
            marks,
            space_dimension,
            level,
            is_piece: self.is_piece(dimension),
            regions: self.groups(dimension, grouped, |cell| cell)?,
            boundaries: self.groups(dimension - 1, grouped, |face| faces[face as usize])?,
            points: self.points,
            cells,
            periods,
            notices,
        })
    }

    /// Says whether the cells are all of one partition, which is not known to be the only one.
    fn is_piece(&self, dimension: usize) -> bool {
        let (count, of_entity) = &self.partitions;
        let owner =
            |run: &ElementRun| of_entity.get(&(dimension, run.labels.entity)).copied().unwrap_or(run.labels.partition);
        let mut owners = self.runs[dimension].iter().map(owner).filter(|&partition| partition > 0);
        *count != 1 && owners.next().is_some_and(|first| owners.all(|other| other == first))
    }

    /// Returns the groups of a run or, if the mesh is not `grouped`, its entity.
    fn owners<'a>(&'a self, dimension: usize, run: &'a ElementRun, grouped: bool) -> &'a [i64] {
        let one = |id: &'a i64| if *id == 0 { &[] } else { std::slice::from_ref(id) };
        match self.entities.get(&(dimension, run.labels.entity)) {
            Some((_, groups)) if grouped => groups,
            Some((entity, _)) => one(entity),
            None => one(if grouped { &run.labels.group } else { &run.labels.entity }),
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
        let group = |(id, elements): (i64, Vec<u32>)| {
            let name = self.names.get(&(dimension, id)).filter(|name| grouped && !name.is_empty()).cloned();
            Group { id, name, members: ascending(elements).into_iter().map(&member).collect() }
        };
        Ok(groups.into_iter().map(group).collect())
    }
}

/// Counts the coordinates up to the last that varies by more than rounding, and returns the values of the others.
fn span(points: &[[f64; 3]], cells: &MixedCells, dimension: usize) -> (usize, [f64; 3]) {
    let first = points[cells.nodes[0] as usize];
    let widen = |reach: [f64; 3], &node: &u32| {
        [0, 1, 2].map(|axis| reach[axis].max((points[node as usize][axis] - first[axis]).abs()))
    };
    let reach = cells.nodes.iter().fold([0.0; 3], widen);
    let noise = 2e-14 * reach.iter().chain(&first).fold(0.0, |largest, x| x.abs().max(largest));
    let count = reach.iter().rposition(|&reach| reach > noise).map_or(0, |axis| axis + 1).max(dimension);
    (count, [0, 1, 2].map(|axis| if axis >= count && first[axis].abs() > noise { first[axis] } else { 0.0 }))
}
