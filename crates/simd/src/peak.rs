//! A loop of nothing but multiply-adds, to measure the most that a core can do.

use crate::lanes::{Float, Lanes, Routine};
use crate::{BatchContext, Isa};
use std::hint::black_box;

/// Independent sums: enough to hide the latency of two multiply-add units, and few enough for 16 registers.
const CHAINS: usize = 12;

/// The routine that measures a core's peak flop rate.
pub(crate) struct PeakLoop;

impl Routine for PeakLoop {
    type Args<T: Float> = usize;

    #[inline(always)]
    unsafe fn run<V: Lanes>(&steps: &usize, _: &mut BatchContext<'_, V::Scalar>) {
        let half = black_box(V::splat(V::Scalar::of(0.5)));
        let mut chains = black_box([half; CHAINS]);
        for _ in 0..steps {
            for k in 0..CHAINS {
                chains[k] = chains[k].mul_add(half, half);
            }
        }
        black_box(chains);
    }
}

impl<T: Float> Isa<T> {
    /// Does multiply-adds for this many steps, and returns the floating-point operations in them.
    pub fn spin(&self, steps: usize) -> f64 {
        // SAFETY: the routine is from this `Isa`, and touches no memory.
        unsafe { (self.spin)(&steps, &mut BatchContext::new([], [])) };
        (2 * CHAINS * self.lanes) as f64 * steps as f64
    }
}
