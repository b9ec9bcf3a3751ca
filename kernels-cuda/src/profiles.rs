//! NVIDIA GPUs that can be planned for without being present.

use sumfact_driver::{Limits, Profile, native::PRELUDE};

/// `sm_80`, an A100 of 40 GiB, and `sm_90`, an H100 SXM.
pub const PROFILES: [Profile; 2] = [profile("sm_80", 40 << 30, 108), profile("sm_90", 80 << 30, 132)];

const fn profile(name: &'static str, memory: u64, compute_units: usize) -> Profile {
    let limits = Limits { block: [1024, 1024, 64], ..Limits::usual(48 << 10, memory, 32, compute_units) };
    Profile { name, limits, prelude: PRELUDE }
}
