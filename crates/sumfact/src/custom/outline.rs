//! What can be read of a function at a point, and in which shape.

use crate::{Family, Mesh};
use std::fmt;
use sumfact_core::element::Element;
use sumfact_core::expr::Expr;
use sumfact_core::{Result, bail};

/// Rows and columns. A vector is one column.
pub(crate) type Shape = [usize; 2];

pub(super) fn describe(shape: Shape) -> String {
    match shape {
        [1, 1] => "a scalar".to_owned(),
        [rows, 1] => format!("a vector of {rows}"),
        [rows, columns] => format!("a {rows}×{columns} matrix"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    Value,
    Gradient,
    Curl,
    Divergence,
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A space without its order. At a point, a function has its components, then its gradients, curl or divergence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outline {
    pub family: Family,
    pub components: usize,
    /// The dimension of space.
    pub dimension: usize,
}

impl Outline {
    pub fn new(element: Element, mesh: &Mesh) -> Self {
        Self { family: element.family, components: element.components, dimension: mesh.space_dimension() }
    }

    /// Says whether the components are copies of one scalar space.
    pub fn has_copies(self) -> bool {
        matches!(self.family, Family::H1 | Family::L2)
    }

    /// Counts the numbers of a function at a point.
    pub fn len(self) -> usize {
        self.components
            + match self.family {
                Family::Hcurl if self.dimension == 3 => 3,
                Family::Hcurl | Family::Hdiv => 1,
                _ => self.components * self.dimension,
            }
    }

    /// Makes a quantity from the `numbers` of a function.
    pub fn pick<'g>(self, quantity: Quantity, numbers: &[Expr<'g>]) -> Result<(Shape, Vec<Expr<'g>>)> {
        let ((value, derivative), n) = (numbers.split_at(self.components), self.dimension);
        let is_vector = self.has_copies() && self.components == n;
        let curl = |(a, b): (usize, usize)| derivative[b * n + a] - derivative[a * n + b];
        let entries = match (quantity, self.family) {
            (Quantity::Value, _) => value.to_vec(),
            (Quantity::Gradient, _) if self.has_copies() && self.components > 1 => {
                return Ok(([self.components, n], derivative.to_vec()));
            }
            (Quantity::Gradient, Family::H1 | Family::L2)
            | (Quantity::Curl, Family::Hcurl)
            | (Quantity::Divergence, Family::Hdiv) => derivative.to_vec(),
            (Quantity::Curl, _) if is_vector && n == 3 => [(1, 2), (2, 0), (0, 1)].map(curl).to_vec(),
            (Quantity::Curl, _) if is_vector && n == 2 => vec![curl((0, 1))],
            (Quantity::Divergence, _) if is_vector => vec![derivative.iter().step_by(n + 1).copied().sum()],
            _ => bail!(Argument, "{self} has no {quantity}; use another derivative or another space"),
        };
        Ok(([entries.len(), 1], entries))
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {} component(s) in {}D", self.family, self.components, self.dimension)
    }
}
