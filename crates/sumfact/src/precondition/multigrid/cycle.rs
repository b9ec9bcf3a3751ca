//! What the levels of multigrid have in common, and the changes of precision between them.

use crate::operator::Product;
use crate::{Device, Vector};
use std::any::Any;
use sumfact_core::{Precision, Result, Scalar};
use sumfact_runtime::{AnyVector, Backend, VectorLayout};

/// A symmetric approximate inverse B, made of the library's own kernels.
pub(super) trait Cycle<T: Scalar>: Send {
    /// Sets x = B b.
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()>;

    /// Returns B b in the precision that it is computed in, in `room` or in a vector of the cycle's own.
    fn unconverted<'a>(&'a mut self, b: Rhs<'_, T>, room: &'a mut Vector<T>) -> Result<&'a dyn AnyVector> {
        self.run(b, room)?;
        Ok(room)
    }
}

pub(super) type BoxedCycle<T> = Box<dyn Cycle<T>>;

/// A right-hand side, whose last step can be left to the first pass that reads it.
pub(super) enum Rhs<'a, T: Scalar> {
    Ready(&'a Vector<T>),
    /// A product, and room for it.
    Product(Product<'a, T>, &'a mut Vector<T>),
    /// A vector of the other precision, and room for a copy.
    Converted(&'a dyn AnyVector, &'a mut Vector<T>),
}

impl<'a, T: Scalar> Rhs<'a, T> {
    /// Computes the vector on its own.
    pub fn finish(self) -> Result<&'a Vector<T>> {
        match self {
            Self::Ready(b) => Ok(b),
            Self::Product(product, b) => product.compute(b).map(|()| &*b),
            Self::Converted(other, b) => b.assign(other).map(|()| &*b),
        }
    }
}

/// A cycle of one precision, between vectors of the other.
struct Converted<S: Scalar> {
    cycle: BoxedCycle<S>,
    b: Vector<S>,
    x: Vector<S>,
}

impl<S: Scalar, T: Scalar> Cycle<T> for Converted<S> {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        self.unconverted(b, x)?;
        x.assign(&self.x)
    }

    fn unconverted<'a>(&'a mut self, b: Rhs<'_, T>, _: &'a mut Vector<T>) -> Result<&'a dyn AnyVector> {
        self.cycle.run(Rhs::Converted(b.finish()?, &mut self.b), &mut self.x)?;
        Ok(&self.x)
    }
}

/// Returns a cycle on vectors of this extent, as a cycle of precision `T`.
pub(super) fn convert<S: Scalar, T: Scalar>(cycle: BoxedCycle<S>, extent: VectorLayout<'_>) -> BoxedCycle<T> {
    match (Box::new(cycle) as Box<dyn Any>).downcast() {
        Ok(same) => *same,
        Err(other) => {
            let cycle: BoxedCycle<S> = *other.downcast().expect("it was boxed with this type");
            Box::new(Converted { cycle, b: extent.zeros(), x: extent.zeros() })
        }
    }
}

/// The whole cycle as a preconditioner. Its results are zero at the fixed unknowns. It launches the same kernels every
/// time, so a driver can replay it as a graph.
pub(crate) struct Multigrid<T: Scalar> {
    pub(super) cycle: BoxedCycle<T>,
    /// The precision of what [`apply`](Self::apply) gives.
    pub precision: Precision,
}

impl<T: Scalar> Multigrid<T> {
    /// Returns B b, in `room` unless it has another precision.
    pub fn apply<'a>(&'a mut self, b: &Vector<T>, room: &'a mut Vector<T>) -> Result<&'a dyn AnyVector> {
        as_graph(b.device(), || self.cycle.unconverted(Rhs::Ready(b), room))
    }

    /// Sets x = B b.
    pub fn apply_to(&mut self, b: &Vector<T>, x: &mut Vector<T>) -> Result<()> {
        as_graph(b.device(), || self.cycle.run(Rhs::Ready(b), x))
    }
}

fn as_graph<R>(device: &Device, work: impl FnOnce() -> Result<R>) -> Result<R> {
    if let Some(queue) = device.engine().queue() { queue.as_graph(work) } else { work() }
}
