//! Nonlinear residuals and their Jacobians.

use crate::lower::{BoundKernel, IntegralGroup};
use crate::symbolic::FunctionShape;
use crate::weak_form::WeakForm;
use crate::{Assembly, Field, Operator, Space, Term, View, ViewMut};
use sumfact_core::expr::Graph;
use sumfact_core::{Result, Scalar};

/// A residual R(u): a sum of [custom](Term::custom) and built-in terms, tested against every basis function.
///
/// Its Jacobian comes from differentiating the traced formulas. [`Newton`](crate::Newton) solves R(u) = b.
///
/// ```
/// use sumfact::{Device, Flux, Mesh, Nonlinear, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let cubic = Nonlinear::new(&space, [Term::custom(&space, |_, u| Flux::value(u.value().pow(3.0)))])?;
/// let (u, mut r) = (space.interpolate(2.0)?, space.zeros());
/// cubic.residual(&u, &mut r)?;
/// assert!((r.sum()? - 8.0).abs() < 1e-12); // ∫ u³
/// assert!((cubic.jacobian(&u)?.form(&u, &u)? - 48.0).abs() < 1e-12); // ∫ 3u² u u
/// # Ok::<(), sumfact::Error>(())
/// ```
pub struct Nonlinear<T: Scalar = f64> {
    pub(crate) space: Space<T>,
    /// The kernels of the terms that are not linear.
    kernels: Vec<BoundKernel>,
    /// The sum of the others.
    linear: Option<Operator<T>>,
    /// Where the Jacobian is taken.
    state: Field<T>,
    pub(crate) jacobian: Operator<T>,
}

impl<T: Scalar> Nonlinear<T> {
    /// Sets up the sum of `terms`, with `space` for the unknown and the test functions.
    ///
    /// # Errors
    /// As [`OperatorBuilder::build`](crate::OperatorBuilder::build), except that terms need not be linear.
    pub fn new(space: &Space<T>, terms: impl IntoIterator<Item = Term>) -> Result<Self> {
        let (shape, state) = (FunctionShape::of(space), Field::new("the unknown", space)?);
        let form = Term::sum(&Vec::from_iter(terms), shape, shape)?;
        let jacobian = Operator::of_form(form.jacobian(std::slice::from_ref(&state.data)), space, Assembly::Auto)?;
        let (linear, others): (Vec<_>, Vec<_>) = form.integrals.iter().cloned().partition(|it| form.is_linear(it));
        // The residual decides the solution, so it must not have the rounding of element matrices.
        let linear = (!linear.is_empty()).then(|| Operator::of_form(form.with(linear), space, Assembly::None));
        let groups = IntegralGroup::all(&form.with(others), WeakForm::flux, &[space; 2], &space.quadrature().line())?;
        let kernels = groups.iter().map(|group| group.integrand(&Graph::default())?.tested()).collect::<Result<_>>()?;
        Ok(Self { space: space.clone(), kernels, linear: linear.transpose()?, state, jacobian })
    }

    /// Sets r = R(u), with no Dirichlet condition. It takes O(P^(d+1)) work a cell, and stores nothing.
    ///
    /// # Errors
    /// If a vector is of another device, space or length.
    pub fn residual<'a>(&self, u: impl Into<View<'a, T>>, r: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let extent = self.space.vector_layout();
        u.into().with_output(r.into(), [(extent, "the input"), (extent, "the output")], |u, r| {
            BoundKernel::sum(&self.kernels, Some(u.storage.source()?), r)?;
            r.sum_shared()?;
            self.linear.as_ref().map_or(Ok(()), |a| a.apply_add(u, r))
        })
    }

    /// Moves the Jacobian to the state `u`, and returns it.
    ///
    /// It is the same operator every time, updated in place, so one that an earlier call returned moves too.
    ///
    /// # Errors
    /// If `u` is of another device, space or length.
    pub fn jacobian<'a>(&self, u: impl Into<View<'a, T>>) -> Result<&Operator<T>> {
        self.state.set(u).map(|()| &self.jacobian)
    }
}

impl<T: Scalar> std::fmt::Debug for Nonlinear<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Nonlinear({:?})", self.space)
    }
}
