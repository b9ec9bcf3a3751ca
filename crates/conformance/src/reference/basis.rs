//! Every basis function of a cell at one point of the reference cell.
//!
//! A function has four slots for each component: its value, and its derivative along each of three axes.

use super::line::{gauss, lagrange, lobatto};
use super::physical::dot;
use sumfact::Family;

/// A point, by its place among the abscissae along each axis.
pub type PointIndex = [usize; 3];

/// The 1D polynomials at one abscissa, each with its derivative.
type Polynomials = Vec<[f64; 2]>;

/// The basis functions of an element, evaluated one by one with no sum factorization.
pub trait CellBasis {
    fn family(&self) -> Family;

    fn components(&self) -> usize;

    /// Returns the number of each function, each component that it has, and the slots of that.
    fn functions(&self, at: PointIndex) -> Vec<(usize, usize, [f64; 4])>;

    /// Returns the slots of the sum of the functions, each times its unknown.
    fn evaluate(&self, at: PointIndex, unknowns: &[f64]) -> Vec<f64>;

    /// Adds to each function's sum the product of its slots with `flux`.
    fn test(&self, at: PointIndex, flux: &[f64], sums: &mut [f64]);

    /// Adds to each function's sum the value that a matrix between slots gives it with itself.
    fn square(&self, at: PointIndex, matrix: &[Vec<f64>], sums: &mut [f64]);
}

/// The basis on a segment, a quadrilateral or a hexahedron, whose functions are products of 1D polynomials.
pub struct TensorBasis {
    family: Family,
    /// By component, axis and abscissa.
    factors: Vec<[Vec<Polynomials>; 3]>,
}

impl TensorBasis {
    pub fn new(family: Family, order: usize, dimension: usize, components: usize, abscissae: &[f64]) -> Self {
        let factor = |component: usize, axis: usize| {
            let nodes = match family {
                _ if axis >= dimension => gauss(1),
                Family::L2 => gauss(order + 1),
                Family::Hcurl if axis == component => gauss(order),
                Family::Hdiv if axis != component => gauss(order),
                _ => lobatto(order + 1),
            };
            abscissae.iter().map(|&x| lagrange(&nodes, x)).collect()
        };
        Self { family, factors: (0..components).map(|c| [0, 1, 2].map(|axis| factor(c, axis))).collect() }
    }

    /// Visits the functions in runs along x, with the component, the first function, the polynomials (X, X′) along
    /// x, and p and q such that a function's slots are X p + X′ q.
    fn runs(&self, at: PointIndex, mut visit: impl FnMut(usize, usize, &[[f64; 2]], [[f64; 4]; 2])) {
        let mut first = 0;
        for (component, [along_x, along_y, along_z]) in self.factors.iter().enumerate() {
            for &[z, dz] in &along_z[at[2]] {
                for &[y, dy] in &along_y[at[1]] {
                    visit(component, first, &along_x[at[0]], [[y * z, 0.0, dy * z, y * dz], [0.0, y * z, 0.0, 0.0]]);
                    first += along_x[at[0]].len();
                }
            }
        }
    }
}

impl CellBasis for TensorBasis {
    fn family(&self) -> Family {
        self.family
    }

    fn components(&self) -> usize {
        self.factors.len()
    }

    fn functions(&self, at: PointIndex) -> Vec<(usize, usize, [f64; 4])> {
        let mut all = Vec::new();
        self.runs(at, |component, first, run, [p, q]| {
            all.extend(
                (first..).zip(run).map(|(i, [x, dx])| (i, component, [0, 1, 2, 3].map(|s| x * p[s] + dx * q[s]))),
            );
        });
        all
    }

    fn evaluate(&self, at: PointIndex, unknowns: &[f64]) -> Vec<f64> {
        let mut slots = vec![0.0; 4 * self.components()];
        self.runs(at, |component, first, run, [p, q]| {
            let (a, b) =
                run.iter().zip(&unknowns[first..]).fold((0.0, 0.0), |(a, b), ([x, dx], u)| (a + x * u, b + dx * u));
            (0..4).for_each(|s| slots[4 * component + s] += a * p[s] + b * q[s]);
        });
        slots
    }

    fn test(&self, at: PointIndex, flux: &[f64], sums: &mut [f64]) {
        self.runs(at, |component, first, run, [p, q]| {
            let (a, b) = (dot(&p, &flux[4 * component..]), dot(&q, &flux[4 * component..]));
            run.iter().zip(&mut sums[first..]).for_each(|([x, dx], sum)| *sum += a * x + b * dx);
        });
    }

    fn square(&self, at: PointIndex, matrix: &[Vec<f64>], sums: &mut [f64]) {
        self.runs(at, |c, first, run, [p, q]| {
            let pair = |a: &[f64; 4], b| (0..4).map(|s| a[s] * dot(b, &matrix[4 * c + s][4 * c..])).sum::<f64>();
            let (pp, pq, qq) = (pair(&p, &p), pair(&p, &q) + pair(&q, &p), pair(&q, &q));
            run.iter()
                .zip(&mut sums[first..])
                .for_each(|([x, dx], sum)| *sum += x * x * pp + x * dx * pq + dx * dx * qq);
        });
    }
}
