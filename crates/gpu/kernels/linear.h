// Products with stored numbers, a thread for each result. All sizes are arguments, so there is one binary.

#define ITEM (BLOCK * THREADS + THREAD_X)

// Finishes a scatter, for the unknowns that it lists in `places`.
KERNEL(THREADS, 1, 1)
void sum_terms(u64 first_block, u64 count, GLOBAL real *RESTRICT output, GLOBAL const real *RESTRICT terms,
               GLOBAL const u32 *RESTRICT places, GLOBAL const u32 *RESTRICT layers, int add) {
    if (ITEM >= count) return;
    const u32 index = places[ITEM];
    output[index] = add_terms(add ? output[index] : 0, terms, layers, ITEM);
}

// Multiplies by element matrices, which are `upper` triangles or have the given strides.
KERNEL(THREADS, 1, 1)
void dense(u64 first_block, u64 count, DECLARE_OUTPUT DECLARE_INPUT(0), GLOBAL const real *RESTRICT matrices, u64 size,
           u32 rows, u32 columns, u32 row_stride, u32 column_stride, int upper) {
    if (ITEM >= count) return;
    const u64 cell = ITEM / rows, i = ITEM % rows;
    real sum = 0;
    for (u64 j = 0; j < columns; j++) {
        const u64 at = !upper ? i * row_stride + j * column_stride : i < j ? j * (j + 1) / 2 + i : i * (i + 1) / 2 + j;
        sum += matrices[cell * size + at] * fetch(input0, entries0, 1, cell * columns + j);
    }
    put(OUTPUT, 1, ITEM, sum);
}

// Multiplies by a matrix in compressed rows.
KERNEL(THREADS, 1, 1)
void sparse(u64 first_block, u64 count, GLOBAL real *RESTRICT output, GLOBAL const real *RESTRICT input,
            GLOBAL const u64 *RESTRICT starts, GLOBAL const u32 *RESTRICT columns, GLOBAL const real *RESTRICT values,
            int add) {
    if (ITEM >= count) return;
    output[ITEM] = add_row(add ? output[ITEM] : 0, input, starts, columns, values, ITEM);
}

KERNEL(THREADS, 1, 1)
void clear(u64 first_block, u64 count, GLOBAL real *RESTRICT output, GLOBAL const u32 *RESTRICT places) {
    if (ITEM < count) output[places[ITEM]] = 0;
}
