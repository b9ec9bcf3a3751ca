// A device that takes turns with a queue of CUDA or HIP, as it does with an out-of-order SYCL queue of theirs.
#include "../examples/energy.hpp"
#include <cassert>
#include <string>
#include <vector>

#define CHECK(call) assert((call) == 0)

#ifdef __HIP_PLATFORM_AMD__
#include "../examples/stream/hip.hpp"
#define BACKEND "hip"
#else
#include "../examples/stream/cuda.hpp"
#define BACKEND "cuda"
#endif

static int releases;
static double *somewhere;

int main() {
    Gpu gpu(R"(
extern "C" __global__ __launch_bounds__(1) void fill(size_t n, double *u) { while (n--) u[n] = 2; }
extern "C" __global__ __launch_bounds__(1) void total(size_t n, double *y) { while (--n) *y += y[n]; })");
    somewhere = gpu.allocate(1);
    sumfact_queue queue{};
    queue.size = sizeof queue;
    queue.context = &gpu;
    queue.release = [](void *) { releases++; };
    queue.wait = [](void *gpu) -> const char * { return static_cast<Gpu *>(gpu)->fetch(somewhere), nullptr; };
    {
        const Energy problem(sumfact::make<sumfact_device>(sumfact_device_beside_queue, &queue, BACKEND, gpu.stream));
        size_t n = problem.n;
        double *u = gpu.allocate(2 * n), *y = u + n;
        for (int round = 0; round < 2; round++) {
            gpu.launch("fill", 1, {&n, &u});
            problem.apply(u, y);
            gpu.launch("total", 1, {&n, &y});
            assert(std::fabs(gpu.fetch(y) - 2) < 1e-12); // ∫ 2
        }
        assert(releases == 0);
    }
    sumfact_device *device;
    assert(releases == 1);
    assert(sumfact_device_beside_queue(&queue, "cpu", nullptr, &device) == SUMFACT_ERROR_ARGUMENT && releases == 2);
    assert(sumfact_device_from_queue(&queue, &device) == SUMFACT_ERROR_ARGUMENT && releases == 3);
}
