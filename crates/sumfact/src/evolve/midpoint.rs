//! The implicit midpoint rule, for waves. For a linear one it is Newmark's method of average acceleration.
//!
//! It keeps ½ u̇ᵀ R u̇ + ½ uᵀ A u exactly, and is symplectic, so a nonlinear energy does not drift either. Guesses, the
//! estimate of the error and ü come from divided differences of u, since u̇ rings on the boundary after a kink in its data.

use super::clock::Step;
use super::equations::{Equations, Stage};
use super::scheme::{Scheme, Trial, combine};
use crate::{Outcome, Vector};
use sumfact_core::{Result, Scalar};

pub(super) struct Midpoint<T: Scalar> {
    velocity: Vector<T>,
    /// The divided differences of u of orders 1 to 3, backwards from now, and from the end of the attempted step. The
    /// start counts twice, with its u̇. Those of orders 2 and 3 count time in `unit`s, which keeps them in range.
    differences: [Vector<T>; 3],
    next: [Vector<T>; 3],
    unit: f64,
    /// The lengths of the last step and of the one before, in units, or zeros.
    lengths: [f64; 2],
}

impl<T: Scalar> Midpoint<T> {
    pub fn new(velocity: Vector<T>, unit: f64) -> Result<Self> {
        let [mut differences, next] = [(); 2].map(|()| [(); 3].map(|()| velocity.zeros_like()));
        differences[0].assign(&velocity)?;
        Ok(Self { velocity, differences, next, unit, lengths: [0.0; 2] })
    }

    fn is_first(&self) -> bool {
        self.lengths[0] == 0.0
    }

    /// Gives u̇ on the boundary the derivative of the Dirichlet data, to second order.
    fn start_boundary(&mut self, equations: &mut Equations<T>, u: &Vector<T>, step: Step) -> Result<()> {
        let [half, whole, _] = &mut self.next;
        for (slope, length) in [(&mut *half, step.length / 2.0), (&mut *whole, step.length)] {
            slope.assign(&self.velocity)?;
            equations.hold(step.start + length, u, length, slope)?;
        }
        combine(&mut self.velocity, [(2.0, half), (-1.0, whole)])?;
        self.differences[0].assign(&self.velocity)
    }
}

impl<T: Scalar> Scheme<T> for Midpoint<T> {
    fn attempt(
        &mut self,
        equations: &mut Equations<T>,
        u: &Vector<T>,
        step: Step,
        trial: &mut Trial<T>,
    ) -> Result<Outcome> {
        let is_first = self.is_first();
        if is_first {
            self.start_boundary(equations, u, step)?;
        }
        let Self { velocity, differences: [d1, d2, _], next: [mean, e2, e3], unit, lengths: [h1, h2] } = self;
        let (length, h) = (step.length, step.length / *unit);
        // The unknown is the mean of u̇ over the step, which takes the boundary to its values at the end.
        combine(mean, [(1.0, d1), (h + *h1, d2)])?;
        equations.hold(step.end, u, length, mean)?;
        let stage = Stage { time: step.start + length / 2.0, base: u, weight: length / 2.0, velocity: Some(velocity) };
        let outcome = equations.solve(stage, mean)?;
        combine(&mut trial.change, [(length, mean)])?;
        combine(e2, [(1.0 / (h + *h1), mean), (-1.0 / (h + *h1), d1)])?;
        if is_first {
            return combine(&mut trial.error, [(length * h, e2)]).map(|()| outcome);
        }
        combine(e3, [(1.0 / (h + *h1 + *h2), e2), (-1.0 / (h + *h1 + *h2), d2)])?;
        // The error is h³ / 12 times the third derivative, which is 6 times its divided difference.
        combine(&mut trial.error, [(length * h * h / 2.0, e3)]).map(|()| outcome)
    }

    fn error_order(&self) -> i32 {
        if self.is_first() { 2 } else { 3 }
    }

    fn accept(&mut self, step: Step) -> Result<()> {
        std::mem::swap(&mut self.differences, &mut self.next);
        self.lengths = [step.length / self.unit, self.lengths[0]];
        combine(&mut self.next[0], [(2.0, &self.differences[0]), (-1.0, &self.velocity)])?;
        std::mem::swap(&mut self.velocity, &mut self.next[0]);
        Ok(())
    }

    fn velocity(&self) -> &Vector<T> {
        &self.velocity
    }

    fn derivatives(&self) -> Result<[Vector<T>; 2]> {
        let ([d1, d2, d3], [h1, h2]) = (&self.differences, self.lengths);
        let [mut velocity, mut acceleration] = [d1.zeros_like(), d1.zeros_like()];
        combine(&mut velocity, [(1.0, d1), (h1, d2), (h1 * (h1 + h2), d3)])?;
        combine(&mut acceleration, [(2.0 / self.unit, d2), (2.0 * (2.0 * h1 + h2) / self.unit, d3)])?;
        Ok([velocity, acceleration])
    }
}
