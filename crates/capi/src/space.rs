//! Spaces, their functions, and files of those.

use crate::arguments::{AnyPrecision, array, choice, read_sized, required, text};
use crate::coefficient::{coefficient, sumfact_coefficient};
use crate::device::sumfact_device;
use crate::mesh::sumfact_mesh;
use crate::status::{create, free, give, guard, sumfact_status};
use crate::view::{precision, sumfact_precision, sumfact_view};
use std::ffi::c_char;
use std::mem::MaybeUninit;
use sumfact::{Quadrature, Result, Space, Vtu, internal::FAMILIES};
use sumfact_core::{ensure, with_scalar};

/// The kind of functions in a space.
pub type sumfact_family = i32;
/// Continuous functions.
pub const SUMFACT_H1: sumfact_family = 0;
/// Discontinuous functions.
pub const SUMFACT_L2: sumfact_family = 1;
/// Vector fields with continuous tangential components.
pub const SUMFACT_HCURL: sumfact_family = 2;
/// Vector fields with continuous normal components.
pub const SUMFACT_HDIV: sumfact_family = 3;

/// A kind of quadrature rule.
pub type sumfact_quadrature = i32;
/// Gauss points.
pub const SUMFACT_GAUSS: sumfact_quadrature = 0;
/// Gauss-Lobatto points, which include the ends.
pub const SUMFACT_LOBATTO: sumfact_quadrature = 1;

/// The functions of one order and family on a mesh, with their unknowns numbered on a device.
pub struct sumfact_space(pub(crate) AnyPrecision);

/// The choices for a space.
#[repr(C)]
pub struct sumfact_space_options {
    size: usize,
    /// The copies of an H1 or L2 space, which lie next to each other node by node; 1 by default.
    components: usize,
    /// The quadrature points along each direction; by default order + 2, or + 1 for Gauss on straight simplices.
    points: usize,
    quadrature: sumfact_quadrature,
    /// Of the space, and of all that is made from it or used with it.
    precision: sumfact_precision,
}

/// A function with its name in a file.
#[repr(C)]
pub struct sumfact_vtu_field<'a> {
    name: *const c_char,
    space: Option<&'a sumfact_space>,
    values: sumfact_view,
}

/// Evaluates `body` with a handle's space, whose scalar is `T`.
macro_rules! with_space {
    ($space:ident, |$T:ident| $body:expr) => {{
        let typed = &$crate::arguments::required($space, "the space")?.0;
        sumfact_core::with_scalar!(typed.precision, |$T| {
            let $space = typed.get::<sumfact::Space<$T>>()?;
            $body
        })
    }};
}
pub(crate) use with_space;

/// Makes a space. The lowest order is 1, and for L2 0. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_space_new(
    device: Option<&sumfact_device>,
    mesh: Option<&sumfact_mesh>,
    family: sumfact_family,
    order: usize,
    options: *const sumfact_space_options,
    space: Option<&mut MaybeUninit<*mut sumfact_space>>,
) -> sumfact_status {
    create(space, || {
        let (device, mesh) = (&required(device, "the device")?.device, &required(mesh, "the mesh")?.0);
        // SAFETY: C vouches for the struct, which may be all zeros.
        let options = unsafe { read_sized(options) }?;
        let (family, precision) = (choice(FAMILIES, family, "family")?, precision(options.precision)?);
        let points = if options.points == 0 { order.saturating_add(2) } else { options.points };
        let rule = choice(&[Quadrature::Gauss(points), Quadrature::Lobatto(points)], options.quadrature, "quadrature")?;
        with_scalar!(precision, |T| {
            let builder = Space::<T>::builder(family, order).components(options.components.max(1));
            let is_default = options.points == 0 && matches!(rule, Quadrature::Gauss(_));
            let builder = if is_default { builder } else { builder.quadrature(rule) };
            Ok(sumfact_space(AnyPrecision::new::<T>(builder.build(device, mesh)?)))
        })
    })
}

/// Gives the number of unknowns.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_space_dofs(
    space: Option<&sumfact_space>,
    dofs: Option<&mut MaybeUninit<usize>>,
) -> sumfact_status {
    give(dofs, || with_space!(space, |T| Ok(space.dofs())))
}

/// Sets `u` to the interpolant of `f`.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_space_interpolate(
    space: Option<&sumfact_space>,
    f: Option<&sumfact_coefficient>,
    u: sumfact_view,
) -> sumfact_status {
    guard(|| with_space!(space, |T| u.set(&space.interpolate(coefficient(f)?)?)))
}

/// Sets `b` to the integrals of `f` times each basis function, over the cells.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_space_source(
    space: Option<&sumfact_space>,
    f: Option<&sumfact_coefficient>,
    b: sumfact_view,
) -> sumfact_status {
    guard(|| with_space!(space, |T| b.set(&space.source(coefficient(f)?)?)))
}

/// Sets `b` to the integrals of `g` times each basis function, over the boundary.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_space_neumann(
    space: Option<&sumfact_space>,
    g: Option<&sumfact_coefficient>,
    b: sumfact_view,
) -> sumfact_status {
    guard(|| with_space!(space, |T| b.set(&space.neumann(coefficient(g)?)?)))
}

/// Gives the L2 norm of `u` minus `exact`.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_space_l2_error(
    space: Option<&sumfact_space>,
    u: sumfact_view,
    exact: Option<&sumfact_coefficient>,
    error: Option<&mut MaybeUninit<f64>>,
) -> sumfact_status {
    give(error, || with_space!(space, |T| space.l2_error(u.input::<T>(space.device())?, coefficient(exact)?)))
}

/// Evaluates an expression in the function `u`, such as "u" or "grad(u)", at `count` points.
///
/// `coordinates` has those of each point in turn. `values` gets the expression's entries at each point in turn, and `len`
/// must be the number of them all. Where cells meet, a value is their mean. A point outside the mesh is a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_space_probe(
    space: Option<&sumfact_space>,
    u: sumfact_view,
    expression: *const c_char,
    coordinates: *const f64,
    count: usize,
    values: *mut f64,
    len: usize,
) -> sumfact_status {
    guard(|| {
        with_space!(space, |T| {
            let numbers = count.saturating_mul(space.mesh().space_dimension());
            // SAFETY: C vouches for the string and the array.
            let (f, points) = unsafe {
                (text(expression, "the expression")?, &*array(coordinates, numbers, "the array of coordinates")?)
            };
            let found = space.probes(u.input::<T>(space.device())?, space.parse(f)?, &space.mesh().locate(points)?)?;
            // SAFETY: C vouches for the array.
            unsafe { deliver(&found, values, len) }
        })
    })
}

/// Integrates an expression in the function `u` over the region or the boundary `group`, or if that is null over all cells.
///
/// On a boundary it can read the normal, as "dot(grad(u), n)" does. `values` gets its entries, of which there must be `len`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_space_integral(
    space: Option<&sumfact_space>,
    u: sumfact_view,
    expression: *const c_char,
    group: *const c_char,
    values: *mut f64,
    len: usize,
) -> sumfact_status {
    guard(|| {
        // SAFETY: C vouches for the strings.
        let (f, group) =
            unsafe { (text(expression, "the expression")?, (!group.is_null()).then(|| text(group, "the group"))) };
        let found =
            with_space!(space, |T| space.integral(u.input::<T>(space.device())?, space.parse(f)?, group.transpose()?))?;
        // SAFETY: C vouches for the array.
        unsafe { deliver(&found, values, len) }
    })
}

/// # Safety
/// `values` is null, or has room for `len` numbers.
unsafe fn deliver(found: &[f64], values: *mut f64, len: usize) -> Result<()> {
    let (to, needed) = (array(values, len, "the array of values")?, found.len());
    ensure!(len == needed, Argument, "the array of values has {len} entries where {needed} are needed; resize it");
    // SAFETY: the caller vouches for the room, and `found` is the library's own memory.
    unsafe { to.cast::<f64>().copy_from_nonoverlapping(found.as_ptr(), len) };
    Ok(())
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_space_free(space: Option<Box<sumfact_space>>) {
    free(space);
}

/// Writes functions on one mesh as VTK's high-order cells. The file is written whole or not at all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_vtu_write(
    path: *const c_char,
    fields: *const sumfact_vtu_field<'_>,
    count: usize,
) -> sumfact_status {
    guard(|| {
        // SAFETY: C vouches for the string and the array.
        let (path, fields) = unsafe { (text(path, "the path")?, &*array(fields, count, "the array of fields")?) };
        ensure!(count > 0, Argument, "{path} would hold nothing; give at least one field");
        with_scalar!(required(fields[0].space, "the space")?.0.precision, |T| {
            let read = |field: &sumfact_vtu_field<'_>| {
                let space = required(field.space, "the space")?.0.get::<Space<T>>()?;
                // SAFETY: C vouches for the string.
                Ok((unsafe { text(field.name, "the name") }?, space.clone(), field.values.function(space)?))
            };
            let fields = fields.iter().map(read).collect::<Result<Vec<_>>>()?;
            fields.iter().try_fold(Vtu::new(), |file, (name, space, u)| file.field(name, space, u))?.write(path)
        })
    })
}
