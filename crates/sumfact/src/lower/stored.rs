//! The buffers that kernels read, and stored results that follow the parameters and fields they come from.
//!
//! Each parameter and field counts its changes, so the sum of the counts tells whether a result is out of date. No lock is held
//! while a kernel runs: readers take a share of a buffer, and a writer reuses it only if it has the last share.

use super::BoundKernel;
use crate::Device;
use crate::space::Domain;
use crate::symbolic::FieldData;
use std::sync::{Arc, Mutex};
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Precision, Result, lock};
use sumfact_runtime::Storage;

/// Runs a kernel and returns its numbers, in an outdated result if that can be used again.
type Compute = dyn Fn(&BoundKernel, Option<Storage>) -> Result<Storage> + Send + Sync;

/// The output of a kernel, which runs again once its inputs have changed.
pub(crate) struct Recomputed {
    kernel: BoundKernel,
    compute: Box<Compute>,
    /// The output, with the changes of the inputs that it has seen.
    kept: Mutex<Option<(u64, Arc<Storage>)>>,
}

impl Recomputed {
    fn current(&self) -> Result<Arc<Storage>> {
        let changes = self.kernel.changes().unwrap_or_default();
        let outdated = match &mut *lock(&self.kept) {
            Some((seen, storage)) if *seen == changes => return Ok(storage.clone()),
            kept => kept.take().and_then(|kept| Arc::into_inner(kept.1)),
        };
        let storage = (self.compute)(&self.kernel, outdated)?;
        Ok(lock(&self.kept).insert((changes, storage.into())).1.clone())
    }
}

/// A buffer that a kernel always reads.
#[derive(Clone)]
pub(crate) enum InputBuffer {
    Fixed(Arc<Storage>),
    Field(Arc<FieldData>),
    Recomputed(Arc<Recomputed>),
}

impl InputBuffer {
    /// Has `kernel` fill `storage`: now if its inputs are fixed, and otherwise on each first use after a change.
    pub fn computed(kernel: BoundKernel, storage: Storage) -> Result<Self> {
        let (device, precision, len) = (storage.device.clone(), storage.precision, storage.len);
        let compute = move |kernel: &BoundKernel, outdated: Option<Storage>| {
            let mut storage = outdated.unwrap_or_else(|| Storage::new(&device, precision, len));
            kernel.fill(None, &mut storage).map(|()| storage)
        };
        Self::new(kernel, Box::new(compute), Some(storage))
    }

    /// Does the same for a `kernel` of the host's in `f64`, whose numbers are wanted in `f32` for the cells of `domain`.
    pub(super) fn rounded(kernel: BoundKernel, domain: &Domain, per_cell: usize) -> Result<Self> {
        let (device, cells) = (domain.device.clone(), domain.cells);
        let bytes = 20.0 * cells as f64 * per_cell as f64;
        ensure_memory(bytes, "a formula in f32 far from the origin", "move the mesh to the origin")?;
        let compute = move |kernel: &BoundKernel, _| {
            let mut exact = Storage::new(&Device::cpu(), Precision::Double, cells * per_cell);
            kernel.fill(None, &mut exact)?;
            let exact = exact.doubles()?;
            Storage::from_cells(&device, Precision::Single, cells, per_cell, |cell, numbers| {
                numbers.copy_from_slice(&exact[cell * per_cell..][..per_cell]);
            })
        };
        Self::new(kernel, Box::new(compute), None)
    }

    fn new(kernel: BoundKernel, compute: Box<Compute>, room: Option<Storage>) -> Result<Self> {
        Ok(match kernel.changes() {
            None => Self::Fixed(compute(&kernel, room)?.into()),
            Some(_) => Self::Recomputed(Recomputed { kernel, compute, kept: Mutex::new(None) }.into()),
        })
    }

    /// Counts the changes so far, if there can be any.
    pub(super) fn changes(&self) -> Option<u64> {
        match self {
            Self::Fixed(_) => None,
            Self::Field(field) => Some(field.changes()),
            Self::Recomputed(derived) => derived.kernel.changes(),
        }
    }

    pub(super) fn current(&self) -> Result<Arc<Storage>> {
        match self {
            Self::Fixed(storage) => Ok(storage.clone()),
            Self::Field(field) => Ok(field.current()),
            Self::Recomputed(derived) => derived.current(),
        }
    }
}
