//! Solvers, against the same solve by one process.

use crate::{assert_alike, meshes, on_ranks};
use sumfact::Family::{H1, Hcurl};
use sumfact::{Flux, Mesh, Method, Newton, Nonlinear, Operator, Preconditioner, Report, Result, Solver, Space, Term};
use sumfact_tests::f;

/// Solves with the boundary held at zero, or else free, and returns the report and the L2 norm of the solution.
fn solve(space: &Space, terms: &[Term], source: &str, held: bool, with: Preconditioner) -> Result<(Report, f64)> {
    let (a, mut u) = (Operator::new(space, terms.to_vec())?, space.zeros());
    let mut builder = Solver::builder(&a).preconditioner(with);
    if held {
        builder = builder.dirichlet(&space.dirichlet(0.0)?);
    }
    let report = builder.build()?.solve(&space.source(f(source))?, &mut u)?;
    Ok((report, space.l2_norm(&u)?))
}

/// An operator that the solver cannot see into.
struct Opaque<'a>(&'a Operator);

impl sumfact::LinearMap for Opaque<'_> {
    fn apply_to(&mut self, x: &sumfact::Vector, y: &mut sumfact::Vector) -> Result<()> {
        self.0.apply(x, y)
    }
}

on_ranks! {
    fn a_map_of_the_users_learns_the_division_from_any_vector_or_is_refused(device on [3]) {
        let space = Space::<f64>::h1(&device, &Mesh::unit_box_on(&device, [5, 4])?, 2)?;
        let (a, b, mut u) = (Operator::new(&space, [Term::mass(1.0)])?, space.source(2.0)?, vec![0.0; space.dofs()]);
        let mut solver = Solver::builder(Opaque(&a)).build()?;
        solver.solve(&b, &mut u[..])?;
        assert!(u.iter().all(|value| (value - 2.0).abs() < 1e-7), "{u:?}");
        let error = solver.solve(b.read()?, &mut sumfact::Vector::zeros(&device, space.dofs())).unwrap_err();
        assert!(error.to_string().contains("vectors of its space"), "{error}");
        Ok(())
    }

    fn meshes_that_differ_only_in_a_coordinate_are_refused(device on [2]) {
        let points = [0.0, 1.0, 2.0 + device.rank() as f64];
        let error = Mesh::builder(1, &points, &[0, 1, 1, 2]).build()?.partition(&device).unwrap_err();
        assert!(error.to_string().contains("different meshes"), "{error}");
        Ok(())
    }

    fn patches_and_lines_work_across_ranks(device on [3]) {
        // Needles get patches alone, and the other cells lines too.
        for (name, most) in [("4x16x16", 25), ("6x6x60", 30), ("9x90", 30)] {
            let [whole, part] = meshes(&device, name, 0)?.map(|mesh| {
                solve(&Space::h1(&device, &mesh, 3)?, &[Term::diffusion(1.0)], "1 + x", true, Preconditioner::Multigrid)
            });
            let (whole, part) = (whole?, part?);
            assert!(part.0.method() == Method::Cg && part.0.iterations() <= most, "{name}: {whole:?}, {part:?}");
            assert_alike([whole, part].map(|both| Ok(vec![both.1])), 1e-8, name)?;
        }
        Ok(())
    }

    fn the_first_rank_factors_for_all(device on [3]) {
        use Preconditioner::{Auto, Direct};
        let problems = [
            ("1x2", (H1, 2, 5), vec![Term::elasticity([1.5, 1.0])], "1, x", true, Direct),
            ("periodic-wedge.msh", (H1, 3, 2), vec![Term::elasticity([1.5, 1.0])], "x, y, 1", true, Direct),
            ("plate-o2.msh", (H1, 1, 3), vec![Term::diffusion(1.0), Term::robin(2.0)], "x", false, Direct),
            ("9x8", (H1, 2, 2), vec![Term::elasticity([1.5, 1.0])], "x-0.5, 0", false, Direct),
            ("plate-o2.msh", (Hcurl, 1, 2), vec![Term::curl_curl(1.0)], "-y, x", false, Direct),
            ("20x20", (H1, 1, 4), vec![Term::diffusion(1.0), Term::mass(-1600.0)], "1+x", true, Auto),
            ("20x20", (H1, 1, 4), vec![Term::diffusion(1e-3), Term::convection([1.0, 0.5])], "1", true, Auto),
        ];
        for (name, (family, copies, order), terms, source, held, with) in problems {
            let norms = meshes(&device, name, 0)?.map(|mesh| {
                let space = Space::builder(family, order).components(copies).build(&device, &mesh)?;
                let (report, norm) = solve(&space, &terms, source, held, with)?;
                let most = if with == Auto { 40 } else { 3 };
                assert!(report.preconditioner() == Direct && report.iterations() <= most, "{name}: {report}");
                Ok(vec![norm])
            });
            assert_alike(norms, 1e-8, name)?;
        }
        Ok(())
    }

    fn every_krylov_method_finds_what_one_process_does(device on [3]) {
        let others = [
            (Method::Cg, Term::mass(1.0)),
            (Method::Minres, Term::mass(-70.0)),
            (Method::Gmres, Term::convection([4.0, 1.0])),
        ];
        for (method, term) in others {
            let norms = meshes(&device, "7x6", 0)?.map(|mesh| {
                let (space, terms) = (Space::h1(&device, &mesh, 3)?, [Term::diffusion(1.0), term.clone()]);
                let (report, norm) = solve(&space, &terms, "1+x", true, Preconditioner::Jacobi)?;
                assert_eq!(report.method(), method);
                Ok(vec![norm])
            });
            assert_alike(norms, 1e-8, method)?;
        }
        Ok(())
    }

    fn each_free_body_has_its_own_mean_across_the_ranks(device on [3, 8]) {
        // Two strips of three squares, one above the other. The load balances on each.
        let points: Vec<_> = (0..16).flat_map(|k| [f64::from(k % 4), f64::from(k / 4) * 0.5]).collect();
        let cells: Vec<_> = [0, 1, 2, 8, 9, 10].into_iter().flat_map(|k| [k, k + 1, k + 4, k + 5]).collect();
        let whole = Mesh::builder(2, &points, &cells).build()?;
        let problems = [(1, Term::diffusion(1.0), "(x-1.5)*(1+y)"), (2, Term::elasticity([1.5, 1.0]), "x-1.5, 0")];
        for (copies, term, source) in problems {
            let norms = [whole.clone(), whole.partition(&device)?].map(|mesh| {
                let space = Space::builder(H1, 3).components(copies).build(&device, &mesh)?;
                Ok(vec![solve(&space, std::slice::from_ref(&term), source, false, Preconditioner::Jacobi)?.1])
            });
            assert_alike(norms, 1e-8, copies)?;
        }
        Ok(())
    }

    fn weak_equations_are_solved_as_by_one_process(device on [3]) {
        let conductor = f("1 + 1e11*(abs(x - 0.5) < 0.25)*(abs(y - 0.5) < 0.25)");
        let problems = [
            (H1, vec![Term::diffusion(conductor)], "1 + x"),
            (Hcurl, vec![Term::curl_curl(1.0), Term::mass(1e-14)], "y*y, x"),
        ];
        for (family, terms, source) in problems {
            let norms = meshes(&device, "8x8", 0)?.map(|mesh| {
                let space = Space::builder(family, 2).build(&device, &mesh)?;
                Ok(vec![solve(&space, &terms, source, true, Preconditioner::Auto)?.1])
            });
            assert_alike(norms, 1e-7, family)?;
        }
        Ok(())
    }

    fn newton_takes_the_steps_of_one_process(device on [3]) {
        let figures = meshes(&device, "9x8", 0)?.map(|mesh| {
            let space = Space::<f64>::h1(&device, &mesh, 3)?;
            let term = Term::custom(&space, |_, u| Flux::gradient((1.0 + u.value() * u.value()) * u.gradient()));
            let (problem, mut u) = (Nonlinear::new(&space, [term, Term::mass(1.0)])?, space.zeros());
            let held = space.dirichlet(f("x*y"))?;
            let report = Newton::new(&problem).dirichlet(&held).solve(&space.source(9.0)?, &mut u)?;
            Ok(vec![space.l2_norm(&u)?, report.iterations() as f64])
        });
        assert_alike(figures, 1e-8, "")
    }
}
