//! What a space makes of functions of position: interpolants, loads, Dirichlet data and norms.

mod dirichlet;
mod integrate;
mod interpolate;
mod points;
mod tracked;

pub use dirichlet::Dirichlet;
pub use tracked::Tracked;
