//! Results, supports and materials, against published benchmarks and closed forms.

use crate::{Run, json, run, sumfact};

/// Solves, and compares each entry of each named result within a relative tolerance.
#[track_caller]
fn gives(line: &str, tolerance: f64, expected: &[(&str, &[f64])]) {
    let results = &json(&format!("solve {line}"))["results"];
    for (name, values) in expected {
        let found = results[name].as_array().cloned().unwrap_or(vec![results[name].clone()]);
        let allowed = tolerance * values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        let is_near = found
            .iter()
            .zip(*values)
            .all(|(found, value)| found.as_f64().is_some_and(|it| (it - value).abs() <= allowed));
        assert!(is_near && found.len() == values.len(), "{line}: {name} is {}, not {values:?}", results[name]);
    }
}

#[test]
fn nafems_heat_benchmarks_agree() {
    let t4 = "meshes/benchmarks/t4.msh --order 4 --diffusion 52 --dirichlet hot=100 --robin cooled=750 --probe 'E=u @ 0.6,0.2'";
    gives(t4, 1e-3, &[("E", &[18.25])]);
    let t2 = "meshes/benchmarks/bar.msh --diffusion 55.6 --dirichlet A=1000 --neumann 'B=-0.98*5.67e-8*(u^4 - 300^4)' \
              --probe 'B=u @ 0.1,0.005' --reaction in=A --integral 'out=dot(flux, n) @ B'";
    let heat = 55.6 * (1000.0 - 927.0076) / 0.1 * 0.01;
    for start in ["--initial 1000", ""] {
        gives(&format!("{t2} {start}"), 1e-5, &[("B", &[927.0076]), ("in", &[heat]), ("out", &[heat])]);
    }
}

#[test]
fn plane_stress_benchmarks_agree() {
    let le1 = "meshes/benchmarks/le1.msh --order 4 --model plane-stress --young 210e3 --poisson 0.3 --slip AB \
               --dirichlet 'CD=free, 0' --pressure BC=-10 --probe 'D=stress.yy @ 2,0' --maximum peak=stress.yy --reaction R=CD";
    gives(le1, 5e-3, &[("D", &[92.7]), ("peak", &[92.7]), ("R", &[0.0, -32.5])]);
    let cook = "meshes/benchmarks/cook.msh --order 4 --dirichlet clamp=0 --model plane-stress --young 1 --poisson 1/3 \
                --neumann 'tip=0, 1/16' --probe 'middle=u.y @ 48,52'";
    gives(cook, 1e-3, &[("middle", &[23.96])]);
}

#[test]
fn a_beam_on_pins_obeys_statics_in_any_unit() {
    let beam =
        "meshes/benchmarks/beam.msh --order 3 --model plane-stress --young 1000 --poisson 0.25 --dirichlet hinge=0";
    let forces: &[(_, &[_])] = &[("hinge", &[-2.0, 3.35]), ("roller", &[0.0, 1.65])];
    let asked = "--reaction hinge=hinge --reaction roller=roller";
    gives(&format!("{beam} --dirichlet 'roller=free, 0' --point-load '2, -5 @ 3.2,0.25' {asked}"), 1e-7, forces);
    let scaled = "--scale 1e-3 --set mm=1e-3 --pin 'roller=free, 0 @ 10*mm, 0' --point-load '2, -5 @ 3.2*mm, 0.25*mm'";
    gives(&format!("{beam} {} {}", scaled.replace("roller", "end"), asked.replace("=roller", "=end")), 1e-7, forces);
    // The hinge takes all of a load on itself, and does not move.
    let by_name = "--dirichlet 'roller=free, 0' --point-load '2, -5 @ hinge' --reaction hinge --probe 'sag=u @ hinge'";
    gives(&format!("{beam} {by_name}"), 1e-7, &[("hinge", &[-2.0, 5.0]), ("sag", &[0.0, 0.0])]);
    let info = json("info meshes/benchmarks/beam.msh");
    assert!(info["point_groups"][0]["name"] == "hinge" && !info["boundaries"].to_string().contains("hinge"), "{info}");
}

#[test]
fn a_thick_pipe_has_lames_stresses_in_both_models() {
    let sector = "meshes/benchmarks/lame-triangles.msh --order 4 --young 2e5 --poisson 0.3 --pressure bore=90 --slip lower \
                  --slip upper --probe 'axial=stress.zz @ 0.9,1.2' --maximum peak=mises";
    gives(sector, 3e-3, &[("axial", &[18.0]), ("peak", &[208.192])]);
    // A disc that is heated by x² has the stress E (1 − 3x²) / (4 (1 − ν)) around its axis, if its faces are held.
    let disc = "box:2x1 --order 3 --model axisymmetric --young 3 --poisson 0.25 --thermal-strain x^2 --slip ymin --slip ymax \
                --probe 'axis=stress.zz @ 0,0.5' --minimum rim=stress.zz --integral volume=1";
    gives(disc, 1e-7, &[("axis", &[1.0]), ("rim", &[-2.0]), ("volume", &[std::f64::consts::PI])]);
    let heat = "meshes/benchmarks/pipe-triangles.msh --model axisymmetric --order 3 --diffusion 15 --dirichlet bore=100 \
                --robin skin=40 --neumann skin=40*20 --reaction supplied=bore --integral 'lost=40*(u - 20) @ skin'";
    gives(heat, 1e-5, &[("supplied", &[624.08238]), ("lost", &[624.08238])]);
}

#[test]
fn the_tutorials_pipe_loses_its_heat() {
    let pipe = "../examples/pipe.msh --order 4 --diffusion steel=50 --diffusion wool=0.04 --dirichlet steam=130 --robin air=10";
    gives(
        &format!("{pipe} --reaction loss=steam --probe 'skin=u @ 0.1, 0'"),
        1e-4,
        &[("loss", &[42.206]), ("skin", &[6.7173])],
    );
}

#[test]
fn a_parameter_hides_a_built_in_name() {
    let line = "box:2 --set n=3 --set u=2 --set flux=5 --diffusion u --dirichlet 0 --source n --probe 'p=flux @ 0.5' --reaction r=xmin";
    gives(line, 1e-9, &[("p", &[5.0]), ("r", &[-1.5])]);
}

#[test]
fn the_plain_report_has_the_range_and_the_results() {
    let run = run("solve box:3 --diffusion 1 --source 2 --dirichlet 0 --integral mean=u");
    let has = |words: &str| run.stdout.lines().any(|line| line.split_whitespace().eq(words.split(' ')));
    assert!(has("greatest u 0.25 at (0.5)") && has("mean 0.16666667"), "{run:#?}");
}

#[test]
fn the_file_has_the_fields_of_the_physics() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, fields) in [
        ("--diffusion 1 --field 'square=u^2'", &["u 1", "flux 3", "square 1"][..]),
        ("--young 1 --poisson 0.3", &["u 3", "stress 9", "mises 1"]),
        ("--space hcurl --curl-curl 1 --mass 1", &["u 3", "curl 1"]),
    ] {
        let path = folder.path().join("u.vtu");
        Run::of(sumfact(&format!("solve box:2x2 {flags} --dirichlet 0 --json --output")).arg(&path)).json(0);
        let text = std::fs::read_to_string(path).unwrap();
        for (name, count) in fields.iter().filter_map(|field| field.split_once(' ')) {
            let width = if count == "1" { String::new() } else { format!(r#" NumberOfComponents="{count}""#) };
            assert!(text.contains(&format!(r#"Name="{name}"{width} NumberOfTuples"#)), "{flags}: no {name}");
        }
    }
}

#[test]
fn mistakes_name_the_flag_and_show_before_the_solve() {
    let heat = "--diffusion 1 --source 1 --dirichlet xmin=0 --preconditioner none --max-iterations 1";
    for (flags, words) in [
        ("--probe 'p=u @ 1.5,0.5'", "--probe p: the point (1.5, 0.5) is outside the mesh, at a distance of 5.000e-1"),
        ("--probe 'p=u @ 0.5'", "give the mesh's 2"),
        ("--probe p=u", "no point"),
        ("--integral u", "no name"),
        ("--integral a=u --maximum a=u", "two results"),
        ("--integral 'a=u @ 1'", "`region:1` or `boundary:1`"),
        ("--integral a=n.x", "only on a boundary"),
        ("--maximum a=grad(u)", "scalar"),
        ("--minimum 'a=u @ top'", "no boundary `top`"),
        ("--integral a=mises", "unknown name `mises`"),
        ("--integral a=curl(u)", "has no curl"),
        ("--reaction a=xmax", "no reaction"),
        ("--pin '0 @ 0.3,0'", "--pin: the pin at (0.3, 0.0) is not at a vertex"),
        ("--point-load 'u @ 0.3,0'", "--point-load: the point load: it reads the unknown"),
        ("--dirichlet xmax=u", "--dirichlet: the Dirichlet data: it reads the unknown"),
        ("--pressure xmax=1", "--pressure: a pressure needs"),
        ("--slip top", "--slip: the mesh has no boundary `top`"),
        ("--slip ymin", "a sliding wall needs"),
        ("--thermal-strain 1", "needs a solid"),
        ("--young 1", "--poisson"),
        ("--young 1 --poisson 0.5", "Poisson's ratio is 0.5"),
        ("--young -1 --poisson 0", "Young's modulus is -1"),
        ("--scale 0", "--scale"),
        ("--pin '5 @ 0,0.5'", "contradicts another support"),
        ("--pin '1 @ 1,1' --pin '2 @ 1,1'", "contradicts another support"),
        ("--model axisymmetric --robin xmin=5", "the axis has no area"),
        ("--model axisymmetric --mass z", "x is the radius and y the axis"),
        ("--model axisymmetric --dirichlet xmax=z", "x is the radius and y the axis"),
        ("--model axisymmetric --probe 'p=z @ 1,1'", "x is the radius and y the axis"),
        ("--probe 'p=u @ A'", "no group of points `A`"),
        ("--gravity 9.81", "--source"),
    ] {
        run(&format!("solve box:4x4 {heat} {flags}")).refused(2, words);
    }
    let walls = "solve box:4x4 --young 1 --slip xmin --slip ymin --poisson";
    run(&format!("{walls} 0.3 --dirichlet xmin=0.1,free")).refused(2, "moves a sliding wall");
    run(&format!("{walls} 0.3 --pin '0.1,0 @ 0,0.5'")).refused(2, "contradicts another support");
    run(&format!("{walls} 0.6+0.01*y")).refused(1, "-1 < nu < 0.5");
    run("solve box:2x2x2 --diffusion 1 --model axisymmetric").refused(2, "--model");
    run("solve meshes/plate-o1.msh --young 1 --poisson steel=0.3").refused(2, "no Poisson's ratio");
}

#[test]
fn newton_keeps_to_the_root_with_a_positive_conductivity() {
    gives(
        "box:8 --diffusion 0.05*u --dirichlet xmin=300 --neumann xmax=100 --probe 'T=u @ 1'",
        1e-6,
        &[("T", &[94e3_f64.sqrt()])],
    );
    let across = "solve box:1x4 --diffusion 1,u --robin ymin=1 --neumann ymin=1 --neumann ymax=1";
    let beside =
        "solve meshes/plate-triangles.msh --diffusion steel=u --diffusion foam=1000 --dirichlet left=-1 --source 0.1";
    for line in [across, beside] {
        assert!(run(line).stderr.contains("the diffusion is negative"), "{line}");
    }
    let wrong =
        run("solve box:8 --diffusion 0.05*u --dirichlet xmin=300 --dirichlet xmax=-300 --initial 300-600*x --json");
    assert_eq!(wrong.json(1)["converged"], false);
    assert!(wrong.stderr.contains("the diffusion is negative") && wrong.stderr.contains("--initial"), "{wrong:?}");
}
