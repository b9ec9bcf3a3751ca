//! What solvers need to know about the copies of a node on a periodic mesh.

use super::Space;
use crate::pass::{ConstraintMap, Pass};
use crate::{Coefficient, Vector};
use sumfact_algebra::Csr;
use sumfact_core::expr::Graph;
use sumfact_core::form::Layout;
use sumfact_core::{Restriction, Result, Scalar};
use sumfact_mesh::vector::{minus, norm};
use sumfact_runtime::Reduce;
use sumfact_space::Constraints;

/// One component of a function at a copy of a vertex.
pub(crate) struct Image {
    /// The unknown of that component at the vertex.
    pub dof: usize,
    pub position: [f64; 3],
    /// The unknowns that give its value, with their weights.
    pub terms: Vec<(usize, f64)>,
}

/// These are for `h1`.
impl<T: Scalar> Space<T> {
    /// Returns the unknowns that the space itself holds at zero, ascending.
    pub(crate) fn pinned(&self) -> Vec<u32> {
        let mut pinned: Vec<_> =
            self.numbering.constraints().iter().flat_map(|c| c.pinned()).map(|k| k as u32).collect();
        pinned.sort_unstable();
        pinned.dedup();
        pinned
    }

    /// Returns the position of each node, where its components are stored, if there is one for each dimension.
    pub(crate) fn node_positions(&self) -> Result<Vec<[f64; 3]>> {
        let d = self.components();
        // Far from the origin, `f32` can hold only the offsets from a point near the mesh.
        let near = if self.domain.exact.is_some() { self.mesh.inner.corner(0, 0) } else { [f64::INFINITY; 3] };
        let near = self.halo().ranks.reduce(near, Reduce::Min)?.map(|x| if x.is_finite() { x } else { 0.0 });
        let constants = [("a", near[0]), ("b", near[1]), ("c", near[2])];
        let position = Coefficient::parse(&["x - a", "y - b", "z - c"][..d].join(","), &constants)?;
        let (positions, _) = self.interpolant_through(&self.numbering.node_owners()?, &position)?;
        let point = |x: &[T]| [0, 1, 2].map(|axis| x.get(axis).map_or(0.0, |&x| near[axis] + x.into()));
        Ok(positions.read()?.chunks(d).map(point).collect())
    }

    /// Returns the weight of each unknown in the L2 inner product, if the mass matrix is lumped.
    pub(crate) fn lumped_mass(&self) -> Result<Vector<T>> {
        let ones = vec!["1"; self.components()].join(",").parse::<Coefficient>()?;
        let (ones, graph) = (ones.on_cells(&self.mesh.inner, "the source")?, Graph::default());
        let pass = Pass::new(&graph, &self.domain, &self.quadrature.line());
        let mut test = self.jet(&pass);
        if let Some(constraints) = self.numbering.active_constraints() {
            test.port.layout = self.products_layout(constraints, self.numbering.restriction(), 0)?;
        }
        self.load(pass, &ones, &test.port, &test.value).map(|pair| pair.0)
    }

    /// Returns the layout of a restriction under the [products](Constraints::product) of the rows of C.
    pub(crate) fn products_layout(&self, constraints: &Constraints, of: &Restriction, shift: usize) -> Result<Layout> {
        let products = Csr::from_rows(constraints.rows(), constraints.columns(), |i, row| {
            constraints.product(i, shift).for_each(|(j, weight)| row.add(j, weight));
        });
        ConstraintMap::new(self.device(), T::PRECISION, products)?.layout(self.device(), T::PRECISION, of)
    }

    /// Returns the corners of cells that see a vertex turned, or away from where `positions` has its node. A motion of
    /// the nodes is a rigid motion of the cells only if it takes its own value at each of them.
    pub(crate) fn images(&self, positions: &[[f64; 3]]) -> Vec<Image> {
        let (mesh, components, mut images) = (&*self.mesh.inner, self.components(), Vec::new());
        if positions.is_empty() && self.numbering.active_constraints().is_none() {
            return images;
        }
        let (corners, order) = (1 << mesh.dimension(), self.order());
        let node = |corner: usize| (0..3).map(|axis| (corner >> axis & 1) * order * (order + 1).pow(axis)).sum();
        for cell in 0..mesh.cells() {
            let entries = self.numbering.restriction().cell(cell);
            let size = norm(minus(mesh.corner(cell, 0), mesh.corner(cell, corners - 1)));
            for corner in 0..corners {
                let position = mesh.corner(cell, corner);
                let rounding = 1e-3 * size + 100.0 * T::PRECISION.epsilon() * norm(position);
                for &entry in entries.iter().skip(node(corner)).step_by(entries.len() / components) {
                    let Some(dof) = self.numbering.unknown(entry) else { continue };
                    let is_away = positions.get(dof / components).is_some_and(|&x| norm(minus(x, position)) > rounding);
                    if is_away || entry.index() != Some(dof) {
                        images.push(Image { dof, position, terms: self.numbering.combination(entry).collect() });
                    }
                }
            }
        }
        images
    }
}
