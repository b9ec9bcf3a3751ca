//! Gathers from a global vector into lanes, and sums from lanes back into it.
//!
//! Contract: [`BatchIndices::new`] checks every index once, and each call checks the slices against what it found.

use crate::lanes::{Float, Lanes, Routine, RoutineFn};
use crate::prefetch::{LINE, prefetch};
use crate::{BatchContext, Isa, Location};
use std::ops::Range;

const INDEX: u32 = u32::MAX >> 1;
/// The fewest entries that prefetching runs ahead, where batches are small.
const MIN_LEAD: usize = 256;

/// The element restriction of consecutive batches, arranged for SIMD gathers and scatters.
///
/// An index below `owned` points into these batches' own range of the global vector. Any other, less `owned`, points
/// into a separate list of ghosts. The top bit negates.
pub struct BatchIndices<T: Float> {
    isa: &'static Isa<T>,
    entries: Vec<u32>,
    per_cell: usize,
    owned: usize,
    ghosts: usize,
    signed: bool,
    /// For each batch, whether it has ghosts, and how many of the owned numbers are in use once it is done.
    batches: Vec<(bool, u32)>,
    /// The owned numbers that a batch is the first to touch, on average, and the bytes of them for each entry.
    fresh: [usize; 2],
}

/// The arguments of a gather or a scatter. The indices, the owned numbers and the ghosts all outlive the call.
#[derive(Clone, Copy)]
pub(crate) struct GatherScatterArgs<T> {
    entries: *const u32,
    count: usize,
    place: Location,
    owned: usize,
    bases: [*mut T; 2],
    /// Where to prefetch unknowns, and the bytes to go on for each entry.
    ahead: (*const T, usize),
    /// How far ahead to prefetch entries.
    lead: usize,
}

/// Gather and scatter, by whether there are ghosts and signs.
pub(crate) struct GatherScatterTable<T>([[GatherScatterFns<T>; 2]; 2]);
type GatherScatterFns<T> = [RoutineFn<GatherScatterArgs<T>, T>; 2];

impl<T: Float> GatherScatterTable<T> {
    pub fn new<V: Lanes<Scalar = T>>() -> Self {
        fn pair<V: Lanes, const GHOSTS: bool, const SIGNS: bool>() -> GatherScatterFns<V::Scalar> {
            [V::enter::<GatherScatter<false, GHOSTS, SIGNS>>, V::enter::<GatherScatter<true, GHOSTS, SIGNS>>]
        }
        Self([
            [pair::<V, false, false>(), pair::<V, false, true>()],
            [pair::<V, true, false>(), pair::<V, true, true>()],
        ])
    }
}

impl<T: Float> BatchIndices<T> {
    /// Takes the entries by batch, then place in the cell, then lane.
    pub fn new(isa: &'static Isa<T>, entries: Vec<u32>, per_cell: usize, owned: usize) -> Self {
        let (mut end, mut reached) = (0, 0);
        let describe = |batch: &[u32]| {
            let ends = || batch.iter().map(|entry| (entry & INDEX) + 1);
            let last = ends().max().unwrap_or(0);
            end = last.max(end);
            reached = ends().map(|end| if end as usize <= owned { end } else { 0 }).fold(reached, u32::max);
            (last as usize > owned, reached)
        };
        let batches: Vec<_> = entries.chunks(per_cell * isa.lanes).map(describe).collect();
        let signed = entries.iter().fold(0, |bits, entry| bits | entry) > INDEX;
        let fresh = owned.div_ceil(batches.len().max(1)).min(per_cell * isa.lanes);
        let fresh = [fresh, (fresh * size_of::<T>() * 9 / 8).div_ceil(per_cell)];
        Self { isa, entries, per_cell, owned, ghosts: (end as usize).saturating_sub(owned), signed, batches, fresh }
    }

    /// Returns how many of the owned numbers are in use once a batch is done.
    #[inline]
    pub fn reached(&self, batch: usize) -> usize {
        self.batches[batch].1 as usize
    }

    /// Reads these numbers of the cells of a batch into a place. For a group of batches, they must be all the numbers.
    #[inline]
    pub fn gather(
        &self,
        batch: usize,
        numbers: Range<usize>,
        from: [&[T]; 2],
        to: Location,
        context: &mut BatchContext<'_, T>,
    ) {
        self.run(0, batch, numbers, from.map(|slice| std::ptr::from_ref(slice).cast_mut()), to, context);
    }

    /// Adds these numbers of the cells of a batch from a place, in the order of the entries.
    #[inline]
    pub fn scatter(
        &self,
        batch: usize,
        numbers: Range<usize>,
        from: Location,
        to: [&mut [T]; 2],
        context: &mut BatchContext<'_, T>,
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
        place: Location,
        context: &mut BatchContext<'_, T>,
    ) {
        assert!(own.len() >= self.owned && ghosts.len() >= self.ghosts, "a vector is shorter than its indices");
        let (lanes, group) = (self.isa.lanes, context.group());
        let has_ghosts = self.batches[batch..][..group].iter().any(|batch| batch.0);
        let (routines, count) = (&self.isa.patterns.0[usize::from(has_ghosts)], numbers.len().saturating_mul(group));
        let of_group = &self.entries[batch * self.per_cell * lanes..][..group * self.per_cell * lanes];
        let entries = of_group[numbers.start * lanes..][..count.saturating_mul(lanes)].as_ptr();
        let bases = [own.cast(), ghosts.cast::<T>().wrapping_sub(self.owned)];
        // The output is zeroed just before a batch, so it is fetched one batch further ahead than the input.
        let ahead = self.reached(batch + group - 1) + MIN_LEAD / 2 + direction * group * self.fresh[0];
        let ahead = bases[0].wrapping_add(ahead).cast_const();
        let ahead = (ahead.wrapping_byte_add(numbers.start * self.fresh[1]), self.fresh[1]);
        let lead = of_group.len().max(MIN_LEAD);
        let args = GatherScatterArgs { entries, count, place, owned: self.owned, bases, ahead, lead };
        // SAFETY: the routine is from the `Isa`, all indices are inside the slices, and only scatter writes to them.
        unsafe { routines[usize::from(self.signed)][direction](&args, context) }
    }
}

/// The routine that gathers or scatters a batch, with or without ghosts and signs.
struct GatherScatter<const SCATTER: bool, const GHOSTS: bool, const SIGNS: bool>;

impl<const SCATTER: bool, const GHOSTS: bool, const SIGNS: bool> Routine for GatherScatter<SCATTER, GHOSTS, SIGNS> {
    type Args<T: Float> = GatherScatterArgs<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(args: &GatherScatterArgs<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let args @ GatherScatterArgs { entries, count, place, ahead: (ahead, step), lead, .. } = *args;
        let (vectors, mut route) = (context.write::<V>(place, count), context.prefetch);
        let per_line = (LINE / size_of::<u32>() / V::WIDTH).min(4);
        for first in (0..count / per_line).map(|line| line * per_line) {
            prefetch(ahead.wrapping_byte_add(first * step));
            prefetch(ahead.wrapping_byte_add(first * step + per_line * step / 2));
            if route.is_urgent() {
                route.advance(per_line / if SCATTER { 1 } else { 2 });
            }
            if !SCATTER {
                prefetch(entries.wrapping_add(lead + first * V::WIDTH));
            }
            for k in 0..per_line {
                // SAFETY: passed on from the caller, with the context's word for the vectors.
                unsafe { Self::one(args, vectors, first + k) };
            }
        }
        for i in count - count % per_line..count {
            // SAFETY: as above.
            unsafe { Self::one(args, vectors, i) };
        }
        context.prefetch = route;
    }
}

impl<const SCATTER: bool, const GHOSTS: bool, const SIGNS: bool> GatherScatter<SCATTER, GHOSTS, SIGNS> {
    /// Moves vector `i`.
    ///
    /// # Safety
    /// That vector and its entries exist, and their indices lie inside the job's slices.
    #[inline(always)]
    unsafe fn one<V: Lanes>(args: GatherScatterArgs<V::Scalar>, vectors: *mut V, i: usize) {
        let GatherScatterArgs { entries, owned, bases: [own, ghosts], .. } = args;
        // SAFETY: passed on from the caller.
        unsafe {
            let (entries, mut gathered) = (entries.add(i * V::WIDTH), V::zero());
            for lane in 0..V::WIDTH {
                // Volatile, or the optimiser makes a hardware gather, which is slower on most processors.
                let entry = entries.add(lane).read_volatile();
                let (index, sign) = if SIGNS { ((entry & INDEX) as usize, entry) } else { (entry as usize, 0) };
                let number = std::hint::select_unpredictable(GHOSTS && index >= owned, ghosts, own).wrapping_add(index);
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
}
