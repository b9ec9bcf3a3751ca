//! VTK's Lagrange cells.

use crate::lower::Points;
use crate::space::Domain;
use sumfact_core::line::Line;
use sumfact_core::shape::{CellShape, position};

/// Returns the shape that a cell is drawn as. VTK has no Lagrange pyramid, and a hexahedron whose top collapses holds all
/// of a pyramid's functions.
fn drawn(shape: CellShape) -> CellShape {
    if shape == CellShape::Pyramid { CellShape::Hexahedron } else { shape }
}

/// Returns VTK's number for the cell.
pub fn cell_type(shape: CellShape) -> u8 {
    67 + drawn(shape) as u8
}

/// Returns the equally spaced points of an order in the cells of a domain, with x fastest.
pub fn points(domain: &Domain, order: usize) -> Points {
    let (shape, place) = (drawn(domain.cell.shape), |i: i32| f64::from(i) / order as f64);
    if shape.is_tensor() {
        return Points::of(
            domain,
            &Line { points: (0..=order as i32).map(place).collect(), weights: vec![1.0; order + 1] },
        );
    }
    Points::listed(shape.lattice(order as i32).into_iter().map(|point| point.map(place)).collect())
}

/// Lists those points in the order of a VTK file of version 1.0. It has a hexahedron's last two edges exchanged, which
/// VTK's readers undo.
pub fn nodes(shape: CellShape, order: usize) -> Vec<usize> {
    let lattice = drawn(shape).lattice(order as i32);
    let mut nodes = drawn(shape).vtk_nodes(order as i32);
    if drawn(shape) == CellShape::Hexahedron {
        nodes[8 + 10 * (order - 1)..][..2 * (order - 1)].rotate_left(order - 1);
    }
    nodes.into_iter().map(|node| position(&lattice, node)).collect()
}
