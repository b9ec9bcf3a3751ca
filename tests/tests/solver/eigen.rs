//! Eigenvalues against closed forms.

use crate::on;
use std::f64::consts::PI;
use sumfact::{Coefficient, Eigensolver, Family, Mesh, Modes, Operator, Preconditioner, Result, Scalar, Space, Term};
use sumfact_tests::{cube, device, displacements, f, mapped_box, space};

/// Finds modes with a unit density, and checks that they are orthonormal and have their eigenvalues.
fn modes<T: Scalar>(
    space: &Space<T>,
    terms: impl IntoIterator<Item = Term>,
    walls: Option<Coefficient>,
    count: usize,
    choose: impl for<'a> Fn(Eigensolver<'a, T>) -> Eigensolver<'a, T>,
) -> Result<Modes<T>> {
    let (a, m) = (Operator::new(space, terms)?, Operator::new(space, [Term::mass(1.0)])?);
    let walls = walls.map(|g| space.dirichlet(g)).transpose()?;
    let modes = choose(walls.iter().fold(Eigensolver::new(&a, &m), Eigensolver::dirichlet)).solve(count)?;
    let (allowed, values) = (if size_of::<T>() == 8 { 1e-8 } else { 1e-3 }, modes.eigenvalues());
    let scale = values[0].abs().max(values[count - 1].abs());
    for (i, u) in modes.vectors().iter().enumerate() {
        assert!((a.form(u, u)? - values[i]).abs() <= allowed * scale || scale == 0.0, "mode {i} of {values:?}");
        for (j, v) in modes.vectors().iter().enumerate().take(i + 1) {
            assert!((m.form(u, v)? - f64::from(i == j)).abs() < allowed, "modes {i} and {j} of {values:?}");
        }
    }
    Ok(modes)
}

/// Asserts that the eigenvalues are these multiples of a `unit`.
#[track_caller]
fn assert_values<T: Scalar>(modes: &Modes<T>, unit: f64, multiples: &[f64], tolerance: f64) {
    let found: Vec<_> = modes.eigenvalues().iter().map(|value| value / unit).collect();
    let agree = found.iter().zip(multiples).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0));
    assert!(agree && found.len() == multiples.len(), "got {found:?}, not {multiples:?}, after {modes}");
}

fn zero() -> Option<Coefficient> {
    Some(0.0.into())
}

#[test]
fn every_preconditioner_finds_all_copies_of_a_multiple_eigenvalue() -> Result<()> {
    let space = space(&cube(2, 3, 2)?, Family::H1, 6)?;
    for choice in [Preconditioner::Auto, Preconditioner::Jacobi, Preconditioner::Multigrid, Preconditioner::Direct] {
        let held = modes(&space, [Term::diffusion(1.0)], zero(), 5, |it| it.preconditioner(choice))?;
        assert_values(&held, PI * PI, &[2.0, 5.0, 5.0, 8.0, 10.0], 1e-5);
        let free = modes(&space, [Term::diffusion(1.0)], None, 4, |it| it.preconditioner(choice))?;
        assert_values(&free, PI * PI, &[0.0, 1.0, 1.0, 2.0], 1e-7);
    }
    Ok(())
}

#[test]
fn each_body_has_its_own_rigid_motions_and_modes() -> Result<()> {
    let corners = [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 1.0];
    let points: Vec<_> = (0..3).flat_map(|body| corners.map(|x| x + 2.0 * f64::from(body))).collect();
    let mesh = Mesh::builder(2, &points, &Vec::from_iter(0..12)).build()?;
    let solid = || [Term::elasticity([1.0, 1.0])];
    let one = modes(&displacements(&Mesh::unit_box([1, 1])?, 5)?, solid(), None, 4, |it| it)?.eigenvalues()[3];
    let space = displacements(&mesh, 5)?;
    assert_values(&modes(&space, solid(), None, 12, |it| it)?, one, &[&[0.0; 9][..], &[1.0; 3]].concat(), 1e-9);
    assert_values(&modes(&space, solid(), None, 4, |it| it)?, one, &[0.0; 4], 0.0);
    assert_values(&modes(&space, solid(), None, 3, |it| it.near(one))?, one, &[1.0; 3], 1e-9);
    assert_values(&modes(&space, solid(), None, 4, |it| it.near(1e-9))?, one, &[0.0; 4], 0.0);
    Ok(())
}

#[test]
fn fields_with_no_curl_or_no_divergence_are_no_modes() -> Result<()> {
    let (square, curl) = (space(&cube(2, 2, 2)?, Family::Hcurl, 6)?, || Term::curl_curl(1.0));
    assert_values(&modes(&square, [curl()], zero(), 4, |it| it)?, PI * PI, &[1.0, 1.0, 2.0, 4.0], 1e-5);
    assert_values(&modes(&square, [curl()], None, 3, |it| it)?, PI * PI, &[2.0, 5.0, 5.0], 1e-4);
    assert_values(&modes(&square, [curl(), Term::mass(PI * PI)], zero(), 3, |it| it)?, PI * PI, &[2.0, 2.0, 3.0], 1e-5);
    assert_values(&modes(&square, [curl(), Term::robin(1e7)], None, 3, |it| it)?, PI * PI, &[1.0, 1.0, 2.0], 1e-5);
    // Between two plates there is a static field, which is no gradient of a potential that vanishes on both.
    let plates = || Some(on(&[("xmin", "0, 0"), ("xmax", "0, 0")]));
    let between = space(&Mesh::unit_box([2, 2])?, Family::Hcurl, 6)?;
    for near in [0.0, 1e-3, 7.0] {
        let found = modes(&between, [curl()], plates(), 3, |it| it.near(near))?;
        assert_values(&found, PI * PI, &[1.0, 2.0, 4.0], 1e-5);
        assert!(found.notices()[0].contains("1 static field"));
    }
    let cavity = space(&Mesh::unit_box([2, 2, 2])?, Family::Hcurl, 3)?;
    let found = modes(&cavity, [curl()], zero(), 5, |it| it.preconditioner(Preconditioner::Multigrid))?;
    assert_values(&found, PI * PI, &[2.0, 2.0, 2.0, 3.0, 3.0], 1e-3);
    let room = space(&Mesh::unit_box([2, 2, 2])?, Family::Hdiv, 3)?;
    assert_values(&modes(&room, [Term::div_div(1.0)], zero(), 4, |it| it)?, PI * PI, &[1.0, 1.0, 1.0, 2.0], 1e-3);
    Ok(())
}

/// The eigenvalues of linear elements on 16 cells of the unit interval, with both ends held.
fn discrete(k: i32) -> f64 {
    let cosine = (f64::from(k) * PI / 16.0).cos();
    6.0 * 256.0 * (1.0 - cosine) / (2.0 + cosine)
}

#[test]
fn the_nearest_are_found_on_an_eigenvalue_beside_it_and_beyond_all() -> Result<()> {
    let (space, all) = (space(&Mesh::unit_box([16])?, Family::H1, 1)?, Vec::from_iter((1..16).map(discrete)));
    let between = (all[6] + all[7]) / 2.0;
    for near in [all[6], all[6] * (1.0 + 1e-9), all[6] * (1.0 - 3.3e-6), between - 1e-3, between + 1e-3, -1e9, 1e30] {
        for count in [1, 2, 5, 15] {
            let (mut expected, target) = (all.clone(), near.min(1e6));
            expected.sort_by(|a, b| (a - target).abs().total_cmp(&(b - target).abs()));
            expected.truncate(count);
            expected.sort_by(f64::total_cmp);
            assert_values(
                &modes(&space, [Term::diffusion(1.0)], zero(), count, |it| it.near(near))?,
                1.0,
                &expected,
                1e-9,
            );
        }
    }
    Ok(())
}

#[test]
fn eigenvalues_may_be_negative_or_crowd_together() -> Result<()> {
    let space = space(&Mesh::unit_box([3, 3])?, Family::H1, 5)?;
    for offset in [-100.0, -1e6, 1e8] {
        let found = modes(&space, [Term::diffusion(1.0), Term::mass(offset)], None, 4, |it| it.near(-1e12))?;
        for (value, k) in found.eigenvalues().iter().zip([0.0, 1.0, 1.0, 2.0]) {
            assert!((value - offset - k * PI * PI).abs() < 1e-5, "{value} is not {offset} + {k} π²");
        }
    }
    Ok(())
}

#[test]
fn the_units_do_not_matter_in_either_precision() -> Result<()> {
    for (length, k) in [(1e-9, 1.0), (1e6, 1e-9)] {
        let (mesh, unit) = (mapped_box(&[3, 3], 1, |x| x.map(|x| length * x))?, k * (PI / length).powi(2));
        let (single, double) = (Space::<f32>::h1(device(), &mesh, 4)?, Space::<f64>::h1(device(), &mesh, 4)?);
        assert_values(&modes(&single, [Term::diffusion(k)], None, 4, |it| it)?, unit, &[0.0, 1.0, 1.0, 2.0], 1e-5);
        assert_values(&modes(&single, [Term::diffusion(k)], None, 2, |it| it.near(unit))?, unit, &[1.0; 2], 1e-5);
        assert_values(&modes(&double, [Term::diffusion(k)], None, 4, |it| it)?, unit, &[0.0, 1.0, 1.0, 2.0], 1e-6);
    }
    Ok(())
}

#[test]
fn single_precision_keeps_three_digits_or_says_that_it_cannot() -> Result<()> {
    fn lowest<T: Scalar>(components: usize, term: &Term) -> Result<Modes<T>> {
        let space =
            Space::<T>::builder(Family::H1, 3).components(components).build(device(), &Mesh::unit_box([8, 4])?)?;
        let (a, m) = (Operator::new(&space, [term.clone()])?, Operator::new(&space, [Term::mass(1.0)])?);
        Eigensolver::new(&a, &m).dirichlet(&space.dirichlet(Coefficient::piecewise().on("xmin", 0.0))?).attempt(3)
    }
    for contrast in [1e2, 1e4, 1e6, 1e8] {
        for (components, term) in [(1, Term::diffusion([1.0, contrast])), (2, Term::elasticity([contrast, 1.0]))] {
            let (single, double) = (lowest::<f32>(components, &term)?, lowest::<f64>(components, &term)?);
            assert!(double.converged() && (single.converged() || contrast > 1e2), "{contrast}: {single}; {double}");
            if single.converged() {
                assert_values(&single, 1.0, double.eigenvalues(), 1e-3);
            }
        }
    }
    Ok(())
}

#[test]
fn the_iterations_do_not_grow_with_the_mesh() -> Result<()> {
    for (family, term) in [(Family::H1, Term::diffusion(1.0)), (Family::Hcurl, Term::curl_curl(1.0))] {
        let [coarse, fine] = [6, 24].map(|side| {
            let space = space(&Mesh::unit_box([side; 2])?, family, 2)?;
            modes(&space, [term.clone()], zero(), 4, |it| it.preconditioner(Preconditioner::Multigrid))
        });
        let (coarse, fine) = (coarse?.iterations(), fine?.iterations());
        assert!(2 * fine <= 3 * coarse && fine <= 20, "{family} takes {coarse} and then {fine} iterations");
    }
    Ok(())
}

#[test]
fn a_problem_with_no_such_modes_is_refused() -> Result<()> {
    let mesh = Mesh::unit_box([2, 2])?;
    let (nodal, edges) = (space(&mesh, Family::H1, 2)?, space(&mesh, Family::Hcurl, 1)?);
    let (diffusion, curl) = (Term::diffusion(1.0), Term::curl_curl(1.0));
    for (space, terms, density, count, words) in [
        (&nodal, vec![diffusion.clone()], "1", 0, "1 or more"),
        (&nodal, vec![diffusion.clone()], "1", 10, "has only 9"),
        (&nodal, vec![diffusion.clone()], "x > 0.5", 1, "must be positive"),
        (&nodal, vec![diffusion, Term::convection([1.0, 0.0])], "1", 1, "symmetric"),
        (&edges, vec![curl.clone()], "1", 4, "has only 3"),
        (&edges, vec![curl, Term::mass(f("x"))], "1", 1, "no multiple of the density"),
    ] {
        let (a, m) = (Operator::new(space, terms)?, Operator::new(space, [Term::mass(f(density))])?);
        let message = Eigensolver::new(&a, &m).dirichlet(&space.dirichlet(0.0)?).solve(count).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    Ok(())
}
