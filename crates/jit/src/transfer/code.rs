//! The code of a gather or a scatter: one block for each run.
//!
//! A run is cut into *pieces* of 16, 8 or 4 bytes. Each lane's piece goes into one quad of a register, and a few shuffles
//! turn those registers into one vector for each of the numbers. With AVX-512, a scatter takes *rows* where it can:
//! pieces that fill a register. They save additions and stores, but would not shorten a gather.

use super::RunLayout;
use crate::assembler::{Assembler, Instruction, Pointer, at, emit, interleave, word};
use crate::block::{Address, Block, Operation, Value};
use crate::function::{Function, Words};
use crate::registers::allocate;
use crate::run::{Run, inverse, moves, place};
use crate::{LINE, Width, avx512};
use iced_x86::MemoryOperand;
use iced_x86::Register::{self, EAX, R8, R8D, RAX, RBP, RBX, RCX, RDX, RSI};
use std::mem::MaybeUninit;
use sumfact_core::Entry;

/// The bytes in a quad.
const QUAD: usize = 16;
/// How many batches ahead the starts and codes are prefetched.
const INDEX_LEAD: usize = 4;

/// The cursors. That of lane l is `FIRST_LANE + l`, with the start of its run in the register R8 + l. Lanes beyond those
/// registers have their address in word l of the frame.
const OWN: usize = 0;
const STARTS: usize = 1;
const CODES: usize = 2;
const VECTORS: usize = 3;
const AHEAD: usize = 4;
const FIRST_LANE: usize = 5;
const INDICES: usize = 8;
const POINTERS: [Register; 5] = [RSI, RDX, RCX, RBX, RBP];

/// What a call passes. Addresses are those of the first batch.
pub(super) struct Arguments {
    pub batches: usize,
    pub own: usize,
    pub starts: usize,
    pub codes: usize,
    pub vectors: usize,
    /// Where to prefetch the global vector.
    pub ahead: usize,
    pub owned: usize,
    /// What to add to the start of a ghost, so that it counts from `own`.
    pub to_ghosts: usize,
}

impl Arguments {
    const OWNED: usize = 6;
    const TO_GHOSTS: usize = 7;

    #[inline]
    pub fn write(self, words: &mut Words) {
        let Self { batches, own, starts, codes, vectors, ahead, owned, to_ghosts } = self;
        words[..8]
            .copy_from_slice(&[batches, own, starts, codes, vectors, ahead, owned, to_ghosts].map(MaybeUninit::new));
    }
}

fn address(cursor: usize, bytes: usize) -> Address {
    Address { cursor, offset: bytes as i32 }
}

/// Writes the gather or the scatter of a layout.
pub(super) fn write(layout: &RunLayout, scatters: bool, has_ghosts: bool) -> Option<Function> {
    let (lanes, size, mut assembler) = (layout.lanes, layout.precision.bytes(), Assembler::new(layout.width));
    let of_lane = |lane: usize| match lane {
        0..INDICES => Pointer::Indexed(POINTERS[OWN], R8 + lane as u32, size as u32),
        _ => Pointer::Word(lane),
    };
    let pointers = Vec::from_iter(POINTERS.map(Pointer::Register).into_iter().chain((0..lanes).map(of_lane)));
    for (quad, mask) in (1..).zip(avx512::QUADS).filter(|_| layout.width == Width::Avx512) {
        emit!(assembler, Mov_r32_imm32, EAX, 0xf_u32 << (4 * quad));
        emit!(assembler, VEX_Kmovw_kr_r32, mask, EAX);
    }
    (1..).zip(POINTERS).for_each(|(number, register)| emit!(assembler, Mov_r64_rm64, register, word(number)));

    let steps = [(STARTS, 4 * layout.per_batch()), (CODES, layout.per_batch()), (AHEAD, layout.fresh)];
    let lines = |(cursor, bytes): (usize, usize)| {
        let first = if cursor == AHEAD { 0 } else { (INDEX_LEAD * bytes).max(8 * LINE) };
        (first..first + bytes).step_by(LINE).map(move |offset| Instruction::prefetch(address(cursor, offset)))
    };
    let has_codes = layout.runs.iter().any(|run| !run.stages.is_empty());
    let is_fetched = |&(cursor, _): &(usize, usize)| cursor == AHEAD || !scatters && (cursor == STARTS || has_codes);
    let prefetches = Vec::from_iter(steps.into_iter().filter(is_fetched).flat_map(lines));

    let (top, mut done) = (assembler.len, 0);
    for (number, run) in layout.runs.iter().enumerate() {
        for lane in (0..lanes).rev() {
            let (start, index) = (4 * (number * lanes + lane), (lane % INDICES) as u32);
            emit!(assembler, Mov_r32_rm32, R8D + index, at(POINTERS[STARTS], start));
            let index = R8 + index;
            if has_ghosts {
                emit!(assembler, Mov_r64_rm64, RAX, word(Arguments::TO_GHOSTS));
                emit!(assembler, Add_rm64_r64, RAX, index);
                emit!(assembler, Cmp_r64_rm64, index, word(Arguments::OWNED));
                emit!(assembler, Cmovae_r64_rm64, index, RAX);
            }
            if lane >= INDICES {
                emit!(
                    assembler,
                    Lea_r64_m,
                    RAX,
                    MemoryOperand::with_base_index_scale(POINTERS[OWN], index, size as u32)
                );
                emit!(assembler, Mov_rm64_r64, word(lane), RAX);
            }
        }
        let mut writer = RunWriter::new(run, layout, address(CODES, number * lanes));
        if scatters {
            writer.scatter();
        } else {
            writer.gather();
        }
        let share = |numbers: usize| prefetches.len() * numbers / layout.per_cell;
        // The short instructions on a single quad reach only the registers of AVX2.
        let body = allocate(&writer.block, layout.precision, (layout.width, Width::Avx2.registers()), |_| false).body;
        assembler.extend(&interleave(&body, &prefetches[share(done)..share(done + run.size())]), &pointers);
        done += run.size();
    }
    for (cursor, bytes) in steps.into_iter().chain([(VECTORS, layout.per_cell * layout.width.bytes())]) {
        emit!(assembler, Add_rm64_imm32, POINTERS[cursor], i32::try_from(bytes).ok()?);
    }
    assembler.finish(top)
}

/// Writes the block of one run.
struct RunWriter<'a> {
    run: &'a Run,
    /// The bytes in a number.
    size: usize,
    lanes: usize,
    width: Width,
    block: Block,
    /// For each stage, a vector with the top bit set in the lanes that take it.
    masks: Vec<Value>,
    /// The top bit alone.
    sign: Value,
    /// The vector at each offset of the run, once it is known.
    by_offset: Vec<Option<Value>>,
}

impl<'a> RunWriter<'a> {
    fn new(run: &'a Run, layout: &RunLayout, codes: Address) -> Self {
        let (size, width) = (layout.precision.bytes(), layout.width);
        let (mut block, top) = (Block::default(), 8 * size as u8 - 1);
        let codes = block.apply(Operation::Widen(codes), &[]);
        let masks =
            (0..run.stages.len() as u8).map(|bit| block.apply(Operation::ShiftLeft(top - bit), &[codes])).collect();
        let ones = block.apply(Operation::Ones, &[codes, codes]);
        let sign = block.apply(Operation::ShiftLeft(top), &[ones]);
        Self { run, size, lanes: layout.lanes, width, block, masks, sign, by_offset: vec![None; run.size()] }
    }

    /// Returns the first offset and the width of the piece that has an offset.
    fn piece(&self, offset: usize) -> (usize, usize) {
        let widths = [4, 2, 1].into_iter().filter(|width| width * self.size <= QUAD);
        let mut pieces = widths.map(|width| (offset / width * width, width));
        pieces.find(|(first, width)| first + width <= self.run.size()).expect("the offset is in the run")
    }

    fn signed(&mut self, value: Value, entry: Entry) -> Value {
        if entry.negated() { self.block.apply(Operation::Xor, &[value, self.sign]) } else { value }
    }

    /// Applies a permutation, in the lanes that take a stage, to the vectors of an orbit.
    fn permute(&mut self, stage: usize, permutation: &[Entry], orbit: &[usize], values: &mut [Value]) {
        let old = values.to_vec();
        for (value, &k) in values.iter_mut().zip(orbit).filter(|it| moves(permutation, *it.1)) {
            let source = orbit.iter().position(|&it| it == place(permutation[k])).expect("an orbit is closed");
            let moved = self.signed(old[source], permutation[k]);
            *value = self.block.apply(Operation::Blend, &[*value, moved, self.masks[stage]]);
        }
    }

    /// Turns registers in which pieces lie side by side into one vector for each offset in the pieces.
    fn unzip(&mut self, registers: Vec<Value>) -> Vec<Value> {
        if registers.len() == 1 {
            return registers;
        }
        let [evens, odds] = [Operation::Evens, Operation::Odds].map(|operation| {
            let halved = registers.chunks(2).map(|pair| self.block.apply(operation, pair)).collect();
            self.unzip(halved)
        });
        evens.into_iter().zip(odds).flat_map(<[_; 2]>::from).collect()
    }

    /// Undoes [`unzip`](Self::unzip).
    fn zip(&mut self, vectors: Vec<Value>) -> Vec<Value> {
        if vectors.len() == 1 {
            return vectors;
        }
        let [evens, odds] = [0, 1].map(|first| self.zip(vectors[first..].iter().step_by(2).copied().collect()));
        let pairs = evens.into_iter().zip(odds).map(<[_; 2]>::from);
        pairs.flat_map(|pair| [Operation::ZipLow, Operation::ZipHigh].map(|it| self.block.apply(it, &pair))).collect()
    }

    /// Returns the vector at an offset, and loads its piece if that is new.
    fn fetch(&mut self, offset: usize) -> Value {
        if let Some(value) = self.by_offset[offset] {
            return value;
        }
        let (first, width) = self.piece(offset);
        let (bytes, per_quad) = (width * self.size, QUAD / self.size);
        // Register r takes lane r of each quad.
        let fill = |register: usize| {
            let from = |quad: usize| address(FIRST_LANE + quad * per_quad + register, first * self.size);
            let low = self.block.apply(Operation::Broadcast(bytes, from(0)), &[]);
            match self.width {
                Width::Avx512 => (1..4)
                    .fold(low, |it, quad| self.block.apply(Operation::Merge(bytes, from(quad), quad as u8), &[it])),
                Width::Avx2 if bytes == QUAD => self.block.apply(Operation::InsertHigh(from(1)), &[low]),
                Width::Avx2 => {
                    let high = self.block.apply(Operation::Broadcast(bytes, from(1)), &[]);
                    self.block.apply(Operation::Join, &[low, high])
                }
            }
        };
        let registers = (0..per_quad).map(fill).collect();
        let vectors = &self.unzip(registers)[..width];
        self.by_offset[first..].iter_mut().zip(vectors).for_each(|(known, &vector)| *known = Some(vector));
        vectors[offset - first]
    }

    fn gather(&mut self) {
        let (run, mut is_done) = (self.run, vec![false; self.run.size()]);
        let first = &run.arrangements[0];
        for k in inverse(first).into_iter().map(place) {
            let orbit = if is_done[k] { continue } else { run.orbit(k) };
            let mut values = Vec::new();
            for &k in &orbit {
                let value = self.fetch(place(first[k]));
                values.push(self.signed(value, first[k]));
            }
            run.stages.iter().enumerate().for_each(|(stage, it)| self.permute(stage, it, &orbit, &mut values));
            for (k, value) in orbit.into_iter().zip(values) {
                self.block.store(address(VECTORS, run.numbers[k] * self.width.bytes()), value);
                is_done[k] = true;
            }
        }
    }

    fn scatter(&mut self) {
        let (run, first, lanes) = (self.run, &self.run.arrangements[0], self.lanes);
        let stages = Vec::from_iter(run.stages.iter().map(|stage| inverse(stage)));
        let in_rows = if self.width == Width::Avx512 { run.size() / lanes * lanes } else { 0 };
        for (offset, k) in inverse(first).into_iter().map(place).enumerate() {
            if self.by_offset[offset].is_none() {
                let orbit = run.orbit(k);
                let load = |&k: &usize| self.block.load(address(VECTORS, run.numbers[k] * self.width.bytes()));
                let mut values = Vec::from_iter(orbit.iter().map(load));
                stages.iter().enumerate().rev().for_each(|(stage, it)| self.permute(stage, it, &orbit, &mut values));
                for (k, value) in orbit.into_iter().zip(values) {
                    self.by_offset[place(first[k])] = Some(self.signed(value, first[k]));
                }
            }
            let (first, len) = self.piece(offset);
            if offset >= in_rows && offset + 1 == first + len {
                self.add(first, len);
            } else if offset < in_rows && (offset + 1).is_multiple_of(lanes) {
                self.add_row(offset + 1 - lanes, lanes);
            }
        }
    }

    /// Adds a lane's numbers from `first` on to the global vector.
    fn add_lane(&mut self, lane: usize, first: usize, len: usize, term: Value) {
        self.block.apply(Operation::AddTo(len * self.size, address(FIRST_LANE + lane, first * self.size)), &[term]);
    }

    /// Adds a piece, lane after lane.
    fn add(&mut self, first: usize, len: usize) {
        let (per_quad, per_register) = (QUAD / self.size, QUAD / self.size / len);
        let zipped = self.zip(self.by_offset[first..first + len].iter().flatten().copied().collect());
        for quad in 0..self.width.bytes() / QUAD {
            let extract =
                |&it: &Value| if quad == 0 { it } else { self.block.apply(Operation::Extract(quad as u8), &[it]) };
            let registers = Vec::from_iter(zipped.iter().map(extract));
            for lane in 0..per_quad {
                let term = match (registers[lane / per_register], lane % per_register * len * self.size / 4) {
                    (register, 0) => register,
                    (register, word) => self.block.apply(Operation::Rotate(word as u8), &[register]),
                };
                self.add_lane(quad * per_quad + lane, first, len, term);
            }
        }
    }

    /// Adds a row, lane after lane.
    fn add_row(&mut self, first: usize, len: usize) {
        let (per_quad, halves) = (QUAD / self.size, [Operation::EvenQuads, Operation::OddQuads]);
        let vectors = Vec::from_iter(self.by_offset[first..first + len].iter().flatten().copied());
        let pieces = Vec::from_iter(vectors.chunks(per_quad).map(|piece| self.zip(piece.to_vec())));
        // Two rounds transpose the quads of the four registers that have the same lanes.
        let halve =
            |k: usize| halves.map(|it| [0, 2].map(|at| self.block.apply(it, &[pieces[at][k], pieces[at + 1][k]])));
        let halved = Vec::from_iter((0..per_quad).map(halve));
        for lane in 0..len {
            let quad = lane / per_quad;
            let row = self.block.apply(halves[quad / 2], &halved[lane % per_quad][quad % 2]);
            self.add_lane(lane, first, len, row);
        }
    }
}
