//! The buffers of a call, as slices of numbers.

use bytemuck::Pod;
use sumfact_core::task::{Source, Target};
use sumfact_core::{Error, Result, error};

fn misfit() -> Error {
    error!(Argument, "a buffer is missing, of another device or of the wrong length; take it from the same space")
}

/// Returns a buffer that is read, after checking its length if one is given.
pub(crate) fn read<'a, T: Pod>(source: Option<&Source<'a>>, len: Option<usize>) -> Result<&'a [T]> {
    let Some(Source::Host(bytes)) = source else { return Err(misfit()) };
    let numbers: &[T] = bytemuck::try_cast_slice(bytes).map_err(|_| misfit())?;
    if len.is_none_or(|len| len == numbers.len()) { Ok(numbers) } else { Err(misfit()) }
}

/// Returns a buffer that is written, after checking its length if one is given.
pub(crate) fn write<'a, T: Pod>(target: Option<&'a mut Target<'_>>, len: Option<usize>) -> Result<&'a mut [T]> {
    let Some(Target::Host(bytes)) = target else { return Err(misfit()) };
    let numbers: &mut [T] = bytemuck::try_cast_slice_mut(bytes).map_err(|_| misfit())?;
    if len.is_none_or(|len| len == numbers.len()) { Ok(numbers) } else { Err(misfit()) }
}
