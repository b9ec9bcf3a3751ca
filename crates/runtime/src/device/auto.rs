//! What `auto` takes: the device that should be the fastest in `f64`, by what each reports.
//!
//! Nothing is timed, so the choice is quick, and the same in every run.

use super::host;
use super::vendors::{NAMES, Vendor};
use std::fmt::Write;
use sumfact_core::{ErrorKind, Result};
use sumfact_driver::{LibrarySearch, ListedDevice, Listing};

/// What a thread of the CPU sustains: some 4 GB/s of the memory's bandwidth, at 2 operations a byte.
const THREAD_FLOPS: f64 = 8e9;

/// The part of its peak that an integrated GPU is credited with, as it has no faster memory than the CPU.
const INTEGRATED_SHARE: f64 = 0.25;

/// Ratings within this factor count as equal: they are rough, and OpenCL lists the GPUs of CUDA and HIP again.
const MARGIN: f64 = 2.0;

/// A GPU with this rating was built for `f64`, and ends the search.
const ENOUGH_FLOPS: f64 = 4e12;

/// Returns the `f64` operations a second that a GPU is credited with.
pub(super) fn rating(gpu: &ListedDevice) -> f64 {
    gpu.flops_per_second * if gpu.is_integrated { INTEGRATED_SHARE } else { 1.0 }
}

/// The usable GPUs of this machine, rated against its CPU, for the backend `auto` to choose from.
pub(super) struct GpuSurvey {
    /// The GPUs with `f64` of the best backend, with the best first.
    pub gpus: Vec<ListedDevice>,
    /// Why each backend that has a GPU cannot use it, and the remedy.
    troubles: Vec<String>,
    /// The CPU's threads for each rank, and the ranks on this node.
    threads: usize,
    ranks: usize,
}

impl GpuSurvey {
    pub fn new(search: &LibrarySearch, threads: usize, ranks: usize) -> Self {
        let mut survey = Self { gpus: Vec::new(), troubles: Vec::new(), threads, ranks };
        for (name, vendor) in NAMES.into_iter().filter_map(|name| Some((name, Vendor::named(name).ok()?))) {
            let best = survey.gpus.first().map_or(0.0, rating);
            // Asking OpenCL loads every runtime that is installed, and one for CPUs brings a compiler into memory.
            if best >= ENOUGH_FLOPS || name == "opencl" && !host::may_have_gpu() {
                break;
            }
            let listing = (vendor.devices)(search);
            survey.troubles.extend(trouble(name, &listing).map(|why| format!("{name} cannot be used: {why}")));
            let mut gpus: Vec<_> = listing.into_iter().flatten().flatten().collect();
            gpus.retain(|device| device.identity.is_gpu && device.limits.f64);
            gpus.sort_by(|a, b| rating(b).total_cmp(&rating(a)));
            if gpus.first().is_some_and(|first| rating(first) > MARGIN * best) {
                survey.gpus = gpus;
            }
        }
        survey
    }

    /// Returns the GPUs that are about as fast as the best, for the ranks to take in turn.
    fn peers(&self) -> Vec<&ListedDevice> {
        let mut peers: Vec<_> = self.gpus.iter().filter(|gpu| MARGIN * rating(gpu) > rating(&self.gpus[0])).collect();
        peers.truncate(self.ranks);
        peers
    }

    /// Returns what the GPUs and the CPU offer to all ranks of this node together.
    fn totals(&self) -> (f64, f64) {
        (self.peers().into_iter().map(rating).sum(), THREAD_FLOPS * (self.threads * self.ranks) as f64)
    }

    /// Returns the GPU for a rank of this node, unless the CPU is faster.
    pub fn choice(&self, rank_on_node: usize) -> Option<&ListedDevice> {
        let (gpus, cpu) = self.totals();
        self.peers().into_iter().cycle().nth(rank_on_node).filter(|_| gpus > cpu)
    }

    /// Says why the choice is what it is.
    pub fn reason(&self) -> String {
        let Some(best) = self.gpus.first() else { return "no GPU with f64 can be used".into() };
        let (gpus, cpu) = self.totals();
        let mut reason = format!("the best GPU, {}, is rated at {:.0} GFLOP/s in f64", best.identity, gpus / 1e9);
        if best.is_integrated {
            let _ = write!(reason, " ({:.0}% of its peak, as it shares the host's memory)", 100.0 * INTEGRATED_SHARE);
        }
        format!("{reason}, and the CPU with {} thread(s) at {:.0}", self.threads * self.ranks, cpu / 1e9)
    }

    /// Returns what a user must be told who gets a device of `backend`: the GPUs that were lost, unless CUDA or HIP
    /// has another.
    pub fn notices(self, backend: &str) -> Vec<String> {
        let lost = self.troubles.into_iter().filter(|_| ["cpu", "opencl"].contains(&backend));
        lost.map(|trouble| format!("running on {backend}, since {trouble}")).collect()
    }
}

/// Returns why a backend has no GPU to offer, if the machine has one for it.
fn trouble(backend: &str, listing: &Result<Listing>) -> Option<String> {
    match listing {
        Ok(devices) if devices.iter().flatten().any(|device| device.identity.is_gpu) => None,
        Ok(devices) => {
            let skipped = devices.iter().find_map(|device| Some(device.as_ref().err()?.to_string()));
            let unlisted = "no runtime lists the GPU; run `sudo apt install intel-opencl-icd`";
            skipped.or_else(|| host::diagnose(backend, unlisted))
        }
        Err(error) => host::diagnose(backend, &error.to_string())
            .or_else(|| (error.kind() == ErrorKind::Device).then(|| error.to_string())),
    }
}
