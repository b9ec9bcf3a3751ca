//! Calls the NVIDIA driver.
//!
//! cudarc panics when the library or a function is missing, so [`start`] looks for all of them before the first call.
#![allow(unsafe_code)]

use crate::Compiler;
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUfunction_attribute::*, CUresult};
use std::{
    ffi::{CStr, c_int},
    ptr::{null, null_mut},
};
use sumfact_core::{Error, ErrorKind, Result, ensure, error};
use sumfact_driver::{
    Driver, Identity, Limits, Search,
    native::{self, Call, Pointer, Runtime, Status},
    pick,
};

/// Every function of the driver that this file calls.
const FUNCTIONS: &str = "cuInit cuDriverGetVersion cuGetErrorString cuDeviceGetCount cuDeviceGet cuDeviceGetName \
    cuDeviceGetAttribute cuDeviceTotalMem_v2 cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxPushCurrent_v2 \
    cuCtxPopCurrent_v2 cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuMemAlloc_v2 cuMemFree_v2 \
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemsetD8Async cuModuleLoadData cuModuleUnload \
    cuModuleGetFunction cuFuncGetAttribute cuLaunchKernel cuCtxGetCurrent cuCtxGetDevice cuStreamGetCtx cuEventCreate \
    cuEventDestroy_v2 cuEventRecord cuStreamWaitEvent cuPointerGetAttribute \
    cuGraphCreate cuGraphAddKernelNode_v2 cuGraphInstantiateWithFlags cuGraphLaunch cuGraphDestroy cuGraphExecDestroy";

/// Lists the devices in the order of their indices, without creating a context on any. The list is never empty.
///
/// # Errors
/// `Unavailable`, naming what to install.
pub fn devices(search: &Search) -> Result<Vec<(Identity, Limits)>> {
    let (major, devices) = start()?;
    let list = devices.into_iter().enumerate().map(|(index, device)| describe(search, major, index, device));
    list.map(|found| found.map(|(identity, limits, _)| (identity, limits))).collect()
}

/// Opens a device by its index in [`devices`]. It shares the primary context with the rest of the program.
///
/// # Errors
/// `Unavailable`, naming what to install or the indices that exist.
pub fn open(search: &Search, index: usize) -> Result<Box<dyn Driver>> {
    let (major, devices) = start()?;
    let device = *pick(&devices, index, "cuda")?;
    let (identity, limits, compiler) = describe(search, major, index, device)?;
    // SAFETY: no stream is borrowed.
    unsafe { native::driver(Cuda::primary(device, compiler)?, identity, limits, None) }
}

/// Makes a driver on the caller's stream, in its context. A default stream is that of the current context, or else of
/// the first device, as in CUDA's runtime.
///
/// # Safety
/// The stream and its context outlive the driver and all that it makes.
pub unsafe fn adopt(search: &Search, stream: Pointer) -> Result<Box<dyn Driver>> {
    const ACTION: &str = "find the stream's context";
    let (major, devices) = start()?;
    let (mut context, mut device) = (null_mut(), devices[0]);
    // SAFETY: the caller vouches for the stream, and the thread's stack of contexts is restored.
    unsafe {
        match native::is_default_stream(stream) {
            true => check(sys::cuCtxGetCurrent(&mut context), ACTION)?,
            false => check(sys::cuStreamGetCtx(stream.cast(), &mut context), ACTION)?,
        }
        if !context.is_null() {
            check(sys::cuCtxPushCurrent_v2(context), ACTION)?;
            let found = sys::cuCtxGetDevice(&mut device);
            sys::cuCtxPopCurrent_v2(&mut null_mut());
            check(found, ACTION)?;
        }
    }
    let index = devices.iter().position(|&listed| listed == device).ok_or_else(|| error!(Device, "cannot {ACTION}"))?;
    let (identity, limits, compiler) = describe(search, major, index, device)?;
    let cuda =
        if context.is_null() { Cuda::primary(device, compiler)? } else { Cuda { retained: None, context, compiler } };
    // SAFETY: the caller vouches for the stream.
    unsafe { native::driver(cuda, identity, limits, Some(stream)) }
}

/// Starts the driver, and returns the major version of CUDA that it serves and its devices.
fn start() -> Result<(c_int, Vec<sys::CUdevice>)> {
    const REMEDY: &str = "install the NVIDIA driver, version 525 or newer";
    let unavailable = |error| Error::new(ErrorKind::Unavailable, format!("{error}; CUDA needs a visible NVIDIA GPU"));
    let (mut version, mut count) = (0, 0);
    // SAFETY: nothing is called before it is found, and the calls only write their results.
    unsafe {
        ensure!(sys::is_culib_present(), Unavailable, "libcuda.so.1 was not found; {REMEDY}");
        for name in FUNCTIONS.split_whitespace() {
            ensure!(sys::culib().get::<fn()>(name).is_ok(), Unavailable, "libcuda.so.1 lacks {name}; {REMEDY}");
        }
        check(sys::cuInit(0), "start CUDA").map_err(unavailable)?;
        check(sys::cuDriverGetVersion(&mut version), "query the NVIDIA driver")?;
        let (major, minor) = (version / 1000, version % 1000 / 10);
        ensure!(major >= 12, Unavailable, "the NVIDIA driver serves CUDA {major}.{minor}, but 12 is needed; {REMEDY}");
        check(sys::cuDeviceGetCount(&mut count), "count the CUDA devices")?;
        ensure!(count > 0, Unavailable, "no CUDA device was found; CUDA needs a visible NVIDIA GPU");
        let get = |ordinal| {
            let mut device = 0;
            check(sys::cuDeviceGet(&mut device, ordinal), "query a CUDA device").map(|()| device)
        };
        Ok((major, (0..count).map(get).collect::<Result<_>>()?))
    }
}

fn describe(
    search: &Search,
    major: c_int,
    index: usize,
    device: sys::CUdevice,
) -> Result<(Identity, Limits, Compiler)> {
    const ACTION: &str = "query a CUDA device";
    let (mut name, mut memory) = ([0_u8; 256], 0);
    // SAFETY: the calls only write their results, within the length given.
    unsafe {
        check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device), ACTION)?;
        check(sys::cuDeviceTotalMem_v2(&mut memory, device), ACTION)?;
    }
    let get = |attribute| {
        let mut value = 0;
        // SAFETY: the call only writes the value.
        check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) }, ACTION).map(|()| value as usize)
    };
    let axes = |x, y, z| -> Result<_> { Ok([get(x)?, get(y)?, get(z)?]) };
    let limits = Limits {
        threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        block: axes(
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        )?,
        grid: axes(
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        )?,
        shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        f64: true,
        largest_allocation: memory as u64,
        memory: memory as u64,
        warp: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
    };
    let capability =
        10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let name = native::text(&name);
    ensure!(capability >= 60, Unavailable, "{name} is sm_{capability}, but sm_60 is needed; use the OpenCL backend");
    let compiler = Compiler::for_device(search, major, capability as c_int)?;
    Ok((Identity { backend: "cuda", index, name, is_gpu: true, compiler: compiler.name() }, limits, compiler))
}

fn check(result: CUresult, action: &str) -> Result<()> {
    native::check(result as Status, action, words)
}

fn words(status: Status) -> String {
    let mut text = null();
    // SAFETY: `start` found the function. It is taken by name so that a status can be passed as a plain integer, and
    // it gives a static string or nothing.
    unsafe {
        type Describe = unsafe extern "C" fn(Status, *mut *const std::ffi::c_char) -> Status;
        match sys::culib().get::<Describe>("cuGetErrorString").map(|describe| describe(status, &mut text)) {
            Ok(0) if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into(),
            _ => "unknown error".into(),
        }
    }
}

struct Cuda {
    /// The device whose primary context this is, unless the context is the caller's.
    retained: Option<sys::CUdevice>,
    context: sys::CUcontext,
    compiler: Compiler,
}

impl Cuda {
    fn primary(device: sys::CUdevice, compiler: Compiler) -> Result<Self> {
        let mut context = null_mut();
        // SAFETY: the call only writes the handle.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device) }, "create a CUDA context")?;
        Ok(Self { retained: Some(device), context, compiler })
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
            unsafe { sys::cuDevicePrimaryCtxRelease_v2(device) };
        }
    }
}

impl Runtime for Cuda {
    unsafe fn call(&self, call: Call<'_>) -> Status {
        const NON_BLOCKING: u32 = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        const NO_TIMING: u32 = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        const ORDINAL: sys::CUpointer_attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        // SAFETY: the context is alive, and the caller vouches for the arguments. cudarc builds this interface
        // with 64-bit device addresses, the size of a pointer.
        unsafe {
            let pushed = sys::cuCtxPushCurrent_v2(self.context) as Status;
            if pushed != 0 {
                return pushed;
            }
            let result = match call {
                Call::CreateStream(stream) => sys::cuStreamCreate((&raw mut *stream).cast(), NON_BLOCKING),
                Call::DestroyStream(stream) => sys::cuStreamDestroy_v2(stream.cast()),
                Call::Synchronize(stream) => sys::cuStreamSynchronize(stream.cast()),
                Call::CreateEvent(event) => sys::cuEventCreate((&raw mut *event).cast(), NO_TIMING),
                Call::DestroyEvent(event) => sys::cuEventDestroy_v2(event.cast()),
                Call::Record(event, on) => sys::cuEventRecord(event.cast(), on.cast()),
                Call::Wait(stream, event) => sys::cuStreamWaitEvent(stream.cast(), event.cast(), 0),
                Call::Owner(n, address) => sys::cuPointerGetAttribute((&raw mut *n).cast(), ORDINAL, address as _),
                Call::Allocate(address, bytes) => sys::cuMemAlloc_v2((&raw mut *address).cast(), bytes),
                Call::Free(address) => sys::cuMemFree_v2(address as _),
                Call::Upload(to, from, bytes, on) => sys::cuMemcpyHtoDAsync_v2(to as _, from, bytes, on.cast()),
                Call::Download(to, from, bytes, on) => sys::cuMemcpyDtoHAsync_v2(to, from as _, bytes, on.cast()),
                Call::Zero(address, bytes, on) => sys::cuMemsetD8Async(address as _, 0, bytes, on.cast()),
                Call::Load(module, binary) => sys::cuModuleLoadData((&raw mut *module).cast(), binary.as_ptr().cast()),
                Call::Unload(module) => sys::cuModuleUnload(module.cast()),
                Call::Find(f, module, name) => {
                    sys::cuModuleGetFunction((&raw mut *f).cast(), module.cast(), name.as_ptr())
                }
                Call::Threads(n, f) => sys::cuFuncGetAttribute(n, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, f.cast()),
                Call::SharedBytes(n, f) => sys::cuFuncGetAttribute(n, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, f.cast()),
                Call::Launch(f, [[gx, gy, gz], [x, y, z]], on, args) => {
                    sys::cuLaunchKernel(f.cast(), gx, gy, gz, x, y, z, 0, on.cast(), args.as_mut_ptr(), null_mut())
                }
                Call::CreateGraph(graph) => sys::cuGraphCreate((&raw mut *graph).cast(), 0),
                Call::AddKernel(node, graph, after, f, [grid, block], args) => {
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
                    sys::cuGraphAddKernelNode_v2((&raw mut *node).cast(), graph.cast(), after.cast(), count, &kernel)
                }
                Call::Instantiate(made, of) => sys::cuGraphInstantiateWithFlags((&raw mut *made).cast(), of.cast(), 0),
                Call::LaunchGraph(graph, on) => sys::cuGraphLaunch(graph.cast(), on.cast()),
                Call::DestroyGraph(graph) => sys::cuGraphDestroy(graph.cast()),
                Call::DestroyExecutable(graph) => sys::cuGraphExecDestroy(graph.cast()),
            };
            sys::cuCtxPopCurrent_v2(&mut null_mut());
            result as Status
        }
    }

    fn describe(&self, status: Status) -> String {
        words(status)
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        self.compiler.compile(source)
    }
}

#[cfg(not(target_pointer_width = "64"))]
compile_error!("CUDA 12 needs a 64-bit host");

#[test]
fn every_function_that_is_called_is_looked_for_first() {
    let calls = include_str!("runtime.rs").split("sys::").filter_map(|rest| rest.split_once('(')).map(|(name, _)| name);
    let calls: Vec<_> = calls.filter(|name| name.starts_with("cu") && *name != "culib").collect();
    assert!(calls.contains(&"cuLaunchKernel"));
    for name in calls {
        assert!(FUNCTIONS.split_whitespace().any(|listed| listed == name), "{name} would panic where it is missing");
    }
}
