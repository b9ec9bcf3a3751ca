//! Internal to sumfact: the HIP driver.

mod profiles;

pub use profiles::PROFILES;
