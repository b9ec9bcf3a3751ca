//! The vendors' compilers accept every kernel of a program. The stand-in collects them in `STAND_IN_SOURCES`.

use sumfact::Result;
use sumfact_driver::LibrarySearch;
use sumfact_driver::native::CompilerReport;

fn compile_all(report: impl Fn(&str) -> Result<CompilerReport>) -> Result<()> {
    let folder = std::env::var_os("STAND_IN_SOURCES").expect("STAND_IN_SOURCES names the folder of the sources");
    let mut specialized = 0;
    for path in std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()) {
        let compiled =
            report(&std::fs::read_to_string(&path).unwrap()).map_err(|error| error.context(path.display()))?;
        specialized += usize::from(compiled.kernels.contains_key("specialized"));
    }
    assert!(specialized > 0, "no operator's kernel was collected");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC, and the sources of a run on the CUDA stand-in"]
fn nvrtc_compiles_the_collected_kernels() -> Result<()> {
    let compiler = sumfact_cuda::Compiler::new(&LibrarySearch::from_env(), "sm_80")?;
    compile_all(|source| compiler.report(source))
}

#[test]
#[ignore = "needs hipRTC, and the sources of a run on the HIP stand-in"]
fn hiprtc_compiles_the_collected_kernels() -> Result<()> {
    let compiler = sumfact_hip::Compiler::new(&LibrarySearch::from_env(), "gfx90a")?;
    compile_all(|source| compiler.report(source))
}
