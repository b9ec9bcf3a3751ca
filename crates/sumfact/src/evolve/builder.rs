//! From terms, data and some choices to a stepper.

use super::Stepper;
use super::clock::Clock;
use super::control::Control;
use super::equations::Equations;
use super::midpoint::Midpoint;
use super::scheme::{Scheme, Trial};
use super::tr_bdf2::TrBdf2;
use crate::{Assembly, Coefficient, Dirichlet, Parameter, Preconditioner, Space, Term, Tracked, Vector};
use sumfact_core::{Result, Scalar, ensure};
use sumfact_runtime::AnyVector;

/// A [`Stepper`] in the making. Whatever is not given is zero.
#[derive(Debug)]
#[must_use]
pub struct StepperBuilder<T: Scalar = f64> {
    pub(super) space: Space<T>,
    pub(super) terms: Vec<Term>,
    pub(super) capacity: Option<Coefficient>,
    pub(super) density: Option<Coefficient>,
    pub(super) loads: Vec<Tracked<T>>,
    pub(super) dirichlet: Option<Dirichlet<T>>,
    pub(super) time: Option<Parameter>,
    pub(super) preconditioner: Preconditioner,
    pub(super) assembly: Assembly,
    /// u and u̇ at the start.
    initial: [Option<Vector<T>>; 2],
    step: Option<f64>,
    tolerance: Option<f64>,
}

impl<T: Scalar> Stepper<T> {
    /// Starts a stepper whose A(u) is the sum of `terms`. They need not be linear.
    pub fn builder(space: &Space<T>, terms: impl IntoIterator<Item = Term>) -> StepperBuilder<T> {
        StepperBuilder {
            space: space.clone(),
            terms: terms.into_iter().collect(),
            capacity: None,
            density: None,
            loads: Vec::new(),
            dirichlet: None,
            time: None,
            preconditioner: Preconditioner::Auto,
            assembly: Assembly::Auto,
            initial: [None, None],
            step: None,
            tolerance: None,
        }
    }
}

impl<T: Scalar> StepperBuilder<T> {
    /// Adds ∫ c u̇·v: a heat capacity, a conductivity or a damping. It may read the time and the unknown.
    pub fn capacity(self, c: impl Into<Coefficient>) -> Self {
        Self { capacity: Some(c.into()), ..self }
    }

    /// Adds ∫ ρ ü·v, which makes the problem a wave. It may read the time and the unknown.
    pub fn density(self, rho: impl Into<Coefficient>) -> Self {
        Self { density: Some(rho.into()), ..self }
    }

    /// Adds a load to f.
    pub fn load(mut self, load: Tracked<T>) -> Self {
        self.loads.push(load);
        self
    }

    /// Fixes some unknowns. Their values replace the initial ones.
    pub fn dirichlet(self, dirichlet: &Dirichlet<T>) -> Self {
        Self { dirichlet: Some(dirichlet.clone()), ..self }
    }

    /// Names the parameter that formulas read as the time. The stepper starts at its value, and sets it from then on.
    pub fn time(self, time: &Parameter) -> Self {
        Self { time: Some(time.clone()), ..self }
    }

    /// Sets u at the start.
    pub fn initial(mut self, u: Vector<T>) -> Self {
        self.initial[0] = Some(u);
        self
    }

    /// Sets u̇ at the start, for a problem with a density.
    pub fn initial_velocity(mut self, velocity: Vector<T>) -> Self {
        self.initial[1] = Some(velocity);
        self
    }

    /// Fixes the length of the steps. The last may be shorter.
    pub fn step(self, step: f64) -> Self {
        Self { step: Some(step), ..self }
    }

    /// Sets the error that a step may add, relative to the solution, where the steps are not fixed. The default is 1e-5,
    /// or 1e-6 with a density, since a wave forgets no error.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Chooses the preconditioner.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner, ..self }
    }

    /// Chooses what the operators store. The matrix of a step changes with its length, so it cannot be
    /// [sparse](Assembly::Sparse).
    pub fn assembly(self, assembly: Assembly) -> Self {
        Self { assembly, ..self }
    }

    /// Sets the stepper up to run until the time `end`.
    ///
    /// # Errors
    /// As [`Nonlinear::new`](crate::Nonlinear::new); and if `end` is not after the start, the step or the tolerance is
    /// not positive, both are given, a vector is of another space, or the capacity or the density is negative.
    pub fn until(mut self, end: f64) -> Result<Stepper<T>> {
        self.space.ensure_single("the time stepper")?;
        let (space, clock) =
            (self.space.clone(), Clock::new(self.time.as_ref().map_or(0.0, Parameter::get), end, self.step)?);
        let tolerance = self.tolerance;
        tolerance.map_or(Ok(()), crate::solve::ensure_tolerance)?;
        ensure!(self.step.and(tolerance).is_none(), Argument, "fixed steps follow no tolerance; drop one of the two");
        let [u, velocity] = std::mem::take(&mut self.initial).map(|given| {
            let Some(given) = given else { return Ok(space.zeros()) };
            let mut own = space.zeros();
            space.vector_layout().admit(given.layout(), "an initial value")?;
            ensure!(given.norm()?.is_finite(), Argument, "an initial value is NaN or infinite; give numbers");
            own.assign(&given).map(|()| own)
        });
        let (mut u, velocity) = (u?, velocity?);
        let mut equations = Equations::new(self, &mut u)?;
        let scheme: Box<dyn Scheme<T>> = if equations.has_inertia() {
            Box::new(Midpoint::new(velocity, clock.step().length)?)
        } else {
            ensure!(velocity.norm()? == 0.0, Argument, "an initial velocity needs a density; give one, or drop it");
            Box::new(TrBdf2::new(velocity))
        };
        let control = (!clock.is_fixed()).then(|| Control::new(&mut equations, &u, &clock, tolerance));
        equations.time.set(clock.time());
        let control = control.transpose()?;
        // A step that changes takes a new factorization.
        equations.expected_solves = if control.is_some() { 30.0 } else { clock.units };
        let (carry, trial) = (space.zeros(), Trial { change: space.zeros(), error: space.zeros() });
        Ok(Stepper { equations, scheme, clock, control, u, carry, trial, steps: 0, rejected: 0 })
    }
}
