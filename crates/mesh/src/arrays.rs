//! Meshes from a user's own arrays.

use crate::{Bodies, Group, Mesh, RawMesh, geometry::contract};
use std::collections::BTreeMap;
use sumfact_core::line::{self, Line};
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
    /// For each cell, the indices of its (order + 1)^d points at equispaced reference positions, x fastest.
    pub cells: &'a [usize],
    /// Optional: the region of each cell.
    pub region_ids: &'a [i64],
    /// Optional: for each boundary face, the indices of its 2^(d−1) corner points in any order.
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
        let (per_cell, per_face) = (raw.cell_size() / space_dimension, 1 << (dimension - 1));
        let whole = |what: &str, len: usize, each: usize| {
            ensure!(len.is_multiple_of(each), Argument, "{what} take {each} numbers each, but {len} were given in all");
            Ok(len / each)
        };
        let point_count = whole("points", points.len(), space_dimension)?;
        let (cell_count, face_count) = (whole("cells", cells.len(), per_cell)?, whole("faces", faces.len(), per_face)?);
        ensure!(point_count < u32::MAX as usize, Limit, "{point_count} points are too many; the limit is 2^32 - 2");
        let fits = region_ids.is_empty() || region_ids.len() == cell_count;
        ensure!(fits, Argument, "{cell_count} cells need a region id each, but {} were given", region_ids.len());
        let fits = face_ids.len() == face_count;
        ensure!(fits, Argument, "{face_count} faces need a boundary id each, but {} were given", face_ids.len());
        for (what, indices, each) in [("cell", cells, per_cell), ("face", faces, per_face)] {
            if let Some(k) = indices.iter().position(|&point| point >= point_count) {
                let (number, point) = (k / each, indices[k]);
                bail!(Argument, "{what} {number} uses point {point}, but the {point_count} points count from 0");
            }
        }

        let equispaced: Vec<_> = (0..=order).map(|k| k as f64 / order as f64).collect();
        let resample = line::values(&equispaced, &Line::lobatto(order + 1).points);
        let corners: Vec<_> = (0..1 << dimension).map(|corner| raw.corner_node(corner)).collect();
        raw.nodes.reserve_exact(cells.len() * space_dimension);
        for cell in cells.chunks(per_cell) {
            raw.vertices.extend(corners.iter().map(|&node| cell[node] as u32));
            for c in 0..space_dimension {
                let first = raw.nodes.len();
                raw.nodes.extend(cell.iter().map(|point| points[point * space_dimension + c]));
                // Up to order 2, equispaced points are the Gauss–Lobatto points.
                if order > 2 {
                    let values = contract(std::iter::repeat_n(&resample, dimension), &raw.nodes[first..]);
                    raw.nodes[first..].copy_from_slice(&values);
                }
            }
        }
        raw.tags = (0..cell_count as u64).collect();
        let region_ids = region_ids.iter().copied().chain(std::iter::repeat(1));
        raw.regions = groups("region", region_ids.zip(0..cell_count as u32), arrays.region_names)?;
        let keys =
            faces.chunks(per_face).map(|face| std::array::from_fn(|k| face.get(k).map_or(u32::MAX, |&p| p as u32)));
        raw.boundaries = groups("boundary", face_ids.iter().copied().zip(keys), arrays.boundary_names)?;
        Self::new(raw)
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
