//! Internal to sumfact: the HIP driver.
