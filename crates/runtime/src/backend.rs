//! What the library asks of a device.

use enum_dispatch::enum_dispatch;
use sumfact_core::budget::{ensure_memory, human_bytes};
use sumfact_core::cost::{Costs, Workload};
use sumfact_core::form::{Prepared, volume};
use sumfact_core::task::{Kernel, Task};
use sumfact_core::{Precision, Restriction, Result, ensure};
use sumfact_cpu::Cpu;
use sumfact_driver::Queue;
use sumfact_gpu::Gpu;

/// A way of running [`Task`]s. It lives beside [`Engine`] because `enum_dispatch` cannot see across crates.
#[enum_dispatch]
pub trait Backend {
    /// Returns how many cells an interleaved layout keeps side by side.
    fn lanes(&self, precision: Precision) -> usize;

    /// Returns for how many more cells than it has stored data needs room.
    fn spare_cells(&self, precision: Precision) -> usize;

    /// Returns the queue that owns the device's memory, or `None` where kernels work on host memory.
    fn queue(&self) -> Option<&Queue> {
        self.gpu().map(Gpu::queue)
    }

    /// Returns the backend as a GPU, for optimisations that only pay where launches and waits are slow.
    fn gpu(&self) -> Option<&Gpu>;

    /// Checks that `bytes` more fit on the device.
    fn ensure_memory(&self, bytes: f64, what: &str, remedy: &str) -> Result<()>;

    /// Puts a restriction on the device.
    fn restriction(&self, restriction: &Restriction, precision: Precision) -> Result<Prepared>;

    /// Estimates what each way of applying an operator costs.
    fn costs(&self, work: &Workload, precision: Precision) -> Costs;

    /// Says whether a formula becomes straight-line vector code, with each part computed only along the axes on which it
    /// depends.
    fn separates_axes(&self) -> bool;

    /// Chooses and prepares the kernel for a task.
    fn prepare(&self, task: Task, precision: Precision) -> Result<Box<dyn Kernel>>;
}

/// The [`Backend`] of an open device.
#[enum_dispatch(Backend)]
pub enum Engine {
    /// The host's cores.
    Cpu,
    /// A device behind a CUDA, HIP or OpenCL driver.
    Gpu,
}

impl Backend for Cpu {
    fn costs(&self, work: &Workload, _: Precision) -> Costs {
        self.costs(work)
    }

    fn separates_axes(&self) -> bool {
        self.separates_axes()
    }

    fn lanes(&self, precision: Precision) -> usize {
        self.lanes(precision)
    }

    fn spare_cells(&self, precision: Precision) -> usize {
        self.lanes(precision)
    }

    fn gpu(&self) -> Option<&Gpu> {
        None
    }

    fn ensure_memory(&self, bytes: f64, what: &str, remedy: &str) -> Result<()> {
        ensure_memory(bytes, what, remedy)
    }

    fn restriction(&self, restriction: &Restriction, precision: Precision) -> Result<Prepared> {
        self.restriction(restriction, precision)
    }

    fn prepare(&self, task: Task, precision: Precision) -> Result<Box<dyn Kernel>> {
        self.prepare(task, precision)
    }
}

impl Backend for Gpu {
    fn costs(&self, work: &Workload, precision: Precision) -> Costs {
        // With fast arithmetic, a multilinear cell's geometry takes a little longer than reading one number at each point.
        let is_fast = work.is_multilinear && (precision == Precision::Single || !self.queue().limits().slow_f64);
        let points = volume(work.points) as f64;
        let recomputed = if is_fast { 1.5 * points } else { f64::INFINITY };
        Costs { matrices: f64::INFINITY, stored: work.entries as f64 * points, scalars: f64::INFINITY, recomputed }
    }

    fn separates_axes(&self) -> bool {
        false
    }

    fn lanes(&self, _: Precision) -> usize {
        1
    }

    fn spare_cells(&self, _: Precision) -> usize {
        0
    }

    fn gpu(&self) -> Option<&Gpu> {
        Some(self)
    }

    fn ensure_memory(&self, bytes: f64, what: &str, remedy: &str) -> Result<()> {
        let (queue, limits) = (self.queue(), self.queue().limits());
        let (device, free) = (queue.identity(), limits.memory.saturating_sub(queue.counts().allocated_bytes));
        let room = free.min(limits.largest_allocation) as f64;
        let [needed, most] = [bytes, room].map(human_bytes);
        ensure!(bytes <= room, Memory, "{what} needs about {needed}, but {device} has room for {most}; {remedy}");
        // The memory of a runtime on the host's processor is the host's, whatever it reports.
        if device.is_gpu { Ok(()) } else { ensure_memory(bytes, what, remedy) }
    }

    fn restriction(&self, restriction: &Restriction, precision: Precision) -> Result<Prepared> {
        self.restriction(restriction, precision)
    }

    fn prepare(&self, task: Task, precision: Precision) -> Result<Box<dyn Kernel>> {
        self.prepare(task, precision)
    }
}
