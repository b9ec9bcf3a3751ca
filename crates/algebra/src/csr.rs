//! Matrices in compressed rows, all made row by row.

use rayon::prelude::*;
use sumfact_core::Restriction;
use sumfact_core::task::Sparse;

/// The rows that one thread makes at a time.
const CHUNK: usize = 4096;

/// A matrix in compressed rows, with ascending columns in each row.
#[derive(Clone, Debug)]
pub struct Csr(pub Sparse);

/// Element matrices, and the unknowns that they belong to.
pub struct Blocks<'a> {
    /// The unknown of each row of each cell. Absent ones are left out.
    pub rows: &'a Restriction,
    /// The same for the columns.
    pub columns: &'a Restriction,
    /// The matrices, cell by cell and row by row.
    pub values: &'a [f64],
}

/// A row in the making.
pub struct Row {
    /// For each column its place among the entries, counted from 1, or 0.
    places: Vec<u32>,
    entries: Vec<(u32, f64)>,
}

impl Row {
    /// Adds to the entry in a column.
    #[inline]
    pub fn add(&mut self, column: usize, value: f64) {
        match &mut self.places[column] {
            place @ 0 => {
                self.entries.push((column as u32, value));
                *place = self.entries.len() as u32;
            }
            place => self.entries[*place as usize - 1].1 += value,
        }
    }
}

impl Csr {
    /// Makes a matrix from a function that adds up one row. Sums that are exactly zero are left out.
    pub fn from_rows(rows: usize, width: usize, fill: impl Fn(usize, &mut Row) + Sync) -> Self {
        let chunk = |row: &mut Row, first: usize| {
            let mut part = Sparse::default();
            for i in first..rows.min(first + CHUNK) {
                fill(i, row);
                row.entries.sort_unstable_by_key(|entry| entry.0);
                for (column, value) in row.entries.drain(..) {
                    row.places[column as usize] = 0;
                    if value != 0.0 {
                        part.columns.push(column);
                        part.values.push(value);
                    }
                }
                part.starts.push(part.columns.len());
            }
            part
        };
        let empty = || Row { places: vec![0; width], entries: Vec::new() };
        let parts: Vec<_> = (0..rows).into_par_iter().step_by(CHUNK).map_init(empty, chunk).collect();
        let total = parts.iter().map(|part| part.columns.len()).sum();
        let (mut starts, mut columns, mut values) = (vec![0], Vec::with_capacity(total), Vec::with_capacity(total));
        for part in parts {
            starts.extend(part.starts.iter().map(|end| columns.len() + end));
            columns.extend(part.columns);
            values.extend(part.values);
        }
        Self(Sparse { width, starts, columns, values })
    }

    /// Sums element matrices into a matrix of this shape.
    pub fn assemble(rows: usize, width: usize, blocks: &[Blocks<'_>]) -> Self {
        let sources: Vec<_> = blocks
            .iter()
            .map(|block| {
                group(rows, || block.rows.entries.iter().enumerate().filter_map(|(k, e)| Some((e.index()?, k))))
            })
            .collect();
        Self::from_rows(rows, width, |i, row| {
            for (Blocks { rows, columns, values }, (starts, places)) in blocks.iter().zip(&sources) {
                for &place in &places[starts[i]..starts[i + 1]] {
                    let (cell, negated) = (columns.cell(place / rows.per_cell), rows.entries[place].negated());
                    for (entry, &value) in cell.iter().zip(&values[place * cell.len()..]) {
                        if let Some(column) = entry.index() {
                            row.add(column, if entry.negated() == negated { value } else { -value });
                        }
                    }
                }
            }
        })
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.0.starts.len() - 1
    }

    /// Returns the column and the value of each entry of a row.
    #[inline]
    pub fn row(&self, i: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let range = self.0.starts[i]..self.0.starts[i + 1];
        self.0.columns[range.clone()].iter().zip(&self.0.values[range]).map(|(&j, &value)| (j as usize, value))
    }

    /// Returns the transpose.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let entries = || (0..self.rows()).flat_map(|i| self.row(i).map(move |(j, value)| (j, (i as u32, value))));
        let (starts, entries) = group(self.0.width, entries);
        let (columns, values) = entries.into_iter().unzip();
        Self(Sparse { width: self.rows(), starts, columns, values })
    }

    /// Returns this matrix times `right`.
    #[must_use]
    pub fn times(&self, right: &Self) -> Self {
        Self::from_rows(self.rows(), right.0.width, |i, row| {
            self.row(i).for_each(|(k, a)| right.row(k).for_each(|(j, b)| row.add(j, a * b)));
        })
    }
}

/// Sorts (key, item) pairs by their key below `keys`, stably. Returns where each key's items start, and the items.
pub(crate) fn group<T: Copy + Default, I: Iterator<Item = (usize, T)>>(
    keys: usize,
    pairs: impl Fn() -> I,
) -> (Vec<usize>, Vec<T>) {
    let mut starts = vec![0; keys + 2];
    pairs().for_each(|(key, _)| starts[key + 2] += 1);
    (2..starts.len()).for_each(|k| starts[k] += starts[k - 1]);
    let mut items = vec![T::default(); starts[keys + 1]];
    pairs().for_each(|(key, item)| {
        items[starts[key + 1]] = item;
        starts[key + 1] += 1;
    });
    starts.pop();
    (starts, items)
}
