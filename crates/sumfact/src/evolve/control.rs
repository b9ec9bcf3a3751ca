//! How large the error of a step may be, and how long a step the data allows.

use super::clock::Clock;
use super::equations::Equations;
use super::scheme::{Trial, combine};
use crate::Vector;
use sumfact_core::{Result, Scalar};

/// How often the data is sampled in each unit of the clock.
const SAMPLES: f64 = 32.0;
/// Within a step, the data may leave a straight line by this share of its range.
const BEND: f64 = 1e-3;
/// The most steps in a row that may miss the tolerance because none can be shorter.
const MOST_FORCED: usize = 20;

pub(super) struct Control<T: Scalar> {
    tolerance: f64,
    initial: Vector<T>,
    work: Vector<T>,
    /// The greatest ‖u − u₀‖ and ‖u‖ that any step has led to. Those that were too long show best what is to come.
    excursion: f64,
    peak: f64,
    /// The greatest ‖u‖ so far.
    reached: f64,
    /// Numbers that change with the data, at even times, each with the bend that it may have.
    /// A step sees the data at a few times only, and would pass over a short pulse.
    samples: Vec<(Vec<f64>, f64)>,
    forced: usize,
}

impl<T: Scalar> Control<T> {
    pub fn new(equations: &mut Equations<T>, u: &Vector<T>, clock: &Clock, tolerance: Option<f64>) -> Result<Self> {
        let times = (0..=(clock.units * SAMPLES) as usize).map(|k| clock.time_at(k as f64 / SAMPLES));
        let with_bend = |samples: Vec<f64>| {
            let [low, high] = [f64::min, f64::max].map(|pick| samples.iter().copied().fold(samples[0], pick));
            (samples, BEND * (high - low) + 1e3 * T::PRECISION.epsilon() * high.max(-low))
        };
        let samples = equations.sample_data(u, times)?.into_iter().map(with_bend).collect();
        let (tolerance, size) = (tolerance.unwrap_or(if equations.has_inertia() { 1e-6 } else { 1e-5 }), u.norm()?);
        let (initial, work) = (u.try_clone()?, u.zeros_like());
        Ok(Self { tolerance, initial, work, excursion: 0.0, peak: size, reached: size, samples, forced: 0 })
    }

    /// Halves the next step until the data is nearly straight within it.
    pub fn resolve_data(&self, clock: &mut Clock) {
        loop {
            let [first, last] = clock.positions().map(|position| (position * SAMPLES) as usize);
            let bends = |(samples, allowed): &(Vec<f64>, f64)| {
                let slope = (samples[last] - samples[first]) / (last - first) as f64;
                (first + 1..last).any(|k| (samples[k] - samples[first] - slope * (k - first) as f64).abs() > *allowed)
            };
            if !self.samples.iter().any(bends) {
                return;
            }
            clock.halve();
        }
    }

    /// Returns the error of a step from `u`, as a multiple of what is allowed.
    pub fn judge(&mut self, equations: &mut Equations<T>, u: &Vector<T>, trial: &mut Trial<T>) -> Result<f64> {
        let before = u.norm()?;
        combine(&mut self.work, [(1.0, u), (1.0, &trial.change)])?;
        let size = self.work.norm()?;
        if !size.is_finite() {
            return Ok(f64::INFINITY);
        }
        self.work.add_scaled(-1.0, &self.initial)?;
        self.reached = self.reached.max(before);
        // A step that lands near the scheme's pole is huge, and must not loosen the tolerance of all later ones.
        let most = if before > 0.0 { 10.0 * self.reached } else { f64::INFINITY };
        (self.excursion, self.peak) = (self.excursion.max(self.work.norm()?), self.peak.max(size.min(most)));
        // A solution that decays keeps its digits for a while. A wave passes through zero, and comes back.
        let size = size.max(before);
        let decay = if equations.has_inertia() || size >= self.reached { 1.0 } else { (size / self.reached).max(1e-3) };
        // A small change to a large offset, as to a temperature in kelvin, keeps its digits too.
        let scale = (self.peak * decay).min(self.excursion).max(1e-4 * size);
        let allowed = (self.tolerance * scale + 10.0 * T::PRECISION.epsilon() * size).max(f64::MIN_POSITIVE);
        equations.clear(&mut trial.error)?;
        let error = trial.error.norm()? / allowed;
        if error <= 1.0 || equations.has_inertia() || !error.is_finite() {
            return Ok(error);
        }
        let is_stable = equations.damp(&mut trial.error)?;
        Ok(if is_stable { error.min(trial.error.norm()? / allowed) } else { error })
    }

    /// Says whether one more step may miss the tolerance.
    pub fn may_force(&self) -> bool {
        self.forced < MOST_FORCED
    }

    pub fn accept(&mut self, error: f64) {
        self.forced = if error <= 1.0 { 0 } else { self.forced + 1 };
    }
}
