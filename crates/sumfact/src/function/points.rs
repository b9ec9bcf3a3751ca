//! The geometry at the quadrature points, for operators that users write themselves.

use crate::lower::{BoundKernel, FormBuilder, Port};
use crate::space::Remoteness;
use crate::{Space, Vector};
use sumfact_core::expr::{Expr, Graph};
use sumfact_core::form::volume;
use sumfact_core::{Result, Scalar, ensure};

/// Numbers at the quadrature points are ordered by cell, then entry, then point, with x fastest among the points.
/// They stay on the device. See also [`Operator::values`](crate::Operator::values).
impl<T: Scalar> Space<T> {
    /// Returns the number of quadrature points in a cell. On a mesh of several shapes it is the most that any has: the
    /// others leave the rest of their places zero, their weights included, and never read them.
    pub fn points_per_cell(&self) -> usize {
        self.quadrature().per_cell(&self.mesh().inner)
    }

    /// Returns the coordinates of the points, with an entry for each dimension of space.
    ///
    /// # Errors
    /// In `f32`, if the mesh is so far from the origin that they would be out by a thousandth of its size.
    pub fn coordinates(&self) -> Result<Vector<T>> {
        ensure!(
            self.domains[0].exact.is_none() || Remoteness::of(&self.mesh().inner).of_mesh < 16384.0,
            Limit,
            "the mesh is too far from the origin for f32 to hold its coordinates; take them from a space in f64 with \
             the same quadrature"
        );
        self.at_points(|builder| builder.geometry.position[..builder.geometry.space_dimension].to_vec())
    }

    /// Returns w |J| at the points, so that a weighted sum over them is an integral.
    pub fn weights(&self) -> Result<Vector<T>> {
        self.at_points(|builder| vec![builder.volume_element()])
    }

    /// Returns the Jacobian of the cell's map at the points, row by row: entry i·d + j is ∂xᵢ/∂ξⱼ.
    pub fn jacobians(&self) -> Result<Vector<T>> {
        self.at_points(|builder| {
            let row = |i| builder.geometry.tangents.iter().map(move |column| column[i]);
            (0..builder.geometry.space_dimension).flat_map(row).collect()
        })
    }

    fn at_points(&self, entries: impl for<'g> Fn(&FormBuilder<'g>) -> Vec<Expr<'g>>) -> Result<Vector<T>> {
        let (graph, room, mut kernels, mut len) = (Graph::default(), self.points_per_cell(), Vec::new(), 0);
        for domain in self.domains.iter() {
            let builder = FormBuilder::new(&graph, domain, &self.quadrature().line());
            let (entries, points) = (entries(&builder), builder.points());
            let output = Port::plain(domain.by_point(entries.len(), volume(points), room)?, points, &entries);
            kernels.push(builder.spec(None, &output).prepare()?);
            len += domain.cells * entries.len() * room;
        }
        let mut values = Vector::zeros(self.device(), len);
        BoundKernel::sum(&kernels, None, &mut values)?;
        values.space = self.point_signature(values.len());
        Ok(values)
    }
}
