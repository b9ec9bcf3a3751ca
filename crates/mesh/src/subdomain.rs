//! One rank's part of a mesh, and the entities that it shares with other ranks.
//!
//! There are no global numbers. The shared vertices have the lowest numbers of a part, in an order on which all ranks
//! agree. So they also agree on the frame of each shared entity, and on the order of those entities by their vertices.
//! Refinement keeps this up with no communication.

use crate::{Draft, Face, Group, Mesh, Part, locality};

/// Says that another rank has a part of a cell too: the cell, the number of the [`Part`], and the rank.
pub(crate) type Touch = (u32, usize, u32);

/// An entity that another rank has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shared {
    /// Its id among [`Mesh::cell_entities`].
    pub entity: u32,
    /// Its dimension.
    pub dimension: usize,
    /// The other rank.
    pub rank: u32,
}

/// Where a part meets the others. That of a whole mesh is empty.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The rank whose part this is.
    pub rank: u32,
    /// The shared entities in the order on which all ranks agree, each once for every other rank, ascending.
    pub shared: Vec<Shared>,
    /// The number of cells that have a shared entity. They come last.
    pub cells: usize,
}

/// Returns how many of `cells` the ranks before `rank` take. The first rank always has one.
pub(crate) fn first_cell(cells: usize, rank: usize, ranks: usize) -> usize {
    (cells as u128 * rank as u128).div_ceil(ranks as u128) as usize
}

impl Mesh {
    /// Returns the part of one of `ranks`, by recursive bisection. The parts differ by at most one cell.
    ///
    /// A part keeps every group, even if it has no member there. Each face of a group is in one part.
    #[must_use]
    pub fn subdomain(&self, rank: usize, ranks: usize) -> Self {
        let (whole, rank) = (&self.draft, rank as u32);
        let centres = |cells: &[u32]| cells.iter().map(|&cell| whole.centre(cell as usize)).collect();
        let all: Vec<_> = (0..self.cells() as u32).collect();
        let owners = locality::owners(centres(&all), ranks);
        let (own, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|&cell| owners[cell as usize] == rank);
        let own: Vec<_> = locality::order(centres(&own)).into_iter().map(|k| own[k as usize]).collect();
        let mut places = vec![None; self.entity_counts().iter().sum()];
        for (new, &old) in (0..).zip(&own) {
            (0..).zip(self.cell_entities(old as usize)).for_each(|(k, &id)| places[id as usize] = Some((new, k)));
        }
        let touches = others.iter().flat_map(|&cell| {
            let (known, rank) = (self.cell_entities(cell as usize).iter(), owners[cell as usize]);
            known.filter_map(|&id| places[id as usize]).map(move |(cell, part): (u32, u8)| (cell, part.into(), rank))
        });
        let (draft, place) = whole.select(&own);
        Self::join(draft, moved(self.boundaries(), &place), touches.collect(), rank)
    }

    /// Finds the topology of cells that are upright, in order and in regions. The ranks must agree on the order of the
    /// ids of shared vertices.
    pub(crate) fn join(mut draft: Draft, mut boundaries: Vec<Group<Face>>, mut touches: Vec<Touch>, rank: u32) -> Self {
        let parts = Part::all(draft.dimension);
        let vertex = |&(cell, part, _): &Touch| match *parts[part].corners() {
            [corner] => Some(draft.cell_vertices(cell as usize)[corner]),
            _ => None,
        };
        let mut first: Vec<_> = touches.iter().filter_map(vertex).collect();
        first.sort_unstable();
        first.dedup();
        let (vertex_count, mut cells) = (draft.compact_vertices(&first), 0);
        if !first.is_empty() {
            let is_inside = |&cell: &u32| draft.cell_vertices(cell as usize).iter().all(|&v| v as usize >= first.len());
            let (inside, rim): (Vec<_>, Vec<_>) = (0..draft.tags.len() as u32).partition(is_inside);
            let place;
            (cells, (draft, place)) = (rim.len(), draft.select(&[inside, rim].concat()));
            boundaries = moved(&boundaries, &place);
            touches.iter_mut().for_each(|touch| touch.0 = place[touch.0 as usize]);
        }
        draft.regions.iter_mut().for_each(|region| region.members.sort_unstable());
        boundaries.iter_mut().for_each(|boundary| boundary.members.sort_unstable());
        touches.sort_by_cached_key(|&(cell, part, rank)| {
            let twin = draft.periodicity.labels.get(cell as usize * parts.len() + part).map(|label| label.twin);
            (parts[part].key(draft.cell_vertices(cell as usize)), twin, rank)
        });
        let entities = crate::entities::identify(&draft, vertex_count);
        let describe = |(cell, part, rank): Touch| {
            let entity = entities.0[cell as usize * parts.len() + part];
            Shared { entity, dimension: parts[part].axes().len(), rank }
        };
        let mut shared: Vec<_> = touches.into_iter().map(describe).collect();
        shared.dedup();
        Self::assemble(draft, entities, boundaries, Interface { rank, shared, cells })
    }

    /// Returns the vertex that each entity becomes in a refinement, and what the children of the cells then share.
    pub(crate) fn split_interface(&self) -> (Vec<u32>, Vec<Touch>) {
        let (d, Interface { shared, cells, .. }) = (self.dimension(), self.interface());
        let runs: Vec<_> = shared.chunk_by(|a, b| a.entity == b.entity).collect();
        let mut vertices: Vec<_> = (runs.len() as u32..).take(self.entity_counts().iter().sum()).collect();
        (0..).zip(&runs).for_each(|(vertex, run)| vertices[run[0].entity as usize] = vertex);
        let (parts, mut touches) = (3usize.pow(d as u32), Vec::new());
        for child in (self.cells() - cells) << d..self.cells() << d {
            for part in 0..parts {
                let parent = self.cell_entities(child >> d)[Part::in_parent(d, child, part).0];
                let others = runs.get(vertices[parent as usize] as usize).copied().unwrap_or_default();
                touches.extend(others.iter().map(|other| (child as u32, part, other.rank)));
            }
        }
        (vertices, touches)
    }
}

/// Returns the groups with each face's cell at its new `place`, and without the faces of cells that have none.
fn moved(groups: &[Group<Face>], place: &[u32]) -> Vec<Group<Face>> {
    let face = |face: &Face| Some(Face { cell: place[face.cell as usize], ..*face }).filter(|new| new.cell != u32::MAX);
    groups.iter().map(|group| group.with(group.members.iter().filter_map(face))).collect()
}
