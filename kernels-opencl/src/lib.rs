//! Internal to sumfact: the OpenCL driver.
