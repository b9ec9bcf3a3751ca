//! Reverse-mode differentiation.

use super::graph::graph_of;
use super::{Expr, Node, Op};

/// Returns the derivative of `of` with respect to each of `variables`, which count as independent of each other.
///
/// The result takes a small multiple of the operations of `of`, however many variables there are.
pub fn gradient<'g>(of: Expr<'g>, variables: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let Some(graph) = graph_of(&[of]) else { return vec![Expr::default(); variables.len()] };
    let (independent, varies) = (graph.marks(variables), graph.above(variables));
    let mut adjoints = vec![Expr::default(); varies.len()];
    adjoints[graph.id(of)] = 1.0.into();
    for id in (0..varies.len()).rev() {
        let (node, adjoint) = (graph.node(id), adjoints[id]);
        let Node::Apply(op, ids) = node else { continue };
        if independent[id] || adjoint.constant() == Some(0.0) {
            continue;
        }
        for (k, &argument) in node.arguments().iter().enumerate().filter(|&(_, &argument)| varies[argument]) {
            adjoints[argument] += pull_back(op, k, adjoint, ids.map(|id| graph.expr(id)), graph.expr(id));
        }
    }
    variables.iter().map(|&variable| adjoints[graph.id(variable)]).collect()
}

/// Returns `adjoint` times the derivative of `value = op(a, b, _)` with respect to argument `k`.
fn pull_back<'g>(op: Op, k: usize, adjoint: Expr<'g>, [a, b, _]: [Expr<'g>; 3], value: Expr<'g>) -> Expr<'g> {
    let first_where =
        |first: Expr<'g>, is_first| if is_first { first.select(adjoint, 0.0) } else { first.select(0.0, adjoint) };
    match (op, k) {
        (Op::Less | Op::LessEqual | Op::Equal | Op::Floor, _) | (Op::Select, 0) => 0.0.into(),
        (Op::Add, _) | (Op::Sub, 0) => adjoint,
        (Op::Neg | Op::Sub, _) => -adjoint,
        (Op::Mul, 0) => adjoint * b,
        (Op::Mul, _) => adjoint * a,
        (Op::Div, 0) => adjoint / b,
        (Op::Div, _) => -(adjoint * (value / b)),
        (Op::Select, _) => first_where(a, k == 1),
        (Op::Min, _) => first_where(a.at_most(b), k == 0),
        (Op::Max, _) => first_where(b.at_most(a), k == 0),
        (Op::Pow, 0) => adjoint * (b * a.pow(b - 1.0)),
        (Op::Pow, _) => adjoint * (value * a.ln()),
        (Op::Atan2, 0) => adjoint * (b / (a * a + b * b)),
        (Op::Atan2, _) => -(adjoint * (a / (a * a + b * b))),
        (Op::Abs, _) => a.less(0.0).select(-adjoint, adjoint),
        (Op::Sqrt, _) => adjoint * (0.5 / value),
        (Op::Exp, _) => adjoint * value,
        (Op::Log, _) => adjoint * (1.0 / a),
        (Op::Sin, _) => adjoint * a.cos(),
        (Op::Cos, _) => -(adjoint * a.sin()),
        (Op::Tan, _) => adjoint * (1.0 + value * value),
        (Op::Asin, _) => adjoint / (1.0 - a * a).sqrt(),
        (Op::Acos, _) => -(adjoint / (1.0 - a * a).sqrt()),
        (Op::Atan, _) => adjoint / (1.0 + a * a),
        (Op::Sinh, _) => adjoint * a.cosh(),
        (Op::Cosh, _) => adjoint * a.sinh(),
        (Op::Tanh, _) => adjoint * (1.0 - value * value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::{Graph, Program};

    #[test]
    fn every_operation_differentiates_like_a_finite_difference() {
        for &op in Op::ALL {
            let graph = Graph::default();
            let x = graph.variables(3);
            let slopes = Program::new(&x, &gradient(op.apply(&x[..op.arity()]), &x));
            for at in [[0.3, 0.7, -0.2], [0.6, -0.4, 0.9]] {
                for (k, slope) in slopes.evaluate(&at).into_iter().enumerate() {
                    let moved = |h: f64| op.evaluate(std::array::from_fn(|i| at[i] + h * f64::from(i == k)));
                    let expected = (moved(1e-6) - moved(-1e-6)) / 2e-6;
                    assert!((slope - expected).abs() < 1e-8, "{op:?}, argument {k}: {slope} against {expected}");
                }
            }
        }
    }
}
