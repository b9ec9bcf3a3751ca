//! What it takes for Oclgrind's check for uninitialised values to be right. No other runtime is affected.
//!
//! - It crashes on any thread but the one that made the context, so one thread makes all calls.
//! - Each write from the host replaces its record of a buffer by one as long as that write, so all writes are whole.
//! - A new buffer inherits the record of a freed one, so an empty write clears it.
#![allow(unsafe_code)]

use crate::discover::{OCLGRIND, found};
use crate::driver::{OpenCl, size};
use std::sync::{Arc, LazyLock, mpsc};
use std::thread;
use sumfact_core::Result;
use sumfact_driver::{DeviceIdentity, DeviceMemory, Driver, Interop, Module, Profile};

/// A closure that is lent to the thread which makes all of Oclgrind's calls. Its owner waits until the sender is
/// dropped.
struct LentClosure(*mut dyn FnMut(), mpsc::Sender<()>);

// SAFETY: the closures pass only OpenCL's handles and plain data, and their thread waits while they run.
unsafe impl Send for LentClosure {}

static JOBS: LazyLock<Option<mpsc::Sender<LentClosure>>> = LazyLock::new(|| {
    found().ok()?.iter().find(|found| found.platform == OCLGRIND)?;
    let (sender, jobs) = mpsc::channel();
    let serve = move || {
        for LentClosure(run, _done) in jobs {
            // SAFETY: the closure is alive, and ours alone, until `_done` is dropped.
            unsafe { (*run)() }
        }
    };
    // Oclgrind's compiler expects a main thread's stack.
    thread::Builder::new().stack_size(16 << 20).spawn(serve).ok().map(|_| sender)
});

/// Makes calls of the runtime.
///
/// `calls` may run on another thread, so it must hold nothing that is tied to this one, and must not come back here.
pub(crate) fn call<T>(calls: impl FnOnce() -> T) -> T {
    let Some(jobs) = &*JOBS else { return calls() };
    let (mut calls, mut result) = (Some(calls), None);
    let run: *mut (dyn FnMut() + '_) = &mut || result = calls.take().map(|calls| calls());
    let (done, wait) = mpsc::channel();
    // SAFETY: only the lifetime changes, and the wait below outlasts the job.
    let _ =
        jobs.send(LentClosure(unsafe { std::mem::transmute::<*mut (dyn FnMut() + '_), *mut dyn FnMut()>(run) }, done));
    let _ = wait.recv();
    result.expect("Oclgrind's thread runs every job")
}

/// The driver, with every write from the host made as one upload of the whole buffer.
pub(crate) struct WholeWrites(pub OpenCl);

impl Driver for WholeWrites {
    fn describe(&self) -> (&DeviceIdentity, &Profile) {
        self.0.describe()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<DeviceMemory>> {
        let memory = self.0.allocate(bytes)?;
        // SAFETY: the memory is this driver's, and Oclgrind accepts an empty range.
        unsafe { self.0.upload(&*memory, 0, &[]) }.map(|()| memory)
    }

    unsafe fn upload(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        let mut whole = vec![0; size(to)?];
        // SAFETY: the range is the whole allocation.
        unsafe {
            self.0.download(to, 0, &mut whole)?;
            whole[offset..][..from.len()].copy_from_slice(from);
            self.0.upload(to, 0, &whole)
        }
    }

    unsafe fn download(&self, from: &DeviceMemory, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.0.download(from, offset, to) }
    }

    unsafe fn zero(&self, memory: &DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.upload(memory, offset, &vec![0; bytes]) }
    }

    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        self.0.compile(source)
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        // SAFETY: the contract is the same.
        unsafe { self.0.load(binary) }
    }

    fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    fn reuses_memory(&self) -> bool {
        false
    }

    fn interop(&self) -> Option<&dyn Interop> {
        self.0.interop()
    }
}
