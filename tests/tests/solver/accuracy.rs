//! Problems in which a small residual is no small error.

use crate::{Problem, on};
use sumfact::{Assembly, Family, Mesh, Operator, Outcome, Preconditioner, Result, Scalar, Solver, Space, Term};
use sumfact_tests::{cube, device, f, space};

/// Two conductors in strips: one on the end at x = 0, and one that floats half-way down the potential.
fn strips<T: Scalar>(space: &Space<T>, contrast: f64, assembly: Assembly) -> Result<Problem<'_, T>> {
    let k = f(&format!("1 + {contrast}*((x < 0.25) + (abs(x - 0.625) < 0.125))"));
    let a = Operator::builder(space, [Term::diffusion(k)]).assembly(assembly).build()?;
    Ok(Problem { space, a, b: space.zeros(), dirichlet: Some(on(&[("xmin", "1"), ("xmax", "0")])) })
}

const POTENTIAL: &str = "min(1, max(min(0.5, 2 - 2*x), 1.5 - 2*x))";

#[test]
fn a_conductor_that_floats_in_an_insulator_gets_its_potential() -> Result<()> {
    let space = space(&Mesh::unit_box([40, 32])?, Family::H1, 2)?;
    for (preconditioner, most) in [(Preconditioner::Auto, 60), (Preconditioner::Jacobi, 10_000)] {
        for assembly in [Assembly::Partial, Assembly::Element] {
            let (report, u) = strips(&space, 6e11, assembly)?.solve(preconditioner)?;
            let error = space.l2_error(&u, f(POTENTIAL))?;
            assert!(error < 1e-7 && report.iterations() <= most, "{assembly}: off by {error:e} after {report}");
        }
    }
    Ok(())
}

#[test]
fn f32_holds_a_moderate_contrast_and_refuses_a_high_one() -> Result<()> {
    let space = Space::<f32>::h1(device(), &Mesh::unit_box([16, 16])?, 2)?;
    let (_, u) = strips(&space, 1e4, Assembly::Auto)?.solve(Preconditioner::Auto)?;
    assert!(space.l2_error(&u, f(POTENTIAL))? < 2e-4);
    let problem = strips(&space, 1e12, Assembly::Auto)?;
    let report = problem.builder(Preconditioner::Auto)?.build()?.attempt(&problem.b, &mut space.zeros())?;
    assert!(report.outcome() == Outcome::Uncertain && report.to_string().contains("use f64"), "{report}");
    Ok(())
}

/// One, but for two weak layers, each half as wide as a cell of a box with 8 along x.
const LAYERS: &str = "(1e-12 + (abs(x - 0.28125) > 1/32)*(abs(x - 0.71875) > 1/32))";

#[test]
fn a_layer_thinner_than_the_cells_hides_no_error() -> Result<()> {
    let mesh = Mesh::unit_box([8, 2])?;
    let (h1, l2) = (space(&mesh, Family::H1, 3)?, space(&mesh, Family::L2, 2)?);
    let held = Problem::new(&h1, [Term::diffusion(f(LAYERS))], "0")?.dirichlet(on(&[("xmin", "1")]));
    let projection = Problem::new(&l2, [Term::mass(f(LAYERS))], &format!("{LAYERS}*x"))?;
    for (problem, exact) in [(&held, "1"), (&projection, "x")] {
        for preconditioner in [Preconditioner::Auto, Preconditioner::Multigrid] {
            // The projection's answer rests on digits that its load does not have.
            match problem.solve(preconditioner) {
                Ok((report, u)) => assert!(problem.space.l2_error(&u, f(exact))? < 1e-6, "{exact}: {report}"),
                Err(error) => assert!(exact == "x", "{error}"),
            }
        }
    }
    // With nothing held, only the layers say how the levels of the three parts differ.
    let free = Problem::new(&h1, [Term::diffusion(f(LAYERS))], "0")?;
    let (exact, mut b) = (h1.interpolate(f("max(-0.2, min(0.2, x - 0.5))"))?, h1.zeros());
    free.a.apply(&exact, &mut b)?;
    let mut u = h1.zeros();
    let report = Solver::builder(&free.a).build()?.attempt(&b, &mut u)?;
    u.add_scaled(-1.0, &exact)?;
    assert!(!report.converged() || h1.l2_norm(&u)? < 1e-6, "{report}");
    Ok(())
}

#[test]
fn a_coefficient_that_vanishes_at_one_point_costs_no_iterations() -> Result<()> {
    // The middle of the box is a quadrature point.
    let space = space(&Mesh::unit_box([5, 5])?, Family::H1, 3)?;
    let iterations = |least: f64| -> Result<usize> {
        let k = f(&format!("{least:e} + (x - 0.5)^2 + (y - 0.5)^2"));
        Ok(Problem::new(&space, [Term::diffusion(k)], "1")?.dirichlet(0.0).solve(Preconditioner::Auto)?.0.iterations())
    };
    assert!(iterations(1e-30)? <= iterations(1e-3)? + 5);
    Ok(())
}

#[test]
fn a_weak_direction_is_not_hidden_by_a_strong_one() -> Result<()> {
    // Only the conduction along y carries the boundary values in.
    let space = space(&Mesh::unit_box([4, 4])?, Family::H1, 3)?;
    let problem = Problem::new(&space, [Term::diffusion([1.0, 1e-7])], "12*x - 6")?;
    let (_, u) = problem
        .dirichlet(on(&[("ymin", "x^2*(3 - 2*x)"), ("ymax", "x^2*(3 - 2*x) + 1e-4")]))
        .solve(Preconditioner::Jacobi)?;
    assert!(space.l2_error(&u, f("x^2*(3 - 2*x) + 1e-4*y"))? < 1e-7);
    Ok(())
}

#[test]
fn a_body_that_is_barely_held_finds_its_level_or_says_that_it_cannot() -> Result<()> {
    let space = space(&Mesh::unit_box([4, 4])?, Family::H1, 3)?;
    let exact = "1e-4 + x^2*(3 - 2*x) - 0.5";
    let problem =
        |c: f64| Problem::new(&space, [Term::diffusion(1.0), Term::mass(c)], &format!("12*x - 6 + {c}*({exact})"));
    assert!(space.l2_error(&problem(1e-7)?.solve(Preconditioner::Jacobi)?.1, f(exact))? < 1e-7);
    assert!(problem(1e-15)?.solve(Preconditioner::Jacobi).is_err());
    Ok(())
}

#[test]
fn a_part_that_hangs_on_a_thin_neck_gets_its_potential() -> Result<()> {
    // Two unit squares, each beside a cell that narrows to a neck. Only the first is held, at 1.
    let heights = [1.0, 1.0, 1e-8, 1e-8, 1.0, 1.0];
    let points: Vec<_> = (0..).zip(heights).flat_map(|(x, y)| [f64::from(x), 0.0, f64::from(x), y]).collect();
    let cells: Vec<_> = (0..5).flat_map(|k| [2 * k, 2 * k + 2, 2 * k + 1, 2 * k + 3]).collect();
    let space = space(&Mesh::builder(2, &points, &cells).boundaries(&[0, 1], &[1]).build()?, Family::H1, 3)?;
    let problem = Problem::new(&space, [Term::diffusion(1.0)], "0")?.dirichlet(on(&[("1", "1")]));
    let mut u = space.zeros();
    let report = problem.builder(Preconditioner::Auto)?.build()?.attempt(&problem.b, &mut u)?;
    assert!(report.converged() && space.l2_error(&u, 1.0)? < 1e-6, "{report}");
    Ok(())
}

#[test]
fn a_condition_on_the_outflow_alone_reaches_upstream_or_the_solver_says_that_it_does_not() -> Result<()> {
    let space = space(&Mesh::unit_box([24, 2])?, Family::H1, 2)?;
    for (speed, can_reach) in [(12.0, true), (25.0, false), (50.0, false)] {
        let problem = Problem::new(&space, [Term::diffusion(1.0), Term::convection([-speed, 0.0])], "0")?;
        match problem.dirichlet(on(&[("xmin", "1")])).solve(Preconditioner::Multigrid) {
            Ok((report, u)) => assert!(space.l2_error(&u, 1.0)? < 1e-6, "{speed}: {report}"),
            Err(error) => assert!(!can_reach, "{speed}: {error}"),
        }
    }
    Ok(())
}

#[test]
fn the_estimate_is_not_below_the_error_of_a_loose_solve() -> Result<()> {
    let space = space(&Mesh::unit_box([16, 16])?, Family::H1, 2)?;
    let (problem, mut u) = (strips(&space, 1e9, Assembly::Auto)?, space.zeros());
    let report = problem.builder(Preconditioner::Jacobi)?.tolerance(1e-5).build()?.solve(&problem.b, &mut u)?;
    let error = space.l2_error(&u, f(POTENTIAL))? / space.l2_norm(&u)?;
    assert!(error <= report.error_estimate() && report.error_estimate() <= 1e-3, "{error:e} after {report:?}");
    Ok(())
}

#[test]
fn a_load_that_is_only_rounding_is_in_balance() -> Result<()> {
    // Each cell has a whole period, which no linear function feels.
    let space = Space::<f64>::h1(device(), &Mesh::unit_box([6])?, 1)?;
    let (_, u) = Problem::new(&space, [Term::diffusion(1.0)], "6*(6*x - floor(6*x))^2 - 6*(6*x - floor(6*x)) + 1")?
        .solve(Preconditioner::Auto)?;
    assert!(space.l2_norm(&u)? < 1e-14);
    Ok(())
}

#[test]
fn a_guess_that_meets_the_tolerance_still_moves() -> Result<()> {
    // Implicit Euler on a mode of the heat equation, with steps that change it by 2e-11.
    let (space, step) = (space(&cube(2, 6, 1)?, Family::H1, 4)?, 1e-12);
    let mass = Operator::new(&space, [Term::mass(1.0 / step)])?;
    let a = Operator::new(&space, [Term::mass(1.0 / step), Term::diffusion(1.0)])?;
    let mut solver = Solver::builder(&a).dirichlet(&space.dirichlet(0.0)?).build()?;
    let (mut u, mut b) = (space.interpolate(f("sin(pi*x)*sin(pi*y)"))?, space.zeros());
    let first = space.l2_norm(&u)?;
    for _ in 0..20 {
        mass.apply(&u, &mut b)?;
        solver.solve(&b, &mut u)?;
    }
    let rate = (1.0 - space.l2_norm(&u)? / first) / (20.0 * step);
    assert!((rate / (2.0 * std::f64::consts::PI.powi(2)) - 1.0).abs() < 1e-3, "{rate}");
    Ok(())
}

#[test]
fn data_that_underflows_is_not_taken_for_zero() -> Result<()> {
    let corners: Vec<_> = (0..8).flat_map(|k| [0, 1, 2].map(|axis| 1e-9 * f64::from(k >> axis & 1))).collect();
    let mesh = Mesh::builder(3, &corners, &Vec::from_iter(0..8)).build()?.refine(1)?;
    let space = Space::<f32>::h1(device(), &mesh, 2)?;
    assert!(space.source(1e-15).unwrap_err().to_string().contains("too small for this precision"));
    assert_eq!(space.source(f("0*x + (x < 0)"))?.norm()?, 0.0);

    let a = Operator::new(&space, [Term::diffusion(1e-11)])?;
    let mut solver = Solver::builder(&a).dirichlet(&space.dirichlet(1e-30)?).build()?;
    assert_eq!(solver.attempt(&space.zeros(), &mut space.zeros())?.outcome(), Outcome::Uncertain);
    Ok(())
}
