//! Rigid motions, and curl-curl and div-div with no mass. The solution is the one orthogonal to the null space.

use crate::{Problem, on};
use sumfact::Family::{Hcurl, Hdiv};
use sumfact::Preconditioner::{Auto, Direct, Jacobi, Multigrid};
use sumfact::{Flux, Mesh, Newton, Nonlinear, Result, Scalar, Space, Term};
use sumfact_tests::{cube, device, displacements, f, read_mesh, space};

/// Asserts that every preconditioner finds `exact` from a guess that is not orthogonal to the null space.
#[track_caller]
fn assert_finds<T: Scalar>(problem: &Problem<'_, T>, exact: &str, bound: f64, notices: usize) -> Result<()> {
    let guess = ["x + y, x - 1", "x + y, x - 1, 2"][problem.space.components() - 2];
    for preconditioner in [Auto, Jacobi, Multigrid, Direct] {
        let mut u = problem.space.interpolate(f(guess))?;
        let report = problem.builder(preconditioner)?.build()?.solve(&problem.b, &mut u)?;
        let error = problem.space.l2_error(&u, f(exact))?;
        assert!(error < bound && report.notices().len() == notices, "off by {error:e} after {report:?}");
        assert!(preconditioner == Jacobi || report.iterations() <= 40, "{report}");
    }
    Ok(())
}

#[test]
fn a_free_body_is_stretched_and_neither_moves_nor_turns() -> Result<()> {
    for side in [24, 32, 40, 48] {
        let space = displacements(&Mesh::unit_box([side, side])?, 2)?;
        let pull = on(&[("xmin", "-1, 0"), ("xmax", "1, 0")]);
        let problem = Problem::new(&space, [Term::elasticity([1.0, 1.0])], "0, 0")?.neumann(pull)?;
        for (preconditioner, most) in [(Multigrid, 15), (Direct, 2)] {
            let (report, u) = problem.solve(preconditioner)?;
            let error = space.l2_error(&u, f("3*(x - 0.5)/8, (0.5 - y)/8"))?;
            assert!(error < 1e-8 && report.iterations() <= most, "{side}: off by {error:e} after {report}");
        }
    }
    Ok(())
}

#[test]
fn the_gradient_part_of_a_current_is_dropped_with_a_notice() -> Result<()> {
    let (mesh, exact, current) = (Mesh::unit_box([3, 3, 3])?, "0, 0, (x - x^2)*(y - y^2)", "2*(x - x^2 + y - y^2)");
    // The gradient of a function that vanishes on the boundary.
    let gradient = ["(1 - 2*x)*(y - y^2)*(z - z^2)", "(x - x^2)*(1 - 2*y)*(z - z^2)", "(x - x^2)*(y - y^2)*(1 - 2*z)"];
    let source = |own: f64, size: f64| {
        let [x, y, z] = gradient;
        format!("{size}*{x}, {size}*{y}, {size}*{z} + {own}*{current}")
    };
    let double = space(&mesh, Hcurl, 2)?;
    for (size, notices) in [(0.0, 0), (0.01, 0), (100.0, 1)] {
        let problem = Problem::new(&double, [Term::curl_curl(1.0)], &source(1.0, size))?.dirichlet(0.0);
        assert_finds(&problem, exact, 1e-8, notices)?;
    }
    let problem = Problem::new(&double, [Term::curl_curl(1.0), Term::mass(0.0)], &source(0.0, 1.0))?.dirichlet(0.0);
    assert_finds(&problem, "0, 0, 0", 1e-10, 1)?;
    let single = Space::<f32>::hcurl(device(), &mesh, 2)?;
    assert_finds(&Problem::new(&single, [Term::curl_curl(1.0)], &source(1.0, 100.0))?.dirichlet(0.0), exact, 1e-5, 1)
}

#[test]
fn a_field_between_two_walls_is_in_the_null_space_too() -> Result<()> {
    // With walls at x = 0 and x = 1 only, (1, 0) has no curl and is no gradient of a function that vanishes on both.
    let (space, walls) = (space(&Mesh::unit_box([4, 4])?, Hcurl, 3)?, || on(&[("xmin", "0, 0"), ("xmax", "0, 0")]));
    for (source, notices) in [("12*y - 6, 0", 0), ("12*y, 0", 1)] {
        let problem = Problem::new(&space, [Term::curl_curl(1.0)], source)?.dirichlet(walls());
        assert_finds(&problem, "y^2*(3 - 2*y) - 0.5, 0", 1e-8, notices)?;
    }
    Ok(())
}

#[test]
fn around_a_hole_the_solution_is_the_limit_of_a_vanishing_mass() -> Result<()> {
    // The load is curl-curl of some field, so it has no part in the null space. The field itself has.
    let space = space(&read_mesh("plate-o2.msh")?, Hcurl, 2)?;
    let solve = |terms: &[Term], preconditioner| {
        let mut problem = Problem::new(&space, [Term::curl_curl(1.0)], "0, 0")?;
        problem.a.apply(&space.interpolate(f("-y*x, x + y^2"))?, &mut problem.b)?;
        problem.a = sumfact::Operator::new(&space, terms.to_vec())?;
        problem.solve(preconditioner).map(|both| both.1)
    };
    let near = solve(&[Term::curl_curl(1.0), Term::mass(1e-4)], Direct)?;
    for preconditioner in [Multigrid, Direct] {
        let mut u = solve(&[Term::curl_curl(1.0)], preconditioner)?;
        u.add_scaled(-1.0, &near)?;
        assert!(space.l2_norm(&u)? < 1e-3 * space.l2_norm(&near)?, "{preconditioner}");
    }
    Ok(())
}

#[test]
fn iron_in_air_takes_few_iterations() -> Result<()> {
    let space = space(&Mesh::unit_box([8, 8, 8])?, Hcurl, 2)?;
    let k = f("1 - 0.9999*(abs(x - 0.5) < 0.25)*(abs(y - 0.5) < 0.25)*(abs(z - 0.5) < 0.25)");
    let problem = Problem::new(&space, [Term::curl_curl(k)], "0.5 - y, x - 0.5, 0")?.dirichlet(0.0);
    let [(report, mut u), (_, factored)] = [problem.solve(Auto)?, problem.solve(Direct)?];
    u.add_scaled(-1.0, &factored)?;
    assert!(report.iterations() <= 40 && u.norm()? < 1e-6 * factored.norm()?, "{report}");
    Ok(())
}

#[test]
fn div_div_gives_the_field_with_no_curl() -> Result<()> {
    for (dimension, exact, source) in [(2, "x^2, y", "-2, 0"), (3, "x^2, y + z, y", "-2, 0, 0")] {
        let space = space(&Mesh::unit_box(vec![3; dimension])?, Hdiv, 2)?;
        assert_finds(&Problem::new(&space, [Term::div_div(1.0)], source)?.dirichlet(f(exact)), exact, 1e-7, 0)?;
    }
    // This load has no divergence, so nothing resists any of it.
    let space = space(&read_mesh("periodic-cube.msh")?, Hdiv, 2)?;
    assert_finds(&Problem::new(&space, [Term::div_div(1.0)], "1 + y, x^2, 0")?, "0, 0, 0", 1e-10, 1)
}

#[test]
fn newton_drops_gradients_only_if_no_mass_can_grow() -> Result<()> {
    let space = space(&Mesh::unit_box([3, 3])?, Hcurl, 3)?;
    // The curl of (y², 0) is −2y.
    let iron = Term::custom(&space, |_, u| Flux::curl((1.0 + u.curl().dot(u.curl())) * u.curl()));
    let (problem, mut u) = (Nonlinear::new(&space, [iron])?, space.interpolate(f("x*y, x"))?);
    let (walls, b) = (space.dirichlet(f("y^2, 0"))?, space.source(f("-2 - 24*y^2, 0"))?);
    Newton::new(&problem).dirichlet(&walls).solve(&b, &mut u)?;
    assert!(space.l2_error(&u, f("y^2, 0"))? < 1e-7);
    // This mass is zero at the start, and all of the load is a gradient that it must answer.
    let cubic = Term::custom(&space, |_, u| Flux::vector(u.vector().dot(u.vector()) * u.vector()));
    let (problem, mut u) = (Nonlinear::new(&space, [Term::curl_curl(1.0), cubic])?, space.zeros());
    let report = Newton::new(&problem).attempt(&space.source(f("8, 0"))?, &mut u)?;
    assert!(!report.converged() || space.l2_error(&u, f("2, 0"))? < 1e-6, "{report}");
    Ok(())
}

#[test]
fn a_mass_in_one_region_alone_never_gives_a_blown_up_field() -> Result<()> {
    // The current has a divergence where there is no mass, so there is no solution.
    let space = space(&cube(2, 8, 1)?, Hcurl, 2)?;
    let problem = Problem::new(&space, [Term::curl_curl(1.0), Term::mass(on(&[("1", "1")]))], "x, 0")?.dirichlet(0.0);
    for preconditioner in [Auto, Direct] {
        let report = problem.builder(preconditioner)?.build()?.attempt(&problem.b, &mut space.zeros())?;
        assert!(!report.converged() && report.iterations() < 1000, "{report}");
    }
    Ok(())
}
