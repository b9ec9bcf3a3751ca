//! The GPU backends that this build has.
#![allow(unsafe_code)]

use super::{Device, DeviceInfo};
use std::ffi::c_void;

use sumfact_core::{Result, error};
use sumfact_driver::{DeviceIdentity, Driver, LibrarySearch, Limits, Listing, Profile};
use sumfact_gpu::Gpu;

/// The names of the GPU backends, in the order that `auto` prefers them.
pub(super) const NAMES: [&str; 3] = ["cuda", "hip", "opencl"];

/// The entry points of one GPU backend's crate: to list devices, open one, or adopt the caller's stream.
pub(super) struct Vendor {
    name: &'static str,
    pub devices: fn(&LibrarySearch) -> Result<Listing>,
    pub open: fn(&LibrarySearch, usize) -> Result<Box<dyn Driver>>,
    pub adopt: unsafe fn(&LibrarySearch, *mut c_void) -> Result<Box<dyn Driver>>,
    profiles: &'static [Profile],
}

const VENDORS: &[Vendor] = &[
    #[cfg(feature = "cuda")]
    Vendor {
        name: "cuda",
        devices: sumfact_cuda::devices,
        open: sumfact_cuda::open,
        adopt: sumfact_cuda::adopt,
        profiles: &sumfact_cuda::PROFILES,
    },
    #[cfg(feature = "hip")]
    Vendor {
        name: "hip",
        devices: sumfact_hip::devices,
        open: sumfact_hip::open,
        adopt: sumfact_hip::adopt,
        profiles: &sumfact_hip::PROFILES,
    },
    #[cfg(feature = "opencl")]
    Vendor {
        name: "opencl",
        devices: |_| sumfact_opencl::devices(),
        open: |_, index| sumfact_opencl::open(index),
        // SAFETY: the contract is the same.
        adopt: |_, queue| unsafe { sumfact_opencl::adopt(queue) },
        profiles: &sumfact_opencl::PROFILES,
    },
];

impl Vendor {
    /// Returns the backend with one of the [`NAMES`].
    pub fn named(name: &str) -> Result<&'static Self> {
        let absent = || error!(Unavailable, "this build has no {name} backend; build with the cargo feature `{name}`");
        VENDORS.iter().find(|vendor| vendor.name == name).ok_or_else(absent)
    }
}

pub(super) fn dry_run(target: &str) -> Result<Device> {
    let profiles = || VENDORS.iter().flat_map(|vendor| vendor.profiles);
    let profile = profiles().find(|profile| profile.name == target).ok_or_else(|| {
        let known: Vec<_> = profiles().map(|profile| profile.name).collect();
        error!(Argument, "there is no target `{target}`; this build knows: {}", known.join(", "))
    })?;
    Gpu::dry_run(*profile).map(device)
}

pub(super) fn device(gpu: Gpu) -> Device {
    let info = describe(gpu.queue().identity(), gpu.queue().limits());
    Device::new(gpu.into(), info)
}

pub(super) fn describe(identity: &DeviceIdentity, limits: &Limits) -> DeviceInfo {
    let DeviceIdentity { backend, index, ref name, is_gpu, .. } = *identity;
    let named = [
        ("threads_per_block", limits.threads_per_block as u64),
        ("threads_in_z", limits.block[2] as u64),
        ("blocks_per_launch", limits.grid[0] as u64),
        ("shared_bytes", limits.shared_bytes as u64),
        ("compute_units", limits.compute_units as u64),
        ("largest_allocation_bytes", limits.largest_allocation),
        ("memory_bytes", limits.memory),
    ];
    DeviceInfo { backend, index, name: name.clone(), is_gpu, f64: limits.f64, limits: named.into() }
}
