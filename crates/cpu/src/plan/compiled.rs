//! The plan with machine code that is generated for one form.
//!
//! The form becomes a list of [`steps`], each a sweep or a part of the pointwise program. Neighbouring steps are
//! fused into [`passes`] over the batch, and each pass is one loop nest of a kernel.

mod line;
mod passes;
mod points;
mod steps;

use super::{Action, Plan, place};
use crate::Number;
use crate::access::chunks;
use crate::program::ProgramInput;
use steps::{Home, Steps};
use sumfact_core::expr::Node;
use sumfact_core::form::{Form, Layout, Operand, volume};
use sumfact_jit::KernelBuilder;
use sumfact_simd::Location;

/// The most entries, other than zeros, that the matrices of a form may have. Each is an instruction, and in a flat form
/// each runs only once for a batch: from some size on, a tiled product is faster than fetching them.
const MOST_ENTRIES: usize = 100_000;
const MOST_FLAT_ENTRIES: usize = 2000;
/// About how many vectors a group of batches loads, and the most batches in one. The gather, the kernel and the
/// scatter together outgrow the cache of decoded instructions, so each should run several times in a row.
const GROUP_VECTORS: usize = 1100;
const LARGEST_GROUP: usize = 32;

impl<T: Number> Plan<T> {
    /// Plans a whole form, or gives up if no code is generated or if it would be too large.
    pub(super) fn compiled(mut self, form: &Form, unit_input: bool) -> Option<Self> {
        let width = self.width?;
        let matrices = form.operands().flat_map(|operand| &operand.basis.sweeps).map(|sweep| &sweep.matrix);
        let entries = matrices.flat_map(|matrix| matrix.entries()).filter(|&&entry| entry != 0.0).count();
        (entries <= if form.is_flat() { MOST_FLAT_ENTRIES } else { MOST_ENTRIES }).then_some(())?;
        // Only what is loaded and stored is kept for each batch of a group, unless a call comes between two kernels.
        let is_call = |node: &Node| matches!(*node, Node::Apply(op, _) if !KernelBuilder::supports(op));
        let kept = if form.program.nodes.iter().any(is_call) { 2 * volume(form.points) } else { 1 };
        let moved = form.inputs.iter().filter(|it| matches!(it.layout, Layout::Indexed(_) | Layout::Contiguous));
        let kept = moved.chain([&form.output]).map(|it| it.basis.size()).fold(kept, usize::max);
        self.arena.group = (GROUP_VECTORS / kept).clamp(1, LARGEST_GROUP);

        let in_scratch = |Operand { basis, .. }: &Operand, whole: Location| {
            Vec::from_iter((0..basis.blocks.len()).map(|k| Home::Fixed(whole.plus(basis.offset(k)), basis.size())))
        };
        let (mut inputs, mut output) = (Vec::new(), None);
        for (number, operand @ Operand { basis, .. }) in form.inputs.iter().enumerate() {
            let in_place =
                |block| place(form, number, block, self.arena.lanes).filter(|_| !(unit_input && number == 0));
            let lying = (0..basis.blocks.len()).map(|block| in_place(block).map(|at| Home::Fixed(at, at.stride)));
            inputs.push(lying.collect::<Option<_>>().unwrap_or_else(|| {
                let whole = self.arena.take(basis.size());
                self.actions.extend((!basis.slots.is_empty()).then(|| Action::Load(number, 0..basis.size(), whole)));
                // The output can take this place, since no step writes a part of a block before all have read that part.
                output = output.or((basis.blocks == form.output.basis.blocks).then_some(whole));
                in_scratch(operand, whole)
            }));
        }
        let size = form.output.basis.size();
        let output = output.unwrap_or_else(|| self.arena.take(size));
        // The kernel also prefetches the numbers of the two global vectors that the next batch is the first to touch.
        let fresh = |operand: Option<&Operand>| match operand.map(|it| &it.layout) {
            Some(Layout::Indexed(prepared)) => chunks::<T>(prepared).map_or(0, |all| all.density()),
            _ => 0,
        };
        let ahead = [form.inputs.first().filter(|_| !unit_input), Some(&form.output)].map(fresh);
        let steps = Steps::of_form(form, inputs, self.parameters, in_scratch(&form.output, output));
        let actions = passes::compile(&steps, self.isa, width, &mut self.arena, Some(&ahead))?;
        self.actions.extend(actions.into_iter().chain([Action::Store(0..size, output)]));
        Some(Self { is_compiled: true, is_brief: form.points == [1; 3], ..self })
    }

    /// Plans only the program, given the slots of the input operands, and returns the places of its outputs.
    pub(super) fn compiled_program(&mut self, form: &Form, slots: &[ProgramInput]) -> Option<Vec<Location>> {
        let (width, program, points) = (self.width?, &form.program, volume(form.points));
        let slots = Vec::from_iter(slots.iter().map(|slot| match *slot {
            ProgramInput::Uniform(place, step) => ([1; 3], place, step),
            ProgramInput::Varying(at) => (form.points, at.place, at.batch_step),
        }));
        let results = Vec::from_iter(program.outputs.iter().map(|_| self.arena.take(points)));
        let inputs = slots.iter().map(|&(shape, place, step)| (shape, Home::Fixed(place, step)));
        let steps = Steps::of_program(form, inputs, self.parameters, results.iter().map(|&at| Home::Fixed(at, points)));
        let Some(actions) = passes::compile(&steps, self.isa, width, &mut self.arena, None) else {
            results.into_iter().for_each(|place| self.arena.free(place));
            return None;
        };
        self.actions.extend(actions);
        slots.into_iter().for_each(|(_, place, _)| self.arena.free(place));
        Some(results)
    }
}
