//! Evaluates the cells' maps: resampling, the sign of |J|, and the measure.

mod sign;

use crate::RawMesh;
use rayon::prelude::*;
use sign::{ControlNet, LowValueSearch};
use std::ops::Range;
use sumfact_core::line::{self, Line};
use sumfact_core::shape::CellShape;
use sumfact_core::{Matrix, Result, error};

/// A point or a direction.
pub type Vec3 = [f64; 3];

/// Returns a − b.
pub fn minus(a: Vec3, b: Vec3) -> Vec3 {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// Returns a · b.
pub fn dot(a: Vec3, b: Vec3) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Returns a × b.
pub fn cross(a: Vec3, b: Vec3) -> Vec3 {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// Returns |a|.
pub fn norm(a: Vec3) -> f64 {
    dot(a, a).sqrt()
}

/// Returns a + factor b.
pub fn add_scaled(a: Vec3, factor: f64, b: Vec3) -> Vec3 {
    [a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]]
}

/// Returns a / |a|.
pub fn unit(a: Vec3) -> Vec3 {
    a.map(|x| x / norm(a))
}

/// Returns the distance of a vector from the span of some `others`, which are independent.
pub fn independence(others: &[Vec3], vector: Vec3) -> f64 {
    match *others {
        [] => norm(vector),
        [a] => norm(cross(unit(a), vector)),
        [a, b] => dot(unit(cross(a, b)), vector).abs(),
        _ => 0.0,
    }
}

/// Applies one matrix along each axis of a run of tensors, given by tensor and node and returned by point and tensor.
pub(crate) fn contract<'a>(matrices: impl Iterator<Item = &'a Matrix>, tensors: &[f64]) -> Vec<f64> {
    // Each step contracts the fastest axis and makes it the slowest, so the inner loop is long.
    matrices.fold(tensors.to_vec(), |input, matrix| {
        let (n, rest) = (matrix.columns(), input.len() / matrix.columns());
        let mut output = vec![0.0; matrix.rows() * rest];
        for (output, row) in output.chunks_mut(rest).zip(matrix.entries().chunks(n)) {
            for (k, &weight) in row.iter().enumerate() {
                output.iter_mut().zip(input.chunks_exact(n)).for_each(|(sum, line)| *sum += weight * line[k]);
            }
        }
        output
    })
}

/// Evaluates the Jacobians of cells at the points of a tensor-product rule.
struct JacobianSampler<'a> {
    raw: &'a RawMesh,
    values: Matrix,
    derivatives: Matrix,
    /// The values over 1 − x, of a polynomial that vanishes at x = 1.
    quotients: Matrix,
    weights: Vec<f64>,
}

impl<'a> JacobianSampler<'a> {
    fn new(raw: &'a RawMesh, rule: &Line) -> Self {
        let nodes = Line::lobatto(raw.order + 1).points;
        let extend =
            |weights: Vec<f64>, _| rule.weights.iter().flat_map(|a| weights.iter().map(move |b| a * b)).collect();
        let (values, derivatives) = (line::values(&nodes, &rule.points), line::derivatives(&nodes, &rule.points));
        let lower = line::values(&nodes[..raw.order], &rule.points);
        let quotient = |i, j| if j < raw.order { lower[(i, j)] / (1.0 - nodes[j]) } else { 0.0 };
        let quotients = Matrix::from_fn(values.rows(), nodes.len(), quotient);
        Self { raw, values, derivatives, quotients, weights: (0..raw.dimension).fold(vec![1.0], extend) }
    }

    /// Returns the columns of J by point and cell, padded with zeros. They are divided by the factors by which the cube
    /// collapses to a `shape`, so that their determinant is that of the map from this shape.
    fn jacobians(&self, cells: Range<usize>, shape: CellShape) -> Vec<[Vec3; 3]> {
        let RawMesh { dimension, space_dimension, .. } = *self.raw;
        let size = self.raw.cell_size();
        // Differences from the first node lose no digits in a small cell far from the origin.
        let components = self.raw.nodes[cells.start * size..cells.end * size].chunks(size / space_dimension);
        let shifted: Vec<f64> = components.flat_map(|values| values.iter().map(|x| x - values[0])).collect();
        let mut jacobians = vec![[[0.0; 3]; 3]; self.weights.len() * cells.len()];
        for axis in 0..dimension {
            let across = |by| if shape.collapses(axis, by) { &self.quotients } else { &self.values };
            let matrices = (0..dimension).map(|a| if a == axis { &self.derivatives } else { across(a) });
            for (jacobian, column) in jacobians.iter_mut().zip(contract(matrices, &shifted).chunks(space_dimension)) {
                jacobian[axis] = [0, 1, 2].map(|c| column.get(c).copied().unwrap_or(0.0));
            }
        }
        jacobians
    }

    /// Returns a vector of length |J|: the tangent, the normal or the determinant. It reverses where a cell folds.
    fn element(&self, [a, b, c]: [Vec3; 3]) -> Vec3 {
        match self.raw.dimension {
            1 => a,
            2 => cross(a, b),
            _ => [dot(cross(a, b), c), 0.0, 0.0],
        }
    }

    fn measure(&self, cells: Range<usize>) -> f64 {
        let at_point = |jacobians: &[[Vec3; 3]]| jacobians.iter().map(|&j| norm(self.element(j))).sum::<f64>();
        self.jacobians(cells.clone(), CellShape::tensor(self.raw.dimension))
            .chunks(cells.len())
            .zip(&self.weights)
            .map(|(j, w)| w * at_point(j))
            .sum()
    }

    /// Says whether a cell is clockwise, or what is wrong with it, from Gauss–Lobatto samples that determine |J|.
    fn is_clockwise(&self, cell: usize, search: &LowValueSearch) -> Result<bool, &'static str> {
        let RawMesh { dimension, space_dimension, order, .. } = *self.raw;
        let jacobians = self.jacobians(cell..cell + 1, self.raw.shape(cell));
        let elements: Vec<Vec3> = jacobians.iter().map(|&j| self.element(j)).collect();
        let peak = elements.iter().fold([0.0; 3], |peak, &e| if dot(e, e) > dot(peak, peak) { e } else { peak });
        let (n, largest) = (self.values.rows(), norm(peak));
        // What the rounding of the coordinates can do to |J|.
        let longest = |axis: usize| jacobians.iter().map(|j| dot(j[axis], j[axis])).fold(0.0, f64::max).sqrt();
        let [a, b, c] = [0, 1, 2].map(longest);
        let cofactors = [1.0, a + b, a * b + b * c + c * a][dimension - 1];
        let noise = 4.0 * f64::EPSILON * (order * order) as f64 * magnitude(self.raw.cell_nodes(cell)) * cofactors;
        // |J| may vanish on the cell's boundary, to the precision of a text file.
        let negligible = noise + 1e-6 * largest;
        let strides = || (0..dimension).map(|axis| n.pow(axis as u32));
        let clockwise = dimension == space_dimension && peak.iter().sum::<f64>() < 0.0;
        let is_flat = |&e: &Vec3| norm(cross(e, peak)) <= negligible * largest;
        let tangled = if dimension == space_dimension || elements.iter().all(is_flat) {
            search.falls_below(elements.iter().map(|&e| dot(e, peak) / largest).collect(), -negligible)
        } else {
            // With no sign to go by, a fold is a reversal between one sample and the next that is not negligible.
            let reverses = |p: usize, stride: usize| {
                let ahead = (1..n - p / stride % n).map(|k| elements[p + k * stride]);
                let next = ahead.take(2).find(|&e| norm(e) > negligible);
                next.is_some_and(|e| dot(e, elements[p]) < -0.99 * norm(e) * norm(elements[p]))
            };
            (0..elements.len()).any(|p| norm(elements[p]) > negligible && strides().any(|stride| reverses(p, stride)))
        };
        let inside = |p: usize| strides().all(|stride| (1..n - 1).contains(&(p / stride % n)));
        if tangled {
            Err("is tangled: its Jacobian changes sign")
        } else if (0..elements.len()).any(|p| norm(elements[p]) <= noise && inside(p)) {
            Err("is collapsed: its Jacobian vanishes")
        } else {
            Ok(clockwise)
        }
    }
}

pub(crate) fn magnitude(coordinates: &[f64]) -> f64 {
    coordinates.iter().fold(0.0, |largest, x| x.abs().max(largest))
}

/// Says whether a multilinear cell that fills its space is clockwise, if its edges alone settle that.
///
/// Each column of J is a convex combination of the edges along its axis, so |J| has a sign if the determinants of all
/// choices of one edge for each axis have it. Edges that collapse do not count. The columns may be out by `slack`.
fn clockwise_by_edges<const D: usize>(nodes: &[f64], shape: CellShape, slack: f64) -> Option<bool> {
    let corner = |k: usize| [0, 1, 2].map(|c| if c < D { nodes[(c << D) + k] } else { 0.0 });
    let edges = |axis: usize| {
        [0, 1, 2, 3].map(|k: usize| {
            let low = (k >> axis << (axis + 1) | k & ((1 << axis) - 1)) % (1 << D);
            let low = if shape.corner_place(low) == shape.corner_place(low | 1 << axis) { 0 } else { low };
            if axis < D { minus(corner(low | 1 << axis), corner(low)) } else { [0, 1, 2].map(|c| f64::from(c == axis)) }
        })
    };
    let [xs, ys, zs] = [0, 1, 2].map(edges);
    let length = [xs, ys, zs][..D].iter().map(|edges| magnitude(edges.as_flattened())).fold(0.0, f64::max);
    let (noise, mut upright, mut clockwise) =
        ((1e-12 * magnitude(nodes) + slack) * length.powi(D as i32 - 1), true, true);
    for x in xs {
        for y in ys {
            for determinant in zs.map(|z| dot(cross(x, y), z)) {
                upright &= determinant > noise;
                clockwise &= determinant < -noise;
            }
        }
    }
    (upright || clockwise).then_some(clockwise)
}

/// Returns the coordinates of a cell's corners, and how far its nodes are from where those alone would put them.
/// `straight` interpolates from the ends of a line to its nodes.
fn straightened(raw: &RawMesh, cell: usize, straight: &Matrix) -> (Vec<f64>, f64) {
    let (mut corners, mut deviation) = (Vec::new(), 0.0_f64);
    for values in raw.cell_nodes(cell).chunks(raw.cell_size() / raw.space_dimension) {
        let own = Vec::from_iter((0..1 << raw.dimension).map(|corner| values[raw.corner_node(corner)]));
        let between = contract(std::iter::repeat_n(straight, raw.dimension), &own);
        deviation = between.iter().zip(values).fold(deviation, |largest, (a, b)| largest.max((a - b).abs()));
        corners.extend(own);
    }
    (corners, deviation)
}

/// Returns the cells with |J| < 0, or an error for the first that is tangled or collapsed.
pub(crate) fn clockwise_cells(raw: &RawMesh) -> Result<Vec<usize>> {
    // Along each axis, |J| has the degree dimension × order − 1.
    let rule = Line::lobatto((2 * raw.order.max(2) + 1).max(raw.dimension * raw.order));
    let (sampler, search) = (JacobianSampler::new(raw, &rule), LowValueSearch::new(raw.dimension, &rule.points));
    let (net, straight) = (ControlNet::new(raw), line::values(&[0.0, 1.0], &Line::lobatto(raw.order + 1).points));
    let by_edges = [clockwise_by_edges::<1>, clockwise_by_edges::<2>, clockwise_by_edges::<3>][raw.dimension - 1];
    let verdict = |cell: usize| {
        let quick = match (raw.order, raw.dimension, raw.space_dimension) {
            (1, d, s) if d == s => by_edges(raw.cell_nodes(cell), raw.shape(cell), 0.0),
            // Most cells of a curved mesh are straight. Markov's inequality bounds the slopes of what is left.
            (order, d, s) if d == s && !raw.shape(cell).is_tensor() => {
                let (corners, deviation) = straightened(raw, cell, &straight);
                by_edges(&corners, raw.shape(cell), 80.0 * (order as f64).powi(6) * deviation)
            }
            // At higher orders, rounding swamps the control points.
            (..=10, d, s) if d == s => net.is_clockwise(cell),
            _ => None,
        };
        Some((cell, quick.map_or_else(|| sampler.is_clockwise(cell, &search), Ok)))
            .filter(|(_, verdict)| *verdict != Ok(false))
    };
    let verdicts: Vec<_> = (0..raw.tags.len()).into_par_iter().filter_map(verdict).collect();
    let remedy = match raw.order {
        1 => "check the order of its nodes, or mesh again",
        _ => {
            "check the order of its nodes, or mesh again with smaller cells; in Gmsh, try without recombination, or \
              with Mesh.HighOrderOptimize = 2"
        }
    };
    let refuse = |cell, fault| error!(Mesh, "{} {fault}; {remedy}", raw.describe(cell));
    verdicts.into_iter().map(|(cell, verdict)| verdict.map(|_| cell).map_err(|fault| refuse(cell, fault))).collect()
}

/// Integrates |J|: by one exact rule where it is a polynomial, and otherwise by ever finer ones until two agree.
pub(crate) fn measure(raw: &RawMesh) -> f64 {
    let exact = (raw.dimension * raw.order).div_ceil(2);
    let rules = if raw.dimension == raw.space_dimension { 1 } else { 9 };
    let samplers: Vec<_> = (0..rules).map(|k| JacobianSampler::new(raw, &Line::gauss(exact + (1 << k) - 1))).collect();
    let (cells, run) = (raw.tags.len(), if rules == 1 { 512usize.div_ceil(samplers[0].weights.len()) } else { 1 });
    let of_run = |first: usize| {
        let mut last = f64::NAN;
        for sampler in &samplers {
            let before = std::mem::replace(&mut last, sampler.measure(first..cells.min(first + run)));
            if (last - before).abs() <= 1e-9 * last {
                break;
            }
        }
        last
    };
    let measures: Vec<f64> = (0..cells).into_par_iter().step_by(run).map(of_run).collect();
    measures.chunks(1024).map(|chunk| chunk.iter().sum::<f64>()).sum()
}
