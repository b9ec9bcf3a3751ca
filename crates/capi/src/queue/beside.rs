//! A vendor's [`Driver`] that takes turns with the caller's queue, which has no single stream to share.

use super::Held;
use std::sync::Arc;
use sumfact_core::Result;
use sumfact_driver::{Arg, Driver, Function, Identity, Interop, Memory, Module, Profile};

pub(super) fn driver(own: Box<dyn Driver>, queue: Arc<Held>) -> Box<dyn Driver> {
    Box::new(Turns { own: own.into(), queue })
}

#[derive(Clone)]
struct Turns {
    own: Arc<dyn Driver>,
    queue: Arc<Held>,
}

/// A module or a kernel of the vendor's.
struct Wrapped<T>(T, Turns);

impl Turns {
    /// Does `work` after the caller's work so far, and finishes it before the caller goes on.
    fn take(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.queue.wait()?;
        work()?;
        self.own.synchronize()
    }
}

impl Driver for Turns {
    fn identity(&self) -> &Identity {
        self.own.identity()
    }

    fn profile(&self) -> &Profile {
        self.own.profile()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        self.own.allocate(bytes)
    }

    unsafe fn upload(&self, to: &Memory, offset: usize, from: &[u8]) -> Result<()> {
        // SAFETY: the contract is the same.
        self.take(|| unsafe { self.own.upload(to, offset, from) })
    }

    unsafe fn download(&self, from: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the contract is the same.
        self.take(|| unsafe { self.own.download(from, offset, to) })
    }

    unsafe fn zero(&self, memory: &Memory, offset: usize, bytes: usize) -> Result<()> {
        // SAFETY: the contract is the same.
        self.take(|| unsafe { self.own.zero(memory, offset, bytes) })
    }

    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(Wrapped(self.own.compile(source)?, self.clone())))
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        // SAFETY: the contract is the same.
        Ok(Arc::new(Wrapped(unsafe { self.own.load(binary) }?, self.clone())))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.wait()
    }

    fn interop(&self) -> Option<&dyn Interop> {
        self.own.interop()
    }
}

impl Module for Wrapped<Arc<dyn Module>> {
    fn binary(&self) -> Option<Vec<u8>> {
        self.0.binary()
    }

    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn Function>> {
        Ok(Box::new(Wrapped(self.0.clone().function(name)?, self.1.clone())))
    }
}

impl Function for Wrapped<Box<dyn Function>> {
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
