//! Meshes from a user's own arrays.

use crate::formats::{CellKind, Conversion};
use crate::sets::ascending;
use crate::{Bodies, Group, Mesh, RawMesh};
use std::collections::BTreeMap;
use sumfact_core::element::MAX_DENSE_ORDER;
use sumfact_core::shape::{CellShape, ReferenceCell, position};
use sumfact_core::{Result, bail, ensure};

/// The arrays that describe a mesh. The optional ones may be empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrays<'a> {
    /// The dimension d of the cells.
    pub dimension: usize,
    /// The number of coordinates of a point.
    pub space_dimension: usize,
    /// The order of the cells' maps.
    pub order: usize,
    /// The coordinates, point by point.
    pub points: &'a [f64],
    /// For each cell, the indices of its points at equispaced reference positions: x fastest in a tensor cell, and
    /// otherwise in [VTK's order](CellShape::vtk_nodes).
    pub cells: &'a [usize],
    /// Optional: the shape of all cells, or of each. Without it they are tensor cells.
    pub shapes: &'a [CellShape],
    /// Optional: the region of each cell.
    pub region_ids: &'a [i64],
    /// Optional: for each boundary face, the indices of its corner points in any order. Among quadrilaterals, a triangle
    /// repeats one.
    pub faces: &'a [usize],
    /// The boundary of each of those faces.
    pub face_ids: &'a [i64],
    /// Optional: the names of regions.
    pub region_names: &'a [(i64, String)],
    /// Optional: the names of boundaries.
    pub boundary_names: &'a [(i64, String)],
    /// What to do about bodies that touch or overlap.
    pub bodies: Bodies,
}

impl Mesh {
    /// Makes a mesh from arrays. Cells touch where they share corner points, and a cell's tag is its index.
    ///
    /// # Errors
    /// `Argument` if the lengths, indices or names do not fit each other, and as for [`Mesh::new`].
    pub fn from_arrays(arrays: &Arrays) -> Result<Self> {
        let Arrays { dimension, space_dimension, order, points, cells, region_ids, faces, face_ids, .. } = *arrays;
        let mut raw = RawMesh { dimension, space_dimension, order, bodies: arrays.bodies, ..RawMesh::default() };
        let estimate = cells.len() as f64 / (order as f64 + 1.0).powf(dimension as f64);
        raw.ensure_room(estimate, "the mesh", "use a coarser mesh")?;
        let tensor = [CellShape::tensor(dimension)];
        let shapes = if arrays.shapes.is_empty() { &tensor } else { arrays.shapes };
        let layouts = CellLayout::all(shapes, &raw)?;
        let layout = |cell: usize| &layouts[&shapes[cell % shapes.len()]];
        let is_tensor = layouts.keys().all(|shape| shape.is_tensor());
        let per_face =
            if dimension == 3 && !is_tensor && faces.len() != 4 * face_ids.len() { 3 } else { 1 << (dimension - 1) };
        let listed = (0..shapes.len()).map(|cell| layout(cell).points.len()).sum();
        let whole = |what: &str, len: usize, each: usize| {
            ensure!(len.is_multiple_of(each), Argument, "{what} take {each} numbers each, but {len} were given in all");
            Ok(len / each)
        };
        let point_count = whole("points", points.len(), space_dimension)?;
        let fits = shapes.len() == 1 || cells.len() == listed;
        ensure!(
            fits,
            Argument,
            "the {} shapes have {listed} points together, but the cells list {}",
            shapes.len(),
            cells.len()
        );
        let cell_count = shapes.len() * whole("cells", cells.len(), listed)?;
        let face_count = whole("faces", faces.len(), per_face)?;
        ensure!(point_count < u32::MAX as usize, Limit, "{point_count} points are too many; the limit is 2^32 - 2");
        let fits = region_ids.is_empty() || region_ids.len() == cell_count;
        ensure!(fits, Argument, "{cell_count} cells need a region id each, but {} were given", region_ids.len());
        let fits = face_ids.len() == face_count;
        ensure!(fits, Argument, "{face_count} faces need a boundary id each, but {} were given", face_ids.len());
        let ensure_known =
            |what: &str, number: usize, indices: &[usize]| match indices.iter().find(|&&k| k >= point_count) {
                Some(point) => {
                    bail!(Argument, "{what} {number} uses point {point}, but the {point_count} points count from 0")
                }
                None => Ok(()),
            };
        faces.chunks(per_face).enumerate().try_for_each(|(number, face)| ensure_known("face", number, face))?;

        raw.ensure_room(cell_count as f64, "the mesh", "use a coarser mesh")?;
        raw.nodes.reserve_exact(cell_count * raw.cell_size());
        let (mut rest, mut scratch) = (cells, Default::default());
        for number in 0..cell_count {
            let CellLayout { shape, points: places, corners, conversion } = layout(number);
            let cell;
            (cell, rest) = rest.split_at(places.len());
            ensure_known("cell", number, cell)?;
            raw.reference_cells.extend((!is_tensor).then_some(ReferenceCell::from(*shape)));
            raw.vertices.extend(corners.iter().map(|&place| cell[place] as u32));
            for c in 0..space_dimension {
                let coordinate = |node: usize| points[cell[places[node]] * space_dimension + c];
                conversion.convert(cell.len(), coordinate, &mut scratch, &mut raw.nodes);
            }
        }
        raw.tags = (0..cell_count as u64).collect();
        let region_ids = region_ids.iter().copied().chain(std::iter::repeat(1));
        raw.regions = groups("region", region_ids.zip(0..cell_count as u32), arrays.region_names)?;
        let faces = faces.chunks(per_face).map(|face| ascending(face.iter().map(|&point| point as u32)));
        let keys = faces.map(|face| std::array::from_fn(|k| face.get(k).copied().unwrap_or(u32::MAX)));
        raw.boundaries = groups("boundary", face_ids.iter().copied().zip(keys), arrays.boundary_names)?;
        Self::new(raw)
    }
}

/// How the cells of one shape list their points.
struct CellLayout {
    shape: CellShape,
    /// Where each point of the lattice is listed, and each corner of the cube.
    points: Vec<usize>,
    corners: Vec<usize>,
    conversion: Conversion,
}

impl CellLayout {
    fn all(shapes: &[CellShape], raw: &RawMesh) -> Result<BTreeMap<CellShape, Self>> {
        let RawMesh { dimension: d, order, .. } = *raw;
        let new = |shape: CellShape| {
            ensure!(
                shape.dimension() == d,
                Argument,
                "a {shape} is no cell of a {d}D mesh; correct the shape or the dimension"
            );
            let most = match shape {
                CellShape::Pyramid => 2,
                _ if shape.is_tensor() => order,
                _ => MAX_DENSE_ORDER,
            };
            ensure!(order <= most, Limit, "a {shape} from arrays can have order {most} at most, not {order}");
            let lattice = shape.lattice(order as i32);
            let mut points: Vec<_> = (0..lattice.len()).collect();
            if !shape.is_tensor() {
                (0..)
                    .zip(shape.vtk_nodes(order as i32))
                    .for_each(|(place, node)| points[position(&lattice, node)] = place);
            }
            let corner = |k: usize| points[position(&lattice, shape.corner_point(k).map(|x| x as i32 * order as i32))];
            let (corners, kind) =
                ((0..1 << d).map(corner).collect(), CellKind { order: order as u8, ..CellKind::linear(shape) });
            Ok((shape, Self { shape, points, corners, conversion: Conversion::new(kind, order) }))
        };
        ascending(shapes.iter().copied()).into_iter().map(new).collect()
    }
}

/// Collects members by id, and names the groups.
fn groups<M>(what: &str, members: impl Iterator<Item = (i64, M)>, names: &[(i64, String)]) -> Result<Vec<Group<M>>> {
    let mut groups = BTreeMap::new();
    for (id, member) in members {
        groups.entry(id).or_insert_with(|| Group { id, name: None, members: Vec::new() }).members.push(member);
    }
    for (id, name) in names {
        let Some(group) = groups.get_mut(id) else {
            bail!(Argument, "the name \"{name}\" is given to {what} {id}, which has no members");
        };
        group.name = Some(name.clone());
    }
    Ok(groups.into_values().collect())
}
