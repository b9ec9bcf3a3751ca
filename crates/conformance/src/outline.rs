//! The corners and the faces of the reference cells.

use sumfact::CellShape::{self, *};

pub type Corner = [i32; 3];

/// Says whether a point of the lattice of an order lies in the cell.
fn holds(shape: CellShape, order: i32, [x, y, z]: Corner) -> bool {
    match shape {
        Triangle | Prism => x + y <= order,
        Tetrahedron => x + y + z <= order,
        Pyramid => x.max(y) + z <= order,
        _ => true,
    }
}

/// Returns the points of the cell whose coordinates are multiples of one over the order, with x running fastest.
pub fn lattice(shape: CellShape, order: i32) -> Vec<Corner> {
    let n = order + 1;
    let cube = (0..n.pow(shape.dimension() as u32)).map(|k| [k % n, k / n % n, k / n / n]);
    cube.filter(|&point| holds(shape, order, point)).collect()
}

/// Returns the corners of each face. The second and the third are neighbours of the first.
pub fn faces(shape: CellShape) -> Vec<Vec<Corner>> {
    let (d, corners) = (shape.dimension(), lattice(shape, 1));
    // Every face lies in one of the planes n·x = level.
    let upright = (0..2 * d).map(|side| ([0, 1, 2].map(|axis| i32::from(axis == side / 2)), side as i32 % 2));
    let slanted: &[Corner] = match shape {
        Triangle | Prism => &[[1, 1, 0]],
        Tetrahedron => &[[1, 1, 1]],
        Pyramid => &[[1, 0, 1], [0, 1, 1]],
        _ => &[],
    };
    let on_plane = |(n, level): (Corner, i32)| {
        Vec::from_iter(corners.iter().copied().filter(|x| n[0] * x[0] + n[1] * x[1] + n[2] * x[2] == level))
    };
    upright.chain(slanted.iter().map(|&n| (n, 1))).map(on_plane).filter(|face| face.len() >= d).collect()
}
