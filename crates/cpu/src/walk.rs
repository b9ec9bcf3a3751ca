//! Runs a plan on every batch of cells.

use crate::chunks::{ABSENT, Chunk, Chunks, Division};
use crate::plan::{Action, FIRST_INPUT, Plan};
use crate::workers::{Pool, Workers};
use crate::{Cpu, Number, Pages, buffers};
use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use sumfact_core::form::{Field, Form, Layout, Prepared};
use sumfact_core::task::{Accum, Call, Choice, Dense, Kernel, Packing};
use sumfact_core::{Result, error};
use sumfact_simd::{self as simd, Context, MAX_SPECIALIZED, Place, Product, STRETCHES};

/// How many numbers of the output are zeroed beyond those that a batch needs.
const ZERO_AHEAD: usize = 64;

/// How the cells' numbers lie in a buffer; the cell-wise ones say how many a cell has.
enum Access<T: Number> {
    Indexed(Arc<Chunks<T>>),
    Contiguous(usize),
    Interleaved(usize),
    /// There is no buffer: each unit vector of this length in turn.
    Unit(usize),
}

impl<T: Number> Access<T> {
    fn new(field: &Field, per_cell: usize) -> Result<Self> {
        Ok(match &field.layout {
            Layout::Indexed(prepared) => Self::Indexed(chunks(prepared)?),
            Layout::Contiguous => Self::Contiguous(per_cell),
            Layout::Interleaved => Self::Interleaved(per_cell),
        })
    }

    /// Returns where a chunk's part of the buffer starts; one chunk beyond the last gives its length.
    fn start(&self, division: Division, chunk: usize) -> usize {
        let cell = division.batches(chunk).start * division.lanes;
        match self {
            Self::Indexed(all) => all.chunks.get(chunk).map_or(all.len, |chunk| chunk.owned.start),
            Self::Contiguous(per_cell) => cell.min(division.cells) * per_cell,
            Self::Interleaved(per_cell) => cell.min(division.cells.next_multiple_of(division.lanes)) * per_cell,
            Self::Unit(_) => 0,
        }
    }
}

fn chunks<T: Number>(prepared: &Prepared) -> Result<Arc<Chunks<T>>> {
    prepared
        .clone()
        .downcast()
        .map_err(|_| error!(Argument, "a space is of another device or precision; use one for all"))
}

/// What a thread works in.
struct Scratch<T> {
    cubes: Pages,
    /// The ghosts of each input in the current chunk.
    ghosts: Vec<Vec<T>>,
}

pub(crate) struct Walk<T: Number> {
    workers: Workers,
    division: Division,
    plan: Plan<T>,
    constants: Pages,
    inputs: Vec<Access<T>>,
    output: Access<T>,
    /// How the output is arranged if it is element matrices.
    packing: Option<Packing>,
    /// The largest interleaved input, and its numbers in a batch.
    stream: (usize, usize),
    /// The bytes to prefetch at each turn, so that a batch's turns cover the next batch's data.
    step: usize,
    scratch: Pool<Scratch<T>>,
    ghosts: Pool<Pages>,
}

/// One chunk's view of a call.
struct Visit<'a, T: Number> {
    chunk: usize,
    reads: &'a [&'a [T]],
    staged: &'a [Vec<T>],
    output: &'a mut [T],
    ghosts: &'a mut [T],
    accum: Accum,
}

impl<T: Number> Walk<T> {
    pub fn of_form(cpu: &Cpu, form: &Form, packing: Option<Packing>) -> Result<Self> {
        let access = |(number, field): (usize, &Field)| match (number, packing) {
            (0, Some(_)) => Ok(Access::Unit(field.basis.size())),
            _ => Access::new(field, field.basis.size()),
        };
        let (inputs, rows) =
            (form.inputs.iter().enumerate().map(access).collect::<Result<_>>()?, form.output.basis.size());
        let output =
            Access::new(&form.output, packing.map_or(rows, |packing| packing.len(rows, form.inputs[0].basis.size())))?;
        Self::new(cpu, form.cells, Plan::of(cpu.isa(), form, packing.is_some()), inputs, output, packing)
    }

    pub fn of_dense(cpu: &Cpu, dense: &Dense) -> Result<Self> {
        let (input, output) = (chunks::<T>(&dense.input)?, chunks::<T>(&dense.output)?);
        let (n, m, mut plan) = (input.per_cell, output.per_cell, Plan::new(cpu.isa(), 0, false));
        let product = match dense.packing {
            Packing::Upper => Product::Symmetric,
            Packing::Full if dense.transposed => Product::Columns,
            Packing::Full => Product::Rows,
        };
        let (x, y, stride) = (plan.arena.take(n), plan.arena.take(m), dense.packing.len(m, n));
        let matrices = Place { buffer: FIRST_INPUT + 1, offset: 0, stride };
        let product = simd::Dense::new(plan.isa, product, [n as u32, m as u32], [x, y, matrices]);
        plan.actions = vec![Action::Load(0, 0..n, x), Action::Dense(product), Action::Store(0..m, y)];
        let (cells, inputs) = (input.division.cells, vec![Access::Indexed(input), Access::Interleaved(stride)]);
        Self::new(cpu, cells, plan, inputs, Access::Indexed(output), None)
    }

    fn new(
        cpu: &Cpu,
        cells: usize,
        plan: Plan<T>,
        inputs: Vec<Access<T>>,
        output: Access<T>,
        packing: Option<Packing>,
    ) -> Result<Self> {
        let (division, turns) = (Division::new(&cpu.workers, cells, plan.arena.lanes), plan.turns());
        let fits = |access: &Access<T>| !matches!(access, Access::Indexed(all) if all.division != division);
        if !inputs.iter().chain([&output]).all(fits) {
            return Err(error!(
                Argument,
                "the spaces are on differently configured CPU devices; open one and clone it"
            ));
        }
        let streams = inputs.iter().enumerate().filter_map(|(number, access)| match access {
            Access::Interleaved(per_cell) => Some((number, per_cell * division.lanes)),
            _ => None,
        });
        let stream = streams.max_by_key(|stream| stream.1).unwrap_or_default();
        let fresh = |access: Option<&Access<T>>| match access {
            Some(Access::Indexed(all)) => (all.len / cells + 1) * size_of::<T>() + all.per_cell * size_of::<u32>() / 2,
            _ => 0,
        };
        let bytes = stream.1 * size_of::<T>() + (fresh(inputs.first()) + fresh(Some(&output))) * division.lanes;
        let is_dense = plan.actions.iter().any(|action| matches!(action, Action::Dense(_)));
        let step = if is_dense || turns == 0 { 0 } else { (bytes + bytes / 16).div_ceil(turns).min(64) };
        let (workers, constants) = (cpu.workers.clone(), Pages::of(&plan.arena.constants)?);
        Ok(Self {
            workers,
            division,
            plan,
            constants,
            inputs,
            output,
            packing,
            stream,
            step,
            scratch: Pool::new(),
            ghosts: Pool::new(),
        })
    }

    fn new_scratch(&self) -> Result<Scratch<T>> {
        let cubes = Pages::zeroed(self.plan.arena.len * self.division.lanes * size_of::<T>())?;
        let most = |access: &Access<T>| match access {
            Access::Indexed(all) => all.chunks.iter().map(|chunk| ABSENT + chunk.ghosts.len()).max().unwrap_or(0),
            _ => 0,
        };
        Ok(Scratch { cubes, ghosts: self.inputs.iter().map(|access| vec![T::default(); most(access)]).collect() })
    }

    fn visit(&self, mut visit: Visit<'_, T>, cubes: &mut [T]) {
        let reads = [cast_slice(&self.constants)].into_iter().chain(visit.reads.iter().copied());
        let (mut context, batches) = (Context::new([cubes], reads), self.division.batches(visit.chunk));
        let columns = if let Some(Access::Unit(columns)) = self.inputs.first() { *columns } else { 1 };
        let reached = match &self.output {
            Access::Indexed(all) if visit.accum == Accum::Replace => &all.chunks[visit.chunk].reached[..],
            _ => &[],
        };
        let mut zeroed = if reached.is_empty() { visit.output.len() } else { 0 };
        visit.ghosts.fill(T::default());
        for (local, batch) in batches.enumerate() {
            if let Some(&reach) = reached.get(local).filter(|&&reach| reach as usize > zeroed) {
                let end = (reach as usize + ZERO_AHEAD).min(visit.output.len());
                visit.output[std::mem::replace(&mut zeroed, end)..end].fill(T::default());
            }
            context.batch = batch;
            for column in 0..columns {
                if self.step > 0 {
                    context.prefetch(self.stretches(&visit, local + 1, batch + 1), self.step);
                }
                for action in &self.plan.actions {
                    match action {
                        Action::Load(input, numbers, to) => {
                            self.load(&visit, *input, (local, column), numbers.clone(), *to, &mut context)
                        }
                        Action::Store(numbers, from) => {
                            self.store(&mut visit, (local, column), numbers.clone(), *from, &mut context)
                        }
                        Action::Zero(place, len) => self.cube(&mut context, *place, *len).fill(T::default()),
                        Action::Sweep(sweep) => sweep.run(&mut context),
                        Action::Pointwise(program, points) => program.run(&mut context, *points),
                        Action::Stage(stage) => stage.run(&mut context),
                        Action::Laplace(laplace) => laplace.run(&mut context),
                        Action::Dense(product) => product.run(&mut context),
                    }
                }
            }
        }
        visit.output[zeroed..].fill(T::default());
    }

    /// Returns what a batch will need from memory: its indices, the unknowns that it is the first to read and to
    /// write, and its stored data.
    #[inline]
    fn stretches(&self, visit: &Visit<'_, T>, local: usize, batch: usize) -> [(*const u8, usize); STRETCHES] {
        let stretch = |numbers: &[T], start, len| (numbers.as_ptr().wrapping_add(start).cast(), len * size_of::<T>());
        let mut stretches = [stretch(visit.output, 0, 0); STRETCHES];
        let fresh = |chunk: &Chunk<T>, numbers: &[T], offset: usize| match chunk.reached[local - 1..] {
            [before, after, ..] => stretch(numbers, offset + before as usize, (after - before) as usize),
            _ => stretch(numbers, 0, 0),
        };
        if let Some(Access::Indexed(all)) = self.inputs.first() {
            let chunk = &all.chunks[visit.chunk];
            (stretches[0], stretches[1]) =
                (chunk.pattern.stretch(local), fresh(chunk, visit.reads[0], chunk.owned.start));
        }
        if let Access::Indexed(all) = &self.output {
            stretches[2] = fresh(&all.chunks[visit.chunk], visit.output, ZERO_AHEAD);
        }
        if let (input, len @ 1..) = self.stream {
            stretches[3] = stretch(visit.reads[input], batch * len, len);
        }
        stretches
    }

    fn cube<'a>(&self, context: &'a mut Context<'_, T>, place: Place, len: usize) -> &'a mut [T] {
        &mut context.scratch()[place.offset * self.division.lanes..][..len * self.division.lanes]
    }

    #[inline]
    fn load(
        &self,
        visit: &Visit<'_, T>,
        input: usize,
        (local, column): (usize, usize),
        numbers: Range<usize>,
        to: Place,
        context: &mut Context<'_, T>,
    ) {
        let (Division { cells, lanes, .. }, x, batch) = (self.division, visit.reads[input], context.batch);
        match &self.inputs[input] {
            Access::Indexed(all) => {
                let Chunk { pattern, owned, .. } = &all.chunks[visit.chunk];
                pattern.gather(local, numbers, [&x[owned.clone()], &visit.staged[input]], to, context);
            }
            Access::Unit(_) => {
                let vectors = self.cube(context, to, numbers.len()).chunks_exact_mut(lanes);
                vectors.zip(numbers).for_each(|(vector, number)| vector.fill(T::of(f64::from(number == column))));
            }
            Access::Contiguous(per_cell) | Access::Interleaved(per_cell) => {
                let cube = self.cube(context, to, numbers.len());
                for lane in 0..lanes {
                    let cell = &x[(batch * lanes + lane).min(cells - 1) * per_cell..][numbers.clone()];
                    cube[lane..].iter_mut().step_by(lanes).zip(cell).for_each(|(to, from)| *to = *from);
                }
            }
        }
    }

    #[inline]
    fn store(
        &self,
        visit: &mut Visit<'_, T>,
        (local, column): (usize, usize),
        numbers: Range<usize>,
        from: Place,
        context: &mut Context<'_, T>,
    ) {
        let (lanes, accum) = (self.division.lanes, visit.accum);
        let (per_cell, lane_step, number_step) = match self.output {
            Access::Indexed(ref all) => {
                return all.chunks[visit.chunk].pattern.scatter(
                    local,
                    numbers,
                    from,
                    [visit.output, visit.ghosts],
                    context,
                );
            }
            Access::Interleaved(per_cell) => (per_cell, 1, lanes),
            Access::Contiguous(per_cell) | Access::Unit(per_cell) => (per_cell, per_cell, 1),
        };
        let (cube, output) = (self.cube(context, from, numbers.len()), &mut visit.output[local * lanes * per_cell..]);
        let (first, step, rows) = match (self.packing, self.inputs.first()) {
            (Some(Packing::Full), Some(Access::Unit(columns))) => (column, *columns, numbers),
            (Some(_), _) => (column * (column + 1) / 2, 1, numbers.start..numbers.end.min(column + 1)),
            _ => (0, 1, numbers),
        };
        if (lane_step, step, accum) == (1, 1, Accum::Replace) && number_step == lanes && !rows.is_empty() {
            return output[(first + rows.start) * lanes..][..rows.len() * lanes]
                .copy_from_slice(&cube[..rows.len() * lanes]);
        }
        for lane in 0..lanes.min(output.len() / per_cell) {
            for (row, &value) in rows.clone().zip(cube[lane..].iter().step_by(lanes)) {
                let to = &mut output[lane * lane_step + (first + row * step) * number_step];
                *to = if accum == Accum::Add { *to + value } else { value };
            }
        }
    }
}

impl<T: Number> Kernel for Walk<T> {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let (division, chunks, mut sources) = (self.division, self.division.chunks(), call.reads.iter());
        let read = |access: &Access<T>| match access {
            Access::Unit(_) => Ok(&[][..]),
            _ => buffers::read(sources.next(), Some(access.start(division, chunks))),
        };
        let reads: SmallVec<[&[T]; 8]> = self.inputs.iter().map(read).collect::<Result<_>>()?;
        let output = buffers::write::<T>(call.writes.first_mut(), Some(self.output.start(division, chunks)))?;
        let indexed = if let Access::Indexed(all) = &self.output { Some(all) } else { None };
        let ghost_start = |chunk: usize| indexed.map_or(0, |all| all.ghost_starts[chunk]);
        let between =
            |first: usize, middle: usize| self.output.start(division, middle) - self.output.start(division, first);

        let visit = |chunk: usize, (output, ghosts): (&mut [T], &mut [T])| {
            self.scratch.with(
                || self.new_scratch(),
                |Scratch { cubes, ghosts: staged }| {
                    for ((access, x), staged) in self.inputs.iter().zip(&reads).zip(&mut *staged) {
                        if let Access::Indexed(all) = access {
                            staged[ABSENT..]
                                .iter_mut()
                                .zip(&all.chunks[chunk].ghosts)
                                .for_each(|(to, &i)| *to = x[i as usize]);
                        }
                    }
                    let cubes: &mut [T] = cast_slice_mut(cubes);
                    let parameters = cubes[self.plan.parameters.offset * division.lanes..].chunks_mut(division.lanes);
                    parameters.zip(call.parameters).for_each(|(vector, &value)| vector.fill(T::of(value)));
                    self.visit(Visit { chunk, reads: &reads, staged, output, ghosts, accum: call.accum }, cubes);
                    Ok(())
                },
            )
        };
        self.ghosts.with(
            || Pages::zeroed(ghost_start(chunks) * size_of::<T>()),
            |ghosts| {
                let ghosts: &mut [T] = cast_slice_mut(ghosts);
                self.workers.each(
                    (chunks, division.cells * self.plan.arena.len),
                    (&mut *output, &mut *ghosts),
                    |(output, ghosts), first, middle| {
                        let output = output.split_at_mut(between(first, middle));
                        let ghosts = ghosts.split_at_mut(ghost_start(middle) - ghost_start(first));
                        ((output.0, ghosts.0), (output.1, ghosts.1))
                    },
                    visit,
                    Result::and,
                )?;
                let Some(all) = indexed else { return Ok(()) };
                let receive = |chunk: usize, own: &mut [T]| {
                    all.arrivals[chunk]
                        .iter()
                        .for_each(|&(ghost, i)| own[i as usize] = own[i as usize] + ghosts[ghost]);
                };
                self.workers.each(
                    (chunks, ghosts.len()),
                    output,
                    |own, first, middle| own.split_at_mut(between(first, middle)),
                    receive,
                    |(), ()| (),
                );
                Ok(())
            },
        )
    }

    fn choice(&self) -> Choice {
        let (specialized, name) = (self.plan.is_specialized(), self.plan.isa.name);
        let has = |wanted: fn(&Action<T>) -> bool| self.plan.actions.iter().any(wanted);
        let reason = if self.plan.fallback {
            "the fallback was asked for".to_owned()
        } else if !specialized {
            format!(
                "{name} has no kernel of this size; vector units have them for up to {MAX_SPECIALIZED} points, and no fewer points than nodes"
            )
        } else if has(|action| matches!(action, Action::Dense(_))) {
            format!("{name} products with element matrices")
        } else if has(|action| matches!(action, Action::Laplace(_) | Action::Stage(_))) {
            format!("{name} even-odd kernel with the contractions and D fused")
        } else {
            format!("{name} even-odd sweeps around a pointwise program")
        };
        Choice { specialized, reason, block: [1; 3], cells_per_block: self.division.lanes, ..Choice::default() }
    }
}
