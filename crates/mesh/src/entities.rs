//! Finds the edges and faces that cells share.

use crate::{Face, Group, Interface, LocalEntity, RawMesh, sets::ascending};

/// A map from sets of vertices to ids, with a chain of records for each vertex.
///
/// A set is filed under its vertex with the fewest cells, which keeps the chains short even around a hub. Cells in
/// locality order touch only recent records, so a search stays in the cache.
pub(crate) struct VertexSetMap<'a, const N: usize> {
    valences: &'a [u32],
    heads: Vec<u32>,
    records: Vec<VertexSet<N>>,
}

/// One entry of a [`VertexSetMap`], with the index of the next in its chain.
struct VertexSet<const N: usize> {
    vertices: [u32; N],
    id: u32,
    next: u32,
}

impl<'a, const N: usize> VertexSetMap<'a, N> {
    pub(crate) fn new(valences: &'a [u32]) -> Self {
        Self { valences, heads: vec![u32::MAX; valences.len()], records: Vec::new() }
    }

    /// Returns the id of a set, given ascending and padded with `u32::MAX`. A new set gets the id `fresh`.
    #[inline]
    pub(crate) fn id(&mut self, vertices: [u32; N], fresh: u32) -> u32 {
        let valence = |vertex: u32| self.valences.get(vertex as usize).copied().unwrap_or(u32::MAX);
        let owner = vertices.iter().fold(u64::MAX, |least, &v| least.min(u64::from(valence(v)) << 32 | u64::from(v)));
        let head = &mut self.heads[owner as u32 as usize];
        let mut link = *head;
        while let Some(record) = self.records.get(link as usize) {
            if record.vertices == vertices {
                return record.id;
            }
            link = record.next;
        }
        let next = std::mem::replace(head, self.records.len() as u32);
        self.records.push(VertexSet { vertices, id: fresh, next });
        fresh
    }
}

/// Returns the number of cells at each of the `count` vertices.
pub(crate) fn valences(raw: &RawMesh, count: usize) -> Vec<u32> {
    let mut valences = vec![0; count];
    raw.vertices.iter().for_each(|&vertex| valences[vertex as usize] += 1);
    valences
}

/// Returns an id for each entity of each cell, and the number of entities of each shape. Vertices keep their ids.
pub(crate) fn identify(raw: &RawMesh, vertex_count: usize) -> (Vec<u32>, [usize; 8]) {
    let valences = valences(raw, vertex_count);
    let (mut edges, mut faces) = (VertexSetMap::new(&valences), VertexSetMap::new(&valences));
    let labels = &raw.periodicity.labels;
    let mut labelled = VertexSetMap::new(if labels.is_empty() { &[] } else { &valences });
    let cells = raw.vertices.len() >> raw.dimension;
    let (mut ids, mut counts) = (Vec::with_capacity(cells * 3usize.pow(raw.dimension as u32)), [0; 8]);
    let mut fresh = vertex_count as u32;
    counts[0] = vertex_count;
    for (cell, vertices) in raw.vertices.chunks(1 << raw.dimension).enumerate() {
        let first = ids.len();
        for entity in LocalEntity::all(raw.shape(cell)) {
            let id = match *entity.corners() {
                [a] => vertices[a],
                _ if first + entity.number < ids.len() => ids[first + entity.number],
                _ if entity.axes().len() == raw.dimension => fresh,
                _ if !labels.is_empty() => {
                    // Inverted, the twin's number is beyond those of the vertices, as padding is.
                    let [a, b, c, d] = entity.key(vertices);
                    labelled.id([a, b, c, d, !labels[ids.len()].twin], fresh)
                }
                [a, b] => edges.id([vertices[a].min(vertices[b]), vertices[a].max(vertices[b])], fresh),
                _ => faces.id(entity.key(vertices), fresh),
            };
            counts[entity.shape as usize] += usize::from(id == fresh);
            fresh += u32::from(id == fresh);
            ids.push(id);
        }
    }
    (ids, counts)
}

/// Returns the faces with one cell that no other rank has, ascending.
pub(crate) fn outer_faces(raw: &RawMesh, ids: &[u32], count: usize, interface: &Interface) -> Vec<Face> {
    let (mut uses, mut outer) = (vec![0u8; count], Vec::new());
    interface.shared.iter().for_each(|shared| uses[shared.entity as usize] = 1);
    let cells = || (0..).zip(ids.chunks(3usize.pow(raw.dimension as u32)));
    let sides = |cell: u32| LocalEntity::sides(raw.shape(cell as usize));
    for (cell, ids) in cells() {
        for (_, entity) in sides(cell) {
            let uses = &mut uses[ids[entity.number] as usize];
            *uses = uses.saturating_add(1);
        }
    }
    for (cell, ids) in cells() {
        let alone = sides(cell).iter().filter(|(_, entity)| uses[ids[entity.number] as usize] == 1);
        outer.extend(alone.map(|&(side, _)| Face { cell, side }));
    }
    outer
}

/// Finds each listed face in a cell that has it, on one side of the whole boundary.
/// Returns the groups and the number of faces found in no cell.
pub(crate) fn locate(raw: &RawMesh, listed: &[Group<[u32; 4]>], vertex_count: usize) -> (Vec<Group<Face>>, usize) {
    let keys = ascending(listed.iter().flat_map(|group| &group.members).copied());
    let mut marked = vec![false; vertex_count];
    keys.iter().flatten().filter(|&&v| (v as usize) < vertex_count).for_each(|&v| marked[v as usize] = true);
    let (mut found, mut behind) = (vec![None; keys.len()], vec![None; keys.len()]);
    for (cell, vertices) in (0..).zip(raw.vertices.chunks(1 << raw.dimension)) {
        for &(side, ref entity) in LocalEntity::sides(raw.shape(cell as usize)) {
            if entity.corners().iter().all(|&corner| marked[vertices[corner] as usize])
                && let Ok(k) = keys.binary_search(&entity.key(vertices))
            {
                let (face, first) = (Face { cell, side }, *found[k].get_or_insert(Face { cell, side }));
                behind[k] =
                    behind[k].or(Some(face).filter(|&face| face != first && crate::sides::coincide(raw, first, face)));
            }
        }
    }
    // A face of several boundaries keeps the side that the first gives it.
    for group in listed {
        let places = ascending(group.members.iter().filter_map(|key| keys.binary_search(key).ok()));
        let (places, pairs): (Vec<_>, Vec<_>) =
            places.into_iter().filter_map(|k| Some((k, [found[k]?, behind[k].take()?]))).unzip();
        for ((k, pair), side) in places.into_iter().zip(&pairs).zip(crate::sides::choose(raw, &pairs)) {
            found[k] = Some(pair[side]);
        }
    }
    let face = |key| found[keys.binary_search(key).ok()?];
    let groups = listed.iter().map(|group| group.with(group.members.iter().filter_map(face))).collect();
    (groups, found.iter().filter(|face| face.is_none()).count())
}
