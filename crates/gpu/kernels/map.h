// A program applied entry by entry to vectors, with sums over the first `counted` entries. The blocks take runs of RUN
// entries in turn.

#define DECLARE_READ(n, type) , GLOBAL const type *RESTRICT read##n
#define DECLARE_WRITE(n) , GLOBAL real *RESTRICT write##n
#define READ(n, type) in[n] = read##n[i];
#define READ_OLD(n) in[READ_COUNT + n] = write##n[i];
#define SET_PARAMETER(n) in[READ_COUNT + WRITE_COUNT + n] = parameter##n;
#define WRITE(n) write##n[i] = out[n];
#define FINISH(n) sum_block(terms, sum[n], sums + SUM_COUNT + n * BLOCKS_X + BLOCK);

KERNEL(THREADS, 1, 1)
void map(u64 first_block, u64 len, u64 counted, GLOBAL wide *RESTRICT sums READS(DECLARE_READ) WRITES(DECLARE_WRITE)
             PARAMETERS(DECLARE_PARAMETER)) {
    SHARED wide terms[THREADS];
    wide sum[SUM_COUNT + 1];
    UNROLL for (int k = 0; k < SUM_COUNT; k++) sum[k] = 0;
    for (u64 start = BLOCK * RUN; start < len; start += (u64)BLOCKS_X * RUN) {
        const u64 end = start + RUN < len ? start + RUN : len;
        for (u64 i = start + THREAD_X; i < end; i += THREADS) {
            real in[ARGUMENTS + 1], out[WRITE_COUNT + SUM_COUNT + 1];
            READS(READ)
            OLD_VALUES(READ_OLD)
            PARAMETERS(SET_PARAMETER)
            program(in, out);
            WRITES(WRITE)
            UNROLL for (int k = 0; k < SUM_COUNT; k++) sum[k] += i < counted ? out[WRITE_COUNT + k] : 0;
        }
    }
    SUMS(FINISH)
}
