//! The map u = C û from the free unknowns û to the values u that cells see, where a period turns vectors or they slide along a wall.

use crate::Slide;
use std::collections::BTreeMap;
use sumfact_core::Entry;
use sumfact_mesh::VectorFrame;

/// The rows of C: one of the identity for each unknown, and then those that combine several or none.
///
/// A cell's restriction indexes these rows. After the identity comes one block of rows for each copy of a node whose
/// vector is rotated by a periodic pair, lies on its axis or slides along an oblique wall.
#[derive(Clone, Debug)]
pub struct Constraints {
    pub(crate) unknowns: usize,
    /// The number of entries of a vector.
    pub(crate) dimension: usize,
    /// For each component of the space, which entry of a vector it is, if any.
    pub(crate) entries: Vec<Option<usize>>,
    /// For each block, the first unknown of its vector and the frame in which cells see that.
    pub(crate) blocks: Vec<(usize, VectorFrame)>,
    /// The unknowns whose values another rank interpolates.
    pub(crate) elsewhere: Vec<bool>,
    /// How each vector on a wall slides, by its first unknown.
    pub(crate) slides: BTreeMap<usize, Slide>,
    /// The unknowns that those hold at zero. It is empty for a space with no walls.
    pub(crate) held: Vec<bool>,
}

impl Constraints {
    pub(crate) fn new(
        unknowns: usize,
        dimension: usize,
        entries: Vec<Option<usize>>,
        blocks: Vec<(usize, VectorFrame)>,
    ) -> Self {
        let (elsewhere, slides, held) = Default::default();
        Self { unknowns, dimension, entries, blocks, elsewhere, slides, held }
    }

    /// Returns how each vector on a wall slides, by its first unknown.
    pub fn slides(&self) -> &BTreeMap<usize, Slide> {
        &self.slides
    }

    /// Says whether a wall holds an unknown at zero.
    pub fn is_held(&self, unknown: usize) -> bool {
        self.held.get(unknown) == Some(&true)
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.unknowns + self.dimension * self.blocks.len()
    }

    /// Returns the number of unknowns.
    pub fn columns(&self) -> usize {
        self.unknowns
    }

    /// Returns the number of entries of a vector.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// Returns the unknowns that a row combines, each with its weight.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + use<> {
        let (first, weights) = self.equation(row);
        (first..).zip(weights).filter(|pair| pair.1 != 0.0)
    }

    /// Returns the first unknown of the vector or scalar that a row belongs to, and the row's weights from there on.
    pub fn equation(&self, row: usize) -> (usize, [f64; 3]) {
        let Some((first, frame, entry)) = self.block(row) else {
            let entry = self.entries[row % self.entries.len()].unwrap_or(0);
            return (row - entry, [0, 1, 2].map(|k| f64::from(k == entry)));
        };
        (first, [0, 1, 2].map(|k| if k < self.dimension { frame.matrix[entry][k] } else { 0.0 }))
    }

    /// Returns the component that comes `shift` after one in its vector, going round. A scalar has only itself.
    pub fn partner(&self, component: usize, shift: usize) -> Option<usize> {
        let in_vector = self.entries[component].map(|entry| component - entry + (entry + shift) % self.dimension);
        in_vector.or((shift == 0).then_some(component))
    }

    /// Returns the entrywise product of a row with that of its [partner](Self::partner). The diagonal of Cᵀ A C takes
    /// the entry of A between the two with these weights.
    pub fn product(&self, row: usize, shift: usize) -> impl Iterator<Item = (usize, f64)> + use<> {
        let ((first, own), block) = (self.equation(row), self.block(row));
        let other = match block {
            Some((_, frame, entry)) => frame.matrix[(entry + shift) % self.dimension],
            None => own.map(|weight| weight * f64::from(shift == 0)),
        };
        (first..).zip([0, 1, 2].map(|k| own[k] * other[k])).filter(|pair| pair.1 != 0.0)
    }

    /// Returns the unknown in the same place of the same node as a row.
    pub fn unknown(&self, row: usize) -> usize {
        self.block(row).map_or(row, |(first, _, entry)| first + entry)
    }

    /// Says whether a row is of a copy whose components are those that the unknowns hold.
    pub fn is_stored(&self, row: usize) -> bool {
        self.block(row).is_none_or(|(_, frame, _)| frame.is_stored)
    }

    /// Says whether a row's [unknown](Self::unknown) stays zero: a wall holds it, or it is in no row that a cell sees, as across
    /// an axis.
    pub fn is_pinned(&self, row: usize) -> bool {
        self.is_held(self.unknown(row))
            || self.block(row).is_some_and(|(_, frame, entry)| frame.matrix.iter().all(|weights| weights[entry] == 0.0))
    }

    /// Returns the unknowns that are [pinned](Self::is_pinned), some more than once.
    pub fn pinned(&self) -> impl Iterator<Item = usize> {
        let rows = (0..self.held.len()).chain(self.unknowns..self.rows());
        rows.filter(|&row| self.is_pinned(row)).map(|row| self.unknown(row))
    }

    /// Returns the entry of the unknown that holds a cell's number, unless the cell sees it turned.
    pub(crate) fn stored(&self, entry: Entry) -> Entry {
        let row = entry.index().filter(|&row| self.is_stored(row));
        row.map_or(Entry::ABSENT, |row| Entry::new(self.unknown(row), false))
    }

    /// Returns the block of a row, and which entry of its vector the row is.
    fn block(&self, row: usize) -> Option<(usize, &VectorFrame, usize)> {
        let place = row.checked_sub(self.unknowns)?;
        let (first, frame) = &self.blocks[place / self.dimension];
        Some((*first, frame, place % self.dimension))
    }
}
