//! Loads, boundary data and norms against exact values.

use sumfact::Family::*;
use sumfact::{Coefficient, Result, Space};
use sumfact_tests::*;

fn on(boundary: &str, value: &str) -> Coefficient {
    Coefficient::piecewise().on(boundary, f(value))
}

#[test]
fn a_source_is_the_integral_against_each_function() -> Result<()> {
    let mesh = cube(3, 2, 1)?;
    for space in [space(&mesh, H1, 2)?, space(&mesh, L2, 2)?] {
        let v = space.interpolate(f("y*z"))?;
        for source in [f("x*y"), Coefficient::scalar(|p| p.x * p.y), Coefficient::from_fn(|[x, y, _]| [[x * y]])] {
            assert_close(space.source(source)?.dot(&v)?, 1.0 / 12.0, space.family());
        }
    }
    for space in [displacements(&mesh, 1)?, space(&mesh, Hcurl, 2)?, space(&mesh, Hdiv, 3)?] {
        let load = space.source(f("x, 2, y"))?.dot(&space.interpolate(f("x, z, -y"))?)?;
        assert_close(load, 1.0 / 3.0 + 1.0 - 1.0 / 3.0, space.family());
        assert_close(space.source([1.0, 2.0, 4.0])?.dot(&space.interpolate(f("y, 1, x"))?)?, 4.5, space.family());
    }
    Ok(())
}

#[test]
fn neumann_data_is_the_integral_over_its_boundary() -> Result<()> {
    let (line, square, solid) = (cube(1, 3, 1)?, cube(2, 3, 1)?, cube(3, 2, 1)?);
    let loads = [
        (space(&line, H1, 2)?, f("2 + x"), "1 + x", 2.0 + 6.0),
        (space(&square, H1, 2)?, f("x"), "y", 0.5 + 0.5),
        (space(&solid, H1, 2)?, on("xmax", "y"), "y + z", 1.0 / 3.0 + 0.25),
        (space(&solid, H1, 2)?, on("zmin", "3").elsewhere(1.0), "1", 8.0),
        (displacements(&solid, 2)?, on("ymax", "1, z, -2"), "x, z, y", 0.5 + 1.0 / 3.0 - 2.0),
        // The normal parts, 7 × 1 and 7 × 2, do not count.
        (space(&square, Hcurl, 2)?, on("xmax", "7, y"), "x, 3*y", 1.0),
        (space(&solid, Hcurl, 2)?, on("zmin", "1, x, 7"), "y, 3*x, 2", 0.5 + 1.0),
        // By the divergence theorem, these are ∫ div(g v).
        (space(&square, Hdiv, 2)?, f("1 + y"), "x, 2", 1.5 + 2.0),
        (space(&solid, Hdiv, 3)?, f("1 + z"), "x, 3*y, 2", 6.0 + 2.0),
        (space(&solid, Hdiv, 3)?, on("ymin", "x"), "1, 4*z, 1", -1.0),
    ];
    for (space, g, v, expected) in loads {
        assert_close(space.neumann(g)?.dot(&space.interpolate(f(v))?)?, expected, format_args!("({v}) in {space:?}"));
    }
    Ok(())
}

/// Returns the unknowns whose functions have a trace on a boundary, as loads that are not polynomials find them.
fn with_trace(space: &Space, boundary: &str) -> Result<Vec<usize>> {
    let g = if space.family() == Hcurl { "exp(x + y + z), exp(x + y + z), exp(x + y + z)" } else { "exp(x + y + z)" };
    let load = space.neumann(on(boundary, g))?;
    Ok(load.read()?.iter().enumerate().filter(|entry| entry.1.abs() > 1e-12).map(|entry| entry.0).collect())
}

#[test]
fn dirichlet_data_fixes_the_trace_and_nothing_else() -> Result<()> {
    let (mesh, vector) = (cube(3, 2, 2)?, "sin(y + z), x - z^2, exp(x*y)");
    // With 2 × 2 faces of order 3 on a side, the sides have 7² nodes, 2·6·7 edge unknowns or 6² fluxes.
    for (family, g, side, whole) in
        [(H1, "exp(x*y) - z", 49, 343 - 125), (Hcurl, vector, 84, 6 * 84 - 12 * 6), (Hdiv, vector, 36, 216)]
    {
        let space = space(&mesh, family, 3)?;
        assert_eq!(space.dirichlet(f(g))?.dofs().len(), whole, "{family}");
        let (data, everywhere) = (space.dirichlet(on("ymax", g))?, space.interpolate(f(g))?);
        let fixed: Vec<_> = data.dofs().collect();
        assert_eq!((fixed.len(), &fixed), (side, &with_trace(&space, "ymax")?), "{family}");
        let expected = everywhere.read()?.iter().enumerate().map(|(i, &x)| if fixed.contains(&i) { x } else { 0.0 });
        assert_same(data.clone().values()?.read()?, &expected.collect::<Vec<_>>(), family);
    }
    Ok(())
}

#[test]
fn the_first_boundary_wins_at_a_corner_and_a_free_component_stays_open() -> Result<()> {
    let space = displacements(&cube(2, 2, 1)?, 2)?;
    let data = space.dirichlet(Coefficient::piecewise().on("xmin", [Some(1.0), None]).on("ymin", f("10, 100")))?;
    // Each side has five nodes, and they share one.
    assert_eq!(data.dofs().len(), 5 + 4 + 5);
    assert_close(data.clone().values()?.sum()?, 5.0 + 40.0 + 500.0, "the sum of the values");
    Ok(())
}

#[test]
fn norms_and_errors_are_integrals() -> Result<()> {
    let mesh = cube(3, 2, 1)?;
    let scalars = space(&mesh, H1, 2)?;
    let u = scalars.interpolate(f("x*y"))?;
    assert_close(scalars.l2_norm(&u)?, 1.0 / 3.0, "the norm");
    assert_close(scalars.l2_error(&u, f("x*y + z^2"))?, 0.2f64.sqrt(), "the error");
    for space in [displacements(&mesh, 1)?, space(&mesh, Hcurl, 2)?, space(&mesh, Hdiv, 3)?] {
        let u = space.interpolate(f("y, z, x"))?;
        assert_close(space.l2_norm(&u)?, 1.0, space.family());
        assert_close(space.l2_error(&u, f("y + 3, z, x - 4"))?, 5.0, space.family());
    }
    Ok(())
}
