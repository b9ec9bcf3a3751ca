//! The command under `mpirun`.

use crate::{BINARY, Run, TESTS, reference, sumfact};
use std::process::{Command, Stdio};

/// Runs a command on some ranks, after a line of shell in which `$RANK` is each one's rank.
fn launched(ranks: usize, prelude: &str, command: &Command) -> Command {
    let mut launcher = Command::new(format!("{TESTS}/mpi/launch"));
    let script = format!("RANK=$OMPI_COMM_WORLD_RANK; {prelude}\nexec \"$0\" \"$@\"");
    launcher.args([&ranks.to_string(), "--timeout", "60", "sh", "-c", &script, BINARY]).args(command.get_args());
    launcher.current_dir(TESTS).stdin(Stdio::null());
    launcher
}

/// Asserts that all three ranks end, with one message that holds `words`.
#[track_caller]
fn refused(prelude: &str, line: &str, status: i32, words: &str) {
    let run = Run::of(&mut launched(3, prelude, &sumfact(line)));
    run.refused(status, words);
    assert_eq!(run.stderr.matches("error: ").count(), 1, "{run:#?}");
}

#[test]
fn copies_that_mpi_does_not_join_never_write_one_file() {
    let folder = tempfile::tempdir().unwrap();
    let solve = |variables: &[(&str, &str)], flags: &str| {
        let mut command = sumfact(&format!("solve box:2 --backend cpu --mass 1 --json {flags} --output"));
        // Open MPI then needs no daemon for a process that no launcher of its own has started.
        command.env("OMPI_MCA_ess_singleton_isolated", "1").env("OMPI_MCA_btl", "self").env("OMPI_MCA_pml", "ob1");
        Run::of(command.arg(folder.path().join("u.vtu")).envs(variables.iter().copied()))
    };
    solve(&[("PALS_RANKID", "2")], "").refused(1, "PALS_RANKID=2");
    solve(&[("SLURM_PROCID", "1")], "").refused(1, "--alone");
    solve(&[("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "4")], "").refused(1, "several processes");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    // A batch script, a step of one task, and a task that is meant to be on its own.
    solve(&[("SLURM_PROCID", "0"), ("SLURM_JOB_ID", "7"), ("SLURM_NTASKS", "4")], "").json(0);
    solve(&[("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "1")], "").json(0);
    solve(&[("SLURM_PROCID", "3")], "--alone").json(0);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs Open MPI and the feature `mpi`; .ci/mpi runs it")]
fn a_sample_of_the_reference_agrees_on_one_two_and_four_ranks() {
    // Compiling kernels is dear, so OpenCL gets few cases, and the same ones for which one rank has filled its cache.
    let is_opencl = std::env::var("SUMFACT_BACKEND").is_ok_and(|name| name.starts_with("opencl"));
    for ranks in [1, 2, 4] {
        let (first, step) = if is_opencl { (37, 14) } else { (ranks, 7) };
        let cases = reference::cases().into_iter().skip(first).step_by(step);
        let faults: Vec<_> = cases.flat_map(|case| case.faults(&[], |command| launched(ranks, "", &command))).collect();
        assert!(faults.is_empty(), "on {ranks} ranks: {}", faults.join("\n"));
    }
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs Open MPI and the feature `mpi`; .ci/mpi runs it")]
fn a_failure_on_any_rank_ends_all_with_one_message() {
    let solve = "solve box:300x3 --backend cpu --dirichlet 0";
    refused("", &format!("{solve} --diffusion 'sqrt(0.99-x)'"), 1, "--diffusion: the diffusion coefficient is NaN");
    refused("", &format!("{solve} --diffusion 1 --source 'sqrt(0.99-x)'"), 1, "the source is NaN");
    refused("", &format!("{solve} --diffusion 1 --exact 'sqrt(0.99-x)'"), 1, "the exact solution is NaN");
    refused("", &format!("{solve} --diffusion steel=1"), 2, "no region `steel`");
    refused("", &format!("{solve} --diffusion 'x<0.9'"), 2, "have no equation");
    refused("", "solve box:300x3 --backend cpu --mass 1 --dirichlet xmax=0 --neumann xmax=1", 2, "no effect");
    refused("", &format!("{solve} --no-such-flag"), 2, "--no-such-flag");
    refused("[ $RANK = 1 ] && cd /", "info meshes/quads.mesh", 1, "quads.mesh");
    refused("[ $RANK = 2 ] && export SUMFACT_BACKEND=cpu:7", "apply box:9 --mass 1 --u x", 1, "no device cpu:7");
    let large = "apply box:40x40x40 --backend cpu --threads 1 --order 4 --assembly element --diffusion 1 --u x";
    refused("ulimit -v 1000000", large, 1, "element assembly needs");
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs Open MPI and the feature `mpi`; .ci/mpi runs it")]
fn multigrid_that_does_not_fit_on_one_rank_gives_way_to_jacobi_on_all() {
    let command =
        sumfact("solve box:100x100x100 --backend cpu --threads 1 --order 1 --diffusion 1 --dirichlet 0 --json");
    let run = Run::of(&mut launched(2, "[ $RANK = 1 ] && ulimit -v 1200000", &command));
    assert_eq!(run.json(0)["preconditioner"], "jacobi");
    assert!(run.stderr.contains("on rank 1, the assembled matrix needs"), "{run:#?}");
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs Open MPI and the feature `mpi`; .ci/mpi runs it")]
fn a_refinement_that_is_too_fine_is_described_as_asked() {
    refused("", "info box:2x2x2 --refine 12", 1, "a rank's part of the mesh refined 12 times");
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs Open MPI and the feature `mpi`; .ci/mpi runs it")]
fn a_piece_that_cannot_be_written_leaves_no_other() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("u_1.vtu")).unwrap();
    let line = format!("solve box:9 --backend cpu --mass 1 --output '{}/u.vtu'", folder.path().display());
    refused("", &line, 1, "u_1.vtu");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs Open MPI and the feature `mpi`; .ci/mpi runs it")]
fn an_interrupt_of_one_rank_ends_all() {
    let command = sumfact("apply box:16x16x16 --backend cpu --order 4 --diffusion 1 --u x --repeat 10000000");
    let run = Run::of(&mut launched(2, "[ $RANK = 1 ] && { (sleep 2; kill -INT $$) & }", &command));
    assert!(run.status == Some(130) && run.stdout.is_empty(), "{run:#?}");
}
