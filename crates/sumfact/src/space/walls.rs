//! The normals of the walls on which a space's vectors slide.
//!
//! Faces that meet at a node with a small angle are one smooth wall, and their normals are averaged by area. At a sharper
//! corner each counts. A boundary that is flat as a whole always keeps its own normal.

mod symmetry;

use crate::mesh::Groups;
use std::collections::BTreeMap;
use sumfact_core::Result;
use sumfact_core::element::Element;
use sumfact_mesh::vector::{Vec3, add_scaled, dot, minus, norm, unit};
use sumfact_mesh::{Face, Mesh};
use sumfact_runtime::{Halo, Reduce};
use sumfact_space::{Numbering, Slide};
use symmetry::Symmetry;

/// The cosine of the largest angle between the faces of a smooth wall, which is 40°.
const SMOOTH: f64 = 0.766;

/// The angle by which the normal of a straight face may be off.
const STRAIGHT: f64 = 1e-5;

/// The sum of the normals of one wall at a node, and then the number of that wall if it is flat, or else 0.
type Normal = [f64; 4];

/// What is known of a node. It is plain numbers, so that ranks can exchange it.
#[derive(Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Node {
    /// Its walls, followed by zeros.
    walls: [Normal; 6],
    /// The largest angle by which the normal turns within one of its faces.
    bend: f64,
    /// The largest angle between the faces of a wall that is not flat, and then 1 if such faces meet here.
    kink: [f64; 2],
    /// Its position and then 1, once a cell that no period turns has given that.
    position: [f64; 4],
}

/// Returns the slide of each node on the boundaries `labels`, or on the axis. All ranks call this together.
pub(super) fn slides(
    mesh: &Mesh,
    numbering: &Numbering,
    halo: &Halo,
    labels: &[String],
) -> Result<BTreeMap<usize, Slide>> {
    let (element, mut nodes) = (numbering.element(0), BTreeMap::<usize, Node>::new());
    let positions = node_positions(mesh, element.order);
    let mut add = |cell: usize, node: usize, normal: Vec3, flat: f64, bend: f64| {
        // The normal as the unknowns see it, which a period may turn.
        let (entries, mut seen) = (numbering.cell(cell), [0.0; 3]);
        for (c, &entry) in entries.iter().skip(node).step_by(entries.len() / element.components).enumerate() {
            numbering.combination(entry).for_each(|(dof, weight)| seen[dof % element.components] += weight * normal[c]);
        }
        if let Some(first) = numbering.unknown(entries[node]).filter(|_| norm(seen) > 1e-6 * norm(normal)) {
            let known = nodes.entry(first).or_default();
            known.insert([seen[0], seen[1], seen[2], flat]);
            known.bend = known.bend.max(bend);
            if numbering.constraints().is_none_or(|constraints| constraints.is_stored(entries[node].0 as usize)) {
                let [x, y, z] = mesh.map_at(cell, positions[numbering.batch_of(cell)][node]).position;
                known.position = [x, y, z, 1.0];
            }
        }
    };

    for (number, label) in (1..).zip(labels) {
        let normals = normals(mesh, element.order, &Groups::named(label).faces(mesh)?);
        let mut least = [[f64::INFINITY; 2]; 3];
        for normal in normals.iter().map(|it| unit(it.2)) {
            least = [0, 1, 2].map(|c| [least[c][0].min(normal[c]), least[c][1].min(-normal[c])]);
        }
        halo.ranks.reduce(least.as_flattened_mut(), Reduce::Min)?;
        let flat = if least.iter().all(|[low, high]| -high - low < 1e-5) { f64::from(number) } else { 0.0 };
        for nodes in normals.chunk_by(|a, b| a.0 == b.0) {
            let bend = nodes.iter().fold(0.0, |most: f64, node| most.max(norm(minus(unit(node.2), unit(nodes[0].2)))));
            nodes.iter().for_each(|&(face, node, normal)| add(face.cell as usize, node, normal, flat, bend));
        }
    }
    if mesh.outer_radius().is_some() {
        let touches =
            |&cell: &usize| (0..mesh.cell_vertices(cell).len()).any(|k| mesh.is_on_axis(mesh.corner(cell, k)[0]));
        for cell in (0..mesh.cells()).filter(touches) {
            let positions = &positions[numbering.batch_of(cell)];
            let on_axis =
                (0..positions.len()).filter(|&node| mesh.is_on_axis(mesh.map_at(cell, positions[node]).position[0]));
            on_axis.for_each(|node| add(cell, node, [-1.0, 0.0, 0.0], -1.0, 0.0));
        }
    }

    let (private, none) = (halo.sharing.private, Node::default());
    let mut shared = vec![none; numbering.len() - private];
    nodes.range(private..).for_each(|(first, node)| shared[first - private] = *node);
    halo.join(&mut shared, (none, Node::merge), || Ok(()))?;
    nodes.extend((private..).zip(shared).filter(|pair| pair.1 != none));

    // A polygon that stands for a circle has a kink at every joint, and a taper has only one.
    let placed = nodes.range(..halo.sharing.owned).map(|pair| pair.1).filter(|node| node.position[3] > 0.0);
    let kinks = placed.clone().fold([0.0_f64; 2], |sums, node| [0, 1].map(|k| sums[k] + node.kink[k]));
    let [kinks, joints] = halo.ranks.reduce(kinks, Reduce::Sum)?;
    let kink = kinks / joints.max(1.0);
    let placed =
        placed.flat_map(|node| node.normals(kink).map(|(normal, error)| (direction(node.position), normal, error)));
    let symmetry = Symmetry::find(&Vec::from_iter(placed), mesh.dimension(), &halo.ranks)?;
    let slide = |node: Node| {
        // The section of a body of revolution cannot turn.
        let is_kept = node.position[3] == 0.0 || mesh.outer_radius().is_some();
        Slide::new(node.normals(kink).map(|(normal, error)| {
            if is_kept || error <= STRAIGHT {
                normal
            } else {
                symmetry.corrected(direction(node.position), normal, error)
            }
        }))
    };
    Ok(nodes.into_iter().map(|(first, node)| (first, slide(node))).collect())
}

/// Returns the nodes of `h1` in each batch.
fn node_positions(mesh: &Mesh, order: usize) -> Vec<Vec<Vec3>> {
    mesh.batches().iter().map(|batch| Element::lagrange(batch.cell.shape, order).node_positions()).collect()
}

fn direction([x, y, z, _]: Normal) -> Vec3 {
    [x, y, z]
}

impl Node {
    /// Adds a face's normal to the wall that it continues, or starts another.
    fn insert(&mut self, new: Normal) {
        let continues = |wall: &Normal| {
            let are_two_planes = wall[3] != 0.0 && new[3] != 0.0 && wall[3] != new[3];
            !are_two_planes && dot(unit(direction(*wall)), unit(direction(new))) > SMOOTH
        };
        let Some(wall) = self.walls.iter_mut().find(|wall| **wall == [0.0; 4] || continues(wall)) else { return };
        if *wall == [0.0; 4] || wall[3] == 0.0 && new[3] != 0.0 {
            *wall = new;
        } else if wall[3] == new[3] {
            if new[3] == 0.0 {
                self.kink = [self.kink[0].max(norm(minus(unit(direction(*wall)), unit(direction(new))))), 1.0];
            }
            let sum = add_scaled(direction(*wall), 1.0, direction(new));
            wall[..3].copy_from_slice(&sum);
        }
    }

    /// Joins what two ranks know.
    fn merge(mut self, other: Self) -> Self {
        other.walls.into_iter().filter(|wall| *wall != [0.0; 4]).for_each(|wall| self.insert(wall));
        let position = if self.position[3] > 0.0 { self.position } else { other.position };
        let kink = [0, 1].map(|k| self.kink[k].max(other.kink[k]));
        Self { bend: self.bend.max(other.bend), kink, position, ..self }
    }

    /// Returns each wall's unit normal, and the angle by which that may be off, which grows with the bend of the faces
    /// and with the walls' mean `kink`.
    fn normals(&self, kink: f64) -> impl Iterator<Item = (Vec3, f64)> {
        let curved = (0.3 * self.bend * self.bend).max(0.4 * kink).clamp(STRAIGHT, 2e-2);
        self.walls
            .iter()
            .filter(|wall| **wall != [0.0; 4])
            .map(move |&wall| (unit(direction(wall)), if wall[3] == 0.0 { curved } else { STRAIGHT }))
    }
}

/// Returns each node of each face, by its place in the cell, with the outward normal there times the face's area element.
pub(crate) fn normals(mesh: &Mesh, order: usize, faces: &[Face]) -> Vec<(Face, usize, Vec3)> {
    let (batches, mut normals) = (mesh.batches().iter().zip(node_positions(mesh, order)), Vec::new());
    for (batch, positions) in batches {
        for &face in batch.faces(faces) {
            let (cell, side) = (face.cell as usize, usize::from(face.side));
            let reference = mesh.polytope(cell);
            for (node, &at) in positions.iter().enumerate().filter(|(_, at)| reference.is_on(side, **at)) {
                // Where the map is singular, as it may be at a corner, a point just inside stands in.
                let normal = [0.0, 1e-6].into_iter().find_map(|inwards| {
                    let map =
                        mesh.map_at(cell, add_scaled(at.map(|x| (1.0 - inwards) * x), inwards, reference.centre()));
                    Some(map.covariant(reference.sides[side].0).map(|x| x * map.measure)).filter(|&it| norm(it) > 0.0)
                });
                normals.extend(normal.map(|normal| (face, node, normal)));
            }
        }
    }
    normals
}
