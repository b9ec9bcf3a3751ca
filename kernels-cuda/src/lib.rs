//! Internal to sumfact: the CUDA driver. Depend on `sumfact` instead.
//!
//! One binary serves CUDA 12 and 13. The driver's types, constants and signatures are cudarc's, but the libraries are
//! opened here. cudarc would take a toolkit's stub `libcuda.so` before the driver's `libcuda.so.1`, and ties NVRTC's
//! version to a cargo feature.

mod api;
mod compiler;
mod discover;
mod profiles;
mod runtime;

pub use compiler::Compiler;
pub use discover::devices;
pub use profiles::PROFILES;
pub use runtime::{adopt, open};
