// Finishes the sums of a map, a block for each: `sums` holds `count` of them, and then `parts` parts of each.
KERNEL(THREADS, 1, 1) void total(u64 first_block, GLOBAL wide *sums, u32 count, u32 parts) {
    SHARED wide terms[THREADS];
    wide sum = 0;
    for (u32 k = THREAD_X; k < parts; k += THREADS) sum += sums[count + BLOCK * parts + k];
    sum_block(terms, sum, sums + BLOCK);
}
