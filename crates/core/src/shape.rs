//! The shapes of cells.
//!
//! A reference cell has corners at the origin and at the unit vectors. It is also the image of the unit cube, some of
//! whose sides collapse to an edge or a corner:
//!
//! | shape | the point (a, b, c) of the cube goes to |
//! |---|---|
//! | triangle, prism | (a (1 − b), b, c) |
//! | tetrahedron | (a (1 − b)(1 − c), b (1 − c), c) |
//! | pyramid | (a (1 − c), b (1 − c), c) |
//!
//! So the cube's numbers serve every shape. A *corner* has a bit for each axis. *Side* 2 · axis is at the low end of
//! that axis, and the next at its high end. *Entity* Σ digit(axis) · 3^axis is at the low end of each axis whose digit
//! is 0, at the high end where it is 2, and extends along the axes where it is 1.

mod lattice;

pub use lattice::{LatticePoint, entity_corners, position};

/// A point of a reference cell or a direction in it, padded with zeros.
pub type Point = [f64; 3];

/// The shape of a cell or a face.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CellShape {
    /// The face of a segment.
    Point,
    /// A line with two ends.
    Segment,
    /// Three corners in the plane.
    Triangle,
    /// Four corners in the plane.
    Quadrilateral,
    /// Four corners in space.
    Tetrahedron,
    /// The image of a cube.
    Hexahedron,
    /// Two triangles that are joined by three quadrilaterals, also called a wedge.
    Prism,
    /// A quadrilateral that is joined to an apex by four triangles.
    Pyramid,
}

/// Every shape, at its discriminant, which is also its geometry number in MFEM.
pub const SHAPES: [CellShape; 8] = {
    use CellShape::*;
    [Point, Segment, Triangle, Quadrilateral, Tetrahedron, Hexahedron, Prism, Pyramid]
};

impl std::fmt::Display for CellShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl CellShape {
    /// Returns the dimension.
    pub fn dimension(self) -> usize {
        [0, 1, 2, 2, 3, 3, 3, 3][self as usize]
    }
}

#[doc(hidden)]
impl CellShape {
    /// Returns the point, segment, quadrilateral or hexahedron.
    pub fn tensor(dimension: usize) -> Self {
        [Self::Point, Self::Segment, Self::Quadrilateral, Self::Hexahedron][dimension]
    }

    /// Returns the simplex of a dimension.
    pub fn simplex(dimension: usize) -> Self {
        [Self::Point, Self::Segment, Self::Triangle, Self::Tetrahedron][dimension]
    }

    /// Returns the shape of an edge or face that has this many corners.
    pub fn of_entity(corners: usize) -> Self {
        [Self::Point, Self::Segment, Self::Triangle, Self::Quadrilateral][corners - 1]
    }

    /// Says whether the shape is a product of segments, so that nothing of the cube collapses.
    pub fn is_tensor(self) -> bool {
        matches!(self, Self::Point | Self::Segment | Self::Quadrilateral | Self::Hexahedron)
    }

    /// Returns the name of several cells.
    pub fn plural(self) -> String {
        format!("{self}s").replace("hedrons", "hedra")
    }

    /// Returns the measure of the reference cell.
    pub fn measure(self) -> f64 {
        1.0 / [1.0, 1.0, 2.0, 1.0, 6.0, 1.0, 2.0, 3.0][self as usize]
    }

    /// Says whether the cube shrinks to nothing along `axis` at the high end of the axis `by`.
    pub fn collapses(self, axis: usize, by: usize) -> bool {
        match self {
            Self::Triangle | Self::Prism => (axis, by) == (0, 1),
            Self::Tetrahedron => axis < by,
            Self::Pyramid => axis < 2 && by == 2,
            _ => false,
        }
    }

    /// Returns the length of the reference cell along an axis, through a point.
    fn width(self, axis: usize, point: Point) -> f64 {
        (0..3).filter(|&by| self.collapses(axis, by)).fold(1.0, |width, by| width - point[by])
    }

    /// Maps a point of the cube to the reference cell.
    pub fn from_cube(self, mut point: Point) -> Point {
        (0..3).rev().for_each(|axis| point[axis] *= self.width(axis, point));
        point
    }

    /// Maps a point of the reference cell to the cube. A coordinate that has collapsed there is zero.
    pub fn to_cube(self, point: Point) -> Point {
        [0, 1, 2].map(|axis| Some(self.width(axis, point)).filter(|w| w.abs() > 1e-13).map_or(0.0, |w| point[axis] / w))
    }

    /// Returns the corners of the cube that stay different, ascending. They are the [lattice](Self::lattice) of order 1.
    pub fn cube_corners(self) -> &'static [usize] {
        match self {
            Self::Triangle => &[0, 1, 2],
            Self::Tetrahedron => &[0, 1, 2, 4],
            Self::Prism => &[0, 1, 2, 4, 5, 6],
            Self::Pyramid => &[0, 1, 2, 3, 4],
            _ => &[0, 1, 2, 3, 4, 5, 6, 7][..1 << self.dimension()],
        }
    }

    /// Returns the place among [`cube_corners`](Self::cube_corners) of the one that a corner of the cube falls on.
    #[inline]
    pub fn corner_place(self, corner: usize) -> usize {
        match self {
            Self::Triangle | Self::Prism => [0, 1, 2, 2, 3, 4, 5, 5][corner],
            Self::Tetrahedron => [0, 1, 2, 2, 3, 3, 3, 3][corner],
            Self::Pyramid => corner.min(4),
            _ => corner,
        }
    }

    /// Returns where a corner of the cube lies in the reference cell.
    pub fn corner_point(self, corner: usize) -> Point {
        self.from_cube([0, 1, 2].map(|axis| (corner >> axis & 1) as f64))
    }

    /// Returns the weight of each of the [`cube_corners`](Self::cube_corners) in a straight cell's map at a point.
    pub fn corner_weights(self, point: Point) -> [f64; 8] {
        let (at, d, mut weights) = (self.to_cube(point), self.dimension(), [0.0; 8]);
        for corner in 0..1 << d {
            let factor = |axis: usize| if corner >> axis & 1 == 1 { at[axis] } else { 1.0 - at[axis] };
            weights[self.corner_place(corner)] += (0..d).map(factor).product::<f64>();
        }
        weights
    }

    /// Returns the least number among the entities of the cube that fall on the same one as that with this `number`.
    pub fn entity(self, number: usize) -> usize {
        let digits = digits(number);
        let is_kept = |&axis: &usize| !(0..3).any(|by| digits[by] == 2 && self.collapses(axis, by));
        (0..3).filter(is_kept).map(|axis| digits[axis] * [1, 3, 9][axis]).sum()
    }

    /// Returns the number of the corner, edge, face or interior that a point of the reference cell lies inside.
    pub fn entity_at(self, point: Point) -> usize {
        let digit = |x: f64| usize::from(x > 1e-9) + usize::from(x > 1.0 - 1e-9);
        self.entity(self.to_cube(point).into_iter().rfold(0, |number, x| 3 * number + digit(x)))
    }

    /// Returns the number of the entity on a side, unless that side collapses.
    pub fn side(self, side: usize) -> Option<usize> {
        let step = [1, 3, 9][side / 2];
        let number = [0, 1, 4, 13][self.dimension()] - step + side % 2 * 2 * step;
        (self.entity(number) == number).then_some(number)
    }

    /// Returns the first corner of an entity that does not collapse, and its edges from there along each of its axes.
    pub fn frame(self, number: usize) -> (Point, Vec<Point>) {
        let digits = digits(number);
        let first = (0..3).map(|axis| (digits[axis] / 2) << axis).sum();
        let origin = self.corner_point(first);
        let edge = |axis: usize| combine([(1.0, self.corner_point(first | 1 << axis)), (-1.0, origin)]);
        (origin, (0..3).filter(|&axis| digits[axis] == 1).map(edge).collect())
    }

    /// Maps a point of an entity's own reference cell into this one.
    pub fn on_entity(self, number: usize, point: Point) -> Point {
        let (origin, edges) = self.frame(number);
        combine(point.into_iter().zip(edges).chain([(1.0, origin)]))
    }

    /// Returns the normal of a side that points along the cube's axis, and so outwards at its high end. Its length is
    /// the side's measure over that of the side's own reference cell.
    pub fn normal(self, side: usize) -> Point {
        let edges = self.side(side).map_or(Vec::new(), |number| self.frame(number).1);
        let [u, v] = [0, 1].map(|k| edges.get(k).copied().unwrap_or([0.0, f64::from(k == 0), f64::from(k == 1)]));
        let sign = if side / 2 == 1 { -1.0 } else { 1.0 };
        [(1, 2), (2, 0), (0, 1)].map(|(i, j)| sign * (u[i] * v[j] - u[j] * v[i]))
    }
}

fn digits(entity: usize) -> [usize; 3] {
    [entity % 3, entity / 3 % 3, entity / 9]
}

/// Returns the sum of some points, each times its factor.
pub fn combine(terms: impl IntoIterator<Item = (f64, Point)>) -> Point {
    terms.into_iter().fold([0.0; 3], |sum, (factor, point)| [0, 1, 2].map(|c| sum[c] + factor * point[c]))
}

/// A shape, with what else its neighbours must agree on.
///
/// Nédélec's unknowns inside a triangle cannot be chosen alike for all of its corners, but they can for two. So each
/// triangular face has one *marked* corner, which is the same for the cells on both sides. A tetrahedron can always be
/// numbered so that it is each face's first corner. So can the bottom of a prism, but then not always its top.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReferenceCell {
    /// The shape.
    pub shape: CellShape,
    /// The marked corner, from 0 to 2, of the top of a prism, or of a triangle that is such a top.
    pub twist: u8,
}

impl From<CellShape> for ReferenceCell {
    fn from(shape: CellShape) -> Self {
        Self { shape, twist: 0 }
    }
}

impl ReferenceCell {
    /// Returns the reference cell of a side that does not collapse. Its axes are the other axes, ascending.
    pub fn face(self, side: usize) -> Self {
        let ([u, v], d) = ([[1, 2], [0, 2], [0, 1]][side / 2], self.shape.dimension());
        let shape = if self.shape.collapses(u, v) { CellShape::simplex(d - 1) } else { CellShape::tensor(d - 1) };
        Self { shape, twist: if side == 5 { self.twist } else { 0 } }
    }
}
