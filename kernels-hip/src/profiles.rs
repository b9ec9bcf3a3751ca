//! AMD GPUs that can be planned for without being present.

use sumfact_driver::{Limits, Profile, native::PRELUDE};

/// `gfx90a`, one die of an MI250X; `gfx942`, an MI300X; and `gfx1100`, a Radeon RX 7900 XTX.
pub const PROFILES: [Profile; 3] =
    [profile("gfx90a", 64 << 30, 110, 64), profile("gfx942", 192 << 30, 304, 64), profile("gfx1100", 24 << 30, 48, 32)];

const fn profile(name: &'static str, memory: u64, compute_units: usize, warp: usize) -> Profile {
    // Only the GPUs for graphics have waves of 32.
    let limits = Limits { slow_f64: warp == 32, ..Limits::usual(64 << 10, memory, warp, compute_units) };
    Profile { name, limits, prelude: PRELUDE }
}
