//! The factorization as a preconditioner, which must leave the Krylov method next to nothing to do.

use crate::{Problem, on};
use sumfact::Family::{H1, Hcurl, Hdiv, L2};
use sumfact::Preconditioner::Direct;
use sumfact::{Device, Mesh, Method, Result, Scalar, Space, Term};
use sumfact_tests::{cube, device, displacements, f, read_mesh, space};

/// Asserts that the factors reach `exact` in at most `most` iterations, and returns the method.
#[track_caller]
fn assert_exact<T: Scalar>(problem: &Problem<'_, T>, exact: &str, bound: f64, most: usize) -> Result<Method> {
    let (report, u) = problem.solve(Direct)?;
    let error = problem.space.l2_error(&u, f(exact))?;
    let is_quick = report.preconditioner() == Direct && report.iterations() <= most;
    assert!(error < bound && is_quick, "off by {error:e} on {:?} after {report}", problem.space);
    Ok(report.method())
}

#[test]
fn definite_indefinite_and_unsymmetric_operators_take_one_iteration() -> Result<()> {
    for (dimension, side, order) in [(1, 70, 4), (2, 9, 3), (3, 4, 3)] {
        let space = space(&cube(dimension, side, 1)?, H1, order)?;
        let flow = ["9", "9, 2", "9, 2, 1"][dimension - 1];
        let cases = [
            (Term::mass(3.0), "3*x^2 - 2", Method::Cg),
            (Term::mass(-300.0), "-300*x^2 - 2", Method::Gmres),
            (Term::convection(f(flow)), "18*x - 2", Method::Gmres),
        ];
        for (term, source, method) in cases {
            let problem = Problem::new(&space, [Term::diffusion(1.0), term], source)?.dirichlet(f("x^2"));
            assert_eq!(assert_exact(&problem, "x^2", 1e-10, 1)?, method);
        }
    }
    Ok(())
}

#[test]
fn signs_faces_and_separate_cells_reach_the_factors() -> Result<()> {
    let mesh = cube(3, 3, 1)?;
    for (family, term) in [(Hcurl, Term::curl_curl(1.0)), (Hdiv, Term::div_div(1.0))] {
        let space = space(&mesh, family, 3)?;
        assert_exact(
            &Problem::new(&space, [term, Term::mass(1.0)], "1, 2, 3")?.dirichlet(f("1, 2, 3")),
            "1, 2, 3",
            1e-10,
            1,
        )?;
    }
    assert_exact(&Problem::new(&space(&mesh, L2, 2)?, [Term::mass(2.0)], "2*x")?, "x", 1e-12, 1)?;
    // u = 1 + x has −u′ + u = 0 at x = 0.
    let (space, terms) = (space(&mesh, H1, 2)?, [Term::diffusion(1.0), Term::robin(on(&[("xmin", "1")]))]);
    assert_exact(&Problem::new(&space, terms, "0")?.dirichlet(on(&[("xmax", "2")])), "1 + x", 1e-12, 1).map(drop)
}

#[test]
fn a_period_that_turns_vectors_reaches_the_factors() -> Result<()> {
    let (space, exact) = (displacements(&read_mesh("periodic-wedge.msh")?, 2)?, "x - y, x + y, z");
    let problem = Problem::new(&space, [Term::elasticity([1.5, 1.0]), Term::mass(1.0)], exact)?.dirichlet(f(exact));
    assert_exact(&problem, exact, 1e-10, 1).map(drop)
}

#[test]
fn convection_alone_needs_rows_exchanged() -> Result<()> {
    // The diagonal is zero but for the outflow.
    let space = space(&Mesh::unit_box([20, 15])?, H1, 3)?;
    let problem = Problem::new(&space, [Term::convection([1.0, 0.0])], "2*x*y")?.dirichlet(on(&[("xmin", "0")]));
    assert_exact(&problem, "x^2*y", 1e-9, 5).map(drop)
}

#[test]
fn a_cell_at_its_own_resonance_is_no_obstacle() -> Result<()> {
    // A quadratic bubble on a cell of length h has the eigenvalue 10 / h², so the first pivot of each cell is zero.
    let space = space(&Mesh::unit_box([31])?, H1, 2)?;
    let problem = Problem::new(&space, [Term::diffusion(1.0), Term::mass(-9610.0)], "-9610*x^2 - 2")?;
    assert_exact(&problem.dirichlet(on(&[("xmin", "0")])).neumann(on(&[("xmax", "2")]))?, "x^2", 1e-9, 3).map(drop)
}

#[test]
fn f32_is_factored_too() -> Result<()> {
    let space = Space::<f32>::h1(device(), &cube(2, 8, 1)?, 3)?;
    let problem = Problem::new(&space, [Term::diffusion(1.0)], "-2")?.dirichlet(f("x^2"));
    assert_exact(&problem, "x^2", 1e-5, 4).map(drop)
}

#[test]
fn an_operator_at_an_eigenvalue_never_counts_as_solved() -> Result<()> {
    // The first eigenvalue of linear elements on n equal cells.
    let (space, cosine) = (space(&Mesh::unit_box([40])?, H1, 1)?, (std::f64::consts::PI / 40.0).cos());
    let terms = [Term::diffusion(1.0), Term::mass(-6.0 * 1600.0 * (1.0 - cosine) / (2.0 + cosine))];
    let problem = Problem::new(&space, terms, "1")?.dirichlet(0.0);
    let report = problem.builder(Direct)?.build()?.attempt(&problem.b, &mut space.zeros())?;
    assert!(!report.converged() && report.iterations() < 500, "{report}");
    Ok(())
}

#[test]
fn the_factors_are_bit_identical_on_any_number_of_threads() -> Result<()> {
    let mesh = cube(3, 8, 1)?;
    for term in [Term::mass(1.0), Term::convection([3.0, 2.0, 1.0])] {
        let solve = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let space = Space::<f64>::h1(&Device::cpu(), &mesh, 3)?;
                let problem = Problem::new(&space, [Term::diffusion(1.0), term.clone()], "x")?.dirichlet(0.0);
                problem.solve(Direct)?.1.read().map(<[f64]>::to_vec)
            })
        };
        assert!(solve(1)? == solve(3)?);
    }
    Ok(())
}
