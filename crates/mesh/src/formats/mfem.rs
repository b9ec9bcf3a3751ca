//! MFEM's conforming mesh files, versions 1.0, 1.2 and 1.3.

mod inline;
mod nodes;

use super::conversion::CellKind;
use super::cursor::{Cursor, finite, quoted, unexpected};
use super::parsed::{NONE, ParsedMesh, REPEATS, padded, repeats};
use super::shape::{CellShape, SHAPES, entity_corners};
use crate::Group;
use std::collections::{BTreeMap, BTreeSet};
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Result, bail, ensure};

/// Returns the corners, edges or faces of a shape, in MFEM's order, by their `dimension`.
fn entities_of(shape: CellShape, dimension: usize) -> Vec<Vec<u8>> {
    entity_corners(match (shape, dimension) {
        (_, 0) => &"0 1 2 3 4 5 6 7 "[..2 * shape.corners().len()],
        (CellShape::Triangle, 1) => "01 12 20",
        (CellShape::Quadrilateral, 1) => "01 12 23 30",
        (CellShape::Tetrahedron, 1) => "01 02 03 12 13 23",
        (CellShape::Tetrahedron, 2) => "123 032 013 021",
        (CellShape::Hexahedron, 1) => "01 12 32 03 45 56 76 47 04 15 26 37",
        (CellShape::Hexahedron, 2) => "3210 0154 1265 2376 3047 4567",
        (CellShape::Prism, 1) => "01 12 20 34 45 53 03 14 25",
        (CellShape::Prism, 2) => "021 345 0143 1254 2035",
        (CellShape::Pyramid, 2) => "3210 014 124 234 304",
        _ => "",
    })
}

/// Reads a file that starts with `MFEM`.
pub fn read(cursor: &mut Cursor) -> Result<ParsedMesh> {
    cursor.locating(|cursor| {
        cursor.skip_space();
        let header = cursor.until(|byte| matches!(byte, b'\n' | b'\r' | b'#'));
        let small = header.to_ascii_lowercase();
        let words: Vec<_> = small.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take(5).collect();
        match *words.get(1..).unwrap_or_default() {
            [b"mesh", b"v1.0" | b"v1.2" | b"v1.3"] => conforming(cursor),
            [b"inline", b"mesh", b"v1.0"] => inline::read(cursor),
            [b"nurbs", ..] => bail!(
                Mesh,
                "NURBS meshes are not supported; in MFEM, refine the mesh, call `Mesh::SetCurvature` to give it \
                 polynomial nodes, and save it again"
            ),
            [b"nc", ..] | [b"mesh", b"v1.1"] => bail!(
                Mesh,
                "non-conforming meshes, which have hanging nodes, are not supported; start from the conforming \
                 mesh and refine it uniformly"
            ),
            _ => bail!(Mesh, "{} is not supported; save the mesh as `MFEM mesh v1.0`, v1.2 or v1.3", quoted(header)),
        }
    })
}

fn conforming(cursor: &mut Cursor) -> Result<ParsedMesh> {
    let mut source = ParsedMesh::default();
    cursor.expect("dimension")?;
    let dimension = cursor.integer("the dimension")?;
    ensure!((1..=3).contains(&dimension), Mesh, "the dimension is {dimension}, but must be 1, 2 or 3");

    let mut highest = (0, 0);
    let cells = &mut source.cells;
    cursor.expect("elements")?;
    let regions = elements(cursor, dimension, &mut highest, |shape, vertices| {
        let cell = cells.kinds.len() as u32;
        cells.kinds.push(CellKind::linear(shape));
        cells.tags.push(cell.into());
        cells.vertices.extend(vertices);
        cell
    })?;
    source.regions = groups(cursor, "attribute_sets", regions)?;
    cursor.expect("boundary")?;
    let boundaries = elements(cursor, dimension - 1, &mut highest, |_, vertices| padded(vertices.iter().copied()))?;
    source.boundaries = groups(cursor, "bdr_attribute_sets", boundaries)?;

    cursor.expect("vertices")?;
    let count: u32 = cursor.integer("the number of vertices")?;
    ensure!(count as usize <= cursor.file_size(), Mesh, "the file is too short for {count} vertices; check the count");
    if highest.0 >= count && !source.cells.kinds.is_empty() {
        cursor.blame(highest.1);
        bail!(Mesh, "there is no vertex {}: the file has {count} vertices, numbered from 0", highest.0);
    }
    let mut has_nodes = cursor.accept("nodes");
    if !has_nodes {
        source.space_dimension = space_dimension(cursor, dimension)?;
        for _ in 0..count {
            let mut point = [0.0; 3];
            for coordinate in &mut point[..source.space_dimension] {
                *coordinate = finite(cursor.float("a coordinate")?)?;
            }
            source.points.push(point);
        }
        source.cells.use_vertices_as_nodes();
        // Nodes after the coordinates take their place.
        has_nodes = cursor.accept("nodes");
    }
    if has_nodes {
        nodes::read(cursor, dimension, count as usize, &mut source)?;
    }
    match &cursor.word().to_ascii_lowercase()[..] {
        b"" | b"mfem_mesh_end" => {}
        b"mfem_serial_mesh_end" => {
            // The first group is the rank by itself.
            let has_groups = cursor.accept("communication_groups") && cursor.accept("number_of_groups");
            source.is_piece = has_groups && cursor.integer::<u32>("the number of groups")? > 1;
        }
        word => return Err(unexpected(word, "the end of the mesh")),
    }
    Ok(source)
}

fn space_dimension(cursor: &mut Cursor, dimension: usize) -> Result<usize> {
    let found = cursor.integer("the number of coordinates")?;
    let fits = (dimension..=3).contains(&found);
    ensure!(fits, Mesh, "a {dimension}D mesh needs {dimension} to 3 coordinates, not {found}");
    Ok(found)
}

/// Reads a list of elements, and sorts what `add` makes of them by attribute.
///
/// `highest` follows the highest vertex and its place, since the number of vertices comes later.
fn elements<M>(
    cursor: &mut Cursor,
    dimension: usize,
    highest: &mut (u32, usize),
    mut add: impl FnMut(CellShape, &[u32]) -> M,
) -> Result<BTreeMap<i64, Vec<M>>> {
    let mut members = BTreeMap::<i64, Vec<M>>::new();
    for _ in 0..cursor.integer::<u32>("the number of elements, below 2³²")? {
        let attribute: i32 = cursor.integer("an element's attribute")?;
        let number: usize = cursor.integer("an element's geometry type")?;

        let Some(&shape) = SHAPES.get(number).filter(|shape| shape.dimension() == dimension) else {
            bail!(Mesh, "geometry type {number} is not a {dimension}D shape; check this line and the `dimension`");
        };
        let vertices = &mut [NONE; 8][..shape.corners().len()];
        for vertex in vertices.iter_mut() {
            *vertex = cursor.integer("a vertex, numbered from 0")?;
            *highest = (*vertex, cursor.mark()).max(*highest);
        }
        ensure!(!repeats(vertices), Mesh, "the element {REPEATS}");
        members.entry(attribute.into()).or_default().push(add(shape, vertices));
    }
    Ok(members)
}

/// Makes a group of each attribute, and reads the optional `section` of named sets.
///
/// A set of one attribute names that attribute. Any other set becomes a further group, numbered after the last.
fn groups<M: Copy>(cursor: &mut Cursor, section: &str, members: BTreeMap<i64, Vec<M>>) -> Result<Vec<Group<M>>> {
    let mut groups: Vec<_> = members.into_iter().map(|(id, members)| Group { id, name: None, members }).collect();
    let attributes = groups.len();
    let sets: u32 = if cursor.accept(section) { cursor.integer("a number of sets")? } else { 0 };
    let mut unions = Vec::new();
    for _ in 0..sets {
        let name = cursor.name()?;
        let mut set = BTreeSet::new();
        for _ in 0..cursor.integer::<u32>("the size of a set")? {
            let id: i64 = cursor.integer("an attribute")?;
            set.extend(groups.binary_search_by_key(&id, |group| group.id));
        }
        match set.first() {
            Some(&only) if set.len() == 1 && groups[only].name.is_none() => groups[only].name = Some(name),
            Some(_) => unions.push((name, set)),
            None => {}
        }
    }
    let listed: f64 = unions.iter().flat_map(|(_, set)| set).map(|&i| groups[i].members.len() as f64).sum();
    ensure_memory(32.0 * listed, "listing the attribute sets", "use fewer overlapping sets")?;
    for (later, (name, set)) in (1..).zip(unions) {
        let members = set.into_iter().flat_map(|i| &groups[i].members).copied().collect();
        groups.push(Group { id: groups[attributes - 1].id + later, name: Some(name), members });
    }
    Ok(groups)
}
