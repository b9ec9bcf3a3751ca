//! Compiles only if every declaration in `kernels-hip/src/api.rs` agrees with hip-sys.

use hip_sys::hiprt::*;
use std::ffi::{c_int, c_void};
use std::mem::offset_of;

/// Our type is passed in the same way as `Theirs`.
trait Abi<Theirs> {}

impl<T> Abi<T> for T {}

macro_rules! enums {
    ($($theirs:ty),*) => {$(
        impl Abi<$theirs> for c_int {}
        const _: () = assert!(size_of::<$theirs>() == size_of::<c_int>());
    )*};
}

macro_rules! handles {
    ($($theirs:ty),*) => {$(
        impl Abi<*mut $theirs> for *mut c_void {}
        impl Abi<*mut *mut $theirs> for *mut *mut c_void {}
    )*};
}

enums!(hipError_t, hipDeviceAttribute_t, hipFunction_attribute, hipPointer_attribute);
handles!(ihipStream_t, ihipEvent_t, ihipModule_t, ihipModuleSymbol_t, ihipGraph, hipGraphNode, hipGraphExec);

impl Abi<*const *mut hipGraphNode> for *const *mut c_void {}
impl Abi<*const hipKernelNodeParams> for *const api::KernelNode {}

macro_rules! fields {
    ($($ours:ident $theirs:ident),*) => {$(
        const _: () = assert!(offset_of!(api::KernelNode, $ours) == offset_of!(hipKernelNodeParams, $theirs));
    )*};
}

fields!(block blockDim, extra extra, kernel func, grid gridDim, args kernelParams, shared_bytes sharedMemBytes);
const _: () = assert!(size_of::<api::KernelNode>() == size_of::<hipKernelNodeParams>());

/// Stands for a value of whichever type hip-sys has in its place.
fn like<Ours: Abi<Theirs>, Theirs>() -> Theirs {
    unreachable!("the checks are compiled and never run")
}

macro_rules! functions {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> $result:ty;)*) => {$(
        const _: unsafe fn() = || {
            // SAFETY: this is never run.
            let result = unsafe { hip_sys::hiprt::$name($(crate::like::<$type, _>()),*) };
            let _ = [result, crate::like::<$result, _>()];
        };
    )*};
}

macro_rules! constants {
    ($($name:ident $(in $enum:ident)?: $type:ty = $value:expr;)*) => {$(
        const _: () = assert!(hip_sys::hiprt::$($enum::)?$name as $type == $value, stringify!($name));
    )*};
}

#[path = "../../../kernels-hip/src/api.rs"]
mod api;
