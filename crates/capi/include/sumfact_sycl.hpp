// sumfact on a SYCL queue, through the queue's native handle. For DPC++; link with -lOpenCL too.
#ifndef SUMFACT_SYCL_HPP
#define SUMFACT_SYCL_HPP

#include "sumfact.hpp"
#include <sycl/sycl.hpp>

#include <CL/cl.h>

namespace sumfact {
namespace detail {

// Explains why a queue of a backend cannot be used.
inline error refusal(sycl::backend backend) {
    return {SUMFACT_ERROR_UNAVAILABLE,
            backend == sycl::backend::ext_oneapi_level_zero
                ? "the SYCL queue is of Level Zero, which sumfact cannot use; take the same GPU through OpenCL, with "
                  "ONEAPI_DEVICE_SELECTOR=opencl:gpu"
                : "the SYCL queue is not of OpenCL, CUDA or HIP; choose one of those with ONEAPI_DEVICE_SELECTOR"};
}

} // namespace detail

// Makes a device whose work goes into `queue`, between the kernels and copies that are submitted before and after it.
// Pass USM pointers as SUMFACT_DEVICE_POINTER. The queue must outlive the device and all that is made from it.
//
// SYCL does not know of that work. Wait for it with sumfact_device_synchronize or by waiting for a later submission,
// and wait for a host_task yourself before calling sumfact, since SYCL holds back the commands that follow one.
//
// Throws sumfact::error if the queue is out of order, or not of OpenCL, CUDA or HIP.
inline handle<sumfact_device> device_from_sycl_queue(const sycl::queue &queue) {
    if (!queue.is_in_order())
        throw error(SUMFACT_ERROR_ARGUMENT,
                    "the SYCL queue is out of order; make it with sycl::property::queue::in_order");
    switch (queue.get_backend()) {
    case sycl::backend::opencl: {
        // SYCL retains the handle for its caller.
        const std::unique_ptr<_cl_command_queue, decltype(&clReleaseCommandQueue)> native(
            sycl::get_native<sycl::backend::opencl>(queue), clReleaseCommandQueue);
        return make<sumfact_device>(sumfact_device_from_opencl_queue, native.get());
    }
#if SYCL_EXT_ONEAPI_BACKEND_CUDA
    case sycl::backend::ext_oneapi_cuda:
        return make<sumfact_device>(sumfact_device_from_cuda_stream,
                                    sycl::get_native<sycl::backend::ext_oneapi_cuda>(queue));
#endif
#if SYCL_EXT_ONEAPI_BACKEND_HIP
    case sycl::backend::ext_oneapi_hip:
        return make<sumfact_device>(sumfact_device_from_hip_stream,
                                    sycl::get_native<sycl::backend::ext_oneapi_hip>(queue));
#endif
    default: throw detail::refusal(queue.get_backend());
    }
}

} // namespace sumfact

#endif
