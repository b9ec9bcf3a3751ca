//! Lists the OpenCL devices and their limits.

use crate::{failed, oclgrind::call, profiles::GRID, usm::Usm};
use opencl3::{
    device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device},
    error_codes::DLOPEN_RUNTIME_LOAD_FAILED,
    platform::{Platform, get_platforms},
    types::cl_device_id,
};
use std::sync::OnceLock;
use sumfact_core::{Result, bail, ensure};
use sumfact_driver::{Identity, Limits};

/// How every source is built. Without `-w`, some runtimes print warnings to standard error.
pub(crate) const OPTIONS: &std::ffi::CStr = c"-cl-std=CL1.2 -w";

// The names of two platforms.
pub(crate) const OCLGRIND: &str = "Oclgrind";
pub(crate) const POCL: &str = "Portable Computing Language";

pub(crate) struct Found {
    pub device: Device,
    pub platform: String,
    pub identity: Identity,
    pub limits: Limits,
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
pub fn devices() -> Result<Vec<(Identity, Limits)>> {
    Ok(found()?.iter().map(|found| (found.identity.clone(), found.limits)).collect())
}

/// Searches once, because some runtimes cannot start from two threads at a time.
pub(crate) fn found() -> Result<&'static [Found]> {
    static FOUND: OnceLock<Result<Vec<Found>>> = OnceLock::new();
    FOUND.get_or_init(search).as_deref().map_err(Clone::clone)
}

fn search() -> Result<Vec<Found>> {
    const RUNTIME: &str = "the device's OpenCL runtime (intel-opencl-icd for an Intel GPU, pocl-opencl-icd for a CPU)";
    let platforms = match get_platforms() {
        Err(status) if status.0 == DLOPEN_RUNTIME_LOAD_FAILED => {
            bail!(
                Unavailable,
                "the OpenCL loader libOpenCL.so.1 was not found; install ocl-icd-libopencl1 and {RUNTIME}"
            )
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
    all.sort_by_key(|found| !found.identity.is_gpu);
    for (index, found) in all.iter_mut().enumerate() {
        found.identity.index = index;
    }
    Ok(all)
}

/// Describes a device, unless it cannot run kernels from source.
fn describe(platform: Platform, device: Device) -> opencl3::Result<Option<Found>> {
    let sizes = device.max_work_item_sizes()?;
    let (Some(&block), true) = (sizes.first_chunk(), device.available()? && device.compiler_available()?) else {
        return Ok(None);
    };
    let identity = Identity {
        backend: "opencl",
        index: 0,
        name: device.name()?.trim().into(),
        // A simulator claims every type at once.
        is_gpu: device.dev_type()? & CL_DEVICE_TYPE_CPU == 0,
        compiler: format!(
            "{}, driver {}, {}",
            platform.version()?,
            device.driver_version()?,
            OPTIONS.to_string_lossy()
        ),
    };
    let warp = device.wrap_size_nv().or_else(|_| device.wavefront_width_amd());
    let limits = Limits {
        threads_per_block: device.max_work_group_size()?,
        block,
        grid: GRID,
        shared_bytes: device.local_mem_size()? as usize,
        f64: device.double_fp_config().is_ok_and(|features| features != 0),
        // Intel's GPUs offer larger buffers, but address them correctly only with an option that slows every kernel.
        largest_allocation: match device.max_mem_alloc_size()? {
            bytes if identity.is_gpu && device.vendor_id()? == 0x8086 => bytes.min(4 << 30),
            bytes => bytes,
        },
        memory: device.global_mem_size()?,
        // Core OpenCL has no such query; 16 suits Intel's GPUs and a CPU's vectors.
        warp: warp.map_or(16, |warp| warp.max(1) as usize),
        compute_units: device.max_compute_units()? as usize,
    };
    Ok(Some(Found { device, platform: platform.name()?, identity, limits, usm: Usm::of(device) }))
}
