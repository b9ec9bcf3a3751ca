//! What every call into the library shares: the precision, the interpreter's lock, and errors.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use sumfact::{Error, ErrorKind};
use sumfact_core::error;

/// Evaluates `$body` with `$T` as `f32` if `$single`, and else as `f64`.
macro_rules! typed {
    ($single:expr, $T:ident => $body:expr) => {
        if $single {
            type $T = f32;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
}
pub(crate) use typed;

/// One of the library's objects, in either precision.
pub struct Erased {
    pub single: bool,
    value: Box<dyn Any + Send + Sync>,
}

impl Erased {
    pub fn new<T>(value: impl Any + Send + Sync) -> Self {
        Self { single: size_of::<T>() == 4, value: Box::new(value) }
    }

    pub fn get<V: Any>(&self) -> Outcome<&V> {
        self.value.downcast_ref().ok_or_else(mixed)
    }

    pub fn get_mut<V: Any>(&mut self) -> Outcome<&mut V> {
        self.value.downcast_mut().ok_or_else(mixed)
    }
}

fn mixed() -> Failure {
    PyTypeError::new_err("float32 and float64 objects are mixed; make all spaces of a problem with one dtype").into()
}

/// An error of the library or of Python.
pub struct Failure(PyErr);

pub type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(match error.kind() {
            ErrorKind::Io => PyOSError::new_err(error.to_string()),
            ErrorKind::Memory => PyMemoryError::new_err(error.to_string()),
            ErrorKind::Unavailable | ErrorKind::Device => PyRuntimeError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

/// Runs `work` while other Python threads go on.
pub fn released<R: Send>(py: Python<'_>, work: impl FnOnce() -> Outcome<R> + Send) -> Outcome<R> {
    py.detach(|| guarded(work))
}

/// Runs `work`, and turns a panic into an exception.
pub fn guarded<R>(work: impl FnOnce() -> Outcome<R>) -> Outcome<R> {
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
pub fn choose<C: Display + Copy>(what: &str, name: &str, choices: &[C]) -> Outcome<C> {
    choices.iter().copied().find(|choice| choice.to_string() == name).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| format!("'{choice}'")).collect();
        error!(Argument, "there is no {what} '{name}'; use one of {}", names.join(", ")).into()
    })
}
