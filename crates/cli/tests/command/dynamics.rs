//! `eigen` and `evolve`.

use crate::{json, run, sumfact};
use std::f64::consts::PI;
use std::path::Path;

#[test]
fn eigen_reports_frequencies_and_writes_the_modes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("modes.vtu");
    let string = "eigen box:4 --order 5 --diffusion 8 --density 2 --dirichlet 0";
    let lowest = json(&format!("{string} --count 2 --output '{}'", path.display()));
    let near = json(&format!("{string} --count 1 --set f=2.9 --near (2*pi*f)^2"));
    for (found, expected) in
        [(&lowest["frequencies"][0], 1.0), (&lowest["frequencies"][1], 2.0), (&near["frequencies"][0], 3.0)]
    {
        assert!((found.as_f64().unwrap() - expected).abs() < 1e-5, "{lowest} {near}");
    }
    assert!(std::fs::read_to_string(path).unwrap().contains("mode_2"));
    assert_eq!(run(&format!("{string} --max-iterations 1 --json")).json(1)["converged"], false);
    run(&format!("{string} --count 20")).refused(2, "has only 19");
    run(&format!("{string} --mass u")).refused(2, "linear");
}

#[test]
fn evolve_meets_nafems_t3_and_keeps_a_history() {
    let bar = "evolve meshes/benchmarks/bar.msh --order 4 --diffusion 35 --capacity 7200*440.5 --dirichlet A=0 \
               --dirichlet B=100*sin(pi*t/40) --until 32 --probe 'C=u @ 0.08,0.005' --probe 'B=u @ 0.1,0.005'";
    for step in ["", "--step 0.25"] {
        let report = json(&format!("{bar} {step}"));
        assert!((report["results"]["C"].as_f64().unwrap() - 36.6).abs() < 0.01, "{}", report["results"]);
        let [times, ends] = ["time", "B"].map(|name| report["history"][name].as_array().unwrap());
        assert_eq!((times.len() - 1, times.last()), (report["steps"].as_u64().unwrap() as usize, Some(&32.0.into())));
        let is_right = |(t, u): (&serde_json::Value, &serde_json::Value)| {
            (u.as_f64().unwrap() - 100.0 * (PI * t.as_f64().unwrap() / 40.0).sin()).abs() < 1e-6
        };
        assert!(ends.len() == times.len() && times.iter().zip(ends).all(is_right));
    }
    run(&format!("{bar} --probe 'time=u @ 0,0'")).refused(2, "another name");
    run(&format!("{bar} --output u.vtu")).refused(2, ".pvd");
}

#[test]
fn chosen_steps_follow_pulses_in_coefficients_and_modes_that_grow() {
    for (flags, expected, tolerance) in [
        // The pulse takes u from 0.505 towards 1 / 200, at the rate 200.
        ("--capacity 1 --source 1 --mass 200*(t>.505)*(t<.515) --until 1", 0.49 + 0.5 * (-2.0_f64).exp(), 2e-3),
        ("--capacity 1-.99*(t>.505)*(t<.515) --source 1 --until 1", 1.99, 2e-3),
        ("--capacity 1 --source 1000*(t<.002)+15*(t>.502)*(t<.517) --until 1", 2.225, 2e-3),
        ("--capacity 1 --source (u-300)*(301-u) --initial 300.001 --until 1e6", 301.0, 1e-5),
        // The first step lands near the pole of the scheme.
        ("--capacity 1 --mass -1 --initial 1 --until 109.25", 109.25_f64.exp(), 5e-2),
    ] {
        let found = &json(&format!("evolve box:2 --order 1 --diffusion 1 --integral m=u {flags}"))["results"]["m"];
        assert!((found.as_f64().unwrap() / expected - 1.0).abs() < tolerance, "{flags}: {found}, not {expected}");
    }
}

/// Returns the times that a series lists, after checking that it and all its frames are whole.
fn frames(path: &Path) -> Vec<f64> {
    let whole =
        |path: &Path| Some(std::fs::read_to_string(path).unwrap()).filter(|text| text.ends_with("</VTKFile>\n"));
    let frame = |line: &str| {
        let quoted: Vec<_> = line.split('"').collect();
        assert!(whole(&path.with_file_name(quoted[3])).is_some(), "{line}");
        quoted[1].parse().unwrap()
    };
    whole(path).unwrap().lines().filter(|line| line.starts_with("<DataSet")).map(frame).collect()
}

#[test]
fn a_series_is_whole_also_after_the_command_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let [short, long] = ["short.pvd", "long.pvd"].map(|name| folder.path().join(name));
    let wave = "evolve box:4 --diffusion 1 --density 1 --initial x --step 0.25 --output";
    json(&format!("{wave} '{}' --until 1.3 --every 2", short.display()));
    assert_eq!(frames(&short), [0.0, 0.5, 1.0, 1.3]);

    let mut child = sumfact(&format!("{wave} '{}' --until 1e6", long.display())).spawn().unwrap();
    while !folder.path().join("long-000004.vtu").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(frames(&long).starts_with(&[0.0, 0.25, 0.5, 0.75]));
}
