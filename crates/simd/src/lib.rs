//! Internal to sumfact: CPU kernels with one cell in each SIMD lane. Depend on `sumfact` instead.
//!
//! Every size is compiled here, once, into tables of function pointers for each instruction set, so a plain build
//! runs at full speed and no dependent crate compiles a kernel again. Nothing here knows about meshes or forms.
//!
//! The interface is safe. A routine gets its memory only from a [`Context`], which checks bounds once a call, and is
//! reached only through an [`Isa`], which exists only if the processor has the instructions. Lengths and offsets
//! count SIMD vectors unless they say otherwise.
#![allow(unsafe_code, reason = "the modules state their contracts")]
#![allow(clippy::needless_range_loop, reason = "plain counted loops are what the optimiser unrolls reliably")]

mod context;
mod dense;
mod elementwise;
mod isa;
mod lanes;
mod laplace;
mod multilinear;
mod pattern;
mod peak;
mod prefetch;
mod stage;
mod sweep;

pub use context::{Context, Place};
pub use dense::{Dense, Product};
pub use elementwise::{Elementwise, Instruction, Opcode, Operand};
pub use isa::Isa;
pub use lanes::Float;
pub use laplace::{Laplace, Metric};
pub use multilinear::Measures;
pub use pattern::Pattern;
pub use prefetch::{Route, prefetch};
pub use stage::{Stage, Work};
pub use sweep::{LineMatrix, MAX_SPECIALIZED, Sweep};
