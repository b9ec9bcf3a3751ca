//! What `auto` takes and says on machines that the stand-in plays.

use crate::{Run, sumfact};
use serde_json::Value;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

const CUDA: [&str; 2] = ["libcuda.so.1", "libnvrtc.so.12"];
const HIP: [&str; 2] = ["libamdhip64.so.6", "libhiprtc.so.6"];

fn stand_in(file: &str) -> PathBuf {
    let folders = std::env::var_os("SUMFACT_LIBRARY_PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(file)).find(|path| path.exists());
    found.expect("the stand-in is not in SUMFACT_LIBRARY_PATH")
}

/// A machine with nothing but what a test installs.
struct Machine {
    root: tempfile::TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Machine {
    fn with(libraries: &[&str]) -> Self {
        let machine = Self { root: tempfile::tempdir().unwrap(), variables: Vec::new() };
        libraries.iter().fold(machine, |machine, name| machine.link(name, &format!("lib/{name}")))
    }

    fn path(&self, path: &str) -> PathBuf {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn link(self, library: &str, path: &str) -> Self {
        symlink(stand_in(library), self.path(path)).unwrap();
        self
    }

    fn set(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    fn card(self, address: &str, vendor: &str) -> Self {
        for (name, text) in [("vendor", vendor), ("class", "0x030200")] {
            fs::write(self.path(&format!("sys/bus/pci/devices/{address}/{name}")), format!("{text}\n")).unwrap();
        }
        self
    }

    fn node(self, path: &str, mode: u32) -> Self {
        fs::File::create(self.path(path)).unwrap().set_permissions(Permissions::from_mode(mode)).unwrap();
        self
    }

    fn run(&self, line: &str) -> Run {
        let (mut command, root) = (sumfact(line), self.root.path());
        command.env_clear().env("STAND_IN_ROOT", root).env("LD_PRELOAD", stand_in("libfiles.so"));
        command.env("LD_LIBRARY_PATH", root.join("lib")).env("CUDA_HOME", root.join("cuda"));
        Run::of(command.env("OCL_ICD_VENDORS", self.path("vendors/")).envs(self.variables.clone()))
    }

    fn devices(&self, threads: usize) -> Value {
        self.run(&format!("devices --json --threads {threads}")).json(0)
    }

    fn auto(&self, threads: usize) -> String {
        let auto = &self.devices(threads)["auto"];
        format!("{}:{}", auto["backend"].as_str().unwrap(), auto["index"])
    }

    /// Returns what a run that ends up on the CPU says on standard error.
    fn notices(&self) -> String {
        let run = self.run("apply box:2 --mass 1 --u x --json");
        assert_eq!(run.json(0)["backend"], "cpu");
        run.stderr
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn a_gpu_that_cannot_be_used_gives_a_notice_with_the_remedy() {
    let hidden = |libraries: &[&str], vendor| {
        Machine::with(libraries).set("STAND_IN_FAULT", "start").card("0000:41:00.0", vendor)
    };
    for (machine, words) in [
        (Machine::with(&CUDA[..1]), "`pip install nvidia-cuda-nvrtc-cu12`"),
        (Machine::with(&CUDA[..1]).set("STAND_IN_CUDA", "13000"), "`pip install nvidia-cuda-nvrtc`"),
        (Machine::with(&CUDA).set("STAND_IN_CUDA", "11080"), "CUDA 11.8, but 12 is needed; install the NVIDIA driver"),
        (Machine::with(&CUDA).set("STAND_IN_START", "803"), "restart the machine"),
        (Machine::with(&HIP[..1]), "install a ROCm"),
        (hidden(&CUDA, "0x10de").node("dev/nvidiactl", 0o400), "no permission to open /dev/nvidiactl; run `sudo"),
        (hidden(&HIP, "0x1002").node("dev/kfd", 0o400), "usermod -aG render"),
        (hidden(&[], "0x1002").node("dev/kfd", 0o600), "install ROCm"),
        (hidden(&[], "0x10de"), "--gpus all"),
        (hidden(&[], "0x8086").node("dev/dri/renderD128", 0o600), "intel-opencl-icd"),
    ] {
        let notices = machine.notices();
        assert!(notices.starts_with("note: running on cpu") && notices.contains(words), "{words}: {notices}");
        assert_eq!(notices.lines().count(), 1, "{notices}");
        assert_eq!(machine.run("apply box:2 --mass 1 --u x --backend cpu").stderr, "");
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn a_machine_with_no_gpu_worth_having_gives_no_notice() {
    for machine in [
        Machine::with(&[CUDA, HIP].concat()).set("STAND_IN_FAULT", "start"),
        Machine::with(&[]).link("stubs/libcuda.so", "lib/libcuda.so"),
        Machine::with(&[]).card("0000:00:02.0", "0x8086").node("dev/dri/renderD128", 0o600),
    ] {
        assert_eq!(machine.notices(), "");
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn an_unsupported_gpu_hides_no_other() {
    for (machine, backend, words) in [
        (Machine::with(&CUDA).set("STAND_IN_SM", "35,80"), "cuda", "Stand-in 0 is sm_35"),
        (Machine::with(&HIP).set("STAND_IN_GFX", "gfx803,gfx90a"), "hip", "cannot compile for gfx803"),
    ] {
        let skipped = &machine.devices(1)["skipped"];
        assert!(skipped[0]["index"] == 0 && skipped[0]["reason"].as_str().unwrap().contains(words), "{skipped}");
        assert_eq!(machine.auto(1), format!("{backend}:1"));
        let machine = machine.set("PATH", &std::env::var("PATH").unwrap());
        let run = machine.run(&format!("check --only 'mass l2 2D, order 0' --backend {backend}"));
        assert!(run.status == Some(0) && run.stdout.contains(&format!("checked {backend}:1")), "{run:?}");
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn a_toolkits_stub_is_passed_over() {
    let stubbed = |libraries| Machine::with(libraries).link("stubs/libcuda.so", "lib/libcuda.so");
    assert_eq!(stubbed(&CUDA).auto(1), "cuda:0");
    let renamed = stubbed(&CUDA[1..]).link("stubs/libcuda.so", "lib/libcuda.so.1");
    assert_eq!(renamed.link("libcuda.so.1", "cuda/lib/libcuda.so.1").auto(1), "cuda:0");
    let reason = stubbed(&[]).devices(1)["unavailable"][0]["reason"].to_string();
    assert!(reason.contains("libcuda.so: this is a toolkit's stub") && reason.contains("525"), "{reason}");
}

#[test]
#[ignore = "needs the stand-in and PoCL"]
fn auto_takes_the_device_that_is_rated_highest() {
    // Four multiprocessors at 2 GHz make 512 GFLOP/s as sm_80, and 32 as sm_86. A thread counts as 8.
    let cuda = |capabilities| Machine::with(&CUDA).set("STAND_IN_SM", capabilities);
    assert_eq!(cuda("86,80").auto(1), "cuda:1");
    assert_eq!([2, 8].map(|threads| cuda("86").auto(threads)), ["cuda:0", "cpu:0"]);
    assert_eq!(cuda("80").set("STAND_IN_INTEGRATED", "1,0").auto(1), "cuda:1");
    assert_eq!(["0", "1"].map(|is| cuda("80").set("STAND_IN_INTEGRATED", is).auto(20)), ["cuda:0", "cpu:0"]);
    let both = |capability| Machine::with(&[CUDA, HIP].concat()).set("STAND_IN_SM", capability).auto(1);
    assert_eq!([both("86"), both("90")], ["hip:0", "cuda:0"]);

    // This one makes 800 GFLOP/s.
    let intel = |machine: Machine| {
        let machine = machine.set("OPENCL_DYLIB_PATH", stand_in("libintel-gpu.so").to_str().unwrap());
        machine.set("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd").node("dev/dri/renderD128", 0o600)
    };
    assert_eq!([intel(cuda("86")).auto(30), intel(cuda("80")).auto(30)], ["opencl:0", "cuda:0"]);
    let text = intel(Machine::with(&[])).set("STAND_IN_INTEGRATED", "1").run("devices --threads 30").stdout;
    assert!(text.contains("takes cpu:0") && text.contains("200 GFLOP/s in f64 (25% of its peak"), "{text}");
}
