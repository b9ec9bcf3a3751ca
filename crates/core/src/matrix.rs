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

    /// Returns this matrix times `right`. Its own zeros cost nothing.
    pub fn times(&self, right: &Self) -> Self {
        let mut entries = vec![0.0; self.rows * right.columns];
        for (sums, row) in entries.chunks_mut(right.columns).zip(self.entries.chunks(self.columns)) {
            row.iter().zip(right.entries.chunks(right.columns)).for_each(|(&factor, row)| add(sums, factor, row));
        }
        Self { rows: self.rows, columns: right.columns, entries: entries.into() }
    }

    /// Returns this matrix times the inverse of `square`, by Gauss–Jordan elimination on the columns of both.
    pub fn over(&self, square: &Self) -> Self {
        let n = square.rows;
        let stack = |j| (0..n).map(|i| square[(i, j)]).chain((0..self.rows).map(|i| self[(i, j)])).collect();
        let mut columns: Vec<Vec<f64>> = (0..n).map(stack).collect();
        for k in 0..n {
            let largest = (k..n).max_by(|&i, &j| columns[i][k].abs().total_cmp(&columns[j][k].abs()));
            columns.swap(k, largest.unwrap_or(k));
            let pivot: Vec<f64> = columns[k].iter().map(|x| x / columns[k][k]).collect();
            for column in &mut columns {
                let multiple = column[k];
                add(&mut column[k..], -multiple, &pivot[k..]);
            }
            columns[k] = pivot;
        }
        Self::from_fn(self.rows, n, |i, j| columns[j][n + i])
    }

    /// Returns the matrix with exact zeros and ones where it has them but for rounding.
    pub fn cleaned(&self) -> Self {
        let noise = 2e-14 * self.entries.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let clean = |x: f64| [0.0, 1.0].into_iter().find(|exact| (x - exact).abs() <= noise).unwrap_or(x);
        Self::from_fn(self.rows, self.columns, |i, j| clean(self[(i, j)]))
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

fn add(sums: &mut [f64], factor: f64, terms: &[f64]) {
    if factor != 0.0 {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.columns + column]
    }
}
