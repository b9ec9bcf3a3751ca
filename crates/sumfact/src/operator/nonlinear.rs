//! Nonlinear residuals and their Jacobians.

use crate::lower::{BoundKernel, IntegralGroup, Integrand};
use crate::weak_form::WeakForm;
use crate::{Assembly, Field, Operator, Space, Term, Vector, View, ViewMut};
use std::sync::{Mutex, OnceLock};
use sumfact_core::expr::Graph;
use sumfact_core::{Result, Scalar, lock};
use sumfact_runtime::Reduce;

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
    pub(crate) form: WeakForm,
    /// The kernels of the terms that are not linear.
    kernels: Vec<BoundKernel>,
    /// Where they read u if it has several fields, since a call supplies only one function.
    argument: Option<Mutex<Field<T>>>,
    /// The sum of the others.
    linear: Option<Operator<T>>,
    /// Where the Jacobian is taken.
    state: Field<T>,
    pub(crate) jacobian: Operator<T>,
    /// The coefficient of diffusion, if it reads a scalar unknown, and its groups once they have been needed.
    conductivity: Option<(WeakForm, OnceLock<Result<Vec<IntegralGroup>>>)>,
}

impl<T: Scalar> Nonlinear<T> {
    /// Sets up the sum of `terms`, with `space` for the unknown and the test functions.
    ///
    /// # Errors
    /// As [`OperatorBuilder::build`](crate::OperatorBuilder::build), except that terms need not be linear.
    pub fn new(space: &Space<T>, terms: impl IntoIterator<Item = Term>) -> Result<Self> {
        Self::with_assembly(space, terms, Assembly::Auto)
    }

    /// Does the same, and chooses what the Jacobian stores. With [`Assembly::None`] the residual stores nothing either.
    ///
    /// # Errors
    /// As [`new`](Self::new); and for [`Assembly::Sparse`], unless all terms are linear.
    pub fn with_assembly(space: &Space<T>, terms: impl IntoIterator<Item = Term>, assembly: Assembly) -> Result<Self> {
        let terms = Vec::from_iter(terms);
        let (form, state) = (Term::sum(&terms, space, space)?, Field::of_all("the unknown", space)?);
        form.ensure_sound()?;
        let jacobian = Operator::of_form(form.jacobian(&state.parts()), space, assembly)?;
        let (linear, others): (Vec<_>, Vec<_>) = form.integrals.iter().cloned().partition(|it| form.is_linear(it));
        // The residual decides the solution, so it must not have the rounding of element matrices.
        let linear = (!linear.is_empty()).then(|| Operator::of_form(form.with(linear), space, Assembly::None));
        let (others, line) = (form.with(others), space.quadrature().line());
        let argument = space.product.as_ref().map(|_| Field::of_all("the unknown", space)).transpose()?;
        let mut groups = Vec::new();
        for (k, view) in space.views().iter().enumerate() {
            groups.extend(match &argument {
                Some(fields) => IntegralGroup::all(&others.row(k, &fields.parts()), WeakForm::flux, &[view], &line),
                None => IntegralGroup::all(&others, WeakForm::flux, &[view; 2], &line),
            }?);
        }
        let kernel = |group: &IntegralGroup| {
            let graph = Graph::default();
            let mut integrand = group.integrand(&graph)?;
            if assembly != Assembly::None {
                integrand.store_scalars()?;
            }
            integrand.tested()
        };
        let kernels = groups.iter().map(kernel).collect::<Result<_>>()?;
        let (linear, argument) = (linear.transpose()?, argument.map(Mutex::new));
        let laws = terms.iter().filter(|_| space.is_real_scalar()).filter_map(Term::conductivity);
        let laws = form.with(laws.map(|term| term.confined(&form)).collect::<Result<Vec<_>>>()?);
        let varies = laws.integrals.iter().any(|law| law.integrand.reads_unknown());
        let conductivity = varies.then(|| (laws, OnceLock::new()));
        Ok(Self { space: space.clone(), form, kernels, argument, linear, state, jacobian, conductivity })
    }

    /// Returns the least and the greatest coefficient of diffusion at the points of each region, if that depends on `u`.
    pub(crate) fn conductivity(&self, u: &Vector<T>) -> Result<Vec<[f64; 2]>> {
        let Some((laws, groups)) = &self.conductivity else { return Ok(Vec::new()) };
        let prepare = || IntegralGroup::all(laws, WeakForm::flux, &[&self.space; 2], &self.space.quadrature().line());
        let groups = groups.get_or_init(prepare).as_ref().map_err(Clone::clone)?;
        // Each range is kept as the least of k and of −k, so that all reduce alike.
        let (mesh, empty) = (&self.space.mesh().inner, [f64::INFINITY; 2]);
        let join = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].min(b[1])];
        let mut cells = vec![empty; mesh.cells()];
        for group in groups.iter().filter(|group| group.domain.cells > 0) {
            let graph = Graph::default();
            let Integrand { builder, functions, factors, .. } = group.integrand(&graph)?;
            let values = builder.evaluate(Some((&functions[0].port, &u.storage)), &factors[..1])?.doubles()?;
            for (cell, own) in group.domain.mesh_cells().zip(values.chunks(values.len() / group.domain.cells)) {
                cells[cell] = own.iter().map(|&k| [k, -k]).fold(empty, join);
            }
        }
        let of_cells = |members: &[u32]| members.iter().map(|&cell| cells[cell as usize]).fold(empty, join);
        let mut regions = Vec::from_iter(mesh.regions().iter().map(|region| of_cells(&region.members)));
        self.space.halo().ranks.reduce(regions.as_flattened_mut(), Reduce::Min)?;
        Ok(regions.into_iter().map(|[low, high]| [low, -high]).collect())
    }

    /// Sets r = R(u), with no Dirichlet condition. It takes O(P^(d+1)) work a cell, and reads at most three stored
    /// numbers at a point for each field.
    ///
    /// # Errors
    /// If a vector is of another device, space or length.
    pub fn residual<'a>(&self, u: impl Into<View<'a, T>>, r: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let extent = self.space.vector_layout();
        u.into().with_output(r.into(), [(extent, "the input"), (extent, "the output")], |u, r| {
            let argument = self.argument.as_ref().map(lock);
            argument.iter().try_for_each(|fields| fields.set(u))?;
            BoundKernel::sum(&self.kernels, argument.is_none().then(|| u.storage.source()).transpose()?, r)?;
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
