//! The dispatcher: which kernel a form gets on a device, and why.

use crate::banks::Strides;
use crate::dense::DenseKernel;
use crate::fallback::FallbackTable;
use crate::launch::{KernelSource, THREADS, row_of_threads};
use crate::source::SourceWriter;
use crate::specialized::SpecializedKernel;
use sumfact_core::Precision;
use sumfact_core::form::{Form, Operand, volume};
use sumfact_core::line::MAX_POINTS;
use sumfact_core::task::{KernelChoice, Packing};
use sumfact_driver::{Limits, Profile};

/// The tallest column that a thread keeps in registers. Beyond it they spill, and the unrolled code grows too long.
const TALLEST: usize = 12;
/// The most cells in a block: NVIDIA's limit along z, and enough for any sheet of more than one thread.
const MOST_CELLS: usize = 64;
/// The sizes of block that a device may time: whole warps for each of its schedulers, or for half of them.
const BLOCKS: [usize; 3] = [THREADS, 2 * THREADS, THREADS / 2];

/// The most numbers that the sweeps of a flat form may make in the registers of a cell's one thread.
const MOST_IN_REGISTERS: usize = 48;
/// The dense kernel takes as many cells as fit in these bytes of shared memory, which leave room for a second block
/// on every device, unless that gives fewer than these cells.
const DENSE_BYTES: usize = 32 << 10;
const DENSE_CELLS: usize = 8;

/// The kernel for a form, and the shape of its blocks.
pub struct Plan {
    pub(crate) method: KernelKind,
    /// Describes the plan, without its source.
    pub choice: KernelChoice,
    /// How many variants of the plan there are, which differ in the cells of a block. All give the same bits.
    pub(crate) variants: usize,
}

/// Which kernel runs a form, with the data that it is generated from.
pub(crate) enum KernelKind {
    Specialized(Box<SpecializedKernel>, Strides),
    Dense(Box<DenseKernel>),
    Fallback(FallbackTable),
}

impl Plan {
    /// Chooses the kernel for a valid form, or with a `packing` for its element matrices. The plan fits the limits.
    ///
    /// Among the plans that differ only in the cells of a block, it is the one of this `rank`, or else the last.
    pub fn new(form: &Form, packing: Option<Packing>, precision: Precision, limits: &Limits, rank: usize) -> Self {
        let specialized = |upright| Self::fitted(SpecializedKernel::new(form, upright)?, precision, limits, rank);
        let attempt = match packing {
            Some(_) => Err("element matrices are made only once".into()),
            None if form.fallback => Err("the fallback was asked for".into()),
            None if !Self::suits_lines(form) => Self::dense(form, precision, limits, rank),
            None if form.is_flat() => specialized(true).or_else(|_| Self::dense(form, precision, limits, rank)),
            // A last axis that is too long for a column can still be spread over threads.
            None => specialized(true).or_else(|_| specialized(false)),
        };
        attempt.unwrap_or_else(|reason| {
            let (table, block) = (FallbackTable::new(form, packing), [row_of_threads(limits), 1, 1]);
            let choice = KernelChoice { reason, block, cells_per_block: table.batch(), ..KernelChoice::default() };
            Self { method: KernelKind::Fallback(table), choice, variants: 1 }
        })
    }

    /// Says whether a thread can hold whole lines of the form's cubes, with the matrices as constants in its code.
    fn suits_lines(form: &Form) -> bool {
        let made = |it: &Operand| it.basis.shapes().into_iter().skip(it.basis.blocks.len()).map(volume).sum::<usize>();
        let most = form.inputs.iter().map(made).sum::<usize>().max(made(&form.output));
        let mut matrices = form.operands().flat_map(|operand| &operand.basis.sweeps).map(|sweep| &sweep.matrix);
        matrices.all(|matrix| matrix.rows().max(matrix.columns()) <= MAX_POINTS)
            && !(form.is_flat() && most > MOST_IN_REGISTERS)
    }

    /// Fits the dense kernel into blocks, or says why it does not fit.
    fn dense(form: &Form, precision: Precision, limits: &Limits, rank: usize) -> Result<Self, String> {
        let (each, shared_bytes) = (DenseKernel::words(form) * precision.bytes(), limits.shared_bytes);
        let bytes = |cells: usize| each * DenseKernel::stride(cells);
        let fits =
            |&cells: &usize| bytes(cells) <= shared_bytes && (cells <= DENSE_CELLS || bytes(cells) <= DENSE_BYTES);
        let all = (0..=MOST_CELLS.ilog2()).rev().map(|power| 1 << power);
        let batches: Vec<usize> = all.filter(fits).take(BLOCKS.len()).collect();
        let Some(&cells) = batches.get(rank).or(batches.last()) else {
            return Err(format!("a cell needs {each} bytes of shared memory, but a block has {shared_bytes}"));
        };
        let why = if rank > 0 { "ran fastest on this device" } else { "share each load of a matrix" };
        let choice = KernelChoice {
            specialized: true,
            reason: format!("a cell takes dense products in {each} shared bytes; {cells} a block {why}"),
            block: [row_of_threads(limits), 1, 1],
            cells_per_block: cells,
            shared_bytes: bytes(cells),
            source: None,
        };
        Ok(Self { method: KernelKind::Dense(Box::new(DenseKernel::new(form))), choice, variants: batches.len() })
    }

    /// Fits a kernel into blocks, or says why it does not fit.
    fn fitted(kernel: SpecializedKernel, precision: Precision, limits: &Limits, rank: usize) -> Result<Self, String> {
        let ([x, y], z, bytes) = (kernel.sheet, kernel.extents[2], kernel.footprint.least() * precision.bytes());
        let Limits { threads_per_block: threads, block, shared_bytes, warp, .. } = *limits;
        if x * y > threads || x > block[0] || y > block[1] {
            return Err(format!("a cell needs {x} × {y} threads, but a block has at most {threads}, within {block:?}"));
        }
        if bytes > shared_bytes {
            return Err(format!("a cell needs {bytes} bytes of shared memory, but a block has {shared_bytes}"));
        }
        if z > TALLEST {
            return Err(format!("a thread needs columns of {z} numbers, but its registers hold those up to {TALLEST}"));
        }
        let most = MOST_CELLS.min(block[2]).min(threads / (x * y)).min(shared_bytes / bytes);
        let mut batches = BLOCKS.map(|threads| (threads / (x * y)).clamp(1, most));
        // The smaller block leaves the scheduler more freedom, so the larger must have clearly fewer idle lanes.
        let filled = |cells: usize| (cells * x * y) as f64 / (cells * x * y).next_multiple_of(warp.max(1)) as f64;
        if filled(batches[1]) > filled(batches[0]) + 0.05 {
            batches.swap(0, 1);
        }
        let distinct: Vec<_> = (0..batches.len()).filter(|&k| !batches[..k].contains(&batches[k])).collect();
        let cells = batches[distinct[rank.min(distinct.len() - 1)]];
        let strides = kernel.footprint.strides(cells, shared_bytes / cells / precision.bytes(), precision.bytes());
        let why = if rank > 0 {
            "ran fastest on this device".into()
        } else if cells == most {
            "is the most that the device allows".into()
        } else {
            format!("fills {:.0}% of its warps", 100.0 * filled(cells))
        };
        let choice = KernelChoice {
            specialized: true,
            reason: format!("a cell fits {x} × {y} threads and {bytes} shared bytes; {cells} a block {why}"),
            block: [x, y, cells],
            cells_per_block: cells,
            shared_bytes: cells * strides.cell * precision.bytes(),
            source: None,
        };
        Ok(Self { method: KernelKind::Specialized(Box::new(kernel), strides), choice, variants: distinct.len() })
    }

    /// Writes the kernel for the form and precision that were planned.
    pub(crate) fn blueprint(&self, form: &Form, precision: Precision, profile: &Profile) -> KernelSource {
        let (mut text, block) = (SourceWriter::new(profile, precision), self.choice.block);
        text.list("INPUTS", 0..form.inputs.len()).list("PARAMETERS", 0..form.parameters);
        let (name, source) = match &self.method {
            KernelKind::Specialized(kernel, strides) => {
                ("specialized", kernel.source(&mut text, form, block[2], *strides))
            }
            KernelKind::Dense(kernel) => {
                ("dense", kernel.source(&mut text, form, block[0], self.choice.cells_per_block))
            }
            KernelKind::Fallback(table) => ("fallback", table.source(&mut text, form, block[0])),
        };
        KernelSource { name, block, source }
    }
}
