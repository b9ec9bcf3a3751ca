// HIP's names for the stand-in. Each thread has a current device, which starts as the first.
#include "device.h"
#include "graph.h"
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace hip {
using namespace stand_in;

thread_local int current, last_error;

int kept(int status) { return status ? last_error = status : OK; }

EXPORT int hipPeekAtLastError() { return last_error; }
EXPORT int hipGetLastError() { return std::exchange(last_error, OK); }
EXPORT int hipInit(unsigned) { return kept(fault("start") ? NO_DEVICE : OK); }
EXPORT int hipRuntimeGetVersion(int *version) { return *version = 60300000, OK; }
EXPORT const char *hipGetErrorString(int status) { return describe(status); }
EXPORT int hipGetDeviceCount(int *count) { return *count = DEVICES, OK; }
EXPORT int hipGetDevice(int *device) { return *device = current, OK; }
EXPORT int hipSetDevice(int device) { return unsigned(device) < DEVICES ? (current = device, OK) : INVALID_DEVICE; }
EXPORT int hipDeviceGetName(char *text, int length, int device) { return name(text, length, device); }
EXPORT int hipDeviceTotalMem(size_t *bytes, int device) { return memory(bytes, device); }

EXPORT int hipGetDevicePropertiesR0600(char *properties, int device) {
    memset(properties, 0, 1472);
    snprintf(properties + 1160, 256, "%s:sramecc+:xnack-", setting("STAND_IN_GFX", device, "gfx90a").c_str());
    return OK;
}

EXPORT int hipDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
    case 5: return *value = KILOHERTZ, OK;
    case 16: return *value = setting("STAND_IN_INTEGRATED", device, "0") == "1", OK;
    case 26 ... 28: return *value = BLOCK[attribute - 26], OK;
    case 29 ... 31: return *value = GRID[attribute - 29], OK;
    case 56: return *value = THREADS, OK;
    case 63: return *value = COMPUTE_UNITS, OK;
    case 74: return *value = HIP_SHARED, OK;
    case 87: return *value = 64, OK;
    default: return kept(INVALID_VALUE);
    }
}

EXPORT int hipGetStreamDeviceId(void *stream) {
    const int device = stream_owner(stream);
    return kept(device < 0 ? INVALID_HANDLE : OK), device;
}
EXPORT int hipPointerGetAttribute(int *value, int attribute, void *address) {
    return kept(attribute == 9 && (*value = address_owner(address)) >= 0 ? OK : INVALID_VALUE);
}
EXPORT int hipEventCreateWithFlags(void **event, unsigned) { return kept(create_event(event)); }
EXPORT int hipEventDestroy(void *event) { return kept(destroy_event(event)); }
EXPORT int hipEventRecord(void *event, void *stream) { return kept(record(current, event, stream)); }
EXPORT int hipStreamWaitEvent(void *stream, void *event, unsigned) { return kept(wait_for(current, stream, event)); }
EXPORT int hipStreamCreateWithFlags(void **stream, unsigned) { return kept(create_stream(current, stream)); }
EXPORT int hipStreamDestroy(void *stream) { return kept(destroy_stream(current, stream)); }
EXPORT int hipStreamSynchronize(void *stream) { return kept(synchronize(current, stream)); }
EXPORT int hipMalloc(void **address, size_t bytes) { return kept(allocate(current, address, bytes)); }
EXPORT int hipFree(void *address) { return kept(release(current, address)); }
EXPORT int hipMemcpyHtoDAsync(void *to, void *from, size_t n, void *on) {
    return kept(upload(current, to, from, n, on));
}
EXPORT int hipMemcpyDtoHAsync(void *to, void *from, size_t n, void *on) {
    return kept(download(current, to, from, n, on));
}
EXPORT int hipMemsetD8Async(void *to, unsigned char v, size_t n, void *on) { return kept(fill(current, to, v, n, on)); }
EXPORT int hipModuleLoadData(void **module, const void *binary) { return kept(load(current, module, binary)); }
EXPORT int hipModuleUnload(void *module) { return kept(unload(current, module)); }
EXPORT int hipModuleGetFunction(Kernel **f, void *module, const char *name) {
    return kept(find(current, f, module, name));
}
EXPORT int hipFuncGetAttribute(int *value, int attribute, Kernel *f) {
    return kept(kernel_attribute(value, attribute, f));
}
EXPORT int hipModuleLaunchKernel(Kernel *f, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z,
                                 unsigned shared, void *on, void **args, void **extra) {
    return kept(shared || extra ? INVALID_VALUE : launch(current, f, {gx, gy, gz}, {x, y, z}, on, args));
}

using namespace graphs;
EXPORT int hipGraphCreate(Graph **graph, unsigned flags) { return kept(create(graph, flags)); }
EXPORT int hipGraphAddKernelNode(Node **node, Graph *graph, Node **after, size_t count, const HipNode *kernel) {
    return kept(add(node, graph, after, count, kernel));
}
EXPORT int hipGraphInstantiateWithFlags(Executable **made, Graph *graph, unsigned long long flags) {
    return kept(instantiate(current, made, graph, flags));
}
EXPORT int hipGraphLaunch(Executable *graph, void *stream) { return kept(replay(current, graph, stream)); }
EXPORT int hipGraphDestroy(Graph *graph) { return kept(destroy(graph)); }
EXPORT int hipGraphExecDestroy(Executable *graph) { return kept(destroy(graph)); }

} // namespace hip
