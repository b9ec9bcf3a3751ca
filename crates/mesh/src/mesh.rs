//! A mesh that has passed its checks, with its topology.

use crate::{Group, Interface, RawMesh, bodies, checks, entities, geometry, raw::tidy};
use std::ops::Range;
use sumfact_core::Result;
use sumfact_core::shape::{CellShape, ReferenceCell, SHAPES};

/// A side of a cell. A face that several cells share in one place is always named through the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Face {
    /// The cell.
    pub cell: u32,
    /// Twice the cube's axis across the face, plus 1 at the high end of that axis.
    pub side: u8,
}

impl Face {
    /// Returns the cell's axis across the face.
    pub fn axis(self) -> usize {
        usize::from(self.side / 2)
    }

    /// Says whether the face is at the high end of its axis, so that the axis points outwards.
    pub fn is_high(self) -> bool {
        self.side % 2 == 1
    }
}

/// The consecutive cells that have one reference cell. All ranks have the same batches, so some may be empty.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The reference cell.
    pub cell: ReferenceCell,
    /// The cells.
    pub cells: Range<usize>,
}

impl Batch {
    /// Returns those of some sorted faces that belong to these cells.
    pub fn faces<'a>(&self, faces: &'a [Face]) -> &'a [Face] {
        let [start, end] =
            [self.cells.start, self.cells.end].map(|k| faces.partition_point(|it| (it.cell as usize) < k));
        &faces[start..end]
    }
}

/// A conforming mesh whose cells have det J > 0 and are ordered for locality, or one rank's subdomain of one.
#[derive(Clone, Debug)]
pub struct Mesh {
    /// The cells and regions, with dense vertex ids.
    pub(crate) raw: RawMesh,
    entities: Vec<u32>,
    /// The number of entities of each shape.
    entity_counts: [usize; 8],
    batches: Vec<Batch>,
    boundaries: Vec<Group<Face>>,
    outer_faces: Vec<Face>,
    interface: Interface,
}

impl Mesh {
    /// Checks a raw mesh, turns its clockwise cells round and orders its cells for locality.
    ///
    /// # Errors
    /// `Mesh` if a cell is tangled or collapsed, or cells overlap or do not meet face to face; `Limit` and `Memory`.
    pub fn new(mut raw: RawMesh) -> Result<Self> {
        raw.check_arrays()?;
        raw.turn_upright()?;
        raw.align();
        raw.reorder();
        let mut mesh = Self::connect(raw);
        checks::neighbours(&mesh)?;
        let pairs = bodies::vertices_to_fuse(&mesh, mesh.raw.bodies)?;
        if !pairs.is_empty() {
            let mut fused = bodies::fuse(mesh, &pairs);
            fused.check_arrays()?;
            if fused.align() {
                fused.reorder();
            }
            mesh = Self::connect(fused);
            checks::neighbours(&mesh)?;
        }
        bodies::ensure_no_overlap(&mesh, mesh.raw.bodies)?;
        mesh.close_periods()
    }

    /// Finds the topology of cells that are already upright and in order.
    fn connect(mut raw: RawMesh) -> Self {
        let vertex_count = raw.compact_vertices(&[]);
        raw.cover_with_regions();
        let listed = std::mem::take(&mut raw.boundaries);
        let (entities, (mut boundaries, strays)) =
            rayon::join(|| entities::identify(&raw, vertex_count), || entities::locate(&raw, &listed, vertex_count));
        tidy(&mut boundaries);
        if strays > 0 {
            raw.notices.push(format!("boundary faces that belong to no cell are left out: {strays} of them"));
        }
        Self::assemble(raw, entities, boundaries, Interface::default())
    }

    pub(crate) fn assemble(
        raw: RawMesh,
        (entities, entity_counts): (Vec<u32>, [usize; 8]),
        boundaries: Vec<Group<Face>>,
        interface: Interface,
    ) -> Self {
        let outer_faces = entities::outer_faces(&raw, &entities, entity_counts.iter().sum(), &interface);
        let batch = |&cell: &ReferenceCell| {
            let all = &raw.reference_cells;
            Batch { cell, cells: all.partition_point(|&it| it < cell)..all.partition_point(|&it| it <= cell) }
        };
        let batches = match raw.batch_cells[..] {
            [] => vec![Batch { cell: CellShape::tensor(raw.dimension).into(), cells: 0..raw.tags.len() }],
            _ => raw.batch_cells.iter().map(batch).collect(),
        };
        Self { raw, entities, entity_counts, batches, boundaries, outer_faces, interface }
    }

    /// Returns the runs of cells that have the same reference cell. There is at least one.
    pub fn batches(&self) -> &[Batch] {
        &self.batches
    }

    /// Returns the shape of a cell.
    #[inline]
    pub fn shape(&self, cell: usize) -> CellShape {
        self.raw.shape(cell)
    }

    /// Says whether the cells of all ranks are segments, quadrilaterals or hexahedra.
    pub fn is_tensor(&self) -> bool {
        self.raw.batch_cells.is_empty()
    }

    /// Says whether any rank may have a cell of this shape.
    pub fn has(&self, shape: CellShape) -> bool {
        self.batches.iter().any(|batch| batch.cell.shape == shape)
    }

    /// Returns what this subdomain shares with other ranks.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Returns the dimension d of the cells.
    pub fn dimension(&self) -> usize {
        self.raw.dimension
    }

    /// Returns the number of coordinates of a point.
    pub fn space_dimension(&self) -> usize {
        self.raw.space_dimension
    }

    /// Returns the coordinates beyond the space dimension, such as the height of a plane mesh. The others are zero.
    pub fn level(&self) -> [f64; 3] {
        self.raw.level
    }

    /// Returns the order of the cells' maps.
    pub fn order(&self) -> usize {
        self.raw.order
    }

    /// Returns the number of cells.
    pub fn cells(&self) -> usize {
        self.raw.tags.len()
    }

    /// Returns the coordinates by cell, component and node, at the cube's (order + 1)^d Gauss–Lobatto nodes with x
    /// fastest. They give the map of any shape exactly, as that of a collapsed cube.
    pub fn nodes(&self) -> &[f64] {
        &self.raw.nodes
    }

    /// Returns the coordinates of one cell, by component and node.
    pub fn cell_nodes(&self, cell: usize) -> &[f64] {
        self.raw.cell_nodes(cell)
    }

    /// Returns the position of a corner of a cell, padded with zeros.
    pub fn corner(&self, cell: usize, corner: usize) -> [f64; 3] {
        self.raw.position(cell, self.raw.corner_node(corner))
    }

    /// Returns the vertex at each corner of a cell's cube. Those of a whole mesh are numbered in order of first touch.
    #[inline]
    pub fn cell_vertices(&self, cell: usize) -> &[u32] {
        self.raw.cell_vertices(cell)
    }

    /// Returns the mesh-wide id of each [`LocalEntity`](crate::LocalEntity) of a cell. Cells that share one have the
    /// same id for it.
    ///
    /// Ids are below [`Self::entity_count`], and a vertex's is its number.
    #[inline]
    pub fn cell_entities(&self, cell: usize) -> &[u32] {
        let size = [1, 3, 9, 27][self.dimension()];
        &self.entities[cell * size..][..size]
    }

    /// Returns the [`Self::cell_entities`] of all cells.
    pub(crate) fn entities(&self) -> &[u32] {
        &self.entities
    }

    /// Returns the number of vertices, edges, faces and cells.
    pub fn entity_counts(&self) -> [usize; 4] {
        let of_dimension = |d| SHAPES.into_iter().filter(move |shape| shape.dimension() == d);
        [0, 1, 2, 3].map(|d| of_dimension(d).map(|shape| self.count_of(shape)).sum())
    }

    /// Returns the number of entities of a shape.
    pub fn count_of(&self, shape: CellShape) -> usize {
        self.entity_counts[shape as usize]
    }

    /// Returns the number of entities of all dimensions together.
    pub fn entity_count(&self) -> usize {
        self.entity_counts.iter().sum()
    }

    /// Returns what the source called a cell, or the cell that it was split from.
    pub fn tag(&self, cell: usize) -> u64 {
        self.raw.tags[cell]
    }

    /// Returns the groups of cells by ascending id, each sorted. Every cell is in at least one.
    pub fn regions(&self) -> &[Group<u32>] {
        &self.raw.regions
    }

    /// Returns the groups of faces by ascending id, each sorted. They may hold interior faces.
    pub fn boundaries(&self) -> &[Group<Face>] {
        &self.boundaries
    }

    /// Returns the faces on the boundary of the whole mesh, sorted. A face between two subdomains is not one.
    pub fn outer_faces(&self) -> &[Face] {
        &self.outer_faces
    }

    /// Returns what the user should know about how the source was read.
    pub fn notices(&self) -> &[String] {
        &self.raw.notices
    }

    /// Returns the mesh with one more of those.
    #[must_use]
    pub fn with_notice(mut self, notice: String) -> Self {
        self.raw.notices.push(notice);
        self
    }

    /// Returns the length, area or volume: exact to rounding, or to seven digits for a curve or a surface.
    pub fn measure(&self) -> f64 {
        geometry::measure(&self.raw)
    }

    /// Returns the coordinates of a face by component and node. Its axes are the cell's other axes, ascending.
    pub fn face_nodes(&self, face: Face) -> Vec<f64> {
        let (count, end) = (self.order() + 1, if face.is_high() { self.order() } else { 0 });
        let rows = self.cell_nodes(face.cell as usize).chunks(count.pow(face.axis() as u32));
        rows.skip(end).step_by(count).flatten().copied().collect()
    }
}
