//! Internal to sumfact: CPU kernels with one cell in each SIMD lane.
