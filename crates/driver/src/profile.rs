//! What a device is and what it can do, as plain data.

use std::fmt;

/// Names a device and its compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceIdentity {
    /// `cuda`, `hip` or `opencl`.
    pub backend: &'static str,
    /// The place among the backend's devices.
    pub index: usize,
    /// The vendor's name for the device.
    pub name: String,
    /// False for a runtime that runs kernels on the host's processor.
    pub is_gpu: bool,
    /// The compiler, its version and its options: with `name` and the source, everything that decides a binary.
    pub compiler: String,
}

impl fmt::Display for DeviceIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} ({})", self.backend, self.index, self.name)
    }
}

/// A GPU's limits on threads and memory, which every kernel must keep to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most threads in a block.
    pub threads_per_block: usize,
    /// The most threads along each axis of a block.
    pub block: [usize; 3],
    /// The most blocks along each axis of a grid.
    pub grid: [usize; 3],
    /// The most bytes that a kernel can declare `SHARED`.
    pub shared_bytes: usize,
    /// Whether kernels can use `double`.
    pub f64: bool,
    /// Whether `double` is known to be so slow that reading a number beats computing it again.
    pub slow_f64: bool,
    /// The bytes in the largest buffer.
    pub largest_allocation: u64,
    /// The bytes in all buffers together.
    pub memory: u64,
    /// How many threads run in step; blocks are best a multiple of it. A hint only: no kernel may rely on it.
    pub warp: usize,
    /// How many multiprocessors share the blocks.
    pub compute_units: usize,
}

impl Limits {
    /// Returns the limits of a GPU that was built for `f64`, with the blocks and the grid that most vendors allow.
    pub const fn usual(shared_bytes: usize, memory: u64, warp: usize, compute_units: usize) -> Self {
        Self {
            threads_per_block: 1024,
            block: [1024; 3],
            grid: [i32::MAX as usize, 65535, 65535],
            shared_bytes,
            f64: true,
            slow_f64: false,
            largest_allocation: memory,
            memory,
            warp,
            compute_units,
        }
    }
}

/// All that is needed to plan and write a kernel, whether or not the device is present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// A target such as `sm_90`, or for a device that is present, its backend.
    pub name: &'static str,
    /// What the device can do.
    pub limits: Limits,
    /// The vendor's definition of the [kernel language](crate#the-kernel-language).
    pub prelude: &'static str,
}

impl Profile {
    /// Returns the complete source for `body`, which may use `double` only if `f64` is set.
    pub fn source(&self, body: &str, f64: bool) -> String {
        format!("#define USE_F64 {}\n{}\n{body}", u8::from(f64), self.prelude)
    }
}
