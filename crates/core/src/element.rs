//! The reference elements: which 1D basis each component has along each direction.

mod basis;

use crate::line::Line;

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

/// A reference finite element. Its unknowns are a tensor-product block for each component, with x running fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// The kind of space.
    pub family: Family,
    /// The order P.
    pub order: usize,
    /// The dimension of the cell, from 0 to 3.
    pub dimension: usize,
    /// The number of blocks: any for `h1` and `l2`, and the dimension for `hcurl` and `hdiv`. On a face, `hdiv` has
    /// only its outward flux.
    pub components: usize,
}

impl Element {
    /// Returns the basis of a component along an axis. Axes beyond the dimension have one open node.
    pub fn nodes(&self, component: usize, axis: usize) -> Nodes {
        match (self.family, axis == component) {
            _ if axis >= self.dimension => Nodes::Open(1),
            (Family::L2, _) => Nodes::Open(self.order + 1),
            (Family::Hdiv, _) if self.components == 1 => Nodes::Open(self.order),
            (Family::Hcurl, true) | (Family::Hdiv, false) => Nodes::Open(self.order),
            _ => Nodes::Closed(self.order + 1),
        }
    }

    /// Returns the number of nodes of a component along each axis.
    pub fn shape(&self, component: usize) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.nodes(component, axis).count())
    }

    /// Returns the number of unknowns in a cell.
    pub fn size(&self) -> usize {
        self.components * self.shape(0).iter().product::<usize>()
    }
}
