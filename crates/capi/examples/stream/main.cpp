// A CUDA or HIP program with its own stream, memory and kernels, between two of which sumfact applies an operator.
// The kernels are compiled at run time, so that any C++ compiler builds this; <<<…>>> on the stream works alike.
//
//   c++ main.cpp -I$CUDA_HOME/include -lcuda -lnvrtc -lsumfact
//   c++ main.cpp -I$ROCM_PATH/include -D__HIP_PLATFORM_AMD__ -lamdhip64 -lhiprtc -lsumfact
#include "../energy.hpp"
#include <string>
#include <vector>

#define CHECK(call) ((call) == 0 ? void() : throw std::runtime_error(#call " failed"))

#ifdef __HIP_PLATFORM_AMD__
#include "hip.hpp"
#else
#include "cuda.hpp"
#endif

const char *const KERNELS = R"(
extern "C" __global__ __launch_bounds__(64) void fill(size_t n, double c, const double *x, double *u) {
    for (size_t i = threadIdx.x; i < n; i += 64) u[i] = c * (1 + x[i] * x[i]);
}
extern "C" __global__ __launch_bounds__(1) void dot(size_t n, const double *u, const double *y, double *sum) {
    *sum = 0;
    for (size_t i = 0; i < n; i++) *sum += u[i] * y[i];
})";

int main() try {
    Gpu gpu(KERNELS);
    const Energy problem(gpu.device());
    size_t n = problem.n;
    double *x = gpu.allocate(3 * n + 1), *u = x + n, *y = u + n, *sum = y + n;
    problem.coordinates(x);

    const bool right = problem.verify([&](double c) {
        gpu.launch("fill", 64, {&n, &c, &x, &u});
        problem.apply(u, y);
        gpu.launch("dot", 1, {&n, &u, &y, &sum});
        return gpu.fetch(sum);
    });
    return right ? 0 : 1;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
