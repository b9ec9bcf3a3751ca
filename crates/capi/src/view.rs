//! The caller's arrays, wherever they are.

use crate::arguments::{array, choice, mixed, unknown};
use std::ffi::c_void;
use sumfact::{Device, Result, Scalar, Space, Vector, View, ViewMut};
use sumfact_core::{Precision, ensure};

/// The type of numbers.
pub type sumfact_precision = i32;
/// double.
pub const SUMFACT_F64: sumfact_precision = 0;
/// float.
pub const SUMFACT_F32: sumfact_precision = 1;

/// Where numbers are.
pub type sumfact_memory = i32;
/// In the host's memory, which the CPU uses in place and a GPU copies.
pub const SUMFACT_HOST_POINTER: sumfact_memory = 0;
/// At a CUDA or HIP device pointer, a USM pointer on OpenCL, or a host pointer on the CPU. Used in place.
pub const SUMFACT_DEVICE_POINTER: sumfact_memory = 1;
/// At the start of a cl_mem. Used in place.
pub const SUMFACT_OPENCL_BUFFER: sumfact_memory = 2;

/// A vector in your memory. `{.data = u, .len = n}` is an array of doubles on the host.
///
/// A call is done with host memory when it returns. Work on device memory is only queued: that memory must live until
/// the work is done, and later work on the device's stream comes after it. An output must not overlap an input.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sumfact_view {
    /// The first number, or the cl_mem. An input is not written.
    data: *mut c_void,
    /// How many numbers there are.
    len: usize,
    memory: sumfact_memory,
    precision: sumfact_precision,
}

pub(crate) fn precision(constant: sumfact_precision) -> Result<Precision> {
    choice(&[Precision::Double, Precision::Single], constant, "precision")
}

impl sumfact_view {
    /// Returns the kind of memory, after checking that the numbers are `T`s.
    fn memory<T: Scalar>(self) -> Result<sumfact_memory> {
        if precision(self.precision)? == T::PRECISION { Ok(self.memory) } else { Err(mixed()) }
    }

    pub(crate) fn input<'a, T: Scalar>(self, device: &Device) -> Result<View<'a, T>> {
        // SAFETY: C vouches for the memory, and the view ends with the call.
        unsafe {
            match self.memory::<T>()? {
                SUMFACT_HOST_POINTER => Ok((&*array(self.data.cast::<T>(), self.len, "the input")?).into()),
                SUMFACT_DEVICE_POINTER => View::from_device_pointer(device, self.data.cast(), self.len),
                SUMFACT_OPENCL_BUFFER => View::from_opencl_buffer(device, self.data, self.len),
                other => Err(unknown(other, "kind of memory")),
            }
        }
    }

    fn output<'a, T: Scalar>(self, device: &Device) -> Result<ViewMut<'a, T>> {
        // SAFETY: C vouches for the memory, and the view ends with the call.
        unsafe {
            match self.memory::<T>()? {
                SUMFACT_HOST_POINTER => Ok((&mut *array(self.data.cast::<T>(), self.len, "the output")?).into()),
                SUMFACT_DEVICE_POINTER => ViewMut::from_device_pointer(device, self.data.cast(), self.len),
                SUMFACT_OPENCL_BUFFER => ViewMut::from_opencl_buffer(device, self.data, self.len),
                other => Err(unknown(other, "kind of memory")),
            }
        }
    }

    /// Returns this as an input and `y` as an output. Slices must be known to be apart before they are made.
    pub(crate) fn and_output<'a, T: Scalar>(self, y: Self, device: &Device) -> Result<(View<'a, T>, ViewMut<'a, T>)> {
        if ![self.memory, y.memory].contains(&SUMFACT_OPENCL_BUFFER) {
            let x = array(self.data.cast::<T>(), self.len, "the input")?;
            let y = array(y.data.cast::<T>(), y.len, "the output")?;
            let (first, second) = if x.addr() <= y.addr() { (x, y) } else { (y, x) };
            let apart = second.is_empty() || second.addr() - first.addr() >= first.len() * size_of::<T>();
            ensure!(apart, Argument, "the input and the output overlap; keep them apart");
        }
        Ok((self.input(device)?, y.output(device)?))
    }

    /// Copies the numbers into a function of a space.
    pub(crate) fn function<T: Scalar>(self, space: &Space<T>) -> Result<Vector<T>> {
        let mut u = space.zeros();
        u.copy_from(self.input::<T>(space.device())?).map(|()| u)
    }

    /// Overwrites the numbers with those of a vector.
    pub(crate) fn set<T: Scalar>(self, vector: &Vector<T>) -> Result<()> {
        vector.copy_to(self.output(vector.device())?)
    }
}
