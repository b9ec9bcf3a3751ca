//! A level of multigrid: a smoother around corrections from other spaces.

use super::chebyshev::Chebyshev;
use crate::solver::map::{Boxed, LinearMap};
use crate::view::Extent;
use crate::{Operator, Vector};
use std::any::Any;
use sumfact_core::{Result, Scalar};

/// An approximate inverse of A. It smooths, goes through its corrections and back, and smooths again, so it is
/// symmetric. With no corrections it smooths once.
pub(super) struct Level<T: Scalar> {
    a: Operator<T>,
    pub smoother: Chebyshev<T>,
    corrections: Vec<Correction<T>>,
    /// How many times the last correction is made in a row: 1 in a V-cycle and 2 in a W-cycle.
    pub visits: usize,
    residual: Vector<T>,
}

/// Adds P B Pᵀ times the residual, for an approximate inverse B in another space.
struct Correction<T: Scalar> {
    prolongation: Operator<T>,
    inverse: Boxed<'static, T>,
    b: Vector<T>,
    x: Vector<T>,
}

impl<T: Scalar> Level<T> {
    /// Takes A, and its diagonal with zeros for the unknowns that are to stay zero.
    pub fn new(a: Operator<T>, diagonal: Vector<T>, degree: usize) -> Result<Self> {
        let mut residual = diagonal.zeros_like();
        let smoother = Chebyshev::new(&a, diagonal, degree, &mut residual)?;
        Ok(Self { a, smoother, corrections: Vec::new(), visits: 1, residual })
    }

    /// Adds a correction inside the earlier ones.
    pub fn correct(&mut self, prolongation: Operator<T>, inverse: Boxed<'static, T>) {
        let (b, x) = (prolongation.end(0).zeros(), prolongation.end(0).zeros());
        self.corrections.push(Correction { prolongation, inverse, b, x });
    }
}

impl<T: Scalar> LinearMap<T> for Level<T> {
    fn apply_to(&mut self, b: &Vector<T>, x: &mut Vector<T>) -> Result<()> {
        let Self { a, smoother, corrections, visits, residual } = self;
        smoother.start(a, b, x, residual)?;
        let Some(last) = corrections.len().checked_sub(1) else { return Ok(()) };
        for number in (0..last).chain(std::iter::repeat_n(last, *visits)).chain((0..last).rev()) {
            let correction = &mut corrections[number];
            a.apply(&*x, &mut *residual)?;
            residual.subtract_from(b)?;
            correction.prolongation.apply_transposed(&*residual, &mut correction.b)?;
            correction.inverse.apply_to(&correction.b, &mut correction.x)?;
            correction.prolongation.apply_add(&correction.x, &mut *x)?;
        }
        smoother.improve(a, b, x, residual)
    }

    fn is_symmetric(&self) -> bool {
        true
    }
}

/// A map of one precision, between vectors of the other.
struct Converted<S: Scalar> {
    map: Boxed<'static, S>,
    b: Vector<S>,
    x: Vector<S>,
}

impl<S: Scalar, T: Scalar> LinearMap<T> for Converted<S> {
    fn apply_to(&mut self, b: &Vector<T>, x: &mut Vector<T>) -> Result<()> {
        self.b.assign(b)?;
        self.map.apply_to(&self.b, &mut self.x)?;
        x.assign(&self.x)
    }

    fn is_symmetric(&self) -> bool {
        self.map.is_symmetric()
    }
}

/// Returns a map on vectors of this extent, as a map of precision `T`.
pub(super) fn convert<S: Scalar, T: Scalar>(map: Boxed<'static, S>, extent: Extent<'_>) -> Boxed<'static, T> {
    match (Box::new(map) as Box<dyn Any>).downcast() {
        Ok(same) => *same,
        Err(other) => {
            let map: Boxed<'static, S> = *other.downcast().expect("it was boxed with this type");
            Box::new(Converted { map, b: extent.zeros(), x: extent.zeros() })
        }
    }
}
