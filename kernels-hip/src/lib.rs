//! Internal to sumfact: the HIP driver. Depend on `sumfact` instead.
//!
//! HIP and hipRTC are opened at run time, from ROCm 6 or 7. The hip-sys crate links ROCm at build time, so a program
//! that used it would not start without ROCm, and it has no hipRTC. It serves as the reference instead:
//! `tests/hip-signatures` checks the declarations in `api.rs` against it.

/// Declares `Api`, a table of functions that is filled from a library.
macro_rules! functions {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($arg: $type),*) -> $result,)*
        }

        impl Api {
            /// # Safety
            /// The library is HIP's.
            pub unsafe fn new(library: &sumfact_driver::Library) -> sumfact_core::Result<Self> {
                // SAFETY: the types are those that HIP declares.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}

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
