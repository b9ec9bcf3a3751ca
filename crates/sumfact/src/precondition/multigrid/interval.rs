//! The Laplacian on the unit interval, of which patches and lines are tensor products.

use sumfact_core::Matrix;
use sumfact_core::line::{self, Line};

/// The stiffness and mass matrices of the Lagrange basis of an order.
pub(super) struct Interval {
    pub nodes: Vec<f64>,
    pub stiffness: Matrix,
    pub mass: Matrix,
}

impl Interval {
    pub fn new(order: usize) -> Self {
        let (nodes, Line { points, weights }) = (Line::lobatto(order + 1).points, Line::gauss(order + 1));
        let [stiffness, mass] = [line::derivatives, line::values].map(|table| {
            let b = table(&nodes, &points);
            Matrix::from_fn(order + 1, order + 1, |i, j| (0..=order).map(|q| weights[q] * b[(q, i)] * b[(q, j)]).sum())
        });
        Self { nodes, stiffness, mass }
    }

    /// Adds to both ends these shares of the stiffness and the mass that an equal neighbour would.
    pub fn with_neighbours(&self, [stiffness, mass]: [f64; 2]) -> Self {
        let n = self.nodes.len();
        let raise = |matrix: &Matrix, share: f64| {
            Matrix::from_fn(n, n, |i, j| matrix[(i, j)] * if i == j && i % (n - 1) == 0 { 1.0 + share } else { 1.0 })
        };
        Self { nodes: self.nodes.clone(), stiffness: raise(&self.stiffness, stiffness), mass: raise(&self.mass, mass) }
    }

    /// Returns the diagonals of the stiffness and the mass.
    pub fn diagonals(&self) -> [Vec<f64>; 2] {
        [&self.stiffness, &self.mass].map(|matrix| (0..matrix.rows()).map(|i| matrix[(i, i)]).collect())
    }

    /// Solves K v = λ M v. Returns each λ, and a matrix whose rows are the v, with vᵀ M v = 1. The even ones come
    /// first, which lets a kernel halve its multiplications.
    pub fn modes(&self) -> (Vec<f64>, Matrix) {
        let n = self.nodes.len();
        let mut modes = self.modes_of_parity(n.div_ceil(2), 1.0);
        modes.extend(self.modes_of_parity(n / 2, -1.0));
        (modes.iter().map(|v| product(&self.stiffness, v, v)).collect(), Matrix::from_fn(n, n, |i, j| modes[i][j]))
    }

    /// Returns the `count` modes that a mirror multiplies by `sign`, by Jacobi's rotations of an orthonormal basis.
    fn modes_of_parity(&self, count: usize, sign: f64) -> Vec<Vec<f64>> {
        /// The rotations converge quadratically, and have long ended by then.
        const ROUNDS: usize = 10;
        let combine = |a: f64, u: &[f64], b: f64, v: &[f64]| -> Vec<f64> {
            u.iter().zip(v).map(|(u, v)| a * u + b * v).collect()
        };
        let (n, mut basis) = (self.nodes.len(), Vec::<Vec<f64>>::new());
        for k in 0..count {
            let pair = (0..n).map(|i| f64::from(i == k) + sign * f64::from(i == n - 1 - k)).collect();
            let v = basis.iter().fold(pair, |v: Vec<_>, u| combine(1.0, &v, -product(&self.mass, u, &v), u));
            let length = product(&self.mass, &v, &v).sqrt();
            basis.push(v.iter().map(|entry| entry / length).collect());
        }
        for (i, j) in (0..ROUNDS).flat_map(|_| 0..count).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let (u, v) = (&basis[i], &basis[j]);
            let [uu, uv, vv] = [(u, u), (u, v), (v, v)].map(|(a, b)| product(&self.stiffness, a, b));
            if uv != 0.0 {
                let (sine, cosine) = (0.5 * (2.0 * uv / (uu - vv)).atan()).sin_cos();
                (basis[i], basis[j]) = (combine(cosine, u, sine, v), combine(-sine, u, cosine, v));
            }
        }
        basis
    }
}

/// Returns uᵀ A v.
fn product(a: &Matrix, u: &[f64], v: &[f64]) -> f64 {
    let rows = a.entries().chunks(v.len()).zip(u);
    rows.map(|(row, u)| u * row.iter().zip(v).map(|(a, v)| a * v).sum::<f64>()).sum()
}
