//! What a backend says of its devices before any is opened.

use crate::{DeviceIdentity, Limits};
use sumfact_core::Result;

/// A backend's devices in the order of their indices, each described, or with the reason why it cannot be used.
pub type Listing = Vec<Result<ListedDevice>>;

/// What a backend reports of a device without opening it: enough to rate it against the others.
#[derive(Clone, Debug)]
pub struct ListedDevice {
    /// Its names.
    pub identity: DeviceIdentity,
    /// What it can do.
    pub limits: Limits,
    /// Its peak rate in `f64`, from its compute units and its clock. Zero if it has no `f64`.
    pub flops_per_second: f64,
    /// Whether it works in the host's memory.
    pub is_integrated: bool,
}

/// A compute unit with fewer `f64` operations in a cycle was built for graphics.
pub const FAST_FLOPS_PER_CYCLE: f64 = 32.0;

/// Returns the `f64` operations in a cycle of one multiprocessor of an NVIDIA GPU with this compute capability.
pub fn nvidia_flops_per_cycle(major: usize, minor: usize) -> f64 {
    match (major, minor) {
        (6..=8, 0) => 64.0,
        (9 | 10, 0) => 128.0,
        _ if major <= 6 => 8.0,
        _ => 4.0,
    }
}

/// Returns the `f64` operations in a cycle of one compute unit of an AMD GPU, such as `gfx90a:xnack-`. On RDNA, the
/// unit that is reported is a pair of CUs.
pub fn amd_flops_per_cycle(architecture: &str) -> f64 {
    match architecture.split(':').next().unwrap_or_default().as_bytes() {
        b"gfx90a" | [b'g', b'f', b'x', b'9', b'4' | b'5', _] => 128.0,
        b"gfx906" | b"gfx908" => 64.0,
        [b'g', b'f', b'x', b'1', b'0', _, _] => 16.0,
        _ => 8.0,
    }
}

/// Returns the `f64` operations in a cycle of one vector engine of an Intel GPU with `f64`, by the GPU's name.
pub fn intel_flops_per_cycle(name: &str) -> f64 {
    if name.contains("GPU Max") { 32.0 } else { 2.0 }
}

#[test]
fn the_rates_agree_with_the_data_sheets() {
    for (name, flops_per_cycle, units, gigahertz, teraflops) in [
        ("A100", nvidia_flops_per_cycle(8, 0), 108.0, 1.41, 9.7),
        ("H100", nvidia_flops_per_cycle(9, 0), 132.0, 1.98, 33.5),
        ("RTX 4090", nvidia_flops_per_cycle(8, 9), 128.0, 2.52, 1.29),
        ("MI100", amd_flops_per_cycle("gfx908"), 120.0, 1.5, 11.5),
        ("MI300X", amd_flops_per_cycle("gfx942:sramecc+:xnack-"), 304.0, 2.1, 81.7),
        ("RX 6900 XT", amd_flops_per_cycle("gfx1030"), 40.0, 2.25, 1.44),
    ] {
        assert!((flops_per_cycle * units * gigahertz / 1e3 / teraflops - 1.0).abs() < 0.01, "{name}");
    }
}
