// The NVIDIA driver's names for the stand-in. Each thread has a stack of contexts, which starts empty.
#include "device.h"
#include "graph.h"
#include <vector>

namespace cuda {
using namespace stand_in;

// A context is the address of its count of references.
int references[DEVICES];
thread_local std::vector<int *> contexts;

int current() { return contexts.empty() || !*contexts.back() ? -1 : contexts.back() - references; }

EXPORT int cuInit(unsigned) { return fault("start") ? NO_DEVICE : setting("STAND_IN_START", OK); }
EXPORT int cuDriverGetVersion(int *version) { return *version = setting("STAND_IN_CUDA", 12040), OK; }
EXPORT int cuGetErrorString(int status, const char **text) { return *text = describe(status), OK; }
// The real NVRTC asks a driver for its private functions, and crashes if it cannot.
EXPORT int cuGetExportTable(void **, void *) { return NOT_FOUND; }
EXPORT int cuDeviceGetCount(int *count) { return *count = DEVICES, OK; }
EXPORT int cuDeviceGet(int *device, int index) { return *device = index, index < DEVICES ? OK : INVALID_DEVICE; }
EXPORT int cuDeviceGetName(char *text, int length, int device) { return name(text, length, device); }
EXPORT int cuDeviceTotalMem_v2(size_t *bytes, int device) { return memory(bytes, device); }

EXPORT int cuDeviceGetAttribute(int *value, int attribute, int device) {
    const int capability = std::stoi(setting("STAND_IN_SM", device, "80"));
    switch (attribute) {
    case 1: return *value = THREADS, OK;
    case 2 ... 4: return *value = BLOCK[attribute - 2], OK;
    case 5 ... 7: return *value = GRID[attribute - 5], OK;
    case 8: return *value = CUDA_SHARED, OK;
    case 10: return *value = 32, OK;
    case 13: return *value = KILOHERTZ, OK;
    case 16: return *value = COMPUTE_UNITS, OK;
    case 18: return *value = setting("STAND_IN_INTEGRATED", device, "0") == "1", OK;
    case 75: return *value = capability / 10, OK;
    case 76: return *value = capability % 10, OK;
    default: return INVALID_VALUE;
    }
}

EXPORT int cuDevicePrimaryCtxRetain(int **context, int device) {
    return __atomic_add_fetch(*context = &references[device], 1, __ATOMIC_SEQ_CST), OK;
}
EXPORT int cuDevicePrimaryCtxRelease_v2(int device) {
    return __atomic_sub_fetch(&references[device], 1, __ATOMIC_SEQ_CST) < 0 ? INVALID_CONTEXT : OK;
}
EXPORT int cuCtxGetCurrent(int **context) { return *context = contexts.empty() ? nullptr : contexts.back(), OK; }
EXPORT int cuCtxPushCurrent_v2(int *context) { return contexts.push_back(context), OK; }
EXPORT int cuCtxPopCurrent_v2(int **context) {
    if (contexts.empty()) return INVALID_CONTEXT;
    return cuCtxGetCurrent(context), contexts.pop_back(), OK;
}
EXPORT int cuCtxGetDevice(int *device) { return (*device = current()) < 0 ? INVALID_CONTEXT : OK; }

EXPORT int cuStreamGetCtx(void *stream, int **context) {
    const int device = stream_owner(stream);
    return device < 0 ? INVALID_HANDLE : (*context = &references[device], OK);
}
EXPORT int cuPointerGetAttribute(int *value, int attribute, void *address) {
    return attribute == 9 && (*value = address_owner(address)) >= 0 ? OK : INVALID_VALUE;
}
EXPORT int cuEventCreate(void **event, unsigned) { return create_event(event); }
EXPORT int cuEventDestroy_v2(void *event) { return destroy_event(event); }
EXPORT int cuEventRecord(void *event, void *stream) { return record(current(), event, stream); }
EXPORT int cuStreamWaitEvent(void *stream, void *event, unsigned) { return wait_for(current(), stream, event); }
EXPORT int cuStreamCreate(void **stream, unsigned) { return create_stream(current(), stream); }
EXPORT int cuStreamDestroy_v2(void *stream) { return destroy_stream(current(), stream); }
EXPORT int cuStreamSynchronize(void *stream) { return synchronize(current(), stream); }
EXPORT int cuMemAlloc_v2(void **address, size_t bytes) { return allocate(current(), address, bytes); }
EXPORT int cuMemFree_v2(void *address) { return release(current(), address); }
EXPORT int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t n, void *on) { return upload(current(), to, from, n, on); }
EXPORT int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t n, void *s) { return download(current(), to, from, n, s); }
EXPORT int cuMemsetD8Async(void *to, unsigned char v, size_t n, void *on) { return fill(current(), to, v, n, on); }
EXPORT int cuModuleLoadData(void **module, const void *binary) { return load(current(), module, binary); }
EXPORT int cuModuleUnload(void *module) { return unload(current(), module); }
EXPORT int cuModuleGetFunction(Kernel **f, void *module, const char *name) { return find(current(), f, module, name); }
EXPORT int cuFuncGetAttribute(int *value, int attribute, Kernel *f) { return kernel_attribute(value, attribute, f); }
EXPORT int cuLaunchKernel(Kernel *f, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z,
                          unsigned shared, void *on, void **args, void **extra) {
    return shared || extra ? INVALID_VALUE : launch(current(), f, {gx, gy, gz}, {x, y, z}, on, args);
}

using namespace graphs;
EXPORT int cuGraphCreate(Graph **graph, unsigned flags) { return create(graph, flags); }
EXPORT int cuGraphAddKernelNode_v2(Node **node, Graph *graph, Node **after, size_t count, const CudaNode *kernel) {
    return add(node, graph, after, count, kernel);
}
EXPORT int cuGraphInstantiateWithFlags(Executable **made, Graph *graph, unsigned long long flags) {
    return instantiate(current(), made, graph, flags);
}
EXPORT int cuGraphLaunch(Executable *graph, void *stream) { return replay(current(), graph, stream); }
EXPORT int cuGraphDestroy(Graph *graph) { return destroy(graph); }
EXPORT int cuGraphExecDestroy(Executable *graph) { return destroy(graph); }

} // namespace cuda
