//! Multigrid's iteration counts, on meshes large enough for algebraic levels.

use crate::{Problem, on};
use sumfact::{Coefficient, Device, Family, Mesh, Preconditioner, Quadrature, Result, Scalar, Space, Term};
use sumfact_tests::{bend, cube, device, displacements, f, grid, read_mesh, space};

fn assert_within<T: Scalar>(problem: &Problem<'_, T>, most: usize) -> Result<()> {
    let (report, _) = problem.solve(Preconditioner::Multigrid)?;
    assert!(
        report.preconditioner() == Preconditioner::Multigrid && report.iterations() <= most,
        "{:?}: {report}",
        problem.space
    );
    Ok(())
}

#[test]
fn poisson_takes_at_most_14_iterations() -> Result<()> {
    for (dimension, side, order) in
        [(1, 5000, 2), (2, 120, 1), (2, 40, 5), (2, 4, 16), (3, 12, 2), (3, 11, 4), (3, 3, 8)]
    {
        let space = space(&cube(dimension, side, 1)?, Family::H1, order)?;
        assert_within(&Problem::new(&space, [Term::diffusion(1.0)], "1 + x*y")?.dirichlet(f("x")), 14)?;
    }
    Ok(())
}

#[test]
fn maxwell_and_grad_div_take_at_most_40_iterations() -> Result<()> {
    for (dimension, side, k) in [(2, 36, "2, 1; 1, 4"), (3, 11, "1")] {
        let (mesh, source) = (cube(dimension, side, 1)?, ["1 + x*y", "exp(y)", "x - z"][..dimension].join(","));
        for (family, term) in [(Family::Hcurl, Term::curl_curl(1.0)), (Family::Hdiv, Term::div_div(1.0))] {
            let space = space(&mesh, family, 2)?;
            let problem = Problem::new(&space, [term, Term::mass(f(k))], &source)?;
            assert_within(&problem.dirichlet(on(&[("xmin", "0"), ("ymax", "0")])), 40)?;
        }
    }
    Ok(())
}

#[test]
fn a_slender_beam_needs_the_rotations_on_every_level() -> Result<()> {
    let points: Vec<_> = (0..17).flat_map(|j| (0..257).flat_map(move |i| [f64::from(i), f64::from(j)])).collect();
    let cells: Vec<_> = (0..16 * 257).filter(|k| k % 257 < 256).flat_map(|k| [k, k + 1, k + 257, k + 258]).collect();
    let clamp: Vec<_> = (0..16).flat_map(|j| [257 * j, 257 * (j + 1)]).collect();
    let space = displacements(&Mesh::builder(2, &points, &cells).boundaries(&clamp, &[1; 16]).build()?, 2)?;
    assert_within(&Problem::new(&space, [Term::elasticity([1.5, 1.0])], "0, -1")?.dirichlet(on(&[("1", "0")])), 25)
}

#[test]
fn jumps_surfaces_and_periodic_meshes_converge_as_fast() -> Result<()> {
    let jump = Term::diffusion(Coefficient::scalar(|p| 1.0 + 999.0 * p.x.less(0.5) * p.y.less(0.5)));
    let cases = [
        (Mesh::unit_box([40, 40])?, vec![jump, Term::robin(1.0)]),
        (read_mesh("shell-o2.msh")?.refine(3)?, vec![Term::diffusion(1.0), Term::mass(1.0)]),
        (read_mesh("quads-periodic.mesh")?.refine(3)?, vec![Term::diffusion(1.0), Term::mass(1.0)]),
    ];
    cases.into_iter().try_for_each(|(mesh, terms)| {
        assert_within(&Problem::new(&space(&mesh, Family::H1, 3)?, terms, "1 + x*y")?, 20)
    })
}

#[test]
fn scales_beyond_f32_take_no_more_iterations() -> Result<()> {
    for (size, k) in [(1e-12, 1e12), (1.0, 1e-42), (1.0, 1e37), (1e9, 1.0)] {
        let space = space(&grid(3, 3, 1).mesh(|x| bend(3, x).map(|x| size * x))?, Family::H1, 3)?;
        assert_within(&Problem::new(&space, [Term::diffusion(k)], "1")?.dirichlet(0.0), 14)?;
    }
    Ok(())
}

#[test]
fn coefficients_given_at_the_points_reach_the_coarse_levels() -> Result<()> {
    let space = Space::builder(Family::H1, 4).quadrature(Quadrature::Lobatto(5)).build(device(), &cube(2, 8, 1)?)?;
    let mut k = space.coordinates()?;
    k.read_write()?.iter_mut().for_each(|x: &mut f64| *x = (9.0 * *x).exp().min(100.0));
    let terms =
        [Term::diffusion(Coefficient::from_points(&space, k, 1, 2)), Term::mass(Coefficient::from_fn(|[x, ..]| [[x]]))];
    assert_within(&Problem::new(&space, terms, "1")?.dirichlet(0.0), 100)
}

#[test]
fn levels_with_no_free_unknown_do_no_harm() -> Result<()> {
    for order in [1, 2, 4] {
        let space = space(&Mesh::unit_box([1, 600])?, Family::H1, order)?;
        let (_, u) =
            Problem::new(&space, [Term::diffusion(1.0)], "0")?.dirichlet(f("x*y")).solve(Preconditioner::Multigrid)?;
        assert!(space.l2_error(&u, f("x*y"))? < 1e-8);
    }
    Ok(())
}

#[test]
fn solutions_are_bit_identical_on_any_number_of_threads() -> Result<()> {
    let mesh = cube(2, 100, 1)?;
    let solve = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let space = Space::<f64>::h1(&Device::cpu(), &mesh, 3)?;
            let (_, u) =
                Problem::new(&space, [Term::diffusion(1.0)], "x")?.dirichlet(0.0).solve(Preconditioner::Multigrid)?;
            u.read().map(<[f64]>::to_vec)
        })
    };
    assert!(solve(1)? == solve(3)?);
    Ok(())
}
