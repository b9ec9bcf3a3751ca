//! Compiles OpenCL C to SPIR-V with Intel's offline compiler.

use std::fs;
use std::process::{Command, Output};
use sumfact_core::{Result, error};
use sumfact_driver::compile_error;

fn run(command: &mut Command) -> Result<Output> {
    let missing = |cause| error!(Unavailable, "cannot run ocloc: {cause}; install it (`apt install intel-ocloc`)");
    command.output().map_err(missing)
}

/// Checks that the compiler is installed.
pub(super) fn ensure_compiler() -> Result<()> {
    run(Command::new("ocloc").arg("--help")).map(drop)
}

pub(super) fn compile(source: &str, options: &str) -> Result<Vec<u8>> {
    let unwritable = |cause| error!(Io, "cannot write a kernel's source: {cause}; set TMPDIR to a writable folder");
    let folder = tempfile::tempdir().map_err(unwritable)?;
    fs::write(folder.path().join("kernel.cl"), source).map_err(unwritable)?;
    // SPIR-V is the same for all devices. The one that is named only has to offer `f64`.
    let arguments = "compile -q -file kernel.cl -output kernel -output_no_suffix -spv_only -device pvc -options";
    let output = run(Command::new("ocloc").args(arguments.split(' ')).arg(options).current_dir(&folder))?;
    let spirv = fs::read(folder.path().join("kernel.spv")).ok().filter(|_| output.status.success());
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    spirv.ok_or_else(|| compile_error(format_args!("ocloc ended with {}", output.status), &log))
}
