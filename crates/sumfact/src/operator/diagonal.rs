//! The diagonal of Cᵀ Eᵀ A E C, which is the sum of the cells' diagonals unless the mesh is periodic.

use super::Operator;
use super::bilinear::Density;
use crate::lower::{BoundKernel, IntegralGroup};
use crate::{Family, Space, Vector};
use sumfact_core::expr::Graph;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::Backend;

/// The most entries of element matrices that are held at a time, unless one matrix is larger.
const MATRIX_ENTRIES: usize = 1 << 22;

impl IntegralGroup {
    /// Prepares the kernels that sum the diagonal, but for the [couplings](Operator::add_own_couplings) of a cell that
    /// meets itself. A vector that a period turns needs the entries between its components too.
    pub(super) fn diagonal<T: Scalar>(&self, space: &Space<T>) -> Result<Vec<BoundKernel>> {
        let (graph, constraints) = (Graph::default(), space.numbering.active_constraints());
        let Density { builder, trial, test, value, .. } = self.density(&graph)?;
        let restriction = || self.domain.restriction(&space.constraints).1;
        let mut kernels = Vec::new();
        for shift in 0..constraints.map_or(1, |constraints| constraints.dimension()) {
            let partner = |component| constraints.map_or(Some(component), |it| it.partner(component, shift));
            let mut output = trial.diagonal(&test, value * builder.weight, partner, &builder.at);
            if shift > 0 && output.exprs().iter().all(|entry| entry.constant() == Some(0.0)) {
                continue;
            }
            if let Some(constraints) = constraints {
                output.layout = space.products_layout(constraints, &restriction(), shift)?;
            } else if matches!(space.family(), Family::Hcurl | Family::Hdiv) {
                output.layout = space.layout(&restriction().unsigned())?;
            }
            let mut spec = builder.spec(None, &output);
            // Even where it follows a state, the diagonal runs once for many applications.
            spec.form.fallback = self.domain.device.engine().queue().is_some();
            kernels.push(spec.prepare()?);
        }
        Ok(kernels)
    }
}

impl<T: Scalar> Operator<T> {
    /// Adds to this rank's share of the diagonal the entries between two nodes of a cell that have the same unknown,
    /// as at the axis of a sector. They come from the matrices of those cells alone.
    pub(super) fn add_own_couplings(&self, diagonal: &mut Vector<T>) -> Result<()> {
        let Some(form) = &self.bilinear else { return Ok(()) };
        let (space, cells) = (&form.trial, form.trial.mesh().inner.cells_that_meet_themselves());
        if cells.is_empty() {
            return Ok(());
        }
        let mut sums = diagonal.storage.doubles()?;
        let mut add = |group: &IntegralGroup| -> Result<()> {
            let ((element, restriction), matrices) =
                (group.domain.restriction(&space.constraints), group.host_matrices::<T>()?);
            let (size, copies) = (element.size(), if element.family == Family::H1 { element.components } else { 1 });
            for (entries, matrix) in restriction.entries.chunks(size).zip(matrices.chunks(size * size)) {
                let terms = |(local, &entry)| space.numbering.combination(entry).map(move |(dof, w)| (dof, local, w));
                let mut terms: Vec<_> = entries.iter().enumerate().flat_map(terms).collect();
                terms.sort_by_key(|term| term.0);
                for uses in terms.chunk_by(|a, b| a.0 == b.0) {
                    for (&(dof, i, left), &(_, j, right)) in uses.iter().flat_map(|a| uses.iter().map(move |b| (a, b)))
                    {
                        let is_apart = i % (size / copies) != j % (size / copies);
                        sums[dof] += if is_apart { left * matrix[i * size + j] * right } else { 0.0 };
                    }
                }
            }
            Ok(())
        };
        for group in &form.groups {
            if group.domain.faces().is_some() {
                add(group)?;
                continue;
            }
            let most = MATRIX_ENTRIES.div_ceil(group.functions[0].0.size().pow(2));
            let own = Vec::from_iter(
                cells.iter().copied().filter(|&cell| space.numbering.batch_of(cell) == group.domain.batch),
            );
            for run in own.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(most)) {
                add(&form.run_of_cells(group, run[0]..run[0] + run.len())?)?;
            }
        }
        diagonal.set_doubles(&sums)
    }
}
