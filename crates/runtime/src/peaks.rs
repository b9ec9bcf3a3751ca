//! The two limits of a roofline, measured.

use crate::{Backend, Device, Engine, Update, Vector};
use std::array::from_fn;
use std::time::Instant;
use sumfact_core::{Result, Scalar};

/// How fast a device was seen to read its memory and to compute.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Peaks {
    /// The rate of reading arrays that are too large for the caches.
    pub bytes_per_second: f64,
    /// The rate of arithmetic in registers, with a fused multiply-add counted as two operations.
    pub flops_per_second: f64,
}

impl Device {
    /// Measures the bandwidth, and the flop rate in the precision `T`. Each is the best of several trials.
    ///
    /// It takes a few seconds, and 1 GiB of memory (4 GiB on a GPU), or a quarter of that where memory is short.
    ///
    /// # Errors
    /// If the device lacks the precision or the memory, or fails.
    pub fn measure_peaks<T: Scalar>(&self) -> Result<Peaks> {
        self.ensure_precision::<T>()?;
        let flops_per_second = match self.engine() {
            Engine::Cpu(cpu) => cpu.peak_flops(T::PRECISION),
            Engine::Gpu(_) => self.flop_rate::<T>()?,
        };
        Ok(Peaks { bytes_per_second: self.bandwidth::<T>()?, flops_per_second })
    }

    /// One core needs several streams to reach its limit, and how many depends on the processor.
    fn bandwidth<T: Scalar>(&self) -> Result<f64> {
        let fits = |bytes| self.engine().ensure_memory(bytes, "measuring the bandwidth", "free some memory");
        let wanted = f64::from(1 << 30) * if self.info().is_gpu { 4.0 } else { 1.0 };
        let bytes = fits(wanted).map(|()| wanted).or_else(|_| fits(wanted / 4.0).map(|()| wanted / 4.0))?;
        let mut arrays: [_; 8] = from_fn(|_| Vector::<T>::zeros(self, (bytes / 8.0) as usize / size_of::<T>()));
        arrays.iter_mut().try_for_each(|array| array.fill(1.0))?;
        let seconds = [self.reading::<T, 2>(&arrays)?, self.reading::<T, 4>(&arrays)?, self.reading::<T, 8>(&arrays)?];
        Ok(bytes / seconds.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// Returns the time to read all `arrays`, `STREAMS` at once.
    fn reading<T: Scalar, const STREAMS: usize>(&self, arrays: &[Vector<T>]) -> Result<f64> {
        let sum = Update::<T, STREAMS, 0, 0, 1>::new(self, |x, [], []| ([], [x.into_iter().sum()]))?;
        self.least_seconds(|| {
            arrays.chunks(STREAMS).try_for_each(|x| sum.run(from_fn(|k| &x[k] as _), [], []).map(drop))
        })
    }

    /// Runs independent chains of multiply-adds on each entry of a vector, which grows until a pass is long enough.
    fn flop_rate<T: Scalar>(&self) -> Result<f64> {
        const CHAINS: u32 = 8;
        const STEPS: u32 = 128;
        let chains = Update::<T, 0, 1, 2, 0>::new(self, |[], [y], [a, b]| {
            ([(0..CHAINS).map(|k| (0..STEPS).fold(y + f64::from(k), |x, _| a * x + b)).sum()], [])
        })?;
        let mut len = 1 << 12;
        loop {
            let mut y = Vector::zeros(self, len);
            let seconds = self.least_seconds(|| chains.run([], [&mut y], [0.5, 1.0]).map(drop))?;
            if seconds > 0.02 || len == 1 << 26 {
                return Ok(f64::from(2 * CHAINS * STEPS) * len as f64 / seconds);
            }
            len *= 4;
        }
    }

    /// Runs `work` twice, as the first run may compile, and then up to five more times while that is quick.
    fn least_seconds(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let (mut least, mut trials) = (f64::INFINITY, 0);
        while trials < 2 || trials < 7 && f64::from(trials) * least < 0.5 {
            self.synchronize()?;
            let start = Instant::now();
            work()?;
            self.synchronize()?;
            (least, trials) = (least.min(start.elapsed().as_secs_f64()), trials + 1);
        }
        Ok(least)
    }
}
