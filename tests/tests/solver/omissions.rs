//! Data that is missing, or that other data would override.

use crate::{Problem, on};
use sumfact::{Coefficient, ErrorKind, Flux, Mesh, Newton, Nonlinear, Operator, Parameter, Preconditioner, Result};
use sumfact::{Solver, Space, Term};
use sumfact_tests::{device, f};

/// Makes a space on a rod of steel, rubber and steel, with the ends 1 and 2.
fn rod(order: usize) -> Result<Space> {
    let mesh = Mesh::builder(1, &[0.0, 1.0, 2.0, 3.0], &[0, 1, 1, 2, 2, 3]).regions(&[1, 2, 1]);
    let mesh = mesh.region_name(1, "steel").region_name(2, "rubber").boundaries(&[0, 3], &[1, 2]).build()?;
    Space::h1(device(), &mesh, order)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(words), "{error}");
}

#[test]
fn a_region_with_no_equation_is_named() -> Result<()> {
    let solve =
        |order, terms: Vec<Term>| Problem::new(&rod(order)?, terms, "0")?.dirichlet(f("x")).solve(Preconditioner::Auto);
    let steel = || Term::diffusion(on(&[("steel", "50")]));
    // At order 1, every unknown of the rubber is one of the steel too.
    assert_refused(solve(1, vec![steel()]), "no term is given in region `rubber`");
    assert_refused(solve(2, vec![steel(), Term::robin(1.0)]), "no term is given in region `rubber`");
    assert_refused(solve(3, vec![steel(), Term::mass(0.0)]), "2 unknowns in region `rubber`");
    assert_refused(solve(3, vec![Term::diffusion(f("x < 2"))]), "2 unknowns in part of region `steel`");
    // Any term will do, however small.
    assert!(solve(2, vec![steel(), Term::mass(on(&[("rubber", "1e-3")]))])?.0.converged());
    Ok(())
}

#[test]
fn equations_are_looked_for_again_when_a_parameter_changes() -> Result<()> {
    let (space, k) = (rod(2)?, Parameter::new(0.0));
    let a = Operator::new(&space, [Term::diffusion(Coefficient::from(1.0).on("rubber", &k))])?;
    let (mut solver, mut u) = (Solver::builder(&a).dirichlet(&space.dirichlet(f("x"))?).build()?, space.zeros());
    k.set(1.0);
    solver.solve(&space.zeros(), &mut u)?;
    assert!(space.l2_error(&u, f("x"))? < 1e-9);
    k.set(0.0);
    assert_refused(solver.solve(&space.zeros(), &mut u), "`rubber`");
    assert_refused(solver.solve(&space.zeros(), &mut u), "`rubber`");
    Ok(())
}

#[test]
fn newton_refuses_a_region_with_no_equation() -> Result<()> {
    let (space, steel) = (rod(2)?, on(&[("steel", "1")]));
    let cubic = Term::custom(&space, |p, u| Flux::value(p.scalar(&steel) * u.value().pow(3.0)));
    let problem = Nonlinear::new(&space, [Term::diffusion(&steel), cubic])?;
    let mut newton = Newton::new(&problem).dirichlet(&space.dirichlet(1.0)?);
    assert_refused(newton.solve(&space.zeros(), &mut space.zeros()), "region `rubber`");
    Ok(())
}

#[test]
fn dirichlet_data_with_no_name_leaves_the_boundary_of_a_robin_term() -> Result<()> {
    // u = 1 − x/4 has u′ + u = 0 at x = 3.
    let (space, terms) = (rod(2)?, [Term::diffusion(1.0), Term::robin(on(&[("2", "1")]))]);
    let (a, zero, mut u) = (Operator::new(&space, terms.clone())?, space.zeros(), space.zeros());
    let mut solver = Solver::builder(&a).dirichlet(&space.dirichlet(7.0)?).build()?;
    solver.set_dirichlet(&space.dirichlet(1.0)?)?;
    solver.solve(&zero, &mut u)?;
    assert!(space.l2_error(&u, f("1 - x/4"))? < 1e-9);
    let (problem, mut u) = (Nonlinear::new(&space, terms)?, space.zeros());
    Newton::new(&problem).dirichlet(&space.dirichlet(1.0)?).solve(&zero, &mut u)?;
    assert!(space.l2_error(&u, f("1 - x/4"))? < 1e-9);
    Ok(())
}

#[test]
fn a_neumann_load_under_dirichlet_data_with_no_name_gets_a_notice() -> Result<()> {
    let space = rod(2)?;
    let problem = || Problem::new(&space, [Term::diffusion(1.0)], "0")?.neumann(on(&[("2", "5")]));
    let (report, _) = problem()?.dirichlet(0.0).solve(Preconditioner::Auto)?;
    assert!(report.notices()[0].contains("boundary `2`"), "{:?}", report.notices());
    assert!(problem()?.dirichlet(Coefficient::from(0.0).except(2)).reproduces(f("5*x"))?.notices().is_empty());
    Ok(())
}
