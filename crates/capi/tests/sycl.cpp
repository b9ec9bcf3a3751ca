// What the SYCL example leaves out: a solve in each kind of USM, and the queues and pointers that are refused.
#include "../examples/energy.hpp"
#include <cassert>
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

int main() {
    assert(refused("queue::in_order", [] { sumfact::device_from_sycl_queue(sycl::queue()); }));
    // A queue of Level Zero needs an Intel GPU.
    assert(refused("=opencl:gpu", [] { throw sumfact::detail::refusal(sycl::backend::ext_oneapi_level_zero); }));

    sycl::queue queue{sycl::property::queue::in_order()};
    const Energy problem(sumfact::device_from_sycl_queue(queue));
    const auto solver = sumfact::make<sumfact_solver>(sumfact_solver_new, problem.a.get(), nullptr);
    const size_t n = problem.n;
    for (const auto kind : {sycl::usm::alloc::device, sycl::usm::alloc::shared, sycl::usm::alloc::host}) {
        double *x = sycl::malloc<double>(3 * n, queue, kind), *b = x + n, *u = b + n;
        std::vector<double> host(3 * n);
        assert(refused("not memory of this device", [&] { problem.apply(host.data(), b); }));
        assert(refused("the allocation has", [&] { problem.apply(x, u + 1); }));
        assert(refused("overlap", [&] { problem.apply(x, b - 1); }));

        problem.coordinates(x);
        problem.apply(x, b);
        queue.fill(u, 0.0, n);
        sumfact::check(sumfact_solver_solve(solver.get(), problem.view(b), problem.view(u), nullptr));
        queue.copy(x, host.data(), 3 * n).wait();
        for (size_t i = 0; i < n; i++) assert(std::fabs(host[2 * n + i] - host[i]) < 1e-8);
        assert(std::fabs(std::accumulate(&host[n], &host[2 * n], 0.0) - 0.5) < 1e-12); // ∫ x
        sycl::free(x, queue);
    }
}
