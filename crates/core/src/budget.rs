//! Refuses work that cannot fit in the host's memory, before any of it is allocated.

use crate::Result;
use std::fmt::Display;

/// Checks that `bytes` more can be allocated for `what`, and otherwise reports the estimate with the `remedy`.
pub fn ensure_memory(bytes: f64, what: impl Display, remedy: &str) -> Result<()> {
    crate::ensure!(bytes < isize::MAX as f64, Memory, "{what} needs about {bytes} bytes; {remedy}");
    Ok(())
}
