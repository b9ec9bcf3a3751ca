//! The even-odd decomposition on a tetrahedron, which leaves about a third of the multiplications.
//!
//! A half turn about the line between the middles of two opposite edges takes the tetrahedron, and its nodes, to
//! themselves. There are three such lines. Every function is a sum of four *parts*: part 0 stays the same under all three
//! turns, and part k only under turn k, and otherwise changes sign. The derivative along line k takes part c to part
//! c XOR k. So once the unknowns and the modes are sorted by parts, three quarters of each table are zero.

use super::Element;
use crate::Matrix;
use crate::shape::{CellShape, Point};

/// The lowest order at which folding saves more than it costs.
const LOWEST_ORDER: usize = 3;

/// The [modes](Element::modes) of a scalar element on a tetrahedron, in two steps that are mostly zeros.
pub struct FoldedModes {
    /// Takes the unknowns to their sums and differences over the images of each node.
    pub fold: Matrix,
    /// Take those to the modes of the value, and of the derivative by each of three coordinates.
    pub tables: Vec<Matrix>,
}

impl FoldedModes {
    /// The gradients of those coordinates, each of which runs along one of the lines.
    pub const GRADIENTS: [Point; 3] = [[0.0, 1.0, 1.0], [1.0, 0.0, 1.0], [1.0, 1.0, 0.0]];

    /// Folds the modes up to a degree, if the element has the symmetry and gains by it.
    pub fn new(element: Element, degree: usize) -> Option<Self> {
        (element.cell.shape == CellShape::Tetrahedron && element.is_scalar() && element.order >= LOWEST_ORDER)
            .then_some(())?;
        let (parts, rows): (Vec<_>, Vec<_>) =
            fold(&Vec::from_iter(element.functionals().iter().map(|it| it.point)))?.into_iter().unzip();
        let (n, plain) = (rows.len(), element.modes(degree));
        let images = Vec::from_iter(rows.iter().map(|row| dot(row, row)));
        let (unfold, m) = (Matrix::from_fn(n, n, |i, j| rows[j][i] / images[j]), plain[0].rows());
        let table = |k: usize| {
            let derivative = |at| (1..4).map(|axis| if axis == k { -0.5 } else { 0.5 } * plain[axis][at]).sum();
            Matrix::from_fn(m, n, |i, j| if k == 0 { plain[0][(i, j)] } else { derivative((i, j)) }).times(&unfold)
        };
        let tables = [0, 1, 2, 3].map(table);

        // Each column is a polynomial of one part. The derivatives come first, so that they need no more modes than before.
        let (mut modes, mut mode_parts) = (Vec::new(), Vec::new());
        for (part, slots) in (0..4).flat_map(|part| [(part, 1..4), (part, 0..1)]) {
            let columns = slots.flat_map(|k| (0..n).map(move |j| (k, j))).filter(|&(k, j)| parts[j] ^ k == part);
            extend_basis(&mut modes, columns.map(|(k, j)| (0..m).map(|i| tables[k][(i, j)]).collect()).collect());
            mode_parts.resize(modes.len(), part);
        }
        (modes.len() == m).then_some(())?;
        let modes = Matrix::from_fn(m, m, |i, j| modes[i][j]);
        let sorted = |k: usize| {
            let table = modes.times(&tables[k]);
            Matrix::from_fn(m, n, |i, j| if parts[j] ^ k == mode_parts[i] { table[(i, j)] } else { 0.0 }).cleaned()
        };
        Some(Self { fold: Matrix::from_fn(n, n, |i, j| rows[i][j]), tables: (0..4).map(sorted).collect() })
    }
}

/// Returns the part and the row of each sum over the images of a node, sorted by part, unless an image is no node.
fn fold(nodes: &[Point]) -> Option<Vec<(usize, Vec<f64>)>> {
    // Turn k exchanges the barycentric coordinates i and i XOR k.
    let corners = Vec::from_iter(nodes.iter().map(|&[x, y, z]| [1.0 - x - y - z, x, y, z]));
    let mut rows = Vec::new();
    for (node, own) in corners.iter().enumerate() {
        let image = |turn: usize| corners.iter().position(|it| (0..4).all(|i| (it[i] - own[i ^ turn]).abs() < 1e-14));
        let images: Vec<_> = (0..4).map(image).collect::<Option<_>>()?;
        for part in (0..4).filter(|_| images.iter().all(|&image| image >= node)) {
            let sign = |turn: usize| if part == 0 || turn == 0 || turn == part { 1.0 } else { -1.0 };
            // A part is zero at a node that stays where it is under a turn which changes the sign.
            if (0..4).all(|turn| images[turn] != node || sign(turn) > 0.0) {
                let mut row = vec![0.0; nodes.len()];
                (0..4).for_each(|turn| row[images[turn]] = sign(turn));
                rows.push((part, row));
            }
        }
    }
    rows.sort_by_key(|row| row.0);
    Some(rows)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Adds orthonormal vectors to a `basis` until it spans the `others` too: Gram and Schmidt's method, longest first.
fn extend_basis(basis: &mut Vec<Vec<f64>>, mut others: Vec<Vec<f64>>) {
    let remove = |vector: &mut Vec<f64>, unit: &Vec<f64>| {
        let along = dot(vector, unit);
        vector.iter_mut().zip(unit).for_each(|(x, u)| *x -= along * u);
    };
    let noise = 1e-18 * others.iter().fold(0.0, |largest: f64, it| largest.max(dot(it, it)));
    others.iter_mut().for_each(|other| basis.iter().for_each(|unit| remove(other, unit)));
    while let Some(longest) =
        others.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b))).filter(|it| dot(it, it) > noise)
    {
        let mut next = longest.clone();
        // A second pass removes what rounding left of the first.
        basis.iter().for_each(|unit| remove(&mut next, unit));
        let length = dot(&next, &next).sqrt();
        next.iter_mut().for_each(|x| *x /= length);
        others.iter_mut().for_each(|other| remove(other, &next));
        basis.push(next);
    }
}

#[test]
fn folded_modes_give_the_same_integrals_with_a_quarter_of_the_entries() {
    use super::Family::{H1, L2};
    for (family, order, degree) in [(H1, 3, 2), (H1, 4, 4), (L2, 3, 3), (H1, 8, 7)] {
        let element = Element { family, ..Element::lagrange(CellShape::Tetrahedron, order) };
        let (FoldedModes { fold, tables }, plain) = (FoldedModes::new(element, degree).unwrap(), element.modes(degree));
        let entries = tables.iter().flat_map(Matrix::entries).filter(|&&entry| entry != 0.0).count();
        assert!(entries as f64 <= 1.1 * plain[0].entries().len() as f64, "{element:?}: {entries}");
        // The derivative along x is the sum of those by the second and third coordinates.
        let along_x = Matrix::from_fn(tables[0].rows(), fold.rows(), |i, j| tables[2][(i, j)] + tables[3][(i, j)]);
        let folded = [tables[0].times(&fold), along_x.times(&fold)];
        for (a, b) in [(0, 0), (0, 1), (1, 1)] {
            let [found, exact] = [&folded[..], &plain].map(|it| it[a].transposed().times(&it[b]));
            let largest = exact.entries().iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
            assert!(
                found.entries().iter().zip(exact.entries()).all(|(a, b)| (a - b).abs() < 1e-13 * largest),
                "{element:?}"
            );
        }
    }
}
