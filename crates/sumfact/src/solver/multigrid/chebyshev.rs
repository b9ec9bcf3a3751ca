//! Smoothing by a Chebyshev polynomial in D⁻¹A, with one pass over the vectors for each product.

use crate::solver::map::noise;
use crate::update::Update;
use crate::{Operator, Vector};
use sumfact_core::{Result, Scalar, ensure};

/// The Lanczos steps that estimate the spectral radius, and the factor that makes the estimate a bound.
const STEPS: usize = 10;
const MARGIN: f64 = 1.1;

pub(super) struct Chebyshev<T: Scalar> {
    /// The estimate of the spectral radius of D⁻¹A.
    pub radius: f64,
    /// For each step, the weight of the step before and that of D⁻¹ times the residual.
    weights: Vec<[f64; 2]>,
    /// D⁻¹, with zeros for the unknowns that stay zero.
    pub inverse: Vector<T>,
    /// The iterate before the current one, which the next overwrites.
    other: Vector<T>,
    from_zero: Update<T, 2, 1, 1, 0>,
    /// A step for which the iterate before is zero or has no weight.
    first: Update<T, 4, 1, 2, 0>,
    next: Update<T, 4, 1, 2, 0>,
}

impl<T: Scalar> Chebyshev<T> {
    pub fn new(a: &Operator<T>, mut inverse: Vector<T>, degree: usize, scratch: &mut Vector<T>) -> Result<Self> {
        let (device, mut other) = (a.device(), inverse.zeros_like());
        let radius = invert_and_estimate(a, &mut inverse, &mut other, scratch)?;
        // The polynomial is least over the top of the spectrum, in a range that gives each degree the same damping.
        let top = MARGIN * radius;
        let bottom = top / (1.0 + 1.2 * (degree * degree) as f64);
        let (centre, half) = ((top + bottom) / 2.0, (top - bottom) / 2.0);
        let (mut weights, mut rho) = (vec![[0.0, 1.0 / centre]], half / centre);
        for _ in 1..degree {
            let next = 1.0 / (2.0 * centre / half - rho);
            weights.push([next * rho, 2.0 * next / half]);
            rho = next;
        }
        Ok(Self {
            radius,
            weights,
            inverse,
            other,
            from_zero: Update::new(device, |[d, b], _, [w]| ([w * d * b], []))?,
            first: Update::new(device, |[d, b, x, ax], _, [v, w]| ([d.select(v * x + w * d * (b - ax), 0.0)], []))?,
            next: Update::new(device, |[d, b, x, ax], [old], [v, w]| {
                ([d.select(x + v * (x - old) + w * d * (b - ax), 0.0)], [])
            })?,
        })
    }

    /// Sets x to the smoothed zero guess for A x = b.
    pub fn start(&mut self, a: &Operator<T>, b: &Vector<T>, x: &mut Vector<T>, scratch: &mut Vector<T>) -> Result<()> {
        self.from_zero.run([&self.inverse, b], [x], [self.weights[0][1]])?;
        self.steps(1, a, b, x, scratch)
    }

    /// Smooths x.
    pub fn improve(
        &mut self,
        a: &Operator<T>,
        b: &Vector<T>,
        x: &mut Vector<T>,
        scratch: &mut Vector<T>,
    ) -> Result<()> {
        self.steps(0, a, b, x, scratch)
    }

    fn steps(
        &mut self,
        from: usize,
        a: &Operator<T>,
        b: &Vector<T>,
        x: &mut Vector<T>,
        ax: &mut Vector<T>,
    ) -> Result<()> {
        for (k, &[v, w]) in self.weights.iter().enumerate().skip(from) {
            a.apply(&*x, &mut *ax)?;
            let (update, v) = if k > from { (&self.next, v) } else { (&self.first, 1.0 + v * from as f64) };
            update.run([&self.inverse, b, x, ax], [&mut self.other], [v, w])?;
            std::mem::swap(x, &mut self.other);
        }
        Ok(())
    }
}

/// Inverts the diagonal `d`, and returns the largest Ritz value of D⁻¹A after some steps of CG on noise.
fn invert_and_estimate<T: Scalar>(
    a: &Operator<T>,
    d: &mut Vector<T>,
    p: &mut Vector<T>,
    q: &mut Vector<T>,
) -> Result<f64> {
    let start = Update::<T, 0, 3, 0, 1>::new(a.device(), |[], [d, r, _], []| {
        let live = (-d).less(0.0);
        let (inverse, r) = (live.select(1.0 / d, 0.0), live.select(r * d.sqrt(), 0.0));
        ([inverse, r, inverse * r], [r * inverse * r])
    })?;
    let descend = Update::<T, 2, 1, 1, 1>::new(a.device(), |[q, d], [r], [alpha]| {
        let r = r - alpha * q;
        ([r], [r * d * r])
    })?;
    let turn = Update::<T, 2, 1, 1, 0>::new(a.device(), |[r, d], [p], [beta]| ([d * r + beta * p], []))?;
    let mut r = d.zeros_like();
    noise(&mut r)?;
    let [mut rho] = start.run([], [d, &mut r, p], [])?;
    // The rows of the Lanczos matrix: the diagonal entry, and the square of the entry before it.
    let (mut rows, mut carried, exhausted) = (Vec::new(), [0.0; 2], rho * 1e-10);
    while rows.len() < STEPS && rho > exhausted {
        a.apply(&*p, &mut *q)?;
        let quotient = p.dot(q)? / rho;
        ensure!(
            quotient.is_finite(),
            Solver,
            "a level of multigrid is not finite; rescale the coefficients, or use Jacobi"
        );
        if quotient <= 0.0 {
            break;
        }
        rows.push([quotient + carried[0], carried[1]]);
        let [next] = descend.run([q, d], [&mut r], [1.0 / quotient])?;
        let beta = next / rho;
        turn.run([&r, d], [p], [beta])?;
        (rho, carried) = (next, [beta * quotient, beta * quotient * quotient]);
    }
    // Bisection: x is above every eigenvalue if all pivots of x − T are positive. The radius is at least 1.
    let is_above =
        |x: f64| rows.iter().try_fold(1.0, |pivot, [a, b]| Some(x - a - b / pivot).filter(|&p| p > 0.0)).is_some();
    let bounds = (0..40).fold([1.0, 1.0 + rows.iter().map(|row| row[0]).sum::<f64>()], |[low, high], _| {
        let middle = (low + high) / 2.0;
        if is_above(middle) { [low, middle] } else { [middle, high] }
    });
    Ok(bounds[1])
}
