//! Entrywise functions of vectors, with sums.

use crate::arena::Arena;
use crate::program::{Pointwise, ProgramInput, cube, register};
use crate::workers::{ScratchPool, Workers};
use crate::{Cpu, Number, Pages, ShortVec, buffers};
use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::smallvec;
use sumfact_core::expr::Program;
use sumfact_core::task::{Call, Kernel, Source, VectorUpdate};
use sumfact_core::{Precision, Result};
use sumfact_simd::{BatchContext, Location};

/// The numbers in a piece. Sums are formed piece by piece, so they do not depend on the threads.
const PIECE: usize = 8192;
/// The vectors that each instruction takes at a time: few, so that all streams from memory advance together.
const BLOCK: usize = 32;

/// The CPU's kernel for a [`VectorUpdate`].
pub(crate) struct UpdateKernel<T: Number> {
    workers: Workers,
    lanes: usize,
    reads: Vec<Precision>,
    writes: usize,
    program: Pointwise<T>,
    constants: Pages,
    /// The parameters, a vector each, and then a register for each sum.
    fixed: Location,
    parameters: usize,
    sums: usize,
    scratch_len: usize,
    /// The registers, and a piece for each vector, in case it must be converted, aligned or padded.
    scratch: ScratchPool<(Pages, Pages)>,
}

impl<T: Number> UpdateKernel<T> {
    pub fn new(cpu: &Cpu, VectorUpdate { reads, writes, program, .. }: VectorUpdate) -> Result<Self> {
        let (lanes, sums) = (cpu.isa::<T>().lanes(), program.outputs.len() - writes);
        let parameters = program.inputs - reads.len() - writes;
        let summing = Program::trace(program.inputs + sums, |inputs| {
            let mut outputs = program.call(inputs);
            outputs[writes..].iter_mut().zip(&inputs[program.inputs..]).for_each(|(term, &sum)| *term += sum);
            outputs
        });
        // The buffers are the scratch, the writes, the constants and the reads.
        let mut arena = Arena::new(lanes, 1 + writes);
        let fixed = arena.take(2 + parameters + sums * BLOCK).plus(2);
        let vector = |buffer| cube(Location { buffer, offset: 0, stride: 0 }, 0);
        let registers = (0..sums).map(|k| register(fixed.plus(parameters + k * BLOCK)));
        let outputs: Vec<_> = (1..=writes).map(vector).chain(registers).collect();
        let read = (0..reads.len()).map(|k| vector(2 + writes + k)).chain(outputs[..writes].iter().copied());
        let mut inputs: Vec<_> = read.map(ProgramInput::Varying).collect();
        inputs.extend((0..parameters).map(|k| ProgramInput::Uniform(fixed.plus(k), 0)));
        inputs.extend(outputs[writes..].iter().copied().map(ProgramInput::Varying));
        let program = Pointwise::new(cpu.isa(), &mut arena, &summing, (&inputs, &outputs), [BLOCK, 0]).0;
        let (workers, constants, scratch_len, scratch) =
            (cpu.workers.clone(), Pages::of(&arena.constants)?, arena.len * lanes, ScratchPool::new());
        Ok(Self { workers, lanes, reads, writes, program, constants, fixed, parameters, sums, scratch_len, scratch })
    }

    /// Runs on whole vectors, and adds the first `lanes` lanes of the sums to `sums`.
    fn run_on(
        &self,
        reads: &[&[T]],
        writes: &mut [&mut [T]],
        scratch: &mut [T],
        [vectors, lanes]: [usize; 2],
        sums: &mut [f64],
    ) {
        let registers = (self.fixed.offset + self.parameters) * self.lanes..;
        scratch[registers.clone()][..self.sums * BLOCK * self.lanes].fill(T::default());
        let writes = [&mut *scratch].into_iter().chain(writes.iter_mut().map(|y| &mut **y));
        let reads = [cast_slice(&self.constants)].into_iter().chain(reads.iter().copied());
        self.program.run(&mut BatchContext::new(writes, reads), vectors);
        for (sum, register) in sums.iter_mut().zip(scratch[registers].chunks(BLOCK * self.lanes)) {
            let used = register.chunks(self.lanes).take(vectors);
            *sum += used.map(|vector| vector[..lanes].iter().map(|&x| x.into()).sum::<f64>()).sum::<f64>();
        }
    }

    /// Runs on the `len` numbers from `start`, and sums the first `counted` of them.
    fn piece(
        &self,
        call: (&[Source<'_>], &[f64]),
        [start, len, counted]: [usize; 3],
        mut outputs: ShortVec<&mut [T]>,
        scratch: &mut (Pages, Pages),
    ) -> Result<ShortVec<f64>> {
        let (registers, spare): (&mut [T], &mut [T]) = (cast_slice_mut(&mut scratch.0), cast_slice_mut(&mut scratch.1));
        let parameters = registers[self.fixed.offset * self.lanes..].chunks_mut(self.lanes).take(self.parameters);
        parameters.zip(call.1).for_each(|(vector, &value)| vector.fill(T::of(value)));
        let (tails, converted) = spare.split_at_mut((self.reads.len() + self.writes) * self.lanes);
        let (mut converted, mut reads) = (converted.chunks_mut(PIECE), ShortVec::<&[T]>::new());
        // A caller's own memory may start anywhere.
        let is_aligned = |x: &[T]| x.as_ptr().addr().is_multiple_of(self.lanes * size_of::<T>());
        for (number, &precision) in self.reads.iter().enumerate() {
            let source = call.0.get(number);
            let fits = precision == T::PRECISION && is_aligned(buffers::read(source, None)?);
            reads.push(match (precision, (!fits).then(|| converted.next()).flatten()) {
                (Precision::Single, Some(to)) => convert(&buffers::read::<f32>(source, None)?[start..][..len], to),
                (Precision::Double, Some(to)) => convert(&buffers::read::<f64>(source, None)?[start..][..len], to),
                (_, None) => &buffers::read(source, None)?[start..][..len],
            });
        }
        let staged =
            outputs.iter().map(|y| (!is_aligned(y)).then(|| converted.next()).flatten().map(|to| convert(y, to)));
        let mut staged: ShortVec<_> = staged.collect();
        let mut writes: ShortVec<_> =
            outputs.iter_mut().zip(&mut staged).map(|(y, copy)| copy.as_deref_mut().unwrap_or(y)).collect();
        let (mut sums, rest) = (smallvec![0.0; self.sums], len % self.lanes);
        let (cut, end) = (counted / self.lanes, len / self.lanes);
        let runs = [(0..cut, self.lanes), (cut..end.min(cut + 1), counted % self.lanes), (cut + 1..end, 0)];
        for (vectors, lanes) in runs.into_iter().filter(|run| !run.0.is_empty()) {
            let from = vectors.start * self.lanes;
            let (reads, mut writes): (ShortVec<_>, ShortVec<_>) =
                (reads.iter().map(|x| &x[from..]).collect(), writes.iter_mut().map(|y| &mut y[from..]).collect());
            self.run_on(&reads, &mut writes, registers, [vectors.len(), lanes], &mut sums);
        }
        if rest > 0 {
            let all = reads.iter().copied().chain(writes.iter().map(|y| &**y));
            tails.chunks_mut(self.lanes).zip(all).for_each(|(tail, x)| tail[..rest].copy_from_slice(&x[len - rest..]));
            let (read, written) = tails.split_at_mut(reads.len() * self.lanes);
            let (read, mut written): (ShortVec<_>, ShortVec<_>) =
                (read.chunks(self.lanes).collect(), written.chunks_mut(self.lanes).collect());
            self.run_on(&read, &mut written, registers, [1, counted.saturating_sub(len - rest)], &mut sums);
            writes.iter_mut().zip(written).for_each(|(y, tail)| y[len - rest..].copy_from_slice(&tail[..rest]));
        }
        drop(writes);
        outputs.iter_mut().zip(staged).for_each(|(y, copy)| copy.into_iter().for_each(|copy| y.copy_from_slice(copy)));
        Ok(sums)
    }
}

fn convert<'a, S: Number, T: Number>(from: &[S], to: &'a mut [T]) -> &'a mut [T] {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = T::of(from.into()));
    &mut to[..from.len()]
}

impl<T: Number> Kernel for UpdateKernel<T> {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let mut len = None;
        for (number, precision) in self.reads.iter().enumerate() {
            let bytes = buffers::read::<u8>(call.reads.get(number), len.map(|len| len * precision.bytes()))?;
            len = Some(bytes.len() / precision.bytes());
        }
        let (mut targets, mut writes) = (call.writes.iter_mut(), ShortVec::<&mut [T]>::new());
        for _ in 0..self.writes {
            writes.push(buffers::write(targets.next(), len)?);
            len = Some(writes[0].len());
        }
        let (len, spare) = (len.unwrap_or(0), (self.reads.len() + self.writes) * (self.lanes + PIECE));
        let make = || Ok((Pages::zeroed(self.scratch_len * size_of::<T>())?, Pages::zeroed(spare * size_of::<T>())?));
        let sums = self.workers.each(
            (len.div_ceil(PIECE), len),
            writes,
            |writes, first, middle| writes.into_iter().map(|y| y.split_at_mut((middle - first) * PIECE)).unzip(),
            |piece, writes| {
                let before = |end: usize| PIECE.min(end.saturating_sub(piece * PIECE));
                let numbers = [piece * PIECE, before(len), before(len.saturating_sub(call.uncounted))];
                self.scratch.with(make, |scratch| self.piece((call.reads, call.parameters), numbers, writes, scratch))
            },
            |low, high| Ok(low?.into_iter().zip(high?).map(|(low, high)| low + high).collect()),
        )?;
        call.sums.iter_mut().zip(sums).for_each(|(to, sum)| *to = sum);
        Ok(())
    }
}
