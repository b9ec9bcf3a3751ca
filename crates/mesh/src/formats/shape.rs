//! The cell shapes of mesh files. Each is a product of simplices: a prism is a triangle times a segment.

/// A point of a reference cell, in multiples of one over the order.
pub type LatticePoint = [i32; 3];

/// The remedy for a mesh with pyramids.
pub const NO_PYRAMIDS: &str = "pyramids are not supported, since they cannot be split into hexahedra; \
                               mesh the part with tetrahedra, prisms or hexahedra only";

/// Every shape, at its discriminant, which is also its geometry number in MFEM.
pub const SHAPES: [CellShape; 7] = {
    use CellShape::*;
    [Point, Segment, Triangle, Quadrilateral, Tetrahedron, Hexahedron, Prism]
};

/// The shape of a cell or a face in a mesh file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellShape {
    Point,
    Segment,
    Triangle,
    Quadrilateral,
    Tetrahedron,
    Hexahedron,
    Prism,
}

impl CellShape {
    /// Returns the dimensions of the simplices whose product this is.
    pub fn factors(self) -> &'static [usize] {
        match self {
            Self::Point => &[],
            Self::Segment => &[1],
            Self::Triangle => &[2],
            Self::Quadrilateral => &[1, 1],
            Self::Tetrahedron => &[3],
            Self::Hexahedron => &[1, 1, 1],
            Self::Prism => &[2, 1],
        }
    }

    /// Returns the corners, in the order that Gmsh and MFEM share.
    pub fn corners(self) -> &'static [LatticePoint] {
        const SIMPLEX: &[LatticePoint] = &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]];
        const CUBE: &[LatticePoint] =
            &[[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];
        match self {
            Self::Prism => &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]],
            Self::Quadrilateral | Self::Hexahedron => &CUBE[..1 << self.dimension()],
            _ => &SIMPLEX[..=self.dimension()],
        }
    }

    /// Returns the shape of an edge or face that has this many corners.
    pub fn of_entity(corners: usize) -> Self {
        [Self::Point, Self::Segment, Self::Triangle, Self::Quadrilateral][corners - 1]
    }

    /// Returns the simplex of a dimension.
    pub fn simplex(dimension: usize) -> Self {
        [Self::Point, Self::Segment, Self::Triangle, Self::Tetrahedron][dimension]
    }

    pub fn dimension(self) -> usize {
        self.factors().iter().sum()
    }

    /// Says whether the shape is usable without splitting.
    pub fn is_tensor(self) -> bool {
        self.factors().len() == self.dimension()
    }

    /// Returns the barycentric coordinates of `point` in each factor. Those of one factor sum to `order`.
    pub fn barycentric(self, order: i32, point: LatticePoint) -> impl Iterator<Item = Vec<i32>> {
        self.factors().iter().scan(0, move |axis, &dimension| {
            let along = &point[*axis..][..dimension];
            *axis += dimension;
            Some([&[order - along.iter().sum::<i32>()], along].concat())
        })
    }

    /// Returns the points of the lattice of `order`, with x running fastest.
    pub fn lattice(self, order: i32) -> Vec<LatticePoint> {
        let n = order + 1;
        let points = (0..n.pow(self.dimension() as u32)).map(|i| [i % n, i / n % n, i / (n * n)]);
        points.filter(|&point| self.barycentric(order, point).all(|weights| weights[0] >= 0)).collect()
    }

    /// Returns the dimension of the corner, edge, face or cell that `point` lies inside.
    pub fn depth(self, order: i32, point: LatticePoint) -> usize {
        self.barycentric(order, point).map(|weights| weights.iter().filter(|&&weight| weight > 0).count() - 1).sum()
    }

    /// Returns the points of the lattice that are not on the boundary, with x running fastest.
    pub fn interior(self, order: i32) -> Vec<LatticePoint> {
        self.lattice(order).into_iter().filter(|&point| self.depth(order, point) == self.dimension()).collect()
    }

    /// Maps a point of an edge or face into the cell. `entity` lists the corners that go round it.
    pub fn embed(self, entity: &[u8], order: i32, [u, v, _]: LatticePoint) -> LatticePoint {
        let corner = |i: usize| self.corners()[usize::from(entity[i % entity.len()])];
        let (origin, next, last) = (corner(0), corner(1), corner(entity.len() - 1));
        [0, 1, 2].map(|axis| order * origin[axis] + u * (next[axis] - origin[axis]) + v * (last[axis] - origin[axis]))
    }

    /// Returns the tensor cells that this shape becomes: one at each corner if it is `split`, or else itself.
    ///
    /// A child has an entry for each factor, from [`simplex_children`].
    pub fn children(self, split: bool) -> Vec<Vec<Vec<u8>>> {
        self.factors().iter().fold(vec![vec![]], |children, &dimension| {
            let pieces = simplex_children(dimension, split).into_iter();
            let extend =
                |piece: Vec<u8>| children.iter().map(move |child| [child.clone(), vec![piece.clone()]].concat());
            pieces.flat_map(extend).collect()
        })
    }

    /// Returns the vertices of a child in lexicographic order, each as the bit set of corners whose centre it is.
    pub fn child_vertices(self, child: &[Vec<u8>]) -> Vec<u8> {
        let holds = |mut vertex: usize, corner: LatticePoint| {
            self.barycentric(1, corner).zip(child).all(|(weights, piece)| {
                let set = piece[vertex % piece.len()];
                vertex /= piece.len();
                members(set).any(|i| weights[i] == 1)
            })
        };
        let set = |vertex| self.corners().iter().rfold(0, |set, &corner| 2 * set + u8::from(holds(vertex, corner)));
        (0..1 << self.dimension()).map(set).collect()
    }
}

/// Returns the cubes that fill a simplex, all with its orientation. Each lists its vertices in lexicographic order, as
/// the bit sets of the simplex's corners whose centres they are.
fn simplex_children(dimension: usize, split: bool) -> Vec<Vec<u8>> {
    if !split {
        return vec![vec![0b01, 0b10]];
    }
    let child = |corner: usize| {
        // The axes lead to the other corners in turn. From an odd corner they are left-handed, so one is reversed.
        let set = |vertex: u8| {
            let others = vertex ^ (corner % 2) as u8;
            let below = others % (1 << corner);
            below | 1 << corner | (others - below) << 1
        };
        (0..1 << dimension).map(set).collect()
    };
    (0..=dimension).map(child).collect()
}

/// Returns the members of a bit set.
pub fn members(set: u8) -> impl Iterator<Item = usize> {
    (0..8).filter(move |i| set >> i & 1 == 1)
}

/// Reads a list of edges or faces, each a word of corner digits.
pub fn entity_corners(list: &str) -> Vec<Vec<u8>> {
    list.split_whitespace().map(|entity| entity.bytes().map(|digit| digit - b'0').collect()).collect()
}

/// Returns the position of `point` among `points`, which hold it and run with x fastest.
pub fn position(points: &[LatticePoint], [x, y, z]: LatticePoint) -> usize {
    points.partition_point(|point| [point[2], point[1], point[0]] < [z, y, x])
}
