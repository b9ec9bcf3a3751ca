//! The conformance cases, cut down to what a simulator that follows every instruction can run.

use sumfact::{DeviceOptions, Result};
use sumfact_conformance::{Case, CaseOutcome, cases};

/// The most [`Case::work`] in a case.
const WORK: u64 = 25_000;

#[test]
#[ignore = "needs Oclgrind"]
fn the_small_cases_conform_under_oclgrind() -> Result<()> {
    let device = DeviceOptions::from_env().backend("opencl").open()?;
    let info = device.info();
    assert!(info.name.contains("Oclgrind"), "{device} checks for no races");
    assert_eq!([info.limits["threads_per_block"], info.limits["shared_bytes"]], [256, 48 << 10]);
    // Three cells share faces, and leave a batch of two or more partly filled.
    let small = cases(false).into_iter().map(|case| Case { cells: case.cells.min(3), ..case });
    // Cut cells take minutes here, so the dense kernel has a smaller test among the GPU backend's own.
    for case in small.filter(|case| case.cut.is_none() && case.work() <= WORK) {
        assert_eq!(case.run(&device), CaseOutcome::Passed, "{case}");
    }
    Ok(())
}
