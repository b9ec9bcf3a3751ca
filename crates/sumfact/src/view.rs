//! Borrowed vectors, and the check that they fit.

use crate::backend::Backend;
use crate::space::Signature;
use crate::storage::Storage;
use crate::{Device, Vector};
use sumfact_core::task::{Accum, Source, Target};
use sumfact_core::{Result, Scalar, ensure};

/// What a vector is, or what it should be.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    pub device: &'a Device,
    pub len: usize,
    pub space: Option<Signature>,
}

impl Extent<'_> {
    /// Checks that `given`, called `what` in the message, can stand for this.
    pub fn admit(self, given: Extent<'_>, what: &str) -> Result<()> {
        let (Self { device, len, .. }, other) = (self, given.device);
        ensure!(device == other, Argument, "{what} is on {other}, not on this {device}; open one device and clone it");
        ensure!(len == given.len, Argument, "{what} has {} entries where {len} are needed; check its space", given.len);
        if let (Some(wanted), Some(given)) = (self.space, given.space) {
            ensure!(wanted == given, Argument, "{what} belongs to {given}, not to {wanted}; take it from that space");
        }
        Ok(())
    }

    pub fn zeros<T: Scalar>(self) -> Vector<T> {
        Vector::new(self.device, self.len, self.space)
    }
}

/// A vector of either precision.
pub(crate) trait AnyVector {
    fn storage(&self) -> &Storage;

    fn extent(&self) -> Extent<'_>;
}

impl<T: Scalar> AnyVector for Vector<T> {
    fn storage(&self) -> &Storage {
        &self.storage
    }

    fn extent(&self) -> Extent<'_> {
        Extent { device: self.device(), len: self.len(), space: self.space }
    }
}

enum Borrowed<V, S> {
    Vector(V),
    Slice(S),
}

/// What an operator reads: a `&Vector`, or a slice, which the CPU uses in place and a GPU copies.
pub struct View<'a, T: Scalar = f64>(Borrowed<&'a Vector<T>, &'a [T]>);

/// What an operator writes: a `&mut Vector`, or a slice, which the CPU uses in place and a GPU copies.
pub struct ViewMut<'a, T: Scalar = f64>(Borrowed<&'a mut Vector<T>, &'a mut [T]>);

impl<'a, T: Scalar> From<&'a Vector<T>> for View<'a, T> {
    fn from(vector: &'a Vector<T>) -> Self {
        Self(Borrowed::Vector(vector))
    }
}

impl<'a, T: Scalar> From<&'a [T]> for View<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        Self(Borrowed::Slice(slice))
    }
}

impl<'a, T: Scalar> From<&'a mut Vector<T>> for ViewMut<'a, T> {
    fn from(vector: &'a mut Vector<T>) -> Self {
        Self(Borrowed::Vector(vector))
    }
}

impl<'a, T: Scalar> From<&'a mut [T]> for ViewMut<'a, T> {
    fn from(slice: &'a mut [T]) -> Self {
        Self(Borrowed::Slice(slice))
    }
}

impl<T: Scalar> View<'_, T> {
    /// Checks that the view is `wanted`, and lends it to `work` on the device.
    pub(crate) fn lend(self, wanted: Extent<'_>, work: impl FnOnce(Source<'_>) -> Result<()>) -> Result<()> {
        match self.0 {
            Borrowed::Vector(x) => wanted.admit(x.extent(), "the input").and_then(|()| work(x.storage.source()?)),
            Borrowed::Slice(x) if wanted.device.engine().queue().is_none() => {
                wanted.admit(Extent { len: x.len(), ..wanted }, "the input")?;
                work(Source::Host(bytemuck::cast_slice(x)))
            }
            Borrowed::Slice(x) => View::from(&Vector::from_slice(wanted.device, x)?).lend(wanted, work),
        }
    }
}

impl<T: Scalar> ViewMut<'_, T> {
    /// Checks that the view is `wanted`, and lends it to `work` on the device.
    pub(crate) fn lend(
        self,
        wanted: Extent<'_>,
        accum: Accum,
        work: impl FnOnce(Target<'_>) -> Result<()>,
    ) -> Result<()> {
        match self.0 {
            Borrowed::Vector(y) => wanted.admit(y.extent(), "the output").and_then(|()| work(y.storage.target(accum)?)),
            Borrowed::Slice(y) if wanted.device.engine().queue().is_none() => {
                wanted.admit(Extent { len: y.len(), ..wanted }, "the output")?;
                work(Target::Host(bytemuck::cast_slice_mut(y)))
            }
            Borrowed::Slice(y) => {
                let mut staged = Vector::from_slice(wanted.device, y)?;
                ViewMut::from(&mut staged).lend(wanted, accum, work)?;
                staged.read().map(|values| y.copy_from_slice(values))
            }
        }
    }
}
