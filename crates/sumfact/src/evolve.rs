//! Time steps for R ü + C u̇ + A(u) = f.

mod builder;
mod clock;
mod control;
mod equations;
mod midpoint;
mod scheme;
mod tr_bdf2;

pub use builder::StepperBuilder;

use crate::{Outcome, Vector};
use clock::Clock;
use control::Control;
use equations::Equations;
use scheme::{Scheme, Trial};
use sumfact_core::{Result, Scalar, bail};
use sumfact_runtime::Update;

/// Follows R ü + C u̇ + A(u) = f through time, on the device of its space.
///
/// With no density R, the scheme is TR-BDF2, which is L-stable. With one, it is the implicit midpoint rule, which keeps
/// the energy of a linear wave exactly. Both are of second order, also where terms, loads or Dirichlet data read the time.
/// The steps are fixed, or follow an estimate of their error.
///
/// ```
/// use sumfact::{Coefficient, Device, Mesh, Parameter, Space, Stepper, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 4)?;
/// let time = Parameter::new(0.0);
/// let exact = Coefficient::scalar(|p| (-p.parameter(&time)).exp() * p.x.cos());
/// let heat = Stepper::builder(&space, [Term::diffusion(1.0)]).capacity(1.0).time(&time);
/// let mut heat = heat.dirichlet(&space.dirichlet(&exact)?).initial(space.interpolate(&exact)?).until(2.0)?;
/// while heat.advance()? {}
/// assert!(space.l2_error(heat.solution(), &exact)? < 1e-4);
/// # Ok::<(), sumfact::Error>(())
/// ```
pub struct Stepper<T: Scalar = f64> {
    equations: Equations<T>,
    scheme: Box<dyn Scheme<T>>,
    clock: Clock,
    /// What chooses the steps, unless they are fixed.
    control: Option<Control<T>>,
    u: Vector<T>,
    /// What rounding has kept out of `u`, which many short steps would otherwise lose.
    carry: Vector<T>,
    trial: Trial<T>,
    steps: usize,
    rejected: usize,
}

impl<T: Scalar> Stepper<T> {
    /// Takes one step, and says whether there was one left to take. The time's parameter then holds the new time.
    ///
    /// # Errors
    /// [`ErrorKind::Solver`](crate::ErrorKind::Solver) if even a very short step fails, as where the solution blows up,
    /// and [`ErrorKind::Expression`](crate::ErrorKind::Expression) if the data is no longer finite. The solution stays
    /// at the last time that was reached.
    pub fn advance(&mut self) -> Result<bool> {
        if self.clock.has_ended() {
            return Ok(false);
        }
        let result = self.step();
        self.equations.time.set(self.time());
        result.map_err(|error| error.context(format_args!("after t = {:e}", self.time())))?;
        self.steps += 1;
        Ok(true)
    }

    /// Tries steps until one is accepted. A fixed one that fails is taken in parts.
    fn step(&mut self) -> Result<()> {
        loop {
            self.control.iter().for_each(|control| control.resolve_data(&mut self.clock));
            let step = self.clock.step();
            let outcome = self.scheme.attempt(&mut self.equations, &self.u, step, &mut self.trial)?;
            let (order, is_shortest) = (self.scheme.error_order(), self.clock.is_shortest());
            let error = match &mut self.control {
                _ if outcome != Outcome::Converged => f64::INFINITY,
                Some(control) => control.judge(&mut self.equations, &self.u, &mut self.trial)?,
                None => 0.0,
            };
            // No step is short enough for a jump in the data, so a few are taken regardless.
            let is_forced = is_shortest && error.is_finite() && self.control.as_ref().is_some_and(Control::may_force);
            if error <= 1.0 || is_forced {
                self.accept()?;
                self.control.iter_mut().for_each(|control| control.accept(error));
                self.clock.advance(error, order);
                if self.control.is_some() || self.clock.is_on_grid() {
                    return Ok(());
                }
            } else if is_shortest {
                let cause =
                    if error.is_finite() { "its error is too large" } else { "its equations have no solution nearby" };
                bail!(
                    Solver,
                    "even a step of {:.1e} fails, since {cause}; the solution may blow up there, so check the signs of \
                     the terms and the range of their coefficients",
                    step.length
                );
            } else {
                self.clock.shorten(error, order);
                self.rejected += 1;
            }
        }
    }

    /// Moves the solution to the end of the step that was tried.
    fn accept(&mut self) -> Result<()> {
        let step = self.clock.step();
        self.scheme.accept(step)?;
        let add = Update::<T, 3, 2, 0, 0>::new(self.u.device(), |[change, is_free, g], [u, carry], []| {
            let change = change + carry;
            let sum = u + change;
            ([is_free.select(sum, g), is_free * (change - (sum - u))], [])
        })?;
        let [is_free, g] = self.equations.boundary(step.end)?;
        add.run([&self.trial.change, is_free, g], [&mut self.u, &mut self.carry], []).map(drop)
    }

    /// Returns the time that has been reached.
    pub fn time(&self) -> f64 {
        self.clock.time()
    }

    /// Returns u at that time.
    pub fn solution(&self) -> &Vector<T> {
        &self.u
    }

    /// Returns u̇ at that time. With no density, it is zero until a step has been taken.
    pub fn velocity(&self) -> &Vector<T> {
        self.scheme.velocity()
    }

    /// Returns R ü + C u̇ + A(u) − f at that time, from which a [`Reaction`](crate::Reaction) takes what a support
    /// supplies. The highest derivative counts as zero until a step has been taken.
    pub fn residual(&mut self) -> Result<Vector<T>> {
        let ([velocity, acceleration], mut r) = (self.scheme.derivatives()?, self.u.zeros_like());
        self.equations.time.set(self.time());
        self.equations.imbalance(&self.u, [&velocity, &acceleration], &mut r).map(|()| r)
    }

    /// Returns the number of steps so far.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Returns how many steps were tried, and then replaced by shorter ones.
    pub fn rejected_steps(&self) -> usize {
        self.rejected
    }

    /// Returns the Krylov iterations of all steps together.
    pub fn iterations(&self) -> usize {
        self.equations.iterations
    }

    /// Returns what the user should know about how the problem is solved.
    pub fn notices(&self) -> &[String] {
        &self.equations.notices
    }
}

impl<T: Scalar> std::fmt::Debug for Stepper<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stepper({:?} at t = {})", self.u, self.time())
    }
}
