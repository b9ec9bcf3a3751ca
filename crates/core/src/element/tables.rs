//! The basis functions of an element on a simplex, a prism or a pyramid, as dense tables.
//!
//! The basis is the one that is dual to the unknowns. It comes from another basis of the same space, which is made of
//! orthogonal polynomials so that the matrix between the two is well conditioned.

use super::{Element, Family};
use crate::polynomials::{Jet, barycentric, homogeneous, orthogonal};
use crate::rule::Rule;
use crate::shape::{CellShape, Point};
use crate::{Matrix, line, lock};
use std::sync::{Arc, Mutex};

/// A vector field at a point, or a scalar and two zeros.
type Field = [Jet; 3];

impl Element {
    /// Returns a matrix for each quantity, with a row for each point and a column for each [unknown](Self::functionals).
    ///
    /// The quantities of a scalar are its value and its derivative along each axis of the reference cell. Those of a
    /// vector field are the entries of its value, and then of its curl or its divergence.
    pub fn tables(&self, points: &[Point]) -> Vec<Matrix> {
        let (fields, d) = (Vec::from_iter(points.iter().map(|&point| self.spanning(point))), self.dimension());
        let coefficients = self.coefficients();
        let table = |quantity: &dyn Fn(&Field) -> f64| {
            let spanning = Matrix::from_fn(coefficients.rows(), points.len(), |j, point| quantity(&fields[point][j]));
            coefficients.times(&spanning).transposed().cleaned()
        };
        let values = |count: usize| (0..count).map(|c| table(&|u| u[c].value));
        let curl = |&(a, b): &(usize, usize)| table(&|u| u[b].gradient[a] - u[a].gradient[b]);
        match self.family {
            _ if self.is_scalar() => values(1).chain((0..d).map(|axis| table(&|u| u[0].gradient[axis]))).collect(),
            Family::Hcurl => values(d).chain([(1, 2), (2, 0), (0, 1)][6 - 2 * d..].iter().map(curl)).collect(),
            _ => values(d).chain([table(&|u| (0..d).map(|axis| u[axis].gradient[axis]).sum())]).collect(),
        }
    }

    /// Returns the [tables](Self::tables) with a row for each orthonormal polynomial up to a degree, in place of each
    /// point: the coefficients of the quantities. The sum of the products of two quantities' coefficients is their
    /// integral, if one of them is of that degree. No rule does that with fewer points.
    pub fn modes(&self, degree: usize) -> Vec<Matrix> {
        let Rule { points, weights } = Rule::gauss(self.cell.shape, self.order.max(degree) + 1);
        let modes: Vec<_> = points.iter().map(|&point| orthogonal(self.cell.shape, degree, point)).collect();
        let norm = |k: usize| modes.iter().zip(&weights).map(|(at, w)| w * at[k].value.powi(2)).sum::<f64>().sqrt();
        let norms: Vec<_> = (0..modes[0].len()).map(norm).collect();
        let projection = Matrix::from_fn(norms.len(), points.len(), |k, q| weights[q] * modes[q][k].value / norms[k]);
        self.tables(&points).iter().map(|table| projection.times(table).cleaned()).collect()
    }

    /// Does what [`visit_basis`](Self::visit_basis) says.
    pub(super) fn visit_dense_basis(&self, at: Point, mut visit: impl FnMut(usize, usize, [f64; 4])) {
        let (fields, coefficients) = (self.spanning(at), self.coefficients());
        let (entries, copies) = if self.is_scalar() { (1, self.components) } else { (self.components, 1) };
        for (unknown, row) in coefficients.entries().chunks(fields.len()).enumerate() {
            for entry in 0..entries {
                let sum = row.iter().zip(&fields).fold(Jet::default(), |sum, (&weight, u)| sum + u[entry] * weight);
                let [x, y, z] = sum.gradient;
                (0..copies).for_each(|copy| visit(unknown + copy * fields.len(), entry + copy, [sum.value, x, y, z]));
            }
        }
    }

    /// Returns the basis functions, one in each row, as combinations of the [`spanning`](Self::spanning) ones.
    fn coefficients(&self) -> Arc<Matrix> {
        static KNOWN: Mutex<Vec<(Element, Arc<Matrix>)>> = Mutex::new(Vec::new());
        let is_copied = matches!(self.family, Family::H1 | Family::L2);
        let key = if is_copied { Self { components: 1, cell: self.cell.shape.into(), ..*self } } else { *self };
        if let Some(known) = lock(&KNOWN).iter().find(|known| known.0 == key) {
            return known.1.clone();
        }
        let measure = |it: super::Functional| {
            let direction = if self.is_scalar() { [1.0, 0.0, 0.0] } else { it.direction };
            Vec::from_iter(
                self.spanning(it.point).iter().map(|u| (0..3).map(|c| u[c].value * direction[c]).sum::<f64>()),
            )
        };
        let measured: Vec<_> = self.functionals().into_iter().map(measure).collect();
        let square = |entry: &dyn Fn(usize, usize) -> f64| Matrix::from_fn(measured.len(), measured.len(), entry);
        let inverse = Arc::new(square(&|i, j| f64::from(i == j)).over(&square(&|j, unknown| measured[unknown][j])));
        lock(&KNOWN).push((key, inverse.clone()));
        inverse
    }

    /// Returns a basis of the space at a point.
    fn spanning(&self, point: Point) -> Vec<Field> {
        let (shape, p, zero) = (self.cell.shape, self.order, Jet::default());
        let times = |field: Field, factors: Vec<Jet>| factors.into_iter().map(move |factor| field.map(|u| u * factor));
        if self.is_scalar() {
            let order = p - usize::from(self.family == Family::Hdiv);
            return times([Jet::ONE, zero, zero], orthogonal(shape, order, point)).collect();
        }
        if shape == CellShape::Prism {
            let level = Self { cell: CellShape::Triangle.into(), components: 2, ..*self }.spanning(point);
            let across = orthogonal(CellShape::Triangle, p - usize::from(self.family == Family::Hdiv), point);
            let upright = times([zero, zero, Jet::ONE], across).collect();
            // With Lagrange polynomials in z, each layer of unknowns sees only its own functions.
            let lagrange = |heights: &[f64]| {
                let (values, slopes) = (line::values(heights, &point[2..]), line::derivatives(heights, &point[2..]));
                Vec::from_iter(
                    (0..heights.len()).map(|k| Jet { value: values[(0, k)], gradient: [0.0, 0.0, slopes[(0, k)]] }),
                )
            };
            let layers = [level, upright].into_iter().zip(self.heights().map(|heights| lagrange(&heights)));
            return layers
                .flat_map(|(fields, up)| fields.into_iter().flat_map(move |field| times(field, up.clone())))
                .collect();
        }
        // The function of order 1 on each edge or face, times the polynomials in the coordinates from its first corner on.
        let (d, mut all) = (self.dimension(), Vec::new());
        let at = barycentric(d, point);
        if self.family == Family::Hcurl {
            for (i, j) in (0..d).flat_map(|i| (i + 1..=d).map(move |j| (i, j))) {
                let whitney = [0, 1, 2].map(|c| at[i] * at[j].gradient[c] - at[j] * at[i].gradient[c]);
                all.extend(times(whitney, homogeneous(&at[i..], p - 1)));
            }
        } else {
            for opposite in 0..=d {
                let away = |c: usize| if c < d { at[c + 1] - Jet::ONE * f64::from(c + 1 == opposite) } else { zero };
                all.extend(times([0, 1, 2].map(away), homogeneous(&at[usize::from(opposite == 0)..], p - 1)));
            }
        }
        all
    }
}

#[test]
fn bases_reproduce_their_highest_degree_and_stay_small() {
    use crate::shape::ReferenceCell;
    use CellShape::{Prism, Pyramid, Tetrahedron, Triangle};
    for (shape, twist, highest) in [(Triangle, 1, 10), (Tetrahedron, 0, 8), (Prism, 2, 5), (Pyramid, 0, 8)] {
        let families = [Family::H1, Family::L2, Family::Hcurl, Family::Hdiv].into_iter();
        let (d, points) = (shape.dimension(), Rule::gauss(shape, 4).points);
        for family in families.take(if shape == Pyramid { 2 } else { 4 }) {
            for order in [1, 2, 3, highest] {
                let components = if matches!(family, Family::H1 | Family::L2) { 1 } else { d };
                let element = Element { family, order, cell: ReferenceCell { shape, twist }, components };
                // A power of a linear function, times (1, 2, 3) for a vector field.
                let (degree, slopes) = ((order - usize::from(components > 1)) as i32, [0.3, -0.4, 0.5]);
                let power = |x: Point, n: i32| (0..3).fold(0.6, |sum, c| sum + slopes[c] * x[c]).powi(n);
                let factor = |to: Point| if components > 1 { to[0] + 2.0 * to[1] + 3.0 * to[2] } else { 1.0 };
                let u = Vec::from_iter(
                    element.functionals().iter().map(|it| power(it.point, degree) * factor(it.direction)),
                );
                let derivative = match (family, d) {
                    (Family::Hcurl, 2) => vec![1.0],
                    (Family::Hcurl, _) => vec![-2.2, -0.4, 1.0],
                    (Family::Hdiv, _) => vec![[-0.5, 1.0][d - 2]],
                    _ => slopes[..d].to_vec(),
                };
                let tables = element.tables(&points);
                assert_eq!((u.len(), tables.len()), (element.size(), components + derivative.len()), "{element:?}");
                for (q, &x) in points.iter().enumerate() {
                    let values = (1..=components).map(|c| c as f64 * power(x, degree));
                    let exact = values.chain(derivative.iter().map(|c| c * f64::from(degree) * power(x, degree - 1)));
                    for (table, exact) in tables.iter().zip(exact) {
                        let found: f64 = u.iter().enumerate().map(|(j, u)| table[(q, j)] * u).sum();
                        assert!((found - exact).abs() < 1e-11, "{element:?}: {found} is not {exact}");
                    }
                    let lebesgue: f64 = (0..u.len()).map(|j| tables[0][(q, j)].abs()).sum();
                    assert!(lebesgue < (10.0 + 0.5 * u.len() as f64), "{element:?}: {lebesgue}");
                }
            }
        }
    }
}
