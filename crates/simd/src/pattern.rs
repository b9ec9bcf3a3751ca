//! Gathers from a global vector into lanes, and sums from lanes back into it.
//!
//! Contract: [`Pattern::new`] checks every index once, and each call checks the slices against what it found.

use crate::lanes::{Entry, Float, Lanes, Routine};
use crate::{Context, Isa, Place};
use std::ops::Range;

const INDEX: u32 = u32::MAX >> 1;

/// The indices of a run of batches. An index below `owned` is in the run's own part of the global vector, and any
/// other is, less `owned`, in a list of ghosts. The top bit negates.
pub struct Pattern<T: Float> {
    isa: &'static Isa<T>,
    entries: Vec<u32>,
    per_cell: usize,
    owned: usize,
    ghosts: usize,
    signed: bool,
    /// Whether each batch has ghosts.
    has_ghosts: Vec<bool>,
}

/// Pointers to the entries, the owned numbers and the ghosts, all of which outlive the call.
pub(crate) struct Job<T> {
    entries: *const u32,
    count: usize,
    place: Place,
    owned: usize,
    bases: [*mut T; 2],
}

/// Gather and scatter, by whether there are ghosts and signs.
pub(crate) struct Table<T>([[[Entry<Job<T>, T>; 2]; 2]; 2]);

impl<T: Float> Table<T> {
    pub fn new<V: Lanes<Scalar = T>>() -> Self {
        fn pair<V: Lanes, const GHOSTS: bool, const SIGNS: bool>() -> [Entry<Job<V::Scalar>, V::Scalar>; 2] {
            [V::enter::<Move<false, GHOSTS, SIGNS>>, V::enter::<Move<true, GHOSTS, SIGNS>>]
        }
        Self([
            [pair::<V, false, false>(), pair::<V, false, true>()],
            [pair::<V, true, false>(), pair::<V, true, true>()],
        ])
    }
}

impl<T: Float> Pattern<T> {
    /// Takes the entries by batch, then place in the cell, then lane.
    pub fn new(isa: &'static Isa<T>, entries: Vec<u32>, per_cell: usize, owned: usize) -> Self {
        let end = |batch: &[u32]| batch.iter().map(|entry| entry & INDEX).max().map_or(0, |index| index as usize + 1);
        let ends: Vec<_> = entries.chunks(per_cell * isa.lanes).map(end).collect();
        let ghosts = ends.iter().max().map_or(0, |end| end.saturating_sub(owned));
        let signed = entries.iter().fold(0, |bits, entry| bits | entry) > INDEX;
        Self {
            isa,
            entries,
            per_cell,
            owned,
            ghosts,
            signed,
            has_ghosts: ends.iter().map(|&end| end > owned).collect(),
        }
    }

    /// Returns the address and the bytes of a batch's entries, to be prefetched. The batch need not exist.
    pub fn stretch(&self, batch: usize) -> (*const u8, usize) {
        let len = self.per_cell * self.isa.lanes;
        (self.entries.as_ptr().wrapping_add(batch * len).cast(), len * size_of::<u32>())
    }

    /// Reads these numbers of the cells of a batch into a place.
    #[inline]
    pub fn gather(
        &self,
        batch: usize,
        numbers: Range<usize>,
        from: [&[T]; 2],
        to: Place,
        context: &mut Context<'_, T>,
    ) {
        self.run(0, batch, numbers, from.map(|slice| std::ptr::from_ref(slice).cast_mut()), to, context);
    }

    /// Adds these numbers of the cells of a batch from a place, in the order of the entries.
    #[inline]
    pub fn scatter(
        &self,
        batch: usize,
        numbers: Range<usize>,
        from: Place,
        to: [&mut [T]; 2],
        context: &mut Context<'_, T>,
    ) {
        self.run(1, batch, numbers, to.map(std::ptr::from_mut), from, context);
    }

    #[inline]
    fn run(
        &self,
        direction: usize,
        batch: usize,
        numbers: Range<usize>,
        [own, ghosts]: [*mut [T]; 2],
        place: Place,
        context: &mut Context<'_, T>,
    ) {
        assert!(own.len() >= self.owned && ghosts.len() >= self.ghosts, "a vector is shorter than its indices");
        let (lanes, routines) = (self.isa.lanes, &self.isa.patterns.0[usize::from(self.has_ghosts[batch])]);
        let of_batch = &self.entries[batch * self.per_cell * lanes..][..self.per_cell * lanes];
        let entries = of_batch[numbers.start * lanes..][..numbers.len().saturating_mul(lanes)].as_ptr();
        let bases = [own.cast(), ghosts.cast::<T>().wrapping_sub(self.owned)];
        let job = Job { entries, count: numbers.len(), place, owned: self.owned, bases };
        // SAFETY: the routine is from the `Isa`, all indices are inside the slices, and only scatter writes to them.
        unsafe { routines[usize::from(self.signed)][direction](&job, context) }
    }
}

struct Move<const SCATTER: bool, const GHOSTS: bool, const SIGNS: bool>;

impl<const SCATTER: bool, const GHOSTS: bool, const SIGNS: bool> Routine for Move<SCATTER, GHOSTS, SIGNS> {
    type Job<T: Float> = Job<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(job: &Job<V::Scalar>, context: &mut Context<'_, V::Scalar>) {
        let Job { entries, count, place, owned, bases: [own, ghosts] } = *job;
        let (vectors, mut prefetch) = (context.write::<V>(place, count), context.prefetch);
        for i in 0..count {
            prefetch.steer(&mut context.route);
            prefetch.advance(1);
            // SAFETY: the caller vouches for the entries and their indices, and the context for the vectors.
            unsafe {
                let (entries, mut gathered) = (entries.add(i * V::WIDTH), V::zero());
                for lane in 0..V::WIDTH {
                    // Volatile, or the optimiser makes a hardware gather, which is slower on most processors.
                    let entry = entries.add(lane).read_volatile();
                    let (index, sign) = if SIGNS { ((entry & INDEX) as usize, entry) } else { (entry as usize, 0) };
                    let number =
                        std::hint::select_unpredictable(GHOSTS && index >= owned, ghosts, own).wrapping_add(index);
                    if SCATTER {
                        *number = *number + (*vectors.add(i).cast::<V::Scalar>().add(lane)).signed_by(sign);
                    } else {
                        gathered.lanes()[lane] = (*number).signed_by(sign);
                    }
                }
                if !SCATTER {
                    // Volatile, or it is split into a store for each lane.
                    vectors.add(i).write_volatile(gathered);
                }
            }
        }
        context.prefetch = prefetch;
    }
}
