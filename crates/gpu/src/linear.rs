//! The tasks of `kernels/linear.h`: products with element matrices and sparse matrices, and clearing.
#![allow(unsafe_code)]

use crate::launch::{GpuContext, RowKernel, ensure_counts, sized, source, target};
use crate::restriction::{GpuCsr, GpuRestriction};
use crate::scatter::Scatter;
use std::sync::Arc;
use sumfact_core::form::Prepared;
use sumfact_core::task::{Accum, Call, Dense, Kernel, KernelChoice, Packing, Sparse};
use sumfact_core::{Precision, Result, ensure};
use sumfact_driver::{Arg, Buffer};

/// The GPU's kernel for the product with stored element matrices.
pub struct DenseProduct {
    dense: Dense,
    routine: RowKernel,
    scatter: Scatter,
}

impl DenseProduct {
    pub fn new(context: &Arc<GpuContext>, dense: Dense, precision: Precision) -> Result<Self> {
        let (input, output) = (GpuRestriction::of(&dense.input)?, GpuRestriction::of(&dense.output)?);
        let fits = input.cells == output.cells && (dense.packing == Packing::Full || input.per_cell == output.per_cell);
        ensure!(fits, Argument, "element matrices need restrictions of the same cells, and packed ones must be square");
        let (routine, scatter) = (RowKernel::linear(context, "dense", precision), Scatter::new(context, precision));
        Ok(Self { dense, routine, scatter })
    }
}

impl Kernel for DenseProduct {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        ensure_counts(&call, [2, 1, 0])?;
        let (Dense { packing, transposed, .. }, precision) = (&self.dense, self.routine.precision());
        let (input, output) = (GpuRestriction::of(&self.dense.input)?, GpuRestriction::of(&self.dense.output)?);
        let (rows, columns) = (output.per_cell, input.per_cell);
        let size = packing.len(rows, columns);
        let x = sized(source(&call.reads[0])?, input.len, precision)?;
        let matrices = sized(source(&call.reads[1])?, input.cells * size, precision)?;
        let y = sized(target(&call.writes[0])?, output.len, precision)?;
        let (row_stride, column_stride) = if *transposed { (1, rows) } else { (columns, 1) };
        let shape = [rows, columns, row_stride, column_stride, usize::from(*packing == Packing::Upper)];
        let pass = |written: &[Arg<'_>], _: &Buffer| {
            let read = [x, &input.entries, matrices].map(Arg::Buffer);
            let args = [written, &read, &[Arg::U64(size as u64)], &shape.map(|n| Arg::U32(n as u32))].concat();
            // SAFETY: the three buffers have the lengths that the restrictions and the packing imply.
            unsafe { self.routine.launch(output.cells * rows, &args) }
        };
        // SAFETY: `y` has the length of `output`.
        unsafe { self.scatter.run((y, Some(output), &call), 0, pass) }
    }

    fn output(&self) -> Option<Prepared> {
        Some(self.dense.output.clone())
    }

    fn choice(&self) -> KernelChoice {
        let block = self.routine.compiled().map_or([1; 3], |compiled| compiled.block);
        let rows = GpuRestriction::of(&self.dense.output).map_or(1, |output| output.per_cell);
        let reason = "stored element matrices, with a thread for each row".into();
        KernelChoice { reason, block, cells_per_block: block[0].div_ceil(rows), ..KernelChoice::default() }
    }
}

/// The GPU's kernel for the product with a matrix in compressed rows.
pub struct SparseProduct {
    matrix: Arc<GpuCsr>,
    routine: RowKernel,
}

impl SparseProduct {
    pub fn new(context: &Arc<GpuContext>, sparse: &Sparse, precision: Precision) -> Result<Self> {
        let Sparse { width, starts, columns, values } = sparse;
        let inside = starts.iter().all(|&start| start <= columns.len().min(values.len()))
            && columns.iter().all(|&column| (column as usize) < *width);
        ensure!(inside, Argument, "a sparse matrix has a row beyond its entries, or a column beyond its {width}");
        let matrix = Arc::new(GpuCsr {
            count: starts.len().saturating_sub(1),
            width: *width,
            precision,
            starts: context.upload(&starts.iter().map(|&start| start as u64).collect::<Vec<_>>())?,
            columns: context.upload(columns)?,
            values: context.upload_reals(values, precision)?,
        });
        Ok(Self { matrix, routine: RowKernel::linear(context, "sparse", precision) })
    }
}

impl Kernel for SparseProduct {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        ensure_counts(&call, [1, 1, 0])?;
        if call.fused.is_some() {
            // The update does all of it.
            return Ok(());
        }
        let GpuCsr { count, width, precision, starts, columns, values } = &*self.matrix;
        let x = sized(source(&call.reads[0])?, *width, *precision)?;
        let y = sized(target(&call.writes[0])?, *count, *precision)?;
        let buffers = [y, x, starts, columns, values].map(Arg::Buffer);
        let args = [&buffers[..], &[Arg::U32((call.accum == Accum::Add).into())]].concat();
        // SAFETY: `new` checked the starts and the columns, and the vectors have the matrix's sizes.
        unsafe { self.routine.launch(*count, &args) }
    }

    fn output(&self) -> Option<Prepared> {
        Some(self.matrix.clone())
    }
}

/// The GPU's kernel that zeroes the listed entries of a vector.
pub struct Clear {
    places: Buffer,
    /// The length of the shortest vector that has them all.
    reach: usize,
    routine: RowKernel,
}

impl Clear {
    pub fn new(context: &Arc<GpuContext>, places: &[u32], precision: Precision) -> Result<Self> {
        let reach = places.iter().max().map_or(0, |&last| last as usize + 1);
        Ok(Self { places: context.upload(places)?, reach, routine: RowKernel::linear(context, "clear", precision) })
    }
}

impl Kernel for Clear {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        ensure_counts(&call, [0, 1, 0])?;
        let vector = target(&call.writes[0])?;
        let (len, reach) = (vector.bytes() / self.routine.precision().bytes(), self.reach);
        ensure!(reach <= len, Argument, "a kernel needs a vector of {reach} numbers or more, but was given {len}");
        let count = self.places.bytes() / size_of::<u32>();
        // SAFETY: every place is inside the vector.
        unsafe { self.routine.launch(count, &[vector, &self.places].map(Arg::Buffer)) }
    }
}
