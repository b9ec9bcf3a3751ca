//! Work through lists of indices: sparse products, and clearing entries.

use crate::workers::Workers;
use crate::{Cpu, Number, buffers};
use std::marker::PhantomData;
use sumfact_core::task::{Accum, Call, Kernel, Sparse};
use sumfact_core::{Result, error};

/// The rows that a thread takes at a time.
const ROWS: usize = 1024;

/// The CPU's kernel for the product with a matrix in compressed rows.
pub(crate) struct SparseProduct<T> {
    workers: Workers,
    width: usize,
    starts: Vec<usize>,
    entries: Vec<(u32, T)>,
}

impl<T: Number> SparseProduct<T> {
    pub fn new(cpu: &Cpu, Sparse { width, starts, columns, values }: Sparse) -> Self {
        let entries = columns.into_iter().zip(values.into_iter().map(T::of)).collect();
        Self { workers: cpu.workers.clone(), width, starts, entries }
    }
}

impl<T: Number> Kernel for SparseProduct<T> {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let (x, rows) =
            (buffers::read::<T>(call.reads.first(), Some(self.width))?, self.starts.len().saturating_sub(1));
        let multiply = |piece: usize, y: &mut [T]| {
            for (y, row) in y.iter_mut().zip(self.starts[piece * ROWS..].windows(2)) {
                // Four sums, so that each addition need not wait for the one before.
                let (mut sums, (fours, rest)) = ([T::default(); 4], self.entries[row[0]..row[1]].as_chunks::<4>());
                let mut add = |entries: &[(u32, T)]| {
                    sums.iter_mut()
                        .zip(entries)
                        .for_each(|(sum, &(column, value))| *sum = *sum + value * x[column as usize]);
                };
                fours.iter().for_each(|four| add(four));
                add(rest);
                let product = (sums[0] + sums[1]) + (sums[2] + sums[3]);
                *y = if call.accum == Accum::Add { *y + product } else { product };
            }
        };
        self.workers.each(
            (rows.div_ceil(ROWS), self.entries.len()),
            buffers::write::<T>(call.writes.first_mut(), Some(rows))?,
            |y, first, middle| y.split_at_mut((middle - first) * ROWS),
            multiply,
            |(), ()| (),
        );
        Ok(())
    }
}

/// The CPU's kernel that zeroes the listed entries of a vector.
pub(crate) struct Clear<T>(pub Vec<u32>, pub PhantomData<T>);

impl<T: Number> Kernel for Clear<T> {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        let y = buffers::write::<T>(call.writes.first_mut(), None)?;
        let short = || error!(Argument, "a vector is too short for its fixed unknowns; take it from the same space");
        self.0.iter().try_for_each(|&place| y.get_mut(place as usize).map(|y| *y = T::default())).ok_or_else(short)
    }
}
