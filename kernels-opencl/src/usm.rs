//! Unified shared memory, which is what SYCL's pointers are. opencl3 cannot call this extension.
#![allow(unsafe_code)]

use crate::{discover::root, failed, oclgrind::call};
use opencl3::{device::Device, types::*};
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use sumfact_core::{Result, ensure};

// What can be asked about an allocation.
const BASE: cl_uint = 0x419B;
const SIZE: cl_uint = 0x419C;
const DEVICE: cl_uint = 0x419D;

type Address = *mut c_void;
type Events = *const cl_event;
/// The event of a command that was queued, or the status of its failure.
pub(crate) type Queued = Result<cl_event, cl_int>;

/// The functions of `cl_intel_unified_shared_memory` on one platform.
#[derive(Clone, Copy)]
pub(crate) struct Usm {
    query: unsafe extern "system" fn(cl_context, Address, cl_uint, usize, *mut usize, *mut usize) -> cl_int,
    argument: unsafe extern "system" fn(cl_kernel, cl_uint, Address) -> cl_int,
    copy:
        unsafe extern "system" fn(Address, cl_bool, Address, Address, usize, cl_uint, Events, *mut cl_event) -> cl_int,
    fill: unsafe extern "system" fn(Address, Address, Address, usize, usize, cl_uint, Events, *mut cl_event) -> cl_int,
}

fn status<T>(status: cl_int, value: T) -> Result<T, cl_int> {
    if status == 0 { Ok(value) } else { Err(status) }
}

impl Usm {
    /// Finds the functions, if the device has the extension.
    pub fn of(device: Device) -> Option<Self> {
        /// # Safety
        /// `F` is the function's pointer type.
        unsafe fn function<F>(platform: cl_platform_id, name: &CStr) -> Option<F> {
            let loader = cl3::load_library().as_ref().ok()?;
            let address = loader.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr())?;
            // SAFETY: the caller vouches for the type.
            (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
        }
        device.extensions().ok().filter(|all| all.contains("cl_intel_unified_shared_memory"))?;
        let platform = device.platform().ok()?;
        // SAFETY: the types are those of the extension's specification.
        unsafe {
            Some(Self {
                query: function(platform, c"clGetMemAllocInfoINTEL")?,
                argument: function(platform, c"clSetKernelArgMemPointerINTEL")?,
                copy: function(platform, c"clEnqueueMemcpyINTEL")?,
                fill: function(platform, c"clEnqueueMemFillINTEL")?,
            })
        }
    }

    /// Checks that a range lies in one allocation, which `device` can reach.
    ///
    /// # Safety
    /// The context is alive.
    pub unsafe fn check(&self, context: cl_context, device: cl_device_id, start: Address, bytes: usize) -> Result<()> {
        let query = |what| {
            let mut value = 0;
            // SAFETY: each of the answers has the size of a pointer, and is zero for an unknown address.
            let result =
                call(|| unsafe { (self.query)(context, start, what, size_of::<usize>(), &mut value, null_mut()) });
            status(result, value).map_err(failed("query a pointer"))
        };
        let (base, size, owner) = (query(BASE)?, query(SIZE)?, query(DEVICE)?);
        ensure!(
            base != 0 && (owner == 0 || root(owner as _) == root(device)),
            Argument,
            "{start:p} is not memory of this device and context; allocate it with the same queue"
        );
        let room = base + size - start.addr();
        ensure!(bytes <= room, Argument, "the allocation has {room} bytes from {start:p}, but {bytes} are needed");
        Ok(())
    }

    /// Sets a kernel's argument.
    ///
    /// # Safety
    /// As for `clSetKernelArgMemPointerINTEL`.
    pub unsafe fn set_argument(&self, kernel: cl_kernel, index: cl_uint, pointer: Address) -> Result<(), cl_int> {
        // SAFETY: the contract is the same.
        status(unsafe { (self.argument)(kernel, index, pointer) }, ())
    }

    /// Copies between any two addresses, the host's included, and waits.
    ///
    /// # Safety
    /// As for `clEnqueueMemcpyINTEL`.
    pub unsafe fn copy(&self, on: cl_command_queue, to: Address, from: Address, bytes: usize) -> Queued {
        let mut event = null_mut();
        // SAFETY: the contract is the same.
        status(unsafe { (self.copy)(on, CL_TRUE, to, from, bytes, 0, null(), &mut event) }, event)
    }

    /// Queues the filling of a range with a pattern.
    ///
    /// # Safety
    /// As for `clEnqueueMemFillINTEL`.
    pub unsafe fn fill(&self, on: cl_command_queue, to: Address, with: &[u8], bytes: usize) -> Queued {
        let mut event = null_mut();
        // SAFETY: the contract is the same.
        status(unsafe { (self.fill)(on, to, with.as_ptr() as _, with.len(), bytes, 0, null(), &mut event) }, event)
    }
}
