//! A bilinear form on two spaces. At the points it is one scalar density, whose derivatives by the test and trial
//! slots give the operator, its transpose, D and the diagonal.

use crate::lower::{ElementValues, FormBuilder, IntegralGroup, Integrand, Points};
use crate::symbolic::FunctionShape;
use crate::weak_form::{Block, Hessian, WeakForm, product};
use crate::{Family, Space};
use sumfact_core::expr::{Expr, Graph, dot};
use sumfact_core::form::{Layout, volume};
use sumfact_core::shape::CellShape;
use sumfact_core::task::{Accum, Packing, Target};
use sumfact_core::{Result, Scalar};

/// A weak form with the spaces that discretize it.
pub(crate) struct BilinearForm<T: Scalar> {
    pub trial: Space<T>,
    pub test: Space<T>,
    pub weak: WeakForm,
    pub(super) groups: Vec<IntegralGroup>,
}

/// The integrand of a group of bilinear integrals, at the points of a kernel that is being written.
pub(super) struct Density<'g> {
    pub builder: FormBuilder<'g>,
    pub trial: ElementValues<'g>,
    pub test: ElementValues<'g>,
    pub hessian: Hessian<'g>,
    /// The integrand on the reference cell, without the quadrature weight.
    pub value: Expr<'g>,
    /// The flux, if the integrand is its product with the test function.
    pub flux: Option<Vec<Expr<'g>>>,
    pub symmetric: bool,
}

impl<T: Scalar> BilinearForm<T> {
    /// Takes the finer of the two spaces' quadrature rules.
    pub fn new(weak: WeakForm, [trial, test]: [&Space<T>; 2]) -> Result<Self> {
        let line = std::cmp::max_by_key(test.quadrature(), trial.quadrature(), |rule| rule.points()).line();
        let groups = IntegralGroup::all(&weak, WeakForm::flux_and_hessian, &[trial, test], &line)?;
        Ok(Self { trial: trial.clone(), test: test.clone(), weak, groups })
    }

    /// Says whether the form couples derivatives across cells.
    pub fn is_stiff(&self) -> bool {
        self.trial.family() != Family::L2 && self.weak.has_in_cells(Block::Derivatives)
    }

    /// Returns the integrals of a group on a run of its cells.
    pub(super) fn run_of_cells(&self, group: &IntegralGroup, cells: std::ops::Range<usize>) -> Result<IntegralGroup> {
        group.of_run(&[&self.trial.constraints, &self.test.constraints], cells)
    }
}

impl<'g> Density<'g> {
    pub fn new(Integrand { builder, functions, mut factors, is_off_diagonal, .. }: Integrand<'g>) -> Self {
        let (geometry, [trial, test]) = (&builder.geometry, [0, 1].map(|k| functions[k].clone()));
        let [u, v] = [&trial, &test].map(|it| FunctionShape::new(it.element, &builder.domain.mesh));
        factors.resize(v.len() * (1 + u.len()), Expr::default());
        let hessian = Hessian { trial: u, test: v, entries: factors.split_off(v.len()) };
        // On faces, the flux has been through a selection.
        let on_faces = builder.domain.faces().is_some();
        let flux = if on_faces { product(&hessian.entries, &trial.physical(geometry)) } else { factors };
        let is_dual = !u.is_componentwise() && !v.is_componentwise() && u.family != v.family;
        let is_plain = || !hessian.has(Block::Derivatives) && !hessian.has(Block::FirstOrder);
        let dual_mass = hessian.as_scalar(Block::Values).filter(|_| is_dual && is_plain());
        let value = geometry.measure
            * match dual_mass {
                // The Piola maps of `hcurl` and `hdiv` cancel.
                Some(c) => c * geometry.inverse_measure * dot(&trial.value, &test.value),
                None => dot(&flux, &test.physical(geometry)),
            };
        let symmetric = !is_off_diagonal && trial.element == test.element && hessian.is_symmetric();
        Self { symmetric, builder, trial, test, hessian, value, flux: dual_mass.is_none().then_some(flux) }
    }

    fn write_matrices(self, target: Target<'_>, accum: Accum) -> Result<()> {
        self.matrices(Layout::Contiguous, Packing::Full)?.run(None, target, accum)
    }
}

impl IntegralGroup {
    /// Starts a kernel, and writes the density out in it, at as few points as give the same integrals.
    pub(super) fn density<'g>(&'g self, graph: &'g Graph) -> Result<Density<'g>> {
        self.reduced(Density::new(self.integrand(graph)?))
    }

    /// Writes a density again in [modes](Points::modes), if its factors are constant in a cell and its rule is exact.
    /// On a simplex, derivatives alone need only those of one degree less.
    pub(super) fn reduced<'g>(&'g self, density: Density<'g>) -> Result<Density<'g>> {
        let (Density { builder, trial, test, hessian, value, .. }, shape) = (&density, self.domain.cell.shape);
        let modes = || {
            let is_simplex = shape == CellShape::simplex(shape.dimension());
            let lower = usize::from(is_simplex && !hessian.has(Block::Values) && !hessian.has(Block::FirstOrder));
            let [u, v] = [trial, test].map(|it| it.element.order.saturating_sub(lower));
            let is_polynomial = !shape.is_tensor() && shape != CellShape::Pyramid && self.domain.side().is_none();
            let is_exact =
                is_polynomial && u + v <= self.degree && !builder.reads_by_point() && !builder.varies(&[*value]);
            let modes = is_exact.then(|| match trial.element == test.element {
                true => Points::modes_of(trial.element, u),
                false => Points::modes(shape, u.min(v)),
            });
            modes.filter(|modes| volume(modes.extents()) < volume(builder.points()))
        };
        let Some(modes) = self.modes.get_or_init(modes) else { return Ok(density) };
        self.integrand_at(builder.graph, modes).map(Density::new)
    }

    /// Returns the number of entries in all element matrices.
    pub(super) fn matrices_len(&self) -> usize {
        self.domain.cells.saturating_mul(self.functions.iter().map(|(element, _)| element.size()).product())
    }

    /// Writes the element matrices, cell by cell and row by row.
    pub(super) fn matrices(&self, target: Target<'_>, accum: Accum) -> Result<()> {
        self.density(&Graph::default())?.write_matrices(target, accum)
    }

    /// Returns the same in a new vector.
    pub(super) fn new_matrices<T: Scalar>(&self) -> Result<crate::Vector<T>> {
        self.matrices_of(self.density(&Graph::default())?)
    }

    /// Returns the same for the group's density, if that is at hand.
    pub(super) fn matrices_of<T: Scalar>(&self, density: Density<'_>) -> Result<crate::Vector<T>> {
        let mut matrices = crate::Vector::<T>::zeros(&self.domain.device, self.matrices_len());
        density.write_matrices(matrices.storage.target(Accum::Replace)?, Accum::Replace).map(|()| matrices)
    }

    /// Returns the same on the host.
    pub(super) fn host_matrices<T: Scalar>(&self) -> Result<Vec<f64>> {
        self.new_matrices::<T>()?.storage.doubles()
    }
}
