//! The exchange of the unknowns that ranks share.
//!
//! Every rank holds all unknowns of its cells, and the copies of a shared one have the same bits. So reading needs no
//! communication, and summing into unknowns needs one exchange. The shared unknowns are the end of a vector, which
//! goes to the host and back in one piece.

use super::{Ranks, idle};
use crate::backend::Backend;
use crate::view::{AnyVector, Extent};
use crate::{Device, Vector};
use bytemuck::Pod;
use sumfact_core::task::{Accum, Target};
use sumfact_core::{Result, Scalar, error};
use sumfact_driver::{Buffer, Queue};
use sumfact_space::Sharing;

/// How the entries of a kind of vector are divided among the ranks.
pub(crate) struct Halo {
    pub ranks: Ranks,
    pub sharing: Sharing,
}

impl Halo {
    /// Gives each of the `shared` entries the values of all its copies, joined in the order of their ranks.
    fn join<V: Pod>(
        &self,
        shared: &mut [V],
        (start, join): (V, impl Fn(V, V) -> V),
        meanwhile: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let (neighbours, own) = (&self.sharing.neighbours, shared.to_vec());
        let pick = |places: &[u32]| places.iter().map(|&place| own[place as usize]).collect::<Vec<_>>();
        let sends = neighbours.iter().map(|(&rank, places)| (rank, pick(places)));
        let received =
            self.ranks.exchange(sends, neighbours.iter().map(|(&rank, places)| (rank, places.len())), meanwhile)?;
        let add = |shared: &mut [V], lower: bool| {
            for ((_, places), values) in
                neighbours.iter().zip(&received).filter(|pair| (*pair.0.0 < self.ranks.rank) == lower)
            {
                places.iter().zip(values).for_each(|(&k, &value)| shared[k as usize] = join(shared[k as usize], value));
            }
        };
        shared.fill(start);
        add(shared, true);
        shared.iter_mut().zip(&own).for_each(|(all, &value)| *all = join(*all, value));
        add(shared, false);
        Ok(())
    }

    /// Gives each of the `shared` entries the least value among its copies.
    pub fn least(&self, shared: &mut [u32]) -> Result<()> {
        self.join(shared, (u32::MAX, u32::min), idle)
    }

    /// Marks each shared unknown that another rank has `found`, and leaves it to the lowest such rank to mark its own.
    pub fn mark_elsewhere(&self, found: impl Iterator<Item = usize>, marks: &mut [bool]) -> Result<()> {
        let (Sharing { private, len, .. }, rank) = (&self.sharing, self.ranks.rank as u32);
        let mut finders = vec![u32::MAX; len - private];
        found.filter_map(|dof| dof.checked_sub(*private)).for_each(|place| finders[place] = rank);
        self.least(&mut finders)?;
        marks[*private..]
            .iter_mut()
            .zip(finders)
            .for_each(|(mark, finder)| *mark |= ![rank, u32::MAX].contains(&finder));
        Ok(())
    }
}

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

enum Memory<'a> {
    Host(&'a mut [u8]),
    Device(&'a Queue, &'a Buffer),
}

fn memory<'a>(device: &'a Device, target: &'a mut Target<'_>) -> Result<Memory<'a>> {
    match target {
        Target::Host(bytes) => Ok(Memory::Host(bytes)),
        Target::Device(buffer) => {
            let (queue, buffer) = (device.engine().queue(), buffer.downcast_ref());
            let both =
                queue.zip(buffer).ok_or_else(|| error!(Argument, "a vector is not on {device}; make it there"))?;
            Ok(Memory::Device(both.0, both.1))
        }
    }
}

/// Zeroes a buffer from a byte on.
pub(crate) fn zero_from(device: &Device, target: &mut Target<'_>, start: usize) -> Result<()> {
    match memory(device, target)? {
        Memory::Host(bytes) => bytes[start..].fill(0),
        Memory::Device(queue, buffer) => queue.zero(buffer, start..buffer.bytes())?,
    }
    Ok(())
}
