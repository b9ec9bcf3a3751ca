//! What each unknown of an element measures.

use super::{Element, Family, Nodes};
use crate::shape::{CellShape, Point, combine};

/// An unknown: the value at a point of the reference cell, or the dot product of a vector field there with a direction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Functional {
    /// The point.
    pub point: Point,
    /// A tangent for `hcurl`, a normal for `hdiv`, and zero for a scalar.
    pub direction: Point,
}

const UP: Point = [0.0, 0.0, 1.0];

impl Element {
    /// Returns the unknowns in order. The components of a scalar element each have a copy of these.
    pub fn functionals(&self) -> Vec<Functional> {
        let (shape, p) = (self.cell.shape, self.order);
        let along =
            |points: Vec<Point>, direction| points.into_iter().map(|point| Functional { point, direction }).collect();
        match self.family {
            _ if self.is_tensor() => self.on_tensor(),
            Family::H1 => along(nodes(shape, p, Nodes::Closed), [0.0; 3]),
            Family::L2 => along(nodes(shape, p, Nodes::Open), [0.0; 3]),
            _ if self.is_scalar() => along(nodes(shape, p - 1, Nodes::Open), [0.0; 3]),
            _ if shape != CellShape::Prism => self.on_simplex(),
            family => {
                let upright: Vec<_> = match family {
                    Family::Hcurl => along(nodes(CellShape::Triangle, p, Nodes::Closed), UP),
                    _ => along(nodes(CellShape::Triangle, p - 1, Nodes::Open), UP),
                };
                let level = |z: f64| {
                    Self { cell: self.cell.face(4 + usize::from(z == 1.0)), components: 2, ..*self }.on_simplex()
                };
                let [levels, uprights] = self.heights();
                let layers =
                    levels.into_iter().map(|z| (z, level(z))).chain(uprights.into_iter().map(|z| (z, upright.clone())));
                let raised = |z: f64, it: Functional| Functional { point: [it.point[0], it.point[1], z], ..it };
                layers.flat_map(|(z, layer)| layer.into_iter().map(move |it| raised(z, it))).collect()
            }
        }
    }

    /// Returns the heights of a prism's level unknowns, and of its upright ones.
    pub(super) fn heights(&self) -> [Vec<f64>; 2] {
        let [closed, open] = [Nodes::Closed(self.order + 1), Nodes::Open(self.order)].map(Nodes::points);
        if self.family == Family::Hcurl { [closed, open] } else { [open, closed] }
    }

    fn on_tensor(&self) -> Vec<Functional> {
        let mut all = Vec::new();
        for component in 0..if self.is_scalar() { 1 } else { self.components } {
            let line = |axis| if axis < self.dimension() { self.nodes(component, axis).points() } else { vec![0.0] };
            let ([xs, ys, zs], is_vector) = ([0, 1, 2].map(line), !self.is_scalar());
            let direction = [0, 1, 2].map(|axis| f64::from(is_vector && axis == component));
            for (&z, &y) in zs.iter().flat_map(|z| ys.iter().map(move |y| (z, y))) {
                all.extend(xs.iter().map(|&x| Functional { point: [x, y, z], direction }));
            }
        }
        all
    }

    /// Lists a vector element's unknowns, entity by entity. Directions at one point are orthogonal in a regular simplex.
    fn on_simplex(&self) -> Vec<Functional> {
        let (shape, p, d, mut all) = (self.cell.shape, self.order, self.dimension(), Vec::new());
        for number in (0..3usize.pow(d as u32)).filter(|&number| shape.entity(number) == number) {
            let edges = shape.frame(number).1;
            let part = CellShape::simplex(edges.len());
            let inner = |order: usize| {
                let all = nodes(part, order, Nodes::Closed).into_iter().zip(part.lattice(order as i32));
                all.filter(|node| part.depth(order as i32, node.1) == edges.len()).map(|node| node.0).collect()
            };
            let side = (0..2 * d).find(|&side| shape.side(side) == Some(number));
            let (points, directions) = match (self.family, &edges[..], side) {
                (Family::Hdiv, _, Some(side)) => (nodes(part, p - 1, Nodes::Open), vec![shape.normal(side)]),
                (Family::Hdiv, [_, _], _) if d == 2 => (inner(p + 1), vec![[1.0, 1.0, 0.0], [-0.5, 0.5, 0.0]]),
                (Family::Hdiv, [_, _, _], _) => (inner(p + 2), vec![[0.0, 1.0, 1.0], [1.0, 0.0, 1.0], [1.0, 1.0, 0.0]]),
                (Family::Hcurl, [edge], _) => (nodes(part, p - 1, Nodes::Open), vec![*edge]),
                (Family::Hcurl, &[u, v], _) => {
                    // From the marked corner to the middle of the opposite edge, and along that edge.
                    let [marked, next, last] =
                        [0, 1, 2].map(|k| [[0.0; 3], u, v][(k + usize::from(self.cell.twist)) % 3]);
                    let median = combine([(0.5, next), (0.5, last), (-1.0, marked)]);
                    (inner(p + 1), vec![median, combine([(1.0, last), (-1.0, next)])])
                }
                (Family::Hcurl, [_, _, _], _) => {
                    (inner(p + 1), vec![[-0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0.5, 0.5, -0.5]])
                }
                _ => continue,
            };
            for direction in directions {
                all.extend(points.iter().map(|&point| Functional { point: shape.on_entity(number, point), direction }));
            }
        }
        all
    }
}

/// Returns the nodes of a scalar element in the order of its lattice, from a family of nodes on a line.
///
/// On simplices they are Isaac's (SIAM J. Sci. Comput. 42, 2020): symmetric, well conditioned, and for a closed family
/// the same on a face as those of the face itself. A pyramid's layers take theirs from its triangular faces.
fn nodes(shape: CellShape, order: usize, family: fn(usize) -> Nodes) -> Vec<Point> {
    let lines: Vec<_> = (0..=order).map(|degree| family(degree + 1).points()).collect();
    let node = |shape: CellShape, index| {
        let factors = shape.barycentric(order as i32, index).flat_map(|index| recursive(&index, &lines).split_off(1));
        let coordinates: Vec<_> = factors.collect();
        [0, 1, 2].map(|axis| coordinates.get(axis).copied().unwrap_or(0.0))
    };
    let in_pyramid = |[i, j, k]: [i32; 3]| {
        let [a, b, edge] = [i, j, 0].map(|n| CellShape::Triangle.to_cube(node(CellShape::Triangle, [n, k, 0])));
        shape.from_cube([a[0], b[0], a[1] + (b[1] - edge[1])])
    };
    let lattice = shape.lattice(order as i32).into_iter();
    lattice.map(|index| if shape == CellShape::Pyramid { in_pyramid(index) } else { node(shape, index) }).collect()
}

/// Returns the barycentric coordinates of a node: a weighted mean of its projections on the faces.
fn recursive(index: &[i32], lines: &[Vec<f64>]) -> Vec<f64> {
    if index.len() == 1 {
        return vec![1.0];
    }
    let (degree, mut sums, mut total) = (index.iter().sum::<i32>(), vec![0.0; index.len()], 0.0);
    for (corner, own) in index.iter().enumerate() {
        let weight = lines[degree as usize][(degree - own) as usize];
        let mut on_face = recursive(&[&index[..corner], &index[corner + 1..]].concat(), lines);
        on_face.insert(corner, 0.0);
        sums.iter_mut().zip(on_face).for_each(|(sum, x)| *sum += weight * x);
        total += weight;
    }
    sums.into_iter().map(|sum| sum / total).collect()
}
