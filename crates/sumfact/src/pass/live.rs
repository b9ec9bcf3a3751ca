//! Inputs that change between runs, and stored numbers that follow them.
//!
//! Each input counts its changes, so the sum of the counts tells whether a result is out of date. No lock is held
//! while a kernel runs: readers take a share of a buffer, and a writer reuses it only if it has the last share.

use super::Job;
use crate::Device;
use crate::storage::Storage;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use sumfact_core::task::Accum;
use sumfact_core::{Precision, Result};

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

/// The output of a job, which runs again once its inputs have changed.
pub(crate) struct Derived {
    job: Job,
    extent: (Device, Precision, usize),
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
        let (device, precision, len) = &self.extent;
        let mut storage = outdated.unwrap_or_else(|| Storage::new(device, *precision, *len));
        self.job.run(None, storage.target(Accum::Replace)?, Accum::Replace)?;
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
    pub fn computed(job: Job, mut storage: Storage) -> Result<Self> {
        if job.changes().is_none() {
            job.run(None, storage.target(Accum::Replace)?, Accum::Replace)?;
            return Ok(Self::Fixed(storage.into()));
        }
        let extent = (storage.device.clone(), storage.precision, storage.len);
        Ok(Self::Derived(Derived { job, extent, kept: Mutex::new(None) }.into()))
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
