//! Lists the OpenCL devices and their limits.

use crate::{failed, oclgrind::call, usm::Usm};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use opencl3::platform::{Platform, get_platforms};
use opencl3::types::cl_device_id;
use std::{ffi::CString, sync::OnceLock};
use sumfact_core::{Result, bail, ensure};
use sumfact_driver::{
    DeviceIdentity, FAST_FLOPS_PER_CYCLE, Limits, ListedDevice, Listing, amd_flops_per_cycle, intel_flops_per_cycle,
    nvidia_flops_per_cycle,
};

// The vendors' numbers on the PCI bus.
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

/// Returns how every source is built for a device.
pub fn options(is_intel_gpu: bool, limits: &Limits) -> String {
    // Without `-w`, some runtimes print warnings to standard error.
    let mut options = String::from("-cl-std=CL1.2 -w");
    // Otherwise Intel's compiler may keep an offset into a buffer in 32 bits.
    if is_intel_gpu && limits.largest_allocation > 4 << 30 {
        options += " -cl-intel-greater-than-4GB-buffer-required";
    }
    options
}

// The names of two platforms.
pub(crate) const OCLGRIND: &str = "Oclgrind";
pub(crate) const POCL: &str = "Portable Computing Language";

/// An OpenCL device that can compile kernels, with its description and its build options.
pub(crate) struct ClDevice {
    pub device: Device,
    pub platform: String,
    pub listed: ListedDevice,
    pub options: CString,
    pub usm: Option<Usm>,
}

/// Returns the device that was partitioned to give this one, or else itself.
pub(crate) fn root(device: cl_device_id) -> cl_device_id {
    call(|| Device::new(device).parent_device()).ok().filter(|parent| !parent.is_null()).map_or(device, root)
}

/// Lists the devices of all platforms in the order of their indices: GPUs first. The list is never empty.
///
/// # Errors
/// `Unavailable`, naming what to install.
pub fn devices() -> Result<Listing> {
    Ok(found()?.iter().map(|found| Ok(found.listed.clone())).collect())
}

/// Searches once, because some runtimes cannot start from two threads at a time.
pub(crate) fn found() -> Result<&'static [ClDevice]> {
    static FOUND: OnceLock<Result<Vec<ClDevice>>> = OnceLock::new();
    FOUND.get_or_init(search).as_deref().map_err(Clone::clone)
}

fn search() -> Result<Vec<ClDevice>> {
    const RUNTIME: &str = "the device's OpenCL runtime (intel-opencl-icd for an Intel GPU, pocl-opencl-icd for a CPU)";
    let platforms = match get_platforms() {
        Err(status) if status.0 == DLOPEN_RUNTIME_LOAD_FAILED => {
            let remedy = format!("install ocl-icd-libopencl1 and {RUNTIME}");
            bail!(Unavailable, "the OpenCL loader libOpenCL.so.1 was not found; {remedy}")
        }
        platforms => platforms.unwrap_or_default(),
    };
    // One broken platform must not hide the others.
    let (mut all, mut trouble) = (Vec::new(), String::new());
    for platform in platforms {
        for device in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            match describe(platform, Device::new(device)).map_err(failed("query a device")) {
                Ok(found) => all.extend(found),
                Err(error) => trouble = format!(" ({error})"),
            }
        }
    }
    ensure!(!all.is_empty(), Unavailable, "no OpenCL device was found{trouble}; install {RUNTIME}");
    all.sort_by_key(|found| !found.listed.identity.is_gpu);
    for (index, found) in all.iter_mut().enumerate() {
        found.listed.identity.index = index;
    }
    Ok(all)
}

/// Describes a device, unless it cannot run kernels from source.
fn describe(platform: Platform, device: Device) -> opencl3::Result<Option<ClDevice>> {
    let sizes = device.max_work_item_sizes()?;
    let (Some(&block), true) = (sizes.first_chunk(), device.available()? && device.compiler_available()?) else {
        return Ok(None);
    };
    // A simulator claims every type at once.
    let (name, is_gpu) = (device.name()?.trim().to_owned(), device.dev_type()? & CL_DEVICE_TYPE_CPU == 0);
    // Core OpenCL has no such query; 16 suits Intel's GPUs and a CPU's vectors.
    let warp = device.wrap_size_nv().or_else(|_| device.wavefront_width_amd()).map_or(16, |warp| warp.max(1) as usize);
    let has_f64 = device.double_fp_config().is_ok_and(|features| features != 0);
    let vendor = device.vendor_id()?;
    let flops_per_cycle = match vendor {
        _ if !has_f64 => 0.0,
        NVIDIA => {
            let capability = [device.compute_capability_major_nv(), device.compute_capability_minor_nv()];
            let [major, minor] = capability.map(|part| part.unwrap_or(0) as usize);
            nvidia_flops_per_cycle(major, minor)
        }
        AMD => amd_flops_per_cycle(&name),
        INTEL => intel_flops_per_cycle(&name),
        _ => 2.0,
    };
    let shared_bytes = device.local_mem_size()? as usize;
    let limits = Limits {
        threads_per_block: device.max_work_group_size()?,
        block,
        f64: has_f64,
        slow_f64: is_gpu && flops_per_cycle < FAST_FLOPS_PER_CYCLE,
        largest_allocation: device.max_mem_alloc_size()?,
        // OpenCL states no limit on a grid.
        ..Limits::usual(shared_bytes, device.global_mem_size()?, warp, device.max_compute_units()? as usize)
    };
    let cycles = 1e6 * f64::from(device.max_clock_frequency()?) * limits.compute_units as f64;
    let options = options(is_gpu && vendor == INTEL, &limits);
    let compiler = format!("{}, driver {}, {options}", platform.version()?, device.driver_version()?);
    let listed = ListedDevice {
        identity: DeviceIdentity { backend: "opencl", index: 0, name, is_gpu, compiler },
        limits,
        flops_per_second: cycles * flops_per_cycle,
        is_integrated: device.host_unified_memory().unwrap_or(false),
    };
    let options = CString::new(options).unwrap_or_default();
    Ok(Some(ClDevice { device, platform: platform.name()?, listed, options, usm: Usm::of(device) }))
}
