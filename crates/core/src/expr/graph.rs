//! The graph under construction, and handles into it.

use super::{Node, Op};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

/// A growing list of nodes, each after its arguments and none twice.
#[derive(Default)]
pub struct Graph {
    nodes: RefCell<Vec<Node>>,
    ids: RefCell<HashMap<Node, usize>>,
}

/// A number that is not known yet, such as a coordinate at a quadrature point.
///
/// Arithmetic on it records the formula, which then runs on whichever device is in use. It mixes freely with `f64`.
#[derive(Clone, Copy)]
pub struct Expr<'g>(pub(super) Handle<'g>);

#[derive(Clone, Copy)]
pub(super) enum Handle<'g> {
    Constant(f64),
    Node(&'g Graph, usize),
}

impl Graph {
    /// Returns a new independent variable.
    pub fn variable(&self) -> Expr<'_> {
        let id = self.nodes.borrow().len();
        Expr(Handle::Node(self, self.intern(Node::Input(id))))
    }

    /// Returns `count` new independent variables.
    pub fn variables(&self, count: usize) -> Vec<Expr<'_>> {
        (0..count).map(|_| self.variable()).collect()
    }

    fn intern(&self, node: Node) -> usize {
        *self.ids.borrow_mut().entry(node).or_insert_with(|| {
            let mut nodes = self.nodes.borrow_mut();
            nodes.push(node);
            nodes.len() - 1
        })
    }

    /// Returns the number of an expression's node: a handle that does not borrow the graph.
    pub fn id(&self, expr: Expr<'_>) -> usize {
        match expr.0 {
            Handle::Constant(value) => self.intern(Node::Constant(value.to_bits())),
            Handle::Node(_, id) => id,
        }
    }

    /// Says whether a node takes a part or the conjugate of a number.
    pub fn takes_parts(&self) -> bool {
        self.nodes.borrow().iter().any(|node| matches!(node, Node::Apply(Op::Real | Op::Imag | Op::Conj, _)))
    }

    pub(super) fn node(&self, id: usize) -> Node {
        self.nodes.borrow()[id]
    }

    /// Returns the expression that has an [`id`](Self::id) in this graph.
    pub fn expr(&self, id: usize) -> Expr<'_> {
        match self.node(id) {
            Node::Constant(bits) => f64::from_bits(bits).into(),
            _ => Expr(Handle::Node(self, id)),
        }
    }

    /// Marks the nodes of `exprs`.
    pub(super) fn marks(&self, exprs: &[Expr<'_>]) -> Vec<bool> {
        let ids: Vec<_> = exprs.iter().map(|&expr| self.id(expr)).collect();
        let mut marks = vec![false; self.nodes.borrow().len()];
        ids.into_iter().for_each(|id| marks[id] = true);
        marks
    }

    /// Marks `variables` and the nodes that depend on them.
    pub(super) fn above(&self, variables: &[Expr<'_>]) -> Vec<bool> {
        let mut marks = self.marks(variables);
        for (id, node) in self.nodes.borrow().iter().enumerate() {
            marks[id] |= node.arguments().iter().any(|&argument| marks[argument]);
        }
        marks
    }

    /// Marks `outputs` and the nodes that they need, without looking below those that `stop`.
    pub(super) fn below(&self, outputs: &[Expr<'_>], stop: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut marks = self.marks(outputs);
        for (id, node) in self.nodes.borrow().iter().enumerate().rev() {
            if marks[id] && !stop(id) {
                node.arguments().iter().for_each(|&argument| marks[argument] = true);
            }
        }
        marks
    }
}

/// Returns the graph of the first of `exprs` that is not a constant.
pub(super) fn graph_of<'g>(exprs: &[Expr<'g>]) -> Option<&'g Graph> {
    exprs.iter().find_map(|expr| match expr.0 {
        Handle::Node(graph, _) => Some(graph),
        Handle::Constant(_) => None,
    })
}

/// Says, for each of `inputs`, whether `outputs` need it when all of `inputs` are given.
pub fn reaches(outputs: &[Expr<'_>], inputs: &[Expr<'_>]) -> Vec<bool> {
    let Some(graph) = graph_of(outputs) else { return vec![false; inputs.len()] };
    let given = graph.marks(inputs);
    let needed = graph.below(outputs, |id| given.get(id) == Some(&true));
    inputs.iter().map(|&input| input.constant().is_none() && needed[graph.id(input)]).collect()
}

/// Returns the largest parts of `outputs` that do not depend on `variables`: what could be computed once and stored.
pub fn frontier<'g>(outputs: &[Expr<'g>], variables: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let Some(graph) = graph_of(outputs) else { return Vec::new() };
    let varies = graph.above(variables);
    let fixed = |id| varies.get(id) != Some(&true);
    let needed = graph.below(outputs, fixed);
    let parts = (0..needed.len()).filter(|&id| needed[id] && fixed(id)).map(|id| graph.expr(id));
    parts.filter(|part| part.constant().is_none()).collect()
}

/// Returns the factors that several products all have, and what is left of each.
pub fn common_factors<'g>(exprs: &[Expr<'g>]) -> (Vec<Expr<'g>>, Vec<Expr<'g>>) {
    let divide = |factor: Expr<'g>| {
        let rest = |expr: &Expr<'g>| match expr.factors()? {
            [a, b] if a.same(factor) => Some(b),
            [a, b] => b.same(factor).then_some(a),
        };
        Some((factor, exprs.iter().map(rest).collect::<Option<Vec<_>>>()?))
    };
    let candidates = exprs.first().filter(|_| exprs.len() > 1).and_then(|first| first.factors());
    let Some((factor, rest)) = candidates.into_iter().flatten().find_map(divide) else {
        return (Vec::new(), exprs.to_vec());
    };
    let (mut factors, rest) = common_factors(&rest);
    factors.push(factor);
    (factors, rest)
}

/// Returns `exprs` times a `factor`. If they are sums of products with a few coefficients that do not depend on
/// `variables`, as a stress is with λ and μ, those take the factor.
pub fn scaled<'g>(exprs: &[Expr<'g>], factor: Expr<'g>, variables: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let plain = || exprs.iter().map(|&expr| expr * factor).collect();
    let Some(graph) = graph_of(exprs) else { return plain() };
    let varies = graph.above(variables);
    let moves = |id: usize| varies.get(id) == Some(&true);
    let is_sum = |id| moves(id) && matches!(graph.node(id), Node::Apply(Op::Add | Op::Sub | Op::Neg, _));
    let needed = graph.below(exprs, |id| !is_sum(id));
    let (mut images, mut multiplied) = (vec![Expr::default(); needed.len()], BTreeSet::new());
    for id in (0..needed.len()).filter(|&id| needed[id]) {
        let mut times_factor = |id: usize| {
            multiplied.insert(id);
            graph.expr(id) * factor
        };
        images[id] = match graph.node(id) {
            Node::Apply(op, ids) if is_sum(id) => op.apply(&ids.map(|id| images[id])[..op.arity()]),
            Node::Apply(Op::Mul, [a, b, _]) if moves(a) && !moves(b) => graph.expr(a) * times_factor(b),
            Node::Apply(Op::Mul, [a, b, _]) if moves(b) && !moves(a) => graph.expr(b) * times_factor(a),
            _ => times_factor(id),
        };
    }
    let ids = Vec::from_iter(exprs.iter().map(|&expr| graph.id(expr)));
    if multiplied.len() < BTreeSet::from_iter(&ids).len() {
        ids.iter().map(|&id| images[id]).collect()
    } else {
        plain()
    }
}

impl<'g> Expr<'g> {
    /// Returns the value, if it is known already. It is internal, since it shows how far formulas are simplified.
    #[doc(hidden)]
    pub fn constant(self) -> Option<f64> {
        match self.0 {
            Handle::Constant(value) => Some(value),
            Handle::Node(..) => None,
        }
    }

    /// Says whether two expressions are the same formula. It is internal for the same reason.
    #[doc(hidden)]
    pub fn same(self, other: Self) -> bool {
        match (self.0, other.0) {
            (Handle::Constant(a), Handle::Constant(b)) => a == b,
            (Handle::Node(_, a), Handle::Node(_, b)) => a == b,
            _ => false,
        }
    }

    /// Returns `a` and `b` if this is `a·b`.
    fn factors(self) -> Option<[Self; 2]> {
        let Handle::Node(graph, id) = self.0 else { return None };
        if let Node::Apply(Op::Mul, [a, b, _]) = graph.node(id) { Some([a, b].map(|id| graph.expr(id))) } else { None }
    }

    /// Returns `a` if this is `−a`.
    fn negation(self) -> Option<Self> {
        let Handle::Node(graph, id) = self.0 else { return None };
        if let Node::Apply(Op::Neg, [a, ..]) = graph.node(id) { Some(graph.expr(a)) } else { None }
    }
}

impl Op {
    /// Applies the operation to expressions, as many as its arity.
    pub fn apply<'g>(self, arguments: &[Expr<'g>]) -> Expr<'g> {
        let padded: [_; 3] = std::array::from_fn(|k| arguments.get(k).copied().unwrap_or_default());
        let Some(graph) = graph_of(arguments) else {
            return self.evaluate(padded.map(|argument| argument.constant().unwrap_or_default())).into();
        };
        self.simplified(padded).unwrap_or_else(|| {
            let mut ids = [0; 3];
            ids.iter_mut().zip(arguments).for_each(|(id, &argument)| *id = graph.id(argument));
            if matches!(self, Self::Add | Self::Mul) {
                ids[..2].sort_unstable();
            }
            Expr(Handle::Node(graph, graph.intern(Node::Apply(self, ids))))
        })
    }

    /// Drops zeros and ones, moves signs outward until a sum absorbs them, and multiplies small powers out.
    fn simplified(self, [a, b, c]: [Expr<'_>; 3]) -> Option<Expr<'_>> {
        Some(match (self, a.constant(), b.constant()) {
            (Self::Add, Some(0.0), _) | (Self::Mul, Some(1.0), _) => b,
            (Self::Add | Self::Sub, _, Some(0.0)) | (Self::Mul | Self::Div | Self::Pow, _, Some(1.0)) => a,
            (Self::Mul, Some(0.0), _) | (Self::Mul, _, Some(0.0)) => 0.0.into(),
            (Self::Sub, Some(0.0), _) | (Self::Mul, Some(-1.0), _) => -b,
            (Self::Mul, _, Some(-1.0)) => -a,
            (Self::Pow, _, Some(0.5)) => a.sqrt(),
            (Self::Pow, _, Some(n)) if n.fract() == 0.0 && n.abs() <= 16.0 => {
                let power = std::iter::repeat_n(a, n.abs() as usize).fold(Expr::from(1.0), |power, a| power * a);
                if n < 0.0 { 1.0 / power } else { power }
            }
            (Self::Select, Some(0.0), _) => c,
            (Self::Select, condition, _) if condition.is_some() || b.same(c) => b,
            _ => match (self, a.negation(), b.negation()) {
                (Self::Neg, Some(a), _) => a,
                (Self::Add, _, Some(b)) => a - b,
                (Self::Add, Some(a), _) => b - a,
                (Self::Sub, _, Some(b)) => a + b,
                (Self::Mul, Some(a), _) => -(a * b),
                (Self::Mul, _, Some(b)) => -(a * b),
                _ => return None,
            },
        })
    }
}
