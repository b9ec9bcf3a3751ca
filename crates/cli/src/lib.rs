//! The sumfact command: matrix-free high-order finite elements on CPUs and GPUs.
