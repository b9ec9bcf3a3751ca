//! The sign of |J| in all of a cell, and not only at samples.

use super::{Vec3, contract, cross, dot, magnitude, minus, norm};
use crate::RawMesh;
use std::f64::consts::PI;
use sumfact_core::Matrix;
use sumfact_core::line::{self, Line};

/// Settles the orientation of gently curved cells from their Bézier control points.
pub(super) struct ControlNet<'a> {
    raw: &'a RawMesh,
    /// From the values at the nodes of a line to the coefficients of its Bernstein polynomials.
    to_bernstein: Matrix,
}

impl<'a> ControlNet<'a> {
    pub fn new(raw: &'a RawMesh) -> Self {
        let nodes = Line::lobatto(raw.order + 1).points;
        let times_linear = |old: Vec<f64>, [start, end]: [f64; 2]| {
            let (n, at) = (old.len(), |k: usize| old.get(k).copied().unwrap_or(0.0));
            let entry = |k: usize| ((n - k) as f64 * start * at(k) + k as f64 * end * at(k.wrapping_sub(1))) / n as f64;
            (0..=n).map(entry).collect()
        };
        let lagrange = |own: &f64| {
            let factors =
                nodes.iter().filter(|&other| other != own).map(|other| [0.0, 1.0].map(|x| (x - other) / (own - other)));
            factors.fold(vec![1.0], times_linear)
        };
        let columns: Vec<_> = nodes.iter().map(lagrange).collect();
        Self { raw, to_bernstein: Matrix::from_fn(nodes.len(), nodes.len(), |row, column| columns[column][row]) }
    }

    /// Says whether a cell that fills its space is clockwise, if its control points alone settle that.
    ///
    /// Each column of J is a positive combination of the net's edges along its axis. If these are all diagonally
    /// dominant in the basis of their means, then so is J, which is therefore nowhere singular.
    pub fn is_clockwise(&self, cell: usize) -> Option<bool> {
        let (d, n, nodes) = (self.raw.dimension, self.raw.order + 1, self.raw.cell_nodes(cell));
        let shifted: Vec<_> = nodes.chunks(nodes.len() / d).flat_map(|xs| xs.iter().map(|x| x - xs[0])).collect();
        let net = contract(std::iter::repeat_n(&self.to_bernstein, d), &shifted);
        let net: Vec<Vec3> = net.chunks(d).map(|x| [0, 1, 2].map(|c| x.get(c).copied().unwrap_or(0.0))).collect();
        let edges = |axis: usize| {
            let stride = n.pow(axis as u32);
            net.chunks(n * stride).flat_map(move |slab| slab[stride..].iter().zip(slab).map(|(&b, &a)| minus(b, a)))
        };
        let count = (net.len() / n * (n - 1)) as f64;
        let mean = |axis: usize| edges(axis).fold([0.0; 3], |sum, edge| [0, 1, 2].map(|c| sum[c] + edge[c] / count));
        let means @ [a, b, c] =
            [0, 1, 2].map(|axis| if axis < d { mean(axis) } else { [0, 1, 2].map(|c| f64::from(c == axis)) });
        let (rows, determinant) = ([cross(b, c), cross(c, a), cross(a, b)], dot(cross(a, b), c));
        let length = means[..d].iter().map(|&mean| norm(mean)).fold(0.0, f64::max);
        let dominates = |axis: usize, edge: Vec3| {
            let shares = rows.map(|row| dot(row, edge) / determinant);
            2.0 * shares[axis] - shares.iter().map(|share| share.abs()).sum::<f64>() > 0.01
        };
        let is_sound = determinant.abs() > 1e-10 * magnitude(nodes) * length.powi(d as i32 - 1)
            && (0..d).all(|axis| edges(axis).all(|edge| dominates(axis, edge)));
        is_sound.then_some(determinant < 0.0)
    }
}

/// Searches the unit box for low values of a polynomial, which is given by its values at a grid of points.
///
/// A sum of Chebyshev polynomials is at least its constant less the sizes of the other coefficients. The box with the
/// lowest such bound is halved, until a low value turns up or no bound is low.
pub(super) struct LowValueSearch {
    dimension: usize,
    to_chebyshev: Matrix,
    /// From the values on a line to those on its lower half, on its upper half, and on all of it.
    to_parts: [Matrix; 3],
}

/// One box of a [`LowValueSearch`]: the polynomial's values there, a lower bound, and the axis along which they vary
/// most.
struct SearchBox {
    values: Vec<f64>,
    bound: f64,
    axis: usize,
}

impl LowValueSearch {
    /// Takes the `points` along each axis, which must outnumber the degree.
    pub fn new(dimension: usize, points: &[f64]) -> Self {
        let n = points.len();
        let angles: Vec<_> = (0..n).map(|j| PI * (j as f64 + 0.5) / n as f64).collect();
        let at_roots = line::values(points, &angles.iter().map(|angle| 0.5 + 0.5 * angle.cos()).collect::<Vec<_>>());
        let cosine_sum =
            |k: usize, i: usize| (0..n).map(|j| (k as f64 * angles[j]).cos() * at_roots[(j, i)]).sum::<f64>();
        let to_chebyshev = Matrix::from_fn(n, n, |k, i| cosine_sum(k, i) * if k == 0 { 1.0 } else { 2.0 } / n as f64);
        let part = |(low, width): (f64, f64)| {
            line::values(points, &points.iter().map(|x| low + width * x).collect::<Vec<_>>())
        };
        Self { dimension, to_chebyshev, to_parts: [(0.0, 0.5), (0.5, 0.5), (0.0, 1.0)].map(part) }
    }

    fn patch(&self, values: Vec<f64>) -> SearchBox {
        let (n, d) = (self.to_chebyshev.rows(), self.dimension);
        let coefficients = contract(std::iter::repeat_n(&self.to_chebyshev, d), &values);
        let bound = coefficients[0] - coefficients[1..].iter().map(|c| c.abs()).sum::<f64>();
        let variation = |axis: usize| {
            let slabs = coefficients.chunks(n.pow(axis as u32)).zip((0..n).cycle());
            slabs.map(|(slab, degree)| degree as f64 * slab.iter().map(|c| c.abs()).sum::<f64>()).sum::<f64>()
        };
        let axis =
            (0..d).map(|axis| (variation(axis), axis)).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |most| most.1);
        SearchBox { values, bound, axis }
    }

    /// Says whether the polynomial falls below `floor`.
    ///
    /// Where it touches zero along a line, as |J| may on a cell's boundary, the bounds close in only slowly. So the
    /// search gives up after a few hundred boxes, and sooner if they are very large.
    pub fn falls_below(&self, values: Vec<f64>, floor: f64) -> bool {
        let halvings = (200_000_000 / (values.len() * self.to_chebyshev.rows())).clamp(8, 200);
        let mut patches = vec![self.patch(values)];
        for _ in 0..halvings {
            patches.retain(|patch| patch.bound < floor);
            patches.sort_by(|a, b| b.bound.total_cmp(&a.bound));
            let Some(SearchBox { values, axis, .. }) = patches.pop() else { break };
            if values.iter().any(|&value| value < floor) {
                return true;
            }
            for half in 0..2 {
                let matrices = (0..self.dimension).map(|a| &self.to_parts[if a == axis { half } else { 2 }]);
                patches.push(self.patch(contract(matrices, &values)));
            }
        }
        false
    }
}
