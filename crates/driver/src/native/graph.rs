//! Replays a run of launches as one graph.
//!
//! While a thread has asked for it, its launches are held back. Any other call on the stream, from any thread, first
//! sends them on, so the order of the work is what it would have been. A run that has been seen before, with the same
//! kernels, shapes and arguments, goes as a graph; any other goes launch by launch. So a graph cannot be out of date,
//! whatever has happened to buffers or parameters.
//!
//! Graphs are built node by node. Capturing a stream would fail on the legacy one, and would make the program's own
//! calls fail on other threads meanwhile.
#![allow(unsafe_code)]

use super::{Pointer, Status, VendorApi, VendorCall, check};
use std::ptr::null_mut;
use std::thread::{self, ThreadId};
use sumfact_core::Result;

/// The fewest launches that are worth a graph.
const SHORTEST: usize = 4;
/// How many runs are remembered. A cycle of multigrid is one, or on several ranks one between each two exchanges.
const REMEMBERED: usize = 32;

/// A launch that is not yet sent to the device: the kernel, its grid and block, and a word for each argument.
#[derive(PartialEq)]
pub(super) struct HeldLaunch {
    pub kernel: Pointer,
    pub shape: [[u32; 3]; 2],
    pub args: Vec<u64>,
}

impl HeldLaunch {
    fn addresses(&mut self) -> Vec<Pointer> {
        self.args.iter_mut().map(|value| (&raw mut *value).cast()).collect()
    }

    /// Queues the kernel at once.
    ///
    /// # Safety
    /// The kernel and the stream are the runtime's, and the arguments suit the kernel.
    pub unsafe fn send(&mut self, runtime: &dyn VendorApi, stream: Pointer) -> Result<()> {
        // SAFETY: the vendor copies the arguments before it returns.
        let status =
            unsafe { runtime.call(VendorCall::Launch(self.kernel, self.shape, stream, &mut self.addresses())) };
        check(status, "launch", |status| runtime.describe(status))
    }
}

/// A sequence of launches that has been sent before, and goes as one graph if it comes again.
struct KnownSequence {
    launches: Vec<HeldLaunch>,
    /// Nothing until the run comes again; then its executable graph, or null if the vendor would not make one.
    graph: Option<Pointer>,
}

/// The launches of one stream that are held back, and its graphs.
///
/// In the unsafe methods, the runtime and the stream are always the same, and this thread can reach the stream.
#[derive(Default)]
pub(super) struct Graphs {
    /// The thread whose launches are held back, with the launches that graphs have saved it, or its first failure.
    holder: Option<(ThreadId, Result<u64>)>,
    held: Vec<HeldLaunch>,
    /// The least recently used first.
    seen: Vec<KnownSequence>,
}

// SAFETY: the host never reads through the pointers, and both vendors let any one thread at a time use a graph.
unsafe impl Send for Graphs {}

impl Graphs {
    /// Starts to hold this thread's launches back, unless some thread's are already.
    pub fn hold(&mut self) -> bool {
        let is_free = self.holder.is_none();
        self.holder.get_or_insert_with(|| (thread::current().id(), Ok(0)));
        is_free
    }

    /// Sends the launches on and holds no more. Returns how many were saved since [`hold`](Self::hold).
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn release(&mut self, runtime: &dyn VendorApi, stream: Pointer) -> Result<u64> {
        // SAFETY: the contract is the same.
        unsafe { self.flush(runtime, stream) };
        self.holder.take().map_or(Ok(0), |(_, saved)| saved)
    }

    /// Holds a launch back, or queues it after those that are.
    ///
    /// # Safety
    /// See the type, and [`HeldLaunch::send`].
    pub unsafe fn launch(&mut self, runtime: &dyn VendorApi, stream: Pointer, mut launch: HeldLaunch) -> Result<()> {
        if self.holder.as_ref().is_some_and(|holder| holder.0 == thread::current().id()) {
            self.held.push(launch);
            return Ok(());
        }
        // SAFETY: the contract is the same.
        unsafe {
            self.flush(runtime, stream);
            launch.send(runtime, stream)
        }
    }

    /// Sends on what is held back. A failure is kept for the thread that made the launches.
    ///
    /// # Safety
    /// See the type. Since they were made, none of their kernels or buffers has been released.
    pub unsafe fn flush(&mut self, runtime: &dyn VendorApi, stream: Pointer) {
        if self.held.is_empty() {
            return;
        }
        let launches = std::mem::take(&mut self.held);
        if let Some((thread, before)) = self.holder.take() {
            // SAFETY: the contract is the same.
            let saved = before.and_then(|saved| Ok(saved + unsafe { self.send(runtime, stream, launches) }?));
            self.holder = Some((thread, saved));
        }
    }

    /// Queues a run, and returns the launches that a graph saved.
    unsafe fn send(&mut self, runtime: &dyn VendorApi, stream: Pointer, launches: Vec<HeldLaunch>) -> Result<u64> {
        let known = self.seen.iter().position(|seen| seen.launches == launches);
        let mut run = known.map_or(KnownSequence { launches, graph: None }, |place| self.seen.remove(place));
        // SAFETY: a graph is launched only in place of the very launches that it was made from.
        unsafe {
            if known.is_some() && run.graph.is_none() {
                run.graph = Some(build(runtime, &mut run.launches).unwrap_or(null_mut()));
            }
            let sent = match run.graph.filter(|graph| !graph.is_null()) {
                Some(graph) => {
                    check(runtime.call(VendorCall::LaunchGraph(graph, stream)), "launch", |s| runtime.describe(s))
                        .map(|()| run.launches.len() as u64 - 1)
                }
                None => run.launches.iter_mut().try_for_each(|launch| launch.send(runtime, stream)).map(|()| 0),
            };
            if run.launches.len() >= SHORTEST {
                self.forget(runtime, stream, REMEMBERED - 1);
                self.seen.push(run);
            }
            sent
        }
    }

    /// Forgets all runs but the last `kept`. None may be remembered once a module of its kernels is unloaded.
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn forget(&mut self, runtime: &dyn VendorApi, stream: Pointer, kept: usize) {
        let oldest = self.seen.drain(..self.seen.len().saturating_sub(kept));
        for graph in oldest.filter_map(|run| run.graph).filter(|graph| !graph.is_null()) {
            // SAFETY: the graph is ours, and no longer runs. A failure of the work stays with the device.
            unsafe {
                runtime.call(VendorCall::Synchronize(stream));
                runtime.call(VendorCall::DestroyExecutable(graph));
            }
        }
    }
}

/// Returns the executable graph in which each launch follows the one before.
///
/// # Safety
/// As for [`HeldLaunch::send`].
unsafe fn build(runtime: &dyn VendorApi, launches: &mut [HeldLaunch]) -> Result<Pointer, Status> {
    let (mut graph, mut executable) = (null_mut(), null_mut());
    // SAFETY: each handle is used only once it is made, and the vendor copies a node's arguments.
    unsafe {
        let call = |call: VendorCall<'_>| Some(runtime.call(call)).filter(|&status| status != 0).map_or(Ok(()), Err);
        call(VendorCall::CreateGraph(&mut graph))?;
        let chained = launches.iter_mut().try_fold(None, |before: Option<Pointer>, launch| {
            let (mut node, args) = (null_mut(), &mut launch.addresses());
            let added =
                call(VendorCall::AddKernel(&mut node, graph, before.as_slice(), launch.kernel, launch.shape, args));
            added.map(|()| Some(node))
        });
        let made = chained.and_then(|_| call(VendorCall::Instantiate(&mut executable, graph)));
        runtime.call(VendorCall::DestroyGraph(graph));
        made.map(|()| executable)
    }
}
