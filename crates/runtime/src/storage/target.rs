//! The memory behind a kernel's output, for work on a part of it.

use crate::Device;
use crate::backend::Backend;
use sumfact_core::task::Target;
use sumfact_core::{Result, error};
use sumfact_driver::{Buffer, Queue};

pub(crate) enum Memory<'a> {
    Host(&'a mut [u8]),
    Device(&'a Queue, &'a Buffer),
}

pub(crate) fn memory<'a>(device: &'a Device, target: &'a mut Target<'_>) -> Result<Memory<'a>> {
    match target {
        Target::Host(bytes) => Ok(Memory::Host(bytes)),
        Target::Device(buffer) => {
            let (queue, buffer) = (device.engine().queue(), buffer.downcast_ref());
            let both =
                queue.zip(buffer).ok_or_else(|| error!(Argument, "a vector is not on {device}; make it there"))?;
            Ok(Memory::Device(both.0, both.1))
        }
    }
}

/// Zeroes a buffer from a byte on.
pub fn zero_from(device: &Device, target: &mut Target<'_>, start: usize) -> Result<()> {
    match memory(device, target)? {
        Memory::Host(bytes) => bytes[start..].fill(0),
        Memory::Device(queue, buffer) => queue.zero(buffer, start..buffer.bytes())?,
    }
    Ok(())
}
