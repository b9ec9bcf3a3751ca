//! Calls the NVIDIA driver.
#![allow(unsafe_code)]

use crate::{api::Api, discover::Installation};
use cudarc::driver::sys::{self, CUfunction_attribute::*};
use std::ptr::{null, null_mut};
use sumfact_core::{Error, ErrorKind, Result, error};
use sumfact_driver::native::{self, Pointer, Status, VendorApi, VendorCall};
use sumfact_driver::{Driver, LibrarySearch, pick};

/// Opens a device by its index in [`devices`](crate::devices), in the primary context that the program shares.
///
/// # Errors
/// `Unavailable`, naming what to install or the indices that exist.
pub fn open(search: &LibrarySearch, index: usize) -> Result<Box<dyn Driver>> {
    let installation = start(search)?;
    let device = *pick(&installation.devices, index, "cuda")?;
    let described = installation.describe(search, index)?;
    // SAFETY: no stream is borrowed.
    unsafe { native::driver(Cuda::primary(installation.api, device)?, described, None) }
}

/// Makes a driver on the caller's stream, in its context. A default stream is that of the current context, or else of
/// the first device, as in CUDA's runtime.
///
/// # Safety
/// The stream and its context outlive the driver and all that it makes.
pub unsafe fn adopt(search: &LibrarySearch, stream: Pointer) -> Result<Box<dyn Driver>> {
    const ACTION: &str = "find the stream's context";
    let installation = start(search)?;
    let Installation { api, devices, .. } = &installation;
    let (mut context, mut device) = (null_mut(), devices[0]);
    // SAFETY: the caller vouches for the stream, and the thread's stack of contexts is restored.
    unsafe {
        match native::is_default_stream(stream) {
            true => api.check((api.cuCtxGetCurrent)(&mut context), ACTION)?,
            false => api.check((api.cuStreamGetCtx)(stream.cast(), &mut context), ACTION)?,
        }
        if !context.is_null() {
            api.check((api.cuCtxPushCurrent_v2)(context), ACTION)?;
            let found = (api.cuCtxGetDevice)(&mut device);
            (api.cuCtxPopCurrent_v2)(&mut null_mut());
            api.check(found, ACTION)?;
        }
    }
    let index = devices.iter().position(|&listed| listed == device).ok_or_else(|| error!(Device, "cannot {ACTION}"))?;
    let described = installation.describe(search, index)?;
    let cuda = match context.is_null() {
        true => Cuda::primary(installation.api, device)?,
        false => Cuda { api: installation.api, retained: None, context },
    };
    // SAFETY: the caller vouches for the stream.
    unsafe { native::driver(cuda, described, Some(stream)) }
}

/// Starts the driver. To one who asks for it, a driver that fails is as good as missing.
fn start(search: &LibrarySearch) -> Result<Installation> {
    Installation::start(search).map_err(|error| Error::new(ErrorKind::Unavailable, error.to_string()))
}

/// NVIDIA's driver library bound to one context.
struct Cuda {
    api: Api,
    /// The device whose primary context this is, unless the context is the caller's.
    retained: Option<sys::CUdevice>,
    context: sys::CUcontext,
}

impl Cuda {
    fn primary(api: Api, device: sys::CUdevice) -> Result<Self> {
        let mut context = null_mut();
        // SAFETY: the call only writes the handle.
        api.check(unsafe { (api.cuDevicePrimaryCtxRetain)(&mut context, device) }, "create a CUDA context")?;
        Ok(Self { api, retained: Some(device), context })
    }
}

// SAFETY: a context may be current in any number of threads.
unsafe impl Send for Cuda {}
// SAFETY: as above.
unsafe impl Sync for Cuda {}

impl Drop for Cuda {
    fn drop(&mut self) {
        if let Some(device) = self.retained {
            // SAFETY: the context was retained, and all of ours that lived in it is gone.
            unsafe { (self.api.cuDevicePrimaryCtxRelease_v2)(device) };
        }
    }
}

impl VendorApi for Cuda {
    unsafe fn call(&self, call: VendorCall<'_>) -> Status {
        const NON_BLOCKING: u32 = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        const NO_TIMING: u32 = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        const ORDINAL: sys::CUpointer_attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        let api = &self.api;
        // SAFETY: the context is alive, and the caller vouches for the arguments. cudarc builds this interface
        // with 64-bit device addresses, the size of a pointer.
        unsafe {
            let pushed = (api.cuCtxPushCurrent_v2)(self.context);
            if pushed != 0 {
                return pushed;
            }
            let result = match call {
                VendorCall::CreateStream(stream) => (api.cuStreamCreate)((&raw mut *stream).cast(), NON_BLOCKING),
                VendorCall::DestroyStream(stream) => (api.cuStreamDestroy_v2)(stream.cast()),
                VendorCall::Synchronize(stream) => (api.cuStreamSynchronize)(stream.cast()),
                VendorCall::CreateEvent(event) => (api.cuEventCreate)((&raw mut *event).cast(), NO_TIMING),
                VendorCall::DestroyEvent(event) => (api.cuEventDestroy_v2)(event.cast()),
                VendorCall::Record(event, on) => (api.cuEventRecord)(event.cast(), on.cast()),
                VendorCall::Wait(stream, event) => (api.cuStreamWaitEvent)(stream.cast(), event.cast(), 0),
                VendorCall::Owner(n, address) => {
                    (api.cuPointerGetAttribute)((&raw mut *n).cast(), ORDINAL, address as _)
                }
                VendorCall::Allocate(address, bytes) => (api.cuMemAlloc_v2)((&raw mut *address).cast(), bytes),
                VendorCall::Free(address) => (api.cuMemFree_v2)(address as _),
                VendorCall::Upload(to, from, bytes, on) => (api.cuMemcpyHtoDAsync_v2)(to as _, from, bytes, on.cast()),
                VendorCall::Download(to, from, bytes, on) => {
                    (api.cuMemcpyDtoHAsync_v2)(to, from as _, bytes, on.cast())
                }
                VendorCall::Zero(address, bytes, on) => (api.cuMemsetD8Async)(address as _, 0, bytes, on.cast()),
                VendorCall::Load(module, binary) => {
                    (api.cuModuleLoadData)((&raw mut *module).cast(), binary.as_ptr().cast())
                }
                VendorCall::Unload(module) => (api.cuModuleUnload)(module.cast()),
                VendorCall::Find(f, module, name) => {
                    (api.cuModuleGetFunction)((&raw mut *f).cast(), module.cast(), name.as_ptr())
                }
                VendorCall::Threads(n, f) => {
                    (api.cuFuncGetAttribute)(n, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, f.cast())
                }
                VendorCall::SharedBytes(n, f) => {
                    (api.cuFuncGetAttribute)(n, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, f.cast())
                }
                VendorCall::Launch(f, [[gx, gy, gz], [x, y, z]], on, args) => {
                    (api.cuLaunchKernel)(f.cast(), gx, gy, gz, x, y, z, 0, on.cast(), args.as_mut_ptr(), null_mut())
                }
                VendorCall::CreateGraph(graph) => (api.cuGraphCreate)((&raw mut *graph).cast(), 0),
                VendorCall::AddKernel(node, graph, after, f, [grid, block], args) => {
                    let kernel = sys::CUDA_KERNEL_NODE_PARAMS {
                        func: f.cast(),
                        gridDimX: grid[0],
                        gridDimY: grid[1],
                        gridDimZ: grid[2],
                        blockDimX: block[0],
                        blockDimY: block[1],
                        blockDimZ: block[2],
                        kernelParams: args.as_mut_ptr(),
                        ..std::mem::zeroed()
                    };
                    let (count, after) = (after.len(), after.first().map_or(null(), std::ptr::from_ref));
                    (api.cuGraphAddKernelNode_v2)((&raw mut *node).cast(), graph.cast(), after.cast(), count, &kernel)
                }
                VendorCall::Instantiate(made, of) => {
                    (api.cuGraphInstantiateWithFlags)((&raw mut *made).cast(), of.cast(), 0)
                }
                VendorCall::LaunchGraph(graph, on) => (api.cuGraphLaunch)(graph.cast(), on.cast()),
                VendorCall::DestroyGraph(graph) => (api.cuGraphDestroy)(graph.cast()),
                VendorCall::DestroyExecutable(graph) => (api.cuGraphExecDestroy)(graph.cast()),
            };
            (api.cuCtxPopCurrent_v2)(&mut null_mut());
            result
        }
    }

    fn describe(&self, status: Status) -> String {
        self.api.words(status)
    }
}

#[cfg(not(target_pointer_width = "64"))]
compile_error!("CUDA 12 needs a 64-bit host");
