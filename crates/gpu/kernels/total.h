// Finishes the sums of a map, a block for each: `sums` has room for `count` of them, and then `parts` parts of each.
// They go to `totals` from place `first` on, which may be that room.
KERNEL(THREADS, 1, 1)
void total(u64 first_block, GLOBAL const wide *sums, u32 count, u32 parts, GLOBAL wide *totals, u32 first) {
    SHARED wide terms[THREADS];
    wide sum = 0;
    for (u32 k = THREAD_X; k < parts; k += THREADS) sum += sums[count + BLOCK * parts + k];
    sum = sum_block(terms, sum);
    if (THREAD_X == 0) totals[first + BLOCK] = sum;
}
