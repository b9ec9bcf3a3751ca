//! The choice of method, the ways a solve can end, and users' own maps.

use crate::Problem;
use std::ops::ControlFlow;
use sumfact::{
    Coefficient, ErrorKind, Family, LinearMap, Mesh, Method, Operator, Outcome, Preconditioner, Result, Solver, Space,
    Term, Vector,
};
use sumfact_tests::{cube, device, f, image, space};

fn poisson(space: &Space) -> Result<Problem<'_>> {
    Ok(Problem::new(space, [Term::diffusion(1.0)], "-4")?.dirichlet(f("x^2 + y^2")))
}

#[test]
fn the_method_suits_the_operator() -> Result<()> {
    let space = space(&cube(2, 4, 1)?, Family::H1, 3)?;
    // The lowest eigenvalues of −Δ on the square are 2π², 5π² and 8π², so a mass of −60 is indefinite.
    let cases = [
        ("1", 60.0, "60*(x^2 + y^2) - 4", Method::Cg),
        ("1", -60.0, "-60*(x^2 + y^2) - 4", Method::Minres),
        ("-1", 0.0, "4", Method::Minres),
        ("1, x; -x, 1", 0.0, "-2*y - 4", Method::Gmres),
    ];
    for (k, c, source, method) in cases {
        let problem = Problem::new(&space, [Term::diffusion(f(k)), Term::mass(c)], source)?.dirichlet(f("x^2 + y^2"));
        assert_eq!(problem.reproduces(f("x^2 + y^2"))?.method(), method);
        assert_eq!(problem.solve(Preconditioner::None)?.0.method(), method);
    }
    Ok(())
}

#[test]
fn the_reported_residual_is_that_of_the_returned_solution() -> Result<()> {
    let space = space(&cube(2, 4, 1)?, Family::H1, 3)?;
    let (problem, dirichlet) = (poisson(&space)?, space.dirichlet(f("x^2 + y^2"))?);
    let residual = |u: &Vector| {
        let mut r = image(&problem.a, u, false)?;
        r.add_scaled(-1.0, &problem.b)?;
        let entries = r.read_write()?;
        dirichlet.dofs().for_each(|dof| entries[dof] = 0.0);
        r.norm()
    };
    // No solution in f64 has a residual of 1e-20, though the recurrence gets there.
    for (tolerance, limit, outcome) in
        [(1e-6, 999, Outcome::Converged), (1e-6, 7, Outcome::IterationLimit), (1e-20, 999, Outcome::Stagnation)]
    {
        let mut solver = problem.builder(Preconditioner::Jacobi)?.tolerance(tolerance).max_iterations(limit).build()?;
        let mut u = space.zeros();
        let report = solver.attempt(&problem.b, &mut u)?;
        let expected = residual(&u)? / residual(dirichlet.clone().values()?)?;
        assert!(
            (report.residual() / expected - 1.0).abs() < 1e-9 && report.outcome() == outcome,
            "{report}, not {expected:e}"
        );
        assert_eq!(solver.solve(&problem.b, &mut space.zeros()).is_ok(), outcome == Outcome::Converged);
    }
    Ok(())
}

#[test]
fn a_problem_with_no_solution_is_never_converged() -> Result<()> {
    // Heat moves only along x, and so cannot reach the walls that would take it up.
    let space = space(&Mesh::unit_box([4, 4])?, Family::H1, 2)?;
    let conduction = Term::diffusion([1.0, 0.0]);
    for terms in [vec![conduction.clone()], vec![conduction, Term::convection([1.0, 0.0])]] {
        let problem = Problem::new(&space, terms, "1")?.dirichlet(crate::on(&[("ymin", "0"), ("ymax", "0")]));
        for preconditioner in [Preconditioner::Jacobi, Preconditioner::Multigrid] {
            let report = problem.builder(preconditioner)?.build()?.attempt(&problem.b, &mut space.zeros())?;
            let outcome = report.outcome();
            assert!(matches!(outcome, Outcome::Stagnation | Outcome::Breakdown | Outcome::Uncertain), "{report}");
        }
    }
    Ok(())
}

#[test]
fn a_nan_is_reported() -> Result<()> {
    let space = space(&cube(2, 2, 1)?, Family::H1, 2)?;
    let mut problem = poisson(&space)?;
    problem.b.fill(f64::NAN)?;
    let report = problem.builder(Preconditioner::Auto)?.build()?.attempt(&problem.b, &mut space.zeros())?;
    assert_eq!(report.outcome(), Outcome::NotFinite);
    Ok(())
}

#[test]
fn the_monitor_sees_each_iteration_and_can_stop() -> Result<()> {
    let (space, mut seen) = (space(&cube(2, 4, 1)?, Family::H1, 3)?, Vec::new());
    let problem = poisson(&space)?;
    let builder = problem.builder(Preconditioner::Jacobi)?.monitor(|iteration, residual| {
        seen.push((iteration, residual));
        if iteration == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let report = builder.build()?.attempt(&problem.b, &mut space.zeros())?;
    assert_eq!((report.outcome(), seen.iter().map(|call| call.0).collect()), (Outcome::Stopped, vec![1, 2, 3]));
    assert!((seen[2].1 / report.residual() - 1.0).abs() < 1e-10);
    Ok(())
}

#[test]
fn f32_stops_at_its_rounding_floor_at_any_scale() -> Result<()> {
    let space = Space::<f32>::h1(device(), &cube(2, 6, 1)?, 4)?;
    for (scale, preconditioner) in
        [(1.0, Preconditioner::Multigrid), (1e-25, Preconditioner::Jacobi), (1e25, Preconditioner::None)]
    {
        let problem =
            Problem::new(&space, [Term::diffusion(1.0)], &format!("{scale}*2*(x - x^2 + y - y^2)"))?.dirichlet(0.0);
        let (report, mut u) = problem.solve(preconditioner)?;
        u.scale(1.0 / scale)?;
        assert!(report.tolerance_is_rounding_floor() && report.tolerance() < 1e-3, "{report}");
        assert!(space.l2_error(&u, f("(x - x^2)*(y - y^2)"))? < 1e-6, "{report}");
    }
    Ok(())
}

/// Twice an operator.
struct Doubled<'a>(&'a Operator);

impl LinearMap for Doubled<'_> {
    fn apply_to(&mut self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.0.apply(x, &mut *y).and_then(|()| y.scale(2.0))
    }

    fn is_symmetric(&self) -> bool {
        true
    }
}

/// A solver as a preconditioner, which is not even linear.
struct Inner<'a>(Solver<'a>);

impl LinearMap for Inner<'_> {
    fn apply_to(&mut self, x: &Vector, y: &mut Vector) -> Result<()> {
        y.fill(0.0).and_then(|()| self.0.solve(x, y)).map(drop)
    }
}

#[test]
fn users_bring_their_own_operator_and_preconditioner() -> Result<()> {
    let space = space(&cube(2, 4, 1)?, Family::H1, 3)?;
    let (a, b, dirichlet) = (poisson(&space)?.a, space.source(-8.0)?, space.dirichlet(f("x^2 + y^2"))?);
    let builder = || Solver::builder(Doubled(&a)).dirichlet(&dirichlet);
    let mut inner = Inner(Solver::builder(&a).dirichlet(&space.dirichlet(0.0)?).tolerance(1e-4).build()?);
    let boxed: Box<dyn LinearMap + Send> = Box::new(Doubled(&a));
    let cases = [
        (builder(), Method::Cg, 200),
        (Solver::builder(boxed).dirichlet(&dirichlet), Method::Cg, 200),
        (builder().approximation(&a).preconditioner(Preconditioner::Multigrid), Method::Cg, 14),
        (builder().custom_preconditioner(&mut inner), Method::Gmres, 3),
    ];
    for (builder, method, most) in cases {
        let mut u = space.zeros();
        let report = builder.build()?.solve(&b, &mut u)?;
        assert!(report.method() == method && report.iterations() <= most, "{report}");
        assert!(space.l2_error(&u, f("x^2 + y^2"))? < 1e-9, "{report}");
    }
    assert_eq!(builder().preconditioner(Preconditioner::Jacobi).build().unwrap_err().kind(), ErrorKind::Argument);
    Ok(())
}

#[test]
fn misuse_is_an_error() -> Result<()> {
    let mesh = cube(2, 2, 1)?;
    let (space, other) = (space(&mesh, Family::H1, 2)?, space(&mesh, Family::H1, 3)?);
    let (a, mixed) = (poisson(&space)?.a, Operator::builder(&space, [Term::mass(1.0)]).test_space(&other).build()?);
    assert_eq!(Solver::builder(&mixed).build().unwrap_err().kind(), ErrorKind::NotSquare);
    let errors = [
        Solver::builder(&a).tolerance(f64::NAN).build().unwrap_err(),
        Solver::builder(&a).dirichlet(&other.dirichlet(0.0)?).build().unwrap_err(),
        Solver::builder(&a).approximation(&poisson(&other)?.a).build().unwrap_err(),
        Solver::builder(&a).build()?.solve(&other.zeros(), &mut space.zeros()).unwrap_err(),
        Solver::builder(&a).build()?.solve(&space.zeros(), &mut other.zeros()).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Argument), "{errors:?}");
    Ok(())
}

#[test]
fn a_high_rounding_floor_counts_once_the_solution_has_settled() -> Result<()> {
    // The middle conducts so well that its temperature is even, and rounding it leaves a large residual.
    let space = space(&Mesh::unit_box([400])?, Family::H1, 2)?;
    let problem = Problem::new(&space, [Term::diffusion(f("1 + 1e6*(abs(x - 0.5) < 0.25)"))], "2")?.dirichlet(0.0);
    let (report, u) = problem.solve(Preconditioner::Multigrid)?;
    assert!(report.tolerance_is_rounding_floor() && report.tolerance() > 1e-6, "{report}");
    assert!(space.l2_error(&u, f("min(x - x^2, 3/16)"))? < 1e-6, "{report}");
    Ok(())
}

#[test]
fn large_equations_do_not_hide_the_others() -> Result<()> {
    let space = Space::<f64>::h1(device(), &Mesh::unit_box([8, 8])?, 2)?;
    // The Robin term holds u = 1 at x = 0 to twelve digits, so u = 1 − x.
    let on = |boundary, value: f64| Coefficient::piecewise().on(boundary, value);
    let a = Operator::new(&space, [Term::diffusion(1.0), Term::robin(on("xmin", 1e12))])?;
    let (b, wall) = (space.neumann(on("xmin", 1e12))?, space.dirichlet(on("xmax", 0.0))?);
    for preconditioner in [Preconditioner::Jacobi, Preconditioner::Multigrid] {
        let mut u = space.zeros();
        Solver::builder(&a).dirichlet(&wall).preconditioner(preconditioner).build()?.solve(&b, &mut u)?;
        let error = space.l2_error(&u, f("1 - x"))?;
        assert!(error < 1e-7, "{preconditioner}: {error}");
    }
    Ok(())
}
