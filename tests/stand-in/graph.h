// Graphs of kernels.
//
// A node copies its arguments when it is added, and an executable graph copies the nodes. They are checked each time
// it is launched, so a freed buffer or an unloaded kernel is an error. Nodes that do not depend on each other run in
// the opposite order to that of their adding.
#pragma once
#include "device.h"
#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

namespace stand_in::graphs {

struct Node {
    Kernel *kernel;
    Dim grid, block;
    std::vector<uint64_t> values;
    std::vector<const Node *> after;
};

using Graph = std::deque<Node>;

struct Executable {
    int device;
    std::vector<Node> ordered;
};

inline int create(Graph **graph, unsigned flags) { return flags ? INVALID_VALUE : (*graph = new Graph, OK); }

template <class T> int destroy(T *graph) { return graph ? (delete graph, OK) : INVALID_VALUE; }

inline int add(Node **made, Graph *graph, Node **after, size_t count, Node node, void **args) {
    if (!node.kernel || !args) return INVALID_VALUE;
    for (const char *letter = node.kernel->parameters; *letter; letter++)
        memcpy(&node.values.emplace_back(), *args++, *letter == '*' ? sizeof(void *) : *letter - '0');
    for (size_t k = 0; k < count; k++) {
        for (const Node &earlier : *graph)
            if (&earlier == after[k]) node.after.push_back(&earlier);
        if (node.after.size() <= k) return INVALID_VALUE;
    }
    return *made = &graph->emplace_back(node), OK;
}

inline void place(const Node *node, std::vector<const Node *> &order) {
    for (const Node *placed : order)
        if (placed == node) return;
    for (const Node *earlier : node->after) place(earlier, order);
    order.push_back(node);
}

inline int instantiate(int device, Executable **made, const Graph *graph, unsigned long long flags) {
    if (device < 0) return INVALID_CONTEXT;
    if (flags) return INVALID_VALUE;
    if (fault("graph")) return OUT_OF_MEMORY;
    std::vector<const Node *> order;
    for (auto node = graph->rbegin(); node != graph->rend(); ++node) place(&*node, order);
    *made = new Executable{device, {}};
    for (const Node *node : order) (*made)->ordered.push_back(*node);
    return OK;
}

inline int replay(int device, Executable *graph, void *stream) {
    if (device != graph->device) return INVALID_HANDLE;
    for (Node &node : graph->ordered) {
        std::vector<void *> args;
        for (auto &value : node.values) args.push_back(&value);
        if (const int status = launch(device, node.kernel, node.grid, node.block, stream, args.data())) return status;
    }
    return OK;
}

struct CudaNode {
    Kernel *kernel;
    Dim grid, block;
    unsigned shared;
    void **args, **extra;
    void *library_kernel, *context;
};

struct HipNode {
    Dim block;
    void **extra;
    Kernel *kernel;
    Dim grid;
    void **args;
    unsigned shared;
};

template <class P> int add(Node **made, Graph *graph, Node **after, size_t count, const P *p) {
    if (p->shared || p->extra) return INVALID_VALUE;
    return add(made, graph, after, count, {p->kernel, p->grid, p->block, {}, {}}, p->args);
}

} // namespace stand_in::graphs
