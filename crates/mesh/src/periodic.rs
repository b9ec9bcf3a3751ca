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
use crate::raw::{gather, repeats};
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
    /// A label for each entity of each cell, or none.
    pub(crate) labels: Vec<EntityLabel>,
    /// For each entity of each cell, 1 + the index of its frame, or 0 if it has none. It is empty if no entity has one.
    frame_numbers: Vec<u32>,
    /// The frames of the whole mesh, on every rank.
    frames: Vec<VectorFrame>,
    /// The rotation and the shift of each period that is not a translation.
    rotations: Vec<(Rotation, Vec3)>,
    has_unknown_rotations: bool,
}

impl Periodicity {
    /// Returns the periodicity of a mesh that has only these cells.
    pub(crate) fn select(&self, dimension: usize, cells: &[u32]) -> Self {
        let local_entities = 3usize.pow(dimension as u32);
        let listed = |len: usize| if len == 0 { &[] } else { cells };
        Self {
            periods: self.periods.clone(),
            labels: gather(&self.labels, local_entities, listed(self.labels.len())),
            frame_numbers: gather(&self.frame_numbers, local_entities, listed(self.frame_numbers.len())),
            frames: self.frames.clone(),
            rotations: self.rotations.clone(),
            ..*self
        }
    }

    /// Returns the coordinates of the shifts that follow the rotations.
    pub(crate) fn shifts(&mut self) -> impl Iterator<Item = &mut f64> {
        self.rotations.iter_mut().flat_map(|rotation| &mut rotation.1)
    }

    /// Gives the paired vertices their `new` numbers, and drops the pairs with one that has none.
    pub(crate) fn renumber(&mut self, new: impl Fn(u32) -> Option<u32>) {
        for Period { pairs, .. } in &mut self.periods {
            *pairs = pairs.iter().filter_map(|&[from, to]| Some([new(from)?, new(to)?])).collect();
        }
    }

    /// Returns the periodicity of the refined mesh. Each entity of a child takes after the smallest entity of its
    /// parent that contains it.
    pub(crate) fn split(&self, dimension: usize) -> Self {
        let local_entities = LocalEntity::all(dimension);
        let all = (0..local_entities.len() << dimension).map(|k| (k / local_entities.len(), k % local_entities.len()));
        let nested: Vec<_> =
            all.map(|(child, entity)| (entity, LocalEntity::in_parent(dimension, child, entity))).collect();
        let label = |labels: &[EntityLabel], &(entity, (parent, place)): &(usize, (usize, [usize; 3]))| {
            let (frame, axes) = (Orientation(labels[parent].orientation.into()), local_entities[parent].axes());
            // The child's vertices say which entity it lies in, so its place in that entity's frame settles the rest.
            let along = |k: usize| if frame.reverses(k) { 4 - place[axes[k]] } else { place[axes[k]] };
            let twin = (0..axes.len()).map(|k| along(k) as u32 * 5u32.pow(frame.axis(k) as u32)).sum();
            let orientation = match *local_entities[entity].axes() {
                [axis] => u8::from(frame.reverses(axes.partition_point(|&other| other < axis))),
                _ => frame.0 as u8,
            };
            EntityLabel { twin, orientation }
        };
        let (labels, numbers) =
            (self.labels.chunks(local_entities.len()), self.frame_numbers.chunks(local_entities.len()));
        Self {
            periods: Vec::new(),
            labels: labels.flat_map(|labels| nested.iter().map(move |nested| label(labels, nested))).collect(),
            frame_numbers: numbers.flat_map(|numbers| nested.iter().map(|nested| numbers[nested.1.0])).collect(),
            frames: self.frames.clone(),
            rotations: self.rotations.clone(),
            ..*self
        }
    }
}

impl Mesh {
    /// Glues a checked mesh along its periods, or finds those along which its source glued it.
    pub(crate) fn close_periods(mut self) -> Result<Self> {
        match std::mem::take(&mut self.raw.periodicity.periods) {
            periods if periods.is_empty() => Ok(inferred::infer(self)),
            periods => gluing::glue(&self, &periods),
        }
    }

    /// Returns how a cell sees the `entity` with this `number`, if that is an edge or a face.
    #[inline]
    pub fn orientation(&self, cell: usize, number: usize, entity: &LocalEntity) -> Orientation {
        match self.raw.periodicity.labels.get(self.slot(cell, number)) {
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
        (0..cells).filter(|&cell| repeats(self.cell_vertices(cell))).collect()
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

    /// Returns the place of a cell's entity among those of all cells.
    #[inline]
    fn slot(&self, cell: usize, number: usize) -> usize {
        cell * [1, 3, 9, 27][self.dimension()] + number
    }
}
