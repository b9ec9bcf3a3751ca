//! The device that holds vectors and runs operators.

mod auto;
mod host;
mod native;
mod select;
mod vendors;

pub use select::{DeviceInfo, DeviceOptions, Inventory, Skipped, Unavailable};

use crate::backend::{Backend, Engine};
use crate::ranks::Ranks;
use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use sumfact_core::form::Prepared;
use sumfact_core::task::{Accum, Kernel, Task, VectorUpdate};
use sumfact_core::{Precision, Restriction, Result, Scalar, ensure, lock};
use sumfact_driver::{Counters, Queue};

/// A CPU or a GPU. Clones share it, and compare equal.
///
/// ```
/// use sumfact::{Device, DeviceOptions};
///
/// let best = Device::from_env()?;
/// let cpu = DeviceOptions::from_env().backend("cpu").threads(2).open()?;
/// println!("{best}");
/// assert_eq!(cpu.info().limits["threads"], 2);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    state: Arc<DeviceState>,
    ranks: Arc<Ranks>,
    notices: Arc<[String]>,
}

/// What the clones of a [`Device`] share: its backend, and the vector updates that it has prepared.
struct DeviceState {
    engine: Engine,
    info: DeviceInfo,
    updates: Mutex<HashMap<UpdateKey, Arc<PreparedUpdate>>>,
}

impl Device {
    /// Opens the device that `SUMFACT_BACKEND` names, or the best one present.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`](sumfact_core::ErrorKind::Unavailable) if the one named is missing: there is no fall-back.
    pub fn from_env() -> Result<Self> {
        DeviceOptions::from_env().open()
    }

    /// Opens the CPU, with the widest SIMD that it has and the threads of the current rayon pool.
    pub fn cpu() -> Self {
        select::cpu(sumfact_cpu::Cpu::default())
    }

    /// Makes a stand-in for a GPU that need not be present: `sm_80`, `sm_90`, `gfx90a`, `gfx942`, `gfx1100`,
    /// `intel-xe` or `minimal`. Operators can be built on it and asked for their kernel, but it computes
    /// nothing, and reading a result is an error.
    ///
    /// # Errors
    /// [`ErrorKind::Argument`](sumfact_core::ErrorKind::Argument) for any other name.
    pub fn dry_run(target: &str) -> Result<Self> {
        vendors::dry_run(target)
    }

    fn new(engine: Engine, info: DeviceInfo) -> Self {
        let state = Arc::new(DeviceState { engine, info, updates: Mutex::default() });
        Self { state, ranks: Arc::default(), notices: Arc::default() }
    }

    /// Describes the device.
    pub fn info(&self) -> &DeviceInfo {
        &self.state.info
    }

    /// Returns what the user should know about how `auto` chose: each GPU that could not be used, with the remedy.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Returns this process's rank in the communicator that the device was opened with, or 0 without one.
    pub fn rank(&self) -> usize {
        self.ranks.rank
    }

    /// Returns the number of ranks in that communicator, or 1 without one.
    pub fn ranks(&self) -> usize {
        self.ranks.count
    }

    /// Returns the ranks that the device was opened with.
    #[doc(hidden)]
    pub fn among(&self) -> &Ranks {
        &self.ranks
    }

    /// Waits until all queued work is done. Only timing needs this: reading a vector waits by itself.
    ///
    /// # Errors
    /// [`ErrorKind::Device`](sumfact_core::ErrorKind::Device) if some of that work failed.
    pub fn synchronize(&self) -> Result<()> {
        self.engine().queue().map_or(Ok(()), |queue| queue.synchronize())
    }

    /// Returns the transfers, launches and compilations so far.
    pub fn counters(&self) -> Counters {
        self.engine().queue().map_or_else(Counters::default, Queue::counts)
    }

    /// Says whether the device computes nothing, so that a check of values must be left out.
    #[doc(hidden)]
    pub fn is_dry_run(&self) -> bool {
        self.info().backend == sumfact_gpu::DRY_RUN
    }

    /// Checks that the device computes in `T`.
    #[doc(hidden)]
    pub fn ensure_precision<T: Scalar>(&self) -> Result<()> {
        let fits = T::PRECISION == Precision::Single || self.info().f64;
        ensure!(fits, Unavailable, "{self} has no f64; use f32, or another device");
        Ok(())
    }

    /// Returns the backend.
    #[doc(hidden)]
    pub fn engine(&self) -> &Engine {
        &self.state.engine
    }

    /// Puts a restriction on the device. One with no cells is `()`, which no backend gets to see.
    #[doc(hidden)]
    pub fn restriction(&self, restriction: &Restriction, precision: Precision) -> Result<Prepared> {
        let is_empty = restriction.entries.is_empty();
        if is_empty { Ok(Arc::new(())) } else { self.engine().restriction(restriction, precision) }
    }

    /// Returns the kernel of a vector operation, which is prepared once for a device.
    pub(crate) fn update(&self, key: UpdateKey, trace: impl FnOnce() -> VectorUpdate) -> Result<Arc<PreparedUpdate>> {
        let updates = || lock(&self.state.updates);
        if let Some(prepared) = updates().get(&key) {
            return Ok(prepared.clone());
        }
        let map = trace();
        let intent = |write| if map.program.reads(map.reads.len() + write) { Accum::Add } else { Accum::Replace };
        let intents = (0..map.writes).map(intent).collect();
        let prepared = PreparedUpdate { kernel: self.engine().prepare(Task::Update(map), key.1)?, intents };
        // Updates are made just before they run.
        prepared.kernel.expect();
        Ok(updates().entry(key).or_insert(prepared.into()).clone())
    }
}

/// Identifies a vector update: its closure's type, its precision, and a bit for each input that is `f32`.
type UpdateKey = (TypeId, Precision, u64);

/// The kernel of a vector update on one device.
pub(crate) struct PreparedUpdate {
    pub kernel: Box<dyn Kernel>,
    /// Whether the old values of each written vector are needed.
    pub intents: Vec<Accum>,
}

impl PartialEq for Device {
    /// All CPU devices share the host's memory, so they count as one.
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state) || self.engine().queue().is_none() && other.engine().queue().is_none()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeviceInfo { backend, index, name, .. } = self.info();
        write!(f, "{backend}:{index} ({name})")
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
