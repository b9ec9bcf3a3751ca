//! The times that steps start and end at.
//!
//! The interval is cut into units, and a step is a unit halved some number of times. So its length changes only by a
//! factor that repays a new set-up, no rounding adds up in the time, and the last step ends exactly at the end.

use sumfact_core::{Result, ensure};

/// The units of an interval whose steps are not fixed.
const UNITS: f64 = 32.0;
const MOST_STEPS: f64 = 1e9;

pub(super) struct Clock {
    start: f64,
    end: f64,
    /// The length of all units but the last, which may be shorter.
    unit: f64,
    pub units: f64,
    is_fixed: bool,
    /// The present time and the length of the next step, in units.
    position: f64,
    size: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub start: f64,
    pub length: f64,
    pub end: f64,
}

impl Clock {
    /// Takes a fixed `step` as the unit.
    pub fn new(start: f64, end: f64, step: Option<f64>) -> Result<Self> {
        let span = end - start;
        ensure!(
            span > 0.0 && span.is_finite(),
            Argument,
            "the end {end} is not after the start {start}; give a later one"
        );
        let unit = step.unwrap_or(span / UNITS);
        ensure!(unit > 0.0 && unit.is_finite(), Argument, "the step is {unit}; give a positive number");
        // A step that divides the interval but for its last digits leaves no sliver.
        let units = (span / unit - 1e-6).ceil().max(1.0);
        ensure!(
            units <= MOST_STEPS,
            Limit,
            "that makes {units:.1e} steps, but the limit is {MOST_STEPS:.0e}; give a longer step, or none"
        );
        Ok(Self { start, end, unit, units, is_fixed: step.is_some(), position: 0.0, size: 1.0 })
    }

    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    pub fn has_ended(&self) -> bool {
        self.position >= self.units
    }

    /// Says whether a unit has just ended.
    pub fn is_on_grid(&self) -> bool {
        self.position.fract() == 0.0
    }

    /// Returns the time after so many units.
    pub fn time_at(&self, position: f64) -> f64 {
        let whole = position.floor();
        if position >= self.units {
            self.end
        } else {
            self.start + whole * self.unit + (position - whole) * self.length_of(whole)
        }
    }

    fn length_of(&self, unit: f64) -> f64 {
        let left = self.end - self.start - unit * self.unit;
        if left < self.unit * (1.0 - 1e-6) { left } else { self.unit }
    }

    pub fn time(&self) -> f64 {
        self.time_at(self.position)
    }

    /// Returns where the next step starts and ends, in units.
    pub fn positions(&self) -> [f64; 2] {
        [self.position, self.position + self.size]
    }

    pub fn step(&self) -> Step {
        let [start, end] = self.positions().map(|position| self.time_at(position));
        Step { start, length: self.size * self.length_of(self.position.floor()), end }
    }

    /// Says whether the step can be halved no more. At the start it may be far shorter, for a quick transient.
    pub fn is_shortest(&self) -> bool {
        self.size <= if self.is_fixed { 1e-4 } else { (1e-8 * self.position).max(1e-12) }
    }

    pub fn halve(&mut self) {
        self.size /= 2.0;
    }

    /// Shortens a step whose `error`, as a multiple of what is allowed, falls with this power of its length.
    pub fn shorten(&mut self, error: f64, order: i32) {
        let halvings = if error.is_finite() { ((2.0 * error).log2() / f64::from(order)).ceil().min(4.0) } else { 2.0 };
        for _ in 0..halvings as usize {
            if !self.is_shortest() {
                self.halve();
            }
        }
    }

    /// Moves to the end of the step, and lengthens the next as far as its `error` leaves room.
    pub fn advance(&mut self, mut error: f64, order: i32) {
        self.position += self.size;
        let longest = if self.is_fixed && self.is_on_grid() { 1.0 } else { (4.0 * self.size).min(1.0) };
        loop {
            error *= 2.0_f64.powi(order);
            if error > 0.6 || 2.0 * self.size > longest || self.position % (2.0 * self.size) != 0.0 {
                return;
            }
            self.size *= 2.0;
        }
    }
}
