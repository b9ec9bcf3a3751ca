//! Devices, and vectors in our memory or in that of an array.
//!
//! A vector on an array's memory holds the array, and lasts for one call. The Python layer keeps a call's output apart
//! from its inputs. As with NumPy's own functions, no other thread may write to the array meanwhile.

#![allow(unsafe_code)]

use crate::call::{Erased, Outcome, guarded, released, typed};
use crate::dlpack;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::any::Any;
use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr::with_exposed_provenance_mut;
use sumfact::{DeviceOptions, Scalar, internal::with_wheels};

#[pyclass(frozen, module = "sumfact._native")]
pub struct Device(pub sumfact::Device);

#[pymethods]
impl Device {
    #[staticmethod]
    fn open(py: Python<'_>, backend: Option<&str>, threads: Option<usize>, sites: Vec<PathBuf>) -> Outcome<Self> {
        let options = backend.into_iter().fold(with_wheels(DeviceOptions::from_env(), &sites), DeviceOptions::backend);
        released(py, || Ok(Self(threads.into_iter().fold(options, DeviceOptions::threads).open()?)))
    }

    #[staticmethod]
    fn from_stream(py: Python<'_>, is_cuda: bool, stream: usize, sites: Vec<PathBuf>) -> Outcome<Self> {
        let options = with_wheels(DeviceOptions::from_env(), &sites);
        let adopt = if is_cuda { sumfact::Device::from_cuda_stream } else { sumfact::Device::from_hip_stream };
        // SAFETY: Python's libraries hand streams round as integers, and the user vouches for this one.
        released(py, || Ok(Self(unsafe { adopt(with_exposed_provenance_mut(stream), &options) }?)))
    }

    /// Returns the backend, the index, the name, and whether it is a GPU.
    fn describe(&self) -> (&str, usize, &str, bool) {
        let info = self.0.info();
        (info.backend, info.index, &info.name, info.is_gpu)
    }

    fn notices(&self) -> &[String] {
        self.0.notices()
    }

    /// Returns DLPack's type and index.
    fn place(&self) -> (i32, i32) {
        dlpack::place(&self.0).into()
    }

    fn holds(&self, place: [i32; 2]) -> bool {
        dlpack::holds(&self.0, place)
    }

    fn counters(&self) -> [u64; 6] {
        let all = self.0.counters();
        [all.uploads, all.uploaded_bytes, all.downloads, all.downloaded_bytes, all.compilations, all.allocated_bytes]
    }

    fn stream(&self) -> usize {
        self.0.native_stream().expose_provenance()
    }

    fn order_before(&self, py: Python<'_>, stream: usize) -> Outcome<()> {
        // SAFETY: DLPack's consumer vouches for its stream.
        released(py, || Ok(unsafe { self.0.order_before(with_exposed_provenance_mut(stream)) }?))
    }

    fn order_after(&self, py: Python<'_>, stream: usize) -> Outcome<()> {
        // SAFETY: the Python layer gives only the default stream.
        released(py, || Ok(unsafe { self.0.order_after(with_exposed_provenance_mut(stream)) }?))
    }

    fn synchronize(&self, py: Python<'_>) -> Outcome<()> {
        released(py, || Ok(self.0.synchronize()?))
    }
}

/// Consecutive numbers of another library's.
pub struct Memory {
    pub start: *mut c_void,
    pub len: usize,
    pub on_host: bool,
    pub writable: bool,
}

#[pyclass(module = "sumfact._native")]
pub struct Vector {
    inner: Erased,
    /// The array that `inner` is on, which is dropped after it.
    foreign: Option<Foreign>,
}

struct Foreign {
    addresses: [usize; 2],
    on_host: bool,
    _owner: Box<dyn Any + Send + Sync>,
}

impl<T: Scalar> From<sumfact::Vector<T>> for Vector {
    fn from(vector: sumfact::Vector<T>) -> Self {
        Self { inner: Erased::new::<T>(vector), foreign: None }
    }
}

impl Vector {
    pub fn single(&self) -> bool {
        self.inner.single
    }

    pub fn of<T: Scalar>(&self) -> Outcome<&sumfact::Vector<T>> {
        self.inner.get()
    }

    pub fn of_mut<T: Scalar>(&mut self) -> Outcome<&mut sumfact::Vector<T>> {
        self.inner.get_mut()
    }

    /// # Safety
    /// `memory` holds numbers of type `T` for as long as `owner` lives.
    unsafe fn on<T: Scalar>(device: &Device, memory: Memory, owner: impl Any + Send + Sync) -> Outcome<Self> {
        let Memory { start, len, on_host, writable } = memory;
        // SAFETY: the result holds the owner.
        let vector =
            unsafe { sumfact::internal::vector_in_place::<T>(&device.0, start.cast(), len, on_host, writable) }?;
        let addresses = [start.addr(), start.addr() + len * size_of::<T>()];
        Ok(Self { foreign: Some(Foreign { addresses, on_host, _owner: Box::new(owner) }), ..vector.into() })
    }
}

#[pymethods]
impl Vector {
    #[staticmethod]
    fn zeros(device: &Device, len: usize, single: bool) -> Self {
        typed!(single, T => sumfact::Vector::<T>::zeros(&device.0, len).into())
    }

    #[staticmethod]
    fn on_buffer(device: &Device, array: &Bound<'_, PyAny>, single: bool, writable: bool) -> Outcome<Self> {
        guarded(|| {
            typed!(single, T => {
                let buffer = PyBuffer::<T>::get(array)?;
                if !buffer.is_c_contiguous() || writable && buffer.readonly() {
                    return Err(PyBufferError::new_err("the array is not contiguous, or is read-only").into());
                }
                let memory = Memory { start: buffer.buf_ptr(), len: buffer.item_count(), on_host: true, writable };
                // SAFETY: a buffer keeps its memory until it is dropped.
                unsafe { Self::on::<T>(device, memory, buffer) }
            })
        })
    }

    #[staticmethod]
    fn on_capsule(device: &Device, capsule: Bound<'_, PyCapsule>, single: bool, writable: bool) -> Outcome<Self> {
        guarded(|| {
            let memory = dlpack::read(&capsule, &device.0, single, writable)?;
            // SAFETY: the capsule stays unconsumed, so it frees its tensor only when it is dropped.
            typed!(single, T => unsafe { Self::on::<T>(device, memory, capsule.unbind()) })
        })
    }

    fn to_capsule(slf: Bound<'_, Self>, versioned: bool, is_copy: bool) -> Outcome<Bound<'_, PyCapsule>> {
        let (single, addresses, place) = {
            let this = slf.try_borrow().map_err(PyErr::from)?;
            let place = typed!(this.single(), T => dlpack::place(this.of::<T>()?.device()));
            (this.single(), this.addresses(slf.py())?, place)
        };
        Ok(dlpack::write(slf.into_any(), addresses, single, place, versioned, is_copy)?)
    }

    fn __len__(&self) -> Outcome<usize> {
        typed!(self.single(), T => Ok(self.of::<T>()?.len()))
    }

    /// Returns the first address and the one past the last, which are equal where vectors have no address.
    fn addresses(&self, py: Python<'_>) -> Outcome<[usize; 2]> {
        if let Some(foreign) = &self.foreign {
            return Ok(foreign.addresses);
        }
        released(py, || {
            typed!(self.single(), T => {
                let vector = self.of::<T>()?;
                if vector.device().info().backend == "opencl" {
                    return Ok([0; 2]);
                }
                let start = vector.device_pointer()?.expose_provenance();
                Ok([start, start + vector.len() * size_of::<T>()])
            })
        })
    }

    fn copy(&self, py: Python<'_>) -> Outcome<Self> {
        released(py, || typed!(self.single(), T => Ok(self.of::<T>()?.try_clone()?.into())))
    }

    /// Copies `other`, or zeros.
    fn assign(&mut self, py: Python<'_>, other: Option<&Self>) -> Outcome<()> {
        released(py, || {
            typed!(self.single(), T => Ok(match other {
                Some(other) => self.of_mut::<T>()?.copy_from(other.of::<T>()?),
                None => self.of_mut::<T>()?.fill(0.0),
            }?))
        })
    }

    /// Brings the numbers to the array that the vector is on, if they were written on the other side.
    fn settle(&self, py: Python<'_>) -> Outcome<()> {
        released(py, || {
            typed!(self.single(), T => Ok(match &self.foreign {
                Some(Foreign { on_host: true, .. }) => self.of::<T>()?.read().map(drop),
                _ => self.of::<T>()?.device_pointer().map(drop),
            }?))
        })
    }
}
