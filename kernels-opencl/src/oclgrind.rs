//! What it takes for Oclgrind's check for uninitialised values to be right. No other runtime is affected.
//!
//! - It crashes on any thread but the one that made the context, so one thread makes all calls.
//! - Each write from the host replaces its record of a buffer by one as long as that write, so all writes are whole.
//! - A new buffer inherits the record of a freed one, so an empty write clears it.
#![allow(unsafe_code)]

use crate::discover::{OCLGRIND, found};
use crate::driver::{OpenCl, size};
use std::sync::{LazyLock, mpsc};
use std::thread;
use sumfact_core::Result;
use sumfact_driver::{DeviceMemory, Driver};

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

impl OpenCl {
    pub(crate) fn is_oclgrind(&self) -> bool {
        self.stream.found.platform == OCLGRIND
    }

    /// Uploads by writing the whole buffer.
    ///
    /// # Safety
    /// As for [`Driver::upload`].
    pub(crate) unsafe fn write_whole(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        let mut whole = vec![0; size(to)?];
        // SAFETY: the range is the whole allocation.
        unsafe {
            self.download(to, 0, &mut whole)?;
            whole[offset..][..from.len()].copy_from_slice(from);
            self.write(to, 0, &whole)
        }
    }
}
