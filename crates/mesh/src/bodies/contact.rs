//! Whether a face has a point in common with a cell.

use crate::geometry::{Vec3, cross, dot, magnitude, minus, norm};
use crate::{Face, Mesh, RawMesh};
use std::sync::OnceLock;
use sumfact_core::line::{Line, MAX_POINTS};

/// Points are the same within this share of the thickness of their cells.
const GAP: f64 = 1e-4;
/// The share of a face along its rim that does not count, so that bodies may meet at a corner or along an edge.
const RIM: f64 = 0.02;
/// How far inside its cell a face must still meet another body for the two to overlap, as a share of the cell.
pub(super) const DEPTH: f64 = 0.02;

const AXES: [Vec3; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// The least and the greatest value of each coordinate.
pub(crate) type BoundingBox = [[f64; 2]; 3];

/// Returns a box around the cell or face with these `nodes`, by component and node.
pub(crate) fn bounds(raw: &RawMesh, nodes: &[f64]) -> BoundingBox {
    AXES.map(|axis| extent(raw, nodes, axis))
}

/// Returns the range of `direction` · x over a cell or face. A curved one is allowed to bulge between its nodes.
fn extent(raw: &RawMesh, nodes: &[f64], direction: Vec3) -> [f64; 2] {
    let count = nodes.len() / raw.space_dimension;
    let height = |node: usize| nodes[node..].iter().step_by(count).zip(direction).map(|(x, d)| x * d).sum::<f64>();
    let widen = |[low, high]: [f64; 2], x: f64| [low.min(x), high.max(x)];
    let [low, high] = (0..count).map(height).fold([f64::INFINITY, f64::NEG_INFINITY], widen);
    let bulge = if raw.order > 1 { 0.25 * (high - low) } else { 0.0 };
    [low - bulge, high + bulge]
}

/// Returns the distance within which a point counts as on a cell.
fn tolerance(raw: &RawMesh, cell: usize) -> f64 {
    let corner = |k: usize| raw.position(cell, raw.corner_node(k));
    let edges @ [a, b, c] =
        [0, 1, 2].map(|axis| if axis < raw.dimension { minus(corner(1 << axis), corner(0)) } else { [0.0; 3] });
    let mut thickness = edges[..raw.dimension].iter().map(|&edge| norm(edge)).fold(f64::INFINITY, f64::min);
    // A simplex can be flat with no short edge.
    if !raw.shape(cell).is_tensor() {
        let span = if raw.dimension == 2 { norm(cross(a, b)) } else { dot(cross(a, b), c).abs() };
        thickness =
            thickness.min(span / edges.map(norm).into_iter().fold(0.0, f64::max).powi(raw.dimension as i32 - 1));
    }
    GAP * thickness + 16.0 * f64::EPSILON * magnitude(raw.cell_nodes(cell))
}

impl RawMesh {
    /// Returns a `range` along each axis of a cell's cube, but only up to `end` along those where it collapses.
    fn short_of_collapse(&self, cell: usize, range: [f64; 2], end: f64) -> BoundingBox {
        [0, 1, 2].map(|by| if self.shape(cell).collapses(0, by) { [range[0], end] } else { range })
    }
}

/// An outer face with its bounding box, to be tested for contact with the cells near it.
pub(super) struct FaceProbe<'a> {
    raw: &'a RawMesh,
    pub face: Face,
    corners: &'a [usize],
    /// A box around all that the face can meet.
    pub bounds: BoundingBox,
    tolerance: f64,
}

impl<'a> FaceProbe<'a> {
    pub fn new(mesh: &'a Mesh, face: Face) -> Self {
        let (raw, tolerance) = (&mesh.raw, tolerance(&mesh.raw, face.cell as usize));
        let bounds = bounds(raw, &mesh.face_nodes(face)).map(|[low, high]| [low - tolerance, high + tolerance]);
        Self { raw, face, corners: raw.entity(face).corners(), bounds, tolerance }
    }

    /// Pairs each vertex of the face with one of `cell`, if the face lies on that cell corner for corner.
    pub fn common_corners(&self, cell: usize) -> Option<Vec<[u32; 2]>> {
        let (raw, own) = (self.raw, self.face.cell as usize);
        let (at, tolerance) = (|cell, k| raw.position(cell, raw.corner_node(k)), self.tolerance_with(cell));
        let pair = |&corner: &usize| {
            let other = (0..1 << raw.dimension).find(|&k| norm(minus(at(cell, k), at(own, corner))) <= tolerance)?;
            Some([raw.cell_vertices(own)[corner], raw.cell_vertices(cell)[other]])
        };
        let pairs = self.corners.iter().map(pair).collect::<Option<_>>()?;
        // Curved faces may part between their corners, and the two cells may lie on the same side.
        (self.meets(cell, 0.0).is_some() && self.meets(cell, DEPTH).is_none()).then_some(pairs)
    }

    fn tolerance_with(&self, cell: usize) -> f64 {
        self.tolerance.min(tolerance(self.raw, cell))
    }

    /// Returns a point in the middle of the face, once that is moved into its own cell by `depth`.
    fn middle(&self, depth: f64) -> MovingPoint<'a> {
        let own = self.face.cell as usize;
        // Where the cube collapses, the rim and the depth shrink with it.
        let mut within = self.raw.short_of_collapse(own, [RIM, 1.0 - RIM], if depth > 0.0 { 0.6 } else { 0.9 });
        within[self.face.axis()] = [if self.face.is_high() { 1.0 - depth } else { depth }; 2];
        MovingPoint::new(self.raw, own, self.raw.position(own, 0), within)
    }

    /// Returns a box around all that is as good as at that point.
    pub fn around_middle(&self, depth: f64) -> BoundingBox {
        let MovingPoint { origin, position, .. } = self.middle(depth);
        [0, 1, 2].map(|c| [-self.tolerance, self.tolerance].map(|gap| origin[c] + position[c] + gap))
    }

    /// Returns a point that `cell` has in common with the face, once that is moved into its own cell by `depth`.
    ///
    /// The search starts at the face's centre, and follows the face towards the nearest point of the cell.
    pub fn meets(&self, cell: usize, depth: f64) -> Option<Vec3> {
        let (mut on_face, tolerance) = (self.middle(depth), self.tolerance_with(cell));
        let origin = on_face.origin;
        let mut in_cell =
            MovingPoint::new(self.raw, cell, origin, self.raw.short_of_collapse(cell, [0.0, 1.0], 1.0 - 1e-6));
        let mut last = f64::INFINITY;
        loop {
            let here = on_face.position;
            let nearest = in_cell.approach(here);
            let distance = norm(minus(nearest, here));
            if distance <= tolerance {
                return Some([0, 1, 2].map(|c| origin[c] + here[c]));
            }
            let step = minus(on_face.approach(nearest), here);
            if !(distance < 0.9 * last && norm(step) > 0.01 * distance) {
                return None;
            }
            // A flat cell would be reached after distance² / |step|. Going further leads inside it.
            let reach = 1.5 * distance * distance / dot(step, step);
            on_face.approach([0, 1, 2].map(|c| here[c] + reach * step[c]));
            last = distance;
        }
    }
}

/// A point of a cell that moves towards a target, while its reference coordinates stay `within` a box.
struct MovingPoint<'a> {
    raw: &'a RawMesh,
    cell: usize,
    /// Positions count from here, so that they keep their digits.
    origin: Vec3,
    within: BoundingBox,
    reference: Vec3,
    position: Vec3,
    /// The columns of J, padded with zeros.
    tangents: [Vec3; 3],
}

impl<'a> MovingPoint<'a> {
    /// Starts in the middle of the box.
    fn new(raw: &'a RawMesh, cell: usize, origin: Vec3, within: BoundingBox) -> Self {
        let (reference, position, tangents) = Default::default();
        let mut walker = Self { raw, cell, origin, within, reference, position, tangents };
        walker.move_to(within.map(|[low, high]| 0.5 * (low + high)));
        walker
    }

    fn move_to(&mut self, reference: Vec3) {
        let RawMesh { dimension, order, .. } = *self.raw;
        let counts = [0, 1, 2].map(|axis| if axis < dimension { order + 1 } else { 1 });
        let [xs, ys, zs] = [0, 1, 2].map(|axis| lagrange(counts[axis], reference[axis]));
        let (nodes, count) = (self.raw.cell_nodes(self.cell), counts.iter().product::<usize>());
        let (mut sums, mut node) = ([[0.0; 3]; 4], 0);
        for [z, dz] in &zs[..counts[2]] {
            for [y, dy] in &ys[..counts[1]] {
                for [x, dx] in &xs[..counts[0]] {
                    let point = [0, 1, 2].map(|c| nodes.get(c * count + node).map_or(0.0, |x| x - self.origin[c]));
                    for (sum, weight) in sums.iter_mut().zip([x * y * z, dx * y * z, x * dy * z, x * y * dz]) {
                        *sum = [0, 1, 2].map(|c| sum[c] + weight * point[c]);
                    }
                    node += 1;
                }
            }
        }
        let [position, tangents @ ..] = sums;
        (self.reference, self.position, self.tangents) = (reference, position, tangents);
    }

    /// Moves as near to `target` as the box allows, by the Gauss–Newton method, and returns the new position.
    fn approach(&mut self, target: Vec3) -> Vec3 {
        for _ in 0..12 {
            let pulls = self.tangents.map(|tangent| dot(tangent, minus(target, self.position)));
            let is_free = [0, 1, 2].map(|axis| {
                let (at, [low, high]) = (self.reference[axis], self.within[axis]);
                let is_unblocked = (at > low || pulls[axis] > 0.0) && (at < high || pulls[axis] < 0.0);
                axis < self.raw.dimension && low < high && is_unblocked
            });
            // The normal equations, with the identity for the axes that stay, by Cramer's rule.
            let entry = |i: usize, j: usize| {
                if is_free[i] && is_free[j] { dot(self.tangents[i], self.tangents[j]) } else { AXES[i][j] }
            };
            let [a, b, c] = [0, 1, 2].map(|i| [0, 1, 2].map(|j| entry(i, j)));
            let right = [0, 1, 2].map(|axis| if is_free[axis] { pulls[axis] } else { 0.0 });
            let step = [cross(b, c), cross(c, a), cross(a, b)].map(|row| dot(row, right) / dot(cross(a, b), c));
            let next = [0, 1, 2].map(|k| (self.reference[k] + step[k]).clamp(self.within[k][0], self.within[k][1]));
            // A step that is short beside the distance that is left changes nothing.
            let length: f64 = (0..3).map(|k| (next[k] - self.reference[k]).abs() * norm(self.tangents[k])).sum();
            let is_worthwhile = length > 0.01 * norm(minus(target, self.position));
            if !is_worthwhile || norm(minus(next, self.reference)) < 1e-10 {
                break;
            }
            self.move_to(next);
        }
        self.position
    }
}

/// Returns the value and the slope at `x` of each Lagrange polynomial on `count` Gauss–Lobatto nodes.
fn lagrange(count: usize, x: f64) -> [[f64; 2]; MAX_POINTS] {
    static NODES: [OnceLock<Vec<f64>>; MAX_POINTS] = [const { OnceLock::new() }; MAX_POINTS];
    let (nodes, mut basis) = (NODES[count - 1].get_or_init(|| Line::lobatto(count).points), [[1.0, 0.0]; MAX_POINTS]);
    for ([value, slope], own) in basis.iter_mut().zip(nodes) {
        for other in nodes.iter().filter(|&other| other != own) {
            *slope = (*slope * (x - other) + *value) / (own - other);
            *value *= (x - other) / (own - other);
        }
    }
    basis
}
