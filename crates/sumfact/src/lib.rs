//! Matrix-free high-order finite element operators on CPUs and GPUs.
