// How kernels read and write a field: directly, or through a restriction.
//
// Every kernel's first argument is the number of its first block, because a long grid is launched in pieces.
#define BLOCK (first_block + BLOCK_X)

// An entry is 31 bits of index, all ones if it is absent, under a sign bit.
#define ABSENT 0x7fffffffu

#define DECLARE_INPUT(n) , GLOBAL const real *RESTRICT input##n, GLOBAL const u32 *RESTRICT entries##n
#define DECLARE_PARAMETER(n) , real parameter##n

// Returns a value with the sign of an entry.
DEVICE real with_sign(real value, u32 entry) {
    union {
        real value;
        real_bits bits;
    } number;
    number.value = value;
    number.bits ^= (real_bits)(entry & ~ABSENT) << (8 * sizeof(real) - 32);
    return number.value;
}

// Returns what an entry reads. Nothing here branches, so that a thread can wait for many entries at once. Even an empty
// buffer has room for one number.
DEVICE real gather(GLOBAL const real *input, u32 entry) {
    const u32 index = entry & ABSENT;
    const real value = input[index == ABSENT ? 0 : index];
    return index == ABSENT ? 0 : with_sign(value, entry);
}

// Returns number `at` of a field, counting cell by cell.
DEVICE real fetch(GLOBAL const real *input, GLOBAL const u32 *entries, int indexed, u64 at) {
    return indexed ? gather(input, entries[at]) : input[at];
}

// Only a kernel says `RESTRICT`: Oclgrind cannot run what an inlined function with it compiles to.
#define OUTPUT_AS(qualifier) \
    GLOBAL real *qualifier output, GLOBAL real *qualifier terms, GLOBAL const u32 *qualifier targets, u32 len, int add
#define DECLARE_OUTPUT OUTPUT_AS(RESTRICT)
#define OUTPUT output, terms, targets, len, add

// Returns where a target that is not absent leads. No two threads share one: a target below `len` is an unknown that no
// other entry touches, and the others are places in `terms`, which `sum_terms` adds up afterwards.
DEVICE GLOBAL real *destination(OUTPUT_AS(const), u32 target) {
    const u32 index = target & ABSENT;
    return (index < len ? output : terms) + (index < len ? index : index - len);
}

// Writes number `at` of the output, whose `target` is 0 if there is no restriction.
DEVICE void deliver(OUTPUT_AS(const), int indexed, u32 target, u64 at, real value) {
    const u32 index = target & ABSENT;
    if (index == ABSENT) return;
    GLOBAL real *to = indexed ? destination(OUTPUT, target) : output + at;
    value = with_sign(value, target);
    *to = add && (!indexed || index < len) ? *to + value : value;
}

// Does the same, and looks the target up.
DEVICE void put(OUTPUT_AS(const), int indexed, u64 at, real value) {
    deliver(OUTPUT, indexed, indexed ? targets[at] : 0, at, value);
}
