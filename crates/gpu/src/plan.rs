//! The dispatcher: which kernel a form gets on a device, and why.

use crate::banks::Strides;
use crate::fallback::Table;
use crate::launch::{Blueprint, THREADS, row_of_threads};
use crate::source::Text;
use crate::specialized::Specialized;
use sumfact_core::Precision;
use sumfact_core::form::Form;
use sumfact_core::task::{Choice, Packing};
use sumfact_driver::{Limits, Profile};

/// The tallest column that a thread keeps in registers. Beyond it they spill, and the unrolled code grows too long.
const TALLEST: usize = 12;
/// The most cells in a block: NVIDIA's limit along z, and enough for any sheet of more than one thread.
const MOST_CELLS: usize = 64;

/// The kernel for a form, and the shape of its blocks.
pub struct Plan {
    pub(crate) method: Method,
    choice: Choice,
}

pub(crate) enum Method {
    Specialized(Box<Specialized>, Strides),
    Fallback(Table),
}

impl Plan {
    /// Chooses the kernel for a valid form, or with a `packing` for its element matrices. The plan fits the limits.
    pub fn new(form: &Form, packing: Option<Packing>, precision: Precision, limits: &Limits) -> Self {
        let attempt = match packing {
            Some(_) => Err("element matrices are made only once".into()),
            None if form.fallback => Err("the fallback was asked for".into()),
            // A long last axis is better spread over threads than left to the fallback.
            None => Self::specialized(form, true, precision, limits)
                .or_else(|_| Self::specialized(form, false, precision, limits)),
        };
        attempt.unwrap_or_else(|reason| {
            let (table, block) = (Table::new(form, packing), [row_of_threads(limits), 1, 1]);
            let choice = Choice { reason, block, cells_per_block: table.batch(), ..Choice::default() };
            Self { method: Method::Fallback(table), choice }
        })
    }

    /// Fits a schedule into blocks, or says why it does not fit.
    fn specialized(form: &Form, upright: bool, precision: Precision, limits: &Limits) -> Result<Self, String> {
        let kernel = Specialized::new(form, upright)?;
        let ([x, y], z, bytes) = (kernel.sheet, kernel.extents[2], kernel.footprint.least() * precision.bytes());
        let Limits { threads_per_block: threads, block, shared_bytes, .. } = *limits;
        if x * y > threads || x > block[0] || y > block[1] {
            return Err(format!("a cell needs {x} × {y} threads, but a block has at most {threads}, within {block:?}"));
        }
        if bytes > shared_bytes {
            return Err(format!("a cell needs {bytes} bytes of shared memory, but a block has {shared_bytes}"));
        }
        if z > TALLEST {
            return Err(format!("a thread needs columns of {z} numbers, but its registers hold those up to {TALLEST}"));
        }
        let bounds = [
            (THREADS.div_ceil(x * y), format!("enough for {THREADS} threads")),
            (block[2].min(MOST_CELLS), "the most along z".into()),
            (threads / (x * y), format!("the most within {threads} threads")),
            (shared_bytes / bytes, format!("the most within {shared_bytes} bytes of shared memory")),
        ];
        let [first, rest @ ..] = bounds;
        let (cells, bound) = rest.into_iter().fold(first, |least, other| if other.0 < least.0 { other } else { least });
        let cells = std::env::var("CELLS").map_or(cells, |c| c.parse().unwrap());
        let strides = kernel.footprint.strides(cells, shared_bytes / cells / precision.bytes(), precision.bytes());
        let choice = Choice {
            specialized: true,
            reason: format!("a cell fits {x} × {y} threads and {bytes} shared bytes; {cells} a block is {bound}"),
            block: [x, y, cells],
            cells_per_block: cells,
            shared_bytes: cells * strides.cell * precision.bytes(),
            source: None,
        };
        Ok(Self { method: Method::Specialized(Box::new(kernel), strides), choice })
    }

    /// Describes the plan, without its source.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// Writes the kernel for the form and precision that were planned.
    pub(crate) fn blueprint(&self, form: &Form, precision: Precision, profile: &Profile) -> Blueprint {
        let (mut text, block) = (Text::new(profile, precision), self.choice.block);
        text.list("INPUTS", 0..form.inputs.len()).list("PARAMETERS", 0..form.parameters);
        let (name, source) = match &self.method {
            Method::Specialized(kernel, strides) => ("specialized", kernel.source(&mut text, form, block[2], *strides)),
            Method::Fallback(table) => ("fallback", table.source(&mut text, form, block[0])),
        };
        Blueprint { name, block, source }
    }
}
