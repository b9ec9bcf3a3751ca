//! Newton's method, with Krylov solves and a line search.

use super::floating::TOLERATED;
use super::system::{Fixed, Inverse};
use super::{Outcome, Preconditioner, Solver, rounding_floor};
use crate::pass::Job;
use crate::view::AnyVector;
use crate::{Dirichlet, Nonlinear, Vector, View, ViewMut};
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use sumfact_core::task::Accum;
use sumfact_core::{Result, Scalar, ensure};

/// How many times the line search halves a step before it gives up.
const HALVINGS: i32 = 20;

/// Solves R(u) = b for a [`Nonlinear`] residual, on the device of its space.
///
/// Each step solves for the Jacobian just accurately enough to converge quadratically, and is halved until the
/// residual falls. The first also carries the change of the Dirichlet values into the inside.
///
/// ```
/// use sumfact::{Device, Flux, Mesh, Newton, Nonlinear, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([3, 3])?, 2)?;
/// let cubic = Term::custom(&space, |_, u| Flux::value(u.value().pow(3.0)));
/// let (problem, mut u) = (Nonlinear::new(&space, [Term::diffusion(1.0), cubic])?, space.zeros());
/// Newton::new(&problem).dirichlet(&space.dirichlet(2.0)?).solve(&space.source(8.0)?, &mut u)?; // −Δu + u³ = 8
/// assert!(space.l2_error(&u, 2.0)? < 1e-9);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[must_use]
pub struct Newton<'a, T: Scalar = f64> {
    problem: &'a Nonlinear<T>,
    dirichlet: Option<Dirichlet<T>>,
    preconditioner: Preconditioner,
    tolerance: f64,
    max_iterations: usize,
    stop: Option<Arc<dyn Fn() -> bool + Send + Sync + 'a>>,
    /// What the first solve sets up: the fixed unknowns, the linear solver, and the passes of the diagonal.
    fixed: Option<Fixed>,
    solver: Option<Solver<'a, T>>,
    diagonal: Vec<Job>,
    work: [Vector<T>; 4],
}

/// The account of one nonlinear solve. It prints as a sentence.
#[derive(Clone, Debug)]
pub struct NewtonReport {
    residuals: Vec<f64>,
    linear_iterations: usize,
    outcome: Outcome,
}

impl<'a, T: Scalar> Newton<'a, T> {
    /// Starts a solver for `problem`. It can be used for any number of solves.
    pub fn new(problem: &'a Nonlinear<T>) -> Self {
        Self {
            problem,
            dirichlet: None,
            preconditioner: Preconditioner::Auto,
            tolerance: super::DEFAULT_TOLERANCE,
            max_iterations: 50,
            stop: None,
            fixed: None,
            solver: None,
            diagonal: Vec::new(),
            work: [(); 4].map(|()| problem.space.zeros()),
        }
    }

    /// Fixes some unknowns, and leaves their equations out.
    pub fn dirichlet(self, dirichlet: &Dirichlet<T>) -> Self {
        Self { dirichlet: Some(dirichlet.clone()), fixed: None, solver: None, ..self }
    }

    /// Chooses the preconditioner. Jacobi is updated in place at each step, and multigrid is set up again.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner, solver: None, ..self }
    }

    /// Sets the residual to reach, relative to the first. The default is 1e-10. A solve has also converged once a
    /// step below √ε ‖u‖ no longer halves the residual, which is then rounding.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Limits the steps of each solve. The default is 50.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    pub(crate) fn stop_when(self, stop: impl Fn() -> bool + Send + Sync + 'a) -> Self {
        Self { stop: Some(Arc::new(stop)), solver: None, ..self }
    }

    /// Solves R(u) = b, starting from `u`.
    ///
    /// # Errors
    /// [`ErrorKind::Solver`](crate::ErrorKind::Solver) unless the solve converges, and as [`attempt`](Self::attempt).
    pub fn solve<'v>(&mut self, b: impl Into<View<'v, T>>, u: impl Into<ViewMut<'v, T>>) -> Result<NewtonReport> {
        let report = self.attempt(b, u)?;
        ensure!(report.converged(), Solver, "{report}");
        Ok(report)
    }

    /// The same as [`solve`](Self::solve), but returns the report whether or not the solve converges.
    ///
    /// # Errors
    /// If a vector or the Dirichlet data is of another space, the tolerance is not positive, or the linear solver
    /// cannot be set up.
    pub fn attempt<'v>(&mut self, b: impl Into<View<'v, T>>, u: impl Into<ViewMut<'v, T>>) -> Result<NewtonReport> {
        super::ensure_tolerance(self.tolerance)?;
        let extent = self.problem.space.extent();
        let wanted = [(extent, "the right-hand side"), (extent, "the solution")];
        b.into().with_output(u.into(), wanted, |b, u| self.run(b, u))
    }

    fn run(&mut self, b: &Vector<T>, u: &mut Vector<T>) -> Result<NewtonReport> {
        let extent = self.problem.space.extent();
        super::ensure_divided(extent, [b, u])?;
        if let Some(dirichlet) = &mut self.dirichlet {
            extent.admit(dirichlet.values()?.extent(), "the Dirichlet data")?;
            if self.fixed.is_none() {
                self.fixed = Some(Fixed::new::<T>(extent.device, dirichlet.dofs.clone())?);
            }
        }
        let mut work = std::mem::replace(&mut self.work, [(); 4].map(|()| extent.zeros()));
        let mut report = NewtonReport { residuals: Vec::new(), linear_iterations: 0, outcome: Outcome::Converged };
        report.outcome = self.iterate(b, u, &mut work, &mut report)?;
        self.work = work;
        Ok(report)
    }

    fn iterate(
        &mut self,
        b: &Vector<T>,
        u: &mut Vector<T>,
        [r, gap, step, trial]: &mut [Vector<T>; 4],
        report: &mut NewtonReport,
    ) -> Result<Outcome> {
        let (epsilon, mut scale, mut is_rounding) = (T::PRECISION.epsilon(), None, false);
        let mut norm = self.defect(b, u, r)?;
        loop {
            // While u lacks its Dirichlet values, the step is known there, and its image joins the right-hand side.
            gap.assign(u)?;
            self.impose(gap)?;
            gap.add_scaled(-1.0, u)?;
            let (is_held, jacobian) = (gap.norm()? == 0.0, self.problem.jacobian(&*u)?);
            if !is_held {
                jacobian.apply(&*gap, &mut *step)?;
                r.add_scaled(-1.0, step)?;
                self.clear(r)?;
                norm = r.norm()?;
            }
            let relative = if norm == 0.0 { 0.0 } else { norm / *scale.get_or_insert(norm) };
            report.residuals.push(relative);
            match relative {
                _ if !relative.is_finite() => return Ok(Outcome::NotFinite),
                _ if is_held && (relative <= self.tolerance || is_rounding) => return Ok(Outcome::Converged),
                _ if report.iterations() >= self.max_iterations => return Ok(Outcome::IterationLimit),
                _ => {}
            }
            let accuracy = relative.max(0.1 * self.tolerance / relative).min(1e-3).max(epsilon.sqrt());
            step.fill(0.0)?;
            let solver = self.linear(jacobian)?;
            solver.tolerance = Some(accuracy);
            // A singular Jacobian says nothing about the data, so the step is for the part of r that it can reach.
            let unreached = norm * solver.floating.as_ref().map_or(Ok(0.0), |floating| floating.balance(r))?;
            let linear = solver.attempt(&*r, &mut *step)?;
            report.linear_iterations += linear.iterations();
            if linear.outcome() == Outcome::Stopped {
                return Ok(Outcome::Stopped);
            }
            step.add_scaled(1.0, gap)?;
            let mut is_small = is_held && linear.residual() < 0.1 && step.norm()? <= epsilon.sqrt() * u.norm()?;
            if is_small && unreached > 0.0 {
                // The step is also small where all of r is out of its reach, and that is no solution.
                let floor = rounding_floor(&mut solver.system, u, trial, gap)?;
                is_small = unreached <= floor.max(TOLERATED * b.norm()?);
            }
            let mut lengths = (0..=HALVINGS).map(|halvings| 0.5_f64.powi(halvings));
            norm = loop {
                let Some(length) = lengths.next() else { return Ok(Outcome::Stagnation) };
                trial.assign(u)?;
                trial.add_scaled(length, step)?;
                if length == 1.0 {
                    self.impose(trial)?;
                }
                let next = self.defect(b, trial, r)?;
                is_rounding = is_small && next > 0.5 * norm;
                if next.is_finite() && (!is_held || is_small || next <= (1.0 - 1e-4 * length) * norm) {
                    break next;
                }
            };
            u.assign(trial)?;
        }
    }

    /// Sets r = b − R(u) on the free unknowns, and returns its norm.
    fn defect(&self, b: &Vector<T>, u: &Vector<T>, r: &mut Vector<T>) -> Result<f64> {
        self.problem.residual(u, &mut *r)?;
        r.subtract_from(b)?;
        self.clear(r)?;
        r.norm()
    }

    fn clear(&self, x: &mut Vector<T>) -> Result<()> {
        self.fixed.as_ref().map_or(Ok(()), |fixed| fixed.clear(x))
    }

    /// Gives `u` the Dirichlet values.
    fn impose(&self, u: &mut Vector<T>) -> Result<()> {
        self.clear(u)?;
        self.dirichlet.as_ref().map_or(Ok(()), |dirichlet| u.add_scaled(1.0, dirichlet.last()))
    }

    /// Returns the linear solver, with a preconditioner for the Jacobian as it is now.
    fn linear(&mut self, jacobian: &'a crate::Operator<T>) -> Result<&mut Solver<'a, T>> {
        // Multigrid and a null space belong to the state at which they were found.
        let lasts =
            |solver: &Solver<'a, T>| solver.floating.is_none() && !matches!(solver.system.inverse, Inverse::Map(_));
        let mut solver = match self.solver.take().filter(lasts) {
            Some(solver) => solver,
            None => {
                let mut builder = Solver::builder(jacobian).preconditioner(self.preconditioner);
                if let Some(dirichlet) = &self.dirichlet {
                    builder = builder.dirichlet(&dirichlet.homogeneous());
                }
                if let Some(stop) = self.stop.clone() {
                    let flow = move |_, _| if stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
                    builder = builder.monitor(flow);
                }
                builder.build()?
            }
        };
        if let Inverse::Diagonal(inverse) = &mut solver.system.inverse {
            if self.diagonal.is_empty() {
                self.diagonal = jacobian.diagonal_jobs()?;
            }
            inverse.fill(0.0)?;
            self.diagonal.iter().try_for_each(|job| job.run(None, inverse.storage.target(Accum::Add)?, Accum::Add))?;
            inverse.sum_shared()?;
            super::builder::invert(inverse)?;
        }
        Ok(self.solver.insert(solver))
    }
}

impl<T: Scalar> fmt::Debug for Newton<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Newton({:?}, preconditioner {})", self.problem, self.preconditioner)
    }
}

impl NewtonReport {
    /// Returns the number of steps.
    pub fn iterations(&self) -> usize {
        self.residuals.len() - 1
    }

    /// Returns the Krylov iterations of all steps together.
    pub fn linear_iterations(&self) -> usize {
        self.linear_iterations
    }

    /// Returns ‖b − R(u)‖ over the free unknowns at the start and after each step, relative to the first. Until u has
    /// its Dirichlet values, this is the residual that the Jacobian predicts for them.
    pub fn residuals(&self) -> &[f64] {
        &self.residuals
    }

    /// Returns why the solve ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Says whether the residual meets the tolerance, or is rounding.
    pub fn converged(&self) -> bool {
        self.outcome == Outcome::Converged
    }
}

impl fmt::Display for NewtonReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (steps, linear) = (self.iterations(), self.linear_iterations);
        let verb = if self.converged() { "converged" } else { "did not converge" };
        write!(f, "Newton {verb} in {steps} step(s) and {linear} linear iteration(s), ")?;
        write!(f, "at a relative residual of {:.1e}", self.residuals[steps])?;
        let cause = match self.outcome {
            Outcome::Converged => return Ok(()),
            Outcome::Stopped => return write!(f, ": it was stopped"),
            Outcome::NotFinite => "the residual or the Jacobian is NaN or infinite",
            Outcome::IterationLimit => "the limit of steps was reached",
            _ => "no step lowers the residual",
        };
        write!(f, ": {cause}; start nearer to a solution, or raise the load in stages")
    }
}
