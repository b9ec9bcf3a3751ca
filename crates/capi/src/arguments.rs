//! Checks what C passes, and makes Rust's types of it.

use std::any::Any;
use std::ffi::{CStr, c_char};
use std::fmt::Display;
use sumfact_core::{Error, Precision, Result, Scalar, ensure, error};

pub(crate) fn required<T>(argument: Option<T>, what: &str) -> Result<T> {
    argument.ok_or_else(|| error!(Argument, "{what} is null"))
}

/// Returns what a constant of the header stands for, which is the entry at that place among `all`.
pub(crate) fn choice<T: Copy>(all: &[T], constant: impl Display + Copy + TryInto<usize>, what: &str) -> Result<T> {
    constant.try_into().ok().and_then(|place| all.get(place).copied()).ok_or_else(|| unknown(constant, what))
}

pub(crate) fn unknown(constant: impl Display, what: &str) -> Error {
    error!(Argument, "{constant} is not a {what}; use one of the constants in sumfact.h")
}

/// # Safety
/// `pointer` is null or a string that lives for `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, what: &str) -> Result<&'a str> {
    ensure!(!pointer.is_null(), Argument, "{what} is null");
    // SAFETY: the caller vouches for the string.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| error!(Argument, "{what} is not UTF-8"))
}

/// Checks what can be checked of an array, which may be null if it is empty.
pub(crate) fn array<T>(pointer: *const T, len: usize, what: &str) -> Result<*mut [T]> {
    let pointer = if len == 0 { std::ptr::dangling() } else { pointer };
    ensure!(!pointer.is_null(), Argument, "{what} is null, but its length is {len}");
    ensure!(pointer.is_aligned(), Argument, "{what} is not aligned to {} bytes", align_of::<T>());
    let is_possible = std::alloc::Layout::array::<T>(len).is_ok();
    ensure!(is_possible, Argument, "{what} cannot have {len} entries; check its length");
    Ok(std::ptr::slice_from_raw_parts_mut(pointer.cast_mut(), len))
}

/// Returns the size that a struct starts with.
///
/// # Safety
/// `pointer` is to such a struct.
pub(crate) unsafe fn stated_size<T>(pointer: *const T) -> Result<usize> {
    // SAFETY: the caller vouches for the field.
    let size = unsafe { pointer.cast::<usize>().read() };
    let is_plausible = (size_of::<usize>() + 1..4096).contains(&size) && size.is_multiple_of(align_of::<T>());
    ensure!(is_plausible, Argument, "a struct gives its size as {size}; set its field `size` to its sizeof");
    Ok(size)
}

/// Reads a struct of any version of the header. Fields that it lacks are zero, and so are all if it is null.
///
/// # Safety
/// `T` starts with its size, and may be all zeros. `pointer` is null, or valid for the size that it states.
pub(crate) unsafe fn read_sized<T>(pointer: *const T) -> Result<T> {
    // SAFETY: the caller vouches for the type and the pointer, and no more is copied than both structs hold.
    unsafe {
        let mut value: T = std::mem::zeroed();
        if !pointer.is_null() {
            let size = stated_size(pointer)?;
            let is_known = (size_of::<T>()..size).all(|at| pointer.cast::<u8>().add(at).read() == 0);
            ensure!(is_known, Unavailable, "a struct sets a field that this version lacks; install a newer libsumfact");
            pointer.cast::<u8>().copy_to((&raw mut value).cast(), size.min(size_of::<T>()));
        }
        Ok(value)
    }
}

/// Fills a struct of any version of the header, but for its size. Fields that we lack stay as they are.
///
/// # Safety
/// `T` starts with its size, and `pointer` is null or valid for the size that it states.
pub(crate) unsafe fn write_sized<T>(pointer: *mut T, value: &T) -> Result<()> {
    ensure!(!pointer.is_null(), Argument, "the place for the result is null");
    // SAFETY: the caller vouches for the pointer, and no more is copied than both structs hold.
    unsafe {
        let size = stated_size(pointer)?;
        pointer.cast::<u8>().copy_from((&raw const *value).cast(), size.min(size_of::<T>()));
        pointer.cast::<usize>().write(size);
    }
    Ok(())
}

/// A library object of `f32` or `f64` behind a C handle, with the precision that says which.
pub(crate) struct AnyPrecision {
    pub precision: Precision,
    value: Box<dyn Any>,
}

impl AnyPrecision {
    pub fn new<T: Scalar>(value: impl Any + Send) -> Self {
        Self { precision: T::PRECISION, value: Box::new(value) }
    }

    pub fn get<V: Any>(&self) -> Result<&V> {
        self.value.downcast_ref().ok_or_else(mixed)
    }

    pub fn get_mut<V: Any>(&mut self) -> Result<&mut V> {
        self.value.downcast_mut().ok_or_else(mixed)
    }
}

pub(crate) fn mixed() -> Error {
    error!(Argument, "f64 and f32 are mixed; give the spaces and the views of one call the same precision")
}
