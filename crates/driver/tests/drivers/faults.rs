//! Failures and incomplete installations, which the stand-in provides.

use crate::*;
use std::{env, fs, os::unix::fs::symlink, path::PathBuf, process::Command};
use sumfact_core::ErrorKind::*;

for_vendors! {
    cuda: Cuda, "needs the stand-in";
    hip: Hip, "needs the stand-in";
    => [
        no_gpu_is_unavailable,
        a_full_device_is_a_memory_error,
        dropping_a_buffer_frees_it,
        a_failed_compilation_is_reported,
        a_failed_launch_names_the_kernel,
        a_launch_that_was_held_back_still_fails,
        a_graph_that_cannot_be_made_is_done_without,
        a_fault_in_a_kernel_reaches_the_next_wait,
        a_kernel_tells_its_own_thread_limit,
        a_missing_barrier_gives_wrong_values,
        a_missing_compiler_names_what_to_install,
        a_library_without_the_functions_is_unavailable,
        a_gpu_newer_than_its_compiler_does_not_crash,
        the_cache_is_keyed_on_source_device_and_compiler,
        the_compiler_is_found_under_a_prefix,
    ]
}

/// The variable that tells a process that it was started by [`with_env`].
const CHILD: &str = "SUMFACT_TEST_CHILD";

/// Runs the current test again in a process with these variables, where it runs `test`.
pub fn with_env(variables: &[(&str, &str)], test: impl FnOnce() -> Result<()>) -> Result<()> {
    if env::var_os(CHILD).is_some() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    let output =
        command.args([&name, "--exact", "--include-ignored"]).env(CHILD, "1").envs(variables.to_vec()).output();
    let output = output.unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains("1 passed"), "{}\n{text}", output.status);
    Ok(())
}

fn stand_in() -> PathBuf {
    let mut folders = LibrarySearch::from_env().folders.into_iter().map(|folder| folder.join("libstand-in.so"));
    folders.find(|path| path.exists()).expect("the stand-in is not in SUMFACT_LIBRARY_PATH")
}

/// Runs `test` in a process that sees only these of the stand-in's libraries, each a path under one prefix.
fn with_libraries(paths: &[&str], test: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if let (Some(_), Some(prefix)) = (env::var_os(CHILD), env::var_os("SUMFACT_TEST_PREFIX")) {
        return test(Path::new(&prefix));
    }
    let prefix = tempfile::tempdir().unwrap();
    for path in paths.iter().map(|path| prefix.path().join(path)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(stand_in(), path).unwrap();
    }
    let prefix = prefix.path().to_str().unwrap();
    with_env(&[("LD_LIBRARY_PATH", prefix), ("SUMFACT_TEST_PREFIX", prefix)], || unreachable!())
}

fn open(vendor: Vendor, search: &LibrarySearch) -> Result<Box<dyn Driver>> {
    if vendor == Vendor::Cuda { sumfact_cuda::open(search, 0) } else { sumfact_hip::open(search, 0) }
}

fn no_gpu_is_unavailable(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "start")], || {
        assert_fails(vendor.devices(), Unavailable, " GPU");
        Ok(())
    })
}

fn a_full_device_is_a_memory_error(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "memory:1")], || {
        let queue = vendor.queue(None)?;
        let first = put(&queue, &[7_u8])?;
        assert_fails(queue.allocate(64), Memory, "64 bytes: out of memory; use fewer cells");
        assert_eq!((get::<u8>(&queue, &first)?, queue.counts().allocated_bytes), (vec![7], 1));
        Ok(())
    })
}

fn dropping_a_buffer_frees_it(vendor: Vendor) -> Result<()> {
    with_env(&[], || {
        let (queue, other) = (vendor.queue(None)?, vendor.queue(None)?);
        let most = queue.limits().memory as usize / 4 * 3;
        let buffer = queue.allocate(most)?;
        assert_fails(queue.allocate(most), Memory, "has room for");
        assert_fails(other.allocate(most), Memory, "out of memory");
        drop(buffer);
        queue.allocate(most).map(drop)
    })
}

fn a_failed_compilation_is_reported(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "compile")], || {
        assert_fails(assert_works(&vendor.queue(None)?), Device, "told to fail");
        Ok(())
    })
}

fn a_launch_that_was_held_back_still_fails(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "launch:7")], || {
        let queue = vendor.queue(None)?;
        let sum = put(&queue, &[0_f32])?;
        queue.as_graph(|| graphs::five(&queue, &sum, 1))?;
        // The first fails as a graph, and the second in the wait that sends it on.
        assert_fails(queue.as_graph(|| graphs::five(&queue, &sum, 1)), Device, "cannot launch");
        assert_fails(
            queue.as_graph(|| graphs::five(&queue, &sum, 2).and(queue.synchronize())),
            Device,
            "cannot launch",
        );
        Ok(())
    })
}

fn a_graph_that_cannot_be_made_is_done_without(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "graph")], || {
        let queue = vendor.queue(None)?;
        let sum = put(&queue, &[0_f32])?;
        (0..3).try_for_each(|_| queue.as_graph(|| graphs::five(&queue, &sum, 1)))?;
        assert_eq!((get::<f32>(&queue, &sum)?, queue.counts().kernels - queue.counts().launches), (vec![120.0], 0));
        Ok(())
    })
}

fn a_failed_launch_names_the_kernel(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "launch")], || {
        assert_fails(assert_works(&vendor.queue(None)?), Device, "kernel tally: cannot launch: too many resources");
        Ok(())
    })
}

fn a_fault_in_a_kernel_reaches_the_next_wait(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "kernel")], || {
        let queue = vendor.queue(None)?;
        let (sum, spare) = (put(&queue, &[0_f32])?, queue.allocate(1 << 30)?);
        tally(&queue, &sum, [1; 3], 1)?;
        // Freeing waits too, and has no way to report.
        drop(spare);
        assert_fails(queue.synchronize(), Device, "launch failure");
        assert_fails(get::<f32>(&queue, &sum), Device, "launch failure");
        Ok(())
    })
}

fn a_kernel_tells_its_own_thread_limit(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_THREADS", "4")], || {
        let queue = vendor.queue(None)?;
        assert_eq!(kernel(&queue, "tally", false)?.threads_per_block(), 4);
        assert_fails(assert_works(&queue), Limit, "4 in all");
        Ok(())
    })
}

fn reverse_without_barrier(vendor: Vendor) -> Result<Vec<f32>> {
    let queue = vendor.queue(None)?;
    let reverse = queue.kernel(&queue.profile().source(&KERNELS.replace("BARRIER();", ""), false), "reverse")?;
    let (x, y) = (put(&queue, &[1_f32; 24])?, queue.allocate(96)?);
    // SAFETY: the block and the arguments match the kernel, and each buffer has a value for each thread.
    unsafe {
        queue.launch(&reverse, [1; 3], [4, 3, 2], &[Arg::Buffer(&x), Arg::Buffer(&y), Arg::F32(1.0), Arg::U64(0)])
    }?;
    get(&queue, &y)
}

fn a_missing_barrier_gives_wrong_values(vendor: Vendor) -> Result<()> {
    assert!(reverse_without_barrier(vendor)?[0].is_nan());
    Ok(())
}

/// Runs `mistake` with a log of its own, and checks that Oclgrind reports it in these words.
fn assert_oclgrind_reports(words: &str, mistake: impl FnOnce() -> Result<()>) -> Result<()> {
    let log = tempfile::NamedTempFile::new().unwrap();
    with_env(&[("OCLGRIND_LOG", log.path().to_str().unwrap())], mistake)?;
    assert!(env::var_os(CHILD).is_some() || fs::read_to_string(log).unwrap().contains(words));
    Ok(())
}

#[test]
#[ignore = "needs Oclgrind"]
fn oclgrind_reports_a_missing_barrier() -> Result<()> {
    assert_oclgrind_reports("data race at local memory", || reverse_without_barrier(Vendor::OpenCl).map(drop))
}

#[test]
#[ignore = "needs Oclgrind"]
fn oclgrind_reports_an_unwritten_buffer_in_the_place_of_a_written_one() -> Result<()> {
    assert_oclgrind_reports("Uninitialized value", || {
        let queue = Vendor::OpenCl.queue(None)?;
        let (reverse, y) = (kernel(&queue, "reverse", false)?, queue.allocate(96)?);
        drop(put(&queue, &[1_f32; 24])?);
        let args = [Arg::Buffer(&queue.allocate(96)?), Arg::Buffer(&y), Arg::F32(1.0), Arg::U64(0)];
        // SAFETY: the block and the arguments match the kernel, and each buffer has a value for each thread.
        unsafe { queue.launch(&reverse, [1; 3], [4, 3, 2], &args) }
    })
}

fn a_missing_compiler_names_what_to_install(vendor: Vendor) -> Result<()> {
    // The compilers that are there are too new for the stand-in's CUDA 12 and ROCm 6.
    with_libraries(&["libcuda.so", "libamdhip64.so.6", "libnvrtc.so.13", "libhiprtc.so.7"], |_| {
        let remedy = if vendor == Vendor::Cuda { "pip install nvidia-cuda-nvrtc-cu12" } else { "install a ROCm" };
        assert_fails(open(vendor, &LibrarySearch::default()), Unavailable, remedy);
        Ok(())
    })
}

fn a_library_without_the_functions_is_unavailable(vendor: Vendor) -> Result<()> {
    with_libraries(&[], |prefix| {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let libc = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
        let (name, words) = match vendor {
            Vendor::Cuda => ("libcuda.so", "is missing; install the NVIDIA driver"),
            _ => ("libamdhip64.so.6", "hipInit is missing; install ROCm"),
        };
        symlink(libc, prefix.join(name)).unwrap();
        assert_fails(open(vendor, &LibrarySearch::default()), Unavailable, words);
        Ok(())
    })
}

fn a_gpu_newer_than_its_compiler_does_not_crash(vendor: Vendor) -> Result<()> {
    with_env(&[("STAND_IN_SM", "999"), ("STAND_IN_GFX", "gfx999")], || {
        if vendor == Vendor::Hip {
            assert_fails(vendor.queue(None), Unavailable, "cannot compile for gfx999");
            return Ok(());
        }
        let queue = vendor.queue(None)?;
        assert!(queue.identity().compiler.ends_with("-arch=compute_90"));
        assert_works(&queue)
    })
}

fn the_cache_is_keyed_on_source_device_and_compiler(vendor: Vendor) -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let compilations = |vendor: Vendor, index, f64| {
        let queue = Queue::new(vendor.driver(index)?, Some(directory.path().into()));
        kernel(&queue, "tally", f64).map(|_| queue.counts().compilations)
    };
    with_env(&[], || {
        let runs = [(0, false), (0, true), (1, false), (0, false)].map(|(index, f64)| compilations(vendor, index, f64));
        assert_eq!(runs.map(Result::unwrap), [1, 1, 1, 0]);
        // SAFETY: this process runs only this test.
        unsafe {
            env::set_var("STAND_IN_SM", "90");
            env::set_var("STAND_IN_GFX", "gfx942");
        }
        assert_eq!(compilations(vendor, 0, false)?, 1);
        Ok(())
    })
}

fn the_compiler_is_found_under_a_prefix(vendor: Vendor) -> Result<()> {
    let cuda = [
        "toolkit/lib64/libnvrtc.so.12",
        "conda/lib/libnvrtc.so.12",
        "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "target/nvidia/cu13/lib/libnvrtc.so.12",
        "libcuda.so",
    ];
    let hip = [
        "rocm/lib/libamdhip64.so.6",
        "rocm/lib/libhiprtc.so.6",
        "site/_rocm_sdk_core/lib/libamdhip64.so.6",
        "site/_rocm_sdk_core/lib/libhiprtc.so.6",
    ];
    let (paths, prefixes): (&[_], &[_]) = match vendor {
        Vendor::Cuda => (&cuda, &["toolkit", "conda", "venv", "target"]),
        _ => (&hip, &["rocm", "site"]),
    };
    with_libraries(paths, |root| {
        let search = |prefix| LibrarySearch {
            prefixes: vec![root.join("empty"), root.join(prefix)],
            ..LibrarySearch::default()
        };
        assert_fails(open(vendor, &search("other")), Unavailable, "was not found; install");
        prefixes.iter().try_for_each(|prefix| open(vendor, &search(prefix)).map(drop))
    })
}

#[test]
#[ignore = "needs the stand-in"]
fn stand_in_hip_keeps_no_error_of_ours_and_loses_none_of_the_programs() -> Result<()> {
    with_env(&[("STAND_IN_FAULT", "memory")], || {
        let (queue, host) = (Vendor::Hip.queue(None)?, [0_u8; 8]);
        let last_error = stand_in_function::<extern "C" fn() -> i32>("hipGetLastError");
        // SAFETY: the pointer and the stream are refused.
        unsafe {
            let borrowed =
                queue.borrow(sumfact_driver::ForeignMemory::Pointer(host.as_ptr().cast_mut().cast()), 8, false);
            assert_fails(borrowed, Argument, "not device memory");
            assert_fails(sumfact_hip::adopt(&LibrarySearch::from_env(), 77 as _), Argument, "not a HIP stream");
        }
        assert_fails(queue.allocate(8), Memory, "out of memory");
        assert_eq!(last_error(), 0);
        let status = stand_in_function::<extern "C" fn(usize) -> i32>("hipFree")(8);
        queue.synchronize()?;
        assert!(status != 0 && last_error() == status);
        Ok(())
    })
}

/// Returns a function of the stand-in, whose type is `F`.
pub fn stand_in_function<F: Copy>(name: &str) -> F {
    // SAFETY: the tests name functions with their types, and the library is never unloaded.
    unsafe { *libloading::Library::new(stand_in()).unwrap().get::<F>(name).unwrap() }
}

#[test]
#[ignore = "needs the stand-in and an OpenCL device"]
fn stand_in_intel_gpu_offers_its_largest_buffer() -> Result<()> {
    let library = stand_in().with_file_name("libintel-gpu.so");
    with_env(&[("OPENCL_DYLIB_PATH", library.to_str().unwrap())], || {
        let queue = Vendor::OpenCl.queue(None)?;
        assert_eq!((queue.identity().is_gpu, queue.limits().largest_allocation), (true, 48 << 30));
        assert_works(&queue)
    })
}

#[test]
fn without_an_opencl_platform_the_error_names_what_to_install() -> Result<()> {
    let nothing = tempfile::tempdir().unwrap();
    let nothing = nothing.path().to_str().unwrap();
    with_env(&[("OCL_ICD_VENDORS", nothing), ("OCL_ICD_FILENAMES", ""), ("OPENCL_DYLIB_PATH", "")], || {
        assert_fails(Vendor::OpenCl.devices(), Unavailable, "intel-opencl-icd");
        Ok(())
    })
}
