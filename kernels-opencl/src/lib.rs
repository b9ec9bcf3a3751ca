//! Internal to sumfact: the OpenCL driver.

mod profiles;

pub use profiles::PROFILES;
