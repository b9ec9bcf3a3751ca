//! What `auto` stores, and that each way of storing gives the same operator.

use sumfact::Family::*;
use sumfact::{Assembly, Coefficient, Flux, Mesh, Nonlinear, Operator, Parameter, Quadrature, Result, Space, Term};
use sumfact_tests::*;

/// Makes trilinear cells. Each coordinate bends in its own way, or the determinant would lack its terms of second degree.
fn twisted(side: usize) -> Result<Mesh> {
    grid(3, side, 1).mesh(|[x, y, z]| [x + 0.3 * (x * y * z).sin(), y + 0.4 * x * z, z + 0.3 * x * y * y])
}

#[test]
fn the_cpu_takes_small_constant_element_matrices_and_otherwise_stores_at_the_points() -> Result<()> {
    let (cpu, time) = (sumfact::Device::cpu(), Parameter::new(1.0));
    let changing = Coefficient::scalar(move |p| 1.0 + p.parameter(&time) * p.x);
    let (bent, straight) = (cube(3, 2, 1)?, Mesh::unit_box([2, 2, 2])?);
    let tetrahedra = Filling::Tetrahedra.cells(2).mesh(1, 1, |x| x)?;
    let is_wide = cpu.info().name.ends_with("AVX-512");
    let by_width = if is_wide { Assembly::Partial } else { Assembly::Element };
    let cases = [
        (&bent, 1, Term::mass(1.0), Assembly::Element),
        (&bent, 2, Term::mass(1.0), Assembly::Partial),
        (&bent, 2, Term::diffusion(1.0), by_width),
        (&bent, 1, Term::diffusion(1.0), Assembly::Element),
        (&bent, 3, Term::diffusion(1.0), Assembly::Partial),
        (&bent, 9, Term::diffusion(1.0), Assembly::Partial),
        (&bent, 2, Term::diffusion(&changing), Assembly::Partial),
        (&tetrahedra, 1, Term::diffusion(1.0), Assembly::Sparse),
        (&tetrahedra, 1, Term::diffusion(&changing), Assembly::Partial),
        (&tetrahedra, 2, Term::diffusion(1.0), Assembly::Partial),
        (&straight, 2, Term::diffusion(1.0), Assembly::Partial),
    ];
    for (mesh, order, term, expected) in cases {
        let a = Operator::new(&Space::<f64>::h1(&cpu, mesh, order)?, [term.clone()])?;
        assert_eq!(a.assembly(), expected, "{term:?} of order {order}");
    }
    let on_nodes = Space::<f64>::builder(H1, 2).quadrature(Quadrature::Lobatto(3)).build(&cpu, &bent)?;
    let expected = if is_wide { Assembly::None } else { Assembly::Partial };
    assert_eq!(Operator::new(&on_nodes, [Term::diffusion(1.0)])?.assembly(), expected);
    let space = Space::<f64>::h1(&cpu, &bent, 1)?;
    let frozen = Operator::builder(&space, [Term::mass(changing)]).assembly(Assembly::Sparse).build();
    assert!(frozen.is_err_and(|error| error.to_string().contains("cannot follow a parameter")));
    Ok(())
}

#[test]
fn a_mass_that_recomputes_its_geometry_equals_the_stored_one() -> Result<()> {
    let mesh = twisted(7)?;
    let density = Coefficient::piecewise().on(1, 2.0).on(2, 0.5).on(3, 7.0);
    // The low orders take several batches at once.
    for (order, components) in [(1, 1), (2, 1), (3, 2), (5, 1)] {
        let space = Space::builder(H1, order).components(components).build(device(), &mesh)?;
        let operator = |assembly| Operator::builder(&space, [Term::mass(&density)]).assembly(assembly).build();
        let (stored, recomputed, u) =
            (operator(Assembly::Partial)?, operator(Assembly::None)?, random(space.dofs(), 1)?);
        assert_same(image(&recomputed, &u, false)?.read()?, image(&stored, &u, false)?.read()?, order);
        if device().info().backend == "cpu" {
            assert_eq!(recomputed.kernel().reason, stored.kernel().reason, "order {order}");
        }
    }
    Ok(())
}

#[test]
fn element_matrices_of_a_mass_of_order_one_equal_its_sweeps() -> Result<()> {
    let (solid, plane) = (twisted(7)?, cube(2, 5, 2)?);
    // With a density that is constant in each cell, a trilinear one stores only some of its moments.
    let (varying, constant) = (f("exp(x) + 3*y*y"), Coefficient::piecewise().on(1, 2.0).on(2, 0.5).on(3, 7.0));
    let cases = [(&solid, H1, &varying), (&plane, H1, &varying), (&solid, H1, &constant), (&solid, L2, &constant)];
    for (mesh, family, density) in cases {
        for rule in [Quadrature::Gauss(3), Quadrature::Gauss(2), Quadrature::Lobatto(2), Quadrature::Lobatto(4)] {
            let space = Space::builder(family, 1).quadrature(rule).build(device(), mesh)?;
            let operator = |assembly| Operator::builder(&space, [Term::mass(density)]).assembly(assembly).build();
            let (matrices, sweeps, u) =
                (operator(Assembly::Element)?, operator(Assembly::Partial)?, random(space.dofs(), 1)?);
            let what = format!("{space:?}, {rule:?}");
            assert_same(image(&matrices, &u, true)?.read()?, image(&sweeps, &u, false)?.read()?, what);
        }
    }
    Ok(())
}

#[test]
fn a_solid_whose_material_varies_and_changes_is_the_same_however_much_is_stored() -> Result<()> {
    let (space, time) = (displacements(&twisted(2)?, 2)?, Parameter::new(1.0));
    let (clock, u) = (time.clone(), random(space.dofs(), 1)?);
    let skewed = Term::custom(&space, move |p, u| {
        let [lambda, mu] = [2.0 + p.parameter(&clock) * p.x, p.y.exp()];
        let (g, drift) = (u.gradient(), p.vector([1.0, 0.0, 2.0]));
        Flux::divergence(lambda * u.divergence()) + Flux::gradient(mu * (g + g.transpose())) + Flux::vector(g * drift)
    });
    for term in [Term::elasticity(f("2 + x, exp(y)")), skewed] {
        let operator = |assembly| Operator::builder(&space, [term.clone()]).assembly(assembly).build();
        let (chosen, matrices) = (operator(Assembly::Auto)?, operator(Assembly::Element)?);
        for (value, transposed) in [(1.0, false), (5.0, false), (-0.5, true)] {
            time.set(value);
            assert_same(image(&chosen, &u, transposed)?.read()?, image(&matrices, &u, transposed)?.read()?, value);
        }
    }
    Ok(())
}

#[test]
fn a_residual_on_trilinear_cells_is_exact_and_follows_its_parameter() -> Result<()> {
    let (space, time) = (space(&twisted(2)?, H1, 3)?, Parameter::new(0.0));
    let clock = time.clone();
    let law = Term::custom(&space, move |p, u| {
        Flux::gradient(p.y.exp() * ((p.parameter(&clock) + u.value() * u.value()) * u.gradient()))
            + Flux::value(p.z.sin())
    });
    // The space has u = x + 2 y exactly, so the residual is that of a linear form with a load.
    let (equations, u, mut found) = (Nonlinear::new(&space, [law])?, space.interpolate(f("x + 2*y"))?, space.zeros());
    for value in [1.0, 3.0] {
        time.set(value);
        equations.residual(&u, &mut found)?;
        let frozen = Term::diffusion(f(&format!("exp(y) * ({value} + (x + 2*y)^2)")));
        let mut expected = space.source(f("sin(z)"))?;
        Operator::builder(&space, [frozen]).assembly(Assembly::Partial).build()?.apply_add(&u, &mut expected)?;
        assert_same(found.read()?, expected.read()?, value);
    }
    Ok(())
}
