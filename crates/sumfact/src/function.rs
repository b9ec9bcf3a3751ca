//! What a space makes of functions of position: interpolants, loads, Dirichlet data and norms.

mod dirichlet;
mod integrate;
mod interpolate;
mod point_load;
mod points;
mod supports;
mod tracked;

pub use dirichlet::Dirichlet;
pub use supports::Supports;
pub use tracked::Tracked;
