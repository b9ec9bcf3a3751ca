//! Glues a mesh along the periods that its source gives.

use super::links::{self, LinkCrossing};
use super::{EntityLabel, IDENTITY, Period, classes, determinant};
use crate::entities::identify;
use crate::raw::repeats;
use crate::{Face, Interface, LocalEntity, Mesh, Orientation};
use std::collections::{HashMap, HashSet};
use sumfact_core::{Result, bail, ensure};

/// For one periodic copy of an entity: the id of the root, which stands for all copies, and each of the copy's corners
/// with the root's corner that matches it.
type RootedCopy = (u32, [[u32; 2]; 4]);

/// Makes the copies of each entity one, which takes the frame of their root.
pub(super) fn glue(open: &Mesh, periods: &[Period]) -> Result<Mesh> {
    let d = open.dimension();
    let links = links::find(&open.raw, open.entities(), periods);
    let steps = links::walk(&links);
    let named = name_corners(open, &steps)?;
    let root = |id: u32| named.get(&id).map_or(id, |named| named.0);

    let mut raw = open.raw.clone();
    raw.periodicity.motions = periods.iter().map(|period| (period.rotation, period.shift)).collect();
    raw.periodicity.set_frames(open.entities(), &steps, periods);
    let mut is_linked = vec![false; open.entity_count()];
    named.keys().for_each(|&id| is_linked[id as usize] = true);
    for cell in 0..open.cells() {
        for (entity, &id) in LocalEntity::all(open.shape(cell)).iter().zip(open.cell_entities(cell)) {
            let (mut twin, mut vertices) = (id, [0; 8]);
            vertices[..1 << d].copy_from_slice(open.cell_vertices(cell));
            if is_linked[id as usize] {
                twin = named[&id].0;
                entity.corners().iter().for_each(|&corner| vertices[corner] = renamed(&named[&id], vertices[corner]));
            }
            let orientation = if entity.axes().len() < d { entity.orientation(&vertices).0 as u8 } else { 0 };
            raw.periodicity.labels.push(EntityLabel { twin, orientation });
        }
    }
    ensure_face_to_face(open, &steps, &raw.periodicity.labels)?;
    // Among copies of one vertex, the lowest is marked. Only a translation is sure to keep that so.
    let class = classes(periods, open.entity_counts()[0]);
    raw.periodicity.has_unmatched_marks = links.iter().any(|link| match link.corners[0] {
        [a, b, c, u32::MAX] if c != u32::MAX => {
            link.rotation != IDENTITY && repeats(&[a, b, c].map(|v| class[v as usize]))
        }
        _ => false,
    });

    raw.vertices.iter_mut().filter(|vertex| is_linked[**vertex as usize]).for_each(|vertex| *vertex = root(*vertex));
    let vertex_count = raw.compact_vertices(&[]);
    let entities = identify(&raw, vertex_count);
    // With three cells across every period, the vertices alone tell the entities and their frames.
    let labels = std::mem::take(&mut raw.periodicity.labels);
    if (0..open.cells()).any(|cell| raw.meets_itself(cell)) || identify(&raw, vertex_count).0 != entities.0 {
        raw.periodicity.labels = labels;
    }

    // A face stays on the side where its group lists it, and counts once if the group lists both.
    let mut boundaries = open.boundaries().to_vec();
    let id = |face: &Face| root(open.cell_entities(face.cell as usize)[open.raw.entity(*face).number]);
    for boundary in &mut boundaries {
        let mut seen = HashSet::new();
        boundary.members.retain(|face| seen.insert(id(face)));
    }
    Ok(Mesh::assemble(raw, entities, boundaries, Interface::default()))
}

fn renamed((_, corners): &RootedCopy, corner: u32) -> u32 {
    corners.iter().find(|pair| pair[0] == corner).map_or(corner, |pair| pair[1])
}

/// Carries the corners of each root to all of its copies.
fn name_corners(open: &Mesh, steps: &[LinkCrossing<'_>]) -> Result<HashMap<u32, RootedCopy>> {
    let mut named = HashMap::new();
    for step in steps {
        let ([from, to], [own, image]) = (step.ordered(step.link.copies), step.ordered(step.link.corners));
        let before = *named.entry(from).or_insert((step.root, own.map(|corner| [corner; 2])));
        let after = std::array::from_fn(|k| [image[k], renamed(&before, own[k])]);
        let known = named.entry(to).or_insert((step.root, after));
        ensure!(
            after.iter().all(|&[corner, name]| renamed(known, corner) == name),
            Mesh,
            "the periods take an edge of {} to itself, end for end; put a vertex where their axis crosses it",
            describe(open, to)
        );
    }
    Ok(named)
}

/// Checks that, in a mesh that fills its space, each period takes a cell to the other side of the face that it meets.
fn ensure_face_to_face(open: &Mesh, steps: &[LinkCrossing<'_>], labels: &[EntityLabel]) -> Result<()> {
    if open.dimension() < open.space_dimension() {
        return Ok(());
    }

    let faces_outward = |&face @ Face { cell, side }: &Face| {
        let slot = open.slot(cell as usize, open.raw.entity(face).number);
        let opposes = Orientation(labels[slot].orientation.into()).opposes_normal(usize::from(side / 2));
        (open.entities()[slot], opposes ^ (side % 2 == 1))
    };
    let (outward, mut partners): (HashMap<_, _>, _) =
        (open.outer_faces().iter().map(faces_outward).collect(), HashMap::new());

    for link in steps.iter().map(|step| step.link).filter(|link| link.corners[0][open.dimension() - 1] != u32::MAX) {
        let [a, b] = link.copies;
        let is_only = *partners.entry(a).or_insert(b) == b && *partners.entry(b).or_insert(a) == a;
        let fault = match (outward.get(&a), outward.get(&b)) {
            (Some(a), Some(b)) if is_only && (a == b) == (determinant(link.rotation) < 0.0) => continue,
            (Some(_), Some(_)) if is_only => "takes the one cell onto the other, and not to its far side",
            _ => "would give a face more than two cells",
        };
        bail!(
            Mesh,
            "the period that pairs a face of {} with one of {} {fault}; pair the faces by the translation or \
             rotation that repeats the mesh, or if they were only to be meshed alike, delete `$Periodic`",
            describe(open, a),
            describe(open, b)
        );
    }
    Ok(())
}

/// Names the first cell that has an entity.
fn describe(mesh: &Mesh, id: u32) -> String {
    mesh.raw.describe((0..mesh.cells()).find(|&cell| mesh.cell_entities(cell).contains(&id)).unwrap_or(0))
}
