//! The diagonal of Cᵀ Eᵀ A E C, which is the sum of the cells' diagonals unless the mesh is periodic.

use super::Operator;
use super::bilinear::{Integrand, Site};
use crate::pass::Job;
use crate::{Family, Space, Vector};
use sumfact_core::expr::Graph;
use sumfact_core::task::Accum;
use sumfact_core::{Entry, Result, Scalar};
use sumfact_runtime::Backend;

/// The most entries of element matrices that are held at a time, unless one matrix is larger.
const MATRIX_ENTRIES: usize = 1 << 22;

impl Site {
    /// Prepares the passes that sum the diagonal, but for the [couplings](Operator::add_own_couplings) of a cell that
    /// meets itself. A vector that a period turns needs the entries between its components too.
    pub(super) fn diagonal<T: Scalar>(&self, space: &Space<T>) -> Result<Vec<Job>> {
        let (graph, constraints) = (Graph::default(), space.numbering.active_constraints());
        let Integrand { pass, trial, test, density, .. } = self.integrand(&graph, false)?;
        let restriction = self.faces.as_ref().map_or(space.numbering.restriction(), |faces| &faces[0]);
        let mut jobs = Vec::new();
        for shift in 0..constraints.map_or(1, |constraints| constraints.dimension()) {
            let partner = |component| constraints.map_or(Some(component), |it| it.partner(component, shift));
            let mut output = trial.diagonal(&test, density * pass.weight, partner, &pass.lines);
            if shift > 0 && output.exprs().iter().all(|entry| entry.constant() == Some(0.0)) {
                continue;
            }
            if let Some(constraints) = constraints {
                output.layout = space.products_layout(constraints, restriction, shift)?;
            } else if matches!(space.family(), Family::Hcurl | Family::Hdiv) {
                output.layout = space.layout(&restriction.clone().unsigned())?;
            }
            let mut draft = pass.draft(None, &output);
            // Even where it follows a state, the diagonal runs once for many applications.
            draft.form.fallback = self.domain.device.engine().queue().is_some();
            jobs.push(draft.prepare()?);
        }
        Ok(jobs)
    }
}

impl<T: Scalar> Operator<T> {
    /// Adds to this rank's share of the diagonal the entries between two nodes of a cell that have the same unknown,
    /// as at the axis of a sector. They come from the matrices of those cells alone.
    pub(super) fn add_own_couplings(&self, diagonal: &mut Vector<T>) -> Result<()> {
        let Some((form, sites)) = &self.origin else { return Ok(()) };
        let (space, cells) = (&form.trial, form.trial.mesh().inner.cells_that_meet_themselves());
        if cells.is_empty() {
            return Ok(());
        }
        let (whole, mut sums) = (space.numbering.restriction(), diagonal.storage.doubles()?);
        let mut add = |site: &Site, entries: &[Entry]| -> Result<()> {
            let (element, mut matrices) = (site.fields[0].0, Vector::<T>::zeros(&self.device, site.matrices_len()));
            site.matrices(matrices.storage.target(Accum::Replace)?, Accum::Replace)?;
            let (size, copies) = (element.size(), if element.family == Family::H1 { element.components } else { 1 });
            for (entries, matrix) in entries.chunks(size).zip(matrices.read()?.chunks(size * size)) {
                let terms = |(local, &entry)| space.numbering.combination(entry).map(move |(dof, w)| (dof, local, w));
                let mut terms: Vec<_> = entries.iter().enumerate().flat_map(terms).collect();
                terms.sort_by_key(|term| term.0);
                for uses in terms.chunk_by(|a, b| a.0 == b.0) {
                    for (&(dof, i, left), &(_, j, right)) in uses.iter().flat_map(|a| uses.iter().map(move |b| (a, b)))
                    {
                        let is_apart = i % (size / copies) != j % (size / copies);
                        sums[dof] += if is_apart { left * matrix[i * size + j].into() * right } else { 0.0 };
                    }
                }
            }
            Ok(())
        };
        for site in sites {
            if let Some([faces, _]) = &site.faces {
                add(site, &faces.entries)?;
                continue;
            }
            let most = MATRIX_ENTRIES.div_ceil(whole.per_cell * whole.per_cell);
            for run in cells.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(most)) {
                let entries = &whole.entries[run[0] * whole.per_cell..][..run.len() * whole.per_cell];
                add(&site.of_run([space; 2], run[0]..run[0] + run.len())?, entries)?;
            }
        }
        diagonal.set_doubles(&sums)
    }
}
