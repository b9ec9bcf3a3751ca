//! Periodic meshes: the copies of a vertex, an edge or a face that a period pairs are one entity.
//!
//! A source can say so in two ways. If it gives its [`Period`]s, the mesh is checked as it stands and then glued, so a
//! cell may meet itself, as it does at the axis of a sector. If it only gives the copies one vertex id, the periods are
//! inferred from their positions. Either way each copy gets a [`VectorFrame`], in which it sees vectors.

mod frames;
mod gluing;
mod inferred;
mod links;

pub use frames::VectorFrame;
pub(crate) use frames::{IDENTITY, Rotation, determinant, rotate};

use crate::geometry::Vec3;
use crate::raw::gather;
use crate::sets::{DisjointSets, ascending};
use crate::subdivision::Template;
use crate::{LocalEntity, Mesh, Orientation};
use sumfact_core::Result;

/// A rigid motion that takes some faces of a mesh to others.
#[derive(Clone, Debug)]
pub(crate) struct Period {
    pub rotation: Rotation,
    /// What is added after the rotation.
    pub shift: Vec3,
    /// Vertices and their images. A vertex on the axis is its own.
    pub pairs: Vec<[u32; 2]>,
}

/// Identifies and orients an edge or a face where its vertex ids cannot: in a periodic mesh so thin that different
/// entities have the same vertices.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EntityLabel {
    /// Tells entities with the same vertices apart, in the same way on all ranks.
    pub twin: u32,
    orientation: u8,
}

/// What a periodic mesh needs beyond its vertex ids: how vectors turn between paired faces, and labels for thin
/// periods. It is empty for most meshes.
#[derive(Clone, Debug, Default)]
pub struct Periodicity {
    /// The periods that are still to be glued.
    pub(crate) periods: Vec<Period>,
    /// The rotation and the shift of each period that the source gave, once they are glued.
    pub(crate) motions: Vec<(Rotation, Vec3)>,
    /// A label for each entity of each cell, or none.
    pub(crate) labels: Vec<EntityLabel>,
    /// For each entity of each cell, 1 + the index of its frame, or 0 if it has none. It is empty if no entity has one.
    frame_numbers: Vec<u32>,
    /// The frames of the whole mesh, on every rank.
    frames: Vec<VectorFrame>,
    /// The rotation and the shift of each period that is not a translation.
    rotations: Vec<(Rotation, Vec3)>,
    has_unknown_rotations: bool,
    /// Whether two triangles that a period pairs may have different [marked corners](crate::align).
    has_unmatched_marks: bool,
}

impl Periodicity {
    /// Returns the periodicity of a mesh that has only these cells.
    pub(crate) fn select(&self, dimension: usize, cells: &[u32]) -> Self {
        let local_entities = 3usize.pow(dimension as u32);
        let listed = |len: usize| if len == 0 { &[] } else { cells };
        Self {
            periods: self.periods.clone(),
            motions: self.motions.clone(),
            labels: gather(&self.labels, local_entities, listed(self.labels.len())),
            frame_numbers: gather(&self.frame_numbers, local_entities, listed(self.frame_numbers.len())),
            frames: self.frames.clone(),
            rotations: self.rotations.clone(),
            ..*self
        }
    }

    /// Returns the coordinates of the shifts that follow the rotations.
    pub(crate) fn shifts(&mut self) -> impl Iterator<Item = &mut f64> {
        self.rotations.iter_mut().chain(&mut self.motions).flat_map(|rotation| &mut rotation.1)
    }

    /// Gives the paired vertices their `new` numbers, and drops the pairs with one that has none.
    pub(crate) fn renumber(&mut self, new: impl Fn(u32) -> Option<u32>) {
        for Period { pairs, .. } in &mut self.periods {
            *pairs = pairs.iter().filter_map(|&[from, to]| Some([new(from)?, new(to)?])).collect();
        }
    }

    /// Returns the periodicity of a mesh of `children`, each given by its parent and its place in that. Each entity of a
    /// child takes after the smallest entity of its parent that contains it.
    pub(crate) fn subdivided<'a>(&self, children: impl Iterator<Item = (usize, &'a Template)>) -> Self {
        let (mut labels, mut frame_numbers) = (Vec::new(), Vec::new());
        for (parent, child) in children.take_while(|_| !self.labels.is_empty() || !self.frame_numbers.is_empty()) {
            for (entity, outer) in LocalEntity::all(child.shape).iter().zip(&child.within) {
                let slot = parent * child.within.len() + outer.number;
                frame_numbers.extend(self.frame_numbers.get(slot));
                let Some(label) = self.labels.get(slot) else { continue };
                // All cells around the outer entity name each corner alike by the places that it is the centre of.
                let place = |k: usize| Orientation(label.orientation.into()).place(outer.shape, k);
                let name = |corner: usize| {
                    let around = child.vertices.get(corner).map_or(&[][..], |entity| entity.corners());
                    outer
                        .corners()
                        .iter()
                        .enumerate()
                        .filter(|it| around.contains(it.1))
                        .map(|it| 1 << place(it.0))
                        .sum()
                };
                let names: [u32; 8] = std::array::from_fn(name);
                let twin =
                    ascending(entity.corners().iter().map(|&corner| names[corner])).into_iter().fold(label.twin, mix);
                let is_shared = entity.axes().len() < child.shape.dimension();
                labels.push(EntityLabel {
                    twin,
                    orientation: if is_shared { entity.orientation(&names).0 as u8 } else { 0 },
                });
            }
        }
        let (frames, rotations) = (self.frames.clone(), self.rotations.clone());
        Self { periods: Vec::new(), motions: self.motions.clone(), labels, frame_numbers, frames, rotations, ..*self }
    }
}

/// Hashes a number into 31 bits. Only the few entities that have the same vertices need different results.
fn mix(hash: u32, number: u32) -> u32 {
    ((u64::from(hash) << 8 | u64::from(number)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33) as u32
}

/// Returns for each of `count` vertices the least of the copies that the periods join it with.
pub(crate) fn classes(periods: &[Period], count: usize) -> Vec<u32> {
    let mut copies = DisjointSets::new(count);
    let pairs = periods.iter().flat_map(|period| &period.pairs);
    pairs.filter(|pair| pair.iter().all(|&vertex| (vertex as usize) < count)).for_each(|&[a, b]| copies.join(a, b));
    copies.into_least()
}

impl Mesh {
    /// Glues a checked mesh along its periods, or finds those along which its source glued it.
    pub(crate) fn close_periods(mut self) -> Result<Self> {
        match std::mem::take(&mut self.raw.periodicity.periods) {
            periods if periods.is_empty() => Ok(inferred::infer(self)),
            periods => gluing::glue(&self, &periods),
        }
    }

    /// Returns how a cell sees an entity, if that is an edge or a face.
    #[inline]
    pub fn orientation(&self, cell: usize, entity: &LocalEntity) -> Orientation {
        match self.raw.periodicity.labels.get(self.slot(cell, entity.number)) {
            Some(label) => Orientation(label.orientation.into()),
            None => entity.orientation(self.cell_vertices(cell)),
        }
    }

    /// Returns how a cell sees the vectors on the entity with this number, unless it sees them as they are stored.
    #[inline]
    pub fn frame(&self, cell: usize, number: usize) -> Option<&VectorFrame> {
        let Periodicity { frame_numbers, frames, .. } = &self.raw.periodicity;
        frames.get(frame_numbers.get(self.slot(cell, number))?.checked_sub(1)? as usize)
    }

    /// Returns the cells that have two copies of a vertex, ascending.
    pub fn cells_that_meet_themselves(&self) -> Vec<usize> {
        let cells = if self.raw.periodicity.labels.is_empty() { 0 } else { self.cells() };
        (0..cells).filter(|&cell| self.raw.meets_itself(cell)).collect()
    }

    /// Says whether a period rotates or mirrors vectors, in the subdomain of any rank.
    pub fn is_rotated(&self) -> bool {
        !self.raw.periodicity.frames.is_empty()
    }

    /// Returns the rows of R, and t, for each period x → R x + t that rotates or mirrors. Each R comes once.
    pub fn rotations(&self) -> &[([[f64; 3]; 3], [f64; 3])] {
        &self.raw.periodicity.rotations
    }

    /// Says whether a period mirrors vectors, in the subdomain of any rank.
    pub fn is_mirrored(&self) -> bool {
        self.raw.periodicity.frames.iter().any(|frame| frame.mirrors)
    }

    /// Says whether some paired faces are not parallel, and their shapes do not tell how a vector turns between them.
    pub fn has_unknown_rotations(&self) -> bool {
        self.raw.periodicity.has_unknown_rotations
    }

    /// Says whether the cells on both sides of every triangular face agree on its marked corner. They may not where a
    /// period turns a triangle that reaches across another period.
    pub fn has_matched_marks(&self) -> bool {
        !self.raw.periodicity.has_unmatched_marks
    }

    /// Returns the place of a cell's entity among those of all cells.
    #[inline]
    fn slot(&self, cell: usize, number: usize) -> usize {
        cell * [1, 3, 9, 27][self.dimension()] + number
    }
}
