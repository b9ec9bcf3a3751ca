//! Takes the map of a cell that is not a tensor product from one set of nodes to another.

use crate::geometry::Vec3;
use sumfact_core::Matrix;
use sumfact_core::element::Element;
use sumfact_core::line::{self, Line};
use sumfact_core::shape::{CellShape, combine};

/// An interpolation. Each new value is the old one that counts most, plus weighted differences from that. So copies are
/// exact, and rounding scales with the cell and not with its distance from the origin.
#[derive(Clone, Debug)]
pub struct Stencil {
    columns: usize,
    rows: Vec<(usize, Vec<(usize, f64)>)>,
}

/// Returns the nodes of the `h1` element.
pub(crate) fn nodes(shape: CellShape, order: usize) -> Vec<Vec3> {
    Element::lagrange(shape, order).functionals().iter().map(|it| it.point).collect()
}

/// Returns where the Gauss–Lobatto nodes of the cube lie in a reference cell.
pub(crate) fn cube_nodes(shape: CellShape, order: usize) -> Vec<Vec3> {
    nodes(CellShape::tensor(shape.dimension()), order).into_iter().map(|point| shape.from_cube(point)).collect()
}

impl Stencil {
    fn new(matrix: &Matrix) -> Self {
        let row = |weights: &[f64]| {
            let base = (0..weights.len()).fold(0, |best, k| if weights[k] > weights[best] { k } else { best });
            (base, weights.iter().copied().enumerate().filter(|&(k, weight)| k != base && weight != 0.0).collect())
        };
        Self { columns: matrix.columns(), rows: matrix.entries().chunks(matrix.columns()).map(row).collect() }
    }

    /// Makes the interpolation from the nodes of the cube to those of the shape's own `h1` element.
    pub fn from_cube(shape: CellShape, order: usize) -> Self {
        let (line, n, d) = (Line::lobatto(order + 1).points, order + 1, shape.dimension());
        let along =
            Vec::from_iter(nodes(shape, order).into_iter().map(|point| line::values(&line, &shape.to_cube(point))));
        let weight = |i: usize, j: usize| (0..d).map(|axis| along[i][(axis, j / n.pow(axis as u32) % n)]).product();
        Self::new(&Matrix::from_fn(along.len(), n.pow(d as u32), weight).cleaned())
    }

    /// Makes the interpolation from the nodes of the shape's `h1` element to some points.
    fn to_points(shape: CellShape, order: usize, points: &[Vec3]) -> Self {
        Self::new(&Element::lagrange(shape, order).tables(points)[0])
    }

    /// Interpolates each component of some coordinates, and appends the results to `out`.
    pub fn apply(&self, coordinates: &[f64], out: &mut Vec<f64>) {
        for x in coordinates.chunks(self.columns) {
            let value = |(base, others): &(usize, Vec<(usize, f64)>)| {
                x[*base] + others.iter().map(|&(k, weight)| weight * (x[k] - x[*base])).sum::<f64>()
            };
            out.extend(self.rows.iter().map(value));
        }
    }
}

/// Gives the maps of cells that lie inside others, or that are those with their corners in another order.
///
/// The new map passes through the old one at the new cell's own nodes. That keeps it exactly, but for the inside of a
/// pyramid, where neighbours still agree.
pub(crate) struct Resampler {
    order: usize,
    /// For each shape so far, the interpolations from the cube's nodes and to them.
    shapes: [Option<[Stencil; 2]>; 8],
}

/// One kind of new cell of a [`Resampler`].
pub(crate) struct Resampling {
    shapes: [CellShape; 2],
    stencil: Stencil,
}

impl Resampler {
    pub fn new(order: usize) -> Self {
        Self { order, shapes: Default::default() }
    }

    /// Prepares for `new` cells whose corners lie at these points of the `old` reference cell.
    pub fn prepare(&mut self, shapes @ [old, new]: [CellShape; 2], corners: &[Vec3]) -> Resampling {
        let order = self.order;
        for shape in shapes.into_iter().filter(|shape| !shape.is_tensor()) {
            let both =
                || [Stencil::from_cube(shape, order), Stencil::to_points(shape, order, &cube_nodes(shape, order))];
            self.shapes[shape as usize].get_or_insert_with(both);
        }
        let place = |point| combine(new.corner_weights(point).into_iter().zip(corners.iter().copied()));
        Resampling {
            shapes,
            stencil: Stencil::to_points(old, order, &Vec::from_iter(nodes(new, order).into_iter().map(place))),
        }
    }

    /// Returns the coordinates of a new cell, in one of the two `buffers`.
    pub fn resample<'a>(&self, how: &Resampling, coordinates: &[f64], buffers: &'a mut [Vec<f64>; 2]) -> &'a [f64] {
        let [first, last] = [0, 1].map(|k| self.shapes[how.shapes[k] as usize].as_ref().map(|both| &both[k]));
        let [from, to] = buffers;
        from.clear();
        from.extend(coordinates);
        for stencil in [first, Some(&how.stencil), last].into_iter().flatten() {
            to.clear();
            stencil.apply(from, to);
            std::mem::swap(from, to);
        }
        from
    }
}
