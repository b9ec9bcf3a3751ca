//! What the schemes have in common.

use super::clock::Step;
use super::equations::Equations;
use crate::{Outcome, Vector};
use std::array::from_fn;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::{AnyVector, Update};

/// What a step would do.
pub(super) struct Trial<T: Scalar> {
    /// What it adds to u.
    pub change: Vector<T>,
    /// An estimate of the error of that.
    pub error: Vector<T>,
}

/// A rule for one step, with the derivatives that it carries from step to step.
pub(super) trait Scheme<T: Scalar>: Send {
    /// Works out a step from `u`, and says whether its equations could be solved.
    fn attempt(
        &mut self,
        equations: &mut Equations<T>,
        u: &Vector<T>,
        step: Step,
        trial: &mut Trial<T>,
    ) -> Result<Outcome>;

    /// Returns the power of the step's length that the estimate of its error goes with.
    fn error_order(&self) -> i32;

    /// Moves to the end of the step that was last attempted.
    fn accept(&mut self, step: Step) -> Result<()>;

    fn velocity(&self) -> &Vector<T>;

    /// Returns u̇ and ü as they enter the equations, also on the boundary.
    fn derivatives(&self) -> Result<[Vector<T>; 2]>;
}

/// Sets y to the sum of some vectors, each times its factor.
pub(super) fn combine<T: Scalar, const N: usize>(y: &mut Vector<T>, terms: [(f64, &Vector<T>); N]) -> Result<()> {
    let sum = Update::<T, N, 1, N, 0>::new(y.device(), |x, _, a| ([(0..N).map(|k| a[k] * x[k]).sum()], []))?;
    sum.run(from_fn(|k| terms[k].1 as &dyn AnyVector), [y], terms.map(|term| term.0)).map(drop)
}
