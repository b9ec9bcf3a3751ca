//! Internal to sumfact: what a GPU vendor's driver provides. Depend on `sumfact` instead.
//!
//! There are two layers. A vendor implements [`Driver`], which is thin, works in bytes and checks nothing. Everyone
//! else uses [`Queue`], which checks ranges and limits, caches compiled kernels and counts transfers, once for all
//! vendors. A queue runs its work in the order given, and any thread may use it.
//!
//! # The kernel language
//!
//! A kernel body is written in the C that CUDA, HIP and OpenCL 1.2 share, and includes nothing. [`Profile::source`]
//! puts it after the vendor's prelude, which defines these names.
//!
//! | name | meaning |
//! |---|---|
//! | `KERNEL(X, Y, Z) void f(…)` | an entry point, always launched with blocks of exactly X × Y × Z threads |
//! | `KERNEL(X, Y, Z) MANY_REGISTERS void f(…)` | one whose threads each keep dozens of numbers |
//! | `DEVICE double f(…)` | an inlined function that kernels call |
//! | `CARRIED float a[N];` | a thread's own array, which it fills before a barrier and uses after it |
//! | `GLOBAL const float *p` | a pointer into a [`Buffer`] |
//! | `SHARED float s[N];` | a block's shared memory; only in the outermost scope of a kernel, and of constant size |
//! | `LOCAL float *p` | a pointer into shared memory; a plain pointer is to a thread's own variables |
//! | `CONSTANT float b[N] = {…};` | a table at file scope, folded into the code where the index is a constant |
//! | `CONSTANT_PTR float *p` | a pointer into such a table |
//! | `float *RESTRICT p` | no other pointer reaches the same memory |
//! | `BARRIER();` | waits for the whole block, and orders its writes to shared and to global memory |
//! | `SHARED_BARRIER();` | the same, for shared memory alone |
//! | `KEEP_ORDER();` | a hint not to mix the code before it with the code after it, which would take more registers |
//! | `THREAD_X`, `THREAD_Y`, `THREAD_Z` | the thread's place in its block, an `int` |
//! | `BLOCK_X`, `BLOCK_Y`, `BLOCK_Z` | the block's place in the grid, a `u32` |
//! | `BLOCKS_X`, `BLOCKS_Y`, `BLOCKS_Z` | the size of the grid in blocks, a `u32` |
//! | `UNROLL for (…)`, `NO_UNROLL for (…)` | unrolls the loop fully, or not at all |
//! | `u8`, `u16`, `u32`, `u64`, `i64` | integers of that width |
//!
//! The functions of `<math.h>` take `float` or `double` under their plain names (`sqrt`, `fabs`, `fmin`, `pow`, `fma`),
//! provided that all arguments have the same type. OpenCL reserves `half`, `local`, `global`, `constant`, `kernel` and
//! `private`, and has functions named `dot`, `cross`, `length`, `step`, `mix` and `sign`.

mod cache;
mod interop;
mod listing;
pub mod native;
mod pool;
mod profile;
mod queue;
mod search;
mod vendor;

pub use interop::{ForeignMemory, Interop, MemoryStart};
pub use listing::{
    FAST_FLOPS_PER_CYCLE, ListedDevice, Listing, amd_flops_per_cycle, intel_flops_per_cycle, nvidia_flops_per_cycle,
};
pub use profile::{DeviceIdentity, Limits, Profile};
pub use queue::{Arg, Buffer, Counters, DeviceKernel, Queue, WaitForCaller};
pub use search::{Library, LibrarySearch};
pub use vendor::{DeviceFunction, DeviceMemory, Driver, MEMORY_REMEDY, Module, compile_error, pick};
