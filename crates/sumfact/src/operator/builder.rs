//! From terms and spaces to an operator.

use super::bilinear::{Adjust, Site};
use super::{Assembly, Operator};
use crate::pass::Domain;
use crate::term::{Kind, Written};
use crate::{Space, Term};
use std::sync::Arc;
use sumfact_core::form::Layout;
use sumfact_core::{Result, Scalar, ensure};

/// The cells that overlap an exchange, for each that shares an unknown. Their output is zeroed in a pass of its own,
/// so there should be no more than it takes to cover the messages.
const OVERLAP: usize = 4;

/// An [`Operator`] in the making.
#[derive(Clone, Debug)]
#[must_use]
pub struct OperatorBuilder<T: Scalar = f64> {
    pub(crate) trial: Space<T>,
    pub(crate) test: Space<T>,
    pub(crate) terms: Vec<Term>,
    pub(crate) assembly: Assembly,
    pub(crate) fallback: bool,
    pub(crate) adjust: Option<Adjust>,
}

impl<T: Scalar> OperatorBuilder<T> {
    pub(super) fn new(space: &Space<T>, terms: Vec<Term>) -> Self {
        Self {
            trial: space.clone(),
            test: space.clone(),
            terms,
            assembly: Assembly::Auto,
            fallback: false,
            adjust: None,
        }
    }

    /// Takes the test functions from another space on the same mesh. The finer of the two quadratures is used.
    pub fn test_space(mut self, space: &Space<T>) -> Self {
        self.test = space.clone();
        self
    }

    /// Chooses what is stored.
    pub fn assembly(mut self, assembly: Assembly) -> Self {
        self.assembly = assembly;
        self
    }

    /// Forces the kernel that works for every size, to compare it with the specialized one.
    pub fn fallback_kernel(mut self, forced: bool) -> Self {
        self.fallback = forced;
        self
    }

    /// Evaluates the coefficients and the geometry, and stores what the assembly asks for.
    ///
    /// # Errors
    /// If there is no term, a term does not suit the spaces, a coefficient has the wrong shape, names a region that
    /// the mesh lacks or is not finite somewhere, a custom term is not linear or has a wrong shape, or the data does
    /// not fit in memory.
    pub fn build(mut self) -> Result<Operator<T>> {
        self.trial.ensure_beside(&self.test)?;
        let lowered = self.terms.iter().map(|term| term.lowered([&self.trial, &self.test]));
        self.terms = lowered.collect::<Result<Vec<_>>>()?.concat();
        let sites = self.sites()?;
        let (early, late) = self.halves(&sites[0])?.unzip();
        let built = std::iter::once(early.as_ref().unwrap_or(&sites[0])).chain(&sites[1..]);
        let built: Vec<_> = built.map(|site| site.part(self.assembly, self.fallback)).collect::<Result<_>>()?;
        let (assembly, parts) = (built[0].0, built.into_iter().map(|pair| pair.1).collect());
        let late = late.map(|site| site.part(assembly, self.fallback)).transpose()?.map(|pair| pair.1);
        let ends = [&self.trial, &self.test].map(|space| (space.dofs(), Some(space.signature())));
        Ok(Operator { device: self.trial.device().clone(), ends, parts, late, assembly, origin: Some((self, sites)) })
    }

    /// Splits the cells of a part into those that come before the exchange with other ranks, and some that share no
    /// unknown and come during it. Returns nothing if there is no exchange to hide, or no such cell.
    fn halves(&self, site: &Site) -> Result<Option<(Site, Site)>> {
        let (spaces, mesh) = ([&self.trial, &self.test], &*self.trial.mesh().inner);
        let late = (mesh.cells() - mesh.interface().cells).min(OVERLAP * mesh.interface().cells);
        if late == 0 || site.faces.is_some() || spaces.iter().all(|space| space.halo().sharing.neighbours.is_empty()) {
            return Ok(None);
        }
        Ok(Some((site.of_run(spaces, late..mesh.cells())?, site.of_run(spaces, 0..late)?)))
    }

    /// Groups the terms by where they are integrated, the cells first.
    fn sites(&self) -> Result<Vec<Site>> {
        let (spaces, mesh) = ([&self.trial, &self.test], &*self.trial.mesh().inner);
        ensure!(!self.terms.is_empty(), Argument, "an operator needs a term; add one such as mass or diffusion");
        let [trial, test] = spaces.map(Space::element);
        let mut named = self.terms.iter().filter(|term| matches!(term.written, Written::Named));
        named.try_for_each(|term| term.kind.admit(trial, test, mesh.space_dimension()))?;
        let line = std::cmp::max_by_key(self.test.quadrature(), self.trial.quadrature(), |rule| rule.points()).line();
        let site = |domain: Arc<Domain>, fields, terms, faces| Site {
            domain,
            line: line.clone(),
            fields,
            terms,
            faces,
            adjust: self.adjust,
        };

        let (on_faces, on_cells): (Vec<_>, Vec<_>) = self.terms.iter().partition(|term| term.kind == Kind::Robin);
        let mut sites = Vec::new();
        for Term { kind, coefficient, .. } in on_faces {
            let (faces, spread) = coefficient.on_faces(mesh, kind.what())?;
            // Ranks without such faces still need to know what kind of term it is.
            if !faces.is_empty() || !self.trial.halo().ranks.is_alone() {
                let (trial, test) = (self.trial.numbering.trace(&faces)?, self.test.numbering.trace(&faces)?);
                let fields = [(trial.0, self.trial.layout(&trial.1)?), (test.0, self.test.layout(&test.1)?)];
                let domain = self.trial.domain.of_faces(mesh, &faces)?.into();
                sites.push(site(domain, fields, vec![(*kind, spread)], Some([trial.1, test.1])));
            }
        }
        if !on_cells.is_empty() || sites.is_empty() {
            let terms = on_cells.iter().map(|term| {
                let kind = if matches!(term.written, Written::Named) { term.kind } else { Kind::Custom };
                Ok((kind, term.coefficient.on_cells(mesh, kind.what())?))
            });
            let fields = spaces.map(|space| (space.element(), Layout::Indexed(space.restriction.clone())));
            sites.insert(0, site(self.trial.domain.clone(), fields, terms.collect::<Result<_>>()?, None));
        }
        Ok(sites)
    }
}
