//! A trial solve that measures ‖A⁻¹‖ where the coefficients do not tell it.

use super::refine::Goal;
use super::{DEFAULT_ITERATIONS, Solver};
use crate::operator::Survey;
use crate::{Dirichlet, Family};
use sumfact_core::{Result, Scalar};
use sumfact_runtime::Update;

/// A cell that is thinner than this share of the usual one may be a neck, on which a whole part hangs.
const THIN: f64 = 1e-3;
/// Above this Péclet number, a flow that enters by a free boundary can carry the effect of the fixed ones away.
const PECLET: f64 = 2.0;

impl<T: Scalar> Solver<'_, T> {
    /// Runs solves of the set-up's own, with zero on the boundary and without the user's monitor and limit.
    pub(super) fn privately<R>(&mut self, solves: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let walls = self.dirichlet.as_ref().map(Dirichlet::homogeneous);
        let own = (std::mem::replace(&mut self.dirichlet, walls), self.monitor.take(), self.max_iterations);
        self.max_iterations = DEFAULT_ITERATIONS;
        let result = solves(self);
        (self.dirichlet, self.monitor, self.max_iterations) = own;
        result
    }

    /// Returns ‖A⁻¹‖ as the response to an even load shows it, if there is cause to doubt the estimate: a flow that
    /// enters freely or, if `looks_for_necks`, a thin cell.
    pub(super) fn probe(&mut self, survey: &Survey<T>, looks_for_necks: bool) -> Result<Option<f64>> {
        let Some(a) = self.system.a.operator().filter(|_| self.floating.is_none()) else { return Ok(None) };
        let Some((form, _)) = a.origin.as_ref().filter(|origin| origin.0.trial.family() == Family::H1) else {
            return Ok(None);
        };
        let is_thin = looks_for_necks && survey.shortest_edge < THIN * survey.side;
        if !is_thin && a.is_symmetric() {
            return Ok(None);
        }
        let (mut load, mut response) = (form.trial.zeros(), form.trial.zeros());
        load.fill(1.0)?;
        if !is_thin {
            // A column's sum is what leaves the domain there: ∮ φ b·n − ∫ φ div b, and the mass and Robin terms.
            a.apply_transposed(&load, &mut response)?;
            self.system.fixed.clear(&mut response)?;
            let entering = Update::<T, 1, 0, 0, 1>::new(a.device(), |[x], [], []| ([], [(-x).max(0.0)]))?;
            if entering.run([&response], [], [])?[0] * self.materials.compliance <= PECLET * survey.volume {
                return Ok(None);
            }
            response.fill(0.0)?;
        }
        let goal = Goal { yields_to_rounding: true, ..Goal::new::<T>(Some(1e-3)) };
        let report = self.privately(|solver| solver.refine(&load, &mut response, goal))?;
        Ok(Some(if report.converged() { report.gain } else { f64::INFINITY }))
    }
}
