//! Numbers the corners of tetrahedra and prisms so that neighbours agree on the [marked corner](ReferenceCell) of each
//! triangular face.
//!
//! That is the face's least corner at the time when the cell is made, and from then on the cell's numbering tells it.
//! A tetrahedron is turned to start with its two least corners, and a prism with the least of its bottom.

use crate::geometry::{Vec3, dot};
use crate::resampling::Resampler;
use crate::{RawMesh, periodic};
use std::collections::HashMap;
use sumfact_core::shape::{CellShape, ReferenceCell};

/// No grid has two points at the same height along this direction.
pub(crate) const UP: Vec3 = [0.319_438_282_5, 0.546_818_160_7, 0.773_923_957_3];

/// For each corner of a turned cell, the place that it had among the shape's corners.
pub(crate) type Turn = [u8; 8];

const NO_TURN: Turn = [0, 1, 2, 3, 4, 5, 6, 7];

/// Returns how to turn a cell, and what it is then. Its corners are ordered by their `vertex`, and then by height.
pub(crate) fn turn(
    shape: CellShape,
    vertex: impl Fn(usize) -> u32,
    position: impl Fn(usize) -> Vec3,
) -> (Turn, ReferenceCell) {
    let height = |place: u8| dot(UP, position(place.into()));
    let least = |places: &[u8]| {
        let order =
            |a: u8, b: u8| vertex(a.into()).cmp(&vertex(b.into())).then_with(|| height(a).total_cmp(&height(b)));
        (0..places.len()).min_by(|&i, &j| order(places[i], places[j])).unwrap_or(0)
    };
    let (mut turn, mut twist) = (NO_TURN, 0);
    if shape == CellShape::Tetrahedron {
        // Two swaps, and then a rotation about the first corner, keep the orientation.
        let first = least(&turn[..4]) as u8;
        turn[..4].iter_mut().for_each(|place| *place ^= first);
        let second = least(&turn[1..4]);
        turn[1..4].rotate_left(second);
    } else if shape == CellShape::Prism {
        let first = least(&turn[..3]);
        turn[..6].chunks_mut(3).for_each(|end| end.rotate_left(first));
        twist = least(&turn[3..6]) as u8;
    }
    (turn, ReferenceCell { shape, twist })
}

impl RawMesh {
    /// Turns the cells, and says whether there are any that can need it.
    pub(crate) fn align(&mut self) -> bool {
        if self.dimension < 3 || self.reference_cells.is_empty() {
            return false;
        }
        let count = self.vertices.iter().max().map_or(0, |&last| last as usize + 1);
        let (class, size) = (periodic::classes(&self.periodicity.periods, count), self.cell_size());
        let (mut resampler, mut known, mut buffers) = (Resampler::new(self.order), HashMap::new(), Default::default());
        for cell in 0..self.tags.len() {
            let (shape, old): (_, [u32; 8]) = (self.shape(cell), std::array::from_fn(|k| self.cell_vertices(cell)[k]));
            let corners = shape.cube_corners();
            let position = |place: usize| self.position(cell, self.corner_node(corners[place]));
            let (turn, turned) = turn(shape, |place| class[old[corners[place]] as usize], position);
            self.reference_cells[cell] = turned;
            if turn != NO_TURN {
                let corner = |place: usize| corners[usize::from(turn[place])];
                let points = || Vec::from_iter((0..corners.len()).map(|place| shape.corner_point(corner(place))));
                let how = known.entry((shape, turn)).or_insert_with(|| resampler.prepare([shape; 2], &points()));
                let nodes = resampler.resample(how, self.cell_nodes(cell), &mut buffers);
                self.nodes[cell * size..][..size].copy_from_slice(nodes);
                (0..8).for_each(|k| self.vertices[8 * cell + k] = old[corner(shape.corner_place(k))]);
            }
        }
        true
    }
}
