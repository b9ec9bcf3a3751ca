//! What a mesh's coordinates stand for: their unit, and whether x is a radius.

use crate::{Face, Mesh};

impl Mesh {
    /// Returns the least and the greatest value of each coordinate among the nodes.
    pub fn extent(&self) -> [[f64; 2]; 3] {
        let mut extent =
            [0, 1, 2].map(|c| if c < self.space_dimension() { [f64::INFINITY, f64::NEG_INFINITY] } else { [0.0; 2] });
        for nodes in (0..self.cells()).map(|cell| self.cell_nodes(cell)) {
            for (range, values) in extent.iter_mut().zip(nodes.chunks(nodes.len() / self.space_dimension())) {
                *range = values.iter().fold(*range, |[low, high], &x| [low.min(x), high.max(x)]);
            }
        }
        extent
    }

    /// Multiplies all coordinates by a positive number.
    pub fn scale(&mut self, factor: f64) {
        let raw = &mut self.raw;
        let marks = raw.marks.iter_mut().flatten().flat_map(|group| &mut group.members);
        let of_marks = marks.flat_map(|mark| mark.nodes.as_flattened_mut());
        let others = raw.level.iter_mut().chain(&mut raw.outer_radius).chain(raw.periodicity.shifts());
        raw.nodes.iter_mut().chain(of_marks).chain(others).for_each(|x| *x *= factor);
    }

    /// Makes a plane mesh stand for the body that it sweeps out around the y axis. `outer_radius` is the largest x, and
    /// nodes within `rounding` of the axis are put on it.
    pub fn revolve(&mut self, outer_radius: f64, rounding: f64) {
        let mut start = 0;
        for cell in 0..self.cells() {
            let len = self.cell_nodes(cell).len();
            self.raw.nodes[start..start + len / 2].iter_mut().filter(|x| x.abs() <= rounding).for_each(|x| *x = 0.0);
            start += len;
        }
        self.raw.outer_radius = Some(outer_radius);
    }

    /// Returns the largest radius of an axisymmetric mesh, and nothing for any other.
    pub fn outer_radius(&self) -> Option<f64> {
        self.raw.outer_radius
    }

    /// Says whether the mesh is axisymmetric, and this radius is zero but for rounding.
    pub fn is_on_axis(&self, x: f64) -> bool {
        self.outer_radius().is_some_and(|radius| x.abs() <= 1e-10 * radius)
    }

    /// Says whether a face lies on the axis, where the body has no boundary.
    pub fn is_axis(&self, face: Face) -> bool {
        self.outer_radius().is_some() && {
            let nodes = self.face_nodes(face);
            nodes[..nodes.len() / 2].iter().all(|&x| self.is_on_axis(x))
        }
    }
}
