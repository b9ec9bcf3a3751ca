//! Internal to sumfact: the vocabulary that its other crates share. Depend on `sumfact` instead.

pub mod budget;
pub mod element;
mod error;
pub mod expr;
pub mod form;
pub mod line;
mod matrix;
mod restriction;
mod scalar;
mod sharing;
pub mod task;

pub use error::{Error, ErrorKind, Result};
pub use matrix::{Matrix, Parity};
pub use restriction::{Entry, Restriction};
pub use scalar::{Precision, Real, Scalar};
pub use sharing::Sharing;
