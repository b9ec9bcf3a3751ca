//! The [`Driver`] over a stream of CUDA or HIP.
#![allow(unsafe_code)]

use super::Rtc;
use super::graph::{Graphs, HeldLaunch};
use crate::{
    Arg, DeviceFunction, DeviceIdentity, DeviceMemory, Driver, ForeignMemory, Interop, ListedDevice, MEMORY_REMEDY,
    MemoryStart, Module, Profile,
};
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use sumfact_core::{Result, bail, ensure, error, lock};

/// A vendor's handle, or an address on the device.
pub type Pointer = *mut c_void;

/// A vendor's result: zero for success.
pub type Status = c_int;

/// Both vendors' status when the device's memory runs out.
const OUT_OF_MEMORY: Status = 2;

/// Both vendors' handles of the legacy default stream, which null names too, and of each thread's own.
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

/// Says whether a handle names a stream of whichever device is current.
pub fn is_default_stream(stream: Pointer) -> bool {
    stream.addr() <= PER_THREAD
}

/// Says whether a handle names the default stream that all threads share.
pub fn is_legacy_stream(stream: Pointer) -> bool {
    stream.addr() <= LEGACY
}

/// Spells the legacy stream as null, which every release understands.
fn plain(stream: Pointer) -> Pointer {
    if stream.addr() == LEGACY { null_mut() } else { stream }
}

/// A call of the vendor's library. The arguments are in the order that both vendors take them.
pub enum VendorCall<'a> {
    /// Creates a stream that does not wait for the default stream.
    CreateStream(&'a mut Pointer),
    /// Destroys a stream.
    DestroyStream(Pointer),
    /// Waits for a stream.
    Synchronize(Pointer),
    /// Creates an event that keeps no time.
    CreateEvent(&'a mut Pointer),
    /// Destroys an event. Streams that wait for it still do.
    DestroyEvent(Pointer),
    /// Makes an event stand for the work so far on a stream.
    Record(Pointer, Pointer),
    /// Makes a stream wait for an event.
    Wait(Pointer, Pointer),
    /// Gets the ordinal of the device that an address belongs to.
    Owner(&'a mut c_int, Pointer),
    /// Allocates so many bytes.
    Allocate(&'a mut Pointer, usize),
    /// Frees an allocation.
    Free(Pointer),
    /// Queues a copy: to the device, from the host, the bytes, the stream.
    Upload(Pointer, *const c_void, usize, Pointer),
    /// Queues a copy: to the host, from the device, the bytes, the stream.
    Download(*mut c_void, Pointer, usize, Pointer),
    /// Queues a clearing: the address, the bytes, the stream.
    Zero(Pointer, usize, Pointer),
    /// Loads a module from its binary.
    Load(&'a mut Pointer, &'a [u8]),
    /// Unloads a module.
    Unload(Pointer),
    /// Finds a module's kernel by name.
    Find(&'a mut Pointer, Pointer, &'a CStr),
    /// Gets the most threads in a block of a kernel.
    Threads(&'a mut c_int, Pointer),
    /// Gets the shared memory of a kernel.
    SharedBytes(&'a mut c_int, Pointer),
    /// Queues a kernel: its grid and block, the stream, the address of each argument.
    Launch(Pointer, [[u32; 3]; 2], Pointer, &'a mut [Pointer]),
    /// Creates an empty graph.
    CreateGraph(&'a mut Pointer),
    /// Makes a node: the graph, the nodes that it follows, the kernel, its grid and block, the address of each argument.
    AddKernel(&'a mut Pointer, Pointer, &'a [Pointer], Pointer, [[u32; 3]; 2], &'a mut [Pointer]),
    /// Makes an executable copy of a graph.
    Instantiate(&'a mut Pointer, Pointer),
    /// Queues an executable graph on a stream.
    LaunchGraph(Pointer, Pointer),
    /// Destroys a graph.
    DestroyGraph(Pointer),
    /// Destroys an executable graph.
    DestroyExecutable(Pointer),
}

/// The library of CUDA or HIP, bound to one device.
pub trait VendorApi: Send + Sync + 'static {
    /// Makes the call with this device current, and leaves the thread's own current device as it was.
    ///
    /// # Safety
    /// The arguments are valid for the vendor's function.
    unsafe fn call(&self, call: VendorCall<'_>) -> Status;

    /// Returns the vendor's words for a status.
    fn describe(&self, status: Status) -> String;
}

/// Turns the status of an attempt to do `action` into a result.
pub fn check(status: Status, action: &str, describe: impl FnOnce(Status) -> String) -> Result<()> {
    match status {
        0 => Ok(()),
        OUT_OF_MEMORY => bail!(Memory, "cannot {action}: {}; {MEMORY_REMEDY}", describe(status)),
        _ => bail!(Device, "cannot {action}: {} ({status})", describe(status)),
    }
}

/// Makes a driver for the runtime's device and its compiler, on a `borrowed` stream or else on a new one.
///
/// # Safety
/// A borrowed stream outlives the driver and all that it makes.
pub unsafe fn driver(
    runtime: impl VendorApi,
    (ListedDevice { identity, limits, .. }, compiler): (ListedDevice, Rtc),
    borrowed: Option<Pointer>,
) -> Result<Box<dyn Driver>> {
    let (mut raw, is_borrowed) = (borrowed.map_or(null_mut(), plain), borrowed.is_some());
    if !is_borrowed {
        // SAFETY: the call only writes the handle.
        check(unsafe { runtime.call(VendorCall::CreateStream(&mut raw)) }, "create a stream", |s| runtime.describe(s))?;
    }
    let thread = (raw.addr() == PER_THREAD).then(|| thread::current().id());
    let (runtime, raw) = (Box::new(runtime), SendPointer(raw));
    let stream = Arc::new(Stream { runtime, raw, is_borrowed, thread, graphs: Mutex::default() });
    let profile = Profile { name: identity.backend, limits, prelude: super::PRELUDE };
    Ok(Box::new(NativeDriver { stream, compiler, identity, profile }))
}

/// A vendor's handle or device address, which any thread may use.
struct SendPointer(Pointer);

// SAFETY: the host never reads through the pointer, and both vendors let any thread use any handle.
unsafe impl Send for SendPointer {}
// SAFETY: as above.
unsafe impl Sync for SendPointer {}

/// A CUDA or HIP stream, the driver's own or the caller's, through which every call goes.
struct Stream {
    runtime: Box<dyn VendorApi>,
    raw: SendPointer,
    is_borrowed: bool,
    /// The only thread on which the handle means this stream, if it is a thread's own.
    thread: Option<ThreadId>,
    graphs: Mutex<Graphs>,
}

impl Stream {
    fn is_reachable(&self) -> bool {
        self.thread.is_none_or(|owner| owner == thread::current().id())
    }

    /// Takes the launches that are held back, if this thread can send them on.
    fn graphs(&self, action: &str) -> Result<MutexGuard<'_, Graphs>> {
        ensure!(
            self.is_reachable(),
            Argument,
            "cannot {action} on another thread's default stream; make the device from a stream that you create"
        );
        Ok(lock(&self.graphs))
    }

    /// Makes a call, after the launches that are held back.
    ///
    /// # Safety
    /// As for [`VendorApi::call`].
    unsafe fn call(&self, action: &str, call: VendorCall<'_>) -> Result<()> {
        // SAFETY: whatever releases a kernel or a buffer waits for the stream first, and so comes through here.
        unsafe { self.graphs(action)?.flush(&*self.runtime, self.raw.0) };
        // SAFETY: the caller vouches for the arguments.
        check(unsafe { self.runtime.call(call) }, action, |status| self.runtime.describe(status))
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { self.call("finish the queued work", VendorCall::Synchronize(self.raw.0)) }
    }

    /// Releases an object after the queued work. A failure of that work stays with the device, for the next call.
    /// A thread that cannot wait for the stream leaks the object.
    ///
    /// # Safety
    /// The object is alive, and is not used again.
    unsafe fn release(&self, call: VendorCall<'_>) {
        if self.is_reachable() {
            let _ = self.synchronize();
            // SAFETY: neither the host nor the device uses the object any more.
            unsafe { self.runtime.call(call) };
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.is_borrowed {
            // SAFETY: everything that uses the stream has kept it alive until now.
            unsafe { self.release(VendorCall::DestroyStream(self.raw.0)) }
        }
    }
}

/// Device memory from CUDA or HIP, or the caller's.
struct Allocation {
    address: SendPointer,
    /// Where it is freed, unless it is the caller's.
    stream: Option<Arc<Stream>>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(stream) = &self.stream {
            // SAFETY: the allocation is ours.
            unsafe { stream.release(VendorCall::Free(self.address.0)) }
        }
    }
}

fn address(memory: &DeviceMemory, offset: usize) -> Pointer {
    memory.downcast_ref::<Allocation>().expect("the queue checks who owns a buffer").address.0.wrapping_byte_add(offset)
}

/// The [`Driver`] of CUDA and of HIP.
struct NativeDriver {
    stream: Arc<Stream>,
    compiler: Rtc,
    identity: DeviceIdentity,
    profile: Profile,
}

impl Driver for NativeDriver {
    fn describe(&self) -> (&DeviceIdentity, &Profile) {
        (&self.identity, &self.profile)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<DeviceMemory>> {
        let mut address = null_mut();
        // SAFETY: the call only writes the address.
        unsafe { self.stream.call(&format!("allocate {bytes} bytes"), VendorCall::Allocate(&mut address, bytes)) }?;
        Ok(Box::new(Allocation { address: SendPointer(address), stream: Some(self.stream.clone()) }))
    }

    unsafe fn upload(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        let call = VendorCall::Upload(address(to, offset), from.as_ptr().cast(), from.len(), self.stream.raw.0);
        // SAFETY: the range is valid, and `from` is borrowed until the stream is idle.
        unsafe { self.stream.call("copy to the device", call) }.and(self.synchronize())
    }

    unsafe fn download(&self, from: &DeviceMemory, offset: usize, to: &mut [u8]) -> Result<()> {
        let call = VendorCall::Download(to.as_mut_ptr().cast(), address(from, offset), to.len(), self.stream.raw.0);
        // SAFETY: the range is valid, and `to` is borrowed until the stream is idle.
        unsafe { self.stream.call("copy from the device", call) }.and(self.synchronize())
    }

    unsafe fn zero(&self, memory: &DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        let call = VendorCall::Zero(address(memory, offset), bytes, self.stream.raw.0);
        // SAFETY: the range is valid.
        unsafe { self.stream.call("clear a buffer", call) }
    }

    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        // SAFETY: the binary was just made for this device.
        unsafe { self.load(&self.compiler.compile(source, None)?.0) }
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        let (mut module, binary) = (null_mut(), binary.to_vec());
        // SAFETY: the binary is whole, and stays with the module because HIP may read it later.
        unsafe { self.stream.call("load a kernel", VendorCall::Load(&mut module, &binary)) }?;
        Ok(Arc::new(NativeModule { raw: SendPointer(module), binary, stream: self.stream.clone() }))
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }

    fn hold_launches(&self) -> bool {
        self.stream.graphs("launch").is_ok_and(|mut graphs| graphs.hold())
    }

    fn release_launches(&self) -> Result<u64> {
        // SAFETY: the graphs are this stream's.
        unsafe { self.stream.graphs("launch")?.release(&*self.stream.runtime, self.stream.raw.0) }
    }

    fn interop(&self) -> Option<&dyn Interop> {
        Some(self)
    }
}

impl Interop for NativeDriver {
    fn stream(&self) -> Pointer {
        self.stream.raw.0
    }

    fn place(&self, memory: &DeviceMemory) -> MemoryStart {
        MemoryStart::of(address(memory, 0))
    }

    unsafe fn borrow(&self, memory: ForeignMemory, bytes: usize, _: bool) -> Result<Box<DeviceMemory>> {
        let ForeignMemory::Pointer(start) = memory else {
            bail!(Argument, "a cl_mem needs OpenCL; pass a device pointer")
        };
        let owner = |address| {
            let mut owner = -1;
            // SAFETY: the call only writes the ordinal, and takes any address.
            (unsafe { self.stream.runtime.call(VendorCall::Owner(&mut owner, address)) } == 0).then_some(owner as usize)
        };
        let host = || error!(Argument, "{start:p} is not device memory; pass host memory as a slice or a host array");
        let first = owner(start).ok_or_else(host)?;
        ensure!(first == self.identity.index, Argument, "{start:p} is memory of device {first}; use a stream of that");
        // Pools and virtual mappings hide where an allocation ends, so only the last byte can be asked about.
        let fits = owner(start.wrapping_byte_add(bytes - 1)) == Some(first);
        ensure!(fits, Argument, "the allocation at {start:p} ends before the {bytes} bytes that are needed");
        Ok(Box::new(Allocation { address: SendPointer(start), stream: None }))
    }

    unsafe fn order(&self, first: Pointer, then: Pointer) -> Result<()> {
        let mut event = null_mut();
        // SAFETY: the caller vouches for the streams, and the event is used only once it is made.
        unsafe {
            let call = |call| self.stream.call("order two streams", call);
            self.stream.call("create an event", VendorCall::CreateEvent(&mut event))?;
            let ordered =
                call(VendorCall::Record(event, plain(first))).and_then(|()| call(VendorCall::Wait(plain(then), event)));
            ordered.and(call(VendorCall::DestroyEvent(event)))
        }
    }
}

/// A compiled binary that is loaded on a CUDA or HIP device.
struct NativeModule {
    raw: SendPointer,
    binary: Vec<u8>,
    stream: Arc<Stream>,
}

impl Drop for NativeModule {
    fn drop(&mut self) {
        if let Ok(mut graphs) = self.stream.graphs("unload a kernel") {
            // SAFETY: the graphs are this stream's.
            unsafe {
                graphs.flush(&*self.stream.runtime, self.stream.raw.0);
                graphs.forget(&*self.stream.runtime, self.stream.raw.0, 0);
            }
        }
        // SAFETY: the module's kernels have kept it alive until now.
        unsafe { self.stream.release(VendorCall::Unload(self.raw.0)) }
    }
}

impl Module for NativeModule {
    fn binary(&self) -> Option<Vec<u8>> {
        Some(self.binary.clone())
    }

    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn DeviceFunction>> {
        let action = format!("find kernel {name}");
        let name = CString::new(name).map_err(|_| error!(Device, "cannot {action}"))?;
        let (mut kernel, mut threads, mut shared_bytes) = (null_mut(), 0, 0);
        // SAFETY: the module is loaded, and the kernel is queried only once it is found.
        unsafe {
            self.stream.call(&action, VendorCall::Find(&mut kernel, self.raw.0, &name))?;
            self.stream.call(&action, VendorCall::Threads(&mut threads, kernel))?;
            self.stream.call(&action, VendorCall::SharedBytes(&mut shared_bytes, kernel))?;
        }
        Ok(Box::new(NativeFunction { raw: SendPointer(kernel), module: self, threads, shared_bytes }))
    }
}

/// One kernel of a [`NativeModule`], with its limits.
struct NativeFunction {
    raw: SendPointer,
    module: Arc<NativeModule>,
    threads: c_int,
    shared_bytes: c_int,
}

impl DeviceFunction for NativeFunction {
    fn threads_per_block(&self) -> usize {
        self.threads as usize
    }

    fn shared_bytes(&self) -> usize {
        self.shared_bytes as usize
    }

    unsafe fn launch(&self, grid: [usize; 3], block: [usize; 3], args: &[Arg<'_>]) -> Result<()> {
        let args = args.iter().map(|arg| arg.encode(|memory| address(memory, 0).addr()).0).collect();
        let (stream, shape) = (&self.module.stream, [grid, block].map(|sizes| sizes.map(|size| size as u32)));
        let launch = HeldLaunch { kernel: self.raw.0, shape, args };
        // SAFETY: the graphs are this stream's, and the caller vouches for the arguments.
        unsafe { stream.graphs("launch")?.launch(&*stream.runtime, stream.raw.0, launch) }
    }
}
