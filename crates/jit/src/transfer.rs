//! Gathers [runs](Run) from a global vector into lanes, and sums them from lanes back into it.
//!
//! Contract: [`RunLayout::new`] checks the places in a cell, [`RunIndices::new`] checks every start once, and each call
//! checks its slices against what they found. The code touches no number outside a run.
#![allow(unsafe_code, reason = "the module states its contract")]

mod code;

use crate::Width;
use crate::function::Function;
use crate::run::{Run, place};
use bytemuck::Pod;
use std::ops::{Add, Neg, Range};
use std::sync::{Arc, OnceLock};
use sumfact_core::Precision;

/// How many bytes beyond the numbers in use the global vector is prefetched.
const LEAD: usize = 1024;

/// The runs that make up a cell, and the code that moves them.
pub struct RunLayout {
    precision: Precision,
    width: Width,
    lanes: usize,
    per_cell: usize,
    runs: Vec<Run>,
    /// The bytes of the global vector that a batch is the first to touch, on average.
    fresh: usize,
    /// The gather and the scatter, each without and with ghosts. Each is made when it is first wanted.
    functions: [[OnceLock<Option<Function>>; 2]; 2],
}

impl RunLayout {
    /// Takes the runs of a cell, and how many numbers of the global vector there are for each cell.
    ///
    /// # Panics
    /// Unless each of a cell's numbers is in one run.
    pub fn new(precision: Precision, width: Width, runs: Vec<Run>, density: f64) -> Self {
        let mut numbers = Vec::from_iter(runs.iter().flat_map(|run| run.numbers.iter().copied()));
        numbers.sort_unstable();
        let per_cell = numbers.len();
        assert!(numbers.into_iter().eq(0..per_cell) && per_cell <= usize::from(u16::MAX));
        let fresh = (density.min(per_cell as f64) * width.bytes() as f64) as usize;
        Self {
            precision,
            width,
            lanes: width.bytes() / precision.bytes(),
            per_cell,
            runs,
            fresh,
            functions: Default::default(),
        }
    }

    /// Returns the runs.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Returns the starts, or the codes, that a batch has.
    #[inline]
    fn per_batch(&self) -> usize {
        self.runs.len() * self.lanes
    }
}

/// The element restriction of consecutive batches, as the start and the code of each run.
///
/// A start below `owned` points into these batches' own range of the global vector. Any other, less `owned`, points into
/// a separate list of ghosts.
pub struct RunIndices {
    layout: Arc<RunLayout>,
    starts: Vec<u32>,
    codes: Vec<u8>,
    owned: usize,
    ghosts: usize,
    /// For each batch, whether it has ghosts, and how many of the owned numbers are in use once it is done.
    batches: Vec<(bool, u32)>,
}

impl RunIndices {
    /// Takes the starts and the codes by batch, then run, then lane.
    ///
    /// # Panics
    /// If they are not whole batches, or a run starts in the owned range and leaves it.
    pub fn new(layout: Arc<RunLayout>, starts: Vec<u32>, codes: Vec<u8>, owned: usize) -> Self {
        assert!(starts.len() == codes.len() && starts.len().is_multiple_of(layout.per_batch()));
        let (mut ghosts, mut reached) = (0, 0);
        let describe = |batch: &[u32]| {
            let mut has_ghosts = false;
            for (starts, run) in batch.chunks(layout.lanes).zip(&layout.runs) {
                for start in starts.iter().map(|&start| start as usize) {
                    match start.checked_sub(owned) {
                        Some(ghost) => (has_ghosts, ghosts) = (true, ghosts.max(ghost + run.size())),
                        None => reached = reached.max(start + run.size()),
                    }
                }
            }
            (has_ghosts, reached as u32)
        };
        let batches = starts.chunks(layout.per_batch()).map(describe).collect();
        assert!(reached <= owned, "a run leaves the owned range");
        Self { layout, starts, codes, owned, ghosts, batches }
    }

    /// Returns the cells in a batch.
    #[inline]
    pub fn lanes(&self) -> usize {
        self.layout.lanes
    }

    /// Returns how many of the owned numbers are in use once a batch is done.
    #[inline]
    pub fn reached(&self, batch: usize) -> usize {
        self.batches[batch].1 as usize
    }

    /// Reads these numbers of the cells of some batches into vectors, batch after batch.
    #[inline]
    pub fn gather<T>(&self, batches: Range<usize>, numbers: Range<usize>, from: [&[T]; 2], to: &mut [T])
    where
        T: Pod + Neg<Output = T>,
    {
        let (vectors, global) = (std::ptr::from_mut(to), from.map(|slice| std::ptr::from_ref(slice).cast_mut()));
        // SAFETY: a gather writes only the vectors.
        if !unsafe { self.call(false, &batches, &numbers, global, vectors) } {
            self.visit(batches, numbers, |side, index, local, is_negated| {
                to[local] = if is_negated { -from[side][index] } else { from[side][index] };
            });
        }
    }

    /// Adds these numbers of the cells of some batches from vectors. A sum is formed by batch, then run, then lane.
    #[inline]
    pub fn scatter<T>(&self, batches: Range<usize>, numbers: Range<usize>, from: &[T], mut to: [&mut [T]; 2])
    where
        T: Pod + Neg<Output = T> + Add<Output = T>,
    {
        let (vectors, global) = (std::ptr::from_ref(from).cast_mut(), to.each_mut().map(|it| std::ptr::from_mut(*it)));
        // SAFETY: a scatter only reads the vectors.
        if !unsafe { self.call(true, &batches, &numbers, global, vectors) } {
            self.visit(batches, numbers, |side, index, local, is_negated| {
                to[side][index] = to[side][index] + if is_negated { -from[local] } else { from[local] };
            });
        }
    }

    /// Runs the code, and says whether there is any for these numbers: they must be all of a cell's.
    ///
    /// # Safety
    /// The slices are live, and those on the side that is written may be.
    #[inline(always)]
    unsafe fn call<T>(
        &self,
        scatters: bool,
        batches: &Range<usize>,
        numbers: &Range<usize>,
        [own, ghosts]: [*mut [T]; 2],
        vectors: *mut [T],
    ) -> bool {
        let (layout, size) = (&*self.layout, size_of::<T>());
        if *numbers != (0..layout.per_cell) || batches.is_empty() {
            return false;
        }
        let has_ghosts = self.batches[batches.clone()].iter().any(|batch| batch.0);
        let function = &layout.functions[usize::from(scatters)][usize::from(has_ghosts)];
        let Some(function) = function.get_or_init(|| code::write(layout, scatters, has_ghosts)) else { return false };
        assert!(own.len() >= self.owned && ghosts.len() >= self.ghosts, "a vector is shorter than its indices");
        assert!(size == layout.precision.bytes() && vectors.len() >= batches.len() * layout.per_cell * layout.lanes);
        let (own, ghosts, first) =
            (own.expose_provenance(), ghosts.expose_provenance(), batches.start * layout.per_batch());
        assert!(own.is_multiple_of(size) && ghosts.is_multiple_of(size));
        // The output is zeroed just before a batch, so it is fetched further ahead than the input.
        let lead = LEAD + usize::from(scatters) * batches.len() * layout.fresh;
        let arguments = code::Arguments {
            batches: batches.len(),
            own,
            starts: self.starts[first..].as_ptr().expose_provenance(),
            codes: self.codes[first..].as_ptr().expose_provenance(),
            vectors: vectors.expose_provenance(),
            ahead: own + self.reached(batches.end - 1) * size + lead,
            owned: self.owned,
            to_ghosts: (ghosts / size).wrapping_sub(own / size).wrapping_sub(self.owned),
        };
        // SAFETY: the batches exist, and their runs and vectors lie inside the slices.
        unsafe { function.call(|words| arguments.write(words)) };
        true
    }

    /// Does without code what that does: it calls `each` with the list (0 for the owned numbers), the index in it, the
    /// place among the vectors' numbers, and the sign.
    fn visit(&self, batches: Range<usize>, numbers: Range<usize>, mut each: impl FnMut(usize, usize, usize, bool)) {
        let (layout, lanes) = (&*self.layout, self.layout.lanes);
        for (count, batch) in batches.enumerate() {
            for (number, run) in layout.runs.iter().enumerate() {
                for lane in 0..lanes {
                    let at = batch * layout.per_batch() + number * lanes + lane;
                    let (start, arrangement) =
                        (self.starts[at] as usize, &run.arrangements[usize::from(self.codes[at])]);
                    let (side, start) = start.checked_sub(self.owned).map_or((0, start), |ghost| (1, ghost));
                    for (local, &entry) in run.numbers.iter().zip(arrangement).filter(|it| numbers.contains(it.0)) {
                        let vector = count * numbers.len() + local - numbers.start;
                        each(side, start + place(entry), vector * lanes + lane, entry.negated());
                    }
                }
            }
        }
    }
}
