//! The memory that routines work on.
//!
//! Contract: a context borrows its buffers for its whole life, and hands out a pointer only with the check that the
//! stated number of vectors lies inside an aligned buffer, and for writing a writable one. Routines use raw pointers alone, so
//! places may overlap.

use crate::lanes::{Float, Lanes};
use crate::prefetch::{Prefetch, PrefetchRoute};
use smallvec::SmallVec;
use std::marker::PhantomData;

/// Where a batch's vectors start in one of a [`BatchContext`]'s buffers: at `offset + stride · batch`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The buffer: first come those that can be written.
    pub buffer: usize,
    /// The position for batch 0.
    pub offset: usize,
    /// How far it moves from one batch to the next.
    pub stride: usize,
}

impl Location {
    /// Returns the location `vectors` further on.
    #[must_use]
    pub fn plus(self, vectors: usize) -> Self {
        Self { offset: self.offset + vectors, ..self }
    }
}

/// All the memory that routines on one thread may touch, and the batch of cells that they are to work on.
pub struct BatchContext<'a, T> {
    buffers: SmallVec<[(*mut T, usize); 12]>,
    writable: usize,
    /// The number of the batch, or of the first in a group.
    pub batch: usize,
    /// How many batches the routines that can take several are to take. Their operands lie one after the other.
    pub group: u8,
    pub(crate) prefetch: Prefetch,
    borrow: PhantomData<&'a mut &'a [T]>,
}

impl<'a, T: Float> BatchContext<'a, T> {
    /// Numbers the buffers that can be written, and then the others.
    pub fn new(writes: impl IntoIterator<Item = &'a mut [T]>, reads: impl IntoIterator<Item = &'a [T]>) -> Self {
        let mut buffers: SmallVec<[_; 12]> =
            writes.into_iter().map(|slice| (slice.as_mut_ptr(), slice.len())).collect();
        let writable = buffers.len();
        buffers.extend(reads.into_iter().map(|slice| (slice.as_ptr().cast_mut(), slice.len())));
        let prefetch = Prefetch::idle(buffers.first().map_or(std::ptr::null(), |first| first.0.cast()));
        Self { buffers, writable, batch: 0, group: 1, prefetch, borrow: PhantomData }
    }

    /// Has the routines that follow prefetch along a route from number `start` of a buffer, which may be past its end.
    #[inline]
    pub fn prefetch(&mut self, route: &'a PrefetchRoute, buffer: usize, start: usize) {
        self.prefetch = Prefetch::along(route, self.buffers[buffer].0.wrapping_add(start).cast());
    }

    /// Returns the numbers of buffer 0.
    ///
    /// # Panics
    /// If there is no buffer that can be written.
    pub fn scratch(&mut self) -> &mut [T] {
        let (start, len) = self.buffers[..self.writable][0];
        // SAFETY: this came from a `&mut [T]`, and no routine runs while `self` is borrowed.
        unsafe { std::slice::from_raw_parts_mut(start, len) }
    }

    #[inline(always)]
    pub(crate) fn group(&self) -> usize {
        self.group.into()
    }

    #[inline(always)]
    pub(crate) fn read<V: Lanes<Scalar = T>>(&self, place: Location, count: usize) -> *const V {
        let (start, len) = self.buffers[place.buffer];
        let first = place.stride.saturating_mul(self.batch).saturating_add(place.offset);
        assert!(first.saturating_add(count) <= len / V::WIDTH, "a kernel's operand lies outside its buffer");
        assert!(start.cast::<V>().is_aligned(), "a kernel's buffer is not aligned for its vectors");
        start.cast::<V>().wrapping_add(first)
    }

    /// Returns the start of `count` vectors for each batch of the group, which lie the place's stride apart.
    #[inline(always)]
    pub(crate) fn read_each<V: Lanes<Scalar = T>>(&self, place: Location, count: usize) -> *const V {
        self.read(place, place.stride.saturating_mul(self.group().saturating_sub(1)).saturating_add(count))
    }

    #[inline(always)]
    pub(crate) fn write<V: Lanes<Scalar = T>>(&self, place: Location, count: usize) -> *mut V {
        assert!(place.buffer < self.writable, "a kernel's result lies in a buffer that is only read");
        self.read::<V>(place, count).cast_mut()
    }
}
