//! Finds NVRTC and compiles with it.
#![allow(unsafe_code)]

use std::ffi::c_int;
use sumfact_core::{Result, bail, ensure};
use sumfact_driver::native::{CompilerReport, Resources, Rtc, Status};
use sumfact_driver::{Library, LibrarySearch};

/// NVRTC, set to one architecture. It needs no device.
pub struct Compiler {
    pub(crate) rtc: Rtc,
    version: [c_int; 2],
}

impl Compiler {
    /// Finds an NVRTC that generates machine code for `architecture`, such as `sm_90`.
    ///
    /// # Errors
    /// `Unavailable`, naming what to install.
    pub fn new(search: &LibrarySearch, architecture: &str) -> Result<Self> {
        let Some(Ok(capability)) = architecture.strip_prefix("sm_").map(str::parse) else {
            bail!(Argument, "`{architecture}` is no CUDA architecture; name one such as sm_90")
        };
        Self::find(search, 13, capability, false)
    }

    /// Finds an NVRTC for a GPU of that compute capability (90 for 9.0), under a driver for CUDA `major`.
    pub(crate) fn for_device(search: &LibrarySearch, major: c_int, capability: c_int) -> Result<Self> {
        // A GPU newer than every NVRTC still runs PTX for an older one, which the driver translates.
        Self::find(search, major, capability, false).or_else(|_| Self::find(search, major, capability, true))
    }

    fn find(search: &LibrarySearch, major: c_int, capability: c_int, ptx: bool) -> Result<Self> {
        // NVRTC 13 needs a driver for CUDA 13, and has dropped the GPUs before Turing.
        let (names, wheel): (&[_], _) = match major >= 13 && capability >= 75 {
            true => (&["libnvrtc.so.13", "libnvrtc.so.12"], "nvidia-cuda-nvrtc"),
            false => (&["libnvrtc.so.12"], "nvidia-cuda-nvrtc-cu12"),
        };
        search.open(names, &format!("install NVRTC (`pip install {wheel}` or the CUDA toolkit)"), |library| {
            let (version, known) = query(&library)?;
            let usable = known.into_iter().filter(|&known| known == capability || ptx && known < capability);
            let Some(target) = usable.max() else {
                bail!(Unavailable, "NVRTC {}.{} cannot compile for sm_{capability}", version[0], version[1])
            };
            // NVRTC opens its built-in functions by name, and the wheel of 13.0 does not say where they are. They are
            // found if they are open already. A release that needs no help, or has them inside, does not mind.
            let builtins = format!("libnvrtc-builtins.so.{}.{}", version[0], version[1]);
            let _ = library.neighbours().open(&[&builtins], "", Ok);
            let (output, kind) = if ptx { ("PTX", "compute") } else { ("CUBIN", "sm") };
            // SAFETY: the library is NVRTC.
            let rtc = unsafe { Rtc::new(&library, "nvrtc", output, format!("-arch={kind}_{target}")) }?;
            Ok(Self { rtc, version })
        })
    }

    /// Names the compiler, its version and its options.
    pub fn name(&self) -> String {
        format!("NVRTC {}.{} {}", self.version[0], self.version[1], self.rtc.options)
    }

    /// Compiles a complete source, and reports what each kernel needs.
    pub fn report(&self, source: &str) -> Result<CompilerReport> {
        self.rtc.report(source, "--ptxas-options=-v", "Compiling entry function '", |part| {
            let before = |unit: &str| part.split_once(unit)?.0.split_whitespace().next_back()?.parse().ok();
            Some(Resources {
                registers: before("registers")?,
                spill_bytes: before("bytes spill stores")?,
                stack_bytes: before("bytes stack frame")?,
                shared_bytes: before("bytes smem").unwrap_or(0),
            })
        })
    }
}

/// Returns NVRTC's version, and the compute capabilities that it knows.
fn query(library: &Library) -> Result<([c_int; 2], Vec<c_int>)> {
    type GetInt = unsafe extern "C" fn(*mut c_int) -> Status;
    let (mut major, mut minor, mut count) = (0, 0, 0);
    // SAFETY: these are the types in nvrtc.h, and the list gets the room that NVRTC asks for.
    unsafe {
        let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status = library.function("nvrtcVersion")?;
        let (get_count, get_list): (GetInt, GetInt) =
            (library.function("nvrtcGetNumSupportedArchs")?, library.function("nvrtcGetSupportedArchs")?);
        let answers = version(&mut major, &mut minor) == 0 && get_count(&mut count) == 0;
        ensure!(answers, Unavailable, "NVRTC does not answer");
        let mut known = vec![0; count.max(0) as usize];
        ensure!(get_list(known.as_mut_ptr()) == 0, Unavailable, "NVRTC lists no architectures");
        Ok(([major, minor], known))
    }
}
