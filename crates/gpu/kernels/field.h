// How kernels read and write a field: directly, or through a restriction.
//
// Every kernel's first argument is the number of its first block, because a long grid is launched in pieces.
#define BLOCK (first_block + BLOCK_X)

// An entry is 31 bits of index, all ones if it is absent, under a sign bit.
#define ABSENT 0x7fffffffu

#define DECLARE_INPUT(n) , GLOBAL const real *RESTRICT input##n, GLOBAL const u32 *RESTRICT entries##n
#define DECLARE_PARAMETER(n) , real parameter##n

// Returns number `at` of a field, counting cell by cell.
DEVICE real fetch(GLOBAL const real *input, GLOBAL const u32 *entries, int indexed, u64 at) {
    if (!indexed) return input[at];
    const u32 entry = entries[at], index = entry & ABSENT;
    const real value = index == ABSENT ? 0 : input[index];
    return entry == index ? value : -value;
}

// Only a kernel says `RESTRICT`: Oclgrind cannot run what an inlined function with it compiles to.
#define OUTPUT_AS(qualifier) \
    GLOBAL real *qualifier output, GLOBAL real *qualifier terms, GLOBAL const u32 *qualifier targets, u32 len, int add
#define DECLARE_OUTPUT OUTPUT_AS(RESTRICT)
#define OUTPUT output, terms, targets, len, add

// Writes number `at` of the output. No two threads share a target: one below `len` is an unknown that no other entry
// touches, and the others are places in `terms`, which `sum_terms` adds up afterwards.
DEVICE void put(OUTPUT_AS(const), int indexed, u64 at, real value) {
    if (indexed) {
        const u32 target = targets[at], index = target & ABSENT;
        if (target != index) value = -value;
        if (index >= len) {
            if (index != ABSENT) terms[index - len] = value;
            return;
        }
        at = index;
    }
    if (add) value += output[at];
    output[at] = value;
}
