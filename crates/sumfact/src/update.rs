//! Vector updates and dot products, fused into one pass on any device.

use crate::ranks::Reduce;
use crate::view::{AnyVector, Extent};
use crate::{Device, Vector};
use std::marker::PhantomData;
use std::sync::Arc;
use sumfact_core::expr::{Expr, Program};
use sumfact_core::task::{Accum, Call, Kernel, Map, Source, Target};
use sumfact_core::{Precision, Result, Scalar};

/// An entrywise function that reads `R` vectors, writes `W`, takes `P` scalars and returns `S` sums.
pub(crate) struct Update<T, const R: usize, const W: usize, const P: usize, const S: usize> {
    device: Device,
    kernel: Arc<dyn Kernel>,
    /// Whether the old values of each written vector are needed.
    intents: [Accum; W],
    scalar: PhantomData<T>,
}

impl<T: Scalar, const R: usize, const W: usize, const P: usize, const S: usize> Update<T, R, W, P, S> {
    /// Traces `function` from (reads, old values of the writes, scalars) to (new values, summands).
    pub fn new(
        device: &Device,
        function: impl for<'g> FnOnce([Expr<'g>; R], [Expr<'g>; W], [Expr<'g>; P]) -> ([Expr<'g>; W], [Expr<'g>; S]),
    ) -> Result<Self> {
        Self::mixed(device, [T::PRECISION; R], function)
    }

    /// The same, with the precision of each vector that is read.
    pub fn mixed(
        device: &Device,
        reads: [Precision; R],
        function: impl for<'g> FnOnce([Expr<'g>; R], [Expr<'g>; W], [Expr<'g>; P]) -> ([Expr<'g>; W], [Expr<'g>; S]),
    ) -> Result<Self> {
        use std::array::from_fn;
        let program = Program::trace(R + W + P, |x| {
            let (writes, sums) = function(from_fn(|i| x[i]), from_fn(|i| x[R + i]), from_fn(|i| x[R + W + i]));
            writes.into_iter().chain(sums).collect()
        });
        let intents = from_fn(|i| if program.reads(R + i) { Accum::Add } else { Accum::Replace });
        let kernel = device.map(Map { reads: reads.to_vec(), writes: W, program }, T::PRECISION)?;
        Ok(Self { device: device.clone(), kernel, intents, scalar: PhantomData })
    }

    /// Runs the pass, with no allocation.
    pub fn run(&self, reads: [&dyn AnyVector; R], writes: [&mut Vector<T>; W], scalars: [f64; P]) -> Result<[f64; S]> {
        let all = || reads.iter().map(|x| x.extent()).chain(writes.iter().map(|y| y.extent()));
        let model = all().find(|extent| extent.space.is_some()).or_else(|| all().next());
        if let Some(model) = model {
            all().try_for_each(|extent| Extent { device: &self.device, ..model }.admit(extent, "a vector"))?;
        }
        let halo = model.filter(|model| S > 0 && model.halo().is_some()).and_then(|model| model.space);
        let halo = halo.map(|space| space.halo.clone());
        let (mut sources, mut targets) = ([Source::Host(&[]); R], [(); W].map(|()| Target::Host(&mut [])));
        for (source, x) in sources.iter_mut().zip(reads) {
            *source = x.storage().source()?;
        }
        for ((target, y), intent) in targets.iter_mut().zip(writes).zip(self.intents) {
            *target = y.storage.target(intent)?;
        }
        let (mut sums, accum) = ([0.0; S], Accum::Replace);
        self.kernel.run(Call {
            reads: &sources,
            writes: &mut targets,
            parameters: &scalars,
            accum,
            sums: &mut sums,
            uncounted: halo.as_ref().map_or(0, |halo| halo.sharing.len - halo.sharing.owned),
        })?;
        halo.map_or(Ok(sums), |halo| halo.ranks.reduce(sums, Reduce::Sum))
    }
}
