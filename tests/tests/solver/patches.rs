//! Multigrid on distorted and thin cells, where it smooths by patches and lines. All cells are shuffled and turned.

use crate::{Problem, on};
use sumfact::{Coefficient, Family, Mesh, Method, Preconditioner, Result, Scalar, Space, Term};
use sumfact_tests::{device, displacements, f, grid, space};

/// Returns multigrid's iterations to a tolerance, and checks that CG found `exact`.
#[track_caller]
fn iterations<T: Scalar>(problem: &Problem<'_, T>, exact: &str, tolerance: f64) -> Result<usize> {
    let mut u = problem.space.zeros();
    let report = problem.builder(Preconditioner::Multigrid)?.tolerance(tolerance).build()?.solve(&problem.b, &mut u)?;
    let error = problem.space.l2_error(&u, f(exact))? / problem.space.l2_norm(&u)?;
    assert!(error < 1e3 * tolerance && report.method() == Method::Cg, "{error:e} after {report}");
    Ok(report.iterations())
}

/// Six layers along x, in which the cells zigzag between squeezed low and squeezed high, to a share `least`.
fn kershaw(least: f64) -> Result<Mesh> {
    grid(3, 6, 1).mesh(|[x, y, z]| {
        let high = |t: f64| if t <= 0.5 { (2.0 - least) * t } else { 1.0 + least * (t - 1.0) };
        let share = [0.0, 0.0, 1.0, 0.5, 0.0, 1.0, 1.0][(6.0 * x).round() as usize];
        let blend = |t: f64| (1.0 - share) * (1.0 - high(1.0 - t)) + share * high(t);
        [x, blend(y), blend(z)]
    })
}

/// A square or cube whose cells thin geometrically towards the low end of the last axis, to 1/1000 of their width.
fn boundary_layer(dimension: usize, side: usize) -> Result<Mesh> {
    let height = |t: f64| (16.0 * t - 8.0).exp().ln_1p() - (-8.0_f64).exp().ln_1p();
    grid(dimension, side, 1).mesh(|mut x| {
        x[dimension - 1] = height(x[dimension - 1]) / height(1.0);
        x
    })
}

#[test]
fn kershaws_meshes_take_few_iterations() -> Result<()> {
    for (least, order, most) in [(0.3, 7, 20), (0.05, 4, 25)] {
        let space = space(&kershaw(least)?, Family::H1, order)?;
        let problem = Problem::new(&space, [Term::diffusion(1.0)], "-2")?.dirichlet(f("x^2 + y*z"));
        let found = iterations(&problem, "x^2 + y*z", 1e-8)?;
        assert!(found <= most, "{found} iterations at {least}");
    }
    Ok(())
}

#[test]
fn ten_times_the_unknowns_in_a_boundary_layer_take_few_more_iterations() -> Result<()> {
    for (dimension, sides) in [(2, [30, 95]), (3, [6, 13])] {
        let [few, many] = sides.map(|side| {
            let (space, exact) = (space(&boundary_layer(dimension, side)?, Family::H1, 3)?, "x^3 + x*y^2 + z^2");
            let source = if dimension == 2 { "-8*x" } else { "-8*x - 2" };
            iterations(&Problem::new(&space, [Term::diffusion(1.0)], source)?.dirichlet(f(exact)), exact, 1e-10)
        });
        let (few, many) = (few?, many?);
        assert!(many <= 14 && 10 * many <= 13 * few, "{few} and {many} iterations in {dimension}D");
    }
    Ok(())
}

#[test]
fn lines_may_end_freely_or_on_a_robin_term() -> Result<()> {
    let space = space(&Mesh::unit_box([6, 600])?, Family::H1, 4)?;
    for c in [0.0, 30.0, 1e6] {
        // The normal derivative of the solution is zero on the Robin boundary.
        let terms = [Term::diffusion(1.0), Term::robin(Coefficient::piecewise().on("ymin", c))];
        let problem = Problem::new(&space, terms, "-6*x - 2")?.dirichlet(on(&[("xmin", "y^2"), ("xmax", "1 + y^2")]));
        let problem = problem.neumann(on(&[("ymin", &format!("{c}*x^3")), ("ymax", "2")]))?;
        let found = iterations(&problem, "x^3 + y^2", 1e-8)?;
        assert!(found <= 20, "{found} iterations at {c}");
    }
    Ok(())
}

#[test]
fn lines_follow_a_material_that_is_stiff_along_one_axis() -> Result<()> {
    // Where the two plies meet, each is stiff along another axis of the faces between them.
    let (mesh, exact) = (grid(3, 6, 1).mesh(|x| x)?, "x*y + z^2");
    for order in [2, 3] {
        let space = space(&mesh, Family::H1, order)?;
        let plies = Term::diffusion(f("1 + 999*(z < 0.5), 1 + 999*(z > 0.5), 1"));
        let found = iterations(&Problem::new(&space, [plies], "-2")?.dirichlet(f(exact)), exact, 1e-8)?;
        assert!(found <= 40, "{found} iterations at order {order}");
    }
    Ok(())
}

#[test]
fn patches_work_at_any_order_in_f32_and_with_a_mass() -> Result<()> {
    let (mesh, exact) = (grid(2, 6, 1).mesh(|[x, y, _]| [x, y + 3.0 * (x - 0.5).abs(), 0.0])?, "x^2 - x*y");
    for (order, c) in [(2, 0.0), (5, 100.0), (12, 1.0)] {
        let space = Space::<f32>::h1(device(), &mesh, order)?;
        let problem = Problem::new(&space, [Term::diffusion(1.0), Term::mass(c)], &format!("{c}*({exact}) - 2"))?;
        let found = iterations(&problem.dirichlet(f(exact)), exact, 1e-5)?;
        assert!(found <= 12, "{found} iterations at order {order}");
    }
    Ok(())
}

#[test]
fn a_plate_of_thin_cells_bends_without_a_factorization() -> Result<()> {
    let (mesh, exact) = (grid(3, 6, 1).mesh(|[x, y, z]| [x, y, z / 12.0])?, "-x*z, y*z/4, (4*x^2 - y^2 + z^2)/8");
    let space = displacements(&mesh, 3)?;
    let problem = Problem::new(&space, [Term::elasticity([1.0, 1.0])], "0, 0, 0")?.dirichlet(on(&[("xmin", exact)]));
    let found = iterations(&problem.neumann(on(&[("xmax", "-2.5*z, 0, 0")]))?, exact, 1e-9)?;
    assert!(found <= 40, "{found} iterations");
    Ok(())
}
