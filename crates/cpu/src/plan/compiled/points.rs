//! Cuts the pointwise program into steps.
//!
//! Each node is computed only along the axes on which it depends. A column of the Jacobian of a trilinear cell thus
//! takes Q² operations and not Q³, and what is the same throughout a cell takes one. A function that has no instruction
//! ends a *round* of steps, since the interpreter applies it to a whole cube between two kernels.

use super::steps::{Home, Step, Steps};
use std::collections::BTreeMap;
use sumfact_core::expr::{Node, Op};
use sumfact_core::form::Extents;
use sumfact_jit::KernelBuilder;

/// Some nodes of the program, at each point of a shape.
#[derive(Default)]
pub(super) struct PointStep {
    pub shape: Extents,
    pub nodes: Vec<usize>,
    /// The cube of each node that another step supplies.
    pub inputs: BTreeMap<usize, usize>,
    /// The nodes that are written, each with a cube.
    pub outputs: Vec<(usize, usize)>,
}

/// The steps of a program, each after those that it reads.
pub(super) struct Rounds {
    /// All rounds but the last, and the calls that the last needs.
    pub early: Vec<Step>,
    /// The last round. Its last step has all the points, and writes the outputs.
    pub last: Vec<PointStep>,
}

impl Steps<'_> {
    /// Returns the steps from the cube of each input of the program to that of each output.
    pub(super) fn rounds(&mut self, inputs: &[usize], outputs: &[usize]) -> Rounds {
        let (nodes, points) = (&self.form.program.nodes, self.form.points);
        let is_call = |id: usize| matches!(nodes[id], Node::Apply(op, _) if !KernelBuilder::supports(op));
        // For each node: the axes that it depends on, as bits, and the first round that can have it.
        let (mut axes, mut earliest) = (Vec::<usize>::new(), Vec::<usize>::new());
        let bits = |shape: Extents| (0..3).map(|axis| usize::from(shape[axis] > 1) << axis).sum::<usize>();
        for (id, node) in nodes.iter().enumerate() {
            let own = if let Node::Input(k) = *node { bits(self.cubes[inputs[k]].shape) } else { 0 };
            axes.push(node.arguments().iter().fold(own, |bits, &argument| bits | axes[argument]));
            earliest
                .push(node.arguments().iter().map(|&it| earliest[it]).max().unwrap_or(0) + usize::from(is_call(id)));
        }
        // A product on a plane that only a sum on all the points reads is free there, as part of a multiply-add.
        let mut readers = vec![0; nodes.len()];
        nodes.iter().flat_map(Node::arguments).chain(&self.form.program.outputs).for_each(|&it| readers[it] += 1);
        for (id, node) in nodes.iter().enumerate().filter(|it| matches!(it.1, Node::Apply(Op::Add | Op::Sub, _))) {
            let is_product = |&&k: &&usize| readers[k] == 1 && matches!(nodes[k], Node::Apply(Op::Mul, _));
            if let Some(&product) = node.arguments().iter().filter(is_product).find(|&&k| axes[k].count_ones() == 2) {
                axes[product] = axes[id];
            }
        }
        // Calls come as early as they can and the rest as late, so that few values outlast a round.
        let last = earliest.iter().copied().max().unwrap_or(0);
        let mut rounds = vec![last; nodes.len()];
        for (id, node) in nodes.iter().enumerate().rev() {
            let round = if is_call(id) { earliest[id] - 1 } else { rounds[id] };
            node.arguments().iter().for_each(|&argument| rounds[argument] = rounds[argument].min(round));
        }

        let shape = |bits: usize| [0, 1, 2].map(|axis| if bits >> axis & 1 == 1 { points[axis] } else { 1 });
        let mut parts =
            Parts { steps: BTreeMap::new(), owners: vec![None; nodes.len()], cubes: vec![None; nodes.len()] };
        let mut calls = Vec::from_iter((0..=last).map(|_| Vec::new()));
        for (id, node) in nodes.iter().enumerate() {
            match *node {
                Node::Constant(_) => {}
                Node::Input(k) => parts.cubes[id] = Some(inputs[k]),
                Node::Apply(op, _) if is_call(id) => {
                    let (key, mut arguments) = ((earliest[id] - 1, axes[id]), Vec::new());
                    for &argument in node.arguments() {
                        arguments.push(self.cube(shape(axes[id]), Home::Dense));
                        parts
                            .supply(self, key, argument)
                            .outputs
                            .extend(arguments.last().map(|&cube| (argument, cube)));
                    }
                    let to = *parts.cubes[id].insert(self.cube(shape(axes[id]), Home::Dense));
                    calls[key.0].push(Step::Call { op, arguments, to });
                }
                Node::Apply(..) => {
                    let key = *parts.owners[id].insert((rounds[id], axes[id]));
                    node.arguments().iter().for_each(|&argument| _ = parts.supply(self, key, argument));
                    parts.steps.entry(key).or_default().nodes.push(id);
                }
            }
        }
        for (&id, &cube) in self.form.program.outputs.iter().zip(outputs) {
            parts.supply(self, (last, bits(points)), id).outputs.push((id, cube));
        }

        let mut by_round = Vec::from_iter((0..=last).map(|_| Vec::new()));
        for ((round, bits), step) in parts.steps {
            by_round[round].push(PointStep { shape: shape(bits), ..step });
        }
        let last = by_round.pop().unwrap_or_default();
        let early =
            by_round.into_iter().zip(calls).flat_map(|(steps, calls)| steps.into_iter().map(Step::Points).chain(calls));
        Rounds { early: early.collect(), last }
    }
}

/// A round, and some axes as bits. Steps can run in the order of these keys.
type Key = (usize, usize);

/// The steps that are being filled.
struct Parts {
    steps: BTreeMap<Key, PointStep>,
    /// For each node, the step that computes it, and the cube that has it.
    owners: Vec<Option<Key>>,
    cubes: Vec<Option<usize>>,
}

impl Parts {
    /// Makes a node known to a step, and returns that step.
    fn supply(&mut self, steps: &mut Steps<'_>, key: Key, id: usize) -> &mut PointStep {
        if let (Some(owner), None) = (self.owners[id].filter(|&owner| owner != key), self.cubes[id]) {
            let shape = [0, 1, 2].map(|axis| if owner.1 >> axis & 1 == 1 { steps.form.points[axis] } else { 1 });
            let cube = *self.cubes[id].insert(steps.cube(shape, Home::Temporary));
            self.steps.entry(owner).or_default().outputs.push((id, cube));
        }
        let step = self.steps.entry(key).or_default();
        step.inputs.extend(self.cubes[id].filter(|_| self.owners[id] != Some(key)).map(|cube| (id, cube)));
        step
    }
}
