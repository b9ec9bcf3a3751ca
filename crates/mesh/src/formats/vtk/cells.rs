//! VTK's cell types and the order of their points.

use super::{DEGREES, Grid};
use crate::MAX_GEOMETRY_ORDER;
use crate::formats::conversion::{CellKind, NodeFamily};
use crate::formats::layout::{FROM_GMSH, Layout, NodeWords};
use crate::formats::shape::SHAPES;
use crate::geometry::{dot, minus};
use std::collections::BTreeMap;
use std::rc::Rc;
use sumfact_core::{Result, ensure, error};

/// The highest order of Lagrange triangles, tetrahedra and wedges, whose conversion inverts a dense matrix.
const MAX_SIMPLEX_ORDER: usize = 10;

/// The types that have a fixed number of points.
const FIXED: [(u8, NodeWords); 27] = [
    (1, (0, "0")),
    (3, (1, "0 1")),
    (5, (2, "0 1 2")),
    (7, (2, "0 1 2")),
    (7, (2, "0 1 2 3")),
    (8, (2, "0 1 3 2")),
    (9, (2, "0 1 2 3")),
    (10, (3, "0 1 2 3")),
    (11, (3, "0 1 3 2 4 5 7 6")),
    (12, (3, "0 1 2 3 4 5 6 7")),
    (13, (3, "0 1 2 3 4 5")),
    (14, (3, "0 1 2 3 4")),
    // Gmsh gives quadratic pyramids the type of straight ones, and its own order.
    (14, (3, "01 03 04 12 14 23 24 34")),
    (14, FROM_GMSH[1]),
    (21, (1, "01")),
    (22, (2, "01 12 20")),
    (23, (2, "01 12 23 30")),
    (24, (3, "01 12 20 03 13 23")),
    (25, (3, "01 12 23 30 45 56 67 74 04 15 26 37")),
    (26, (3, "01 12 20 34 45 53 03 14 25")),
    (27, (3, "01 12 23 30 04 14 24 34")),
    (28, (2, "01 12 23 30 0123")),
    (29, (3, "01 12 23 30 45 56 67 74 04 15 26 37 0374 1265 0154 2376 0123 4567 01234567")),
    (30, (2, "01 23")),
    (31, (3, "01 12 20 34 45 53")),
    (32, (3, "01 12 20 34 45 53 03 14 25 0143 1254 2035")),
    (34, (2, "01 12 20 -")),
];

/// VTK's number for a Lagrange cell is this plus that of its shape.
pub(super) const LAGRANGE: u8 = 67;

/// The layout of each type and number of points that was met.
#[derive(Default)]
pub(super) struct CellTypes(BTreeMap<(u8, usize), Rc<Layout>>);

impl CellTypes {
    fn get(&mut self, number: u8, points: usize) -> Option<Rc<Layout>> {
        if let Some(known) = self.0.get(&(number, points)) {
            return Some(known.clone());
        }
        let mut fixed = FIXED.iter().filter(|row| row.0 == number).filter_map(|row| Layout::of_words(row.1));
        let layout = fixed.find(|layout| layout.places.len() == points).or_else(|| {
            // The cubic line is a Lagrange curve.
            let number = if number == 35 { LAGRANGE + 1 } else { number };
            let shape = SHAPES[1..7].iter().copied().find(|&shape| LAGRANGE + shape as u8 == number)?;
            let highest = if shape.is_tensor() { MAX_GEOMETRY_ORDER } else { MAX_SIMPLEX_ORDER };
            let order = (1..=highest as i32).find(|&order| shape.lattice(order).len() >= points)?;
            let kind = CellKind { shape, order: order as u8, basis: NodeFamily::Uniform, serendipity: false };
            Some(Layout::new(kind, shape.vtk_nodes(order).into_iter().map(Some)))
                .filter(|it| it.lattice.len() == points)
        });
        Some(self.0.entry((number, points)).or_insert(Rc::new(layout?)).clone())
    }
}

impl Grid {
    /// Puts the points of a cell in `nodes`, and returns their layout. A strip or a chain is several cells of that layout,
    /// each of which starts the returned number of points after the last.
    pub(super) fn cell(&self, cell: usize, types: &mut CellTypes, nodes: &mut Vec<u32>) -> Result<(Rc<Layout>, usize)> {
        let start = if cell == 0 { 0 } else { self.ends[cell - 1] as usize };
        nodes.clear();
        nodes.extend(self.connectivity[start..self.ends[cell] as usize].iter().map(|&point| point as u32));
        let (number, count) = (self.types[cell] as u8, nodes.len());
        let (layout, step) = match number {
            0 | 2 => (types.get(1, 1), 1),
            4 => (types.get(3, 2), 1),
            6 => (types.get(5, 3), 1),
            _ => (types.get(number, count), count),
        };
        let layout = layout.ok_or_else(|| {
            error!(
                Mesh,
                "cell {cell} has VTK's type {number} with {count} points, which is not supported; use linear, quadratic \
                 or Lagrange cells, or in ParaView apply Tetrahedralize or Triangulate"
            )
        })?;
        let order = usize::from(layout.kind.order);
        if number > LAGRANGE {
            let degrees = self.array(DEGREES).map(|degrees| &degrees[3 * cell..][..layout.dimension]);
            let is_even = degrees.filter(|_| layout.corners.len() > layout.dimension + 1);
            let is_even = is_even.is_none_or(|degrees| degrees.iter().all(|&degree| degree == order as f64));
            ensure!(is_even, Mesh, "cell {cell} has different orders along its axes; save it with one order");
        }
        if number == 72 && order > 1 {
            // VTK 9 exchanged the last two edges. Programs that copy cells change a file's version but not their order,
            // so the positions tell which is which.
            let (first, length) = (8 + 10 * (order - 1), order - 1);
            let at = |place: usize| [0, 1, 2].map(|axis| self.points[3 * nodes[place] as usize + axis]);
            let across = minus(at(first), at(first + length));
            if dot(across, minus(at(2), at(3))) + dot(across, minus(at(6), at(7))) / (length as f64) < 0.0 {
                nodes[first..first + 2 * length].rotate_left(length);
            }
        }
        Ok((layout, step))
    }
}
