//! The orders in which formats list the nodes of a cell.
//!
//! Corners are numbered as in Gmsh, and a set of them is a bit mask. In a table, a word of corner digits stands for the
//! node at their centre.

use super::conversion::{CellKind, NodeFamily};
use super::shape::{CellShape, LatticePoint, SHAPES, position};
use std::rc::Rc;

/// A dimension and the words for the nodes of a cell. If no word is a corner, the corners come before them, in order.
/// The word `-` is a node in the middle, which has no say in the shape.
pub type NodeWords = (usize, &'static str);

/// The quadratic cells on which nearly all formats agree.
pub const COMMON: &[NodeWords] = &[
    (1, "01"),
    (2, "01 12 20"),
    (2, "01 12 23 30"),
    (2, "01 12 23 30 0123"),
    (3, "01 12 20 03 13 23"),
    (3, "01 12 23 30 04 14 24 34"),
];

/// Complete quadratic cells in Gmsh's own order, in which it writes them to formats that have no such cell.
pub const FROM_GMSH: &[NodeWords] = &[
    (2, "01 12 23 30 0123"),
    (3, "01 03 04 12 14 23 24 34 0123"),
    (3, "01 02 03 12 14 25 34 35 45 0143 0352 1254"),
    (3, "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567 01234567"),
];

/// Reads words of corner digits as bit masks.
pub fn corner_sets(words: &str) -> Vec<u8> {
    let set = |word: &str| word.bytes().filter(u8::is_ascii_digit).fold(0, |set, digit| set | 1 << (digit - b'0'));
    words.split_whitespace().map(set).collect()
}

/// Returns the corners in a set.
pub fn members(set: u8) -> impl Iterator<Item = usize> {
    (0..8).filter(move |i| set >> i & 1 == 1)
}

/// Returns the corners of a vertex, an edge or a face in an order that goes round it.
pub fn round(set: u8) -> impl Iterator<Item = usize> {
    // The ends of a hexahedron are numbered round, and the sides of any cell row by row.
    let turn = usize::from(set.count_ones() == 4 && set != 0x0f && set != 0xf0);
    (0..set.count_ones() as usize).filter_map(move |i| members(set).nth(i ^ (i >> 1 & turn)))
}

/// Returns the shape of a dimension that has this many corners.
pub fn shape_with(dimension: usize, corners: usize) -> Option<CellShape> {
    SHAPES.into_iter().find(|shape| (shape.dimension(), shape.corners().len()) == (dimension, corners))
}

/// A kind of cell, and the order in which a file lists its nodes.
pub struct Layout {
    pub kind: CellKind,
    pub dimension: usize,
    /// The [`CellKind::nodes`].
    pub lattice: Vec<LatticePoint>,
    /// Where each node that the file lists belongs among those.
    pub places: Vec<Option<usize>>,
    /// Where each corner is among them.
    pub corners: Vec<usize>,
    /// Up to order 2, the corners whose centre each of them is.
    pub centres: Vec<u8>,
    /// The faces, in the order of Exodus II.
    pub faces: Vec<u8>,
    pub edges: Vec<u8>,
}

impl Layout {
    /// Describes cells whose nodes are `listed` in this order.
    pub fn new(kind: CellKind, listed: impl IntoIterator<Item = Option<LatticePoint>>) -> Self {
        let (shape, order, nodes) = (kind.shape, i32::from(kind.order), kind.nodes());
        let (dimension, count) = (shape.dimension(), shape.corners().len());
        let faces = corner_sets(match shape {
            CellShape::Point => "",
            CellShape::Segment => "0 1",
            CellShape::Triangle => "01 12 20",
            CellShape::Quadrilateral => "01 12 23 30",
            CellShape::Tetrahedron => "013 123 032 021",
            CellShape::Pyramid => "014 124 234 304 0321",
            CellShape::Prism => "0143 1254 0352 021 345",
            CellShape::Hexahedron => "0154 1265 2376 0473 0321 4567",
        });
        let shared = faces.iter().flat_map(|a| faces.iter().map(move |b| a & b));
        let edges = crate::sets::ascending(shared.filter(|set| set.count_ones() == 2));
        let mut centres = vec![0; if order <= 2 { nodes.len() } else { 0 }];
        let whole = shape.is_tensor().then_some(u8::MAX >> (8 - count));
        let sets = (0..count).map(|corner| 1 << corner).chain(edges.iter().chain(&faces).copied()).chain(whole);
        for set in sets.filter(|set: &u8| set.count_ones() == 1 || order == 2 && set.count_ones() != 3) {
            let point = centre(shape, order, set);
            if order <= 2 && nodes.contains(&point) {
                centres[position(&nodes, point)] = set;
            }
        }
        Self {
            kind,
            dimension,
            places: listed.into_iter().map(|point| point.map(|point| position(&nodes, point))).collect(),
            corners: (0..count).map(|corner| position(&nodes, centre(shape, order, 1 << corner))).collect(),
            centres,
            faces,
            edges,
            lattice: nodes,
        }
    }

    /// Describes cells whose nodes are listed with x running fastest.
    pub fn in_order(kind: CellKind) -> Self {
        Self::new(kind, kind.nodes().into_iter().map(Some))
    }

    /// Describes the cells of a row of a table.
    pub fn of_words((dimension, words): NodeWords) -> Option<Self> {
        let mut sets = corner_sets(words);
        let count = 8 - sets.iter().fold(0, |all, set| all | set).leading_zeros() as usize;
        if sets.iter().all(|set| set.count_ones() != 1) {
            sets.splice(..0, (0..count).map(|corner| 1 << corner));
        }
        let (shape, widest) = (shape_with(dimension, count)?, sets.iter().map(|set| set.count_ones()).max()?);
        let order = widest.min(2) as u8;
        let serendipity = widest == 2 && count > dimension + 1;
        let kind = CellKind { shape, order, basis: NodeFamily::Uniform, serendipity };
        Some(Self::new(kind, sets.iter().map(|&set| (set != 0).then(|| centre(shape, order.into(), set)))))
    }

    /// Returns the set of all corners.
    pub fn whole(&self) -> u8 {
        u8::MAX >> (8 - self.corners.len())
    }
}

fn centre(shape: CellShape, order: i32, set: u8) -> LatticePoint {
    [0, 1, 2].map(|axis| order * members(set).map(|i| shape.corners()[i][axis]).sum::<i32>() / set.count_ones() as i32)
}

/// The cells of one format: those of its tables, and then the straight ones with their corners in order.
pub struct Layouts(Vec<Rc<Layout>>);

impl Layouts {
    pub fn new(tables: &[&[NodeWords]]) -> Self {
        let listed = tables.iter().copied().flatten().filter_map(|&row| Layout::of_words(row));
        let straight =
            SHAPES.map(|shape| Layout::new(CellKind::linear(shape), shape.corners().iter().copied().map(Some)));
        Self(listed.chain(straight).map(Rc::new).collect())
    }

    /// Returns the first cell of a dimension that lists this many nodes.
    pub fn with_nodes(&self, dimension: usize, nodes: usize) -> Option<&Rc<Layout>> {
        self.0.iter().find(|layout| (layout.dimension, layout.places.len()) == (dimension, nodes))
    }

    /// Returns the cell of a dimension and a number of corners that lists the fewest nodes, but at least this many.
    pub fn with_at_least(&self, dimension: usize, corners: usize, nodes: usize) -> Option<&Rc<Layout>> {
        let of_shape = self.0.iter().filter(|layout| (layout.dimension, layout.corners.len()) == (dimension, corners));
        of_shape.filter(|layout| layout.places.len() >= nodes).min_by_key(|layout| layout.places.len())
    }

    /// Returns the cell of a dimension and a number of corners that lists this many nodes.
    pub fn with_exactly(&self, dimension: usize, corners: usize, nodes: usize) -> Option<&Rc<Layout>> {
        self.with_at_least(dimension, corners, nodes).filter(|layout| layout.places.len() == nodes)
    }
}
