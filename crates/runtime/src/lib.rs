//! Internal to sumfact: ranks, devices, storage and vectors. It knows nothing of meshes. Depend on `sumfact` instead.
//!
//! `sumfact` re-exports [`Device`], [`Vector`] and the views, so what only the library needs of them is hidden from
//! the docs. The modules import one way, in the order that `docs/architecture.md` gives.

mod arithmetic;
mod backend;
mod device;
mod layout;
mod peaks;
mod ranks;
mod storage;
mod update;
mod vector;
mod view;

pub use backend::{Backend, Engine};
pub use device::{Device, DeviceInfo, DeviceOptions, Inventory, Skipped, Unavailable};
pub use layout::{AnyVector, SpaceId, VectorLayout};
pub use peaks::Peaks;
pub use ranks::{AlgebraicSolver, Halo, NodalMatrix, Ranks, Reduce};
pub use storage::{Storage, zero_from};
pub use sumfact_driver::Counters;
pub use update::{PendingProduct, Sums, Update, UpdateFn};
pub use vector::Vector;
pub use view::{View, ViewMut};
