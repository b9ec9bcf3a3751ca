// What the SYCL example leaves out: each route to a queue, a solve in each kind of USM, and what is refused.
#include "../examples/energy.hpp"
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <sumfact_sycl.hpp>
#include <vector>

template <class Call> bool refused(const char *words, Call call) {
    try {
        call();
    } catch (const sumfact::error &error) {
        return std::strstr(error.what(), words);
    }
    return false;
}

void test(sycl::queue queue, sumfact::handle<sumfact_device> device, const char *backend) {
    assert(!std::strncmp(sumfact_device_label(device.get()), backend, std::strlen(backend)));
    const Energy problem(std::move(device));
    const auto solver = sumfact::make<sumfact_solver>(sumfact_solver_new, problem.a.get(), nullptr);
    const size_t n = problem.n;
    for (const auto kind : {sycl::usm::alloc::device, sycl::usm::alloc::shared, sycl::usm::alloc::host}) {
        double *x = sycl::malloc<double>(3 * n, queue, kind), *b = x + n, *u = b + n;
        std::vector<double> host(3 * n);
        assert(refused("not memory of this device", [&] { problem.apply(host.data(), b); }));
        assert(refused("the allocation", [&] { problem.apply(x, u + 1); }));
        assert(refused("overlap", [&] { problem.apply(x, b - 1); }));

        // A slow kernel writes the input, so work that does not wait for it reads the zeros.
        problem.coordinates(u);
        queue.fill(x, 0.0, n);
        queue.single_task(queue.ext_oneapi_submit_barrier(), [=] {
            for (volatile int i = 0; i < 20000000;) i = i + 1;
            for (size_t i = 0; i < n; i++) x[i] = u[i];
        });
        problem.apply(x, b);
        queue.fill(u, 0.0, n);
        sumfact::check(sumfact_solver_solve(solver.get(), problem.view(b), problem.view(u), nullptr));
        queue.copy(x, host.data(), 3 * n).wait();
        for (size_t i = 0; i < n; i++) assert(std::fabs(host[2 * n + i] - host[i]) < 1e-8);
        assert(std::fabs(std::accumulate(&host[n], &host[2 * n], 0.0) - 0.5) < 1e-12); // ∫ x
        sycl::free(x, queue);
    }
}

int main() {
    const sycl::queue any, ordered{sycl::property::queue::in_order()};
    test(ordered, sumfact::device_from_sycl_queue(ordered), "opencl");
    // These two are how a queue of Level Zero goes, which needs an Intel GPU.
    test(any, sumfact::device_from_sycl_queue(any), "sycl");
    test(ordered, sumfact::detail::through_sycl(ordered), "sycl");

    setenv("PATH", "/nonexistent", 1);
    assert(refused("intel-ocloc", [&] { sumfact::detail::through_sycl(any); }));
    test(any, sumfact::device_from_sycl_queue(any), "opencl");
}
