//! The [`Driver`] over the functions of the caller's queue.

use super::{CallerQueue, call, spirv, sumfact_argument};
use crate::status::c_string;
use std::ffi::c_void;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::Arc;
use sumfact_core::{Result, bail, ensure, error};
use sumfact_driver::{
    Arg, DeviceFunction, DeviceIdentity, DeviceMemory, Driver, FAST_FLOPS_PER_CYCLE, ForeignMemory, Interop, Limits,
    MEMORY_REMEDY, MemoryStart, Module, Profile, intel_flops_per_cycle,
};

pub(super) fn driver(name: &str, queue: Arc<CallerQueue>) -> Result<Box<dyn Driver>> {
    let (table, is_gpu) = (&queue.0, queue.0.is_gpu != 0);
    let limits = Limits {
        threads_per_block: table.threads_per_block,
        block: table.block,
        f64: table.has_f64 != 0,
        largest_allocation: table.largest_allocation_bytes,
        slow_f64: is_gpu && intel_flops_per_cycle(name) < FAST_FLOPS_PER_CYCLE,
        ..Limits::usual(table.shared_bytes, table.memory_bytes, 16, table.compute_units)
    };
    let is_described = !limits.block.contains(&0) && limits.threads_per_block > 0 && limits.compute_units > 0;
    ensure!(is_described, Argument, "the queue states a limit of zero; fill in all that describes its device");
    spirv::ensure_compiler()?;
    let options = sumfact_opencl::options(is_gpu && name.contains("Intel"), &limits);
    let identity =
        DeviceIdentity { backend: "sycl", index: 0, name: name.into(), is_gpu, compiler: format!("ocloc {options}") };
    let profile = Profile { name: "opencl", limits, prelude: sumfact_opencl::PRELUDE };
    Ok(Box::new(HostedDriver { queue, identity, profile, options }))
}

/// A driver that allocates, copies and launches through the caller's functions, as for a SYCL queue.
struct HostedDriver {
    queue: Arc<CallerQueue>,
    identity: DeviceIdentity,
    profile: Profile,
    options: String,
}

/// Device memory from the caller's `allocate`, or an array of the caller's own.
struct Allocation {
    address: usize,
    /// Where it is freed, unless it is the caller's.
    queue: Option<Arc<CallerQueue>>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            let _ = queue.wait();
            // SAFETY: the memory is ours, and its work is done.
            let _ = unsafe { call!(queue, deallocate(with_exposed_provenance_mut(self.address))) };
        }
    }
}

fn address(memory: &DeviceMemory, offset: usize) -> *mut c_void {
    let allocation: &Allocation = memory.downcast_ref().expect("the queue checks who owns a buffer");
    with_exposed_provenance_mut(allocation.address + offset)
}

impl Driver for HostedDriver {
    fn describe(&self) -> (&DeviceIdentity, &Profile) {
        (&self.identity, &self.profile)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<DeviceMemory>> {
        let mut made = null_mut();
        // SAFETY: the call only writes the address.
        unsafe { call!(self.queue, allocate(bytes, &mut made)) }?;
        ensure!(!made.is_null(), Memory, "cannot allocate {bytes} bytes: out of memory; {MEMORY_REMEDY}");
        Ok(Box::new(Allocation { address: made.expose_provenance(), queue: Some(self.queue.clone()) }))
    }

    unsafe fn upload(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        // SAFETY: the range is valid, and the call waits.
        unsafe { call!(self.queue, copy(address(to, offset), from.as_ptr().cast(), from.len())) }
    }

    unsafe fn download(&self, from: &DeviceMemory, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the range is valid, and the call waits.
        unsafe { call!(self.queue, copy(to.as_mut_ptr().cast(), address(from, offset), to.len())) }
    }

    unsafe fn zero(&self, memory: &DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        // SAFETY: the range is valid.
        unsafe { call!(self.queue, zero(address(memory, offset), bytes)) }
    }

    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        // SAFETY: the binary was just made.
        unsafe { self.load(&spirv::compile(source, &self.options)?) }
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(HostedModule { queue: self.queue.clone(), spirv: binary.to_vec(), options: self.options.clone() }))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.wait()
    }

    fn interop(&self) -> Option<&dyn Interop> {
        Some(self)
    }
}

impl Interop for HostedDriver {
    fn stream(&self) -> *mut c_void {
        self.queue.0.context
    }

    fn place(&self, memory: &DeviceMemory) -> MemoryStart {
        MemoryStart::of(address(memory, 0))
    }

    unsafe fn borrow(&self, memory: ForeignMemory, bytes: usize, _: bool) -> Result<Box<DeviceMemory>> {
        let ForeignMemory::Pointer(start) = memory else {
            bail!(Argument, "a cl_mem needs an in-order queue; pass USM")
        };
        // SAFETY: the call takes any address.
        let check = |offset| unsafe { call!(self.queue, check(start.wrapping_byte_add(offset))) };
        check(0).map_err(|cause| error!(Argument, "{start:p} is {cause}; allocate it with the same queue"))?;
        let is_whole = check(bytes - 1).is_ok();
        ensure!(is_whole, Argument, "the allocation at {start:p} ends before the {bytes} bytes that are needed");
        Ok(Box::new(Allocation { address: start.expose_provenance(), queue: None }))
    }

    unsafe fn order(&self, _: *mut c_void, _: *mut c_void) -> Result<()> {
        bail!(Unavailable, "this device has no native stream; order the queues yourself")
    }
}

/// SPIR-V, which the caller's queue builds when a kernel of it is asked for.
struct HostedModule {
    queue: Arc<CallerQueue>,
    spirv: Vec<u8>,
    options: String,
}

impl Module for HostedModule {
    fn binary(&self) -> Option<Vec<u8>> {
        Some(self.spirv.clone())
    }

    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn DeviceFunction>> {
        let (options, name) = (c_string(&self.options), c_string(name));
        let (spirv, bytes, mut kernel, mut threads) = (self.spirv.as_ptr(), self.spirv.len(), null_mut(), 0);
        // SAFETY: the arguments outlive the call, which writes only its two results.
        unsafe { call!(self.queue, build(spirv, bytes, options.as_ptr(), name.as_ptr(), &mut kernel, &mut threads)) }?;
        Ok(Box::new(HostedFunction { queue: self.queue.clone(), handle: kernel.expose_provenance(), threads }))
    }
}

/// A kernel that the caller's queue has built.
struct HostedFunction {
    queue: Arc<CallerQueue>,
    handle: usize,
    threads: usize,
}

impl DeviceFunction for HostedFunction {
    fn threads_per_block(&self) -> usize {
        self.threads
    }

    /// SYCL does not tell. A kernel with too much fails to build or to launch.
    fn shared_bytes(&self) -> usize {
        0
    }

    unsafe fn launch(&self, grid: [usize; 3], block: [usize; 3], args: &[Arg<'_>]) -> Result<()> {
        let encode = |arg: &Arg<'_>| {
            let (value, bytes) = arg.encode(|memory| address(memory, 0).expose_provenance());
            sumfact_argument { value, bytes: if matches!(arg, Arg::Buffer(_)) { 0 } else { bytes } }
        };
        let (kernel, args) = (with_exposed_provenance_mut(self.handle), args.iter().map(encode).collect::<Vec<_>>());
        // SAFETY: the caller vouches for the arguments.
        unsafe { call!(self.queue, launch(kernel, grid.as_ptr(), block.as_ptr(), args.as_ptr(), args.len())) }
    }
}
