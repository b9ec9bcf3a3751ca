//! What a driver offers to a program that has streams and device memory of its own.
#![allow(unsafe_code)]

use crate::DeviceMemory;
use std::ffi::c_void;
use sumfact_core::Result;

/// A handle to device memory that the calling program allocated and still owns.
#[derive(Clone, Copy)]
pub enum ForeignMemory {
    /// An address that the device's kernels can use.
    Pointer(*mut c_void),
    /// A `cl_mem`.
    Object(*mut c_void),
}

/// Where an array starts in a device's memory, to tell whether two overlap. They can only within one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryStart {
    /// The `cl_mem` that is no part of another, or zero for the space of addresses.
    pub object: usize,
    /// The offset in it, in bytes.
    pub offset: usize,
}

impl MemoryStart {
    /// Returns the place of an address.
    pub fn of<T>(pointer: *const T) -> Self {
        Self { object: 0, offset: pointer.expose_provenance() }
    }
}

/// The part of a [`Driver`](crate::Driver) that deals in the vendor's handles.
pub trait Interop {
    /// Returns the stream or command queue that all work goes to.
    fn stream(&self) -> *mut c_void;

    /// Returns where memory of this driver starts.
    fn place(&self, memory: &DeviceMemory) -> MemoryStart;

    /// Wraps `bytes` of the caller's memory, after the checks that the vendor allows. Dropping the result frees
    /// nothing of the caller's, and does not wait.
    ///
    /// # Safety
    /// The handle is not null, `bytes` is not zero, and the memory outlives the result and the work that uses it.
    unsafe fn borrow(&self, memory: ForeignMemory, bytes: usize, writable: bool) -> Result<Box<DeviceMemory>>;

    /// Makes later work on the stream `then` wait for the work so far on `first`. The host does not wait.
    ///
    /// # Safety
    /// Both are live streams of this vendor.
    unsafe fn order(&self, first: *mut c_void, then: *mut c_void) -> Result<()>;
}
