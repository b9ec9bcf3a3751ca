//! Vectors as DLPack's capsules, in version 1 and in the legacy layout. The `dlpark` crate knows both.

#![allow(unsafe_code)]

use crate::vector::Memory;
use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType as Type};
use dlpark::python::ImportedDlpack;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase, metadata::Fixed};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use sumfact::Device;

/// Returns what DLPack calls a device.
pub fn device_of(device: &Device) -> DLDevice {
    let device_type = match device.info().backend {
        "cpu" => Type::CPU,
        "cuda" => Type::CUDA,
        "hip" => Type::ROCM,
        _ => Type::OPENCL,
    };
    DLDevice { device_type, device_id: device.info().index as i32 }
}

/// Says whether the host can read the memory of a type of device.
#[pyfunction]
pub fn is_host(device_type: u32) -> bool {
    matches!(Type(device_type), Type::CPU | Type::CUDAHOST | Type::ROCMHOST)
}

/// Says whether `device` can use the pointers of a DLPack device, which is given by its type and index.
pub fn can_address(device: &Device, other: (u32, i32)) -> bool {
    match Type(other.0) {
        Type::OPENCL => false,
        // Managed memory has the index 0 wherever it is.
        Type::CUDAMANAGED => device_of(device).device_type == Type::CUDA,
        _ => other == device_of(device).into(),
    }
}

fn dtype(is_f32: bool) -> DLDataType {
    if is_f32 { DLDataType::F32 } else { DLDataType::F64 }
}

/// Returns the memory of an array, after checking that it is a vector that `device` can use.
pub fn memory(array: &ImportedDlpack, device: &Device, is_f32: bool, writable: bool) -> PyResult<Memory> {
    let tensor = array.validate().map_err(|error| PyBufferError::new_err(error.to_string()))?;
    if !tensor.dtype().matches(dtype(is_f32)) {
        let bits = dtype(is_f32).bits;
        return Err(PyTypeError::new_err(format!("the array is not float{bits}; convert it, or change the dtype")));
    }
    let (on_host, len) = (is_host(tensor.device().device_type.0), tensor.num_elements());
    let refuse = |problem: &str| Err(PyValueError::new_err(format!("the array {problem}")));
    if !on_host && !can_address(device, tensor.device().into()) {
        refuse(&format!("is not on {device}, though it said so"))
    } else if tensor.ndim() != 1 {
        refuse(&format!("has {} axes where a vector has one; flatten it", tensor.ndim()))
    } else if len > 1 && tensor.strides().is_some_and(|strides| strides != [1]) {
        refuse("is not contiguous; pass a contiguous copy")
    } else if writable && array.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED) {
        refuse("is read-only, so it cannot take a result; pass another")
    } else {
        let start = tensor.data_ptr().cast_mut().wrapping_byte_add(tensor.byte_offset() as usize);
        Ok(Memory { start, len, on_host, writable })
    }
}

/// Keeps an exported vector alive. A consumer may drop it on any thread, with or without the GIL.
struct Owner(Option<Py<PyAny>>);

impl Drop for Owner {
    fn drop(&mut self) {
        // Without the GIL, PyO3 would keep the vector until the next call into this module.
        Python::try_attach(|_| drop(self.0.take()));
    }
}

/// Exports the numbers between two addresses.
///
/// # Safety
/// They are on `device`, and stay there while `owner` lives. If `is_copy`, nothing else uses them.
pub unsafe fn export<M: ManagedTensorBase>(
    owner: Py<PyAny>,
    [start, end]: [usize; 2],
    device: DLDevice,
    is_f32: bool,
    is_copy: bool,
) -> PyResult<Managed<M>> {
    let layout = Fixed::new([(end - start) / dtype(is_f32).element_size()], [1]);
    let tensor = layout.initialize_as::<M>(Box::new(Owner(Some(owner))));
    let mut tensor = tensor.map_err(|error| PyBufferError::new_err(error.to_string()))?;
    tensor.set_data(std::ptr::with_exposed_provenance_mut(start)).set_device(device).set_dtype(dtype(is_f32));
    // SAFETY: the tensor holds the owner, and the caller vouches for the rest.
    unsafe {
        tensor.set_flags_unchecked(if is_copy { DlpackFlags::IS_COPIED } else { DlpackFlags::empty() });
        Ok(tensor.finish())
    }
}
