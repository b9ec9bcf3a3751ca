//! Quadrature rules on whole reference cells.

mod symmetric;

use crate::line::Line;
use crate::polynomials::{Jet, jacobi};
use crate::shape::{CellShape, Point};
use std::f64::consts::PI;

/// Points of a reference cell, with weights that sum to its measure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    /// The positions.
    pub points: Vec<Point>,
    /// The weights.
    pub weights: Vec<f64>,
}

impl Rule {
    /// Returns a rule that is exact to degree 2n − 1, with positive weights and all points inside the cell.
    ///
    /// Triangles up to degree 17 and tetrahedra up to 13 have symmetric rules with few points. The others are products
    /// of n Gauss–Jacobi points along each axis of the cube. A prism has a triangle's rule at n heights.
    pub fn gauss(shape: CellShape, n: usize) -> Self {
        let known = match shape {
            CellShape::Triangle => symmetric::TRIANGLE.get(n - 1).map(|orbits| Self::of_orbits(shape, orbits)),
            CellShape::Tetrahedron => symmetric::TETRAHEDRON.get(n - 1).map(|orbits| Self::of_orbits(shape, orbits)),
            CellShape::Prism => Some(Self::gauss(CellShape::Triangle, n).extended(2, &Line::gauss(n))),
            _ => None,
        };
        known.unwrap_or_else(|| Self::product(shape, |power| gauss_jacobi(power, n)))
    }

    /// Returns the rule that a line stands for: [`gauss`](Self::gauss) for a Gauss rule, and otherwise the image of its
    /// grid on the cube, with x fastest.
    pub fn of_line(shape: CellShape, line: &Line) -> Self {
        if *line == Line::gauss(line.points.len()) {
            return Self::gauss(shape, line.points.len());
        }
        Self::product(shape, |power| {
            let weights = line.points.iter().zip(&line.weights).map(|(x, w)| w * (1.0 - x).powi(power as i32));
            Line { points: line.points.clone(), weights: weights.collect() }
        })
    }

    /// Takes a rule along each axis of the cube. `line` gives the one for the weight (1 − x) to a power.
    fn product(shape: CellShape, line: impl Fn(usize) -> Line) -> Self {
        let along = |rule: Self, by| rule.extended(by, &line((0..3).filter(|&axis| shape.collapses(axis, by)).count()));
        let Self { points, weights } =
            (0..shape.dimension()).fold(Self { points: vec![[0.0; 3]], weights: vec![1.0] }, along);
        Self { points: points.into_iter().map(|point| shape.from_cube(point)).collect(), weights }
    }

    /// Repeats the rule at the points of a line along a further axis.
    fn extended(&self, axis: usize, line: &Line) -> Self {
        let moved =
            |x: f64| self.points.iter().map(move |point| [0, 1, 2].map(|k| if k == axis { x } else { point[k] }));
        let weights = line.weights.iter().flat_map(|a| self.weights.iter().map(move |b| a * b)).collect();
        Self { points: line.points.iter().copied().flat_map(moved).collect(), weights }
    }

    fn of_orbits<const N: usize>(shape: CellShape, orbits: &[symmetric::Orbit<N>]) -> Self {
        let mut rule = Self::default();
        for (share, coordinates) in orbits {
            let first = rule.points.len();
            for code in 0..N.pow(N as u32) {
                let order: [_; N] = std::array::from_fn(|k| code / N.pow(k as u32) % N);
                let point = [1, 2, 3].map(|k| order.get(k).map_or(0.0, |&k| coordinates[k]));
                if (0..N).all(|k| order.contains(&k)) && !rule.points[first..].contains(&point) {
                    rule.points.push(point);
                }
            }
            rule.weights.resize(rule.points.len(), share * shape.measure() / (rule.points.len() - first) as f64);
        }
        rule
    }
}

/// Returns the n-point Gauss rule on [0, 1] for the weight (1 − x)^α.
fn gauss_jacobi(alpha: usize, n: usize) -> Line {
    let at = |x: f64| Jet::coordinate([x; 3], 0);
    let polynomials = |x: f64| jacobi(alpha, at(x), Jet::ONE - at(x), n);
    let mut points: Vec<f64> = Vec::new();
    for k in 0..n {
        // Newton's method on the polynomial without the roots so far, from a guess between the last and Chebyshev's.
        let guess = 0.5 - 0.5 * (PI * (k as f64 + 0.5) / n as f64).cos();
        let step = |x: f64, _| {
            let Jet { value, gradient: [slope, ..] } = polynomials(x)[n];
            x - value / (slope - value * points.iter().map(|root| (x - root).recip()).sum::<f64>())
        };
        points.push((0..16).fold(points.last().map_or(guess, |last| 0.5 * (last + guess)), step));
    }
    let square = |(k, p): (usize, &Jet)| (2 * k + alpha + 1) as f64 * p.value * p.value;
    let weights =
        points.iter().map(|&x| polynomials(x)[..n].iter().enumerate().map(square).sum::<f64>().recip()).collect();
    Line { points, weights }
}

#[test]
fn rules_are_positive_and_integrate_monomials_up_to_their_degree() {
    use CellShape::{Prism, Pyramid, Tetrahedron, Triangle};
    let factorial = |n: i32| (1..=n).map(f64::from).product::<f64>();
    let on_simplex = |powers: &[i32]| {
        let total = powers.iter().sum::<i32>() + powers.len() as i32;
        powers.iter().map(|&n| factorial(n)).product::<f64>() / factorial(total)
    };
    for (shape, most) in [(Triangle, 24), (Tetrahedron, 8), (Prism, 4), (Pyramid, 5)] {
        for n in 1..=most {
            let Rule { points, weights } = Rule::gauss(shape, n);
            assert!(weights.iter().all(|&w| w > 0.0) && points.iter().all(|&x| shape.entity_at(x) % 9 == 4));
            for [i, j, k] in CellShape::simplex(shape.dimension()).lattice(2 * n as i32 - 1) {
                let exact = match shape {
                    Prism => on_simplex(&[i, j]) * on_simplex(&[k]),
                    Pyramid => {
                        on_simplex(&[i]) * on_simplex(&[j]) * on_simplex(&[i + j + 2, k]) * f64::from(i + j + k + 4)
                    }
                    _ => on_simplex(&[i, j, k][..shape.dimension()]),
                };
                let sum: f64 =
                    points.iter().zip(&weights).map(|([x, y, z], w)| w * x.powi(i) * y.powi(j) * z.powi(k)).sum();
                assert!(
                    (sum / exact - 1.0).abs() < 2e-13,
                    "{shape}, {n}: x^{i} y^{j} z^{k} is out by {:e}",
                    sum / exact - 1.0
                );
            }
        }
    }
}
