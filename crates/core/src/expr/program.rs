//! A formula as a list of steps, which no longer depends on the graph that it was built in.

use super::graph::graph_of;
use super::{Expr, Graph, Op, frontier};
use std::collections::HashMap;

/// One step of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// An `f64`, by its bits.
    Constant(u64),
    /// The input with this number.
    Input(usize),
    /// An operation on earlier nodes.
    Apply(Op, [usize; 3]),
}

impl Node {
    /// Returns the earlier nodes that this one reads.
    pub fn arguments(&self) -> &[usize] {
        match self {
            Self::Apply(op, arguments) => &arguments[..op.arity()],
            _ => &[],
        }
    }
}

/// A straight-line function in which every node is needed. An input that is not needed has no node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// The number of inputs.
    pub inputs: usize,
    /// The steps, each after its arguments.
    pub nodes: Vec<Node>,
    /// The node of each output: any kind of node, and possibly the same one for several.
    pub outputs: Vec<usize>,
}

/// Returns `outputs` with each of the `old` expressions in them replaced by its `new` one.
pub fn substitute<'g>(outputs: &[Expr<'g>], old: &[Expr<'g>], new: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let kept = frontier(outputs, old);
    Program::new(&[old, &kept].concat(), outputs).call(&[new, &kept].concat())
}

impl Program {
    /// Cuts out what computes `outputs` from `inputs`, which need not be variables.
    ///
    /// # Panics
    /// If the outputs need a variable other than through the inputs.
    pub fn new(inputs: &[Expr<'_>], outputs: &[Expr<'_>]) -> Self {
        let spare = Graph::default();
        let graph = graph_of(outputs).unwrap_or(&spare);
        let given = inputs.iter().enumerate().rev().filter(|(_, input)| input.constant().is_none());
        let numbers: HashMap<_, _> = match graph_of(outputs) {
            Some(_) => given.map(|(number, &input)| (graph.id(input), number)).collect(),
            None => HashMap::new(),
        };
        let needed = graph.below(outputs, |id| numbers.contains_key(&id));
        let (mut nodes, mut places) = (Vec::new(), vec![0; needed.len()]);
        for id in (0..needed.len()).filter(|&id| needed[id]) {
            places[id] = nodes.len();
            nodes.push(match (numbers.get(&id), graph.node(id)) {
                (Some(&number), _) => Node::Input(number),
                (None, Node::Apply(op, arguments)) => Node::Apply(op, arguments.map(|argument| places[argument])),
                (None, constant @ Node::Constant(_)) => constant,
                (None, Node::Input(_)) => panic!("a program's outputs need a variable that is not among its inputs"),
            });
        }
        Self { inputs: inputs.len(), nodes, outputs: outputs.iter().map(|&output| places[graph.id(output)]).collect() }
    }

    /// Records what `function` does to `inputs` variables.
    pub fn trace(inputs: usize, function: impl for<'g> FnOnce(&[Expr<'g>]) -> Vec<Expr<'g>>) -> Self {
        let graph = Graph::default();
        let inputs = graph.variables(inputs);
        Self::new(&inputs, &function(&inputs))
    }

    /// Replays the program on expressions.
    pub fn call<'g>(&self, inputs: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let mut values: Vec<Expr<'g>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Constant(bits) => f64::from_bits(bits).into(),
                Node::Input(number) => inputs[number],
                Node::Apply(op, arguments) => op.apply(&arguments.map(|id| values[id])[..op.arity()]),
            });
        }
        self.outputs.iter().map(|&id| values[id]).collect()
    }

    /// Runs the program at one point, slowly.
    pub fn evaluate(&self, inputs: &[f64]) -> Vec<f64> {
        let inputs: Vec<_> = inputs.iter().map(|&value| value.into()).collect();
        self.call(&inputs).into_iter().filter_map(Expr::constant).collect()
    }

    /// Says whether an input is needed.
    pub fn reads(&self, input: usize) -> bool {
        self.nodes.contains(&Node::Input(input))
    }
}

#[test]
fn a_substituted_product_gives_up_the_factors_that_all_entries_share() {
    let graph = Graph::default();
    let x = graph.variables(4);
    let (old, new) = ([x[0] + x[1], x[0] - x[1]], [x[0] * x[2], x[1] * x[2]]);
    let (factors, rest) = super::common_factors(&substitute(&old.map(|it| it * x[3].exp()), &old, &new));
    assert!(factors.len() == 2 && (factors[0] * factors[1]).same(x[2] * x[3].exp()));
    assert!(rest[0].same(x[0]) && rest[1].same(x[1]));
    assert!(super::common_factors(&[new[0], old[0]]).0.is_empty());
}

#[test]
fn a_factor_joins_the_coefficients_if_they_are_fewer_than_the_results() {
    let graph = Graph::default();
    let x = graph.variables(5);
    let (u, mu, factor) = (&x[..3], x[3], x[4]);
    let stress = Vec::from_iter(u.iter().map(|&strain| mu * strain - 1.5 * (u[0] + u[1] + u[2])));
    let results = super::scaled(&stress, factor, u);
    let known = frontier(&results, u);
    assert!(known.len() == 2 && [mu * factor, 1.5 * factor].iter().all(|it| known.iter().any(|part| part.same(*it))));
    assert_eq!(Program::new(&x, &results).evaluate(&[1.0, 2.0, 3.0, 4.0, 0.5]), [-2.5, -0.5, 1.5]);
    assert!(super::scaled(&stress[..2], factor, u)[0].same(stress[0] * factor));
}
