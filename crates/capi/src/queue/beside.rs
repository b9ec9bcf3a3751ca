//! A vendor's [`Driver`] that takes turns with the caller's queue, which has no single stream to share.

use super::CallerQueue;
use std::sync::Arc;
use sumfact_core::Result;
use sumfact_driver::{Arg, DeviceFunction, DeviceIdentity, DeviceMemory, Driver, Interop, Module, Profile};

pub(super) fn driver(own: Box<dyn Driver>, queue: Arc<CallerQueue>) -> Box<dyn Driver> {
    Box::new(AlternatingDriver { own: own.into(), queue })
}

/// Wraps a driver so that each operation first waits for the caller's queue, and is finished when it returns.
#[derive(Clone)]
struct AlternatingDriver {
    own: Arc<dyn Driver>,
    queue: Arc<CallerQueue>,
}

/// A module or a kernel of an [`AlternatingDriver`].
struct Alternating<T>(T, AlternatingDriver);

impl AlternatingDriver {
    /// Does `work` after the caller's work so far, and finishes it before the caller goes on.
    fn take(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.queue.wait()?;
        work()?;
        self.own.synchronize()
    }
}

impl Driver for AlternatingDriver {
    fn describe(&self) -> (&DeviceIdentity, &Profile) {
        self.own.describe()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<DeviceMemory>> {
        self.own.allocate(bytes)
    }

    unsafe fn upload(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        // SAFETY: the contract is the same.
        self.take(|| unsafe { self.own.upload(to, offset, from) })
    }

    unsafe fn download(&self, from: &DeviceMemory, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the contract is the same.
        self.take(|| unsafe { self.own.download(from, offset, to) })
    }

    unsafe fn zero(&self, memory: &DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        // SAFETY: the contract is the same.
        self.take(|| unsafe { self.own.zero(memory, offset, bytes) })
    }

    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(Alternating(self.own.compile(source)?, self.clone())))
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        // SAFETY: the contract is the same.
        Ok(Arc::new(Alternating(unsafe { self.own.load(binary) }?, self.clone())))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.wait()
    }

    fn interop(&self) -> Option<&dyn Interop> {
        self.own.interop()
    }
}

impl Module for Alternating<Arc<dyn Module>> {
    fn binary(&self) -> Option<Vec<u8>> {
        self.0.binary()
    }

    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn DeviceFunction>> {
        Ok(Box::new(Alternating(self.0.clone().function(name)?, self.1.clone())))
    }
}

impl DeviceFunction for Alternating<Box<dyn DeviceFunction>> {
    fn threads_per_block(&self) -> usize {
        self.0.threads_per_block()
    }

    fn shared_bytes(&self) -> usize {
        self.0.shared_bytes()
    }

    unsafe fn launch(&self, grid: [usize; 3], block: [usize; 3], args: &[Arg<'_>]) -> Result<()> {
        // SAFETY: the contract is the same.
        self.1.take(|| unsafe { self.0.launch(grid, block, args) })
    }
}
