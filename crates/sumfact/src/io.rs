//! The files that the library writes.

pub(crate) mod file;
mod market;
pub(crate) mod vtu;

pub use vtu::Vtu;
