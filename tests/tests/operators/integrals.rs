//! Forms of polynomials, whose values are worked out by hand, on bent and shuffled cells.

use sumfact::Family::*;
use sumfact::{Assembly, Coefficient, Mesh, Operator, Quadrature, Result, Space, Term};
use sumfact_conformance::ShuffledGrid;
use sumfact_tests::*;

const K: &str = "2, 5, 0; -1, 3, 4; 7, 0, 1";
const ASSEMBLIES: [Assembly; 4] = [Assembly::Auto, Assembly::Partial, Assembly::Element, Assembly::None];

#[track_caller]
fn assert_form([trial, test]: [&Space; 2], term: Term, [u, v]: [&str; 2], expected: f64) -> Result<()> {
    let a = Operator::builder(trial, [term.clone()]).test_space(test).build()?;
    let found = a.form(&trial.interpolate(f(u))?, &test.interpolate(f(v))?)?;
    assert_close(found, expected, format_args!("{term:?} of ({u}) in {trial:?} and ({v}) in {test:?}"));
    Ok(())
}

#[test]
fn scalar_forms_are_exact_on_curved_cells() -> Result<()> {
    let mesh = cube(3, 2, 2)?;
    for family in [H1, L2] {
        let space = Space::builder(family, 4).quadrature(Quadrature::Gauss(7)).build(device(), &mesh)?;
        assert_form([&space; 2], Term::mass(f("1 + x")), ["x*y", "z"], 5.0 / 24.0)?;
        // K∇u = (4x, −2x, 14x) and ∇v = (0, z, y); the transpose of K would give 5/2.
        assert_form([&space; 2], Term::diffusion(f(K)), ["x^2", "y*z"], 3.0)?;
        assert_form([&space; 2], Term::convection(f("y, 2, -z")), ["x + z^2", "x"], -1.0 / 12.0)?;
    }
    Ok(())
}

#[test]
fn a_robin_term_covers_the_boundaries_that_it_names() -> Result<()> {
    let space = space(&cube(3, 2, 1)?, H1, 2)?;
    assert_form([&space; 2], Term::robin(f("1 + z")), ["x", "y"], 0.75 + 0.75 + 0.25 + 0.5)?;
    assert_form([&space; 2], Term::robin(Coefficient::piecewise().on("zmax", 8.0).on(2, f("z"))), ["x", "y"], 2.25)?;
    let ends = sumfact_tests::space(&cube(1, 3, 1)?, H1, 2)?;
    assert_form([&ends; 2], Term::robin(f("1 + x")), ["x + 2", "x + 3"], 6.0 + 24.0)
}

#[test]
fn vector_forms_are_exact_in_3d() -> Result<()> {
    let mesh = cube(3, 2, 1)?;
    let (edges, faces) = (space(&mesh, Hcurl, 3)?, space(&mesh, Hdiv, 4)?);
    for spaces in [[&edges, &edges], [&edges, &faces], [&faces, &edges], [&faces, &faces]] {
        // K u = (2y, 4 − y, 7y + 1); the transpose of K would give 7/4.
        assert_form(spaces, Term::mass(f(K)), ["y, 0, 1", "0, x, z"], 4.0)?;
        assert_form(spaces, Term::mass(f("y")), ["y, 0, 1", "0, x, z"], 0.25)?;
    }
    // The curls are (x, −y, 0) and (0, 1, 0).
    assert_form([&edges; 2], Term::curl_curl(f(K)), ["0, 0, x*y", "z, 0, 0"], -2.0)?;
    assert_form([&faces; 2], Term::div_div(f("x")), ["x, y, x", "y, 0, 3*z"], 3.0)
}

#[test]
fn vector_forms_are_exact_in_2d() -> Result<()> {
    let mesh = cube(2, 3, 2)?;
    let (edges, faces) = (space(&mesh, Hcurl, 4)?, space(&mesh, Hdiv, 4)?);
    for spaces in [[&edges, &edges], [&edges, &faces], [&faces, &edges], [&faces, &faces]] {
        assert_form(spaces, Term::mass([[2.0, 5.0], [-1.0, 3.0]]), ["y, 0", "0, x"], -0.25)?;
    }
    assert_form([&edges; 2], Term::curl_curl(f("y")), ["-y, x", "y, 4*x"], 3.0)?;
    assert_form([&faces; 2], Term::div_div(f("y")), ["x, y", "y, 4*y"], 4.0)
}

#[test]
fn elasticity_is_exact_and_rigid_motions_cost_nothing() -> Result<()> {
    let space = displacements(&cube(3, 2, 2)?, 2)?;
    // λ div u div v = 2·2·1, and 2μ ε(u):ε(v) = 6·2.
    assert_form([&space; 2], Term::elasticity([2.0, 3.0]), ["x + 2*y, 0, z", "x, x, 0"], 16.0)?;
    let a = Operator::new(&space, [Term::elasticity(f("2 + x, 3 - y"))])?;
    let rigid = space.interpolate(f("1 + 2*y - 3*z, 2 - 2*x + z, 3*x - y"))?;
    assert_close(image(&a, &rigid, false)?.norm()?, 0.0, "the forces of a rigid motion");
    Ok(())
}

#[test]
fn a_matrix_acts_in_space_and_never_couples_components() -> Result<()> {
    let space = displacements(&cube(3, 2, 1)?, 2)?;
    assert_form([&space; 2], Term::diffusion(f(K)), ["x, z, 0", "y, y, x"], -1.0 + 4.0)
}

#[test]
fn each_of_many_components_gets_the_same_form() -> Result<()> {
    let space = Space::builder(H1, 2).components(20).build(device(), &cube(2, 3, 1)?)?;
    let [u, v] = ["x", "y"].map(|x| (1..=20).map(|c| format!("{c}*{x}")).collect::<Vec<_>>().join(","));
    // The squares of 1 to 20 add up to 2870.
    assert_form([&space; 2], Term::mass(4.0), [&u, &v], 2870.0)?;
    assert_form([&space; 2], Term::diffusion([[2.0, 5.0], [-1.0, 3.0]]), [&u, &v], -2870.0)
}

#[test]
fn curves_and_surfaces_use_the_tangential_gradient() -> Result<()> {
    let plane = |at| {
        let [x, y, _] = bend(2, at);
        [x, y, x + 2.0 * y]
    };
    let plane = space(&ShuffledGrid { space_dimension: 3, ..grid(2, 3, 2) }.mesh(plane)?, H1, 2)?;
    assert_form([&plane; 2], Term::mass(1.0), ["z", "1"], 1.5 * 6f64.sqrt())?;
    // The normal is (−1, −2, 1) / √6.
    assert_form([&plane; 2], Term::diffusion(1.0), ["x", "x"], 5.0 / 6.0 * 6f64.sqrt())?;
    let line =
        ShuffledGrid { space_dimension: 3, ..grid(1, 5, 2) }.mesh(|at| [1.0, 2.0, 2.0].map(|t| t * bend(1, at)[0]))?;
    // With the tangent t = (1, 2, 2) / 3, this is 3 t₁ t₂ tᵀKt.
    assert_form([&space(&line, H1, 2)?; 2], Term::diffusion(f(K)), ["x", "y"], 3.0 * 2.0 / 9.0 * 56.0 / 9.0)
}

#[test]
fn h1_and_l2_pair_in_one_form() -> Result<()> {
    let mesh = cube(2, 3, 1)?;
    assert_form([&space(&mesh, H1, 2)?, &space(&mesh, L2, 1)?], Term::convection([1.0, 2.0]), ["x*y", "x"], 11.0 / 12.0)
}

#[test]
fn lobatto_points_at_the_nodes_give_a_diagonal_mass_matrix() -> Result<()> {
    let space = Space::builder(H1, 3).quadrature(Quadrature::Lobatto(4)).build(device(), &cube(3, 2, 2)?)?;
    let (a, mut u) = (Operator::new(&space, [Term::mass(f("1 + x"))])?, random(space.dofs(), 1)?);
    let y = image(&a, &u, false)?;
    u.multiply(&a.diagonal()?)?;
    assert_same(y.read()?, u.read()?, "M u");
    Ok(())
}

#[test]
fn a_zero_coefficient_and_one_with_no_pieces_give_zero() -> Result<()> {
    let space = space(&cube(2, 3, 1)?, H1, 2)?;
    let u = random(space.dofs(), 1)?;
    for zero in [Coefficient::from(0.0), Coefficient::piecewise(), Coefficient::piecewise().on(1, 0.0)] {
        for term in [Term::mass(&zero), Term::diffusion(&zero), Term::convection(&zero), Term::robin(&zero)] {
            for assembly in ASSEMBLIES {
                let a = Operator::builder(&space, [term.clone()]).assembly(assembly).build()?;
                let mut y = random(space.dofs(), 2)?;
                a.apply_add(&u, &mut y)?;
                assert_eq!(y.read()?, noise(space.dofs(), 2), "{term:?}, {assembly}");
                a.apply(&u, &mut y)?;
                assert_eq!((y.norm()?, a.diagonal()?.norm()?), (0.0, 0.0), "{term:?}, {assembly}");
            }
        }
        for vector in [space.interpolate(&zero)?, space.source(&zero)?, space.neumann(&zero)?] {
            assert_eq!(vector.norm()?, 0.0, "{zero:?}");
        }
        assert_eq!(space.dirichlet(&zero)?.values()?.norm()?, 0.0);
    }
    Ok(())
}

#[test]
fn terms_add_up_even_if_one_is_zero_or_they_cancel() -> Result<()> {
    for mesh in [sumfact::Mesh::unit_box([3, 2])?, cube(2, 3, 1)?] {
        let space = space(&mesh, H1, 2)?;
        let u = space.interpolate(f("x"))?;
        let sums = [
            (vec![Term::mass(0.0), Term::diffusion(2.0)], 2.0),
            (vec![Term::mass(3.0), Term::diffusion(0.0)], 1.0),
            (vec![Term::mass(3.0), Term::diffusion(2.0), Term::diffusion(-2.0), Term::mass(6.0)], 3.0),
            (vec![Term::diffusion([2.0, 0.0]), Term::robin(3.0), Term::robin(f("y"))], 2.0 + 5.0 + 5.0 / 6.0),
        ];
        for ((terms, expected), assembly) in sums.iter().flat_map(|sum| ASSEMBLIES.map(|assembly| (sum, assembly))) {
            let a = Operator::builder(&space, terms.clone()).assembly(assembly).build()?;
            assert_close(a.form(&u, &u)?, *expected, format_args!("{terms:?}, {assembly}"));
        }
    }
    Ok(())
}

#[test]
fn f32_keeps_its_digits_far_from_the_origin() -> Result<()> {
    for order in [1, 2] {
        let space = Space::<f32>::h1(device(), &grid(3, 2, order).mesh(|x| bend(3, x).map(|x| x + 1e6))?, 2)?;
        let one = space.interpolate(1.0)?;
        let volume = Operator::new(&space, [Term::mass(1.0)])?.form(&one, &one)?;
        assert!((volume - 1.0).abs() < 2e-6, "got {volume}");
    }
    Ok(())
}

#[test]
fn a_large_lambda_does_not_round_mu_away() -> Result<()> {
    let space = Space::<f32>::builder(H1, 2).components(2).build(device(), &Mesh::unit_box([4, 4])?)?;
    let (shear, a) = (space.interpolate(f("x, -y"))?, Operator::builder(&space, [Term::elasticity([1e6, 0.7])]));
    for assembly in [Assembly::Auto, Assembly::None] {
        let energy = a.clone().assembly(assembly).build()?.form(&shear, &shear)?;
        assert!((energy - 2.8).abs() < 1e-4, "{assembly}: {energy}");
    }
    Ok(())
}

#[test]
fn a_stiff_solid_in_f32_has_its_energy_on_cells_of_any_size() -> Result<()> {
    for side in [1.0, 1e-10] {
        let mesh =
            mapped_box(&[2, 2, 2], 1, |[x, y, z]| [x * (1.0 + (y - 0.5) * (z - 0.5)), y, z].map(|it| side * it))?;
        let space = Space::<f32>::builder(H1, 2).components(3).build(device(), &mesh)?;
        let stretch = space.interpolate(f(&format!("x / {side:e}, 0, 0")))?;
        let energy = Operator::new(&space, [Term::elasticity([2e11, 1e11])])?.form(&stretch, &stretch)?;
        assert!((energy / (4e11 * side) - 1.0).abs() < 1e-4, "{energy:e} at a side of {side:e}");
    }
    Ok(())
}

#[test]
fn norms_in_f32_hold_at_any_size() -> Result<()> {
    for (side, value) in [(1e-10, 30.0), (1e-10, 1e-20), (1e-10, 1e25), (1.0, 1e-30), (1e4, 1e30), (1.0, 0.0)] {
        let corners: Vec<_> = (0..8).flat_map(|k| [0, 1, 2].map(|axis| side * f64::from(k >> axis & 1))).collect();
        let space = Space::<f32>::h1(device(), &Mesh::builder(3, &corners, &Vec::from_iter(0..8)).build()?, 1)?;
        let (found, expected) = (space.l2_norm(&space.interpolate(value)?)?, value * f64::powf(side, 1.5));
        assert!((found - expected).abs() <= 1e-5 * expected, "{found:e}, not {expected:e}");
    }
    Ok(())
}
