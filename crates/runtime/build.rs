//! With the feature `mpi`, compiles the calls of PETSc against the system's headers, and links it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "mpi")]
    if let Err(cause) = link_petsc() {
        println!(
            "cargo::error=the feature `mpi` needs PETSc 3.18 or newer, with hypre and for real numbers in double \
             precision. On Debian or Ubuntu, install libpetsc-real-dev and pkg-config; elsewhere, add the folder of \
             PETSc.pc to PKG_CONFIG_PATH"
        );
        cause.to_string().lines().filter(|line| !line.is_empty()).for_each(|line| println!("cargo::warning={line}"));
    }
}

#[cfg(feature = "mpi")]
fn link_petsc() -> Result<(), Box<dyn std::error::Error>> {
    const SOURCE: &str = "src/ranks/mpi/petsc.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    let petsc = pkg_config::Config::new().atleast_version("3.18").probe("PETSc")?;
    // PETSc's headers include those of MPI, which is found as the `mpi` crate finds it.
    let mpi = build_probe_mpi::probe().map_err(|_| "MPI was not found")?;
    let mut build = cc::Build::new();
    if let Some(wrapper) = mpi.mpicc {
        build.compiler(wrapper);
    }
    Ok(build.file(SOURCE).includes(petsc.include_paths).includes(mpi.include_paths).try_compile("sumfact_petsc")?)
}
