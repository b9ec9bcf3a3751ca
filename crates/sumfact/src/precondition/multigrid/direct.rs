//! The exact inverse of the coarsest grid, which works in `f64` on vectors of either precision.

use super::cycle::{BoxedCycle, Cycle, Rhs};
use crate::{Device, Vector};
use sumfact_algebra::{Factor, Grid};
use sumfact_core::task::{Accum, Call, Kernel};
use sumfact_core::{Result, Scalar};
use sumfact_runtime::Backend;

/// Returns the solve for vectors that are on `device`. A GPU multiplies by the inverse, so that a cycle never waits
/// for the host, provided that it has `f64` and that this is precise enough.
pub(super) fn on_device<T: Scalar>(device: &Device, grid: &Grid) -> Result<BoxedCycle<T>> {
    let (factored, gpu) = (Factored::new(grid), device.engine().gpu().filter(|_| device.info().f64));
    let Some((gpu, entries)) = gpu.and_then(|gpu| Some((gpu, factored.factor.inverse()?))) else {
        return Ok(Box::new(factored));
    };
    let inverse = gpu.square(&entries, T::PRECISION)?;
    inverse.expect();
    Ok(Box::new(Inverted(inverse)))
}

struct Inverted(Box<dyn Kernel>);

impl<T: Scalar> Cycle<T> for Inverted {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        self.0.run(Call::new(&[b.finish()?.storage.source()?], &mut [x.storage.target(Accum::Replace)?]))
    }
}

struct Factored {
    factor: Factor,
    numbers: Vec<f64>,
}

impl Factored {
    fn new(grid: &Grid) -> Self {
        Self { factor: Factor::of_grid(grid), numbers: vec![0.0; grid.matrix.rows()] }
    }
}

impl<T: Scalar> Cycle<T> for Factored {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        self.numbers.iter_mut().zip(b.finish()?.read()?).for_each(|(to, &from)| *to = from.into());
        self.factor.solve(&mut self.numbers);
        x.set_doubles(&self.numbers)
    }
}
