//! The reference elements. Every unknown is the value at a point, or for a vector field one direction of that value.
//!
//! On a tensor cell each component has a 1D basis along each axis. On the other shapes the basis is a dense table.

mod basis;
mod folded;
mod functionals;
mod tables;

pub use folded::FoldedModes;
pub use functionals::Functional;

use crate::form::{Extents, volume};
use crate::line::Line;
use crate::shape::{CellShape, ReferenceCell};

/// The highest order on cells that are not tensor products, where the work grows as P⁶.
pub const MAX_DENSE_ORDER: usize = 10;

/// The kind of a finite element space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// Continuous functions.
    H1,
    /// Functions with no continuity between cells.
    L2,
    /// Vector fields with continuous tangential components.
    Hcurl,
    /// Vector fields with continuous normal components.
    Hdiv,
}

impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::H1 => "h1",
            Self::L2 => "l2",
            Self::Hcurl => "hcurl",
            Self::Hdiv => "hdiv",
        })
    }
}

/// A Lagrange basis along one direction, by its number of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nodes {
    /// On Gauss–Lobatto points: the first and last are shared with the neighbours.
    Closed(usize),
    /// On Gauss points: none is shared along this direction.
    Open(usize),
}

impl Nodes {
    /// Returns the number of nodes.
    pub fn count(self) -> usize {
        let (Self::Closed(n) | Self::Open(n)) = self;
        n
    }

    /// Returns their positions.
    pub fn points(self) -> Vec<f64> {
        match self {
            Self::Closed(n) => Line::lobatto(n).points,
            Self::Open(n) => Line::gauss(n).points,
        }
    }
}

/// A reference finite element.
///
/// On simplices the spaces are the polynomials of degree P, Nédélec's first family, and Raviart and Thomas's. A prism
/// has their products with those of a segment. A pyramid has Bergot's rational functions, for `h1` and `l2` only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    /// The kind of space.
    pub family: Family,
    /// The order P.
    pub order: usize,
    /// The cell, of dimension 0 to 3.
    pub cell: ReferenceCell,
    /// The entries of a value: any number for `h1` and `l2`, and the dimension for `hcurl` and `hdiv`. On a face,
    /// `hdiv` has only its outward flux.
    pub components: usize,
}

impl Element {
    /// Returns the scalar `h1` element.
    pub fn lagrange(shape: CellShape, order: usize) -> Self {
        Self { family: Family::H1, order, cell: shape.into(), components: 1 }
    }

    /// Returns the dimension of the cell.
    pub fn dimension(&self) -> usize {
        self.cell.shape.dimension()
    }

    /// Says whether the cell is a tensor product.
    pub fn is_tensor(&self) -> bool {
        self.cell.shape.is_tensor()
    }

    /// Says whether the components are copies of one scalar element.
    pub fn is_scalar(&self) -> bool {
        matches!(self.family, Family::H1 | Family::L2) || self.family == Family::Hdiv && self.components == 1
    }

    /// Returns the element that this one has on a side: all of `h1`, the tangential part of `hcurl`, and the flux of `hdiv`.
    #[must_use]
    pub fn trace(&self, face: ReferenceCell) -> Self {
        let components = match self.family {
            Family::Hcurl => face.shape.dimension(),
            Family::Hdiv => 1,
            _ => self.components,
        };
        Self { cell: face, components, ..*self }
    }

    /// Returns the basis of a component along an axis of a tensor cell. Axes beyond the dimension have one open node.
    pub fn nodes(&self, component: usize, axis: usize) -> Nodes {
        assert!(self.is_tensor(), "a {} has no 1D bases", self.cell.shape);
        match (self.family, axis == component) {
            _ if axis >= self.dimension() => Nodes::Open(1),
            (Family::L2, _) => Nodes::Open(self.order + 1),
            (Family::Hdiv, _) if self.components == 1 => Nodes::Open(self.order),
            (Family::Hcurl, true) | (Family::Hdiv, false) => Nodes::Open(self.order),
            _ => Nodes::Closed(self.order + 1),
        }
    }

    /// Returns the number of blocks of unknowns: one for each component, unless a vector element has a dense basis.
    pub fn blocks(&self) -> usize {
        if self.is_tensor() || self.is_scalar() { self.components } else { 1 }
    }

    /// Returns the extents of a block. On a tensor cell x runs fastest, and elsewhere the unknowns are one line.
    pub fn shape(&self, block: usize) -> Extents {
        if self.is_tensor() {
            return [0, 1, 2].map(|axis| self.nodes(block, axis).count());
        }
        [self.count(self.cell.shape, false), 1, 1]
    }

    /// Returns the number of unknowns in a cell.
    pub fn size(&self) -> usize {
        self.blocks() * volume(self.shape(0))
    }

    /// Returns the number of unknowns inside a corner, an edge, a face or an interior of this shape.
    pub fn inside(&self, shape: CellShape) -> usize {
        match self.family {
            Family::L2 if shape.dimension() < self.dimension() => 0,
            Family::L2 => self.components * self.count(shape, false),
            Family::H1 => self.components * self.count(shape, true),
            _ => self.count(shape, true),
        }
    }

    /// Counts the unknowns of one copy on a shape, or only those `inside` it. The spaces are differential k-forms, whose
    /// k is shared out among the simplices that the shape is a product of.
    fn count(&self, shape: CellShape, inside: bool) -> usize {
        let is_flux = self.family == Family::Hdiv && self.is_scalar();
        let (p, k) = match self.family {
            Family::Hcurl => (self.order, 1),
            Family::Hdiv if !is_flux => (self.order, self.dimension() - 1),
            _ => (self.order - usize::from(is_flux), 0),
        };
        if shape == CellShape::Pyramid {
            return (1..if inside { p.saturating_sub(1) } else { p + 2 }).map(|side| side * side).sum();
        }
        let choose = |n: usize, k: usize| if k > n { 0 } else { (0..k).fold(1, |ways, i| ways * (n - i) / (i + 1)) };
        let on_simplex = |d: usize, k: usize| match inside {
            true => choose(d, k) * choose(p + k - 1, d),
            false if k > 0 => choose(p + d, p + k) * choose(p + k - 1, k),
            false => choose(p + d, d),
        };
        let times = |counts: [usize; 3], &d: &usize| {
            [0, 1, 2].map(|total| (0..=total.min(k)).map(|own| counts[total - own] * on_simplex(d, own)).sum())
        };
        shape.factors().iter().fold([1, 0, 0], times)[k]
    }
}
