//! Complex problems.

use crate::{json, run};

#[test]
fn an_i_anywhere_makes_the_problem_complex() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("u.vtu");
    // The skin effect: u = cosh(g x) / cosh(g), with g = 4 + 4i.
    let slab =
        "solve box:4 --order 8 --set g=4+4*i --diffusion 1 --mass g^2 --dirichlet xmax=1 --exact cosh(g*x)/cosh(g)";
    let results = "--probe 'u=u*cosh(g)*(1+2*i) @ 0' --integral loss=abs(u)^2 --reaction in=xmax";
    let report = json(&format!("{slab} {results} --output '{}'", path.display()));
    assert_eq!(report["dofs"], 33);
    let loss = (8_f64.sinh() + 8_f64.sin()) / (8_f64.cosh() + 8_f64.cos()) / 8.0;
    for (pointer, expected) in [
        ("/l2_error", 0.0),
        ("/results/u/real", 1.0),
        ("/results/u/imag", 2.0),
        ("/results/loss", loss),
        ("/results/in/imag", 32.0 * loss),
    ] {
        assert!((report.pointer(pointer).unwrap().as_f64().unwrap() - expected).abs() < 1e-7, "{pointer}: {report}");
    }
    let file = std::fs::read_to_string(path).unwrap();
    assert!(["u_real", "u_imag", "u_abs", "flux_abs"].iter().all(|name| file.contains(name)));

    let line = "solve box:2 --diffusion 1 --probe 'u=imag(u) @ 1'";
    for (data, expected) in
        [("--pin 'i @ 0'", 1.0), ("--dirichlet xmin=0 --point-load '2*i @ 1'", 2.0), ("--set i=3 --dirichlet i", 0.0)]
    {
        assert!((json(&format!("{line} {data}"))["results"]["u"].as_f64().unwrap() - expected).abs() < 1e-9, "{data}");
    }
}

#[test]
fn what_cannot_be_complex_says_so() {
    for line in [
        "evolve box:2 --diffusion 1 --capacity 1 --source i --until 1",
        "evolve box:2 --diffusion 1 --capacity i --until 1",
        "evolve box:2 --diffusion 1 --capacity 1 --initial i --until 1",
        "eigen box:4 --diffusion 1+i",
        "eigen box:4 --diffusion 1 --density 1+i",
        "apply box:2 --mass i --u 1",
        "solve box:2 --mass i --maximum top=u",
    ] {
        run(line).refused(2, "complex");
    }
}

#[test]
fn a_complex_power_of_a_negative_number_is_its_principal_value() {
    let report = json("solve box:2 --order 8 --mass 1 --source (x-3)^i --exact exp(i*log(3-x)-pi)");
    assert!(report["l2_error"].as_f64().unwrap() < 1e-9, "{report}");
}
