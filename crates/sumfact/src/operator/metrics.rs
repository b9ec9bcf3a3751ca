//! The mean of D over each cell, which tells a smoother how the cell is stretched and sheared.

use super::bilinear::{BilinearForm, Density};
use crate::lower::Port;
use sumfact_core::expr::{Expr, Graph, gradient};
use sumfact_core::form::Layout;
use sumfact_core::{Matrix, Result, Scalar};

/// The mean over the reference cell of the part of D that couples one component with itself.
#[derive(Clone, Copy, Default)]
pub(crate) struct CellMetric {
    /// The factors of the derivatives along each two axes. Those beyond the dimension are zero.
    pub stiffness: [[f64; 3]; 3],
    /// The factor of the values.
    pub mass: f64,
}

impl<T: Scalar> BilinearForm<T> {
    /// Returns the metric of each component of each cell in turn. The form must be a symmetric one in `h1`, with an
    /// integral over the cells, which must be tensor products.
    pub fn cell_metrics(&self) -> Result<Vec<CellMetric>> {
        let graph = Graph::default();
        let Density { builder, trial, test, value, .. } = Density::new(self.groups[0].integrand(&graph)?);
        let (cells, dimension) = (builder.domain.cells, builder.domain.dimension);
        // Slot 0 is the value, and the others are the derivatives.
        let upper = (1..=dimension).flat_map(|i| (i..=dimension).map(move |j| (i, j)));
        let pairs: Vec<_> = std::iter::once((0, 0)).chain(upper).collect();
        let (mut distinct, mut places) = (Vec::<Expr<'_>>::new(), Vec::new());
        for (trial, test) in trial.slots.iter().zip(&test.slots) {
            let rows: Vec<_> = gradient(value, test).into_iter().map(|row| gradient(row, trial)).collect();
            for entry in pairs.iter().map(|&(i, j)| rows[i][j]) {
                let known = distinct.iter().position(|other| other.same(entry));
                places.push(known.unwrap_or(distinct.len()));
                distinct.extend(known.is_none().then_some(entry));
            }
        }

        let mut output = Port::new(Layout::Contiguous, vec![[1; 3]; distinct.len()]);
        let sums = builder.points().map(|points| Matrix::from_fn(points, 1, |_, _| 1.0));
        for (block, &entry) in distinct.iter().enumerate() {
            output.push(entry * builder.weight, block, sums.iter().cloned().enumerate().collect());
        }
        let means = builder.run(None, &output, cells * distinct.len())?.doubles()?;
        let metric = |means: &[f64], places: &[usize]| {
            let mut metric = CellMetric { mass: means[places[0]], ..CellMetric::default() };
            for (&(i, j), &place) in pairs.iter().zip(places).skip(1) {
                (metric.stiffness[i - 1][j - 1], metric.stiffness[j - 1][i - 1]) = (means[place], means[place]);
            }
            metric
        };
        let of_cell = |means| places.chunks(pairs.len()).map(move |places| metric(means, places));
        Ok(means.chunks(distinct.len()).flat_map(of_cell).collect())
    }
}
