//! What the eigensolver and the time stepper, which solve many times with one operator, ask of a solver.

use super::refine::Goal;
use super::{Preconditioner, Report, Solver};
use crate::Vector;
use crate::krylov::Inverse;
use sumfact_core::{Result, Scalar};

impl<T: Scalar> Solver<'_, T> {
    /// Returns the preconditioner that is in use.
    pub(crate) fn rung(&self) -> Preconditioner {
        self.preconditioner
    }

    /// Applies the preconditioner alone. `r` should have a length near 1.
    pub(crate) fn approximate(&mut self, r: &Vector<T>, z: &mut Vector<T>) -> Result<()> {
        self.system.precondition(r, z)
    }

    /// Says whether a factorization has shown the operator to be positive definite.
    pub(crate) fn has_definite_factors(&self) -> bool {
        matches!(&self.system.inverse, Inverse::Direct(factors) if factors.is_definite)
    }

    /// Says whether nothing holds a constant or a rigid motion.
    pub(crate) fn is_floating(&self) -> bool {
        self.null_space.is_some()
    }

    /// Moves up to a factorization if `Auto` may, and if that is cheaper than so many `solves` of so many `steps` each.
    pub(crate) fn expect_solves(&mut self, solves: f64, steps: f64) -> Result<()> {
        let rung = self.preconditioner;
        let Some(ladder) = self.ladder.as_mut().filter(|_| rung != Preconditioner::Direct) else { return Ok(()) };
        if ladder.serves(rung, solves, steps)? { self.climb() } else { Ok(()) }
    }

    /// Sets e = A⁻¹ r, to a `tolerance` or to the rounding floor. The solver must have no Dirichlet values but zeros.
    /// If `r` is the residual of some `state`, `e` need not be more accurate than that can hold.
    pub(crate) fn correction(
        &mut self,
        r: &Vector<T>,
        e: &mut Vector<T>,
        tolerance: f64,
        state: Option<&Vector<T>>,
    ) -> Result<Report> {
        self.follow()?;
        self.ensure_equations()?;
        let (mut goal, mut floor) = (Goal { yields_to_rounding: true, ..Goal::new::<T>(Some(tolerance)) }, None);
        if let Some(state) = state {
            goal.size = T::PRECISION.epsilon() * state.norm()? / goal.error;
            // The rounding of the residual has a part that a singular operator cannot reduce.
            let is_singular = self.conditioning.is_singular || self.gauge.is_some();
            let rounding = if is_singular { self.rounding_floor(state, e, &mut r.zeros_like())? } else { 0.0 };
            (goal.load, floor) = (rounding / tolerance, Some(rounding));
        }
        e.fill(0.0)?;
        self.solve_gauged(r, e, goal, floor)
    }
}
