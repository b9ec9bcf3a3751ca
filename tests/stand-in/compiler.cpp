// NVRTC and hipRTC: both turn a source into a shared library for the host.
#include "device.h"
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

namespace rtc {

using std::string;

enum Status { OK = 0, INVALID_OPTION = 5, COMPILATION = 6 };

const char *const HEADER =
#include "kernel.inc"
    ;

struct Program {
    string source, log, binary;
};

string read(const string &path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

// Gives each kernel of a preprocessed source a section for its shared memory, and a `Kernel` to be found by.
string describe_kernels(string source) {
    const string bounds = "__launch_bounds__", shared = "__shared__";
    std::ostringstream kernels;
    for (size_t at; (at = source.find(bounds)) != string::npos;) {
        const size_t type = source.find("void", at), start = source.find_first_not_of(" \t\n", type + 4);
        const string name = source.substr(start, source.find_first_of(" \t\n(", start) - start);
        const string threads = source.substr(at + bounds.size(), type - at - bounds.size()), section = "shared_" + name;
        source.erase(at, type - at);
        while ((at = source.find(shared, at)) < source.find(bounds))
            source.replace(at, shared.size(), "static __attribute__((used, aligned(4), section(\"" + section + "\")))");
        const string entry = "stand_in::Entry<" + name + ">::";
        const string first = "__start_" + section, last = "__stop_" + section;
        kernels << "extern \"C\" { extern __attribute__((weak, visibility(\"hidden\"))) char " << first << "[], "
                << last << "[]; Kernel stand_in_kernel_" << name << " = {" << entry << "run, " << entry
                << "parameters, " << threads << ", " << first << ", " << last << ", &stand_in_place}; }\n";
    }
    return source + kernels.str();
}

int compile(Program *program) {
    if (stand_in::fault("compile")) {
        program->log = "error: the stand-in was told to fail";
        return COMPILATION;
    }
    char folder[] = "/tmp/stand-in-XXXXXX";
    if (!mkdtemp(folder)) return COMPILATION;
    const string in = folder + string("/");
    const auto gcc = [&](const string &arguments) {
        return !system(("cd " + in + " && g++ -std=c++17 -w -pipe " + arguments + " 2> log").c_str());
    };
    if (const char *kept = getenv("STAND_IN_SOURCES"))
        std::ofstream(kept + string(strrchr(folder, '/'))) << program->source;
    std::ofstream(in + "source.cpp") << HEADER << "#line 1 \"sumfact.cu\"\n" << program->source;
    bool built = gcc("-nostdinc -E source.cpp -o plain.ii");
    std::ofstream(in + "kernels.ii") << describe_kernels(read(in + "plain.ii"));
    // Unique symbols would be shared between modules.
    built = built && gcc("-O1 -fPIC -fno-gnu-unique -shared -nostdlib -Wl,-Bsymbolic "
                         "kernels.ii -o module.so -lm -lc -lgcc");
    const string module = read(in + "module.so");
    stand_in::Header header;
    header.bytes = module.size();
    program->binary = string(reinterpret_cast<char *>(&header), sizeof header) + module;
    program->log = read(in + "log");
    return !system(("rm -r " + in).c_str()) && built ? OK : COMPILATION;
}

// Returns the rest of the option that starts with `prefix`.
const char *option(const char *prefix, int count, const char *const *options) {
    for (int i = 0; i < count; i++)
        if (!strncmp(options[i], prefix, strlen(prefix))) return options[i] + strlen(prefix);
    return nullptr;
}

const char *const PROCESSORS[] = {"amdgcn-amd-amdhsa--gfx90a", "amdgcn-amd-amdhsa--gfx942"};
const int CAPABILITIES[] = {60, 70, 80, 90};

} // namespace rtc

#define OUTPUT(name, field, terminator)                                                                            \
    EXPORT int name##Size(rtc::Program *p, size_t *bytes) { return *bytes = p->field.size() + terminator, 0; }     \
    EXPORT int name(rtc::Program *p, char *to) { return memcpy(to, p->field.data(), p->field.size() + terminator), 0; }

#define COMMON(rtc_)                                                                                               \
    EXPORT int rtc_##CreateProgram(rtc::Program **p, const char *source, const char *, int, void *, void *) {      \
        return *p = new rtc::Program{source, "", ""}, 0;                                                           \
    }                                                                                                              \
    EXPORT int rtc_##DestroyProgram(rtc::Program **p) { return delete *p, 0; }                                     \
    EXPORT const char *rtc_##GetErrorString(int status) {                                                          \
        return status == rtc::INVALID_OPTION ? "ERROR_INVALID_OPTION" : "ERROR_COMPILATION";                       \
    }                                                                                                              \
    OUTPUT(rtc_##GetProgramLog, log, 1)

COMMON(nvrtc)
OUTPUT(nvrtcGetCUBIN, binary, 0)
OUTPUT(nvrtcGetPTX, binary, 1)
EXPORT int nvrtcVersion(int *major, int *minor) { return *major = 12, *minor = 0, 0; }
EXPORT int nvrtcGetNumSupportedArchs(int *count) { return *count = std::size(rtc::CAPABILITIES), 0; }
EXPORT int nvrtcGetSupportedArchs(int *list) { return memcpy(list, rtc::CAPABILITIES, sizeof rtc::CAPABILITIES), 0; }
EXPORT int nvrtcCompileProgram(rtc::Program *program, int count, const char *const *options) {
    const char *target = rtc::option("-arch=", count, options);
    for (int known : rtc::CAPABILITIES)
        for (std::string kind : {"sm_", "compute_"})
            if (target && target == kind + std::to_string(known)) return rtc::compile(program);
    return rtc::INVALID_OPTION;
}

COMMON(hiprtc)
OUTPUT(hiprtcGetCode, binary, 0)
EXPORT int amd_comgr_get_isa_count(size_t *count) { return *count = std::size(rtc::PROCESSORS), 0; }
EXPORT int amd_comgr_get_isa_name(size_t index, const char **name) { return *name = rtc::PROCESSORS[index], 0; }
EXPORT int hiprtcCompileProgram(rtc::Program *program, int count, const char *const *options) {
    const char *target = rtc::option("--offload-arch=", count, options);
    if (!target) return rtc::compile(program); // For the current device.
    for (const char *known : rtc::PROCESSORS)
        if (std::string(target, strcspn(target, ":")) == strstr(known, "gfx")) return rtc::compile(program);
    abort();
}
