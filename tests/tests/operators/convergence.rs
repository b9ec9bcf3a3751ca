//! Solutions converge at the order that the theory gives.

use sumfact::Family::{self, *};
use sumfact::{Mesh, Operator, Result, Solver, Term};
use sumfact_conformance::ShuffledGrid;
use sumfact_tests::*;

/// Solves for u, where the terms give `eigenvalue` × u, on a mesh and on one with half its cell size.
fn assert_order(
    meshes: impl Fn(usize) -> Result<Mesh>,
    (family, order): (Family, usize),
    terms: &[Term],
    (eigenvalue, exact): (f64, &str),
) -> Result<()> {
    let error = |mesh: Mesh| {
        let space = space(&mesh, family, order)?;
        let (a, mut b, mut u) = (Operator::new(&space, terms.to_vec())?, space.source(f(exact))?, space.zeros());
        b.scale(eigenvalue)?;
        Solver::builder(&a).dirichlet(&space.dirichlet(f(exact))?).tolerance(1e-12).build()?.solve(&b, &mut u)?;
        space.l2_error(&u, f(exact))
    };
    let (coarse, fine) = (error(meshes(1)?)?, error(meshes(2)?)?);
    let (found, expected) = ((coarse / fine).log2(), (order + usize::from(family == H1)) as f64);
    assert!((found - expected).abs() < 0.2, "{family} of order {order}: {coarse:e} to {fine:e} is order {found}");
    Ok(())
}

/// Makes meshes that are curved inside and on the boundary.
fn curved(dimension: usize, side: usize) -> impl Fn(usize) -> Result<Mesh> {
    let map = |[x, y, z]: [f64; 3]| [x + 0.1 * (2.0 * y + z).sin(), y + 0.1 * (2.0 * x - z).cos(), z + 0.2 * x * y];
    move |factor| grid(dimension, side * factor, 2).mesh(map)
}

#[test]
fn poisson_converges_at_order_p_plus_1() -> Result<()> {
    let laplace = [Term::diffusion(1.0)];
    (1..=4).try_for_each(|p| assert_order(curved(1, 4), (H1, p), &laplace, (9.0, "sin(3*x)")))?;
    (1..=4).try_for_each(|p| assert_order(curved(2, 4), (H1, p), &laplace, (13.0, "sin(3*x) * cos(2*y)")))?;
    (1..=2).try_for_each(|p| assert_order(|n| cube(2, 6 * n, 1), (H1, p), &laplace, (13.0, "sin(3*x) * cos(2*y)")))?;
    (1..=3).try_for_each(|p| assert_order(curved(3, 3), (H1, p), &laplace, (14.0, "sin(3*x + z) * cos(2*y)")))
}

#[test]
fn poisson_on_a_sphere_converges_at_order_p_plus_1() -> Result<()> {
    let project = |[x, y, _]: [f64; 3]| [x, y, 1.0].map(|c| c / (x * x + y * y + 1.0).sqrt());
    for order in 1..=3 {
        let patches = |n: usize| ShuffledGrid { space_dimension: 3, ..grid(2, 6 * n, order) }.mesh(project);
        // A spherical harmonic of degree 3 has the eigenvalue 3·4.
        assert_order(patches, (H1, order), &[Term::diffusion(1.0)], (12.0, "x*y*z"))?;
    }
    Ok(())
}

#[test]
fn maxwell_converges_at_order_p() -> Result<()> {
    let terms = [Term::curl_curl(1.0), Term::mass(1.0)];
    let (flat, solid) = ("2*cos(x + 2*y), -cos(x + 2*y)", "cos(x + 2*y - z), cos(x + 2*y - z), 3*cos(x + 2*y - z)");
    (1..=3).try_for_each(|p| assert_order(curved(2, 4), (Hcurl, p), &terms, (6.0, flat)))?;
    (1..=2).try_for_each(|p| assert_order(curved(3, 3), (Hcurl, p), &terms, (7.0, solid)))
}

#[test]
fn grad_div_converges_at_order_p() -> Result<()> {
    let terms = [Term::div_div(1.0), Term::mass(1.0)];
    let (flat, solid) = ("cos(x + 2*y), 2*cos(x + 2*y)", "cos(x + 2*y - z), 2*cos(x + 2*y - z), -cos(x + 2*y - z)");
    (1..=3).try_for_each(|p| assert_order(curved(2, 4), (Hdiv, p), &terms, (6.0, flat)))?;
    (1..=2).try_for_each(|p| assert_order(curved(3, 3), (Hdiv, p), &terms, (7.0, solid)))
}

#[test]
fn curved_cells_of_every_shape_converge_at_their_order() -> Result<()> {
    use Filling::*;
    let map = |[x, y, z]: [f64; 3]| [x + 0.1 * (2.0 * y + z).sin(), y + 0.1 * (2.0 * x - z).cos(), z + 0.2 * x * y];
    let (laplace, mass) = ([Term::diffusion(1.0)], Term::mass(1.0));
    let (maxwell, grad_div) = ([Term::curl_curl(1.0), mass.clone()], [Term::div_div(1.0), mass]);
    for (filling, order) in [(Triangles, 1), (Triangles, 4), (TrianglesAndQuadrilaterals, 3)] {
        let meshes = |n: usize| filling.cells(6 * n).mesh(2, 1, map);
        assert_order(meshes, (H1, order), &laplace, (13.0, "sin(3*x) * cos(2*y)"))?;
        assert_order(meshes, (Hcurl, order), &maxwell, (6.0, "2*cos(x + 2*y), -cos(x + 2*y)"))?;
        assert_order(meshes, (Hdiv, order), &grad_div, (6.0, "cos(x + 2*y), 2*cos(x + 2*y)"))?;
    }
    for filling in [PrismsAndTetrahedra, PrismsAndHexahedra, Everything] {
        let meshes = |n: usize| filling.cells(2 * n).mesh(2, 1, map);
        assert_order(meshes, (H1, 2), &laplace, (3.0, "sin(x + z) * cos(y)"))?;
        if filling != Everything {
            assert_order(meshes, (Hcurl, 2), &maxwell, (4.0, "cos(x + y - z), cos(x + y - z), 2*cos(x + y - z)"))?;
            assert_order(meshes, (Hdiv, 2), &grad_div, (4.0, "cos(x + y - z), cos(x + y - z), -cos(x + y - z)"))?;
        }
    }
    Ok(())
}
