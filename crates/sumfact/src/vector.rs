//! Vectors that live on a device.

mod shared;

use crate::Device;
use crate::space::Signature;
use crate::storage::Storage;
use crate::update::Update;
use crate::view::AnyVector;
use std::marker::PhantomData;
use sumfact_core::task::Accum;
use sumfact_core::{Result, Scalar};

/// Numbers on a device, which reach the host only when asked for.
///
/// A vector has a host copy and a device copy. Each access states its intent, and copies only what that needs:
/// [`read`](Self::read) fetches the numbers if the host's copy is stale, [`write`](Self::write) fetches nothing, and
/// [`read_write`](Self::read_write) fetches like the first and outdates the device's copy like the second. Operators
/// do the same on the device's side. On the CPU there is one allocation and nothing is ever copied.
///
/// On a [divided](crate::Mesh::partition) mesh, a vector of a space holds the unknowns of this rank's cells. Its dot
/// products, norms and sums are over all ranks, and every rank must ask for them.
///
/// All methods fail if the memory cannot be had or the device reports a fault, and those that take another vector
/// also if it is of another device, space or length.
///
/// ```
/// use sumfact::{Device, Vector};
///
/// let x = Vector::from_slice(&Device::from_env()?, &[3.0, 4.0])?;
/// let mut y = x.zeros_like();
/// y.add_scaled(2.0, &x)?; // on the device
/// assert_eq!((x.dot(&y)?, y.read()?), (50.0, &[6.0, 8.0][..]));
/// # Ok::<(), sumfact::Error>(())
/// ```
pub struct Vector<T: Scalar = f64> {
    pub(crate) storage: Storage,
    pub(crate) space: Option<Signature>,
    scalar: PhantomData<T>,
}

impl<T: Scalar> Vector<T> {
    pub(crate) fn new(device: &Device, len: usize, space: Option<Signature>) -> Self {
        Self { storage: Storage::new(device, T::PRECISION, len), space, scalar: PhantomData }
    }

    /// Makes `len` zeros that belong to no space in particular. Memory is taken on first use.
    pub fn zeros(device: &Device, len: usize) -> Self {
        Self::new(device, len, None)
    }

    /// Makes a vector, of no space in particular, with a copy of `values`.
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        let mut vector = Self::zeros(device, values.len());
        vector.write()?.copy_from_slice(values);
        Ok(vector)
    }

    /// Makes zeros of the same device, space and length.
    pub fn zeros_like(&self) -> Self {
        Self::new(self.device(), self.len(), self.space.clone())
    }

    /// Makes a copy on the device.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.zeros_like();
        copy.assign(self)?;
        Ok(copy)
    }

    /// Returns the number of entries.
    pub fn len(&self) -> usize {
        self.storage.len
    }

    /// Says whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the device.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// Returns the numbers on the host.
    pub fn read(&self) -> Result<&[T]> {
        self.storage.host().map(bytemuck::cast_slice)
    }

    /// Returns the host's copy, to be overwritten. It holds zeros or earlier values until then.
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.storage.host_mut(Accum::Replace).map(bytemuck::cast_slice_mut)
    }

    /// Returns the numbers on the host, to be changed.
    pub fn read_write(&mut self) -> Result<&mut [T]> {
        self.storage.host_mut(Accum::Add).map(bytemuck::cast_slice_mut)
    }

    /// Sets every entry to `value`.
    pub fn fill(&mut self, value: f64) -> Result<()> {
        Update::<T, 0, 1, 1, 0>::new(self.device(), |[], _, [value]| ([value], []))?.run([], [self], [value]).map(drop)
    }

    /// Copies `other`, which may be of the other precision.
    pub(crate) fn assign(&mut self, other: &dyn AnyVector) -> Result<()> {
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

    /// Overwrites the vector with the nearest numbers to these.
    pub(crate) fn set_doubles(&mut self, values: &[f64]) -> Result<()> {
        self.write()?.iter_mut().zip(values).for_each(|(to, &from)| *to = T::rounded(from));
        Ok(())
    }

    /// Replaces the vector by `other` minus it.
    pub(crate) fn subtract_from(&mut self, other: &Self) -> Result<()> {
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
    pub(crate) fn magnitude(&self) -> Result<f64> {
        Ok(Update::<T, 1, 0, 0, 1>::new(self.device(), |[x], [], []| ([], [x.abs()]))?.run([self], [], [])?[0])
    }

    /// Returns the sum of this rank's entries, with no communication.
    pub(crate) fn sum_here(&self) -> Result<f64> {
        Ok(Update::<T, 1, 0, 0, 1>::new(self.device(), |x, [], []| ([], x))?.run([&self.storage], [], [])?[0])
    }

    /// Returns the sum of the entries.
    pub fn sum(&self) -> Result<f64> {
        Ok(Update::<T, 1, 0, 0, 1>::new(self.device(), |x, [], []| ([], x))?.run([self], [], [])?[0])
    }
}

impl<T: Scalar> std::fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Vector({} × {} on {})", self.len(), std::any::type_name::<T>(), self.device())
    }
}
