//! The layout of a vector: its device, its length, its space, and which of its entries other ranks hold too.

use crate::storage::{TargetMemory, memory, zero_from};
use crate::{Device, Halo, Storage};
use std::sync::Arc;
use sumfact_core::task::{Accum, Target};
use sumfact_core::{Result, Scalar, Sharing, ensure};

/// Tells the vectors of one space from those of another with as many unknowns.
#[derive(Clone)]
pub struct SpaceId {
    /// Describes the space in messages. Two spaces are the same if their names are.
    pub name: Arc<str>,
    /// How the space's vectors are divided among the ranks.
    pub halo: Arc<Halo>,
}

impl PartialEq for SpaceId {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// All about a vector but its values. It describes a vector that exists, or the one that a call expects.
#[derive(Clone, Copy)]
pub struct VectorLayout<'a> {
    /// Where the numbers are.
    pub device: &'a Device,
    /// The number of entries on this rank.
    pub len: usize,
    /// The space, or `None` for plain numbers, which fit any space of their length.
    pub space: Option<&'a SpaceId>,
}

/// A vector of either precision.
pub trait AnyVector {
    /// Returns its numbers.
    fn storage(&self) -> &Storage;

    /// Returns its device, length and space.
    fn layout(&self) -> VectorLayout<'_>;
}

impl AnyVector for Storage {
    fn storage(&self) -> &Storage {
        self
    }

    fn layout(&self) -> VectorLayout<'_> {
        VectorLayout { device: &self.device, len: self.len, space: None }
    }
}

impl<'a> VectorLayout<'a> {
    /// Checks that `given`, called `what` in the message, can stand for this.
    pub fn admit(self, given: VectorLayout<'_>, what: &str) -> Result<()> {
        let (Self { device, len, .. }, other) = (self, given.device);
        ensure!(device == other, Argument, "{what} is on {other}, not on this {device}; open one device and clone it");
        ensure!(len == given.len, Argument, "{what} has {} entries where {len} are needed; check its space", given.len);
        if let (Some(SpaceId { name: wanted, .. }), Some(SpaceId { name: given, .. })) = (self.space, given.space) {
            ensure!(wanted == given, Argument, "{what} belongs to {given}, not to {wanted}; take it from that space");
        }
        Ok(())
    }

    /// Returns the halo, if such vectors are divided among several ranks.
    pub fn halo(self) -> Option<&'a Halo> {
        self.space.map(|space| &*space.halo).filter(|halo| !halo.ranks.is_alone())
    }

    /// Sets y to, or adds to y, the sum over all ranks of what `early` and `late` write. `late` adds to private entries
    /// alone, so it runs while the shared ones, which end the vector, are exchanged through the host.
    pub fn assemble<T: Scalar>(
        self,
        (mut y, accum): (Target<'_>, Accum),
        early: impl FnOnce(Target<'_>) -> Result<()>,
        mut late: impl FnMut(Target<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(halo) = self.halo() else { return early(y.reborrow()).and_then(|()| late(y)) };
        let Sharing { private, owned, len, .. } = halo.sharing;
        if accum == Accum::Add {
            // The owner alone brings the old value.
            zero_from(self.device, &mut y, owned * size_of::<T>())?;
        }
        early(y.reborrow())?;
        let (mut shared, start) = (vec![T::default(); len - private], private * size_of::<T>());
        match memory(self.device, &mut y)? {
            TargetMemory::Host(bytes) => shared.copy_from_slice(bytemuck::cast_slice(&bytes[start..])),
            TargetMemory::Device(queue, buffer) => {
                queue.download(buffer, start, bytemuck::cast_slice_mut(&mut shared))?
            }
        }
        halo.join(&mut shared, (T::default(), |a: T, b: T| T::rounded(a.into() + b.into())), || late(y.reborrow()))?;
        match memory(self.device, &mut y)? {
            TargetMemory::Host(bytes) => bytes[start..].copy_from_slice(bytemuck::cast_slice(&shared)),
            TargetMemory::Device(queue, buffer) => queue.upload(buffer, start, bytemuck::cast_slice(&shared))?,
        }
        Ok(())
    }
}
