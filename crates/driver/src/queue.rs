//! The checked layer over a [`Driver`]: every range, limit and owner is verified here before a vendor sees it.
#![allow(unsafe_code)]

use crate::cache::Cache;
use crate::native::is_legacy_stream;
use crate::pool::MemoryPool;
use crate::{
    DeviceFunction, DeviceIdentity, DeviceMemory, Driver, ForeignMemory, Interop, Limits, MEMORY_REMEDY, MemoryStart,
    Profile,
};
use std::ffi::c_void;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use sumfact_core::{ErrorKind, Result, ensure, error, lock};

/// What a device has done so far. All are zero on the CPU, which has one copy of each vector and compiles nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Copies from the host to the device.
    pub uploads: u64,
    /// The bytes in those copies.
    pub uploaded_bytes: u64,
    /// Copies from the device to the host.
    pub downloads: u64,
    /// The bytes in those copies.
    pub downloaded_bytes: u64,
    /// Kernels that have been queued.
    pub kernels: u64,
    /// The calls of the driver that queued them. Under CUDA and HIP, a cycle of multigrid takes only one.
    pub launches: u64,
    /// Kernels compiled because no cache held them.
    pub compilations: u64,
    /// The bytes now allocated on the device.
    pub allocated_bytes: u64,
}

/// A queue's [`Counters`]. Its address also marks the buffers and kernels that belong to that queue.
type Ledger = Arc<Mutex<Counters>>;

/// Device memory, given up on drop unless it is borrowed. The queue orders all access, so writing needs no `&mut`.
pub struct Buffer {
    memory: Box<DeviceMemory>,
    bytes: usize,
    /// The pool that the memory goes back to, and the serial number there, unless it is borrowed.
    home: Option<(Weak<Mutex<MemoryPool>>, u64)>,
    owner: Ledger,
}

impl Buffer {
    /// Returns the size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some((pool, serial)) = &self.home else { return };
        lock(&self.owner).allocated_bytes -= self.bytes as u64;
        if let Some(pool) = pool.upgrade() {
            let freed = lock(&pool).give(*serial, std::mem::replace(&mut self.memory, Box::new(())), self.bytes);
            drop(freed);
        }
    }
}

/// A kernel's argument.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// A `GLOBAL` pointer to the start of the buffer.
    Buffer(&'a Buffer),
    /// A `u32`, or an `int` that is not negative.
    U32(u32),
    /// A `u64`.
    U64(u64),
    /// A `float`.
    F32(f32),
    /// A `double`.
    F64(f64),
}

impl Arg<'_> {
    /// Returns a word whose first bytes are the argument, and their number. `address` gives a buffer's pointer.
    pub fn encode(&self, address: impl FnOnce(&DeviceMemory) -> usize) -> (u64, usize) {
        fn word<const N: usize>(bytes: [u8; N]) -> (u64, usize) {
            (u64::from_ne_bytes(std::array::from_fn(|i| bytes.get(i).copied().unwrap_or(0))), N)
        }
        match self {
            Self::Buffer(buffer) => word(address(&*buffer.memory).to_ne_bytes()),
            Self::U32(value) => word(value.to_ne_bytes()),
            Self::U64(value) => word(value.to_ne_bytes()),
            Self::F32(value) => word(value.to_ne_bytes()),
            Self::F64(value) => word(value.to_ne_bytes()),
        }
    }
}

/// A compiled kernel; cheap to clone.
#[derive(Clone)]
pub struct DeviceKernel {
    function: Arc<dyn DeviceFunction>,
    name: Arc<str>,
    owner: Ledger,
}

impl DeviceKernel {
    /// Returns the most threads in a block of this kernel, which its registers may hold below the device's limit.
    pub fn threads_per_block(&self) -> usize {
        self.function.threads_per_block()
    }

    /// Returns the shared memory that a block uses.
    pub fn shared_bytes(&self) -> usize {
        self.function.shared_bytes()
    }
}

/// Waits for all work on a queue of the calling program.
pub type WaitForCaller = Box<dyn Fn() -> Result<()> + Send + Sync>;

/// A device with its in-order stream of work and its compiled kernels. Sizes and offsets are in bytes.
pub struct Queue {
    cache: Cache,
    pool: Arc<Mutex<MemoryPool>>,
    driver: Box<dyn Driver>,
    caller: Option<WaitForCaller>,
    ledger: Ledger,
}

impl Queue {
    /// Wraps a driver. Compiled kernels are also kept in `cache_directory`, if it can be written.
    pub fn new(driver: Box<dyn Driver>, cache_directory: Option<PathBuf>) -> Self {
        let pool = MemoryPool::new(if driver.reuses_memory() { driver.describe().1.limits.memory } else { 0 });
        let (cache, pool) = (Cache::new(cache_directory), Arc::new(pool.into()));
        Self { cache, pool, driver, caller: None, ledger: Ledger::default() }
    }

    /// Takes turns with a `caller`'s queue that has no single stream to share: each copy and each kernel first waits
    /// for that, and is finished when its call returns.
    pub fn beside(self, caller: Option<WaitForCaller>) -> Self {
        Self { caller, ..self }
    }

    /// Does `work`, which goes to the stream, in its turn.
    fn in_turn(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(wait) = &self.caller else { return work() };
        wait().and_then(|()| work()).and_then(|()| self.driver.synchronize())
    }

    /// Names the device.
    pub fn identity(&self) -> &DeviceIdentity {
        self.driver.describe().0
    }

    /// Returns the device's limits and dialect.
    pub fn profile(&self) -> &Profile {
        self.driver.describe().1
    }

    /// Returns the device's limits.
    pub fn limits(&self) -> &Limits {
        &self.profile().limits
    }

    /// Returns what the queue has done so far.
    pub fn counts(&self) -> Counters {
        *lock(&self.ledger)
    }

    /// Allocates a buffer, which may be empty. Its contents are unspecified.
    ///
    /// # Errors
    /// `Memory` if it does not fit. The check comes first because some runtimes allocate only on first use.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        let (limits, used) = (self.limits(), self.counts().allocated_bytes);
        let room = limits.largest_allocation.min(limits.memory.saturating_sub(used));
        ensure!(
            bytes as u64 <= room,
            Memory,
            "{} has room for a buffer of {room} bytes, but {bytes} are needed; {MEMORY_REMEDY}",
            self.identity()
        );
        let (serial, spare) = lock(&self.pool).take(bytes);
        let memory = match spare {
            Some(spare) if spare.is_on_default_stream => {
                // SAFETY: the default stream is always alive.
                unsafe { self.order(std::ptr::null_mut(), self.stream()?) }.map(|()| spare.memory)?
            }
            Some(spare) => spare.memory,
            None => self.named(self.fresh(bytes, limits.memory.saturating_sub(used)))?,
        };
        lock(&self.ledger).allocated_bytes += bytes as u64;
        Ok(Buffer { memory, bytes, home: Some((Arc::downgrade(&self.pool), serial)), owner: self.ledger.clone() })
    }

    /// Allocates from the vendor, and empties the pool if the `free` bytes, which include it, are too few otherwise.
    fn fresh(&self, bytes: usize, free: u64) -> Result<Box<DeviceMemory>> {
        // Vendors refuse a size of zero.
        let allocate = || self.driver.allocate(bytes.max(size_of::<f64>()));
        if bytes as u64 + lock(&self.pool).bytes() <= free {
            match allocate() {
                Err(error) if error.kind() == ErrorKind::Memory => {}
                result => return result,
            }
        }
        let freed = lock(&self.pool).clear();
        drop(freed);
        allocate()
    }

    /// Makes a buffer of the caller's memory.
    ///
    /// # Safety
    /// As for [`Interop::borrow`].
    pub unsafe fn borrow(&self, memory: ForeignMemory, bytes: usize, writable: bool) -> Result<Buffer> {
        // SAFETY: the contract is the same.
        let memory = self.named(unsafe { self.interop()?.borrow(memory, bytes, writable) })?;
        Ok(Buffer { memory, bytes, home: None, owner: self.ledger.clone() })
    }

    /// Returns where a buffer of this queue starts.
    pub fn place(&self, buffer: &Buffer) -> Option<MemoryStart> {
        self.owns(&buffer.owner).ok().and(self.driver.interop()).map(|interop| interop.place(&*buffer.memory))
    }

    /// Returns the vendor's stream or command queue.
    pub fn stream(&self) -> Result<*mut c_void> {
        self.interop().map(Interop::stream)
    }

    /// Makes later work on the stream `then` wait for the work so far on `first`.
    ///
    /// # Safety
    /// As for [`Interop::order`].
    pub unsafe fn order(&self, first: *mut c_void, then: *mut c_void) -> Result<()> {
        if first == then {
            return Ok(());
        }
        if first == self.stream()? {
            // Each thread has a default stream of its own too, which no other thread can wait for.
            lock(&self.pool).share(is_legacy_stream(then));
        }
        // SAFETY: the contract is the same.
        self.named(unsafe { self.interop()?.order(first, then) })
    }

    fn interop(&self) -> Result<&dyn Interop> {
        let absent =
            || error!(Unavailable, "{} has no streams or memory; use a device that is present", self.identity());
        self.driver.interop().ok_or_else(absent)
    }

    /// Copies `from` into the buffer at `offset`.
    pub fn upload(&self, to: &Buffer, offset: usize, from: &[u8]) -> Result<()> {
        if self.has_work(to, offset, from.len())? {
            // SAFETY: `has_work` checked the owner and the range.
            self.named(self.in_turn(|| unsafe { self.driver.upload(&*to.memory, offset, from) }))?;
            let mut counts = lock(&self.ledger);
            counts.uploads += 1;
            counts.uploaded_bytes += from.len() as u64;
        }
        Ok(())
    }

    /// Waits for earlier work, and fills `to` from the buffer at `offset`.
    pub fn download(&self, from: &Buffer, offset: usize, to: &mut [u8]) -> Result<()> {
        if self.has_work(from, offset, to.len())? {
            // SAFETY: `has_work` checked the owner and the range.
            self.named(self.in_turn(|| unsafe { self.driver.download(&*from.memory, offset, to) }))?;
            let mut counts = lock(&self.ledger);
            counts.downloads += 1;
            counts.downloaded_bytes += to.len() as u64;
        }
        Ok(())
    }

    /// Queues the clearing of `range`.
    pub fn zero(&self, buffer: &Buffer, range: Range<usize>) -> Result<()> {
        ensure!(range.start <= range.end, Argument, "the range of bytes {range:?} runs backwards");
        if self.has_work(buffer, range.start, range.len())? {
            // SAFETY: `has_work` checked the owner and the range.
            self.named(self.in_turn(|| unsafe { self.driver.zero(&*buffer.memory, range.start, range.len()) }))?;
        }
        Ok(())
    }

    /// Returns the kernel `name` of a complete source, as [`Profile::source`] gives it.
    ///
    /// A source is compiled once, however many kernels it holds. Later calls cost a hash of the source.
    ///
    /// # Errors
    /// `Device` with the compiler's log; `Limit` if the kernel needs more shared memory than the device has.
    pub fn kernel(&self, source: &str, name: &str) -> Result<DeviceKernel> {
        let count = || lock(&self.ledger).compilations += 1;
        let function = self.named(self.cache.function(&*self.driver, source, name, count))?;
        // PoCL would abort the process at the launch.
        let (bytes, limit) = (function.shared_bytes(), self.limits().shared_bytes);
        ensure!(
            bytes <= limit,
            Limit,
            "kernel {name} needs {bytes} bytes of shared memory, but {} has {limit}; use the fallback kernel",
            self.identity()
        );
        Ok(DeviceKernel { function, name: name.into(), owner: self.ledger.clone() })
    }

    /// Returns what `choose` finds by timing the kernel of a source. The cache keeps the answer for this device.
    pub fn remembered(&self, source: &str, choose: impl FnOnce() -> Result<usize>) -> Result<usize> {
        self.cache.choice(&*self.driver, source, choose)
    }

    /// Queues `grid` blocks of `block` threads. An empty grid does nothing.
    ///
    /// # Safety
    /// `block` and `args` match the kernel's declaration, and with them it stays inside its buffers.
    ///
    /// # Errors
    /// `Limit` if the grid or the block is too large. A fault in the kernel is reported by a later call.
    pub unsafe fn launch(
        &self,
        kernel: &DeviceKernel,
        grid: [usize; 3],
        block: [usize; 3],
        args: &[Arg<'_>],
    ) -> Result<()> {
        let (name, limits) = (&kernel.name, self.limits());
        self.owns(&kernel.owner)?;
        for arg in args {
            if let Arg::Buffer(buffer) = arg {
                self.owns(&buffer.owner)?;
            }
        }
        let threads = kernel.threads_per_block().min(limits.threads_per_block);
        ensure!(
            (0..3).all(|i| (1..=limits.block[i]).contains(&block[i])) && block.iter().product::<usize>() <= threads,
            Limit,
            "kernel {name} was given blocks of {block:?} threads, but {} allows {:?} and {threads} in all",
            self.identity(),
            limits.block
        );
        // HIP and OpenCL count the threads along an axis in 32 bits.
        let most = [0, 1, 2].map(|i| limits.grid[i].min(u32::MAX as usize / block[i]));
        ensure!(
            (0..3).all(|i| grid[i] <= most[i]),
            Limit,
            "kernel {name} was given a grid of {grid:?} blocks, but {} allows {most:?}; use fewer cells",
            self.identity()
        );
        if !grid.contains(&0) {
            // SAFETY: the owners and limits are checked above, and the caller vouches for the rest.
            let launched = self.in_turn(|| unsafe { kernel.function.launch(grid, block, args) });
            self.named(launched.map_err(|error| error.context(format_args!("kernel {name}"))))?;
            let mut counts = lock(&self.ledger);
            counts.kernels += 1;
            counts.launches += 1;
        }
        Ok(())
    }

    /// Runs `work`, whose launches go as a graph where the driver has them and the same launches have come before.
    ///
    /// They may reach the stream only as this returns, so `work` must put nothing there other than through the queue.
    pub fn as_graph<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        if self.caller.is_some() || !self.driver.hold_launches() {
            return work();
        }
        let done = panic::catch_unwind(AssertUnwindSafe(work));
        let saved = self.named(self.driver.release_launches());
        let done = done.unwrap_or_else(|cause| panic::resume_unwind(cause));
        lock(&self.ledger).launches -= saved?;
        done
    }

    /// Waits for all queued work, and reports its failure.
    pub fn synchronize(&self) -> Result<()> {
        self.named(self.caller.as_ref().map_or_else(|| self.driver.synchronize(), |wait| wait()))
    }

    /// Checks a range of a buffer, and says whether it holds anything.
    fn has_work(&self, buffer: &Buffer, offset: usize, bytes: usize) -> Result<bool> {
        self.owns(&buffer.owner)?;
        let inside = offset.checked_add(bytes).is_some_and(|end| end <= buffer.bytes);
        ensure!(inside, Argument, "{bytes} bytes at offset {offset} do not fit in a buffer of {}", buffer.bytes);
        Ok(bytes > 0)
    }

    fn owns(&self, owner: &Ledger) -> Result<()> {
        ensure!(
            Arc::ptr_eq(owner, &self.ledger),
            Argument,
            "{} was given data of another device; make everything from one `Device`",
            self.identity()
        );
        Ok(())
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.context(self.identity()))
    }
}
