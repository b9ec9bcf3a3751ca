//! Cuts the cubes of a grid into cells of other shapes, which meet face to face.

use crate::outline::{Corner, lattice};
use fastrand::Rng;
use sumfact::CellShape::{self, *};

/// What the squares or cubes of a case's grid are cut into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// Two triangles, or six tetrahedra.
    Simplices,
    /// Two prisms.
    Prisms,
    /// Three pyramids.
    Pyramids,
    /// Triangles or prisms in every other column, between whole cubes.
    Columns,
    /// Prisms in the lowest layer, and tetrahedra above.
    Layers,
    /// Columns in the lowest layer. Above it are tetrahedra, with a pyramid on each whole cube.
    Everything,
}

impl Cut {
    /// Every cut.
    pub const ALL: [Self; 6] =
        [Self::Simplices, Self::Prisms, Self::Pyramids, Self::Columns, Self::Layers, Self::Everything];

    /// Returns the shapes that can occur in a dimension: none if the cut does not exist there.
    pub fn shapes(self, dimension: usize) -> &'static [CellShape] {
        match (self, dimension) {
            (Self::Simplices, 2) => &[Triangle],
            (Self::Columns, 2) => &[Triangle, Quadrilateral],
            (_, ..=2) => &[],
            (Self::Simplices, _) => &[Tetrahedron],
            (Self::Prisms, _) => &[Prism],
            (Self::Pyramids, _) => &[Pyramid],
            (Self::Columns, _) => &[Prism, Hexahedron],
            (Self::Layers, _) => &[Tetrahedron, Prism],
            (Self::Everything, _) => &[Tetrahedron, Pyramid, Prism, Hexahedron],
        }
    }

    /// Returns the cells of the cube at a place in the grid, each turned or mirrored at random.
    pub(super) fn pieces(self, dimension: usize, place: [usize; 3], rng: &mut Rng) -> Vec<Piece> {
        let cube = lattice([Quadrilateral, Hexahedron][dimension - 2], 1);
        let part = |shape, has: &dyn Fn(&Corner) -> bool| (shape, Vec::from_iter(cube.iter().copied().filter(has)));
        let halves = |shape| vec![part(shape, &|x| x[0] >= x[1]), part(shape, &|x| x[0] <= x[1])];
        // The pyramid on the low side of an axis has the coordinate along it as its least.
        let pyramid = |a: usize| part(Pyramid, &|x| x[a] == 0 || *x == [1; 3]);
        let tetrahedra = |a: usize| {
            [[1, 2], [2, 1]]
                .map(|[b, c]| part(Tetrahedron, &|x| x[a] <= x[(a + b) % 3] && x[(a + b) % 3] <= x[(a + c) % 3]))
        };
        let is_whole = (place[0] + place[1]) % 2 == 1;
        let parts = match (self, dimension, place[2]) {
            (Self::Columns, 2, _) if is_whole => vec![(Quadrilateral, cube.clone())],
            (_, 2, _) => halves(Triangle),
            (Self::Columns, ..) | (Self::Everything, _, 0) if is_whole => vec![(Hexahedron, cube.clone())],
            (Self::Prisms | Self::Columns, ..) | (Self::Layers | Self::Everything, _, 0) => halves(Prism),
            (Self::Pyramids, ..) => (0..3).map(pyramid).collect(),
            (Self::Everything, _, 1) if is_whole => (0..2).flat_map(tetrahedra).chain([pyramid(2)]).collect(),
            _ => (0..3).flat_map(tetrahedra).collect(),
        };
        // Pyramids leave three sides of their cube whole, so each cube mirrors its neighbours.
        let mirror =
            |x: Corner| [0, 1, 2].map(|i| if self == Self::Pyramids && place[i] % 2 == 1 { 1 - x[i] } else { x[i] });
        let piece =
            |(shape, corners): (_, Vec<_>)| Piece::new(shape, &Vec::from_iter(corners.into_iter().map(mirror)), rng);
        parts.into_iter().map(piece).collect()
    }
}

/// A cell inside the unit cube: an affine image of its reference cell.
pub(super) struct Piece {
    pub shape: CellShape,
    /// The images of the origin and of the unit vectors.
    frame: [Corner; 4],
}

impl Piece {
    /// Draws frames until one takes the reference cell's corners to these.
    fn new(shape: CellShape, corners: &[Corner], rng: &mut Rng) -> Self {
        loop {
            let piece = Self { shape, frame: [(); 4].map(|()| corners[rng.usize(..corners.len())]) };
            let images = Vec::from_iter(lattice(shape, 1).into_iter().map(|corner| piece.place(corner, 1)));
            if corners.iter().all(|corner| images.contains(corner)) {
                return piece;
            }
        }
    }

    /// Takes a point of the reference cell's lattice of an order to that of the cube.
    pub fn place(&self, point: Corner, order: i32) -> Corner {
        let [origin, ends @ ..] = self.frame;
        [0, 1, 2].map(|i| (0..3).fold(order * origin[i], |sum, axis| sum + point[axis] * (ends[axis][i] - origin[i])))
    }
}
