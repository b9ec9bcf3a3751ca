//! From an operator and some choices to a solver.

use super::floating::Floating;
use super::map::Boxed;
use super::multigrid::{self, Problem};
use super::system::{Fixed, Inverse, System};
use super::{LinearMap, Method, Monitor, Solver};
use crate::term::Kind;
use crate::update::Update;
use crate::view::AnyVector;
use crate::{Dirichlet, Operator, Vector};
use std::fmt;
use std::ops::ControlFlow;
use sumfact_core::{Result, Scalar, bail, ensure};

/// The number of unknowns from which multigrid repays its set-up.
const LARGE: usize = 5000;

/// An approximate inverse that speeds a solver up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preconditioner {
    /// Multigrid for large problems that it suits, Jacobi for other forms, and none for other maps.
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
}

impl fmt::Display for Preconditioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A [`Solver`] in the making.
#[must_use]
pub struct SolverBuilder<'a, T: Scalar = f64> {
    a: Boxed<'a, T>,
    approximation: Option<&'a Operator<T>>,
    dirichlet: Option<Dirichlet<T>>,
    preconditioner: Preconditioner,
    custom: Option<Boxed<'a, T>>,
    tolerance: Option<f64>,
    max_iterations: usize,
    monitor: Option<Monitor<'a>>,
}

impl<'a, T: Scalar> SolverBuilder<'a, T> {
    pub(super) fn new(a: Boxed<'a, T>) -> Self {
        Self {
            a,
            approximation: None,
            dirichlet: None,
            preconditioner: Preconditioner::Auto,
            custom: None,
            tolerance: None,
            max_iterations: 10_000,
            monitor: None,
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
    /// where that is larger.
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
    pub fn build(mut self) -> Result<Solver<'a, T>> {
        self.tolerance.map_or(Ok(()), super::ensure_tolerance)?;
        for operator in self.a.operator().into_iter().chain(self.approximation) {
            let square = operator.end(0).admit(operator.end(1), "").is_ok();
            ensure!(square, NotSquare, "a solver needs the same trial and test space; drop the test space");
            self.a.operator().map(|a| a.end(0).admit(operator.end(0), "the approximation")).transpose()?;
            let values = self.dirichlet.as_ref().map(|dirichlet| dirichlet.last().extent());
            values.map(|values| operator.end(0).admit(values, "the Dirichlet data")).transpose()?;
        }
        let pins = self.form().and_then(|form| Dirichlet::of_pins(&form.origin.as_ref()?.0.trial));
        self.dirichlet = self.dirichlet.take().or(pins);
        let (mut notices, mut scales) = (Vec::new(), None);
        let (preconditioner, inverse) = self.inverse(&mut notices, &mut scales)?;
        let guessed = self.preconditioner == Preconditioner::Auto && preconditioner == Preconditioner::Multigrid;
        let convects = |form: &&Operator<T>| {
            form.origin.iter().flat_map(|origin| &origin.0.terms).any(|term| term.kind == Kind::Convection)
        };
        let reserve = self.form().filter(|form| guessed && convects(form)).map(jacobi).transpose()?;
        if let Some(form) = self.form().filter(|_| scales.is_none() && !matches!(inverse, Inverse::Diagonal(_))) {
            invert(scales.insert(form.diagonal()?))?;
        }
        let symmetric = self.a.is_symmetric() && !matches!(&inverse, Inverse::Map(map) if !map.is_symmetric());
        let Self { a, dirichlet, tolerance, max_iterations, monitor, .. } = self;
        let dofs = dirichlet.as_ref().map_or(&[][..], |dirichlet| &dirichlet.dofs);
        let floating = a.operator().map_or(Ok(None), |a| Floating::find(a, dofs))?;
        if floating.is_some() {
            notices.push(
                "nothing holds a constant or a rigid motion of the mesh or of a part of it, so the solution is the one \
                 with zero mean there"
                    .to_owned(),
            );
        }
        let fixed = dirichlet.as_ref().map(|dirichlet| Fixed::new::<T>(dirichlet.last().device(), dofs.to_vec()));
        let fixed = fixed.transpose()?.unwrap_or_default();
        let (system, method) = (System { a, inverse, fixed }, if symmetric { Method::Cg } else { Method::Gmres });
        Ok(Solver {
            system,
            dirichlet,
            floating,
            reserve,
            scales,
            method,
            preconditioner,
            tolerance,
            max_iterations,
            monitor,
            notices,
            work: Vec::new(),
        })
    }

    /// Returns the bilinear form that preconditioners are built from.
    fn form(&self) -> Option<&Operator<T>> {
        self.approximation.or(self.a.operator()).filter(|operator| operator.origin.is_some())
    }

    /// Returns the preconditioner, and leaves the inverse of a diagonal in `scales` if that comes with it.
    fn inverse(
        &mut self,
        notices: &mut Vec<String>,
        scales: &mut Option<Vector<T>>,
    ) -> Result<(Preconditioner, Inverse<'a, T>)> {
        let custom = self.custom.take();
        let form = match (self.preconditioner, self.form(), custom) {
            (Preconditioner::Custom, _, Some(map)) => return Ok((Preconditioner::Custom, Inverse::Map(map))),
            (Preconditioner::Custom, ..) => bail!(Argument, "there is no custom preconditioner; give one"),
            (Preconditioner::None, ..) | (Preconditioner::Auto, None, _) => {
                return Ok((Preconditioner::None, Inverse::Identity));
            }
            (asked, None, _) => bail!(Argument, "{asked} needs a bilinear form; give one as the approximation"),
            (_, Some(form), _) => form,
        };
        let (asked, held) = (self.preconditioner, self.dirichlet.as_ref().map_or(&[][..], |dirichlet| &dirichlet.held));
        let (automatic, problem) = (asked == Preconditioner::Auto, Problem::new(form, held));
        match problem.filter(|it| asked == Preconditioner::Multigrid || automatic && it.finest.global_dofs() >= LARGE) {
            Some(problem) => match multigrid::build(&problem, scales) {
                Ok(cycle) => return Ok((Preconditioner::Multigrid, Inverse::Map(cycle))),
                Err(error) if automatic && problem.can_recover(&error) => {
                    notices.push(format!("Jacobi is used, because multigrid could not be set up: {error}"));
                }
                Err(error) => return Err(error.context("multigrid")),
            },
            None if asked == Preconditioner::Multigrid => notices.push(
                "Jacobi is used, because multigrid only helps with a diffusion, elasticity, curl-curl or div-div term \
                 that couples the cells"
                    .to_owned(),
            ),
            None => {}
        }
        Ok((Preconditioner::Jacobi, jacobi(form)?))
    }
}

fn jacobi<'a, T: Scalar>(form: &Operator<T>) -> Result<Inverse<'a, T>> {
    let mut diagonal = form.diagonal()?;
    invert(&mut diagonal).map(|()| Inverse::Diagonal(diagonal.into()))
}

/// Inverts the magnitudes of the diagonal, which is positive definite, as CG and MINRES need, whatever the operator.
pub(super) fn invert<T: Scalar>(diagonal: &mut Vector<T>) -> Result<()> {
    let invert = Update::<T, 0, 1, 0, 0>::new(diagonal.device(), |[], [d], []| ([1.0 / d.select(d.abs(), 1.0)], []))?;
    invert.run([], [diagonal], []).map(drop)
}

impl<T: Scalar> fmt::Debug for SolverBuilder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SolverBuilder(preconditioner {})", self.preconditioner)
    }
}
