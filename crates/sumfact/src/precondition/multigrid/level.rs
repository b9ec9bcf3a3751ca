//! A level of multigrid: a smoother around corrections from other spaces.

use super::chebyshev::{Chebyshev, Polynomial};
use super::cycle::{BoxedCycle, Cycle, Rhs};
use crate::operator::Fusion;
use crate::{Operator, Vector};
use sumfact_core::{Result, Scalar};

/// An approximate inverse of A. It smooths, goes through its corrections and back, and smooths again, so it is
/// symmetric. With no corrections it smooths once.
pub(super) struct Level<T: Scalar> {
    pub smoother: Chebyshev<T>,
    corrections: Vec<Correction<T>>,
    /// How many times the last correction is made in a row: 1 in a V-cycle and 2 in a W-cycle.
    pub visits: usize,
    /// How many cycles are run in a row, if there are corrections.
    pub cycles: usize,
}

/// Adds P B Pᵀ times the residual, for an approximate inverse B in another space.
struct Correction<T: Scalar> {
    prolongation: Operator<T>,
    restriction: Fusion,
    inverse: BoxedCycle<T>,
    b: Vector<T>,
    x: Vector<T>,
}

impl<T: Scalar> Level<T> {
    /// Takes A, and its diagonal with zeros for the unknowns that are to stay zero.
    pub fn new(a: Operator<T>, diagonal: Vector<T>, degree: usize) -> Result<Self> {
        Chebyshev::new(a, diagonal, None, Polynomial::of_degree(degree)).map(Self::around)
    }

    pub fn around(smoother: Chebyshev<T>) -> Self {
        Self { smoother, corrections: Vec::new(), visits: 1, cycles: 1 }
    }

    /// Adds a correction inside the earlier ones.
    pub fn correct(&mut self, prolongation: Operator<T>, inverse: BoxedCycle<T>) -> Result<()> {
        let (b, x) = (prolongation.end(0).zeros(), prolongation.end(0).zeros());
        let restriction = Fusion::new(&prolongation, true)?;
        self.corrections.push(Correction { restriction, prolongation, inverse, b, x });
        Ok(())
    }
}

impl<T: Scalar> Cycle<T> for Level<T> {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        let Self { smoother, corrections, visits, cycles } = self;
        let b = smoother.start(b, x, !corrections.is_empty())?;
        let Some(last) = corrections.len().checked_sub(1) else { return Ok(()) };
        for cycle in 0..*cycles {
            if cycle > 0 {
                smoother.improve(b, x)?;
            }
            for number in (0..last).chain(std::iter::repeat_n(last, *visits)).chain((0..last).rev()) {
                let correction = &mut corrections[number];
                let restricted = correction.restriction.product(&correction.prolongation, smoother.residual(b, x)?);
                correction.inverse.run(Rhs::Product(restricted, &mut correction.b), &mut correction.x)?;
                correction.prolongation.apply_add(&correction.x, &mut *x)?;
            }
            smoother.improve(b, x)?;
        }
        Ok(())
    }
}
