//! Fuses steps into passes, gives their cubes places, and writes the kernels.
//!
//! A *pass* is written out along some axes, and loops over the others. A cube that one pass makes and spends stays in
//! registers.

use super::points::PointStep;
use super::steps::{Home, Step, Steps};
use crate::Number;
use crate::arena::{Arena, SCRATCH};
use crate::plan::{Action, FIRST_INPUT};
use crate::program::{cube, opcode};
use std::collections::HashMap;
use std::ops::Range;
use sumfact_core::expr::{Node, Op};
use sumfact_core::form::{Extents, volume};
use sumfact_jit::{Array, Buffer, KernelBuilder, Value, Width};
use sumfact_simd::{Elementwise, Instruction, Isa, Location};

/// The most instructions that fusing may give the body of a pass.
const LARGEST_BODY: usize = 2400;
/// The most places of a cube that a pass writes out, if they lie along several axes: in 3D, and in 2D, where no loop is
/// left around them. Beyond that, spills cost more than the stores that fusing saves.
const LARGEST_TILE: usize = 9;
const LARGEST_PLANE: usize = 25;

/// Consecutive steps that run in one nest of loops.
#[derive(Clone)]
struct Pass {
    steps: Range<usize>,
    /// Whether each axis is written out.
    is_unrolled: [bool; 3],
    counts: Extents,
    /// The number of its kernel. A call has one to itself.
    kernel: usize,
}

/// Returns a shape with the extent 1 along the axes that are not `kept`.
fn along(shape: Extents, kept: [bool; 3]) -> Extents {
    [0, 1, 2].map(|axis| if kept[axis] { shape[axis] } else { 1 })
}

/// Lists the places of a shape, with x running fastest.
fn places([nx, ny, nz]: Extents) -> impl Iterator<Item = Extents> {
    (0..nx * ny * nz).map(move |k| [k % nx, k / nx % ny, k / nx / ny])
}

impl Steps<'_> {
    fn shape(&self, step: &Step) -> Extents {
        match step {
            Step::Sweep { to, .. } | Step::Call { to, .. } => self.cubes[*to].shape,
            Step::Points(step) => step.shape,
        }
    }

    /// Returns the pass for some steps, unless it would be too large. It writes out the axes of their sweeps, and those
    /// along which their shapes differ.
    fn pass(&self, range: Range<usize>) -> Option<Pass> {
        let steps = &self.list[range.clone()];
        let first = self.shape(&steps[0]);
        let is_unrolled = [0, 1, 2].map(|k| {
            steps
                .iter()
                .any(|step| self.shape(step)[k] != first[k] || matches!(step, Step::Sweep { axis, .. } if *axis == k))
        });
        let tile = |step: &Step| volume(along(self.shape(step), is_unrolled));
        let size = |step: &Step| match step {
            Step::Sweep { product, .. } => product.size() * tile(step) / product.matrix.rows(),
            Step::Points(points) => (points.nodes.len() + points.outputs.len()) * tile(step),
            Step::Call { .. } => LARGEST_BODY * 1000,
        };
        let is_line = is_unrolled.iter().filter(|&&it| it).count() <= 1;
        let largest = if self.form.points[2] > 1 { LARGEST_TILE } else { LARGEST_PLANE };
        let fits = steps.iter().map(size).sum::<usize>() <= LARGEST_BODY
            && (is_line || steps.iter().all(|step| tile(step) <= largest));
        let counts = along(first, is_unrolled.map(|it| !it));
        (steps.len() == 1 || fits).then_some(Pass { steps: range, is_unrolled, counts, kernel: 0 })
    }

    fn passes(&self) -> Vec<Pass> {
        let mut passes: Vec<Pass> = Vec::new();
        for k in 0..self.list.len() {
            match passes.last_mut().and_then(|last| Some((self.pass(last.steps.start..k + 1)?, last))) {
                Some((longer, last)) => *last = longer,
                None => passes.extend(self.pass(k..k + 1)),
            }
        }
        for k in 1..passes.len() {
            passes[k].kernel = passes[k - 1].kernel + usize::from(passes[k - 1..=k].iter().any(|it| self.is_call(it)));
        }
        passes
    }

    fn is_call(&self, pass: &Pass) -> bool {
        matches!(self.list[pass.steps.start], Step::Call { .. })
    }

    /// Returns the array of each cube that is ever in memory, but for the tables.
    fn arrays<T: Number>(&self, passes: &[Pass], arena: &mut Arena<T>) -> Vec<Option<Array>> {
        // For each cube: the pass that writes it, and the last that reads it.
        let (mut writers, mut readers) = (vec![None; self.cubes.len()], vec![0; self.cubes.len()]);
        for (number, pass) in passes.iter().enumerate() {
            for step in &self.list[pass.steps.clone()] {
                step.reads().into_iter().for_each(|cube| readers[cube] = number);
                step.writes().into_iter().for_each(|cube| writers[cube] = Some(number));
            }
        }
        self.results.iter().for_each(|&cube| readers[cube] = usize::MAX);
        let is_stored = |cube: usize| writers[cube].is_none_or(|writer| readers[cube] > writer);
        let fixed = |cube: usize| match self.cubes[cube].home {
            Home::Fixed(place, step) if is_stored(cube) => Some(array(place, step, self.cubes[cube].shape, 0)),
            _ => None,
        };
        let mut arrays = Vec::from_iter((0..self.cubes.len()).map(fixed));

        // Each kernel takes all batches of a group before the next starts, so then each batch needs cubes of its own.
        let is_grouped = arena.group > 1 && passes.last().is_some_and(|last| last.kernel > 0);
        // The arrays in scratch, each with its layout and the last pass that reads it.
        let mut taken: Vec<(Location, (Extents, usize), usize)> = Vec::new();
        for (number, pass) in passes.iter().enumerate() {
            for cube in self.list[pass.steps.clone()].iter().flat_map(Step::writes) {
                let (shape, home) = (self.cubes[cube].shape, &self.cubes[cube].home);
                if arrays[cube].is_some() || !is_stored(cube) {
                    continue;
                }
                let is_padded = matches!(home, Home::Temporary);
                // The gap keeps the entries of a line along z out of each other's cache sets.
                let gap = if is_padded && shape[2] > 1 && (shape[0] * shape[1]).is_multiple_of(32) { 2 } else { 0 };
                let (layout, len) = ((shape, gap), (shape[0] * shape[1] + gap) * shape[2]);
                // A cube can replace one of the same layout even in the pass that last reads that, line by line.
                let spent = taken.iter().rposition(|it| it.1 == layout && it.2 <= number);
                let place = spent.map_or_else(|| arena.take(len), |k| taken.remove(k).0);
                taken.push((place, layout, readers[cube]));
                arrays[cube] = Some(array(place, if is_grouped { len } else { 0 }, shape, gap));
            }
            if !is_grouped || number + 1 == passes.len() {
                taken.extract_if(.., |it| it.2 <= number).for_each(|it| arena.free(it.0));
            }
        }
        arrays
    }
}

/// Returns the array of a cube at a place, with a `gap` after each plane.
fn array(place: Location, group_step: usize, shape: Extents, gap: usize) -> Array {
    let buffer = if place.buffer == SCRATCH { Buffer::Scratch } else { Buffer::Read(place.buffer - FIRST_INPUT) };
    let strides = [1, shape[0], shape[0] * shape[1] + gap];
    let strides = [0, 1, 2].map(|axis| if shape[axis] > 1 { strides[axis] } else { 0 });
    Array { buffer, start: place.offset, batch_stride: place.stride, group_step, strides }
}

/// Returns the actions that take the steps, unless a kernel cannot be made. Given what lies `ahead`, the kernels
/// [prefetch](KernelBuilder::prefetch).
pub(super) fn compile<T: Number>(
    steps: &Steps<'_>,
    isa: &Isa<T>,
    width: Width,
    arena: &mut Arena<T>,
    ahead: Option<&[usize]>,
) -> Option<Vec<Action<T>>> {
    let passes = steps.passes();
    let (mut arrays, mut actions) = (steps.arrays(&passes, arena), Vec::new());
    for passes in passes.chunk_by(|a, b| a.kernel == b.kernel) {
        if let Step::Call { op, arguments, to } = &steps.list[passes[0].steps.start] {
            let operand = |k: usize| {
                arrays[k].map(|at| cube(Location { buffer: SCRATCH, offset: at.start, stride: 0 }, at.group_step))
            };
            let (first, second) = (operand(arguments[0])?, operand(arguments[arguments.len() - 1])?);
            let arguments = [first, second, second, second, second, second];
            let (call, len) =
                (Instruction { opcode: opcode(*op), result: operand(*to)?, arguments }, volume(passes[0].counts));
            actions.push(Action::Elementwise(Elementwise::grouped(isa, vec![call], len), len));
            continue;
        }
        let mut code = KernelBuilder::new(T::PRECISION, width);
        for (array, cube) in arrays.iter_mut().zip(&steps.cubes) {
            if let Home::Table(number) = cube.home {
                let table = &steps.form.axis_tables[number];
                *array = Some(code.table(&table.values, table.axis));
            }
        }
        for pass in passes {
            code.nest(pass.counts, |code| {
                let mut body = Body {
                    steps,
                    arrays: &arrays,
                    is_unrolled: pass.is_unrolled,
                    code,
                    made: HashMap::new(),
                    previous: HashMap::new(),
                };
                steps.list[pass.steps.clone()].iter().for_each(|step| body.write(step));
            });
        }
        if let Some(ahead) = ahead {
            code.prefetch(ahead);
        }
        actions.push(Action::Compiled(code.finish()?));
    }
    Some(actions)
}

/// Writes the body of a pass.
struct Body<'a> {
    steps: &'a Steps<'a>,
    arrays: &'a [Option<Array>],
    is_unrolled: [bool; 3],
    code: &'a mut KernelBuilder,
    /// The entries of cubes that the body has computed, by their places along the axes that are written out.
    made: HashMap<(usize, Extents), Value>,
    /// The nodes of the program at the point that was written last.
    previous: HashMap<usize, Value>,
}

impl Body<'_> {
    fn get(&mut self, cube: usize, place: Extents) -> Value {
        let place = [0, 1, 2].map(|axis| if self.steps.cubes[cube].shape[axis] > 1 { place[axis] } else { 0 });
        let made = self.made.get(&(cube, place)).copied();
        made.unwrap_or_else(|| self.code.load(self.arrays[cube].as_ref().expect("an earlier pass stored it"), place))
    }

    fn set(&mut self, cube: usize, place: Extents, value: Value) {
        self.made.insert((cube, place), value);
        if let Some(array) = &self.arrays[cube] {
            self.code.store(array, place, value);
        }
    }

    fn write(&mut self, step: &Step) {
        let tile = along(self.steps.shape(step), self.is_unrolled);
        match step {
            &Step::Sweep { ref product, axis, from, addend, to } => {
                for start in places(along(tile, [0, 1, 2].map(|k| k != axis))) {
                    let place = |k: usize| [0, 1, 2].map(|other| if other == axis { k } else { start[other] });
                    let mut line = |cube, len| Vec::from_iter((0..len).map(|k| self.get(cube, place(k))));
                    let (from, addends) = (line(from, product.matrix.columns()), addend.map(|it| line(it, tile[axis])));
                    let results = product.write(self.code, &from, addends.as_deref());
                    results.into_iter().enumerate().for_each(|(k, value)| self.set(to, place(k), value));
                }
            }
            Step::Points(step) => places(tile).for_each(|place| self.point(step, place)),
            Step::Call { .. } => unreachable!("a call is not part of a kernel"),
        }
    }

    fn point(&mut self, step: &PointStep, place: Extents) {
        let nodes = &self.steps.form.program.nodes;
        let mut values: HashMap<_, _> = step.inputs.iter().map(|(&id, &cube)| (id, self.get(cube, place))).collect();
        let value = |code: &mut KernelBuilder, values: &HashMap<usize, Value>, id: usize| match nodes[id] {
            Node::Constant(bits) => code.constant(f64::from_bits(bits)),
            _ => values[&id],
        };
        for &id in &step.nodes {
            let Node::Apply(op, ids) = nodes[id] else { continue };
            let result = if let Some((slope, distance)) = self.step_along_x(step, id, place) {
                let distance = self.code.constant(distance);
                let rise = self.code.apply(Op::Mul, &[values[&slope], distance]);
                self.code.apply(Op::Add, &[self.previous[&id], rise])
            } else {
                let arguments = [0, 1, 2].map(|k| value(self.code, &values, ids[k.min(op.arity() - 1)]));
                self.code.apply(op, &arguments)
            };
            values.insert(id, result);
        }
        for &(id, cube) in &step.outputs {
            let value = value(self.code, &values, id);
            self.set(cube, place, value);
        }
        self.previous = values;
    }

    /// If a node is a + b t, for a rising table t along x and for a and b that do not depend on x, returns b and how far
    /// t is from the point before. The sum can then go on in its register, and a need not be loaded again.
    ///
    /// That rounds a little more, so it is kept to nodes that depend on all three axes, as the cofactors do. A position
    /// takes its term in x first, and so stays exact at the ends of a cell.
    fn step_along_x(&self, step: &PointStep, id: usize, [x, ..]: Extents) -> Option<(usize, f64)> {
        let (Steps { form, cubes, .. }, before) = (self.steps, x.checked_sub(1)?);
        let operands = |wanted: Op, id: usize| match form.program.nodes[id] {
            Node::Apply(op, [a, b, _]) if op == wanted => Some([[a, b], [b, a]]),
            _ => None,
        };
        let cube = |id: usize| step.inputs.get(&id).map(|&cube| &cubes[cube]);
        let is_level = |[a, _]: &[usize; 2]| cube(*a).is_some_and(|it| it.shape[0] == 1);
        let [_, product] = operands(Op::Add, id)?.into_iter().find(is_level)?;
        let [slope, along] = operands(Op::Mul, product)?.into_iter().find(is_level)?;
        let Home::Table(number) = cube(along)?.home else { return None };
        let table = &form.axis_tables[number];
        (table.axis == 0 && table.values.is_sorted() && !step.shape.contains(&1))
            .then(|| (slope, table.values[x] - table.values[before]))
    }
}
