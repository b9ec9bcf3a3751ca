//! The second derivative of a bilinear integrand, by blocks.

use crate::symbolic::FunctionShape;
use sumfact_core::expr::{Expr, dot};

/// The matrix H of an integrand vᵀ H u, where u and v are each a function's value and then its derivative.
pub(crate) struct Hessian<'g> {
    pub trial: FunctionShape,
    pub test: FunctionShape,
    /// Row by row, with a row for each number of the test function.
    pub entries: Vec<Expr<'g>>,
}

/// A part of a [`Hessian`], by what it couples.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Block {
    /// Values with values, as c in c u v.
    Values,
    /// Derivatives with derivatives, as K in (K ∇u)·∇v.
    Derivatives,
    /// A value with a derivative, either way round, as b in (b·∇u) v.
    FirstOrder,
}

impl<'g> Hessian<'g> {
    pub fn zero(trial: FunctionShape, test: FunctionShape) -> Self {
        Self { trial, test, entries: vec![Expr::default(); test.len() * trial.len()] }
    }

    /// Returns the places of a block among the entries, row by row.
    fn places(&self, block: Block) -> impl Iterator<Item = usize> + use<> {
        let (width, rows, values) = (self.trial.len(), self.test.components, self.trial.components);
        (0..self.test.len()).flat_map(move |row| {
            let columns = match (block, row < rows) {
                (Block::Values, true) | (Block::FirstOrder, false) => 0..values,
                (Block::Derivatives, false) | (Block::FirstOrder, true) => values..width,
                _ => 0..0,
            };
            columns.map(move |column| row * width + column)
        })
    }

    /// Returns the entries of a block, row by row.
    pub fn block(&self, block: Block) -> Vec<Expr<'g>> {
        self.places(block).map(|at| self.entries[at]).collect()
    }

    /// Replaces the entries of a block.
    pub fn with(mut self, block: Block, entries: impl IntoIterator<Item = Expr<'g>>) -> Self {
        self.places(block).zip(entries).for_each(|(at, entry)| self.entries[at] = entry);
        self
    }

    /// Says whether a block is other than zero.
    pub fn has(&self, block: Block) -> bool {
        self.places(block).any(|at| self.entries[at].constant() != Some(0.0))
    }

    /// Says whether H equals its transpose.
    pub fn is_symmetric(&self) -> bool {
        let (h, n) = (&self.entries, self.trial.len());
        self.trial == self.test && (0..n * n).all(|at| h[at].same(h[at % n * n + at / n]))
    }

    /// Returns the square block of values or of derivatives for one copy of a scalar space, unless it couples the
    /// copies or differs between them. A vector element counts as one copy.
    pub fn per_copy(&self, block: Block) -> Option<Vec<Expr<'g>>> {
        let all = self.block(block);
        let width = all.len().isqrt();
        let n = width / if self.trial.is_componentwise() { self.trial.components } else { 1 };
        let expected = |i, j| if i / n == j / n { all[i % n * width + j % n] } else { Expr::default() };
        let repeats = (0..all.len()).all(|at| all[at].same(expected(at / width, at % width)));
        repeats.then(|| (0..n * n).map(|at| all[at / n * width + at % n]).collect())
    }

    /// Returns c if a square block is c times the identity.
    pub fn as_scalar(&self, block: Block) -> Option<Expr<'g>> {
        let k = self.block(block);
        let expected = |at: usize| if at.is_multiple_of(k.len().isqrt() + 1) { k[0] } else { Expr::default() };
        (0..k.len()).all(|at| k[at].same(expected(at))).then_some(k[0])
    }
}

/// Returns H u, for a matrix that is given row by row.
pub(crate) fn product<'g>(matrix: &[Expr<'g>], u: &[Expr<'g>]) -> Vec<Expr<'g>> {
    matrix.chunks(u.len()).map(|row| dot(row, u)).collect()
}
