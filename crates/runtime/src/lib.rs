//! Internal to sumfact: ranks, devices, storage and vectors. It knows nothing of meshes. Depend on `sumfact` instead.
//!
//! `sumfact` re-exports [`Device`], [`Vector`] and the views, so what only the library needs of them is hidden from
//! the docs.

// Each module imports only those above it. The blank lines keep rustfmt from sorting them.
mod ranks;

mod backend;

mod device;

mod storage;

mod layout;

mod vector;

mod update;

mod arithmetic;

mod view;

mod peaks;

pub use backend::{Backend, Engine};
pub use device::{Device, DeviceInfo, DeviceOptions, Inventory, Skipped, Unavailable};
pub use layout::{AnyVector, SpaceId, VectorLayout};
pub use peaks::Peaks;
pub use ranks::{Halo, Ranks, Reduce};
pub use storage::{Storage, zero_from};
pub use sumfact_driver::Counters;
pub use update::{PendingProduct, Sums, Update, UpdateFn};
pub use vector::Vector;
pub use view::{View, ViewMut};
