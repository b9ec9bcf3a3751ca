//! Meshes of simplices, prisms and pyramids, with nothing regular left in their numbering.

use std::collections::{BTreeMap, BTreeSet};
use sumfact::CellShape::{self, *};
use sumfact::{Mesh, Result};

/// The cells that fill each square or cube of a grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filling {
    /// Two triangles.
    Triangles,
    /// Those, and quadrilaterals in every other place.
    TrianglesAndQuadrilaterals,
    /// Six tetrahedra.
    Tetrahedra,
    /// Two prisms.
    Prisms,
    /// Those, and hexahedra in every other column.
    PrismsAndHexahedra,
    /// Prisms and tetrahedra, layer about.
    PrismsAndTetrahedra,
    /// Prisms and hexahedra, and in every other layer pyramids and tetrahedra.
    Everything,
}

/// Straight cells, each by its shape and its corners in lexicographic order.
pub struct Cells(pub Vec<(CellShape, Vec<[f64; 3]>)>);

impl Filling {
    /// Returns the dimension.
    pub fn dimension(self) -> usize {
        if matches!(self, Self::Triangles | Self::TrianglesAndQuadrilaterals) { 2 } else { 3 }
    }

    /// Fills the unit square or cube, with `side` places along each axis.
    pub fn cells(self, side: usize) -> Cells {
        let mut cells = Vec::new();
        for at in (0..side.pow(self.dimension() as u32)).map(|k| [k % side, k / side % side, k / side / side]) {
            // Each word lists corners of the cube, and 8 is its centre.
            let words = match (self, (at[0] + at[1]) % 2, at[2] % 2) {
                (Self::TrianglesAndQuadrilaterals, 1, _) => "0123",
                (Self::Triangles | Self::TrianglesAndQuadrilaterals, ..) => "013 032",
                (Self::Tetrahedra, ..) | (Self::PrismsAndTetrahedra, _, 1) => "0137 0157 0237 0267 0457 0467",
                (Self::Everything, 1, 1) => "01238 45678 01458 23678 02468 13578",
                (Self::Everything, 0, 1) => "0138 0238 4578 4678 01458 23678 02468 13578",
                (Self::PrismsAndHexahedra | Self::Everything, 1, _) => "01234567",
                _ => "013457 032476",
            };
            let offset = |corner: u8, axis: usize| if corner == b'8' { 0.5 } else { f64::from(corner >> axis & 1) };
            let point = |corner: u8| [0, 1, 2].map(|axis| (at[axis] as f64 + offset(corner, axis)) / side as f64);
            for word in words.split(' ') {
                let is_it =
                    |shape: &CellShape| (shape.dimension(), shape.corners().len()) == (self.dimension(), word.len());
                let shape = [Triangle, Quadrilateral, Tetrahedron, Pyramid, Prism].into_iter().find(is_it);
                cells.push((shape.unwrap_or(Hexahedron), word.bytes().map(point).collect()));
            }
        }
        Cells(cells)
    }
}

impl Cells {
    /// Makes the mesh of their images under a `map`, whose geometry has an order. The `seed` shuffles the numbers of the
    /// points, and turns and mirrors each cell. The faces on the sides of the unit cube are the boundary `wall`.
    pub fn mesh(&self, order: usize, seed: u64, map: impl Fn([f64; 3]) -> [f64; 3]) -> Result<Mesh> {
        let mut random = fastrand::Rng::with_seed(seed);
        self.numbered(order, map, |count| {
            let mut numbers = Vec::from_iter(0..count);
            random.shuffle(&mut numbers);
            numbers
        })
    }

    /// Does the same with `shuffled`, which returns a permutation of so many numbers: first for each cell, and last for
    /// the points.
    pub fn numbered(
        &self,
        order: usize,
        map: impl Fn([f64; 3]) -> [f64; 3],
        mut shuffled: impl FnMut(usize) -> Vec<usize>,
    ) -> Result<Mesh> {
        let (dimension, mut known, mut cells) = (self.0[0].0.dimension(), BTreeMap::new(), Vec::new());
        let key = |point: [f64; 3]| point.map(|x| (x * 5040.0).round() as i64);
        for (shape, corners) in &self.0 {
            let turn = match shape {
                Triangle | Tetrahedron => shuffled(corners.len()),
                Prism => {
                    let (around, ends) = (shuffled(3), shuffled(2));
                    (0..6).map(|k| around[k % 3] + 3 * ends[k / 3]).collect()
                }
                _ => {
                    let d = if *shape == Hexahedron { 3 } else { 2 };
                    let (axes, flips) = (shuffled(d), shuffled(1 << d)[0]);
                    let turned = |k: usize| (0..d).map(|axis| (k >> axis & 1) << axes[axis]).sum::<usize>() ^ flips;
                    (0..corners.len()).map(|k| if k < 1 << d { turned(k) } else { k }).collect()
                }
            };
            for node in if shape.is_tensor() { shape.lattice(order as i32) } else { shape.vtk_nodes(order as i32) } {
                let weights = shape.corner_weights(node.map(|k| f64::from(k) / order as f64));
                let point =
                    [0, 1, 2].map(|c| turn.iter().zip(weights).map(|(&k, weight)| weight * corners[k][c]).sum::<f64>());
                let count = known.len();
                cells.push(known.entry(key(point)).or_insert((count, point)).0);
            }
        }
        let (numbers, mut points) = (shuffled(known.len()), vec![0.0; dimension * known.len()]);
        let mut faces = BTreeSet::new();
        for (corners, side) in self.0.iter().flat_map(|cell| (0..2 * dimension).map(|side| (&cell.1, side))) {
            let on_side = corners.iter().filter(|x| x[side / 2] == (side % 2) as f64);
            let mut face = Vec::from_iter(on_side.map(|&x| numbers[known[&key(x)].0]));
            face.sort_unstable();
            if face.len() >= dimension {
                face.resize(2 * dimension - 2, face[0]);
                faces = &faces ^ &BTreeSet::from([face]);
            }
        }
        let (ids, faces) = (vec![1; faces.len()], Vec::from_iter(faces.into_iter().flatten()));
        for (number, point) in known.into_values() {
            points[dimension * numbers[number]..][..dimension].copy_from_slice(&map(point)[..dimension]);
        }
        let (cells, shapes) =
            (Vec::from_iter(cells.iter().map(|&k| numbers[k])), Vec::from_iter(self.0.iter().map(|cell| cell.0)));
        let builder = Mesh::builder(dimension, &points, &cells).shapes(&shapes).geometry_order(order);
        if ids.is_empty() { builder } else { builder.boundaries(&faces, &ids).boundary_name(1, "wall") }.build()
    }
}
