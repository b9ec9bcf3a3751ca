//! Turns a form into the table of steps that `kernels/fallback.h` follows.

use crate::launch::longest_grid;
use crate::schedule::{is_indexed, used_blocks};
use crate::source::{ConstantTable, SourceWriter};
use sumfact_core::expr::{Node, Program};
use sumfact_core::form::{Basis, Extents, Form, volume};
use sumfact_core::task::Packing;
use sumfact_core::{Matrix, Precision};
use sumfact_driver::Limits;

/// The kinds of step.
const LOAD: usize = 0;
const SWEEP: usize = 1;
const POINTS: usize = 2;
const STORE: usize = 3;
/// The layouts of a load or a store, where 0 is contiguous.
const INDEXED: usize = 1;
const UNIT: usize = 2;
const UPPER: usize = 3;
const STEP_WORDS: usize = 9;

/// The points that a block should have at a time, so that its threads are busy in the smaller steps too.
const BATCH_POINTS: usize = 512;
/// The blocks for each multiprocessor, and the scratch for all of them together.
const BLOCKS_PER_UNIT: usize = 8;
const SCRATCH_BYTES: u64 = 256 << 20;

/// A form encoded as a table of steps, which the fallback kernel interprets at any size.
pub struct FallbackTable {
    /// The places of the slots, and then the steps.
    slots: Vec<usize>,
    steps: Vec<[usize; STEP_WORDS]>,
    pub numbers: ConstantTable,
    /// The form's program with its constants as further inputs, so that forms which differ in them share a binary.
    program: Program,
    /// The numbers in a block's scratch.
    pub words: usize,
    shift: usize,
    /// The cells, times the columns.
    pub items: usize,
    /// The columns of an element matrix, or 1.
    columns: usize,
}

impl FallbackTable {
    pub fn new(form: &Form, packing: Option<Packing>) -> Self {
        let columns = packing.map_or(1, |_| form.inputs[0].basis.size());
        let (items, points) = (form.cells * columns, volume(form.points));
        let cubes = form.operands().flat_map(|operand| operand.basis.shapes());
        let largest = cubes.map(volume).fold(points, usize::max);
        let shift = (BATCH_POINTS / largest).clamp(1, items).ilog2() as usize;
        let (mut program, mut numbers) = (form.program.clone(), ConstantTable::default());
        for node in &mut program.nodes {
            if let Node::Constant(bits) = *node {
                numbers.0.push(f64::from_bits(bits));
                *node = Node::Input(program.inputs);
                program.inputs += 1;
            }
        }
        for table in &form.axis_tables {
            let below = inner(form.points, table.axis);
            numbers.0.extend((0..points).map(|point| table.values[point / below % table.values.len()]));
        }
        let mut table = Self { slots: vec![], steps: vec![], numbers, program, words: 0, shift, items, columns };
        for (n, operand) in form.inputs.iter().enumerate() {
            let layout = if n == 0 && packing.is_some() { UNIT } else { INDEXED * usize::from(is_indexed(operand)) };
            table.read(n, &operand.basis, layout);
        }
        table.step(&[POINTS, points]);
        let upper = packing == Some(Packing::Upper);
        table.write(&form.output.basis, if upper { UPPER } else { INDEXED * usize::from(is_indexed(&form.output)) });
        table
    }

    fn read(&mut self, n: usize, basis: &Basis, layout: usize) {
        let (shapes, starts) = self.place(basis);
        for (block, _) in used_blocks(basis).into_iter().enumerate().filter(|&(_, used)| used) {
            self.step(&[LOAD, volume(shapes[block]), starts[block], basis.offset(block), basis.size(), layout, n]);
        }
        for (sweep, cube) in basis.sweeps.iter().zip(basis.blocks.len()..) {
            self.sweep(starts[sweep.source], (starts[cube], shapes[cube]), sweep.axis, &sweep.matrix, false);
        }
        for &slot in &basis.slots {
            // A slot with one number for a cell keeps only the bits of an index that tell the items apart.
            let mask = if volume(shapes[slot]) == 1 { self.batch() - 1 } else { u32::MAX as usize };
            self.slots.extend([starts[slot], mask]);
        }
    }

    fn write(&mut self, basis: &Basis, layout: usize) {
        let (shapes, starts) = self.place(basis);
        self.slots.extend(basis.slots.iter().map(|&slot| starts[slot]));
        let mut written: Vec<_> = (0..shapes.len()).map(|cube| basis.slots.contains(&cube)).collect();
        for (sweep, cube) in basis.sweeps.iter().zip(basis.blocks.len()..shapes.len()).rev() {
            let (to, add) = (sweep.source, std::mem::replace(&mut written[sweep.source], true));
            self.sweep(starts[cube], (starts[to], shapes[to]), sweep.axis, &sweep.matrix.transposed(), add);
        }
        for (block, &shape) in basis.blocks.iter().enumerate() {
            let used = written[block].into();
            self.step(&[STORE, volume(shape), starts[block], basis.offset(block), basis.size(), layout, used]);
        }
    }

    /// Gives every cube of a basis a part of the scratch, and returns their shapes and starts.
    fn place(&mut self, basis: &Basis) -> (Vec<Extents>, Vec<usize>) {
        let shapes = basis.shapes();
        let start = |&shape: &Extents| {
            let start = self.words;
            self.words += volume(shape) << self.shift;
            start
        };
        let starts = shapes.iter().map(start).collect();
        (shapes, starts)
    }

    fn sweep(&mut self, from: usize, (to, shape): (usize, Extents), axis: usize, matrix: &Matrix, add: bool) {
        let (below, entries) = (inner(shape, axis) << self.shift, self.numbers.find(matrix.entries()));
        self.step(&[SWEEP, volume(shape), to, from, below, matrix.rows(), matrix.columns(), entries, add.into()]);
    }

    fn step(&mut self, words: &[usize]) {
        self.steps.push(std::array::from_fn(|i| words.get(i).copied().unwrap_or(0)));
    }

    /// Returns the items that a block takes at a time.
    pub fn batch(&self) -> usize {
        1 << self.shift
    }

    /// Returns how many blocks share the items: enough to fill the device, within a bounded scratch and one launch.
    pub fn blocks(&self, precision: Precision, threads: usize, limits: &Limits) -> usize {
        let budget = SCRATCH_BYTES.min(limits.largest_allocation).min(limits.memory / 16) as usize;
        let resident = (BLOCKS_PER_UNIT * limits.compute_units).min(budget / (self.words.max(1) * precision.bytes()));
        resident.clamp(1, self.items.div_ceil(self.batch()).min(longest_grid(limits, threads)))
    }

    /// Returns the kernel's argument `table`.
    pub fn encode(&self) -> Vec<u32> {
        self.slots.iter().chain(self.steps.as_flattened()).map(|&word| word as u32).collect()
    }

    /// Returns the kernel's last arguments.
    pub fn sizes(&self) -> [u32; 5] {
        [self.words, self.steps.len(), self.shift, self.items, self.columns].map(|size| size as u32)
    }

    pub fn source(&self, text: &mut SourceWriter, form: &Form, threads: usize) -> String {
        let (program, slots) = (&self.program, form.inputs.iter().map(|operand| operand.basis.slots.len()).sum());
        text.define(&[("LOAD", LOAD), ("SWEEP", SWEEP), ("POINTS", POINTS), ("STEP_WORDS", STEP_WORDS)])
            .define(&[("INDEXED", INDEXED), ("UNIT", UNIT), ("UPPER", UPPER), ("THREADS", threads)])
            .define(&[("SLOTS", slots), ("RULERS", form.axis_tables.len()), ("RESULTS", program.outputs.len())])
            .define(&[("ARGUMENTS", program.inputs), ("CONSTANTS", program.inputs - form.program.inputs)])
            .program(program)
            .finish(&[include_str!("../kernels/fallback.h")])
    }
}

/// Returns the stride of an axis.
fn inner(shape: Extents, axis: usize) -> usize {
    shape[..axis].iter().product()
}
