//! The expression graph: coefficients, geometry, pointwise physics and vector updates are all built from it.
//!
//! An [`Expr`] is a handle into a [`Graph`], which shares equal nodes and folds constants. A [`Program`] is a part cut
//! out of a graph, which a backend prints as C or evaluates over blocks of points.

mod arithmetic;
mod complex;
mod derivative;
mod graph;
mod op;
mod parse;
mod program;
mod value;

pub use complex::complex_parts;
pub use derivative::{gradient, tangents};
pub use graph::{Expr, Graph, common_factors, frontier, reaches, scaled};
pub use op::Op;
pub use parse::{MAX_NESTING, Names, parse, parse_with};
pub use program::{Node, Program, substitute};
pub use value::{Value, describe};

/// Returns the sum of the products of two lists.
pub fn dot<'g>(a: &[Expr<'g>], b: &[Expr<'g>]) -> Expr<'g> {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}
