//! A cell at one point: the reference cell as a convex polytope, and the map from it.

use crate::Mesh;
use crate::geometry::{Vec3, add_scaled, cross, dot, unit};
use std::sync::LazyLock;
use sumfact_core::element::{Element, Family};

/// The shape of a reference cell, for searches that must stay inside it.
#[derive(Debug)]
pub struct Polytope {
    /// The corners, in the order of a cell's vertices.
    pub corners: Vec<Vec3>,
    /// For each side, the outward normal a and the offset b of its half space a·ξ ≤ b.
    pub sides: Vec<(Vec3, f64)>,
    /// The directions of the edges, each once.
    pub directions: Vec<Vec3>,
}

impl Polytope {
    fn cube(dimension: usize) -> Self {
        let directions: Vec<_> = (0..dimension).map(|axis| [0, 1, 2].map(|k| f64::from(k == axis))).collect();
        Self {
            corners: (0..1 << dimension).map(|corner| [0, 1, 2].map(|axis| f64::from(corner >> axis & 1))).collect(),
            sides: directions.iter().flat_map(|axis| [(axis.map(|x| -x), 0.0), (*axis, 1.0)]).collect(),
            directions,
        }
    }

    /// Returns the mean of the corners.
    pub fn centre(&self) -> Vec3 {
        self.corners.iter().fold([0.0; 3], |sum, &corner| add_scaled(sum, 1.0 / self.corners.len() as f64, corner))
    }

    /// Returns how far inside a side a point lies.
    pub fn depth(&self, side: usize, at: Vec3) -> f64 {
        self.sides[side].1 - dot(self.sides[side].0, at)
    }

    /// Says whether a point lies on a side, to rounding.
    pub fn is_on(&self, side: usize, at: Vec3) -> bool {
        self.depth(side, at) < 1e-10
    }

    /// Returns a bit for each corner of the smallest vertex, edge, face or interior that a point lies in.
    pub fn corners_around(&self, at: Vec3) -> u8 {
        let spans = |corner: Vec3| (0..self.sides.len()).all(|side| !self.is_on(side, at) || self.is_on(side, corner));
        self.corners.iter().enumerate().map(|(k, &corner)| u8::from(spans(corner)) << k).sum()
    }

    /// Moves a point that is outside to a nearby one on the boundary.
    pub fn clamp(&self, mut at: Vec3) -> Vec3 {
        // Oblique sides take several rounds, each of which gains at least a factor of two.
        for _ in 0..60 {
            let before = at;
            for (side, &(normal, _)) in self.sides.iter().enumerate() {
                at = add_scaled(at, self.depth(side, at).min(0.0) / dot(normal, normal), normal);
            }
            if at == before {
                break;
            }
        }
        at
    }

    /// Takes `length` times `direction` from a point inside, or as much of that as stays inside.
    pub fn step(&self, at: Vec3, direction: Vec3, length: f64) -> Vec3 {
        let share = (0..self.sides.len()).fold(1.0_f64, |share, side| {
            let outwards = length * dot(self.sides[side].0, direction);
            if outwards > 0.0 { share.min(self.depth(side, at).max(0.0) / outwards) } else { share }
        });
        add_scaled(at, share * length, direction)
    }
}

/// The map of a cell at one point.
#[derive(Clone, Copy, Debug)]
pub struct CellMap {
    /// The position, padded with zeros.
    pub position: Vec3,
    /// The columns of J. Beyond the cell's dimension they are unit normals of the cell.
    pub tangents: [Vec3; 3],
    /// The rows of J⁻¹, which are the gradients of the reference coordinates.
    pub gradients: [Vec3; 3],
    /// |J|.
    pub measure: f64,
}

impl CellMap {
    /// Returns J `reference`.
    pub fn push(&self, reference: Vec3) -> Vec3 {
        (0..3).fold([0.0; 3], |sum, axis| add_scaled(sum, reference[axis], self.tangents[axis]))
    }

    /// Returns J⁻ᵀ `reference`: how gradients, normals and `hcurl` values map.
    pub fn covariant(&self, reference: Vec3) -> Vec3 {
        (0..3).fold([0.0; 3], |sum, axis| add_scaled(sum, reference[axis], self.gradients[axis]))
    }
}

impl Mesh {
    /// Returns the shape of a cell.
    pub fn polytope(&self, _cell: usize) -> &'static Polytope {
        static CUBES: LazyLock<[Polytope; 3]> = LazyLock::new(|| [1, 2, 3].map(Polytope::cube));
        &CUBES[self.dimension() - 1]
    }

    /// Evaluates the map of a cell at these reference coordinates.
    pub fn map_at(&self, cell: usize, at: Vec3) -> CellMap {
        let (nodes, dimension, coordinates) = (self.cell_nodes(cell), self.dimension(), self.space_dimension());
        let (count, mut sums) = (nodes.len() / coordinates, [[0.0; 3]; 4]);
        let origin = [0, 1, 2].map(|c| if c < coordinates { nodes[c * count] } else { 0.0 });
        Element { family: Family::H1, order: self.order(), dimension, components: 1 }.visit_basis(
            at,
            |node, _, basis| {
                for c in 0..coordinates {
                    // Differences from the first node lose no digits in a small cell far from the origin.
                    let offset = nodes[c * count + node] - origin[c];
                    (0..4).for_each(|k| sums[k][c] += basis[k] * offset);
                }
            },
        );
        let [offset, a, mut b, mut c] = sums;
        if dimension == 1 {
            b = unit(cross(a, if a[0].abs() > a[2].abs() { [0.0, 0.0, 1.0] } else { [1.0, 0.0, 0.0] }));
        }
        if dimension < 3 {
            c = unit(cross(a, b));
        }
        let measure = dot(cross(a, b), c);
        let gradients = [cross(b, c), cross(c, a), cross(a, b)].map(|row| row.map(|x| x / measure));
        CellMap { position: add_scaled(origin, 1.0, offset), tangents: [a, b, c], gradients, measure }
    }
}
