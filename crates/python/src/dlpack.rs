//! DLPack's capsules, in version 1 and in the legacy layout.
//!
//! A capsule with one of DLPack's names is trusted to hold what the name says.

#![allow(unsafe_code)]

use crate::vector::Memory;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use sumfact::Device;

const FLOAT: u8 = 2;
const READ_ONLY: u64 = 1;
const IS_COPY: u64 = 2;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const OPENCL: i32 = 4;
const ROCM: i32 = 10;
const ROCM_HOST: i32 = 11;
const CUDA_MANAGED: i32 = 13;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    /// The type of the device, and its index.
    place: [i32; 2],
    axes: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut c_void)>,
    flags: u64,
    tensor: Tensor,
}

const LEGACY: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

/// Returns what DLPack calls a device.
pub fn place(device: &Device) -> [i32; 2] {
    let kind = match device.info().backend {
        "cpu" => CPU,
        "cuda" => CUDA,
        "hip" => ROCM,
        _ => OPENCL,
    };
    [kind, device.info().index as i32]
}

/// Says whether the host can read the memory of a type of device.
#[pyfunction]
pub fn is_host(kind: i32) -> bool {
    matches!(kind, CPU | CUDA_HOST | ROCM_HOST)
}

/// Says whether the pointers of a DLPack device are those of `device`.
pub fn holds(device: &Device, [kind, index]: [i32; 2]) -> bool {
    match kind {
        OPENCL => false,
        // Managed memory has the index 0 wherever it is.
        CUDA_MANAGED => place(device)[0] == CUDA,
        _ => [kind, index] == place(device),
    }
}

/// Returns the memory of a capsule, after checking that it is a vector that `device` can use.
pub fn read(capsule: &Bound<'_, PyCapsule>, device: &Device, single: bool, writable: bool) -> PyResult<Memory> {
    let (tensor, flags) = if capsule.is_valid_checked(Some(VERSIONED)) {
        let managed = capsule.pointer_checked(Some(VERSIONED))?;
        // SAFETY: every version starts with its number.
        let [major, _] = unsafe { managed.cast::<[u32; 2]>().read() };
        if major != 1 {
            return Err(PyBufferError::new_err(format!("the array speaks DLPack {major}, and sumfact DLPack 1")));
        }
        // SAFETY: that is the layout of version 1.
        let managed = unsafe { managed.cast::<Versioned>().as_ref() };
        (&managed.tensor, managed.flags)
    } else {
        // SAFETY: the name is checked.
        (unsafe { &capsule.pointer_checked(Some(LEGACY))?.cast::<Legacy>().as_ref().tensor }, 0)
    };
    let bits = if single { 32 } else { 64 };
    if (tensor.code, tensor.bits, tensor.lanes) != (FLOAT, bits, 1) {
        return Err(PyTypeError::new_err(format!("the array is not float{bits}; convert it, or change the dtype")));
    }
    let on_host = is_host(tensor.place[0]);
    let refuse = |problem: &str| Err(PyValueError::new_err(format!("the array {problem}")));
    if !on_host && !holds(device, tensor.place) {
        return refuse(&format!("is not on {device}, though it said so"));
    }
    if tensor.axes != 1 {
        return refuse(&format!("has {} axes where a vector has one; flatten it", tensor.axes));
    }
    // SAFETY: there is a length for each axis, and a stride unless the array is contiguous.
    let (len, stride) = unsafe { (*tensor.shape, tensor.strides.as_ref().map_or(1, |stride| *stride)) };
    if stride != 1 && len > 1 {
        return refuse("is not contiguous; pass a contiguous copy");
    }
    if writable && flags & (READ_ONLY | IS_COPY) != 0 {
        return refuse("is read-only, so it cannot take a result; pass another");
    }
    Ok(Memory {
        start: tensor.data.wrapping_byte_add(tensor.byte_offset as usize),
        len: len as usize,
        on_host,
        writable,
    })
}

/// What the consumer gets a pointer to, and gives back to the deleter.
#[repr(C)]
struct Export<M> {
    managed: M,
    _shape_and_stride: Vec<i64>,
    _owner: Py<PyAny>,
}

/// Makes a capsule of the numbers between two addresses, which `owner` keeps there.
pub fn write<'py>(
    owner: Bound<'py, PyAny>,
    [start, end]: [usize; 2],
    single: bool,
    place: [i32; 2],
    versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    let bytes = if single { 4 } else { 8 };
    let sizes = vec![(end - start) as i64 / i64::from(bytes), 1];
    let (data, shape, strides) = (ptr::with_exposed_provenance_mut(start), sizes.as_ptr(), sizes[1..].as_ptr());
    let tensor =
        Tensor { data, place, axes: 1, code: FLOAT, bits: 8 * bytes, lanes: 1, shape, strides, byte_offset: 0 };
    let context = ptr::null_mut();
    if versioned {
        let (deleter, flags) = (Some(delete::<Versioned> as _), if is_copy { IS_COPY } else { 0 });
        wrap(Versioned { version: [1, 0], context, deleter, flags, tensor }, sizes, owner, VERSIONED)
    } else {
        wrap(Legacy { tensor, context, deleter: Some(delete::<Legacy>) }, sizes, owner, LEGACY)
    }
}

fn wrap<'py, M>(
    managed: M,
    sizes: Vec<i64>,
    owner: Bound<'py, PyAny>,
    name: &'static CStr,
) -> PyResult<Bound<'py, PyCapsule>> {
    let py = owner.py();
    let export =
        NonNull::from(Box::leak(Box::new(Export { managed, _shape_and_stride: sizes, _owner: owner.unbind() })));
    // SAFETY: the export lives until the consumer deletes it, or else the capsule does.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, export.cast(), name, Some(delete_unconsumed::<M>)) }
}

/// # Safety
/// `export` comes from [`wrap`], and is not used again. Any thread may call this.
unsafe extern "C" fn delete<M>(export: *mut c_void) {
    // SAFETY: it is the box that was leaked. Once the interpreter has ended, it stays leaked.
    Python::try_attach(|_| drop(unsafe { Box::from_raw(export.cast::<Export<M>>()) }));
}

/// # Safety
/// `capsule` comes from [`wrap`], and is being destroyed.
unsafe extern "C" fn delete_unconsumed<M>(capsule: *mut ffi::PyObject) {
    for name in [LEGACY, VERSIONED] {
        // SAFETY: a consumer renames the capsule when it takes the export over.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 1 {
                delete::<M>(ffi::PyCapsule_GetPointer(capsule, name.as_ptr()));
            }
        }
    }
}
