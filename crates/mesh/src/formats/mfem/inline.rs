//! MFEM's inline meshes: a box, given by its sides, its numbers of cells and their shape.

use super::entities_of;
use crate::formats::conversion::CellKind;
use crate::formats::cursor::{Cursor, quoted, unexpected};
use crate::formats::parsed::{ParsedMesh, padded};
use crate::formats::shape::{CellShape, entity_corners};
use crate::{Group, RawMesh};
use sumfact_core::shape::combine;
use sumfact_core::{Result, bail, ensure};

/// The sides of the box in 1D, 2D and 3D, in the order of their attributes.
const SIDES: [&[&str]; 3] =
    [&["xmin", "xmax"], &["ymin", "xmax", "ymax", "xmin"], &["zmin", "ymin", "xmax", "ymax", "xmin", "zmax"]];

/// Reads the `key = value` settings that follow the header.
pub fn read(cursor: &mut Cursor) -> Result<ParsedMesh> {
    let (mut cell, mut counts, mut sides) = (None, [0; 3], [0.0; 3]);
    loop {
        cursor.skip_space();
        let key = cursor.until(|byte| byte == b'=' || byte.is_ascii_whitespace());
        if key.is_empty() && cursor.peek().is_empty() {
            break;
        }
        cursor.skip_space();
        ensure!(cursor.raw("`=`")? == *b"=", Mesh, "expected `=` after {}", quoted(key));
        cursor.skip_space();
        let value = &mut Cursor::new(cursor.until(|byte| matches!(byte, b';' | b'#') || byte.is_ascii_whitespace()));
        cursor.until(|byte| byte != b';' && !byte.is_ascii_whitespace());
        match &key.to_ascii_lowercase()[..] {
            b"type" => cell = Some(cell_type(&value.word().to_ascii_lowercase())?),
            [b'n', axis @ b'x'..=b'z'] => counts[usize::from(axis - b'x')] = value.integer("a number of cells")?,
            [b's', axis @ b'x'..=b'z'] => sides[usize::from(axis - b'x')] = value.float("a length")?,
            _ => bail!(Mesh, "{} is not a setting; use type, nx, ny, nz, sx, sy and sz", quoted(key)),
        }
    }
    let Some((shape, pieces)) = cell else { bail!(Mesh, "the type is missing; add a line such as `type = quad`") };
    let dimension = shape.dimension();
    for (axis, name) in ('x'..='z').enumerate().take(dimension) {
        let given = counts[axis] > 0 && sides[axis] > 0.0 && sides[axis].is_finite();
        ensure!(given, Mesh, "a {dimension}D box needs positive values for n{name} and s{name}");
    }
    counts[dimension..].fill(0);
    let cells = pieces.len() as f64 * counts.iter().map(|&n: &usize| n.max(1) as f64).product::<f64>();
    let empty = RawMesh { dimension, space_dimension: dimension, order: 1, ..RawMesh::default() };
    empty.ensure_room(cells, "the box", "lower nx, ny or nz")?;
    Ok(grid(shape, &pieces, counts, sides))
}

/// Returns a type's shape, and the cells of that shape that fill a cube, by its corners and 8 for its centre.
fn cell_type(name: &[u8]) -> Result<(CellShape, Vec<Vec<u8>>)> {
    let (shape, pieces) = match name {
        b"segment" => (CellShape::Segment, "01"),
        b"quad" => (CellShape::Quadrilateral, "0123"),
        b"tri" => (CellShape::Triangle, "023 012"),
        b"hex" => (CellShape::Hexahedron, "01234567"),
        b"wedge" => (CellShape::Prism, "012456 023467"),
        b"tet" => (CellShape::Tetrahedron, "0126 0516 0456 0236 0376 0746"),
        b"pyramid" => (CellShape::Pyramid, "01238 76548 04518 32678 03748 15628"),
        _ => return Err(unexpected(name, "segment, quad, tri, hex, wedge, tet or pyramid")),
    };
    Ok((shape, entity_corners(pieces)))
}

/// Returns the positions in a grid of these sizes, with x running fastest.
fn positions([nx, ny, nz]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..nx * ny * nz).map(move |i| [i % nx, i / nx % ny, i / (nx * ny)])
}

/// Builds the box. The `counts` beyond its dimension are 0.
fn grid(shape: CellShape, pieces: &[Vec<u8>], counts: [usize; 3], sides: [f64; 3]) -> ParsedMesh {
    let dimension = shape.dimension();
    let mut source = ParsedMesh { space_dimension: dimension, ..ParsedMesh::default() };
    let point = |at: [usize; 3]| [0, 1, 2].map(|axis| at[axis] as f64 / counts[axis].max(1) as f64 * sides[axis]);
    source.points = positions(counts.map(|n| n + 1)).map(point).collect();
    let vertex = |[x, y, z]: [usize; 3]| (x + (counts[0] + 1) * (y + (counts[1] + 1) * z)) as u32;
    let faces = entities_of(shape, dimension - 1);
    let side = |(id, name): (i64, &&str)| {
        let axis = usize::from(name.as_bytes()[0] - b'x');
        let level = if name.ends_with("max") { counts[axis] } else { 0 };
        (axis, level, Group { id, name: Some(name.to_string()), members: Vec::new() })
    };
    let mut boundaries: Vec<_> = (1..).zip(SIDES[dimension - 1]).map(side).collect();
    for origin in positions(counts.map(|n| n.max(1))) {
        let centre = source.points.len() as u32;
        if shape == CellShape::Pyramid {
            source.points.push(combine([(0.5, point(origin)), (0.5, point(origin.map(|k| k + 1)))]));
        }
        for piece in pieces {
            let at = |corner: u8| {
                let offset = CellShape::Hexahedron.corners().get(usize::from(piece[usize::from(corner)]))?;
                Some([0, 1, 2].map(|axis| origin[axis] + offset[axis] as usize))
            };
            let vertex = |corner: u8| at(corner).map_or(centre, vertex);
            source.cells.tags.push(source.cells.kinds.len() as u64);
            source.cells.kinds.push(CellKind::linear(shape));
            source.cells.vertices.extend((0..piece.len() as u8).map(vertex));
            for (axis, level, group) in boundaries.iter_mut().filter(|side| origin[side.0].abs_diff(side.1) <= 1) {
                let on_side = faces
                    .iter()
                    .filter(|face| face.iter().all(|&corner| at(corner).is_some_and(|at| at[*axis] == *level)));
                group.members.extend(on_side.map(|face| padded(face.iter().copied().map(vertex))));
            }
        }
    }
    source.cells.use_vertices_as_nodes();
    source.regions.push(Group { id: 1, name: None, members: (0..source.cells.kinds.len() as u32).collect() });
    source.boundaries = boundaries.into_iter().map(|(_, _, group)| group).collect();
    source
}
