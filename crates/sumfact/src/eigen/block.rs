//! Products of blocks of vectors, on their device.
//!
//! The CPU has matrix products for them. A GPU goes tile by tile, so that each pass over memory serves many products.

use super::dense::Columns;
use crate::{Space, Vector};
use std::array::from_fn;
use sumfact_algebra::tall;
use sumfact_core::task::Accum;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::{AnyVector, Backend, Reduce, Update};

/// The sides of a tile.
const ROWS: usize = 6;
const COLUMNS: usize = 4;

/// Returns Xᵀ Y.
pub(super) fn gram<T: Scalar>(x: &[Vector<T>], y: &[Vector<T>]) -> Result<Columns> {
    let mut products = vec![Vec::with_capacity(x.len()); y.len()];
    let Some(first) = x.first().filter(|_| !y.is_empty()) else { return Ok(products) };
    if is_on_host(first) {
        let halo = first.layout().halo();
        let sums = tall::gram(&bytes(x)?, &bytes(y)?, T::PRECISION, halo.map_or(first.len(), |it| it.sharing.owned));
        let sums = if let Some(halo) = halo { halo.ranks.reduce(sums, Reduce::Sum)? } else { sums };
        return Ok((0..y.len()).map(|j| sums[j..].iter().copied().step_by(y.len()).collect()).collect());
    }
    let tile = Update::<T, { ROWS + COLUMNS }, 0, 0, { ROWS * COLUMNS }>::new(first.device(), |v, [], []| {
        ([], from_fn(|k| v[k % ROWS] * v[ROWS + k / ROWS]))
    })?;
    for (y, products) in y.chunks(COLUMNS).zip(products.chunks_mut(COLUMNS)) {
        for x in x.chunks(ROWS) {
            let reads = from_fn(|k| if k < ROWS { padded(x, k) } else { padded(y, k - ROWS) });
            let sums = tile.run(reads, [], [])?;
            products.iter_mut().zip(sums.chunks(ROWS)).for_each(|(column, sums)| column.extend(&sums[..x.len()]));
        }
    }
    Ok(products)
}

fn is_on_host<T: Scalar>(x: &Vector<T>) -> bool {
    x.device().engine().queue().is_none()
}

fn bytes<T: Scalar>(vectors: &[Vector<T>]) -> Result<Vec<&[u8]>> {
    vectors.iter().map(|x| x.storage.host()).collect()
}

/// Returns a vector of a tile, or the first where the tile is not full.
fn padded<T: Scalar>(vectors: &[Vector<T>], k: usize) -> &dyn AnyVector {
    vectors.get(k).unwrap_or(&vectors[0])
}

/// Vectors of one space that are no longer in use, and need not be allocated again.
pub(super) struct Pool<T: Scalar> {
    space: Space<T>,
    spare: Vec<Vector<T>>,
}

impl<T: Scalar> Pool<T> {
    pub fn new(space: &Space<T>) -> Self {
        Self { space: space.clone(), spare: Vec::new() }
    }

    /// Returns a vector with any values.
    pub fn take(&mut self) -> Vector<T> {
        self.spare.pop().unwrap_or_else(|| self.space.zeros())
    }

    pub fn give(&mut self, vectors: impl IntoIterator<Item = Vector<T>>) {
        self.spare.extend(vectors);
    }

    /// Returns X C. X must have a vector.
    pub fn combine(&mut self, x: &[Vector<T>], c: &[Vec<f64>]) -> Result<Vec<Vector<T>>> {
        let mut y: Vec<_> = c.iter().map(|_| self.take()).collect();
        if !y.is_empty() && is_on_host(&x[0]) {
            let targets = y.iter_mut().map(|y| y.storage.host_mut(Accum::Replace)).collect::<Result<_>>()?;
            tall::combine(&bytes(x)?, &c.concat(), targets, T::PRECISION);
        } else if !y.is_empty() {
            self.give(y);
            y = self.combine_tiles(x, c)?;
        }
        // Ranks may round their copies of an unknown differently, and a basis magnifies what cancels.
        y.iter_mut().try_for_each(Vector::update_ghosts).map(|()| y)
    }

    fn combine_tiles(&mut self, x: &[Vector<T>], c: &[Vec<f64>]) -> Result<Vec<Vector<T>>> {
        // The last scalar says whether to add to what is there.
        let tile = Update::<T, ROWS, COLUMNS, { ROWS * COLUMNS + 1 }, 0>::new(self.space.device(), |x, y, c| {
            let old = y.map(|y| c[ROWS * COLUMNS].select(y, 0.0));
            (from_fn(|j| (0..ROWS).fold(old[j], |sum, i| sum + c[j * ROWS + i] * x[i])), [])
        })?;
        let mut all = Vec::with_capacity(c.len());
        for c in c.chunks(COLUMNS) {
            let mut y: [_; COLUMNS] = from_fn(|_| self.take());
            for (number, x) in x.chunks(ROWS).enumerate() {
                let weight = |k: usize| c.get(k / ROWS).and_then(|column| column.get(number * ROWS + k % ROWS));
                let scalar = |k| if k < ROWS * COLUMNS { weight(k).copied().unwrap_or(0.0) } else { number as f64 };
                tile.run(from_fn(|k| padded(x, k)), y.each_mut(), from_fn(scalar))?;
            }
            let mut y = y.into_iter();
            all.extend(y.by_ref().take(c.len()));
            self.give(y);
        }
        Ok(all)
    }

    /// Replaces the vectors X from `first` on by X C.
    pub fn transform(&mut self, vectors: &mut Vec<Vector<T>>, first: usize, c: &[Vec<f64>]) -> Result<()> {
        let new = self.combine(&vectors[first..], c)?;
        self.give(vectors.splice(first.., new));
        Ok(())
    }
}
