// sumfact on a SYCL queue. For DPC++; link with -lOpenCL too.
#ifndef SUMFACT_SYCL_HPP
#define SUMFACT_SYCL_HPP

#include "sumfact.hpp"
#include <list>
#include <mutex>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

#include <CL/cl.h>

namespace sumfact {
namespace detail {

namespace syclx = sycl::ext::oneapi::experimental;

// The context of a sumfact_queue. Its methods are the functions that sumfact.h describes.
struct sycl_queue {
    explicit sycl_queue(const sycl::queue &on) : queue(on) {}

    sycl::queue queue;
    std::mutex mutex;
    std::list<sycl::kernel> kernels;

    // Puts a command after all earlier ones and before all later ones.
    template <class Command> sycl::event submit(Command command) {
        if (queue.is_in_order()) return queue.submit(command);
        const sycl::event earlier = queue.ext_oneapi_submit_barrier();
        const sycl::event done = queue.submit([&](sycl::handler &handler) {
            handler.depends_on(earlier);
            command(handler);
        });
        queue.ext_oneapi_submit_barrier();
        return done;
    }

    void wait() { queue.wait(); }
    void allocate(size_t bytes, void **made) { *made = sycl::malloc_device(bytes, queue); }
    void deallocate(void *memory) { sycl::free(memory, queue); }

    void check(const void *address) {
        const auto kind = sycl::get_pointer_type(address, queue.get_context());
        const bool is_elsewhere = kind == sycl::usm::alloc::device &&
                                  sycl::get_pointer_device(address, queue.get_context()) != queue.get_device();
        if (kind == sycl::usm::alloc::unknown || is_elsewhere)
            throw std::invalid_argument("not memory of this device and context");
    }

    void copy(void *to, const void *from, size_t bytes) {
        submit([&](sycl::handler &handler) { handler.memcpy(to, from, bytes); }).wait();
    }

    void zero(void *memory, size_t bytes) {
        submit([&](sycl::handler &handler) { handler.memset(memory, 0, bytes); });
    }

    void build(const uint8_t *spirv, size_t bytes, const char *options, const char *name, void **made,
               size_t *threads) {
        const auto *start = reinterpret_cast<const std::byte *>(spirv);
        auto source = syclx::create_kernel_bundle_from_source(queue.get_context(), syclx::source_language::spirv,
                                                              std::vector<std::byte>(start, start + bytes));
        const syclx::properties properties{syclx::build_options{options}};
        const auto kernel = syclx::build(source, {queue.get_device()}, properties).ext_oneapi_get_kernel(name);
        *threads = kernel.get_info<sycl::info::kernel_device_specific::work_group_size>(queue.get_device());
        const std::lock_guard<std::mutex> lock(mutex);
        *made = &kernels.emplace_back(kernel);
    }

    void launch(void *kernel, const size_t *grid, const size_t *block, const sumfact_argument *arguments,
                size_t count) {
        submit([&](sycl::handler &handler) {
            for (size_t i = 0; i < count; i++) {
                const sumfact_argument &argument = arguments[i];
                if (argument.bytes) handler.set_arg(int(i), syclx::raw_kernel_arg(&argument.value, argument.bytes));
                else handler.set_arg(int(i), reinterpret_cast<void *>(argument.value));
            }
            // SYCL's last axis is the fastest.
            const sycl::range<3> groups(grid[2], grid[1], grid[0]), local(block[2], block[1], block[0]);
            handler.parallel_for(sycl::nd_range<3>(groups * local, local), *static_cast<sycl::kernel *>(kernel));
        });
    }
};

// Calls a method for C, which takes no exception.
template <auto method, class... Arguments> const char *guarded(void *context, Arguments... arguments) noexcept {
    static thread_local std::string failure;
    try {
        (static_cast<sycl_queue *>(context)->*method)(arguments...);
        return nullptr;
    } catch (const std::exception &error) {
        return (failure = error.what()).c_str();
    }
}

// Describes a queue. The result must go to a function that makes a device, which releases it.
inline sumfact_queue describe(const sycl::queue &queue, const std::string &name) {
    namespace info = sycl::info::device;
    const sycl::device device = queue.get_device();
    sumfact_queue table{};
    table.size = sizeof table;
    table.name = name.c_str();
    table.is_gpu = device.is_gpu();
    table.has_f64 = device.has(sycl::aspect::fp64);
    table.compute_units = device.get_info<info::max_compute_units>();
    table.threads_per_block = device.get_info<info::max_work_group_size>();
    for (int axis = 0; axis < 3; axis++) table.block[axis] = device.get_info<info::max_work_item_sizes<3>>()[2 - axis];
    table.shared_bytes = device.get_info<info::local_mem_size>();
    table.largest_allocation_bytes = device.get_info<info::max_mem_alloc_size>();
    table.memory_bytes = device.get_info<info::global_mem_size>();
    table.release = [](void *context) { delete static_cast<sycl_queue *>(context); };
    table.wait = guarded<&sycl_queue::wait>;
    table.allocate = guarded<&sycl_queue::allocate>;
    table.deallocate = guarded<&sycl_queue::deallocate>;
    table.check = guarded<&sycl_queue::check>;
    table.copy = guarded<&sycl_queue::copy>;
    table.zero = guarded<&sycl_queue::zero>;
    table.build = guarded<&sycl_queue::build>;
    table.launch = guarded<&sycl_queue::launch>;
    table.context = new sycl_queue(queue);
    return table;
}

// Makes a device that submits its work through SYCL itself.
inline handle<sumfact_device> through_sycl(const sycl::queue &queue) {
    const std::string name = queue.get_device().get_info<sycl::info::device::name>();
    const sumfact_queue table = describe(queue, name);
    return make<sumfact_device>(sumfact_device_from_queue, &table);
}

// Makes a device on the native stream of an in-order queue, or else on a stream of its own that takes turns with it.
inline handle<sumfact_device> through_stream(const sycl::queue &queue) {
    const sycl::queue ordered = queue.is_in_order() ? queue
        : sycl::queue(queue.get_context(), queue.get_device(), sycl::property::queue::in_order());
    const auto open = [&](const char *backend, auto from_stream, void *stream) {
        if (queue.is_in_order()) return make<sumfact_device>(from_stream, stream);
        const std::string name;
        const sumfact_queue table = describe(queue, name);
        return make<sumfact_device>(sumfact_device_beside_queue, &table, backend, stream);
    };
    switch (queue.get_backend()) {
    case sycl::backend::opencl: {
        // SYCL retains the handle for its caller.
        const std::unique_ptr<_cl_command_queue, decltype(&clReleaseCommandQueue)> native(
            sycl::get_native<sycl::backend::opencl>(ordered), clReleaseCommandQueue);
        return open("opencl", sumfact_device_from_opencl_queue, native.get());
    }
#if SYCL_EXT_ONEAPI_BACKEND_CUDA
    case sycl::backend::ext_oneapi_cuda:
        return open("cuda", sumfact_device_from_cuda_stream, sycl::get_native<sycl::backend::ext_oneapi_cuda>(ordered));
#endif
#if SYCL_EXT_ONEAPI_BACKEND_HIP
    case sycl::backend::ext_oneapi_hip:
        return open("hip", sumfact_device_from_hip_stream, sycl::get_native<sycl::backend::ext_oneapi_hip>(ordered));
#endif
    default: return through_sycl(queue);
    }
}

} // namespace detail

// Makes a device whose work comes between the kernels and copies that are submitted to `queue` before and after it,
// even if the queue is out of order. Pass USM pointers as SUMFACT_DEVICE_POINTER. The queue must outlive the device and
// all that is made from it. On Level Zero, Intel's `ocloc` must be on the PATH.
//
// On an in-order queue of OpenCL, CUDA or HIP, SYCL does not know of that work. Wait for it with
// sumfact_device_synchronize or by waiting for a later submission, and wait for a host_task yourself before calling
// sumfact, since SYCL holds back the commands that follow one.
inline handle<sumfact_device> device_from_sycl_queue(const sycl::queue &queue) {
    if (!queue.is_in_order() && queue.get_backend() == sycl::backend::opencl) try {
            return detail::through_sycl(queue);
        } catch (const error &failure) {
            if (failure.status() != SUMFACT_ERROR_UNAVAILABLE) throw;
        }
    return detail::through_stream(queue);
}

} // namespace sumfact

#endif
