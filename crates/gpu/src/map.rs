//! Vector updates and dot products in one pass.
#![allow(unsafe_code)]

use crate::launch::{Compiled, Context, Lazy, ensure_counts, longest_grid, parameters, sized, source, target};
use crate::source::Text;
use std::sync::Arc;
use sumfact_core::task::{Call, Kernel, Map};
use sumfact_core::{Precision, Result, ensure};
use sumfact_driver::{Arg, Buffer};

/// The entries that a block takes at a time.
const RUN: usize = 1024;
/// The blocks for each multiprocessor: as many as it can hold.
const BLOCKS_PER_UNIT: usize = 16;
const SUM: &str = include_str!("../kernels/sum.h");

pub struct Entrywise {
    context: Arc<Context>,
    map: Map,
    precision: Precision,
    /// The precision of the sums.
    wide: Precision,
    parameters: usize,
    sums: usize,
    kernel: Lazy<Compiled>,
    total: Lazy<Compiled>,
}

impl Entrywise {
    pub fn new(context: Arc<Context>, map: Map, precision: Precision) -> Result<Self> {
        map.reads.iter().try_for_each(|&read| context.supports(read))?;
        let (vectors, program) = (map.reads.len() + map.writes, &map.program);
        let fits = (1..=program.inputs).contains(&vectors) && map.writes <= program.outputs.len();
        ensure!(fits, Argument, "a map needs a vector, an input for each, and an output for each that it writes");
        let (parameters, sums) = (program.inputs - vectors, program.outputs.len() - map.writes);
        let wide = if context.queue.limits().f64 { Precision::Double } else { Precision::Single };
        Ok(Self { context, map, precision, wide, parameters, sums, kernel: Lazy::new(), total: Lazy::new() })
    }

    fn text(&self) -> Text {
        let Map { reads, writes, program } = &self.map;
        let mut text = self.context.text(self.precision);
        for (n, &read) in reads.iter().enumerate() {
            text.typedef(format_args!("type{n}"), read);
        }
        text.typedef("wide", self.wide)
            .define(&[("RUN", RUN), ("ARGUMENTS", program.inputs), ("READ_COUNT", reads.len())])
            .define(&[("WRITE_COUNT", *writes), ("SUM_COUNT", self.sums)])
            .list("READS", (0..reads.len()).map(|n| format!("{n}, type{n}")))
            .list("WRITES", 0..*writes)
            .list("OLD_VALUES", (0..*writes).filter(|n| program.reads(reads.len() + n)))
            .list("PARAMETERS", 0..self.parameters)
            .list("SUMS", 0..self.sums)
            .program(program);
        text
    }

    /// Adds up the `parts` of each sum that the blocks left in `scratch`, and brings the results to the host.
    fn finish(&self, scratch: &Buffer, parts: usize, sums: &mut [f64]) -> Result<()> {
        let (context, queue) = (&self.context, &self.context.queue);
        let text = || {
            let mut text = context.text(self.wide);
            text.typedef("wide", self.wide);
            text
        };
        let total =
            self.total.get(|| context.compile_row("total", text, &[SUM, include_str!("../kernels/total.h")]))?;
        let args = [Arg::Buffer(scratch), Arg::U32(sums.len() as u32), Arg::U32(parts as u32)];
        // SAFETY: `run` reserved a number for each sum and for each of its parts.
        unsafe { total.launch(queue, sums.len(), &args) }?;
        if self.wide == Precision::Double {
            return queue.download(scratch, 0, bytemuck::cast_slice_mut(sums));
        }
        let mut singles = vec![0f32; sums.len()];
        queue.download(scratch, 0, bytemuck::cast_slice_mut(&mut singles))?;
        sums.iter_mut().zip(singles).for_each(|(sum, single)| *sum = single.into());
        Ok(())
    }
}

impl Kernel for Entrywise {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let (context, sums, limits) = (&self.context, self.sums, self.context.queue.limits());
        ensure_counts(&call, [self.map.reads.len(), self.map.writes, self.parameters])?;
        ensure!(call.sums.len() == sums, Argument, "a map makes {sums} sums, not {}", call.sums.len());
        let reads = call.reads.iter().map(source).zip(self.map.reads.iter().copied());
        let writes = call.writes.iter().map(|write| (target(write), self.precision));
        let (mut len, mut vectors) = (None, Vec::new());
        for (buffer, precision) in reads.chain(writes) {
            let buffer = buffer?;
            let len = *len.get_or_insert(buffer.bytes() / precision.bytes());
            vectors.push(Arg::Buffer(sized(buffer, len, precision)?));
        }
        let Some(len @ 1..) = len else {
            call.sums.fill(0.0);
            return Ok(());
        };
        let files = [SUM, include_str!("../kernels/map.h")];
        let kernel = self.kernel.get(|| context.compile_row("map", || self.text(), &files))?;
        let most = (BLOCKS_PER_UNIT * limits.compute_units).clamp(1, longest_grid(limits, kernel.block[0]));
        let blocks = len.div_ceil(RUN).min(most);
        let workspace = context.workspace(sums * (1 + most) * self.wide.bytes(), 0)?;
        let [all, counted] = [len, len.saturating_sub(call.uncounted)].map(|count| Arg::U64(count as u64));
        let mut args = [&[all, counted, Arg::Buffer(&workspace.scratch)], &vectors[..]].concat();
        args.extend(parameters(call.parameters, self.precision));
        // SAFETY: every vector has `len` numbers, and the scratch has room for each block's part of each sum.
        unsafe { kernel.launch(&context.queue, blocks, &args) }?;
        if sums == 0 { Ok(()) } else { self.finish(&workspace.scratch, blocks, call.sums) }
    }
}
