//! Results are the same to the last bit on any number of threads.

use crate::{Run, sumfact};
use std::process::Command;

/// Asserts that a large problem gives one report, times aside, and the same `bytes` on 1, 2 and 5 threads.
fn is_reproducible(command: impl Fn() -> Command, bytes: impl Fn() -> Vec<u8>) {
    let [one, two, five] = ["1", "2", "5"].map(|threads| {
        let mut report = Run::of(command().args(["--backend", "cpu", "--json", "--threads", threads])).json(0);
        report.as_object_mut().unwrap().retain(|key, _| !key.ends_with("seconds"));
        assert!(report["dofs"].as_u64() >= Some(100_000), "{report}");
        (report, bytes())
    });
    assert_eq!([&one.0; 2], [&two.0, &five.0]);
    assert!(one.1 == two.1 && one.1 == five.1, "the files differ");
}

#[test]
fn operators_give_the_same_numbers() {
    for form in [
        "--order 4 --diffusion 1 --mass 2 --u sin(x+y*z)",
        "--order 4 --diffusion 1+x*x --convection y,1,z --robin 1 --u sin(x+y*z) --precision f32",
        "--order 3 --space hcurl --curl-curl 1 --mass 1 --u y,z*x,sin(x)",
    ] {
        is_reproducible(|| sumfact(&format!("apply meshes/hexes.mesh --refine 3 {form}")), Vec::new);
    }
}

#[test]
fn a_solve_gives_the_same_numbers_and_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("u.vtu");
    let command = || {
        let mut solve = sumfact("solve meshes/hexes.mesh --refine 3 --order 3 --diffusion 1 --mass 300 --source x*y");
        solve.args(["--dirichlet", "z", "--tolerance", "1e-4", "--output"]).arg(&path);
        solve
    };
    is_reproducible(command, || std::fs::read(&path).unwrap());
}

#[test]
fn the_flag_sizes_the_pool() {
    assert_eq!(crate::json("devices --threads 5")["devices"][0]["limits"]["threads"], 5);
}
