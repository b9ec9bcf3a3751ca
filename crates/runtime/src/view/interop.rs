//! The caller's memory as vectors, and a vector's memory for the caller.
#![allow(unsafe_code)]

use super::{View, ViewMut, Viewed};
use crate::storage::{BorrowedMemory, HostMemory};
use crate::{Backend, Device, Storage, Vector};
use std::ffi::c_void;
use sumfact_core::task::Accum;
use sumfact_core::{Result, Scalar, bail, ensure, error};
use sumfact_driver::{ForeignMemory, MemoryStart};

/// Wraps `len` numbers of the caller's, after every check that can be made.
///
/// # Safety
/// The memory is valid, for writing too if `writable`, while the result lives and its queued work runs.
unsafe fn borrow<T: Scalar>(device: &Device, memory: ForeignMemory, len: usize, writable: bool) -> Result<Storage> {
    let storage = Storage::new(device, T::PRECISION, len);
    let bytes = std::alloc::Layout::array::<T>(len).map(|layout| layout.size());
    let bytes = bytes.map_err(|_| error!(Argument, "no memory holds {len} numbers; check the length"))?;
    let (ForeignMemory::Pointer(handle) | ForeignMemory::Object(handle)) = memory;
    if len == 0 {
        return Ok(storage);
    }
    ensure!(!handle.is_null(), Argument, "the memory of {len} numbers is null; allocate it first");
    let aligned = matches!(memory, ForeignMemory::Object(_)) || handle.cast::<T>().is_aligned();
    ensure!(aligned, Argument, "{handle:p} is not aligned; numbers must start at a multiple of {}", align_of::<T>());
    match (device.engine().queue(), memory) {
        // SAFETY: the caller vouches for the memory.
        (Some(queue), _) => unsafe { queue.borrow(memory, bytes, writable) }.map(|buffer| storage.with_remote(buffer)),
        (None, ForeignMemory::Pointer(_)) => {
            // SAFETY: passed on from the caller.
            let lent = unsafe { BorrowedMemory::new(std::ptr::slice_from_raw_parts_mut(handle.cast(), bytes)) };
            Ok(storage.with_host(HostMemory::Lent(lent)))
        }
        (None, ForeignMemory::Object(_)) => {
            bail!(Argument, "{device} cannot use a cl_mem; make the device from its queue")
        }
    }
}

impl<'a, T: Scalar> View<'a, T> {
    /// Views `len` numbers where they are: at a CUDA or HIP device pointer, a USM pointer on OpenCL, or a host pointer
    /// on the CPU. Nothing is copied, and the caller keeps the memory.
    ///
    /// # Safety
    /// The numbers are there, and nothing writes or frees them, for `'a` and until the work queued with the view is
    /// done. Later work on the device's own stream comes after that.
    ///
    /// # Errors
    /// If the pointer is null or not aligned, or the vendor knows the range not to be memory of this device.
    pub unsafe fn from_device_pointer(device: &Device, pointer: *const T, len: usize) -> Result<Self> {
        // SAFETY: the contract is the same.
        unsafe { borrow::<T>(device, ForeignMemory::Pointer(pointer.cast_mut().cast()), len, false) }.map(Self::foreign)
    }

    /// Views the first `len` numbers of a `cl_mem`, which is retained. Nothing is copied.
    ///
    /// # Safety
    /// `buffer` is a live `cl_mem`; otherwise as for [`from_device_pointer`](Self::from_device_pointer).
    ///
    /// # Errors
    /// If the buffer is null, too small, of another context, or not readable by kernels.
    pub unsafe fn from_opencl_buffer(device: &Device, buffer: *mut c_void, len: usize) -> Result<Self> {
        // SAFETY: the contract is the same.
        unsafe { borrow::<T>(device, ForeignMemory::Object(buffer), len, false) }.map(Self::foreign)
    }

    /// Uses a slice in place on the CPU.
    pub(crate) fn in_place(device: &Device, slice: &'a [T]) -> Result<Self> {
        // SAFETY: the slice is borrowed for as long, and the CPU queues nothing.
        unsafe { Self::from_device_pointer(device, slice.as_ptr(), slice.len()) }
    }

    fn foreign(storage: Storage) -> Self {
        Self(Viewed::Foreign(storage))
    }
}

impl<'a, T: Scalar> ViewMut<'a, T> {
    /// Does for an output what [`View::from_device_pointer`] does for an input.
    ///
    /// # Safety
    /// As there, and nothing else reads the numbers meanwhile. An overlap with the input of the same call is an error.
    pub unsafe fn from_device_pointer(device: &Device, pointer: *mut T, len: usize) -> Result<Self> {
        // SAFETY: the contract is the same.
        unsafe { borrow::<T>(device, ForeignMemory::Pointer(pointer.cast()), len, true) }.map(Self::foreign)
    }

    /// Does for an output what [`View::from_opencl_buffer`] does for an input. Kernels must be free to read and write.
    ///
    /// # Safety
    /// `buffer` is a live `cl_mem`; otherwise as for [`from_device_pointer`](Self::from_device_pointer).
    pub unsafe fn from_opencl_buffer(device: &Device, buffer: *mut c_void, len: usize) -> Result<Self> {
        // SAFETY: the contract is the same.
        unsafe { borrow::<T>(device, ForeignMemory::Object(buffer), len, true) }.map(Self::foreign)
    }

    /// Uses a slice in place on the CPU.
    pub(crate) fn in_place(device: &Device, slice: &'a mut [T]) -> Result<Self> {
        // SAFETY: the slice is borrowed for as long, and the CPU queues nothing.
        unsafe { Self::from_device_pointer(device, slice.as_mut_ptr(), slice.len()) }
    }

    fn foreign(storage: Storage) -> Self {
        Self(Viewed::Foreign(storage))
    }
}

impl<T: Scalar> Vector<T> {
    /// Makes a vector whose copy on the host, or else on the device, is the caller's memory.
    ///
    /// # Safety
    /// As for a view, for the vector's life. Unless it is `writable`, it is never borrowed mutably.
    #[doc(hidden)]
    pub unsafe fn in_place(device: &Device, start: *mut T, len: usize, on_host: bool, writable: bool) -> Result<Self> {
        let mut vector = Self::zeros(device, len);
        vector.storage = if on_host && device.engine().queue().is_some() {
            let bytes = std::ptr::slice_from_raw_parts_mut(start.cast(), len * size_of::<T>());
            let is_valid = start.is_aligned() && !start.is_null();
            ensure!(is_valid, Argument, "{start:p} is null or not aligned; copy the numbers");
            // SAFETY: passed on from the caller.
            vector.storage.with_host(HostMemory::Lent(unsafe { BorrowedMemory::new(bytes) }))
        } else {
            // SAFETY: the contract is the same.
            unsafe { borrow::<T>(device, ForeignMemory::Pointer(start.cast()), len, writable) }?
        };
        Ok(vector)
    }

    /// Returns the address of the numbers on the device, to be read: a CUDA or HIP pointer, or the host's on the CPU.
    ///
    /// The address stays the same for the vector's life, but the numbers there are current only until the next
    /// [`write`](Self::write) or [`read_write`](Self::read_write). Read them on [`Device::native_stream`], or after
    /// [`Device::order_before`].
    ///
    /// # Errors
    /// On OpenCL, whose buffers have no address: use [`copy_to`](Self::copy_to) there.
    pub fn device_pointer(&self) -> Result<*const T> {
        self.storage.source()?;
        self.address().map(<*mut T>::cast_const)
    }

    /// Like [`device_pointer`](Self::device_pointer), to be read and written. It outdates the host's copy, so ask again
    /// after each [`read`](Self::read).
    pub fn device_pointer_mut(&mut self) -> Result<*mut T> {
        if self.device().engine().queue().is_none() {
            return self.read_write().map(<[T]>::as_mut_ptr);
        }
        self.storage.target(Accum::Add)?;
        self.address()
    }

    fn address(&self) -> Result<*mut T> {
        match self.storage.place() {
            Some(MemoryStart { object: 0, offset }) => Ok(std::ptr::with_exposed_provenance_mut(offset)),
            _ => bail!(Unavailable, "vectors on {} have no address; copy into a view of your memory", self.device()),
        }
    }
}
