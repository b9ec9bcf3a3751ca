//! From a form to the list of actions on one batch of cells.

mod compiled;
mod flat;
mod fused;
mod product;

use crate::Number;
use crate::access::{parts, spacing};
use crate::arena::Arena;
use crate::program::{Pointwise, ProgramInput};
use product::PackedMatrix;
use std::ops::Range;
use sumfact_core::form::{Basis, Extents, Form, Layout, volume};
use sumfact_core::line::MAX_POINTS;
use sumfact_core::{Matrix, Parity};
use sumfact_jit::Width;
use sumfact_simd::{
    self as simd, Elementwise, Isa, Laplace, LineMatrix, Lines, Location, MassWeights, Product, Stage, Sweep, Symmetry,
};

/// The buffer of the constants, which follows the scratch; the inputs follow it.
pub(crate) const CONSTANTS: usize = 1;
pub(crate) const FIRST_INPUT: usize = 2;

/// One step of a [`Plan`]: a load, a store or a SIMD routine, with its locations fixed.
pub(crate) enum Action<T: Number> {
    /// Brings these numbers of an input's cells into scratch.
    Load(usize, Range<usize>, Location),
    /// Writes these numbers of the output's cells from scratch.
    Store(Range<usize>, Location),
    Zero(Location, usize),
    /// Runs one instruction on this many vectors for each batch of a group.
    Elementwise(Elementwise<T>, usize),
    Compiled(sumfact_jit::Kernel),
    Sweep(Sweep<T>),
    Product(Product<T>),
    Pointwise(Pointwise<T>, usize),
    Stage(Stage<T>),
    Laplace(Laplace<T>),
    MassWeights(MassWeights<T>),
    Dense(simd::DenseProduct<T>),
}

/// What the CPU does for each batch of cells to run a form: a list of actions, and the scratch that they need.
pub(crate) struct Plan<T: Number> {
    pub isa: &'static Isa<T>,
    pub arena: Arena<T>,
    pub actions: Vec<Action<T>>,
    /// Where the call's scalars go, a vector each.
    pub parameters: Location,
    pub fallback: bool,
    /// Whether a matrix with a parity found no even-odd kernel of its size.
    pub lacks_kernel: bool,
    /// Whether generated code does all the arithmetic, and prefetches for itself.
    pub is_compiled: bool,
    /// Whether that code is too short to fetch its data alone, so that gathering and scattering should help.
    pub is_brief: bool,
    /// The width of the code that may be generated: for the whole form, or else for its program.
    width: Option<Width>,
    packed: Vec<PackedMatrix<T>>,
}

impl<T: Number> Plan<T> {
    pub fn new(isa: &'static Isa<T>, parameters: usize, fallback: bool) -> Self {
        let mut arena = Arena::new(isa.lanes(), CONSTANTS);
        // The spare vector keeps the parameters from being freed as the start of a place.
        let parameters = arena.take(1 + parameters).plus(1);
        let (actions, lacks_kernel, is_compiled, is_brief, width, packed) = Default::default();
        Self { isa, arena, actions, parameters, fallback, lacks_kernel, is_compiled, is_brief, width, packed }
    }

    /// Plans a form. With `unit_input`, input 0 is loaded whatever its layout.
    pub fn of(isa: &'static Isa<T>, form: &Form, unit_input: bool, width: Option<Width>) -> Self {
        let width = width.filter(|_| !form.fallback);
        let blank = || Self { width, ..Self::new(isa, form.parameters, form.fallback) };
        if let Some(plan) = blank().compiled(form, unit_input) {
            return plan;
        }
        let shortcut = form.shortcut.as_ref().filter(|_| !form.fallback);
        shortcut.and_then(|shortcut| Self::new(isa, 0, false).fused(form, shortcut, unit_input)).unwrap_or_else(|| {
            let mut plan = blank();
            if form.is_flat() {
                plan.flat(form, unit_input)
            } else {
                plan.general(form, unit_input)
            }
            plan.packed.clear();
            plan
        })
    }

    /// Returns how often the arithmetic prefetches, and how often gathering and scattering can.
    pub fn turns(&self) -> [usize; 2] {
        let moves = self.actions.iter().map(|action| match action {
            Action::Load(_, numbers, _) => numbers.len() / 2,
            Action::Store(numbers, _) => numbers.len(),
            _ => 0,
        });
        let turns = self.actions.iter().map(|action| match action {
            Action::Sweep(sweep) => sweep.turns(),
            Action::Pointwise(program, points) => program.turns(*points),
            Action::Stage(stage) => stage.turns(),
            Action::Laplace(laplace) => laplace.turns(),
            Action::Dense(product) => product.turns(),
            _ => 0,
        });
        let of_group = |action: &Action<T>| if let Action::Product(product) = action { product.turns() } else { 0 };
        let [turns, moves] = [turns.sum::<usize>(), moves.sum()].map(|each| self.arena.group * each);
        [turns + self.actions.iter().map(of_group).sum::<usize>(), moves]
    }

    fn general(&mut self, form: &Form, unit_input: bool) {
        let (points, lanes, mut inputs) = (volume(form.points), self.arena.lanes, Vec::new());
        for (number, operand) in form.inputs.iter().enumerate() {
            let in_place = |block| self::place(form, number, block, lanes).filter(|_| !(unit_input && number == 0));
            let slots = self.forward(&operand.basis, number, in_place).into_iter();
            inputs.extend(slots.map(|(place, len)| {
                if len == points { ProgramInput::per_point(place) } else { ProgramInput::Uniform(place, 0) }
            }));
        }
        self.pointwise_and(form, inputs, |plan, basis, slots| plan.backward(basis, slots, 0..basis.blocks.len()));
    }

    /// Plans the program, given the slots of the inputs, and has `finish` take the slots of the output.
    fn pointwise_and(
        &mut self,
        form: &Form,
        mut inputs: Vec<ProgramInput>,
        finish: fn(&mut Self, &Basis, &[Location]),
    ) {
        if let Some(slots) = self.compiled_program(form, &inputs) {
            return finish(self, &form.output.basis, &slots);
        }
        let points = volume(form.points);
        for table in &form.axis_tables {
            let inner: usize = form.points[..table.axis].iter().product();
            let values = (0..points).map(|point| table.values[point / inner % table.values.len()]);
            inputs.push(ProgramInput::per_point(self.arena.constant(values)));
        }
        inputs.extend((0..form.parameters).map(|k| ProgramInput::Uniform(self.parameters.plus(k), 0)));
        let is_copied = |input: &&ProgramInput| self.arena.group == 1 && matches!(input, ProgramInput::Uniform(..));
        let uniform = inputs.iter().filter(is_copied).count();
        let block = Pointwise::<T>::block(&form.program, uniform, points, self.arena.lanes * self.arena.group);
        let (program, slots) =
            Pointwise::new(self.isa, &mut self.arena, &form.program, (&inputs, &[]), [block, points]);
        self.actions.push(Action::Pointwise(program, points));
        finish(self, &form.output.basis, &slots);
    }

    /// Takes an input to the points, and returns the place and the length of each slot.
    fn forward(
        &mut self,
        basis: &Basis,
        input: usize,
        in_place: impl Fn(usize) -> Option<Location>,
    ) -> Vec<(Location, usize)> {
        let (shapes, blocks) = (basis.shapes(), basis.blocks.len());
        let mut places: Vec<Option<Location>> = vec![None; shapes.len()];
        let mut load = |plan: &mut Self, cube: usize, made: Option<Location>| {
            *places[cube].get_or_insert_with(|| {
                made.or_else(|| in_place(cube)).unwrap_or_else(|| {
                    let place = plan.arena.take(volume(shapes[cube]));
                    plan.actions.push(Action::Load(input, numbers(basis, cube), place));
                    place
                })
            })
        };
        for (k, sweep) in basis.sweeps.iter().enumerate() {
            let from = load(self, sweep.source, None);
            let to = self.arena.take(volume(shapes[blocks + k]));
            load(self, blocks + k, Some(to));
            self.sweep(&sweep.matrix, sweep.axis, shapes[sweep.source], [from, to], false);
            if !basis.slots.contains(&sweep.source)
                && basis.sweeps[k + 1..].iter().all(|later| later.source != sweep.source)
            {
                self.arena.free(from);
            }
        }
        basis.slots.iter().map(|&slot| (load(self, slot, None), volume(shapes[slot]))).collect()
    }

    /// Takes the `slots` of the output back to these blocks, and stores them.
    fn backward(&mut self, basis: &Basis, slots: &[Location], wanted: Range<usize>) {
        let (shapes, blocks) = (basis.shapes(), basis.blocks.len());
        let (mut places, mut roots) = (vec![None; shapes.len()], (0..blocks).collect::<Vec<_>>());
        basis.slots.iter().zip(slots).for_each(|(&slot, &place)| places[slot] = Some(place));
        basis.sweeps.iter().for_each(|sweep| roots.push(roots[sweep.source]));
        for block in wanted {
            for (k, sweep) in basis.sweeps.iter().enumerate().rev().filter(|(_, sweep)| roots[sweep.source] == block) {
                let (Some(from), add) = (places[blocks + k], places[sweep.source].is_some()) else { continue };
                let to = *places[sweep.source].get_or_insert_with(|| self.arena.take(volume(shapes[sweep.source])));
                self.sweep(&sweep.matrix.transposed(), sweep.axis, shapes[blocks + k], [from, to], add);
                self.arena.free(from);
            }
            let place = places[block].unwrap_or_else(|| {
                let place = self.arena.take(volume(shapes[block]));
                self.actions.push(Action::Zero(place, volume(shapes[block])));
                place
            });
            self.actions.push(Action::Store(numbers(basis, block), place));
            self.arena.free(place);
        }
    }

    fn sweep(&mut self, matrix: &Matrix, axis: usize, shape: Extents, places: [Location; 2], add: bool) {
        let [inner, outer] = [&shape[..axis], &shape[axis + 1..]].map(|part| part.iter().product::<usize>());
        let is_small = matrix.rows().max(matrix.columns()) <= MAX_POINTS;
        let symmetry = is_small.then(|| symmetry(matrix)).flatten();
        if let (Some(symmetry), Ok(inner), Ok(outer), false) =
            (symmetry, inner.try_into(), outer.try_into(), self.fallback)
        {
            if let Some(sweep) = Sweep::new(self.isa, line_matrix(matrix), [inner, outer], places, add) {
                return self.actions.push(Action::Sweep(sweep));
            }
            self.lacks_kernel |= matches!(symmetry, Symmetry::Even | Symmetry::Odd);
        }
        let lines = |place, len: usize| Lines {
            place,
            starts: (0..inner * outer).map(|line| line / inner * inner * len + line % inner).collect(),
            batch_step: inner * len * outer,
            numbers: (0..len).map(|number| number * inner).collect(),
        };
        self.product(matrix, [lines(places[0], matrix.columns()), lines(places[1], matrix.rows())], add);
    }
}

/// Returns where a block of an input is, if kernels can read it where it lies.
fn place(form: &Form, input: usize, block: usize, lanes: usize) -> Option<Location> {
    let (operand, buffer) = (&form.inputs[input], FIRST_INPUT + input);
    let (offset, stride) = (operand.basis.offset(block), operand.basis.size() / parts(operand));
    let offset = offset / stride * spacing(stride, form.cells.div_ceil(lanes)) + offset % stride;
    matches!(operand.layout, Layout::Interleaved | Layout::Stored).then_some(Location { buffer, offset, stride })
}

fn numbers(basis: &Basis, block: usize) -> Range<usize> {
    basis.offset(block)..basis.offset(block + 1)
}

fn line_matrix<T: Number>(matrix: &Matrix) -> LineMatrix<T> {
    LineMatrix::new(matrix.rows(), matrix.entries(), symmetry(matrix).unwrap_or(Symmetry::Even))
}

fn symmetry(matrix: &Matrix) -> Option<Symmetry> {
    match matrix.parity() {
        Some(Parity::Even) => Some(Symmetry::Even),
        Some(Parity::Odd) => Some(Symmetry::Odd),
        None if matrix.has_split_rows() => Some(Symmetry::SplitRows),
        None => matrix.transposed().has_split_rows().then_some(Symmetry::SplitColumns),
    }
}
