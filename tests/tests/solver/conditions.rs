//! Terms and boundary conditions, on solutions that the space holds exactly.

use crate::{Problem, on};
use sumfact::{ErrorKind, Family, Mesh, Method, Preconditioner, Result, Term};
use sumfact_tests::{cube, displacements, f, space};

#[test]
fn a_robin_condition_reproduces_a_polynomial() -> Result<()> {
    for dimension in 1..=3 {
        // ∂u/∂n + c u = g on the two ends, and ∂u/∂n = 0 on the sides, for u = 1 + x + x².
        let space = space(&cube(dimension, 2, 1)?, Family::H1, 2)?;
        let terms = [Term::diffusion(1.0), Term::robin(on(&[("xmin", "2"), ("xmax", "1 + y")]))];
        let problem = Problem::new(&space, terms, "-2")?.neumann(on(&[("xmin", "1"), ("xmax", "6 + 3*y")]))?;
        assert!(problem.reproduces(f("1 + x + x^2"))?.notices().is_empty());
    }
    Ok(())
}

#[test]
fn convection_reproduces_a_polynomial_by_gmres() -> Result<()> {
    for (velocity, source) in [("3", "6*x - 2"), ("3, -x", "6*x + 3*y - x^2 - 2"), ("3, -x, 1", "6*x + 3*y - x^2 - 2")]
    {
        let space = space(&cube(velocity.split(',').count(), 2, 1)?, Family::H1, 2)?;
        let problem = Problem::new(&space, [Term::diffusion(1.0), Term::convection(f(velocity))], source)?;
        assert_eq!(problem.dirichlet(f("x^2 + x*y")).reproduces(f("x^2 + x*y"))?.method(), Method::Gmres);
    }
    Ok(())
}

#[test]
fn a_bar_on_rollers_contracts_freely() -> Result<()> {
    // With λ = μ = 1, Young's modulus is 5/2 and Poisson's ratio is 1/4.
    let space = displacements(&cube(3, 2, 1)?, 2)?;
    let rollers = on(&[("xmin", "0, free, free"), ("ymin", "free, 0, free"), ("zmin", "free, free, 0")]);
    let problem = Problem::new(&space, [Term::elasticity([1.0, 1.0])], "0")?.neumann(on(&[("xmax", "1, 0, 0")]))?;
    assert!(problem.dirichlet(rollers).reproduces(f("0.4*x, -0.1*y, -0.1*z"))?.notices().is_empty());
    Ok(())
}

#[test]
fn free_translations_and_rotations_are_taken_out() -> Result<()> {
    let space = displacements(&cube(3, 2, 1)?, 2)?;
    let pulled = |pull| Problem::new(&space, [Term::elasticity([1.0, 1.0])], "0")?.neumann(on(pull));
    let free = pulled(&[("xmin", "-1, 0, 0"), ("xmax", "1, 0, 0")])?;
    assert!(free.reproduces(f("0.4*x - 0.2, 0.05 - 0.1*y, 0.05 - 0.1*z"))?.notices()[0].contains("zero mean"));
    let sliding = pulled(&[("xmax", "1, 0, 0")])?.dirichlet(on(&[("xmin", "0, free, free")]));
    sliding.reproduces(f("0.4*x, 0.05 - 0.1*y, 0.05 - 0.1*z"))?;
    // The forces cancel, but their moments do not.
    let error = pulled(&[("xmin", "0, -1, 0"), ("xmax", "0, 1, 0")])?.solve(Preconditioner::Auto).unwrap_err();
    assert!(error.to_string().contains("incompatible"), "{error}");
    Ok(())
}

#[test]
fn a_pure_neumann_problem_has_the_solution_of_zero_mean() -> Result<()> {
    let space = space(&cube(2, 40, 1)?, Family::H1, 2)?;
    let problem =
        |source| Problem::new(&space, [Term::diffusion(1.0), Term::mass(0.0)], source)?.neumann(on(&[("xmax", "2")]));
    let (report, u) = problem("-2")?.solve(Preconditioner::Multigrid)?;
    assert!(space.l2_error(&u, f("x^2 - 1/3"))? < 1e-10 && report.iterations() <= 14, "{report}");
    assert_eq!(report.notices().len(), 1);
    let (report, u) = problem("-2.001")?.solve(Preconditioner::Multigrid)?;
    assert!(space.l2_error(&u, f("x^2 - 1/3"))? < 1e-10 && report.notices()[1].contains("out of balance"));
    let error = problem("-1")?.solve(Preconditioner::Jacobi).unwrap_err();
    assert!(error.kind() == ErrorKind::Solver && error.to_string().contains("incompatible"), "{error}");
    Ok(())
}

#[test]
fn a_small_mass_term_is_not_taken_for_none() -> Result<()> {
    let space = space(&cube(2, 3, 1)?, Family::H1, 2)?;
    let problem = Problem::new(&space, [Term::diffusion(1.0), Term::mass(1e-14)], "1")?;
    let report =
        problem.builder(Preconditioner::Jacobi)?.max_iterations(0).build()?.attempt(&problem.b, &mut space.zeros())?;
    assert!(report.notices().is_empty(), "{:?}", report.notices());
    Ok(())
}

#[test]
fn each_part_of_a_mesh_floats_by_itself() -> Result<()> {
    let mesh = Mesh::builder(1, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], &[0, 1, 2, 3, 4, 5]).boundaries(&[0], &[1]).build()?;
    let space = space(&mesh, Family::H1, 3)?;
    let problem = |source| Ok(Problem::new(&space, [Term::diffusion(1.0)], source)?.dirichlet(on(&[("1", "7")])));
    // On the middle part, with t = x − 5/2, u = t/4 − t³/3 has no flux at the ends.
    let exact = "(x < 1.5)*7 + (abs(x - 2.5) < 1)*((x - 2.5)/4 - (x - 2.5)^3/3)";
    problem("(abs(x - 2.5) < 1)*(2*x - 5)")?.reproduces(f(exact))?;
    // This adds up to zero over the mesh, but not over each part.
    let error = problem("(x > 1.5)*(x - 3.5)")?.solve(Preconditioner::Jacobi).unwrap_err();
    assert!(error.to_string().contains("incompatible"), "{error}");
    Ok(())
}

#[test]
fn one_set_up_serves_other_dirichlet_values() -> Result<()> {
    let space = space(&cube(2, 3, 1)?, Family::H1, 2)?;
    let problem = Problem::new(&space, [Term::diffusion(1.0)], "0")?.dirichlet(0.0);
    let (mut solver, mut u) = (problem.builder(Preconditioner::Multigrid)?.build()?, space.zeros());
    for exact in ["x*y", "x^2 - y^2", "0"] {
        solver.set_dirichlet(&space.dirichlet(f(exact))?)?;
        solver.solve(&problem.b, &mut u)?;
        assert!(space.l2_error(&u, f(exact))? < 1e-9, "{exact}");
        // A guess is improved until its residual is rounding.
        solver.solve(&problem.b, &mut u)?;
        assert_eq!(solver.solve(&problem.b, &mut u)?.iterations(), 0, "the guess is the solution");
    }
    let error = solver.set_dirichlet(&space.dirichlet(on(&[("xmin", "0")]))?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Argument);
    Ok(())
}
