//! Ctrl-C ends the command at once, unless a file is being written.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use sumfact::Result;
use sumfact_core::error;

static MAY_STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
/// The exit status that a signal has asked for, or 0.
static PENDING: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Makes an interrupt or a request to terminate exit with the shell's status for it, 128 plus its number.
pub fn install() -> Result<()> {
    let handle = |signal: i32| {
        flag::register_usize(signal, PENDING.clone(), 128 + signal as usize)?;
        flag::register_conditional_shutdown(signal, 128 + signal, MAY_STOP.clone()).map(drop)
    };
    [SIGINT, SIGTERM].into_iter().try_for_each(handle).map_err(|cause| error!(Io, "cannot handle Ctrl-C: {cause}"))
}

/// Runs `work` to its end before an interrupt takes effect, so that it leaves no temporary file behind.
pub fn deferred<R>(work: impl FnOnce() -> R) -> R {
    MAY_STOP.store(false, SeqCst);
    let result = work();
    MAY_STOP.store(true, SeqCst);
    match PENDING.load(SeqCst) {
        0 => result,
        status => signal_hook::low_level::exit(status as i32),
    }
}
