//! Internal to sumfact: AVX2 and AVX-512 kernels that are generated at run time. Depend on `sumfact` instead.
//!
//! A [`Kernel`] is a list of loop nests, each around one block of straight-line arithmetic on SIMD vectors. Sizes and
//! strides are constants of the code, and values stay in registers from one operation to the next. [`RunIndices`] gather
//! and scatter with code from the same blocks. The only optimisations are fused multiply-adds and the choice of
//! registers, so generating takes time in proportion to the code.
//!
//! The interface is safe: the reach of every address is known when the code is made, and each run checks it against its
//! slices. Where the processor lacks the instructions, or the system forbids executable memory, nothing can be built.

mod assembler;
mod avx512;
mod block;
mod function;
mod kernel;
mod nest;
mod registers;
mod run;
mod transfer;

pub use block::Value;
pub use kernel::{Array, Buffer, Kernel, KernelBuilder};
pub use run::Run;
pub use transfer::{RunIndices, RunLayout};

/// An instruction set, with the bytes in its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// 16 registers of 256 bits.
    Avx2 = 32,
    /// 32 registers of 512 bits.
    Avx512 = 64,
}

impl Width {
    /// Lists those for which this processor and system can run generated code.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Avx2, Self::Avx512].into_iter().filter(|&width| function::can_run(width))
    }

    /// Returns the bytes in a register.
    pub const fn bytes(self) -> usize {
        self as usize
    }

    /// Returns the number of registers.
    pub const fn registers(self) -> u8 {
        self as u8 / 2
    }
}

/// The bytes in a cache line.
const LINE: usize = 64;
