//! TR-BDF2 (Bank et al.), as a diagonally implicit Runge–Kutta method with the error estimate of Hosea and Shampine.
//!
//! It is L-stable, and each stage is of second order itself, so data that changes in time costs no order. It starts from
//! u̇, which is not known at first and need not exist. So the first step is Alexander's, which has the same matrix.

use super::clock::Step;
use super::equations::{Equations, Stage};
use super::scheme::{Scheme, Trial, combine};
use crate::{Outcome, Vector};
use std::f64::consts::SQRT_2;
use sumfact_core::{Result, Scalar};

/// The weight of each stage in its own equation.
const D: f64 = 1.0 - SQRT_2 / 2.0;
const W: f64 = SQRT_2 / 4.0;

/// The weights of u̇ at the start, at the inner stage and at the end.
struct Tableau {
    /// For u at the inner stage, beside D, and for u at the end.
    inner: f64,
    last: [f64; 2],
    error: [f64; 3],
    error_order: i32,
}

const TR_BDF2: Tableau =
    Tableau { inner: D, last: [W, W], error: [(4.0 * W - 1.0) / 3.0, -1.0 / 3.0, 2.0 * D / 3.0], error_order: 3 };
const ALEXANDER: Tableau = Tableau { inner: 0.0, last: [0.0, 1.0 - D], error: [0.0, -D, D], error_order: 2 };

pub(super) struct TrBdf2<T: Scalar> {
    tableau: &'static Tableau,
    /// u̇ at the start, at the inner stage and at the end.
    rates: [Vector<T>; 3],
    /// u̇ at the inner stage of the last step, and how long ago that was.
    earlier: Option<(Vector<T>, f64)>,
    base: Vector<T>,
}

impl<T: Scalar> TrBdf2<T> {
    pub fn new(zeros: Vector<T>) -> Self {
        Self { tableau: &ALEXANDER, rates: [(); 3].map(|()| zeros.zeros_like()), earlier: None, base: zeros }
    }
}

impl<T: Scalar> Scheme<T> for TrBdf2<T> {
    fn attempt(
        &mut self,
        equations: &mut Equations<T>,
        u: &Vector<T>,
        step: Step,
        trial: &mut Trial<T>,
    ) -> Result<Outcome> {
        let Tableau { inner, last, error, .. } = *self.tableau;
        let Self { rates: [k0, k1, k2], earlier, base, .. } = self;
        let (h, place) = (step.length, inner + D);
        let mut solve = |time, base: &Vector<T>, rate: &mut Vector<T>| {
            equations.hold(time, base, D * h, rate)?;
            equations.solve(Stage { time, base, weight: D * h, velocity: None }, rate)
        };
        // The guesses continue u̇ in a straight line, but not far.
        let (before, reach) = earlier.as_ref().map_or((&*k0, 0.0), |(rate, age)| (rate, (place * h / age).min(2.0)));
        combine(k1, [(1.0 + reach, k0), (-reach, before)])?;
        combine(base, [(1.0, u), (h * inner, k0)])?;
        let outcome = solve(step.start + place * h, base, k1)?;
        if outcome != Outcome::Converged {
            return Ok(outcome);
        }
        let reach = if earlier.is_some() { (1.0 - place) / place } else { 0.0 };
        combine(k2, [(1.0 + reach, k1), (-reach, k0)])?;
        combine(base, [(1.0, u), (h * last[0], k0), (h * last[1], k1)])?;
        let outcome = solve(step.end, base, k2)?;
        combine(&mut trial.change, [(h * last[0], k0), (h * last[1], k1), (h * D, k2)])?;
        combine(&mut trial.error, [(h * error[0], k0), (h * error[1], k1), (h * error[2], k2)]).map(|()| outcome)
    }

    fn error_order(&self) -> i32 {
        self.tableau.error_order
    }

    fn accept(&mut self, step: Step) -> Result<()> {
        let spare = self.earlier.take().map_or_else(|| self.base.zeros_like(), |earlier| earlier.0);
        let age = (1.0 - self.tableau.inner - D) * step.length;
        self.earlier = Some((std::mem::replace(&mut self.rates[1], spare), age));
        self.rates.swap(0, 2);
        self.tableau = &TR_BDF2;
        Ok(())
    }

    fn velocity(&self) -> &Vector<T> {
        &self.rates[0]
    }

    fn derivatives(&self) -> Result<[Vector<T>; 2]> {
        Ok([self.rates[0].try_clone()?, self.base.zeros_like()])
    }
}
