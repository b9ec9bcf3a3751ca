//! The C library. `include/sumfact.h` is generated from this crate, so its doc comments are written for C.
//!
//! # Safety
//! The one contract is at the top of that header: every pointer is null or valid for what its declaration says. The
//! structs that hold pointers have private fields, so only a caller bound by that contract can make one.
//!
//! A struct that starts with its size grows only at its end, and must never end in padding.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod arguments;
pub mod coefficient;
pub mod device;
pub mod mesh;
pub mod operator;
pub mod queue;
pub mod solver;
pub mod space;
pub mod status;
#[cfg(test)]
mod tests;
pub mod view;
