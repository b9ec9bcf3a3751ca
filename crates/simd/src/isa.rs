//! The table of routines for one instruction set.

use crate::lanes::{Float, Lanes, RoutineFn};
use crate::{dense, elementwise, laplace, multilinear, pattern, peak, product, stage, sweep};

/// The routines compiled for one instruction set (AVX2, AVX-512, NEON or portable) that this processor has.
pub struct Isa<T: Float> {
    /// The instruction set's name.
    pub name: &'static str,
    pub(crate) lanes: usize,
    /// The interpreter for one batch, and for a group.
    pub(crate) elementwise: [RoutineFn<elementwise::ProgramRun<T>, T>; 2],
    pub(crate) patterns: pattern::GatherScatterTable<T>,
    pub(crate) dense: RoutineFn<dense::DenseProduct<T>, T>,
    pub(crate) mass_weights: RoutineFn<multilinear::MassWeights<T>, T>,
    pub(crate) spin: RoutineFn<usize, T>,
    pub(crate) product: RoutineFn<product::Product<T>, T>,
    /// The kernels of fixed size, which the portable set goes without.
    pub(crate) fixed: Option<FixedSizeRoutines<T>>,
}

/// The routines whose numbers of nodes and points are compile-time constants, in tables by size.
pub(crate) struct FixedSizeRoutines<T: Float> {
    pub sweeps: sweep::SweepTable<T>,
    pub stages: stage::StageTable<T>,
    pub laplace: laplace::LaplaceTable<T>,
}

impl<T: Float> Isa<T> {
    pub(crate) fn general<V: Lanes<Scalar = T>>(name: &'static str) -> Self {
        Self {
            name,
            lanes: V::WIDTH,
            elementwise: [V::enter::<elementwise::Interpreter<false>>, V::enter::<elementwise::Interpreter<true>>],
            patterns: pattern::GatherScatterTable::new::<V>(),
            dense: V::enter::<dense::DenseRoutine>,
            mass_weights: V::enter::<multilinear::MassWeightsRoutine>,
            spin: V::enter::<peak::PeakLoop>,
            product: V::enter::<product::ProductRoutine>,
            fixed: None,
        }
    }

    pub(crate) fn specialized<V: Lanes<Scalar = T>>(name: &'static str) -> Self {
        let fixed = FixedSizeRoutines {
            sweeps: sweep::SweepTable::new::<V>(),
            stages: stage::table::<V>(),
            laplace: laplace::table::<V>(),
        };
        Self { fixed: Some(fixed), ..Self::general::<V>(name) }
    }

    /// Returns the numbers in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }
}
