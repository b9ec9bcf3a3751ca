//! The building blocks, as a user would put them together.

use sumfact::Family::*;
use sumfact::{Mesh, Operator, Result, Space, Term, Vector};
use sumfact_tests::*;

/// Returns Bᵀ W B u.
fn weighted(space: &Space, block: &Operator, u: &Vector) -> Result<Vector> {
    let (mut at_points, weights, points) = (image(block, u, false)?, space.weights()?, space.points_per_cell());
    let cells = at_points.read_write()?.chunks_mut(block.rows() / space.mesh().cells());
    for (cell, weights) in cells.zip(weights.read()?.chunks(points)) {
        cell.iter_mut().zip(weights.iter().cycle()).for_each(|(entry, weight)| *entry *= weight);
    }
    image(block, &at_points, true)
}

#[test]
fn blocks_and_weights_reproduce_mass_and_stiffness() -> Result<()> {
    for dimension in 1..=3 {
        let mesh = cube(dimension, 3, 2)?;
        let mut pairs =
            vec![(space(&mesh, L2, 2)?, Term::diffusion(1.0)), (displacements(&mesh, 3)?, Term::diffusion(1.0))];
        if dimension > 1 {
            pairs.extend([
                (space(&mesh, Hcurl, 2)?, Term::curl_curl(1.0)),
                (space(&mesh, Hdiv, 2)?, Term::div_div(1.0)),
            ]);
        }
        for (space, stiffness) in pairs {
            let u = random(space.dofs(), 1)?;
            for (block, term) in
                [(Operator::values(&space)?, Term::mass(1.0)), (sumfact_conformance::derivatives(&space)?, stiffness)]
            {
                let expected = image(&Operator::new(&space, [term.clone()])?, &u, false)?;
                assert_same(
                    weighted(&space, &block, &u)?.read()?,
                    expected.read()?,
                    format_args!("{term:?} on {space:?}"),
                );
            }
        }
    }
    Ok(())
}

#[test]
fn the_coordinates_are_the_values_of_the_identity_and_the_weights_sum_to_the_volume() -> Result<()> {
    let space = displacements(&cube(3, 2, 2)?, 2)?;
    let values = image(&Operator::values(&space)?, &space.interpolate(f("x, y, z"))?, false)?;
    assert_same(space.coordinates()?.read()?, values.read()?, "the coordinates");
    assert_close(space.weights()?.sum()?, 1.0, "the volume");
    Ok(())
}

#[test]
fn points_run_along_x_first_and_jacobians_row_by_row() -> Result<()> {
    // The map is (2ξ + η, 3η + ξη).
    let mesh = Mesh::builder(2, &[0.0, 0.0, 2.0, 0.0, 1.0, 3.0, 3.0, 4.0], &[0, 1, 2, 3]).build()?;
    let space = Space::<f64>::builder(H1, 1).quadrature(sumfact::Quadrature::Lobatto(2)).build(device(), &mesh)?;
    assert_same(space.coordinates()?.read()?, &[0.0, 2.0, 1.0, 3.0, 0.0, 0.0, 3.0, 4.0], "the coordinates");
    let rows = [[2.0; 4], [1.0; 4], [0.0, 0.0, 1.0, 1.0], [3.0, 4.0, 3.0, 4.0]];
    assert_same(space.jacobians()?.read()?, rows.as_flattened(), "the Jacobians");
    assert_same(space.weights()?.read()?, &[1.5, 2.0, 1.25, 1.75], "the weights");
    Ok(())
}
