//! The two floating-point types.

use std::fmt::{Debug, Display};

/// A floating-point type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f64`.
    Double,
}

impl Precision {
    /// Returns the size of one number.
    pub fn bytes(self) -> usize {
        crate::with_scalar!(self, |T| size_of::<T>())
    }

    /// Returns the gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
        }
    }

    /// Returns the least positive number that has all its digits.
    pub fn least(self) -> f64 {
        if self == Self::Single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }
}

impl Display for Precision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "f{}", 8 * self.bytes())
    }
}

/// Evaluates `body` with `T` as the type that a [`Precision`] names.
#[macro_export]
macro_rules! with_scalar {
    ($precision:expr, |$T:ident| $body:expr) => {
        match $precision {
            $crate::Precision::Double => {
                type $T = f64;
                $body
            }
            $crate::Precision::Single => {
                type $T = f32;
                $body
            }
        }
    };
}

/// What sumfact itself needs of a [`Scalar`]. Users cannot name it, which seals that trait.
#[doc(hidden)]
pub trait Real: bytemuck::Pod + Default + PartialOrd + Debug + Display + Into<f64> + Send + Sync {
    /// Which type this is.
    const PRECISION: Precision;
}

impl Real for f32 {
    const PRECISION: Precision = Precision::Single;
}

impl Real for f64 {
    const PRECISION: Precision = Precision::Double;
}

/// The type of a vector's numbers: `f64` or `f32`. It is sealed: no other type can implement it.
///
/// Generic code may rely on the bounds from the standard library, and on nothing that `Real` adds to them.
pub trait Scalar: Copy + Default + PartialOrd + Debug + Display + Into<f64> + Send + Sync + 'static + Real {
    /// Returns the nearest number of this type.
    fn rounded(value: f64) -> Self;
}

impl Scalar for f32 {
    fn rounded(value: f64) -> Self {
        value as f32
    }
}

impl Scalar for f64 {
    fn rounded(value: f64) -> Self {
        value
    }
}
