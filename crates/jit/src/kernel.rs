//! Kernels: loop nests over the arrays of a batch of cells.
//!
//! Contract: every load and store goes through [`KernelBuilder::address`], which records how far it reaches into its
//! window, and [`Kernel::run`] checks that against the buffers. Only the scratch is written.
#![allow(unsafe_code, reason = "the module states its contract")]

use crate::assembler::{Assembler, Instruction, emit, interleave, word};
use crate::block::{Address, Block, Operation, Value};
use crate::function::{Function, Words};
use crate::nest::{Cursor, MAX_CURSORS, MAX_WINDOWS, Nest};
use crate::registers::allocate;
use crate::{LINE, Width};
use bytemuck::Pod;
use std::collections::{BTreeSet, HashMap};
use sumfact_core::Precision;
use sumfact_core::expr::Op;
use sumfact_core::form::{Extents, volume};

/// The vectors between the starts of two windows into one buffer, so that every offset in a window has 32 bits.
const WINDOW_VECTORS: usize = 1 << 23;
/// The most that a batch's number, a group's size or a step may be, so that no sum of their products overflows.
const SMALL: usize = i32::MAX as usize;
/// The fewest bytes that prefetching runs ahead in a stream, with AVX2 and with AVX-512.
const MIN_LEAD: usize = 4096;
const MIN_WIDE_LEAD: usize = 16384;
/// In a loop of at most so many turns, a prefetch advances by only so many bytes in each. More streams then advance
/// together, and one core draws more from memory through several than through one.
const SHORT_LOOP: usize = 36;
const SHORT_STEP: usize = 24;

/// The memory that an [`Array`] lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// The one buffer that can be written.
    Scratch,
    /// One of those that a run only reads.
    Read(usize),
    /// The kernel's own [tables](KernelBuilder::table).
    Constants,
    /// None: one of the addresses that a run is given to [prefetch](KernelBuilder::prefetch) from.
    Ahead(usize),
}

/// A tensor of vectors for each batch. For batch k of a group that starts with batch b, it begins at
/// `start + b · batch_stride + k · group_step`.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    /// The buffer.
    pub buffer: Buffer,
    /// The first vector of batch 0.
    pub start: usize,
    /// How far the first batch's number moves it.
    pub batch_stride: usize,
    /// How far it moves within a group.
    pub group_step: usize,
    /// The distance between neighbours along each axis.
    pub strides: Extents,
}

/// The arrays that move together from batch to batch, and so share a pointer.
struct Window {
    /// Their buffer and steps, and the vector that the pointer is at.
    origin: Array,
    /// One past the last vector that batch 0 touches.
    end: usize,
    /// Where each stream starts: the stretch of a batch that the next batch's follows in memory.
    streams: BTreeSet<usize>,
}

/// Some of a kernel's constants, which no vector straddles.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; LINE]);

/// Writes a [`Kernel`], nest by nest. Its methods panic on a value of another nest.
pub struct KernelBuilder {
    precision: Precision,
    width: Width,
    constants: Vec<u8>,
    /// The place of each single constant, by its bits.
    known: HashMap<u64, usize>,
    windows: Vec<Window>,
    nests: Vec<Nest>,
    /// The loops, the cursors and the body of the open nest.
    counts: Extents,
    cursors: Vec<Cursor>,
    block: Block,
    /// Whether everything so far is within the limits of the instructions.
    fits: bool,
}

impl KernelBuilder {
    /// Starts a kernel whose vectors each fill a register.
    pub fn new(precision: Precision, width: Width) -> Self {
        let (constants, known, windows, nests, cursors, block) = Default::default();
        Self { precision, width, constants, known, windows, nests, counts: [1; 3], cursors, block, fits: true }
    }

    /// Stores each value in all lanes of a vector, and returns the array that has them along an axis.
    pub fn table(&mut self, values: &[f64], axis: usize) -> Array {
        let (start, strides) = (self.constants.len() / self.width.bytes(), [0, 1, 2].map(|k| usize::from(k == axis)));
        for &value in values {
            let line: [u8; LINE] = match self.precision {
                Precision::Single => bytemuck::cast([value as f32; 16]),
                Precision::Double => bytemuck::cast([value; 8]),
            };
            self.constants.extend(&line[..self.width.bytes()]);
        }
        Array { buffer: Buffer::Constants, start, batch_stride: 0, group_step: 0, strides }
    }

    /// Adds a nest of loops with these counts along x, y and z, whose body is what `body` writes.
    ///
    /// The loads of one turn of the body see memory as it was before that turn. It stores to no place twice.
    ///
    /// # Panics
    /// If a count is 0.
    pub fn nest(&mut self, counts: Extents, body: impl FnOnce(&mut Self)) {
        assert!(volume(counts) > 0);
        (self.counts, self.cursors, self.block) = (counts, Vec::new(), Block::default());
        body(self);
        let cursors = std::mem::take(&mut self.cursors);
        let invariant = |address: Address| volume(counts) > 1 && cursors[address.cursor].strides == [0; 3];
        let code =
            allocate(&std::mem::take(&mut self.block), self.precision, (self.width, self.width.registers()), invariant);
        self.nests.push(Nest { counts, cursors, code });
    }

    /// Reads the vector that lies `index` beyond the one that the loops are at.
    pub fn load(&mut self, array: &Array, index: Extents) -> Value {
        let address = self.address(array, index);
        self.block.load(address)
    }

    /// Writes that vector.
    ///
    /// # Panics
    /// If the array is not in the scratch.
    pub fn store(&mut self, array: &Array, index: Extents, value: Value) {
        assert_eq!(array.buffer, Buffer::Scratch, "a kernel's result lies in a buffer that is only read");
        let address = self.address(array, index);
        self.block.store(address, value);
    }

    /// Returns a number in all lanes.
    pub fn constant(&mut self, value: f64) -> Value {
        let start = self.known.get(&value.to_bits()).copied().unwrap_or_else(|| self.table(&[value], 0).start);
        self.known.insert(value.to_bits(), start);
        self.load(&Array { buffer: Buffer::Constants, start, batch_stride: 0, group_step: 0, strides: [0; 3] }, [0; 3])
    }

    /// Says whether an operation has instructions. The others are functions of the standard library.
    pub fn supports(op: Op) -> bool {
        use Op::*;
        matches!(op, Neg | Add | Sub | Mul | Div | Less | LessEqual | Equal | Select | Min | Max | Abs | Floor | Sqrt)
    }

    /// Applies an operation to as many values as its arity.
    ///
    /// # Panics
    /// Unless it is [supported](Self::supports).
    pub fn apply(&mut self, op: Op, arguments: &[Value]) -> Value {
        // The predicates of `vcmpps`. Only the last holds for NaN.
        let [equal, less, at_most, unordered, unequal] = [0x00, 0x11, 0x12, 0x03, 0x04].map(Operation::Compare);
        let (a, b) = (arguments[0], arguments[op.arity().min(2) - 1]);
        let (operation, arguments): (_, &[Value]) = match op {
            Op::Add => (Operation::Add, &[a, b]),
            Op::Sub => (Operation::Sub, &[a, b]),
            Op::Mul => (Operation::Mul, &[a, b]),
            Op::Div => (Operation::Div, &[a, b]),
            Op::Sqrt => (Operation::Sqrt, &[a]),
            Op::Floor => (Operation::Floor, &[a]),
            Op::Neg => (Operation::Xor, &[a, self.constant(-0.0)]),
            Op::Abs => (Operation::AndNot, &[self.constant(-0.0), a]),
            Op::Less => (Operation::And, &[self.block.apply(less, &[a, b]), self.constant(1.0)]),
            Op::LessEqual => (Operation::And, &[self.block.apply(at_most, &[a, b]), self.constant(1.0)]),
            Op::Equal => (Operation::And, &[self.block.apply(equal, &[a, b]), self.constant(1.0)]),
            Op::Min | Op::Max => {
                let bound = self.block.apply(if op == Op::Min { Operation::Min } else { Operation::Max }, &[a, b]);
                (Operation::Blend, &[bound, a, self.block.apply(unordered, &[a, a])])
            }
            Op::Select => {
                let zero = self.constant(0.0);
                (Operation::Blend, &[arguments[2], b, self.block.apply(unequal, &[a, zero])])
            }
            _ => panic!("`{}` has no instruction", op.name()),
        };
        self.block.apply(operation, arguments)
    }

    fn small(&mut self, vectors: usize) -> i32 {
        let bytes = i32::try_from(vectors.saturating_mul(self.width.bytes()));
        self.fits &= bytes.is_ok();
        bytes.unwrap_or(0)
    }

    fn address(&mut self, array: &Array, index: Extents) -> Address {
        assert!(!matches!(array.buffer, Buffer::Ahead(_)), "an address to prefetch from is never read");
        let origin = Array { start: array.start / WINDOW_VECTORS * WINDOW_VECTORS, ..*array };
        let key = |it: &Array| (it.buffer, it.start, it.batch_stride, it.group_step);
        let window = self.windows.iter().position(|it| key(&it.origin) == key(&origin)).unwrap_or_else(|| {
            self.windows.push(Window { origin, end: 0, streams: BTreeSet::new() });
            self.windows.len() - 1
        });
        let reach = |from: usize, index: Extents| {
            (0..3).fold(from, |sum, axis| sum.saturating_add(index[axis].saturating_mul(array.strides[axis])))
        };
        let first = reach(array.start, index);
        let Window { end, streams, .. } = &mut self.windows[window];
        *end = reach(first, self.counts.map(|count| count - 1)).saturating_add(1).max(*end);
        if array.batch_stride > 0 {
            // Arrays that start within one batch's stretch are one stream.
            let neighbour = streams.iter().copied().find(|start| start.abs_diff(array.start) < array.batch_stride);
            let known = neighbour.and_then(|start| streams.take(&start));
            streams.insert(known.map_or(array.start, |start| start.min(array.start)));
        }
        let strides = [0, 1, 2].map(|axis| self.small(array.strides[axis] * usize::from(self.counts[axis] > 1)));
        let cursor = position(&mut self.cursors, Cursor { window, strides });
        Address { cursor, offset: self.small(first - origin.start) }
    }

    /// Has the nests prefetch the streams of a later batch, each nest in proportion to its instructions. One prefetch in
    /// a body walks along one stream, at most a cache line in each turn.
    ///
    /// They also prefetch so many vectors for each batch from each of the addresses that a run has `ahead`.
    pub fn prefetch(&mut self, ahead: &[usize]) {
        for (k, &len) in ahead.iter().enumerate().filter(|it| *it.1 > 0) {
            let origin =
                Array { buffer: Buffer::Ahead(k), start: 0, batch_stride: len, group_step: len, strides: [0; 3] };
            self.windows.push(Window { origin, end: 0, streams: [0].into() });
        }
        let mut streams = Vec::new();
        for (number, Window { origin, streams: starts, .. }) in self.windows.iter().enumerate() {
            let bytes = origin.batch_stride * self.width.bytes();
            let offset = |start: usize| (start as i64 - origin.start as i64) * self.width.bytes() as i64;
            let lead = match (origin.buffer, self.width) {
                (Buffer::Ahead(_), _) => 4 * LINE,
                (_, Width::Avx2) => MIN_LEAD.next_multiple_of(bytes.max(1)),
                (_, Width::Avx512) => MIN_WIDE_LEAD.next_multiple_of(bytes.max(1)),
            };
            streams.extend(starts.iter().map(|&start| Stream {
                window: number,
                start: offset(start) + lead as i64,
                bytes,
                done: 0,
            }));
        }
        let work = |nest: &Nest| (volume(nest.counts) * nest.code.body.len()) as f64;
        let (all_work, all_bytes) =
            (self.nests.iter().map(work).sum::<f64>(), streams.iter().map(|it| it.bytes).sum::<usize>());
        let (mut due, last) = (0.0, self.nests.len().saturating_sub(1));
        for (number, nest) in self.nests.iter_mut().enumerate() {
            let (turns, mut prefetches) = (volume(nest.counts), Vec::new());
            due += all_bytes as f64 * work(nest) / all_work;
            while let Some(stream) =
                streams.iter_mut().filter(|it| it.done < it.bytes).min_by_key(|it| (it.done << 10) / it.bytes)
            {
                let step =
                    stream.bytes.div_ceil(turns).min(if (3..=SHORT_LOOP).contains(&turns) { SHORT_STEP } else { LINE });
                let bytes = (step * turns).min(stream.bytes - stream.done);
                if number < last && due < bytes as f64 / 2.0 {
                    break;
                }
                let stride = |axis: usize| {
                    usize::from(nest.counts[axis] > 1) * step * nest.counts[..axis].iter().product::<usize>()
                };
                // A prefetch of the wrong address is harmless, so nothing here needs to fit.
                let cursor = Cursor { window: stream.window, strides: [0, 1, 2].map(|axis| stride(axis) as i32) };
                let (cursor, offset) =
                    (position(&mut nest.cursors, cursor), (stream.start + stream.done as i64) as i32);
                prefetches.push(Instruction::prefetch(Address { cursor, offset }));
                (stream.done, due) = (stream.done + bytes, due - bytes as f64);
            }
            nest.code.body = interleave(&nest.code.body, &prefetches);
        }
    }

    /// Returns the kernel, unless it is too large for the frame or for offsets of 32 bits, or no code can be run here.
    pub fn finish(self) -> Option<Kernel> {
        let has_room = self.windows.len() <= MAX_WINDOWS && self.nests.iter().all(|it| it.cursors.len() <= MAX_CURSORS);
        let is_small =
            |it: &Window| it.origin.batch_stride.max(it.origin.group_step) <= SMALL && it.end <= usize::MAX / 4;
        (self.fits && has_room && self.windows.iter().all(is_small)).then_some(())?;
        let mut assembler = Assembler::new(self.width);
        let top = assembler.len;
        self.nests.iter().try_for_each(|nest| nest.write(&mut assembler))?;
        for (number, Window { origin, .. }) in self.windows.iter().enumerate().filter(|it| it.1.origin.group_step > 0) {
            let bytes = i32::try_from(origin.group_step.checked_mul(self.width.bytes())?).ok()?;
            emit!(assembler, Add_rm64_imm32, word(1 + number), bytes);
        }
        let Self { width, mut constants, windows, .. } = self;
        constants.resize(constants.len().next_multiple_of(LINE), 0);
        let constants = constants.as_chunks().0.iter().copied().map(CacheLine).collect();
        Some(Kernel { function: assembler.finish(top)?, width, constants, windows })
    }
}

/// The part of a later batch's data that lies in one stretch of memory, in bytes from the pointer of its window.
struct Stream {
    window: usize,
    start: i64,
    bytes: usize,
    /// How much of it the nests so far prefetch.
    done: usize,
}

/// Returns the place of a cursor in a list, to which it is added if it is new.
fn position(cursors: &mut Vec<Cursor>, cursor: Cursor) -> usize {
    cursors.iter().position(|known| *known == cursor).unwrap_or_else(|| {
        cursors.push(cursor);
        cursors.len() - 1
    })
}

/// Machine code for a list of loop nests.
pub struct Kernel {
    function: Function,
    width: Width,
    constants: Vec<CacheLine>,
    windows: Vec<Window>,
}

impl Kernel {
    /// Runs the nests on each of a `group` of batches, of which `batch` is the first.
    ///
    /// # Panics
    /// If the group is empty, or an array lies outside its buffer.
    #[inline]
    pub fn run<T: Pod>(&self, scratch: &mut [T], reads: &[&[T]], ahead: &[*const T], batch: usize, group: usize) {
        assert!((1..=SMALL).contains(&group) && batch <= SMALL);
        let scratch = (scratch.as_mut_ptr().expose_provenance(), size_of_val(scratch));
        let unit = self.width.bytes();
        let pointer = |Window { origin, end, .. }: &Window| {
            let (base, bytes) = match origin.buffer {
                Buffer::Scratch => scratch,
                Buffer::Read(k) => span(reads[k]),
                Buffer::Constants => span(&self.constants),
                Buffer::Ahead(k) => return ahead[k].addr(),
            };
            let first = origin.batch_stride * batch;
            let end = first + origin.group_step * (group - 1) + end;
            assert!(end <= bytes >> unit.trailing_zeros(), "a kernel's operand lies outside its buffer");
            base + (origin.start + first) * unit
        };
        let fill = |words: &mut Words| {
            words[0].write(group);
            words[1..].iter_mut().zip(&self.windows).for_each(|(word, window)| _ = word.write(pointer(window)));
        };
        // SAFETY: these are the words that the code expects, and each window lies inside its buffer. Any bits are valid
        // numbers, and the instructions need no alignment.
        unsafe { self.function.call(fill) };
    }
}

#[inline]
fn span<T>(slice: &[T]) -> (usize, usize) {
    (slice.as_ptr().expose_provenance(), size_of_val(slice))
}
