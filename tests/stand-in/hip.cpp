// HIP's names for the stand-in. Each thread has a current device, which starts as the first.
#include "device.h"
#include "graph.h"
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace hip {
using namespace stand_in;

thread_local int current;

EXPORT int hipInit(unsigned) { return fault("start") ? NO_DEVICE : OK; }
EXPORT int hipRuntimeGetVersion(int *version) { return *version = 60300000, OK; }
EXPORT const char *hipGetErrorString(int status) { return describe(status); }
EXPORT int hipGetDeviceCount(int *count) { return *count = DEVICES, OK; }
EXPORT int hipGetDevice(int *device) { return *device = current, OK; }
EXPORT int hipSetDevice(int device) { return unsigned(device) < DEVICES ? (current = device, OK) : INVALID_DEVICE; }
EXPORT int hipDeviceGetName(char *text, int length, int device) { return name(text, length, device); }
EXPORT int hipDeviceTotalMem(size_t *bytes, int device) { return memory(bytes, device); }

EXPORT int hipGetDevicePropertiesR0600(char *properties, int) {
    const char *architecture = getenv("STAND_IN_GFX");
    memset(properties, 0, 1472);
    snprintf(properties + 1160, 256, "%s:sramecc+:xnack-", architecture ? architecture : "gfx90a");
    return OK;
}

EXPORT int hipDeviceGetAttribute(int *value, int attribute, int) {
    switch (attribute) {
    case 26 ... 28: return *value = BLOCK[attribute - 26], OK;
    case 29 ... 31: return *value = GRID[attribute - 29], OK;
    case 56: return *value = THREADS, OK;
    case 63: return *value = COMPUTE_UNITS, OK;
    case 74: return *value = HIP_SHARED, OK;
    case 87: return *value = 64, OK;
    default: return INVALID_VALUE;
    }
}

EXPORT int hipGetStreamDeviceId(void *stream) { return stream_owner(stream); }
EXPORT int hipPointerGetAttribute(int *value, int attribute, void *address) {
    return attribute == 9 && (*value = address_owner(address)) >= 0 ? OK : INVALID_VALUE;
}
EXPORT int hipEventCreateWithFlags(void **event, unsigned) { return create_event(event); }
EXPORT int hipEventDestroy(void *event) { return destroy_event(event); }
EXPORT int hipEventRecord(void *event, void *stream) { return record(current, event, stream); }
EXPORT int hipStreamWaitEvent(void *stream, void *event, unsigned) { return wait_for(current, stream, event); }
EXPORT int hipStreamCreateWithFlags(void **stream, unsigned) { return create_stream(current, stream); }
EXPORT int hipStreamDestroy(void *stream) { return destroy_stream(current, stream); }
EXPORT int hipStreamSynchronize(void *stream) { return synchronize(current, stream); }
EXPORT int hipMalloc(void **address, size_t bytes) { return allocate(current, address, bytes); }
EXPORT int hipFree(void *address) { return release(current, address); }
EXPORT int hipMemcpyHtoDAsync(void *to, void *from, size_t n, void *on) { return upload(current, to, from, n, on); }
EXPORT int hipMemcpyDtoHAsync(void *to, void *from, size_t n, void *on) { return download(current, to, from, n, on); }
EXPORT int hipMemsetD8Async(void *to, unsigned char v, size_t n, void *on) { return fill(current, to, v, n, on); }
EXPORT int hipModuleLoadData(void **module, const void *binary) { return load(current, module, binary); }
EXPORT int hipModuleUnload(void *module) { return unload(current, module); }
EXPORT int hipModuleGetFunction(Kernel **f, void *module, const char *name) { return find(current, f, module, name); }
EXPORT int hipFuncGetAttribute(int *value, int attribute, Kernel *f) { return kernel_attribute(value, attribute, f); }
EXPORT int hipModuleLaunchKernel(Kernel *f, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z,
                                 unsigned shared, void *on, void **args, void **extra) {
    return shared || extra ? INVALID_VALUE : launch(current, f, {gx, gy, gz}, {x, y, z}, on, args);
}

using namespace graphs;
EXPORT int hipGraphCreate(Graph **graph, unsigned flags) { return create(graph, flags); }
EXPORT int hipGraphAddKernelNode(Node **node, Graph *graph, Node **after, size_t count, const HipNode *kernel) {
    return add(node, graph, after, count, kernel);
}
EXPORT int hipGraphInstantiateWithFlags(Executable **made, Graph *graph, unsigned long long flags) {
    return instantiate(current, made, graph, flags);
}
EXPORT int hipGraphLaunch(Executable *graph, void *stream) { return replay(current, graph, stream); }
EXPORT int hipGraphDestroy(Graph *graph) { return destroy(graph); }
EXPORT int hipGraphExecDestroy(Executable *graph) { return destroy(graph); }

} // namespace hip
