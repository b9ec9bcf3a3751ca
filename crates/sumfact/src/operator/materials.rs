//! Averages of a form's coefficients, from which a solver judges how well a residual shows an error.

use super::bilinear::Density;
use super::{BilinearForm, Operator};
use crate::lower::{BoundKernel, IntegralGroup};
use crate::weak_form::Block;
use crate::{Family, Space, Vector};
use sumfact_core::expr::{Expr, Graph};
use sumfact_core::{Result, Scalar};
use sumfact_mesh::vector::{cross, dot, minus};
use sumfact_runtime::{Ranks, Reduce, Update};

/// Means over all cells, where k is the coefficient of the derivatives, c that of the values, and L the mesh's size.
/// A cell with a zero adds nothing to the mean of a reciprocal.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Materials {
    /// k / L² in its strongest direction.
    pub stiffness: f64,
    /// c.
    pub mass: f64,
    /// 1 / (k / L² + c), with k in its weakest direction.
    pub compliance: f64,
    /// 1 / c.
    pub inverse_mass: f64,
    /// How many times softer the form is if it is judged point by point, and not cell by cell. This is large where a
    /// weak layer is thinner than the cells, or a coefficient nearly vanishes at some point. Constants give zero.
    pub contrast_within_cells: f64,
    /// The c of the boundary integrals, added up over all faces.
    pub boundary: f64,
    /// How many cells have a k, how many have a c, and how many faces have a c.
    pub counts: [f64; 3],
}

/// Measures the [`Materials`] of a form on its device, as often as they change.
pub(crate) struct MaterialSurvey<T: Scalar> {
    ranks: Ranks,
    /// The diagonal of the mesh's bounding box.
    pub length: f64,
    /// The measure of the whole mesh.
    pub volume: f64,
    /// The cells of the whole mesh.
    pub cells: f64,
    /// The side of a cube with the measure of the average cell.
    pub side: f64,
    pub shortest_edge: f64,
    is_h1: bool,
    groups: Vec<Means<T>>,
}

/// The strongest k, the weakest k, c and the softness, each averaged over each cell or face of a group. The softness is
/// 1 / (k + c L²), or 1 / c where only the mass term holds the null space of the derivative, as it does outside `h1`.
struct Means<T: Scalar> {
    is_boundary: bool,
    /// Whether k is zero in some directions, and not in all.
    is_degenerate: bool,
    cells: usize,
    /// The strongest k, the weakest k and c, if they are constants.
    constants: Option<[f64; 3]>,
    /// Otherwise, for each of the four means, its kernel (none if it is zero) and its output.
    kernels: Vec<(Option<BoundKernel>, Vector<T>)>,
}

impl<T: Scalar> Operator<T> {
    /// Counts the changes of the parameters and fields that this rank's cells read, if there are any.
    pub(crate) fn changes(&self) -> Option<u64> {
        self.parts.iter().chain(&self.late).filter_map(|part| part.forward.changes()).reduce(u64::wrapping_add)
    }
}

impl<T: Scalar> MaterialSurvey<T> {
    pub fn new(form: &BilinearForm<T>) -> Result<Self> {
        let (space, mesh, ranks) = (&form.trial, &form.trial.mesh().inner, form.trial.halo().ranks.clone());
        // The least of each coordinate and of its negative.
        let mut least = [[f64::INFINITY; 2]; 3];
        for nodes in (0..mesh.cells()).map(|cell| mesh.cell_nodes(cell)) {
            for (least, axis) in least.iter_mut().zip(nodes.chunks(nodes.len() / mesh.space_dimension())) {
                *least = axis.iter().fold(*least, |[low, high], &x| [low.min(x), high.min(-x)]);
            }
        }
        ranks.reduce(least.as_flattened_mut(), Reduce::Min)?;
        let length = least[..mesh.space_dimension()].iter().fold(0.0, |sum: f64, [low, high]| sum.hypot(low + high));
        // The parallelepiped at one corner of a cell gives its measure closely enough.
        let (mut volume, mut shortest) = (0.0, f64::INFINITY);
        for (edges, shape) in (0..mesh.cells()).map(|cell| (corner_edges(mesh, cell), mesh.shape(cell))) {
            let span = if mesh.dimension() == 1 { edges[0] } else { cross(edges[0], edges[1]) };
            volume += shape.measure()
                * if mesh.dimension() == 3 { dot(span, edges[2]).abs() } else { dot(span, span).sqrt() };
            shortest = edges[..mesh.dimension()].iter().fold(shortest, |least, &edge| least.min(dot(edge, edge)));
        }
        let [volume, cells] = ranks.reduce([volume, mesh.cells() as f64], Reduce::Sum)?;
        let side = (volume / cells).powf(1.0 / mesh.dimension() as f64);
        let shortest_edge = ranks.reduce([shortest], Reduce::Min)?[0].sqrt();
        let groups =
            form.groups.iter().map(|group| Means::new(group, space, length * length)).collect::<Result<_>>()?;
        let is_h1 = space.family() == Family::H1;
        Ok(Self { ranks, length, volume, cells, side, shortest_edge, is_h1, groups })
    }

    /// Says whether k ignores some direction, which gives the operator a larger null space than its derivative has.
    pub fn is_degenerate(&self) -> bool {
        self.groups.iter().any(|group| !group.is_boundary && group.is_degenerate)
    }

    pub fn measure(&mut self) -> Result<Materials> {
        let (area, mut sums) = (self.length * self.length, [0.0; 9]);
        for group in &mut self.groups {
            let found = group.sums(area)?;
            if group.is_boundary {
                (sums[7], sums[8]) = (sums[7] + found[1], sums[8] + found[5]);
            } else {
                sums.iter_mut().zip(found).for_each(|(sum, found)| *sum += found);
            }
        }
        let [k, c, soft, inverse, with_k, with_c, by_point, boundary, with_boundary] =
            self.ranks.reduce(sums, Reduce::Sum)?;
        let by_cell = if self.is_h1 { soft } else { inverse };
        Ok(Materials {
            stiffness: k / area / self.cells,
            mass: c / self.cells,
            compliance: soft * area / self.cells,
            inverse_mass: inverse / self.cells,
            contrast_within_cells: if by_cell > 0.0 { by_point / by_cell } else { 0.0 },
            boundary,
            counts: [with_k, with_c, with_boundary],
        })
    }
}

impl<T: Scalar> Means<T> {
    fn new(group: &IntegralGroup, space: &Space<T>, area: f64) -> Result<Self> {
        let (graph, cells) = (Graph::default(), group.domain.cells);
        let Density { builder, hessian, .. } = Density::new(group.integrand(&graph)?);
        let [derivatives, values] = [Block::Derivatives, Block::Values].map(|block| {
            let (own, all) = (hessian.per_copy(block), hessian.block(block));
            let diagonal: Vec<_> = all.iter().step_by(all.len().isqrt() + 1).map(|entry| entry.abs()).collect();
            // Rotations make a matrix that couples the components singular, so only its diagonal counts.
            [greatest(&diagonal), least(&own.map_or(diagonal, |own| pivots::<T>(&own)))]
        });
        let own = hessian.per_copy(Block::Derivatives).map(|own| pivots::<T>(&own)).unwrap_or_default();
        let is_degenerate = (1..own.len()).contains(&own.iter().filter(|pivot| pivot.constant() == Some(0.0)).count());
        let sizes = [derivatives[0], derivatives[1], values[1]];
        let known = sizes.map(|size| size.constant().or((cells == 0).then_some(0.0)));
        let constants = known.iter().all(Option::is_some).then(|| known.map(Option::unwrap_or_default));
        let [_, _, soft, inverse, ..] = summands(sizes, Expr::default(), area.into());
        let (is_boundary, mut kernels) = (group.domain.faces().is_some(), Vec::new());
        let softness = match space.family() {
            _ if is_boundary => Expr::default(),
            Family::H1 => soft,
            _ => inverse,
        };
        for size in sizes.iter().chain([&softness]).filter(|_| constants.is_none()) {
            let kernel = (size.constant() != Some(0.0))
                .then(|| builder.spec(None, &builder.summing(*size * builder.weight / builder.at.measure())).prepare());
            kernels.push((kernel.transpose()?, Vector::zeros(space.device(), cells)));
        }
        Ok(Self { is_boundary, is_degenerate, cells, constants, kernels })
    }

    /// Adds up the [`summands`] of this rank's cells.
    fn sums(&mut self, area: f64) -> Result<[f64; 7]> {
        if let Some(constants) = self.constants {
            let each = summands(constants.map(Expr::from), Expr::default(), area.into());
            return Ok(each.map(|summand| summand.constant().unwrap_or_default() * self.cells as f64));
        }
        for (kernel, means) in &mut self.kernels {
            kernel.iter().try_for_each(|kernel| kernel.fill(None, &mut means.storage))?;
        }
        let [strong, weak, mass, softness] = [0, 1, 2, 3].map(|k| &self.kernels[k].1);
        let add = Update::<T, 4, 0, 1, 7>::new(mass.device(), |[strong, weak, mass, softness], [], [area]| {
            ([], summands([strong, weak, mass], softness, area))
        })?;
        add.run([strong, weak, mass, softness], [], [area])
    }
}

/// Returns the edges that start at the first corner of a cell, and zeros for the dimensions that it lacks.
fn corner_edges(mesh: &sumfact_mesh::Mesh, cell: usize) -> [[f64; 3]; 3] {
    let edge = |axis: usize| minus(mesh.corner(cell, 1 << axis), mesh.corner(cell, 0));
    [0, 1, 2].map(|axis| if axis < mesh.dimension() { edge(axis) } else { [0.0; 3] })
}

/// Returns a cell's k, c, 1 / (k + c L²) and 1 / c, whether it has a k and a c, and its mean softness.
fn summands<'g>([strong, weak, mass]: [Expr<'g>; 3], softness: Expr<'g>, area: Expr<'g>) -> [Expr<'g>; 7] {
    let [soft, inverse] = [weak + area * mass, mass].map(|x| x.select(1.0 / x, 0.0));
    [strong, mass, soft, inverse, strong.select(1.0, 0.0), mass.select(1.0, 0.0), softness]
}

fn greatest<'g>(sizes: &[Expr<'g>]) -> Expr<'g> {
    sizes.iter().copied().reduce(|a, b| if a.same(b) { a } else { a.max(b) }).unwrap_or_default()
}

/// Returns the least of the sizes that are not zero.
fn least<'g>(sizes: &[Expr<'g>]) -> Expr<'g> {
    let lesser = |a: Expr<'g>, b: Expr<'g>| if a.same(b) { a } else { a.select(b.select(a.min(b), a), b) };
    sizes.iter().copied().reduce(lesser).unwrap_or_default()
}

/// Returns the magnitudes of the pivots of a square matrix's symmetric part, with zero for each that is rounding. The
/// least is near the least eigenvalue, whichever way the matrix is turned.
fn pivots<'g, T: Scalar>(matrix: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let n = matrix.len().isqrt();
    let mean = |a: Expr<'g>, b: Expr<'g>| if a.same(b) { a } else { 0.5 * (a + b) };
    let mut a: Vec<_> = (0..n * n).map(|at| mean(matrix[at], matrix[at % n * n + at / n])).collect();
    let pivot = |k: usize| {
        let (pivot, first) = (a[k * n + k], matrix[k * n + k]);
        for (i, j) in (k + 1..n).flat_map(|i| (k + 1..n).map(move |j| (i, j))) {
            let update = a[i * n + k] * pivot.select(a[k * n + j] / pivot, 0.0);
            a[i * n + j] -= update;
        }
        let rounding = 16.0 * T::PRECISION.epsilon() * first.abs();
        if pivot.same(first) { pivot.abs() } else { rounding.less(pivot.abs()).select(pivot.abs(), 0.0) }
    };
    (0..n).map(pivot).collect()
}
