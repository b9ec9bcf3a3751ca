//! A mesh as its file describes it, and its conversion to a raw mesh.

use super::conversion::{CellKind, Conversion};
use super::shape::CellShape;
use crate::periodic::Period;
pub(super) use crate::raw::{REPEATS, repeats};
use crate::{Group, Marks, RawMesh};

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
            nodes.extend((0..vertices.len()).map(|place| vertices[listed_at(shape, place)]));
        }
        self.nodes = nodes;
    }
}

/// A mesh as a format's reader found it. Its indices are in range.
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

/// Returns where files list the corner with this place in the lattice. Those of a square go round it.
fn listed_at(shape: CellShape, place: usize) -> usize {
    place ^ (place >> 1 & usize::from(shape.is_tensor() || shape == CellShape::Pyramid))
}

impl ParsedMesh {
    /// Converts every cell.
    pub fn into_raw(self) -> Result<RawMesh> {
        let Self { space_dimension, level, points, cells, regions, boundaries, marks, periods, notices, .. } = self;
        ensure!(!cells.kinds.is_empty(), Mesh, "the file has no cells; generate the mesh before saving it");
        let mut kinds = Vec::new();
        for kind in &cells.kinds {
            if !kinds.contains(kind) {
                kinds.push(*kind);
            }
        }
        let (dimension, count) = (kinds[0].shape.dimension(), cells.kinds.len());
        let order = kinds.iter().fold(1, |order, kind| order.max(usize::from(kind.order)));
        let mut raw = RawMesh {
            dimension,
            space_dimension,
            level,
            order,
            regions,
            boundaries,
            marks,
            notices,
            ..RawMesh::default()
        };
        if kinds.iter().any(|kind| !kind.shape.is_tensor()) {
            raw.reference_cells = cells.kinds.iter().map(|kind| kind.shape.into()).collect();
        }
        raw.ensure_room(count as f64, "the mesh", "use a coarser mesh or a lower geometry order")?;

        let plans: Vec<_> = kinds.iter().map(|&kind| (kind.nodes().len(), Conversion::new(kind, order))).collect();
        raw.vertices.reserve_exact(count << dimension);
        raw.nodes.reserve_exact(count * raw.cell_size());
        let (mut first_node, mut scratch) = (0, Default::default());
        for (cell, (shape, corners)) in cells.iter().enumerate() {
            let (size, conversion) = &plans[kinds.iter().take_while(|&&kind| kind != cells.kinds[cell]).count()];
            let point = |node: usize| points[cells.nodes[first_node + node] as usize];
            raw.vertices
                .extend((0..1 << dimension).map(|corner| corners[listed_at(shape, shape.corner_place(corner))]));
            for axis in 0..space_dimension {
                conversion.convert(*size, |node| point(node)[axis], &mut scratch, &mut raw.nodes);
            }
            first_node += size;
        }
        (raw.tags, raw.periodicity.periods) = (cells.tags, periods);
        Ok(raw)
    }
}
