//! The coefficients of the cases: plain arithmetic for the reference, and the same in each form that the library takes.

use std::array::from_fn;
use sumfact::{Coefficient, Result, Scalar, Space, Vector};

/// Whether a case's coefficient is a scalar or a matrix, and of which kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoefficientShape {
    /// One number.
    Scalar,
    /// A diagonal matrix, or a vector.
    Diagonal,
    /// A matrix that equals its transpose.
    Symmetric,
    /// A matrix that does not.
    General,
}

/// The way in which a case hands its coefficient to the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoefficientInput {
    /// As numbers.
    Constant,
    /// As a formula.
    Varying,
    /// As other numbers on groups 1 and 2, and nothing on the rest.
    Regions,
    /// As a formula on group 1, and numbers elsewhere.
    Patched,
    /// As a closure.
    Sampled,
    /// As an array with every quadrature point.
    Stored,
}

/// The coefficient of one term of a case, which both the reference and the library can evaluate.
#[derive(Clone, Copy)]
pub(crate) struct CaseCoefficient {
    pub shape: CoefficientShape,
    pub source: CoefficientInput,
    /// The length of a row.
    pub width: usize,
    /// Multiplies everything, so that the terms of a sum differ.
    pub factor: f64,
}

const LEVELS: [[f64; 3]; 3] = [[2.0, 0.7, -0.4], [-0.3, 1.5, 0.6], [0.2, -0.5, 1.1]];

impl CaseCoefficient {
    /// Returns the place in [`LEVELS`] of an entry, unless it is zero.
    fn origin(&self, i: usize, j: usize) -> Option<(usize, usize)> {
        match self.shape {
            CoefficientShape::Scalar => (i == j).then_some((0, 0)),
            CoefficientShape::Diagonal => (i == j).then_some((i, i)),
            CoefficientShape::Symmetric => Some((i.min(j), i.max(j))),
            CoefficientShape::General => Some((i, j)),
        }
    }

    /// Returns the factors of the constant and of the varying part on a region or boundary.
    fn parts(&self, group: i64) -> [f64; 2] {
        let parts = match (self.source, group) {
            (CoefficientInput::Constant, _) | (CoefficientInput::Regions, 1) => [1.0, 0.0],
            (CoefficientInput::Regions, 2) | (CoefficientInput::Patched, 2..) => [0.375, 0.0],
            (CoefficientInput::Regions, _) => [0.0, 0.0],
            _ => [1.0, 0.25],
        };
        parts.map(|part| self.factor * part)
    }

    /// Returns the matrix at a point of a region or boundary.
    pub fn at(&self, [x, y, z]: [f64; 3], group: i64) -> [[f64; 3]; 3] {
        let [a, b] = self.parts(group);
        let entry = |(i, j): (usize, usize)| a * LEVELS[i][j] + b * ((i + 1) as f64 * x + (j + 2) as f64 * y - z).sin();
        from_fn(|i| from_fn(|j| self.origin(i, j).map_or(0.0, entry)))
    }

    /// Returns the entries of the matrix that the library is given, row by row.
    fn given(&self) -> Vec<Vec<(usize, usize)>> {
        match self.shape {
            CoefficientShape::Scalar => vec![vec![(0, 0)]],
            CoefficientShape::Diagonal => vec![(0..self.width).map(|i| (i, i)).collect()],
            _ => (0..self.width).map(|i| (0..self.width).map(|j| (i, j)).collect()).collect(),
        }
    }

    fn parsed(&self, group: i64) -> Result<Coefficient> {
        let [a, b] = self.parts(group);
        let entry = |(i, j): (usize, usize)| {
            let wave = if b == 0.0 { String::new() } else { format!(" + {b}*sin({}*x + {}*y - z)", i + 1, j + 2) };
            format!("{}{wave}", a * LEVELS[i][j])
        };
        let row =
            |row: &Vec<_>| row.iter().filter_map(|&(i, j)| self.origin(i, j)).map(entry).collect::<Vec<_>>().join(", ");
        self.given().iter().map(row).collect::<Vec<_>>().join("; ").parse()
    }

    fn sampled<const R: usize, const C: usize>(self) -> Coefficient {
        let given = self.given();
        Coefficient::from_fn::<R, C>(move |x| {
            let k = self.at(x, 1);
            from_fn(|row| from_fn(|column| k[given[row][column].0][given[row][column].1]))
        })
    }

    /// Gives the function to the library, for a mesh with a number of groups and these points in each cell.
    pub fn coefficient<T: Scalar>(
        self,
        space: &Space<T>,
        groups: usize,
        positions: impl FnOnce() -> Vec<Vec<[f64; 3]>>,
    ) -> Result<Coefficient> {
        let given = self.given();
        let (rows, columns, first) = (given.len(), given[0].len(), self.parsed(1)?);
        Ok(match self.source {
            CoefficientInput::Constant | CoefficientInput::Varying => first,
            CoefficientInput::Regions if groups < 2 => Coefficient::piecewise().on(1, first),
            CoefficientInput::Regions => Coefficient::piecewise().on(2, self.parsed(2)?).on(1, first),
            CoefficientInput::Patched => Coefficient::piecewise().elsewhere(self.parsed(2)?).on(1, first),
            CoefficientInput::Sampled => match (rows, columns) {
                (1, 1) => self.sampled::<1, 1>(),
                (1, 2) => self.sampled::<1, 2>(),
                (1, _) => self.sampled::<1, 3>(),
                (2, _) => self.sampled::<2, 2>(),
                _ => self.sampled::<3, 3>(),
            },
            CoefficientInput::Stored => {
                let mut values = Vec::new();
                for cell in positions() {
                    let matrices: Vec<_> = cell.into_iter().map(|x| self.at(x, 1)).collect();
                    for &(i, j) in given.iter().flatten() {
                        values.extend(matrices.iter().map(|k| T::rounded(k[i][j])));
                    }
                }
                Coefficient::from_points(space, Vector::from_slice(space.device(), &values)?, rows, columns)
            }
        })
    }
}
