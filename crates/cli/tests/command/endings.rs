//! Closed pipes, interrupts, bad output paths and work that cannot fit all end cleanly.

use crate::{BINARY, Run, sumfact};
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Child, Command, Stdio};

fn interrupt(child: &Child) {
    assert!(Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap().success());
}

fn files(folder: &Path) -> Vec<fs::DirEntry> {
    folder.read_dir().unwrap().flatten().collect()
}

fn is_whole(path: &Path) -> bool {
    fs::read(path).unwrap().ends_with(b"</VTKFile>\n")
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let closed = || std::io::pipe().unwrap().1;
    for (line, status) in [("info meshes/plate-clockwise.msh", 0), ("--help", 0), ("info absent.msh", 1)] {
        assert_eq!(sumfact(line).stdout(closed()).stderr(closed()).status().unwrap().code(), Some(status), "{line}");
    }
    assert_eq!(Run::of(sumfact("info box:2 --json").stdout(closed())).stderr, "");
}

#[test]
fn an_interrupted_solve_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut solve = sumfact("solve meshes/plate-clockwise.msh --refine 5 --order 6 --diffusion 1 --source 1");
    solve.args(["--dirichlet", "0", "--preconditioner", "none", "--output"]).arg(folder.path().join("u.vtu"));
    let mut child = solve.stderr(Stdio::piped()).spawn().unwrap();
    // The notice about the clockwise cells shows that the work has begun.
    assert!(BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap().starts_with("note: "));
    interrupt(&child);
    assert_eq!((child.wait().unwrap().code(), files(folder.path()).len()), (Some(130), 0));
}

#[test]
fn an_interrupt_during_output_leaves_the_whole_file_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("u.vtu");
    let mut solve = sumfact("solve box:200x200 --order 3 --mass 1 --backend cpu --output");
    let mut child = solve.arg(&path).stdout(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        if files(folder.path()).iter().any(|file| file.metadata().is_ok_and(|file| file.len() > 0)) {
            interrupt(&child);
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 130)));
    assert!(is_whole(&path) && files(folder.path()).len() == 1);
}

#[test]
fn a_bad_output_path_is_found_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    let mesh = folder.path().join("empty.msh");
    fs::write(&mesh, "").unwrap();
    for name in ["absent/u.vtu", "", "new/", "empty.msh/u.vtu", "empty.msh", &"u".repeat(300)] {
        Run::of(sumfact("solve --mass 1").arg(&mesh).arg("--output").arg(folder.path().join(name)))
            .refused(1, "--output");
    }
    for line in ["solve --output", "apply --u x --export-matrix"] {
        let mut command = sumfact(line);
        Run::of(command.arg(folder.path().join("u.xdmf")).args(["--mass", "1"]).arg(&mesh)).refused(2, "`.xdmf`");
    }
    assert_eq!(files(folder.path()).len(), 1);
}

#[test]
fn an_unknown_backend_is_refused_where_no_device_is_needed() {
    for line in ["info box:2 --backend cdua", "devices --backend cdua"] {
        Run::of(&mut sumfact(line)).refused(2, "no backend `cdua`");
    }
}

#[test]
fn output_follows_a_link_and_keeps_the_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link.vtu", "café.vtu"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    Run::of(sumfact("solve box:2 --mass 1 --source x --json --output").arg(&link)).json(0);
    assert!(link.is_symlink() && is_whole(&file) && file.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
}

#[test]
fn output_goes_through_a_dangling_link_and_leaves_it() {
    let folder = tempfile::tempdir().unwrap();
    let [link, middle, astray] = ["link.vtu", "middle", "astray.vtu"].map(|name| folder.path().join(name));
    for (target, link) in [("middle", &link), ("new.vtu", &middle), ("absent/u.vtu", &astray)] {
        symlink(target, link).unwrap();
    }
    Run::of(sumfact("solve box:2 --mass 1 --source x --json --output").arg(&link)).json(0);
    Run::of(sumfact("solve box:2 --mass 1 --output").arg(&astray)).refused(1, "folder does not exist");
    assert!([link, middle, astray].iter().all(|link| link.is_symlink()) && is_whole(&folder.path().join("new.vtu")));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn output_never_replaces_the_file_behind_a_stream() {
    let folder = tempfile::tempdir().unwrap();
    let [log, link] = ["log", "link"].map(|name| folder.path().join(name));
    fs::write(&log, "earlier lines").unwrap();
    symlink("/dev/stdout", &link).unwrap();
    for path in ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", link.to_str().unwrap()] {
        for line in ["solve box:2 --mass 1 --output", "apply box:2 --mass 1 --u x --export-matrix"] {
            let appending = fs::OpenOptions::new().append(true).open(&log).unwrap();
            Run::of(sumfact(line).arg(path).stdout(appending)).refused(1, "already open");
            assert_eq!(fs::read_to_string(&log).unwrap(), "earlier lines");
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "memory limits are known only on Linux")]
fn work_that_cannot_fit_in_4_gb_is_refused() {
    for (line, words) in [
        ("box:100000x100000x100000", "cells"),
        ("box:2x2x2 --refine 30", "--refine"),
        ("box:52x52x52 --order 4 --assembly element", "GiB"),
        ("box:40x40x40 --space l2 --order 23 --quad 24", "numbering l2 of order 23"),
        ("box:60x60x60 --space l2 --order 23 --quad 24", "the limit is 2147483647"),
        ("box:40x40x40 --order 4 --components 256", "GiB"),
    ] {
        let script =
            format!("ulimit -v 4000000 && exec \"$0\" apply {line} --diffusion 1 --u x --backend cpu --threads 2");
        Run::of(Command::new("sh").args(["-c", &script, BINARY])).refused(1, words);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a limit on the address space")]
fn a_factorization_that_does_not_fit_is_refused_before_it_starts() {
    let limited = |flags: &str| {
        let line = "solve box:300x300 --diffusion 1 --mass -1e4 --components 2 --source 1,1 --dirichlet 0";
        let script =
            format!("ulimit -v 700000 && RAYON_NUM_THREADS=1 exec \"$0\" {line} --backend cpu --threads 1 {flags}");
        Run::of(Command::new("sh").args(["-c", &script, BINARY]))
    };
    limited("--preconditioner direct").refused(1, "the factorization needs about");
    let run = limited("--max-iterations 100");
    assert!(run.status == Some(1) && run.stderr.contains("could take over, since the factorization needs"), "{run:#?}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a limit on the address space")]
fn memory_that_runs_out_part_way_is_an_error_and_no_abort() {
    let line = "solve box:16x16x16 --order 2 --diffusion 1+x --dirichlet 0 --source 1 --tolerance 0.1 --backend cpu";
    let mut refusals = 0;
    // The limit rises until the solve fits. The lowest ones do not even let the program load.
    let fits = (8..400).step_by(2).any(|megabytes| {
        let script = format!("ulimit -v {megabytes}000 && \"$0\" -V || exit 99; exec \"$0\" {line} --threads 1");
        let run = Run::of(Command::new("sh").args(["-c", &script, BINARY]));
        assert!(
            matches!(run.status, Some(0 | 99)) || run.status == Some(1) && run.stderr.contains("memory"),
            "{run:#?}"
        );
        refusals += usize::from(run.status == Some(1));
        run.status == Some(0)
    });
    assert!(fits && refusals > 0);
}
