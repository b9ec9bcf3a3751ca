//! Additive Schwarz with a patch for each cell, solved by fast diagonalization (Lynch, Rice and Thomas; Lottes and
//! Fischer).
//!
//! A patch is a cell's own unknowns, so neighbours overlap in their faces. It takes the operator's restriction, and is
//! therefore the same on any mesh and on any number of ranks. Its problem is separable: the diagonal of the cell's mean
//! D, with Robin conditions in place of the neighbours. The whole is W (Σ Eᵀ A⁻¹ E) W, where the weights W scale the
//! patches' diagonals to the operator's.

use super::LevelProblem;
use super::interval::Interval;
use super::lines::Lines;
use super::smoothing::{CellShapes, minors};
use crate::lower::{BoundKernel, FormBuilder, Port};
use crate::operator::CellMetric;
use crate::{Operator, Space, Vector};
use sumfact_core::expr::{Expr, Graph};
use sumfact_core::line::Line;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::Update;

/// The shares of a neighbour's stiffness and mass that hold a patch's face. With all the stiffness, a patch would hardly
/// move its faces, and with too little it would tear them from the neighbours. These and the rules of [`separable`] took
/// the fewest iterations on Kershaw's meshes and in boundary layers, and a tenth either way makes no difference.
const ROBIN: [f64; 2] = [0.35, 2.0];

pub(super) struct Patches<T: Scalar> {
    cells: Operator<T>,
    lines: Option<Lines<T>>,
    /// W, with zeros for the unknowns that stay zero.
    pub weights: Vector<T>,
    /// The sum of the last solutions, without W.
    pub solution: Vector<T>,
}

impl<S: Scalar> Patches<S> {
    /// Takes the diagonal of a level's operator, with zeros for the unknowns that are to stay zero.
    pub fn new<T: Scalar>(
        problem: &LevelProblem<'_, T>,
        shapes: &CellShapes,
        space: &Space<S>,
        diagonal: &Vector<S>,
    ) -> Result<Self> {
        let (solve, mut weights) = problem.agreed(kernels(space, &shapes.metrics))?;
        let cells = Operator::of_symmetric_kernel(space, solve);
        cells.expect(false);
        weights.sum_shared()?;
        let scale = Update::<S, 1, 1, 0, 0>::new(space.device(), |[d], [sum], []| {
            ([(-d).less(0.0).select(1.0 / (d * sum).sqrt(), 0.0)], [])
        })?;
        scale.run([diagonal], [&mut weights], [])?;
        let lines = shapes.thin_axes.as_ref().map(|axes| Lines::new(problem, &shapes.metrics, axes, space, &weights));
        Ok(Self { cells, lines: lines.transpose()?, weights, solution: space.zeros() })
    }

    /// Sets the [`solution`](Self::solution), for a residual that has been multiplied by W.
    pub fn solve(&mut self, weighted: &Vector<S>) -> Result<()> {
        self.cells.apply(weighted, &mut self.solution)?;
        self.lines.iter_mut().try_for_each(|lines| lines.add(weighted, &mut self.solution))
    }

    /// Sets `weighted` to W times a residual, and solves for that.
    pub fn weigh_and_solve(&mut self, residual: &Vector<S>, weighted: &mut Vector<S>) -> Result<()> {
        let weigh = Update::<S, 2, 1, 0, 0>::new(residual.device(), |[w, r], _, []| ([w * r], []))?;
        weigh.run([&self.weights, residual], [weighted], [])?;
        self.solve(weighted)
    }
}

/// Returns the kernel of Σ Eᵀ A⁻¹ E, and this rank's sum of the reciprocals of the patches' diagonals.
fn kernels<S: Scalar>(space: &Space<S>, metrics: &[CellMetric]) -> Result<(BoundKernel, Vector<S>)> {
    let (graph, interval) = (Graph::default(), Interval::new(space.order()));
    let (dimension, components) = (space.mesh().dimension(), space.components());
    let (eigenvalues, modes) = interval.with_neighbours(ROBIN).modes();
    let [stiffness, mass] = interval.with_neighbours([1.0; 2]).diagonals();

    let typical = stiffness.iter().sum::<f64>() / mass.iter().sum::<f64>();
    let mut columns = vec![Vec::new(); components * (2 + dimension)];
    for (k, metric) in metrics.iter().enumerate() {
        let own = &mut columns[k % components * (2 + dimension)..][..2 + dimension];
        own.iter_mut().zip(separable(metric, dimension, typical)).for_each(|(column, number)| column.push(number));
    }
    let mut builder = FormBuilder::new(&graph, &space.domains[0], &Line::lobatto(space.order() + 1));
    let factors = builder.table(&columns, Some)?;
    let [eigenvalues, stiffness, mass] = [eigenvalues, stiffness, mass].map(|values| builder.axis_tables(&values));

    let port = || Port::of(space.constraints.cells[0].clone(), space.element());
    let (mut residual, mut solution, mut reciprocals) = (port(), port(), port());
    let mut responses = Vec::new();
    let to_modes: Vec<_> = (0..dimension).map(|axis| (axis, modes.clone())).collect();
    let masses = mass.iter().fold(Expr::from(1.0), |product, &mass| product * mass);
    let ratios: Vec<_> = stiffness.iter().zip(&mass).map(|(&stiffness, &mass)| stiffness / mass).collect();
    for (component, factors) in factors.chunks(2 + dimension).enumerate() {
        let [eigenvalue, ratio] = [&eigenvalues, &ratios]
            .map(|along| factors[2..].iter().zip(along).fold(factors[1], |sum, (&factor, &x)| sum + factor * x));
        let (amplitude, response) = (graph.variable(), factors[0] / eigenvalue);
        // Equal components share what is stored.
        if !responses.iter().any(|known: &Expr<'_>| known.same(response)) {
            responses.push(response);
        }
        residual.push(amplitude, component, to_modes.clone());
        solution.push(amplitude * response, component, to_modes.clone());
        reciprocals.push(1.0 / (masses * ratio), component, Vec::new());
    }
    builder.store(&responses, &responses)?;
    let (mut spec, mut sums) = (builder.spec(Some(&residual), &solution), space.zeros());
    spec.form.fallback = false;
    builder.spec(None, &reciprocals).prepare()?.fill(None, &mut sums.storage)?;
    Ok((spec.prepare()?, sums))
}

/// Returns the gain of a cell's patch, and the factors of its mass and of its stiffness along each axis.
///
/// Every patch is scaled to the same size, in which a stiffness counts `typical` times a mass. W brings the coefficient
/// back, and so follows its jumps. Shear makes a cell softer in some directions than its diagonal says, so the stiffness
/// is lowered half-way to what it would be if the other derivatives were free, and the patch gets a gain.
fn separable(metric: &CellMetric, dimension: usize, typical: f64) -> [f64; 5] {
    let d = &metric.stiffness;
    let roots = [0, 1, 2].map(|axis| if d[axis][axis] > 0.0 { d[axis][axis].sqrt() } else { f64::INFINITY });
    let cosines = [0, 1, 2].map(|i| [0, 1, 2].map(|j| if i == j { 1.0 } else { d[i][j] / roots[i] / roots[j] }));
    let (determinant, minors) = minors(cosines, dimension);
    let mut along = [0, 1, 2].map(|axis| d[axis][axis] * (determinant.max(1e-4) / minors[axis].max(1e-4)).sqrt());
    let (trace, lowered) = (d[0][0] + d[1][1] + d[2][2], along.iter().sum::<f64>());
    let size = metric.mass + typical * trace;
    if size <= 0.0 {
        return [1.0, 1.0, 0.0, 0.0, 0.0];
    }
    along.iter_mut().filter(|_| lowered > 0.0).for_each(|along| *along *= trace / lowered / size);
    let shear = cosines[0][1].hypot(cosines[0][2]).hypot(cosines[1][2]);
    [(1.0 + 1.15 * shear).sqrt(), metric.mass / size, along[0], along[1], along[2]]
}
