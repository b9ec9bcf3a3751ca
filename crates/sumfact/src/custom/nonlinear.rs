//! Nonlinear residuals and their Jacobians.

use super::{Field, Outline};
use crate::pass::{Job, Pass};
use crate::term::{Kind, Written};
use crate::{Assembly, Coefficient, Operator, Space, Term, View, ViewMut};
use sumfact_core::expr::{Expr, Graph, dot};
use sumfact_core::task::Accum;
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
    custom: Job,
    built_in: Option<Operator<T>>,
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
        let (state, graph) = (Field::new("the unknown", space)?, Graph::default());
        let mut pass = Pass::new(&graph, &space.domain, &space.quadrature().line());
        let (trial, test) = (space.jet(&pass), space.jet(&pass));
        pass.unknown = trial.physical(&pass.geometry);
        let (v, len) = (test.physical(&pass.geometry), Outline::new(space.element(), space.mesh()).len());
        let (mut density, mut linear, mut derivatives) = (Expr::default(), Vec::new(), Vec::new());
        for term in terms {
            let Written::Flux(physics) = &term.written else {
                linear.push(term);
                continue;
            };
            let flux = physics.flux([space; 2])?;
            derivatives.extend(physics.derivative(&flux, [space; 2], Some(&state.function)));
            let spread = Coefficient::from_formula(1, len, flux).on_cells(&space.mesh().inner, Kind::Custom.what())?;
            density += dot(&spread.vector(&mut pass, len)?, &v);
        }
        let mut draft = pass.draft(Some(&trial.port), &test.port.testing(density * pass.volume_element()));
        draft.form.fallback = false;
        let jacobian = Operator::new(space, derivatives.into_iter().chain(linear.clone()))?;
        // The residual decides the solution, so it must not have the rounding of element matrices.
        let built_in = (!linear.is_empty()).then(|| Operator::builder(space, linear).assembly(Assembly::None).build());
        let built_in = built_in.transpose()?;
        Ok(Self { space: space.clone(), custom: draft.prepare()?, built_in, state, jacobian })
    }

    /// Sets r = R(u), with no Dirichlet condition. It takes O(P^(d+1)) work a cell, and stores nothing.
    ///
    /// # Errors
    /// If a vector is of another device, space or length.
    pub fn residual<'a>(&self, u: impl Into<View<'a, T>>, r: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let extent = self.space.vector_layout();
        u.into().with_output(r.into(), [(extent, "the input"), (extent, "the output")], |u, r| {
            self.custom.run(Some(u.storage.source()?), r.storage.target(Accum::Replace)?, Accum::Replace)?;
            r.sum_shared()?;
            self.built_in.as_ref().map_or(Ok(()), |a| a.apply_add(u, r))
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
