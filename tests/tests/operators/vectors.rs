//! Vectors against a plain model, and slices in their place.

use fastrand::Rng;
use sumfact::Family::*;
use sumfact::{Mesh, Operator, Quadrature, Result, Space, Term, Vector};
use sumfact_tests::*;

#[test]
fn any_sequence_of_host_and_device_accesses_matches_a_plain_model() -> Result<()> {
    const LEN: usize = 64;
    let cells = Space::builder(L2, 0).quadrature(Quadrature::Gauss(1)).build(device(), &Mesh::unit_box([LEN])?)?;
    let twice = Operator::new(&cells, [Term::mass(2.0 * LEN as f64)])?;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        // The numbers stay small integers, so everything is exact.
        let mut pairs = [(); 3].map(|()| (cells.zeros(), [0.0_f64; LEN]));
        pairs[0].1.fill_with(|| rng.i8(-9..=9).into());
        pairs[0].0.write()?.copy_from_slice(&pairs[0].1);
        for step in 0..40 {
            rng.shuffle(&mut pairs);
            let ([(y, model), (x, other), _], c) = (&mut pairs, f64::from(rng.i8(-3..=3)));
            let (is_large, place) =
                (model.iter().any(|entry| entry.abs() > 100.0), format!("seed {seed}, step {step}"));
            // Each access, with what it makes of an entry of y, of x, and the number c.
            let (done, entry): (_, fn(f64, f64, f64) -> f64) = match rng.u8(if is_large { 0..2 } else { 0..13 }) {
                0 => (y.fill(c), |_, _, c| c),
                1 => (y.write().map(|y| y.fill(c)), |_, _, c| c),
                2 => (y.read_write().map(|y| y.iter_mut().for_each(|y| *y += c)), |y, _, c| y + c),
                3 => (y.scale(c), |y, _, c| c * y),
                4 => (y.add_scaled(c, x), |y, x, c| y + c * x),
                5 => (y.multiply(x), |y, x, _| y * x),
                6 => (y.copy_from(&*x), |_, x, _| x),
                7 => (x.try_clone().map(|copy| *y = copy), |_, x, _| x),
                8 => (twice.apply(&*x, &mut *y), |_, x, _| 2.0 * x),
                9 => (twice.apply_transposed_add(&*x, &mut *y), |y, x, _| y + 2.0 * x),
                10 => (y.write().map(|y| y.copy_from_slice(other)), |_, x, _| x),
                11 => (y.sum().map(|sum| assert_eq!(sum, model.iter().sum::<f64>(), "{place}")), |y, _, _| y),
                _ => (y.read().map(|y| assert_eq!(y, model, "{place}")), |y, _, _| y),
            };
            done?;
            *model = std::array::from_fn(|i| entry(model[i], other[i], c));
        }
        for (vector, model) in &pairs {
            assert_eq!(vector.read()?, model, "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn reductions_and_conversions_take_every_entry_at_any_length() -> Result<()> {
    for len in [0, 1, 7, 65, 1023, 4097, 100_003] {
        let values: Vec<_> = (0..len).map(|i| f64::from(i % 7 - 2)).collect();
        let (double, mut single) =
            (Vector::from_slice(device(), &values)?, Vector::<f32>::zeros(device(), values.len()));
        single.copy_from(&double)?;
        assert!(single.read()?.iter().map(|&x| f64::from(x)).eq(values.iter().copied()), "length {len}");
        let expected = (values.iter().sum::<f64>(), values.iter().map(|x| x * x).sum::<f64>());
        assert_eq!((double.sum()?, double.dot(&double)?), expected, "length {len}");
        assert_eq!((single.sum()?, single.dot(&single)?), expected, "length {len}");
    }
    Ok(())
}

#[test]
fn slices_at_any_offset_serve_as_vectors() -> Result<()> {
    let space = space(&cube(2, 3, 2)?, H1, 3)?;
    let (a, n) = (Operator::new(&space, [Term::diffusion(1.0), Term::convection([1.0, 2.0])])?, space.dofs());
    let (numbers, mut padded) = (noise(n + 1, 1), vec![7.0; n + 4]);
    let u = Vector::from_slice(device(), &numbers[1..])?;
    let mut expected = image(&a, &u, false)?;
    a.apply(&numbers[1..], &mut padded[3..n + 3])?;
    assert_eq!(padded[3..n + 3], *expected.read()?);
    a.apply_transposed_add(&u, &mut padded[3..n + 3])?;
    a.apply_transposed_add(&numbers[1..], &mut expected)?;
    assert_eq!(padded, [&[7.0; 3], expected.read()?, &[7.0]].concat());
    assert_eq!(a.form(&numbers[1..], &numbers[1..])?, a.form(&u, &u)?);
    assert_eq!(space.l2_error(&numbers[1..], 1.0)?, space.l2_error(&u, 1.0)?);

    let (mut matrices, mut slice) = (Vector::zeros(device(), 9 * 16 * 16), vec![f64::NAN; 9 * 16 * 16]);
    a.element_matrices(&mut matrices)?;
    a.element_matrices(&mut slice[..])?;
    assert_eq!(slice, matrices.read()?);
    Ok(())
}

#[test]
fn norms_survive_squares_beyond_the_range_of_f32() -> Result<()> {
    let space = Space::<f32>::h1(device(), &Mesh::unit_box([1, 1])?, 1)?;
    for size in [1e-24, 1e24] {
        let u = space.interpolate(size)?;
        assert!((u.norm()? / size - 2.0).abs() < 1e-5 && (space.l2_norm(&u)? / size - 1.0).abs() < 1e-5, "{size:e}");
    }
    Ok(())
}
