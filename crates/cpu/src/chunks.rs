//! A restriction, cut into *chunks*: consecutive cells that one thread takes, so that all threads can scatter at once.
//!
//! Unknowns are numbered in order of first touch, so each chunk owns one range of the global vector and adds to it
//! directly. Every contribution to an earlier chunk's range is kept aside as a *ghost*, and the ghosts are added
//! afterwards, in order. Each unknown is thus summed exactly as a single chunk would sum it.

use crate::runs::CellRuns;
use crate::workers::Workers;
use crate::{Cpu, Number};
use std::ops::Range;
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Entry, Restriction, Result, ensure};
use sumfact_jit::RunIndices;
use sumfact_simd::{BatchContext, BatchIndices, Location, prefetch};

/// The first ghosts of a chunk stand for absent entries. So many keep their useless sums from waiting on each other.
const ABSENT: usize = 16;

/// The threads take a chunk each in each of so many rounds. A round takes about 70% of the cells that are left, and the
/// last takes all. Long chunks have few ghosts, and short ones at the end let threads of unequal speed finish together.
const ROUNDS: usize = 4;
/// How many ghosts ahead their unknowns are prefetched.
const GHOST_LEAD: usize = 96;

/// How cells are divided into SIMD batches, and those into chunks. It is the same for all restrictions of one device
/// and mesh.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Batching {
    pub cells: usize,
    pub lanes: usize,
    threads: usize,
    pub chunks: usize,
}

impl Batching {
    pub fn new(workers: &Workers, cells: usize, lanes: usize) -> Self {
        let batching = Self { cells, lanes, threads: workers.threads, chunks: 0 };
        let chunks = (0..).take_while(|&chunk| batching.first_batch(chunk) < batching.all_batches()).count();
        Self { chunks, ..batching }
    }

    pub fn all_batches(self) -> usize {
        self.cells.div_ceil(self.lanes)
    }

    pub fn first_batch(self, chunk: usize) -> usize {
        let (rounds, mut rest, mut first) = (if self.threads == 1 { 1 } else { ROUNDS }, self.all_batches(), 0);
        for round in 0..rounds {
            let is_last = round + 1 == rounds;
            let len =
                if is_last { rest.div_ceil(self.threads) } else { compact((7 * rest).div_ceil(10 * self.threads)) };
            first += len * chunk.saturating_sub(round * self.threads).min(self.threads);
            rest = rest.saturating_sub(len * self.threads);
        }
        first.min(self.all_batches())
    }

    pub fn batches(self, chunk: usize) -> Range<usize> {
        self.first_batch(chunk)..self.first_batch(chunk + 1)
    }
}

/// Rounds a chunk's length to its two leading bits. A mesh orders its cells so that each aligned run of 2^k is compact,
/// and a chunk that consists of few such runs has few ghosts.
fn compact(len: usize) -> usize {
    let unit = (len.next_power_of_two() / 4).max(1);
    (len + unit / 2) / unit * unit
}

/// A [`Restriction`] as the CPU backend prepares it.
pub(crate) struct ChunkedRestriction<T: Number> {
    pub batching: Batching,
    pub per_cell: usize,
    pub len: usize,
    pub chunks: Vec<Chunk<T>>,
    /// Where each chunk's ghosts start among all, and where the last end.
    pub ghost_starts: Vec<usize>,
    /// For each chunk, the ghosts that it receives, in order: their places among all, and in its range.
    arrivals: Vec<Vec<[u32; 2]>>,
}

/// One chunk's indices, and the range of the global vector that it alone writes.
pub(crate) struct Chunk<T: Number> {
    pub owned: Range<usize>,
    pub pattern: Pattern<T>,
    /// How many ghosts stand for absent entries, and the place in the global vector of each after those.
    pub absent: usize,
    pub ghosts: Vec<u32>,
}

/// The indices of a chunk's batches.
pub(crate) enum Pattern<T: Number> {
    /// One for each number.
    Entries(BatchIndices<T>),
    /// One for each vertex, edge, face and interior.
    Runs(RunIndices),
}

impl<T: Number> Pattern<T> {
    /// Returns how many of the owned numbers are in use once a batch is done.
    #[inline]
    pub fn reached(&self, batch: usize) -> usize {
        match self {
            Self::Entries(indices) => indices.reached(batch),
            Self::Runs(indices) => indices.reached(batch),
        }
    }

    /// Reads these numbers of the cells of a group of batches, from the owned numbers and the ghosts, into scratch.
    #[inline]
    pub fn gather(
        &self,
        batch: usize,
        numbers: Range<usize>,
        from: [&[T]; 2],
        to: Location,
        context: &mut BatchContext<'_, T>,
    ) {
        match self {
            Self::Entries(indices) => indices.gather(batch, numbers, from, to, context),
            Self::Runs(indices) => {
                let batches = batch..batch + usize::from(context.group);
                indices.gather(batches, numbers, from, &mut context.scratch()[to.offset * indices.lanes()..])
            }
        }
    }

    /// Adds them back.
    #[inline]
    pub fn scatter(
        &self,
        batch: usize,
        numbers: Range<usize>,
        from: Location,
        to: [&mut [T]; 2],
        context: &mut BatchContext<'_, T>,
    ) {
        match self {
            Self::Entries(indices) => indices.scatter(batch, numbers, from, to, context),
            Self::Runs(indices) => {
                let batches = batch..batch + usize::from(context.group);
                indices.scatter(batches, numbers, &context.scratch()[from.offset * indices.lanes()..], to)
            }
        }
    }
}

impl<T: Number> ChunkedRestriction<T> {
    pub fn new(cpu: &Cpu, restriction: &Restriction) -> Result<Self> {
        let (lanes, per_cell, len) = (cpu.isa::<T>().lanes(), restriction.per_cell, restriction.len);
        ensure_memory(5.0 * restriction.entries.len() as f64, "the index of the unknowns", "use a smaller problem")?;
        let batching = Batching::new(&cpu.workers, restriction.cells(), lanes);
        let (count, mut starts) = (batching.chunks, vec![0]);
        for chunk in 0..count - 1 {
            let Range { start, end } = batching.batches(chunk);
            let entries = &restriction.entries[start * lanes * per_cell..end * lanes * per_cell];
            let indices = entries.iter().filter_map(|entry| entry.index());
            starts.push(indices.fold(starts[chunk], |end, index| end.max(index + 1)));
        }
        starts.push(len);

        let runs = cpu.width().and_then(|width| CellRuns::of(restriction, T::PRECISION, width));
        let build = |k: usize| {
            let (batches, owned) = (batching.batches(k), starts[k]..starts[k + 1]);
            vec![match &runs {
                Some(runs) => Chunk::of_runs(runs, lanes, batches, owned),
                None => Chunk::new(cpu, restriction, batches, owned),
            }]
        };
        let join = |low: Vec<_>, high: Vec<_>| low.into_iter().chain(high).collect();
        let chunks = cpu.workers.sum((count, restriction.entries.len()), build, join);
        let (mut ghost_starts, mut arrivals) = (vec![0], vec![Vec::new(); count]);
        for (number, chunk) in chunks.iter().enumerate() {
            for (place, &index) in (ghost_starts[number] + chunk.absent..).zip(&chunk.ghosts) {
                let owner = starts.partition_point(|&start| start <= index as usize) - 1;
                arrivals[owner].push([place as u32, index - starts[owner] as u32]);
            }
            ghost_starts.push(ghost_starts[number] + chunk.absent + chunk.ghosts.len());
        }
        let fits = u32::try_from(ghost_starts[count]).is_ok();
        ensure!(fits, Limit, "the threads share more than 2³² contributions to unknowns; use fewer threads");
        Ok(Self { batching, per_cell, len, chunks, ghost_starts, arrivals })
    }

    /// Returns how many numbers of the global vector there are for each cell, on average.
    pub fn density(&self) -> usize {
        self.len.div_ceil(self.batching.cells).min(self.per_cell)
    }

    pub fn has_runs(&self) -> bool {
        self.chunks.iter().any(|chunk| matches!(chunk.pattern, Pattern::Runs(_)))
    }

    /// Adds to a chunk's range what it receives of all `ghosts`.
    pub fn deliver(&self, chunk: usize, ghosts: &[T], own: &mut [T]) {
        let arrivals = &self.arrivals[chunk];
        for (k, &[ghost, index]) in arrivals.iter().enumerate() {
            if let Some(&[_, later]) = arrivals.get(k + GHOST_LEAD) {
                prefetch(own.as_ptr().wrapping_add(later as usize));
            }
            own[index as usize] = own[index as usize] + ghosts[ghost as usize];
        }
    }
}

impl<T: Number> Chunk<T> {
    fn new(cpu: &Cpu, restriction: &Restriction, batches: Range<usize>, owned: Range<usize>) -> Self {
        let (isa, per_cell) = (cpu.isa::<T>(), restriction.per_cell);
        let lanes = isa.lanes();
        let (mut entries, mut ghosts) = (Vec::with_capacity(batches.len() * lanes * per_cell), Vec::new());
        for batch in batches {
            let cells = &restriction.entries[batch * lanes * per_cell..];
            for number in 0..per_cell {
                for lane in 0..lanes {
                    let entry = cells.get(lane * per_cell + number).copied().unwrap_or(Entry::ABSENT);
                    let local = match entry.index() {
                        Some(index) if index >= owned.start => index - owned.start,
                        Some(index) => {
                            ghosts.push(index as u32);
                            owned.len() + ABSENT + ghosts.len() - 1
                        }
                        None => owned.len() + entries.len() % ABSENT,
                    };
                    entries.push(local as u32 | u32::from(entry.negated()) << 31);
                }
            }
        }
        let pattern = Pattern::Entries(BatchIndices::new(isa, entries, per_cell, owned.len()));
        Self { pattern, owned, absent: ABSENT, ghosts }
    }

    fn of_runs(all: &CellRuns, lanes: usize, batches: Range<usize>, owned: Range<usize>) -> Self {
        let runs = all.layout.runs();
        let absent = ABSENT * runs.iter().map(|run| run.size()).max().unwrap_or(1);
        let count = batches.len() * runs.len() * lanes;
        let (mut starts, mut codes, mut ghosts) = (Vec::with_capacity(count), Vec::with_capacity(count), Vec::new());
        for batch in batches {
            for (number, run) in runs.iter().enumerate() {
                for place in (batch * lanes..(batch + 1) * lanes).map(|cell| cell * runs.len() + number) {
                    let local = match all.starts.get(place).and_then(|start| start.index()) {
                        Some(start) if start >= owned.start => start - owned.start,
                        Some(start) => {
                            ghosts.extend(start as u32..(start + run.size()) as u32);
                            owned.len() + absent + ghosts.len() - run.size()
                        }
                        None => owned.len() + starts.len() % ABSENT * (absent / ABSENT),
                    };
                    starts.push(local as u32);
                    codes.push(all.codes.get(place).copied().unwrap_or(0));
                }
            }
        }
        let pattern = Pattern::Runs(RunIndices::new(all.layout.clone(), starts, codes, owned.len()));
        Self { pattern, owned, absent, ghosts }
    }

    /// Reads the ghosts from a global vector.
    pub fn look_up(&self, x: &[T], ghosts: &mut [T]) {
        for (k, (ghost, &index)) in ghosts[self.absent..].iter_mut().zip(&self.ghosts).enumerate() {
            if let Some(&later) = self.ghosts.get(k + GHOST_LEAD) {
                prefetch(x.as_ptr().wrapping_add(later as usize));
            }
            *ghost = x[index as usize];
        }
    }
}

#[test]
fn chunks_are_not_empty_and_cover_every_batch() {
    for (threads, cells) in
        [1, 2, 3, 5, 64].into_iter().flat_map(|threads| (1..3000).map(move |cells| (threads, cells)))
    {
        let mut workers = Workers::default();
        workers.threads = threads;
        let batching = Batching::new(&workers, cells, 4);
        assert!((0..batching.chunks).all(|chunk| !batching.batches(chunk).is_empty()));
        assert_eq!([0, batching.chunks].map(|chunk| batching.first_batch(chunk)), [0, cells.div_ceil(4)]);
        assert!(batching.chunks <= if threads == 1 { 1 } else { ROUNDS * threads });
    }
}
