//! Meshes.

mod coordinates;
mod division;
mod groups;
mod locations;

pub(crate) use groups::{Groups, marks_named};
pub use locations::Locations;

use division::Division;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use sumfact_core::shape::{CellShape, SHAPES};
use sumfact_core::{Result, ensure};
use sumfact_mesh::{Arrays, Bodies, Locator};

/// An unstructured mesh of cells of any [shapes](CellShape), straight or curved. Clones share it.
///
/// Cells are reordered for locality, and clockwise ones are turned round; [`cell_tag`](Self::cell_tag) leads back
/// to the source. Making a mesh fails if a cell is tangled, [bodies](Bodies) touch without being joined, or the mesh is
/// too large for the machine.
///
/// ```
/// use sumfact::Mesh;
///
/// let corners = [0.0, 0.0, 2.0, 0.0, 0.0, 1.0, 1.0, 1.0]; // of a trapezoid
/// let mesh = Mesh::builder(2, &corners, &[0, 1, 2, 3]).build()?.refine(2)?;
/// assert_eq!(mesh.cells(), 16);
/// assert!((mesh.measure()? - 1.5).abs() < 1e-12);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Mesh {
    pub(crate) inner: Arc<sumfact_mesh::Mesh>,
    /// Tells meshes apart, so that a vector cannot be used on the wrong one.
    pub(crate) id: u64,
    pub(crate) division: Arc<Division>,
    /// Finds the cells of points, once that has been needed.
    index: Arc<OnceLock<Locator>>,
    /// The split mesh that spaces take which have no element on these cells.
    substitute: Arc<OnceLock<Self>>,
}

/// A region, a boundary, or a group of points or edges.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Its number.
    pub id: i64,
    /// Its name, if it has one.
    pub name: Option<String>,
    /// The number of its cells or faces, on all ranks together. Points and edges are counted as the source listed them.
    pub count: usize,
}

impl Mesh {
    pub(crate) fn new(inner: sumfact_mesh::Mesh) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(1);
        let id = MADE.fetch_add(1, Ordering::Relaxed);
        Self {
            division: Division::alone(&inner).into(),
            inner: Arc::new(inner),
            id,
            index: Arc::default(),
            substitute: Arc::default(),
        }
    }

    /// Reads a Gmsh, MFEM, VTK, Abaqus, Exodus II, Medit, Netgen, Nastran or I-DEAS file, whatever its extension.
    /// [`MeshOptions`] reads one with other choices than the defaults.
    ///
    /// # Errors
    /// If the file cannot be read or used; the message gives the line or the cell.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        MeshOptions::default().read(path)
    }

    /// Makes the unit interval, square or cube with this many cells along each axis, and boundaries `xmin` … `zmax`.
    pub fn unit_box(cells: impl AsRef<[usize]>) -> Result<Self> {
        sumfact_mesh::Mesh::unit_box(cells.as_ref()).map(Self::new)
    }

    /// Starts a mesh of `dimension` 1, 2 or 3 from arrays: the coordinates point by point, and each cell's points,
    /// counted from 0, in lexicographic order with x fastest. A square is (0,0), (1,0), (0,1), (1,1). For other cells than
    /// segments, quadrilaterals and hexahedra, give their [`shape`](MeshBuilder::shape).
    pub fn builder<'a>(dimension: usize, points: &'a [f64], cells: &'a [usize]) -> MeshBuilder<'a> {
        let arrays = Arrays { dimension, space_dimension: dimension, order: 1, points, cells, ..Arrays::default() };
        MeshBuilder { arrays, shapes: Vec::new(), region_names: Vec::new(), boundary_names: Vec::new() }
    }

    /// Halves every edge `times` times, following the curved geometry.
    pub fn refine(&self, times: usize) -> Result<Self> {
        match times {
            0 => Ok(self.clone()),
            _ if self.division.ranks.is_alone() => self.inner.refine(times).map(Self::new),
            _ => self.refine_part(times),
        }
    }

    /// Cuts every cell into a quadrilateral or a hexahedron at each of its corners, unless all cells are such already.
    /// The curved geometry is kept exactly.
    ///
    /// # Errors
    /// If there are pyramids, or the result is too large.
    pub fn split(&self) -> Result<Self> {
        if self.inner.is_tensor() { Ok(self.clone()) } else { self.derived(sumfact_mesh::Mesh::split) }
    }

    /// Returns the split mesh, with a notice that gives the `reason`. It is the same one every time.
    pub(crate) fn substitute(&self, reason: &str) -> Result<&Self> {
        if let Some(known) = self.substitute.get() {
            return Ok(known);
        }
        let notice = format!("{reason}, so the cells are split into {}", CellShape::tensor(self.dimension()).plural());
        let split = self.derived(|mesh| Ok(mesh.split()?.with_notice(notice.clone())));
        split.map(|split| self.substitute.get_or_init(|| split)).map_err(|error| error.context(reason))
    }

    /// Lists the shapes of the cells, each with its count on all ranks together.
    pub fn shapes(&self) -> Vec<(CellShape, usize)> {
        SHAPES.into_iter().zip(self.division.shapes).filter(|pair| pair.1 > 0).collect()
    }

    /// Returns the shape of a cell. Those of one shape follow each other.
    pub fn cell_shape(&self, cell: usize) -> Result<CellShape> {
        self.ensure_cell(cell).map(|()| self.inner.shape(cell))
    }

    /// Returns the dimension of the cells.
    pub fn dimension(&self) -> usize {
        self.inner.dimension()
    }

    /// Returns the number of coordinates, which is higher for a curve or a surface.
    pub fn space_dimension(&self) -> usize {
        self.inner.space_dimension()
    }

    /// Returns the number of cells, on a [divided](Self::partition) mesh those of this rank.
    pub fn cells(&self) -> usize {
        self.inner.cells()
    }

    /// Returns the polynomial order of the cells' maps.
    pub fn geometry_order(&self) -> usize {
        self.inner.order()
    }

    /// Computes the length, area or volume. That of a divided mesh is the whole's, and every rank must ask for it.
    ///
    /// # Errors
    /// [`ErrorKind::Peer`](crate::ErrorKind::Peer) if another rank has ended.
    pub fn measure(&self) -> Result<f64> {
        self.division.ranks.sum(self.inner.measure())
    }

    /// Lists the groups of cells.
    pub fn regions(&self) -> Vec<Group> {
        describe(self.inner.regions(), &self.division.counts[1..])
    }

    /// Lists the groups of faces.
    pub fn boundaries(&self) -> Vec<Group> {
        describe(self.inner.boundaries(), &self.division.counts[1 + self.inner.regions().len()..])
    }

    /// Lists the groups of points of a 2D or 3D mesh. Dirichlet data can name them.
    pub fn point_groups(&self) -> Vec<Group> {
        self.marks(0)
    }

    /// Lists the groups of edges of a 3D mesh. Dirichlet data can name them.
    pub fn edge_groups(&self) -> Vec<Group> {
        self.marks(1)
    }

    fn marks(&self, dimension: usize) -> Vec<Group> {
        let groups = &self.inner.marks()[dimension];
        describe(groups, &Vec::from_iter(groups.iter().map(|group| group.members.len())))
    }

    /// Returns what the user should know about how the mesh was read.
    pub fn notices(&self) -> &[String] {
        self.inner.notices()
    }

    /// Returns the map of a cell: each coordinate in turn at the Gauss–Lobatto nodes of the geometry's order, on the
    /// unit square or cube. Those of other shapes are of a square or cube that collapses to the cell.
    pub fn cell_nodes(&self, cell: usize) -> Result<Vec<f64>> {
        self.ensure_cell(cell).map(|()| self.inner.cell_nodes(cell).to_vec())
    }

    /// Returns what the file or the arrays called a cell, or the cell that it was split from.
    pub fn cell_tag(&self, cell: usize) -> Result<u64> {
        self.ensure_cell(cell).map(|()| self.inner.tag(cell))
    }

    pub(crate) fn ensure_cell(&self, cell: usize) -> Result<()> {
        ensure!(cell < self.cells(), Argument, "there is no cell {cell}; the {} cells count from 0", self.cells());
        Ok(())
    }
}

fn describe<M>(groups: &[sumfact_mesh::Group<M>], counts: &[usize]) -> Vec<Group> {
    groups.iter().zip(counts).map(|(group, &count)| Group { id: group.id, name: group.name.clone(), count }).collect()
}

impl std::fmt::Debug for Mesh {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Mesh({} cells in {}D, order {})", self.cells(), self.dimension(), self.geometry_order())
    }
}

/// The choices for reading a mesh file.
///
/// ```no_run
/// use sumfact::{Bodies, MeshOptions};
///
/// let mesh = MeshOptions::default().bodies(Bodies::Fuse).read("assembly.msh")?;
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MeshOptions {
    pub(crate) bodies: Bodies,
    groups: Option<String>,
}

impl MeshOptions {
    /// Says what to do about bodies that touch or overlap without sharing vertices.
    pub fn bodies(mut self, bodies: Bodies) -> Self {
        self.bodies = bodies;
        self
    }

    /// Names the cell array of a VTK file that numbers its regions and boundaries. The default is the one with a usual
    /// name, such as `material`, or else the only one of integers.
    pub fn groups<'a>(mut self, array: impl Into<Option<&'a str>>) -> Self {
        self.groups = array.into().map(str::to_owned);
        self
    }

    /// Reads a file as [`Mesh::read`] does.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Mesh> {
        sumfact_mesh::Mesh::read_with(path.as_ref(), self.bodies, self.groups.as_deref()).map(Mesh::new)
    }
}

/// A [`Mesh`] from arrays, in the making.
#[derive(Clone, Debug)]
#[must_use]
pub struct MeshBuilder<'a> {
    arrays: Arrays<'a>,
    shapes: Vec<CellShape>,
    region_names: Vec<(i64, String)>,
    boundary_names: Vec<(i64, String)>,
}

impl<'a> MeshBuilder<'a> {
    /// Sets the number of coordinates of a point, for a curve or a surface.
    pub fn space_dimension(mut self, coordinates: usize) -> Self {
        self.arrays.space_dimension = coordinates;
        self
    }

    /// Gives all cells a shape. A triangle or a tetrahedron lists its corners in any order, a prism those of one end and
    /// then of the other, and a pyramid those around its base and then its apex.
    ///
    /// ```
    /// use sumfact::{CellShape, Mesh};
    ///
    /// let corners = [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 1.0];
    /// let mesh = Mesh::builder(2, &corners, &[0, 1, 2, 0, 2, 3]).shape(CellShape::Triangle).build()?;
    /// assert_eq!(mesh.refine(1)?.shapes(), [(CellShape::Triangle, 8)]);
    /// # Ok::<(), sumfact::Error>(())
    /// ```
    pub fn shape(self, shape: CellShape) -> Self {
        self.shapes(&[shape])
    }

    /// Gives each cell a [shape](Self::shape) of its own. Their points still follow each other in one array.
    pub fn shapes(mut self, shapes: &[CellShape]) -> Self {
        self.shapes = shapes.to_vec();
        self
    }

    /// Makes the cells curved: each then lists its points at equal steps of its reference coordinates. A tensor cell has
    /// (order + 1)^d of them, with x fastest. The others have the order of VTK's Lagrange cells, which starts with the corners.
    pub fn geometry_order(mut self, order: usize) -> Self {
        self.arrays.order = order;
        self
    }

    /// Gives the region of each cell.
    pub fn regions(mut self, ids: &'a [i64]) -> Self {
        self.arrays.region_ids = ids;
        self
    }

    /// Gives faces, each by its corner points in any order, and the boundary of each. All faces list equally many
    /// points, so among quadrilaterals a triangle repeats one.
    pub fn boundaries(mut self, faces: &'a [usize], ids: &'a [i64]) -> Self {
        (self.arrays.faces, self.arrays.face_ids) = (faces, ids);
        self
    }

    /// Names a region.
    pub fn region_name(mut self, id: i64, name: &str) -> Self {
        self.region_names.push((id, name.to_owned()));
        self
    }

    /// Names a boundary.
    pub fn boundary_name(mut self, id: i64, name: &str) -> Self {
        self.boundary_names.push((id, name.to_owned()));
        self
    }

    /// Says what to do about bodies that touch or overlap without sharing points.
    pub fn bodies(mut self, bodies: Bodies) -> Self {
        self.arrays.bodies = bodies;
        self
    }

    /// Makes the mesh.
    ///
    /// # Errors
    /// If the arrays do not fit each other, a cell is tangled, or bodies touch without being joined.
    pub fn build(self) -> Result<Mesh> {
        let Self { arrays, shapes, region_names, boundary_names } = &self;
        let arrays = Arrays { shapes, region_names, boundary_names, ..*arrays };
        sumfact_mesh::Mesh::from_arrays(&arrays).map(Mesh::new)
    }
}
