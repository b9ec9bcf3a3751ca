//! Keeps the gradients (in `hdiv`, the curls) out of an eigenproblem.

use super::Potentials;
use crate::solve::refine::Goal;
use crate::space::Fixed;
use crate::weak_form::WeakForm;
use crate::{Operator, Outcome, Space, Vector};
use sumfact_core::{Result, Scalar, ensure};

/// The projection u ↦ u − G (Gᵀ M G)⁻¹ Gᵀ M u, for the discrete derivative G and a mass M.
pub(crate) struct Projection<T: Scalar> {
    derivative: Operator<T>,
    potentials: Potentials<T>,
    load: Vector<T>,
    /// Gᵀ M u, and the potential that answers it.
    work: [Vector<T>; 2],
}

impl<T: Scalar> Projection<T> {
    /// Takes the potentials that vanish on the `fixed` faces, and prepares for so many `uses`. Returns `None` for a
    /// space that has no potentials.
    pub fn new(mass: WeakForm, space: &Space<T>, fixed: &Fixed, uses: usize) -> Result<Option<Self>> {
        let Some(mut potentials) = Potentials::new(mass, space, fixed)? else { return Ok(None) };
        potentials.solver.expect_solves(uses as f64, 8.0)?;
        let Some(below) = potentials.solver.equations().map(|form| &form.trial) else { return Ok(None) };
        let (derivative, work) = (Operator::derivative(below, space)?, [below.zeros(), below.zeros()]);
        Ok(Some(Self { derivative, potentials, load: space.zeros(), work }))
    }

    /// Projects `u`, and returns uᵀ M u as it was before.
    pub fn apply(&mut self, u: &mut Vector<T>) -> Result<f64> {
        let Self { derivative, potentials: Potentials { mass, solver }, load, work: [charges, potential] } = self;
        mass.apply(&*u, &mut *load)?;
        let square = load.dot(u)?;
        derivative.apply_transposed(&*load, &mut *charges)?;
        solver.null_space.as_ref().map(|null_space| null_space.balance(charges)).transpose()?;
        let goal = Goal::new::<T>(Some((30.0 * T::PRECISION.epsilon()).max(1e-7)));
        potential.fill(0.0)?;
        let goal = Goal { yields_to_rounding: true, load: load.norm()?, size: u.norm()?, ..goal };
        let report = solver.refine(charges, potential, goal)?;
        let is_solved = matches!(report.outcome(), Outcome::Converged | Outcome::Uncertain);
        ensure!(is_solved, Solver, "the gradients cannot be kept out of the modes: {report}");
        potential.scale(-1.0)?;
        derivative.apply_add(&*potential, u).map(|()| square)
    }
}
