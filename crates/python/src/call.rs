//! What every call into the library shares: the choice of f32 or f64, the GIL, and errors.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use sumfact::ErrorKind;
use sumfact_core::error;

/// Evaluates `$body` with `$T` as `f32` if `$is_f32`, and else as `f64`.
macro_rules! with_scalar {
    ($is_f32:expr, $T:ident => $body:expr) => {{
        use sumfact_core::Precision::{Double, Single};
        sumfact_core::with_scalar!(if $is_f32 { Single } else { Double }, |$T| $body)
    }};
}

/// Does what [`with_scalar`] does, inside [`without_gil`].
macro_rules! compute {
    ($py:expr, $is_f32:expr, $T:ident => $body:expr) => {
        $crate::call::without_gil($py, || $crate::call::with_scalar!($is_f32, $T => $body))
    };
}
pub(crate) use {compute, with_scalar};

/// One of the library's objects for `f32` or for `f64`, since a Python class cannot be generic.
pub struct AnyScalar {
    pub is_f32: bool,
    value: Box<dyn Any + Send + Sync>,
}

impl AnyScalar {
    pub fn new<T>(value: impl Any + Send + Sync) -> Self {
        Self { is_f32: size_of::<T>() == 4, value: Box::new(value) }
    }

    pub fn get<V: Any>(&self) -> Result<&V> {
        self.value.downcast_ref().ok_or_else(mixed_precisions)
    }

    pub fn get_mut<V: Any>(&mut self) -> Result<&mut V> {
        self.value.downcast_mut().ok_or_else(mixed_precisions)
    }
}

fn mixed_precisions() -> Error {
    PyTypeError::new_err("float32 and float64 objects are mixed; make all spaces of a problem with one dtype").into()
}

/// A Python exception, which `?` also makes from an error of the library.
pub struct Error(PyErr);

pub type Result<T> = std::result::Result<T, Error>;

impl From<sumfact::Error> for Error {
    fn from(error: sumfact::Error) -> Self {
        Self(match error.kind() {
            ErrorKind::Io => PyOSError::new_err(error.to_string()),
            ErrorKind::Memory => PyMemoryError::new_err(error.to_string()),
            ErrorKind::Unavailable | ErrorKind::Device => PyRuntimeError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

/// Runs `work` as [`guarded`] does, while other Python threads go on.
pub fn without_gil<R: Send>(py: Python<'_>, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    py.detach(|| guarded(work))
}

/// Runs `work`, and turns a panic into an exception. It refuses in the child of a fork.
pub fn guarded<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    // The child of a fork has neither the worker threads nor the GPU's context, and would wait for them for ever.
    static PROCESS: OnceLock<u32> = OnceLock::new();
    if *PROCESS.get_or_init(std::process::id) != std::process::id() {
        return Err(error!(Unavailable, "sumfact was in use before this process forked; start it with `spawn`").into());
    }
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = format!("internal error in sumfact: {}; please report it", text.unwrap_or("a panic"));
        Err(PyRuntimeError::new_err(message).into())
    })
}

/// Returns the choice that prints as `name`.
pub fn choose<C: Display + Copy>(what: &str, name: &str, choices: &[C]) -> Result<C> {
    choices.iter().copied().find(|choice| choice.to_string() == name).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| format!("'{choice}'")).collect();
        error!(Argument, "there is no {what} '{name}'; use one of {}", names.join(", ")).into()
    })
}
