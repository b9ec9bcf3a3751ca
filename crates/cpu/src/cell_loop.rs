//! Runs a plan on every batch of cells.

use crate::access::{BufferAccess, ChunkOutput, Transfer, chunks, spacing};
use crate::chunks::{Batching, ChunkedRestriction, Pattern};
use crate::plan::{Action, FIRST_INPUT, Plan};
use crate::workers::{ScratchPool, Workers};
use crate::{Cpu, Number, Pages, ShortVec, buffers};
use bytemuck::{cast_slice, cast_slice_mut};
use sumfact_core::form::{Form, Operand};
use sumfact_core::task::{Accum, Call, Dense, Kernel, KernelChoice, Packing};
use sumfact_core::{Result, ensure};
use sumfact_simd::{self as simd, BatchContext, Location, MAX_SPECIALIZED, MatrixOrder, PrefetchRoute};

/// How many numbers of the output are zeroed beyond those that a batch needs.
const ZERO_AHEAD: usize = 64;

/// One thread's working memory: the tensors of the current batch, and the ghosts of the current chunk.
struct Scratch<T> {
    cubes: Pages,
    /// The ghosts of each input in the current chunk.
    ghosts: Vec<Vec<T>>,
}

/// The CPU's kernel for a form or for element matrices: it runs a [`Plan`] on every batch, a chunk on each thread.
pub(crate) struct CellLoop<T: Number> {
    workers: Workers,
    batching: Batching,
    plan: Plan<T>,
    constants: Pages,
    inputs: Vec<BufferAccess<T>>,
    output: BufferAccess<T>,
    /// The arrangement and the number of columns, if the output is element matrices.
    matrices: Option<(Packing, usize)>,
    /// The largest interleaved input, the numbers of a batch in each of its parts, and how they are prefetched.
    stream: Option<(usize, usize, PrefetchRoute)>,
    scratch: ScratchPool<Scratch<T>>,
    ghosts: ScratchPool<Pages>,
}

impl<T: Number> CellLoop<T> {
    pub fn of_form(cpu: &Cpu, form: &Form, packing: Option<Packing>) -> Result<Self> {
        let access = |(number, operand): (usize, &Operand)| match (number, packing) {
            (0, Some(_)) => Ok(BufferAccess::Unit(operand.basis.size())),
            _ => BufferAccess::new(operand, operand.basis.size()),
        };
        let inputs = form.inputs.iter().enumerate().map(access).collect::<Result<_>>()?;
        let (rows, matrices) =
            (form.output.basis.size(), packing.map(|packing| (packing, form.inputs[0].basis.size())));
        let output =
            BufferAccess::new(&form.output, matrices.map_or(rows, |(packing, columns)| packing.len(rows, columns)))?;
        Self::new(cpu, form.cells, Plan::of(cpu.isa(), form, packing.is_some(), cpu.width()), inputs, output, matrices)
    }

    pub fn of_dense(cpu: &Cpu, dense: &Dense) -> Result<Self> {
        let (input, output) = (chunks::<T>(&dense.input)?, chunks::<T>(&dense.output)?);
        let (n, m, mut plan) = (input.per_cell, output.per_cell, Plan::new(cpu.isa(), 0, false));
        let product = match dense.packing {
            Packing::Upper => MatrixOrder::Symmetric,
            Packing::Full if dense.transposed => MatrixOrder::Columns,
            Packing::Full => MatrixOrder::Rows,
        };
        plan.arena.make_groups(n.max(m));
        let (x, y, stride) = (plan.arena.take(n), plan.arena.take(m), dense.packing.len(m, n));
        let matrices = Location { buffer: FIRST_INPUT + 1, offset: 0, stride };
        let product = simd::DenseProduct::new(plan.isa, product, [n as u32, m as u32], [x, y, matrices]);
        plan.actions = vec![Action::Load(0, 0..n, x), Action::Dense(product), Action::Store(0..m, y)];
        let matrices = BufferAccess::Interleaved { parts: 1, per_cell: stride, is_stored: false };
        let (cells, inputs) = (input.batching.cells, vec![BufferAccess::Indexed(input), matrices]);
        Self::new(cpu, cells, plan, inputs, BufferAccess::Indexed(output), None)
    }

    fn new(
        cpu: &Cpu,
        cells: usize,
        plan: Plan<T>,
        inputs: Vec<BufferAccess<T>>,
        output: BufferAccess<T>,
        matrices: Option<(Packing, usize)>,
    ) -> Result<Self> {
        let (workers, batching) = (cpu.workers.clone(), Batching::new(&cpu.workers, cells, plan.arena.lanes));
        let fits = inputs.iter().chain([&output]).filter_map(BufferAccess::indexed).all(|all| all.batching == batching);
        ensure!(fits, Argument, "the spaces are on differently configured CPU devices; open one and clone it");
        let streams = inputs.iter().enumerate().filter_map(|(number, access)| match *access {
            BufferAccess::Interleaved { parts, per_cell, .. } => Some((number, parts, per_cell * batching.lanes)),
            _ => None,
        });
        // Generated code takes no turns along a route.
        let ([turns, moves], has_runs) = (plan.turns(), output.indexed().is_some_and(ChunkedRestriction::has_runs));
        let turns = [turns, if has_runs { 0 } else { moves }];
        let stream = streams
            .filter(|_| !plan.is_compiled || plan.is_brief)
            .max_by_key(|stream| stream.1 * stream.2)
            .map(|(number, parts, len)| {
                let bytes = len * size_of::<T>();
                let apart = spacing(len / batching.lanes, batching.all_batches()) * batching.lanes * size_of::<T>();
                let spans = [plan.arena.group * bytes, apart];
                (number, len, PrefetchRoute::new(turns, parts, spans))
            });
        let (constants, scratch, ghosts) = (Pages::of(&plan.arena.constants)?, ScratchPool::new(), ScratchPool::new());
        Ok(Self { workers, batching, plan, constants, inputs, output, matrices, stream, scratch, ghosts })
    }

    fn new_scratch(&self) -> Result<Scratch<T>> {
        let cubes = Pages::zeroed(self.plan.arena.len * self.batching.lanes * size_of::<T>())?;
        let most = |all: &ChunkedRestriction<T>| all.chunks.iter().map(|chunk| chunk.absent + chunk.ghosts.len()).max();
        let ghosts = self.inputs.iter().map(|access| vec![T::default(); access.indexed().and_then(most).unwrap_or(0)]);
        Ok(Scratch { cubes, ghosts: ghosts.collect() })
    }

    /// Runs the plan on the batches of one chunk.
    fn visit(
        &self,
        chunk: usize,
        reads: &[&[T]],
        parameters: &[f64],
        mut sink: ChunkOutput<'_, '_, T>,
        scratch: &mut Scratch<T>,
    ) {
        let (batching, cubes) = (self.batching, cast_slice_mut::<_, T>(&mut scratch.cubes));
        for ((access, x), ghosts) in self.inputs.iter().zip(reads).zip(&mut scratch.ghosts) {
            access.indexed().into_iter().for_each(|all| all.chunks[chunk].look_up(x, ghosts));
        }
        let vectors = cubes[self.plan.parameters.offset * batching.lanes..].chunks_mut(batching.lanes);
        vectors.zip(parameters).for_each(|(vector, &value)| vector.fill(T::of(value)));
        let mut context =
            BatchContext::new([cubes], [cast_slice(&self.constants)].into_iter().chain(reads.iter().copied()));

        let replaced = self.output.indexed().filter(|_| sink.accum == Accum::Replace);
        let (replaced, len) = (replaced.map(|all| &all.chunks[chunk].pattern), sink.parts[0].len());
        let mut zeroed = if replaced.is_some() { 0 } else { len };
        sink.ghosts.fill(T::default());
        // Where the chunk's ranges of the first input and of the output start, and how its batches advance in them.
        let [input, output] = [self.inputs.first(), Some(&self.output)].map(|it| Some(&it?.indexed()?.chunks[chunk]));
        let input_start = input.map_or(std::ptr::null(), |input| reads[0][input.owned.start..].as_ptr());
        let starts =
            [(input_start, input.map(|it| &it.pattern)), (sink.parts[0].as_ptr(), output.map(|it| &it.pattern))];
        let batches = batching.batches(chunk);
        for (local, batch) in batches.clone().enumerate().step_by(self.plan.arena.group) {
            let group = self.plan.arena.group.min(batches.end - batch);
            let reached = replaced.map(|pattern| pattern.reached(local + group - 1));
            if let Some(reached) = reached.filter(|&reached| reached > zeroed) {
                let end = (reached + ZERO_AHEAD).min(len);
                sink.parts[0][std::mem::replace(&mut zeroed, end)..end].fill(T::default());
            }
            (context.batch, context.group) = (batch, group as u8);
            if let Some((input, len, route)) = &self.stream {
                context.prefetch(route, FIRST_INPUT + input, (batch + group) * len);
            }
            let untouched = |(start, indices): (*const T, Option<&Pattern<T>>)| {
                start.wrapping_add(indices.map_or(0, |indices| indices.reached(local + group - 1)))
            };
            let ahead = [untouched(starts[0]), untouched(starts[1]).wrapping_add(ZERO_AHEAD)];
            for column in 0..self.matrices.map_or(1, |matrices| matrices.1) {
                let moving = |numbers, place| Transfer { batching, chunk, local, column, numbers, place };
                for action in &self.plan.actions {
                    match action {
                        Action::Load(k, numbers, to) => {
                            let to = moving(numbers.clone(), *to);
                            self.inputs[*k].load(reads[*k], &scratch.ghosts[*k], to, &mut context);
                        }
                        Action::Store(numbers, from) => {
                            self.output.store(&mut sink, moving(numbers.clone(), *from), &mut context)
                        }
                        Action::Zero(place, len) => moving(0..*len, *place).cube(&mut context).fill(T::default()),
                        Action::Elementwise(instruction, len) => instruction.run(&mut context, *len),
                        Action::Compiled(kernel) => kernel.run(context.scratch(), reads, &ahead, batch, group),
                        Action::Sweep(sweep) => sweep.run(&mut context),
                        Action::Product(product) => product.run(&mut context),
                        Action::Pointwise(program, points) => program.run(&mut context, *points),
                        Action::Stage(stage) => stage.run(&mut context),
                        Action::Laplace(laplace) => laplace.run(&mut context),
                        Action::MassWeights(mass_weights) => mass_weights.run(&mut context),
                        Action::Dense(product) => product.run(&mut context),
                    }
                }
            }
        }
        sink.parts[0][zeroed..].fill(T::default());
    }

    /// Returns the length of the output's share of the chunks from `first` up to `end`.
    fn share(&self, first: usize, end: usize) -> usize {
        self.output.start(self.batching, end) - self.output.start(self.batching, first)
    }

    /// Adds the ghosts to the chunks that own them.
    fn deliver(&self, all: &ChunkedRestriction<T>, ghosts: &[T], output: &mut [T]) -> Result<()> {
        self.workers.in_order(
            (all.chunks.len(), ghosts.len()),
            output,
            |own, first, middle| own.split_at_mut(self.share(first, middle)),
            |chunk, own| {
                all.deliver(chunk, ghosts, own);
                Ok(())
            },
        )
    }
}

impl<T: Number> Kernel for CellLoop<T> {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let (batching, chunks, mut sources) = (self.batching, self.batching.chunks, call.reads.iter());
        let read = |access: &BufferAccess<T>| match access {
            BufferAccess::Unit(_) => Ok(&[][..]),
            _ => buffers::read(sources.next(), Some(access.len(batching))),
        };
        let reads: ShortVec<&[T]> = self.inputs.iter().map(read).collect::<Result<_>>()?;
        let output = buffers::write::<T>(call.writes.first_mut(), Some(self.output.len(batching)))?;
        if output.is_empty() {
            return Ok(());
        }
        let ghost_start = |chunk: usize| self.output.indexed().map_or(0, |all| all.ghost_starts[chunk]);
        let work = |ghosts: &mut Pages| {
            let ghosts: &mut [T] = cast_slice_mut(ghosts);
            self.workers.in_order(
                (chunks, batching.cells * self.plan.arena.len),
                (self.output.split(batching, output), &mut *ghosts),
                |(parts, ghosts), first, middle| {
                    let (low, high) =
                        parts.into_iter().map(|part| part.split_at_mut(self.share(first, middle))).unzip();
                    let ghosts = ghosts.split_at_mut(ghost_start(middle) - ghost_start(first));
                    ((low, ghosts.0), (high, ghosts.1))
                },
                |chunk, (mut parts, ghosts)| {
                    let sink = ChunkOutput { parts: &mut parts, ghosts, accum: call.accum, matrices: self.matrices };
                    let visit = |scratch: &mut _| {
                        self.visit(chunk, &reads, call.parameters, sink, scratch);
                        Ok(())
                    };
                    self.scratch.with(|| self.new_scratch(), visit)
                },
            )?;
            self.output.indexed().map_or(Ok(()), |all| self.deliver(all, ghosts, output))
        };
        self.ghosts.with(|| Pages::zeroed(ghost_start(chunks) * size_of::<T>()), work)
    }

    fn choice(&self) -> KernelChoice {
        let (specialized, name) = (!self.plan.fallback && !self.plan.lacks_kernel, self.plan.isa.name);
        let has = |wanted: fn(&Action<T>) -> bool| self.plan.actions.iter().any(wanted);
        let reason = if self.plan.fallback {
            "the fallback was asked for".to_owned()
        } else if !specialized {
            format!(
                "{name} has no kernel of this size; vector units have them for up to {MAX_SPECIALIZED} points, and no fewer points than nodes"
            )
        } else if self.plan.is_compiled {
            format!("{name} code that is generated for the form")
        } else if has(|action| matches!(action, Action::Dense(_))) {
            format!("{name} products with element matrices")
        } else if has(|action| matches!(action, Action::Laplace(_) | Action::Stage(_))) {
            format!("{name} even-odd kernel with the contractions and D fused")
        } else if has(|action| matches!(action, Action::Product(_))) {
            format!("{name} tiled matrix products around a pointwise program")
        } else {
            format!("{name} even-odd sweeps around a pointwise program")
        };
        let cells_per_block = self.batching.lanes;
        KernelChoice { specialized, reason, block: [1; 3], cells_per_block, ..KernelChoice::default() }
    }
}
