//! Finding and choosing a device.

use super::Device;
use super::auto::{GpuSurvey, rating};
use super::host;
use super::vendors::{NAMES, Vendor, describe, device};
use crate::ranks::Ranks;
use std::collections::BTreeMap;
use std::env::var_os;
use std::path::PathBuf;
use sumfact_core::{Precision, Result, ensure, error};
use sumfact_cpu::Cpu;
use sumfact_driver::{Driver, LibrarySearch, ListedDevice, Queue, WaitForCaller};
use sumfact_gpu::Gpu;

/// How to choose a [`Device`]. The default reads no environment variable, and keeps no kernels on disk.
#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    backend: Option<String>,
    threads: Option<usize>,
    instruction_set: Option<String>,
    #[doc(hidden)]
    pub search: LibrarySearch,
    cache: Option<PathBuf>,
    ranks: Ranks,
}

/// A device that can be opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// `cpu`, `cuda`, `hip` or `opencl`.
    pub backend: &'static str,
    /// The place among the backend's devices.
    pub index: usize,
    /// The vendor's name for it.
    pub name: String,
    /// Whether it is a GPU, rather than the host's processor under any backend.
    pub is_gpu: bool,
    /// Whether it computes in `f64` as well as `f32`.
    pub f64: bool,
    /// Its limits by name, such as `threads`, `shared_bytes` or `memory_bytes`.
    pub limits: BTreeMap<&'static str, u64>,
}

/// A backend that has no device here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unavailable {
    /// Its name.
    pub backend: &'static str,
    /// Why not, and what to install.
    pub reason: String,
}

/// A device that its backend lists, and that cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skipped {
    /// The backend's name.
    pub backend: &'static str,
    /// The place among the backend's devices.
    pub index: usize,
    /// Which device it is, what is wrong, and the remedy.
    pub reason: String,
}

/// What can run on this machine.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inventory {
    /// The devices.
    pub devices: Vec<DeviceInfo>,
    /// The backends with none.
    pub unavailable: Vec<Unavailable>,
    /// The devices that cannot be used.
    pub skipped: Vec<Skipped>,
    /// The `f64` operations a second that `auto` credits each GPU with, by backend and index.
    pub ratings: BTreeMap<(&'static str, usize), f64>,
    /// The place in `devices` of the one that `auto` takes.
    pub auto: usize,
    /// Why it takes that one.
    pub auto_reason: String,
}

impl DeviceOptions {
    /// Starts from the environment: `SUMFACT_BACKEND`, `SUMFACT_SIMD`, the kernel cache, and where vendor libraries are.
    pub fn from_env() -> Self {
        let set = |name| var_os(name).filter(|value| !value.is_empty());
        let folder = |name| set(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = match var_os("SUMFACT_CACHE_DIR") {
            Some(_) => set("SUMFACT_CACHE_DIR").map(PathBuf::from),
            None => folder("XDG_CACHE_HOME")
                .or_else(|| folder("HOME").map(|home| home.join(".cache")))
                .map(|caches| caches.join("sumfact")),
        };
        let [backend, instruction_set] =
            ["SUMFACT_BACKEND", "SUMFACT_SIMD"].map(|name| set(name).map(|value| value.to_string_lossy().into_owned()));
        Self { backend, instruction_set, search: LibrarySearch::from_env(), cache, ..Self::default() }
    }

    /// Chooses `auto`, `cpu`, `cuda`, `hip` or `opencl`, each with an optional `:INDEX`.
    #[must_use]
    pub fn backend(mut self, name: &str) -> Self {
        self.backend = Some(name.to_owned());
        self
    }

    /// Gives the CPU backend a pool of its own with this many threads. Results do not depend on the number.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Opens the device as one of the ranks of `communicator`, among which `Mesh::partition`
    /// divides a mesh. Every rank must call this, and MPI must have been initialised with at least
    /// `Threading::Funneled`.
    ///
    /// Unless the backend has an index, the ranks of a node take its GPUs in turn. Ranks on the same cores share them
    /// out, unless the [threads](Self::threads) are given.
    ///
    /// The communicator is duplicated. Dropping the last thing that was made from these options frees the duplicate,
    /// which waits for the other ranks; those that still need this one then fail with
    /// [`ErrorKind::Peer`](sumfact_core::ErrorKind::Peer).
    #[cfg(feature = "mpi")]
    #[must_use]
    pub fn communicator(mut self, communicator: &impl mpi::traits::Communicator) -> Self {
        self.ranks = Ranks::of(communicator);
        self
    }

    /// Returns this rank's share of the cores, if other ranks run on them too.
    #[doc(hidden)]
    pub fn share_of_cores(&self) -> Option<usize> {
        let share = |cores: std::num::NonZero<usize>| (cores.get() / self.ranks.sharing_cores).max(1);
        (self.ranks.sharing_cores > 1).then(|| std::thread::available_parallelism().map_or(1, share))
    }

    /// Opens the device.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`](sumfact_core::ErrorKind::Unavailable) if it is missing: there is no fall-back.
    pub fn open(&self) -> Result<Device> {
        let (asked, name, index) = self.choice()?;
        let device = match name {
            "auto" => self.best(index),
            "cpu" => self.cpu(index.unwrap_or(0)),
            _ => {
                let opened = Vendor::named(name).and_then(|vendor| {
                    let index = index.map_or_else(|| self.in_turn(vendor, name), Ok)?;
                    self.over((vendor.open)(&self.search, index)?, None)
                });
                opened.map_err(|error| error.context(format_args!("cannot use backend {asked}")))
            }
        };
        device.map(|device| Device { ranks: self.ranks.clone().into(), ..device })
    }

    /// Makes a device of a driver that is open already, which may [take turns](Queue::beside) with a `caller`'s queue.
    #[doc(hidden)]
    pub fn over(&self, driver: Box<dyn Driver>, caller: Option<WaitForCaller>) -> Result<Device> {
        let gpu = Gpu::new(Queue::new(driver, self.cache.clone()).beside(caller))?;
        Ok(Device { ranks: self.ranks.clone().into(), ..device(gpu) })
    }

    /// Returns what was asked for, and the backend and the index that it names.
    #[doc(hidden)]
    pub fn choice(&self) -> Result<(&str, &str, Option<usize>)> {
        let asked = self.backend.as_deref().unwrap_or("auto");
        let (name, index) = asked.split_once(':').map_or((asked, None), |(name, index)| (name, Some(index.parse())));
        let index =
            index.transpose().map_err(|_| error!(Argument, "`{asked}` has no index after its colon; try {name}:0"))?;
        let is_known = ["auto", "cpu"].contains(&name) || NAMES.contains(&name);
        ensure!(is_known, Argument, "there is no backend `{name}`; use auto, cpu, {}", NAMES.join(", "));
        Ok((asked, name, index))
    }

    /// Returns the index of this rank's device among a backend's usable GPUs, or if it has none among its devices.
    fn in_turn(&self, vendor: &Vendor, backend: &str) -> Result<usize> {
        let listing =
            (vendor.devices)(&self.search).map_err(|error| error!(Unavailable, "{}", absent(backend, &error)))?;
        let mut devices: Vec<_> = listing.iter().flatten().map(|device| &device.identity).collect();
        let has_gpu = devices.iter().any(|device| device.is_gpu);
        devices.retain(|device| device.is_gpu == has_gpu);
        // With none, opening the first says what is wrong with it.
        Ok(devices.iter().cycle().nth(self.ranks.on_node).map_or(0, |device| device.index))
    }

    fn survey(&self) -> GpuSurvey {
        let threads = self.own_threads().unwrap_or_else(|| Cpu::default().threads());
        GpuSurvey::new(&self.search, threads, self.ranks.node_count)
    }

    /// Opens the fastest device, or with an `index` that one of the best backend's GPUs, counted from the fastest.
    fn best(&self, index: Option<usize>) -> Result<Device> {
        let survey = self.survey();
        let gpu = match (index, survey.gpus.len()) {
            (Some(index), count @ 1..) => {
                ensure!(index < count, Unavailable, "there is no device auto:{index}; choose an index below {count}");
                Some(&survey.gpus[index])
            }
            _ => survey.choice(self.ranks.on_node),
        };
        let device = match gpu.map(|gpu| &gpu.identity) {
            Some(gpu) => self.over((Vendor::named(gpu.backend)?.open)(&self.search, gpu.index)?, None),
            None => self.cpu(index.unwrap_or(0)),
        }?;
        let notices = survey.notices(device.info().backend);
        Ok(Device { notices: notices.into(), ..device })
    }

    /// Returns the size of the CPU's own pool, unless it uses the current one.
    fn own_threads(&self) -> Option<usize> {
        self.threads.or_else(|| self.share_of_cores().filter(|&share| share < Cpu::default().threads()))
    }

    fn cpu(&self, index: usize) -> Result<Device> {
        ensure!(index == 0, Unavailable, "there is no device cpu:{index}; all cores together are cpu:0");
        let widest = self.own_threads().map_or_else(|| Ok(Cpu::default()), Cpu::with_threads)?;
        self.instruction_set.iter().try_fold(widest, |cpu, name| cpu.with_instruction_set(name)).map(cpu)
    }

    /// Lists the devices of every backend, why the others cannot be used, and which `auto` takes.
    pub fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::default();
        inventory.devices.push(self.cpu(0).unwrap_or_else(|_| Device::cpu()).info().clone());
        for backend in NAMES {
            match Vendor::named(backend).and_then(|vendor| (vendor.devices)(&self.search)) {
                Ok(listing) => inventory.add(backend, listing),
                Err(error) => inventory.unavailable.push(Unavailable { backend, reason: absent(backend, &error) }),
            }
        }
        let survey = self.survey();
        let chosen = survey.choice(self.ranks.on_node).map(|gpu| (gpu.identity.backend, gpu.identity.index));
        let place = inventory.devices.iter().position(|device| Some((device.backend, device.index)) == chosen);
        Inventory { auto: place.unwrap_or(0), auto_reason: survey.reason(), ..inventory }
    }
}

impl Inventory {
    fn add(&mut self, backend: &'static str, listing: Vec<Result<ListedDevice>>) {
        if let Some(Err(error)) = listing.first().filter(|_| listing.iter().all(Result::is_err)) {
            self.unavailable.push(Unavailable { backend, reason: error.to_string() });
        }
        for (index, device) in listing.into_iter().enumerate() {
            match device {
                Ok(device) => {
                    self.ratings.extend(device.identity.is_gpu.then(|| ((backend, index), rating(&device))));
                    self.devices.push(describe(&device.identity, &device.limits));
                }
                Err(error) => self.skipped.push(Skipped { backend, index, reason: error.to_string() }),
            }
        }
    }
}

/// Says why a backend lists no device.
fn absent(backend: &str, error: &sumfact_core::Error) -> String {
    host::diagnose(backend, &error.to_string()).unwrap_or_else(|| error.to_string())
}

pub(super) fn cpu(cpu: Cpu) -> Device {
    let limits = [("threads", cpu.threads()), ("simd_bits", 64 * cpu.lanes(Precision::Double))];
    let limits = limits.into_iter().map(|(name, value)| (name, value as u64)).collect();
    let info = DeviceInfo { backend: "cpu", index: 0, name: cpu.name(), is_gpu: false, f64: true, limits };
    Device::new(cpu.into(), info)
}
