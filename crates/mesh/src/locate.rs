//! Finds the cells that points lie in: candidates through a tree of boxes, and then by Newton's method on their maps.

use crate::bodies::{BoundingBox, CellTree, bounds};
use crate::geometry::{Vec3, add_scaled, dot, magnitude, minus, norm};
use crate::{Mesh, locality};
use rayon::prelude::*;

/// A point this near a cell, as a share of its size, is in it. Mesh generators round their nodes by a little less.
const TOUCHING: f64 = 1e-8;

/// The place in a cell that is nearest to a point.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    /// The cell.
    pub cell: u32,
    /// The reference coordinates.
    pub at: Vec3,
    /// How far that is from the point.
    pub distance: f64,
}

/// A spatial index of a mesh's cells. A search takes O(log cells).
pub struct Locator {
    tree: CellTree,
    /// The diagonal of the box around the largest cell.
    pub largest_cell: f64,
}

impl Locator {
    /// Builds the index, in O(cells).
    pub fn new(mesh: &Mesh) -> Self {
        let largest_cell = (0..mesh.cells()).into_par_iter().map(|cell| mesh.cell_size(cell)).reduce(|| 0.0, f64::max);
        Self { tree: CellTree::new(&mesh.raw, &vec![0; mesh.cells()]), largest_cell }
    }

    fn near(&self, point: Vec3, radius: f64) -> Vec<usize> {
        self.tree.others_near(&point.map(|x| [x - radius, x + radius]), u32::MAX)
    }

    /// Returns each cell that contains a point, with the number of that point. Neighbouring points follow each other,
    /// which keeps the cache warm here and for the caller.
    pub fn containing(&self, mesh: &Mesh, points: &[Vec3]) -> Vec<(usize, Hit)> {
        let search = |numbers: &[u32]| {
            let mut hits = Vec::with_capacity(numbers.len());
            for (number, point) in numbers.iter().map(|&number| (number as usize, points[number as usize])) {
                let rounding = 16.0 * f64::EPSILON * magnitude(&point);
                for cell in self.near(point, TOUCHING * self.largest_cell + rounding) {
                    let reference = mesh.polytope(cell);
                    let hit = mesh.approach(cell, point, reference.centre(), 0);
                    if hit.distance <= rounding || hit.distance <= TOUCHING * mesh.cell_size(cell) + rounding {
                        hits.push((number, hit));
                        if (0..reference.sides.len()).all(|side| reference.depth(side, hit.at) > 1e-3) {
                            break;
                        }
                    }
                }
            }
            hits
        };
        locality::order(points.to_vec()).par_chunks(1024).map(search).collect::<Vec<_>>().concat()
    }

    /// Returns the nearest places to a point in the cells that are about equally near it, if those are within `limit`.
    pub fn nearest(&self, mesh: &Mesh, point: Vec3, limit: f64) -> Vec<Hit> {
        let mut radius = (1e-6 * self.largest_cell).min(limit);
        loop {
            let gap = |cell: usize| {
                let around = bounds(&mesh.raw, mesh.cell_nodes(cell));
                norm([0, 1, 2].map(|c| (around[c][0] - point[c]).max(point[c] - around[c][1]).max(0.0)))
            };
            let mut cells: Vec<_> = self.near(point, radius).into_iter().map(|cell| (gap(cell), cell)).collect();
            cells.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (mut hits, mut least) = (Vec::new(), f64::INFINITY);
            for (gap, cell) in cells {
                if gap > 1.001 * least {
                    break;
                }
                // A curved cell can have several places that are nearer than those around them.
                let reference = mesh.polytope(cell);
                let corners = reference.corners.iter().copied().filter(|_| mesh.order() > 1);
                let found = corners.chain([reference.centre()]).map(|start| mesh.approach(cell, point, start, 10));
                hits.extend(found.min_by(|a, b| a.distance.total_cmp(&b.distance)));
                least = least.min(hits[hits.len() - 1].distance);
            }
            if least <= radius || radius >= limit || mesh.cells() == 0 {
                hits.retain(|hit| hit.distance <= limit.min(1.001 * least));
                return hits;
            }
            radius = least.min(4.0 * radius).min(limit);
        }
    }
}

impl Mesh {
    /// Returns the diagonal of a box around a cell.
    pub fn cell_size(&self, cell: usize) -> f64 {
        let around: BoundingBox = bounds(&self.raw, self.cell_nodes(cell));
        norm(around.map(|[low, high]| high - low))
    }

    /// Takes Newton steps towards a point without leaving a cell. For a point outside, so many `sweeps` along the edges'
    /// directions then move each step to the place that is nearest in space.
    fn approach(&self, cell: usize, point: Vec3, mut at: Vec3, sweeps: usize) -> Hit {
        let reference = self.polytope(cell);
        let (mut best, mut stalls) = (Hit { cell: cell as u32, at, distance: f64::INFINITY }, 0);
        for _ in 0..60 {
            let map = self.map_at(cell, at);
            let gap = minus(point, map.position);
            stalls += usize::from(norm(gap) > 0.99 * best.distance);
            if norm(gap) <= best.distance {
                best = Hit { at, distance: norm(gap), ..best };
            }
            let step = [0, 1, 2].map(|k| if k < self.dimension() { dot(map.gradients[k], gap) } else { 0.0 });
            if !norm(step).is_finite() {
                // The map is singular here, as it may be at a corner.
                at = add_scaled(at, 0.01, minus(reference.centre(), at));
                continue;
            }
            let mut next = reference.clamp(add_scaled(at, 1.0, step));
            for &direction in std::iter::repeat_n(&reference.directions, sweeps).flatten() {
                let (along, left) = (map.push(direction), minus(gap, map.push(minus(next, at))));
                next = reference.step(next, direction, dot(along, left) / dot(along, along));
            }
            if norm(minus(next, at)) < 1e-13 || stalls > 3 {
                break;
            }
            at = next;
        }
        best
    }
}
