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
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    /// Returns the gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
        }
    }
}

/// What sumfact needs of a [`Scalar`].
pub trait Real: bytemuck::Pod + Default + PartialOrd + Debug + Display + Into<f64> + Send + Sync {
    /// Which type this is.
    const PRECISION: Precision;

    /// Returns the nearest number of this type.
    fn rounded(value: f64) -> Self;
}

impl Real for f32 {
    const PRECISION: Precision = Precision::Single;

    fn rounded(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const PRECISION: Precision = Precision::Double;

    fn rounded(value: f64) -> Self {
        value
    }
}

/// The type of a vector's numbers: `f64` or `f32`.
pub trait Scalar: Real {}

impl Scalar for f32 {}

impl Scalar for f64 {}
