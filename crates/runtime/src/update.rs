//! Vector updates and dot products, fused into one pass on any device.

use crate::device::PreparedUpdate;
use crate::{AnyVector, Backend, Device, Reduce, Storage, Vector, VectorLayout};
use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use sumfact_core::expr::{Expr, Program};
use sumfact_core::task::{Accum, Call, DeviceSums, Fused, Source, Target, VectorUpdate};
use sumfact_core::{Precision, Result, Scalar};

/// The formula of an [`Update`] at one entry, from (reads, old values of the writes, scalars) to (new values of the
/// writes, terms of the sums).
pub trait UpdateFn<const R: usize, const W: usize, const P: usize, const S: usize>:
    for<'g> FnOnce([Expr<'g>; R], [Expr<'g>; W], [Expr<'g>; P]) -> ([Expr<'g>; W], [Expr<'g>; S]) + 'static
{
}

impl<F, const R: usize, const W: usize, const P: usize, const S: usize> UpdateFn<R, W, P, S> for F where
    F: for<'g> FnOnce([Expr<'g>; R], [Expr<'g>; W], [Expr<'g>; P]) -> ([Expr<'g>; W], [Expr<'g>; S]) + 'static
{
}

/// A product y = A x that is not yet computed, so that a GPU can finish it in the kernel of the next update of y.
pub trait PendingProduct<T: Scalar> {
    /// Starts to set y to the product, and returns what the next update of y has to finish, if anything.
    fn start(&self, y: &mut Vector<T>) -> Result<Option<Fused<'_>>>;
}

/// A vector update such as y += a x, fused with any dot products into one kernel. It reads `R` vectors, writes `W`,
/// takes `P` scalars and returns `S` sums.
pub struct Update<T, const R: usize, const W: usize, const P: usize, const S: usize> {
    device: Device,
    prepared: Arc<PreparedUpdate>,
    scalar: PhantomData<T>,
}

impl<T: Scalar, const R: usize, const W: usize, const P: usize, const S: usize> Update<T, R, W, P, S> {
    /// Traces `function`. It must capture nothing, because it is traced once for a device; after that, this allocates
    /// nothing. A write whose new value is its old one is only read.
    pub fn new(device: &Device, function: impl UpdateFn<R, W, P, S>) -> Result<Self> {
        Self::mixed(device, [T::PRECISION; R], function)
    }

    /// Like [`new`](Self::new), for reads that each have their own precision.
    pub fn mixed(device: &Device, reads: [Precision; R], function: impl UpdateFn<R, W, P, S>) -> Result<Self> {
        Self::trace(device, reads, false, function)
    }

    /// Like [`new`](Self::new), for an update that can run [after a product](Self::run_after).
    pub fn after_product(device: &Device, function: impl UpdateFn<R, W, P, S>) -> Result<Self> {
        Self::trace(device, [T::PRECISION; R], true, function)
    }

    fn trace(
        device: &Device,
        reads: [Precision; R],
        after_product: bool,
        function: impl UpdateFn<R, W, P, S>,
    ) -> Result<Self> {
        use std::array::from_fn;
        assert_eq!(size_of_val(&function), 0, "an update's function must capture nothing");
        let singles = reads.iter().fold(0, |bits, &read| 2 * bits + u64::from(read == Precision::Single));
        let prepared = device.update((function.type_id(), T::PRECISION, singles), || {
            let program = Program::trace(R + W + P, |x| {
                let (writes, sums) = function(from_fn(|i| x[i]), from_fn(|i| x[R + i]), from_fn(|i| x[R + W + i]));
                writes.into_iter().chain(sums).collect()
            });
            VectorUpdate { reads: reads.to_vec(), writes: W, program, after_product }
        })?;
        Ok(Self { device: device.clone(), prepared, scalar: PhantomData })
    }

    /// Runs the update, with no allocation unless sums go over several ranks.
    pub fn run(&self, reads: [&dyn AnyVector; R], writes: [&mut Vector<T>; W], scalars: [f64; P]) -> Result<[f64; S]> {
        self.call(None, reads, writes, scalars, None)
    }

    /// Sets the first write to a product, and runs the update. A GPU finishes the product in the update's kernel.
    pub fn run_after(
        &self,
        product: &dyn PendingProduct<T>,
        reads: [&dyn AnyVector; R],
        writes: [&mut Vector<T>; W],
        scalars: [f64; P],
    ) -> Result<[f64; S]> {
        self.call(Some(product), reads, writes, scalars, None)
    }

    /// Queues the update, after a product if there is one, without waiting for it. Its sums go to `sums` from index
    /// `first` on. If `quotient` gives the indices of two earlier sums, their quotient replaces the first scalar.
    pub fn run_keeping<const N: usize>(
        &self,
        product: Option<&dyn PendingProduct<T>>,
        reads: [&dyn AnyVector; R],
        writes: [&mut Vector<T>; W],
        (mut scalars, quotient): ([f64; P], Option<[usize; 2]>),
        (sums, first): (&mut Sums<N>, usize),
    ) -> Result<()> {
        match sums {
            Sums::Host(numbers) => {
                if let (Some(scalar), Some([dividend, divisor])) = (scalars.first_mut(), quotient) {
                    *scalar = numbers[dividend] / numbers[divisor];
                }
                numbers[first..][..S].copy_from_slice(&self.call(product, reads, writes, scalars, None)?);
            }
            Sums::Device(storage) => {
                storage.target(Accum::Add)?;
                let kept = DeviceSums { buffer: storage.source()?, first, quotient };
                self.call(product, reads, writes, scalars, Some(kept))?;
            }
        }
        Ok(())
    }

    fn call(
        &self,
        product: Option<&dyn PendingProduct<T>>,
        reads: [&dyn AnyVector; R],
        mut writes: [&mut Vector<T>; W],
        scalars: [f64; P],
        kept: Option<DeviceSums<'_>>,
    ) -> Result<[f64; S]> {
        let all = || reads.iter().map(|x| x.layout()).chain(writes.iter().map(|y| y.layout()));
        let model = all().find(|layout| layout.space.is_some()).or_else(|| all().next());
        if let Some(model) = model {
            all().try_for_each(|layout| VectorLayout { device: &self.device, ..model }.admit(layout, "a vector"))?;
        }
        let halo = model.filter(|model| S > 0 && model.halo().is_some()).and_then(|model| model.space);
        let halo = halo.map(|space| space.halo.clone());
        let fused = product.zip(writes.first_mut()).map_or(Ok(None), |(product, y)| product.start(y))?;
        let (mut sources, mut targets) = ([Source::Host(&[]); R], [(); W].map(|()| Target::Host(&mut [])));
        for (source, x) in sources.iter_mut().zip(reads) {
            *source = x.storage().source()?;
        }
        for ((target, y), &intent) in targets.iter_mut().zip(writes).zip(&self.prepared.intents) {
            *target = y.storage.target(intent)?;
        }
        let mut sums = [0.0; S];
        self.prepared.kernel.run(Call {
            parameters: &scalars,
            sums: &mut sums,
            uncounted: halo.as_ref().map_or(0, |halo| halo.sharing.len - halo.sharing.owned),
            fused,
            kept,
            ..Call::new(&sources, &mut targets)
        })?;
        halo.map_or(Ok(sums), |halo| halo.ranks.reduce(sums, Reduce::Sum))
    }
}

/// `N` dot products that updates [leave](Update::run_keeping) for one another, so that the host waits once for all.
pub enum Sums<const N: usize> {
    /// On the CPU, and where each must be summed over the ranks.
    Host([f64; N]),
    /// On a GPU, where they stay until they are read.
    Device(Box<Storage>),
}

impl<const N: usize> Sums<N> {
    /// Makes zeros, for sums over vectors of this kind.
    pub fn new(vectors: VectorLayout<'_>) -> Self {
        let device = vectors.device;
        if device.engine().gpu().is_none() || vectors.halo().is_some() {
            return Self::Host([0.0; N]);
        }
        let widest = if device.info().f64 { Precision::Double } else { Precision::Single };
        Self::Device(Storage::new(device, widest, N).into())
    }

    /// Waits for the sums, and returns them.
    pub fn read(&self) -> Result<[f64; N]> {
        match self {
            Self::Host(numbers) => Ok(*numbers),
            Self::Device(storage) => storage.doubles().map(|numbers| std::array::from_fn(|k| numbers[k])),
        }
    }
}
