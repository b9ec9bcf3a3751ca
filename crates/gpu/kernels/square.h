// Multiplies by a full square matrix, a block for each row. The matrix and the sums are `wide`, whatever the vectors.
KERNEL(THREADS, 1, 1)
void square(u64 first_block, GLOBAL real *RESTRICT output, GLOBAL const real *RESTRICT input,
            GLOBAL const wide *RESTRICT matrix, u32 size) {
    SHARED wide terms[THREADS];
    wide sum = 0;
    for (u32 j = THREAD_X; j < size; j += THREADS) sum += matrix[BLOCK * size + j] * input[j];
    sum = sum_block(terms, sum);
    if (THREAD_X == 0) output[BLOCK] = sum;
}
