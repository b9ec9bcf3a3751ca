//! Meshes whose coordinates have another unit or meaning.

use super::Mesh;
use sumfact_core::{Result, ensure};
use sumfact_runtime::Reduce;

/// On a divided mesh, all ranks call these together.
impl Mesh {
    /// Multiplies all coordinates, as by 0.001 for a mesh in millimetres and data in metres.
    ///
    /// # Errors
    /// Unless the factor is positive, and leaves the mesh with a size between 10⁻⁵⁰ and 10⁵⁰.
    pub fn scale(&self, factor: f64) -> Result<Self> {
        let largest = self.extent()?.as_flattened().iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let fits = (1e-50..1e50).contains(&(factor * largest));
        ensure!(fits, Argument, "the mesh cannot be scaled by {factor:e}; give a positive number such as 0.001");
        Ok(self.changed(|mesh| mesh.scale(factor)))
    }

    /// Makes a plane mesh stand for a body of revolution, with x as the radius and y as the axis.
    ///
    /// Every integral on it is then over the full turn, with the weight 2πx. Two components are the radial and the axial
    /// part of a vector: the radial one is zero on the axis, and elasticity, diffusion and the divergence have their hoop
    /// terms. The axis is no part of the boundary. [`measure`](Self::measure) stays the area of the section.
    ///
    /// # Errors
    /// If the mesh is not plane, reaches to x < 0 or is periodic by a rotation.
    pub fn axisymmetric(&self) -> Result<Self> {
        let is_plane = [self.dimension(), self.space_dimension()] == [2, 2] && !self.inner.is_rotated();
        ensure!(
            is_plane,
            Argument,
            "an axisymmetric model needs a plane 2D mesh, with no periodic rotation; mesh its section"
        );
        let [inner, outer] = self.extent()?[0];
        // A mesh may have been through `f32`.
        let rounding = 1e-6 * outer;
        ensure!(
            inner >= -rounding && outer > 0.0,
            Argument,
            "x is the radius of an axisymmetric model, but the mesh reaches x = {inner:e}; mesh the half with x ≥ 0"
        );
        Ok(self.changed(|mesh| mesh.revolve(outer, rounding)))
    }

    /// Says whether the mesh is [axisymmetric](Self::axisymmetric).
    pub fn is_axisymmetric(&self) -> bool {
        self.inner.outer_radius().is_some()
    }

    /// Returns the least and the greatest value of each coordinate, on all ranks together.
    pub(super) fn extent(&self) -> Result<[[f64; 2]; 3]> {
        let mut least = self.inner.extent().map(|[low, high]| [low, -high]);
        self.division.ranks.reduce(least.as_flattened_mut(), Reduce::Min)?;
        Ok(least.map(|[low, high]| [low, -high]))
    }
}
