//! Functions in physical space, and the integrands as the textbooks write them.
//!
//! Everything is three-dimensional: unit normals complete the Jacobian of a cell of lower dimension.

use crate::CaseOperator;
use std::array::from_fn;
use sumfact::Family;

pub type Vec3 = [f64; 3];

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn cross(a: Vec3, b: Vec3) -> Vec3 {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

fn unit(a: Vec3) -> Vec3 {
    a.map(|x| x / dot(&a, &a).sqrt())
}

/// A cell's position and Jacobian J at one point.
pub struct CellMap {
    pub position: Vec3,
    /// The columns of J.
    tangents: [Vec3; 3],
    /// The columns of J⁻ᵀ.
    pub duals: [Vec3; 3],
    pub determinant: f64,
}

/// A function's value and physical derivatives at one point, with up to four components.
#[derive(Clone, Copy, Default)]
pub struct PointValues {
    pub value: [f64; 4],
    pub gradients: [Vec3; 4],
    pub curl: Vec3,
    pub divergence: f64,
}

impl CellMap {
    /// Takes the slots of the coordinates.
    pub fn new(slots: &[f64], dimension: usize) -> Self {
        let column = |slot: usize| from_fn(|i| slots.get(4 * i + slot).copied().unwrap_or(0.0));
        let mut tangents: [Vec3; 3] = [1, 2, 3].map(column);
        if dimension < 2 {
            let least = (0..3).min_by(|&i, &j| tangents[0][i].abs().total_cmp(&tangents[0][j].abs()));
            tangents[1] = unit(cross(tangents[0], from_fn(|i| f64::from(Some(i) == least))));
        }
        if dimension < 3 {
            tangents[2] = unit(cross(tangents[0], tangents[1]));
        }
        let normals: [Vec3; 3] = from_fn(|i| cross(tangents[(i + 1) % 3], tangents[(i + 2) % 3]));
        let determinant = dot(&tangents[0], &normals[0]);
        let duals = normals.map(|normal| normal.map(|x| x / determinant));
        Self { position: column(0), tangents, duals, determinant }
    }

    /// Returns the function that has 1 in one slot of the reference cell, and 0 in the others.
    pub fn point_values(&self, family: Family, slot: usize) -> PointValues {
        let (component, axis, mut u) = (slot / 4, (slot % 4).checked_sub(1), PointValues::default());
        match (family, axis) {
            (Family::Hcurl, None) => u.value[..3].copy_from_slice(&self.duals[component]),
            // curl(f ∇ξ) = ∇f × ∇ξ
            (Family::Hcurl, Some(axis)) => u.curl = cross(self.duals[axis], self.duals[component]),
            (Family::Hdiv, None) => {
                u.value[..3].copy_from_slice(&self.tangents[component].map(|x| x / self.determinant))
            }
            // div(f t) = ∇f·t, since a tangent over |J| has no divergence.
            (Family::Hdiv, Some(axis)) => {
                u.divergence = dot(&self.duals[axis], &self.tangents[component]) / self.determinant
            }
            (_, None) => u.value[component] = 1.0,
            (_, Some(axis)) => u.gradients[component] = self.duals[axis],
        }
        u
    }
}

/// Returns the integrand of one term, whose coefficient is `k`. A vector stands on its diagonal.
pub fn integrand(term: CaseOperator, family: Family, k: &[Vec3; 3], u: &PointValues, v: &PointValues) -> f64 {
    let weighted = |u: &[f64], v: &[f64]| v[0] * dot(&k[0], u) + v[1] * dot(&k[1], u) + v[2] * dot(&k[2], u);
    match term {
        CaseOperator::Diffusion => (0..4).map(|c| weighted(&u.gradients[c], &v.gradients[c])).sum(),
        CaseOperator::Convection => {
            (0..4).map(|c| dot(&[k[0][0], k[1][1], k[2][2]], &u.gradients[c]) * v.value[c]).sum()
        }
        CaseOperator::CurlCurl => weighted(&u.curl, &v.curl),
        CaseOperator::DivDiv => k[0][0] * u.divergence * v.divergence,
        CaseOperator::Elasticity => {
            let strain = |f: &PointValues| -> [f64; 9] {
                from_fn(|i| 0.5 * (f.gradients[i / 3][i % 3] + f.gradients[i % 3][i / 3]))
            };
            let (e, f) = (strain(u), strain(v));
            k[0][0] * (e[0] + e[4] + e[8]) * (f[0] + f[4] + f[8]) + 2.0 * k[1][1] * dot(&e, &f)
        }
        _ if matches!(family, Family::Hcurl | Family::Hdiv) => weighted(&u.value, &v.value),
        _ => k[0][0] * dot(&u.value, &v.value),
    }
}
