//! The small dense matrices that act along one direction of a cell.

use std::ops::Index;
use std::sync::Arc;

/// How a matrix changes when its rows and columns are both reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parity {
    /// It stays the same, as values at symmetric points do.
    Even,
    /// It changes sign, as derivatives do.
    Odd,
}

/// An immutable row-major matrix that is cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    entries: Arc<[f64]>,
}

impl Matrix {
    /// Makes the matrix with `entry(row, column)` in each place.
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        Self { rows, columns, entries: (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect() }
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Returns the number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Returns the entries, row by row.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// Returns the transpose.
    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    /// Returns the entrywise product.
    pub fn hadamard(&self, other: &Self) -> Self {
        Self::from_fn(self.rows, self.columns, |i, j| self[(i, j)] * other[(i, j)])
    }

    /// Says whether this is exactly the identity.
    pub fn is_identity(&self) -> bool {
        *self == Self::from_fn(self.rows, self.rows, |i, j| f64::from(i == j))
    }

    /// Returns the parity, if the matrix has one to within rounding.
    pub fn parity(&self) -> Option<Parity> {
        let noise = 1e-13 * self.entries.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let mirrored = || self.entries.iter().zip(self.entries.iter().rev());
        let has_sign = |sign: f64| mirrored().all(|(a, b)| (a - sign * b).abs() <= noise);
        if has_sign(1.0) { Some(Parity::Even) } else { has_sign(-1.0).then_some(Parity::Odd) }
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.columns + column]
    }
}
