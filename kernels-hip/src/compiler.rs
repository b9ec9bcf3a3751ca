//! Finds hipRTC and compiles with it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use sumfact_core::{Result, ensure};
use sumfact_driver::native::{CompilerReport, Resources, Rtc, Status};
use sumfact_driver::{Library, LibrarySearch};

/// hipRTC, set to one architecture. It needs no device.
pub struct Compiler(pub(crate) Rtc);

impl Compiler {
    /// Finds a hipRTC that knows `architecture`, such as `gfx90a` or `gfx942:sramecc+:xnack-`.
    ///
    /// # Errors
    /// `Unavailable`, naming what to install.
    pub fn new(search: &LibrarySearch, architecture: &str) -> Result<Self> {
        Self::find(search, &["libhiprtc.so.7", "libhiprtc.so.6"], architecture)
    }

    pub(crate) fn find(search: &LibrarySearch, names: &[&str], architecture: &str) -> Result<Self> {
        let mut parts = architecture.split(':');
        let processor = parts.next().unwrap_or_default();
        ensure!(
            parts.all(|feature| ["sramecc+", "sramecc-", "xnack+", "xnack-"].contains(&feature)),
            Argument,
            "`{architecture}` is no AMD architecture; name one such as gfx90a or gfx942:sramecc+:xnack-"
        );
        let remedy = "install a ROCm 6 or 7 that supports the GPU (`sudo apt install hip-runtime-amd comgr`)";
        search.open(names, remedy, |library| {
            // hipRTC crashes on a processor that it does not know, so ask the library that compiles for it.
            let names = ["libamd_comgr.so.3", "libamd_comgr.so.2"];
            let ask_neighbour = |_| library.neighbours().open(&names, "install comgr", |comgr| processors(&comgr));
            let known = processors(&library).or_else(ask_neighbour)?;
            ensure!(known.iter().any(|known| known == processor), Unavailable, "hipRTC cannot compile for {processor}");
            // SAFETY: the library is hipRTC.
            unsafe { Rtc::new(&library, "hiprtc", "Code", format!("--offload-arch={architecture} -O3")) }.map(Self)
        })
    }

    /// Names the compiler and its options. hipRTC does not tell its release.
    pub fn name(&self) -> String {
        format!("hipRTC {}", self.0.options)
    }

    /// Compiles a complete source, and reports what each kernel needs.
    pub fn report(&self, source: &str) -> Result<CompilerReport> {
        self.0.report(source, "-Rpass-analysis=kernel-resource-usage", "Function Name: ", |part| {
            let after = |label: &str| part.split_once(label)?.1.split_whitespace().next()?.parse::<usize>().ok();
            Some(Resources {
                registers: after(" VGPRs:")? + after(" AGPRs:").unwrap_or(0),
                spill_bytes: 4 * after("VGPRs Spill:")?,
                stack_bytes: after("ScratchSize [bytes/lane]:")?,
                shared_bytes: after("LDS Size [bytes/block]:")?,
            })
        })
    }
}

/// Lists the processors that AMD's code object manager knows, if `library` is that or is linked to it.
fn processors(library: &Library) -> Result<Vec<String>> {
    // SAFETY: these are the types in amd_comgr.h. A name is a static string, such as `amdgcn-amd-amdhsa--gfx90a`.
    unsafe {
        let get_count: unsafe extern "C" fn(*mut usize) -> Status = library.function("amd_comgr_get_isa_count")?;
        let get_name: unsafe extern "C" fn(usize, *mut *const c_char) -> Status =
            library.function("amd_comgr_get_isa_name")?;
        let mut count = 0;
        ensure!(get_count(&mut count) == 0, Unavailable, "comgr lists no processors");
        let processor = |index| {
            let mut name = std::ptr::null();
            let name = (get_name(index, &mut name) == 0).then(|| CStr::from_ptr(name).to_string_lossy())?;
            Some(name.split_once("--")?.1.to_owned())
        };
        Ok((0..count).filter_map(processor).collect())
    }
}
