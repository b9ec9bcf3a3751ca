//! Orthogonal polynomials on simplices, prisms and pyramids, with their gradients.

use crate::shape::{CellShape, Point};
use std::ops::{Add, Mul, Sub};

/// The value of a function at a point, with its gradient.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Jet {
    pub value: f64,
    pub gradient: Point,
}

impl Jet {
    pub const ONE: Self = Self { value: 1.0, gradient: [0.0; 3] };

    /// Returns the coordinate along an axis.
    pub fn coordinate(point: Point, axis: usize) -> Self {
        Self { value: point[axis], gradient: [0, 1, 2].map(|k| f64::from(k == axis)) }
    }

    pub fn power(self, exponent: usize) -> Self {
        (0..exponent).fold(Self::ONE, |power, _| power * self)
    }
}

impl Add for Jet {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, gradient: [0, 1, 2].map(|k| self.gradient[k] + other.gradient[k]) }
    }
}

impl Sub for Jet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul for Jet {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { value: self.value * other.value, ..self * other.value + other * self.value }
    }
}

impl Mul<f64> for Jet {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { value: self.value * factor, gradient: self.gradient.map(|slope| slope * factor) }
    }
}

/// Returns the Jacobi polynomials up to a degree that are orthogonal with the weight `low`^α, where `high` + `low` = 1.
/// They are written so as to be homogeneous in the two.
pub(crate) fn jacobi(alpha: usize, high: Jet, low: Jet, degree: usize) -> Vec<Jet> {
    let (a, x, sum) = (alpha as f64, high - low, high + low);
    let mut all = vec![Jet::ONE, x * (a / 2.0 + 1.0) + sum * (a / 2.0)];
    for k in 2..=degree {
        let (n, m) = (k as f64, 2.0 * k as f64 + a);
        let next = (x * (m * (m - 2.0)) + sum * (a * a)) * all[k - 1] * (m - 1.0)
            - sum * sum * all[k - 2] * (2.0 * (n + a - 1.0) * (n - 1.0) * m);
        all.push(next * (2.0 * n * (n + a) * (m - 2.0)).recip());
    }
    all.truncate(degree + 1);
    all
}

/// Returns the barycentric coordinates of a point in the simplex of a dimension.
pub(crate) fn barycentric(dimension: usize, point: Point) -> Vec<Jet> {
    let axes = (0..dimension).map(|axis| Jet::coordinate(point, axis));
    std::iter::once(axes.clone().fold(Jet::ONE, Sub::sub)).chain(axes).collect()
}

/// Returns Dubiner's polynomials up to a degree, each homogeneous of its own degree in these barycentric coordinates.
/// They come with that degree, ascending.
fn dubiner(coordinates: &[Jet], degree: usize) -> Vec<(usize, Jet)> {
    let [high, rest @ ..] = coordinates else { return Vec::new() };
    let Some(low) = rest.iter().copied().reduce(Add::add) else { return vec![(0, Jet::ONE)] };
    let mut all = Vec::new();
    for (k, inner) in dubiner(rest, degree) {
        all.extend((k..).zip(jacobi(2 * k + rest.len() - 1, *high, low, degree - k).into_iter().map(|p| p * inner)));
    }
    all.sort_by_key(|pair| pair.0);
    all
}

/// Returns a basis of the homogeneous polynomials of a degree in some barycentric coordinates. In all of a simplex's,
/// these are its orthogonal polynomials up to that degree, the lowest first.
pub(crate) fn homogeneous(coordinates: &[Jet], degree: usize) -> Vec<Jet> {
    let sum = coordinates.iter().copied().fold(Jet::default(), Add::add);
    dubiner(coordinates, degree).into_iter().map(|(own, p)| p * sum.power(degree - own)).collect()
}

/// Returns an orthogonal basis of the scalar space of an order, on a shape that is not a tensor product.
pub(crate) fn orthogonal(shape: CellShape, order: usize, point: Point) -> Vec<Jet> {
    let z = Jet::coordinate(point, 2);
    match shape {
        CellShape::Prism => {
            let across = orthogonal(CellShape::Triangle, order, point);
            jacobi(0, z, Jet::ONE - z, order).into_iter().flat_map(|up| across.iter().map(move |&p| p * up)).collect()
        }
        CellShape::Pyramid => {
            // At the apex these take their limits along one edge.
            let width = Jet { value: (1.0 - z.value).max(1e-20), ..Jet::ONE - z };
            let inverse = Jet { value: width.value.recip(), gradient: [0.0, 0.0, width.value.powi(-2)] };
            let [xs, ys] =
                [0, 1].map(|axis| Jet::coordinate(point, axis) * inverse).map(|a| jacobi(0, a, Jet::ONE - a, order));
            let column = |(i, j): (usize, usize)| {
                let (m, across) = (i.max(j), xs[i] * ys[j] * width.power(i.max(j)));
                jacobi(2 * m + 2, z, width, order - m).into_iter().map(move |up| across * up)
            };
            (0..=order).flat_map(|j| (0..=order).map(move |i| (i, j))).flat_map(column).collect()
        }
        _ => homogeneous(&barycentric(shape.dimension(), point), order),
    }
}
