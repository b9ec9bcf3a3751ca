//! What all tasks share: compiling within a kernel's own thread limit, launching, and checking a call's buffers.
#![allow(unsafe_code)]

use crate::compile_queue::CompileQueue;
use crate::source::SourceWriter;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use sumfact_core::task::{Call, Source, Target};
use sumfact_core::{Error, Precision, Result, ensure, error, lock};
use sumfact_driver::{Arg, Buffer, DeviceKernel, Limits, Queue};

/// The threads that a block should have: enough to hide latency, and few enough to leave each many registers.
pub const THREADS: usize = 128;

/// Returns the threads in a block of a kernel that takes any number.
pub fn row_of_threads(limits: &Limits) -> usize {
    THREADS.min(limits.threads_per_block).min(limits.block[0])
}

/// Returns the most blocks of `threads` along x in one launch. HIP and OpenCL count the threads in 32 bits.
pub fn longest_grid(limits: &Limits, threads: usize) -> usize {
    limits.grid[0].min(u32::MAX as usize / threads)
}

/// What all kernels of one GPU share: its queue, the kernels that wait to be compiled, and working memory.
pub struct GpuContext {
    pub queue: Queue,
    pub compile_queue: CompileQueue,
    workspace: Mutex<Workspace>,
}

/// Buffers that are only needed within one run. The queue is in order, so one set serves every kernel and thread,
/// provided that a run holds it until all its launches are queued.
pub struct Workspace {
    /// The cubes of the fallback kernel, or the parts of sums.
    pub scratch: Buffer,
    /// The *side buffer*: each cell's contribution to the unknowns that several cells share, until they are summed.
    pub terms: Buffer,
}

impl GpuContext {
    pub fn new(queue: Queue) -> Result<Self> {
        let workspace = Mutex::new(Workspace { scratch: queue.allocate(0)?, terms: queue.allocate(0)? });
        Ok(Self { queue, compile_queue: CompileQueue::default(), workspace })
    }

    pub fn supports(&self, precision: Precision) -> Result<()> {
        let (has_it, device) = (precision == Precision::Single || self.queue.limits().f64, self.queue.identity());
        ensure!(has_it, Unavailable, "{device} has no f64 arithmetic; use f32, or another device");
        Ok(())
    }

    /// Takes the workspace, grown to at least these bytes.
    pub fn workspace(&self, scratch_bytes: usize, term_bytes: usize) -> Result<MutexGuard<'_, Workspace>> {
        let mut workspace = lock(&self.workspace);
        let Workspace { scratch, terms } = &mut *workspace;
        for (buffer, bytes) in [(scratch, scratch_bytes), (terms, term_bytes)] {
            if buffer.bytes() < bytes {
                // The old buffer goes first, in case there is no room for both.
                *buffer = self.queue.allocate(0)?;
                *buffer = self.queue.allocate(bytes)?;
            }
        }
        Ok(workspace)
    }

    /// Returns a new buffer with these contents.
    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.queue.allocate(size_of_val(values))?;
        self.queue.upload(&buffer, 0, bytemuck::cast_slice(values))?;
        Ok(buffer)
    }

    /// Returns the contents of a buffer of indices.
    pub fn download(&self, buffer: &Buffer) -> Result<Vec<u32>> {
        let mut indices = vec![0; buffer.bytes() / size_of::<u32>()];
        self.queue.download(buffer, 0, bytemuck::cast_slice_mut(&mut indices))?;
        Ok(indices)
    }

    /// Returns a new buffer with these numbers, rounded to a precision.
    pub fn upload_reals(&self, values: &[f64], precision: Precision) -> Result<Buffer> {
        match precision {
            Precision::Single => self.upload(&values.iter().map(|&value| value as f32).collect::<Vec<_>>()),
            Precision::Double => self.upload(values),
        }
    }

    /// Starts the text of a kernel.
    pub fn text(&self, precision: Precision) -> SourceWriter {
        SourceWriter::new(self.queue.profile(), precision)
    }

    /// Compiles the block and source that `plan` gives for the device's limits. If the kernel's registers allow
    /// fewer threads than that block has, plans again for those.
    pub fn compile<P>(&self, plan: impl Fn(&Limits) -> (P, KernelSource)) -> Result<(P, CompiledKernel)> {
        let mut limits = *self.queue.limits();
        loop {
            let (plan, KernelSource { name, block, source }) = plan(&limits);
            let kernel = self.queue.kernel(&source, name)?;
            limits.threads_per_block = kernel.threads_per_block();
            if block.iter().product::<usize>() <= limits.threads_per_block {
                return Ok((plan, CompiledKernel { kernel, block }));
            }
            let device = self.queue.identity();
            ensure!(limits.threads_per_block > 0, Limit, "{device} cannot run kernel {name}; use another device");
        }
    }
}

/// The complete text of a kernel, with its name and the size of its thread blocks.
pub struct KernelSource {
    pub name: &'static str,
    pub block: [usize; 3],
    pub source: String,
}

/// A kernel on the device, with the size of thread block that it was compiled for.
pub struct CompiledKernel {
    kernel: DeviceKernel,
    pub block: [usize; 3],
}

impl CompiledKernel {
    /// Queues a row of blocks, in pieces if it is longer than the device's grid.
    ///
    /// # Safety
    /// `args` are the kernel's after `first_block`, and with them these blocks stay inside their buffers.
    pub unsafe fn launch(&self, queue: &Queue, blocks: usize, args: &[Arg<'_>]) -> Result<()> {
        let longest = longest_grid(queue.limits(), self.block[0]);
        (0..blocks).step_by(longest).try_for_each(|first| {
            let args = [&[Arg::U64(first as u64)], args].concat();
            // SAFETY: the block is the one compiled in, and the caller vouches for the rest.
            unsafe { queue.launch(&self.kernel, [longest.min(blocks - first), 1, 1], self.block, &args) }
        })
    }
}

pub const ENTRY: &str = include_str!("../kernels/entry.h");

/// A kernel whose block is a row of any number `THREADS` of threads. It is compiled on first use.
pub struct RowKernel {
    pub context: Arc<GpuContext>,
    name: &'static str,
    /// What goes in front of the `files`.
    text: SourceWriter,
    files: &'static [&'static str],
    compiled: OnceLock<CompiledKernel>,
}

impl RowKernel {
    pub fn new(context: &Arc<GpuContext>, name: &'static str, text: &SourceWriter, files: &'static [&str]) -> Self {
        Self { context: context.clone(), name, text: text.clone(), files, compiled: OnceLock::new() }
    }

    /// Takes one of the kernels of `kernels/linear.h`, each of which has a thread for every row or entry.
    pub fn linear(context: &Arc<GpuContext>, name: &'static str, precision: Precision) -> Self {
        Self::new(context, name, &context.text(precision), &[ENTRY, include_str!("../kernels/linear.h")])
    }

    pub fn precision(&self) -> Precision {
        self.text.precision
    }

    pub fn compiled(&self) -> Result<&CompiledKernel> {
        let plan = |limits: &Limits| {
            let threads = row_of_threads(limits);
            let source = self.text.clone().define(&[("THREADS", threads)]).finish(self.files);
            ((), KernelSource { name: self.name, block: [threads, 1, 1], source })
        };
        get_or_make(&self.compiled, || Ok(self.context.compile(plan)?.1))
    }

    /// Queues `count` items of a [linear](Self::linear) kernel.
    ///
    /// # Safety
    /// `args` are the kernel's after `count`, and with them these items stay inside their buffers.
    pub unsafe fn launch(&self, count: usize, args: &[Arg<'_>]) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let (compiled, args) = (self.compiled()?, [&[Arg::U64(count as u64)], args].concat());
        // SAFETY: the threads beyond `count` do nothing, and the caller vouches for the rest.
        unsafe { compiled.launch(&self.context.queue, count.div_ceil(compiled.block[0]), &args) }
    }
}

/// Returns a value that is made on first use. A failure is not kept, so a later use tries again.
pub fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|value| cell.get_or_init(|| value)), Ok)
}

/// Checks how many buffers a call reads and writes, and how many parameters it has.
pub fn ensure_counts(call: &Call<'_, '_>, expected: [usize; 3]) -> Result<()> {
    let given = [call.reads.len(), call.writes.len(), call.parameters.len()];
    ensure!(given == expected, Argument, "a kernel takes {expected:?} inputs, outputs and parameters, not {given:?}");
    Ok(())
}

/// Returns the buffer that a call reads.
pub fn source<'a>(source: &Source<'a>) -> Result<&'a Buffer> {
    let Source::Device(buffer) = *source else { return Err(foreign()) };
    buffer.downcast_ref().ok_or_else(foreign)
}

/// Returns the buffer that a call writes.
pub fn target<'a>(target: &'a Target<'_>) -> Result<&'a Buffer> {
    let Target::Device(buffer) = target else { return Err(foreign()) };
    buffer.downcast_ref().ok_or_else(foreign)
}

pub fn foreign() -> Error {
    error!(Argument, "a GPU kernel was given data of another backend; make everything from one `Device`")
}

/// Checks that a buffer holds exactly `len` numbers.
pub fn sized(buffer: &Buffer, len: usize, precision: Precision) -> Result<&Buffer> {
    let (fits, held) = (len.checked_mul(precision.bytes()) == Some(buffer.bytes()), buffer.bytes() / precision.bytes());
    ensure!(fits, Argument, "a kernel needs a vector of {len} numbers, but was given one of {held}");
    Ok(buffer)
}

/// Passes a call's parameters as `real`s.
pub fn parameters<'a>(values: &[f64], precision: Precision) -> impl Iterator<Item = Arg<'a>> {
    values.iter().map(move |&value| match precision {
        Precision::Single => Arg::F32(value as f32),
        Precision::Double => Arg::F64(value),
    })
}
