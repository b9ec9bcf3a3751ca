//! The cache on disk, with each vendor's real binaries.

use crate::*;
use std::{fs, path::PathBuf};
use tempfile::tempdir;

for_vendors! {
    cuda: Cuda, "needs a CUDA device or the stand-in";
    hip: Hip, "needs a HIP device or the stand-in";
    opencl: OpenCl, "needs an OpenCL device other than PoCL, which keeps its own cache, and Oclgrind";
    => [
        a_second_queue_compiles_nothing,
        damaged_entries_are_compiled_again,
        concurrent_writers_leave_one_whole_entry,
        an_unwritable_directory_is_no_error,
    ]
}

/// Runs a kernel on a new queue, and returns how many compilations that took.
fn compilations(vendor: Vendor, directory: &Path) -> Result<u64> {
    let queue = vendor.queue(Some(directory))?;
    assert_works(&queue)?;
    Ok(queue.counts().compilations)
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn a_second_queue_compiles_nothing(vendor: Vendor) -> Result<()> {
    let parent = tempdir().unwrap();
    let directory = parent.path().join("not/yet/made");
    assert_eq!([compilations(vendor, &directory)?, compilations(vendor, &directory)?], [1, 0]);
    Ok(())
}

fn damaged_entries_are_compiled_again(vendor: Vendor) -> Result<()> {
    let directory = tempdir().unwrap();
    compilations(vendor, directory.path())?;
    let [path] = &entries(directory.path())[..] else { panic!("expected one entry") };
    let whole = fs::read(path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 1] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() / 2], &[]] {
        fs::write(path, damaged).unwrap();
        assert_eq!(compilations(vendor, directory.path())?, 1);
    }
    assert_eq!(compilations(vendor, directory.path())?, 0);
    Ok(())
}

fn concurrent_writers_leave_one_whole_entry(vendor: Vendor) -> Result<()> {
    let directory = tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| compilations(vendor, directory.path()).unwrap());
        }
    });
    assert_eq!((entries(directory.path()).len(), compilations(vendor, directory.path())?), (1, 0));
    Ok(())
}

fn an_unwritable_directory_is_no_error(vendor: Vendor) -> Result<()> {
    // Nobody can make a directory under a file, not even the superuser.
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(compilations(vendor, &file.path().join("cache"))?, 1);
    Ok(())
}
