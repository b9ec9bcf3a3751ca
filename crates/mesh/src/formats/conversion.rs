//! From the nodes of a cell in a file to the Gauss–Lobatto nodes of its cube.
//!
//! A polynomial of degree p on a simplex has degree p along each axis of the collapsed cube: the geometry is kept exactly,
//! at the same order. The conversion is one matrix for each factor of the shape, applied by sum factorization.

use super::shape::{CellShape, LatticePoint};
use crate::resampling::cube_nodes;
use sumfact_core::Matrix;
use sumfact_core::element::Element;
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
        if self.shape == CellShape::Pyramid {
            // At order 2, only the middle of the base is missing.
            let (all, base) =
                (self.shape.lattice(order), Self { shape: CellShape::Quadrilateral, ..self }.completion());
            let weight = |i: usize, j: usize| if i < 9 && j < 8 { base[(i, j)] } else { f64::from(all[i] == nodes[j]) };
            return Matrix::from_fn(all.len(), nodes.len(), weight);
        }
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
        table(&self.shape.lattice(order)).over(&table(&nodes))
    }

    /// Returns the matrix from the nodes of a pyramid to those of its cube, at the order `to`.
    fn pyramid(self, to: usize) -> Matrix {
        let (shape, order) = (self.shape, usize::from(self.order));
        let place = |node: LatticePoint| node.map(|n| f64::from(n) / order as f64);
        let values = |points: Vec<_>| Element::lagrange(shape, order).tables(&points).swap_remove(0);
        values(cube_nodes(shape, to)).over(&values(shape.lattice(order as i32).into_iter().map(place).collect()))
    }

    /// Returns the matrix from the nodes of a simplex factor to those of its cube, at the order `to`.
    fn factor(self, dimension: usize, to: usize) -> Matrix {
        let (simplex, order) = (CellShape::simplex(dimension), i32::from(self.order));
        let barycentric = |[x, y, z]: [f64; 3]| [1.0 - x - y - z, x, y, z][..=dimension].to_vec();
        let targets: Vec<_> = cube_nodes(simplex, to).into_iter().map(barycentric).collect();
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
        bernstein(&targets).over(&bernstein(&nodes.iter().map(place).collect::<Vec<_>>()))
    }
}

/// The map from the nodes of a kind of cell to those of its cube.
pub struct Conversion {
    /// The matrices to apply in turn.
    stages: Vec<Matrix>,
    /// The node that each new one is a copy of, if they all are.
    copies: Option<Vec<usize>>,
}

impl Conversion {
    /// Takes the `order` of the new nodes.
    pub fn new(kind: CellKind, order: usize) -> Self {
        let completion = kind.serendipity.then(|| kind.completion());
        let pyramid = (kind.shape == CellShape::Pyramid).then(|| kind.pyramid(order));
        let factors = kind.shape.factors().iter().map(|&dimension| kind.factor(dimension, order));
        let stages = completion.into_iter().chain(pyramid).chain(factors).map(|stage| stage.cleaned()).collect();
        let mut conversion = Self { stages, copies: None };
        if conversion.stages.iter().flat_map(Matrix::entries).all(|&weight| weight == 0.0 || weight == 1.0) {
            let (count, mut places) = (kind.nodes().len(), Vec::new());
            conversion.convert(count, |node| node as f64, &mut Default::default(), &mut places);
            conversion.copies = Some(places.into_iter().map(|place| place as usize).collect());
        }
        conversion
    }

    /// Appends one coordinate of the new nodes to `out`, given that of each of the `count` old ones.
    pub fn convert(&self, count: usize, old: impl Fn(usize) -> f64, scratch: &mut [Vec<f64>; 2], out: &mut Vec<f64>) {
        if let Some(copies) = &self.copies {
            return out.extend(copies.iter().map(|&node| old(node)));
        }
        let [from, to] = scratch;
        from.clear();
        from.extend((0..count).map(old));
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
