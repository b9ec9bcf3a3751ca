//! The discrete derivatives, and the orientation of shared edges and faces.

use sumfact::Family::{self, *};
use sumfact::{Mesh, Operator, Result, Space, Term};
use sumfact_tests::Filling::*;
use sumfact_tests::*;

fn member(mesh: &Mesh, family: Family, order: usize) -> Result<Space> {
    space(mesh, family, order - usize::from(family == L2))
}

#[test]
fn two_derivatives_in_a_row_vanish() -> Result<()> {
    let chains = [(2, [H1, Hcurl, L2]), (2, [H1, Hdiv, L2]), (3, [H1, Hcurl, Hdiv]), (3, [Hcurl, Hdiv, L2])];
    for ((dimension, families), order) in chains.into_iter().flat_map(|chain| [1, 2, 4].map(|order| (chain, order))) {
        let fillings: &[_] =
            if dimension == 2 { &[TrianglesAndQuadrilaterals] } else { &[PrismsAndTetrahedra, PrismsAndHexahedra] };
        let others = fillings.iter().map(|filling| filling.cells(2).mesh(2, 1, |x| bend(dimension, x)));
        for mesh in others.chain([cube(dimension, 3, 3)]) {
            let mesh = mesh?;
            let [a, b, c] = families.map(|family| member(&mesh, family, order).unwrap());
            let (first, second) = (Operator::derivative(&a, &b)?, Operator::derivative(&b, &c)?);
            let middle = image(&first, &random(a.dofs(), 1)?, false)?;
            // This is what the second derivative makes of any other vector of that length.
            let usual =
                image(&second, &random(b.dofs(), 2)?, false)?.norm()? * middle.norm()? / (b.dofs() as f64).sqrt();
            let found = image(&second, &middle, false)?.norm()?;
            assert!(
                found < 1e-14 * usual,
                "{families:?} of order {order} in {dimension}D: {found:e} against {usual:e}"
            );
        }
    }
    Ok(())
}

#[test]
fn derivatives_commute_with_the_interpolation_of_polynomials() -> Result<()> {
    let pairs = [
        (2, H1, "x^2*y", Hcurl, "2*x*y, x^2"),
        (2, H1, "x^2*y", Hdiv, "x^2, -2*x*y"),
        (2, Hcurl, "x*y, 3*x^2", L2, "5*x"),
        (2, Hdiv, "x*y, 3*y^2", L2, "7*y"),
        (3, H1, "x*y*z + z^2", Hcurl, "y*z, x*z, x*y + 2*z"),
        (3, Hcurl, "y*z, x^2, 3*x*y", Hdiv, "3*x, -2*y, 2*x - z"),
        (3, Hdiv, "x*y, y*z, z^2", L2, "y + 3*z"),
    ];
    for (dimension, from, u, to, derivative) in pairs {
        let mesh = cube(dimension, 3, 1)?;
        let (from, to) = (member(&mesh, from, 4)?, member(&mesh, to, 4)?);
        let found = image(&Operator::derivative(&from, &to)?, &from.interpolate(f(u))?, false)?;
        assert_same(found.read()?, to.interpolate(f(derivative))?.read()?, format_args!("({u}) in {from:?}"));
    }
    Ok(())
}

#[test]
fn the_derivatives_turn_mass_into_diffusion_and_curl_curl() -> Result<()> {
    let mesh = cube(3, 2, 2)?;
    let k = f("2, x, 0; -1, 3, y; z, 0, 1");
    for (from, to, term) in [(H1, Hcurl, Term::diffusion(&k)), (Hcurl, Hdiv, Term::curl_curl(&k))] {
        let (from, to) = (space(&mesh, from, 3)?, space(&mesh, to, 3)?);
        let (d, u) = (Operator::derivative(&from, &to)?, random(from.dofs(), 1)?);
        let flux = image(&Operator::new(&to, [Term::mass(&k)])?, &image(&d, &u, false)?, false)?;
        let direct = image(&Operator::new(&from, [term])?, &u, false)?;
        assert_same(image(&d, &flux, true)?.read()?, direct.read()?, from.family());
    }
    Ok(())
}

#[test]
fn a_transfer_to_a_higher_order_keeps_the_function() -> Result<()> {
    for (dimension, family) in [2, 3].into_iter().flat_map(|d| [H1, L2, Hcurl, Hdiv].map(|family| (d, family))) {
        let mesh = cube(dimension, 2, 2)?;
        let rule = sumfact::Quadrature::Gauss(5);
        let [low, high] =
            [2, 4].map(|order| Space::builder(family, order).quadrature(rule).build(device(), &mesh).unwrap());
        let u = random(low.dofs(), 1)?;
        let raised = image(&Operator::interpolation(&low, &high)?, &u, false)?;
        let (before, after) =
            (image(&Operator::values(&low)?, &u, false)?, image(&Operator::values(&high)?, &raised, false)?);
        assert_same(after.read()?, before.read()?, family);
        assert_same(image(&Operator::interpolation(&high, &low)?, &raised, false)?.read()?, u.read()?, family);
    }
    Ok(())
}

/// Returns, for each rotation of a cube, where its corners go.
fn rotations() -> Vec<[usize; 8]> {
    let (quarter, third) = ([1, 3, 0, 2, 5, 7, 4, 6], [0, 2, 4, 6, 1, 3, 5, 7]);
    let (mut all, mut next) = (vec![[0, 1, 2, 3, 4, 5, 6, 7]], 0);
    while let Some(&known) = all.get(next) {
        for turned in [quarter, third].map(|turn: [usize; 8]| turn.map(|corner| known[corner])) {
            all.extend((!all.contains(&turned)).then_some(turned));
        }
        next += 1;
    }
    all
}

#[test]
fn two_hexahedra_give_the_same_values_in_all_24_rotations() -> Result<()> {
    let lattice = (0..12).flat_map(|point| [point % 3, point / 3 % 2, point / 6]);
    let points: Vec<_> = lattice.zip(noise(36, 1)).map(|(x, shake)| f64::from(x) + 0.15 * shake).collect();
    let (left, rotations) = ([0, 1, 3, 4, 6, 7, 9, 10], rotations());
    assert_eq!(rotations.len(), 24);
    let (scalar, vector) =
        (["sin(x + 2*y) * z", "exp(x*z - y)"], ["sin(y + 2*z), x*z^3, cos(x*y)", "exp(y - z), sin(x), y*z"]);
    let k = f("2, x, 0; -1, 3, y; z, 0, 1");
    let forms = [
        (H1, [Term::diffusion(&k), Term::mass(1.0)], scalar, 7 * 4 * 4),
        (L2, [Term::diffusion(&k), Term::mass(1.0)], scalar, 2 * 64),
        (Hcurl, [Term::curl_curl(&k), Term::mass(&k)], vector, 2 * 144 - 24),
        (Hdiv, [Term::div_div(2.0), Term::mass(&k)], vector, 2 * 108 - 9),
    ];
    for (family, terms, [u, v], dofs) in forms {
        let values = |rotation: &[usize; 8]| -> Result<[f64; 4]> {
            let cells = [left, rotation.map(|corner| left[corner] + 1)].concat();
            let space = space(&Mesh::builder(3, &points, &cells).build()?, family, 3)?;
            assert_eq!(space.dofs(), dofs);
            let (a, u, v) = (Operator::new(&space, terms.clone())?, space.interpolate(f(u))?, space.interpolate(f(v))?);
            Ok([a.form(&u, &v)?, image(&a, &u, false)?.norm()?, image(&a, &v, true)?.norm()?, a.diagonal()?.sum()?])
        };
        let unturned = values(&rotations[0])?;
        for rotation in &rotations[1..] {
            let pairs = values(rotation)?.into_iter().zip(unturned);
            pairs.for_each(|(found, expected)| assert_close(found, expected, format_args!("{family}, {rotation:?}")));
        }
    }
    Ok(())
}
