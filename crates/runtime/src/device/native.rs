//! Devices on the caller's streams, and the order between streams.
#![allow(unsafe_code)]

use super::vendors::Vendor;
use super::{Device, DeviceOptions};
use crate::backend::Backend;
use std::ffi::c_void;
use sumfact_core::Result;

impl Device {
    /// Makes a device that queues all its work on a `cudaStream_t` or `CUstream`, in that stream's context.
    ///
    /// The stream is borrowed and never destroyed, and the thread's current context stays as it is. Null,
    /// `cudaStreamLegacy` and `cudaStreamPerThread` are those of the current context, or of device 0 if there is none;
    /// with the last, only this thread can use the device. `options` says where NVRTC and the kernel cache are.
    ///
    /// # Safety
    /// The stream and its context outlive the device, its clones and everything made from them.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`](sumfact_core::ErrorKind::Unavailable) if the backend is missing or was compiled out.
    pub unsafe fn from_cuda_stream(stream: *mut c_void, options: &DeviceOptions) -> Result<Self> {
        // SAFETY: the contract is the same.
        unsafe { adopt("cuda", stream, options) }
    }

    /// Does for a `hipStream_t` what [`from_cuda_stream`](Self::from_cuda_stream) does for CUDA.
    ///
    /// # Safety
    /// The stream outlives the device, its clones and everything made from them.
    pub unsafe fn from_hip_stream(stream: *mut c_void, options: &DeviceOptions) -> Result<Self> {
        // SAFETY: the contract is the same.
        unsafe { adopt("hip", stream, options) }
    }

    /// Makes a device that queues all its work on a `cl_command_queue`. The queue and its context are retained, so the
    /// caller may release its own references.
    ///
    /// # Safety
    /// `queue` is a live command queue.
    ///
    /// # Errors
    /// [`ErrorKind::Argument`](sumfact_core::ErrorKind::Argument) if the queue is null or out of order.
    pub unsafe fn from_opencl_queue(queue: *mut c_void, options: &DeviceOptions) -> Result<Self> {
        // SAFETY: the contract is the same.
        unsafe { adopt("opencl", queue, options) }
    }

    /// Returns the CUDA stream, HIP stream or OpenCL queue that the work goes to, which the device keeps; null on the
    /// CPU. [`info`](Self::info) tells the backend, and its `index` is CUDA's or HIP's ordinal.
    pub fn native_stream(&self) -> *mut c_void {
        self.engine().queue().and_then(|queue| queue.stream().ok()).unwrap_or_default()
    }

    /// Makes later work on another stream wait for this device's work so far. The host does not wait.
    ///
    /// # Safety
    /// `stream` is a live stream of the same backend and context. The CPU ignores it.
    pub unsafe fn order_before(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: both streams are alive.
        self.engine().queue().map_or(Ok(()), |queue| unsafe { queue.order(self.native_stream(), stream) })
    }

    /// Makes this device's later work wait for the work so far on another stream. The host does not wait.
    ///
    /// # Safety
    /// As for [`order_before`](Self::order_before).
    pub unsafe fn order_after(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: both streams are alive.
        self.engine().queue().map_or(Ok(()), |queue| unsafe { queue.order(stream, self.native_stream()) })
    }
}

/// # Safety
/// `stream` is the backend's, and lives as long as that requires.
unsafe fn adopt(backend: &str, stream: *mut c_void, options: &DeviceOptions) -> Result<Device> {
    // SAFETY: the caller vouches for the stream.
    let driver = Vendor::named(backend).and_then(|vendor| unsafe { (vendor.adopt)(&options.search, stream) });
    let opened = driver.and_then(|driver| options.over(driver, None));
    opened.map_err(|error| error.context(format_args!("cannot use backend {backend}")))
}
