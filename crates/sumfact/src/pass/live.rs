//! Inputs that change between runs, and stored numbers that follow them.
//!
//! Each input counts its changes, so the sum of the counts tells whether a result is out of date. No lock is held
//! while a kernel runs: readers take a share of a buffer, and a writer reuses it only if it has the last share.

use super::{Domain, Job};
use crate::Device;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use sumfact_core::budget::ensure_memory;
use sumfact_core::task::Accum;
use sumfact_core::{Precision, Result};
use sumfact_runtime::Storage;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number, such as the time, that formulas read through [`Point::parameter`](crate::Point::parameter).
///
/// It is an argument of the kernels, so setting it compiles nothing. Whatever was built from it takes the new value
/// when it is next used. Clones share the number.
///
/// ```
/// use sumfact::{Device, Mesh, Operator, Parameter, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let (density, one) = (Parameter::new(1.0), space.interpolate(1.0)?);
/// let m = Operator::new(&space, [Term::mass(&density)])?;
/// density.set(7.0);
/// assert!((m.form(&one, &one)? - 7.0).abs() < 1e-12);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Parameter(Arc<Mutex<(f64, u64)>>);

impl Parameter {
    /// Makes a parameter with a first value.
    pub fn new(value: f64) -> Self {
        Self(Arc::new(Mutex::new((value, 0))))
    }

    /// Returns the value.
    pub fn get(&self) -> f64 {
        lock(&self.0).0
    }

    /// Changes the value.
    pub fn set(&self, value: f64) {
        let mut state = lock(&self.0);
        *state = (value, state.1 + u64::from(value.to_bits() != state.0.to_bits()));
    }

    pub(super) fn changes(&self) -> u64 {
        lock(&self.0).1
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Parameter({})", self.get())
    }
}

/// Numbers that the user replaces: the count of changes, the current buffer, and the one before it.
pub(crate) struct Given(Mutex<(u64, Arc<Storage>, Option<Arc<Storage>>)>);

impl Given {
    pub fn new(current: Storage, spare: Option<Storage>) -> Self {
        Self(Mutex::new((0, current.into(), spare.map(Arc::new))))
    }

    pub fn current(&self) -> Arc<Storage> {
        lock(&self.0).1.clone()
    }

    /// Takes the numbers that `write` returns. It gets a buffer to reuse, unless a reader still has that.
    pub fn replace(&self, write: impl FnOnce(Option<Storage>) -> Result<Storage>) -> Result<()> {
        let spare = lock(&self.0).2.take();
        let next = write(spare.and_then(Arc::into_inner))?.into();
        let (changes, current, spare) = &mut *lock(&self.0);
        (*changes, *spare) = (*changes + 1, Some(std::mem::replace(current, next)));
        Ok(())
    }
}

/// Where a job's numbers go.
enum Output {
    /// Into so many numbers on the job's own device.
    Direct(Device, Precision, usize),
    /// From `f64` on the host, cell by cell, to interleaved `f32` on a device.
    Rounded { device: Device, cells: usize, per_cell: usize },
}

impl Output {
    /// Runs `job`, in the `outdated` result if that can be used again.
    fn of(&self, job: &Job, outdated: Option<Storage>) -> Result<Storage> {
        let run =
            |mut storage: Storage| job.run(None, storage.target(Accum::Replace)?, Accum::Replace).map(|()| storage);
        match *self {
            Self::Direct(ref device, precision, len) => {
                run(outdated.unwrap_or_else(|| Storage::new(device, precision, len)))
            }
            Self::Rounded { ref device, cells, per_cell } => {
                let exact = run(Storage::new(&Device::cpu(), Precision::Double, cells * per_cell))?.doubles()?;
                Storage::from_cells(device, Precision::Single, cells, per_cell, |cell, numbers| {
                    numbers.copy_from_slice(&exact[cell * per_cell..][..per_cell]);
                })
            }
        }
    }
}

/// The output of a job, which runs again once its inputs have changed.
pub(crate) struct Derived {
    job: Job,
    output: Output,
    /// The output, with the changes of the inputs that it has seen.
    kept: Mutex<Option<(u64, Arc<Storage>)>>,
}

impl Derived {
    fn current(&self) -> Result<Arc<Storage>> {
        let changes = self.job.changes().unwrap_or_default();
        let outdated = match &mut *lock(&self.kept) {
            Some((seen, storage)) if *seen == changes => return Ok(storage.clone()),
            kept => kept.take().and_then(|kept| Arc::into_inner(kept.1)),
        };
        let storage = self.output.of(&self.job, outdated)?;
        Ok(lock(&self.kept).insert((changes, storage.into())).1.clone())
    }
}

/// A buffer that a job always reads.
#[derive(Clone)]
pub(crate) enum Bound {
    Fixed(Arc<Storage>),
    Given(Arc<Given>),
    Derived(Arc<Derived>),
}

impl Bound {
    /// Has `job` fill `storage`: now if its inputs are fixed, and otherwise on each first use after a change.
    pub fn computed(job: Job, storage: Storage) -> Result<Self> {
        Self::new(job, Output::Direct(storage.device.clone(), storage.precision, storage.len), Some(storage))
    }

    /// Does the same for a `job` of the host's in `f64`, whose numbers are wanted in `f32` for the cells of `domain`.
    pub(super) fn rounded(job: Job, domain: &Domain, per_cell: usize) -> Result<Self> {
        let bytes = 20.0 * domain.cells as f64 * per_cell as f64;
        ensure_memory(bytes, "a formula in f32 far from the origin", "move the mesh to the origin")?;
        Self::new(job, Output::Rounded { device: domain.device.clone(), cells: domain.cells, per_cell }, None)
    }

    fn new(job: Job, output: Output, room: Option<Storage>) -> Result<Self> {
        Ok(match job.changes() {
            None => Self::Fixed(output.of(&job, room)?.into()),
            Some(_) => Self::Derived(Derived { job, output, kept: Mutex::new(None) }.into()),
        })
    }

    /// Counts the changes so far, if there can be any.
    pub(super) fn changes(&self) -> Option<u64> {
        match self {
            Self::Fixed(_) => None,
            Self::Given(given) => Some(lock(&given.0).0),
            Self::Derived(derived) => derived.job.changes(),
        }
    }

    pub(super) fn current(&self) -> Result<Arc<Storage>> {
        match self {
            Self::Fixed(storage) => Ok(storage.clone()),
            Self::Given(given) => Ok(given.current()),
            Self::Derived(derived) => derived.current(),
        }
    }
}
