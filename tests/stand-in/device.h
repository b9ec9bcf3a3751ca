// A stand-in for the libraries of CUDA and HIP, so that their drivers can be tested without a GPU.
//
// It compiles kernels for the host with g++ and runs their blocks one after another, each thread on a fiber. It is
// stricter than a GPU where that exposes mistakes:
// - the host crashes if it reads through a device address, and so does a kernel that runs off the end of a buffer;
// - new device memory and shared memory hold NaNs;
// - a thread runs alone until its next barrier, and a barrier that some threads skip fails the kernel;
// - nothing on a stream happens until the host or another stream waits for it, so work on the wrong stream is late;
// - there are two devices, and a call fails unless the device that owns its arguments is current.
//
// Environment variables change what it does:
//   STAND_IN_FAULT=KIND[:N]   fail every call of a kind, after N successes: `start`, `memory`, `compile`, `launch`,
//                             `graph`, or `kernel`, which is reported by the next wait and leaves the device broken
//   STAND_IN_THREADS=N        the most threads that any kernel's registers allow in a block
//   STAND_IN_SOURCES=FOLDER   keep each source that is compiled, as a file in this folder
//   STAND_IN_START=N          the status with which the driver starts, such as 803 after an update with no restart
//   STAND_IN_CUDA=12040       the driver's version
//   STAND_IN_SM=80            the compute capability; NVRTC knows 60, 70, 80 and 90
//   STAND_IN_GFX=gfx90a       the AMD architecture; hipRTC knows gfx90a and gfx942, and aborts on others
//   STAND_IN_INTEGRATED=0     whether the device shares the host's memory
// The last three take a value for each device too, as in STAND_IN_SM=35,80.
//
// As in ROCm 7, HIP's last error stays until it is asked for. The folder `machine` has stand-ins for what lies
// around a driver: a toolkit's stub, the files of /dev and /sys, and an Intel GPU.
#pragma once
#include "shared.h"
#include <cstddef>
#include <string>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace stand_in {

// The statuses, which both vendors number alike.
enum Status {
    OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_FOUND = 500, OUT_OF_RESOURCES = 701, LAUNCH_FAILED = 719,
    DRIVER_MISMATCH = 803
};

constexpr int DEVICES = 2, THREADS = 1024, COMPUTE_UNITS = 4, KILOHERTZ = 2000000;
constexpr int BLOCK[] = {1024, 1024, 64}, GRID[] = {0x7fffffff, 65535, 65535};
constexpr int CUDA_SHARED = 48 << 10, HIP_SHARED = 64 << 10;
constexpr size_t MEMORY = size_t{4} << 30;

// A binary starts with this, because neither vendor passes its length.
struct Header {
    char magic[8] = {'s', 't', 'a', 'n', 'd', '-', 'i', 'n'};
    size_t bytes = 0;
};

bool fault(const char *kind);
int setting(const char *name, int otherwise);
// Returns a device's entry in a variable that has one for each, or one for all.
std::string setting(const char *name, int device, const char *otherwise);
const char *describe(int status);
int name(char *text, int length, int device);
int memory(size_t *bytes, int device);
int kernel_attribute(int *value, int attribute, const Kernel *kernel);

// `device` is the caller's current device, or negative if it has none.
int create_stream(int device, void **stream);
int destroy_stream(int device, void *stream);
int synchronize(int device, void *stream);
// Returns the device that a stream or an address belongs to, or -1.
int stream_owner(void *stream);
int address_owner(void *address);
int create_event(void **event);
int destroy_event(void *event);
int record(int device, void *event, void *stream);
int wait_for(int device, void *stream, void *event);
int allocate(int device, void **address, size_t bytes);
int release(int device, void *address);
int upload(int device, void *to, const void *from, size_t bytes, void *stream);
int download(int device, void *to, void *from, size_t bytes, void *stream);
int fill(int device, void *to, unsigned char value, size_t bytes, void *stream);
int load(int device, void **module, const void *binary);
int unload(int device, void *module);
int find(int device, Kernel **kernel, void *module, const char *name);
int launch(int device, Kernel *kernel, Dim grid, Dim block, void *stream, void **args);

// Runs a grid, and says whether every barrier was reached by its whole block. One call at a time.
bool run(const Kernel &kernel, Dim grid, Dim block, void **args);

} // namespace stand_in
