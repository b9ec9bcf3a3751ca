//! The product with a small full matrix, which is kept and summed in `f64` whatever the precision of the vectors.
#![allow(unsafe_code)]

use crate::launch::{GpuContext, RowKernel, ensure_counts, sized, source, target};
use crate::update::SUM;
use std::sync::Arc;
use sumfact_core::task::{Accum, Call, Kernel};
use sumfact_core::{Precision, Result, ensure};
use sumfact_driver::{Arg, Buffer};

/// The GPU's kernel for the product with a small dense matrix, such as the inverse on multigrid's coarsest level.
pub struct SquareProduct {
    size: usize,
    matrix: Buffer,
    kernel: RowKernel,
}

impl SquareProduct {
    pub fn new(context: &Arc<GpuContext>, entries: &[f64], precision: Precision) -> Result<Self> {
        context.supports(Precision::Double)?;
        let size = entries.len().isqrt();
        ensure!(size * size == entries.len(), Argument, "{} entries do not make a square matrix", entries.len());
        let files = &[SUM, include_str!("../kernels/square.h")];
        let mut text = context.text(precision);
        let kernel = RowKernel::new(context, "square", text.typedef("wide", Precision::Double), files);
        Ok(Self { size, matrix: context.upload(entries)?, kernel })
    }
}

impl Kernel for SquareProduct {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        ensure_counts(&call, [1, 1, 0])?;
        ensure!(call.accum == Accum::Replace, Argument, "the product with a full matrix cannot add to its output");
        let x = sized(source(&call.reads[0])?, self.size, self.kernel.precision())?;
        let y = sized(target(&call.writes[0])?, self.size, self.kernel.precision())?;
        let args = [Arg::Buffer(y), Arg::Buffer(x), Arg::Buffer(&self.matrix), Arg::U32(self.size as u32)];
        // SAFETY: the vectors have as many numbers as the matrix has rows and columns.
        unsafe { self.kernel.compiled()?.launch(&self.kernel.context.queue, self.size, &args) }
    }

    fn compile(&self) {
        let _ = self.kernel.compiled();
    }
}
