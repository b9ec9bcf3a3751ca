//! An element's basis at any one point of the reference cell, on the host.

use super::{Element, Family, Nodes};
use crate::line::MAX_POINTS;
use std::sync::LazyLock;

impl Element {
    /// Calls `visit(unknown, component, [value, ∂x, ∂y, ∂z])` for each component of each basis function that is not
    /// always zero. The derivatives are by the reference coordinates.
    pub fn visit_basis(&self, at: [f64; 3], mut visit: impl FnMut(usize, usize, [f64; 4])) {
        if !self.is_tensor() {
            return self.visit_dense_basis(at, visit);
        }
        let (mut lines, mut unknown) = ([[[0.0; 2]; MAX_POINTS]; 3], 0);
        for component in 0..self.components {
            if component == 0 || matches!(self.family, Family::Hcurl | Family::Hdiv) {
                (0..3).for_each(|axis| lagrange(positions(self.nodes(component, axis)), at[axis], &mut lines[axis]));
            }
            let [nx, ny, nz] = self.shape(component);
            for [z, dz] in &lines[2][..nz] {
                for [y, dy] in &lines[1][..ny] {
                    for [x, dx] in &lines[0][..nx] {
                        visit(unknown, component, [x * (y * z), dx * (y * z), x * (dy * z), x * (y * dz)]);
                        unknown += 1;
                    }
                }
            }
        }
    }

    /// Returns the reference coordinates of each unknown's node, which are zero beyond the dimension.
    pub fn node_positions(&self) -> Vec<[f64; 3]> {
        let copies = if self.is_scalar() { self.components } else { 1 };
        Vec::from_iter(self.functionals().iter().map(|it| it.point)).repeat(copies)
    }
}

fn positions(nodes: Nodes) -> &'static [f64] {
    static ALL: LazyLock<Vec<[Vec<f64>; 2]>> =
        LazyLock::new(|| (1..=MAX_POINTS).map(|n| [Nodes::Closed(n).points(), Nodes::Open(n).points()]).collect());
    &ALL[nodes.count() - 1][usize::from(matches!(nodes, Nodes::Open(_)))]
}

/// Writes the value and the derivative at `x` of each Lagrange polynomial on `nodes`.
fn lagrange(nodes: &[f64], x: f64, results: &mut [[f64; 2]]) {
    for (own, result) in nodes.iter().zip(results) {
        *result = nodes.iter().filter(|other| *other != own).fold([1.0, 0.0], |[value, slope], other| {
            [value * (x - other) / (own - other), (slope * (x - other) + value) / (own - other)]
        });
    }
}
