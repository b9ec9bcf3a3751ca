//! Chooses the thread that calls the runtime.
//!
//! Oclgrind is not thread-safe, and its check for uninitialised values crashes on any thread but the one that made the
//! context. So one thread makes all of its calls. Other runtimes are called directly.
#![allow(unsafe_code)]

use crate::discover::{OCLGRIND, found};
use std::{
    sync::{LazyLock, mpsc},
    thread,
};

/// A borrowed closure. Its caller waits until the sender is dropped.
struct Job(*mut dyn FnMut(), mpsc::Sender<()>);

// SAFETY: the closures pass only OpenCL's handles and plain data, and their thread waits while they run.
unsafe impl Send for Job {}

static JOBS: LazyLock<Option<mpsc::Sender<Job>>> = LazyLock::new(|| {
    found().ok()?.iter().find(|found| found.platform == OCLGRIND)?;
    let (sender, jobs) = mpsc::channel();
    let serve = move || {
        for Job(run, _done) in jobs {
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
    let _ = jobs.send(Job(unsafe { std::mem::transmute::<*mut (dyn FnMut() + '_), *mut dyn FnMut()>(run) }, done));
    let _ = wait.recv();
    result.expect("Oclgrind's thread runs every job")
}
