//! Refuses cells that are each sound but do not fit together.

use crate::entities::{VertexSetMap, valences};
use crate::geometry::{Vec3, cross, dot, minus, norm};
use crate::{Face, LocalEntity, Mesh};
use std::collections::HashMap;
use sumfact_core::line::{self, Line};
use sumfact_core::shape::CellShape;
use sumfact_core::{Result, bail, ensure};

const THIN: &str = "a periodic mesh needs at least three cells across each period";

/// Runs every check. The first fault in a fixed order is reported, whatever the number of threads.
pub(crate) fn neighbours(mesh: &Mesh) -> Result<()> {
    let (first, second) = rayon::join(
        || duplicates(mesh).and_then(|()| thin_periods(mesh)),
        || shared_faces(mesh).and_then(|()| hanging_nodes(mesh)).and_then(|()| halved_faces(mesh)),
    );
    first.and(second)
}

fn duplicates(mesh: &Mesh) -> Result<()> {
    let valences = valences(&mesh.raw, mesh.entity_counts()[0]);
    let mut table = VertexSetMap::<8>::new(&valences);
    for cell in 0..mesh.cells() {
        let (corners, vertices) = (mesh.shape(cell).cube_corners(), mesh.cell_vertices(cell));
        let mut key = std::array::from_fn(|k| corners.get(k).map_or(u32::MAX, |&corner| vertices[corner]));
        key.sort_unstable();
        let first = table.id(key, cell as u32) as usize;
        ensure!(
            first == cell,
            Mesh,
            "{} has the same vertices as cell {}; remove the duplicate, and note that {THIN}",
            mesh.raw.describe(cell),
            mesh.tag(first)
        );
    }
    Ok(())
}

/// Checks that, in a mesh that fills its space, a face has at most one cell on each side.
fn shared_faces(mesh: &Mesh) -> Result<()> {
    if mesh.dimension() < mesh.space_dimension() {
        return Ok(());
    }
    // For each face: its first cell, a mark of its diagonals, and which of its two sides are taken.
    let count = mesh.entity_count();
    let (mut firsts, mut taken) = (vec![[0; 2]; count], vec![0u8; count]);
    for cell in 0..mesh.cells() {
        for (side, entity) in LocalEntity::sides(mesh.shape(cell)) {
            let (id, vertices) = (mesh.cell_entities(cell)[entity.number] as usize, mesh.cell_vertices(cell));
            let bit =
                1 << u8::from(entity.orientation(vertices).opposes_normal(usize::from(side / 2)) ^ (side % 2 == 1));
            let diagonals = match *entity.corners() {
                [a, b, c, d] => (vertices[a] ^ vertices[d]).min(vertices[b] ^ vertices[c]),
                _ => 0,
            };
            if taken[id] == 0 {
                firsts[id] = [cell as u32, diagonals];
            }
            let fault = match taken[id] {
                3 => "share a face that has more than two cells; remove the cells that overlap",
                _ if firsts[id][1] != diagonals => {
                    "join a face's vertices by different edges; correct their node order"
                }
                other if other == bit => "overlap at their common face: the mesh is folded; correct the inverted cell",
                _ => {
                    taken[id] |= bit;
                    continue;
                }
            };
            bail!(Mesh, "{} and {} {fault}", mesh.raw.describe(firsts[id][0] as usize), mesh.raw.describe(cell));
        }
    }
    Ok(())
}

/// Finds two edges that join the same vertices by going round a period in opposite ways, and so were taken for one.
///
/// They leave one point and arrive at two, as the copies of an edge on the axis of a rotational period also do. But
/// those have the same length, and are not opposite unless the period is half a turn.
fn thin_periods(mesh: &Mesh) -> Result<()> {
    let raw = &mesh.raw;
    let nodes: Vec<_> = (0..1 << mesh.dimension()).map(|corner| raw.corner_node(corner)).collect();
    let (mut places, mut moves) = (Vec::new(), vec![false; mesh.entity_counts()[0]]);
    for cell in 0..mesh.cells() {
        for (&vertex, &node) in mesh.cell_vertices(cell).iter().zip(&nodes) {
            let position = raw.position(cell, node).map(|x| x as f32);
            match places.get(vertex as usize) {
                Some(&place) => moves[vertex as usize] |= place != position,
                None => places.push(position),
            }
        }
    }
    let mut edges = Vec::new();
    for cell in (0..mesh.cells()).filter(|&cell| mesh.cell_vertices(cell).iter().any(|&v| moves[v as usize])) {
        for (entity, &id) in LocalEntity::all(mesh.shape(cell)).iter().zip(mesh.cell_entities(cell)) {
            if let [a, b] = *entity.corners() {
                let ends = if entity.orientation(mesh.cell_vertices(cell)).0 == 1 { [b, a] } else { [a, b] };
                edges.push((id, cell as u32, ends.map(|corner| corner as u8)));
            }
        }
    }
    edges.sort_unstable();
    for pair in edges.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        let [[a, b], [c, d]] =
            [pair[0], pair[1]].map(|(_, cell, ends)| ends.map(|k| raw.position(cell as usize, nodes[k as usize])));
        let (u, v) = (minus(b, a), minus(d, c));
        let (start, end, small) = (norm(minus(a, c)), norm(minus(b, d)), 1e-3 * norm(u));
        let forks = start.min(end) < small && start.max(end) > norm(u);
        ensure!(
            !forks || (norm(u) - norm(v)).abs() < small && dot(u, v) > -0.999 * dot(u, u),
            Mesh,
            "{} and {} have different edges between the same two vertices; {THIN}",
            raw.describe(pair[0].1 as usize),
            raw.describe(pair[1].1 as usize)
        );
    }
    Ok(())
}

/// Finds an outer edge that ends on the chord, or at the curved middle, of a longer one from the same vertex.
///
/// Cells that do not meet face to face leave those faces unmatched, so only the outer faces need be searched.
fn hanging_nodes(mesh: &Mesh) -> Result<()> {
    /// Edges compared with each at one vertex. Only a hub has more, and comparing all of those would take too long.
    const REACH: usize = 64;
    let (raw, cube) = (&mesh.raw, CellShape::tensor(mesh.dimension()));
    let mut rays = Vec::new();
    for &Face { cell, side } in mesh.outer_faces() {
        let (entity, vertices) = (LocalEntity::side(cube, side), mesh.cell_vertices(cell as usize));
        for &from in entity.corners() {
            let ends = entity.axes().iter().map(|axis| from ^ 1 << axis).filter(|&to| vertices[to] != vertices[from]);
            rays.extend(ends.map(|to| (vertices[from], vertices[to], cell, from as u8, to as u8)));
        }
    }
    rays.sort_unstable();
    rays.dedup_by_key(|ray| (ray.0, ray.1));
    let halfway = line::values(&Line::lobatto(raw.order + 1).points, &[0.5]);
    let trace = |&(_, _, cell, from, to): &(u32, u32, u32, u8, u8)| {
        let (cell, [from, to]) = (cell as usize, [from, to].map(|corner| raw.corner_node(corner.into())));
        let offset = |node| minus(raw.position(cell, node), raw.position(cell, from));
        let add = |sum: Vec3, k: usize| {
            let x = offset((from * (raw.order - k) + to * k) / raw.order);
            [0, 1, 2].map(|c| sum[c] + halfway[(0, k)] * x[c])
        };
        (cell, to, offset(to), (0..=raw.order).fold([0.0; 3], add))
    };
    for star in rays.chunk_by(|a, b| a.0 == b.0).flat_map(|star| star.chunks(REACH)) {
        let star: Vec<_> = star.iter().map(trace).collect();
        for &(coarse, _, long, middle) in &star {
            for &(fine, node, short, _) in star.iter().filter(|ray| ray.0 != coarse) {
                let square = dot(long, long);
                let within = (1e-3 * square..0.999 * square).contains(&dot(long, short));
                let on_edge = norm(cross(long, short)) < 1e-6 * dot(long, short)
                    || norm(minus(short, middle)) < 1e-6 * norm(long);
                ensure!(
                    !(within && on_edge),
                    Mesh,
                    "the mesh is non-conforming: cell {} has a hanging node at {}, inside an edge of cell {}; \
                     use a mesh whose cells meet face to face",
                    mesh.tag(fine),
                    raw.describe_point(raw.position(fine, node)),
                    mesh.tag(coarse)
                );
            }
        }
    }
    Ok(())
}

/// Finds a triangular face on half of a quadrilateral one. Neither is matched, so both are outer faces.
fn halved_faces(mesh: &Mesh) -> Result<()> {
    if mesh.is_tensor() || mesh.dimension() < 3 {
        return Ok(());
    }
    let key = |&face: &Face| (mesh.raw.entity(face).key(mesh.cell_vertices(face.cell as usize)), face.cell as usize);
    let outer: Vec<_> = mesh.outer_faces().iter().map(key).collect();
    let faces: HashMap<_, _> = outer.iter().copied().collect();
    for &([a, b, c, d], cell) in outer.iter().filter(|face| face.0[3] != u32::MAX) {
        let mut halves = [[a, b, c], [a, b, d], [a, c, d], [b, c, d]].into_iter();
        if let Some(&other) = halves.find_map(|[a, b, c]| faces.get(&[a, b, c, u32::MAX])) {
            bail!(
                Mesh,
                "the mesh is non-conforming: a triangular face of cell {} covers half of a face of {}; put pyramids \
                 between such cells",
                mesh.tag(other),
                mesh.raw.describe(cell)
            );
        }
    }
    crossed_diagonals(mesh, outer.into_iter(), &faces)
}

/// Finds a quadrilateral that the cells on its two sides cut by different diagonals. The four outer triangles then
/// enclose a flat tetrahedron. Each face comes with its cell.
fn crossed_diagonals(
    mesh: &Mesh,
    outer: impl Iterator<Item = ([u32; 4], usize)>,
    cells: &HashMap<[u32; 4], usize>,
) -> Result<()> {
    let at = |cell: usize, vertex: u32| {
        mesh.corner(cell, mesh.cell_vertices(cell).iter().take_while(|&&other| other != vertex).count())
    };
    let mut tips = HashMap::new();
    for ([a, b, c, _], cell) in outer.filter(|face| face.0[3] == u32::MAX) {
        for (edge, tip) in [([a, b], c), ([a, c], b), ([b, c], a)] {
            let Some(far) = tips.insert(edge, tip) else { continue };
            let across = |end: u32| {
                let mut face = [end, tip, far, u32::MAX];
                face.sort_unstable();
                cells.get(&face).copied()
            };
            let [Some(other), Some(_)] = edge.map(across) else { continue };
            let normal = cross(minus(at(cell, b), at(cell, a)), minus(at(cell, c), at(cell, a)));
            let height = |point: Vec3, cell: usize| dot(minus(point, at(cell, tip)), normal).abs();
            ensure!(
                height(at(other, far), other) > height(mesh.raw.centre(cell), cell),
                Mesh,
                "the mesh is non-conforming: {} and cell {} cut a common face by different diagonals; use the same one",
                mesh.raw.describe(cell),
                mesh.tag(other)
            );
        }
    }
    Ok(())
}
