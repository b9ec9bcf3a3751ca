//! The graph of the entities that the periods take to each other, in a mesh that is cut open along them.

use super::{Period, Rotation};
use crate::{LocalEntity, RawMesh};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Says that a period takes one copy of an entity to another, or to itself if it lies on the axis.
pub(super) struct PeriodicLink {
    /// The entity ids of the copy and of its image.
    pub copies: [u32; 2],
    /// The corners of both, in matching order and padded with `u32::MAX`.
    pub corners: [[u32; 4]; 2],
    pub rotation: Rotation,
}

/// Returns the links between the entities with these `ids`, which are listed by cell and entity.
pub(super) fn find(raw: &RawMesh, ids: &[u32], periods: &[Period]) -> Vec<PeriodicLink> {
    let mut paired = vec![false; raw.vertices.iter().max().map_or(0, |&last| last as usize + 1)];
    periods.iter().flat_map(|period| period.pairs.as_flattened()).for_each(|&vertex| paired[vertex as usize] = true);
    let mut entities = BTreeMap::new();
    for (cell, ids) in ids.chunks(3usize.pow(raw.dimension as u32)).enumerate() {
        let (vertices, local_entities) = (raw.cell_vertices(cell), LocalEntity::all(raw.shape(cell)));
        let is_paired = |entity: &LocalEntity| entity.corners().iter().all(|&corner| paired[vertices[corner] as usize]);
        let is_on_rim = |entity: &LocalEntity| entity.axes().len() < raw.dimension && is_paired(entity);
        let on_rim = local_entities.iter().zip(ids).filter(|(entity, _)| is_on_rim(entity));
        entities.extend(on_rim.map(|(entity, &id)| (entity.key(vertices), id)));
    }
    let mut links = Vec::new();
    for Period { rotation, pairs, .. } in periods {
        let images: HashMap<_, _> = pairs.iter().map(|&[from, to]| (from, to)).chain([(u32::MAX, u32::MAX)]).collect();
        let link = |(corners, &id): (&[u32; 4], &u32)| {
            let [a, b, c, d] = corners.map(|corner| images.get(&corner).copied());
            let image = [a?, b?, c?, d?];
            let mut key = image;
            key.sort_unstable();
            Some(PeriodicLink { copies: [id, *entities.get(&key)?], corners: [*corners, image], rotation: *rotation })
        };
        let starting_at = |&[vertex, _]: &[u32; 2]| entities.range([vertex, 0, 0, 0]..[vertex + 1, 0, 0, 0]);
        let (moved, fixed): (Vec<_>, Vec<_>) =
            pairs.iter().flat_map(starting_at).filter_map(link).partition(|link| link.copies[0] != link.copies[1]);
        // The axis counts only where it bounds the paired faces.
        let rim: HashSet<_> = moved.iter().flat_map(|link| link.corners[0]).chain([u32::MAX]).collect();
        links.extend(fixed.into_iter().filter(|link| link.corners[0].iter().all(|corner| rim.contains(corner))));
        links.extend(moved);
    }
    links
}

/// One step of a walk through the periodic copies of an entity: along a link, from a copy that is already reached.
pub(super) struct LinkCrossing<'a> {
    pub link: &'a PeriodicLink,
    /// The end of the link at which the step starts.
    pub start: usize,
    /// The copy that stands for all copies of the entity.
    pub root: u32,
}

impl LinkCrossing<'_> {
    /// Puts the two things that belong to the ends of the link in the order of the step.
    pub fn ordered<V: Copy>(&self, ends: [V; 2]) -> [V; 2] {
        [ends[self.start], ends[1 - self.start]]
    }
}

/// Crosses every link once. Where it can be, a root is not the image of another copy.
pub(super) fn walk(links: &[PeriodicLink]) -> Vec<LinkCrossing<'_>> {
    let mut around = HashMap::<_, Vec<_>>::new();
    for (number, link) in links.iter().enumerate() {
        (0..2).for_each(|end| around.entry(link.copies[end]).or_default().push((number, end)));
    }
    let moves = |link: &&PeriodicLink| link.copies[0] != link.copies[1];
    let images: HashSet<_> = links.iter().filter(moves).map(|link| link.copies[1]).collect();
    let mut roots: Vec<_> = links.iter().map(|link| link.copies[0]).collect();
    roots.sort_by_key(|copy| images.contains(copy));
    let (mut steps, mut crossed) = (Vec::new(), vec![false; links.len()]);
    for root in roots {
        let mut pending = vec![root];
        while let Some(copy) = pending.pop() {
            for (number, start) in around.remove(&copy).unwrap_or_default() {
                if !std::mem::replace(&mut crossed[number], true) {
                    steps.push(LinkCrossing { link: &links[number], start, root });
                    pending.push(links[number].copies[1 - start]);
                }
            }
        }
    }
    steps
}
