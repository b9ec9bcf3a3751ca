//! Vectors that live on a device.

use crate::{AnyVector, Device, SpaceId, Storage, VectorLayout};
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
/// On a divided mesh, a vector of a space holds the unknowns of this rank's cells. Its dot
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
    #[doc(hidden)]
    pub storage: Storage,
    #[doc(hidden)]
    pub space: Option<SpaceId>,
    scalar: PhantomData<T>,
}

impl<T: Scalar> Vector<T> {
    #[doc(hidden)]
    pub fn new(device: &Device, len: usize, space: Option<SpaceId>) -> Self {
        Self { storage: Storage::new(device, T::PRECISION, len), space, scalar: PhantomData }
    }

    /// Takes over numbers of the same precision, which belong to no space in particular.
    #[doc(hidden)]
    pub fn of(storage: Storage) -> Self {
        Self { storage, space: None, scalar: PhantomData }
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

    /// Overwrites the vector with the nearest numbers to these.
    #[doc(hidden)]
    pub fn set_doubles(&mut self, values: &[f64]) -> Result<()> {
        self.write()?.iter_mut().zip(values).for_each(|(to, &from)| *to = T::rounded(from));
        Ok(())
    }

    /// Copies each unknown that several ranks share from its owner to the others.
    ///
    /// All that sumfact computes keeps the copies equal, and needs them so. Call this, on every rank, after writing
    /// the first `Space::owned_dofs` entries yourself. On a mesh that is not divided it does nothing.
    pub fn update_ghosts(&mut self) -> Result<()> {
        self.join_copies(Accum::Add)
    }

    /// Adds up the ranks' contributions to each shared unknown.
    #[doc(hidden)]
    pub fn sum_shared(&mut self) -> Result<()> {
        self.join_copies(Accum::Replace)
    }

    fn join_copies(&mut self, accum: Accum) -> Result<()> {
        if self.layout().halo().is_none() {
            return Ok(());
        }
        let model = self.zeros_like();
        model.layout().assemble::<T>((self.storage.target(Accum::Add)?, accum), |_| Ok(()), |_| Ok(()))
    }
}

#[doc(hidden)]
impl<T: Scalar> AnyVector for Vector<T> {
    fn storage(&self) -> &Storage {
        &self.storage
    }

    fn layout(&self) -> VectorLayout<'_> {
        VectorLayout { device: self.device(), len: self.len(), space: self.space.as_ref() }
    }
}

impl VectorLayout<'_> {
    /// Makes zeros with this layout.
    pub fn zeros<T: Scalar>(self) -> Vector<T> {
        Vector::new(self.device, self.len, self.space.cloned())
    }
}

impl<T: Scalar> std::fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Vector({} × {} on {})", self.len(), std::any::type_name::<T>(), self.device())
    }
}
