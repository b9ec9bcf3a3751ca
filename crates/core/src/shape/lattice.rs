//! Equally spaced points of a reference cell, as mesh files and VTK's cells have them.

use super::CellShape;

/// A point of a reference cell, in multiples of one over the order.
pub type LatticePoint = [i32; 3];

#[doc(hidden)]
impl CellShape {
    /// Returns the dimensions of the simplices whose product this is. A pyramid is no such product, and has none.
    pub fn factors(self) -> &'static [usize] {
        match self {
            Self::Point | Self::Pyramid => &[],
            Self::Segment => &[1],
            Self::Triangle => &[2],
            Self::Quadrilateral => &[1, 1],
            Self::Tetrahedron => &[3],
            Self::Hexahedron => &[1, 1, 1],
            Self::Prism => &[2, 1],
        }
    }

    /// Returns the corners, in the order that Gmsh, MFEM and VTK share.
    pub fn corners(self) -> &'static [LatticePoint] {
        const SIMPLEX: &[LatticePoint] = &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]];
        const CUBE: &[LatticePoint] =
            &[[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];
        match self {
            Self::Prism => &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]],
            Self::Pyramid => &CUBE[..5],
            Self::Quadrilateral | Self::Hexahedron => &CUBE[..1 << self.dimension()],
            _ => &SIMPLEX[..=self.dimension()],
        }
    }

    /// Returns the barycentric coordinates of `point` in each factor. Those of one factor sum to `order`.
    pub fn barycentric(self, order: i32, point: LatticePoint) -> impl Iterator<Item = Vec<i32>> {
        self.factors().iter().scan(0, move |axis, &dimension| {
            let along = &point[*axis..][..dimension];
            *axis += dimension;
            Some([&[order - along.iter().sum::<i32>()], along].concat())
        })
    }

    /// Returns how many steps lie between a point and the far end of the cell, along an axis.
    fn steps_left(self, order: i32, point: LatticePoint, axis: usize) -> i32 {
        (0..3).filter(|&by| by == axis || self.collapses(axis, by)).fold(order, |left, by| left - point[by])
    }

    /// Returns the points of the lattice of `order`, with x running fastest.
    pub fn lattice(self, order: i32) -> Vec<LatticePoint> {
        let n = order + 1;
        let points = (0..n.pow(self.dimension() as u32)).map(|i| [i % n, i / n % n, i / (n * n)]);
        points.filter(|&point| (0..2).all(|axis| self.steps_left(order, point, axis) >= 0)).collect()
    }

    /// Returns the dimension of the corner, edge, face or cell that `point` lies inside.
    pub fn depth(self, order: i32, point: LatticePoint) -> usize {
        (0..3).filter(|&axis| point[axis] > 0 && self.steps_left(order, point, axis) > 0).count()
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

    /// Moves the nodes of a smaller cell of the same shape into the interior: one step along each axis.
    pub fn inwards(self, nodes: Vec<LatticePoint>) -> Vec<LatticePoint> {
        nodes.into_iter().map(|node| [0, 1, 2].map(|axis| node[axis] + i32::from(axis < self.dimension()))).collect()
    }

    /// Returns the lattice as files list it: the corners, then what is `inside` each of the
    /// [edges and faces](entity_corners), and inside the cell.
    pub fn nodes_by_entity(
        self,
        order: i32,
        edges_and_faces: &str,
        inside: impl Fn(Self) -> Vec<LatticePoint>,
    ) -> Vec<LatticePoint> {
        if order <= 0 || self == Self::Point {
            return vec![[0; 3]; usize::from(order >= 0)];
        }
        let mut nodes: Vec<_> = self.corners().iter().map(|corner| corner.map(|x| x * order)).collect();
        for entity in entity_corners(edges_and_faces) {
            nodes.extend(inside(Self::of_entity(entity.len())).into_iter().map(|at| self.embed(&entity, order, at)));
        }
        nodes.extend(inside(self));
        nodes
    }

    /// Returns the lattice in the order of VTK's Lagrange cells. VTK has no such pyramid; up to order 2, this one has the
    /// order of its other pyramids.
    pub fn vtk_nodes(self, order: i32) -> Vec<LatticePoint> {
        let edges_and_faces = match self {
            Self::Point | Self::Segment => "",
            Self::Triangle => "01 12 20",
            Self::Quadrilateral => "01 12 32 03",
            Self::Tetrahedron => "01 12 20 03 13 23  013 231 032 021",
            Self::Hexahedron => "01 12 32 03 45 56 76 47 04 15 26 37  0374 1265 0154 3267 0123 4567",
            Self::Prism => "01 12 20 34 45 53 03 14 25  012 345 0143 1254 2035",
            Self::Pyramid => "01 12 23 30 04 14 24 34  0123 014 124 234 304",
        };
        // Inside a simplex lies a smaller one. Everything else runs row by row.
        let inside = |part: Self| match self {
            Self::Triangle | Self::Tetrahedron if part.dimension() > 1 => {
                part.inwards(part.vtk_nodes(order - 1 - part.dimension() as i32))
            }
            _ => part.interior(order),
        };
        self.nodes_by_entity(order, edges_and_faces, inside)
    }
}

/// Reads a list of edges or faces, each a word of corner digits.
pub fn entity_corners(list: &str) -> Vec<Vec<u8>> {
    list.split_whitespace().map(|entity| entity.bytes().map(|digit| digit - b'0').collect()).collect()
}

/// Returns the position of `point` among `points`, which hold it and run with x fastest.
pub fn position(points: &[LatticePoint], [x, y, z]: LatticePoint) -> usize {
    points.partition_point(|point| [point[2], point[1], point[0]] < [z, y, x])
}
