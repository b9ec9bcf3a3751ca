//! Meshes far from the origin.

use sumfact::{Coefficient, ErrorKind, Family, Field, Mesh, Operator, Parameter, Result, Solver, Space, Term};
use sumfact_tests::{assert_close, bend, device, f, grid};

/// Returns the unit square at map coordinates, where `f32` counts y in steps of 0.25.
fn survey(order: usize) -> Result<Mesh> {
    grid(2, 5, order).mesh(|x| {
        let [x, y, _] = bend(2, x);
        [x + 5e5, y + 4e6, 0.0]
    })
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-5 * expected.abs(), "got {found}, not {expected}");
}

#[test]
fn formulas_in_f32_keep_the_digits_of_the_position() -> Result<()> {
    for order in [1, 2] {
        let space = Space::<f32>::h1(device(), &survey(order)?, 4)?;
        // No subtraction shows where the origin is.
        assert_near(space.source(f("sin(pi*y)"))?.sum()?, 2.0 / std::f64::consts::PI);
        assert_near(space.source(Coefficient::from_fn(|[_, y, _]| [[(y - 4e6).powi(2)]]))?.sum()?, 1.0 / 3.0);
        assert_near(space.neumann(f("(y - 4e6)^2"))?.sum()?, 5.0 / 3.0);
        let (u, one) = (space.interpolate(f("y - 4e6"))?, space.interpolate(1.0)?);
        assert_near(Operator::new(&space, [Term::mass(f("(y - 4e6)^2"))])?.form(&u, &one)?, 0.25);
        assert!(space.l2_error(&u, f("y - 4e6"))? < 1e-6);
        let mut fixed = space.dirichlet(f("y - 4e6"))?;
        let (values, u) = (fixed.values()?.read()?.to_vec(), u.read()?);
        assert!(fixed.dofs().all(|dof| (values[dof] - u[dof]).abs() < 1e-6));
        assert_eq!(space.coordinates().unwrap_err().kind(), ErrorKind::Limit);
    }
    Ok(())
}

#[test]
fn a_remote_formula_follows_its_parameters_and_fields() -> Result<()> {
    let space = Space::<f32>::h1(device(), &survey(1)?, 2)?;
    let (start, factor) = (Parameter::new(4e6), Field::new("factor", &space)?);
    let formula = Coefficient::scalar(|p| p.field(&factor).value() * (p.y - p.parameter(&start)).pow(2.0));
    let mut load = space.tracked_source(formula)?;
    for (shift, scale) in [(0.0, 1.0), (0.1, 1.0), (0.1, 3.0_f64)] {
        start.set(4e6 + shift);
        factor.set(&space.interpolate(scale)?)?;
        assert_near(load.current()?.sum()?, scale * (1.0 / 3.0 - shift + shift * shift));
    }
    Ok(())
}

#[test]
fn the_rotation_of_a_remote_body_is_known_in_f32() -> Result<()> {
    // Nothing holds the body, and an even pressure shrinks it about its centre.
    let space = Space::<f32>::builder(Family::H1, 2).components(2).build(device(), &survey(1)?)?;
    let a = Operator::new(&space, [Term::elasticity([1.0, 1.0])])?;
    let (shrunk, mut b) = (f("500000.5 - x, 4000000.5 - y"), space.zeros());
    a.apply(&space.interpolate(&shrunk)?, &mut b)?;
    let mut u = space.interpolate(f("4e6 - y, x - 5e5"))?;
    Solver::builder(&a).build()?.solve(&b, &mut u)?;
    assert!(space.l2_error(&u, shrunk)? < 1e-3);
    Ok(())
}

#[test]
fn a_plane_mesh_above_zero_is_plane_and_keeps_its_height() -> Result<()> {
    let nodes = "$Nodes\n4\n1 0 0 3\n2 2 0 3\n3 2 1 3\n4 0 1 3\n$EndNodes\n";
    let text = format!("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n{nodes}$Elements\n1\n1 3 0 1 2 3 4\n$EndElements\n");
    let mesh = sumfact::internal::parse_mesh(text.as_bytes())?.refine(1)?;
    assert_eq!(mesh.space_dimension(), 2);
    let space = Space::<f64>::h1(device(), &mesh, 1)?;
    assert_close(space.source(f("z"))?.sum()?, 6.0, "the integral of z");
    assert_close(space.neumann(f("z"))?.sum()?, 18.0, "that over the boundary");
    Ok(())
}
