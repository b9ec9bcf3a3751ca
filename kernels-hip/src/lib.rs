//! Internal to sumfact: the HIP driver. Depend on `sumfact` instead.
//!
//! HIP and hipRTC are opened at run time, from ROCm 6 or 7. The hip-sys crate links ROCm at build time, so a program
//! that used it would not start without ROCm, and it has no hipRTC. It serves as the reference instead:
//! `tests/hip-signatures` checks the declarations in `api.rs` against it.

#[macro_use]
extern crate sumfact_driver;

/// Declares constants under HIP's names. `in` gives the enum that holds one in hip-sys.
macro_rules! constants {
    ($($name:ident $(in $enum:ident)?: $type:ty = $value:expr;)*) => {
        $(#[allow(non_upper_case_globals)] pub const $name: $type = $value;)*
    };
}

mod api;
mod compiler;
mod profiles;
mod runtime;

pub use compiler::Compiler;
pub use profiles::PROFILES;
pub use runtime::{adopt, devices, open};
