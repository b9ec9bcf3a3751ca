//! A subdomain, which is the cells of one rank, and the entities that it shares with other ranks.
//!
//! There are no global numbers. The shared vertices have the lowest numbers of a subdomain, in an order on which all ranks
//! agree. So they also agree on the frame of each shared entity, and on the order of those entities by their vertices.
//! Refinement keeps this up with no communication.

use crate::{Face, Group, LocalEntity, Mesh, RawMesh, locality, sets::ascending};
use sumfact_core::shape::CellShape;

/// An entity of one of this rank's cells that another rank has too: (cell, number of the [`LocalEntity`], rank).
pub(crate) type RemoteEntity = (u32, usize, u32);

/// An entity that another rank has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedEntity {
    /// Its id among [`Mesh::cell_entities`].
    pub entity: u32,
    /// Its shape.
    pub shape: CellShape,
    /// The other rank.
    pub rank: u32,
}

/// The vertices, edges and faces where one rank's subdomain meets the others. That of an undivided mesh is empty.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The rank whose subdomain this is.
    pub rank: u32,
    /// The shared entities in the order on which all ranks agree, each once for every other rank, ascending.
    pub shared: Vec<SharedEntity>,
    /// The number of cells at the end among which are all that have a shared entity. With one batch, those are the only ones.
    pub cells: usize,
}

impl Mesh {
    /// Returns the subdomain of one of `ranks`, by recursive bisection. They differ by at most one cell.
    ///
    /// A subdomain keeps every group, even if it has no member there. Each face of a group is in one subdomain.
    #[must_use]
    pub fn subdomain(&self, rank: usize, ranks: usize) -> Self {
        let (whole, rank) = (&self.raw, rank as u32);
        let centres = |cells: &[u32]| cells.iter().map(|&cell| whole.centre(cell as usize)).collect();
        let all: Vec<_> = (0..self.cells() as u32).collect();
        let owners = locality::owners(centres(&all), ranks);
        let (own, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|&cell| owners[cell as usize] == rank);
        let own: Vec<_> = locality::order(centres(&own)).into_iter().map(|k| own[k as usize]).collect();
        let mut places = vec![None; self.entity_count()];
        for (new, &old) in (0..).zip(&own) {
            (0..).zip(self.cell_entities(old as usize)).for_each(|(k, &id)| places[id as usize] = Some((new, k)));
        }
        let touches = others.iter().flat_map(|&cell| {
            let (known, rank) = (self.cell_entities(cell as usize).iter(), owners[cell as usize]);
            let shared = known.filter_map(|&id| places[id as usize]);
            shared.map(move |(cell, entity): (u32, u8)| (cell, entity.into(), rank))
        });
        let (raw, place) = whole.select(&own);
        Self::join(raw, moved(self.boundaries(), &place), touches.collect(), rank)
    }

    /// Finds the topology of cells that are upright, aligned, in order within each batch, and in regions. The ranks must agree on the order of the
    /// ids of shared vertices.
    pub(crate) fn join(
        mut raw: RawMesh,
        mut boundaries: Vec<Group<Face>>,
        mut touches: Vec<RemoteEntity>,
        rank: u32,
    ) -> Self {
        let per_cell = 3usize.pow(raw.dimension as u32);
        let local = |raw: &RawMesh, cell: u32, entity: usize| &LocalEntity::all(raw.shape(cell as usize))[entity];
        let vertex = |&(cell, entity, _): &RemoteEntity| match *local(&raw, cell, entity).corners() {
            [corner] => Some(raw.cell_vertices(cell as usize)[corner]),
            _ => None,
        };
        let first = ascending(touches.iter().filter_map(vertex));
        let (vertex_count, mut cells) = (raw.compact_vertices(&first), 0);
        if !first.is_empty() || raw.batch_cells.len() > 1 {
            let is_inside = |&cell: &u32| raw.cell_vertices(cell as usize).iter().all(|&v| v as usize >= first.len());
            let (inside, rim): (Vec<_>, Vec<_>) = (0..raw.tags.len() as u32).partition(is_inside);
            let (place, mut order);
            (cells, order) = (rim.len(), [inside, rim].concat());
            if raw.batch_cells.len() > 1 {
                order.sort_by_key(|&cell| raw.reference_cell(cell as usize));
                cells = if cells > 0 { order.len() } else { 0 };
            }
            (raw, place) = raw.select(&order);
            boundaries = moved(&boundaries, &place);
            touches.iter_mut().for_each(|touch| touch.0 = place[touch.0 as usize]);
        }
        raw.regions.iter_mut().for_each(|region| region.members.sort_unstable());
        boundaries.iter_mut().for_each(|boundary| boundary.members.sort_unstable());
        touches.sort_by_cached_key(|&(cell, entity, rank)| {
            let twin = raw.periodicity.labels.get(cell as usize * per_cell + entity).map(|label| label.twin);
            (local(&raw, cell, entity).key(raw.cell_vertices(cell as usize)), twin, rank)
        });
        let entities = crate::entities::identify(&raw, vertex_count);
        let describe = |(cell, entity, rank): RemoteEntity| {
            let id = entities.0[cell as usize * per_cell + entity];
            SharedEntity { entity: id, shape: local(&raw, cell, entity).shape, rank }
        };
        let mut shared: Vec<_> = touches.into_iter().map(describe).collect();
        shared.dedup();
        Self::assemble(raw, entities, boundaries, Interface { rank, shared, cells })
    }
}

/// Returns the groups with each face's cell at its new `place`, and without the faces of cells that have none.
fn moved(groups: &[Group<Face>], place: &[u32]) -> Vec<Group<Face>> {
    let face = |face: &Face| Some(Face { cell: place[face.cell as usize], ..*face }).filter(|new| new.cell != u32::MAX);
    groups.iter().map(|group| group.with(group.members.iter().filter_map(face))).collect()
}
