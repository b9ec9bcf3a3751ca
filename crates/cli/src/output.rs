//! The paths of files that the command writes.

use crate::{interrupt, ranks};
use std::ffi::OsStr;
use std::path::Path;
use sumfact::{Result, internal};
use sumfact_core::bail;

/// Checks that a file can be written, and that its name promises no other format than one of these `endings`.
pub fn check(path: &Path, endings: &[&str]) -> Result<()> {
    // The end of `t0.25` names no format.
    let ending = path.extension().and_then(OsStr::to_str).filter(|ending| ending.contains(char::is_alphabetic));
    if let Some(ending) = ending.filter(|ending| !endings.contains(ending)) {
        bail!(Argument, "the format `.{ending}` cannot be written; end the name in .{}", endings.join(" or ."));
    }
    ranks::ensure_no_copies()?;
    interrupt::deferred(|| internal::check_output_path(path))
}
