//! Internal to sumfact: the CPU backend.
