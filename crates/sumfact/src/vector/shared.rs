//! Keeps the copies of the entries that ranks share equal.
//!
//! Those entries are the end of a vector, which goes to the host and back in one piece.

use super::Vector;
use crate::ranks::Halo;
use crate::storage::{Memory, memory, zero_from};
use crate::view::{AnyVector, Extent};
use sumfact_core::task::{Accum, Target};
use sumfact_core::{Result, Scalar};
use sumfact_space::Sharing;

impl<'a> Extent<'a> {
    /// Returns the halo, if such vectors are divided among several ranks.
    pub fn halo(self) -> Option<&'a Halo> {
        self.space.map(|space| &*space.halo).filter(|halo| !halo.ranks.is_alone())
    }

    /// Sets or adds to `y` the sum of what `early` and `late` give on all ranks. The second adds to private entries
    /// alone, while the messages are on their way.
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
            Memory::Host(bytes) => shared.copy_from_slice(bytemuck::cast_slice(&bytes[start..])),
            Memory::Device(queue, buffer) => queue.download(buffer, start, bytemuck::cast_slice_mut(&mut shared))?,
        }
        halo.join(&mut shared, (T::default(), |a: T, b: T| T::rounded(a.into() + b.into())), || late(y.reborrow()))?;
        match memory(self.device, &mut y)? {
            Memory::Host(bytes) => bytes[start..].copy_from_slice(bytemuck::cast_slice(&shared)),
            Memory::Device(queue, buffer) => queue.upload(buffer, start, bytemuck::cast_slice(&shared))?,
        }
        Ok(())
    }
}

impl<T: Scalar> Vector<T> {
    /// Copies each unknown that several ranks share from its owner to the others.
    ///
    /// All that sumfact computes keeps the copies equal, and needs them so. Call this, on every rank, after writing
    /// the [owned entries](crate::Space::owned_dofs) yourself. On a mesh that is not divided it does nothing.
    pub fn update_ghosts(&mut self) -> Result<()> {
        self.join_copies(Accum::Add)
    }

    /// Adds up the ranks' contributions to each shared unknown.
    pub(crate) fn sum_shared(&mut self) -> Result<()> {
        self.join_copies(Accum::Replace)
    }

    fn join_copies(&mut self, accum: Accum) -> Result<()> {
        if self.extent().halo().is_none() {
            return Ok(());
        }
        let model = self.zeros_like();
        model.extent().assemble::<T>((self.storage.target(Accum::Add)?, accum), |_| Ok(()), |_| Ok(()))
    }
}
