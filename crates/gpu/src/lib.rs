//! Internal to sumfact: the GPU backend over any driver.
