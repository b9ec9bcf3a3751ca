//! OpenCL devices that can be planned for without being present.

use sumfact_driver::{Limits, Profile};

/// The kernel language in OpenCL C.
pub const PRELUDE: &str = include_str!("prelude.cl");

/// OpenCL states no limit on a grid; this is CUDA's.
pub const GRID: [usize; 3] = [i32::MAX as usize, 65535, 65535];

/// `intel-xe`, one stack of a Data Center GPU Max 1550, and `minimal`, the floor that every kernel can run on.
pub const PROFILES: [Profile; 2] = [
    Profile {
        name: "intel-xe",
        limits: Limits {
            threads_per_block: 1024,
            block: [1024; 3],
            grid: GRID,
            shared_bytes: 128 << 10,
            f64: true,
            slow_f64: false,
            largest_allocation: 64 << 30,
            memory: 64 << 30,
            warp: 16,
            compute_units: 64,
        },
        prelude: PRELUDE,
    },
    Profile {
        name: "minimal",
        limits: Limits {
            threads_per_block: 256,
            block: [256, 256, 64],
            grid: GRID,
            shared_bytes: 48 << 10,
            f64: true,
            slow_f64: false,
            largest_allocation: 1 << 30,
            memory: 4 << 30,
            warp: 32,
            compute_units: 8,
        },
        prelude: PRELUDE,
    },
];
