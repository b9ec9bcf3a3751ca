//! Pins, groups of points and edges, sliding walls, bodies of revolution, and the reactions of them all.

use sumfact::Preconditioner::{Direct, Jacobi, Multigrid};
use sumfact::{
    Coefficient, Dirichlet, Family, Field, Mesh, Newton, Nonlinear, Operator, Preconditioner, Reaction, Result,
};
use sumfact::{Solid, Solver, Space, SpaceBuilder, Supports, Term, Vector};
use sumfact_tests::{
    SIDES, assert_close, bend, device, displacements, f, mapped_box, mapped_cells, read_mesh, space, turn,
};

fn sliding(mesh: &Mesh, order: usize, walls: &[&str]) -> Result<Space> {
    walls
        .iter()
        .fold(Space::builder(Family::H1, order).components(mesh.dimension()), SpaceBuilder::slip)
        .build(device(), mesh)
}

/// Returns the solution, A u − b and the number of iterations.
fn solve(
    a: &Operator,
    b: &Vector,
    fixed: Option<&Dirichlet>,
    preconditioner: Preconditioner,
) -> Result<(Vector, Vector, usize)> {
    let builder = fixed.into_iter().fold(Solver::builder(a), |builder, fixed| builder.dirichlet(fixed));
    let (mut u, mut residual) = (b.zeros_like(), b.zeros_like());
    let report = builder.preconditioner(preconditioner).build()?.solve(b, &mut u)?;
    a.apply(&u, &mut residual)?;
    residual.add_scaled(-1.0, b).map(|()| (u, residual, report.iterations()))
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "{what:?}: got {found:?}, not {expected:?}");
}

#[test]
fn reactions_balance_the_loads() -> Result<()> {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (d, is_solid, is_turned) = ([2, 2, 3][seed as usize % 3], seed % 4 > 0, random.bool());
        let (cells, bulge) = (Vec::from_iter((0..d).map(|_| random.usize(2..6 - d))), 0.2 * f64::from(random.bool()));
        let map = |x: [f64; 3]| {
            let [x, y, z] = bend(d, x);
            let curved = [x + bulge * y * y, y + bulge * x * (1.0 - x), z];
            if is_turned { turn(d, curved) } else { curved }
        };
        let (mesh, order) = (mapped_cells(&cells, random.usize(1..3), seed % 5 < 2, map)?, random.usize(1..7 - d));
        // One side is clamped. Each other is free, slides, or has data. That leaves components open only where the walls
        // are not oblique to all axes.
        let mut sides = SIDES[..2 * d].to_vec();
        random.shuffle(&mut sides);
        let kinds: Vec<_> = (0..2 * d).map(|k| if k == 0 { 0 } else { random.usize(0..5) }).collect();
        let walls: Vec<_> = (0..2 * d).filter(|&k| is_solid && kinds[k] > 2).map(|k| sides[k]).collect();
        let (n, may_open) = (if is_solid { d } else { 1 }, is_solid && (d == 2 || walls.is_empty()));
        let mut vector = |is_open: bool| {
            let open = if is_open { random.usize(..n) } else { n };
            let entry = |c| if c == open { "free".to_owned() } else { format!("{} * (1 + x*y)", random.f64() - 0.5) };
            f(&Vec::from_iter((0..n).map(entry)).join(","))
        };
        let held: Vec<_> = (0..2 * d).filter(|&k| kinds[k] < 2).collect();
        let data =
            held.iter().fold(Coefficient::piecewise(), |data, &k| data.on(sides[k], vector(kinds[k] == 1 && may_open)));
        let supports = Supports::new().dirichlet(data).named_pin(
            "pin",
            vector(may_open),
            &map([0, 1, 2].map(|k| cells.get(k).map_or(0.0, |&n| 1.0 / n as f64)))[..d],
        );
        let (source, traction, force, point) = (vector(false), vector(false), vector(false), map([0.4, 0.55, 0.3]));

        let space = if is_solid { sliding(&mesh, order, &walls) } else { space(&mesh, Family::H1, order) }?;
        let load = |space: &Space| {
            let mut b = space.source(&source)?;
            b.add_scaled(1.0, &space.neumann(&traction)?)?;
            b.add_scaled(1.0, &space.point_load(&force, &point[..d])?).map(|()| b)
        };
        let term =
            if is_solid { Term::solid(&Solid::new(&mesh, f("2 + x"), 0.3)?) } else { Term::diffusion(f("2 + x")) };
        let fixed = space.constrain(&supports)?;
        let (_, residual, _) = solve(&Operator::new(&space, [term])?, &load(&space)?, Some(&fixed), Direct)?;
        let plain = load(&Space::builder(Family::H1, order).components(n).build(device(), &mesh)?)?;
        let mut net: Vec<f64> =
            (0..n).map(|c| Ok(plain.read()?.iter().skip(c).step_by(n).sum())).collect::<Result<_>>()?;
        for support in held.iter().map(|&k| sides[k]).chain(walls.clone()).chain(["pin"]) {
            net.iter_mut()
                .zip(Reaction::new(&space, Some(&fixed), support)?.value(&residual)?)
                .for_each(|(net, r)| *net += r);
        }
        assert_near(&net, &vec![0.0; n], 1e-12, (seed, &space, &kinds));
    }
    Ok(())
}

#[test]
fn a_block_between_slanted_walls_is_squeezed_evenly_by_every_solver() -> Result<()> {
    for (d, cells, is_cut) in [(2, 24, false), (3, 7, false), (3, 4, true)] {
        let mesh = mapped_cells(&[cells; 3][..d], 1, is_cut, |x| turn(d, bend(d, x)))?;
        let walls: Vec<_> = SIDES[..2 * d].iter().copied().filter(|&side| side != "xmax").collect();
        let (space, [ax, ay, az]) = (sliding(&mesh, 2, &walls)?, turn(d, [1.0, 0.0, 0.0]));
        // λ + 2μ = 4, so the strain is −1/2, and the walls press with λ/2.
        let axis = format!("({})", Vec::from_iter([ax, ay, az][..d].iter().map(f64::to_string)).join(","));
        let exact = f(&format!("-0.5 * ({ax}*x + {ay}*y + {az}*z) * {axis}"));
        let (a, b) =
            (Operator::new(&space, [Term::elasticity([2.0, 1.0])])?, space.load(Term::pressure(2.0).on("xmax"))?);
        assert!(space.l2_error(&space.interpolate(&exact)?, &exact)? < 1e-13);
        for preconditioner in [Jacobi, Multigrid, Direct] {
            let (u, residual, iterations) = solve(&a, &b, None, preconditioner)?;
            assert!(space.l2_error(&u, &exact)? < 1e-8, "{preconditioner} in {d}D");
            assert!(
                preconditioner == Jacobi || iterations <= 25,
                "{iterations} iterations of {preconditioner} in {d}D"
            );
            for (wall, force) in [("xmin", [2.0, 0.0, 0.0]), ("ymax", [0.0, -1.0, 0.0])] {
                assert_near(&Reaction::new(&space, None, wall)?.value(&residual)?, &turn(d, force)[..d], 1e-7, wall);
            }
        }
    }
    // A pressure that falls as the block gives way: 4 s = 3 − 2 s.
    let mesh = mapped_box(&[3, 2], 1, |x| turn(2, x))?;
    let space = sliding(&mesh, 2, &["xmin", "ymin", "ymax"])?;
    let terms = [Term::elasticity([2.0, 1.0]), Term::pressure(space.parse("3 + 2*dot(u, n)")?).on("xmax")];
    let mut u = space.zeros();
    Newton::new(&Nonlinear::new(&space, terms)?).solve(&space.zeros(), &mut u)?;
    assert_close(space.maximum(&u, space.parse("norm(u)")?, None)?.value, 0.5, "by Newton's method");
    Ok(())
}

#[test]
fn a_wall_shares_a_corner_with_a_roller_and_leaves_a_motion_along_itself_free() -> Result<()> {
    // A wedge under the same pressure from all sides. Its wall is so flat that it holds the roller's component too.
    let mesh = mapped_box(&[2, 2], 1, |[x, y, _]| [x + 2.0 * y, y, 0.0])?;
    let space = sliding(&mesh, 2, &["xmin"])?;
    let roller = space.dirichlet(Coefficient::piecewise().on("ymin", [None, Some(0.0)]))?;
    let (a, b) = (
        Operator::new(&space, [Term::elasticity([1.0, 1.0])])?,
        space.load(Term::pressure(4.0).on("xmax").on("ymax"))?,
    );
    let (u, residual, _) = solve(&a, &b, Some(&roller), Direct)?;
    assert!(space.l2_error(&u, f("-x, -y"))? < 1e-12);
    for (support, force) in [("xmin", [4.0, -8.0]), ("ymin", [0.0, 4.0])] {
        assert_near(&Reaction::new(&space, Some(&roller), support)?.value(&residual)?, &force, 1e-12, support);
    }
    assert!(Reaction::new(&space, Some(&roller), "xmax").unwrap_err().to_string().contains("no reaction"));

    let b = space.load(Term::pressure(4.0).on("xmax").on("ymin").on("ymax"))?;
    for preconditioner in [Multigrid, Direct] {
        let u = solve(&a, &b, None, preconditioner)?.0;
        assert_near(
            &space.probe(&u, space.parse("grad(u)")?, [1.0, 0.3])?,
            &[-1.0, 0.0, 0.0, -1.0],
            1e-8,
            preconditioner,
        );
        assert_near(
            &space.integral(&u, space.parse("dot(u, (2, 1))")?, None)?,
            &[0.0],
            1e-9,
            "the mean along the wall",
        );
    }
    let pushed = Solver::builder(&a).build()?.solve(&space.source([2.0, 1.0])?, &mut space.zeros());
    assert!(pushed.unwrap_err().to_string().contains("incompatible"));
    Ok(())
}

#[test]
fn a_shaft_turns_freely_in_a_curved_bearing() -> Result<()> {
    let ring = |[r, angle, _]: [f64; 3]| [(1.0 + r) * angle.cos(), (1.0 + r) * angle.sin(), 0.0];
    let mesh = mapped_box(&[2, 4], 4, ring)?;
    let (space, rotation) = (sliding(&mesh, 4, &["xmin", "xmax"])?, f("-y, x"));
    let turned = space.dirichlet(Coefficient::piecewise().on("ymin", &rotation))?;
    let a = Operator::new(&space, [Term::elasticity([1.0, 1.0])])?;
    for preconditioner in [Multigrid, Direct] {
        assert!(space.l2_error(&solve(&a, &space.zeros(), Some(&turned), preconditioner)?.0, &rotation)? < 1e-5);
    }

    // With no such data nothing holds the rotation, although the normals of an irregular mesh are a little off.
    let space = sliding(&mapped_box(&[2, 7], 2, |[r, t, _]| ring([r, t + t * t, 0.0]))?, 3, &["xmin", "xmax"])?;
    let a = Operator::new(&space, [Term::elasticity([1.0, 1.0])])?;
    let u = solve(&a, &space.source(f("x, y"))?, None, Direct)?.0;
    assert!(space.integral(&u, space.parse("cross((x, y), u)")?, None)?[0].abs() < 1e-2 * space.l2_norm(&u)?);
    assert!(solve(&a, &space.source(&rotation)?, None, Direct).unwrap_err().to_string().contains("incompatible"));

    // Nor does a polygon that stands for the bearing.
    let polygon = mapped_box(&[2, 30], 1, |[r, t, _]| ring([r, t + 0.2 * t * t, 0.0]))?;
    let space = sliding(&polygon, 2, &["xmin", "xmax"])?;
    let a = Operator::new(&space, [Term::elasticity([1.0, 1.0])])?;
    assert!(solve(&a, &space.source(&rotation)?, None, Direct).unwrap_err().to_string().contains("incompatible"));

    // A sector, which is periodic by a rotation, is squeezed along its axis inside a tube.
    let space = sliding(&read_mesh("periodic-wedge.msh")?, 2, &["outer", "bottom"])?;
    let (a, b) = (Operator::new(&space, [Term::elasticity([2.0, 1.0])])?, space.load(Term::pressure(4.0).on("top"))?);
    let u = solve(&a, &b, None, Multigrid)?.0;
    assert!(space.l2_error(&u, f("0, 0, -z"))? < 1e-8 * space.l2_norm(&u)?);
    Ok(())
}

#[test]
fn a_body_of_revolution_has_hoop_terms_up_to_its_axis() -> Result<()> {
    let mesh = mapped_cells(&[3, 2], 2, true, |x| bend(2, x))?.axisymmetric()?;
    let (space, solid) = (displacements(&mesh, 2)?, Solid::new(&mesh, 10.0, 0.25)?.thermal_strain(0.5));
    // Nothing holds this cylinder along its axis. The pressure takes back 0.1 of the thermal strain.
    let (a, mut b) = (Operator::new(&space, [Term::solid(&solid)])?, space.load(Term::pressure(2.0))?);
    b.add_scaled(1.0, &space.load(Term::thermal_strain(&solid))?)?;
    for preconditioner in [Jacobi, Multigrid, Direct] {
        let u = solve(&a, &b, None, preconditioner)?.0;
        assert!(space.l2_error(&u, f("0.4*x, 0.4*(y - 0.5)"))? < 1e-7, "{preconditioner}");
        let stress = space.probe(&u, solid.stress(&space)?, [0.0, 0.3])?;
        assert_near(&stress, &[-2.0, 0.0, 0.0, 0.0, -2.0, 0.0, 0.0, 0.0, -2.0], 1e-6, preconditioner);
        assert!(space.maximum(&u, solid.mises(&space)?, None)?.value < 1e-6);
        assert_near(&space.integral(&u, space.parse("div(u)")?, None)?, &[1.2 * std::f64::consts::PI], 1e-7, "div");
    }

    // Data with no name leaves the axis alone. Both functions are harmonic in space, and neither is in the plane.
    let mesh = Mesh::unit_box([2, 2])?.axisymmetric()?;
    for (components, exact) in [(1, "x^2 - 2*y^2"), (2, "x*y, x^2 - 2*y^2")] {
        let space = Space::builder(Family::H1, 2).components(components).build(device(), &mesh)?;
        let fixed = space.dirichlet(f(&format!("({exact}) * (1 + (x < 0.01) * y * (1 - y))")))?;
        let u = solve(&Operator::new(&space, [Term::diffusion(3.0)])?, &space.zeros(), Some(&fixed), Direct)?.0;
        assert!(space.l2_error(&u, f(exact))? < 1e-12, "{exact}");
    }
    assert!(mapped_box(&[2, 2], 1, |x| turn(2, x))?.axisymmetric().unwrap_err().to_string().contains("x ≥ 0"));
    Ok(())
}

#[test]
fn groups_of_points_and_edges_keep_their_place_through_refinement_and_scaling() -> Result<()> {
    let mesh = read_mesh("elbow-points-lines.msh")?;
    let (points, edges) = (mesh.point_groups()[0].count, mesh.edge_groups()[0].count);
    for (times, order) in [(0, 1), (0, 3), (1, 2)] {
        let mesh = mesh.scale(1e-3)?.refine(times)?;
        let fixed = |family, name| {
            Ok(space(&mesh, family, order)?.dirichlet(Coefficient::piecewise().on(name, 0.0))?.dofs().len())
        };
        assert_eq!([fixed(Family::H1, "probe")?, fixed(Family::H1, "seam")?], [points, (edges << times) * order + 1]);
        assert_eq!(fixed(Family::Hcurl, "seam")?, (edges << times) * order);
        assert!(
            fixed(Family::Hcurl, "probe")
                .is_err_and(|error: sumfact::Error| error.to_string().contains("no vertex or edge"))
        );
    }
    let off = space(&Mesh::unit_box([4, 4])?, Family::H1, 2)?.constrain(&Supports::new().pin(0.0, [0.3, 0.5]));
    assert!(off.unwrap_err().to_string().contains("nearest of its cell is at (0.25, 0.5)"));
    Ok(())
}

#[test]
fn listed_unknowns_take_their_values_from_a_field() -> Result<()> {
    let space = displacements(&Mesh::unit_box([12, 12])?, 3)?;
    let (field, exact) = (Field::new("g", &space)?, f("x + 2*y, x*y"));
    // The boundary, and single unknowns that no lower order has.
    let mut dofs: Vec<_> = space.dirichlet(0.0)?.dofs().chain((0..space.dofs()).step_by(97)).collect();
    let fixed = space.constrain(&Supports::new().dofs(&field, dofs.clone()))?;
    dofs.sort_unstable();
    dofs.dedup();
    assert!(fixed.dofs().eq(dofs));
    field.set(&space.interpolate(&exact)?)?;
    let (u, _, iterations) =
        solve(&Operator::new(&space, [Term::diffusion(1.0)])?, &space.zeros(), Some(&fixed), Multigrid)?;
    assert!(space.l2_error(&u, &exact)? < 1e-9 && iterations < 30, "{iterations} iterations");
    Ok(())
}

#[test]
fn a_slight_taper_holds_a_body_in_a_die() -> Result<()> {
    let plane = mapped_box(&[2, 20], 1, |[x, y, _]| [x * (1.0 - 0.03 * (10.0 * y - 9.0).max(0.0)), 10.0 * y, 0.0])?;
    for mesh in [plane.axisymmetric()?, plane] {
        let space = sliding(&mesh, 2, &["xmin", "xmax"])?;
        let pushed = space.dirichlet(Coefficient::piecewise().on("ymin", [None, Some(0.01)]))?;
        let a = Operator::new(&space, [Term::solid(&Solid::new(&mesh, 1000.0, 0.3)?)])?;
        let residual = solve(&a, &space.zeros(), Some(&pushed), Direct)?.1;
        assert!(Reaction::new(&space, Some(&pushed), "ymin")?.value(&residual)?[1] > 1e-3);
    }
    Ok(())
}

#[test]
fn an_axis_that_has_been_rounded_is_no_hole() -> Result<()> {
    for offset in [4e-8, -4e-8] {
        let mesh = mapped_box(&[2, 2], 1, |[x, y, _]| [x + offset, y, 0.0])?.axisymmetric()?;
        assert_eq!(displacements(&mesh, 1)?.dirichlet(Coefficient::piecewise())?.dofs().len(), 3);
    }
    Ok(())
}
