//! The vertices, edges, faces and interior of the reference cell, and the ways in which cells see them.

use std::sync::LazyLock;
use sumfact_core::shape::{CellShape, SHAPES};

/// A vertex, an edge, a face or the interior of a reference cell.
///
/// Every shape has the cube's 3^d [numbers](sumfact_core::shape) for them. Where the cube collapses, several numbers
/// stand for one entity.
#[derive(Clone, Debug)]
pub struct LocalEntity {
    /// The least of its numbers.
    pub number: usize,
    /// Its own shape.
    pub shape: CellShape,
    axes: Vec<usize>,
    corners: Vec<usize>,
}

/// The entities of each shape, and those on its sides.
type Tables = (Vec<LocalEntity>, Vec<(u8, LocalEntity)>);

static TABLES: LazyLock<[Tables; 8]> = LazyLock::new(|| {
    SHAPES.map(|shape| {
        let d = shape.dimension();
        let all = (0..3usize.pow(d as u32)).map(|number| LocalEntity::new(shape, shape.entity(number)));
        let sides = (0..2 * d).filter_map(|side| Some((side as u8, LocalEntity::new(shape, shape.side(side)?))));
        (all.collect(), sides.collect())
    })
});

impl LocalEntity {
    fn new(cell: CellShape, number: usize) -> Self {
        let (d, digit) = (cell.dimension(), |axis: usize| number / 3usize.pow(axis as u32) % 3);
        let touches = |corner: &usize| (0..d).all(|a| digit(a) == 1 || digit(a) == 2 * (corner >> a & 1));
        let corners = (0..1 << d).filter(touches).map(|corner| cell.cube_corners()[cell.corner_place(corner)]);
        let (axes, corners) =
            (Vec::from_iter((0..d).filter(|&axis| digit(axis) == 1)), crate::sets::ascending(corners));
        Self { number, shape: if axes.len() == d { cell } else { CellShape::of_entity(corners.len()) }, axes, corners }
    }

    /// Returns the entities of a cell, by number.
    #[inline]
    pub fn all(shape: CellShape) -> &'static [Self] {
        &TABLES[shape as usize].0
    }

    /// Returns each side of a cell that does not collapse, with the entity on it.
    #[inline]
    pub(crate) fn sides(shape: CellShape) -> &'static [(u8, Self)] {
        &TABLES[shape as usize].1
    }

    /// Returns the entity on a side that does not collapse.
    pub fn side(shape: CellShape, side: u8) -> &'static Self {
        &Self::all(shape)[shape.side(side.into()).expect("no face lies on a side that collapses")]
    }

    /// Returns the smallest entity that has all the corners of the cube in a bit set.
    pub(crate) fn containing(shape: CellShape, corners: u8) -> &'static Self {
        let all = Self::all(shape).iter().filter(|entity| corners & !entity.corner_set() == 0);
        all.min_by_key(|entity| entity.axes.len()).expect("the interior has all corners")
    }

    /// Returns the [corners](Self::corners) as a bit set.
    pub(crate) fn corner_set(&self) -> u8 {
        self.corners.iter().map(|corner| 1 << corner).sum()
    }

    /// Returns the axes along which the entity extends, ascending. Their number is its dimension.
    pub fn axes(&self) -> &[usize] {
        &self.axes
    }

    /// Returns the cell's different corners that belong to the entity, ascending.
    pub fn corners(&self) -> &[usize] {
        &self.corners
    }

    /// Returns the vertices of an entity with at most four, ascending and padded with `u32::MAX`.
    pub(crate) fn key(&self, vertices: &[u32]) -> [u32; 4] {
        let mut key: [u32; 4] = std::array::from_fn(|k| self.corners.get(k).map_or(u32::MAX, |&c| vertices[c]));
        for (i, j) in [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)] {
            (key[i], key[j]) = (key[i].min(key[j]), key[i].max(key[j]));
        }
        key
    }

    /// Returns how the cell with these vertices sees the entity, if it has one or two dimensions.
    #[inline]
    pub(crate) fn orientation(&self, vertices: &[u32]) -> Orientation {
        Orientation(match self.corners[..] {
            [a, b] => usize::from(vertices[a] > vertices[b]),
            [a, b, c] => [(b, c), (a, c), (a, b)]
                .iter()
                .fold(0, |bits, &(i, j)| 2 * bits + usize::from(vertices[i] > vertices[j])),
            [a, b, c, d] => {
                let v = [a, b, c, d].map(|corner| vertices[corner]);
                let origin = (1..4).fold(0, |least, k| if v[k] < v[least] { k } else { least });
                origin | usize::from(v[origin ^ 1] > v[origin ^ 2]) << 2
            }
            _ => 0,
        })
    }
}

/// How a cell sees an edge or a face, from 0 to 7, relative to the frame on which all cells around that entity agree.
///
/// That frame starts at the entity's least vertex, and its first axis leads to the lesser neighbour of that vertex. Each
/// bit is a reflection: of an axis or a swap of the two, or for a triangle a pair of corners that is out of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orientation(pub usize);

impl Orientation {
    /// Returns the place in the common frame of the `k`-th corner of an entity of this shape.
    pub fn place(self, shape: CellShape, k: usize) -> usize {
        let [a, b, c] = [0, 1, 2].map(|bit| self.0 >> bit & 1);
        match shape {
            CellShape::Triangle => [a + b, 1 - a + c, 2 - b - c][k],
            _ if c == 1 => [0, 2, 1, 3][k ^ self.0 & 3],
            _ => k ^ self.0,
        }
    }

    /// Says whether the cell's `axis` points against the common frame's normal on a face across it, given |J| > 0.
    pub fn opposes_normal(self, axis: usize) -> bool {
        (self.0.count_ones() as usize + axis) % 2 == 1
    }
}
