//! Turns a form into the lists that `kernels/specialized.h` expands.

use crate::banks::{SharedFootprint, Strides};
use crate::schedule::{LineStep, Schedule, Z, cross_section, is_indexed, used_blocks};
use crate::source::{ConstantTable, SourceWriter, item};
use sumfact_core::form::{Basis, Extents, Form, Operand, Sweep};
use sumfact_core::{Matrix, Parity};

/// How many stored numbers a thread loads ahead of the point that it works on.
const AHEAD: usize = 12;
/// The most entries of matrices in the source. In `f64` they fill half of the constant memory that OpenCL promises.
const MOST_CONSTANTS: usize = 4096;

/// The statements that are generated for a form, as the macro lists of the same names in `kernels/specialized.h`.
#[derive(Default)]
struct MacroLists {
    columns: Vec<String>,
    entries: Vec<String>,
    gathers: Vec<String>,
    stages: Vec<String>,
    /// For each phase, and then for the steps that lead straight to the points.
    forward: Vec<Vec<String>>,
    streams: Vec<String>,
    invariants: Vec<String>,
    arguments: Vec<String>,
    deliveries: Vec<String>,
    targets: Vec<String>,
    /// The mirror image of `forward`.
    backward: Vec<Vec<String>>,
    scatters: Vec<String>,
}

/// The generated part of a kernel with a form's sizes compiled in, and the threads and shared memory that a cell needs.
#[derive(Default)]
pub struct SpecializedKernel {
    /// The threads of a cell along x and y.
    pub sheet: [usize; 2],
    /// The longest line of a cube along each axis.
    pub extents: Extents,
    pub footprint: SharedFootprint,
    points: Extents,
    /// The first plane of each place. The output's places are the inputs', so a thread only overwrites its own column.
    starts: Vec<usize>,
    /// The most columns of a cell in a block that is gathered.
    gathered: usize,
    numbers: ConstantTable,
    lists: MacroLists,
}

/// The sweeps of one operand, and what its cubes and places in shared memory are called in the kernel.
struct OperandSchedule {
    schedule: Schedule,
    /// The blocks that threads gather or scatter as columns. The others are read or written point by point, if at all.
    blocks: Vec<usize>,
    indexed: u8,
    name: String,
    first_place: usize,
}

impl OperandSchedule {
    fn new(operand: &Operand, turn: [usize; 3], name: String, first_place: usize) -> Self {
        let mut basis = operand.basis.clone();
        basis.blocks.iter_mut().for_each(|shape| *shape = turn.map(|axis| shape[axis]));
        basis.sweeps.iter_mut().for_each(|sweep| sweep.axis = turn[sweep.axis]);
        let (used, is_swept) = (used_blocks(&basis), |block| basis.sweeps.iter().any(|sweep| sweep.source == block));
        let in_columns = |&block: &usize| is_swept(block) || used[block] && is_indexed(operand) && !is_by_cell(&basis);
        let blocks: Vec<_> = (0..used.len()).filter(in_columns).collect();
        Self { schedule: Schedule::new(basis, &blocks), blocks, indexed: is_indexed(operand).into(), name, first_place }
    }

    fn name(&self, cube: usize) -> String {
        format!("{}_{cube}", self.name)
    }

    /// Returns how the kernel finds a block: the columns of a cell, their height, and the block's place in a cell.
    fn locate(&self, block: usize) -> String {
        let (basis, [x, y, z]) = (&self.schedule.basis, self.schedule.shapes[block]);
        format!("{}, {z}, {}, {}", x * y, basis.size(), basis.offset(block))
    }
}

/// Says whether a basis is a list of numbers for each cell.
fn is_by_cell(basis: &Basis) -> bool {
    basis.sweeps.is_empty() && basis.size() == basis.blocks.len()
}

impl SpecializedKernel {
    /// Lays a form out, or says why it cannot be. With `upright`, the last axis of the cells takes the part of z.
    pub fn new(form: &Form, upright: bool) -> Result<Self, String> {
        let shapes: Vec<_> = form.operands().flat_map(|operand| operand.basis.shapes()).collect();
        // Exchanging an axis with the unused ones after it moves no number.
        let last = (0..3).rfind(|&axis| shapes.iter().chain([&form.points]).any(|shape| shape[axis] > 1));
        let mut turn = [0, 1, Z];
        turn.swap(last.filter(|_| upright).unwrap_or(Z), Z);
        let points = turn.map(|axis| form.points[axis]);

        let mut inputs: Vec<OperandSchedule> = Vec::new();
        for (n, operand) in form.inputs.iter().enumerate() {
            let first_place = inputs.iter().map(|side| side.schedule.heights.len()).sum();
            let mut side = OperandSchedule::new(operand, turn, n.to_string(), first_place);
            side.schedule.defer_rows();
            inputs.push(side);
        }
        let output = OperandSchedule::new(&form.output, turn, "out".into(), 0);
        let mut kernel = Self { points, extents: points, sheet: [points[0], points[1]], ..Self::default() };
        kernel.make_room(&inputs, &output);
        let mut argument = 0;
        for (n, side) in inputs.iter().enumerate() {
            kernel.read(n, side, argument)?;
            argument += side.schedule.basis.slots.len();
        }
        for (i, table) in (argument..).zip(&form.axis_tables) {
            let (axis, values, lists) = (turn[table.axis], kernel.numbers.find(&table.values), &mut kernel.lists);
            if axis == Z { &mut lists.arguments } else { &mut lists.invariants }.push(item!(RULER, i, axis, values));
        }
        let parameters = (0..form.parameters).map(|n| item!(PARAMETER, argument + form.axis_tables.len() + n, n));
        kernel.lists.invariants.extend(parameters);
        kernel.write(&output);
        let numbers = kernel.numbers.0.len();
        if numbers > MOST_CONSTANTS {
            return Err(format!("its matrices have {numbers} entries, but constant memory holds {MOST_CONSTANTS}"));
        }
        Ok(kernel)
    }

    /// Finds the threads of a cell, the phases and the planes of each place.
    fn make_room(&mut self, inputs: &[OperandSchedule], output: &OperandSchedule) {
        let mut heights: Vec<_> = inputs.iter().flat_map(|side| side.schedule.heights.clone()).collect();
        heights.resize(heights.len().max(output.schedule.heights.len()), 0);
        heights.iter_mut().zip(&output.schedule.heights).for_each(|(height, &other)| *height = other.max(*height));
        for height in heights {
            self.starts.push(self.footprint.planes);
            self.footprint.planes += height;
        }
        for OperandSchedule { schedule, .. } in inputs.iter().chain([output]) {
            for step in &schedule.steps {
                for shape in step.cubes.iter().map(|&cube| schedule.shapes[cube]) {
                    self.extents = [0, 1, Z].map(|axis| self.extents[axis].max(shape[axis]));
                }
                self.employ(cross_section(schedule.shapes[step.cubes[0]], step.axis));
            }
        }
        self.footprint.plane = [self.extents[0], self.extents[1]];
        // Numbers for a cell pass through shared memory, which takes a barrier.
        let phases = |OperandSchedule { schedule, .. }: &OperandSchedule| {
            schedule.phases.max(is_by_cell(&schedule.basis).into())
        };
        self.lists.forward = vec![Vec::new(); inputs.iter().map(phases).max().unwrap_or(0) + 1];
        self.lists.backward = vec![Vec::new(); output.schedule.phases + 1];
    }

    /// Sees that a cell has a thread for each line of a cross-section.
    fn employ(&mut self, [a, b]: [usize; 2]) {
        if a * b > self.sheet[0] * self.sheet[1] {
            self.sheet = [a, b];
        }
    }

    /// Returns the first plane of a cube that is in shared memory, and counts one pass over its lines along an axis.
    fn access(&mut self, side: &OperandSchedule, cube: usize, axis: usize) -> Option<usize> {
        let (place, shape) = (side.schedule.places[cube]?, side.schedule.shapes[cube]);
        *self.footprint.accesses.entry((axis, cross_section(shape, axis))).or_default() += shape[axis];
        Some(self.starts[side.first_place + place])
    }

    fn read(&mut self, n: usize, side: &OperandSchedule, first_argument: usize) -> Result<(), String> {
        let OperandSchedule { schedule: Schedule { basis, shapes, in_registers, .. }, indexed, .. } = side;
        for &block in &side.blocks {
            self.gathered = self.gathered.max(shapes[block][0] * shapes[block][1]);
            self.lists.entries.push(item!(ENTRIES, side.name(block), n, indexed, side.locate(block)));
            self.lists.gathers.push(item!(GATHER, side.name(block), n, indexed, side.locate(block)));
        }
        self.steps(side, false);
        let staged = self.footprint.others;
        if is_by_cell(basis) {
            self.lists.stages.push(item!(STAGE, n, indexed, basis.size(), staged));
            self.footprint.others += basis.size();
        }
        for (i, &slot) in (first_argument..).zip(&basis.slots) {
            let is_plain = slot < basis.blocks.len() && !side.blocks.contains(&slot);
            if is_by_cell(basis) {
                self.lists.invariants.push(item!(STAGED, i, staged + slot));
            } else if shapes[slot] != self.points && is_plain {
                self.lists.invariants.push(item!(FETCH, i, n, indexed, basis.size(), basis.offset(slot)));
            } else if shapes[slot] != self.points {
                return Err("a sweep leads to a value for the whole cell".into());
            } else if is_plain {
                self.lists.streams.push(format!("{i}, {n}, {}, {}", basis.size(), basis.offset(slot)));
            } else if in_registers[slot] {
                self.lists.arguments.push(item!(FROM_COLUMN, i, side.name(slot)));
            } else if let Some(start) = self.access(side, slot, Z) {
                self.lists.arguments.push(item!(FROM_SHARED, i, start));
            } else {
                let Sweep { source, matrix, .. } = side.schedule.sweep(slot);
                let rows = self.numbers.find(matrix.entries());
                self.lists.arguments.push(item!(FROM_ROW, i, side.name(*source), matrix.columns(), rows));
            }
        }
        Ok(())
    }

    fn write(&mut self, side: &OperandSchedule) {
        let OperandSchedule { schedule: Schedule { basis, shapes, in_registers, .. }, indexed, .. } = side;
        for (i, &slot) in basis.slots.iter().enumerate() {
            if in_registers[slot] {
                self.lists.deliveries.push(item!(TO_COLUMN, i, side.name(slot)));
            } else if let Some(start) = self.access(side, slot, Z) {
                self.lists.deliveries.push(item!(TO_SHARED, i, start));
            } else {
                self.lists.deliveries.push(item!(PUT, i, indexed, basis.size(), basis.offset(slot)));
            }
        }
        self.steps(side, true);
        // A block that leads to no slot is written from a column that stays zero.
        let used = used_blocks(basis);
        for block in (0..used.len()).filter(|block| !used[*block] || side.blocks.contains(block)) {
            self.employ(cross_section(shapes[block], Z));
            self.lists.columns.extend((!used[block]).then(|| item!(COLUMN, side.name(block), shapes[block][Z])));
            self.lists.targets.push(item!(TARGETS, side.name(block), indexed, side.locate(block)));
            self.lists.scatters.push(item!(SCATTER, side.name(block), indexed, side.locate(block)));
        }
    }

    /// Writes the steps of an operand, or their transposes, and declares the columns that they use.
    fn steps(&mut self, side: &OperandSchedule, transposed: bool) {
        let Schedule { shapes, in_registers, steps, .. } = &side.schedule;
        let columns = (0..shapes.len()).filter(|cube| in_registers[*cube] || side.blocks.contains(cube));
        self.lists.columns.extend(columns.map(|cube| item!(COLUMN, side.name(cube), shapes[cube][Z])));
        for step in steps {
            let body = if transposed { self.transposed_step(side, step) } else { self.step(side, step) };
            let [a, b] = cross_section(shapes[step.cubes[0]], step.axis);
            let lines = step.cubes.iter().map(|&cube| item!(LINE, side.name(cube), shapes[cube][step.axis]));
            let items: Vec<_> = [item!(STEP, step.axis, a, b)].into_iter().chain(lines).chain(body).collect();
            let phases = if transposed { &mut self.lists.backward } else { &mut self.lists.forward };
            let phase = step.phase.unwrap_or(phases.len() - 1);
            phases[phase].push(items.join(" ") + " END_STEP");
        }
    }

    fn step(&mut self, side: &OperandSchedule, step: &LineStep) -> Vec<String> {
        let mut items = Vec::new();
        for (k, &cube) in step.cubes.iter().enumerate() {
            let (name, len) = (side.name(cube), side.schedule.shapes[cube][step.axis]);
            let start = self.access(side, cube, step.axis);
            if k > 0 {
                let sweep = side.schedule.sweep(cube);
                items.push(self.sweep(&side.name(sweep.source), &name, &sweep.matrix));
            } else if step.is_gathered {
                items.push(item!(RECALL, name, len));
            }
            let is_read = k == 0 && !step.is_gathered;
            items.extend(
                start.map(|start| if is_read { item!(LOAD, name, len, start) } else { item!(STORE, name, len, start) }),
            );
            items.extend((step.axis == Z && side.schedule.in_registers[cube]).then(|| item!(KEEP, name, len)));
        }
        items
    }

    fn transposed_step(&mut self, side: &OperandSchedule, step: &LineStep) -> Vec<String> {
        let mut items = Vec::new();
        for (k, &cube) in step.cubes.iter().enumerate().rev() {
            let (name, len) = (side.name(cube), side.schedule.shapes[cube][step.axis]);
            // The step that reads a cube last is the first to write it here, and finds nothing to add to.
            if k > 0 || step.is_gathered || !step.is_last_reader {
                items.extend(self.access(side, cube, step.axis).map(|start| item!(LOAD, name, len, start)));
            }
            items.extend((step.axis == Z && side.schedule.in_registers[cube]).then(|| item!(RECALL, name, len)));
            if k > 0 {
                let sweep = side.schedule.sweep(cube);
                items.push(self.sweep(&name, &side.name(sweep.source), &sweep.matrix.transposed()));
            } else if step.is_gathered {
                items.push(item!(KEEP, name, len));
            } else {
                items.extend(self.access(side, cube, step.axis).map(|start| item!(STORE, name, len, start)));
            }
        }
        items
    }

    /// Spells a sweep. A matrix with a parity is stored as the even and odd parts of its upper rows.
    fn sweep(&mut self, from: &str, to: &str, matrix: &Matrix) -> String {
        let (rows, columns) = (matrix.rows(), matrix.columns());
        let Some(parity) = matrix.parity() else {
            return item!(SWEEP, from, to, rows, columns, self.numbers.find(matrix.entries()), 0);
        };
        let part = |row, k| {
            let (own, mirrored) = (matrix[(row, k)], matrix[(row, columns - 1 - k)]);
            if 2 * k < columns { (mirrored + own) / 2.0 } else { (mirrored - own) / 2.0 }
        };
        let folded = self.numbers.find(Matrix::from_fn(rows.div_ceil(2), columns, part).entries());
        item!(SWEEP, from, to, rows, columns, folded, if parity == Parity::Even { 1 } else { -1 })
    }

    /// Returns the kernel for blocks of `cells` cells.
    pub fn source(&self, text: &mut SourceWriter, form: &Form, cells: usize, strides: Strides) -> String {
        let ([x, y], [px, py, pz], program, lists) = (self.sheet, self.points, &form.program, &self.lists);
        let wait = "SHARED_BARRIER();".to_owned();
        let (forward, backward) = (lists.forward.join(&wait), lists.backward.iter().rev().cloned());
        let ahead = (AHEAD / lists.streams.len().max(1)).clamp(1, pz);
        text.define(&[("SHEET_X", x), ("SHEET_Y", y), ("CELLS", cells), ("GATHERED", self.gathered)])
            .define(&[("POINTS_X", px), ("POINTS_Y", py), ("POINTS_Z", pz), ("AHEAD", ahead)])
            .define(&[("ROW", strides.row), ("PLANE", strides.plane), ("WORDS", strides.cell)])
            .define(&[("PLANES", self.footprint.planes), ("LONGEST", self.extents.into_iter().fold(1, usize::max))])
            .define(&[("ARGUMENT_COUNT", program.inputs), ("RESULT_COUNT", program.outputs.len())])
            .numbers("NUMBERS", &self.numbers.0)
            .lines("COLUMNS", &lists.columns)
            .lines("ALL_ENTRIES", &lists.entries)
            .lines("GATHERS", &lists.gathers)
            .lines("STAGES", &lists.stages)
            .lines("FORWARD", forward)
            .list("STREAMS", &lists.streams)
            .list("HEIGHTS", 0..pz)
            .lines("INVARIANTS", &lists.invariants)
            .lines("ARGUMENTS", &lists.arguments)
            .lines("DELIVERIES", &lists.deliveries)
            .lines("ALL_TARGETS", &lists.targets)
            .lines("BACKWARD", backward.collect::<Vec<_>>().join(&wait))
            .lines("SCATTERS", &lists.scatters)
            .program(program)
            .finish(&[include_str!("../kernels/specialized.h")])
    }
}
