//! Devices.

use crate::arguments::{required, text, write_sized};
use crate::status::{c_string, create, free, guard, sumfact_status};
use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use sumfact::{Counters, Device, DeviceOptions};

/// A CPU, or a GPU with one stream. All that open one find the vendors' libraries and the kernel cache through the
/// environment.
pub struct sumfact_device {
    pub(crate) device: Device,
    name: CString,
    notices: CString,
}

/// What a device has done so far. All are zero on the CPU.
#[repr(C)]
pub struct sumfact_counters {
    size: usize,
    /// Copies from the host to the device.
    uploads: u64,
    uploaded_bytes: u64,
    /// Copies from the device to the host.
    downloads: u64,
    downloaded_bytes: u64,
    /// Kernels compiled because no cache held them.
    compilations: u64,
    /// The bytes that sumfact now holds on the device.
    allocated_bytes: u64,
}

pub(crate) fn handle(device: Device) -> sumfact_device {
    sumfact_device { name: c_string(&device), notices: c_string(device.notices().join("\n")), device }
}

/// Opens the device that SUMFACT_BACKEND names, or the best one present.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_device_from_env(device: Option<&mut MaybeUninit<*mut sumfact_device>>) -> sumfact_status {
    create(device, || Device::from_env().map(handle))
}

/// Opens "auto", "cpu", "cuda", "hip" or "opencl", each with an optional ":INDEX". The CPU uses so many `threads`, or
/// all cores for 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_device_open(
    backend: *const c_char,
    threads: usize,
    device: Option<&mut MaybeUninit<*mut sumfact_device>>,
) -> sumfact_status {
    create(device, || {
        // SAFETY: C vouches for the string.
        let options = DeviceOptions::from_env().backend(unsafe { text(backend, "the backend") }?);
        if threads == 0 { options } else { options.threads(threads) }.open().map(handle)
    })
}

/// Makes a device that works on your cudaStream_t or CUstream, which may be a default stream, null included. The
/// stream is never destroyed, and must outlive the device and all that is made from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_device_from_cuda_stream(
    stream: *mut c_void,
    device: Option<&mut MaybeUninit<*mut sumfact_device>>,
) -> sumfact_status {
    // SAFETY: C vouches for the stream.
    create(device, || unsafe { Device::from_cuda_stream(stream, &DeviceOptions::from_env()) }.map(handle))
}

/// Does the same for a hipStream_t.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_device_from_hip_stream(
    stream: *mut c_void,
    device: Option<&mut MaybeUninit<*mut sumfact_device>>,
) -> sumfact_status {
    // SAFETY: C vouches for the stream.
    create(device, || unsafe { Device::from_hip_stream(stream, &DeviceOptions::from_env()) }.map(handle))
}

/// Makes a device that works on your in-order cl_command_queue, which it retains.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_device_from_opencl_queue(
    queue: *mut c_void,
    device: Option<&mut MaybeUninit<*mut sumfact_device>>,
) -> sumfact_status {
    // SAFETY: C vouches for the queue.
    create(device, || unsafe { Device::from_opencl_queue(queue, &DeviceOptions::from_env()) }.map(handle))
}

/// Returns "BACKEND:INDEX (NAME)", which lives as long as the handle, or "" for null.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_device_label(device: Option<&sumfact_device>) -> *const c_char {
    device.map_or(c"", |device| &device.name).as_ptr()
}

/// Returns a line for each GPU that "auto" could not use, with the remedy, or else "". It lives as long as the handle.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_device_notices(device: Option<&sumfact_device>) -> *const c_char {
    device.map_or(c"", |device| &device.notices).as_ptr()
}

/// Waits until all queued work is done, and reports its failure.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_device_synchronize(device: Option<&sumfact_device>) -> sumfact_status {
    guard(|| required(device, "the device")?.device.synchronize())
}

/// Gives the transfers and compilations so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_device_counters(
    device: Option<&sumfact_device>,
    counters: *mut sumfact_counters,
) -> sumfact_status {
    guard(|| {
        let Counters { uploads, uploaded_bytes, downloads, downloaded_bytes, compilations, allocated_bytes, .. } =
            required(device, "the device")?.device.counters();
        let now = sumfact_counters {
            size: 0,
            uploads,
            uploaded_bytes,
            downloads,
            downloaded_bytes,
            compilations,
            allocated_bytes,
        };
        // SAFETY: C vouches for the struct.
        unsafe { write_sized(counters, &now) }
    })
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_device_free(device: Option<Box<sumfact_device>>) {
    free(device);
}
