//! The [`Driver`] over one in-order command queue.
//!
//! It calls opencl3's plain functions, because its owning types panic on drop when a device has failed. The runtime
//! keeps every object alive while other objects or queued commands need it, so handles can be released in any order.
#![allow(unsafe_code)]

use crate::discover::{ClDevice, OCLGRIND, POCL, found};
use crate::failed;
use crate::oclgrind::call;
use crate::profiles::PRELUDE;
use crate::usm::{Queued, Usm};
use opencl3::{command_queue as queue, context::context, device::Device, event, kernel, memory, program, types::*};
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, MutexGuard};
use sumfact_core::{Result, error, lock};
use sumfact_driver::{
    Arg, DeviceFunction, DeviceIdentity, DeviceMemory, Driver, Interop, MemoryStart, Module, Profile, compile_error,
    pick,
};

/// Opens a device by its index in [`devices`](crate::devices).
///
/// # Errors
/// `Unavailable`, naming what to install or the indices that exist.
pub fn open(index: usize) -> Result<Box<dyn Driver>> {
    let found = pick(found()?, index, "opencl")?;
    let device = found.device.id();
    let context =
        call(|| context::create_context(&[device], null(), None, null_mut())).map_err(failed("create a context"))?;
    let context = Retained(context, context::release_context);
    // SAFETY: the context was made for this device.
    let queue =
        call(|| unsafe { queue::create_command_queue(context.0, device, 0) }).map_err(failed("create a queue"))?;
    Ok(driver(found, device, context, Retained(queue, queue::release_command_queue)))
}

/// Makes the driver of an in-order queue on `device`, which is the one found or a part of it.
pub(crate) fn driver(
    found: &'static ClDevice,
    device: cl_device_id,
    context: Retained,
    queue: Retained,
) -> Box<dyn Driver> {
    let stream = Arc::new(Stream { found, device: Device::new(device), queue: Mutex::new(queue), context });
    Box::new(OpenCl { stream, profile: Profile { name: "opencl", limits: found.listed.limits, prelude: PRELUDE } })
}

/// One reference to an OpenCL object, with the function that releases it.
pub(crate) struct Retained(pub *mut c_void, pub unsafe fn(*mut c_void) -> Result<(), cl_int>);

// SAFETY: OpenCL objects belong to no thread.
unsafe impl Send for Retained {}
// SAFETY: every call is thread-safe but the setting of a kernel's arguments, which happens under the queue's lock.
unsafe impl Sync for Retained {}

impl Drop for Retained {
    fn drop(&mut self) {
        // SAFETY: this reference is ours, and is released once.
        let _ = call(|| unsafe { self.1(self.0) });
    }
}

/// An in-order OpenCL command queue, with its context and device.
pub(crate) struct Stream {
    pub found: &'static ClDevice,
    pub device: Device,
    queue: Mutex<Retained>,
    pub context: Retained,
}

impl Stream {
    pub fn lock(&self) -> MutexGuard<'_, Retained> {
        lock(&self.queue)
    }

    /// Queues a command, and lets go of its event.
    fn enqueue(&self, action: &'static str, command: impl FnOnce(cl_command_queue) -> Queued) -> Result<()> {
        let queue = self.lock();
        drop(Retained(call(|| command(queue.0)).map_err(failed(action))?, event::release_event));
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let queue = self.lock();
        call(|| queue::finish(queue.0)).map_err(failed("finish the queued work"))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A CPU runtime crashes if the process ends under its running threads.
        let _ = self.finish();
    }
}

/// The [`Driver`] of OpenCL.
pub(crate) struct OpenCl {
    pub stream: Arc<Stream>,
    profile: Profile,
}

/// Device memory under OpenCL: a `cl_mem`, or unified shared memory (USM).
pub(crate) enum Allocation {
    Buffer(Retained, MemoryStart),
    /// The caller's USM, by its address.
    Unified(Usm, usize),
}

pub(crate) fn allocation(memory: &DeviceMemory) -> &Allocation {
    memory.downcast_ref().expect("the queue checks who owns a buffer")
}

/// Returns a `cl_mem`, or null, which every call refuses, for USM.
fn buffer(memory: &DeviceMemory) -> cl_mem {
    if let Allocation::Buffer(handle, _) = allocation(memory) { handle.0 } else { null_mut() }
}

/// Returns an address in USM, with the functions that take it.
fn unified(memory: &DeviceMemory, offset: usize) -> Option<(&Usm, *mut c_void)> {
    let Allocation::Unified(usm, address) = allocation(memory) else { return None };
    Some((usm, std::ptr::with_exposed_provenance_mut(address + offset)))
}

/// Returns the bytes in an allocation.
pub(crate) fn size(allocation: &DeviceMemory) -> Result<usize> {
    let size = call(|| memory::get_mem_object_info(buffer(allocation), memory::CL_MEM_SIZE));
    size.map(usize::from).map_err(failed("query a buffer"))
}

impl OpenCl {
    /// # Safety
    /// As for [`Driver::upload`].
    pub unsafe fn write(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        // SAFETY: the range is valid, and the call blocks until `from` has been read.
        self.stream.enqueue("copy to the device", |on| unsafe {
            let (bytes, from) = (from.len(), from.as_ptr().cast_mut().cast());
            match unified(to, offset) {
                Some((usm, to)) => usm.copy(on, to, from, bytes),
                None => queue::enqueue_write_buffer(on, buffer(to), CL_TRUE, offset, bytes, from, 0, null()),
            }
        })
    }

    fn build(&self, program: Result<cl_program, cl_int>) -> Result<Arc<dyn Module>> {
        let handle = Retained(program.map_err(failed("create a program"))?, program::release_program);
        let (device, options) = (self.stream.device.id(), &self.stream.found.options);
        call(|| program::build_program(handle.0, &[device], options, None, null_mut())).map_err(|status| {
            let log = call(|| program::get_program_build_info(handle.0, device, program::CL_PROGRAM_BUILD_LOG));
            compile_error(opencl3::error_codes::ClError(status), &log.map(String::from).unwrap_or_default())
        })?;
        Ok(Arc::new(ClModule { handle, stream: self.stream.clone() }))
    }
}

impl Driver for OpenCl {
    fn describe(&self) -> (&DeviceIdentity, &Profile) {
        (&self.stream.found.listed.identity, &self.profile)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<DeviceMemory>> {
        // SAFETY: no host pointer is given.
        let made = call(|| unsafe {
            memory::create_buffer(self.stream.context.0, memory::CL_MEM_READ_WRITE, bytes, null_mut())
        });
        let handle = Retained(made.map_err(failed("allocate a buffer"))?, memory::release_mem_object);
        let place = MemoryStart { object: handle.0.addr(), offset: 0 };
        let memory = Allocation::Buffer(handle, place);
        if self.is_oclgrind() {
            // SAFETY: the memory is this driver's, and Oclgrind accepts an empty range.
            unsafe { self.write(&memory, 0, &[]) }?;
        }
        Ok(Box::new(memory))
    }

    unsafe fn upload(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { if self.is_oclgrind() { self.write_whole(to, offset, from) } else { self.write(to, offset, from) } }
    }

    unsafe fn download(&self, from: &DeviceMemory, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the range is valid, and the call blocks until `to` has been written.
        self.stream.enqueue("copy from the device", |on| unsafe {
            let (bytes, to) = (to.len(), to.as_mut_ptr().cast());
            match unified(from, offset) {
                Some((usm, from)) => usm.copy(on, to, from, bytes),
                None => queue::enqueue_read_buffer(on, buffer(from), CL_TRUE, offset, bytes, to, 0, null()),
            }
        })
    }

    unsafe fn zero(&self, memory: &DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        if self.is_oclgrind() {
            // SAFETY: the caller vouches for the range.
            return unsafe { self.write_whole(memory, offset, &vec![0; bytes]) };
        }
        // Some runtimes write one pattern at a time, so take the widest that fits.
        static ZEROS: [u8; 16] = [0; _];
        let start = unified(memory, offset).map_or(offset, |(_, address)| address.addr());
        let width = 1 << (start | bytes | ZEROS.len()).trailing_zeros();
        // SAFETY: the range is valid, and a multiple of the pattern.
        self.stream.enqueue("clear a buffer", |on| unsafe {
            let zeros = ZEROS.as_ptr().cast();
            match unified(memory, offset) {
                Some((usm, to)) => usm.fill(on, to, &ZEROS[..width], bytes),
                None => queue::enqueue_fill_buffer(on, buffer(memory), zeros, width, offset, bytes, 0, null()),
            }
        })
    }

    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        self.build(call(|| program::create_program_with_source(self.stream.context.0, &[source])))
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        let Stream { device, context, .. } = &*self.stream;
        // SAFETY: the context was made for this device, and so was the binary.
        self.build(call(|| unsafe { program::create_program_with_binary(context.0, &[device.id()], &[binary]) }))
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.finish()
    }

    fn reuses_memory(&self) -> bool {
        !self.is_oclgrind()
    }

    fn interop(&self) -> Option<&dyn Interop> {
        Some(self)
    }
}

/// A built `cl_program`.
struct ClModule {
    handle: Retained,
    stream: Arc<Stream>,
}

impl Module for ClModule {
    fn binary(&self) -> Option<Vec<u8>> {
        // PoCL has its own cache on disk, and would generate all code a second time to answer. Oclgrind's options
        // come from the environment, where the cache's key cannot see them.
        if [POCL, OCLGRIND].contains(&self.stream.found.platform.as_str()) {
            return None;
        }
        let binaries = call(|| program::get_program_info(self.handle.0, program::CL_PROGRAM_BINARIES)).ok()?;
        // A caller's context may have more devices, for which nothing was built.
        Vec::<Vec<u8>>::from(binaries).into_iter().find(|binary| !binary.is_empty())
    }

    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn DeviceFunction>> {
        let made = CString::new(name).ok().and_then(|name| call(|| kernel::create_kernel(self.handle.0, &name)).ok());
        let handle = Retained(made.ok_or_else(|| error!(Device, "cannot find kernel {name}"))?, kernel::release_kernel);
        let device = self.stream.device.id();
        let query = |what| {
            call(|| kernel::get_kernel_work_group_info(handle.0, device, what)).map_err(failed("query a kernel"))
        };
        let threads = query(kernel::CL_KERNEL_WORK_GROUP_SIZE)?.into();
        let shared_bytes = u64::from(query(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?) as usize;
        Ok(Box::new(ClFunction { handle, program: self, threads, shared_bytes }))
    }
}

/// A `cl_kernel`, with its limits.
struct ClFunction {
    handle: Retained,
    program: Arc<ClModule>,
    threads: usize,
    shared_bytes: usize,
}

impl DeviceFunction for ClFunction {
    fn threads_per_block(&self) -> usize {
        self.threads
    }

    fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    unsafe fn launch(&self, grid: [usize; 3], block: [usize; 3], args: &[Arg<'_>]) -> Result<()> {
        let (kernel, threads) = (self.handle.0, [0, 1, 2].map(|i| grid[i] * block[i]));
        // SAFETY: the caller vouches for the arguments. They are state of the kernel until it is queued, and the
        // queue's lock is held until then.
        self.program.stream.enqueue("launch", |on| unsafe {
            for (index, arg) in (0..).zip(args) {
                let mut pointer = None;
                let (value, bytes) = arg.encode(|memory| {
                    pointer = unified(memory, 0).map(|(&usm, address)| (usm, address));
                    buffer(memory).expose_provenance()
                });
                match pointer {
                    Some((usm, address)) => usm.set_argument(kernel, index, address)?,
                    None => kernel::set_kernel_arg(kernel, index, bytes, (&raw const value).cast())?,
                }
            }
            queue::enqueue_nd_range_kernel(on, kernel, 3, null(), threads.as_ptr(), block.as_ptr(), 0, null())
        })
    }
}
