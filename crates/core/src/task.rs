//! What a backend is asked to prepare, and how the result is called.

use crate::expr::Program;
use crate::form::{Form, Prepared};
use crate::{Precision, Result};
use std::any::Any;

/// A piece of work that a backend turns into a [`Kernel`] of one precision.
#[derive(Clone, Debug)]
pub enum Task {
    /// One loop over the cells.
    Form(Form),
    /// Writes each cell's matrix of a form that is linear in input 0: column j is the output for unit vector j.
    ///
    /// Input 0 gets no buffer and its layout is ignored. The output's layout, contiguous or interleaved, is that of
    /// the matrices, whose entries count as a cell's numbers.
    Matrices(Form, Packing),
    /// Reads a vector and then interleaved matrices; gathers, multiplies and sums into the vector that it writes.
    Dense(Dense),
    /// A function applied entry by entry to vectors of one length.
    Update(VectorUpdate),
    /// Reads a vector, and writes its product with this matrix.
    Sparse(Sparse),
    /// Sets these places of the one vector that it writes to zero, and leaves the others. They are all different.
    Clear(Vec<u32>),
}

/// The order of the entries of a cell's matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Row by row.
    Full,
    /// A symmetric matrix, with entry (i, j) for i ≤ j at j(j + 1)/2 + i.
    Upper,
}

impl Packing {
    /// Returns the number of entries that are stored.
    pub fn len(self, rows: usize, columns: usize) -> usize {
        match self {
            Self::Full => rows * columns,
            Self::Upper => rows * (rows + 1) / 2,
        }
    }
}

/// The product y = Eᵀ A E x, where A is a stored dense matrix for each cell.
#[derive(Clone, Debug)]
pub struct Dense {
    /// The restriction of the vector that is read.
    pub input: Prepared,
    /// The restriction of the vector that is written.
    pub output: Prepared,
    /// How the matrices are stored.
    pub packing: Packing,
    /// Whether the rows of the stored matrices, rather than their columns, belong to the input.
    pub transposed: bool,
}

/// An entrywise function of vectors, with sums: several updates and dot products in one pass over memory. The length is
/// that of the call's buffers, and may be 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VectorUpdate {
    /// The precision of each vector that is only read; it is converted to the kernel's.
    pub reads: Vec<Precision>,
    /// The number of vectors that are written.
    pub writes: usize,
    /// From the reads, then the old values of the writes, then the call's parameters; to the new values of the
    /// writes, then numbers that are summed over all entries, in a fixed order, into the call's sums.
    pub program: Program,
    /// Whether the old value of the first write is a product, which a call may leave to the update to [finish](Fused).
    pub after_product: bool,
}

/// A matrix in compressed sparse row (CSR) format, on the host.
#[derive(Clone, Debug, Default)]
pub struct Sparse {
    /// The number of columns.
    pub width: usize,
    /// Where each row starts, and where the last ends.
    pub starts: Vec<usize>,
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// The value of each entry.
    pub values: Vec<f64>,
}

/// Whether a kernel overwrites its output or adds to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accum {
    /// They are replaced, and never read.
    Replace,
    /// The result is added to them.
    Add,
}

/// A buffer that a kernel reads.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// Host memory, aligned for its numbers.
    Host(&'a [u8]),
    /// The backend's own buffer type.
    Device(&'a (dyn Any + Send + Sync)),
}

/// A buffer that a kernel writes.
pub enum Target<'a> {
    /// Host memory, aligned for its numbers.
    Host(&'a mut [u8]),
    /// The backend's own buffer type.
    Device(&'a mut (dyn Any + Send + Sync)),
}

impl Target<'_> {
    /// Lends the buffer for one call.
    pub fn reborrow(&mut self) -> Target<'_> {
        match self {
            Self::Host(bytes) => Target::Host(bytes),
            Self::Device(buffer) => Target::Device(*buffer),
        }
    }
}

/// The arguments of one run of a kernel.
pub struct Call<'a, 'b> {
    /// The buffers that are read.
    pub reads: &'a [Source<'b>],
    /// The buffers that are written.
    pub writes: &'a mut [Target<'b>],
    /// The scalars, which never cause a compilation.
    pub parameters: &'a [f64],
    /// Whether to replace the output or add to it. [`Task::Update`] and [`Task::Clear`] ignore it.
    pub accum: Accum,
    /// Where a [`Task::Update`] puts its sums.
    pub sums: &'a mut [f64],
    /// How many entries at the end those sums leave out, because another rank owns and counts them.
    pub uncounted: usize,
    /// The product that this run is a step of, if the backend has fused one.
    pub fused: Option<Fused<'a>>,
    /// The sums that stay on the device, if the backend can keep them there.
    pub kept: Option<DeviceSums<'a>>,
}

impl<'a, 'b> Call<'a, 'b> {
    /// Makes a call that replaces its outputs, and has no parameters or sums.
    pub fn new(reads: &'a [Source<'b>], writes: &'a mut [Target<'b>]) -> Self {
        let accum = Accum::Replace;
        Self { reads, writes, parameters: &[], accum, sums: &mut [], uncounted: 0, fused: None, kept: None }
    }
}

/// One step of a product y = A x that a GPU finishes inside the next [`Task::Update`] of y, which saves launches.
///
/// The [`Prepared`] is the backend's *fusion*, made from the [outputs](Kernel::output) of the kernels whose results add up to y.
/// A product runs each of them and then the update. One fusion serves one product at a time.
#[derive(Clone, Copy)]
pub enum Fused<'a> {
    /// Runs the kernel with this number among those whose results add up to y. It ignores `accum`, and leaves y
    /// unfinished.
    Summand(&'a Prepared, usize),
    /// Runs the update, whose first write is y. The buffer is x.
    Finish(&'a Prepared, Source<'a>),
}

/// Sums that [`Task::Update`]s leave on the device for one another, so that the host need not wait for them.
#[derive(Clone, Copy)]
pub struct DeviceSums<'a> {
    /// The numbers, in the device's widest precision.
    pub buffer: Source<'a>,
    /// Where among them this update's sums go, in place of the call's.
    pub first: usize,
    /// The dividend and the divisor among them whose quotient stands for the first parameter.
    pub quotient: Option<[usize; 2]>,
}

/// Which kernel a backend chose for a task, and why.
#[derive(Clone, Debug, Default)]
pub struct KernelChoice {
    /// Whether it is specialized for the sizes, rather than the fallback.
    pub specialized: bool,
    /// The reason, as a phrase for users.
    pub reason: String,
    /// The threads of a block on a GPU, and `[1, 1, 1]` on the CPU.
    pub block: [usize; 3],
    /// The cells of a block on a GPU, or of a SIMD batch.
    pub cells_per_block: usize,
    /// The shared memory of a block.
    pub shared_bytes: usize,
    /// The source code, where the kernel is compiled at run time.
    pub source: Option<String>,
}

/// A prepared [`Task`]. It may run on several threads at once, gives the same bits every time, and after its first
/// run allocates no buffers.
pub trait Kernel: Send + Sync {
    /// Runs the task, or queues it on the device.
    ///
    /// # Errors
    /// If a buffer is of another backend or has the wrong length, or the device fails.
    fn run(&self, call: Call<'_, '_>) -> Result<()>;

    /// Describes the kernel of a [`Task::Form`] or [`Task::Dense`].
    fn choice(&self) -> KernelChoice {
        KernelChoice::default()
    }

    /// Returns the backend's own description of how the output is summed, if an update can [finish](Fused) that.
    fn output(&self) -> Option<Prepared> {
        None
    }

    /// Announces that the kernel will run soon, so that it can be compiled side by side with others.
    fn expect(&self) {}

    /// Compiles what the first run would. A failure is left for that run to report.
    fn compile(&self) {}
}
