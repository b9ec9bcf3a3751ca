//! Internal to sumfact: CPU kernels with one cell in each SIMD lane. Depend on `sumfact` instead.
//!
//! Every size is compiled here, once, into tables of function pointers for each instruction set, so a plain build
//! runs at full speed and no dependent crate compiles a kernel again. Nothing here knows about meshes or forms.
//!
//! The interface is safe. A routine gets its memory only from a [`BatchContext`], which checks bounds once a call, and is
//! reached only through an [`Isa`], which exists only if the processor has the instructions. Lengths and offsets
//! count SIMD vectors unless they say otherwise.
//!
//! A *batch* is as many cells as a vector has lanes. A *turn* is one prefetch of the next batch's data: routines take
//! turns at a steady rate as they compute, along a [`PrefetchRoute`].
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
mod product;
mod sine;
mod stage;
mod sweep;

pub use context::{BatchContext, Location};
pub use dense::{DenseProduct, MatrixOrder};
pub use elementwise::{Elementwise, Instruction, InstructionOperand, Opcode};
pub use isa::Isa;
pub use lanes::Float;
pub use laplace::{Laplace, Metric};
pub use multilinear::MassWeights;
pub use pattern::BatchIndices;
pub use prefetch::{PrefetchRoute, prefetch};
pub use product::{Lines, PANEL_ROWS, Product};
pub use stage::{Stage, StageKind};
pub use sweep::{LineMatrix, MAX_SPECIALIZED, Sweep, Symmetry};
