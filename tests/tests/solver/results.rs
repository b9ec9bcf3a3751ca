//! Values at points, integrals and extremes, and the loads and coefficients that read the normal or the unknown.

use sumfact::{
    Coefficient, ErrorKind, Family, Functional, Mesh, Newton, Nonlinear, Operator, Parameter, Result, Scope, Space,
    Term,
};
use sumfact_tests::Filling;
use sumfact_tests::{assert_close, assert_same, bend, cube, device, f, mapped_box, noise, read_mesh, space, turn};

#[track_caller]
fn refused<R: std::fmt::Debug>(result: Result<R>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(words), "expected {words:?}: {error:?}");
}

#[test]
fn points_are_found_in_curved_cells_and_on_their_boundary() -> Result<()> {
    for d in 1..=3 {
        let space = space(&cube(d, 3, 3)?, Family::H1, 3)?;
        let u = space.interpolate(f("1 + x - 2*y + 3*z"))?;
        // A third of the coordinates are 0 or 1.
        let points: Vec<_> = noise(200 * d, 5).into_iter().map(|x| (0.5 + 0.75 * x).clamp(0.0, 1.0)).collect();
        let found = space.probes(&u, space.parse("u, grad(u)")?, &space.mesh().locate(&points)?)?;
        let slope = &[1.0, -2.0, 3.0][..d];
        for (x, found) in points.chunks(d).zip(found.chunks(1 + d)) {
            let value = x.iter().zip(slope).fold(1.0, |sum, (x, slope)| sum + x * slope);
            let exact = [&[value], slope].concat();
            assert!(found.iter().zip(exact).all(|(a, b)| (a - b).abs() < 1e-10), "at {x:?}: {found:?}");
        }
    }
    Ok(())
}

#[test]
fn every_family_has_its_value_and_derivative_at_a_point() -> Result<()> {
    for (d, family, function, asked, exact) in [
        (2, Family::Hcurl, "x - y, 3*x", "u, curl(u)", &[-0.4, 0.6, 4.0][..]),
        (3, Family::Hcurl, "z, 2*x, 3*y", "u, curl(u)", &[0.5, 0.4, 1.8, 3.0, 1.0, 2.0]),
        (2, Family::Hdiv, "x - y, 3*y", "u, div(u)", &[-0.4, 1.8, 4.0]),
        (3, Family::Hdiv, "x, z, 2*z", "u, div(u)", &[0.2, 0.5, 1.0, 3.0]),
        (3, Family::L2, "x*y", "u, grad(u)", &[0.12, 0.6, 0.2, 0.0]),
    ] {
        let space = space(&mapped_box(&[2; 3][..d], 1, |[x, y, z]| turn(d, [x + 0.3 * y, 2.0 * y, z]))?, family, 2)?;
        let (u, point) = (space.interpolate(f(function))?, &[0.2, 0.6, 0.5][..d]);
        assert_same(&space.probe(&u, space.parse(asked)?, point)?, exact, family);
        // A point load is the transpose of a probe.
        let force = f(["2", "2, 3", "2, 3, 5"][space.components() - 1]);
        let work: f64 = exact[..space.components()].iter().zip([2.0, 3.0, 5.0]).map(|(u, force)| u * force).sum();
        assert_close(space.point_load(force, point)?.dot(&u)?, work, family);
    }
    Ok(())
}

#[test]
fn a_probe_takes_the_mean_where_cells_meet_and_the_normal_on_the_boundary() -> Result<()> {
    let space = space(&Mesh::unit_box([2, 2])?, Family::H1, 1)?;
    let u = space.interpolate(f("max(x, 4*x - 1.5)"))?;
    assert_same(&space.probe(&u, space.parse("grad(u).x")?, [0.5, 0.5])?, &[2.5], "between the slopes 1 and 4");
    assert_same(&space.probe(&u, space.parse("dot(grad(u), n)")?, [0.0, 0.5])?, &[-1.0], "on the boundary");
    assert_close(space.point_load(3.0, [0.5, 0.5])?.sum()?, 3.0, "a load at a vertex");
    refused(space.probe(&u, space.parse("n")?, [0.3, 0.3]), "not on the boundary");
    refused(space.probe(&u, space.parse("1/u")?, [0.0, 0.3]), "NaN or infinite at (0.0, 0.3)");
    Ok(())
}

#[test]
fn a_point_outside_is_refused_with_its_distance() -> Result<()> {
    let slanted = mapped_box(&[3, 2], 1, |[x, y, z]| turn(2, [x + 5.0 * y, y, z]))?;
    refused(slanted.locate(&turn(2, [0.7, -0.25, 0.0])[..2]), "outside the mesh, at a distance of 2.500e-1");
    refused(cube(3, 2, 2)?.locate(&[4.0, 5.0, 0.3]), "distance of 5.000e0");
    let ring =
        mapped_box(&[2, 5], 3, |[r, turn, _]| [(1.0 + r) * (3.0 * turn).cos(), (1.0 + r) * (3.0 * turn).sin(), 0.0])?;
    refused(ring.locate(&[0.3, 0.4]), "distance of 5.00");
    // The true circles are not quite the mesh's.
    ring.locate(&Vec::from_iter(
        (0..30).flat_map(|k| [f64::cos, f64::sin].map(|of| f64::from(1 + k % 2) * of(0.1 * f64::from(k)))),
    ))?;
    refused(ring.locate(&[f64::NAN, 0.0]), "finite");
    Ok(())
}

#[test]
fn extremes_are_found_between_the_nodes() -> Result<()> {
    for d in 1..=3 {
        let space = space(&mapped_box(&[3; 3][..d], 2, |x| bend(d, x))?, Family::H1, 4)?;
        let centre = &[0.37, 0.61, 0.13][..d];
        let bump = ["7 - (x - 0.37)^2", "2*(y - 0.61)^2 - (x - 0.37)*(y - 0.61)", "(z - 0.13)^2"][..d].join(" - ");
        let (u, value) = (space.interpolate(f(&bump))?, Coefficient::unknown(&space));
        let top = space.maximum(&u, &value, None)?;
        assert!(
            (top.value - 7.0).abs() < 1e-11 && top.point.iter().zip(centre).all(|(a, b)| (a - b).abs() < 1e-5),
            "{top:?}"
        );
        let side = space.minimum(&u, space.parse("u * n.x")?, Some("xmin"))?;
        let exact = 0.37 * 0.37 * if d == 1 { 1.0 } else { 0.875 } - 7.0;
        assert!((side.value - exact).abs() < 1e-11 && side.point[0].abs() < 1e-14, "{side:?}");
    }
    let space = space(&mapped_box(&[2, 2], 1, |x| x)?, Family::H1, 1)?;
    let u = space.interpolate(f("x - 0.6"))?;
    assert_close(space.maximum(&u, space.parse("sqrt(-u)")?, Some("near"))?.value, 0.6_f64.sqrt(), "in a region");
    refused(space.maximum(&u, space.parse("sqrt(-u)")?, None), "NaN");
    refused(space.maximum(&u, space.parse("grad(u)")?, None), "scalar");
    Ok(())
}

#[test]
fn integrals_read_materials_by_region_also_on_the_boundary() -> Result<()> {
    let space = space(&mapped_box(&[4, 2, 1], 1, |x| x)?, Family::H1, 2)?;
    let (t, u) = (Parameter::new(1.0), space.interpolate(f("x + y^2"))?);
    let flux = Coefficient::flux(&space, Coefficient::piecewise().on("near", 8.0).on("far", 4.0));
    let scope = Scope::of(&space).define("flux", flux)?.define("t", &t)?;
    assert_same(&space.integral(&u, scope.parse("flux")?, None)?, &[-5.0, -5.0, 0.0], "in all cells");
    assert_same(&space.integral(&u, scope.parse("flux.x, 1")?, Some("near"))?, &[-2.0, 0.25], "in a region");
    let outflow = Functional::new(&space, scope.parse("t * dot(flux, n)")?, Some("ymax"))?;
    t.set(3.0);
    assert_same(&outflow.value(&u)?, &[-30.0], "through a boundary");
    refused(space.integral(&u, scope.parse("n")?, Some("far")), "only on a boundary");
    refused(space.integral(&u, 1.0, Some("top")), "`ymax`");
    refused(space.interpolate(scope.parse("u")?), "reads the unknown");
    refused(space.source(scope.parse("u")?), "reads the unknown");
    let other = sumfact_tests::space(space.mesh(), Family::Hcurl, 1)?;
    refused(other.integral(&other.zeros(), scope.parse("u")?, None), "this space");
    refused(other.probe(&other.zeros(), scope.parse("u")?, [0.5; 3]), "this space");
    refused(other.maximum(&other.zeros(), scope.parse("u")?, None), "this space");
    Ok(())
}

#[test]
fn a_function_moves_to_another_mesh_of_the_same_curved_body() -> Result<()> {
    let from = space(&read_mesh("plate-o3.msh")?, Family::H1, 3)?;
    let u = from.interpolate(f("x - 2*y"))?;
    // The straight sides of this mesh cut across the hole.
    let to = Space::<f32>::hcurl(device(), &read_mesh("plate-triangles.msh")?, 2)?;
    assert!(to.l2_error(&to.transfer(&from, &u, from.parse("grad(u)")?)?, [1.0, -2.0])? < 1e-5);
    let beyond = space(&from.mesh().scale(3.0)?, Family::H1, 1)?;
    refused(beyond.transfer(&from, &u, Coefficient::unknown(&from)), "outside");
    Ok(())
}

#[test]
fn coefficients_and_loads_that_read_the_unknown_have_an_exact_jacobian() -> Result<()> {
    let space = space(&mapped_box(&[2, 2], 2, |x| bend(2, x))?, Family::H1, 2)?;
    let pieces = |first, text, second, other| {
        Ok(Coefficient::piecewise().on(first, space.parse(text)?).on(second, space.parse(other)?))
    };
    let terms = [
        Term::diffusion(pieces("near", "table(u, 0, 1, 1.3, 3, 5, 2), 1", "far", "2")?),
        Term::source(pieces("near", "x", "far", "sin(u) * norm(grad(u))")?),
        Term::neumann(pieces("xmax", "-u^4 * n.x", "ymin", "1")?),
        Term::robin(space.parse("u")?),
    ];
    assert_eq!(Operator::new(&space, terms.clone()).unwrap_err().kind(), ErrorKind::Argument);
    let (problem, u, direction) =
        (Nonlinear::new(&space, terms)?, space.interpolate(f("1 + x + y^2"))?, space.interpolate(f("x*y - 1"))?);
    let (mut difference, mut image) = (space.zeros(), space.zeros());
    for step in [1e-6, -1e-6] {
        let mut moved = u.try_clone()?;
        moved.add_scaled(step, &direction)?;
        problem.residual(&moved, &mut image)?;
        difference.add_scaled(0.5 / step, &image)?;
    }
    problem.jacobian(&u)?.apply(&direction, &mut image)?;
    difference.add_scaled(-1.0, &image)?;
    assert!(difference.norm()? < 1e-8 * image.norm()?, "{}", difference.norm()?);

    // With k = 1 + 2u, u + u² is linear in x. A load that does not read u can be a term too.
    let space = sumfact_tests::space(&Mesh::unit_box([4])?, Family::H1, 8)?;
    let (problem, mut u) = (
        Nonlinear::new(
            &space,
            [Term::diffusion(space.parse("table(u, -1, -1, 9, 19)")?), Term::neumann(2.0).on("xmax")],
        )?,
        space.zeros(),
    );
    Newton::new(&problem).dirichlet(&space.dirichlet(0.0)?).solve(&space.zeros(), &mut u)?;
    assert!(space.l2_error(&u, f("sqrt(0.25 + 2*x) - 0.5"))? < 1e-6);
    Ok(())
}

#[test]
fn boundary_data_reads_the_normal_in_every_family() -> Result<()> {
    for d in [2, 3] {
        let mesh = mapped_box(&[2; 3][..d], 1, |x| turn(d, x))?;
        let (along, across) = (["-0.6, 0.8", "-0.6, 0.768, 0.224"][d - 2], ["0.8, 0.6", "0.8, 0.576, 0.168"][d - 2]);
        let field = format!("2*({along}) + 3*({across})");
        let edges = space(&mesh, Family::Hcurl, 1)?;
        let u = edges.interpolate(f(&field))?;
        assert_close(Operator::new(&edges, [Term::robin(5.0).on("xmax")])?.form(&u, &u)?, 20.0, "impedance");
        let load = Coefficient::piecewise().on("xmax", edges.parse(&format!("7*n + ({along})"))?);
        assert_close(edges.neumann(load)?.dot(&u)?, 2.0, "hcurl");
        let faces = space(&mesh, Family::Hdiv, 1)?;
        let load = Coefficient::piecewise().on("xmin", faces.parse(&format!("dot(n, ({across}))"))?);
        assert_close(faces.neumann(load)?.dot(&faces.interpolate(f(&field))?)?, 3.0, "hdiv");
        let nodes = sumfact_tests::displacements(&mesh, 2)?;
        let mut pushed = nodes.dirichlet(Coefficient::piecewise().on("xmin", nodes.parse("2*n")?))?;
        let moved = nodes.integral(pushed.values()?, nodes.parse(&format!("dot(u, ({across}))"))?, Some("xmin"))?;
        assert_close(moved[0], -2.0, "Dirichlet data");
        assert_close(
            nodes.load(Term::pressure(5.0).on("xmax"))?.dot(&nodes.interpolate(f(&field))?)?,
            -15.0,
            "pressure",
        );
    }
    Ok(())
}

#[test]
fn a_point_load_follows_its_parameter() -> Result<()> {
    let (space, t) = (space(&cube(2, 2, 2)?, Family::H1, 2)?, Parameter::new(1.0));
    let mut load = space.tracked_point_load(Coefficient::scalar(|p| p.parameter(&t) * p.x), [0.3, 0.8])?;
    t.set(10.0);
    assert_close(load.current()?.dot(&space.interpolate(f("y"))?)?, 2.4, "t x y");
    Ok(())
}

#[test]
fn probes_extremes_and_point_loads_work_on_every_shape() -> Result<()> {
    for filling in
        [Filling::TrianglesAndQuadrilaterals, Filling::Tetrahedra, Filling::PrismsAndTetrahedra, Filling::Everything]
    {
        let d = if filling == Filling::TrianglesAndQuadrilaterals { 2 } else { 3 };
        let space = space(&filling.cells(2).mesh(2, 1, |x| bend(d, x))?, Family::H1, 4)?;
        let bump = ["7 - (x - 0.37)^2", "2*(y - 0.61)^2", "(z - 0.13)^2"][..d].join(" - ");
        let slope = ["2*(0.37 - x)", "4*(0.61 - y)", "2*(0.13 - z)"][..d].join(",");
        let (u, error) =
            (space.interpolate(f(&bump))?, space.parse(&format!("abs(u - ({bump})) + norm(grad(u) - ({slope}))"))?);
        // Some of the points are vertices.
        let points: Vec<_> = noise(100 * d, 5).into_iter().map(|x| (0.5 + 0.9 * x).clamp(0.0, 1.0)).collect();
        let errors = space.probes(&u, &error, &space.mesh().locate(&points)?)?;
        assert!(errors.iter().all(|&error| error < 1e-9), "{filling:?}: {errors:?}");
        assert!(space.maximum(&u, &error, None)?.value < 1e-6, "{filling:?}");
        assert_close(space.maximum(&u, Coefficient::unknown(&space), None)?.value, 7.0, "between the nodes");
        assert_close(space.point_load(2.0, &[0.37, 0.61, 0.13][..d])?.dot(&u)?, 14.0, "a point load");
        refused(space.mesh().locate(&[1.25, 0.3, 0.6][..d]), "distance of 2.500e-1");
        for family in [Family::Hcurl, Family::Hdiv].into_iter().filter(|_| filling != Filling::Everything) {
            let space = sumfact_tests::space(&filling.cells(2).mesh(1, 1, |x| x)?, family, 2)?;
            let field = ["x - y, 3*x", "x - y, 3*x, 0"][d - 2];
            let derivative = if family == Family::Hcurl { "norm(curl(u))" } else { "4 * div(u)" };
            let asked = space.parse(&format!("norm(u - ({field})) + {derivative}"))?;
            assert_same(&space.probe(&space.interpolate(f(field))?, asked, &[0.2, 0.6, 0.7][..d])?, &[4.0], family);
        }
    }
    Ok(())
}

#[test]
fn the_normal_of_a_boundary_inside_the_mesh_keeps_its_side() -> Result<()> {
    for d in [2, 3] {
        // Among 4^d cubes, boundary 10 is the surface of the 2^d in the middle, and 20 is the plane y = 2 outside them.
        let lattice = |n: usize| (0..n.pow(d as u32)).map(move |k| [k % n, k / n % n, k / n / n]);
        let points: Vec<_> = lattice(5).flat_map(|at| at.into_iter().take(d).map(|x| x as f64)).collect();
        let vertex = |cell: [usize; 3], at: [usize; 3]| (0..3).rev().fold(0, |number, k| 5 * number + cell[k] + at[k]);
        let cells: Vec<_> = lattice(4).flat_map(|cell| lattice(2).map(move |at| vertex(cell, at))).collect();
        let is_inside = |cell: [usize; 3]| cell[..d].iter().all(|x| (1..3).contains(x));
        let (mut faces, mut ids) = (Vec::new(), Vec::new());
        for (cell, side) in lattice(4).flat_map(|cell| (0..2 * d).map(move |side| (cell, side))) {
            let id = if is_inside(cell) {
                (cell[side / 2] == 1 + side % 2).then_some(10)
            } else {
                (side == 2 && cell[1] == 2).then_some(20)
            };
            ids.extend(id);
            faces.extend(lattice(2).filter(|at| id.is_some() && at[side / 2] == side % 2).map(|at| vertex(cell, at)));
        }
        for (region, sign) in [(1, 1.0), (2, 1.0), (3, -1.0)] {
            let regions: Vec<_> = lattice(4).map(|cell| if is_inside(cell) { region } else { 2 }).collect();
            let space = space(
                &Mesh::builder(d, &points, &cells).regions(&regions).boundaries(&faces, &ids).build()?,
                Family::H1,
                1,
            )?;
            let integral = |text, group| space.integral(&space.zeros(), space.parse(text)?, Some(group));
            assert_close(integral("x * n.x + y * n.y", "10")?[0], sign * [8.0, 16.0][d - 2], "twice the volume");
            assert_close(integral("n.y", "20")?[0], [2.0, 12.0][d - 2], "the area of the cut");
        }
    }
    Ok(())
}
