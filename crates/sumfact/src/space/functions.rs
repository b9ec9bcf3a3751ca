//! From functions of position to vectors, and back to norms.

use super::{Space, Tracked};
use crate::coefficient::Spread;
use crate::pass::{Domain, Job, Pass, Port};
use crate::{Coefficient, Family, Vector, View};
use sumfact_core::element::Nodes;
use sumfact_core::expr::{Expr, Graph, dot};
use sumfact_core::form::Layout;
use sumfact_core::line::{Line, MAX_POINTS};
use sumfact_core::task::Accum;
use sumfact_core::{Precision, Restriction, Result, Scalar};

/// These fail if the function has the wrong shape, names a region that the mesh lacks, or is not finite somewhere.
impl<T: Scalar> Space<T> {
    /// Returns the interpolant: the values at the nodes, or for `hcurl` and `hdiv` the tangential or normal parts.
    pub fn interpolate(&self, function: impl Into<Coefficient>) -> Result<Vector<T>> {
        self.interpolant(&function.into()).map(|pair| pair.0)
    }

    /// Returns the [interpolant](Self::interpolate), to be kept up to date with the parameters and fields in it.
    pub fn tracked_interpolant(&self, function: impl Into<Coefficient>) -> Result<Tracked<T>> {
        self.interpolant(&function.into()).map(Tracked::new)
    }

    fn interpolant(&self, function: &Coefficient) -> Result<(Vector<T>, Vec<Job>)> {
        self.interpolant_through(&self.numbering.owners()?, function)
    }

    pub(super) fn interpolant_through(
        &self,
        owners: &Restriction,
        function: &Coefficient,
    ) -> Result<(Vector<T>, Vec<Job>)> {
        let function = function.on_cells(&self.mesh.inner, "the function")?;
        let (owners, mut u) = (self.layout(owners)?, self.zeros());
        let jobs = self.add_interpolant(&self.domain, &owners, &function, &mut u)?;
        u.sum_shared().map(|()| (u, jobs))
    }

    /// Adds the unknowns of `function` on some cells to `u`, through a restriction that has each at most once on
    /// all ranks together. Returns the passes that did so.
    pub(super) fn add_interpolant(
        &self,
        cells: &Domain,
        to: &Layout,
        function: &Spread,
        u: &mut Vector<T>,
    ) -> Result<Vec<Job>> {
        let (element, mut jobs) = (self.element(), Vec::new());
        let together = if matches!(element.family, Family::H1 | Family::L2) { element.components } else { 1 };
        for first in (0..element.components).step_by(together) {
            let lines = (0..element.dimension).map(|axis| match element.nodes(first, axis) {
                Nodes::Closed(n) => Line::lobatto(n),
                Nodes::Open(n) => Line::gauss(n),
            });
            let graph = Graph::default();
            let mut pass = Pass::along(&graph, cells, lines.collect());
            let (value, mut output) = (function.vector(&mut pass, element.components)?, Port::of(to.clone(), element));
            for component in first..first + together {
                output.push(pass.geometry.pull_back(element.family, &value, component), component, Vec::new());
            }
            let job = pass.draft(None, &output).prepare()?;
            job.run(None, u.storage.target(Accum::Add)?, Accum::Add)?;
            function.explain(&pass, &value, u.sum_here()?)?;
            jobs.push(job);
        }
        Ok(jobs)
    }

    /// Returns the load ∫ f·v for every basis function v.
    pub fn source(&self, f: impl Into<Coefficient>) -> Result<Vector<T>> {
        self.cell_load(&f.into()).map(|pair| pair.0)
    }

    /// Returns the [load](Self::source), to be kept up to date with the parameters and fields in it.
    pub fn tracked_source(&self, f: impl Into<Coefficient>) -> Result<Tracked<T>> {
        self.cell_load(&f.into()).map(Tracked::new)
    }

    fn cell_load(&self, f: &Coefficient) -> Result<(Vector<T>, Vec<Job>)> {
        let (f, graph) = (f.on_cells(&self.mesh.inner, "the source")?, Graph::default());
        let pass = Pass::new(&graph, &self.domain, &self.quadrature.line());
        let test = self.jet(&pass);
        let v = test.physical_value(&pass.geometry);
        self.load(pass, &f, &test.port, &v)
    }

    /// Integrates `f`·`v` over the cells of a pass, for the test functions of a port.
    pub(super) fn load<'g>(
        &self,
        mut pass: Pass<'g>,
        f: &Spread,
        test: &Port<'g>,
        v: &[Expr<'g>],
    ) -> Result<(Vector<T>, Vec<Job>)> {
        let (value, mut b) = (f.vector(&mut pass, v.len())?, self.zeros());
        let job = pass.draft(None, &test.testing(dot(&value, v) * pass.volume_element())).prepare()?;
        job.run(None, b.storage.target(Accum::Replace)?, Accum::Replace)?;
        f.explain(&pass, &value, b.sum_here()?)?;
        b.sum_shared()?;
        // Where all of f cancels, its rounding must not pass for a load: a pure Neumann problem could not balance that.
        let ranks = &self.halo().ranks;
        if self.family() == Family::H1 && ranks.any(pass.varies(&value))? {
            let size = value.iter().map(|entry| entry.abs()).sum::<Expr<'g>>() * pass.volume_element();
            let rounding = 16.0 * T::PRECISION.epsilon() * ranks.sum(pass.total(size)?)?;
            if rounding.is_finite() && b.magnitude()? <= rounding {
                b.fill(0.0)?;
            }
        }
        Ok((b, vec![job]))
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
        let (exact, graph) = (exact.on_cells(&self.mesh.inner, "the exact solution")?, Graph::default());
        let points = (self.order() + 1 + self.mesh.geometry_order().max(2)).min(MAX_POINTS);
        let mut pass = Pass::new(&graph, &self.domain, &Line::gauss(points));
        let (field, value) = (self.jet(&pass), exact.vector(&mut pass, self.components())?);
        let error: Vec<_> = field.physical_value(&pass.geometry).iter().zip(&value).map(|(&u, &g)| u - g).collect();
        let ranks = &self.halo().ranks;
        let integrate = |density| ranks.sum(pass.cell_sums::<T>(Some((&field.port, &u.storage)), density)?.sum()?);
        let (mut total, mut unit) = (integrate(dot(&error, &error) * pass.volume_element())?, 1.0);
        if T::PRECISION == Precision::Single && !(1e-25..1e30).contains(&total) {
            // The squares may have vanished or overflowed, so take them in units of the error's own size.
            let size = integrate(error.iter().map(|entry| entry.abs() * pass.weight).sum())?;
            unit = if (size as f32).is_normal() { size } else { 1.0 };
            let scaled: Vec<_> = error.iter().map(|&entry| entry / unit).collect();
            total = integrate(dot(&scaled, &scaled) * pass.volume_element())?;
        }
        ranks.agree(exact.explain(&pass, &value, total)).map(|()| unit * total.sqrt())
    }
}
