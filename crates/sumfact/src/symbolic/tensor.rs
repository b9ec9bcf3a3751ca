//! Small vectors and matrices of expressions.

use super::shape::Shape;
use super::trace::Trace;
use std::ops::{Add, Div, Mul, Neg, Sub};
use sumfact_core::error;
use sumfact_core::expr::{Expr, dot};

/// A vector or a matrix in a traced formula, made by a [`Point`](crate::Point) or a [`Sample`](crate::Sample).
///
/// A vector is one column. `+` and `-` take equal shapes, `*` is the matrix product, and `*` and `/` also take a scalar.
///
/// ```
/// use sumfact::{Coefficient, Device, Mesh, Space};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let squared = Coefficient::scalar(|p| {
///     let a = p.matrix([[p.x, 1.0.into()], [0.0.into(), 3.0.into()]]);
///     (a.transpose() * a).determinant()
/// });
/// assert!((space.source(squared)?.sum()? - 3.0).abs() < 1e-12); // ∫ 9x²
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Tensor<'g> {
    trace: &'g Trace<'g>,
    pub(crate) shape: Shape,
    start: usize,
}

impl<'g> Tensor<'g> {
    pub(super) fn new(trace: &'g Trace<'g>, shape: Shape, mut entries: Vec<Expr<'g>>) -> Self {
        let start = trace.entries.borrow().len();
        trace.entries.borrow_mut().append(&mut entries);
        Self { trace, shape, start }
    }

    /// Returns the entries row by row.
    pub(crate) fn entries(self) -> Vec<Expr<'g>> {
        self.trace.entries.borrow()[self.start..][..self.rows() * self.columns()].to_vec()
    }

    fn with(self, [rows, columns]: Shape, entry: impl Fn(usize, usize) -> Expr<'g>) -> Self {
        Self::new(self.trace, [rows, columns], (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect())
    }

    /// Records a mistake unless the `given` tensors `fit` an operation, and returns whether they do.
    fn check(fit: bool, given: &[Self], operation: &str, needs: &str, remedy: &str) -> bool {
        if !fit {
            let all: Vec<_> = given.iter().map(|each| each.trace.describe(each.shape, &each.entries())).collect();
            let all = all.join(", and ");
            given[0].trace.fail(error!(Argument, "{operation} needs {needs}, but was given {all}; {remedy}"));
        }
        fit
    }

    fn zip(self, other: Self, operation: &str, combine: impl Fn(Expr<'g>, Expr<'g>) -> Expr<'g>) -> Self {
        let fit = Self::check(self.shape == other.shape, &[self, other], operation, "equal shapes", "match them");
        if fit { self.with(self.shape, |i, j| combine(self.entry(i, j), other.entry(i, j))) } else { self }
    }

    pub(super) fn scalar(self, operation: &str, remedy: &str) -> Expr<'g> {
        Self::check(self.shape == [1, 1], &[self], operation, "a scalar", remedy);
        self.entry(0, 0)
    }

    /// Returns the number of rows, which for a vector is its length.
    pub fn rows(self) -> usize {
        self.shape[0]
    }

    /// Returns the number of columns.
    pub fn columns(self) -> usize {
        self.shape[1]
    }

    /// Returns an entry of a vector, counted from 0.
    pub fn at(self, index: usize) -> Expr<'g> {
        Self::check(self.columns() == 1, &[self], "`at`", "a vector", "use `entry`");
        self.entry(index, 0)
    }

    /// Returns an entry of a matrix, counted from 0.
    pub fn entry(self, row: usize, column: usize) -> Expr<'g> {
        if row < self.rows() && column < self.columns() {
            return self.trace.entries.borrow()[self.start + row * self.columns() + column];
        }
        Self::check(false, &[self], &format!("entry ({row}, {column})"), "more rows or columns", "count from 0");
        Expr::default()
    }

    /// Applies a function to each entry.
    pub fn map(self, function: impl Fn(Expr<'g>) -> Expr<'g>) -> Self {
        self.with(self.shape, |i, j| function(self.entry(i, j)))
    }

    /// Returns `then` where `condition` is not 0, and `otherwise` where it is.
    pub fn select(condition: Expr<'g>, then: Self, otherwise: Self) -> Self {
        then.zip(otherwise, "`select`", |a, b| condition.select(a, b))
    }

    /// Returns the sum of the products of the entries: a·b for vectors, and A:B for matrices.
    pub fn dot(self, other: Self) -> Expr<'g> {
        self.zip(other, "`dot`", |a, b| a * b).entries().into_iter().sum()
    }

    /// Returns the cross product of two vectors of 3.
    pub fn cross(self, other: Self) -> Self {
        Self::check([self.shape, other.shape] == [[3, 1]; 2], &[self, other], "`cross`", "vectors of 3", "pad them");
        let product = |i: usize, j: usize| self.at(i % 3) * other.at(j % 3);
        self.with([3, 1], |i, _| product(i + 1, i + 2) - product(i + 2, i + 1))
    }

    /// Returns the transpose, so that `a * b.transpose()` is the outer product of two vectors.
    pub fn transpose(self) -> Self {
        self.with([self.columns(), self.rows()], |i, j| self.entry(j, i))
    }

    /// Returns the sum of the diagonal of a square matrix.
    pub fn trace(self) -> Expr<'g> {
        Self::check(self.rows() == self.columns(), &[self], "`trace`", "a square matrix", "check the components");
        (0..self.rows()).map(|i| self.entry(i, i)).sum()
    }

    /// Returns the determinant of a square matrix of up to 3 rows.
    pub fn determinant(self) -> Expr<'g> {
        self.adjugate("`determinant`").1
    }

    /// Returns the inverse of a square matrix of up to 3 rows.
    pub fn inverse(self) -> Self {
        let (adjugate, determinant) = self.adjugate("`inverse`");
        adjugate / determinant
    }

    fn adjugate(self, operation: &str) -> (Self, Expr<'g>) {
        let fit = self.rows() == self.columns() && self.rows() <= 3;
        if !Self::check(fit, &[self], operation, "a square matrix of up to 3 rows", "check the components") {
            return (self, 1.0.into());
        }
        let columns: Vec<_> = self.transpose().entries().chunks(self.rows()).map(<[_]>::to_vec).collect();
        let (rows, determinant) = adjugate(&columns);
        (self.with(self.shape, |i, j| rows[i][j]), determinant)
    }
}

impl Add for Tensor<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, "`+`", Add::add)
    }
}

impl Sub for Tensor<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, "`-`", Sub::sub)
    }
}

impl Neg for Tensor<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl Mul for Tensor<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let (n, needs) = (self.columns(), "as many columns on the left as rows on the right");
        if !Self::check(n == other.rows(), &[self, other], "`*`", needs, "use `dot` or `transpose`") {
            return other;
        }
        let (rows, columns) = (self.entries(), other.transpose().entries());
        self.with([self.rows(), other.columns()], |i, j| dot(&rows[i * n..][..n], &columns[j * n..][..n]))
    }
}

macro_rules! scaling {
    ($($scalar:ty),+) => {$(
        impl<'g> Mul<$scalar> for Tensor<'g> {
            type Output = Self;

            fn mul(self, factor: $scalar) -> Self {
                self.map(|entry| entry * factor)
            }
        }

        impl<'g> Mul<Tensor<'g>> for $scalar {
            type Output = Tensor<'g>;

            fn mul(self, tensor: Tensor<'g>) -> Tensor<'g> {
                tensor * self
            }
        }

        impl<'g> Div<$scalar> for Tensor<'g> {
            type Output = Self;

            fn div(self, divisor: $scalar) -> Self {
                self * (1.0 / divisor)
            }
        }
    )+};
}

scaling!(f64, Expr<'g>);

/// Returns the cross product of two vectors in 3D.
pub(crate) fn cross<'g>(a: &[Expr<'g>], b: &[Expr<'g>]) -> Vec<Expr<'g>> {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).to_vec()
}

/// Returns the rows of the adjugate, and the determinant, of a square matrix given by columns.
pub(crate) fn adjugate<'g>(columns: &[Vec<Expr<'g>>]) -> (Vec<Vec<Expr<'g>>>, Expr<'g>) {
    let rows = match columns {
        [a, b, c] => vec![cross(b, c), cross(c, a), cross(a, b)],
        [a, b] => vec![vec![b[1], -b[0]], vec![-a[1], a[0]]],
        [_] => vec![vec![1.0.into()]],
        _ => return (Vec::new(), 1.0.into()),
    };
    let determinant = dot(&rows[0], &columns[0]);
    (rows, determinant)
}
