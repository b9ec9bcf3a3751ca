// The program's own use of CUDA: one stream and one module, which live until it ends.
#include <cuda.h>
#include <nvrtc.h>

struct Gpu {
    CUstream stream;
    CUmodule module;

    explicit Gpu(const char *source) {
        CUdevice device;
        CUcontext context;
        int major, minor;
        CHECK(cuInit(0));
        CHECK(cuDeviceGet(&device, 0));
        CHECK(cuDevicePrimaryCtxRetain(&context, device));
        CHECK(cuCtxPushCurrent(context));
        CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
        CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));

        const std::string target = "-arch=sm_" + std::to_string(10 * major + minor);
        const char *option = target.c_str();
        nvrtcProgram program;
        size_t bytes;
        CHECK(nvrtcCreateProgram(&program, source, "kernels.cu", 0, nullptr, nullptr));
        CHECK(nvrtcCompileProgram(program, 1, &option));
        CHECK(nvrtcGetCUBINSize(program, &bytes));
        std::vector<char> code(bytes);
        CHECK(nvrtcGetCUBIN(program, code.data()));
        CHECK(nvrtcDestroyProgram(&program));
        CHECK(cuModuleLoadData(&module, code.data()));
    }

    auto device() { return sumfact::make<sumfact_device>(sumfact_device_from_cuda_stream, stream); }

    double *allocate(size_t n) {
        CUdeviceptr address;
        CHECK(cuMemAlloc(&address, n * sizeof(double)));
        return reinterpret_cast<double *>(address);
    }

    void launch(const char *name, unsigned threads, std::vector<void *> arguments) {
        CUfunction kernel;
        CHECK(cuModuleGetFunction(&kernel, module, name));
        CHECK(cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, arguments.data(), nullptr));
    }

    double fetch(double *address) {
        double value;
        CHECK(cuMemcpyDtoHAsync(&value, reinterpret_cast<CUdeviceptr>(address), sizeof value, stream));
        CHECK(cuStreamSynchronize(stream));
        return value;
    }
};
