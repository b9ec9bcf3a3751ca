//! Borrowed vectors, and the check that they fit.

mod interop;

use crate::{AnyVector, Backend, Device, Storage, Vector, VectorLayout};
use std::fmt;

use sumfact_core::{Result, Scalar, ensure};

impl VectorLayout<'_> {
    /// Makes a vector with this layout out of the caller's memory.
    fn adopt<T: Scalar>(self, storage: Storage, what: &str) -> Result<Vector<T>> {
        self.admit(VectorLayout { device: &storage.device, len: storage.len, ..self }, what)?;
        let mut vector = self.zeros();
        vector.storage = storage;
        Ok(vector)
    }
}

/// What a [`View`] or a [`ViewMut`] refers to.
#[expect(clippy::large_enum_variant, reason = "a box would cost each application an allocation")]
pub(crate) enum Viewed<V, S> {
    Vector(V),
    Slice(S),
    /// The caller's memory on a device.
    Foreign(Storage),
}

/// What an operator reads: a `&Vector`; a slice, which the CPU uses in place and a GPU copies; or the caller's
/// [device memory](Self::from_device_pointer), which is used in place.
///
/// ```
/// use sumfact::{Device, Mesh, Operator, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let (ones, mut y) = (vec![1.0; space.dofs()], vec![0.0; space.dofs()]);
/// Operator::new(&space, [Term::mass(3.0)])?.apply(&ones[..], &mut y[..])?;
/// assert!((y.iter().sum::<f64>() - 3.0).abs() < 1e-12);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Debug)]
pub struct View<'a, T: Scalar = f64>(pub(crate) Viewed<&'a Vector<T>, &'a [T]>);

/// What an operator writes: a `&mut Vector`; a slice, which the CPU uses in place and a GPU copies; or the caller's
/// [device memory](Self::from_device_pointer), which is used in place.
#[derive(Debug)]
pub struct ViewMut<'a, T: Scalar = f64>(pub(crate) Viewed<&'a mut Vector<T>, &'a mut [T]>);

impl<'a, T: Scalar> From<&'a Vector<T>> for View<'a, T> {
    fn from(vector: &'a Vector<T>) -> Self {
        Self(Viewed::Vector(vector))
    }
}

impl<'a, T: Scalar> From<&'a [T]> for View<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        Self(Viewed::Slice(slice))
    }
}

impl<'a, T: Scalar> From<&'a mut Vector<T>> for ViewMut<'a, T> {
    fn from(vector: &'a mut Vector<T>) -> Self {
        Self(Viewed::Vector(vector))
    }
}

impl<'a, T: Scalar> From<&'a mut [T]> for ViewMut<'a, T> {
    fn from(slice: &'a mut [T]) -> Self {
        Self(Viewed::Slice(slice))
    }
}

impl<T: Scalar> View<'_, T> {
    #[doc(hidden)]
    pub fn vector(&self) -> Option<&Vector<T>> {
        if let Viewed::Vector(x) = self.0 { Some(x) } else { None }
    }

    /// Checks that the view, called `what` in messages, is `wanted`, and gives it to `work` as a vector.
    #[doc(hidden)]
    pub fn with<R>(
        self,
        wanted: VectorLayout<'_>,
        what: &str,
        work: impl FnOnce(&Vector<T>) -> Result<R>,
    ) -> Result<R> {
        match self.0 {
            Viewed::Vector(x) => wanted.admit(x.layout(), what).and_then(|()| work(x)),
            Viewed::Foreign(x) => work(&wanted.adopt(x, what)?),
            Viewed::Slice(x) if wanted.device.engine().queue().is_none() => {
                View::in_place(wanted.device, x)?.with(wanted, what, work)
            }
            Viewed::Slice(x) => work(&wanted.adopt(Vector::from_slice(wanted.device, x)?.storage, what)?),
        }
    }

    /// Gives this input and an output to `work`, after checking that they are `wanted` and apart.
    #[doc(hidden)]
    pub fn with_output<R>(
        self,
        output: ViewMut<'_, T>,
        wanted: [(VectorLayout<'_>, &str); 2],
        work: impl FnOnce(&Vector<T>, &mut Vector<T>) -> Result<R>,
    ) -> Result<R> {
        let [(from, read), (to, written)] = wanted;
        self.with(from, read, |x| {
            output.with(to, written, |y| {
                ensure!(!x.storage.overlaps(&y.storage), Argument, "{read} and {written} overlap; keep them apart");
                work(x, y)
            })
        })
    }
}

impl<T: Scalar> ViewMut<'_, T> {
    /// Checks that the view, called `what` in messages, is `wanted`, and gives it to `work` as a vector.
    #[doc(hidden)]
    pub fn with<R>(
        self,
        wanted: VectorLayout<'_>,
        what: &str,
        work: impl FnOnce(&mut Vector<T>) -> Result<R>,
    ) -> Result<R> {
        match self.0 {
            Viewed::Vector(y) => wanted.admit(y.layout(), what).and_then(|()| work(y)),
            Viewed::Foreign(y) => {
                let mut y = wanted.adopt(y, what)?;
                // What was written on the host must reach the caller's memory.
                work(&mut y).and_then(|result| y.storage.source().map(|_| result))
            }
            Viewed::Slice(y) if wanted.device.engine().queue().is_none() => {
                ViewMut::in_place(wanted.device, y)?.with(wanted, what, work)
            }
            Viewed::Slice(y) => {
                let mut staged = wanted.adopt(Vector::from_slice(wanted.device, y)?.storage, what)?;
                let result = work(&mut staged)?;
                y.copy_from_slice(staged.read()?);
                Ok(result)
            }
        }
    }

    /// Returns zeros, not yet allocated, of the view's kind. A slice counts as the CPU's.
    #[doc(hidden)]
    pub fn zeros_like(&self) -> Vector<T> {
        match &self.0 {
            Viewed::Vector(y) => y.zeros_like(),
            Viewed::Foreign(y) => Vector::zeros(&y.device, y.len),
            Viewed::Slice(y) => Vector::zeros(&Device::cpu(), y.len()),
        }
    }
}

impl<T: Scalar> Vector<T> {
    /// Copies the numbers into a view of the same length. Into device memory, they do not pass through the host.
    pub fn copy_to<'a>(&self, to: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let wanted = [(self.layout(), "the vector"), (self.layout(), "the output")];
        View::from(self).with_output(to.into(), wanted, |x, y| y.assign(x))
    }

    /// Copies the numbers of a vector or another view of the same length, which may be of the other precision. From
    /// device memory, they do not pass through the host.
    pub fn copy_from<'a, S: Scalar>(&mut self, from: impl Into<View<'a, S>>) -> Result<()> {
        let model = self.zeros_like();
        from.into().with(model.layout(), "the input", |x| {
            ensure!(!x.storage.overlaps(&self.storage), Argument, "the input and the vector overlap; keep them apart");
            self.assign(x)
        })
    }
}

impl<V, S> fmt::Debug for Viewed<V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Vector(_) => "a vector",
            Self::Slice(_) => "a slice",
            Self::Foreign(_) => "device memory",
        })
    }
}
