//! Curl-curl and div-div with a mass term that is lost to rounding beside them.

use crate::{Problem, on};
use sumfact::{Family, Flux, Mesh, Newton, Nonlinear, Preconditioner, Result, Scalar, Space, Term};
use sumfact_tests::{cube, device, f, space};

#[track_caller]
fn assert_finds<T: Scalar>(problem: &Problem<'_, T>, exact: &str, bound: f64) -> Result<()> {
    for preconditioner in [Preconditioner::Jacobi, Preconditioner::Multigrid, Preconditioner::Direct] {
        let (report, u) = problem.solve(preconditioner)?;
        let error = problem.space.l2_error(&u, f(exact))? / problem.space.l2_norm(&u)?;
        assert!(error < bound, "off by {error:e} on {:?} after {report}", problem.space);
    }
    Ok(())
}

#[test]
fn no_gradient_creeps_in() -> Result<()> {
    let (mesh, exact, source) = (Mesh::unit_box([3, 3, 3])?, "0, 0, (x - x^2)*(y - y^2)", "2*(x - x^2 + y - y^2)");
    let double = space(&mesh, Family::Hcurl, 2)?;
    // The last is air at 50 Hz.
    for (k, c) in [(1.0, 1e-4), (1.0, 1e-9), (1.0, 1e-14), (1.0, 1e-30), (7.96e5, -8.7e-7)] {
        let source = format!("0, 0, {k}*{source} + {c:e}*(x - x^2)*(y - y^2)");
        assert_finds(
            &Problem::new(&double, [Term::curl_curl(k), Term::mass(c)], &source)?.dirichlet(0.0),
            exact,
            1e-7,
        )?;
    }
    let single = Space::<f32>::hcurl(device(), &mesh, 2)?;
    let problem = Problem::new(&single, [Term::curl_curl(1.0), Term::mass(1e-6)], &format!("0, 0, {source}"))?;
    assert_finds(&problem.dirichlet(0.0), exact, 1e-4)
}

#[test]
fn no_curl_creeps_into_hdiv() -> Result<()> {
    for (dimension, exact, source) in [(2, "x^2, y", "-2, 0"), (3, "x^2, y + z, y", "-2, 0, 0")] {
        let space = space(&Mesh::unit_box(vec![3; dimension])?, Family::Hdiv, 2)?;
        let problem = Problem::new(&space, [Term::div_div(1.0), Term::mass(1e-14)], source)?;
        assert_finds(&problem.dirichlet(f(exact)), exact, 1e-7)?;
    }
    Ok(())
}

#[test]
fn the_mass_decides_the_gradient_part_at_its_own_scale() -> Result<()> {
    let space = space(&Mesh::unit_box([4, 4])?, Family::Hcurl, 3)?;
    // The normal part of the field jumps with the permittivity.
    let (terms, exact) = ([Term::curl_curl(1.0), Term::mass(f("1e-14*(1 + 3*(x < 0.5))"))], "4 - 3*(x < 0.5), 0");
    assert_finds(&Problem::new(&space, terms, "0, 0")?.dirichlet(f(exact)), exact, 1e-7)?;
    // A source that is all gradient is answered by the mass alone, with walls or without.
    let charged =
        || Problem::new(&space, [Term::curl_curl(1.0), Term::mass(1e-14)], "(1 - 2*x)*(y - y^2), (x - x^2)*(1 - 2*y)");
    for problem in [charged()?, charged()?.dirichlet(0.0)] {
        assert_finds(&problem, "1e14*(1 - 2*x)*(y - y^2), 1e14*(x - x^2)*(1 - 2*y)", 1e-7)?;
    }
    Ok(())
}

#[test]
fn the_error_of_quadrature_in_a_current_is_not_magnified() -> Result<()> {
    let space = space(&cube(2, 6, 1)?, Family::Hcurl, 2)?;
    let problem =
        Problem::new(&space, [Term::curl_curl(1.0), Term::mass(1e-14)], "25*sin(5*y), 0")?.dirichlet(f("sin(5*y), 0"));
    assert_finds(&problem, "sin(5*y), 0", 0.03)?;
    assert!(problem.solve(Preconditioner::Auto)?.0.notices()[0].contains("left out"));
    Ok(())
}

#[test]
fn a_field_between_two_walls_has_no_potential_and_is_found_too() -> Result<()> {
    // With walls at x = 0 and x = 1 only, (1, 0) has no curl and is no gradient of a function that vanishes on both.
    let space = space(&cube(2, 4, 1)?, Family::Hcurl, 3)?;
    let problem = |source| -> Result<_> {
        let walls = on(&[("xmin", "0, 0"), ("xmax", "0, 0")]);
        Ok(Problem::new(&space, [Term::curl_curl(1.0), Term::mass(1e-14)], source)?.dirichlet(walls))
    };
    // The curl vanishes on the open sides, and the field has zero mean.
    assert_finds(&problem("12*y - 6, 0")?, "y^2*(3 - 2*y) - 0.5, 0", 2e-3)?;
    assert_finds(&problem("1, 0")?, "1e14, 0", 1e-7)
}

#[test]
fn copper_floats_in_air_at_50_hz() -> Result<()> {
    // The solution is near that with air which conducts enough for rounding not to matter.
    let space = space(&Mesh::unit_box([8, 8])?, Family::Hcurl, 2)?;
    let solve = |air: f64| {
        let mass = f(&format!("{air:e} + 1e7*(abs(x - 0.375) < 0.125)*(abs(y - 0.5) < 0.25)"));
        let problem = Problem::new(&space, [Term::curl_curl(7.96e5), Term::mass(mass)], "-4*y, 4*x - 2")?;
        problem.dirichlet(f("1e-6*(1 + y), 0")).solve(Preconditioner::Auto).map(|both| both.1)
    };
    let (mut u, near) = (solve(2.8e-12)?, solve(100.0)?);
    u.add_scaled(-1.0, &near)?;
    assert!(u.norm()? < 1e-4 * near.norm()?, "{:e}", u.norm()? / near.norm()?);
    Ok(())
}

#[test]
fn newton_keeps_gradients_out_too() -> Result<()> {
    let space = space(&Mesh::unit_box([3, 3])?, Family::Hcurl, 3)?;
    // The curl of (y², 0) is −2y.
    let iron = Term::custom(&space, |_, u| Flux::curl((1.0 + u.curl().dot(u.curl())) * u.curl()));
    let (problem, mut u) = (Nonlinear::new(&space, [iron, Term::mass(1e-14)])?, space.interpolate(f("x*y, x"))?);
    Newton::new(&problem)
        .dirichlet(&space.dirichlet(f("y^2, 0"))?)
        .solve(&space.source(f("-2 - 24*y^2, 0"))?, &mut u)?;
    assert!(space.l2_error(&u, f("y^2, 0"))? < 1e-7);
    Ok(())
}
