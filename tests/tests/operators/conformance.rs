//! Agreement with dense quadrature.

use sumfact::{Assembly, Result};
use sumfact_conformance::{Case, CaseOutcome, KernelRequest, Precision, cases, listed_sizes};
use sumfact_tests::device;

fn assert_all_pass(cases: impl IntoIterator<Item = Case>) {
    let outcomes: Vec<_> = cases.into_iter().map(|case| (case, case.run(device()))).collect();
    let failures = outcomes.iter().filter_map(|(case, outcome)| match outcome {
        CaseOutcome::Failed(why) => Some(format!("{case} (seed {}): {why}\n", case.seed)),
        _ => None,
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "on {}:\n{failures}", device());
    assert!(outcomes.iter().any(|pair| pair.1 == CaseOutcome::Passed));
}

#[test]
fn the_cover_agrees_with_the_reference() {
    assert_all_pass(cases(false));
}

#[test]
fn random_cases_agree_with_the_reference() {
    // Other backends compile several kernels for each case.
    let count = if device().info().backend == "cpu" { 300 } else { 10 };
    assert_all_pass((0..count).map(|seed| Case::random(seed, 3, 20)));
}

#[test]
fn the_listed_sizes_get_a_specialized_kernel_unless_the_fallback_is_forced() -> Result<()> {
    let listed = |case: &Case| listed_sizes(case.dimension).contains(&(case.order + 1, case.quadrature.points()));
    let runs = |case: &Case| {
        case.assembly != Assembly::Element && (device().info().f64 || case.precision == Precision::Single)
    };
    for case in cases(false).into_iter().filter(listed).filter(runs) {
        let kernel = case.kernel_on(device())?;
        // A processor without a vector unit has only the fallback.
        let has_sizes = !device().info().name.ends_with("portable");
        assert_eq!(kernel.specialized, has_sizes && case.kernel == KernelRequest::Chosen, "{case}: {}", kernel.reason);
    }
    Ok(())
}
