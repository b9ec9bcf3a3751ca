//! Custom integrals over the boundary, against the theorems that turn them into integrals over the cells.

use sumfact::Family::{H1, Hcurl, Hdiv, L2};
use sumfact::{Assembly, Coefficient, Field, Flux, Mesh, Newton, Nonlinear, Operator, Result, Solver, Term};
use sumfact_tests::{assert_close, assert_same, cube, f, image, random, read_mesh, space};

#[test]
fn the_normal_derivative_of_a_linear_function_obeys_greens_identity() -> Result<()> {
    for (dimension, geometry) in [(1, 2), (2, 1), (2, 2), (3, 2)] {
        let h1 = space(&cube(dimension, 2, geometry)?, H1, 2)?;
        let (u, v) = (h1.interpolate(f("2*x - 3*y + z"))?, random(h1.dofs(), 1)?);
        let inside = Operator::new(&h1, [Term::diffusion(1.0)])?.form(&u, &v)?;
        let outflow = Term::custom_boundary(&h1, |_, u, n| Flux::value(u.gradient().dot(n)));
        for assembly in [Assembly::Auto, Assembly::Element, Assembly::None] {
            let a = Operator::builder(&h1, [outflow.clone()]).assembly(assembly).build()?;
            assert_close(a.form(&u, &v)?, inside, format_args!("{dimension}D, {assembly}"));
            assert_close(image(&a, &v, true)?.dot(&u)?, inside, "the transpose");
        }
        let (a, mut diagonal) = (Operator::new(&h1, [outflow])?, vec![0.0; h1.dofs()]);
        a.to_sparse()?.entries().filter(|(i, j, _)| i == j).for_each(|(i, _, entry)| diagonal[i] = entry);
        assert_same(a.diagonal()?.read()?, &diagonal, "the diagonal");
    }
    Ok(())
}

#[test]
fn vector_elements_obey_the_theorems_of_gauss_and_stokes() -> Result<()> {
    let mesh = cube(3, 2, 1)?;
    let (faces, constants, edges) = (space(&mesh, Hdiv, 2)?, space(&mesh, L2, 0)?, space(&mesh, Hcurl, 2)?);
    let (u, one) = (random(faces.dofs(), 1)?, constants.interpolate(1.0)?);
    let total = |term| Operator::builder(&faces, [term]).test_space(&constants).build()?.form(&u, &one);
    let through = total(Term::custom_boundary(&faces, |_, u, n| Flux::value(u.vector().dot(n))))?;
    assert_close(through, total(Term::custom(&faces, |_, u| Flux::value(u.divergence())))?, "∮ u·n = ∫ div u");

    let (u, v) = (random(edges.dofs(), 2)?, random(edges.dofs(), 3)?);
    let around = Term::custom_boundary(&edges, |_, u, n| Flux::vector(n.cross(u.vector())));
    let inside = Term::custom(&edges, |_, u| Flux::vector(u.curl()) + Flux::curl(-u.vector()));
    let [around, inside] = [around, inside].map(|term| Operator::new(&edges, [term])?.form(&u, &v));
    assert_close(around?, inside?, "∮ (n × u)·v = ∫ curl u·v − u·curl v");
    Ok(())
}

#[test]
fn the_normal_of_a_surface_lies_in_it() -> Result<()> {
    let slope = Mesh::builder(2, &[0., 0., 0., 3., 0., 4., 0., 2., 0., 3., 2., 4.], &[0, 1, 2, 3]).space_dimension(3);
    let h1 = space(&slope.build()?.refine(1)?, H1, 1)?;
    let term = Term::custom_boundary(&h1, |p, u, n| Flux::value(p.vector([p.x, p.y, p.z]).dot(n) * u.value()));
    let one = h1.interpolate(1.0)?;
    assert_close(Operator::new(&h1, [term])?.form(&one, &one)?, 2.0 * 10.0, "∮ x·n is twice the area");
    Ok(())
}

#[test]
fn a_term_is_evaluated_only_on_its_groups() -> Result<()> {
    let h1 = space(&Mesh::unit_box([1, 2])?, H1, 2)?;
    let one = h1.interpolate(1.0)?;
    let total = |term| Operator::new(&h1, [term])?.form(&one, &one);
    // It is infinite on the far side of each cell.
    let inverse = Term::custom_boundary(&h1, |p, u, n| Flux::value(n.at(0) / p.x * u.value()));
    assert_close(total(inverse.clone().on("xmax").on("xmax"))?, 1.0, "on one side");
    assert!(total(inverse).unwrap_err().to_string().contains("a custom term is NaN or infinite at (0.0"));
    assert_close(total(Term::robin(f("3*x")).on("xmax").on("ymin"))?, 4.5, "a built-in term on two sides");

    let rod = Mesh::builder(1, &[-1.0, 0.0, 4.0], &[0, 1, 1, 2]).regions(&[1, 2]).build()?;
    let h1 = space(&rod, H1, 1)?;
    let (root, one) = (Term::custom(&h1, |p, u| Flux::value(p.x.sqrt().pow(2.0) * u.value())), h1.interpolate(1.0)?);
    assert_close(Operator::new(&h1, [root.on(2)])?.form(&one, &one)?, 8.0, "in one region");
    Ok(())
}

#[test]
fn a_cell_may_be_singular_on_a_face() -> Result<()> {
    // x = ξ² on the unit square, as at the tip of a crack.
    let nodes: Vec<_> = [0.0, 0.5, 1.0].into_iter().flat_map(|y| [0.0, y, 0.25, y, 1.0, y]).collect();
    let cell = Vec::from_iter(0..9);
    let mesh = Mesh::builder(2, &nodes, &cell).geometry_order(2).boundaries(&[0, 6, 2, 8], &[1, 2]).build()?;
    let (faces, h1) = (space(&mesh, Hdiv, 2)?, space(&mesh, H1, 2)?);
    for (side, outward) in [(1, -3.0), (2, 3.0)] {
        let load = faces.neumann(Coefficient::piecewise().on(side, 1.0))?;
        assert_close(load.dot(&faces.interpolate([3.0, 0.0])?)?, outward, "the flux through a side");
    }
    let outflow = Term::custom_boundary(&h1, |_, u, n| Flux::value(u.gradient().dot(n))).on(2);
    let x = h1.interpolate(f("x"))?;
    assert_close(Operator::new(&h1, [outflow])?.form(&x, &x)?, 1.0, "the derivative on the regular side");
    Ok(())
}

#[test]
fn boundary_data_reads_any_field() -> Result<()> {
    let mesh = read_mesh("quads-p3.mesh")?;
    let (h1, l2) = (space(&mesh, H1, 3)?, space(&mesh, L2, 3)?);
    let w = Field::new("w", &l2)?;
    w.set(&l2.interpolate(f("x - 2*y"))?)?;
    let read = Coefficient::scalar(|p| p.field(&w).value() * p.field(&w).gradient().at(1));
    assert_same(h1.neumann(&read)?.read()?, h1.neumann(f("4*y - 2*x"))?.read()?, "Neumann data");
    assert_same(
        h1.dirichlet(&read)?.values()?.read()?,
        h1.dirichlet(f("4*y - 2*x"))?.values()?.read()?,
        "Dirichlet data",
    );
    Ok(())
}

#[test]
fn nitsches_method_is_symmetric_and_exact_for_a_quadratic() -> Result<()> {
    let h1 = space(&Mesh::unit_box([40, 40])?, H1, 2)?;
    let nitsche = Term::custom_boundary(&h1, |_, u, n| {
        Flux::value(1e3 * u.value() - u.gradient().dot(n)) + Flux::gradient(-u.value() * n)
    });
    let (a, mut u) = (Operator::new(&h1, [Term::diffusion(1.0), nitsche.on("xmin").on("xmax")])?, h1.zeros());
    let report = Solver::builder(&a).build()?.solve(&h1.source(2.0)?, &mut u)?;
    assert!(a.is_symmetric() && report.iterations() <= 30 && h1.l2_error(&u, f("x*(1 - x)"))? < 1e-8, "{report}");
    Ok(())
}

#[test]
fn newton_solves_for_a_radiating_wall() -> Result<()> {
    // With u = 19 − 16 x, the wall at x = 1 takes in 16 and radiates 16/81 · 3⁴.
    let h1 = space(&Mesh::unit_box([3, 2])?, H1, 2)?;
    let radiation = Term::custom_boundary(&h1, |_, u, _| Flux::value(16.0 / 81.0 * u.value().pow(4.0))).on("xmax");
    let (problem, mut u) = (Nonlinear::new(&h1, [Term::diffusion(1.0), radiation])?, h1.zeros());
    let hot = h1.dirichlet(Coefficient::piecewise().on("xmin", 19.0))?;
    let report = Newton::new(&problem).dirichlet(&hot).solve(&h1.zeros(), &mut u)?;
    assert!(h1.l2_error(&u, f("19 - 16*x"))? < 1e-8, "{report}");
    Ok(())
}
