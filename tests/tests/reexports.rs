//! The small types that `sumfact` re-exports from its internal crates do what their docs say.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use sumfact::{Coefficient, Error, ErrorKind, Expr, Family, Mesh, Result, Scalar};
use sumfact_tests::{device, space};

/// Counts how many of these plain values differ.
fn distinct<V: Copy + Debug + Eq + Send + Sync>(values: &[V]) -> usize {
    (0..values.len()).filter(|&k| !values[..k].contains(&values[k])).count()
}

#[test]
fn an_error_keeps_its_kind_in_a_context() {
    use ErrorKind::*;
    let kinds = [Io, Mesh, Expression, Argument, Limit, Memory, Unavailable, Device, NotSquare, Solver, Peer];
    assert_eq!(distinct(&kinds.map(|kind| Error::new(kind, "why").context(1).kind())), kinds.len());
    let error = Error::new(Io, "why").context("where");
    let boxed: Box<dyn std::error::Error + Send + Sync> = error.clone().into();
    assert_eq!([error.to_string(), boxed.to_string()], ["where: why"; 2]);
}

#[test]
fn families_print_as_their_flags() {
    fn name(family: impl Copy + Display + Eq + Hash) -> String {
        family.to_string()
    }
    let families = [Family::H1, Family::L2, Family::Hcurl, Family::Hdiv];
    assert_eq!((distinct(&families), families.map(name).join(" ")), (4, "h1 l2 hcurl hdiv".to_owned()));
}

#[test]
fn generic_code_can_round_compare_and_print() -> Result<()> {
    fn tenth<T: Scalar>() -> Result<(bool, String, f64)> {
        let x = T::rounded(0.1);
        let stored = sumfact::Vector::from_slice(device(), &[x])?.read()?[0];
        Ok((std::thread::spawn(move || x > T::default()).join().unwrap(), format!("{x} {x:?}"), stored.into()))
    }
    assert_eq!(tenth::<f32>()?, (true, "0.1 0.1".to_owned(), 0.1_f32.into()));
    assert_eq!(tenth::<f64>()?, (true, "0.1 0.1".to_owned(), 0.1));
    Ok(())
}

#[test]
fn each_function_of_an_expression_is_that_of_a_number() -> Result<()> {
    let (space, x) = (space(&Mesh::unit_box([1])?, Family::L2, 0)?, 0.5_f64);
    // The one unknown is the value at the centre.
    let check = |formula: for<'g> fn(Expr<'g>) -> Expr<'g>, expected: f64| -> Result<()> {
        let value = space.interpolate(Coefficient::scalar(|p| formula(p.x)))?.read()?[0];
        assert!((value - expected).abs() < 1e-14, "{value}, not {expected}");
        Ok(())
    };
    macro_rules! alike {
        ($($function:ident($($argument:literal)?))+) => {$(
            check(|x| x.$function($($argument)?), x.$function($($argument)?))?;
        )+};
    }
    alike!(min(0.2) max(0.7) atan2(-2.0) abs() floor() sqrt() exp() ln() sin() cos() tan());
    alike!(asin() acos() atan() sinh() cosh() tanh());
    check(|x| x.pow(1.5), x.powf(1.5))?;
    check(|x| x.less(0.5) + 2.0 * x.at_most(0.5) + x.equals(0.5).select(4.0, x), 6.0)?;
    check(|x| [1.0 - x, 3.0 / x, -x * x, 1.0 + x / 2.0 - x, Expr::from(2.0), Expr::default()].into_iter().sum(), 9.0)?;
    check(
        |mut x| {
            x += 1.0;
            x *= x;
            x -= 0.25;
            x /= 8.0;
            x
        },
        0.25,
    )
}

#[test]
fn the_choices_for_bodies_print_as_their_flags() {
    let all = [sumfact::Bodies::default(), sumfact::Bodies::Fuse, sumfact::Bodies::Apart];
    assert_eq!((distinct(&all), all.map(|bodies| bodies.to_string()).join(" ")), (3, "refuse fuse apart".to_owned()));
    assert_eq!(all[0], sumfact::Bodies::Refuse);
}
