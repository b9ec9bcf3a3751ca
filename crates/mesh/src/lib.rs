//! Internal to sumfact: meshes of segments, quadrilaterals and hexahedra. Depend on `sumfact` instead.
//!
//! Topology and geometry are separate. Vertex ids say which cells touch; each cell has its own polynomial map, so a
//! periodic mesh is one whose vertices have several positions. Every source of cells fills in a [`Draft`].

mod arrays;
mod blocks;
mod bodies;
mod checks;
mod draft;
mod entities;
mod formats;
mod generate;
mod geometry;
mod locality;
mod mesh;
mod parts;
mod periodic;
mod sets;
mod subdomain;

pub use arrays::Arrays;
pub use bodies::Bodies;
pub use draft::{Draft, Group, MAX_CELLS, MAX_GEOMETRY_ORDER};
pub use formats::{ElementBuilder, Labels};
pub use mesh::{Face, Mesh};
pub use parts::{Orientation, Part};
pub use periodic::{Frame, Periodicity};
pub use subdomain::{Interface, Shared};

/// Arithmetic in three dimensions.
pub mod vector {
    pub use crate::geometry::{Vector, cross, dot, minus, norm};
}
