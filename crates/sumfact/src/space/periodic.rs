//! What solvers need to know about the copies of a node on a periodic mesh.

use super::{Space, SparseMap};
use sumfact_algebra::Csr;
use sumfact_core::form::Layout;
use sumfact_core::{Restriction, Result, Scalar};
use sumfact_mesh::vector::{minus, norm};
use sumfact_space::Constraints;

/// One component of a function at a copy of a vertex.
pub(crate) struct PeriodicImage {
    /// The unknown of that component at the vertex.
    pub dof: usize,
    pub position: [f64; 3],
    /// The unknowns that give its value, with their weights.
    pub terms: Vec<(usize, f64)>,
}

/// These are for `h1`.
impl<T: Scalar> Space<T> {
    /// Returns the layout that sums the cells' entries into the diagonal of Cᵀ A C. `shift` chooses which pair of a
    /// vector's components they couple.
    pub(crate) fn products_layout(&self, constraints: &Constraints, of: &Restriction, shift: usize) -> Result<Layout> {
        let products = Csr::from_rows(constraints.rows(), constraints.columns(), |i, row| {
            constraints.product(i, shift).for_each(|(j, weight)| row.add(j, weight));
        });
        SparseMap::new(self.device(), T::PRECISION, products)?.layout(self.device(), T::PRECISION, of)
    }

    /// Returns the corners of cells that see a vertex turned, on a wall, or away from where `positions` has its node. A motion of
    /// the nodes is a rigid motion of the cells only if it takes its own value at each of them.
    pub(crate) fn images(&self, positions: &[[f64; 3]]) -> Vec<PeriodicImage> {
        let (mesh, components, mut images) = (&*self.mesh.inner, self.components(), Vec::new());
        if positions.is_empty() && self.numbering.constraints().is_none() {
            return images;
        }
        let corner_nodes = |batch: usize| {
            let element = self.numbering.element(batch);
            let (shape, nodes) = (element.cell.shape, element.functionals());
            let node =
                |corner| nodes.iter().take_while(|it| norm(minus(it.point, shape.corner_point(corner))) > 1e-9).count();
            Vec::from_iter(shape.cube_corners().iter().map(|&corner| (corner, node(corner))))
        };
        let corners = Vec::from_iter((0..self.domains.len()).map(corner_nodes));
        for cell in 0..mesh.cells() {
            let entries = self.numbering.cell(cell);
            let size = norm(minus(mesh.corner(cell, 0), mesh.corner(cell, (1 << mesh.dimension()) - 1)));
            for &(corner, node) in &corners[self.numbering.batch_of(cell)] {
                let position = mesh.corner(cell, corner);
                let rounding = 1e-3 * size + 100.0 * T::PRECISION.epsilon() * norm(position);
                for &entry in entries.iter().skip(node).step_by(entries.len() / components) {
                    let Some(dof) = self.numbering.unknown(entry) else { continue };
                    let is_away = positions.get(dof / components).is_some_and(|&x| norm(minus(x, position)) > rounding);
                    let is_held = |dof| self.numbering.constraints().is_some_and(|it| it.is_held(dof));
                    if is_away || entry.index() != Some(dof) || is_held(dof) {
                        let terms = self.numbering.combination(entry).filter(|term| !is_held(term.0)).collect();
                        images.push(PeriodicImage { dof, position, terms });
                    }
                }
            }
        }
        images
    }
}
