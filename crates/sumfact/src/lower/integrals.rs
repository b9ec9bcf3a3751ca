//! The integrals of a weak form, sorted by where they are taken, so that each group is one kernel.

use super::{BoundKernel, CellCoefficient, ElementValues, FormBuilder, Points, Port};
use crate::space::{ConstraintMap, Domain, Support};
use crate::symbolic::{Formula, Reading};
use crate::weak_form::{Integral, Measure, WeakForm};
use crate::{Coefficient, Point, Space};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use sumfact_core::element::Element;
use sumfact_core::expr::{Expr, Graph, frontier};
use sumfact_core::form::Layout;
use sumfact_core::line::Line;
use sumfact_core::{Result, Scalar};

/// Which derivative of an integrand a kernel needs: [`WeakForm::flux`] or [`WeakForm::flux_and_hessian`].
type Derivative = for<'g> fn(&WeakForm, Point<'g>, &Integral) -> Vec<Expr<'g>>;

/// A residual that would store more numbers than this at a point computes them all again.
const MOST_SCALARS: usize = 3;

/// The integrals that are taken over the same cells or faces, which all have one reference cell.
pub(crate) struct IntegralGroup {
    pub domain: Arc<Domain>,
    /// The degree up to which the points are exact.
    pub degree: usize,
    points: Points,
    /// The [modes](Points::modes) that serve in place of the points, if there are such, once that is known.
    pub modes: OnceLock<Option<Points>>,
    /// How the trial functions and then the test functions are read and written there.
    pub functions: Vec<(Element, Layout)>,
    /// How many of those are trial functions.
    trials: usize,
    /// Whether the functions are different fields of one vector, as in a block off the diagonal.
    is_off_diagonal: bool,
    /// The derivative of each integrand.
    derivatives: Vec<CellCoefficient>,
}

/// The sum of a group's integrands, at the points of a kernel that is being written.
pub(crate) struct Integrand<'g> {
    pub builder: FormBuilder<'g>,
    /// The trial functions and then the test functions.
    pub functions: Vec<ElementValues<'g>>,
    /// The flux, and for an operator then the Hessian row by row, summed over the group's integrals.
    pub factors: Vec<Expr<'g>>,
    pub is_off_diagonal: bool,
    /// What each integral adds to that.
    shares: Vec<(&'g CellCoefficient, Vec<Expr<'g>>)>,
}

impl IntegralGroup {
    /// Groups the integrals of a form, the cells first. `spaces` has that of each trial and then each test function.
    pub fn all<T: Scalar>(
        form: &WeakForm,
        derivative: Derivative,
        spaces: &[&Space<T>],
        line: &Line,
    ) -> Result<Vec<Self>> {
        let (batches, maps) = (&spaces[0].domains, Vec::from_iter(spaces.iter().map(|space| &space.constraints)));
        let is_off_diagonal = !maps[0].is_placed_like(maps[maps.len() - 1]);
        let group = |domain: Arc<Domain>, integrals: &[&Integral]| {
            let lay = |integral: &&Integral| {
                let coefficient = Coefficient::from_formula(Formula::of(|p| derivative(form, p, integral)));
                CellCoefficient::new(&coefficient, Reading::AsGiven, &domain, integral.name)
            };
            let (derivatives, functions) =
                (integrals.iter().map(lay).collect::<Result<_>>()?, layouts(&domain, &maps)?);
            let (points, modes) = (Points::of(&domain, line), OnceLock::new());
            let degree = if *line == Line::gauss(line.points.len()) { 2 * line.points.len() - 1 } else { 0 };
            Ok(Self {
                domain,
                degree,
                points,
                modes,
                functions,
                trials: form.trial.len(),
                is_off_diagonal,
                derivatives,
            })
        };
        let (mesh, mut groups) = (&*batches[0].mesh, Vec::new());
        for integral in &form.integrals {
            let Measure::Boundary(boundaries) = &integral.measure else { continue };
            let faces = boundaries.faces(mesh)?;
            let have_traces = form.trial.iter().chain(&form.test).all(|it| it.has_trace());
            for batch in batches.iter() {
                for support in batch.on_faces(&faces, have_traces && integral.integrand.reads_only_traces()) {
                    groups.push(group(batch.over(support)?.into(), &[integral])?);
                }
            }
        }
        // A rank with none of the cells or faces must still know what the others do, such as whether it is symmetric.
        let is_kept = |domain: &Domain| domain.cells > 0 || !spaces[0].halo().ranks.is_alone();
        groups.retain(|group: &Self| is_kept(&group.domain));
        let in_cells: Vec<_> = form.integrals.iter().filter(|integral| !integral.measure.is_boundary()).collect();
        if !in_cells.is_empty() || groups.is_empty() {
            let over_cells = batches.iter().filter(|batch| is_kept(batch)).map(|batch| group(batch.clone(), &in_cells));
            groups.splice(..0, over_cells.collect::<Result<Vec<_>>>()?);
        }
        Ok(groups)
    }

    /// Returns the same integrals over a run of the cells. `maps` has the constraints of each function's space.
    pub fn of_run(&self, maps: &[&ConstraintMap], cells: Range<usize>) -> Result<Self> {
        let domain = Arc::new(self.domain.over(Support::Cells(cells))?);
        let (functions, derivatives) = (layouts(&domain, maps)?, self.derivatives.clone());
        let (points, modes) = (self.points.clone(), OnceLock::new());
        Ok(Self { domain, points, modes, functions, derivatives, ..*self })
    }

    /// Starts a kernel, and writes the integrands out in it.
    pub fn integrand<'g>(&'g self, graph: &'g Graph) -> Result<Integrand<'g>> {
        self.integrand_at(graph, &self.points)
    }

    /// Does the same at other points.
    pub fn integrand_at<'g>(&'g self, graph: &'g Graph, points: &Points) -> Result<Integrand<'g>> {
        let mut builder = FormBuilder::at(graph, &self.domain, points.clone());
        let at_points = |(element, layout): &(_, Layout)| ElementValues::new(graph, layout.clone(), *element, points);
        let functions: Vec<_> = self.functions.iter().map(at_points).collect();
        builder.trials = functions[..self.trials].to_vec();
        let (mut factors, mut shares) = (Vec::new(), Vec::new());
        for derivative in &self.derivatives {
            let (entries, on_face) = (derivative.entries(&mut builder)?, builder.geometry.on_face);
            let share: Vec<_> = entries.into_iter().map(|entry| on_face.select(entry, 0.0)).collect();
            factors.resize(share.len(), Expr::default());
            factors.iter_mut().zip(&share).for_each(|(sum, &entry)| *sum += entry);
            shares.push((derivative, share));
        }
        Ok(Integrand { builder, functions, factors, is_off_diagonal: self.is_off_diagonal, shares })
    }
}

/// Puts the restriction of each space to a domain on the device, once for equal spaces.
fn layouts(domain: &Domain, maps: &[&ConstraintMap]) -> Result<Vec<(Element, Layout)>> {
    let mut layouts: Vec<(Element, Layout)> = Vec::new();
    for map in maps {
        let earlier = maps
            .iter()
            .zip(&layouts)
            .find(|(other, _)| Arc::ptr_eq(&other.numbering, &map.numbering) && other.is_placed_like(map));
        layouts.push(earlier.map_or_else(|| domain.layout(map), |known| Ok(known.1.clone()))?);
    }
    Ok(layouts)
}

impl<'g> Integrand<'g> {
    /// Checks that what each integral adds to the factors from `first` on is finite at every point, and otherwise says
    /// where it is not. Parameters and fields may have no meaningful values yet, so they count only `after_use`.
    pub fn ensure_finite(&self, first: usize, after_use: bool) -> Result<()> {
        let trials: Vec<_> = self.builder.trials.iter().flat_map(|trial| trial.port.exprs()).collect();
        for (coefficient, share) in &self.shares {
            let known = frontier(&share[first..], &trials);
            if after_use || !self.builder.can_change(&known) {
                coefficient.ensure_finite(&self.builder, &known)?;
            }
        }
        Ok(())
    }

    /// Returns the output that integrates a flux against every test function.
    fn output(&self) -> Port<'g> {
        let Self { builder, functions, factors, .. } = self;
        let test = &functions[builder.trials.len()];
        test.port.testing(builder.weighted_density(factors, builder.trials.first(), test, false))
    }

    /// Prepares the kernel for that output. It reads the trial function, if any.
    pub fn tested(&self) -> Result<BoundKernel> {
        let trial = self.builder.trials.first();
        let mut spec = self.builder.spec(trial.map(|trial| &trial.port), &self.output());
        // A residual runs many times, and a load seldom.
        spec.form.fallback &= trial.is_none();
        spec.prepare()
    }

    /// Stores the [scalars](FormBuilder::scalars) of that kernel which never change, if they are few and the rest of
    /// the geometry is cheap.
    pub fn store_scalars(&mut self) -> Result<()> {
        if !self.builder.geometry.is_separated {
            return Ok(());
        }
        let (results, builder) = (self.output().exprs(), &mut self.builder);
        let unknown = Vec::from_iter(builder.trials.iter().flat_map(|it| it.port.exprs()).chain(builder.changing()));
        let scalars = builder.scalars(&results, &unknown);
        if scalars.len() <= MOST_SCALARS { builder.store(&scalars, &scalars) } else { Ok(()) }
    }
}
