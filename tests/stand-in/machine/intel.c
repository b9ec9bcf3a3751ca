// For OPENCL_DYLIB_PATH: presents the devices of the system's OpenCL loader as Intel GPUs that allow buffers of 48 GiB.
// Such a GPU may address them wrongly without a compiler option; here the build fails. STAND_IN_INTEGRATED=1 makes
// them share the host's memory.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The loader's own function. It is linked, so every other function is found through this library.
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int clGetDeviceInfo(void *device, uint32_t what, size_t size, void *value, size_t *needed) {
    const int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
    if (!status && value) switch (what) {
        case 0x1000: *(uint64_t *)value = 4; break;                                     // the type: a GPU
        case 0x1001: *(uint32_t *)value = 0x8086; break;                                // the vendor
        case 0x1002: *(uint32_t *)value = 160; break;                                   // compute units
        case 0x100C: *(uint32_t *)value = 2500; break;                                  // MHz
        case 0x1010: case 0x101F: *(uint64_t *)value = 48ull << 30; break;              // a buffer, and all memory
        case 0x1035: *(uint32_t *)value = getenv("STAND_IN_INTEGRATED") != NULL; break; // unified memory
        }
    return status;
}

int clBuildProgram(void *program, uint32_t count, void *devices, const char *options, void *notify, void *data) {
    if (!strstr(options, "-cl-intel-greater-than-4GB-buffer-required")) return -43;
    return REAL(clBuildProgram)(program, count, devices, "-cl-std=CL1.2 -w", notify, data);
}
