//! Internal to sumfact: the numbering and orientation of unknowns. Depend on `sumfact` instead.
//!
//! Each unknown belongs to one entity of the mesh: a vertex, an edge, a face or an interior. The entity's unknowns are
//! consecutive, in the order and with the signs of the frame on which all its cells agree. That is all there is to
//! any of the spaces: they differ only in where [the element](sumfact_core::element::Element::functionals) puts the
//! unknowns. Where a cell's number is not one unknown but a combination, [`Constraints`] give it.

mod constraints;
mod layout;
mod numbering;
mod sharing;
mod sliding;

pub use constraints::Constraints;
pub use numbering::Numbering;
pub use sliding::Slide;
