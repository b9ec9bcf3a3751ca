//! The sine and the cosine of all lanes at once, since they are most of the cost of a typical load.

use crate::lanes::{Float, Lanes};

/// Larger angles go to the standard library.
const MAX_ANGLE: f64 = 1e6;
/// π/2 in three parts. The first two have 33 bits, so their products with a count of right angles are exact.
const RIGHT_ANGLE: [f64; 3] = [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21];
/// 1 / n!, with the sign that it has in the series of the cosine or the sine.
const SERIES: [f64; 18] = {
    let (mut terms, mut n) = ([1.0; 18], 2);
    while n < terms.len() {
        terms[n] = -terms[n - 2] / (n * (n - 1)) as f64;
        n += 1;
    }
    terms
};

#[inline(always)]
fn all<V: Lanes>(value: f64) -> V {
    V::splat(V::Scalar::of(value))
}

/// Rounds to a whole number, by way of a sum that has no room for the fraction.
#[inline(always)]
fn nearest<V: Lanes>(x: V) -> V {
    let large: V = all((3_u64 << 51) as f64);
    x + large - large
}

/// Divides whole numbers by 2, and returns the quotient and the remainder.
#[inline(always)]
fn halve<V: Lanes>(n: V) -> [V; 2] {
    let half = nearest(n.mul_add(all(0.5), all(-0.25)));
    [half, n - half - half]
}

/// Returns the sine of `angles` plus 0 or 1 right angles, to two units in the last place.
#[inline(always)]
pub(crate) fn sine<V: Lanes>(mut angles: V, right_angles: u8) -> V {
    let turns = nearest(angles * all(std::f64::consts::FRAC_2_PI));
    let mut rest = angles;
    for part in RIGHT_ANGLE {
        rest = turns.neg_mul_add(all(part), rest);
    }
    let (square, mut even, mut odd) = (rest * rest, all::<V>(SERIES[16]), all::<V>(SERIES[17]));
    for k in (0..8).rev() {
        (even, odd) = (even.mul_add(square, all(SERIES[2 * k])), odd.mul_add(square, all(SERIES[2 * k + 1])));
    }
    let [half_turns, is_cosine] = halve(turns + all(right_angles.into()));
    let sign = halve(half_turns)[1].mul_add(all(-2.0), all(1.0));
    let mut result = sign * is_cosine.mul_add(even, (all::<V>(1.0) - is_cosine) * (rest * odd));
    for lane in 0..V::WIDTH {
        let x: f64 = angles.lanes()[lane].into();
        if size_of::<V::Scalar>() < size_of::<f64>() || x.abs() > MAX_ANGLE {
            result.lanes()[lane] = V::Scalar::of(if right_angles == 0 { x.sin() } else { x.cos() });
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::portable::F64;

    #[test]
    fn it_agrees_with_the_standard_library_even_near_zeros() {
        let spread = (0..20_000).map(|k| 1e9 * 0.998_f64.powi(k));
        let zeros = (0..20_000).map(|k| f64::from(31 * k) * std::f64::consts::FRAC_PI_2);
        for x in spread.chain(zeros).flat_map(|x| [x, -x]) {
            for (right_angles, expected) in [(0, x.sin()), (1, x.cos())] {
                let found = sine(F64::splat(x), right_angles).lanes()[0];
                assert!((found - expected).abs() <= 2.0 * f64::EPSILON * expected.abs() && found.abs() <= 1.0, "{x}");
            }
        }
    }
}
