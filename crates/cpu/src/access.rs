//! How the numbers of cells get from a buffer into SIMD lanes, and back.

use crate::chunks::{Batching, Chunk, ChunkedRestriction};
use crate::{Number, ShortVec};
use smallvec::smallvec;
use std::ops::Range;
use std::sync::Arc;
use sumfact_core::form::{Layout, Operand, Prepared, volume};
use sumfact_core::task::{Accum, Packing};
use sumfact_core::{Result, error};
use sumfact_simd::{BatchContext, Location};

/// How a batch finds its cells' numbers in the buffer of one operand: the CPU's form of a [`Layout`].
pub(crate) enum BufferAccess<T: Number> {
    Indexed(Arc<ChunkedRestriction<T>>),
    /// Cell after cell, with this many each.
    Contiguous(usize),
    /// In some parts, one after the other, each interleaved with so many numbers for a cell. Stored data has room for
    /// one batch more, which [`spacing`] draws on.
    Interleaved {
        parts: usize,
        per_cell: usize,
        is_stored: bool,
    },
    /// There is no buffer: each unit vector of this length in turn.
    Unit(usize),
}

/// Returns the number of parts that an operand's buffer is cut into. Stored data has one for each block of points, so
/// that it is read as several streams.
pub(crate) fn parts(operand: &Operand) -> usize {
    match (&operand.layout, &operand.basis.blocks[..]) {
        (Layout::Stored, blocks @ [first, ..]) if volume(*first) > 1 => blocks.len(),
        _ => 1,
    }
}

/// Returns the vectors from the start of one part to the next, if each has `stride` of them for each batch.
///
/// A gap keeps streams that advance together out of each other's cache sets. It is left out if it needs over one batch.
pub(crate) fn spacing(stride: usize, batches: usize) -> usize {
    // Sets repeat after 4 KiB, in vectors of 32 bytes. The six streams of diffusion then spread evenly over them.
    const PAGE: usize = 128;
    const STAGGER: usize = 22;
    let gap = (PAGE + STAGGER - stride * batches % PAGE) % PAGE;
    stride * batches + if gap <= stride { gap } else { 0 }
}

pub(crate) fn chunks<T: Number>(prepared: &Prepared) -> Result<Arc<ChunkedRestriction<T>>> {
    let chunks = prepared.clone().downcast();
    chunks.map_err(|_| error!(Argument, "a space is of another device or precision; use one for all"))
}

/// One load or store: which `numbers` of which batch's cells move to or from `place` in scratch.
pub(crate) struct Transfer {
    pub batching: Batching,
    pub chunk: usize,
    /// The batch, counted within the chunk.
    pub local: usize,
    /// The column of the element matrices, if those are being computed.
    pub column: usize,
    pub numbers: Range<usize>,
    pub place: Location,
}

impl Transfer {
    pub fn cube<'a, T: Number>(&self, context: &'a mut BatchContext<'_, T>) -> &'a mut [T] {
        &mut context.scratch()[self.place.offset * self.batching.lanes..][..self.numbers.len() * self.batching.lanes]
    }

    /// Returns the part that moves some of the numbers of one batch of the group.
    fn part(&self, batch: usize, numbers: Range<usize>) -> Self {
        let place = self.place.plus(batch * self.numbers.len() + numbers.start - self.numbers.start);
        Self { local: self.local + batch, numbers, place, ..*self }
    }
}

/// The part of the output buffer that one chunk of cells may write, and its ghosts.
pub(crate) struct ChunkOutput<'a, 'b, T> {
    pub parts: &'a mut [&'b mut [T]],
    pub ghosts: &'a mut [T],
    pub accum: Accum,
    /// The arrangement and the number of columns, if the output is element matrices.
    pub matrices: Option<(Packing, usize)>,
}

impl<T: Number> BufferAccess<T> {
    pub fn new(operand: &Operand, per_cell: usize) -> Result<Self> {
        Ok(match &operand.layout {
            Layout::Indexed(prepared) => Self::Indexed(chunks(prepared)?),
            Layout::Contiguous => Self::Contiguous(per_cell),
            layout @ (Layout::Interleaved | Layout::Stored) => {
                let (parts, is_stored) = (parts(operand), matches!(layout, Layout::Stored));
                Self::Interleaved { parts, per_cell: per_cell / parts, is_stored }
            }
        })
    }

    pub fn indexed(&self) -> Option<&ChunkedRestriction<T>> {
        if let Self::Indexed(all) = self { Some(all) } else { None }
    }

    /// Returns where a chunk's share of each part starts; one chunk beyond the last gives the length of a part.
    pub fn start(&self, batching: Batching, chunk: usize) -> usize {
        let batch = batching.first_batch(chunk);
        match self {
            Self::Indexed(all) => all.chunks.get(chunk).map_or(all.len, |chunk| chunk.owned.start),
            Self::Contiguous(per_cell) => (batch * batching.lanes).min(batching.cells) * per_cell,
            Self::Interleaved { per_cell, .. } => batch * batching.lanes * per_cell,
            Self::Unit(_) => 0,
        }
    }

    /// Returns the length of the buffer.
    pub fn len(&self, batching: Batching) -> usize {
        let part = self.start(batching, batching.chunks);
        let Self::Interleaved { parts, per_cell, is_stored } = *self else { return part };
        parts * (part + usize::from(is_stored) * batching.lanes * per_cell)
    }

    /// Cuts a buffer into its parts.
    pub fn split<'a>(&self, batching: Batching, buffer: &'a mut [T]) -> ShortVec<&'a mut [T]> {
        let len = self.start(batching, batching.chunks);
        let Self::Interleaved { parts, per_cell, .. } = *self else { return smallvec![buffer] };
        let starts = buffer.chunks_mut(spacing(per_cell, batching.all_batches()) * batching.lanes);
        starts.take(parts).map(|part| &mut part[..len]).collect()
    }

    /// Reads from the buffer `x`, whose `ghosts` for this chunk have been looked up.
    #[inline]
    pub fn load(&self, x: &[T], ghosts: &[T], to: Transfer, context: &mut BatchContext<'_, T>) {
        let Batching { cells, lanes, .. } = to.batching;
        let batches = (0..usize::from(context.group)).map(|batch| to.part(batch, to.numbers.clone()));
        match self {
            Self::Indexed(all) => {
                let Chunk { pattern, owned, .. } = &all.chunks[to.chunk];
                pattern.gather(to.local, to.numbers.clone(), [&x[owned.clone()], ghosts], to.place, context);
            }
            Self::Unit(_) => {
                for to in batches {
                    let vectors = to.cube(context).chunks_exact_mut(lanes).zip(to.numbers.clone());
                    vectors.for_each(|(vector, number)| vector.fill(T::of(f64::from(number == to.column))));
                }
            }
            Self::Contiguous(per_cell) => {
                for (batch, to) in (context.batch..).zip(batches) {
                    let cube = to.cube(context);
                    for lane in 0..lanes {
                        let cell = &x[(batch * lanes + lane).min(cells - 1) * per_cell..][to.numbers.clone()];
                        cube[lane..].iter_mut().step_by(lanes).zip(cell).for_each(|(to, from)| *to = *from);
                    }
                }
            }
            Self::Interleaved { .. } => unreachable!("interleaved numbers are read where they lie"),
        }
    }

    #[inline]
    pub fn store(&self, sink: &mut ChunkOutput<'_, '_, T>, from: Transfer, context: &mut BatchContext<'_, T>) {
        let Range { start, end } = from.numbers;
        let in_part = match *self {
            Self::Indexed(ref all) => {
                let to = [&mut *sink.parts[0], sink.ghosts];
                return all.chunks[from.chunk].pattern.scatter(from.local, start..end, from.place, to, context);
            }
            Self::Interleaved { parts: 2.., per_cell, .. } if sink.matrices.is_none() => per_cell,
            _ => end - start,
        };
        for batch in 0..context.group.into() {
            for first in (start..end).step_by(in_part) {
                self.store_part(sink, from.part(batch, first..end.min(first + in_part)), context);
            }
        }
    }

    /// Stores numbers of one batch, which lie in one part of a buffer that has no restriction.
    #[inline]
    fn store_part(&self, sink: &mut ChunkOutput<'_, '_, T>, from: Transfer, context: &mut BatchContext<'_, T>) {
        let (lanes, Range { start, end }) = (from.batching.lanes, from.numbers.clone());
        let (per_cell, lane_step, number_step) = match *self {
            Self::Indexed(_) => unreachable!("a restriction scatters"),
            Self::Interleaved { per_cell, .. } => (per_cell, 1, lanes),
            Self::Contiguous(per_cell) | Self::Unit(per_cell) => (per_cell, per_cell, 1),
        };
        let (part, first, step, count) = match (sink.matrices, from.column) {
            (Some((Packing::Full, columns)), j) => (0, start * columns + j, columns, end - start),
            (Some((Packing::Upper, _)), j) => (0, j * (j + 1) / 2 + start, 1, end.min(j + 1).saturating_sub(start)),
            (None, _) => (start / per_cell, start % per_cell, 1, end - start),
        };
        let (cube, output) =
            (&from.cube(context)[..count * lanes], &mut sink.parts[part][from.local * lanes * per_cell..]);
        if count > 0 && (lane_step, number_step, step, sink.accum) == (1, lanes, 1, Accum::Replace) {
            return output[first * lanes..][..cube.len()].copy_from_slice(cube);
        }
        for lane in 0..lanes.min(output.len() / per_cell) {
            for (k, &value) in cube.iter().skip(lane).step_by(lanes).enumerate() {
                let to = &mut output[lane * lane_step + (first + k * step) * number_step];
                *to = if sink.accum == Accum::Add { *to + value } else { value };
            }
        }
    }
}
