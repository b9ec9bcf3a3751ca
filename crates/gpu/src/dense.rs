//! Turns a form with large matrices into the lists and tables of `kernels/dense.h`.

use crate::schedule::{is_indexed, is_used};
use crate::source::{SourceWriter, item};
use sumfact_core::form::{Basis, Extents, Form, Operand, Sweep, volume};
use sumfact_core::{Entry, Matrix, Panel};

/// The rows of a panel, and the most cells of a tile. A tile takes 8 loads for 16 multiply-adds.
const ROWS: usize = 4;
const WIDEST: usize = 4;

/// A kernel that multiplies several cells by a form's matrices at once. Only the cells of a block are left open.
#[derive(Default)]
pub struct DenseKernel {
    /// The numbers that a cell keeps in shared memory.
    pub words: usize,
    /// The panels' columns and records.
    pub table: Vec<u32>,
    /// The axis tables and the panels' entries.
    pub numbers: Vec<f64>,
    packed: Vec<PackedMatrix>,
    gathers: Vec<String>,
    /// For the inputs and for the output: where each phase's records start, and how many it has.
    phases: [Vec<[usize; 2]>; 2],
    arguments: Vec<String>,
    deliveries: Vec<String>,
    scatters: Vec<String>,
}

/// A matrix with its panels, and where the entries of each start. The components of a field share one.
struct PackedMatrix {
    matrix: Matrix,
    panels: Vec<(Panel, usize)>,
}

/// An operand's cubes, and where those in shared memory start.
struct PlacedOperand<'a> {
    operand: &'a Operand,
    shapes: Vec<Extents>,
    starts: Vec<Option<usize>>,
    /// How many sweeps lead to each cube.
    depths: Vec<usize>,
}

/// Places the cubes of the inputs and then of the output, and counts a cell's numbers in shared memory.
///
/// The slots at the points come first, and the output's take the places of the inputs'. Its other cubes follow them,
/// over those of the inputs, which are spent before it needs them.
fn place(form: &Form) -> (Vec<PlacedOperand<'_>>, usize) {
    let is_shared = |operand: &Operand, cube: usize| {
        let Basis { blocks, .. } = &operand.basis;
        let is_swept = cube >= blocks.len() || operand.basis.readers(cube).next().is_some();
        is_swept || std::ptr::eq(operand, &form.output) && is_used(&operand.basis, cube)
    };
    let point_slots = |operand: &Operand| {
        let (shapes, slots) = (operand.basis.shapes(), operand.basis.slots.iter().copied());
        slots.filter(|&slot| is_shared(operand, slot) && shapes[slot] == form.points).collect::<Vec<_>>()
    };
    let input_slots: usize = form.inputs.iter().map(|operand| point_slots(operand).len()).sum();
    let others = volume(form.points) * input_slots.max(form.output.basis.slots.len());
    let (mut next, mut words, mut all) = ([0, others], 1, Vec::new());
    for operand in form.operands() {
        if std::ptr::eq(operand, &form.output) {
            next = [0, others];
        }
        let (basis, slots) = (&operand.basis, point_slots(operand));
        let (shapes, mut depths) = (basis.shapes(), vec![0; basis.blocks.len()]);
        basis.sweeps.iter().for_each(|sweep| depths.push(depths[sweep.source] + 1));
        let mut start = |cube: usize| {
            let next = &mut next[usize::from(!slots.contains(&cube))];
            std::mem::replace(next, *next + volume(shapes[cube]))
        };
        let starts = (0..shapes.len()).map(|cube| is_shared(operand, cube).then(|| start(cube))).collect();
        words = words.max(next[1]);
        all.push(PlacedOperand { operand, shapes, starts, depths });
    }
    (all, words)
}

impl PlacedOperand<'_> {
    /// Returns the numbers of shared memory in one line along an axis of each of some cubes, one after the other.
    fn line(&self, cubes: &[usize], axis: usize, line: usize) -> Vec<usize> {
        let of_cube = |&cube: &usize| {
            let (shape, start) = (self.shapes[cube], self.starts[cube].expect("a swept cube has a place"));
            let inner: usize = shape[..axis].iter().product();
            (0..shape[axis]).map(move |k| start + (line / inner * shape[axis] + k) * inner + line % inner)
        };
        cubes.iter().flat_map(of_cube).collect()
    }
}

impl DenseKernel {
    /// Returns the numbers that a cell would keep in shared memory, without packing the matrices.
    pub fn words(form: &Form) -> usize {
        place(form).1
    }

    pub fn new(form: &Form) -> Self {
        let ((mut inputs, words), points) = (place(form), volume(form.points));
        let output = inputs.pop().expect("the output is the last operand");
        let mut kernel = Self { words, ..Self::default() };
        inputs.iter().enumerate().for_each(|(n, input)| kernel.read(n, input));
        for table in &form.axis_tables {
            let inner: usize = form.points[..table.axis].iter().product();
            kernel.arguments.push(item!(RULER, kernel.arguments.len(), kernel.numbers.len()));
            kernel.numbers.extend((0..points).map(|point| table.values[point / inner % table.values.len()]));
        }
        (0..form.parameters).for_each(|n| kernel.arguments.push(item!(PARAMETER, kernel.arguments.len(), n)));
        kernel.write(&output);
        kernel.phases = [kernel.sweep_all(&inputs, false), kernel.sweep_all(&[output], true)];
        kernel.packed.clear();
        kernel
    }

    fn read(&mut self, n: usize, PlacedOperand { operand, shapes, starts, .. }: &PlacedOperand<'_>) {
        let (basis, indexed) = (&operand.basis, u8::from(is_indexed(operand)));
        for (block, start) in starts[..basis.blocks.len()].iter().enumerate() {
            let (count, offset) = (volume(shapes[block]), basis.offset(block));
            self.gathers.extend(start.map(|start| item!(GATHER, n, indexed, count, basis.size(), offset, start)));
        }
        for &slot in &basis.slots {
            let (i, count) = (self.arguments.len(), volume(shapes[slot]));
            self.arguments.push(match starts[slot] {
                Some(start) => item!(FROM_SHARED, i, count, start),
                None => item!(FETCH, i, n, indexed, count, basis.size(), basis.offset(slot)),
            });
        }
    }

    fn write(&mut self, PlacedOperand { operand, shapes, starts, .. }: &PlacedOperand<'_>) {
        let (basis, indexed) = (&operand.basis, u8::from(is_indexed(operand)));
        for (i, &slot) in basis.slots.iter().enumerate() {
            self.deliveries.extend(starts[slot].map(|start| item!(TO_SHARED, i, start)));
        }
        for (block, start) in starts[..basis.blocks.len()].iter().enumerate() {
            let (count, offset, used) = (volume(shapes[block]), basis.offset(block), u8::from(start.is_some()));
            self.scatters.push(item!(SCATTER, indexed, count, basis.size(), offset, start.unwrap_or(0), used));
        }
    }

    /// Lists the records of all sweeps, or of their transposes, and returns the phases. A phase has the sweeps from
    /// the cubes of one depth. Transposes along different axes add to the same numbers, so they take turns.
    fn sweep_all(&mut self, operands: &[PlacedOperand<'_>], transposed: bool) -> Vec<[usize; 2]> {
        let deepest = operands.iter().flat_map(|side| side.depths.iter().copied()).max().unwrap_or(0);
        let mut phases = Vec::new();
        for depth in (0..deepest).map(|step| if transposed { deepest - 1 - step } else { step }) {
            let mut turns: [Vec<[u32; 4 + ROWS]>; 3] = Default::default();
            for side in operands {
                let basis = &side.operand.basis;
                for source in (0..side.depths.len()).filter(|&cube| side.depths[cube] == depth) {
                    let along = |axis| basis.readers(source).filter(|it| it.1.axis == axis).collect::<Vec<_>>();
                    for (turn, readers) in (0..3).map(along).filter(|readers| !readers.is_empty()).enumerate() {
                        let adds = transposed && (turn > 0 || basis.slots.contains(&source));
                        let records = self.records(side, &readers, transposed, adds);
                        turns[if transposed { turn } else { 0 }].extend(records);
                    }
                }
            }
            for mut records in turns.into_iter().filter(|records| !records.is_empty()) {
                // The threads of a warp then finish together.
                records.sort_by_key(|record| std::cmp::Reverse(record[0]));
                phases.push([self.table.len(), records.len()]);
                self.table.extend(records.as_flattened());
            }
        }
        phases
    }

    /// Returns the records of the sweeps from one cube along one axis, which are stacked into one matrix.
    fn records(
        &mut self,
        side: &PlacedOperand<'_>,
        readers: &[(usize, &Sweep)],
        transposed: bool,
        adds: bool,
    ) -> Vec<[u32; 4 + ROWS]> {
        let (&Sweep { source, axis, .. }, made) = (readers[0].1, Vec::from_iter(readers.iter().map(|it| it.0)));
        let stack = Matrix::stacked(readers.iter().map(|reader| &reader.1.matrix));
        let (known, mut records) = (self.pack(if transposed { stack.transposed() } else { stack }), Vec::new());
        for line in 0..volume(side.shapes[source]) / side.shapes[source][axis] {
            let (near, far) = (side.line(&[source], axis, line), side.line(&made, axis, line));
            let (from, to) = if transposed { (far, near) } else { (near, far) };
            for (Panel { rows, columns }, entries) in &self.packed[known].panels {
                let mut record = [Entry::ABSENT.0; 4 + ROWS];
                let head = [columns.len(), self.table.len(), *entries, adds.into()];
                let words = head.into_iter().chain(rows.iter().map(|&i| to[i]));
                record.iter_mut().zip(words).for_each(|(to, word)| *to = word as u32);
                self.table.extend(columns.iter().map(|&j| from[j] as u32));
                records.push(record);
            }
        }
        records
    }

    /// Returns the place of a matrix among the packed ones. Panels are filled up to whole pairs of columns with zeros.
    fn pack(&mut self, matrix: Matrix) -> usize {
        self.packed.iter().position(|packed| packed.matrix == matrix).unwrap_or_else(|| {
            let mut panels = Vec::new();
            for mut panel in matrix.panels(ROWS, |_, columns| 4 + columns) {
                let start = self.numbers.len();
                for &j in &panel.columns {
                    self.numbers.extend((0..ROWS).map(|r| panel.rows.get(r).map_or(0.0, |&i| matrix[(i, j)])));
                }
                if panel.columns.len() % 2 == 1 {
                    panel.columns.push(panel.columns[0]);
                    self.numbers.extend([0.0; ROWS]);
                }
                panels.push((panel, start));
            }
            self.packed.push(PackedMatrix { matrix, panels });
            self.packed.len() - 1
        })
    }

    /// Returns the distance between two numbers of a cell in the shared memory of a block of `cells`. Padding
    /// two cells would cost more room than their conflicts cost time.
    pub fn stride(cells: usize) -> usize {
        if cells > 2 { cells + 1 } else { cells }
    }

    /// Returns the kernel for blocks of so many threads and cells. The cells are a power of two.
    pub fn source(&self, text: &mut SourceWriter, form: &Form, threads: usize, cells: usize) -> String {
        let phase = |&[start, count]: &[usize; 2]| {
            // A narrower tile loads more for its arithmetic, but may leave fewer threads idle.
            let time = |&width: &usize| (count * cells / width).div_ceil(threads) * (ROWS + 1 + width + ROWS * width);
            let width = [WIDEST, 2, 1].into_iter().filter(|&width| width <= cells).min_by_key(time).unwrap_or(1);
            item!(PRODUCTS, start, count, width) + " SHARED_BARRIER();"
        };
        let program = &form.program;
        text.define(&[("THREADS", threads), ("CELLS", cells), ("STRIDE", Self::stride(cells)), ("WORDS", self.words)])
            .define(&[("ROWS", ROWS), ("WIDEST", WIDEST), ("POINTS", volume(form.points))])
            .define(&[("ARGUMENT_COUNT", program.inputs), ("RESULT_COUNT", program.outputs.len())])
            .lines("GATHERS", &self.gathers)
            .lines("FORWARD", self.phases[0].iter().map(phase))
            .lines("ARGUMENTS", &self.arguments)
            .lines("DELIVERIES", &self.deliveries)
            .lines("BACKWARD", self.phases[1].iter().map(phase))
            .lines("SCATTERS", &self.scatters)
            .program(program)
            .finish(&[include_str!("../kernels/dense.h")])
    }
}
