//! Internal to sumfact: the CUDA driver.
