//! The memory behind a kernel's output, for work on a part of it.

use crate::Device;
use crate::backend::Backend;
use sumfact_core::task::Target;
use sumfact_core::{Result, error};
use sumfact_driver::{Buffer, Queue};

/// A kernel's output as bytes on the host or as a buffer on a GPU, of which a range can be read or written.
pub(crate) enum TargetMemory<'a> {
    Host(&'a mut [u8]),
    Device(&'a Queue, &'a Buffer),
}

pub(crate) fn memory<'a>(device: &'a Device, target: &'a mut Target<'_>) -> Result<TargetMemory<'a>> {
    match target {
        Target::Host(bytes) => Ok(TargetMemory::Host(bytes)),
        Target::Device(buffer) => {
            let (queue, buffer) = (device.engine().queue(), buffer.downcast_ref());
            let both =
                queue.zip(buffer).ok_or_else(|| error!(Argument, "a vector is not on {device}; make it there"))?;
            Ok(TargetMemory::Device(both.0, both.1))
        }
    }
}

/// Zeroes a buffer from a byte on.
pub fn zero_from(device: &Device, target: &mut Target<'_>, start: usize) -> Result<()> {
    match memory(device, target)? {
        TargetMemory::Host(bytes) => bytes[start..].fill(0),
        TargetMemory::Device(queue, buffer) => queue.zero(buffer, start..buffer.bytes())?,
    }
    Ok(())
}
