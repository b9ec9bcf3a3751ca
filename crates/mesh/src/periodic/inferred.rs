//! Finds the rotations of a mesh whose source gives one vertex several positions, from the shapes of the paired faces.

use super::frames::{angle, product, transposed};
use super::{IDENTITY, Period, Rotation, links, rotate};
use crate::entities::identify;
use crate::geometry::{Vec3, cross, minus, norm};
use crate::{LocalEntity, Mesh, RawMesh};
use std::collections::HashMap;

/// The share of the distance across the paired faces by which a file with few digits may misplace a point.
const ROUNDING: f64 = 2e-5;
/// Faces that differ by a smaller angle than this are taken for parallel.
const PARALLEL: f64 = 5e-3;
/// No tiling has this many different rotations between the faces of one tile.
const MOST_ROTATIONS: usize = 64;

/// Returns the mesh with the frames that its positions imply.
pub(super) fn infer(mut mesh: Mesh) -> Mesh {
    // The ends of a curve have no shape to tell a rotation by.
    if mesh.dimension() == 1 {
        return mesh;
    }
    let (points, positions) = cut_open(&mesh);
    if positions.len() == mesh.entity_counts()[0] {
        return mesh;
    }
    match periods(&mesh, paired_faces(&mesh, &points), &positions) {
        None => mesh.raw.periodicity.has_unknown_rotations = true,
        Some(periods) if periods.iter().any(|period| period.rotation != IDENTITY) => {
            let reference_cells = mesh.raw.reference_cells.clone();
            let open = RawMesh { dimension: mesh.dimension(), reference_cells, vertices: points, ..RawMesh::default() };
            let ids = identify(&open, positions.len()).0;
            mesh.raw.periodicity.set_frames(&ids, &links::walk(&links::find(&open, &ids, &periods)), &periods);
        }
        Some(_) => {}
    }
    mesh
}

/// Returns a point for each corner of each cell, and the points' positions. A vertex has one for each of its copies.
fn cut_open(mesh: &Mesh) -> (Vec<u32>, Vec<Vec3>) {
    let (raw, corners) = (&mesh.raw, 1 << mesh.dimension());
    let nodes: Vec<_> = (0..corners).map(|corner| raw.corner_node(corner)).collect();
    let (mut points, mut positions) = (raw.vertices.clone(), vec![[f64::NAN; 3]; mesh.entity_counts()[0]]);
    let mut copies = HashMap::<u32, Vec<u32>>::new();
    for (cell, points) in points.chunks_mut(corners).enumerate() {
        let at = |corner: usize| raw.position(cell, nodes[corner]);
        for (corner, point) in points.iter_mut().enumerate() {
            let (here, first) = (at(corner), &mut positions[*point as usize]);
            if first[0].is_nan() || *first == here {
                *first = here;
                continue;
            }
            // Cells with nodes of their own leave small gaps, which are no periods.
            let (shape, ends) = (raw.shape(cell), (0..mesh.dimension()).map(|axis| corner ^ 1 << axis));
            let ends = ends.filter(|&end| shape.corner_place(end) != shape.corner_place(corner));
            let edges = ends.map(|end| norm(minus(at(end), here)));
            let gap = 0.1 * edges.fold(f64::INFINITY, f64::min);
            let is_here = |point: &u32| norm(minus(positions[*point as usize], here)) <= gap;
            if !is_here(point) {
                let others = copies.entry(*point).or_default();
                *point = others.iter().copied().find(is_here).unwrap_or_else(|| {
                    others.push(positions.len() as u32);
                    positions.push(here);
                    positions.len() as u32 - 1
                });
            }
        }
    }
    (points, positions)
}

/// Returns, for each face that two cells see at different places, its points in the one with those in the other.
fn paired_faces(mesh: &Mesh, points: &[u32]) -> Vec<Vec<[u32; 2]>> {
    let d = mesh.dimension();
    let (mut firsts, mut faces) = (vec![u32::MAX; mesh.entity_count()], Vec::new());
    for cell in 0..mesh.cells() {
        for (_, entity) in LocalEntity::sides(mesh.shape(cell)) {
            let first = &mut firsts[mesh.cell_entities(cell)[entity.number] as usize];
            *first = (cell as u32).min(*first);
            let (first, own) = (*first as usize, mesh.cell_vertices(cell));
            let pair = |&corner: &usize| {
                let other = mesh.cell_vertices(first).iter().take_while(|&&vertex| vertex != own[corner]).count();
                [points[(first << d) + other], points[(cell << d) + corner]]
            };
            if entity.corners().iter().map(pair).any(|[a, b]| a != b) {
                faces.push(entity.corners().iter().map(pair).collect());
            }
        }
    }
    faces
}

/// Returns a period for each pair of faces, or nothing if they are not all parallel or congruent.
fn periods(mesh: &Mesh, mut faces: Vec<Vec<[u32; 2]>>, positions: &[Vec3]) -> Option<Vec<Period>> {
    let at = |point: u32| positions[point as usize];
    let all = || faces.iter().flat_map(|pairs| pairs.as_flattened()).map(|&point| at(point));
    let origin = all().next().unwrap_or_default();
    let noise = 2.0 * ROUNDING * all().map(|x| norm(minus(x, origin))).fold(0.0, f64::max);
    // Two directions in the face at one end of the pairs: its diagonals, two edges, or in a plane mesh the edge and z.
    let span = |pairs: &[[u32; 2]], end: usize| {
        let between = |a: usize, b: usize| minus(at(pairs[b][end]), at(pairs[a][end]));
        match pairs.len() {
            4 => [between(0, 3), between(1, 2)],
            3 => [between(0, 1), between(0, 2)],
            _ => [between(0, 1), IDENTITY[2]],
        }
    };
    let axes = |[u, v]: [Vec3; 2]| [u, cross(u, v), cross(u, cross(u, v))].map(|axis| axis.map(|x| x / norm(axis)));
    let misfit = |rotation: Rotation, pairs: &[[u32; 2]]| {
        let offset = |pair: &[u32; 2], end: usize| minus(at(pair[end]), at(pairs[0][end]));
        pairs.iter().map(|pair| norm(minus(rotate(rotation, offset(pair, 0)), offset(pair, 1)))).fold(0.0, f64::max)
    };
    // The largest faces give the most accurate rotations.
    let area = |[u, v]: [Vec3; 2]| norm(cross(u, v));
    faces.sort_by(|a, b| area(span(b, 0)).total_cmp(&area(span(a, 0))));
    let (mut known, mut periods) = (vec![IDENTITY], Vec::new());
    for pairs in faces {
        let ways = [pairs.iter().map(|&[from, to]| [to, from]).collect(), pairs];
        let tried = known.iter().flat_map(|&rotation| ways.iter().map(move |pairs| (rotation, pairs)));
        let (mut rotation, pairs) = tried.min_by(|a, b| misfit(a.0, a.1).total_cmp(&misfit(b.0, b.1)))?;
        if misfit(rotation, pairs) > noise {
            if mesh.dimension() < mesh.space_dimension() {
                // The edge of a surface does not show a rotation about itself.
                return None;
            }
            rotation = product(transposed(axes(span(pairs, 1))), axes(span(pairs, 0)));
            if angle(rotation) < PARALLEL {
                rotation = IDENTITY;
            } else if misfit(rotation, pairs) <= noise && known.len() < MOST_ROTATIONS {
                known.push(rotation);
            } else {
                return None;
            }
        }
        let shift = minus(at(pairs[0][1]), rotate(rotation, at(pairs[0][0])));
        periods.push(Period { rotation, shift, pairs: pairs.clone() });
    }
    Some(periods)
}
