//! Periodic entities: which nodes are copies of each other, and by which motions.

use super::ElementBuilder;
use crate::align::UP;
use crate::geometry::{Vec3, dot, minus, norm};
use crate::periodic::{IDENTITY, Period, Rotation, determinant, rotate};
use crate::sets::{DisjointSets, ascending};
use std::array::from_fn;
use std::collections::BTreeMap;
use sumfact_core::{Result, ensure, error};

/// The rows of an affine map.
pub type Affine = [[f64; 4]; 4];

/// No tiling has this many different maps between the faces of one tile.
const MOST_MAPS: usize = 64;

/// What makes one entity the image of another.
pub struct PeriodicMaster {
    pub master: i64,
    /// The map from the master, if the file gives it.
    pub affine: Option<Affine>,
    /// Pairs of a node and its master, unless the file lists none.
    pub pairs: Option<Vec<[u32; 2]>>,
}

/// Returns the periods of a mesh with cells of a `dimension`. If the file does not give them all as rigid motions,
/// returns none, and gives the nodes that are paired the same vertex in every element.
pub fn join(mesh: &mut ElementBuilder, dimension: usize, space_dimension: usize) -> Result<Vec<Period>> {
    let mut copies = DisjointSets::new(mesh.points.len());
    let (nodes, mut unplaced, mut misfit) = (entity_nodes(mesh), Vec::new(), 0.0_f64);
    for (&(dimension, entity), link) in &mesh.links {
        let nodes = |entity| nodes.get(&(dimension, entity)).map_or(&[][..], Vec::as_slice);
        let (own, masters) = (nodes(entity), nodes(link.master));
        let found = match (&link.pairs, link.affine) {
            (None, Some(_)) if own.len() != masters.len() => None,
            (None, Some(map)) => pair(&mesh.points, map, own, masters).collect(),
            _ => Some(Vec::new()),
        };
        let found = found.ok_or_else(|| {
            error!(
                Mesh,
                "`$Periodic` pairs the {dimension}D entities {entity} and {}, but their nodes do not match; mesh them \
                 alike and save in format 4.1",
                link.master
            )
        })?;
        unplaced.extend(link.affine.filter(|_| link.pairs.is_none() && own.is_empty() && mesh.node_blocks.is_empty()));
        for pair in link.pairs.iter().flatten().chain(&found) {
            let [node, master] = pair.map(|node| mesh.points[node as usize]);
            misfit = link.affine.map_or(misfit, |map| misfit.max(norm(minus(image(map, master), node))));
            copies.join(pair[0], pair[1]);
        }
    }
    let class = copies.into_least();
    let vertices = ascending(mesh.cells[dimension].vertices.iter().copied());
    for map in distinct(unplaced.into_iter()).into_iter().take(MOST_MAPS) {
        let mut found = pair(&mesh.points, map, &vertices, &vertices).flatten();
        ensure!(
            found.all(|[node, master]| class[node as usize] == class[master as usize]),
            Mesh,
            "`$Periodic` gives only the map between two faces, and the file does not say which nodes lie on them; \
             save in format 4.1, or put the faces in a physical group"
        );
    }
    let periods = periods(mesh, &vertices, &class, misfit, space_dimension);
    if periods.is_none() {
        mesh.cells.iter_mut().flat_map(|cells| &mut cells.vertices).for_each(|node| *node = class[*node as usize]);
    }
    Ok(periods.unwrap_or_default())
}

/// Returns the period of each map, if all are rigid and take the listed nodes to within a small `misfit` of each other.
///
/// A link lists the nodes of one entity, and that has one master. So each map is tried on all nodes of each `class`.
fn periods(
    mesh: &ElementBuilder,
    vertices: &[u32],
    class: &[u32],
    misfit: f64,
    space_dimension: usize,
) -> Option<Vec<Period>> {
    let maps = distinct(mesh.links.values().map(|link| link.affine).collect::<Option<Vec<_>>>()?.into_iter());
    let at = |node: u32| mesh.points[node as usize];
    let reach = |origin| vertices.iter().map(|&node| norm(minus(at(node), origin))).fold(0.0, f64::max);
    let (size, rounding) = (reach(at(*vertices.first()?)), 1e-12 * reach([0.0; 3]));
    let mut vertices = vertices.to_vec();
    vertices.sort_by_key(|&node| class[node as usize]);
    let classes = || vertices.chunk_by(|&a, &b| class[a as usize] == class[b as usize]);
    if maps.len() > MOST_MAPS || misfit > 1e-6 * size + rounding || classes().any(|copies| copies.len() > MOST_MAPS) {
        return None;
    }
    let (tolerance, origin) = (10.0 * misfit + rounding, at(vertices[0]));
    let period = |map: Affine| {
        let inside = |i: usize, j: usize| i.max(j) < space_dimension;
        let rotation: Rotation = from_fn(|i| from_fn(|j| if inside(i, j) { map[i][j] } else { IDENTITY[i][j] }));
        let is_rigid = (0..3).all(|i| norm(minus(rotate(rotation, rotation[i]), IDENTITY[i])) < 1e-6);
        // A reflection takes the mesh onto itself. It pairs the nodes, but is not the motion that repeats the mesh.
        let reflects = determinant(rotation) < 0.0 && norm(minus(image(map, image(map, origin)), origin)) < 1e-6 * size;
        let pair = |copies: &[u32], node: u32| {
            let distance = |&other: &u32| norm(minus(image(map, at(node)), at(other)));
            let near = copies.iter().copied().filter(|other| distance(other) <= tolerance);
            near.min_by_key(|&other| other == node).map(|other| [node, other])
        };
        let pairs = classes().flat_map(|copies| copies.iter().filter_map(move |&node| pair(copies, node)));
        let shift = minus(image(map, origin), rotate(rotation, origin));
        let shift = from_fn(|i| if i < space_dimension { shift[i] } else { 0.0 });
        (is_rigid && !reflects).then(|| Period { rotation, shift, pairs: pairs.collect() })
    };
    maps.into_iter().map(period).collect()
}

fn image(map: Affine, x: Vec3) -> Vec3 {
    [map[0], map[1], map[2]].map(|[a, b, c, shift]| dot([a, b, c], x) + shift)
}

fn distinct(maps: impl Iterator<Item = Affine>) -> Vec<Affine> {
    maps.map(|map| (map.map(|row| row.map(f64::to_bits)), map)).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Returns the nodes of each curve and surface: those that the file lists under it, or else its elements' vertices.
fn entity_nodes(mesh: &ElementBuilder) -> BTreeMap<(usize, i64), Vec<u32>> {
    let mut nodes = BTreeMap::<_, Vec<u32>>::new();
    for (entity, block) in mesh.node_blocks.iter().filter(|((dimension, _), _)| *dimension < 3) {
        nodes.entry(*entity).or_default().extend(block.clone());
    }
    if mesh.node_blocks.is_empty() {
        for dimension in 0..3 {
            let elements: Vec<_> = mesh.cells[dimension].iter().collect();
            for run in &mesh.runs[dimension] {
                let vertices = run.cells.clone().flat_map(|cell| elements[cell as usize].1);
                nodes.entry((dimension, run.labels.entity)).or_default().extend(vertices);
            }
        }
    }
    nodes.into_iter().map(|(entity, nodes)| (entity, ascending(nodes))).collect()
}

/// Pairs each of `nodes` with the master that `map` takes to it. Gmsh leaves this undone for extruded surfaces.
fn pair(points: &[Vec3], map: Affine, nodes: &[u32], masters: &[u32]) -> impl Iterator<Item = Option<[u32; 2]>> {
    /// The most candidates tried for one node.
    const REACH: usize = 64;
    let mut images: Vec<_> = masters.iter().map(|&master| (image(map, points[master as usize]), master)).collect();
    images.sort_unstable_by(|a, b| dot(UP, a.0).total_cmp(&dot(UP, b.0)));
    let tolerance = 1e-8 * nodes.iter().chain(masters).map(|&node| norm(points[node as usize])).fold(0.0, f64::max);
    nodes.iter().map(move |&node| {
        let x = points[node as usize];
        let first = images.partition_point(|image| dot(UP, image.0) < dot(UP, x) - tolerance);
        let near = images[first..].iter().take(REACH).map(|&(image, master)| (norm(minus(image, x)), master));
        let (distance, master) = near.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (distance <= tolerance).then_some([node, master])
    })
}
