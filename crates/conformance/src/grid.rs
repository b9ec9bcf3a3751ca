//! Meshes with nothing regular left in their numbering.

mod cut;

pub use cut::Cut;

use crate::outline;
use fastrand::Rng;
use std::array::from_fn;
use sumfact::{CellShape, Mesh, Result};

/// The kind of the cells' maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellGeometry {
    /// Parallelepipeds of different sizes.
    Affine,
    /// Corners moved at random.
    Multilinear,
    /// The nodes of maps of order 2 or 3 moved at random.
    Curved,
}

/// A grid whose points and cells are shuffled, with each cell turned or mirrored at random.
///
/// Its regions are 1, 2 and 3 in turn. Its boundaries are 1 to 6, named `xmin` to `zmax` for the way they face.
#[derive(Clone, Copy, Debug)]
pub struct ShuffledGrid {
    /// The dimension of the cells.
    pub dimension: usize,
    /// The number of coordinates.
    pub space_dimension: usize,
    /// The number of cells. They fill the smallest cube that holds them, row by row.
    pub cells: usize,
    /// The order of the cells' maps.
    pub order: usize,
    /// Decides the shuffling.
    pub seed: u64,
}

/// A side of a cube that has no neighbour there.
pub(crate) struct OuterFace {
    corners: Vec<[f64; 3]>,
    pub boundary: i64,
}

impl OuterFace {
    pub fn has(&self, corners: &[[f64; 3]]) -> bool {
        corners.iter().all(|a| self.corners.iter().any(|b| (0..3).all(|i| (a[i] - b[i]).abs() < 1e-10)))
    }
}

/// Returns the region of the cell with a tag.
pub(crate) fn region(tag: u64) -> i64 {
    1 + (tag % 3) as i64
}

fn digits(number: usize, base: usize) -> [usize; 3] {
    [number % base, number / base % base, number / base / base]
}

fn number(digits: [usize; 3], base: usize) -> usize {
    digits[0] + base * (digits[1] + base * digits[2])
}

impl ShuffledGrid {
    fn side(&self) -> usize {
        (1..self.cells).find(|side| side.pow(self.dimension as u32) >= self.cells).unwrap_or(self.cells)
    }

    /// Makes the mesh, with each point of the unit cube moved to where `map` puts it.
    pub fn mesh(&self, map: impl Fn([f64; 3]) -> [f64; 3]) -> Result<Mesh> {
        Ok(self.build(None, |at| map(at.map(|steps| steps as f64 / (self.side() * self.order) as f64)))?.0)
    }

    /// Makes the mesh of a case: graded, sheared and, unless it is affine, shaken.
    pub(crate) fn distorted(&self, geometry: CellGeometry, cut: Option<Cut>) -> Result<(Mesh, Vec<OuterFace>)> {
        // Multiples of powers of two keep affine cells exactly affine.
        const SHEAR: [[f64; 3]; 3] = [[1.0, 0.25, -0.125], [-0.375, 0.875, 0.25], [0.125, -0.25, 1.25]];
        let (mut rng, size) = (Rng::with_seed(self.seed), 1.0 / self.side().next_power_of_two() as f64);
        let shake = if geometry == CellGeometry::Affine { 0.0 } else { 0.2 / self.order.pow(2) as f64 };
        let graded = |steps: usize| {
            let (cell, within) = (steps / self.order, (steps % self.order) as f64 / self.order as f64);
            let [low, high] = [cell, cell + 1].map(|i| i as f64 + 0.125 * (i % 3) as f64);
            low + within * (high - low)
        };
        self.build(cut, |at| {
            let sheared = SHEAR.map(|row| (0..3).map(|axis| row[axis] * graded(at[axis])).sum::<f64>());
            sheared.map(|x| 0.5 + size * (x + shake * (rng.f64() - 0.5)))
        })
    }

    fn build(&self, cut: Option<Cut>, mut place: impl FnMut([usize; 3]) -> [f64; 3]) -> Result<(Mesh, Vec<OuterFace>)> {
        let Self { dimension: d, space_dimension, order, .. } = *self;
        let (side, mut rng) = (self.side(), Rng::with_seed(self.seed));
        let mut shuffled = |len: usize| {
            let mut items: Vec<_> = (0..len).collect();
            rng.shuffle(&mut items);
            items
        };
        let row = side * order + 1;
        let names = shuffled(row.pow(d as u32));
        let mut points = vec![[0.0; 3]; names.len()];
        for (point, &name) in names.iter().enumerate() {
            points[name][..space_dimension].copy_from_slice(&place(digits(point, row))[..space_dimension]);
        }
        let (mut cells, mut faces, mut outer) = (Vec::new(), Vec::new(), Vec::new());
        let (mut shapes, mut boundaries, mut turns) = (Vec::new(), Vec::new(), Rng::with_seed(!self.seed));
        for cell in shuffled(self.cells) {
            let (origin, axes, flips) = (digits(cell, side), shuffled(d), shuffled(8)[0]);
            let name = |within: [usize; 3]| names[number(from_fn(|i| origin[i] * order + within[i]), row)];
            let (pieces, steps) = (cut.map_or(Vec::new(), |cut| cut.pieces(d, origin, &mut turns)), order as i32);
            for piece in &pieces {
                let is_whole = matches!(piece.shape, CellShape::Quadrilateral | CellShape::Hexahedron);
                let nodes = if is_whole { outline::lattice(piece.shape, steps) } else { piece.shape.vtk_nodes(steps) };
                cells.extend(nodes.into_iter().map(|node| name(piece.place(node, steps).map(|x| x as usize))));
                shapes.push(piece.shape);
            }
            for node in (0..(order + 1).pow(d as u32)).filter(|_| cut.is_none()).map(|node| digits(node, order + 1)) {
                let turned =
                    |i: usize| axes.get(i).map_or(0, |&j| if flips >> i & 1 == 1 { order - node[j] } else { node[j] });
                cells.push(name(from_fn(turned)));
            }
            for (axis, end) in (0..2 * d).map(|face| (face / 2, face % 2)) {
                if origin[axis] == end * (side - 1) || end == 1 && cell + side.pow(axis as u32) >= self.cells {
                    let corners = (0..1 << d).map(|corner| digits(corner, 2)).filter(|corner| corner[axis] == end);
                    let corners: Vec<_> = corners.map(|corner| name(corner.map(|bit| bit * order))).collect();
                    let boundary = (1 + 2 * axis + end) as i64;
                    outer.push(OuterFace { corners: corners.iter().map(|&name| points[name]).collect(), boundary });
                    let mut parts = Vec::from_iter(cut.is_none().then(|| corners.clone()));
                    for piece in &pieces {
                        let named = |&corner: &_| name(piece.place(corner, 1).map(|x| x as usize * order));
                        let all =
                            outline::faces(piece.shape).into_iter().map(|face| Vec::from_iter(face.iter().map(named)));
                        parts.extend(all.filter(|face| face.iter().all(|name| corners.contains(name))));
                    }
                    // A triangle repeats a corner.
                    faces.extend(parts.iter().flat_map(|part| part.iter().cycle().take(corners.len())));
                    boundaries.extend(parts.iter().map(|_| boundary));
                }
            }
        }
        let points: Vec<_> = points.iter().flat_map(|point| &point[..space_dimension]).copied().collect();
        let regions: Vec<_> = (0..self.cells.max(shapes.len()) as u64).map(region).collect();

        let builder = Mesh::builder(d, &points, &cells).space_dimension(space_dimension).geometry_order(order);
        let sides = (1..).zip(["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"]).take(2 * d);
        let builder = sides.fold(builder, |builder, (id, name)| builder.boundary_name(id, name));
        Ok((builder.shapes(&shapes).regions(&regions).boundaries(&faces, &boundaries).build()?, outer))
    }
}
