//! Calls the HIP runtime.
#![allow(unsafe_code)]

use crate::{Compiler, api::*};
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use sumfact_core::{Result, ensure};
use sumfact_driver::native::{self, Pointer, Rtc, Status, VendorApi, VendorCall};
use sumfact_driver::{
    DeviceIdentity, Driver, FAST_FLOPS_PER_CYCLE, LibrarySearch, Limits, ListedDevice, Listing, amd_flops_per_cycle,
    pick,
};

const REMEDY: &str = "install ROCm 6 or 7 (with AMD's repository: `sudo apt install hip-runtime-amd`)";

/// Lists the devices in the order of their indices. The list is never empty.
///
/// # Errors
/// `Unavailable`, naming what to install.
pub fn devices(search: &LibrarySearch) -> Result<Listing> {
    let rocm = Rocm::start(search)?;
    Ok(rocm.devices.iter().map(|&device| Ok(rocm.describe(device)?.0)).collect())
}

/// Opens a device by its index in [`devices`].
///
/// # Errors
/// `Unavailable`, naming what to install or the indices that exist.
pub fn open(search: &LibrarySearch, index: usize) -> Result<Box<dyn Driver>> {
    let rocm = Rocm::start(search)?;
    let device = *pick(&rocm.devices, index, "hip")?;
    let described = rocm.describe(device)?;
    // SAFETY: no stream is borrowed.
    unsafe { native::driver(Hip { api: rocm.api, device }, described, None) }
}

/// Makes a driver on the caller's stream. A default stream is that of the current device.
///
/// # Safety
/// The stream outlives the driver and all that it makes.
pub unsafe fn adopt(search: &LibrarySearch, stream: Pointer) -> Result<Box<dyn Driver>> {
    let (rocm, mut device) = (Rocm::start(search)?, 0);
    let _tidy = rocm.api.guard_errors();
    // SAFETY: the caller vouches for the stream.
    unsafe {
        match native::is_default_stream(stream) {
            true => rocm.api.check((rocm.api.hipGetDevice)(&mut device))?,
            false => device = (rocm.api.hipGetStreamDeviceId)(stream),
        }
        ensure!(rocm.devices.contains(&device), Argument, "{stream:p} is not a HIP stream; pass a live hipStream_t");
        let described = rocm.describe(device)?;
        native::driver(Hip { api: rocm.api, device }, described, Some(stream))
    }
}

/// `hipDeviceProp_t` as it is from ROCm 6 on, with only the field that no attribute gives.
#[repr(C, align(8))]
struct Properties {
    before: [u8; 1160],
    architecture: [u8; 256],
    after: [u8; 56],
}

/// An installation of ROCm that has a GPU.
struct Rocm {
    api: Api,
    get_properties: unsafe extern "C" fn(*mut Properties, c_int) -> Status,
    version: c_int,
    devices: Vec<c_int>,
    /// Where its hipRTC is.
    search: LibrarySearch,
}

impl Rocm {
    fn start(search: &LibrarySearch) -> Result<Self> {
        // The program's streams and pointers mean nothing to a second copy of HIP, so the one that it uses comes first.
        let loaded = LibrarySearch::loaded("libamdhip64.so");
        let loaded = loaded.as_deref().and_then(|path| path.to_str());
        let names: Vec<_> = loaded.into_iter().chain(["libamdhip64.so.7", "libamdhip64.so.6"]).collect();
        // SAFETY: the library is HIP's. ROCm 5, whose properties are laid out differently, lacks this function.
        let (api, get_properties, neighbours) = search.open(&names, REMEDY, |library| unsafe {
            Ok((Api::new(&library)?, library.function("hipGetDevicePropertiesR0600")?, library.neighbours()))
        })?;
        let (mut version, mut count, _tidy) = (0, 0, api.guard_errors());
        // SAFETY: the calls only write their results.
        unsafe {
            let status = match (api.hipInit)(0) {
                0 => (api.hipGetDeviceCount)(&mut count),
                failure => failure,
            };
            let cause = match [0, hipErrorNoDevice].contains(&status) {
                true => "no HIP device was found".into(),
                false => format!("cannot start HIP: {}", api.words(status)),
            };
            ensure!(count > 0, Unavailable, "{cause}; HIP needs an AMD GPU, the amdgpu driver and access to /dev/kfd");
            api.check((api.hipRuntimeGetVersion)(&mut version))?;
        }
        let search = LibrarySearch { folders: [neighbours.folders, search.folders.clone()].concat(), ..search.clone() };
        Ok(Self { api, get_properties, version, devices: (0..count).collect(), search })
    }

    fn describe(&self, device: c_int) -> Result<(ListedDevice, Rtc)> {
        let (api, _tidy) = (&self.api, self.api.guard_errors());
        let (mut name, mut memory) = ([0_u8; 256], 0);
        let mut properties = Properties { before: [0; _], architecture: [0; _], after: [0; _] };
        // SAFETY: the calls only write their results, for which there is room.
        unsafe {
            api.check((api.hipDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            api.check((api.hipDeviceTotalMem)(&mut memory, device))?;
            api.check((self.get_properties)(&mut properties, device))?;
        }
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the call only writes the value. Some releases give a grid's unsigned limit in this `int`.
            api.check(unsafe { (api.hipDeviceGetAttribute)(&mut value, attribute, device) })
                .map(|()| value as u32 as usize)
        };
        let axes = |x, y, z| -> Result<_> { Ok([get(x)?, get(y)?, get(z)?]) };
        let (name, architecture) = (native::text(&name), native::text(&properties.architecture));
        let flops_per_cycle = amd_flops_per_cycle(&architecture);
        let limits = Limits {
            threads_per_block: get(hipDeviceAttributeMaxThreadsPerBlock)?,
            block: axes(
                hipDeviceAttributeMaxBlockDimX,
                hipDeviceAttributeMaxBlockDimY,
                hipDeviceAttributeMaxBlockDimZ,
            )?,
            grid: axes(hipDeviceAttributeMaxGridDimX, hipDeviceAttributeMaxGridDimY, hipDeviceAttributeMaxGridDimZ)?,
            shared_bytes: get(hipDeviceAttributeMaxSharedMemoryPerBlock)?,
            f64: true,
            slow_f64: flops_per_cycle < FAST_FLOPS_PER_CYCLE,
            largest_allocation: memory as u64,
            memory: memory as u64,
            warp: get(hipDeviceAttributeWarpSize)?,
            compute_units: get(hipDeviceAttributeMultiprocessorCount)?,
        };
        // The version is 10⁷ major + 10⁵ minor + patch, and the compiler must be of the same major.
        let library = format!("libhiprtc.so.{}", self.version / 10_000_000);
        let compiler =
            Compiler::find(&self.search, &[&library], &architecture).map_err(|error| error.context(&name))?;
        let release = format!("HIP {}, {}", self.version, compiler.name());
        let identity = DeviceIdentity { backend: "hip", index: device as usize, name, is_gpu: true, compiler: release };
        let cycles = 1e3 * (get(hipDeviceAttributeClockRate)? * limits.compute_units) as f64;
        let flops_per_second = cycles * flops_per_cycle;
        let is_integrated = get(hipDeviceAttributeIntegrated)? != 0;
        Ok((ListedDevice { identity, limits, flops_per_second, is_integrated }, compiler.0))
    }
}

/// Clears the thread's last error when it is dropped. ROCm 7 keeps an error until it is asked for, and the host
/// program would take one of ours, which is reported or handled already, for its own.
struct ErrorGuard(Option<unsafe extern "C" fn() -> Status>);

impl Drop for ErrorGuard {
    fn drop(&mut self) {
        // SAFETY: this is `hipGetLastError`, which takes nothing.
        let _ = self.0.map(|clear| unsafe { clear() });
    }
}

impl Api {
    /// Starts a series of calls that leaves no error behind. One of the host program's own is not cleared.
    fn guard_errors(&self) -> ErrorGuard {
        // SAFETY: the function takes nothing.
        ErrorGuard((unsafe { (self.hipPeekAtLastError)() } == 0).then_some(self.hipGetLastError))
    }

    fn check(&self, status: Status) -> Result<()> {
        native::check(status, "query a HIP device", |status| self.words(status))
    }

    fn words(&self, status: Status) -> String {
        // SAFETY: the function gives a static string for any status.
        unsafe { CStr::from_ptr((self.hipGetErrorString)(status)) }.to_string_lossy().into()
    }
}

/// The HIP library bound to one GPU.
struct Hip {
    api: Api,
    device: c_int,
}

impl VendorApi for Hip {
    unsafe fn call(&self, call: VendorCall<'_>) -> Status {
        let (api, mut previous, _tidy) = (&self.api, self.device, self.api.guard_errors());
        // SAFETY: the device exists, and the caller vouches for the arguments. An upload only reads its source.
        unsafe {
            let entered = match (api.hipGetDevice)(&mut previous) {
                0 if previous != self.device => (api.hipSetDevice)(self.device),
                status => status,
            };
            if entered != 0 {
                return entered;
            }
            let status = match call {
                VendorCall::CreateStream(stream) => (api.hipStreamCreateWithFlags)(stream, hipStreamNonBlocking),
                VendorCall::DestroyStream(stream) => (api.hipStreamDestroy)(stream),
                VendorCall::Synchronize(stream) => (api.hipStreamSynchronize)(stream),
                VendorCall::CreateEvent(event) => (api.hipEventCreateWithFlags)(event, hipEventDisableTiming),
                VendorCall::DestroyEvent(event) => (api.hipEventDestroy)(event),
                VendorCall::Record(event, on) => (api.hipEventRecord)(event, on),
                VendorCall::Wait(stream, event) => (api.hipStreamWaitEvent)(stream, event, 0),
                VendorCall::Owner(n, address) => {
                    (api.hipPointerGetAttribute)((&raw mut *n).cast(), HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
                }
                VendorCall::Allocate(address, bytes) => (api.hipMalloc)(address, bytes),
                VendorCall::Free(address) => (api.hipFree)(address),
                VendorCall::Upload(to, from, bytes, on) => (api.hipMemcpyHtoDAsync)(to, from.cast_mut(), bytes, on),
                VendorCall::Download(to, from, bytes, on) => (api.hipMemcpyDtoHAsync)(to, from, bytes, on),
                VendorCall::Zero(address, bytes, on) => (api.hipMemsetD8Async)(address, 0, bytes, on),
                VendorCall::Load(module, binary) => (api.hipModuleLoadData)(module, binary.as_ptr().cast()),
                VendorCall::Unload(module) => (api.hipModuleUnload)(module),
                VendorCall::Find(f, module, name) => (api.hipModuleGetFunction)(f, module, name.as_ptr()),
                VendorCall::Threads(n, f) => (api.hipFuncGetAttribute)(n, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, f),
                VendorCall::SharedBytes(n, f) => (api.hipFuncGetAttribute)(n, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, f),
                VendorCall::Launch(f, [[gx, gy, gz], [x, y, z]], on, args) => {
                    (api.hipModuleLaunchKernel)(f, gx, gy, gz, x, y, z, 0, on, args.as_mut_ptr(), null_mut())
                }
                VendorCall::CreateGraph(graph) => (api.hipGraphCreate)(graph, 0),
                VendorCall::AddKernel(node, graph, after, kernel, [grid, block], args) => {
                    let (args, extra) = (args.as_mut_ptr(), null_mut());
                    let kernel = KernelNode { block, extra, kernel, grid, args, shared_bytes: 0 };
                    let (count, after) = (after.len(), after.first().map_or(std::ptr::null(), std::ptr::from_ref));
                    (api.hipGraphAddKernelNode)(node, graph, after, count, &kernel)
                }
                VendorCall::Instantiate(made, graph) => (api.hipGraphInstantiateWithFlags)(made, graph, 0),
                VendorCall::LaunchGraph(graph, on) => (api.hipGraphLaunch)(graph, on),
                VendorCall::DestroyGraph(graph) => (api.hipGraphDestroy)(graph),
                VendorCall::DestroyExecutable(graph) => (api.hipGraphExecDestroy)(graph),
            };
            if previous != self.device {
                (api.hipSetDevice)(previous);
            }
            status
        }
    }

    fn describe(&self, status: Status) -> String {
        self.api.words(status)
    }
}
