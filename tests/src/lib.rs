//! What the tests share. They run on the device that `SUMFACT_BACKEND` names.

use approx::abs_diff_eq;
use std::fmt::Display;
use std::sync::LazyLock;
use sumfact::{Coefficient, Device, Family, Mesh, Result, Space, Vector};
use sumfact_conformance::ShuffledGrid;

/// Returns the device under test.
pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::from_env().unwrap());
    &DEVICE
}

/// Parses a function.
#[track_caller]
pub fn f(text: &str) -> Coefficient {
    text.parse().unwrap()
}

/// Reads a mesh from `tests/meshes`.
pub fn read_mesh(name: &str) -> Result<Mesh> {
    Mesh::read(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("meshes").join(name))
}

/// Describes a shuffled grid with `side` cells along each axis, whose maps are of an order.
pub fn grid(dimension: usize, side: usize, order: usize) -> ShuffledGrid {
    ShuffledGrid { dimension, space_dimension: dimension, cells: side.pow(dimension as u32), order, seed: side as u64 }
}

/// Bends the inside of the unit cube, and leaves its boundary in place.
pub fn bend(dimension: usize, x: [f64; 3]) -> [f64; 3] {
    let bump: f64 = x[..dimension].iter().map(|x| 4.0 * x * (1.0 - x)).product();
    [x[0] + 0.08 * bump, x[1] - 0.06 * bump, x[2] + 0.04 * bump]
}

/// Makes the unit interval, square or cube of bent and shuffled cells.
pub fn cube(dimension: usize, side: usize, order: usize) -> Result<Mesh> {
    grid(dimension, side, order).mesh(|x| bend(dimension, x))
}

/// Makes a space on the device under test.
pub fn space(mesh: &Mesh, family: Family, order: usize) -> Result<Space> {
    Space::builder(family, order).build(device(), mesh)
}

/// Makes an `h1` space with a component for each dimension.
pub fn displacements(mesh: &Mesh, order: usize) -> Result<Space> {
    Space::builder(Family::H1, order).components(mesh.dimension()).build(device(), mesh)
}

/// Returns seeded numbers between −1 and 1.
pub fn noise(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f64() - 1.0).collect()
}

/// Returns [`noise`] on the device under test.
pub fn random(len: usize, seed: u64) -> Result<Vector> {
    Vector::from_slice(device(), &noise(len, seed))
}

/// Returns A u, or Aᵀ u.
pub fn image(a: &sumfact::Operator, u: &Vector, transposed: bool) -> Result<Vector> {
    let mut y = Vector::zeros(a.device(), if transposed { a.columns() } else { a.rows() });
    if transposed { a.apply_transposed(u, &mut y) } else { a.apply(u, &mut y) }.map(|()| y)
}

/// Asserts that a number is right to rounding.
#[track_caller]
pub fn assert_close(found: f64, expected: f64, what: impl Display) {
    assert!(
        abs_diff_eq!(found, expected, epsilon = 1e-12 * expected.abs().max(1.0)),
        "{what}: got {found}, not {expected}"
    );
}

/// Asserts that each entry is right to the rounding of the largest.
#[track_caller]
pub fn assert_same(found: &[f64], expected: &[f64], what: impl Display) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let allowed = 1e-12 * expected.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    for (i, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(abs_diff_eq!(found, expected, epsilon = allowed), "{what}: entry {i} is {found}, not {expected}");
    }
}

/// The manual's programs are tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/custom.md")]
    struct Custom;
    #[doc = include_str!("../../docs/solvers.md")]
    struct Solvers;
    #[cfg(feature = "mpi")]
    #[doc = include_str!("../../docs/mpi.md")]
    struct Ranks;
}
