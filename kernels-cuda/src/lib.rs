//! Internal to sumfact: the CUDA driver.

mod profiles;

pub use profiles::PROFILES;
