//! Eigenvalues and modes of A u = λ M u.

mod block;
mod dense;
mod lanczos;
mod lobpcg;
mod pencil;

use crate::krylov::Monitor;
use crate::{Dirichlet, Operator, Outcome, Preconditioner, Vector};
use pencil::Pencil;
use std::fmt;
use std::ops::ControlFlow;
use sumfact_core::{Precision, Result, Scalar, ensure};

/// The most modes of one solve. The dense work grows with the cube of their number.
const MOST_MODES: usize = 500;

/// Finds eigenvalues of A u = λ M u, for a symmetric A and a positive definite M, on the device of their space.
///
/// The lowest come from LOBPCG, and those [near](Self::near) a value from the block Lanczos method on (A − s M)⁻¹ M.
/// A multiple eigenvalue is repeated. Constants and rigid motions count. Fields with no curl in `hcurl`, or with no
/// divergence in `hdiv`, do not.
///
/// ```
/// use std::f64::consts::PI;
/// use sumfact::{Device, Eigensolver, Mesh, Operator, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([3, 3])?, 5)?;
/// let (a, m) = (Operator::new(&space, [Term::diffusion(1.0)])?, Operator::new(&space, [Term::mass(1.0)])?);
/// let modes = Eigensolver::new(&a, &m).dirichlet(&space.dirichlet(0.0)?).solve(3)?;
/// assert!((modes.eigenvalues()[2] - 5.0 * PI * PI).abs() < 1e-4);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[must_use]
pub struct Eigensolver<'a, T: Scalar = f64> {
    a: &'a Operator<T>,
    m: &'a Operator<T>,
    dirichlet: Option<Dirichlet<T>>,
    near: Option<f64>,
    settings: Settings<'a>,
}

/// What the user has chosen for either method.
struct Settings<'a> {
    preconditioner: Preconditioner,
    tolerance: f64,
    max_iterations: usize,
    monitor: Option<Monitor<'a>>,
}

/// Eigenvalues with their modes, and the account of how they were found. It prints as a sentence.
#[derive(Debug)]
pub struct Modes<T: Scalar = f64> {
    eigenvalues: Vec<f64>,
    vectors: Vec<Vector<T>>,
    iterations: usize,
    residual: f64,
    preconditioner: Preconditioner,
    outcome: Outcome,
    notices: Vec<String>,
}

impl<'a, T: Scalar> Eigensolver<'a, T> {
    /// Starts a solver for two bilinear forms on one space.
    pub fn new(a: &'a Operator<T>, m: &'a Operator<T>) -> Self {
        let tolerance = if T::PRECISION == Precision::Double { 1e-6 } else { 1e-4 };
        let settings =
            Settings { preconditioner: Preconditioner::Auto, tolerance, max_iterations: 1000, monitor: None };
        Self { a, m, dirichlet: None, near: None, settings }
    }

    /// Holds the modes at zero where the condition fixes unknowns, whatever its values.
    pub fn dirichlet(self, dirichlet: &Dirichlet<T>) -> Self {
        Self { dirichlet: Some(dirichlet.clone()), ..self }
    }

    /// Asks for the eigenvalues that are nearest to `value`, which may be one itself, in place of the lowest.
    pub fn near(self, value: f64) -> Self {
        Self { near: Some(value), ..self }
    }

    /// Chooses the preconditioner.
    pub fn preconditioner(mut self, preconditioner: Preconditioner) -> Self {
        self.settings.preconditioner = preconditioner;
        self
    }

    /// Sets the [residual](Modes::residual) to reach, unless that is below rounding. The default is 1e-6, or 1e-4 in
    /// `f32`.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.settings.tolerance = tolerance;
        self
    }

    /// Limits the iterations, each of which improves all modes. The default is 1,000.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.settings.max_iterations = iterations;
        self
    }

    /// Calls `monitor` with the number and the residual of each iteration. On a divided mesh, it must stop all ranks or
    /// none.
    pub fn monitor(mut self, monitor: impl FnMut(usize, f64) -> ControlFlow<()> + Send + 'a) -> Self {
        self.settings.monitor = Some(Box::new(monitor));
        self
    }

    /// Finds `count` eigenvalues with their modes.
    ///
    /// # Errors
    /// [`ErrorKind::Solver`](crate::ErrorKind::Solver) unless they converge, and as [`attempt`](Self::attempt).
    pub fn solve(&mut self, count: usize) -> Result<Modes<T>> {
        let modes = self.attempt(count)?;
        ensure!(modes.converged(), Solver, "{modes}");
        Ok(modes)
    }

    /// The same as [`solve`](Self::solve), but returns what there is whether or not it has converged.
    ///
    /// # Errors
    /// If A or M is not a symmetric form on the one space, M is not positive, the space has fewer modes than `count`,
    /// that is 0 or above 500, or the vectors do not fit in memory.
    pub fn attempt(&mut self, count: usize) -> Result<Modes<T>> {
        let settings = &mut self.settings;
        crate::solve::ensure_tolerance(settings.tolerance)?;
        // Beyond this, a mode cannot be told from one that is still on its way to a lower eigenvalue.
        settings.tolerance = settings.tolerance.min(1e-2);
        ensure!(count > 0, Argument, "no eigenvalue is asked for; give a count of 1 or more");
        ensure!(
            self.near.is_none_or(f64::is_finite),
            Argument,
            "the value to search near is not finite; give a number"
        );
        let mut pencil = Pencil::new(self.a, self.m, self.dirichlet.as_ref(), count)?;
        let mut modes = match self.near {
            None => lobpcg::lowest(&mut pencil, count, settings)?,
            Some(near) if near > pencil.base => lanczos::nearest(&mut pencil, near, count, settings)?,
            // Such a value is usually below the spectrum, and from far below a shift tells no eigenvalues apart.
            Some(near) => match lobpcg::lowest(&mut pencil, count, settings)? {
                lowest if pencil.is_semidefinite || lowest.eigenvalues.iter().all(|&value| value >= near) => lowest,
                _ => lanczos::nearest(&mut pencil, near, count, settings)?,
            },
        };
        if modes.converged() {
            pencil::ensure_enough(modes.eigenvalues.len(), count)?;
        }
        if self.dirichlet.as_mut().map(|it| it.values()?.norm()).transpose()?.is_some_and(|size| size > 0.0) {
            modes.notices.push("modes are zero where Dirichlet data is given, so its values have no effect".to_owned());
        }
        Ok(modes)
    }
}

impl Settings<'_> {
    /// Reports an iteration that has not converged, and says why it is the last, if it is.
    fn halts(&mut self, iteration: usize, residual: f64) -> Option<Outcome> {
        if self.monitor.as_mut().is_some_and(|monitor| monitor(iteration, residual).is_break()) {
            return Some(Outcome::Stopped);
        }
        (iteration >= self.max_iterations).then_some(Outcome::IterationLimit)
    }
}

impl<T: Scalar> Modes<T> {
    /// Starts the account, with no mode.
    fn new(preconditioner: Preconditioner) -> Self {
        let (eigenvalues, vectors, notices) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            eigenvalues,
            vectors,
            iterations: 0,
            residual: 0.0,
            preconditioner,
            outcome: Outcome::Converged,
            notices,
        }
    }

    /// Takes the lowest `count` of some pairs of an eigenvalue and its mode.
    fn with(self, pairs: impl IntoIterator<Item = (f64, Vector<T>)>, count: usize) -> Self {
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (eigenvalues, vectors) = pairs.into_iter().take(count).unzip();
        Self { eigenvalues, vectors, ..self }
    }

    /// Returns the eigenvalues, ascending.
    pub fn eigenvalues(&self) -> &[f64] {
        &self.eigenvalues
    }

    /// Returns √λ / 2π for each eigenvalue, or 0 for a negative one.
    pub fn frequencies(&self) -> Vec<f64> {
        self.eigenvalues.iter().map(|value| value.max(0.0).sqrt() / std::f64::consts::TAU).collect()
    }

    /// Returns the mode of each eigenvalue. They are orthonormal under M.
    pub fn vectors(&self) -> &[Vector<T>] {
        &self.vectors
    }

    /// Returns the modes themselves.
    pub fn into_vectors(self) -> Vec<Vector<T>> {
        self.vectors
    }

    /// Returns the number of iterations.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Returns the largest relative residual A u − λ M u, as the preconditioner or the shifted inverse measures it. It
    /// is about the error of a mode, and its square is about the relative error of an eigenvalue.
    pub fn residual(&self) -> f64 {
        self.residual
    }

    /// Returns the preconditioner of the last iteration.
    pub fn preconditioner(&self) -> Preconditioner {
        self.preconditioner
    }

    /// Returns why the iteration ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Says whether every mode meets the tolerance, or is as good as rounding allows.
    pub fn converged(&self) -> bool {
        self.outcome == Outcome::Converged
    }

    /// Returns what the user should know about how the problem was solved.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}

impl<T: Scalar> fmt::Display for Modes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { iterations, residual, preconditioner, .. } = self;
        let verb = if self.converged() { "converged" } else { "did not converge" };
        write!(f, "the eigenvalues {verb} in {iterations} iteration(s) (preconditioner: {preconditioner}), ")?;
        write!(f, "at a relative residual of {residual:.1e}")?;
        let cause = match self.outcome {
            Outcome::Converged => return Ok(()),
            Outcome::Stopped => "they were stopped",
            Outcome::IterationLimit => return write!(f, ": {}", self.outcome),
            Outcome::NotFinite => "a NaN or an infinity turned up; use f64 if this is f32, or choose other units",
            Outcome::Uncertain => "this precision cannot hold them; use f64 if this is f32, or a coarser mesh",
            _ => "the residual no longer falls; use f64 if this is f32, or the preconditioner direct",
        };
        write!(f, ": {cause}")
    }
}

impl<T: Scalar> fmt::Debug for Eigensolver<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Eigensolver({:?}, preconditioner {})", self.a, self.settings.preconditioner)
    }
}
