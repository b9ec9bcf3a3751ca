//! The dense matrices that act along one direction of a cell.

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
#[derive(Clone, Debug)]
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

    /// Puts matrices with the same number of columns one below the other.
    pub fn stacked<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let entries = parts.iter().map(|part| part.entries()).collect::<Vec<_>>().concat().into();
        let (rows, columns) = (parts.iter().map(|part| part.rows).sum(), parts.first().map_or(0, |part| part.columns));
        assert!(parts.iter().all(|part| part.columns == columns), "stacked matrices are equally wide");
        Self { rows, columns, entries }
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
        let is_right = |(k, &entry): (usize, &f64)| entry == f64::from(k % (self.rows + 1) == 0);
        self.rows == self.columns && self.entries.iter().enumerate().all(is_right)
    }

    /// Returns the parity, if the matrix has one to within rounding.
    pub fn parity(&self) -> Option<Parity> {
        let noise = self.noise();
        let mirrored = || self.entries.iter().zip(self.entries.iter().rev());
        let has_sign = |sign: f64| mirrored().all(|(a, b)| (a - sign * b).abs() <= noise);
        if has_sign(1.0) { Some(Parity::Even) } else { has_sign(-1.0).then_some(Parity::Odd) }
    }

    /// Says whether the matrix is square and, to within rounding, each of its first ⌈n/2⌉ rows stays the same when it
    /// is reversed and each other row changes sign. So it is with the sorted eigenvectors of a symmetric 1D problem.
    pub fn has_split_rows(&self) -> bool {
        let (n, noise) = (self.rows, self.noise());
        let sign = |i: usize| if 2 * i < n { 1.0 } else { -1.0 };
        let is_mirrored = |i, j| (self[(i, j)] - sign(i) * self[(i, n - 1 - j)]).abs() <= noise;
        n == self.columns && (0..n).all(|i| (0..n).all(|j| is_mirrored(i, j)))
    }

    fn noise(&self) -> f64 {
        1e-13 * self.entries.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()))
    }
}

impl PartialEq for Matrix {
    fn eq(&self, other: &Self) -> bool {
        (self.rows, self.columns) == (other.rows, other.columns)
            && (Arc::ptr_eq(&self.entries, &other.entries) || self.entries == other.entries)
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.columns + column]
    }
}
