//! Results and panics, as status codes and messages.

use crate::arguments::required;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use sumfact::{ErrorKind, Result};

/// SUMFACT_OK, or the kind of failure. Later versions may add kinds.
pub type sumfact_status = i32;
/// Success.
pub const SUMFACT_OK: sumfact_status = 0;
/// A file could not be read or written.
pub const SUMFACT_ERROR_IO: sumfact_status = 1;
/// A mesh is malformed, tangled or of a kind that cannot be used.
pub const SUMFACT_ERROR_MESH: sumfact_status = 2;
/// An expression does not parse, or is not finite.
pub const SUMFACT_ERROR_EXPRESSION: sumfact_status = 3;
/// A null pointer, or a wrong length, shape, precision, device or name.
pub const SUMFACT_ERROR_ARGUMENT: sumfact_status = 4;
/// The request is above one of the stated limits.
pub const SUMFACT_ERROR_LIMIT: sumfact_status = 5;
/// The work does not fit in the memory of the host or the device.
pub const SUMFACT_ERROR_MEMORY: sumfact_status = 6;
/// The backend or device is absent, or lacks a feature.
pub const SUMFACT_ERROR_UNAVAILABLE: sumfact_status = 7;
/// The device or its compiler reported a failure.
pub const SUMFACT_ERROR_DEVICE: sumfact_status = 8;
/// The operation needs the same trial and test space.
pub const SUMFACT_ERROR_NOT_SQUARE: sumfact_status = 9;
/// A solver could not reach an answer.
pub const SUMFACT_ERROR_SOLVER: sumfact_status = 10;
/// A bug in sumfact. Free the handles that the call was given.
pub const SUMFACT_ERROR_INTERNAL: sumfact_status = 11;

thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

/// Returns the cause and the remedy of this thread's last failure. It is valid until the next, and never null.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Returns the library's version, as MAJOR.MINOR.PATCH.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

pub(crate) fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}

/// Runs the body of a function, and lets neither its error nor its panic out.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> sumfact_status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return SUMFACT_OK,
        Ok(Err(error)) => (code(error.kind()), error.to_string()),
        Err(panic) => {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
            (SUMFACT_ERROR_INTERNAL, format!("a bug in sumfact, please report it: {}", cause.unwrap_or("a panic")))
        }
    };
    // A thread that is ending has no message any more.
    let _ = MESSAGE.try_with(|last| last.replace(c_string(message)));
    status
}

/// Runs the body of a function that gives one value.
pub(crate) fn give<T>(out: Option<&mut MaybeUninit<T>>, body: impl FnOnce() -> Result<T>) -> sumfact_status {
    guard(|| {
        required(out, "the place for the result")?.write(body()?);
        Ok(())
    })
}

/// Runs the body of a function that makes a handle.
pub(crate) fn create<T>(out: Option<&mut MaybeUninit<*mut T>>, body: impl FnOnce() -> Result<T>) -> sumfact_status {
    guard(|| {
        let out = required(out, "the place for the new handle")?.write(std::ptr::null_mut());
        body().map(|handle| *out = Box::into_raw(Box::new(handle)))
    })
}

/// Frees a handle.
pub(crate) fn free<T>(handle: Option<Box<T>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(handle)));
}

fn code(kind: ErrorKind) -> sumfact_status {
    match kind {
        ErrorKind::Io => SUMFACT_ERROR_IO,
        ErrorKind::Mesh => SUMFACT_ERROR_MESH,
        ErrorKind::Expression => SUMFACT_ERROR_EXPRESSION,
        ErrorKind::Argument => SUMFACT_ERROR_ARGUMENT,
        ErrorKind::Limit => SUMFACT_ERROR_LIMIT,
        ErrorKind::Memory => SUMFACT_ERROR_MEMORY,
        ErrorKind::Unavailable => SUMFACT_ERROR_UNAVAILABLE,
        ErrorKind::Device => SUMFACT_ERROR_DEVICE,
        ErrorKind::NotSquare => SUMFACT_ERROR_NOT_SQUARE,
        ErrorKind::Solver => SUMFACT_ERROR_SOLVER,
        _ => SUMFACT_ERROR_INTERNAL,
    }
}

#[test]
fn a_panic_becomes_a_status_and_a_message_of_its_own_thread() {
    let message = || MESSAGE.with_borrow(|message| message.to_string_lossy().into_owned());
    assert_eq!(guard(|| panic!("index {}", std::hint::black_box(7))), SUMFACT_ERROR_INTERNAL);
    assert!(message().ends_with("index 7"));
    assert_eq!(std::thread::spawn(message).join().unwrap(), "");
}
