//! The rotations that repeat a periodic grid, which an aggregate needs if it reaches across a cut.

use std::array::from_fn;

type Point = [f64; 3];
type Matrix = [[f64; 3]; 3];

/// Where the nodes of a grid of vectors are, and how the grid repeats. The default is a grid that does not.
///
/// A node's unknowns are components at its own position. To an aggregate beyond a cut, the node is its nearest image.
#[derive(Clone, Debug, Default)]
pub struct Tiling {
    /// The position of each node.
    pub(crate) points: Vec<Point>,
    /// The rows of R, and t, of each period x → R x + t and of its inverse.
    pub(crate) maps: Vec<(Matrix, Point)>,
}

fn apply((matrix, shift): &(Matrix, Point), x: Point) -> Point {
    from_fn(|i| shift[i] + (0..3).map(|j| matrix[i][j] * x[j]).sum::<f64>())
}

impl Tiling {
    /// Takes the nodes' positions and the periods.
    pub fn new(points: Vec<Point>, periods: &[(Matrix, Point)]) -> Self {
        let inverse = |&(matrix, shift): &(Matrix, Point)| {
            let transposed = from_fn(|i| matrix.map(|row| row[i]));
            (transposed, apply(&(transposed, [0.0; 3]), shift.map(|x| -x)))
        };
        Self { points, maps: periods.iter().flat_map(|period| [*period, inverse(period)]).collect() }
    }

    /// Returns the rotation and the position of the image of a node that is nearest to `to`, unless that is the node.
    pub(crate) fn image(&self, node: usize, to: impl FnOnce() -> Point) -> Option<(&Matrix, Point)> {
        let (own, to) = (*self.points.get(node)?, to());
        let distance = |x: Point| (0..3).map(|axis| (x[axis] - to[axis]).powi(2)).sum::<f64>();
        let images = self.maps.iter().map(|map| (&map.0, apply(map, own)));
        // A node on the axis is its own image, but for rounding.
        images
            .min_by(|a, b| distance(a.1).total_cmp(&distance(b.1)))
            .filter(|it| distance(it.1) < 0.999 * distance(own))
    }
}
