//! Internal to sumfact: the GPU backend over any driver. Depend on `sumfact` instead.
//!
//! The kernels are the files in `kernels/`, written once in the C that CUDA, HIP and OpenCL share. This crate puts
//! constants, tables and the pointwise program in front of them, and compiles the result when it first runs.
//!
//! - A form gets the *specialized* kernel, with its sizes compiled in, if [`Plan::new`] finds that it fits the device.
//!   With the large matrices of simplices, the *dense* kernel takes its place.
//!   Otherwise it gets the *fallback*, which reads its sizes from a table and works in global memory.
//! - Nothing is atomic, and every sum has a fixed order, so a kernel gives the same bits on every run.
//! - A cell's numbers are contiguous: the lane count is 1.
//!
//! # Safety
//! A launch is safe if the kernel stays inside its buffers. Each task checks its own indices and shapes when it is
//! prepared, and the length of every buffer when it runs.

mod banks;
mod compile_queue;
mod dense;
mod dry;
mod fallback;
mod form;
mod fusion;
mod launch;
mod linear;
mod plan;
mod restriction;
mod scatter;
mod schedule;
mod source;
mod specialized;
mod square;
mod tune;
mod update;

pub use dry::DRY_RUN;
pub use plan::Plan;

use launch::GpuContext;
use std::sync::Arc;
use sumfact_core::form::Prepared;
use sumfact_core::task::{Kernel, Task};
use sumfact_core::{Precision, Restriction, Result};
use sumfact_driver::{Profile, Queue};

/// The GPU backend on one device. It runs tasks on [`sumfact_driver::Buffer`]s, and is cheap to clone.
#[derive(Clone)]
pub struct Gpu(Arc<GpuContext>);

impl Gpu {
    /// Takes over a queue.
    pub fn new(queue: Queue) -> Result<Self> {
        GpuContext::new(queue).map(Arc::new).map(Self)
    }

    /// Makes a device with the limits of `profile` that plans every task and runs none. Downloads from it fail.
    pub fn dry_run(profile: Profile) -> Result<Self> {
        Self::new(Queue::new(Box::new(dry::DryRun::new(profile)), None))
    }

    /// Returns the queue, which allocates and copies the buffers.
    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// Checks that the device has a precision.
    pub fn supports(&self, precision: Precision) -> Result<()> {
        self.0.supports(precision)
    }

    /// Copies a restriction to the device, with the transposed index that sums through it.
    pub fn restriction(&self, restriction: &Restriction, precision: Precision) -> Result<Prepared> {
        self.supports(precision)?;
        Ok(Arc::new(restriction::GpuRestriction::new(&self.0, restriction)?))
    }

    /// Checks a task and makes its kernel, which is compiled when it is first run or described.
    pub fn prepare(&self, task: Task, precision: Precision) -> Result<Box<dyn Kernel>> {
        self.supports(precision)?;
        let (context, compile_queue) = (self.0.clone(), &self.0.compile_queue);
        Ok(match task {
            Task::Form(form) => compile_queue.admit(form::FormKernel::new(context, form, None, precision)?, true),
            Task::Matrices(form, packing) => Box::new(form::FormKernel::new(context, form, Some(packing), precision)?),
            Task::Dense(dense) => Box::new(linear::DenseProduct::new(&context, dense, precision)?),
            Task::Update(map) => compile_queue.admit(update::UpdateKernel::new(context, map, precision)?, false),
            Task::Sparse(sparse) => Box::new(linear::SparseProduct::new(&context, &sparse, precision)?),
            Task::Clear(places) => Box::new(linear::Clear::new(&context, &places, precision)?),
        })
    }

    /// Makes the kernel that multiplies by a square matrix, given row by row. It keeps the matrix and sums in `f64`.
    pub fn square(&self, entries: &[f64], precision: Precision) -> Result<Box<dyn Kernel>> {
        Ok(self.0.compile_queue.admit(square::SquareProduct::new(&self.0, entries, precision)?, false))
    }

    /// Makes the [fusion](sumfact_core::task::Fused) of the kernels whose results add up to a product, with zeros in
    /// the `cleared` places. Returns nothing if an update cannot finish what they do.
    pub fn fuse(&self, parts: &[&dyn Kernel], cleared: &[u32], precision: Precision) -> Result<Option<Prepared>> {
        let outputs: Option<Vec<_>> = parts.iter().map(|part| part.output()).collect();
        outputs.map_or(Ok(None), |outputs| fusion::new(&self.0, &outputs, cleared, precision))
    }
}
