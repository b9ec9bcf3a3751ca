// The program's own use of HIP: one stream and one module, which live until it ends.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

struct Gpu {
    hipStream_t stream;
    hipModule_t module;
    std::vector<char> code;

    explicit Gpu(const char *source) {
        CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
        hiprtcProgram program;
        size_t bytes;
        CHECK(hiprtcCreateProgram(&program, source, "kernels.hip", 0, nullptr, nullptr));
        CHECK(hiprtcCompileProgram(program, 0, nullptr));
        CHECK(hiprtcGetCodeSize(program, &bytes));
        code.resize(bytes);
        CHECK(hiprtcGetCode(program, code.data()));
        CHECK(hiprtcDestroyProgram(&program));
        CHECK(hipModuleLoadData(&module, code.data()));
    }

    auto device() { return sumfact::make<sumfact_device>(sumfact_device_from_hip_stream, stream); }

    double *allocate(size_t n) {
        double *address;
        CHECK(hipMalloc(&address, n * sizeof(double)));
        return address;
    }

    void launch(const char *name, unsigned threads, std::vector<void *> arguments) {
        hipFunction_t kernel;
        CHECK(hipModuleGetFunction(&kernel, module, name));
        CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, arguments.data(), nullptr));
    }

    double fetch(double *address) {
        double value;
        CHECK(hipMemcpyDtoHAsync(&value, address, sizeof value, stream));
        CHECK(hipStreamSynchronize(stream));
        return value;
    }
};
