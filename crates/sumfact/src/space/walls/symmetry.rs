//! Lets a body turn in a round wall.
//!
//! The normals of a mesh are a little off those of the true circle, cylinder or cone, so they would hold that rotation
//! weakly, and any load would drive it far. Where they allow a rigid motion to within their own error, they are corrected
//! to allow it exactly. A solver then finds that motion in the null space.

use std::array::from_fn;
use sumfact_core::Result;
use sumfact_mesh::vector::{Vec3, add_scaled, cross, dot, minus, norm, unit};
use sumfact_runtime::{Ranks, Reduce};

/// A translation, and then a rotation about the centre in units of the radius.
type Motion = [f64; 6];

/// The rigid motions that some walls allow.
pub(super) struct Symmetry {
    centre: Vec3,
    radius: f64,
    motions: Vec<Motion>,
}

impl Symmetry {
    /// Takes this rank's nodes, each with its position, its unit normal and the angle by which that may be off.
    pub fn find(nodes: &[(Vec3, Vec3, f64)], dimension: usize, ranks: &Ranks) -> Result<Self> {
        let sums = nodes.iter().fold([0.0; 4], |sums, node| from_fn(|k| sums[k] + node.0.get(k).unwrap_or(&1.0)));
        let [sum @ .., count] = ranks.reduce(sums, Reduce::Sum)?;
        let centre = sum.map(|x| x / count);
        let radius = (ranks.sum(nodes.iter().map(|node| norm(minus(node.0, centre)).powi(2)).sum())? / count).sqrt();
        let mut this = Self { centre, radius, motions: Vec::new() };

        // The Gram matrices of the motions' parts across the walls, in units of the error, and of the whole motions.
        let (units, mut grams): ([Motion; 6], _) = (from_fn(|a| from_fn(|b| f64::from(a == b))), [[[0.0; 6]; 6]; 2]);
        for &(position, normal, error) in nodes {
            let velocities = units.map(|motion| this.velocity(&motion, position));
            let across = velocities.map(|velocity| dot(velocity, normal) / error);
            for (a, b) in (0..36).map(|k| (k / 6, k % 6)) {
                grams[0][a][b] += across[a] * across[b];
                grams[1][a][b] += dot(velocities[a], velocities[b]);
            }
        }
        ranks.reduce(grams.as_flattened_mut().as_flattened_mut(), Reduce::Sum)?;
        let product = |gram: usize, a: &Motion, b: &Motion| {
            (0..36).map(|k| a[k / 6] * grams[gram][k / 6][k % 6] * b[k % 6]).sum::<f64>()
        };
        let misfit = |motion: &Motion| product(0, motion, motion) / product(1, motion, motion);

        // Gram–Schmidt takes out the motion that is held most, until only those are left that are not held.
        let mut free = if dimension == 3 { units.to_vec() } else { vec![units[0], units[1], units[5]] };
        loop {
            free.sort_by(|a, b| misfit(a).total_cmp(&misfit(b)));
            let Some(held) = free.pop_if(|motion| misfit(motion) > 1.0) else { break };
            for motion in &mut free {
                let amount = product(0, motion, &held) / product(0, &held, &held);
                *motion = from_fn(|k| motion[k] - amount * held[k]);
            }
        }
        this.motions = free;
        Ok(this)
    }

    fn velocity(&self, &[x, y, z, turn @ ..]: &Motion, position: Vec3) -> Vec3 {
        add_scaled([x, y, z], 1.0 / self.radius, cross(turn, minus(position, self.centre)))
    }

    /// Returns the nearest unit vector to a curved wall's normal that is perpendicular to the motions.
    pub fn corrected(&self, position: Vec3, mut normal: Vec3, error: f64) -> Vec3 {
        let mut tangents = Vec::new();
        for velocity in self.motions.iter().map(|motion| self.velocity(motion, position)) {
            let tangent =
                unit(tangents.iter().fold(velocity, |rest, &other| add_scaled(rest, -dot(rest, other), other)));
            // On the axis of a rotation, or beyond two tangents, what is left of the velocity is only its error.
            if dot(tangent, normal).abs() < 10.0 * error {
                normal = unit(add_scaled(normal, -dot(tangent, normal), tangent));
                tangents.push(tangent);
            }
        }
        normal
    }
}
