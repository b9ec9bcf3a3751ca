//! The table of routines for one instruction set.

use crate::lanes::{Entry, Float, Lanes};
use crate::{dense, elementwise, laplace, multilinear, pattern, peak, stage, sweep};

/// The kernels of an instruction set that this processor has.
pub struct Isa<T: Float> {
    /// The instruction set's name.
    pub name: &'static str,
    pub(crate) lanes: usize,
    pub(crate) elementwise: Entry<elementwise::Job<T>, T>,
    pub(crate) patterns: pattern::Table<T>,
    pub(crate) dense: Entry<dense::Dense<T>, T>,
    pub(crate) measures: Entry<multilinear::Measures<T>, T>,
    pub(crate) spin: Entry<usize, T>,
    pub(crate) any_sweep: sweep::Entry<T>,
    /// The kernels of fixed size, which the portable set goes without.
    pub(crate) fixed: Option<Fixed<T>>,
}

pub(crate) struct Fixed<T: Float> {
    pub sweeps: sweep::Table<T>,
    pub stages: stage::Table<T>,
    pub laplace: laplace::Table<T>,
}

impl<T: Float> Isa<T> {
    pub(crate) fn general<V: Lanes<Scalar = T>>(name: &'static str) -> Self {
        Self {
            name,
            lanes: V::WIDTH,
            elementwise: V::enter::<elementwise::Interpret>,
            patterns: pattern::Table::new::<V>(),
            dense: V::enter::<dense::Multiply>,
            measures: V::enter::<multilinear::Measure>,
            spin: V::enter::<peak::Spin>,
            any_sweep: V::enter::<sweep::AnySize>,
            fixed: None,
        }
    }

    pub(crate) fn specialized<V: Lanes<Scalar = T>>(name: &'static str) -> Self {
        let fixed =
            Fixed { sweeps: sweep::Table::new::<V>(), stages: stage::table::<V>(), laplace: laplace::table::<V>() };
        Self { fixed: Some(fixed), ..Self::general::<V>(name) }
    }

    /// Returns the numbers in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }
}
