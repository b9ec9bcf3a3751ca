//! From an operator and some choices to a solver.

use super::Solver;
use crate::krylov::{Inverse, Monitor, System};
use crate::operator::BoxedMap;
use crate::{Dirichlet, LinearMap, Method, Operator};
use std::fmt;
use std::ops::ControlFlow;
use sumfact_core::{Result, Scalar, bail, ensure};
use sumfact_runtime::AnyVector;

/// An approximate inverse that speeds a solver up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preconditioner {
    /// Jacobi, multigrid or a factorization, whichever is expected to be cheapest. An iteration that proves slow gives
    /// way to the factorization, if that fits in memory. A map that is no bilinear form gets none.
    #[default]
    Auto,
    /// The identity.
    None,
    /// The inverse of the diagonal.
    Jacobi,
    /// Multigrid in the order, and algebraic multigrid below order 1. Forms without derivatives get Jacobi.
    Multigrid,
    /// The map given to [`SolverBuilder::custom_preconditioner`].
    Custom,
    /// A sparse factorization on the host, in `f64`. The Krylov method only has its rounding left to correct.
    Direct,
}

impl fmt::Display for Preconditioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A [`Solver`] in the making.
#[must_use]
pub struct SolverBuilder<'a, T: Scalar = f64> {
    a: BoxedMap<'a, T>,
    approximation: Option<&'a Operator<T>>,
    dirichlet: Option<Dirichlet<T>>,
    preconditioner: Preconditioner,
    custom: Option<BoxedMap<'a, T>>,
    tolerance: Option<f64>,
    max_iterations: usize,
    monitor: Option<Monitor<'a>>,
    /// Whether a curl or a divergence with no mass has its null space taken out of the load and the solution.
    pub(super) may_gauge: bool,
}

impl<'a, T: Scalar> SolverBuilder<'a, T> {
    pub(super) fn new(a: BoxedMap<'a, T>) -> Self {
        Self {
            a,
            approximation: None,
            dirichlet: None,
            preconditioner: Preconditioner::Auto,
            custom: None,
            tolerance: None,
            max_iterations: super::DEFAULT_ITERATIONS,
            monitor: None,
            may_gauge: true,
        }
    }

    /// Fixes some unknowns, and leaves their equations out.
    pub fn dirichlet(mut self, dirichlet: &Dirichlet<T>) -> Self {
        self.dirichlet = Some(dirichlet.clone());
        self
    }

    /// Chooses the preconditioner.
    pub fn preconditioner(mut self, preconditioner: Preconditioner) -> Self {
        self.preconditioner = preconditioner;
        self
    }

    /// Builds the preconditioner from another operator on the same space, which should be close to the one solved for.
    pub fn approximation(mut self, operator: &'a Operator<T>) -> Self {
        self.approximation = Some(operator);
        self
    }

    /// Takes an approximate inverse of your own.
    pub fn custom_preconditioner(mut self, inverse: impl LinearMap<T> + Send + 'a) -> Self {
        self.custom = Some(Box::new(inverse));
        self.preconditioner(Preconditioner::Custom)
    }

    /// Sets the [relative residual](super::Report::residual) to reach. The default is 1e-10, or the rounding floor
    /// where that is larger. The [estimated error](super::Report::error_estimate) must be small too.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.tolerance = Some(tolerance);
        self
    }

    /// Limits the iterations of each solve. The default is 10,000.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.max_iterations = iterations;
        self
    }

    /// Calls `monitor` after each iteration, with its number from 1 and the method's estimate of the relative residual.
    /// On a divided mesh, it must stop all ranks or none.
    pub fn monitor(mut self, monitor: impl FnMut(usize, f64) -> ControlFlow<()> + Send + 'a) -> Self {
        self.monitor = Some(Box::new(monitor));
        self
    }

    /// Sets the preconditioner up.
    ///
    /// # Errors
    /// If the operator is not square, the Dirichlet data is of another space, the tolerance is not positive, or the
    /// preconditioner does not suit the operator or does not fit in memory.
    pub fn build(self) -> Result<Solver<'a, T>> {
        self.tolerance.map_or(Ok(()), super::ensure_tolerance)?;
        for operator in self.a.operator().into_iter().chain(self.approximation) {
            let square = operator.end(0).admit(operator.end(1), "").is_ok();
            ensure!(square, NotSquare, "a solver needs the same trial and test space; drop the test space");
            self.a.operator().map(|a| a.end(0).admit(operator.end(0), "the approximation")).transpose()?;
            let values = self.dirichlet.as_ref().map(|dirichlet| dirichlet.last().layout());
            values.map(|values| operator.end(0).admit(values, "the Dirichlet data")).transpose()?;
        }
        let Self {
            a, approximation, mut dirichlet, preconditioner, custom, tolerance, max_iterations, monitor, ..
        } = self;
        let [own, near] = [a.operator(), approximation].map(|operator| operator?.bilinear.as_ref());
        dirichlet.as_mut().zip(own).map_or(Ok(()), |(dirichlet, form)| dirichlet.exclude_boundaries_of(&form.weak))?;
        let inverse = match (preconditioner, custom) {
            (Preconditioner::Custom, Some(map)) => Inverse::Map(map),
            (Preconditioner::Custom, None) => bail!(Argument, "there is no custom preconditioner; give one"),
            _ => Inverse::Identity,
        };
        let constraints =
            dirichlet.as_ref().map(|it| &it.constraints).or(near.or(own).map(|form| &form.trial.constraints));
        let fixed = constraints.map(|map| map.fixed.clone()).unwrap_or_default();
        let mut solver = Solver {
            system: System { a, inverse, fixed, fusion: None },
            dirichlet,
            approximation,
            asked: preconditioner,
            tolerance,
            max_iterations,
            monitor,
            tracker: None,
            materials: Default::default(),
            examined: None,
            conditioning: Default::default(),
            null_space: None,
            gauge: None,
            may_gauge: self.may_gauge,
            ladder: None,
            method: Method::Cg,
            preconditioner,
            scales: None,
            notices: Vec::new(),
            work: Vec::new(),
            noise: None,
        };
        solver.set_up().map(|()| solver)
    }
}

impl<T: Scalar> fmt::Debug for SolverBuilder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SolverBuilder(preconditioner {})", self.preconditioner)
    }
}
