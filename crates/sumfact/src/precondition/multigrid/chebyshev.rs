//! Smoothing by a Chebyshev polynomial in D⁻¹A. D is the diagonal, which takes one pass over the vectors for each
//! product, or D⁻¹ is a sum over [`Patches`].

use super::cycle::Rhs;
use super::patches::Patches;
use crate::operator::{Fusion, noise};
use crate::{Operator, Vector};
use sumfact_core::{Result, Scalar, ensure};
use sumfact_runtime::Update;

/// The fewest Lanczos steps that estimate the spectral radius, and the factor that makes the estimate a bound.
const STEPS: usize = 10;
const MARGIN: f64 = 1.1;

/// The polynomial that is least over the top of the spectrum, down to 1 / (1 + reach · degree²) of its radius. So the
/// reach alone sets the damping there.
#[derive(Clone, Copy)]
pub(super) struct Polynomial {
    pub degree: usize,
    pub reach: f64,
}

impl Polynomial {
    /// Returns the one that damps by about 0.3.
    pub fn of_degree(degree: usize) -> Self {
        Self { degree, reach: 1.2 }
    }
}

pub(super) struct Chebyshev<T: Scalar> {
    a: Operator<T>,
    fusion: Fusion,
    /// The estimate of the spectral radius of D⁻¹A.
    pub radius: f64,
    /// For each step, the weight of the step before and that of D⁻¹ times the residual.
    weights: Vec<[f64; 2]>,
    /// The inverse of the diagonal, with zeros for the unknowns that stay zero.
    pub inverse: Vector<T>,
    patches: Option<Patches<T>>,
    /// The iterate before the current one, which the next overwrites.
    other: Vector<T>,
    /// A x, or the residual.
    image: Vector<T>,
    /// The step from zero, for a right-hand side that is a product.
    from_zero: Update<T, 1, 2, 1, 0>,
    /// A step for which the iterate before is zero or has no weight.
    first: Update<T, 3, 2, 2, 0>,
    next: Update<T, 3, 2, 2, 0>,
    subtract: Update<T, 1, 1, 0, 0>,
}

impl<T: Scalar> Chebyshev<T> {
    /// Takes A, and its diagonal with zeros for the unknowns that are to stay zero.
    pub fn new(
        a: Operator<T>,
        mut inverse: Vector<T>,
        mut patches: Option<Patches<T>>,
        Polynomial { degree, reach }: Polynomial,
    ) -> Result<Self> {
        // These come first, so that a GPU compiles them together with the updates of the estimate.
        let device = a.device();
        let from_zero = Update::after_product(device, |[d], [b, _], [w]| ([b, w * d * b], []))?;
        let first = Update::after_product(device, |[d, b, x], [ax, _], [v, w]| {
            ([ax, d.select(v * x + w * d * (b - ax), 0.0)], [])
        })?;
        let next = Update::after_product(device, |[d, b, x], [ax, old], [v, w]| {
            ([ax, d.select(x + v * (x - old) + w * d * (b - ax), 0.0)], [])
        })?;
        let subtract = Update::after_product(device, |[b], [ax], []| ([b - ax], []))?;
        let (mut other, mut image) = (inverse.zeros_like(), inverse.zeros_like());
        // The higher the degree, the faster the polynomial grows beyond its bound.
        let steps = STEPS.max(2 * degree);
        let radius = invert_and_estimate(&a, (&mut inverse, patches.as_mut()), steps, [&mut other, &mut image])?;
        let top = MARGIN * radius;
        let bottom = top / (1.0 + reach * (degree * degree) as f64);
        let (centre, half) = ((top + bottom) / 2.0, (top - bottom) / 2.0);
        let (mut weights, mut rho) = (vec![[0.0, 1.0 / centre]], half / centre);
        for _ in 1..degree {
            let next = 1.0 / (2.0 * centre / half - rho);
            weights.push([next * rho, 2.0 * next / half]);
            rho = next;
        }
        let fusion = Fusion::new(&a, false)?;
        Ok(Self { a, fusion, radius, weights, inverse, patches, other, image, from_zero, first, next, subtract })
    }

    /// Sets x to the smoothed zero guess for A x = b, and returns b. `improves` says whether a call of
    /// [`improve`](Self::improve) will follow.
    pub fn start<'b>(&mut self, b: Rhs<'b, T>, x: &mut Vector<T>, improves: bool) -> Result<&'b Vector<T>> {
        // Each step swaps the iterates. An even number of swaps leaves x its own memory, so that every cycle is alike.
        if improves || self.weights.len().is_multiple_of(2) {
            std::mem::swap(x, &mut self.other);
        }
        let (device, d, weight) = (self.a.device(), &self.inverse, [self.weights[0][1]]);
        if let Some(patches) = &mut self.patches {
            let b = b.finish()?;
            patches.weigh_and_solve(b, &mut self.image)?;
            let step = Update::<T, 2, 1, 1, 0>::new(device, |[d, z], _, [w]| ([w * d * z], []))?;
            step.run([&patches.weights, &patches.solution], [x], weight)?;
            return self.steps(1, b, x).map(|()| b);
        }
        let b = match b {
            Rhs::Ready(b) => {
                let step = Update::<T, 2, 1, 1, 0>::new(device, |[d, b], _, [w]| ([w * d * b], []))?;
                step.run([d, b], [x], weight).map(|[]| b)
            }
            Rhs::Product(product, b) => self.from_zero.run_after(&product, [d], [b, x], weight).map(|[]| &*b),
            Rhs::Converted(other, b) => {
                let reads = [T::PRECISION, other.storage().precision];
                let step = Update::<T, 2, 2, 1, 0>::mixed(device, reads, |[d, b], _, [w]| ([b, w * d * b], []))?;
                step.run([d, other], [b, x], weight).map(|[]| &*b)
            }
        }?;
        self.steps(1, b, x).map(|()| b)
    }

    /// Returns b − A x.
    pub fn residual(&mut self, b: &Vector<T>, x: &Vector<T>) -> Result<&Vector<T>> {
        self.subtract.run_after(&self.fusion.product(&self.a, x), [b], [&mut self.image], [])?;
        Ok(&self.image)
    }

    /// Smooths x.
    pub fn improve(&mut self, b: &Vector<T>, x: &mut Vector<T>) -> Result<()> {
        self.steps(0, b, x)
    }

    fn steps(&mut self, from: usize, b: &Vector<T>, x: &mut Vector<T>) -> Result<()> {
        for (k, &[v, w]) in self.weights.iter().enumerate().skip(from) {
            let (update, v) = if k > from { (&self.next, v) } else { (&self.first, 1.0 + v * from as f64) };
            let product = self.fusion.product(&self.a, x);
            if let Some(patches) = &mut self.patches {
                let device = self.a.device();
                let weigh = Update::<T, 2, 1, 0, 0>::after_product(device, |[d, b], [ax], []| ([d * (b - ax)], []))?;
                weigh.run_after(&product, [&patches.weights, b], [&mut self.image], [])?;
                patches.solve(&self.image)?;
                let (reads, writes) = ([&patches.weights as _, &patches.solution as _, &*x as _], [&mut self.other]);
                let advance = if k > from {
                    Update::<T, 3, 1, 2, 0>::new(device, |[d, z, x], [old], [v, w]| {
                        ([x + v * (x - old) + w * d * z], [])
                    })
                } else {
                    Update::new(device, |[d, z, x], _, [v, w]| ([d.select(v * x + w * d * z, 0.0)], []))
                };
                advance?.run(reads, writes, [v, w])?;
            } else {
                update.run_after(&product, [&self.inverse, b, x], [&mut self.image, &mut self.other], [v, w])?;
            }
            std::mem::swap(x, &mut self.other);
        }
        Ok(())
    }
}

/// Inverts the diagonal `d`, and returns the largest Ritz value of D⁻¹A after some `steps` of CG on noise.
fn invert_and_estimate<T: Scalar>(
    a: &Operator<T>,
    (d, mut patches): (&mut Vector<T>, Option<&mut Patches<T>>),
    steps: usize,
    [p, q]: [&mut Vector<T>; 2],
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
    if let Some(patches) = &mut patches {
        patches.weigh_and_solve(&r, q)?;
        rho = q.dot(&patches.solution)?;
        turn.run([&patches.solution, &patches.weights], [p], [0.0])?;
    }
    // The rows of the Lanczos matrix: the diagonal entry, and the square of the entry before it.
    let (mut rows, mut carried, exhausted) = (Vec::new(), [0.0; 2], rho * 1e-10);
    while rows.len() < steps && rho > exhausted {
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
        let ([mut next], mut factors) = (descend.run([q, d], [&mut r], [1.0 / quotient])?, [&r, &*d]);
        if let Some(patches) = &mut patches {
            patches.weigh_and_solve(&r, q)?;
            (next, factors) = (q.dot(&patches.solution)?, [&patches.solution, &patches.weights]);
        }
        let beta = next / rho;
        turn.run([factors[0], factors[1]], [p], [beta])?;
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
