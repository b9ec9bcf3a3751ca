//! Numbers with twice the digits of an `f64`, as the sum of two. With them, plain monomials are a good enough basis.

use std::ops::{Add, Mul, Sub};

/// A number, and what is left of it after rounding.
#[derive(Clone, Copy, Default)]
pub struct Wide(pub f64, f64);

impl Wide {
    /// Returns a + b, exactly.
    fn sum(a: f64, b: f64) -> Self {
        let (rounded, of_b) = (a + b, (a + b) - a);
        Self(rounded, (a - (rounded - of_b)) + (b - of_b))
    }

    /// Returns the reciprocal, by a step of Newton's method.
    pub fn reciprocal(self) -> Self {
        let guess = Self::from(self.0.recip());
        guess + guess * (Self::from(1.0) - self * guess)
    }

    /// Returns a power, which for zero is zero unless the exponent is.
    pub fn power(self, exponent: i32) -> Self {
        let base = if exponent < 0 && self.0 != 0.0 { self.reciprocal() } else { self };
        (0..exponent.abs()).fold(1.0.into(), |power, _| power * base)
    }
}

impl From<f64> for Wide {
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self(high, low) = Self::sum(self.0, other.0);
        Self::sum(high, low + self.1 + other.1)
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self(-other.0, -other.1)
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        Self::sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }
}

#[test]
fn thirty_digits_survive() {
    let (one, third) = (Wide::from(1.0), Wide::from(3.0).reciprocal());
    assert!((third.power(5) * 243.0.into() - one).0.abs() < 1e-30);
    assert_eq!((one + 1e-25.into() - one).0, 1e-25);
}
