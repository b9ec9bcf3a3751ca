//! Periodic meshes: paired nodes become one vertex, while each cell keeps its own coordinates.

use super::File;
use crate::geometry::{Vector, dot, minus, norm};
use std::collections::BTreeMap;
use sumfact_core::{Result, error};

/// What makes one entity the image of another.
pub struct Link {
    pub master: i64,
    /// The rows of the map from the master, if the file gives it and leaves out the pairs.
    pub affine: Option<[[f64; 4]; 4]>,
    /// Pairs of a node and its master.
    pub pairs: Vec<[u32; 2]>,
}

/// Gives the nodes that are paired, directly or through others, the same vertex in every element.
pub fn join(file: &mut File) -> Result<()> {
    let mut class: Vec<u32> = (0..file.points.len() as u32).collect();
    let nodes = entity_nodes(file);
    for (&(dimension, entity), link) in &file.links {
        let nodes = |entity| nodes.get(&(dimension, entity)).map_or(&[][..], Vec::as_slice);
        let found =
            link.affine.map_or(Some(Vec::new()), |map| pair(&file.points, map, nodes(entity), nodes(link.master)));
        let found = found.ok_or_else(|| {
            error!(
                Mesh,
                "`$Periodic` pairs the {dimension}D entities {entity} and {}, but their nodes do not match; mesh them \
                 alike and save in format 4.1",
                link.master
            )
        })?;
        for pair in link.pairs.iter().chain(&found) {
            let [a, b] = pair.map(|node| root(&mut class, node));
            class[a.max(b) as usize] = a.min(b);
        }
    }
    file.cells.iter_mut().flat_map(|cells| &mut cells.vertices).for_each(|vertex| *vertex = root(&mut class, *vertex));
    Ok(())
}

/// Follows the links from `node` to their end, halving the path.
fn root(class: &mut [u32], mut node: u32) -> u32 {
    while class[node as usize] != node {
        class[node as usize] = class[class[node as usize] as usize];
        node = class[node as usize];
    }
    node
}

/// Returns the nodes of each curve and surface: those listed under it in format 4.1, or else its elements' vertices.
fn entity_nodes(file: &File) -> BTreeMap<(usize, i64), Vec<u32>> {
    let mut nodes = BTreeMap::<_, Vec<u32>>::new();
    for (entity, block) in file.node_blocks.iter().filter(|((dimension, _), _)| *dimension < 3) {
        nodes.entry(*entity).or_default().extend(block.clone());
    }
    if file.node_blocks.is_empty() {
        for dimension in 0..3 {
            let elements: Vec<_> = file.cells[dimension].iter().collect();
            for run in &file.runs[dimension] {
                let vertices = run.cells.clone().flat_map(|cell| elements[cell as usize].1);
                nodes.entry((dimension, run.entity)).or_default().extend(vertices);
            }
        }
    }
    for nodes in nodes.values_mut() {
        nodes.sort_unstable();
        nodes.dedup();
    }
    nodes
}

/// Pairs each of `nodes` with the master that `map` takes to it. Gmsh leaves this undone for extruded surfaces.
fn pair(points: &[Vector], map: [[f64; 4]; 4], nodes: &[u32], masters: &[u32]) -> Option<Vec<[u32; 2]>> {
    /// No grid has many points at the same height along this direction.
    const UP: Vector = [0.319_438_282_5, 0.546_818_160_7, 0.773_923_957_3];
    /// The most candidates tried for one node.
    const REACH: usize = 64;
    if nodes.len() != masters.len() {
        return None;
    }
    let image = |x: Vector| [map[0], map[1], map[2]].map(|[a, b, c, shift]| dot([a, b, c], x) + shift);
    let mut images: Vec<_> = masters.iter().map(|&master| (image(points[master as usize]), master)).collect();
    images.sort_unstable_by(|a, b| dot(UP, a.0).total_cmp(&dot(UP, b.0)));
    let tolerance = 1e-8 * nodes.iter().chain(masters).map(|&node| norm(points[node as usize])).fold(0.0, f64::max);
    let find = |&node: &u32| {
        let x = points[node as usize];
        let first = images.partition_point(|image| dot(UP, image.0) < dot(UP, x) - tolerance);
        let near = images[first..].iter().take(REACH).map(|&(image, master)| (norm(minus(image, x)), master));
        let (distance, master) = near.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (distance <= tolerance).then_some([node, master])
    };
    nodes.iter().map(find).collect()
}
