//! Devices, and vectors that own their memory or wrap another library's array.
//!
//! A vector that wraps an array keeps it alive, and lasts for one call. The Python layer copies an input that overlaps
//! the output. As with NumPy's own functions, no other thread may write to the array meanwhile.

#![allow(unsafe_code)]

use crate::call::{AnyScalar, Result, compute, guarded, with_scalar, without_gil};
use crate::dlpack::{self, export};
use dlpark::ffi::{DLManagedTensor, DLManagedTensorVersioned};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::any::Any;
use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr::with_exposed_provenance_mut;
use sumfact::internal::{combine, with_wheels};
use sumfact::{DeviceOptions, Scalar};

#[pyclass(frozen, module = "sumfact._native")]
pub struct Device(pub sumfact::Device);

#[pymethods]
impl Device {
    #[staticmethod]
    fn open(py: Python<'_>, backend: Option<&str>, threads: Option<usize>, sites: Vec<PathBuf>) -> Result<Self> {
        let options = backend.into_iter().fold(with_wheels(DeviceOptions::from_env(), &sites), DeviceOptions::backend);
        without_gil(py, || Ok(Self(threads.into_iter().fold(options, DeviceOptions::threads).open()?)))
    }

    #[staticmethod]
    fn from_stream(py: Python<'_>, is_cuda: bool, stream: usize, sites: Vec<PathBuf>) -> Result<Self> {
        let options = with_wheels(DeviceOptions::from_env(), &sites);
        let adopt = if is_cuda { sumfact::Device::from_cuda_stream } else { sumfact::Device::from_hip_stream };
        // SAFETY: Python's libraries hand streams round as integers, and the user vouches for this one.
        without_gil(py, || Ok(Self(unsafe { adopt(with_exposed_provenance_mut(stream), &options) }?)))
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
    fn dlpack_device(&self) -> (u32, i32) {
        dlpack::device_of(&self.0).into()
    }

    fn can_address(&self, dlpack_device: (u32, i32)) -> bool {
        dlpack::can_address(&self.0, dlpack_device)
    }

    fn counters(&self) -> [u64; 6] {
        let all = self.0.counters();
        [all.uploads, all.uploaded_bytes, all.downloads, all.downloaded_bytes, all.compilations, all.allocated_bytes]
    }

    fn stream(&self) -> usize {
        self.0.native_stream().expose_provenance()
    }

    fn order_before(&self, py: Python<'_>, stream: usize) -> Result<()> {
        // SAFETY: DLPack's consumer vouches for its stream.
        without_gil(py, || Ok(unsafe { self.0.order_before(with_exposed_provenance_mut(stream)) }?))
    }

    fn order_after(&self, py: Python<'_>, stream: usize) -> Result<()> {
        // SAFETY: the Python layer gives only the default stream.
        without_gil(py, || Ok(unsafe { self.0.order_after(with_exposed_provenance_mut(stream)) }?))
    }

    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        without_gil(py, || Ok(self.0.synchronize()?))
    }
}

/// A contiguous array that another library owns.
pub struct Memory {
    pub start: *mut c_void,
    pub len: usize,
    pub on_host: bool,
    pub writable: bool,
}

#[pyclass(module = "sumfact._native")]
pub struct Vector {
    inner: AnyScalar,
    /// The other library's array whose memory `inner` uses. It is dropped after `inner`.
    foreign: Option<Foreign>,
}

struct Foreign {
    addresses: [usize; 2],
    on_host: bool,
    _owner: Box<dyn Any + Send + Sync>,
}

impl<T: Scalar> From<sumfact::Vector<T>> for Vector {
    fn from(vector: sumfact::Vector<T>) -> Self {
        Self { inner: AnyScalar::new::<T>(vector), foreign: None }
    }
}

impl Vector {
    pub fn is_f32(&self) -> bool {
        self.inner.is_f32
    }

    pub fn get<T: Scalar>(&self) -> Result<&sumfact::Vector<T>> {
        self.inner.get()
    }

    pub fn get_mut<T: Scalar>(&mut self) -> Result<&mut sumfact::Vector<T>> {
        self.inner.get_mut()
    }

    /// Wraps an array without copying it.
    ///
    /// # Safety
    /// `memory` holds numbers of type `T` for as long as `owner` lives.
    unsafe fn wrap<T: Scalar>(device: &Device, memory: Memory, owner: impl Any + Send + Sync) -> Result<Self> {
        let Memory { start, len, on_host, writable } = memory;
        // SAFETY: the result holds the owner.
        let vector = unsafe { sumfact::Vector::<T>::in_place(&device.0, start.cast(), len, on_host, writable) }?;
        let addresses = [start.addr(), start.addr() + len * size_of::<T>()];
        Ok(Self { foreign: Some(Foreign { addresses, on_host, _owner: Box::new(owner) }), ..vector.into() })
    }
}

#[pymethods]
impl Vector {
    #[staticmethod]
    fn zeros(device: &Device, len: usize, is_f32: bool) -> Self {
        with_scalar!(is_f32, T => sumfact::Vector::<T>::zeros(&device.0, len).into())
    }

    #[staticmethod]
    fn from_buffer(device: &Device, array: &Bound<'_, PyAny>, is_f32: bool, writable: bool) -> Result<Self> {
        guarded(|| {
            with_scalar!(is_f32, T => {
                let buffer = PyBuffer::<T>::get(array)?;
                if !buffer.is_c_contiguous() || writable && buffer.readonly() {
                    return Err(PyBufferError::new_err("the array is not contiguous, or is read-only").into());
                }
                let memory = Memory { start: buffer.buf_ptr(), len: buffer.item_count(), on_host: true, writable };
                // SAFETY: a buffer keeps its memory until it is dropped.
                unsafe { Self::wrap::<T>(device, memory, buffer) }
            })
        })
    }

    #[staticmethod]
    fn from_capsule(device: &Device, capsule: Bound<'_, PyCapsule>, is_f32: bool, writable: bool) -> Result<Self> {
        guarded(|| {
            let array = dlpark::python::from_dlpack(capsule.as_any().as_borrowed(), None, None)?;
            let memory = dlpack::memory(&array, &device.0, is_f32, writable)?;
            // SAFETY: an imported array keeps its memory until it is dropped.
            with_scalar!(is_f32, T => unsafe { Self::wrap::<T>(device, memory, array) })
        })
    }

    fn to_capsule(slf: Bound<'_, Self>, versioned: bool, is_copy: bool) -> Result<Bound<'_, PyAny>> {
        let (py, this) = (slf.py(), slf.try_borrow().map_err(PyErr::from)?);
        let device = with_scalar!(this.is_f32(), T => dlpack::device_of(this.get::<T>()?.device()));
        let (is_f32, addresses, owner) = (this.is_f32(), this.addresses(py)?, slf.into_any().unbind());
        // SAFETY: a vector's memory does not move, and the Python layer says `is_copy` only of one that it just made.
        Ok(unsafe {
            if versioned {
                export::<DLManagedTensorVersioned>(owner, addresses, device, is_f32, is_copy)?.into_pyobject(py)
            } else {
                export::<DLManagedTensor>(owner, addresses, device, is_f32, is_copy)?.into_pyobject(py)
            }
        }?)
    }

    fn __len__(&self) -> Result<usize> {
        with_scalar!(self.is_f32(), T => Ok(self.get::<T>()?.len()))
    }

    /// Returns the first address and the one past the last, which are equal where vectors have no address.
    fn addresses(&self, py: Python<'_>) -> Result<[usize; 2]> {
        if let Some(foreign) = &self.foreign {
            return Ok(foreign.addresses);
        }
        compute!(py, self.is_f32(), T => {
            let vector = self.get::<T>()?;
            if vector.device().info().backend == "opencl" {
                return Ok([0; 2]);
            }
            let start = vector.device_pointer()?.expose_provenance();
            Ok([start, start + vector.len() * size_of::<T>()])
        })
    }

    fn copy(&self, py: Python<'_>) -> Result<Self> {
        compute!(py, self.is_f32(), T => Ok(self.get::<T>()?.try_clone()?.into()))
    }

    /// Copies `other`, or zeros.
    fn assign(&mut self, py: Python<'_>, other: Option<&Self>) -> Result<()> {
        compute!(py, self.is_f32(), T => Ok(match other {
            Some(other) => self.get_mut::<T>()?.copy_from(other.get::<T>()?),
            None => self.get_mut::<T>()?.fill(0.0),
        }?))
    }

    /// Applies the operator `name` in place, with `other` or else `number` as its second argument, or as its first.
    fn combine(
        &mut self,
        py: Python<'_>,
        name: char,
        other: Option<&Self>,
        number: f64,
        is_reflected: bool,
    ) -> Result<()> {
        compute!(py, self.is_f32(), T => {
            Ok(combine(self.get_mut::<T>()?, name, other.map(Self::get::<T>).transpose()?, number, is_reflected)?)
        })
    }

    fn dot(&self, py: Python<'_>, other: &Self) -> Result<f64> {
        compute!(py, self.is_f32(), T => Ok(self.get::<T>()?.dot(other.get::<T>()?)?))
    }

    fn norm(&self, py: Python<'_>) -> Result<f64> {
        compute!(py, self.is_f32(), T => Ok(self.get::<T>()?.norm()?))
    }

    /// Copies a result between host and device, if the array that the vector wraps is not where it was computed.
    fn flush(&self, py: Python<'_>) -> Result<()> {
        compute!(py, self.is_f32(), T => Ok(match &self.foreign {
            Some(Foreign { on_host: true, .. }) => self.get::<T>()?.read().map(drop),
            _ => self.get::<T>()?.device_pointer().map(drop),
        }?))
    }
}
