//! Internal to sumfact: the CPU backend. Depend on `sumfact` instead.
//!
//! A form becomes a list of actions on one batch of cells, a cell in each SIMD lane: gather, sweeps, the pointwise
//! program, transposed sweeps, scatter. Nothing cell-wise reaches memory. Threads take runs of batches, and every
//! sum is formed in the order that one thread would use, so results do not depend on their number.

mod access;
mod arena;
mod buffers;
mod cell_loop;
mod chunks;
mod cost;
mod pages;
mod plan;
mod program;
mod runs;
mod sparse;
mod update;
mod workers;

pub use pages::Pages;

use std::marker::PhantomData;
use std::sync::Arc;
use sumfact_core::form::Prepared;
use sumfact_core::task::{Kernel, Task};
use sumfact_core::{Precision, Real, Restriction, Result, error, with_scalar};
use sumfact_jit::Width;
use sumfact_simd::{Float, Isa};
use workers::Workers;

/// A list that needs no allocation while it is short.
type ShortVec<V> = smallvec::SmallVec<[V; 8]>;

/// A type that kernels compute in.
trait Number: Real + Float {}

impl<T: Real + Float> Number for T {}

/// The CPU backend: a number of threads and an instruction set.
#[derive(Clone, Default)]
pub struct Cpu {
    workers: Workers,
    /// The place of the instruction set among those that the processor has.
    isa: usize,
    /// Whether it keeps to the kernels that were compiled with the library.
    is_static: bool,
}

impl Cpu {
    /// Takes a pool of its own, rather than rayon's current one.
    pub fn with_threads(threads: usize) -> Result<Self> {
        Ok(Self { workers: Workers::new(threads)?, ..Self::default() })
    }

    /// Takes another instruction set than the widest, by its name in any case, with or without its hyphen. After
    /// `static`, or a name that ends in `-static`, no code is generated at run time.
    pub fn with_instruction_set(self, name: &str) -> Result<Self> {
        let wanted = name.to_lowercase().replace('-', "");
        let (wanted, is_static) = wanted.strip_suffix("static").map_or((&*wanted, false), |rest| (rest, true));
        let names: Vec<_> =
            f64::instruction_sets().iter().map(|isa| isa.name.to_lowercase().replace('-', "")).collect();
        let isa = names.iter().position(|known| known == wanted || is_static && wanted.is_empty());
        let missing =
            || error!(Unavailable, "this processor has no instruction set `{name}`; use {}", names.join(" or "));
        Ok(Self { isa: isa.ok_or_else(missing)?, is_static, ..self })
    }

    /// Returns the number of threads.
    pub fn threads(&self) -> usize {
        self.workers.threads
    }

    /// Names the architecture and the instruction set.
    pub fn name(&self) -> String {
        format!("{}, {}", std::env::consts::ARCH, self.isa::<f64>().name)
    }

    /// Returns the number of cells in a batch.
    pub fn lanes(&self, precision: Precision) -> usize {
        with_scalar!(precision, |T| self.isa::<T>().lanes())
    }

    /// Measures the floating-point operations a second of all threads together, in about a tenth of a second.
    pub fn peak_flops(&self, precision: Precision) -> f64 {
        let spin = |_| with_scalar!(precision, |T| self.isa::<T>().spin(10_000_000));
        let trial = |_| {
            let start = std::time::Instant::now();
            self.workers.sum((self.threads(), usize::MAX), spin, |a, b| a + b) / start.elapsed().as_secs_f64()
        };
        (0..5).map(trial).fold(0.0, f64::max)
    }

    /// Arranges a restriction by batches and threads.
    pub fn restriction(&self, restriction: &Restriction, precision: Precision) -> Result<Prepared> {
        with_scalar!(precision, |T| Ok(Arc::new(chunks::ChunkedRestriction::<T>::new(self, restriction)?)))
    }

    /// Prepares the kernel for a task.
    pub fn prepare(&self, task: Task, precision: Precision) -> Result<Box<dyn Kernel>> {
        with_scalar!(precision, |T| self.prepare_in::<T>(task))
    }

    fn prepare_in<T: Number>(&self, task: Task) -> Result<Box<dyn Kernel>> {
        Ok(match task {
            Task::Form(form) => Box::new(cell_loop::CellLoop::<T>::of_form(self, &form, None)?),
            Task::Matrices(form, packing) => Box::new(cell_loop::CellLoop::<T>::of_form(self, &form, Some(packing))?),
            Task::Dense(dense) => Box::new(cell_loop::CellLoop::<T>::of_dense(self, &dense)?),
            Task::Update(map) => Box::new(update::UpdateKernel::<T>::new(self, map)?),
            Task::Sparse(matrix) => Box::new(sparse::SparseProduct::<T>::new(self, matrix)),
            Task::Clear(places) => Box::new(sparse::Clear::<T>(places, PhantomData)),
        })
    }

    /// Says whether kernels compute each part of a formula only along the axes on which it depends.
    pub fn separates_axes(&self) -> bool {
        self.width().is_some()
    }

    /// Returns the width of the code that the backend generates. Without any, it runs the kernels of `sumfact_simd`.
    fn width(&self) -> Option<Width> {
        let bytes = self.lanes(Precision::Double) * Precision::Double.bytes();
        Width::available().find(|width| width.bytes() == bytes && !self.is_static)
    }

    fn isa<T: Float>(&self) -> &'static Isa<T> {
        &T::instruction_sets()[self.isa]
    }
}
