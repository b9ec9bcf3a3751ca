// Runs a grid, with each thread of a block on its own stack.
#include "device.h"
#include <cstring>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

namespace stand_in {
namespace fibers {

// CUDA's limit on a thread's memory, and an offset that spreads the stacks over the cache.
constexpr size_t STACK = (512 << 10) + 320;

struct Fiber {
    jmp_buf state;
    bool started, finished;
};

Fiber all[THREADS], *running;
jmp_buf scheduler;
const Kernel *kernel;
void **args;

// swapcontext would make a system call on every switch, so ucontext only starts a fiber.
void barrier() {
    if (!_setjmp(running->state)) _longjmp(scheduler, 1);
}

void loop() {
    for (;;) {
        kernel->run(args);
        running->finished = true;
        barrier();
    }
}

// Runs a fiber up to its next barrier or its end.
void resume(Fiber &fiber) {
    running = &fiber;
    fiber.finished = false;
    if (_setjmp(scheduler)) return;
    if (running->started) _longjmp(running->state, 1);
    static char *stacks = static_cast<char *>(
        mmap(nullptr, THREADS * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    static ucontext_t context;
    running->started = true;
    getcontext(&context);
    context.uc_stack = {stacks + (running - all) * STACK, 0, STACK};
    makecontext(&context, loop, 0);
    setcontext(&context);
}

Dim position(size_t index, Dim size) {
    return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)};
}

} // namespace fibers

bool run(const Kernel &kernel, Dim grid, Dim block, void **args) {
    fibers::kernel = &kernel;
    fibers::args = args;
    const unsigned threads = block.x * block.y * block.z;
    for (size_t index = 0; index < size_t{grid.x} * grid.y * grid.z; index++) {
        *kernel.place = {{}, fibers::position(index, grid), grid, fibers::barrier};
        if (kernel.shared) memset(kernel.shared, 0xff, kernel.shared_end - kernel.shared);
        unsigned finished = 0;
        while (!finished) {
            for (unsigned thread = 0; thread < threads; thread++) {
                kernel.place->thread = fibers::position(thread, block);
                fibers::resume(fibers::all[thread]);
                finished += fibers::all[thread].finished;
            }
        }
        if (finished < threads) {
            for (auto &fiber : fibers::all) fiber.started = false;
            return false;
        }
    }
    return true;
}

} // namespace stand_in
