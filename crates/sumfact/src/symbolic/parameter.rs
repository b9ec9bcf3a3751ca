//! Numbers that change between the runs of a kernel.

use std::sync::{Arc, Mutex};
use sumfact_core::lock;

/// A number, such as the time, that formulas read through [`Point::parameter`](crate::Point::parameter).
///
/// It is an argument of the kernels, so setting it compiles nothing. Whatever was built from it takes the new value
/// when it is next used. Clones share the number.
///
/// ```
/// use sumfact::{Device, Mesh, Operator, Parameter, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let (density, one) = (Parameter::new(1.0), space.interpolate(1.0)?);
/// let m = Operator::new(&space, [Term::mass(&density)])?;
/// density.set(7.0);
/// assert!((m.form(&one, &one)? - 7.0).abs() < 1e-12);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Parameter(Arc<Mutex<(f64, u64)>>);

impl Parameter {
    /// Makes a parameter with a first value.
    pub fn new(value: f64) -> Self {
        Self(Arc::new(Mutex::new((value, 0))))
    }

    /// Returns the value.
    pub fn get(&self) -> f64 {
        lock(&self.0).0
    }

    /// Changes the value.
    pub fn set(&self, value: f64) {
        let mut state = lock(&self.0);
        *state = (value, state.1 + u64::from(value.to_bits() != state.0.to_bits()));
    }

    /// Counts the changes so far.
    pub(crate) fn changes(&self) -> u64 {
        lock(&self.0).1
    }

    /// Says whether one parameter is a clone of the other.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Parameter({})", self.get())
    }
}
