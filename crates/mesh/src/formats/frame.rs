//! The local coordinate systems in which input decks place nodes and parts.

use crate::geometry::{Vec3, cross, dot, minus, norm};
use crate::periodic::IDENTITY;
use std::array::from_fn;
use sumfact_core::{Result, ensure};

/// A right-handed Cartesian system: its origin and its unit axes, in global coordinates.
#[derive(Clone, Copy)]
pub struct Frame {
    pub origin: Vec3,
    pub axes: [Vec3; 3],
}

impl Default for Frame {
    fn default() -> Self {
        Self { origin: [0.0; 3], axes: IDENTITY }
    }
}

impl Frame {
    /// Returns the system at `origin` whose first axis runs along `first`, and whose second leans towards `second`.
    pub fn spanned(origin: Vec3, first: Vec3, second: Vec3) -> Result<Self> {
        let (first, third) = (unit(first)?, unit(cross(first, second))?);
        Ok(Self { origin, axes: [first, cross(third, first), third] })
    }

    /// Returns the global system, turned about the line from `a` to `b`.
    pub fn turned(a: Vec3, b: Vec3, degrees: f64) -> Result<Self> {
        let (axis, (sin, cos)) = (unit(minus(b, a))?, degrees.to_radians().sin_cos());
        let turn = |v: Vec3| from_fn(|i| cos * v[i] + sin * cross(axis, v)[i] + (1.0 - cos) * dot(axis, v) * axis[i]);
        Ok(Self { origin: minus(a, turn(a)), axes: IDENTITY.map(turn) })
    }

    /// Returns the global coordinates of a point.
    pub fn place(&self, local: Vec3) -> Vec3 {
        from_fn(|i| self.origin[i] + dot(local, self.axes.map(|axis| axis[i])))
    }
}

fn unit(vector: Vec3) -> Result<Vec3> {
    let length = norm(vector);
    ensure!(length.is_normal(), Mesh, "the points that define a coordinate system or an axis coincide; correct them");
    Ok(vector.map(|x| x / length))
}

/// Converts a radius, an angle in degrees and a height.
pub fn from_cylindrical([radius, angle, z]: Vec3) -> Vec3 {
    let (sin, cos) = angle.to_radians().sin_cos();
    [radius * cos, radius * sin, z]
}

/// Converts a radius, the angle from the z axis and the angle around it, both in degrees.
pub fn from_spherical([radius, polar, around]: Vec3) -> Vec3 {
    let [z, across, _] = from_cylindrical([radius, polar, 0.0]);
    from_cylindrical([across, around, z])
}
