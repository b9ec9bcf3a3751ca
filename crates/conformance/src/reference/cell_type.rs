//! What the cells of one shape share: the points inside and on the faces, and the bases there.

use super::basis::{CellBasis, PointIndex, TensorBasis};
use super::line;
use super::monomials::TabulatedBasis;
use super::physical::{Vec3, cross};
use crate::Case;
use crate::outline::{Corner, faces};
use sumfact::CellShape::{self, Pyramid, Tetrahedron, Triangle};
use sumfact::{Family, Quadrature};
use sumfact_core::rule::Rule;

/// The family, the order, and the point and direction of each unknown. Tensor cells need no list.
pub type ElementData = (Family, usize, Vec<[Vec3; 2]>);

/// A face of the reference cell.
pub struct ReferenceFace {
    pub corners: Vec<Corner>,
    /// A normal, as long as the factor by which the weights fall short of the face's measure.
    pub normal: Vec3,
    pub points: Vec<(PointIndex, f64)>,
}

/// The points and the bases of the cells that have one shape and the same unknowns.
pub struct CellType {
    pub shape: CellShape,
    pub elements: [ElementData; 2],
    pub points: Vec<(PointIndex, f64)>,
    pub faces: Vec<ReferenceFace>,
    pub geometry: Box<dyn CellBasis>,
    /// Where the geometry's nodes are in the reference cell, unless they are the mesh's own.
    geometry_nodes: Option<Vec<Vec3>>,
    geometry_order: usize,
    /// Of the trial and the test functions.
    pub bases: [Box<dyn CellBasis>; 2],
}

impl CellType {
    pub fn new(case: &Case, shape: CellShape, geometry_order: usize, elements: [ElementData; 2]) -> Self {
        let (d, is_tensor) = (shape.dimension(), crate::outline::lattice(shape, 1).len() == 1 << shape.dimension());
        let rule = match case.quadrature {
            Quadrature::Lobatto(points) => line::lobatto(points),
            other => line::gauss(other.points()),
        };
        // A tensor cell finds its points among the abscissae along each axis. Any other has a list of them.
        let (abscissae, mut listed) = (Vec::from_iter(rule.iter().map(|point| point.0).chain([0.0, 1.0])), Vec::new());
        let mut index = |point: Vec3| {
            listed.push(point);
            let find = |x: f64| abscissae.iter().position(|&known| known == x).unwrap_or(0);
            if is_tensor {
                [0, 1, 2].map(|axis| if axis < d { find(point[axis]) } else { 0 })
            } else {
                [listed.len() - 1, 0, 0]
            }
        };
        // The rules on other shapes are the library's, as no two rules agree on a curved cell.
        let points = |dimension: usize, other: Option<CellShape>| match other {
            Some(shape) => {
                let Rule { points, weights } = Rule::gauss(shape, rule.len());
                points.into_iter().zip(weights).collect()
            }
            None => product(&rule, dimension),
        };
        let inside = points(d, (!is_tensor).then_some(shape)).into_iter().map(|(at, w)| (index(at), w)).collect();
        let face = |corners: Vec<Corner>| {
            let origin = corners[0].map(f64::from);
            let edge = |k: usize| match k + 1 < d {
                true => [0, 1, 2].map(|i| f64::from(corners[k + 1][i]) - origin[i]),
                false => [0, 1, 2].map(|i| f64::from(i == k + 1)),
            };
            let (u, v, points) = (edge(0), edge(1), points(d - 1, (corners.len() == 3).then_some(Triangle)));
            let place = |([s, t, _], w): (Vec3, f64)| (index([0, 1, 2].map(|i| origin[i] + s * u[i] + t * v[i])), w);
            ReferenceFace { normal: cross(u, v), points: points.into_iter().map(place).collect(), corners }
        };
        let faces = faces(shape).into_iter().map(face).collect();

        let basis = |(family, order, unknowns): &ElementData, components| -> Box<dyn CellBasis> {
            match is_tensor {
                true => Box::new(TensorBasis::new(*family, *order, d, components, &abscissae)),
                false => Box::new(TabulatedBasis::new((shape, *family, *order), components, unknowns, &listed)),
            }
        };
        let (geometry, geometry_nodes) = if is_tensor {
            (basis(&(Family::H1, geometry_order, Vec::new()), case.space_dimension), None)
        } else {
            let (basis, nodes) = TabulatedBasis::lagrange(shape, geometry_order, case.space_dimension, &listed);
            (Box::new(basis) as _, Some(nodes))
        };
        let bases = elements.each_ref().map(|element| basis(element, case.components));
        Self { shape, elements, points: inside, faces, geometry, geometry_nodes, geometry_order, bases }
    }

    /// Returns the coordinates of a point of the reference cell, from the mesh's `nodes`. Those are on a cube, some
    /// of whose sides collapse.
    pub fn position(&self, nodes: &[f64], [x, y, z]: Vec3) -> Vec<f64> {
        let over = |part: f64, whole: f64| if whole.abs() < 1e-12 { 0.0 } else { part / whole };
        let in_cube = match self.shape {
            Triangle | CellShape::Prism => [over(x, 1.0 - y), y, z],
            Tetrahedron => [over(x, 1.0 - y - z), over(y, 1.0 - z), z],
            Pyramid => [over(x, 1.0 - z), over(y, 1.0 - z), z],
            _ => [x, y, z],
        };
        let (d, components) = (self.shape.dimension(), self.geometry.components());
        let slots =
            TensorBasis::new(Family::H1, self.geometry_order, d, components, &in_cube).evaluate([0, 1, 2], nodes);
        slots.into_iter().step_by(4).collect()
    }

    /// Turns the mesh's nodes of a cell into the unknowns of the [`geometry`](Self::geometry).
    pub fn map(&self, nodes: Vec<f64>) -> Vec<f64> {
        let Some(own) = &self.geometry_nodes else { return nodes };
        let positions = Vec::from_iter(own.iter().map(|&node| self.position(&nodes, node)));
        (0..self.geometry.components()).flat_map(|c| positions.iter().map(move |position| position[c])).collect()
    }
}

/// Returns the product of a rule along some axes, with x running fastest.
fn product(rule: &[(f64, f64)], dimension: usize) -> Vec<(Vec3, f64)> {
    let point = |number: usize| {
        let along = |axis: usize| {
            if axis < dimension { rule[number / rule.len().pow(axis as u32) % rule.len()] } else { (0.0, 1.0) }
        };
        let [x, y, z] = [0, 1, 2].map(along);
        ([x.0, y.0, z.0], x.1 * y.1 * z.1)
    };
    (0..rule.len().pow(dimension as u32)).map(point).collect()
}
