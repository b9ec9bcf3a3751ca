//! A cell at one point: the reference cell as a convex polytope, and the map from it.

use crate::geometry::{Vec3, add_scaled, cross, dot, minus, unit};
use crate::{Mesh, Stencil};
use std::sync::{LazyLock, OnceLock};
use sumfact_core::element::{Element, MAX_DENSE_ORDER};
use sumfact_core::shape::{CellShape, SHAPES, combine};

/// The shape of a reference cell, for searches that must stay inside it.
#[derive(Debug)]
pub struct Polytope {
    /// The corners, in the order of a cell's vertices, and so with repeats where its cube collapses.
    pub corners: Vec<Vec3>,
    /// For each side, the outward normal a and the offset b of its half space a·ξ ≤ b. That of a collapsed
    /// side is clear of the cell.
    pub sides: Vec<(Vec3, f64)>,
    /// The directions of the edges, each once.
    pub directions: Vec<Vec3>,
    centre: Vec3,
}

impl Polytope {
    /// Returns that of a shape.
    pub fn of(shape: CellShape) -> &'static Self {
        static ALL: LazyLock<[Polytope; 8]> = LazyLock::new(|| SHAPES.map(Polytope::new));
        &ALL[shape as usize]
    }

    fn new(shape: CellShape) -> Self {
        let (dimension, distinct) = (shape.dimension(), shape.cube_corners());
        let corners: Vec<_> = (0..1 << dimension).map(|corner| shape.corner_point(corner)).collect();
        let half_space = |side: usize| {
            let Some(entity) = shape.side(side) else { return ([0, 1, 2].map(|k| f64::from(k == side / 2)), 2.0) };
            let normal = shape.normal(side).map(|x| if side % 2 == 1 { x } else { -x });
            (normal, dot(normal, shape.frame(entity).0))
        };
        let mut directions = Vec::new();
        for (corner, axis) in (0..corners.len()).flat_map(|corner| (0..dimension).map(move |axis| (corner, axis))) {
            let edge = minus(corners[corner | 1 << axis], corners[corner]);
            directions.extend(Some(edge).filter(|edge| *edge != [0.0; 3] && !directions.contains(edge)));
        }
        let centre = combine(distinct.iter().map(|&corner| (1.0 / distinct.len() as f64, corners[corner])));
        Self { corners, sides: (0..2 * dimension).map(half_space).collect(), directions, centre }
    }

    /// Returns the mean of the corners.
    pub fn centre(&self) -> Vec3 {
        self.centre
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
    pub fn polytope(&self, cell: usize) -> &'static Polytope {
        Polytope::of(self.shape(cell))
    }

    /// Evaluates the map of a cell at these reference coordinates.
    pub fn map_at(&self, cell: usize, at: Vec3) -> CellMap {
        static STENCILS: [[OnceLock<Stencil>; MAX_DENSE_ORDER + 1]; 8] = [const { [const { OnceLock::new() }; _] }; _];
        let (mut nodes, mut own) = (self.cell_nodes(cell), Vec::new());
        let (shape, order, dimension, coordinates) =
            (self.shape(cell), self.order(), self.dimension(), self.space_dimension());
        if !shape.is_tensor() {
            STENCILS[shape as usize][order].get_or_init(|| Stencil::from_cube(shape, order)).apply(nodes, &mut own);
            nodes = &own;
        }
        let (count, mut sums) = (nodes.len() / coordinates, [[0.0; 3]; 4]);
        let origin = [0, 1, 2].map(|c| if c < coordinates { nodes[c * count] } else { 0.0 });
        let mut add = |node: usize, _, basis: [f64; 4]| {
            for c in 0..coordinates {
                // Differences from the first node lose no digits in a small cell far from the origin.
                let offset = nodes[c * count + node] - origin[c];
                (0..4).for_each(|k| sums[k][c] += basis[k] * offset);
            }
        };
        if order == 1 && shape == CellShape::simplex(dimension) {
            (1..count).for_each(|node| {
                add(node, 0, [0, 1, 2, 3].map(|k| if k == 0 { at[node - 1] } else { f64::from(k == node) }))
            });
        } else {
            Element::lagrange(shape, order).visit_basis(at, add);
        }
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
