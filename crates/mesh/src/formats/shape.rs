//! The shapes that readers name, and the lattices of their nodes.

pub use sumfact_core::shape::{CellShape, LatticePoint, SHAPES, entity_corners, position};
