//! Bodies that touch or overlap without sharing their faces.
//!
//! A body is a set of cells that are connected through faces. If a mesh has several, each outer face is compared with
//! the nearby cells of the other bodies. Within one body only overlap is looked for, so it may have slits.

mod contact;
mod tree;

use crate::sets::DisjointSets;
use crate::{Face, LocalEntity, Mesh, RawMesh};
use contact::{DEPTH, FaceProbe};
use rayon::prelude::*;
use sumfact_core::{Result, bail};

pub(crate) use contact::{BoundingBox, bounds};
pub(crate) use tree::CellTree;

/// What to do about bodies that touch or overlap without sharing vertices, so that nothing would pass between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bodies {
    /// Refuse the mesh.
    #[default]
    Refuse,
    /// Join the bodies where their faces coincide, and refuse the mesh if they also meet in any other way.
    Fuse,
    /// Leave the bodies apart, each with its own boundary. One piece of a partitioned mesh is accepted too.
    Apart,
}

impl std::fmt::Display for Bodies {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Returns the pairs of vertices that fusing makes one. There are none unless that is asked for.
pub(crate) fn vertices_to_fuse(mesh: &Mesh, how: Bodies) -> Result<Vec<[u32; 2]>> {
    let labels = (how != Bodies::Apart).then(|| label(mesh));
    let Some(body_of) = labels.filter(|all| all.iter().any(|&body| body != 0)) else { return Ok(Vec::new()) };
    let tree = CellTree::new(&mesh.raw, &body_of);
    let near = |probe: &FaceProbe| tree.others_near(&probe.bounds, body_of[probe.face.cell as usize]);
    let (faces, probe) = (mesh.outer_faces(), |face: Face| FaceProbe::new(mesh, face));
    // Each face gives the vertices that it shares with another body, or else the cell of one that it meets.
    let examine = |&face: &Face| {
        let probe = probe(face);
        let cells = near(&probe);
        let shared = cells.iter().filter(|_| how == Bodies::Fuse).filter_map(|&cell| probe.common_corners(cell));
        let shared: Vec<_> = shared.flatten().collect();
        let met = cells.iter().filter(|_| shared.is_empty()).find_map(|&cell| Some((cell, probe.meets(cell, 0.0)?)));
        (shared, met.map(|(cell, point)| (face.cell as usize, cell, point)))
    };
    let Some(touch @ (first, second, _)) = faces.par_iter().find_map_first(|face| examine(face).1) else {
        return Ok(faces.par_iter().filter(|_| how == Bodies::Fuse).flat_map_iter(|face| examine(face).0).collect());
    };

    let of_either = |face: &&Face| [body_of[first], body_of[second]].contains(&body_of[face.cell as usize]);
    let overlap = faces.par_iter().filter(of_either).find_map_first(|&face| {
        let probe = probe(face);
        near(&probe).into_iter().find_map(|cell| Some((face.cell as usize, cell, probe.meets(cell, DEPTH)?)))
    });
    let (first, second, point) = overlap.unwrap_or(touch);
    let (fault, remedy) = match (overlap, how) {
        (Some(_), _) => ("overlap", "Mesh them as one model"),
        (None, Bodies::Fuse) => ("touch, but their faces do not match", "Mesh them as one model"),
        (None, _) => ("touch, but share no face", "To join them, set `bodies` to `fuse`, or mesh them as one model"),
    };
    bail!(
        Mesh,
        "two bodies {fault}: cells {} and {} meet at {}, where nothing would pass between them. {remedy}, as with \
         Gmsh's `BooleanFragments`. If they are meant apart, set `bodies` to `apart` (in the command, `--bodies apart`)",
        mesh.tag(first),
        mesh.tag(second),
        mesh.raw.describe_point(point)
    )
}

/// Checks that the middle of no outer face lies inside another cell, as it does where a body runs into itself.
pub(crate) fn ensure_no_overlap(mesh: &Mesh, how: Bodies) -> Result<()> {
    if how == Bodies::Apart {
        return Ok(());
    }
    let tree = CellTree::new(&mesh.raw, &Vec::from_iter(0..mesh.cells() as u32));
    let overlap = mesh.outer_faces().par_iter().find_map_first(|&face| {
        let (probe, own) = (FaceProbe::new(mesh, face), face.cell as usize);
        let is_distant = |&cell: &usize| !mesh.cell_vertices(cell).iter().any(|v| mesh.cell_vertices(own).contains(v));
        let cells = tree.others_near(&probe.around_middle(DEPTH), face.cell);
        cells.into_iter().filter(is_distant).find_map(|cell| Some((own, cell, probe.meets(cell, DEPTH)?)))
    });
    let Some((first, second, point)) = overlap else { return Ok(()) };
    bail!(
        Mesh,
        "a body overlaps itself: cells {} and {} meet at {}. Correct the geometry or, if that is meant, set `bodies` to \
         `apart` (in the command, `--bodies apart`)",
        mesh.tag(first),
        mesh.tag(second),
        mesh.raw.describe_point(point)
    )
}

/// Returns the body of each cell, as the least cell in it.
fn label(mesh: &Mesh) -> Vec<u32> {
    let mut bodies = DisjointSets::new(mesh.cells());
    let mut first_cell = vec![u32::MAX; mesh.entity_count()];
    for cell in 0..mesh.cells() as u32 {
        for (_, entity) in LocalEntity::sides(mesh.shape(cell as usize)) {
            let first = &mut first_cell[mesh.cell_entities(cell as usize)[entity.number] as usize];
            *first = cell.min(*first);
            bodies.join(*first, cell);
        }
    }
    bodies.into_least()
}

/// Returns a raw mesh in which these `pairs` of vertices are one.
pub(crate) fn fuse(mesh: Mesh, pairs: &[[u32; 2]]) -> RawMesh {
    let mut copies = DisjointSets::new(mesh.entity_counts()[0]);
    pairs.iter().for_each(|&[a, b]| copies.join(a, b));
    let new = copies.into_least();
    let key = |face: &Face| mesh.raw.entity(*face).key(mesh.cell_vertices(face.cell as usize));
    let boundaries = mesh.boundaries().iter().map(|group| group.with(group.members.iter().map(key))).collect();
    let mut raw = RawMesh { boundaries, ..mesh.raw };
    raw.renumber_vertices(&new, new.len() as u32);
    let count = (0..).zip(new).filter(|(old, new)| old != new).count();
    raw.notices.push(format!("fused the bodies that touch, by merging {count} of their vertices with others"));
    raw
}
