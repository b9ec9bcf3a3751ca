//! Internal to sumfact: the OpenCL driver. Depend on `sumfact` instead.
//!
//! The OpenCL loader is opened at run time and finds the platforms by its own rules. Only OpenCL 1.2 is used,
//! and Intel's extension for the USM pointers that a caller brings.

mod discover;
mod driver;
mod interop;
mod oclgrind;
mod profiles;
mod usm;

pub use discover::{devices, options};
pub use driver::open;
pub use interop::adopt;
pub use profiles::{PRELUDE, PROFILES};

use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};
use sumfact_core::{Error, error};
use sumfact_driver::MEMORY_REMEDY;

/// Returns the conversion of a status from an attempt to do `action`.
fn failed<E: Into<ClError>>(action: &'static str) -> impl Fn(E) -> Error {
    move |status| match status.into() {
        status @ ClError(CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY) => {
            error!(Memory, "cannot {action}: {status}; {MEMORY_REMEDY}")
        }
        status => error!(Device, "cannot {action}: {status} ({})", status.0),
    }
}
