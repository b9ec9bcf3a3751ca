//! Finds the NVIDIA driver, and describes its devices.
#![allow(unsafe_code)]

use crate::{Compiler, api::Api};
use cudarc::driver::sys::{CUdevice, CUdevice_attribute::*, CUresult};
use std::ffi::{CStr, c_int};
use std::path::PathBuf;
use std::ptr::null;
use sumfact_core::{Result, bail, ensure};
use sumfact_driver::native::{self, Rtc, Status};
use sumfact_driver::{
    DeviceIdentity, FAST_FLOPS_PER_CYCLE, LibrarySearch, Limits, ListedDevice, Listing, nvidia_flops_per_cycle,
};

const REMEDY: &str = "install the NVIDIA driver, version 525 or newer (on Ubuntu: `sudo ubuntu-drivers install`)";

const STUB: Status = CUresult::CUDA_ERROR_STUB_LIBRARY as Status;
const NO_DEVICE: Status = CUresult::CUDA_ERROR_NO_DEVICE as Status;
const MISMATCH: Status = CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH as Status;

/// Lists the devices, without creating a context on any. The list is never empty.
///
/// # Errors
/// `Unavailable`, naming what to install, or `Device` if the driver is there and does not start.
pub fn devices(search: &LibrarySearch) -> Result<Listing> {
    let installation = Installation::start(search)?;
    Ok((0..installation.devices.len()).map(|index| Ok(installation.describe(search, index)?.0)).collect())
}

/// An NVIDIA driver that has a GPU.
pub(crate) struct Installation {
    pub api: Api,
    /// The newest CUDA that it serves, as 1000 major + 10 minor.
    version: c_int,
    pub devices: Vec<CUdevice>,
}

impl Installation {
    pub fn start(search: &LibrarySearch) -> Result<Self> {
        // Where a distribution, WSL and a container have the driver, for when a stub hides it from the loader.
        let places = ["/usr", "/usr/lib/wsl", "/usr/local/nvidia"].map(PathBuf::from);
        let search = LibrarySearch { prefixes: [&search.prefixes, &places[..]].concat(), ..search.clone() };
        let (api, status) = search.open(&["libcuda.so.1", "libcuda.so"], REMEDY, |library| {
            // SAFETY: the library is the driver, or the stub that has its functions.
            let (status, api) = unsafe { Api::new(&library).map(|api| ((api.cuInit)(0), api)) }?;
            ensure!(status != STUB, Unavailable, "this is a toolkit's stub, which only serves for linking");
            Ok((api, status))
        })?;
        let cause = api.words(status);
        match status {
            0 | NO_DEVICE => {}
            MISMATCH => bail!(Device, "cannot start CUDA: {cause}; restart the machine, to load the updated driver"),
            _ => bail!(Device, "cannot start CUDA: {cause} ({status}); `nvidia-smi` tells the driver's state"),
        }
        let (mut version, mut count) = (0, 0);
        // SAFETY: the calls only write their results.
        unsafe {
            if status == 0 {
                api.check((api.cuDriverGetVersion)(&mut version), "query the NVIDIA driver")?;
                api.check((api.cuDeviceGetCount)(&mut count), "count the CUDA devices")?;
            }
            let needs = "an NVIDIA GPU that CUDA_VISIBLE_DEVICES does not hide";
            ensure!(count > 0, Unavailable, "no CUDA device was found; CUDA needs {needs}");
            let get = |ordinal| {
                let mut device = 0;
                api.check((api.cuDeviceGet)(&mut device, ordinal), "query a CUDA device").map(|()| device)
            };
            let devices = (0..count).map(get).collect::<Result<_>>()?;
            Ok(Self { api, version, devices })
        }
    }

    /// Describes one of the devices, and finds its compiler.
    pub fn describe(&self, search: &LibrarySearch, index: usize) -> Result<(ListedDevice, Rtc)> {
        const ACTION: &str = "query a CUDA device";
        let (api, device) = (&self.api, self.devices[index]);
        let (mut name, mut memory) = ([0_u8; 256], 0);
        // SAFETY: the calls only write their results, within the length given.
        unsafe {
            api.check((api.cuDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int, device), ACTION)?;
            api.check((api.cuDeviceTotalMem_v2)(&mut memory, device), ACTION)?;
        }
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the call only writes the value.
            let status = unsafe { (api.cuDeviceGetAttribute)(&mut value, attribute, device) };
            api.check(status, ACTION).map(|()| value as usize)
        };
        let axes = |x, y, z| -> Result<_> { Ok([get(x)?, get(y)?, get(z)?]) };
        let (major, minor) =
            (get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?, get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?);
        let flops_per_cycle = nvidia_flops_per_cycle(major, minor);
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
            slow_f64: flops_per_cycle < FAST_FLOPS_PER_CYCLE,
            largest_allocation: memory as u64,
            memory: memory as u64,
            warp: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        };
        let (name, capability) = (native::text(&name), 10 * major + minor);
        let remedy = "use the OpenCL backend";
        ensure!(capability >= 60, Unavailable, "{name} is sm_{capability}, but sm_60 is needed; {remedy}");
        let (cuda, release) = (self.version / 1000, self.version % 1000 / 10);
        let is_new = cuda >= 12;
        ensure!(is_new, Unavailable, "the driver of {name} serves CUDA {cuda}.{release}, but 12 is needed; {REMEDY}");
        let compiler = Compiler::for_device(search, cuda, capability as c_int).map_err(|error| error.context(&name))?;
        let cycles = 1e3 * (get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? * limits.compute_units) as f64;
        let listed = ListedDevice {
            identity: DeviceIdentity { backend: "cuda", index, name, is_gpu: true, compiler: compiler.name() },
            limits,
            flops_per_second: cycles * flops_per_cycle,
            is_integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        };
        Ok((listed, compiler.rtc))
    }
}

impl Api {
    pub fn check(&self, status: Status, action: &str) -> Result<()> {
        native::check(status, action, |status| self.words(status))
    }

    pub fn words(&self, status: Status) -> String {
        let mut text = null();
        // SAFETY: the function gives a static string or nothing.
        unsafe {
            match (self.cuGetErrorString)(status, &mut text) {
                0 if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into(),
                _ => "unknown error".into(),
            }
        }
    }
}
