//! Vector updates and dot products in one pass.
#![allow(unsafe_code)]

use crate::fusion::{CONSTANTS, with_product};
use crate::launch::{ENTRY, GpuContext, RowKernel, ensure_counts, longest_grid, parameters, sized, source, target};
use std::sync::Arc;
use sumfact_core::expr::Node;
use sumfact_core::task::{Call, DeviceSums, Fused, Kernel, VectorUpdate};
use sumfact_core::{Entry, Precision, Result, ensure};
use sumfact_driver::{Arg, Buffer};

/// The most entries that a thread takes from one run of its block.
const RUN: usize = 8;
/// The blocks for each multiprocessor: as many as it can hold.
const BLOCKS_PER_UNIT: usize = 16;
pub const SUM: &str = include_str!("../kernels/sum.h");

/// The GPU's kernel for a [`VectorUpdate`]. Each block sums its own entries, and `total` adds the blocks' sums.
pub struct UpdateKernel {
    context: Arc<GpuContext>,
    map: VectorUpdate,
    precision: Precision,
    /// The precision of the sums.
    wide: Precision,
    parameters: usize,
    sums: usize,
    kernel: RowKernel,
    total: RowKernel,
}

impl UpdateKernel {
    pub fn new(context: Arc<GpuContext>, map: VectorUpdate, precision: Precision) -> Result<Self> {
        map.reads.iter().try_for_each(|&read| context.supports(read))?;
        let (vectors, program) = (map.reads.len() + map.writes, &map.program);
        let fits = (1..=program.inputs).contains(&vectors)
            && (usize::from(map.after_product)..=program.outputs.len()).contains(&map.writes);
        ensure!(fits, Argument, "an update needs a vector, an input for each, and an output for each that it writes");
        let (parameters, sums) = (program.inputs - vectors, program.outputs.len() - map.writes);
        let wide = if context.queue.limits().f64 { Precision::Double } else { Precision::Single };

        let VectorUpdate { reads, writes, after_product, .. } = &map;
        let mut text = context.text(precision);
        for (n, &read) in reads.iter().enumerate() {
            text.typedef(format_args!("type{n}"), read);
        }
        let changes = |&n: &usize| program.nodes[program.outputs[n]] != Node::Input(reads.len() + n);
        text.typedef("wide", wide)
            .define(&[("ARGUMENTS", program.inputs), ("READ_COUNT", reads.len()), ("WRITE_COUNT", *writes)])
            .define(&[("SUM_COUNT", sums), ("AFTER_PRODUCT", (*after_product).into())])
            .define(&CONSTANTS)
            .list("READS", (0..reads.len()).map(|n| format!("{n}, type{n}")))
            .list("WRITES", 0..*writes)
            .list("CHANGES", (0..*writes).filter(changes))
            .list("OLD_VALUES", (usize::from(*after_product)..*writes).filter(|n| program.reads(reads.len() + n)))
            .list("PARAMETERS", 0..parameters)
            .list("SUMS", 0..sums)
            .program(program);
        let kernel = RowKernel::new(&context, "map", &text, &[SUM, ENTRY, include_str!("../kernels/map.h")]);
        let files = &[SUM, include_str!("../kernels/total.h")];
        let total = RowKernel::new(&context, "total", context.text(wide).typedef("wide", wide), files);
        Ok(Self { context, map, precision, wide, parameters, sums, kernel, total })
    }

    /// Returns the buffer of the kept sums, after checking that it has the places that the call names.
    fn kept<'a>(&self, kept: &DeviceSums<'a>) -> Result<&'a Buffer> {
        let buffer = source(&kept.buffer)?;
        let count = buffer.bytes() / self.wide.bytes();
        let fits = kept.first.saturating_add(self.sums) <= count && kept.quotient.iter().flatten().all(|&k| k < count);
        ensure!(fits, Argument, "an update names a sum beyond the {count} that are kept");
        Ok(buffer)
    }

    /// Brings the totals at the start of `scratch` to the host.
    fn download(&self, scratch: &Buffer, sums: &mut [f64]) -> Result<()> {
        let queue = &self.context.queue;
        if self.wide == Precision::Double {
            return queue.download(scratch, 0, bytemuck::cast_slice_mut(sums));
        }
        let mut singles = vec![0f32; sums.len()];
        queue.download(scratch, 0, bytemuck::cast_slice_mut(&mut singles))?;
        sums.iter_mut().zip(singles).for_each(|(sum, single)| *sum = single.into());
        Ok(())
    }
}

impl Kernel for UpdateKernel {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let (context, sums, limits) = (&self.context, self.sums, self.context.queue.limits());
        ensure_counts(&call, [self.map.reads.len(), self.map.writes, self.parameters])?;
        ensure!(call.sums.len() == sums, Argument, "an update makes {sums} sums, not {}", call.sums.len());
        let product = if let Some(Fused::Finish(fusion, factor)) = call.fused { Some((fusion, factor)) } else { None };
        ensure!(product.is_none() || self.map.after_product, Argument, "an update was not made to finish a product");
        let kept = call.kept.map(|kept| self.kept(&kept)).transpose()?;
        let reads = call.reads.iter().map(source).zip(self.map.reads.iter().copied());
        let writes = call.writes.iter().map(|write| (target(write), self.precision));
        let (mut len, mut vectors) = (None, Vec::new());
        for (buffer, precision) in reads.chain(writes) {
            let buffer = buffer?;
            let len = *len.get_or_insert(buffer.bytes() / precision.bytes());
            vectors.push(sized(buffer, len, precision)?);
        }
        let (len, kernel) = (len.unwrap_or(0), self.kernel.compiled()?);
        let threads = kernel.block[0];
        let most = (BLOCKS_PER_UNIT * limits.compute_units).clamp(1, longest_grid(limits, threads));
        // A short vector is spread over as many blocks as it can fill.
        let run = threads * len.div_ceil(most * threads).clamp(1, RUN);
        let blocks = len.div_ceil(run).min(most);
        let quotient = call.kept.and_then(|kept| kept.quotient).unwrap_or([Entry::MAX_LEN; 2]);
        let mut map = |product: &[Arg<'_>]| {
            let workspace = context.workspace(sums * (1 + most) * self.wide.bytes(), 0)?;
            let (scratch, totals) = (Arg::Buffer(&workspace.scratch), Arg::Buffer(kept.unwrap_or(&workspace.scratch)));
            let [all, counted] = [len, len.saturating_sub(call.uncounted)].map(|count| Arg::U64(count as u64));
            let mut args = vec![all, counted, Arg::U32(run as u32), scratch, totals];
            args.extend(quotient.map(|place| Arg::U32(place as u32)));
            args.extend(vectors.iter().copied().map(Arg::Buffer).chain(parameters(call.parameters, self.precision)));
            args.extend(product);
            // SAFETY: every vector and the product have `len` numbers, the scratch has room for each block's part of
            // each sum, and the places of the quotient were checked.
            unsafe { kernel.launch(&context.queue, blocks, &args) }?;
            if sums == 0 {
                return Ok(());
            }
            let first = call.kept.map_or(0, |kept| kept.first);
            let [count, parts, first] = [sums, blocks, first].map(|number| Arg::U32(number as u32));
            // SAFETY: the scratch has the parts, and the totals have room there or were checked.
            unsafe { self.total.compiled()?.launch(&context.queue, sums, &[scratch, count, parts, totals, first]) }?;
            if kept.is_some() { Ok(()) } else { self.download(&workspace.scratch, call.sums) }
        };
        if self.map.after_product {
            with_product(product, context, (len, self.precision, vectors[0]), map)
        } else {
            map(&[])
        }
    }

    fn compile(&self) {
        let _ = (self.kernel.compiled(), (self.sums > 0).then(|| self.total.compiled()));
    }
}
