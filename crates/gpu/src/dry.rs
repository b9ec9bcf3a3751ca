//! A driver with no device behind it, for planning kernels for a named profile.
#![allow(unsafe_code)]

use std::sync::Arc;
use sumfact_core::{Result, bail};
use sumfact_driver::{Arg, DeviceFunction, DeviceIdentity, DeviceMemory, Driver, Module, Profile};

/// The backend that a dry run names as its own.
pub const DRY_RUN: &str = "dry-run";

/// Accepts all work and does none. It also stands for its own modules and kernels.
#[derive(Clone)]
pub struct DryRun {
    identity: DeviceIdentity,
    profile: Profile,
}

impl DryRun {
    pub fn new(profile: Profile) -> Self {
        let (name, compiler) = (profile.name.into(), String::new());
        Self { identity: DeviceIdentity { backend: DRY_RUN, index: 0, name, is_gpu: true, compiler }, profile }
    }
}

impl Driver for DryRun {
    fn describe(&self) -> (&DeviceIdentity, &Profile) {
        (&self.identity, &self.profile)
    }

    fn allocate(&self, _: usize) -> Result<Box<DeviceMemory>> {
        Ok(Box::new(()))
    }

    unsafe fn upload(&self, _: &DeviceMemory, _: usize, _: &[u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn download(&self, _: &DeviceMemory, _: usize, _: &mut [u8]) -> Result<()> {
        bail!(Unavailable, "a dry run plans kernels but computes nothing; use a device that is present for results")
    }

    unsafe fn zero(&self, _: &DeviceMemory, _: usize, _: usize) -> Result<()> {
        Ok(())
    }

    fn compile(&self, _: &str) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(self.clone()))
    }

    unsafe fn load(&self, _: &[u8]) -> Result<Arc<dyn Module>> {
        self.compile("")
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

impl Module for DryRun {
    fn binary(&self) -> Option<Vec<u8>> {
        None
    }

    fn function(self: Arc<Self>, _: &str) -> Result<Box<dyn DeviceFunction>> {
        Ok(Box::new(Arc::unwrap_or_clone(self)))
    }
}

impl DeviceFunction for DryRun {
    fn threads_per_block(&self) -> usize {
        self.profile.limits.threads_per_block
    }

    fn shared_bytes(&self) -> usize {
        0
    }

    unsafe fn launch(&self, _: [usize; 3], _: [usize; 3], _: &[Arg<'_>]) -> Result<()> {
        Ok(())
    }
}
