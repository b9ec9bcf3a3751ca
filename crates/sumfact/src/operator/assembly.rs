//! What an operator stores between applications.

use super::Part;
use super::bilinear::{Integrand, Site};
use crate::Family;
use crate::pass::{Bound, Job, Mapping};
use crate::term::{Kind, as_scalar};
use std::sync::Arc;
use sumfact_core::expr::{Expr, Graph, dot, frontier, gradient};
use sumfact_core::form::{Layout, Metric, Shortcut, volume};
use sumfact_core::task::{Dense, Packing, Task};
use sumfact_core::{Precision, Result, line};
use sumfact_cpu::MAX_SPECIALIZED;
use sumfact_driver::Queue;
use sumfact_runtime::Backend;

/// The most unknowns of a cell that gets an element matrix unasked.
pub(crate) const SMALL_CELL: usize = 27;

/// What an operator stores. All choices give the same result to rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assembly {
    /// The fastest for the form, order, geometry and device, by a fixed rule.
    #[default]
    Auto,
    /// A small matrix D at each point, or one for each cell where it is constant in the cell.
    Partial,
    /// The matrix of each cell, which takes O(P^(2d)) memory and work.
    Element,
    /// Nothing at the points: geometry and coefficients are recomputed in every application.
    None,
}

impl std::fmt::Display for Assembly {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Site {
    /// Stores what `assembly` asks for, and prepares the kernels.
    pub(super) fn part(&self, assembly: Assembly, fallback: bool) -> Result<(Assembly, Part)> {
        let graph = Graph::default();
        let mut integrand = self.integrand(&graph, true)?;
        let assembly = if assembly == Assembly::Auto { integrand.fastest() } else { assembly };
        let (formula, metric) = match assembly {
            Assembly::Element => return Ok((assembly, integrand.dense()?)),
            Assembly::None if integrand.pass.varies(&[integrand.density]) => integrand.recomputed()?,
            _ => integrand.stored()?,
        };
        let shortcut = metric.map(|metric| integrand.shortcut(metric));
        let Integrand { pass, trial, test, symmetric, .. } = &integrand;
        let part = Part::new(pass, formula, [&trial.port, &test.port], *symmetric, |form| {
            (form.fallback, form.shortcut) = (fallback, shortcut.clone());
        })?;
        Ok((assembly, part))
    }
}

impl<'g> Integrand<'g> {
    /// The rule behind [`Assembly::Auto`]. It cannot depend on the number of threads, since results must not.
    fn fastest(&self) -> Assembly {
        let on_cpu = self.pass.domain.device.engine().queue().is_none();
        if !self.pass.varies(&[self.density]) {
            Assembly::Partial
        } else if on_cpu && self.has_small_matrices() && !self.pass.is_live(&[self.density]) {
            Assembly::Element
        } else if on_cpu && self.outruns_memory() && self.recomputes_diffusion() || self.recomputes_on_gpu() {
            Assembly::None
        } else {
            Assembly::Partial
        }
    }

    /// Says whether element matrices are small beside the D of a fused kernel, or else just small.
    fn has_small_matrices(&self) -> bool {
        let (rows, columns, dimension) =
            (self.test.element.size(), self.trial.element.size(), self.pass.domain.dimension);
        if !self.has_shortcut() {
            return rows * columns <= 144;
        }
        let count = |kind, numbers| self.coefficient(kind).map_or(0, |_| numbers);
        let at_point = count(Kind::Mass, 1) + count(Kind::Diffusion, dimension * (dimension + 1) / 2);
        rows <= SMALL_CELL && 2 * Packing::Upper.len(rows, columns) <= 3 * at_point * volume(self.pass.points())
    }

    /// Says whether a CPU recomputes the D of diffusion at least as fast as one core reads it. That takes 512-bit
    /// vectors, and a size that has a fused kernel.
    fn outruns_memory(&self) -> bool {
        let domain = self.pass.domain;
        domain.device.engine().lanes(Precision::Double) >= 8
            && domain.dimension == 3
            && (4..=MAX_SPECIALIZED).contains(&self.pass.points()[0])
    }

    /// Says whether a GPU recomputes D faster than it reads it. It does if D is a matrix that follows from a cell's
    /// vertices and constants, and its arithmetic is fast. A single number at each point costs about the same either way.
    fn recomputes_on_gpu(&self) -> bool {
        let is_scalar = matches!(self.trial.element.family, Family::H1 | Family::L2);
        let is_matrix = |kind: Kind| !is_scalar || !matches!(kind, Kind::Mass | Kind::Robin);
        let domain = self.pass.domain;
        let is_fast = |queue: &Queue| domain.precision == Precision::Single || !queue.limits().slow_f64;
        domain.device.engine().queue().is_some_and(is_fast)
            && domain.mapping == Mapping::Multilinear
            && self.coefficients.iter().any(|known| is_matrix(known.0))
            && self.coefficients.iter().all(|known| !self.pass.varies(&known.1))
    }

    /// Says whether the form has diffusion, and a kernel that recomputes its geometry from the vertices.
    fn recomputes_diffusion(&self) -> bool {
        self.coefficient(Kind::Diffusion).is_some() && self.multilinear_data().is_some()
    }

    fn coefficient(&self, kind: Kind) -> Option<&[Expr<'g>]> {
        self.coefficients.iter().find(|known| known.0 == kind).map(|known| &known.1[..])
    }

    /// Says whether a [`Shortcut`] can describe the form.
    fn has_shortcut(&self) -> bool {
        let (element, kinds) = (self.trial.element, || self.coefficients.iter().map(|known| known.0));
        self.symmetric
            && matches!(element.family, Family::H1 | Family::L2)
            && (kinds().next().is_some() && kinds().all(|kind| matches!(kind, Kind::Mass | Kind::Diffusion)))
            && (element.dimension > 1 && element.dimension == self.pass.domain.space_dimension)
            && self.pass.points()[0] > element.order
    }

    fn shortcut(&self, metric: Metric) -> Shortcut {
        let (element, rule) = (self.trial.element, self.pass.lines[0].clone());
        let values = line::values(&element.nodes(0, 0).points(), &rule.points);
        let [diffusion, mass] = [Kind::Diffusion, Kind::Mass].map(|kind| self.coefficient(kind).is_some());
        Shortcut { dimension: element.dimension, rule, values, diffusion, mass, metric }
    }

    /// Returns the numbers of [`Metric::Multilinear`], if they describe the form.
    fn multilinear_data(&self) -> Option<Vec<Expr<'g>>> {
        let coefficients = [Kind::Diffusion, Kind::Mass].into_iter().filter_map(|kind| self.coefficient(kind));
        let scalars: Vec<_> = coefficients.map(as_scalar).collect::<Option<_>>()?;
        let fits =
            self.has_shortcut() && self.pass.domain.mapping == Mapping::Multilinear && !self.pass.varies(&scalars);
        fits.then(|| [&self.pass.geometry.monomials[..], &scalars].concat())
    }

    /// Returns the integrand with nothing stored at the points.
    fn recomputed(&mut self) -> Result<(Expr<'g>, Option<Metric>)> {
        let data = self.multilinear_data();
        data.as_ref().map(|data| self.pass.store(data, data)).transpose()?;
        Ok((self.density * self.pass.weight, data.map(|_| Metric::Multilinear)))
    }

    /// Stores D, or its factors where they are fewer, and returns the integrand in terms of what is stored.
    pub fn stored(&mut self) -> Result<(Expr<'g>, Option<Metric>)> {
        let (by_point, one) = (self.pass.varies(&[self.density]), Expr::from(1.0));
        let (inside, outside) = if by_point { (self.pass.weight, one) } else { (one, self.pass.weight) };
        let (whole, u, v) = (self.density * inside, self.trial.quantities(), self.test.quantities());
        let mut d: Vec<_> = gradient(whole, &v).into_iter().map(|row| gradient(row, &u)).collect();
        for (i, j) in (0..u.len()).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|_| self.symmetric) {
            d[i][j] = d[j][i];
        }

        let (mut entries, mut metric) = (Vec::new(), None);
        if self.has_shortcut() {
            // The first component's gradient follows the values of all components.
            let axes = self.trial.value.len()..self.trial.value.len() + self.pass.domain.dimension;
            let upper = axes.clone().flat_map(|i| d[i][i..axes.end].to_vec());
            entries.extend(upper.filter(|_| self.coefficient(Kind::Diffusion).is_some()));
            entries.extend(self.coefficient(Kind::Mass).map(|_| d[0][0]));
            metric = Some(if by_point { Metric::Points } else { Metric::Cells });
        }
        let listed = entries.len();
        for &entry in d.iter().flatten().filter(|entry| entry.constant().is_none()) {
            if !entries.iter().any(|known| known.same(entry)) {
                entries.push(entry);
            }
        }
        // A zero coefficient leaves nothing for a fused kernel to read.
        let metric =
            metric.filter(|_| entries.len() == listed && entries.iter().any(|entry| entry.constant().is_none()));

        let ports = [&self.trial.port, &self.test.port];
        let results = ports.map(|port| port.testing(whole).exprs()).concat();
        let factors = frontier(&results, &ports.map(|port| port.exprs()).concat());
        if metric.is_none() && factors.len() < entries.len() {
            self.pass.store(&factors, &factors)?;
            return Ok((whole * outside, None));
        }
        let names = self.pass.graph.variables(entries.len());
        self.pass.store(&entries, &names)?;
        let named = |entry: &Expr<'g>| match entries.iter().position(|known| known.same(*entry)) {
            Some(place) if entry.constant().is_none() => names[place],
            _ => *entry,
        };
        let flux: Vec<_> = d.iter().map(|row| dot(&row.iter().map(named).collect::<Vec<_>>(), &u)).collect();
        Ok((dot(&flux, &v) * outside, metric))
    }

    /// Prepares the job that writes the element matrices.
    pub fn matrices(mut self, layout: Layout, packing: Packing) -> Result<Job> {
        // Every column needs D again, so it is stored, unless the columns are few and a fused kernel recomputes it.
        let recompute = self.recomputes_diffusion() && self.trial.element.size() <= SMALL_CELL;
        let (integrand, metric) = if recompute { self.recomputed()? } else { self.stored()? };
        let mut output = self.test.port.testing(integrand);
        output.layout = layout;
        let mut draft = self.pass.draft(Some(&self.trial.port), &output);
        draft.form.shortcut = metric.map(|metric| self.shortcut(metric));
        draft.prepare_as(|form| Task::Matrices(form, packing))
    }

    /// Stores the element matrices.
    fn dense(self) -> Result<Part> {
        let (domain, symmetric) = (self.pass.domain, self.symmetric);
        let packing = if symmetric { Packing::Upper } else { Packing::Full };
        let per_cell = packing.len(self.test.element.size(), self.trial.element.size());
        let matrices = domain.allocate(per_cell, "element assembly", "use partial assembly or a lower order")?;
        let [Layout::Indexed(trial), Layout::Indexed(test)] =
            [&self.trial, &self.test].map(|jet| jet.port.layout.clone())
        else {
            unreachable!("a bilinear form reads and writes through restrictions")
        };
        let matrices = Bound::computed(self.matrices(Layout::Interleaved, packing)?, matrices)?;
        let job = |input: &_, output: &_, transposed| {
            let dense = Dense { input: Arc::clone(input), output: Arc::clone(output), packing, transposed };
            Job::new(&domain.device, domain.precision, Task::Dense(dense), vec![matrices.clone()])
        };
        Ok(Part {
            forward: job(&trial, &test, false)?,
            backward: (!symmetric).then(|| job(&test, &trial, true)).transpose()?,
        })
    }
}
