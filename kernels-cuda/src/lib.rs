//! Internal to sumfact: the CUDA driver. Depend on `sumfact` instead.
//!
//! One binary serves CUDA 12 and 13. The NVIDIA driver is called through cudarc, which opens it at run time. NVRTC is
//! opened apart from it, because cudarc ties NVRTC's version to a cargo feature and looks only on the loader's path.

mod compiler;
mod profiles;
mod runtime;

pub use compiler::Compiler;
pub use profiles::PROFILES;
pub use runtime::{adopt, devices, open};
