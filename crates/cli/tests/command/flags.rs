//! What the flags mean, and how their misuse is reported.

use crate::{Run, json, run, sumfact};

#[track_caller]
fn assert_near(line: &str, key: &str, expected: f64) {
    let got = json(line)[key].as_f64().unwrap();
    assert!((got - expected).abs() < 1e-8, "{line}: {key} is {got}, not {expected}");
}

#[test]
fn each_term_is_its_integral() {
    for (flags, integral) in [
        ("--mass -2 --u -x --v 1", 1.0),
        ("--diffusion '2, 5; -1, 3' --u x --v y", -1.0),
        ("--convection '-3, 1' --u x --v y", -1.5),
        ("--robin 1 --u 1", 4.0),
        ("--robin xmax=2 --robin ymin=3 --mass 1 --u x", 2.0 + 1.0 + 1.0 / 3.0),
        ("--space hcurl --curl-curl 3 --u '-y, x'", 12.0),
        ("--space hdiv --div-div 5 --u 'x, y'", 20.0),
        ("--components 2 --elasticity '3, 7' --u 'x, y'", 3.0 * 4.0 + 14.0 * 2.0),
        ("--mass x>=0.25 --u 1", 0.75),
        ("--mass 1=x>=0.25 --u 1==1", 0.75),
        ("--set a=2 --set b=-a*pi --mass b --u 1", -2.0 * std::f64::consts::PI),
    ] {
        assert_near(&format!("apply box:4x3 {flags}"), "form", integral);
    }
}

#[test]
fn a_term_that_reads_u_is_applied_as_a_residual() {
    // ∫ (1 + u²) ∇u·∇v + 5 u v for u = 2x and v = 3x. The Jacobian at u would give 40.
    assert_near("apply box:4x3 --diffusion 1+u^2 --mass 5 --u 2*x --v 3*x --repeat 2", "form", 14.0 + 10.0);
    let line = "apply box:1 --order 1 --mass u --u 2";
    assert_near(line, "norm", 8.0_f64.sqrt()); // each of the two entries is ∫ 4 φ = 2
    let report = json(line);
    assert!(["transpose_norm", "trace", "assembly", "kernel"].iter().all(|key| report[key].is_null()), "{report}");
    for (flag, value) in
        [("--test-order", "2"), ("--assembly", "partial"), ("--kernel", "fallback"), ("--export-matrix", "a.mtx")]
    {
        run(&format!("{line} {flag} {value}")).refused(2, flag);
    }
}

#[test]
fn a_mixed_form_takes_its_rule_from_the_higher_order_and_has_no_trace() {
    // Three points would not integrate x⁷, and the default test order would not hold x⁶.
    for rule in ["gauss", "lobatto"] {
        let line = format!("apply box:1 --order 1 --test-order 6 --rule {rule} --mass 1 --u x --v x^6");
        assert_near(&line, "form", 1.0 / 8.0);
    }
    let report = json("apply box:1x1 --order 3 --space hcurl --test-space hdiv --mass 1 --u x,y");
    assert!(report["test_dofs"] == 24 && report["trace"].is_null(), "{report}");
    assert!(json("apply box:1 --test-space h1 --mass 1 --u x")["trace"].is_f64());
}

#[test]
fn boundary_conditions_reproduce_polynomial_solutions() {
    for flags in [
        "--diffusion 1 --convection 1,2 --source 2*x+2-2 --dirichlet x^2+y --exact x^2+y",
        "--diffusion 1 --robin xmax=3 --neumann xmax=4 --dirichlet xmin=0 --exact x",
        "--components 2 --elasticity 1,1 --dirichlet 'xmin=0, free' --dirichlet 'ymin=free, 0' --neumann xmax=8,0 \
         --exact 3*x,-y",
    ] {
        assert_near(&format!("solve box:3x2 {flags}"), "l2_error", 0.0);
    }
}

#[test]
fn a_value_with_no_name_covers_the_rest_of_the_boundary() {
    // Each value with no name is that of u = x + 1, except on the named side.
    for flags in [
        "box:3x2 --neumann xmax=1 --dirichlet x+1+9*(x>0.99)*(y>0.01)*(y<0.99)",
        "box:3 --robin 2=-0.5 --dirichlet 1",
        "box:3 --robin 2 --robin 2=0 --robin 1=2 --neumann xmax=1 --neumann xmin=1",
        "box:3 --robin xmax=-0.5 --dirichlet xmin=1 --neumann 0",
        "box:3 --robin 10 --neumann 21 --dirichlet xmin=1",
        "box:3 --components 2 --dirichlet xmin=1,free --neumann 1,0",
    ] {
        let exact = if flags.contains("free") { "x+1,0" } else { "x+1" };
        assert_near(&format!("solve {flags} --diffusion 1 --exact {exact}"), "l2_error", 0.0);
    }
}

#[test]
fn a_value_with_no_name_that_may_or_may_not_add_to_a_named_one_is_refused() {
    run("solve box:3 --diffusion 1 --robin 10 --neumann xmax=200").refused(2, "`--robin xmax=0`");
    run("solve box:3 --diffusion 1 --robin xmax=10 --neumann 200").refused(2, "`--neumann xmax=0`");
    run("solve box:2x2 --young 1 --poisson 0 --dirichlet xmin=0 --pressure 1 --neumann xmax=0,1")
        .refused(2, "--pressure xmax=0");
}

#[test]
fn the_assembly_is_followed_or_refused() {
    // (1 + u)² is linear in x.
    let nonlinear = "solve box:4 --order 6 --diffusion 1+u --dirichlet x --exact sqrt(1+3*x)-1";
    let transient = "evolve box:2 --diffusion 1 --capacity 1 --source 1 --until 1 --step 0.5 --exact t";
    for assembly in ["partial", "element", "none"] {
        let report = json(&format!("{nonlinear} --assembly {assembly}"));
        assert!(report["assembly"] == assembly && report["l2_error"].as_f64().unwrap() < 1e-6, "{report}");
        assert_near(&format!("{transient} --assembly {assembly}"), "l2_error", 0.0);
    }
    for line in [nonlinear, transient] {
        run(&format!("{line} --assembly sparse")).refused(2, "use partial assembly");
        run(&format!("{line} --kernel fallback")).refused(2, "--kernel");
    }
}

#[test]
fn data_that_dirichlet_values_would_override_is_refused() {
    run("solve box:3x2 --diffusion 1 --dirichlet 0 --neumann 5").refused(2, "--neumann: the value with no name");
    run("solve box:3 --diffusion 1 --dirichlet xmin=0 --dirichlet xmax=0 --neumann 5")
        .refused(2, "--neumann: the value with");
    run("solve box:3 --diffusion 1 --robin xmin=1 --robin xmax=1 --dirichlet 0")
        .refused(2, "--dirichlet: the value with");
    run("solve box:3x2 --diffusion 1 --dirichlet xmax=0 --robin 2=5").refused(2, "--robin: the value on `2`");
    run("solve box:3x2 --diffusion 1 --robin 1 --dirichlet 0 --neumann top=5").refused(2, "--neumann: the mesh has no");
}

#[test]
fn the_shipped_heat_sink_takes_the_temperature_of_its_surroundings() {
    // The flux out of each boundary is c (u − 2).
    let line = "solve ../examples/heat_sink.msh --diffusion copper=390 --diffusion aluminium=200 --robin air=90 \
                --robin chip=10 --neumann air=180 --neumann chip=20 --exact 2";
    assert_near(line, "l2_error", 0.0);
}

#[test]
fn wrong_usage_has_status_2_and_names_the_flag() {
    for (line, words) in [
        ("", "Usage"),
        ("apply box:2 --u x", "--mass"),
        ("apply box:2 --mass 1", "--u"),
        ("apply box:2 --mass 1 --u x --space h2", "hcurl"),
        ("apply box:2 --mass 1 --u x --repeat 0", "--repeat"),
        ("apply box:2 --mass 1 --u x --threads 0", "--threads"),
        ("apply box:2 --mass 1 --u x --set x=1", "--set"),
        ("apply box:2 --mass 1 --u x --set 2", "--set"),
        ("apply box:2 --mass 1 --u x --set a=1/0", "--set"),
        ("apply box:2 --mass 1 --u sin(x", "--u: expected `)`"),
        ("apply box:2 --mass =1 --u x", "--mass"),
        ("apply box:2 --mass 1 --mass 2 --u x", "--mass"),
        ("apply box:2 --mass 1 --diffusion granite=1 --u x", "--diffusion: the mesh has no region `granite`"),
        ("apply box:2x2 --mass 1 --curl-curl 1 --u x", "--curl-curl"),
        ("apply box:2x2 --mass 1 --u x --v x,y", "--v"),
        ("solve box:2 --mass 1 --dirichlet top=0", "--dirichlet"),
        ("solve ../examples/heat_sink.msh --diffusion copper=1 --robin 1", "no term is given in region `aluminium`"),
        ("solve box:2 --mass 1 --tolerance -1", "--tolerance"),
        ("solve box:2 --mass 1 --tolerance nan", "--tolerance"),
        ("info box:2x", "box:8x8x8"),
        ("info box:0", "box:0"),
        ("info box:1x1x1x1", "box:1x1x1x1"),
    ] {
        run(line).refused(2, words);
    }
}

#[test]
fn failed_work_has_status_1_and_no_report() {
    run("info absent.msh --json").refused(1, "absent.msh");
    run("apply box:2 --mass 1 --u x --backend cuda:99 --json").refused(1, "cuda");
    run("apply box:2 --mass 1 --diffusion log(-x) --u x --json").refused(1, "--diffusion");
    run("apply box:2 --mass 1e300 --u 1e300*x --json").refused(1, "overflow");
    run("apply box:2 --mass log(u) --u -1 --json").refused(1, "undefined");
}

#[test]
fn the_backend_flag_overrides_the_environment() {
    let with =
        |flags| Run::of(sumfact(&format!("apply box:2 --mass 1 --u x {flags}")).env("SUMFACT_BACKEND", "hip:99"));
    with("").refused(1, "hip");
    assert_eq!(with("--backend cpu --json").json(0)["backend"], "cpu");
}

#[test]
fn no_convergence_prints_the_report_and_writes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut solve = sumfact(
        "solve box:9x9 --diffusion 1 --source 1 --dirichlet 0 --preconditioner jacobi --max-iterations 2 --json --output",
    );
    let run = Run::of(solve.arg(folder.path().join("u.vtu")));
    let report = run.json(1);
    assert!(report["converged"] == false && report["iterations"] == 2 && run.stderr.contains("error: "), "{run:#?}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_exported_matrix_has_a_row_for_each_test_function() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mtx");
    let mut apply =
        sumfact("apply box:1 --order 1 --test-space l2 --test-order 0 --convection 3 --u x --json --export-matrix");
    Run::of(apply.arg(&path)).json(0);
    let text = std::fs::read_to_string(path).unwrap();
    let numbers = text.strip_prefix("%%MatrixMarket matrix coordinate real general\n").unwrap().split_whitespace();
    let numbers: Vec<f64> = numbers.map(|word| word.parse().unwrap()).collect();
    // ∫ 3 u′ is −3 for u = 1 − x, and 3 for u = x.
    let expected = [1.0, 2.0, 2.0, 1.0, 1.0, -3.0, 1.0, 2.0, 3.0];
    assert!(numbers.len() == 9 && numbers.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-14), "{text}");
}

#[test]
fn a_flag_that_is_easily_mistaken_gets_a_notice() {
    for (line, words) in [
        ("solve box:2 --diffusion 1 --robin 2+u --source 1", "c(u) times u"),
        ("eigen box:4 --diffusion 1 --mass 2 --count 1", "--density"),
        ("evolve box:2 --diffusion 1 --density 1 --capacity 1 --until 1 --step 1", "damped wave"),
    ] {
        let run = run(line);
        assert!(run.status == Some(0) && run.stderr.contains(words), "{run:#?}");
    }
}

#[test]
fn notices_stay_out_of_the_json() {
    let run = run("info meshes/plate-clockwise.msh --json");
    assert!(run.json(0)["dimension"] == 2 && run.stderr.starts_with("note: "), "{run:#?}");
}

#[test]
fn a_name_from_a_mesh_cannot_steer_the_terminal() {
    let (name, file) = ("a\u{1b}[2J\u{9b}é", tempfile::NamedTempFile::new().unwrap());
    let mesh = std::fs::read_to_string(format!("{}/meshes/plate-o1.msh", crate::TESTS)).unwrap();
    std::fs::write(&file, mesh.replace("steel", name)).unwrap();
    let runs =
        ["info", "info --json", "apply --mass granite=1 --u x"].map(|line| Run::of(sumfact(line).arg(file.path())));
    for text in runs.iter().map(|run| run.stdout.clone() + &run.stderr) {
        assert!(text.contains("[2J") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
}

#[test]
fn the_help_fits_a_terminal_and_the_short_one_leaves_out_advanced_flags() {
    for subcommand in ["", "info", "solve", "eigen", "evolve", "apply", "bench", "devices", "check", "kernel"] {
        let [short, long] = ["-h", "--help"].map(|flag| run(&format!("{subcommand} {flag}")).stdout);
        assert!(long.contains("--threads") && !short.contains("--threads"), "{short}");
        assert!(short.contains("--json") && short.contains(&format!("Example:\n  sumfact {subcommand}")), "{short}");
        assert!(long.lines().all(|line| line.chars().count() <= 120), "{long}");
    }
}
