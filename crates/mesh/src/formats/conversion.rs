//! From the nodes of a cell in a file to the Gauss–Lobatto nodes of the tensor cells that it becomes.
//!
//! A child is a multilinear image of the cube inside its parent, so a polynomial of degree p on the parent has degree
//! p along each of the child's axes: the geometry is kept exactly, at the same order. The conversion is one matrix
//! for each factor of the shape, applied by sum factorization.

use super::shape::{CellShape, LatticePoint, members};
use sumfact_core::Matrix;
use sumfact_core::line::{self, Line};

/// What a file's nodes along an edge are: values at equispaced, Lobatto or Gauss points, or Bézier control points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeFamily {
    Uniform,
    Lobatto,
    Gauss,
    Bernstein,
}

/// How a file describes the geometry of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellKind {
    pub shape: CellShape,
    pub order: u8,
    pub basis: NodeFamily,
    /// Whether only the corners and edges have nodes.
    pub serendipity: bool,
}

impl CellKind {
    /// Returns the kind that has nodes at its corners only.
    pub fn linear(shape: CellShape) -> Self {
        Self { shape, order: 1, basis: NodeFamily::Uniform, serendipity: false }
    }

    /// Returns the nodes, with x running fastest.
    pub fn nodes(self) -> Vec<LatticePoint> {
        let order = self.order.into();
        let mut nodes = self.shape.lattice(order);
        nodes.retain(|&node| !self.serendipity || self.shape.depth(order, node) <= 1);
        nodes
    }

    /// Returns the matrix from a serendipity cell's nodes to the whole lattice.
    ///
    /// Each edge's curve fades linearly across the cell, and symmetrically across a simplex, so that two cells agree
    /// on a face that they share.
    fn completion(self) -> Matrix {
        let (nodes, order) = (self.nodes(), self.order.into());
        let function = |node: Vec<i32>, at: Vec<i32>| {
            let own = || node.iter().zip(&at).filter(|(n, _)| **n > 0).map(|(n, x)| (n, *x as f64 / order as f64));
            let away = 1.0 - own().map(|(_, x)| x).sum::<f64>();
            let bubble = |(&n, x): (&i32, f64)| if n == order { x } else { x * (x + away / 2.0).powi(n - 1) };
            own().map(bubble).product::<f64>()
        };
        let table = |points: &[LatticePoint]| {
            Matrix::from_fn(points.len(), nodes.len(), |i, j| {
                let factors = self.shape.barycentric(order, nodes[j]).zip(self.shape.barycentric(order, points[i]));
                factors.map(|(node, at)| function(node, at)).product()
            })
        };
        divide(&table(&self.shape.lattice(order)), &table(&nodes))
    }

    /// Returns the matrix from the nodes of one simplex factor to the tensor grid of `line` in its child `piece`.
    fn factor(self, piece: &[u8], line: &[f64]) -> Matrix {
        let (dimension, order) = (piece.len().ilog2() as usize, i32::from(self.order));
        let barycentric = |point: usize| {
            let mut at = vec![0.0; dimension + 1];
            for (vertex, &set) in piece.iter().enumerate() {
                let along = |axis: usize| line[point / line.len().pow(axis as u32) % line.len()];
                let hat = |axis| if vertex >> axis & 1 == 1 { along(axis) } else { 1.0 - along(axis) };
                let share = (0..dimension).map(hat).product::<f64>() / f64::from(set.count_ones());
                members(set).for_each(|corner| at[corner] += share);
            }
            at
        };
        let targets: Vec<_> = (0..line.len().pow(dimension as u32)).map(barycentric).collect();

        let simplex = CellShape::simplex(dimension);
        let nodes: Vec<_> = simplex.lattice(order).into_iter().flat_map(|n| simplex.barycentric(order, n)).collect();
        let factorial = |n: i32| (1..=n).map(f64::from).product::<f64>();
        let bernstein = |points: &[Vec<f64>]| {
            Matrix::from_fn(points.len(), nodes.len(), |i, j| {
                let powers = nodes[j].iter().zip(&points[i]);
                powers.fold(factorial(order), |value, (&n, x)| value * x.powi(n) / factorial(n))
            })
        };
        let spacing = match self.basis {
            NodeFamily::Bernstein => return bernstein(&targets),
            NodeFamily::Uniform => (0..=order).map(|i| f64::from(i) / f64::from(order)).collect(),
            NodeFamily::Lobatto => Line::lobatto(order as usize + 1).points,
            NodeFamily::Gauss => Line::gauss(order as usize + 1).points,
        };
        if dimension == 1 {
            return line::values(&spacing, &targets.iter().map(|at| at[1]).collect::<Vec<_>>());
        }
        let place = |node: &Vec<i32>| {
            let sum: f64 = node.iter().map(|&n| spacing[n as usize]).sum();
            node.iter().map(|&n| spacing[n as usize] / sum).collect()
        };
        divide(&bernstein(&targets), &bernstein(&nodes.iter().map(place).collect::<Vec<_>>()))
    }
}

/// One of the segments, quadrilaterals or hexahedra that a file's cell becomes, with the map to its nodes.
pub struct ChildCell {
    /// The vertices, as bit sets of the parent's corners.
    pub vertices: Vec<u8>,
    /// The matrices to apply in turn; none if the parent's nodes are already the child's.
    stages: Vec<Matrix>,
}

impl ChildCell {
    /// Returns the children of a `kind` of cell, with nodes of `order`.
    pub fn all(kind: CellKind, split: bool, order: usize) -> Vec<Self> {
        let line = Line::lobatto(order + 1).points;
        let completion = kind.serendipity.then(|| kind.completion());
        let child = |pieces: Vec<Vec<u8>>| {
            let factors = pieces.iter().map(|piece| kind.factor(piece, &line));
            let mut stages: Vec<_> = completion.iter().cloned().chain(factors).collect();
            if !split && stages.iter().all(Matrix::is_identity) {
                stages.clear();
            }
            Self { vertices: kind.shape.child_vertices(&pieces), stages }
        };
        kind.shape.children(split).into_iter().map(child).collect()
    }

    /// Appends one coordinate of the child's nodes to `out`, given that coordinate of the parent's.
    pub fn convert(&self, parent: impl Iterator<Item = f64>, scratch: &mut [Vec<f64>; 2], out: &mut Vec<f64>) {
        if self.stages.is_empty() {
            return out.extend(parent);
        }
        let [from, to] = scratch;
        from.clear();
        from.extend(parent);
        // Rounding then scales with the cell, not with its distance from the origin.
        let origin = from[0];
        from.iter_mut().for_each(|x| *x -= origin);
        for stage in &self.stages {
            // The fastest index is contracted and becomes the slowest.
            to.clear();
            for row in stage.entries().chunks_exact(stage.columns()) {
                to.extend(from.chunks_exact(row.len()).map(|x| x.iter().zip(row).map(|(x, m)| x * m).sum::<f64>()));
            }
            std::mem::swap(from, to);
        }
        out.extend(from.iter().map(|x| x + origin));
    }
}

/// Returns A B⁻¹, by Gauss–Jordan elimination on the columns of B stacked on A.
fn divide(a: &Matrix, b: &Matrix) -> Matrix {
    let n = b.rows();
    let stack = |j| (0..n).map(|i| b[(i, j)]).chain((0..a.rows()).map(|i| a[(i, j)])).collect();
    let mut columns: Vec<Vec<f64>> = (0..n).map(stack).collect();
    for k in 0..n {
        let largest = (k..n).max_by(|&i, &j| columns[i][k].abs().total_cmp(&columns[j][k].abs()));
        columns.swap(k, largest.unwrap_or(k));
        let pivot: Vec<f64> = columns[k].iter().map(|x| x / columns[k][k]).collect();
        for column in &mut columns {
            let multiple = column[k];
            column.iter_mut().zip(&pivot).for_each(|(x, p)| *x -= multiple * p);
        }
        columns[k] = pivot;
    }
    Matrix::from_fn(a.rows(), n, |i, j| columns[j][n + i])
}
