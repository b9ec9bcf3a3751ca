//! Gmsh's element types and the order of their nodes.

use crate::formats::conversion::{CellKind, NodeFamily};
use crate::formats::shape::{CellShape, LatticePoint, position};
use sumfact_core::{Result, bail, ensure};

/// The type numbers of each shape: complete cells from order 1, then serendipity cells that end at the same order.
const TYPES: [(CellShape, &[i64], &[i64]); 8] = [
    (CellShape::Point, &[15], &[]),
    (CellShape::Segment, &[1, 8, 26, 27, 28, 62, 63, 64, 65, 66], &[]),
    (CellShape::Triangle, &[2, 9, 21, 23, 25, 42, 43, 44, 45, 46], &[20, 22, 24, 52, 53, 54, 55, 56]),
    (CellShape::Quadrilateral, &[3, 10, 36, 37, 38, 47, 48, 49, 50, 51], &[16, 39, 40, 41, 57, 58, 59, 60, 61]),
    (CellShape::Tetrahedron, &[4, 11, 29, 30, 31, 71, 72, 73, 74, 75], &[137, 32, 33, 79, 80, 81, 82, 83]),
    (CellShape::Hexahedron, &[5, 12, 92, 93, 94, 95, 96, 97, 98], &[17, 99, 100, 101, 102, 103, 104, 105]),
    (CellShape::Prism, &[6, 13, 90, 91, 106, 107, 108, 109, 110], &[18, 111, 112, 113, 114, 115, 116, 117]),
    (CellShape::Pyramid, &[7, 14, 118, 119, 120, 121, 122, 123, 124], &[19, 125, 126, 127, 128, 129, 130, 131]),
];

/// One of Gmsh's element types.
pub struct GmshType {
    pub kind: CellKind,
    /// Where each node that the file lists belongs among [`CellKind::nodes`].
    pub places: Vec<usize>,
}

impl GmshType {
    pub fn new(number: i64) -> Result<Self> {
        for (shape, complete, incomplete) in TYPES {
            for (numbers, serendipity) in [(complete, false), (incomplete, true)] {
                if let Some(i) = numbers.iter().position(|&n| n == number) {
                    let order = (1 + complete.len() - numbers.len() + i) as u8;
                    let is_known = !serendipity || shape != CellShape::Pyramid || order == 2;
                    ensure!(is_known, Mesh, "serendipity pyramids are read only at order 2; save complete cells");
                    let kind = CellKind { shape, order, basis: NodeFamily::Uniform, serendipity };
                    let sorted = kind.nodes();
                    let listed = nodes(shape, order.into()).into_iter().take(sorted.len());
                    return Ok(Self { kind, places: listed.map(|node| position(&sorted, node)).collect() });
                }
            }
        }
        let known = "lines, triangles, quadrangles, tetrahedra, prisms, pyramids or hexahedra";
        bail!(Mesh, "element type {number} is not supported; use {known}")
    }
}

/// Returns a shape's nodes as Gmsh lists them: corners, then the insides of edges, of faces and of the cell.
fn nodes(shape: CellShape, order: i32) -> Vec<LatticePoint> {
    let edges_and_faces = match shape {
        CellShape::Point | CellShape::Segment => "",
        CellShape::Triangle => "01 12 20",
        CellShape::Quadrilateral => "01 12 23 30",
        CellShape::Tetrahedron => "01 12 20 30 32 31  021 013 032 312",
        CellShape::Hexahedron => "01 03 04 12 15 23 26 37 45 47 56 67  0321 0154 0473 1265 2376 4567",
        CellShape::Prism => "01 02 03 12 14 25 34 35 45  021 345 0143 0352 1254",
        CellShape::Pyramid => "01 03 04 12 14 23 24 34  014 304 124 234 0321",
    };
    shape.nodes_by_entity(order, edges_and_faces, |part| inside(part, order))
}

/// Returns the nodes inside a shape. Above one dimension they are those of a smaller cell of the same shape.
fn inside(shape: CellShape, order: i32) -> Vec<LatticePoint> {
    match shape {
        CellShape::Point | CellShape::Segment => shape.interior(order),
        CellShape::Prism => {
            let heights = nodes(CellShape::Segment, order - 2);
            let column = |[x, y, _]: LatticePoint| heights.iter().map(move |z| [x, y, z[0] + 1]);
            inside(CellShape::Triangle, order).into_iter().flat_map(column).collect()
        }
        _ => shape.inwards(nodes(shape, order - shape.factors().first().map_or(3, |&d| d as i32 + 1))),
    }
}
