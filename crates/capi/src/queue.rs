//! Devices on a queue that the caller works for us, as `sumfact_sycl.hpp` does.

mod hosted;
mod spirv;

use crate::arguments::{read_sized, required, text};
use crate::device::{handle, sumfact_device};
use crate::status::{create, sumfact_status};
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;
use sumfact::{DeviceOptions, Result};
use sumfact_core::{bail, ensure};

/// A kernel's argument.
#[repr(C)]
pub struct sumfact_argument {
    /// The value is in the first bytes.
    value: u64,
    /// How many bytes it has, or zero if it is a pointer to device memory.
    bytes: usize,
}

/// A queue of yours, as functions that take `context`. Each returns null, or else the cause of its failure, which must
/// last until the thread's next call. Any thread may call them, and several at once. Whatever they queue must run after
/// all earlier work on the queue and before all later work.
#[repr(C)]
pub struct sumfact_queue {
    size: usize,
    context: *mut c_void,
    /// Is called once, when nothing needs `context` any more, and also if no device could be made.
    release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    /// Waits for all work on the queue.
    wait: Option<unsafe extern "C" fn(context: *mut c_void) -> *const c_char>,
    /// The device's name.
    name: *const c_char,
    is_gpu: usize,
    has_f64: usize,
    compute_units: usize,
    /// The most threads in a work-group: in all, and along each axis, of which the first is the fastest.
    threads_per_block: usize,
    block: [usize; 3],
    /// The local memory of a work-group.
    shared_bytes: usize,
    largest_allocation_bytes: u64,
    memory_bytes: u64,
    /// Gives device memory, or null if there is no room.
    allocate: Option<unsafe extern "C" fn(context: *mut c_void, bytes: usize, made: *mut *mut c_void) -> *const c_char>,
    /// Frees memory that no work uses.
    deallocate: Option<unsafe extern "C" fn(context: *mut c_void, memory: *mut c_void) -> *const c_char>,
    /// Fails unless kernels can use the byte at an address.
    check: Option<unsafe extern "C" fn(context: *mut c_void, address: *const c_void) -> *const c_char>,
    /// Copies between the host and the device, and waits for that.
    copy: Option<
        unsafe extern "C" fn(context: *mut c_void, to: *mut c_void, from: *const c_void, bytes: usize) -> *const c_char,
    >,
    /// Queues the clearing of device memory.
    zero: Option<unsafe extern "C" fn(context: *mut c_void, memory: *mut c_void, bytes: usize) -> *const c_char>,
    /// Builds SPIR-V with OpenCL's options, and gives the kernel `name`, which lives until `release`, and the most
    /// threads in its work-group.
    build: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            spirv: *const u8,
            bytes: usize,
            options: *const c_char,
            name: *const c_char,
            kernel: *mut *mut c_void,
            threads: *mut usize,
        ) -> *const c_char,
    >,
    /// Queues a kernel. `grid` counts work-groups and `block` their threads, along three axes.
    launch: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            kernel: *mut c_void,
            grid: *const usize,
            block: *const usize,
            arguments: *const sumfact_argument,
            count: usize,
        ) -> *const c_char,
    >,
}

// SAFETY: the header binds the caller to functions that any thread may call.
unsafe impl Send for sumfact_queue {}
// SAFETY: as above.
unsafe impl Sync for sumfact_queue {}

/// Calls a function of a queue with its context, and turns its answer into a result.
macro_rules! call {
    ($queue:expr, $function:ident($($argument:expr),*)) => {
        crate::arguments::required($queue.0.$function, concat!("the queue's `", stringify!($function), "`"))
            .and_then(|function| crate::queue::outcome(function($queue.0.context, $($argument),*)))
    };
}
use call;

/// # Safety
/// `failure` is null or a string.
unsafe fn outcome(failure: *const c_char) -> Result<()> {
    // SAFETY: the caller vouches for the string.
    ensure!(failure.is_null(), Device, "{}", unsafe { CStr::from_ptr(failure) }.to_string_lossy());
    Ok(())
}

/// A copy of the caller's [`sumfact_queue`], whose `release` is called when this is dropped.
struct CallerQueue(sumfact_queue);

impl CallerQueue {
    /// # Safety
    /// `queue` is null or keeps the contract of its type.
    unsafe fn new(queue: *const sumfact_queue) -> Result<Arc<Self>> {
        required((!queue.is_null()).then_some(()), "the queue")?;
        // SAFETY: the struct starts with its size, and may be all zeros.
        unsafe { read_sized(queue) }.map(|queue| Arc::new(Self(queue)))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the context is alive.
        unsafe { call!(self, wait()) }
    }
}

impl Drop for CallerQueue {
    fn drop(&mut self) {
        let _ = self.wait();
        // SAFETY: this is the one release, and nothing follows it.
        let _ = self.0.release.map(|release| unsafe { release(self.0.context) });
    }
}

/// Makes a device that does all its work through the functions of your queue, with no wait between kernels. They are
/// compiled to SPIR-V by Intel's `ocloc`; without that on the PATH, the status is SUMFACT_ERROR_UNAVAILABLE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_device_from_queue(
    queue: *const sumfact_queue,
    device: Option<&mut MaybeUninit<*mut sumfact_device>>,
) -> sumfact_status {
    // SAFETY: C vouches for the queue and its name.
    let driver =
        unsafe { CallerQueue::new(queue).and_then(|queue| hosted::driver(text(queue.0.name, "the name")?, queue)) };
    create(device, || DeviceOptions::from_env().over(driver?, None).map(handle))
}

/// Makes a device that takes turns with your queue: it waits for the queue before each kernel or copy, and then for its
/// own work. Only `release` and `wait` are used. `stream` names the device and the context: for the `backend` "opencl",
/// an in-order cl_command_queue, which is retained; for "cuda" or "hip", any stream of the device's primary context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_device_beside_queue(
    queue: *const sumfact_queue,
    backend: *const c_char,
    stream: *mut c_void,
    device: Option<&mut MaybeUninit<*mut sumfact_device>>,
) -> sumfact_status {
    // SAFETY: C vouches for the queue.
    let queue = unsafe { CallerQueue::new(queue) };
    create(device, || {
        let search = sumfact_driver::LibrarySearch::from_env();
        // SAFETY: C vouches for the string and the stream. Only OpenCL's, which is retained, is used after this call.
        let own = unsafe {
            match text(backend, "the backend")? {
                "opencl" => sumfact_opencl::adopt(stream),
                "cuda" => sumfact_cuda::open(&search, sumfact_cuda::adopt(&search, stream)?.describe().0.index),
                "hip" => sumfact_hip::open(&search, sumfact_hip::adopt(&search, stream)?.describe().0.index),
                other => bail!(Argument, "there is no backend `{other}` with streams; use cuda, hip or opencl"),
            }
        }?;
        let queue = queue?;
        DeviceOptions::from_env().over(own, Some(Box::new(move || queue.wait()))).map(handle)
    })
}
