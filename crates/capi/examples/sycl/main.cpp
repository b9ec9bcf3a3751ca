// A SYCL program with its own queue, memory and kernels, between two of which sumfact applies an operator.
#include "../energy.hpp"
#include <sumfact_sycl.hpp>

int main() try {
    sycl::queue queue; // Out of order, but sumfact's work keeps its place.
    const Energy problem(sumfact::device_from_sycl_queue(queue));
    const size_t n = problem.n;
    double *x = sycl::malloc_device<double>(3 * n + 1, queue), *u = x + n, *y = u + n, *sum = y + n;
    problem.coordinates(x);

    const bool right = problem.verify([&](double c) {
        queue.parallel_for(n, [=](sycl::id<1> i) { u[i] = c * (1 + x[i] * x[i]); });
        problem.apply(u, y);
        const sycl::event summed = queue.single_task([=] {
            *sum = 0;
            for (size_t i = 0; i < n; i++) *sum += u[i] * y[i];
        });
        double energy;
        queue.copy(sum, &energy, 1, summed).wait();
        return energy;
    });
    sycl::free(x, queue);
    return right ? 0 : 1;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
