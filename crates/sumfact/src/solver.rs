//! Krylov methods and their preconditioners.
//!
//! A solve is a loop of corrections: compute the true residual, scale it to length 1, let a Krylov method reduce it,
//! and add the result to u. So no recurrence is ever trusted, and the methods see the same scale for any data.

mod builder;
mod cg;
mod floating;
mod gmres;
mod map;
mod minres;
mod multigrid;
mod newton;
mod report;
mod system;

pub use builder::{Preconditioner, SolverBuilder};
pub use map::LinearMap;
pub use newton::{Newton, NewtonReport};
pub use report::{Method, Outcome, Report};

use crate::view::{AnyVector, Extent};
use crate::{Dirichlet, Vector, View, ViewMut};
use floating::Floating;
use map::noise;
use std::ops::ControlFlow;
use sumfact_core::{Result, Scalar, ensure};
use system::{End, Inverse, Progress, System};

type Monitor<'a> = Box<dyn FnMut(usize, f64) -> ControlFlow<()> + Send + 'a>;

/// The tolerance when none is given, unless the rounding floor is higher.
const DEFAULT_TOLERANCE: f64 = 1e-10;

/// Solves A u = b for any number of right-hand sides, on the device of the vectors.
///
/// The method is CG for a symmetric A, MINRES once A proves indefinite, and GMRES otherwise.
///
/// ```
/// use sumfact::{Coefficient, Device, Mesh, Operator, Solver, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4, 4])?, 2)?;
/// let a = Operator::new(&space, [Term::diffusion(1.0)])?;
/// let exact = Coefficient::scalar(|p| p.x * p.x);
/// let mut u = space.zeros();
/// Solver::builder(&a).dirichlet(&space.dirichlet(&exact)?).build()?.solve(&space.source(-2.0)?, &mut u)?;
/// assert!(space.l2_error(&u, &exact)? < 1e-9);
/// # Ok::<(), sumfact::Error>(())
/// ```
pub struct Solver<'a, T: Scalar = f64> {
    system: System<'a, T>,
    dirichlet: Option<Dirichlet<T>>,
    floating: Option<Floating>,
    /// The preconditioner to turn to if GMRES stalls.
    reserve: Option<Inverse<'a, T>>,
    method: Method,
    preconditioner: Preconditioner,
    tolerance: Option<f64>,
    /// The inverse of the diagonal, if there is one and it is not the preconditioner itself.
    scales: Option<Vector<T>>,
    max_iterations: usize,
    monitor: Option<Monitor<'a>>,
    notices: Vec<String>,
    /// The residual, the correction and the method's own vectors, each allocated on first use.
    work: Vec<Vector<T>>,
}

impl<'a, T: Scalar> Solver<'a, T> {
    /// Starts a solver for `a`: an `&Operator`, an `Arc<Operator>`, or a [`LinearMap`] of your own.
    pub fn builder(a: impl LinearMap<T> + Send + 'a) -> SolverBuilder<'a, T> {
        SolverBuilder::new(Box::new(a))
    }

    /// Changes the Dirichlet values, with no new set-up.
    ///
    /// # Errors
    /// If `dirichlet` fixes other unknowns than the condition that the solver was built with.
    pub fn set_dirichlet(&mut self, dirichlet: &Dirichlet<T>) -> Result<()> {
        let same = self.dirichlet.as_ref().is_some_and(|old| old.dofs == dirichlet.dofs);
        ensure!(same, Argument, "the new Dirichlet data fixes other unknowns than the solver's; build a new solver");
        self.dirichlet = Some(dirichlet.clone());
        Ok(())
    }

    /// Solves A u = b, starting from `u`, whose fixed unknowns get the Dirichlet values.
    ///
    /// # Errors
    /// [`ErrorKind::Solver`](crate::ErrorKind::Solver) unless the solve converges, and as [`attempt`](Self::attempt).
    pub fn solve<'v>(&mut self, b: impl Into<View<'v, T>>, u: impl Into<ViewMut<'v, T>>) -> Result<Report> {
        let report = self.attempt(b, u)?;
        ensure!(report.converged(), Solver, "{report}");
        Ok(report)
    }

    /// The same as [`solve`](Self::solve), but returns the report whether or not the solve converges.
    ///
    /// # Errors
    /// If a vector is of another device, space or length, the data of a pure Neumann problem is incompatible, or the
    /// device fails.
    pub fn attempt<'v>(&mut self, b: impl Into<View<'v, T>>, u: impl Into<ViewMut<'v, T>>) -> Result<Report> {
        let (b, u) = (b.into(), u.into());
        let model = self.system.a.operator().map_or_else(|| self.model(&b, &u), |a| Ok(a.end(0).zeros()))?;
        let extent = model.extent();
        let wanted = [(extent, "the right-hand side"), (extent, "the solution")];
        b.with_output(u, wanted, |b, u| self.run(extent, b, u))
    }

    /// Returns zeros of the kind that the user's own map takes. Their space, if any is known, says how they are divided.
    fn model(&self, b: &View<'_, T>, u: &ViewMut<'_, T>) -> Result<Vector<T>> {
        let own = u.zeros_like();
        let known = || [Some(&own), b.vector(), self.dirichlet.as_ref().map(Dirichlet::last)].into_iter().flatten();
        let model = known().find(|vector| vector.space.is_some());
        ensure!(model.is_some() || known().all(|vector| vector.device().ranks() == 1), Argument, "{NEEDS_SPACE}");
        Ok(model.unwrap_or(&own).zeros_like())
    }

    fn run(&mut self, extent: Extent<'_>, b: &Vector<T>, u: &mut Vector<T>) -> Result<Report> {
        ensure_divided(extent, [b, u])?;
        if self.work.first().is_none_or(|known| extent.admit(known.extent(), "").is_err()) {
            self.work = (0..2 + gmres::VECTORS).map(|_| extent.zeros()).collect();
        }
        self.dirichlet.as_mut().map(Dirichlet::values).transpose()?;
        let mut report = Report {
            iterations: 0,
            residual: 0.0,
            tolerance: self.tolerance.unwrap_or(DEFAULT_TOLERANCE),
            rounding_floor: false,
            method: self.method,
            preconditioner: self.preconditioner,
            outcome: Outcome::Converged,
            notices: self.notices.clone(),
        };
        let balanced = self.floating.as_ref().map(|floating| floating.admit(b, report.tolerance, &mut report.notices));
        self.iterate(balanced.transpose()?.as_ref().unwrap_or(b), u, &mut report)?;
        Ok(report)
    }

    fn iterate(&mut self, b: &Vector<T>, u: &mut Vector<T>, report: &mut Report) -> Result<()> {
        let [r, e, work @ ..] = &mut self.work[..] else { unreachable!("the vectors are made before") };
        let (system, floating, epsilon) = (&mut self.system, self.floating.as_ref(), T::PRECISION.epsilon());
        let values = self.dirichlet.as_ref().map(Dirichlet::last);
        let scale = system.residual(b, values, r)?;
        if scale == 0.0 {
            return if let Some(values) = values { u.assign(values) } else { u.fill(0.0) };
        }
        system.fixed.clear(u)?;
        let guessed = u.norm()? != 0.0;
        values.map(|values| u.add_scaled(1.0, values)).transpose()?;
        let settle = |system: &mut System<'a, T>, u: &mut Vector<T>, r: &mut Vector<T>| {
            floating.map(|floating| floating.centre(u)).transpose()?;
            system.residual(b, Some(u), r).map(|norm| norm / scale)
        };
        report.residual = if guessed || !scale.is_finite() { settle(system, u, r)? } else { 1.0 };
        // Rounding leaves a part of the residual that a singular operator cannot reduce, so it gets shorter runs.
        let deepest = if floating.is_some() { epsilon.sqrt() } else { 4.0 * epsilon };
        let (mut end, mut strikes) = (End::Restart, 0);
        report.outcome = loop {
            let is_small = report.residual <= report.tolerance;
            let scales = if let Inverse::Diagonal(own) = &system.inverse { Some(&**own) } else { self.scales.as_ref() };
            match end {
                _ if !report.residual.is_finite() => break Outcome::NotFinite,
                _ if is_small && is_even(scales, [r, u], e, report.tolerance)? => break Outcome::Converged,
                End::Halted(outcome) => break outcome,
                _ if strikes == 3 => break Outcome::Stagnation,
                _ if report.iterations >= self.max_iterations => break Outcome::IterationLimit,
                _ => {}
            }
            // Later corrections aim lower, because rounding has already eaten a margin once.
            let (before, aim) = (report.residual, report.tolerance * if end == End::Reached { 0.25 } else { 1.0 });
            let target = if is_small { deepest } else { deepest.max(aim / before) };
            let (iterations, limit) = (&mut report.iterations, self.max_iterations);
            let mut progress = Progress { iterations, limit, scale: before, target, monitor: &mut self.monitor };
            r.scale(1.0 / (before * scale))?;
            floating.map(|floating| floating.balance(r)).transpose()?;
            e.fill(0.0)?;
            end = match self.method {
                Method::Cg => cg::run(system, r, e, work, &mut progress),
                Method::Minres => minres::run(system, r, e, work, &mut progress),
                Method::Gmres => gmres::run(system, r, e, work, &mut progress),
            }?;
            match end {
                End::Needs(method) => (self.method, report.method) = (method, method),
                End::Halted(Outcome::NotFinite | Outcome::Breakdown) => {}
                _ => u.add_scaled(before * scale, e)?,
            }
            report.residual = settle(system, u, r)?;
            let kept = report.residual / before;
            if let Some(jacobi) = self.reserve.take_if(|_| end == End::Restart && kept > 0.5) {
                let notice = "multigrid leaves convection out and made little headway, so Jacobi took over";
                [&mut self.notices, &mut report.notices].into_iter().for_each(|all| all.push(notice.to_owned()));
                (self.preconditioner, report.preconditioner) = (Preconditioner::Jacobi, Preconditioner::Jacobi);
                system.inverse = jacobi;
            }
            strikes += usize::from(end == End::Reached && kept > 0.7 || end == End::Restart && kept > 0.999);
            if self.tolerance.is_none() && report.residual > DEFAULT_TOLERANCE {
                // A solution that has blown up must not excuse its own residual, so a high floor counts only once a
                // whole correction has left u as it was.
                let is_settled = end == End::Reached && before * scale * e.norm()? < 1e-3 * u.norm()?;
                let floor = rounding_floor(system, u, e, &mut work[0])? / scale;
                report.rounding_floor =
                    floor > DEFAULT_TOLERANCE && floor < if is_settled { 0.1 } else { 30.0 * epsilon.sqrt() };
                report.tolerance = if report.rounding_floor { floor } else { DEFAULT_TOLERANCE };
            }
        };
        Ok(())
    }
}

fn ensure_tolerance(tolerance: f64) -> Result<()> {
    let valid = tolerance > 0.0 && tolerance.is_finite();
    ensure!(valid, Argument, "the tolerance is {tolerance}; give a positive number, such as 1e-8");
    Ok(())
}

const NEEDS_SPACE: &str = "a solver on several ranks needs vectors of its space; start from `Space::zeros`";

/// Checks that the vectors of a problem on a divided mesh know that they are divided, which their norms depend on.
fn ensure_divided<T: Scalar>(problem: Extent<'_>, vectors: [&Vector<T>; 2]) -> Result<()> {
    let known = problem.halo().is_none() || vectors.iter().all(|vector| vector.space.is_some());
    ensure!(known, Argument, "{NEEDS_SPACE}");
    Ok(())
}

/// Says whether a Jacobi step from the residual `r` would hardly change `u`. A small norm of `r` does not show that
/// where the equations differ greatly in scale, since the large ones then hide the others.
fn is_even<T: Scalar>(
    scales: Option<&Vector<T>>,
    [r, u]: [&Vector<T>; 2],
    step: &mut Vector<T>,
    tolerance: f64,
) -> Result<bool> {
    let Some(scales) = scales else { return Ok(true) };
    step.assign(r)?;
    step.multiply(scales)?;
    Ok(step.norm()? <= 100.0 * tolerance.max(T::PRECISION.epsilon()) * u.norm()?)
}

/// Returns the norm of the residual that an error of a few units in the last place of each entry of `u` causes.
fn rounding_floor<T: Scalar>(
    system: &mut System<'_, T>,
    u: &Vector<T>,
    error: &mut Vector<T>,
    image: &mut Vector<T>,
) -> Result<f64> {
    noise(error)?;
    error.multiply(u)?;
    system.apply(error, image)?;
    Ok(4.0 * T::PRECISION.epsilon() * image.norm()?)
}

impl<T: Scalar> std::fmt::Debug for Solver<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Solver({}, preconditioner {})", self.method, self.preconditioner)
    }
}
