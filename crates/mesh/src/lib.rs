//! Internal to sumfact: meshes of segments, quadrilaterals and hexahedra. Depend on `sumfact` instead.
//!
//! Topology and geometry are separate. Vertex ids say which cells touch; each cell has its own polynomial map, so a
//! periodic mesh is one whose vertices have several positions. Every source of cells fills in a [`RawMesh`].
//!
//! An *entity* is a vertex, an edge, a face or a cell's interior. A *subdomain* is the cells of one rank.

mod arrays;
mod bodies;
mod cell_map;
mod checks;
mod coordinates;
mod entities;
mod formats;
mod generate;
mod geometry;
mod local_entity;
mod locality;
mod locate;
mod marks;
mod mesh;
mod periodic;
mod raw;
mod sets;
mod sub_box;
mod subdomain;

pub use arrays::Arrays;
pub use bodies::Bodies;
pub use cell_map::{CellMap, Polytope};
pub use formats::{ElementBuilder, Labels};
pub use local_entity::{LocalEntity, Orientation};
pub use locate::{Hit, Locator};
pub use marks::{Mark, Marks};
pub use mesh::{Face, Mesh};
pub use periodic::{Periodicity, VectorFrame};
pub use raw::{Group, MAX_CELLS, MAX_GEOMETRY_ORDER, RawMesh};
pub use subdomain::{Interface, SharedEntity};

/// Arithmetic in three dimensions.
pub mod vector {
    pub use crate::geometry::{Vec3, add_scaled, cross, dot, independence, minus, norm, unit};
}
