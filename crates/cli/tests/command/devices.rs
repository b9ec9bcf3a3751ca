//! `devices`, `kernel` and `check`.

use crate::{json, run};
use std::collections::BTreeSet;

#[test]
fn every_backend_has_a_device_or_a_reason() {
    let report = json("devices");
    let entries = [("devices", "name"), ("unavailable", "reason")].into_iter().flat_map(|(list, text)| {
        report[list].as_array().unwrap().iter().filter(move |entry| entry[text].as_str() > Some(""))
    });
    let backends: BTreeSet<_> = entries.filter_map(|entry| entry["backend"].as_str()).collect();
    assert_eq!(backends, ["cpu", "cuda", "hip", "opencl"].into(), "{report}");
}

#[test]
fn plans_fit_the_minimal_profile() {
    for (form, kernel) in [
        ("--dimension 2 --order 1 --mass 1", "specialized"),
        ("--dimension 3 --order 4 --diffusion 1+x*y", "specialized"),
        ("--dimension 3 --order 2 --space hcurl --test-space hdiv --mass 1 --precision f32", "specialized"),
        ("--dimension 1 --order 2 --diffusion 1 --kernel fallback", "fallback"),
        ("--dimension 3 --order 20 --diffusion 1", "fallback"),
        ("--shape tetrahedron --order 5 --diffusion 1", "specialized"),
        ("--shape prism --order 3 --space hcurl --curl-curl 1", "specialized"),
    ] {
        let plan = json(&format!("kernel --target minimal {form}"));
        let [x, y, z] = [0, 1, 2].map(|axis| plan["block"][axis].as_u64().unwrap());
        let fits = x * y * z <= 256 && z <= 64 && plan["shared_bytes"].as_u64().unwrap() <= 48 << 10;
        assert!(fits && plan["kernel"] == kernel && plan["reason"].is_string(), "{form}: {plan}");
    }
}

#[test]
fn the_source_is_in_the_dialect_of_the_target() {
    let source = |target| run(&format!("kernel --target {target} --dimension 3 --mass 1 --source"));
    assert!(source("sm_90").stdout.contains("__global__") && source("intel-xe").stdout.contains("__kernel"));
    source("sm_1").refused(2, "gfx942");
}

#[test]
fn a_check_runs_the_cases_that_it_is_asked_for() {
    let cases = sumfact_conformance::cases(false);
    let text = cases.iter().min_by_key(|case| case.work()).unwrap().to_string();
    let report = json(&format!("check --backend cpu --only '{text}'"));
    assert_eq!(report["passed"], cases.iter().filter(|case| case.to_string().contains(&text)).count());
    assert!(report["failed"] == 0 && report["backends"] == serde_json::json!(["cpu"]), "{report}");
    run("check --only nothing-like-this").refused(2, "--only");
    run("check --backend cuda:99").refused(1, "cuda");
}
