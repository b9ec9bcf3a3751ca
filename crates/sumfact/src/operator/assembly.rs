//! What an operator stores between applications.

use super::KernelPair;
use super::bilinear::Density;
use super::moments::Moments;
use crate::lower::{BoundKernel, InputBuffer, IntegralGroup};
use crate::space::Mapping;
use crate::symbolic::FunctionShape;
use crate::weak_form::Block::{Derivatives, FirstOrder, Values};
use std::sync::Arc;
use sumfact_core::cost::{Costs, SMALL_CELL, Workload};
use sumfact_core::expr::{Expr, Graph, dot, frontier, gradient};
use sumfact_core::form::{Layout, Metric, Shortcut};
use sumfact_core::task::{Dense, Packing, Task};
use sumfact_core::{Result, line};
use sumfact_runtime::Backend;

/// What an operator stores. All choices give the same result to rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assembly {
    /// The fastest for the form, order and geometry, by the device's own fixed estimate.
    #[default]
    Auto,
    /// A small matrix D at each point, or one for each cell where it is constant in the cell. Where `Auto` comes to
    /// this, it may keep only the scalars in D, and compute the rest from the vertices.
    Partial,
    /// The matrix of each cell, which takes O(P^(2d)) memory and work.
    Element,
    /// Nothing at the points: geometry and coefficients are recomputed in every application.
    None,
    /// The whole matrix in compressed rows, assembled on the host. No parameter or field may change it.
    Sparse,
}

impl std::fmt::Display for Assembly {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An assembly, as the cost model settles it.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub assembly: Assembly,
    /// Whether a partial assembly is [lean](Density::lean).
    pub is_lean: bool,
    /// How many [moments](super::moments) an element assembly keeps in place of a cell's matrix.
    pub moments: Option<usize>,
}

impl From<Assembly> for Choice {
    fn from(assembly: Assembly) -> Self {
        Self { assembly, is_lean: false, moments: None }
    }
}

impl IntegralGroup {
    /// Returns the [density](Self::density), once its coefficients are known to be finite.
    pub(super) fn checked_density<'g>(&'g self, graph: &'g Graph) -> Result<Density<'g>> {
        let integrand = self.integrand(graph)?;
        integrand.ensure_finite(FunctionShape::new(self.functions[1].0, &self.domain.mesh).len(), false)?;
        self.reduced(Density::new(integrand))
    }

    /// Stores what is `asked` for, and prepares the kernels.
    pub(super) fn kernels(&self, asked: Choice, fallback: bool) -> Result<(Choice, KernelPair)> {
        let graph = Graph::default();
        let mut density = self.checked_density(&graph)?;
        let choice = if asked.assembly == Assembly::Auto { density.cheapest(f64::INFINITY) } else { asked };
        let (formula, metric) = match choice.assembly {
            Assembly::Element => {
                let moments = density.moments().filter(|_| !fallback);
                let choice = Choice { moments: moments.as_ref().map(Moments::len), ..choice };
                return Ok((
                    choice,
                    if let Some(moments) = moments { density.with_moments(&moments)? } else { density.dense()? },
                ));
            }
            Assembly::None if density.builder.varies(&[density.value]) => density.recomputed()?,
            _ => match (choice.is_lean && !fallback).then(|| density.lean()).flatten() {
                Some((formula, scalars)) => density.builder.store(&scalars, &scalars).map(|()| (formula, None))?,
                None => density.stored()?,
            },
        };
        let shortcut = metric.map(|metric| density.shortcut(metric));
        let Density { builder, trial, test, symmetric, .. } = &density;
        let kernels = KernelPair::new(builder, formula, [&trial.port, &test.port], *symmetric, |form| {
            (form.fallback, form.shortcut) = (fallback, shortcut.clone());
        })?;
        Ok((choice, kernels))
    }
}

impl<'g> Density<'g> {
    /// Returns the assembly that costs the device least over so many `applications`.
    pub fn cheapest(&self, applications: f64) -> Choice {
        let (builder, domain) = (&self.builder, self.builder.domain);
        if !builder.varies(&[self.value]) {
            // One D for a cell is next to nothing to read.
            return Assembly::Partial.into();
        }
        let metric = || self.multilinear_data().map_or(Metric::Points, |_| Metric::Multilinear);
        let work = Workload {
            matrix: [self.test.element.size(), self.trial.element.size()],
            moments: self.moments().as_ref().map(Moments::len),
            points: builder.points(),
            is_dense: !self.trial.element.is_tensor(),
            entries: distinct(Vec::new(), &self.d(self.value)).len(),
            scalars: self.lean().map(|lean| lean.1.len()),
            is_multilinear: domain.mapping == Mapping::Multilinear && !builder.varies(&self.hessian.entries),
            shortcut: self.has_shortcut().then(metric),
        };
        let Costs { matrices, stored, scalars, recomputed } = domain.device.engine().costs(&work, domain.precision);
        // Element matrices would be made again after every change of a parameter or a field.
        let matrices = if builder.can_change(&[self.value]) { f64::INFINITY } else { matrices };
        let (is_lean, stored) = (scalars < stored, stored.min(scalars));
        // Storing D takes about as long as 12 applications, and making element matrices 60.
        let [matrices, stored] = [matrices * (1.0 + 60.0 / applications), stored * (1.0 + 12.0 / applications)];
        let choices = [(Assembly::Element, matrices), (Assembly::Partial, stored), (Assembly::None, recomputed)];
        let assembly = choices.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Assembly::Partial, |it| it.0);
        Choice { is_lean: is_lean && assembly == Assembly::Partial, ..assembly.into() }
    }

    /// Says whether a [`Shortcut`] can describe the form.
    pub(super) fn has_shortcut(&self) -> bool {
        let (element, h, domain) = (self.trial.element, &self.hessian, self.builder.domain);
        self.symmetric
            && element.is_tensor()
            && (h.trial.is_componentwise()
                && !h.trial.is_embedded
                && element.dimension() > 1
                && domain.faces().is_none())
            && self.builder.points()[0] > element.order
            && !h.has(FirstOrder)
            && [Values, Derivatives].into_iter().all(|block| h.per_copy(block).is_some())
    }

    fn shortcut(&self, metric: Metric) -> Shortcut {
        let (element, rule) = (self.trial.element, self.builder.at.lines()[0].clone());
        let values = line::values(&element.nodes(0, 0).points(), &rule.points);
        let [has_gradients, has_values] = [Derivatives, Values].map(|block| self.hessian.has(block));
        Shortcut { dimension: element.dimension(), rule, values, has_gradients, has_values, metric }
    }

    /// Returns the numbers of [`Metric::Multilinear`], if they describe the form.
    pub(super) fn multilinear_data(&self) -> Option<Vec<Expr<'g>>> {
        let is_plain = self.builder.domain.mapping == Mapping::Multilinear && !self.hessian.trial.is_axisymmetric;
        (is_plain && self.has_shortcut()).then_some(())?;
        let blocks = [Derivatives, Values].into_iter().filter(|&block| self.hessian.has(block));
        let scalars: Vec<_> = blocks.map(|block| self.hessian.as_scalar(block)).collect::<Option<_>>()?;
        (!scalars.is_empty() && !self.builder.varies(&scalars))
            .then(|| [&self.builder.geometry.monomials[..], &scalars].concat())
    }

    /// Returns the integrand with nothing stored at the points.
    fn recomputed(&mut self) -> Result<(Expr<'g>, Option<Metric>)> {
        let data = self.multilinear_data();
        data.as_ref().map(|data| self.builder.store(data, data)).transpose()?;
        let weighted = |flux: &Vec<_>| self.builder.weighted_density(flux, Some(&self.trial), &self.test, true);
        Ok((self.flux.as_ref().map_or(self.value * self.builder.weight, weighted), data.map(|_| Metric::Multilinear)))
    }

    /// Returns the integrand in terms of the cell's vertices and of some scalars at each point, and those scalars, if the
    /// cofactors are cheap. A partial assembly that stores only them is *lean*.
    fn lean(&self) -> Option<(Expr<'g>, Vec<Expr<'g>>)> {
        let flux = self.flux.as_ref().filter(|_| self.builder.geometry.is_separated)?;
        let integrand = self.builder.weighted_density(flux, Some(&self.trial), &self.test, true);
        let (results, slots) = self.results(integrand);
        Some((integrand, self.builder.scalars(&results, &slots)))
    }

    /// Returns what the kernels for an integrand and for its transpose write, and what they read of the two functions.
    fn results(&self, integrand: Expr<'g>) -> (Vec<Expr<'g>>, Vec<Expr<'g>>) {
        let ports = [&self.trial.port, &self.test.port];
        (ports.map(|port| port.testing(integrand).exprs()).concat(), ports.map(|port| port.exprs()).concat())
    }

    /// Returns D, the second derivative of a multiple of the density by the quantities on the reference cell.
    pub(super) fn d(&self, density: Expr<'g>) -> Vec<Vec<Expr<'g>>> {
        let u = self.trial.quantities();
        let mut d: Vec<_> =
            gradient(density, &self.test.quantities()).into_iter().map(|row| gradient(row, &u)).collect();
        for (i, j) in (0..u.len()).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|_| self.symmetric) {
            d[i][j] = d[j][i];
        }
        d
    }

    /// Stores D, or its factors where they are fewer, and returns the integrand in terms of what is stored.
    fn stored(&mut self) -> Result<(Expr<'g>, Option<Metric>)> {
        let (by_point, one) = (self.builder.varies(&[self.value]), Expr::from(1.0));
        let (inside, outside) = if by_point { (self.builder.weight, one) } else { (one, self.builder.weight) };
        let (whole, u, v) = (self.value * inside, self.trial.quantities(), self.test.quantities());
        let d = self.d(whole);

        let (mut entries, mut metric) = (Vec::new(), None);
        if self.has_shortcut() {
            // The first component's gradient follows the values of all components.
            let axes = self.trial.value.len()..self.trial.value.len() + self.builder.domain.dimension;
            let upper = axes.clone().flat_map(|i| d[i][i..axes.end].to_vec());
            entries.extend(upper.filter(|_| self.hessian.has(Derivatives)));
            entries.extend(self.hessian.has(Values).then(|| d[0][0]));
            metric = Some(if by_point { Metric::Points } else { Metric::Cells });
        }
        let listed = entries.len();
        let entries = distinct(entries, &d);
        // A zero coefficient leaves nothing for a fused kernel to read.
        let metric =
            metric.filter(|_| entries.len() == listed && entries.iter().any(|entry| entry.constant().is_none()));

        let (results, slots) = self.results(whole);
        let factors = frontier(&results, &slots);
        if metric.is_none() && factors.len() < entries.len() {
            self.builder.store(&factors, &factors)?;
            return Ok((whole * outside, None));
        }
        let names = self.builder.graph.variables(entries.len());
        self.builder.store(&entries, &names)?;
        let named = |entry: &Expr<'g>| match entries.iter().position(|known| known.same(*entry)) {
            Some(place) if entry.constant().is_none() => names[place],
            _ => *entry,
        };
        let flux: Vec<_> = d.iter().map(|row| dot(&row.iter().map(named).collect::<Vec<_>>(), &u)).collect();
        Ok((dot(&flux, &v) * outside, metric))
    }

    /// Prepares the kernel that writes the element matrices.
    pub fn matrices(mut self, layout: Layout, packing: Packing) -> Result<BoundKernel> {
        // Every column needs D again, so it is stored, unless the columns are few and a fused kernel recomputes it.
        let recompute = self.trial.element.size() <= SMALL_CELL
            && self.hessian.has(Derivatives)
            && self.multilinear_data().is_some();
        let (integrand, metric) = if recompute { self.recomputed()? } else { self.stored()? };
        let mut output = self.test.port.testing(integrand);
        output.layout = layout;
        let mut spec = self.builder.spec(Some(&self.trial.port), &output);
        spec.form.shortcut = metric.map(|metric| self.shortcut(metric));
        spec.prepare_as(|form| Task::Matrices(form, packing))
    }

    /// Stores the element matrices.
    fn dense(self) -> Result<KernelPair> {
        let (domain, symmetric) = (self.builder.domain, self.symmetric);
        let packing = if symmetric { Packing::Upper } else { Packing::Full };
        let per_cell = packing.len(self.test.element.size(), self.trial.element.size());
        let matrices = domain.allocate(
            &Layout::Interleaved,
            per_cell,
            "element assembly",
            "use partial assembly or a lower order",
        )?;
        let [Layout::Indexed(trial), Layout::Indexed(test)] =
            [&self.trial, &self.test].map(|function| function.port.layout.clone())
        else {
            unreachable!("a bilinear form reads and writes through restrictions")
        };
        let matrices = InputBuffer::computed(self.matrices(Layout::Interleaved, packing)?, matrices)?;
        let kernel = |input: &_, output: &_, transposed| {
            let dense = Dense { input: Arc::clone(input), output: Arc::clone(output), packing, transposed };
            BoundKernel::new(&domain.device, domain.precision, Task::Dense(dense), vec![matrices.clone()])
        };
        let forward = kernel(&trial, &test, false)?;
        Ok(KernelPair { forward, backward: (!symmetric).then(|| kernel(&test, &trial, true)).transpose()? })
    }
}

/// Adds to the `known` entries those of D that are neither constants nor among them.
fn distinct<'g>(mut known: Vec<Expr<'g>>, d: &[Vec<Expr<'g>>]) -> Vec<Expr<'g>> {
    for &entry in d.iter().flatten().filter(|entry| entry.constant().is_none()) {
        if !known.iter().any(|other| other.same(entry)) {
            known.push(entry);
        }
    }
    known
}

#[test]
fn a_solid_on_trilinear_cells_is_lean_where_the_cofactors_are_cheap_and_diffusion_only_on_wide_vectors() -> Result<()> {
    use crate::{Device, Family, Mesh, Operator, Space, Term};
    let mut corners = Vec::from_iter((0..8).flat_map(|k| [0, 1, 2].map(|axis| f64::from(k >> axis & 1))));
    corners[23] = 1.5;
    let (cpu, mesh) = (Device::cpu(), Mesh::builder(3, &corners, &Vec::from_iter(0..8)).build()?);
    let is_cheap = cpu.engine().separates_axes();
    let is_wide = is_cheap && cpu.info().name.ends_with("AVX-512");
    for (term, components, is_lean) in [(Term::elasticity([2.0, 1.0]), 3, is_cheap), (Term::diffusion(1.0), 1, is_wide)]
    {
        let space = Space::<f64>::builder(Family::H1, 3).components(components).build(&cpu, &mesh)?;
        let form = Operator::new(&space, [term])?.bilinear.expect("it is a form");
        let (choice, _) = form.groups[0].kernels(Assembly::Auto.into(), false)?;
        assert_eq!(choice.is_lean, is_lean);
        // The cells that wait for an exchange between ranks are given the choice of the others.
        assert_eq!(form.groups[0].kernels(choice, false)?.0.is_lean, is_lean);
    }
    Ok(())
}
