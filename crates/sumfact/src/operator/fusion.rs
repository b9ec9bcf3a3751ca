//! Products whose last step is left to the vector update after them, which on a GPU saves launches.

use super::Operator;
use crate::Vector;
use sumfact_core::form::Prepared;
use sumfact_core::task::{Accum, Fused};
use sumfact_core::{Result, Scalar};
use sumfact_runtime::{Backend, PendingProduct};

/// How the products with one operator, or with its transpose, are shared between its kernels and an update.
pub(crate) struct Fusion {
    transposed: bool,
    /// Nothing where the operator does it all: on the CPU, and where ranks must exchange the finished product.
    pub prepared: Option<Prepared>,
}

impl Fusion {
    pub fn new<T: Scalar>(operator: &Operator<T>, transposed: bool) -> Result<Self> {
        Self::clearing(operator, transposed, &[])
    }

    /// The same, for products with zeros in the `cleared` places. Only a fusion that is `prepared` clears them.
    pub fn clearing<T: Scalar>(operator: &Operator<T>, transposed: bool, cleared: &[u32]) -> Result<Self> {
        let gpu = operator.device.engine().gpu().filter(|_| operator.end((!transposed).into()).halo().is_none());
        let kernels: Vec<_> = operator.parts.iter().map(|part| &*part.kernel(transposed).inner).collect();
        Ok(Self { transposed, prepared: gpu.map_or(Ok(None), |gpu| gpu.fuse(&kernels, cleared, T::PRECISION))? })
    }

    /// Describes the product with `x` of the operator that the fusion was made for.
    pub fn product<'a, T: Scalar>(&'a mut self, operator: &'a Operator<T>, x: &'a Vector<T>) -> Product<'a, T> {
        Product { fusion: self, operator, x }
    }
}

/// A product that is not yet computed.
pub(crate) struct Product<'a, T: Scalar> {
    fusion: &'a Fusion,
    operator: &'a Operator<T>,
    x: &'a Vector<T>,
}

impl<T: Scalar> PendingProduct<T> for Product<'_, T> {
    fn start(&self, y: &mut Vector<T>) -> Result<Option<Fused<'_>>> {
        let Some(prepared) = &self.fusion.prepared else { return self.compute(y).map(|()| None) };
        let (x, mut y) = (self.x.storage.source()?, y.storage.target(Accum::Replace)?);
        for (number, part) in self.operator.parts.iter().enumerate() {
            let fused = Some(Fused::Summand(prepared, number));
            part.kernel(self.fusion.transposed).run_fused(Some(x), y.reborrow(), Accum::Replace, fused)?;
        }
        Ok(Some(Fused::Finish(prepared, x)))
    }
}

impl<T: Scalar> Product<'_, T> {
    /// Sets y to the product, with no places cleared.
    pub fn compute(&self, y: &mut Vector<T>) -> Result<()> {
        self.operator.run(self.fusion.transposed, self.x.into(), y.into(), Accum::Replace)
    }
}
