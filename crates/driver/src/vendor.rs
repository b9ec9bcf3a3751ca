//! What a vendor implements. [`Queue`](crate::Queue) is the only caller, and upholds the contracts stated here.
#![allow(unsafe_code)]

use crate::{Arg, DeviceIdentity, Interop, Profile};
use std::{any::Any, fmt::Display, sync::Arc};
use sumfact_core::{Error, Result, error};

/// A driver's own record of an allocation. Dropping it frees the memory, once the work that uses it is done.
pub type DeviceMemory = dyn Any + Send + Sync;

/// One device, with one in-order stream of work.
///
/// In the unsafe methods that take memory, it came from this driver, and the range is inside it and not empty.
pub trait Driver: Send + Sync {
    /// Returns the device's names, and its limits and dialect.
    fn describe(&self) -> (&DeviceIdentity, &Profile);

    /// Allocates `bytes`, which is not zero.
    fn allocate(&self, bytes: usize) -> Result<Box<DeviceMemory>>;

    /// Copies from the host, and is done with `from` when it returns.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn upload(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()>;

    /// Copies to the host, after all earlier work.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn download(&self, from: &DeviceMemory, offset: usize, to: &mut [u8]) -> Result<()>;

    /// Queues the clearing of a range.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn zero(&self, memory: &DeviceMemory, offset: usize, bytes: usize) -> Result<()>;

    /// Compiles and loads a complete source. A failure carries the compiler's log.
    fn compile(&self, source: &str) -> Result<Arc<dyn Module>>;

    /// Loads a module without compiling.
    ///
    /// # Safety
    /// `binary` came from [`Module::binary`], on a driver with the same device name and compiler.
    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>>;

    /// Waits for all queued work, and reports its failure.
    fn synchronize(&self) -> Result<()>;

    /// Starts to hold this thread's launches back, so that they can go as a graph, and says whether it does. The work
    /// keeps its order.
    fn hold_launches(&self) -> bool {
        false
    }

    /// Ends that, and returns how many launches were saved, or the failure of one that was held back.
    fn release_launches(&self) -> Result<u64> {
        Ok(0)
    }

    /// Says whether a buffer may take over the memory of an earlier one. A simulator that looks for unset values
    /// would take that memory as set.
    fn reuses_memory(&self) -> bool {
        true
    }

    /// Returns the way to the vendor's handles, if there are any.
    fn interop(&self) -> Option<&dyn Interop> {
        None
    }
}

/// The kernels of one source, loaded on a device.
pub trait Module: Send + Sync {
    /// Returns what [`Driver::load`] takes, or nothing if keeping it would save no time.
    fn binary(&self) -> Option<Vec<u8>>;

    /// Finds a kernel, which keeps the module loaded.
    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn DeviceFunction>>;
}

/// One kernel.
pub trait DeviceFunction: Send + Sync {
    /// Returns the most threads in a block of this kernel, which its registers may hold below the device's limit.
    fn threads_per_block(&self) -> usize;

    /// Returns the shared memory that a block uses.
    fn shared_bytes(&self) -> usize;

    /// Queues the kernel on its driver's stream.
    ///
    /// # Safety
    /// As for [`Queue::launch`](crate::Queue::launch). Also, the buffers came from the same driver, and the sizes are
    /// within its limits and not zero.
    unsafe fn launch(&self, grid: [usize; 3], block: [usize; 3], args: &[Arg<'_>]) -> Result<()>;
}

/// What a user can do when a device's memory runs out.
pub const MEMORY_REMEDY: &str = "use fewer cells, a lower order or f32";

/// Returns the entry for device `index` of a backend, or an error that gives the indices there are.
pub fn pick<'a, T>(devices: &'a [T], index: usize, backend: &str) -> Result<&'a T> {
    let count = devices.len();
    let absent = || error!(Unavailable, "there is no device {backend}:{index}; choose an index below {count}");
    devices.get(index).ok_or_else(absent)
}

/// Reports a failed compilation, with the start of its log.
pub fn compile_error(status: impl Display, log: &str) -> Error {
    let start: Vec<_> = log.trim().lines().take(40).collect();
    error!(Device, "cannot compile a kernel: {status}\n{}", start.join("\n"))
}
