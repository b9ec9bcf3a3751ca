//! What a solver needs of an operator or a preconditioner.

use crate::{Operator, Vector};
use std::sync::Arc;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::AnyVector;

/// A square linear map of your own, as the operator or the preconditioner of a [`Solver`](crate::Solver).
///
/// ```
/// use sumfact::{LinearMap, Operator, Result, Vector};
///
/// /// A + σ I.
/// struct Shifted<'a>(&'a Operator, f64);
///
/// impl LinearMap for Shifted<'_> {
///     fn apply_to(&mut self, x: &Vector, y: &mut Vector) -> Result<()> {
///         self.0.apply(x, &mut *y)?;
///         y.add_scaled(self.1, x)
///     }
///
///     fn is_symmetric(&self) -> bool {
///         self.0.is_symmetric()
///     }
/// }
/// ```
pub trait LinearMap<T: Scalar = f64> {
    /// Sets y to the image of x. The solver itself deals with the unknowns that a Dirichlet condition fixes.
    fn apply_to(&mut self, x: &Vector<T>, y: &mut Vector<T>) -> Result<()>;

    /// Says whether the map equals its transpose, which CG and MINRES need. GMRES also allows a preconditioner that
    /// changes from call to call.
    fn is_symmetric(&self) -> bool {
        false
    }

    /// Returns the operator, if the map is exactly that one.
    fn operator(&self) -> Option<&Operator<T>> {
        None
    }
}

macro_rules! pointers {
    ($($pointer:ty),+) => {$(
        impl<T: Scalar, M: LinearMap<T> + ?Sized> LinearMap<T> for $pointer {
            fn apply_to(&mut self, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
                M::apply_to(self, x, y)
            }

            fn is_symmetric(&self) -> bool {
                M::is_symmetric(self)
            }

            fn operator(&self) -> Option<&Operator<T>> {
                M::operator(self)
            }
        }
    )+};
}

pointers!(&mut M, Box<M>);

macro_rules! operators {
    ($($holder:ty),+) => {$(
        impl<T: Scalar> LinearMap<T> for $holder {
            fn apply_to(&mut self, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
                self.apply(x, y)
            }

            fn is_symmetric(&self) -> bool {
                Operator::is_symmetric(self)
            }

            fn operator(&self) -> Option<&Operator<T>> {
                Some(self)
            }
        }
    )+};
}

operators!(&Operator<T>, Arc<Operator<T>>);

pub(crate) type BoxedMap<'a, T> = Box<dyn LinearMap<T> + Send + 'a>;

/// Fills a vector with numbers between −1 and 1 that look random, and are the same every time.
pub(crate) fn noise<T: Scalar>(x: &mut Vector<T>) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1 + x.layout().halo().map_or(0, |halo| halo.ranks.rank as u64));
    x.write()?.fill_with(|| T::rounded(f64::from(random.i32(..)) / f64::from(i32::MAX)));
    x.update_ghosts()
}
