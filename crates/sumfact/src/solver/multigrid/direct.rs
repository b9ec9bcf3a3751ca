//! The exact inverse of the coarsest grid, which works in `f64` on vectors of either precision.

use super::cycle::{BoxedCycle, Cycle, Rhs};
use crate::backend::Backend;
use crate::{Device, Vector};
use sumfact_algebra::{Cholesky, Grid};
use sumfact_core::task::{Accum, Call, Kernel};
use sumfact_core::{Result, Scalar};

/// Returns the solve for vectors that are on `device`. A GPU multiplies by the inverse, so that a cycle never waits
/// for the host, unless it has no `f64`: the inverse is too ill-conditioned to be rounded.
pub(super) fn on_device<T: Scalar>(device: &Device, grid: &Grid) -> Result<BoxedCycle<T>> {
    let Some(gpu) = device.engine().gpu().filter(|_| device.info().f64) else { return on_host(grid) };
    let inverse = gpu.square(&Cholesky::new(grid)?.inverse(), T::PRECISION)?;
    inverse.expect();
    Ok(Box::new(Inverted(inverse)))
}

/// Returns the solve for vectors that are on the host.
pub(super) fn on_host<T: Scalar>(grid: &Grid) -> Result<BoxedCycle<T>> {
    Ok(Box::new(Factored { factor: Cholesky::new(grid)?, numbers: vec![0.0; grid.matrix.rows()] }))
}

struct Inverted(Box<dyn Kernel>);

impl<T: Scalar> Cycle<T> for Inverted {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        self.0.run(Call::new(&[b.finish()?.storage.source()?], &mut [x.storage.target(Accum::Replace)?]))
    }
}

struct Factored {
    factor: Cholesky,
    numbers: Vec<f64>,
}

impl<T: Scalar> Cycle<T> for Factored {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        self.numbers.iter_mut().zip(b.finish()?.read()?).for_each(|(to, &from)| *to = from.into());
        self.factor.solve(&mut self.numbers);
        x.set_doubles(&self.numbers)
    }
}
