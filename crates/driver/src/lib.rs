//! Internal to sumfact: what a GPU vendor's driver provides.
