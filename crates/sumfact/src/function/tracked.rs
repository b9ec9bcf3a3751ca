//! Loads and interpolants that follow their parameters and fields.

use crate::Vector;
use crate::lower::BoundKernel;
use std::sync::Arc;
use sumfact_core::{Result, Scalar, ensure};

/// A load or an interpolant whose function reads a [`Parameter`](crate::Parameter) or a [`Field`](crate::Field).
///
/// It keeps its kernels, so computing it again compiles nothing, and moves one scalar to the host.
///
/// ```
/// use sumfact::{Coefficient, Device, Mesh, Parameter, Space};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let time = Parameter::new(0.0);
/// let mut load = space.tracked_source(Coefficient::scalar(|p| p.parameter(&time) * p.x))?;
/// time.set(6.0);
/// assert!((load.current()?.sum()? - 3.0).abs() < 1e-12); // ∫ 6x
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Tracked<T: Scalar = f64> {
    pub(super) values: Arc<Vector<T>>,
    /// The kernels that add up to the values, unless those are fixed.
    kernels: Arc<[BoundKernel]>,
    /// The changes of the inputs that the values have seen.
    seen: Option<u64>,
}

fn changes(kernels: &[BoundKernel]) -> Option<u64> {
    kernels.iter().filter_map(BoundKernel::changes).reduce(u64::wrapping_add)
}

impl<T: Scalar> Tracked<T> {
    /// Takes the values that `kernels` have just added up to.
    pub(super) fn new(values: Vector<T>, kernels: Vec<BoundKernel>) -> Self {
        let seen = changes(&kernels);
        Self { values: values.into(), kernels: seen.map_or_else(Vec::new, |_| kernels).into(), seen }
    }

    /// Returns the values of a new one.
    pub(super) fn into_vector(self) -> Vector<T> {
        Arc::into_inner(self.values).expect("it has no clone yet")
    }

    /// Returns the vector, after computing it again in place if a parameter or a field has changed.
    ///
    /// # Errors
    /// [`ErrorKind::Expression`](crate::ErrorKind::Expression) if it is no longer finite.
    pub fn current(&mut self) -> Result<&Vector<T>> {
        let changes = changes(&self.kernels);
        if changes != self.seen {
            if Arc::get_mut(&mut self.values).is_none() {
                self.values = self.values.zeros_like().into();
            }
            let values = Arc::get_mut(&mut self.values).expect("no clone shares the values now");
            BoundKernel::sum(&self.kernels, None, values)?;
            values.sum_shared()?;
            ensure!(
                values.sum()?.is_finite(),
                Expression,
                "a source, boundary data or an interpolated function has become NaN or infinite; check the \
                 parameters and fields that it reads"
            );
            self.seen = changes;
        }
        Ok(&self.values)
    }
}

impl<T: Scalar> std::fmt::Debug for Tracked<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Tracked({:?})", self.values)
    }
}
