//! How vectors turn between the copies of an entity.

use super::links::LinkCrossing;
use super::{Period, Periodicity};
use crate::geometry::{Vec3, cross, dot, minus, norm};
use std::array::from_fn;
use std::collections::{BTreeMap, HashMap};

/// An orthogonal matrix, by rows. It leaves the coordinates beyond those of the mesh alone.
pub(crate) type Rotation = [Vec3; 3];

pub(crate) const IDENTITY: Rotation = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A product of rotations that turns by a smaller angle than this is the identity, but for the digits that files lack.
const NO_ANGLE: f64 = 1e-4;

pub(crate) fn rotate(rotation: Rotation, vector: Vec3) -> Vec3 {
    rotation.map(|row| dot(row, vector))
}

pub(crate) fn determinant([a, b, c]: Rotation) -> f64 {
    dot(cross(a, b), c)
}

pub(super) fn transposed(matrix: Rotation) -> Rotation {
    from_fn(|i| matrix.map(|row| row[i]))
}

pub(super) fn product(left: Rotation, right: Rotation) -> Rotation {
    left.map(|row| rotate(transposed(right), row))
}

/// Returns about the angle by which a rotation turns, if that is small.
pub(super) fn angle(rotation: Rotation) -> f64 {
    (0..3).map(|i| norm(minus(rotation[i], IDENTITY[i]))).fold(0.0, f64::max)
}

/// How one copy of an entity sees a vector that is stored once for all copies: u = M û.
///
/// Off the axis, M is the rotation from the copy whose components are stored. On the axis a vector must equal its own
/// image, so some entries of û are not free, and their columns of M are zero.
#[derive(Clone, Copy, Debug)]
pub struct VectorFrame {
    /// M, by rows.
    pub matrix: [[f64; 3]; 3],
    /// Whether this copy is not turned, so that the free entries of û are its own components.
    pub is_stored: bool,
    /// Whether this copy is a mirror image of the stored one.
    pub mirrors: bool,
}

impl Periodicity {
    /// Gives a frame to each entity of each cell whose entity id, among `ids`, is that of a copy which needs one.
    pub(super) fn set_frames(&mut self, ids: &[u32], steps: &[LinkCrossing<'_>], periods: &[Period]) {
        for period in periods.iter().filter(|period| angle(period.rotation) > NO_ANGLE) {
            if self.rotations.iter().all(|known| known.0 != period.rotation) {
                self.rotations.push((period.rotation, period.shift));
            }
        }
        // The root of each copy and the rotation from there, and for each root the equations of its vectors.
        let (mut reached, mut equations) = (BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for step in steps {
            let ([from, to], forward) = (step.ordered(step.link.copies), step.link.rotation);
            let before = reached.entry(from).or_insert((step.root, IDENTITY)).1;
            let after = product(step.ordered([forward, transposed(forward)])[0], before);
            let cycle = product(transposed(reached.entry(to).or_insert((step.root, after)).1), after);
            if angle(cycle) > NO_ANGLE {
                equations.entry(step.root).or_default().extend((0..3).map(|i| minus(cycle[i], IDENTITY[i])));
            }
        }
        let free: HashMap<_, _> = equations.into_iter().map(|(root, rows)| (root, null_space(rows))).collect();
        let mut numbers = vec![0; reached.last_key_value().map_or(0, |last| *last.0 as usize + 1)];
        for (copy, (root, rotation)) in reached {
            let is_stored = angle(rotation) <= NO_ANGLE;
            if !is_stored || free.contains_key(&root) {
                let matrix =
                    product(if is_stored { IDENTITY } else { rotation }, *free.get(&root).unwrap_or(&IDENTITY));
                // A quarter turn in floating point leaves entries like cos(π/2).
                let matrix = matrix.map(|row| row.map(|entry| if entry.abs() < 1e-15 { 0.0 } else { entry }));
                self.frames.push(VectorFrame { matrix, is_stored, mirrors: determinant(rotation) < 0.0 });
                numbers[copy as usize] = self.frames.len() as u32;
            }
        }
        if !self.frames.is_empty() {
            self.frame_numbers = ids.iter().map(|&id| numbers.get(id as usize).copied().unwrap_or(0)).collect();
        }
    }
}

/// Returns the matrix that makes a solution of these homogeneous equations from its free entries, by Gauss–Jordan
/// elimination with full pivoting. The columns of the other entries are zero.
fn null_space(mut rows: Vec<Vec3>) -> Rotation {
    let mut solution = IDENTITY;
    loop {
        let entries = rows.iter().flat_map(|&row| (0..3).map(move |k| (row, k)));
        let largest = entries.max_by(|a, b| a.0[a.1].abs().total_cmp(&b.0[b.1].abs()));
        let Some((pivot, k)) = largest.filter(|(row, k)| row[*k].abs() > NO_ANGLE / 2.0) else { return solution };
        for row in rows.iter_mut().chain(&mut solution) {
            *row = from_fn(|j| if j == k { 0.0 } else { row[j] - row[k] / pivot[k] * pivot[j] });
        }
    }
}
