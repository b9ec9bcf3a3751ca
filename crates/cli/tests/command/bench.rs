//! `sumfact bench`. Nothing here depends on how long anything takes.

use super::{Run, json, run, sumfact};
use serde_json::Value;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn every_problem_is_the_operator_that_it_claims_and_is_plotted() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bench.svg");
    let line = "bench --backend cpu --orders 6 --sizes 1e4 --seconds 0 --json --plot";
    let report = Run::of(sumfact(line).arg(&path)).json(0);
    let (rows, plot) = (report["rows"].as_array().unwrap(), std::fs::read_to_string(path).unwrap());
    assert!(rows.len() == 9 && plot.starts_with("<svg ") && plot.ends_with("</svg>\n") && !plot.contains("NaN"));

    // The integral of cos 2(x + 2y + 3z) over the cube gives those of u² and |∇u|² for u = sin(x + 2y + 3z).
    let wave = 6f64.cos() * 1f64.sin() * 2f64.sin() * 3f64.sin() / 6.0;
    let (mass, diffusion) = ((1.0 - wave) / 2.0, 7.0 * (1.0 + wave));
    let forms = [mass, 3.0 * mass, diffusion, 3.0 * diffusion, diffusion, 3.0 * diffusion, 3.0 * mass, 3.0 * mass];
    for (row, form) in rows.iter().zip(forms.into_iter().chain([diffusion])) {
        assert!((number(&row["form"]) / form - 1.0).abs() < 1e-6, "{row} against {form}");
        assert!(plot.contains(&format!(">{}: ", row["problem"].as_str().unwrap())));
        for timing in [&row["apply"], &row["cg"]] {
            let least =
                ["bytes", "flops"].map(|key| number(&timing[key]) / number(&report[format!("{key}_per_second")]));
            let reached = number(&timing["roofline_fraction"]) * number(&timing["seconds"]);
            assert!((reached / least[0].max(least[1]) - 1.0).abs() < 1e-9, "{row}");
        }
    }
}

#[test]
fn the_model_counts_what_each_assembly_stores() {
    // Order 4 on 2³ cells has 729 unknowns, and 125 nodes and 216 points in a cell.
    for (flags, bytes) in [
        ("partial", 8 * (2 * 729 + 8 * 6 * 216)),
        ("element", 8 * (2 * 729 + 8 * 125 * 126 / 2)),
        ("none --precision f32", 4 * (2 * 729 + 8 * 24)),
    ] {
        let report = json(&format!("bench --backend cpu --problems bp3 --orders 4 --sizes 700 --assembly {flags}"));
        assert_eq!(report["rows"][0]["apply"]["bytes"], bytes + 4 * 8 * 125, "{flags}");
    }
}

#[test]
fn tetrahedra_are_timed_beside_their_sparse_matrix() {
    // Order 2 on one cube has 27 unknowns. Its 6 cells have 10 each, and 4 modes in each derivative.
    let report = json("bench --backend cpu --problems tets --orders 2,11 --sizes 27 --seconds 0 --sparse");
    let (row, skipped) = (&report["rows"][0], report["skipped"][0].as_str().unwrap());
    assert_eq!([&row["cells"], &row["dofs"], &row["apply"]["flops"]], [6, 27, 6 * (2 * 2 * 12 * 10 + 4 * 15)]);
    assert!((27..=393).contains(&row["sparse"]["entries"].as_u64().unwrap()) && skipped.contains("up to order 10"));
}

#[test]
fn mistakes_are_found_before_any_timing() {
    run("bench --plot missing/bench.svg").refused(1, "--plot");
    for flags in ["--orders 0", "--orders 5-3", "--orders 23", "--sizes nan", "--sizes 1e30", "--problems bp7"] {
        run(&format!("bench {flags}")).refused(2, "invalid value");
    }
}
