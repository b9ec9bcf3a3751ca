//! VTK's Lagrange curves, quadrilaterals and hexahedra.

use sumfact_core::line::Line;

/// Returns VTK's number for the cell of a dimension.
pub fn cell_type(dimension: usize) -> u8 {
    [68, 70, 72][dimension - 1]
}

/// Returns the equally spaced points of an order.
pub fn line(order: usize) -> Line {
    let points = (0..=order).map(|i| i as f64 / order as f64).collect();
    Line { points, weights: vec![1.0 / (order + 1) as f64; order + 1] }
}

/// Lists the points of a cell, numbered with x fastest, in VTK's order: corners, edges, faces and the interior.
pub fn nodes(dimension: usize, order: usize) -> Vec<usize> {
    let side = order + 1;
    let mut nodes: Vec<_> = (0..side.pow(dimension as u32)).collect();
    // The sort is stable, so that x stays fastest within each edge and face.
    nodes.sort_by_key(|node| {
        let index = [node % side, node / side % side, node / side / side];
        let ([x, y, z], inside) = (index.map(|i| usize::from(i == order)), index.map(|i| i % order != 0));
        let corner = [[0, 3], [1, 2]][x][y];
        match inside {
            [false, false, false] => (0, 4 * z + corner),
            [true, false, false] => (1, 4 * z + 2 * y),
            [false, true, false] => (1, 4 * z + 3 - 2 * x),
            [false, false, true] => (1, 8 + corner),
            [false, true, true] => (2, x),
            [true, false, true] => (2, 2 + y),
            [true, true, false] => (2, 4 + z),
            [true, true, true] => (3, 0),
        }
    });
    nodes
}
