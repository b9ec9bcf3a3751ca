//! Sliding supports: nodes whose vector has no part along one, two or three normals.
//!
//! For each normal, the equation n·u = 0 is solved for one component, whose unknown is then held at zero. The other
//! unknowns stay plain components, so interpolation and the rigid motions of multigrid need not know of the wall.

use crate::{Constraints, Numbering};
use std::collections::BTreeMap;
use sumfact_core::{Entry, Result, ensure};
use sumfact_mesh::VectorFrame;
use sumfact_mesh::vector::{Vec3, add_scaled, independence, unit};

/// Normals whose angle has a smaller sine are one direction, as those of the two sides of a slit are.
const PARALLEL: f64 = 0.01;

/// How the vector at a node follows from its unknowns: u = (I − A) û.
#[derive(Clone, Debug, Default)]
pub struct Slide {
    /// The unit normals, which are independent.
    pub normals: Vec<Vec3>,
    /// The components that they were solved for. Those unknowns measure how far u leaves the walls.
    held: [bool; 3],
    /// A, which has a row for each held component and a column for each other one. No entry is far above 1.
    coupling: [Vec3; 3],
}

impl Slide {
    /// Solves the equations of some normals, of any length, by Gauss–Jordan elimination.
    pub fn new(normals: impl IntoIterator<Item = Vec3>) -> Self {
        let mut this = Self::default();
        for normal in normals.into_iter().map(unit) {
            if independence(&this.normals, normal) < PARALLEL {
                continue;
            }
            let row = (0..3).fold(normal, |row, k| add_scaled(row, -row[k], this.coupling[k]));
            let pivot = (1..3).fold(0, |best, k| if row[k].abs() > 1.001 * row[best].abs() { k } else { best });
            // A wall along the axes then needs no more than a mask.
            let row = row.map(|x| x / row[pivot]).map(|x| if x.abs() < 1e-12 { 0.0 } else { x });
            this.coupling = this.coupling.map(|other| add_scaled(other, -other[pivot], row));
            (this.coupling[pivot], this.held[pivot]) = (row, true);
            this.normals.push(normal);
        }
        (0..3).for_each(|k| this.coupling[k][k] = 0.0);
        this
    }

    /// Returns the direction in space of the force that a residual has in the place of unknown `k`: a row of I + A,
    /// which is the inverse of I − A.
    pub fn direction(&self, k: usize) -> Vec3 {
        [0, 1, 2].map(|j| f64::from(j == k) + self.coupling[k][j])
    }

    /// Returns M (I − A).
    fn after(&self, matrix: [Vec3; 3]) -> [Vec3; 3] {
        matrix.map(|row| (0..3).fold(row, |sum, k| add_scaled(sum, -row[k], self.coupling[k])))
    }
}

impl Numbering {
    /// Has the nodes of a vector in `h1` slide, each given by its first unknown. All ranks that have a node must give it
    /// the same slide.
    ///
    /// # Errors
    /// `Limit` if the rows are too many to number.
    pub fn with_slides(mut self, slides: BTreeMap<usize, Slide>) -> Result<Self> {
        let (unknowns, dimension) = (self.len(), self.element(0).components);
        let plain = || Constraints::new(unknowns, dimension, (0..dimension).map(Some).collect(), Vec::new());
        let mut constraints = self.constraints.take().unwrap_or_else(plain);
        for (first, frame) in &mut constraints.blocks {
            frame.matrix = slides.get(first).map_or(frame.matrix, |slide| slide.after(frame.matrix));
        }
        // The row of each unknown, for the cells that no period turns.
        let mut rows: Vec<_> = (0..unknowns as u32).collect();
        constraints.held = vec![false; unknowns];
        for (&first, slide) in &slides {
            constraints.held[first..first + dimension].copy_from_slice(&slide.held[..dimension]);
            if slide.coupling != [[0.0; 3]; 3] {
                let (start, limit) = (constraints.rows(), Entry::MAX_LEN);
                ensure!(start + dimension <= limit, Limit, "the space has more than {limit} unknowns; use more ranks");
                (0..dimension).for_each(|k| rows[first + k] = (start + k) as u32);
                let matrix = slide.after([0, 1, 2].map(|i| [0, 1, 2].map(|j| f64::from(i == j))));
                constraints.blocks.push((first, VectorFrame { matrix, is_stored: true, mirrors: false }));
            }
        }
        for (.., restriction) in &mut self.batches {
            restriction.entries.iter_mut().for_each(|entry| entry.0 = *rows.get(entry.0 as usize).unwrap_or(&entry.0));
            restriction.len = constraints.rows();
        }
        constraints.slides = slides;
        self.constraints = Some(constraints);
        Ok(self)
    }
}
