//! Runs a form on a GPU, by whichever kernel the plan names.
#![allow(unsafe_code)]

use crate::compile_queue::side_by_side;
use crate::launch::{CompiledKernel, GpuContext, ensure_counts, get_or_make, parameters, sized, source, target};
use crate::plan::{KernelKind, Plan};
use crate::restriction::GpuRestriction;
use crate::scatter::Scatter;
use crate::schedule::{is_indexed, is_used};
use crate::tune;
use std::sync::{Arc, OnceLock};
use sumfact_core::form::{Basis, Extents, Form, Layout, Operand, Prepared, volume};
use sumfact_core::task::{Accum, Call, Kernel, KernelChoice, Packing};
use sumfact_core::{Precision, Result, ensure};
use sumfact_driver::{Arg, Buffer, Limits};

/// The most cells, columns of element matrices, or numbers in one cell's cubes: kernels count them in 32 bits.
const MOST: usize = i32::MAX as usize;

/// The GPU's kernel for a [`Form`] or its element matrices. It is compiled on first use, and tuned if it is large.
pub struct FormKernel {
    context: Arc<GpuContext>,
    form: Form,
    /// How element matrices are stored, if the kernel makes them.
    packing: Option<Packing>,
    precision: Precision,
    scatter: Scatter,
    ready: OnceLock<CompiledPlan>,
    /// Once the device has been asked: a variant that is faster than `ready`, if any is.
    tuned: OnceLock<Option<CompiledPlan>>,
}

/// A compiled plan, with its grid and the arguments that are the same in every run.
struct CompiledPlan {
    plan: Plan,
    kernel: CompiledKernel,
    blocks: usize,
    scratch_bytes: usize,
    tables: Vec<Buffer>,
    sizes: Vec<u32>,
}

impl FormKernel {
    pub fn new(gpu: Arc<GpuContext>, mut form: Form, packing: Option<Packing>, precision: Precision) -> Result<Self> {
        let mut columns = 1;
        if let Some(packing) = packing {
            columns = form.inputs.first().map_or(0, |trial| trial.basis.size());
            let square = packing == Packing::Full || columns == form.output.basis.size();
            let fits = columns > 0 && !is_indexed(&form.output);
            ensure!(fits, Argument, "element matrices need an input, and an output with no restriction");
            ensure!(square, Argument, "packed element matrices must be square");
            form.inputs[0].layout = Layout::Contiguous;
        }
        validate(&form)?;
        let items = form.cells.saturating_mul(columns);
        let fits = items <= MOST;
        ensure!(fits, Limit, "a GPU takes {MOST} cells or matrix columns at once, not {items}; use fewer cells");
        let scatter = Scatter::new(&gpu, precision);
        Ok(Self { context: gpu, form, packing, precision, scatter, ready: OnceLock::new(), tuned: OnceLock::new() })
    }

    fn plan(&self, limits: &Limits, rank: usize) -> Plan {
        Plan::new(&self.form, self.packing, self.precision, limits, rank)
    }

    fn source(&self, plan: &Plan) -> String {
        plan.blueprint(&self.form, self.precision, self.context.queue.profile()).source
    }

    /// Returns the kernel that timing chose, or until then the dispatcher's first.
    fn ready(&self) -> Result<&CompiledPlan> {
        self.tuned.get().and_then(Option::as_ref).map_or_else(|| get_or_make(&self.ready, || self.compile_plan(0)), Ok)
    }

    fn compile_plan(&self, rank: usize) -> Result<CompiledPlan> {
        let (context, form, precision) = (&self.context, &self.form, self.precision);
        let (plan, kernel) = context.compile(|limits| {
            let plan = self.plan(limits, rank);
            let blueprint = plan.blueprint(form, precision, context.queue.profile());
            (plan, blueprint)
        })?;
        let (blocks, scratch_bytes, tables, sizes) = match &plan.method {
            KernelKind::Specialized(..) => (form.cells.div_ceil(kernel.block[2]), 0, vec![], vec![form.cells as u32]),
            KernelKind::Dense(dense) => {
                let tables = [context.upload(&dense.table)?, context.upload_reals(&dense.numbers, precision)?];
                (form.cells.div_ceil(plan.choice.cells_per_block), 0, tables.into(), vec![form.cells as u32])
            }
            KernelKind::Fallback(table) => {
                let blocks = table.blocks(precision, kernel.block[0], context.queue.limits());
                let tables = [context.upload(&table.encode())?, context.upload_reals(&table.numbers.0, precision)?];
                (blocks, blocks * table.words * precision.bytes(), tables.into(), table.sizes().into())
            }
        };
        Ok(CompiledPlan { plan, kernel, blocks, scratch_bytes, tables, sizes })
    }

    /// Returns a variant of the `first` kernel that is faster on this device, if there is one. Unless the cache
    /// knows, it is found by timing `launch`, which must do the same however often it is called.
    fn faster_than(
        &self,
        first: &CompiledPlan,
        launch: impl Fn(&CompiledPlan) -> Result<()>,
    ) -> Result<Option<CompiledPlan>> {
        let (queue, count) = (&self.context.queue, first.plan.variants);
        if count == 1 || !tune::is_worthwhile(queue, self.form.cells * volume(self.form.points)) {
            return Ok(None);
        }
        // A variant that the device cannot run is only a candidate less.
        let variant = |rank| self.compile_plan(rank).ok().filter(|ready| ready.plan.choice.specialized);
        let rank = queue.remembered(&self.source(&first.plan), || {
            // This fills the cache of kernels.
            side_by_side(&Vec::from_iter(1..count), |&rank| drop(variant(rank)));
            let others: Vec<_> = (1..count).filter_map(|rank| Some((rank, variant(rank)?))).collect();
            let all: Vec<_> =
                [(0, first)].into_iter().chain(others.iter().map(|(rank, ready)| (*rank, ready))).collect();
            tune::fastest(queue, all.len(), |number| launch(all[number].1)).map(|number| all[number].0)
        })?;
        Ok(if rank == 0 { None } else { variant(rank) })
    }

    /// Returns an operand's restriction, if it has one, after checking the length of its buffer.
    fn indices<'a>(
        &self,
        operand: &'a Operand,
        buffer: &Buffer,
        per_cell: usize,
    ) -> Result<Option<&'a GpuRestriction>> {
        let indices = restriction(operand)?;
        sized(buffer, indices.map_or(self.form.cells.saturating_mul(per_cell), |indices| indices.len), self.precision)?;
        Ok(indices)
    }
}

impl Kernel for FormKernel {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let (form, unread) = (&self.form, usize::from(self.packing.is_some()));
        ensure_counts(&call, [form.inputs.len() - unread, 1, form.parameters])?;
        let (output, rows) = (target(&call.writes[0])?, form.output.basis.size());
        let per_cell = self.packing.map_or(rows, |packing| packing.len(rows, form.inputs[0].basis.size()));
        let indices = self.indices(&form.output, output, per_cell)?;
        // A pointer that the kernel does not follow still needs a buffer.
        let mut read = vec![Arg::Buffer(output); 2 * unread];
        for (operand, buffer) in form.inputs[unread..].iter().zip(call.reads) {
            let buffer = source(buffer)?;
            let entries =
                self.indices(operand, buffer, operand.basis.size())?.map_or(buffer, |indices| &indices.entries);
            read.extend([buffer, entries].map(Arg::Buffer));
        }
        read.extend(parameters(call.parameters, self.precision));
        let ready = self.ready()?;
        let pass = |written: &[Arg<'_>], scratch: &Buffer| {
            let launch = |ready: &CompiledPlan| {
                let mut args = [written, &read].concat();
                args.extend(matches!(ready.plan.method, KernelKind::Fallback(_)).then_some(Arg::Buffer(scratch)));
                args.extend(ready.tables.iter().map(Arg::Buffer).chain(ready.sizes.iter().map(|&size| Arg::U32(size))));
                // SAFETY: the form is valid, each buffer has its operand's length, and each block of the fallback, which
                // has no variants, has its own scratch.
                unsafe { ready.kernel.launch(&self.context.queue, ready.blocks, &args) }
            };
            if call.accum == Accum::Replace && self.tuned.get().is_none() {
                let faster = self.faster_than(ready, launch)?;
                self.tuned.get_or_init(|| faster);
            }
            launch(self.ready()?)
        };
        // SAFETY: `indices` checked the length of the output.
        unsafe { self.scatter.run((output, indices, &call), ready.scratch_bytes, pass) }
    }

    fn output(&self) -> Option<Prepared> {
        if let Layout::Indexed(indices) = &self.form.output.layout { Some(indices.clone()) } else { None }
    }

    fn compile(&self) {
        let _ = self.ready();
    }

    fn choice(&self) -> KernelChoice {
        let describe = |plan: &Plan| KernelChoice { source: Some(self.source(plan)), ..plan.choice.clone() };
        // If the kernel does not compile, running it says why.
        let planned = |_| describe(&self.plan(self.context.queue.limits(), 0));
        self.ready().map_or_else(planned, |ready| describe(&ready.plan))
    }
}

fn restriction(operand: &Operand) -> Result<Option<&GpuRestriction>> {
    let Layout::Indexed(prepared) = &operand.layout else { return Ok(None) };
    GpuRestriction::of(prepared).map(Some)
}

/// Checks everything that the kernels' indices rely on.
fn validate(form: &Form) -> Result<()> {
    let Form { cells, points, inputs, axis_tables, program, output, .. } = form;
    let mut numbers = 0;
    for operand in inputs.iter().chain([output]) {
        let fits = |indices: &GpuRestriction| (indices.cells, indices.per_cell) == (*cells, operand.basis.size());
        ensure!(restriction(operand)?.is_none_or(fits), Argument, "a form's restriction does not match its cells");
        let allowed: &[Extents] = if std::ptr::eq(operand, output) { &[*points] } else { &[*points, [1; 3]] };
        let is_sound = is_sound(&operand.basis, allowed);
        ensure!(is_sound, Argument, "a form's sweeps do not lead from its blocks to its points");
        numbers += operand.basis.shapes().into_iter().map(volume).sum::<usize>();
    }
    ensure!(numbers <= MOST, Limit, "a GPU holds {MOST} numbers for a cell, not {numbers}; use fewer components");
    let entries: usize = form.operands().flat_map(|it| &it.basis.sweeps).map(|it| it.matrix.entries().len()).sum();
    ensure!(entries <= MOST / 8, Limit, "a GPU takes {} entries of bases, not {entries}; lower the order", MOST / 8);
    let slots: usize = inputs.iter().map(|operand| operand.basis.slots.len()).sum();
    let fits = cells * volume(*points) > 0
        && axis_tables.iter().all(|table| points.get(table.axis) == Some(&table.values.len()))
        && (program.inputs, program.outputs.len())
            == (slots + axis_tables.len() + form.parameters, output.basis.slots.len());
    ensure!(fits, Argument, "a form has no cells, or a program or axis tables that do not match its slots and points");
    Ok(())
}

fn is_sound(basis: &Basis, slot_shapes: &[Extents]) -> bool {
    let sweeps = || basis.sweeps.iter().zip(basis.blocks.len()..);
    sweeps().all(|(sweep, cube)| sweep.source < cube && sweep.axis < 3 && is_used(basis, cube)) && {
        let shapes = basis.shapes();
        shapes.iter().all(|&shape| volume(shape) > 0)
            && sweeps().all(|(sweep, _)| shapes[sweep.source][sweep.axis] == sweep.matrix.columns())
            && basis.slots.iter().all(|&slot| shapes.get(slot).is_some_and(|shape| slot_shapes.contains(shape)))
    }
}
