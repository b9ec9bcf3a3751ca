//! OpenCL devices that can be planned for without being present.

use sumfact_driver::{Limits, Profile};

/// The kernel language in OpenCL C.
pub const PRELUDE: &str = include_str!("prelude.cl");

/// `intel-xe`, one stack of a Data Center GPU Max 1550, and `minimal`, the floor that every kernel can run on.
pub const PROFILES: [Profile; 2] = [
    Profile { name: "intel-xe", limits: Limits::usual(128 << 10, 64 << 30, 16, 64), prelude: PRELUDE },
    Profile { name: "minimal", limits: MINIMAL, prelude: PRELUDE },
];

const MINIMAL: Limits = Limits {
    threads_per_block: 256,
    block: [256, 256, 64],
    largest_allocation: 1 << 30,
    ..Limits::usual(48 << 10, 4 << 30, 32, 8)
};
