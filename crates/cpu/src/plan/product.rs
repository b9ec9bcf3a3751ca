//! Sweeps with a matrix of any size or kind.

use super::{Action, Plan};
use crate::Number;
use std::sync::Arc;
use sumfact_core::{Matrix, Panel};
use sumfact_simd::{Lines, PANEL_ROWS, Product};

/// A matrix as [`Product`] takes it. The components of a field share one.
pub(crate) struct PackedMatrix<T> {
    matrix: Matrix,
    panels: Vec<Panel>,
    entries: Arc<[T]>,
}

impl<T: Number> PackedMatrix<T> {
    fn new(matrix: &Matrix) -> Self {
        // In half cycles for four lines. With few rows the loads and the latency set the pace, not the arithmetic.
        let per_column: [usize; PANEL_ROWS] = [8, 9, 13, 18, 20, 24];
        let panels = matrix.panels(PANEL_ROWS, |rows, columns| 30 + 8 * rows + columns * per_column[rows - 1]);
        let mut entries = Vec::new();
        for Panel { rows, columns } in &panels {
            columns.iter().for_each(|&j| entries.extend(rows.iter().map(|&i| T::of(matrix[(i, j)]))));
        }
        Self { matrix: matrix.clone(), panels, entries: entries.into() }
    }
}

impl<T: Number> Plan<T> {
    /// Plans the product of a matrix with the first lines, which overwrites the second or adds to them.
    pub(super) fn product(&mut self, matrix: &Matrix, lines: [Lines; 2], add: bool) {
        let known = self.packed.iter().position(|packed| packed.matrix == *matrix).unwrap_or_else(|| {
            self.packed.push(PackedMatrix::new(matrix));
            self.packed.len() - 1
        });
        let PackedMatrix { panels, entries, .. } = &self.packed[known];
        let panels: Vec<_> = panels.iter().map(|panel| [&panel.rows[..], &panel.columns[..]]).collect();
        let product = Product::new(self.isa, (&panels, entries.clone()), lines, self.arena.group as u8, add);
        self.actions.push(Action::Product(product));
    }
}
