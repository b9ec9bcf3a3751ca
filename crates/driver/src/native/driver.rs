//! The [`Driver`] over a stream of CUDA or HIP.
#![allow(unsafe_code)]

use crate::{Arg, Driver, Function, Identity, Limits, MEMORY_REMEDY, Memory, Module, Profile};
use std::{
    ffi::{CStr, CString, c_int, c_void},
    ptr::null_mut,
    sync::Arc,
};
use sumfact_core::{Result, bail, error};

/// A vendor's handle, or an address on the device.
pub type Pointer = *mut c_void;

/// A vendor's result: zero for success.
pub type Status = c_int;

/// Both vendors' status when the device's memory runs out.
const OUT_OF_MEMORY: Status = 2;

/// A call of the vendor's library. The arguments are in the order that both vendors take them.
pub enum Call<'a> {
    /// Creates a stream that does not wait for the default stream.
    CreateStream(&'a mut Pointer),
    /// Destroys a stream.
    DestroyStream(Pointer),
    /// Waits for a stream.
    Synchronize(Pointer),
    /// Allocates so many bytes.
    Allocate(&'a mut Pointer, usize),
    /// Frees an allocation.
    Free(Pointer),
    /// Queues a copy: to the device, from the host, the bytes, the stream.
    Upload(Pointer, *const c_void, usize, Pointer),
    /// Queues a copy: to the host, from the device, the bytes, the stream.
    Download(*mut c_void, Pointer, usize, Pointer),
    /// Queues a copy: to the device, from the device, the bytes, the stream.
    Copy(Pointer, Pointer, usize, Pointer),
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
}

/// One device of CUDA or HIP.
pub trait Runtime: Send + Sync + 'static {
    /// Makes the call with this device current, and leaves the thread's own current device as it was.
    ///
    /// # Safety
    /// The arguments are valid for the vendor's function.
    unsafe fn call(&self, call: Call<'_>) -> Status;

    /// Returns the vendor's words for a status.
    fn describe(&self, status: Status) -> String;

    /// Compiles a complete source for this device.
    fn compile(&self, source: &str) -> Result<Vec<u8>>;
}

/// Turns the status of an attempt to do `action` into a result.
pub fn check(status: Status, action: &str, describe: impl FnOnce(Status) -> String) -> Result<()> {
    match status {
        0 => Ok(()),
        OUT_OF_MEMORY => bail!(Memory, "cannot {action}: {}; {MEMORY_REMEDY}", describe(status)),
        _ => bail!(Device, "cannot {action}: {} ({status})", describe(status)),
    }
}

/// Makes a driver with a new stream on the runtime's device.
pub fn driver(runtime: impl Runtime, identity: Identity, limits: Limits) -> Result<Box<dyn Driver>> {
    let mut stream = null_mut();
    // SAFETY: the call only writes the handle.
    check(unsafe { runtime.call(Call::CreateStream(&mut stream)) }, "create a stream", |s| runtime.describe(s))?;
    let profile = Profile { name: identity.backend, limits, prelude: super::PRELUDE };
    Ok(Box::new(Native {
        stream: Arc::new(Stream { runtime: Box::new(runtime), raw: Raw(stream) }),
        identity,
        profile,
    }))
}

struct Raw(Pointer);

// SAFETY: the host never reads through the pointer, and both vendors let any thread use any handle.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

struct Stream {
    runtime: Box<dyn Runtime>,
    raw: Raw,
}

impl Stream {
    /// # Safety
    /// As for [`Runtime::call`].
    unsafe fn call(&self, action: &str, call: Call<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the arguments.
        check(unsafe { self.runtime.call(call) }, action, |status| self.runtime.describe(status))
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { self.call("finish the queued work", Call::Synchronize(self.raw.0)) }
    }

    /// Releases an object after the queued work. A failure of that work stays with the device, for the next call.
    ///
    /// # Safety
    /// The object is alive, and is not used again.
    unsafe fn release(&self, call: Call<'_>) {
        let _ = self.synchronize();
        // SAFETY: neither the host nor the device uses the object any more.
        unsafe { self.runtime.call(call) };
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: everything that uses the stream has kept it alive until now.
        unsafe { self.release(Call::DestroyStream(self.raw.0)) }
    }
}

struct Allocation {
    address: Raw,
    stream: Arc<Stream>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours.
        unsafe { self.stream.release(Call::Free(self.address.0)) }
    }
}

fn address(memory: &Memory, offset: usize) -> Pointer {
    memory.downcast_ref::<Allocation>().expect("the queue checks who owns a buffer").address.0.wrapping_byte_add(offset)
}

struct Native {
    stream: Arc<Stream>,
    identity: Identity,
    profile: Profile,
}

impl Driver for Native {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        let mut address = null_mut();
        // SAFETY: the call only writes the address.
        unsafe { self.stream.call(&format!("allocate {bytes} bytes"), Call::Allocate(&mut address, bytes)) }?;
        Ok(Box::new(Allocation { address: Raw(address), stream: self.stream.clone() }))
    }

    unsafe fn upload(&self, to: &Memory, offset: usize, from: &[u8]) -> Result<()> {
        let call = Call::Upload(address(to, offset), from.as_ptr().cast(), from.len(), self.stream.raw.0);
        // SAFETY: the range is valid, and `from` is borrowed until the stream is idle.
        unsafe { self.stream.call("copy to the device", call) }.and(self.synchronize())
    }

    unsafe fn download(&self, from: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        let call = Call::Download(to.as_mut_ptr().cast(), address(from, offset), to.len(), self.stream.raw.0);
        // SAFETY: the range is valid, and `to` is borrowed until the stream is idle.
        unsafe { self.stream.call("copy from the device", call) }.and(self.synchronize())
    }

    unsafe fn copy(&self, to: (&Memory, usize), from: (&Memory, usize), bytes: usize) -> Result<()> {
        let call = Call::Copy(address(to.0, to.1), address(from.0, from.1), bytes, self.stream.raw.0);
        // SAFETY: the ranges are valid and apart.
        unsafe { self.stream.call("copy on the device", call) }
    }

    unsafe fn zero(&self, memory: &Memory, offset: usize, bytes: usize) -> Result<()> {
        // SAFETY: the range is valid.
        unsafe { self.stream.call("clear a buffer", Call::Zero(address(memory, offset), bytes, self.stream.raw.0)) }
    }

    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        let binary = self.stream.runtime.compile(source)?;
        // SAFETY: the binary was just made for this device.
        unsafe { self.load(&binary) }
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        let (mut module, binary) = (null_mut(), binary.to_vec());
        // SAFETY: the binary is whole, and stays with the module because HIP may read it later.
        unsafe { self.stream.call("load a kernel", Call::Load(&mut module, &binary)) }?;
        Ok(Arc::new(Loaded { raw: Raw(module), binary, stream: self.stream.clone() }))
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }
}

struct Loaded {
    raw: Raw,
    binary: Vec<u8>,
    stream: Arc<Stream>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the module's kernels have kept it alive until now.
        unsafe { self.stream.release(Call::Unload(self.raw.0)) }
    }
}

impl Module for Loaded {
    fn binary(&self) -> Option<Vec<u8>> {
        Some(self.binary.clone())
    }

    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn Function>> {
        let action = format!("find kernel {name}");
        let name = CString::new(name).map_err(|_| error!(Device, "cannot {action}"))?;
        let (mut kernel, mut threads, mut shared_bytes) = (null_mut(), 0, 0);
        // SAFETY: the module is loaded, and the kernel is queried only once it is found.
        unsafe {
            self.stream.call(&action, Call::Find(&mut kernel, self.raw.0, &name))?;
            self.stream.call(&action, Call::Threads(&mut threads, kernel))?;
            self.stream.call(&action, Call::SharedBytes(&mut shared_bytes, kernel))?;
        }
        Ok(Box::new(Kernel { raw: Raw(kernel), module: self, threads, shared_bytes }))
    }
}

struct Kernel {
    raw: Raw,
    module: Arc<Loaded>,
    threads: c_int,
    shared_bytes: c_int,
}

impl Function for Kernel {
    fn threads_per_block(&self) -> usize {
        self.threads as usize
    }

    fn shared_bytes(&self) -> usize {
        self.shared_bytes as usize
    }

    unsafe fn launch(&self, grid: [usize; 3], block: [usize; 3], args: &[Arg<'_>]) -> Result<()> {
        let mut values: Vec<u64> = args.iter().map(|arg| arg.encode(|memory| address(memory, 0).addr()).0).collect();
        let mut pointers: Vec<Pointer> = values.iter_mut().map(|value| (&raw mut *value).cast()).collect();
        let (stream, shape) = (&self.module.stream, [grid, block].map(|sizes| sizes.map(|size| size as u32)));
        // SAFETY: the caller vouches for the arguments, which the vendor copies before it returns.
        unsafe { stream.call("launch", Call::Launch(self.raw.0, shape, stream.raw.0, &mut pointers)) }
    }
}
