//! The memory that routines work on.
//!
//! Contract: a context borrows its buffers for its whole life, and hands out a pointer only with the check that the
//! stated number of vectors lies inside an aligned buffer, and for writing a writable one. Routines use raw pointers alone, so
//! places may overlap.

use crate::lanes::{Float, Lanes};
use smallvec::SmallVec;
use std::marker::PhantomData;

/// A position in one of a [`Context`]'s buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The buffer: first come those that can be written.
    pub buffer: usize,
    /// The position for batch 0.
    pub offset: usize,
    /// How far it moves from one batch to the next.
    pub stride: usize,
}

impl Place {
    /// Returns the place `vectors` further on.
    #[must_use]
    pub fn plus(self, vectors: usize) -> Self {
        Self { offset: self.offset + vectors, ..self }
    }
}

/// The most stretches of memory that are prefetched for a batch.
pub const STRETCHES: usize = 4;

/// Fetches the next batch's data a little at a time from inside the arithmetic, so that the two overlap.
#[derive(Clone, Copy)]
pub(crate) struct Prefetch {
    next: *const u8,
    end: *const u8,
    step: usize,
}

impl Prefetch {
    /// Takes `count` turns.
    #[inline(always)]
    pub fn advance(&mut self, count: usize) {
        for _ in 0..count {
            prefetch(self.next);
            self.next = self.next.wrapping_add(self.step);
        }
    }

    /// Goes on to the next stretch if this one is done, and after the last stands still.
    #[inline(always)]
    pub fn steer(&mut self, route: &mut Route) {
        if self.next >= self.end {
            std::hint::cold_path();
            *self = match route.stretches.get(route.taken) {
                Some(&(next, bytes)) => Self { next, end: next.wrapping_add(bytes), step: self.step },
                None => Self { next: self.end.wrapping_sub(1), end: self.end, step: 0 },
            };
            route.taken += 1;
        }
    }
}

/// The stretches that a [`Prefetch`] goes through, each as its start and its bytes.
pub(crate) struct Route {
    stretches: [(*const u8, usize); STRETCHES],
    taken: usize,
}

/// Asks for the cache line of any address, valid or not.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// The buffers of one thread, and the batch that it is at.
pub struct Context<'a, T> {
    buffers: SmallVec<[(*mut T, usize); 12]>,
    writable: usize,
    /// The number of the batch.
    pub batch: usize,
    pub(crate) prefetch: Prefetch,
    pub(crate) route: Route,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: Float> Context<'a, T> {
    /// Numbers the buffers that can be written, and then the others.
    pub fn new(writes: impl IntoIterator<Item = &'a mut [T]>, reads: impl IntoIterator<Item = &'a [T]>) -> Self {
        let mut buffers: SmallVec<[_; 12]> =
            writes.into_iter().map(|slice| (slice.as_mut_ptr(), slice.len())).collect();
        let writable = buffers.len();
        buffers.extend(reads.into_iter().map(|slice| (slice.as_ptr().cast_mut(), slice.len())));
        let next = buffers.first().map_or(std::ptr::null(), |first| first.0.cast());
        let prefetch = Prefetch { next, end: next.wrapping_add(1), step: 0 };
        let route = Route { stretches: [(next, 0); STRETCHES], taken: STRETCHES };
        Self { buffers, writable, batch: 0, prefetch, route, borrow: PhantomData }
    }

    /// Has the routines that follow fetch these stretches, each a start and its bytes, by `step` bytes a turn.
    /// The addresses are only hints, and need not be valid.
    #[inline]
    pub fn prefetch(&mut self, stretches: [(*const u8, usize); STRETCHES], step: usize) {
        let (next, bytes) = stretches[0];
        self.prefetch = Prefetch { next, end: next.wrapping_add(bytes), step };
        self.route = Route { stretches, taken: 1 };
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
    pub(crate) fn read<V: Lanes<Scalar = T>>(&self, place: Place, count: usize) -> *const V {
        let (start, len) = self.buffers[place.buffer];
        let first = place.stride.saturating_mul(self.batch).saturating_add(place.offset);
        assert!(first.saturating_add(count) <= len / V::WIDTH, "a kernel's operand lies outside its buffer");
        assert!(start.cast::<V>().is_aligned(), "a kernel's buffer is not aligned for its vectors");
        start.cast::<V>().wrapping_add(first)
    }

    #[inline(always)]
    pub(crate) fn write<V: Lanes<Scalar = T>>(&self, place: Place, count: usize) -> *mut V {
        assert!(place.buffer < self.writable, "a kernel's result lies in a buffer that is only read");
        self.read::<V>(place, count).cast_mut()
    }
}
