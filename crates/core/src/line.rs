//! Quadrature rules and Lagrange bases on [0, 1].

use crate::Matrix;
use std::f64::consts::PI;

/// The most nodes or quadrature points along one direction of a cell.
pub const MAX_POINTS: usize = 24;

/// A 1D quadrature rule on [0, 1]. Its points ascend, and are symmetric about ½.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The positions.
    pub points: Vec<f64>,
    /// The weights, which sum to 1.
    pub weights: Vec<f64>,
}

impl Line {
    /// Returns the `n`-point Gauss rule, exact to degree 2n − 1.
    pub fn gauss(n: usize) -> Self {
        Self::mirrored(n, |i| {
            let slope = |x: f64| {
                let (p, below) = legendre(n, x);
                n as f64 * (below - x * p) / (1.0 - x * x)
            };
            let x = newton(-(PI * (i as f64 + 0.75) / (n as f64 + 0.5)).cos(), |x| legendre(n, x).0 / slope(x));
            (x, 2.0 / ((1.0 - x * x) * slope(x).powi(2)))
        })
    }

    /// Returns the `n`-point Gauss–Lobatto rule, exact to degree 2n − 3. For one point it is the midpoint rule.
    pub fn lobatto(n: usize) -> Self {
        if n < 2 {
            return Self::gauss(n);
        }
        Self::mirrored(n, |i| {
            let x = newton(-(PI * i as f64 / (n - 1) as f64).cos(), |x| {
                let (p, below) = legendre(n - 1, x);
                (x * p - below) / (n as f64 * p)
            });
            (x, 2.0 / ((n * (n - 1)) as f64 * legendre(n - 1, x).0.powi(2)))
        })
    }

    /// Builds a rule from the points and weights of its lower half on [−1, 1].
    fn mirrored(n: usize, lower: impl Fn(usize) -> (f64, f64)) -> Self {
        let (mut points, mut weights) = (vec![0.0; n], vec![0.0; n]);
        for i in 0..n.div_ceil(2) {
            let (x, w) = lower(i);
            points[i] = if 2 * i + 1 == n { 0.5 } else { 0.5 + 0.5 * x };
            points[n - 1 - i] = 1.0 - points[i];
            (weights[i], weights[n - 1 - i]) = (0.5 * w, 0.5 * w);
        }
        Self { points, weights }
    }
}

/// Returns the Legendre polynomials of degrees `n` and `n − 1` at `x`.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    (0..n).map(|k| k as f64).fold((1.0, 0.0), |(p, below), k| (((2.0 * k + 1.0) * x * p - k * below) / (k + 1.0), p))
}

/// Refines a root. The Chebyshev guesses are close enough that quadratic convergence ends well within the steps.
fn newton(guess: f64, step: impl Fn(f64) -> f64) -> f64 {
    (0..8).fold(guess, |x, _| x - step(x))
}

/// Returns the product of the linear factors of Lagrange polynomial `j` at `x`, leaving out that of node `skip`.
fn factors(nodes: &[f64], j: usize, skip: usize, x: f64) -> f64 {
    (0..nodes.len()).filter(|&k| k != j && k != skip).map(|k| (x - nodes[k]) / (nodes[j] - nodes[k])).product()
}

/// Returns the values of the Lagrange basis on `nodes`: a row for each point, a column for each node.
pub fn values(nodes: &[f64], points: &[f64]) -> Matrix {
    Matrix::from_fn(points.len(), nodes.len(), |i, j| factors(nodes, j, j, points[i]))
}

/// Returns the derivatives of the Lagrange basis on `nodes`: a row for each point, a column for each node.
pub fn derivatives(nodes: &[f64], points: &[f64]) -> Matrix {
    Matrix::from_fn(points.len(), nodes.len(), |i, j| {
        (0..nodes.len()).filter(|&k| k != j).map(|k| factors(nodes, j, k, points[i]) / (nodes[j] - nodes[k])).sum()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Parity;

    #[test]
    fn rules_integrate_monomials_up_to_their_degree() {
        for n in 2..=40 {
            for (rule, degree) in [(Line::gauss(n), 2 * n - 1), (Line::lobatto(n), 2 * n - 3)] {
                for k in 0..=degree as i32 {
                    let sum: f64 = rule.points.iter().zip(&rule.weights).map(|(x, w)| w * x.powi(k)).sum();
                    assert!((sum * f64::from(k + 1) - 1.0).abs() < 1e-13, "{n} points, degree {k}");
                }
            }
        }
    }

    #[test]
    fn bases_reproduce_their_highest_monomial_and_have_a_parity() {
        for n in 2..=MAX_POINTS {
            let (nodes, points) = (Line::lobatto(n).points, Line::gauss(n + 1).points);
            let (b, g, p) = (values(&nodes, &points), derivatives(&nodes, &points), n as i32 - 1);
            assert_eq!((b.parity(), g.parity()), (Some(Parity::Even), Some(Parity::Odd)));
            assert!(values(&nodes, &nodes).is_identity());
            for (i, x) in points.iter().enumerate() {
                let row = |m: &Matrix| (0..n).map(|j| m[(i, j)] * nodes[j].powi(p)).sum::<f64>();
                assert!((row(&b) - x.powi(p)).abs() < 1e-13);
                assert!((row(&g) - f64::from(p) * x.powi(p - 1)).abs() < 1e-11);
            }
        }
    }
}
