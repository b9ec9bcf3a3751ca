//! A bilinear form as one scalar integrand. Its derivatives with respect to the test and trial slots give the
//! operator, its transpose, D and the diagonal.

use crate::Space;
use crate::coefficient::Spread;
use crate::pass::{Domain, Jet, Pass};
use crate::term::Kind;
use std::ops::Range;
use std::sync::Arc;
use sumfact_core::element::Element;
use sumfact_core::expr::{Expr, Graph};
use sumfact_core::form::Layout;
use sumfact_core::line::Line;
use sumfact_core::task::{Accum, Packing, Target};
use sumfact_core::{Restriction, Result, Scalar};

/// Changes the entries of a term's coefficient, as multigrid does to keep its levels definite.
pub(crate) type Adjust = fn(Kind, &mut [Expr<'_>]);

/// The terms that are integrated over the same cells or faces.
pub(crate) struct Site {
    pub(super) domain: Arc<Domain>,
    pub(super) line: Line,
    /// The trial and the test functions.
    pub(super) fields: [(Element, Layout); 2],
    pub(super) terms: Vec<(Kind, Spread)>,
    pub(super) adjust: Option<Adjust>,
    /// The trial and test unknowns of the faces, unless the site is the mesh's cells.
    pub faces: Option<[Restriction; 2]>,
}

/// A site's terms, written out in one pass.
pub(super) struct Integrand<'g> {
    pub pass: Pass<'g>,
    pub trial: Jet<'g>,
    pub test: Jet<'g>,
    /// The entries of the coefficient of each kind of term.
    pub coefficients: Vec<(Kind, Vec<Expr<'g>>)>,
    /// The integrand on the reference cell, without the weight.
    pub density: Expr<'g>,
    pub symmetric: bool,
}

impl Site {
    /// Writes the terms out, after checking that their coefficients are finite if `check` is set.
    pub(super) fn integrand<'g>(&'g self, graph: &'g Graph, check: bool) -> Result<Integrand<'g>> {
        let mut pass = Pass::new(graph, &self.domain, &self.line);
        let [trial, test] = self.fields.clone().map(|(element, layout)| Jet::new(graph, layout, element, &pass.lines));
        let mut coefficients: Vec<(Kind, Vec<Expr<'g>>)> = Vec::new();
        for (kind, spread) in &self.terms {
            let mut entries = kind.entries(&mut pass, spread, trial.element)?;
            self.adjust.inspect(|adjust| adjust(*kind, &mut entries));
            // Parameters and fields may have no meaningful values yet.
            if check && !pass.is_live(&entries) {
                spread.ensure_finite(&pass, &entries)?;
            }
            match coefficients.iter_mut().find(|known| known.0 == *kind) {
                Some(known) => known.1.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += entry),
                None => coefficients.push((*kind, entries)),
            }
        }
        let symmetric = trial.element == test.element && coefficients.iter().all(|(kind, k)| kind.is_symmetric(k));
        let terms = coefficients.iter().map(|(kind, k)| kind.density(&pass, k, &trial, &test));
        let density = terms.sum::<Expr<'g>>() * pass.geometry.measure;
        Ok(Integrand { pass, trial, test, coefficients, density, symmetric })
    }

    /// Returns the same terms on a run of the cells of the trial and test `spaces`.
    pub(super) fn of_run<T: Scalar>(&self, spaces: [&Space<T>; 2], cells: Range<usize>) -> Result<Self> {
        let domain = self.domain.of_run(&spaces[0].mesh().inner, cells)?;
        let layout = |space: &Space<T>| domain.layout(space.numbering.restriction(), &space.constraint_map);
        let from = layout(spaces[0])?;
        let to =
            if Arc::ptr_eq(&spaces[0].numbering, &spaces[1].numbering) { from.clone() } else { layout(spaces[1])? };
        let (fields, terms) = ([(self.fields[0].0, from), (self.fields[1].0, to)], self.terms.clone());
        Ok(Self { domain: domain.into(), line: self.line.clone(), fields, terms, faces: None, ..*self })
    }

    /// Returns the number of entries in all element matrices.
    pub fn matrices_len(&self) -> usize {
        self.domain.cells.saturating_mul(self.fields[0].0.size() * self.fields[1].0.size())
    }

    /// Writes the element matrices, cell by cell and row by row.
    pub fn matrices(&self, target: Target<'_>, accum: Accum) -> Result<()> {
        let graph = Graph::default();
        self.integrand(&graph, false)?.matrices(Layout::Contiguous, Packing::Full)?.run(None, target, accum)
    }
}
