//! The part of HIP's interface that is used, which is the same in ROCm 5, 6 and 7.
//!
//! Enums are plain integers, so that a value from a newer release is harmless.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};

type Pointer = *mut c_void;

/// `hipKernelNodeParams`. The kernel may be a module's.
#[repr(C)]
pub struct KernelNode {
    pub block: [c_uint; 3],
    pub extra: *mut Pointer,
    pub kernel: Pointer,
    pub grid: [c_uint; 3],
    pub args: *mut Pointer,
    pub shared_bytes: c_uint,
}

functions! {
    fn hipInit(flags: c_uint) -> c_int;
    fn hipRuntimeGetVersion(version: *mut c_int) -> c_int;
    fn hipGetErrorString(status: c_int) -> *const c_char;
    fn hipGetLastError() -> c_int;
    fn hipPeekAtLastError() -> c_int;
    fn hipGetDeviceCount(count: *mut c_int) -> c_int;
    fn hipGetDevice(device: *mut c_int) -> c_int;
    fn hipSetDevice(device: c_int) -> c_int;
    fn hipDeviceGetName(name: *mut c_char, length: c_int, device: c_int) -> c_int;
    fn hipDeviceTotalMem(bytes: *mut usize, device: c_int) -> c_int;
    fn hipDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int) -> c_int;
    fn hipStreamCreateWithFlags(stream: *mut Pointer, flags: c_uint) -> c_int;
    fn hipStreamDestroy(stream: Pointer) -> c_int;
    fn hipStreamSynchronize(stream: Pointer) -> c_int;
    fn hipGetStreamDeviceId(stream: Pointer) -> c_int;
    fn hipStreamWaitEvent(stream: Pointer, event: Pointer, flags: c_uint) -> c_int;
    fn hipEventCreateWithFlags(event: *mut Pointer, flags: c_uint) -> c_int;
    fn hipEventDestroy(event: Pointer) -> c_int;
    fn hipEventRecord(event: Pointer, stream: Pointer) -> c_int;
    fn hipPointerGetAttribute(value: Pointer, attribute: c_int, address: Pointer) -> c_int;
    fn hipMalloc(address: *mut Pointer, bytes: usize) -> c_int;
    fn hipFree(address: Pointer) -> c_int;
    fn hipMemcpyHtoDAsync(to: Pointer, from: Pointer, bytes: usize, stream: Pointer) -> c_int;
    fn hipMemcpyDtoHAsync(to: Pointer, from: Pointer, bytes: usize, stream: Pointer) -> c_int;
    fn hipMemsetD8Async(address: Pointer, value: u8, bytes: usize, stream: Pointer) -> c_int;
    fn hipModuleLoadData(module: *mut Pointer, binary: *const c_void) -> c_int;
    fn hipModuleUnload(module: Pointer) -> c_int;
    fn hipModuleGetFunction(kernel: *mut Pointer, module: Pointer, name: *const c_char) -> c_int;
    fn hipFuncGetAttribute(value: *mut c_int, attribute: c_int, kernel: Pointer) -> c_int;
    fn hipModuleLaunchKernel(
        kernel: Pointer, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared_bytes: c_uint, stream: Pointer, args: *mut Pointer, extra: *mut Pointer,
    ) -> c_int;
    fn hipGraphCreate(graph: *mut Pointer, flags: c_uint) -> c_int;
    fn hipGraphAddKernelNode(
        node: *mut Pointer, graph: Pointer, after: *const Pointer, count: usize, kernel: *const KernelNode,
    ) -> c_int;
    fn hipGraphInstantiateWithFlags(executable: *mut Pointer, graph: Pointer, flags: u64) -> c_int;
    fn hipGraphLaunch(executable: Pointer, stream: Pointer) -> c_int;
    fn hipGraphDestroy(graph: Pointer) -> c_int;
    fn hipGraphExecDestroy(executable: Pointer) -> c_int;
}

constants! {
    hipStreamNonBlocking: c_uint = 1;
    hipEventDisableTiming: c_uint = 2;
    hipErrorNoDevice in hipError_t: c_int = 100;
    hipDeviceAttributeClockRate in hipDeviceAttribute_t: c_int = 5;
    hipDeviceAttributeIntegrated in hipDeviceAttribute_t: c_int = 16;
    hipDeviceAttributeMaxBlockDimX in hipDeviceAttribute_t: c_int = 26;
    hipDeviceAttributeMaxBlockDimY in hipDeviceAttribute_t: c_int = 27;
    hipDeviceAttributeMaxBlockDimZ in hipDeviceAttribute_t: c_int = 28;
    hipDeviceAttributeMaxGridDimX in hipDeviceAttribute_t: c_int = 29;
    hipDeviceAttributeMaxGridDimY in hipDeviceAttribute_t: c_int = 30;
    hipDeviceAttributeMaxGridDimZ in hipDeviceAttribute_t: c_int = 31;
    hipDeviceAttributeMaxThreadsPerBlock in hipDeviceAttribute_t: c_int = 56;
    hipDeviceAttributeMultiprocessorCount in hipDeviceAttribute_t: c_int = 63;
    hipDeviceAttributeMaxSharedMemoryPerBlock in hipDeviceAttribute_t: c_int = 74;
    hipDeviceAttributeWarpSize in hipDeviceAttribute_t: c_int = 87;
    HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL in hipPointer_attribute: c_int = 9;
    HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK in hipFunction_attribute: c_int = 0;
    HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES in hipFunction_attribute: c_int = 1;
}
