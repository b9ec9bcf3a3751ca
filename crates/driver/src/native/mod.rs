//! What CUDA and HIP share. Their interfaces match call for call, so each vendor only names its functions.

mod driver;
mod graph;
mod rtc;

pub use driver::{Pointer, Status, VendorApi, VendorCall, check, driver, is_default_stream, is_legacy_stream};
pub use rtc::{CompilerReport, Resources, Rtc};

use std::ffi::CStr;

/// The kernel language in CUDA C++, which HIP accepts unchanged.
pub const PRELUDE: &str = include_str!("prelude.cuh");

/// Returns the text before the first zero.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into()
}
