// The devices: their memory, streams and modules, behind one lock.
#include "device.h"
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <dlfcn.h>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

namespace stand_in {
namespace {

// A device address is the host's with this bit set, which no processor can read through.
constexpr uintptr_t TAG = uintptr_t{1} << 55;
const size_t PAGE = sysconf(_SC_PAGESIZE);

using Work = std::function<void()>;

struct Allocation {
    size_t bytes, mapped;
    char *mapping;
};

struct Stream {
    std::deque<Work> work;
    size_t done = 0;
};

// A stream, and how much of its work comes before the event.
struct Event {
    void *stream;
    size_t count;
};

struct Device {
    std::map<uintptr_t, Allocation> allocations;
    size_t used = 0;
    // The null stream is the default one.
    std::map<void *, Stream> streams{{nullptr, {}}};
    std::map<void *, std::vector<Kernel *>> modules;
    int failure = OK;

    // Returns where the host keeps a range, or null unless it lies within one allocation.
    char *host(const void *address, size_t bytes) {
        const auto start = reinterpret_cast<uintptr_t>(address);
        auto found = allocations.upper_bound(start);
        if (found == allocations.begin()) return nullptr;
        --found;
        return start + bytes <= found->first + found->second.bytes ? reinterpret_cast<char *>(start ^ TAG) : nullptr;
    }

    // Handle 1 is the default stream too, and handle 2 becomes that of the thread's own.
    Stream *find(void *&handle) {
        static thread_local char own;
        if (handle == reinterpret_cast<void *>(1)) handle = nullptr;
        if (handle == reinterpret_cast<void *>(2)) streams[handle = &own];
        return streams.count(handle) ? &streams[handle] : nullptr;
    }

    int enqueue(void *handle, Work work) {
        Stream *stream = find(handle);
        if (!stream) return INVALID_HANDLE;
        if (!failure) stream->work.push_back(std::move(work));
        return failure;
    }

    // Runs a stream until it is idle, or has done `count` pieces of work in its life.
    int drain(void *handle, size_t count = SIZE_MAX) {
        Stream *stream = find(handle);
        if (!stream) return INVALID_HANDLE;
        for (; !stream->work.empty() && stream->done < count; stream->done++, stream->work.pop_front())
            if (!failure) stream->work.front()();
        return failure;
    }

    void drain_all() {
        for (auto &stream : streams) drain(stream.first);
    }
};

// Never destroyed, because callers may outlive this library's static objects.
Device *const devices = new Device[DEVICES];
std::mutex mutex;
int memory_calls;

template <class F> int on(int device, F action) {
    std::lock_guard lock(mutex);
    return device < 0 ? INVALID_CONTEXT : action(devices[device]);
}

bool fits(Dim size, const int *most) {
    return size.x - 1 < unsigned(most[0]) && size.y - 1 < unsigned(most[1]) && size.z - 1 < unsigned(most[2]);
}

int thread_limit(const Kernel &kernel) { return std::min(kernel.threads, setting("STAND_IN_THREADS", THREADS)); }

} // namespace

bool fault(const char *kind) {
    static int calls;
    const char *asked = getenv("STAND_IN_FAULT");
    if (!asked || strncmp(asked, kind, strlen(kind))) return false;
    const char *count = strchr(asked, ':');
    return __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED) >= (count ? atoi(count + 1) : 0);
}

int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

std::string setting(const char *name, int device, const char *otherwise) {
    const std::string all = getenv(name) ? getenv(name) : otherwise;
    return device ? all.substr(all.find(',') + 1) : all.substr(0, all.find(','));
}

// Tests read how often memory was allocated and freed.
EXPORT int stand_in_memory_calls() { return memory_calls; }

const char *describe(int status) {
    switch (status) {
    case INVALID_VALUE: return "invalid argument";
    case OUT_OF_MEMORY: return "out of memory";
    case NO_DEVICE: return "no device is detected";
    case INVALID_DEVICE: return "invalid device ordinal";
    case INVALID_IMAGE: return "invalid kernel image";
    case INVALID_CONTEXT: return "no context is current";
    case INVALID_HANDLE: return "not a handle of the current device";
    case NOT_FOUND: return "named symbol not found";
    case OUT_OF_RESOURCES: return "too many resources requested for launch";
    case LAUNCH_FAILED: return "unspecified launch failure";
    case DRIVER_MISMATCH: return "system has unsupported display driver / cuda driver combination";
    default: return "unknown error";
    }
}

int name(char *text, int length, int device) {
    snprintf(text, length, "Stand-in %d", device);
    return OK;
}

int memory(size_t *bytes, int) {
    *bytes = MEMORY;
    return OK;
}

int kernel_attribute(int *value, int attribute, const Kernel *kernel) {
    *value = attribute == 0 ? thread_limit(*kernel) : kernel->shared_end - kernel->shared;
    return attribute == 0 || attribute == 1 ? OK : INVALID_VALUE;
}

int create_stream(int device, void **stream) {
    return on(device, [&](Device &d) {
        static uintptr_t serial = 0x100;
        d.streams[*stream = reinterpret_cast<void *>(++serial)];
        return OK;
    });
}

int destroy_stream(int device, void *stream) {
    return on(device, [&](Device &d) {
        d.drain(stream);
        return stream && d.streams.erase(stream) ? OK : INVALID_HANDLE;
    });
}

int synchronize(int device, void *stream) {
    return on(device, [&](Device &d) { return d.drain(stream); });
}

template <class F> static int owner(F owns) {
    for (int device = 0; device < DEVICES; device++)
        if (on(device, owns)) return device;
    return -1;
}

int stream_owner(void *stream) {
    return owner([&](Device &d) { return int(d.streams.count(stream)); });
}

int address_owner(void *address) {
    return owner([&](Device &d) { return int(d.host(address, 1) != nullptr); });
}

int create_event(void **event) { return *event = new Event{}, OK; }

int destroy_event(void *event) { return delete static_cast<Event *>(event), OK; }

int record(int device, void *event, void *stream) {
    return on(device, [&](Device &d) {
        const Stream *found = d.find(stream);
        if (found) *static_cast<Event *>(event) = {stream, found->done + found->work.size()};
        return found ? OK : INVALID_HANDLE;
    });
}

int wait_for(int device, void *stream, void *event) {
    const Event awaited = *static_cast<Event *>(event);
    return on(device, [&](Device &d) {
        return d.enqueue(stream, [=, &d] { d.drain(awaited.stream, awaited.count); });
    });
}

int allocate(int device, void **address, size_t bytes) {
    return on(device, [&](Device &d) {
        memory_calls++;
        if (!bytes) return INVALID_VALUE;
        if (bytes > MEMORY - d.used || fault("memory")) return OUT_OF_MEMORY;
        // The allocation ends just before a page that cannot be touched.
        const size_t padded = (bytes + 15) / 16 * 16, usable = (padded + PAGE - 1) / PAGE * PAGE;
        void *mapping = mmap(nullptr, usable + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (mapping == MAP_FAILED || mprotect(mapping, usable, PROT_READ | PROT_WRITE)) return OUT_OF_MEMORY;
        char *host = static_cast<char *>(mapping) + usable - padded;
        memset(host, 0xff, std::min<size_t>(bytes, 16 << 20));
        const uintptr_t start = reinterpret_cast<uintptr_t>(host) ^ TAG;
        d.allocations[start] = {bytes, usable + PAGE, static_cast<char *>(mapping)};
        d.used += bytes;
        *address = reinterpret_cast<void *>(start);
        return OK;
    });
}

int release(int device, void *address) {
    return on(device, [&](Device &d) {
        memory_calls++;
        d.drain_all();
        auto node = d.allocations.extract(reinterpret_cast<uintptr_t>(address));
        if (!node) return INVALID_VALUE;
        munmap(node.mapped().mapping, node.mapped().mapped);
        d.used -= node.mapped().bytes;
        return OK;
    });
}

static int move(Device &d, void *to, const void *from, size_t bytes, void *stream) {
    return to && from ? d.enqueue(stream, [=] { memcpy(to, from, bytes); }) : INVALID_VALUE;
}

int upload(int device, void *to, const void *from, size_t bytes, void *stream) {
    return on(device, [&](Device &d) { return move(d, d.host(to, bytes), from, bytes, stream); });
}

int download(int device, void *to, void *from, size_t bytes, void *stream) {
    return on(device, [&](Device &d) { return move(d, to, d.host(from, bytes), bytes, stream); });
}

int fill(int device, void *to, unsigned char value, size_t bytes, void *stream) {
    return on(device, [&](Device &d) {
        char *host = d.host(to, bytes);
        return host ? d.enqueue(stream, [=] { memset(host, value, bytes); }) : INVALID_VALUE;
    });
}

int load(int device, void **module, const void *binary) {
    return on(device, [&](Device &d) {
        Header header;
        if (memcmp(binary, header.magic, sizeof header.magic)) return INVALID_IMAGE;
        memcpy(&header, binary, sizeof header);
        char path[] = "/tmp/stand-in-XXXXXX";
        const int file = mkstemp(path);
        const char *library = static_cast<const char *>(binary) + sizeof header;
        const bool whole = write(file, library, header.bytes) == ssize_t(header.bytes);
        close(file);
        *module = whole ? dlopen(path, RTLD_NOW) : nullptr;
        unlink(path);
        if (*module) d.modules[*module];
        return *module ? OK : INVALID_IMAGE;
    });
}

int unload(int device, void *module) {
    return on(device, [&](Device &d) {
        d.drain_all();
        return d.modules.erase(module) && !dlclose(module) ? OK : INVALID_HANDLE;
    });
}

int find(int device, Kernel **kernel, void *module, const char *name) {
    return on(device, [&](Device &d) {
        if (!d.modules.count(module)) return INVALID_HANDLE;
        *kernel = static_cast<Kernel *>(dlsym(module, (std::string("stand_in_kernel_") + name).c_str()));
        if (*kernel) d.modules[module].push_back(*kernel);
        return *kernel ? OK : NOT_FOUND;
    });
}

int launch(int device, Kernel *kernel, Dim grid, Dim block, void *stream, void **args) {
    return on(device, [&](Device &d) -> int {
        const auto holds = [&](auto &module) { return std::count(module.second.begin(), module.second.end(), kernel); };
        if (std::none_of(d.modules.begin(), d.modules.end(), holds)) return INVALID_HANDLE;
        if (!fits(grid, GRID) || !fits(block, BLOCK)) return INVALID_VALUE;
        if (int(block.x * block.y * block.z) > thread_limit(*kernel) || fault("launch")) return OUT_OF_RESOURCES;
        std::vector<void *> values(strlen(kernel->parameters));
        for (size_t i = 0; i < values.size(); i++) {
            const bool pointer = kernel->parameters[i] == '*';
            memcpy(&values[i], args[i], pointer ? sizeof(void *) : kernel->parameters[i] - '0');
            if (pointer && values[i] && !(values[i] = d.host(values[i], 0))) return INVALID_VALUE;
        }
        return d.enqueue(stream, [=, &d]() mutable {
            std::vector<void *> addresses;
            for (auto &value : values) addresses.push_back(&value);
            if (fault("kernel") || !run(*kernel, grid, block, addresses.data())) d.failure = LAUNCH_FAILED;
        });
    });
}

} // namespace stand_in
