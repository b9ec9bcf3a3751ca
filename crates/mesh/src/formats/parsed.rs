//! A mesh as its file describes it, and its conversion to tensor cells.

use super::conversion::{CellKind, ChildCell};
use super::shape::{CellShape, members};
use crate::periodic::Period;
pub(super) use crate::raw::{REPEATS, repeats};
use crate::{Group, Marks, RawMesh};
use std::collections::HashMap;
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Result, ensure};

/// Pads the list of a face's vertices.
pub const NONE: u32 = u32::MAX;

/// Cells of any shapes, all of one dimension.
#[derive(Default)]
pub struct MixedCells {
    pub kinds: Vec<CellKind>,
    /// What the file calls each cell.
    pub tags: Vec<u64>,
    /// The vertex at each corner of each cell.
    pub vertices: Vec<u32>,
    /// The point at each node of each cell, in the order of [`CellKind::nodes`].
    pub nodes: Vec<u32>,
}

impl MixedCells {
    /// Returns each cell's shape and vertices.
    pub fn iter(&self) -> impl Iterator<Item = (CellShape, &[u32])> {
        let mut rest = &self.vertices[..];
        self.kinds.iter().map_while(move |kind| Some((kind.shape, rest.split_off(..kind.shape.corners().len())?)))
    }

    /// Makes the vertices the nodes of straight-sided cells.
    pub fn use_vertices_as_nodes(&mut self) {
        let mut nodes = Vec::with_capacity(self.vertices.len());
        for (shape, vertices) in self.iter() {
            // The corners of a square go round it, and its nodes run row by row.
            let turn = usize::from(shape.is_tensor());
            nodes.extend((0..vertices.len()).map(|i| vertices[i ^ (i >> 1 & turn)]));
        }
        self.nodes = nodes;
    }
}

/// A mesh as a format's reader found it, before triangles, tetrahedra and prisms are split. Its indices are in range.
#[derive(Default)]
pub struct ParsedMesh {
    pub space_dimension: usize,
    /// The constant coordinates beyond the space dimension, such as the height of a plane mesh.
    pub level: [f64; 3],
    pub points: Vec<[f64; 3]>,
    pub cells: MixedCells,
    pub regions: Vec<Group<u32>>,
    /// Each face lists the vertices that go round it.
    pub boundaries: Vec<Group<[u32; 4]>>,
    pub marks: Marks,
    /// The periods, unless the copies of a vertex have one id already.
    pub periods: Vec<Period>,
    /// Whether the file holds one partition of a larger mesh.
    pub is_piece: bool,
    pub notices: Vec<String>,
}

/// Returns up to `N` vertices, padded with [`NONE`].
pub fn padded<const N: usize>(vertices: impl IntoIterator<Item = u32>) -> [u32; N] {
    let mut vertices = vertices.into_iter();
    std::array::from_fn(|_| vertices.next().unwrap_or(NONE))
}

/// Returns what identifies an edge or face, from whichever cell it is seen.
pub fn key(vertices: impl IntoIterator<Item = u32>) -> [u32; 4] {
    let mut key = padded(vertices);
    key.sort_unstable();
    key
}

/// Numbers the new vertices at the centres of edges, faces and cells, when cells are split into tensor cells.
struct SplitVertices {
    shared: HashMap<[u32; 4], u32>,
    next: u32,
}

impl SplitVertices {
    /// Returns the vertex at the centre of the `set` of `corners`, which make a corner, an edge or a face.
    fn of(&mut self, corners: &[u32], set: u8) -> u32 {
        if set.is_power_of_two() {
            return corners[set.trailing_zeros() as usize];
        }
        *self.shared.entry(key(members(set).map(|i| corners[i]))).or_insert_with(|| {
            self.next += 1;
            self.next - 1
        })
    }

    /// Adds to the `pairs` of a vertex and its image those of the centres of the edges and faces that they pair.
    fn pair(&self, pairs: &mut Vec<[u32; 2]>) {
        let images: HashMap<_, _> = pairs.iter().map(|&[from, to]| (from, to)).chain([(NONE, NONE)]).collect();
        pairs.extend(self.shared.iter().filter_map(|(corners, &centre)| {
            let [a, b, c, d] = corners.map(|corner| images.get(&corner).copied());
            Some([centre, *self.shared.get(&key([a?, b?, c?, d?]))?])
        }));
        pairs.sort_unstable();
    }
}

impl ParsedMesh {
    /// Converts every cell. If any is not a tensor cell then all are split, so that neighbours still match.
    pub fn into_raw(self) -> Result<RawMesh> {
        let Self {
            space_dimension,
            level,
            points,
            cells,
            mut regions,
            mut boundaries,
            marks,
            mut periods,
            mut notices,
            ..
        } = self;
        ensure!(!cells.kinds.is_empty(), Mesh, "the file has no cells; generate the mesh before saving it");
        let mut kinds = Vec::new();
        for kind in &cells.kinds {
            if !kinds.contains(kind) {
                kinds.push(*kind);
            }
        }
        let dimension = kinds[0].shape.dimension();
        let order = kinds.iter().fold(1, |order, kind| order.max(usize::from(kind.order)));
        let split = kinds.iter().any(|kind| !kind.shape.is_tensor());
        let count = if split { cells.vertices.len() } else { cells.kinds.len() };
        let empty = RawMesh { dimension, space_dimension, level, order, ..RawMesh::default() };
        empty.ensure_room(count as f64, "the mesh", "use a coarser mesh or a lower geometry order")?;

        let next = cells.vertices.iter().max().map_or(0, |last| last + 1);
        if split {
            let listed = regions.iter().map(|group| group.members.len()).sum::<usize>()
                + boundaries.iter().map(|group| 2 * group.members.len()).sum::<usize>();
            ensure_memory(32.0 * listed as f64, "splitting the groups", "use fewer overlapping groups")?;
            let fits = next as usize + 4 * (count + listed) < NONE as usize;
            ensure!(fits, Limit, "the split mesh has too many vertices to number in 32 bits; use a coarser mesh");
        }
        let mut centres = SplitVertices { shared: HashMap::new(), next };

        let plans: Vec<_> =
            kinds.iter().map(|&kind| (kind.nodes().len(), ChildCell::all(kind, split, order))).collect();
        let coordinate = |node: u32, axis: usize| points[node as usize][axis];
        let mut vertices = Vec::with_capacity(count << dimension);
        let (mut nodes, mut tags) = (Vec::with_capacity(count * empty.cell_size()), Vec::with_capacity(count));
        let (mut first_child, mut first_node, mut scratch) = (vec![0], 0, Default::default());
        for (cell, (_, corners)) in cells.iter().enumerate() {
            let (size, children) = &plans[kinds.iter().take_while(|&&kind| kind != cells.kinds[cell]).count()];
            let own = &cells.nodes[first_node..][..*size];
            let (whole, centre) = (u8::MAX >> (8 - corners.len()), centres.next);
            centres.next += u32::from(split);
            for child in children {
                let vertex = |&set: &u8| if set == whole { centre } else { centres.of(corners, set) };
                vertices.extend(child.vertices.iter().map(vertex));
                for axis in 0..space_dimension {
                    child.convert(own.iter().map(|&node| coordinate(node, axis)), &mut scratch, &mut nodes);
                }
                tags.push(cells.tags[cell]);
            }
            first_node += size;
            first_child.push(tags.len() as u32);
        }

        if split {
            for Group { members, .. } in &mut regions {
                let children = |&cell: &u32| first_child[cell as usize]..first_child[cell as usize + 1];
                *members = members.iter().flat_map(children).collect();
            }
            split_faces(&mut boundaries, &mut centres);
            periods.iter_mut().for_each(|period| centres.pair(&mut period.pairs));
            notices.push(notice(&cells, count));
        }
        let mut raw = RawMesh { vertices, nodes, tags, regions, boundaries, marks, notices, ..empty };
        raw.periodicity.periods = periods;
        Ok(raw)
    }
}

/// Replaces each face by its children.
fn split_faces(groups: &mut [Group<[u32; 4]>], centres: &mut SplitVertices) {
    let children = [1, 2, 3, 4]
        .map(CellShape::of_entity)
        .map(|shape| shape.children(true).iter().map(|child| shape.child_vertices(child)).collect::<Vec<_>>());
    for group in groups {
        for face in std::mem::take(&mut group.members) {
            let children = &children[face[1..].iter().filter(|&&vertex| vertex != NONE).count()];
            group.members.extend(children.iter().map(|sets| padded(sets.iter().map(|&set| centres.of(&face, set)))));
        }
    }
}

/// Says what was split into `count` cells.
fn notice(cells: &MixedCells, count: usize) -> String {
    let names = [
        (CellShape::Triangle, "triangle", "triangles"),
        (CellShape::Quadrilateral, "quadrilateral", "quadrilaterals"),
        (CellShape::Tetrahedron, "tetrahedron", "tetrahedra"),
        (CellShape::Prism, "prism", "prisms"),
        (CellShape::Hexahedron, "hexahedron", "hexahedra"),
    ];
    let tally = |(shape, one, many)| match cells.kinds.iter().filter(|kind| kind.shape == shape).count() {
        0 => None,
        n => Some(format!("{n} {}", if n == 1 { one } else { many })),
    };
    let from: Vec<_> = names.into_iter().filter_map(tally).collect();
    let into = if cells.kinds[0].shape.dimension() == 2 { "quadrilaterals" } else { "hexahedra" };
    format!("split {} into {count} {into}", from.join(" and "))
}
