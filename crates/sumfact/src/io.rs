//! The files that the library writes.

pub(crate) mod file;
mod market;
mod series;
pub(crate) mod vtu;

pub use series::Series;
pub use vtu::Vtu;
