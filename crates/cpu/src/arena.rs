//! Lays out a kernel's scratch and constants, in SIMD vectors.

use crate::Number;
use std::ops::Range;
use sumfact_simd::Location;

/// The buffer of a thread's scratch.
pub(crate) const SCRATCH: usize = 0;

/// About how many vectors a group of batches has in one cube: a few such cubes fit in the first-level cache.
const GROUP_VECTORS: usize = 256;

/// Assigns locations in a thread's scratch while a plan is made. It reuses them as soon as they are free, so that a
/// batch stays in the first-level cache.
pub(crate) struct Arena<T> {
    pub lanes: usize,
    /// How many batches each action takes at once, which spares small cells most of the cost of starting it.
    pub group: usize,
    /// The parts of scratch in use, ascending.
    taken: Vec<Range<usize>>,
    /// The most scratch ever in use.
    pub len: usize,
    /// Numbers that all threads read, in the buffer `constants_buffer`.
    pub constants: Vec<T>,
    constants_buffer: usize,
}

impl<T: Number> Arena<T> {
    pub fn new(lanes: usize, constants_buffer: usize) -> Self {
        Self { lanes, group: 1, taken: Vec::new(), len: 0, constants: Vec::new(), constants_buffer }
    }

    /// Groups the batches, if the cubes of one have so few vectors that it pays.
    pub fn make_groups(&mut self, vectors: usize) {
        self.group = (GROUP_VECTORS / vectors).clamp(1, u8::MAX.into());
    }

    /// Takes this many vectors for each batch of a group.
    pub fn take(&mut self, vectors: usize) -> Location {
        let vectors = vectors * self.group;
        // The gap keeps cubes whose size is a power of two out of each other's cache sets.
        let vectors = vectors + if vectors.is_multiple_of(64) { 6 } else { 0 };
        let end_before = |k: usize| k.checked_sub(1).map_or(0, |k| self.taken[k].end);
        let fits = |&k: &usize| end_before(k) + vectors <= self.taken[k].start;
        let k = (0..self.taken.len()).find(fits).unwrap_or(self.taken.len());
        let offset = end_before(k);
        self.taken.insert(k, offset..offset + vectors);
        self.len = self.len.max(offset + vectors);
        Location { buffer: SCRATCH, offset, stride: 0 }
    }

    /// Frees a place, if it is in scratch.
    pub fn free(&mut self, place: Location) {
        self.taken.retain(|part| place.buffer != SCRATCH || part.start != place.offset);
    }

    /// Stores each value in all lanes of a vector.
    pub fn constant(&mut self, values: impl Iterator<Item = f64>) -> Location {
        let offset = self.constants.len() / self.lanes;
        self.constants.extend(values.flat_map(|value| std::iter::repeat_n(T::of(value), self.lanes)));
        Location { buffer: self.constants_buffer, offset, stride: 0 }
    }
}
