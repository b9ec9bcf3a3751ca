//! What `Auto` chooses, and the problems that multigrid alone is slow on.

use crate::{Problem, on};
use sumfact::Preconditioner::{self, Auto, Direct, Jacobi, Multigrid};
use sumfact::{Family, Mesh, Operator, Parameter, Result, Solver, Space, Term};
use sumfact_tests::{cube, device, displacements, f, grid, space};

/// Asserts that `Auto` ends on this rung, and reaches `exact` in at most 40 iterations.
#[track_caller]
fn assert_ends_on(rung: Preconditioner, problem: &Problem<'_>, exact: &str) -> Result<()> {
    assert!(problem.space.dofs() >= 5000, "a smaller problem would not start on multigrid");
    let (report, u) = problem.solve(Auto)?;
    let error = problem.space.l2_error(&u, f(exact))? / problem.space.l2_norm(&u)?;
    assert!(error < 1e-6 && report.preconditioner() == rung && report.iterations() <= 40, "{error:e} after {report}");
    Ok(())
}

#[test]
fn the_first_rung_follows_the_size_and_the_form() -> Result<()> {
    let h1 = |side, order| space(&cube(2, side, 1)?, Family::H1, order);
    let (tiny, small, large) = (h1(2, 2)?, h1(10, 4)?, h1(25, 4)?);
    let cases = [
        (&tiny, Term::diffusion(1.0), Auto, Jacobi, 0),
        (&small, Term::diffusion(1.0), Auto, Direct, 0),
        (&large, Term::diffusion(1.0), Auto, Multigrid, 0),
        (&small, Term::mass(1.0), Auto, Jacobi, 0),
        (&large, Term::mass(1.0), Auto, Jacobi, 0),
        (&large, Term::mass(1.0), Multigrid, Jacobi, 1),
    ];
    for (space, term, asked, used, notices) in cases {
        let (report, _) = Problem::new(space, [term], "1")?.dirichlet(0.0).solve(asked)?;
        assert_eq!((report.preconditioner(), report.notices().len()), (used, notices), "{space:?}");
    }
    Ok(())
}

#[test]
fn anisotropy_waves_and_recirculation_are_solved() -> Result<()> {
    let (space, exact) = (space(&Mesh::unit_box([26, 26])?, Family::H1, 3)?, "x^3 + x*y");
    let cases = [
        (Multigrid, vec![Term::diffusion([1.0, 1e-6])], "-6*x"),
        (Direct, vec![Term::diffusion([[0.75, 0.433], [0.433, 0.25]])], "-4.5*x - 0.866"),
        (Direct, vec![Term::diffusion(1.0), Term::mass(-1600.0)], "-6*x - 1600*(x^3 + x*y)"),
        (
            Direct,
            vec![Term::diffusion(1e-3), Term::convection(f("y - 0.5, 0.5 - x"))],
            "-6e-3*x + (y - 0.5)*(3*x^2 + y) + (0.5 - x)*x",
        ),
    ];
    for (rung, terms, source) in cases {
        assert_ends_on(rung, &Problem::new(&space, terms, source)?.dirichlet(f(exact)), exact)?;
    }
    Ok(())
}

#[test]
fn long_graded_and_sheared_cells_are_solved() -> Result<()> {
    let meshes = [
        Mesh::unit_box([256, 6])?,
        grid(2, 36, 1).mesh(|[x, y, _]| [x, (12.0 * (y - 1.0)).exp(), 0.0])?,
        grid(2, 36, 1).mesh(|[x, y, _]| [x, y + 8.0 * (x - 0.5).abs(), 0.0])?,
    ];
    for (mesh, rung) in meshes.into_iter().zip([Multigrid, Multigrid, Direct]) {
        let (space, exact) = (space(&mesh, Family::H1, 2)?, "x^2 + 3*x*y - 2*y^2");
        assert_ends_on(rung, &Problem::new(&space, [Term::diffusion(1.0)], "2")?.dirichlet(f(exact)), exact)?;
    }
    Ok(())
}

#[test]
fn rubber_is_solved() -> Result<()> {
    let (space, exact) = (displacements(&Mesh::unit_box([17, 17])?, 3)?, "2*x^2*y, -2*x*y^2");
    assert_ends_on(
        Direct,
        &Problem::new(&space, [Term::elasticity([4999.0, 1.0])], "-4*y, 4*x")?.dirichlet(f(exact)),
        exact,
    )
}

#[test]
fn a_thin_plate_bends() -> Result<()> {
    // A moment at the free end bends a plate of 200:1 into a parabola, which Poisson's ratio turns into a saddle.
    let (mesh, exact) = (grid(3, 6, 1).mesh(|[x, y, z]| [x, y, z / 200.0])?, "-x*z, y*z/4, (4*x^2 - y^2 + z^2)/8");
    let space = displacements(&mesh, 2)?;
    let problem = Problem::new(&space, [Term::elasticity([1.0, 1.0])], "0, 0, 0")?.dirichlet(on(&[("xmin", exact)]));
    assert_ends_on(Direct, &problem.neumann(on(&[("xmax", "-2.5*z, 0, 0")]))?, exact)
}

#[test]
fn a_slender_beam_bends() -> Result<()> {
    let (mesh, exact) = (grid(2, 26, 1).mesh(|[x, y, _]| [x, y / 1000.0, 0.0])?, "-x*y, x^2/2");
    let space = displacements(&mesh, 2)?;
    let problem = Problem::new(&space, [Term::elasticity([0.0, 1.0])], "0, 0")?;
    assert_ends_on(Direct, &problem.dirichlet(on(&[("xmin", exact), ("xmax", exact)])), exact)
}

#[test]
fn convection_along_a_line_is_solved() -> Result<()> {
    for cells in [200, 2000] {
        let space = space(&Mesh::unit_box([cells])?, Family::H1, 4)?;
        let problem = Problem::new(&space, [Term::diffusion(1.0), Term::convection(1.0)], "1")?.dirichlet(0.0);
        let (report, u) = problem.solve(Auto)?;
        let error = space.l2_error(&u, f("x - (exp(x) - 1)/(exp(1) - 1)"))?;
        assert!(error < 1e-8 && report.iterations() <= 40, "{error:e} after {report}");
    }
    Ok(())
}

#[test]
fn a_solver_that_has_moved_up_stays_there_and_follows_its_operator() -> Result<()> {
    let (space, c) = (space(&Mesh::unit_box([20, 20])?, Family::H1, 4)?, Parameter::new(-1600.0));
    let a = Operator::new(&space, [Term::diffusion(1.0), Term::mass(&c)])?;
    let mut solver = Solver::builder(&a).dirichlet(&space.dirichlet(f("x*y"))?).build()?;
    for (value, most) in [(-1600.0, 40), (-1600.0, 1), (-900.0, 1)] {
        c.set(value);
        let mut u = space.zeros();
        let report = solver.solve(&space.source(f(&format!("{value}*x*y")))?, &mut u)?;
        assert!(report.preconditioner() == Direct && report.iterations() <= most, "{report}");
        assert!(space.l2_error(&u, f("x*y"))? < 1e-9);
    }
    Ok(())
}

#[test]
fn jacobi_takes_over_where_convection_dominates_and_a_factorization_is_dear() -> Result<()> {
    let space: Space = space(&Mesh::unit_box([9, 9, 9])?, Family::H1, 4)?;
    let terms = [Term::diffusion(2e-3), Term::convection([1.0, 0.5, 0.25])];
    let (report, _) = Problem::new(&space, terms, "1")?.dirichlet(0.0).solve(Auto)?;
    assert!(report.preconditioner() == Jacobi && report.notices()[0].contains("convection"), "{report}");
    Ok(())
}

#[test]
fn an_unforeseen_null_space_is_not_magnified() -> Result<()> {
    // Nothing conducts along y, so each line along x has a free constant.
    let (mesh, along_x) = (Mesh::unit_box([6, 6])?, || [Term::diffusion([1.0, 0.0])]);
    let single = Space::<f32>::h1(device(), &mesh, 2)?;
    let (report, u) = Problem::new(&single, along_x(), "cos(pi*x)")?.dirichlet(on(&[("ymin", "0")])).solve(Auto)?;
    assert!(report.converged() && single.l2_norm(&u)? < 0.1, "{report}");

    let double = space(&mesh, Family::H1, 2)?;
    let (a, b) = (Operator::new(&double, along_x())?, double.source(f("cos(pi*x) + 1e-8"))?);
    let floor = double.dirichlet(on(&[("ymin", "0")]))?;
    for preconditioner in [Auto, Direct] {
        let solver = Solver::builder(&a).dirichlet(&floor).preconditioner(preconditioner).build();
        let report = solver?.attempt(&b, &mut double.zeros())?;
        assert!(!report.converged(), "there is no solution, but {report}");
    }
    Ok(())
}

#[test]
fn curl_curl_with_no_mass_takes_a_contrast_or_a_coefficient_in_one_direction() -> Result<()> {
    for (mesh, k, source) in
        [(Mesh::unit_box([4, 4])?, "1 + 1e9*(x < 0.5)", "y, 0"), (Mesh::unit_box([4, 4, 4])?, "0, 0, 1", "y, 0, 0")]
    {
        let edges = space(&mesh, Family::Hcurl, 2)?;
        let problem = Problem::new(&edges, [Term::curl_curl(f(k))], source)?.dirichlet(0.0);
        let ((auto, u), (_, v)) = (problem.solve(Auto)?, problem.solve(Jacobi)?);
        let [found, expected] = [u, v].map(|u| problem.a.form(&u, &u));
        assert!(auto.converged() && (found? / expected? - 1.0).abs() < 1e-6, "{k}: {auto}");
    }
    Ok(())
}
