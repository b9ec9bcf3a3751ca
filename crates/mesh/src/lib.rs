//! Internal to sumfact: meshes. Depend on `sumfact` instead.
//!
//! Topology and geometry are separate. Vertex ids say which cells touch; each cell has its own polynomial map, so a
//! periodic mesh is one whose vertices have several positions. Every source of cells fills in a [`RawMesh`].
//!
//! Every cell is kept as a cube, which [collapses](sumfact_core::shape) if the cell has another shape. So the strides of
//! all arrays, and the code that only asks where points are, serve every shape.
//!
//! An *entity* is a vertex, an edge, a face or a cell's interior. A *subdomain* is the cells of one rank.

mod align;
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
mod resampling;
mod sets;
mod sides;
mod sub_box;
mod subdivision;
mod subdomain;

pub use arrays::Arrays;
pub use bodies::Bodies;
pub use cell_map::{CellMap, Polytope};
pub use formats::{ElementBuilder, Labels, VtkTopology};
pub use local_entity::{LocalEntity, Orientation};
pub use locate::{Hit, Locator};
pub use marks::{Mark, Marks};
pub use mesh::{Batch, Face, Mesh};
pub use periodic::{Periodicity, VectorFrame};
pub use raw::{Group, MAX_CELLS, MAX_GEOMETRY_ORDER, RawMesh};
pub use resampling::Stencil;
pub use sets::DisjointSets;
pub use subdomain::{Interface, SharedEntity};

/// Arithmetic in three dimensions.
pub mod vector {
    pub use crate::geometry::{Vec3, add_scaled, cross, dot, independence, minus, norm, unit};
}
