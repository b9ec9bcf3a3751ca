//! Meshes.

use crate::arguments::{array, choice, read_sized, required, text};
use crate::status::{create, free, give, sumfact_status};
use std::ffi::c_char;
use std::mem::MaybeUninit;
use sumfact::{Mesh, MeshOptions, internal::BODIES};
use sumfact_core::ensure;
use sumfact_core::shape::SHAPES;

/// An unstructured mesh of cells of any shapes, straight or curved.
pub struct sumfact_mesh(pub(crate) Mesh);

/// What to do about bodies that touch or overlap without sharing vertices.
pub type sumfact_bodies = usize;
/// Refuse the mesh.
pub const SUMFACT_BODIES_REFUSE: sumfact_bodies = 0;
/// Join the bodies where their faces coincide, and refuse the mesh if they also meet in any other way.
pub const SUMFACT_BODIES_FUSE: sumfact_bodies = 1;
/// Leave the bodies apart, each with its own boundary. One piece of a partitioned mesh is accepted too.
pub const SUMFACT_BODIES_APART: sumfact_bodies = 2;

/// The shape of a cell, which says how it lists its points.
pub type sumfact_shape = usize;
/// Its two ends.
pub const SUMFACT_SEGMENT: sumfact_shape = 1;
/// Its corners in any order.
pub const SUMFACT_TRIANGLE: sumfact_shape = 2;
/// Its corners with x fastest.
pub const SUMFACT_QUADRILATERAL: sumfact_shape = 3;
/// Its corners in any order.
pub const SUMFACT_TETRAHEDRON: sumfact_shape = 4;
/// Its corners with x fastest.
pub const SUMFACT_HEXAHEDRON: sumfact_shape = 5;
/// The corners of one end, and then of the other.
pub const SUMFACT_PRISM: sumfact_shape = 6;
/// The corners around its base, and then its apex.
pub const SUMFACT_PYRAMID: sumfact_shape = 7;

/// The choices for reading a mesh file.
#[repr(C)]
pub struct sumfact_mesh_options {
    size: usize,
    bodies: sumfact_bodies,
    /// The cell array of a VTK file that numbers its regions and boundaries. If it is null, a usual name chooses.
    groups: *const c_char,
}

/// A mesh in arrays, which are copied. Each length counts the array's entries, and an empty array may be null.
#[repr(C)]
pub struct sumfact_mesh_arrays {
    size: usize,
    /// Of the cells: 1, 2 or 3.
    dimension: usize,
    /// The coordinates of a point; `dimension` by default.
    space_dimension: usize,
    /// Each cell lists the points of this order, evenly spaced in its reference coordinates; 1 by default.
    geometry_order: usize,
    /// The coordinates, point by point.
    points: *const f64,
    points_len: usize,
    /// Each cell's points, counted from 0, with x fastest: a square is (0,0), (1,0), (0,1), (1,1). Cells that are not
    /// segments, quadrilaterals or hexahedra have the order of VTK's Lagrange cells.
    cells: *const usize,
    cells_len: usize,
    /// The region of each cell, if any.
    regions: *const i64,
    regions_len: usize,
    /// Faces, each by its corner points in any order. Among quadrilaterals, a triangle repeats one.
    faces: *const usize,
    faces_len: usize,
    /// The boundary of each of those faces.
    boundaries: *const i64,
    boundaries_len: usize,
    bodies: sumfact_bodies,
    /// The shape of all cells, or of each. Without any, they are segments, quadrilaterals or hexahedra.
    shapes: *const sumfact_shape,
    shapes_len: usize,
}

/// Reads a Gmsh, MFEM, VTK, Abaqus, Exodus II, Medit, Netgen, Nastran or I-DEAS file, whatever its extension.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_mesh_read(
    path: *const c_char,
    mesh: Option<&mut MaybeUninit<*mut sumfact_mesh>>,
) -> sumfact_status {
    // SAFETY: the contract is the same.
    unsafe { sumfact_mesh_read_with(path, std::ptr::null(), mesh) }
}

/// Reads a file with other choices than the defaults. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_mesh_read_with(
    path: *const c_char,
    options: *const sumfact_mesh_options,
    mesh: Option<&mut MaybeUninit<*mut sumfact_mesh>>,
) -> sumfact_status {
    create(mesh, || {
        // SAFETY: C vouches for the string and the struct, which may be all zeros.
        let (path, options) = unsafe { (text(path, "the path")?, read_sized(options)?) };
        // SAFETY: C vouches for the string.
        let groups = (!options.groups.is_null()).then(|| unsafe { text(options.groups, "`groups`") }).transpose()?;
        MeshOptions::default()
            .bodies(choice(BODIES, options.bodies, "choice for bodies")?)
            .groups(groups)
            .read(path)
            .map(sumfact_mesh)
    })
}

/// Makes the unit interval, square or cube with `cells[i]` cells along axis i, and boundaries "xmin" to "zmax".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_mesh_unit_box(
    cells: *const usize,
    dimension: usize,
    mesh: Option<&mut MaybeUninit<*mut sumfact_mesh>>,
) -> sumfact_status {
    create(mesh, || {
        ensure!((1..=3).contains(&dimension), Argument, "a box has 1, 2 or 3 axes, not {dimension}");
        // SAFETY: C vouches for the array.
        Mesh::unit_box(unsafe { &*array(cells, dimension, "the array of cells")? }).map(sumfact_mesh)
    })
}

/// Makes a mesh from arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_mesh_from_arrays(
    arrays: *const sumfact_mesh_arrays,
    mesh: Option<&mut MaybeUninit<*mut sumfact_mesh>>,
) -> sumfact_status {
    // SAFETY: C vouches for the struct and its arrays, and the struct may be all zeros.
    create(mesh, || unsafe {
        ensure!(!arrays.is_null(), Argument, "the struct of arrays is null");
        let a = read_sized(arrays)?;
        let (points, cells) = (&*array(a.points, a.points_len, "`points`")?, &*array(a.cells, a.cells_len, "`cells`")?);
        let faces = &*array(a.faces, a.faces_len, "`faces`")?;
        let shape = |&constant: &sumfact_shape| choice(&SHAPES, constant, "shape");
        let shapes: Vec<_> =
            (*array(a.shapes, a.shapes_len, "`shapes`")?).iter().map(shape).collect::<sumfact::Result<_>>()?;
        let builder = Mesh::builder(a.dimension, points, cells)
            .shapes(&shapes)
            .space_dimension(if a.space_dimension == 0 { a.dimension } else { a.space_dimension })
            .geometry_order(a.geometry_order.max(1))
            .regions(&*array(a.regions, a.regions_len, "`regions`")?)
            .boundaries(faces, &*array(a.boundaries, a.boundaries_len, "`boundaries`")?);
        builder.bodies(choice(BODIES, a.bodies, "choice for bodies")?).build().map(sumfact_mesh)
    })
}

/// Cuts every cell into a quadrilateral or a hexahedron at each of its corners, unless all cells are such already.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_mesh_split(
    mesh: Option<&sumfact_mesh>,
    split: Option<&mut MaybeUninit<*mut sumfact_mesh>>,
) -> sumfact_status {
    create(split, || required(mesh, "the mesh")?.0.split().map(sumfact_mesh))
}

/// Halves every edge `times` times, following the curved geometry.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_mesh_refine(
    mesh: Option<&sumfact_mesh>,
    times: usize,
    refined: Option<&mut MaybeUninit<*mut sumfact_mesh>>,
) -> sumfact_status {
    create(refined, || required(mesh, "the mesh")?.0.refine(times).map(sumfact_mesh))
}

/// Gives the dimension of the cells.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_mesh_dimension(
    mesh: Option<&sumfact_mesh>,
    dimension: Option<&mut MaybeUninit<usize>>,
) -> sumfact_status {
    give(dimension, || Ok(required(mesh, "the mesh")?.0.dimension()))
}

/// Gives the number of cells.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_mesh_cells(
    mesh: Option<&sumfact_mesh>,
    cells: Option<&mut MaybeUninit<usize>>,
) -> sumfact_status {
    give(cells, || Ok(required(mesh, "the mesh")?.0.cells()))
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_mesh_free(mesh: Option<Box<sumfact_mesh>>) {
    free(mesh);
}
