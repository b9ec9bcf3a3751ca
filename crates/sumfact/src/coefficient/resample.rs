//! Carries a coefficient over to other points and another precision, for the levels of multigrid.

use super::{Coefficient, Rule};
use crate::Vector;
use sumfact_core::{Result, Scalar};

impl Coefficient {
    /// Says whether the coefficient is constant on each piece.
    pub(crate) fn is_constant(&self) -> bool {
        self.pieces
            .iter()
            .all(|(_, value)| matches!(&value.rule, Rule::Formula(f) if !(0..3).any(|axis| f.reads(axis))))
    }

    /// Returns the coefficient for a rule with `to` points in a cell, rather than `from`. Only numbers that were
    /// given point by point change: on other points they become their mean in the cell.
    pub(crate) fn resampled<T: Scalar>(&self, from: usize, to: usize) -> Result<Self> {
        let mut copy = self.clone();
        for (_, value) in &mut copy.pieces {
            let Rule::Stored(storage) = &mut value.rule else { continue };
            let (old, mut new) = (storage.doubles()?, Vector::<T>::zeros(&storage.device, storage.len / from * to));
            for (new, old) in new.write()?.chunks_mut(to).zip(old.chunks(from)) {
                let mean = old.iter().sum::<f64>() / from as f64;
                new.iter_mut()
                    .enumerate()
                    .for_each(|(k, new)| *new = T::rounded(if from == to { old[k] } else { mean }));
            }
            *storage = new.storage.into();
        }
        Ok(copy)
    }
}
