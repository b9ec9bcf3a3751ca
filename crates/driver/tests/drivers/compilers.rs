//! The real NVRTC and hipRTC, which need no device.

use crate::*;
use sumfact_core::ErrorKind::*;
use sumfact_driver::{Profile, native::CompilerReport};

/// Holds 300 values across a barrier, in a block whose threads get at most 128 registers each.
const CROWDED: &str = "KERNEL(1024, 1, 1) void crowded(GLOBAL volatile float *y) {
    float v[300];
    UNROLL for (int i = 0; i < 300; i++) v[i] = y[THREAD_X + 1024 * i];
    BARRIER();
    UNROLL for (int i = 0; i < 300; i++) y[THREAD_X + 1024 * i] = v[299 - i];
}";

fn check(profile: Profile, report: impl Fn(&str) -> Result<CompilerReport>) -> Result<()> {
    for (f64, bytes) in [(false, 4), (true, 8)] {
        let CompilerReport { binary, log, kernels } = report(&profile.source(KERNELS, f64))?;
        assert!(binary.starts_with(b"\x7fELF"));
        assert!(kernels.keys().eq(["identities", "reverse", "tally"]), "{log}");
        let reverse = kernels["reverse"];
        assert_eq!((reverse.shared_bytes, reverse.spill_bytes, reverse.stack_bytes), (24 * bytes, 0, 0));
        assert!((1..32).contains(&reverse.registers) && kernels["tally"].shared_bytes == 0, "{log}");
    }
    let crowded = report(&profile.source(CROWDED, false))?.kernels["crowded"];
    assert!(crowded.spill_bytes.min(crowded.stack_bytes) >= 4 * (300 - 128), "{crowded:?}");
    assert_fails(report(&profile.source("DEVICE int f() { return undeclared; }", false)), Device, "undeclared");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_reports_shared_memory_and_spills() -> Result<()> {
    let new = |architecture| sumfact_cuda::Compiler::new(&LibrarySearch::from_env(), architecture);
    assert_fails(new("sm_999"), Unavailable, "cannot compile for sm_999");
    sumfact_cuda::PROFILES
        .into_iter()
        .try_for_each(|profile| check(profile, |source| new(profile.name)?.report(source)))
}

#[test]
#[ignore = "needs hipRTC"]
fn hiprtc_reports_shared_memory_and_spills() -> Result<()> {
    let new = |architecture| sumfact_hip::Compiler::new(&LibrarySearch::from_env(), architecture);
    assert_fails(new("gfx999"), Unavailable, "cannot compile for gfx999");
    sumfact_hip::PROFILES.into_iter().try_for_each(|profile| check(profile, |source| new(profile.name)?.report(source)))
}

#[test]
fn a_malformed_architecture_is_refused_before_any_search() {
    assert_fails(sumfact_cuda::Compiler::new(&LibrarySearch::default(), "ampere"), Argument, "sm_90");
    assert_fails(sumfact_hip::Compiler::new(&LibrarySearch::default(), "gfx90a:fast"), Argument, "gfx90a");
}
