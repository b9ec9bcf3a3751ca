// A program applied entry by entry to vectors, with sums over the first `counted` entries. The blocks take runs of
// `run` entries in turn.

#define DECLARE_READ(n, type) , GLOBAL const type *RESTRICT read##n
#define DECLARE_WRITE(n) , GLOBAL real *RESTRICT write##n
#define READ(n, type) in[n] = read##n[i];
#define READ_OLD(n) in[READ_COUNT + n] = write##n[i];
#define SET_PARAMETER(n) in[READ_COUNT + WRITE_COUNT + n] = parameter##n;
#define WRITE(n) write##n[i] = out[n];
#define FINISH(n)                                                            \
    {                                                                        \
        const wide part = sum_block(terms, sum[n]);                          \
        if (THREAD_X == 0) sums[SUM_COUNT + n * BLOCKS_X + BLOCK] = part;    \
    }

// Before the program reads the old value of its first output, the kernel may have to finish the product that gives it:
// - SCATTER: `indices` has each unknown's place in the list of those whose terms are in `numbers`, or DIRECT;
// - ROWS: `starts`, `indices` and `numbers` are a matrix in compressed rows, which multiplies `factor`.
#if AFTER_PRODUCT
#define DECLARE_PRODUCT                                                                       \
    , u32 product, GLOBAL const real *RESTRICT numbers, GLOBAL const u32 *RESTRICT indices,   \
        GLOBAL const u32 *RESTRICT layers, GLOBAL const u64 *RESTRICT starts, GLOBAL const real *RESTRICT factor
#else
#define DECLARE_PRODUCT
#endif

// Unless `divisor` is ABSENT, the first parameter is the quotient of two sums that earlier maps left in `kept`.
KERNEL(THREADS, 1, 1)
void map(u64 first_block, u64 len, u64 counted, u32 run, GLOBAL wide *RESTRICT sums, GLOBAL const wide *RESTRICT kept,
         u32 dividend, u32 divisor READS(DECLARE_READ) WRITES(DECLARE_WRITE) PARAMETERS(DECLARE_PARAMETER)
             DECLARE_PRODUCT) {
    SHARED wide terms[THREADS];
    wide sum[SUM_COUNT + 1];
    UNROLL for (int k = 0; k < SUM_COUNT; k++) sum[k] = 0;
#if ARGUMENTS > READ_COUNT + WRITE_COUNT
    if (divisor != ABSENT) parameter0 = kept[dividend] / kept[divisor];
#endif
    for (u64 start = BLOCK * run; start < len; start += (u64)BLOCKS_X * run) {
        const u64 end = start + run < len ? start + run : len;
        for (u64 i = start + THREAD_X; i < end; i += THREADS) {
            real in[ARGUMENTS + 1], out[WRITE_COUNT + SUM_COUNT + 1];
            READS(READ)
            OLD_VALUES(READ_OLD)
#if AFTER_PRODUCT
            const u32 place = product == SCATTER ? indices[i] : DIRECT;
            if (product == ROWS) write0[i] = in[READ_COUNT] = add_row(0, factor, starts, indices, numbers, i);
            else if (place != DIRECT) write0[i] = in[READ_COUNT] = add_terms(0, numbers, layers, place);
            else READ_OLD(0)
#endif
            PARAMETERS(SET_PARAMETER)
            program(in, out);
            CHANGES(WRITE)
            UNROLL for (int k = 0; k < SUM_COUNT; k++) sum[k] += i < counted ? out[WRITE_COUNT + k] : 0;
        }
    }
    SUMS(FINISH)
}
