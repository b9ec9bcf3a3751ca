//! Copies, sums and products of vectors. Each is one [`Update`].

use crate::{AnyVector, Update, Vector};
use sumfact_core::{Result, Scalar};

impl<T: Scalar> Vector<T> {
    /// Makes a copy on the device.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.zeros_like();
        copy.assign(self)?;
        Ok(copy)
    }

    /// Sets every entry to `value`.
    pub fn fill(&mut self, value: f64) -> Result<()> {
        Update::<T, 0, 1, 1, 0>::new(self.device(), |[], _, [value]| ([value], []))?.run([], [self], [value]).map(drop)
    }

    /// Copies `other`, which may be of the other precision.
    #[doc(hidden)]
    pub fn assign(&mut self, other: &dyn AnyVector) -> Result<()> {
        let copy = Update::<T, 1, 1, 0, 0>::mixed(self.device(), [other.storage().precision], |x, _, []| (x, []))?;
        copy.run([other], [self], []).map(drop)
    }

    /// Multiplies every entry by `factor`.
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        Update::<T, 0, 1, 1, 0>::new(self.device(), |[], [y], [a]| ([a * y], []))?.run([], [self], [factor]).map(drop)
    }

    /// Adds `factor` times `other`.
    pub fn add_scaled(&mut self, factor: f64, other: &Self) -> Result<()> {
        let add = Update::<T, 1, 1, 1, 0>::new(self.device(), |[x], [y], [a]| ([y + a * x], []))?;
        add.run([other], [self], [factor]).map(drop)
    }

    /// Replaces the vector by `other` minus it.
    #[doc(hidden)]
    pub fn subtract_from(&mut self, other: &Self) -> Result<()> {
        Update::<T, 1, 1, 0, 0>::new(self.device(), |[x], [y], []| ([x - y], []))?.run([other], [self], []).map(drop)
    }

    /// Multiplies each entry by that of `other`.
    pub fn multiply(&mut self, other: &Self) -> Result<()> {
        Update::<T, 1, 1, 0, 0>::new(self.device(), |[x], [y], []| ([x * y], []))?.run([other], [self], []).map(drop)
    }

    /// Returns the dot product, summed in the same order every time.
    pub fn dot(&self, other: &Self) -> Result<f64> {
        let dot = Update::<T, 2, 0, 0, 1>::new(self.device(), |[x, y], [], []| ([], [x * y]))?;
        Ok(dot.run([self, other], [], [])?[0])
    }

    /// Returns the Euclidean norm, also where the squares would overflow or vanish.
    pub fn norm(&self) -> Result<f64> {
        let sums = Update::<T, 1, 0, 1, 2>::new(self.device(), |[x], [], [a]| ([], [x.abs(), (a * x) * (a * x)]))?;
        let [total, squares] = sums.run([self], [], [1.0])?;
        if (1e-20..1e20).contains(&squares) || !total.is_normal() {
            return Ok(squares.sqrt());
        }
        Ok(total * sums.run([self], [], [1.0 / total])?[1].sqrt())
    }

    /// Returns the sum of the magnitudes of the entries.
    #[doc(hidden)]
    pub fn magnitude(&self) -> Result<f64> {
        Ok(Update::<T, 1, 0, 0, 1>::new(self.device(), |[x], [], []| ([], [x.abs()]))?.run([self], [], [])?[0])
    }

    /// Returns the sum of this rank's entries, with no communication.
    #[doc(hidden)]
    pub fn sum_here(&self) -> Result<f64> {
        Ok(Update::<T, 1, 0, 0, 1>::new(self.device(), |x, [], []| ([], x))?.run([&self.storage], [], [])?[0])
    }

    /// Returns the sum of the entries.
    pub fn sum(&self) -> Result<f64> {
        Ok(Update::<T, 1, 0, 0, 1>::new(self.device(), |x, [], []| ([], x))?.run([self], [], [])?[0])
    }
}
