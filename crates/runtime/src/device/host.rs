//! What Linux tells about the GPUs of this machine, whether or not their drivers work.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Says whether a GPU may be present. On Linux, its driver has one of these nodes.
pub(super) fn may_have_gpu() -> bool {
    let nodes = ["dri", "dxg", "kfd", "nvidiactl", "mali0", "kgsl-3d0"];
    let is_node = |entry: fs::DirEntry| nodes.iter().any(|&node| entry.file_name() == node);
    !cfg!(target_os = "linux") || fs::read_dir("/dev").into_iter().flatten().flatten().any(is_node)
}

/// Explains why a backend sees no GPU, if the machine has a discrete one of its vendor. The drivers report a node that
/// is closed to the user as no GPU at all, so this comes before the backend's own `reason`.
pub(super) fn diagnose(backend: &str, reason: &str) -> Option<String> {
    let (vendor, maker, flags) = match backend {
        "cuda" => (0x10de, "NVIDIA", "--gpus all"),
        "hip" => (0x1002, "AMD", "--device /dev/kfd --device /dev/dri"),
        _ => (0x8086, "Intel", "--device /dev/dri"),
    };
    let card = discrete_gpu(vendor)?;
    let node = match backend {
        "cuda" => "/dev/nvidiactl".into(),
        "hip" => "/dev/kfd".into(),
        _ => {
            let mut names =
                fs::read_dir(card.join("drm")).into_iter().flatten().flatten().map(|entry| entry.file_name());
            let render = names.find(|name| name.to_string_lossy().starts_with("renderD"));
            Path::new("/dev/dri").join(render.unwrap_or("renderD128".into()))
        }
    };
    let (opened, node) = (File::options().read(true).write(true).open(&node), node.display());
    Some(match opened.map_err(|error| error.kind()) {
        Err(ErrorKind::PermissionDenied) => format!(
            "there is an {maker} GPU, but no permission to open {node}; run `sudo usermod -aG render,video $USER` and \
             log in again, or in a batch job ask for a GPU"
        ),
        Err(ErrorKind::NotFound) => {
            format!(
                "there is an {maker} GPU, but no {node}, which a container gets with `{flags}`. Otherwise: {reason}"
            )
        }
        _ => format!("there is an {maker} GPU, but {reason}"),
    })
}

/// Returns the folder in sysfs of a vendor's GPU that is no part of the processor.
fn discrete_gpu(vendor: u64) -> Option<PathBuf> {
    let mut cards = fs::read_dir("/sys/bus/pci/devices").ok()?.flatten().map(|entry| entry.path());
    cards.find(|card| {
        let text = |name| fs::read_to_string(card.join(name)).unwrap_or_default();
        let hex = |name| u64::from_str_radix(text(name).trim().trim_start_matches("0x"), 16).unwrap_or(0);
        // Intel's integrated GPUs are on the first bus, and AMD's borrow at most a few GiB from the host.
        let is_integrated = || {
            vendor == 0x8086 && card.to_string_lossy().contains("/0000:00:")
                || text("mem_info_vram_total").trim().parse().is_ok_and(|bytes: u64| bytes <= 4 << 30)
        };
        // Displays, and accelerators as which AMD's Instinct cards count.
        let is_gpu = || hex("class") >> 16 == 0x03 || vendor == 0x1002 && hex("class") >> 16 == 0x12;
        hex("vendor") == vendor && is_gpu() && !is_integrated()
    })
}
