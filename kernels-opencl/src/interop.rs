//! The caller's command queues, buffers and USM pointers.
#![allow(unsafe_code)]

use crate::discover::{found, root};
use crate::driver::{Allocation, OpenCl, Retained, allocation, driver};
use crate::failed;
use crate::oclgrind::call;
use opencl3::{command_queue as queue, context::context, event, memory, types::*};
use std::{ffi::c_void, ptr::null};
use sumfact_core::{Result, ensure, error};
use sumfact_driver::{DeviceMemory, Driver, ForeignMemory, Interop, MemoryStart};

/// Makes a driver that works on the caller's command queue, in its context. Both are retained.
///
/// # Safety
/// `handle` is null or a live `cl_command_queue`.
///
/// # Errors
/// `Argument` if the queue is null or out of order.
pub unsafe fn adopt(handle: *mut c_void) -> Result<Box<dyn Driver>> {
    ensure!(!handle.is_null(), Argument, "the OpenCL queue is null; pass a cl_command_queue");
    let all = found()?;
    let query = |what| call(|| queue::get_command_queue_info(handle, what)).map_err(failed("query the queue"));
    ensure!(
        u64::from(query(queue::CL_QUEUE_PROPERTIES)?) & queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
        Argument,
        "the OpenCL queue is out of order; make it without CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, or in SYCL with \
         sycl::property::queue::in_order"
    );
    let device = isize::from(query(queue::CL_QUEUE_DEVICE)?) as cl_device_id;
    let context = isize::from(query(queue::CL_QUEUE_CONTEXT)?) as cl_context;
    let found = all.iter().find(|found| found.device.id() == root(device)).ok_or_else(|| {
        error!(Unavailable, "the queue's device has no compiler, or is of another OpenCL loader; use libOpenCL.so.1")
    })?;
    // SAFETY: the queue is alive, and keeps its context alive.
    let (context, queue) = unsafe {
        (
            retained(context, context::retain_context, context::release_context)?,
            retained(handle, queue::retain_command_queue, queue::release_command_queue)?,
        )
    };
    Ok(driver(found, device, context, queue))
}

type RefCountFn = unsafe fn(*mut c_void) -> Result<(), cl_int>;

/// # Safety
/// The object is alive, and the functions are those of its type.
unsafe fn retained(object: *mut c_void, retain: RefCountFn, release: RefCountFn) -> Result<Retained> {
    // SAFETY: the caller vouches for the object.
    call(|| unsafe { retain(object) }).map_err(failed("retain an OpenCL object"))?;
    Ok(Retained(object, release))
}

impl Interop for OpenCl {
    fn stream(&self) -> *mut c_void {
        self.stream.lock().0
    }

    fn place(&self, memory: &DeviceMemory) -> MemoryStart {
        match *allocation(memory) {
            Allocation::Buffer(_, place) => place,
            Allocation::Unified(_, address) => MemoryStart { object: 0, offset: address },
        }
    }

    unsafe fn borrow(&self, memory: ForeignMemory, bytes: usize, writable: bool) -> Result<Box<DeviceMemory>> {
        let (context, device) = (self.stream.context.0, self.stream.device.id());
        let buffer = match memory {
            ForeignMemory::Object(buffer) => buffer,
            ForeignMemory::Pointer(pointer) => {
                let absent = || error!(Unavailable, "this device has no USM pointers; pass a cl_mem buffer");
                let usm = self.stream.found.usm.ok_or_else(absent)?;
                // SAFETY: the context is retained.
                unsafe { usm.check(context, device, pointer, bytes) }?;
                return Ok(Box::new(Allocation::Unified(usm, pointer.expose_provenance())));
            }
        };
        let query = |what| call(|| memory::get_mem_object_info(buffer, what)).map_err(failed("query the buffer"));
        ensure!(
            u32::from(query(memory::CL_MEM_TYPE)?) == memory::CL_MEM_OBJECT_BUFFER
                && isize::from(query(memory::CL_MEM_CONTEXT)?) as cl_context == context,
            Argument,
            "the cl_mem is not a buffer of this device's context; make the device from a queue of the buffer's context"
        );
        let size = usize::from(query(memory::CL_MEM_SIZE)?);
        ensure!(bytes <= size, Argument, "the buffer has {size} bytes, but {bytes} are needed");
        // Outputs are read too.
        let barred = memory::CL_MEM_WRITE_ONLY | if writable { memory::CL_MEM_READ_ONLY } else { 0 };
        let allowed = u64::from(query(memory::CL_MEM_FLAGS)?) & barred == 0;
        ensure!(allowed, Argument, "the buffer's flags forbid this access; make it with CL_MEM_READ_WRITE");
        let place = match isize::from(query(memory::CL_MEM_ASSOCIATED_MEMOBJECT)?) {
            0 => MemoryStart { object: buffer.addr(), offset: 0 },
            whole => MemoryStart { object: whole as usize, offset: query(memory::CL_MEM_OFFSET)?.into() },
        };
        // SAFETY: the caller vouches for the buffer.
        let handle = unsafe { retained(buffer, memory::retain_mem_object, memory::release_mem_object) }?;
        Ok(Box::new(Allocation::Buffer(handle, place)))
    }

    unsafe fn order(&self, first: *mut c_void, then: *mut c_void) -> Result<()> {
        // SAFETY: the caller vouches for the queues. A queue must be flushed before another waits for its event.
        let events = call(|| unsafe {
            let reached = queue::enqueue_marker_with_wait_list(first, 0, null())?;
            let passed = queue::flush(first).and_then(|()| queue::enqueue_barrier_with_wait_list(then, 1, &reached));
            event::release_event(reached).and(event::release_event(passed?))
        });
        events.map_err(failed("order two queues"))
    }
}
