//! Loads and norms: the weak forms with a test function alone, and with a trial function alone.

use super::Tracked;
use crate::lower::{BoundKernel, CellCoefficient, ElementValues, FormBuilder, IntegralGroup, Integrand};
use crate::mesh::Groups;
use crate::symbolic::{FunctionShape, Input, Reading, lock};
use crate::weak_form::{Measure, WeakForm};
use crate::{Coefficient, Family, Space, Vector, View};
use sumfact_core::expr::{Expr, Graph, dot};
use sumfact_core::line::{Line, MAX_POINTS};
use sumfact_core::task::Accum;
use sumfact_core::{Precision, Result, Scalar, ensure};

/// These fail if the function has the wrong shape, names a group that the mesh lacks, or is not finite somewhere.
impl<T: Scalar> Space<T> {
    /// Returns the load ∫ f·v for every basis function v.
    pub fn source(&self, f: impl Into<Coefficient>) -> Result<Vector<T>> {
        self.cell_load(f.into()).map(|pair| pair.0)
    }

    /// Returns the [load](Self::source), to be kept up to date with the parameters and fields in it.
    pub fn tracked_source(&self, f: impl Into<Coefficient>) -> Result<Tracked<T>> {
        self.cell_load(f.into()).map(Tracked::new)
    }

    /// Returns the load ∫ g·v over the boundary for every basis function v: a flux or a traction for `h1`. For
    /// `hcurl` only the tangential part of g counts. For `hdiv` g is a scalar, and the load is ∫ g v·n, with n outward.
    /// `l2` is refused.
    ///
    /// g is [piecewise](Coefficient::piecewise) by boundary; a plain value covers the faces with one cell.
    pub fn neumann(&self, g: impl Into<Coefficient>) -> Result<Vector<T>> {
        self.face_load(g.into()).map(|pair| pair.0)
    }

    /// Returns the [boundary load](Self::neumann), to be kept up to date with the parameters and fields in it.
    pub fn tracked_neumann(&self, g: impl Into<Coefficient>) -> Result<Tracked<T>> {
        self.face_load(g.into()).map(Tracked::new)
    }

    fn cell_load(&self, f: Coefficient) -> Result<(Vector<T>, Vec<BoundKernel>)> {
        let (form, reading) = (WeakForm::new(&[], &[FunctionShape::of(self)]), Reading::Vector(self.components()));
        let measure = Measure::Cells(f.support());
        self.load(
            &form.with([
                form.integral("the source", measure, |p, _, v| dot(&p.read(Input::Coefficient(f, reading)), v))
            ]),
        )
    }

    fn face_load(&self, g: Coefficient) -> Result<(Vector<T>, Vec<BoundKernel>)> {
        let (shape, boundaries) = (FunctionShape::of(self), g.support());
        ensure!(shape.family != Family::L2, Argument, "l2 has no unknowns on the boundary for Neumann data; use h1");
        let form = WeakForm::new(&[], &[shape]);
        let load = self.load(&form.with([form.integral(
            "the Neumann data",
            Measure::Boundary(boundaries.clone()),
            |p, _, v| {
                let len = if shape.family == Family::Hdiv { 1 } else { shape.components };
                let (g, n) =
                    (p.read(Input::Coefficient(g, Reading::Vector(len))), p.read(Input::Normal(shape.dimension)));
                match shape.family {
                    Family::Hdiv => g[0] * dot(&n, v),
                    Family::Hcurl => dot(&g, v) - dot(&g, &n) * dot(&n, v),
                    _ => dot(&g, v),
                }
            },
        )]))?;
        lock(&self.loaded).extend(boundaries.named);
        Ok(load)
    }

    /// Tests a form with no trial function against every basis function. Also returns the kernels that did so.
    fn load(&self, form: &WeakForm) -> Result<(Vector<T>, Vec<BoundKernel>)> {
        let (groups, graph) =
            (IntegralGroup::all(form, WeakForm::flux, &[self], &self.quadrature().line())?, Graph::default());
        let integrands: Vec<_> = groups.iter().map(|group| group.integrand(&graph)).collect::<Result<_>>()?;
        let kernels: Vec<_> = integrands.iter().map(|integrand| integrand.tested()).collect::<Result<_>>()?;
        let mut b = self.zeros();
        BoundKernel::sum(&kernels, None, &mut b)?;
        if !b.sum_here()?.is_finite() {
            integrands.iter().try_for_each(|integrand| integrand.ensure_finite(true))?;
        }
        b.sum_shared()?;
        // Where all of f cancels, its rounding must not pass for a load: a pure Neumann problem could not balance that.
        let ranks = &self.halo().ranks;
        if self.family() == Family::H1 && ranks.any(integrands.iter().any(|it| it.builder.varies(&it.factors)))? {
            let sizes = integrands.iter().map(|it| {
                it.builder.total(it.factors.iter().map(|f| f.abs()).sum::<Expr<'_>>() * it.builder.volume_element())
            });
            let rounding = 16.0 * T::PRECISION.epsilon() * ranks.sum(sizes.sum::<Result<_>>()?)?;
            if rounding.is_finite() && b.magnitude()? <= rounding {
                b.fill(0.0)?;
            }
        }
        Ok((b, kernels))
    }

    /// Returns the weight of each unknown of `h1` in the L2 inner product, if the mass matrix is lumped.
    pub(crate) fn lumped_mass(&self) -> Result<Vector<T>> {
        let (graph, mut weights) = (Graph::default(), self.zeros());
        let builder = FormBuilder::new(&graph, &self.domain, &self.quadrature().line());
        let mut test = ElementValues::of(self, &builder);
        if let Some(constraints) = self.numbering.active_constraints() {
            test.port.layout = self.products_layout(constraints, self.numbering.restriction(), 0)?;
        }
        let output = test.port.testing(test.value.iter().copied().sum::<Expr<'_>>() * builder.volume_element());
        builder.run(None, &output, &mut weights.storage, Accum::Replace)?;
        weights.sum_shared().map(|()| weights)
    }

    /// Returns the L2 norm of `u` − `exact`, by a Gauss rule a little finer than the default for operators.
    pub fn l2_error<'a>(&self, u: impl Into<View<'a, T>>, exact: impl Into<Coefficient>) -> Result<f64> {
        u.into().with(self.vector_layout(), "the vector", |u| self.distance(u, &exact.into()))
    }

    /// Returns the L2 norm of `u`.
    pub fn l2_norm<'a>(&self, u: impl Into<View<'a, T>>) -> Result<f64> {
        self.l2_error(u, 0.0)
    }

    fn distance(&self, u: &Vector<T>, exact: &Coefficient) -> Result<f64> {
        let line = Line::gauss((self.order() + 1 + self.mesh().geometry_order().max(2)).min(MAX_POINTS));
        let form = WeakForm::new(&[FunctionShape::of(self)], &[]);
        let squares = |unit: f64| {
            let integral = form.integral("the exact solution", Measure::Cells(Groups::ALL), |p, u, _| {
                let exact = p.read(Input::Coefficient(exact.clone(), Reading::Vector(self.components())));
                exact.iter().zip(u).map(|(&g, &u)| ((u - g) / unit).pow(2.0)).sum()
            });
            self.functional(&form.with([integral]), u, &line)
        };
        let (mut total, mut unit) = (squares(1.0)?, 1.0);
        // In `f32` the squares may vanish or overflow, so take them in other units until they do not.
        while T::PRECISION == Precision::Single && !(1e-25..1e30).contains(&total) && (1e-30..1e30).contains(&unit) {
            unit *= if total < 1.0 { 1e-18 } else { 1e18 };
            total = squares(unit)?;
        }
        if !total.is_finite() {
            self.halo().ranks.agree(self.ensure_finite(exact, &line))?;
        }
        Ok(unit * total.sqrt())
    }

    /// Evaluates a form with no test function at `u`.
    fn functional(&self, form: &WeakForm, u: &Vector<T>, line: &Line) -> Result<f64> {
        let mut total = 0.0;
        for group in IntegralGroup::all(form, WeakForm::flux, &[self], line)? {
            let graph = Graph::default();
            let Integrand { builder, functions, factors, .. } = group.integrand(&graph)?;
            let density = factors.into_iter().sum::<Expr<'_>>() * builder.volume_element();
            total += builder.cell_sums::<T>(Some((&functions[0].port, &u.storage)), density)?.sum()?;
        }
        self.halo().ranks.sum(total)
    }

    /// Checks that an exact solution is finite at these points, and otherwise says where it is not.
    fn ensure_finite(&self, exact: &Coefficient, line: &Line) -> Result<()> {
        let exact =
            CellCoefficient::new(exact, Reading::Vector(self.components()), &self.domain, "the exact solution")?;
        let graph = Graph::default();
        let mut builder = FormBuilder::new(&graph, &self.domain, line);
        exact.entries(&mut builder).and_then(|entries| exact.ensure_finite(&builder, &entries))
    }
}
