//! The estimates behind automatic assembly on a CPU.

use crate::Cpu;
use sumfact_core::Precision;
use sumfact_core::cost::{Costs, SMALL_CELL, Workload};
use sumfact_core::form::{Metric, volume};
use sumfact_core::task::Packing;
use sumfact_jit::Width;
use sumfact_simd::MAX_SPECIALIZED;

/// The most unknowns of a cell with a dense basis whose matrix is worth its set-up, which is as many applications.
const LARGEST_DENSE: usize = 35;

impl Cpu {
    /// Estimates what each way of applying an operator costs.
    pub fn costs(&self, work: &Workload) -> Costs {
        let Workload { matrix: [rows, columns], points: [q, _, depth], .. } = *work;
        let (points, data) = (volume(work.points) as f64, (work.entries * volume(work.points)) as f64);
        if work.is_dense {
            // About three products each way, and a core does twelve multiply-adds for each number that it could read.
            let products = points * (rows + columns) as f64;
            let matrices = if rows.max(columns) <= LARGEST_DENSE { (rows * columns) as f64 } else { f64::INFINITY };
            return Costs {
                matrices,
                stored: data + products / 4.0,
                scalars: f64::INFINITY,
                recomputed: f64::INFINITY,
            };
        }
        // Costs are in numbers that could be read meanwhile. Code that is generated for AVX-512 takes half the time.
        let arithmetic = if self.width() == Some(Width::Avx512) { 0.5 } else { 1.0 };
        // The sweeps of a fused kernel add half to the time of reading D. Those of an interpreted plan add more.
        let sweeps = if work.shortcut.is_some() { 0.5 * data } else { data + (2 * q * (rows + columns)) as f64 };
        let sweeps = arithmetic * sweeps;
        // Larger matrices take too long to set up.
        let matrices = match work.shortcut {
            Some(_) if rows <= SMALL_CELL => work.moments.unwrap_or(Packing::Upper.len(rows, columns)) as f64,
            None if rows * columns <= 144 => (rows * columns) as f64,
            _ => f64::INFINITY,
        };
        // The fused kernels in 3D recompute the geometry quickly, though it takes 512-bit vectors to beat the memory.
        let is_fused = work.shortcut == Some(Metric::Multilinear) && depth > 1 && (4..=MAX_SPECIALIZED).contains(&q);
        let geometry = match self.width() {
            // Generated code does so for any form, in the time that it takes to read eight or nine numbers a point.
            Some(_) if work.is_multilinear && depth > 1 && q >= 4 => 8.5 * arithmetic * points,
            // On shorter lines the cofactors share less.
            Some(Width::Avx512) if work.is_multilinear && depth > 1 && q == 3 => 11.0 * arithmetic * points,
            _ if is_fused => 40.0 * points / self.lanes(Precision::Double) as f64,
            _ => f64::INFINITY,
        };
        // With the scalars stored, what is left of the geometry takes as long as reading six numbers.
        let scalars = work.scalars.map_or(f64::INFINITY, |count| (count as f64 + 6.0 * arithmetic) * points);
        Costs { matrices, stored: data + sweeps, scalars: scalars + sweeps, recomputed: geometry + sweeps }
    }
}
