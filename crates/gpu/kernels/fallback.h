// A form of any size: a block follows a table of steps, with every cube in its own part of a global scratch buffer.
//
// Only the program and the counts are compiled in, so one binary serves every order, rule and layout. A block takes
// 2^shift items at a time and interleaves their numbers, so that small cells fill it too. An item is a cell, or for
// element matrices one column of a cell.

// A step is STEP_WORDS words: its kind, its count of numbers for each item, and the arguments named below.

// Copies numbers `offset`... of each item to `to`.
DEVICE void load(GLOBAL real *scratch, GLOBAL const u32 *task, GLOBAL const real *input, GLOBAL const u32 *entries,
                 u32 i, u32 number, u32 cell, u32 column) {
    const u32 to = task[2], offset = task[3], size = task[4], layout = task[5];
    if (layout == UNIT)
        scratch[to + i] = offset + number == column;
    else
        scratch[to + i] = fetch(input, entries, layout == INDEXED, (u64)cell * size + offset + number);
}

// Computes one number of a contraction, whose axis has `inner` numbers below it.
DEVICE void sweep(GLOBAL real *scratch, GLOBAL const u32 *task, GLOBAL const real *numbers, u32 i) {
    const u32 to = task[2], from = task[3], inner = task[4], rows = task[5], columns = task[6];
    const u32 matrix = task[7], accumulate = task[8], line = i / inner;
    GLOBAL const real *row = numbers + matrix + line % rows * columns;
    GLOBAL const real *source = scratch + from + line / rows * columns * inner + i % inner;
    real sum = accumulate ? scratch[to + i] : 0;
    NO_UNROLL for (u32 k = 0; k < columns; k++) sum += row[k] * source[k * inner];
    scratch[to + i] = sum;
}

// Writes one number of a cell, or one entry of its matrix.
DEVICE void store(GLOBAL const real *scratch, GLOBAL const u32 *task, OUTPUT_AS(const), u32 i, u32 number, u32 cell,
                  u32 column, u32 columns) {
    const u32 from = task[2], row = task[3] + number, rows = task[4], layout = task[5], used = task[6];
    u64 at = ((u64)cell * rows + row) * columns + column;
    if (layout == UPPER) {
        if (row > column) return;
        at = (u64)cell * ((u64)rows * (rows + 1) / 2) + (u64)column * (column + 1) / 2 + row;
    }
    put(OUTPUT, layout == INDEXED, at, used ? scratch[from + i] : 0);
}

#define PICK_INPUT(n) \
    if (task[6] == n) input = input##n, entries = entries##n;
#define SET_PARAMETER(n) in[SLOTS + RULERS + n] = parameter##n;

// `table` holds the start and index mask of each input slot, the start of each output slot, and then the steps.
// `numbers` holds the program's constants, the value of each ruler at each point, and then the matrices.
KERNEL(THREADS, 1, 1)
void fallback(u64 first_block, DECLARE_OUTPUT INPUTS(DECLARE_INPUT) PARAMETERS(DECLARE_PARAMETER),
              GLOBAL real *all_scratch, GLOBAL const u32 *RESTRICT table, GLOBAL const real *RESTRICT numbers,
              u32 words, u32 steps, u32 shift, u32 items, u32 columns) {
    GLOBAL real *scratch = all_scratch + BLOCK * words;
    const u32 batches = ((items - 1) >> shift) + 1;
    NO_UNROLL for (u32 batch = BLOCK_X; batch < batches; batch += BLOCKS_X) {
        NO_UNROLL for (u32 s = 0; s < steps; s++) {
            GLOBAL const u32 *task = table + 2 * SLOTS + RESULTS + s * STEP_WORDS;
            const u32 kind = task[0], count = task[1];
            NO_UNROLL for (u32 i = THREAD_X; i < count << shift; i += THREADS) {
                const u32 number = i >> shift, wanted = (batch << shift) + i - (number << shift);
                // The last batch is filled with copies of the last item, which are not stored.
                const u32 item = wanted < items ? wanted : items - 1;
                if (kind == SWEEP) {
                    sweep(scratch, task, numbers, i);
                } else if (kind == LOAD) {
                    GLOBAL const real *input = 0;
                    GLOBAL const u32 *entries = 0;
                    INPUTS(PICK_INPUT)
                    load(scratch, task, input, entries, i, number, item / columns, item % columns);
                } else if (kind == POINTS) {
                    real in[ARGUMENTS + 1], out[RESULTS + 1];
                    UNROLL for (int k = 0; k < SLOTS; k++) in[k] = scratch[table[2 * k] + (i & table[2 * k + 1])];
                    UNROLL for (int k = 0; k < RULERS; k++) in[SLOTS + k] = numbers[CONSTANTS + k * count + number];
                    PARAMETERS(SET_PARAMETER)
                    UNROLL for (int k = 0; k < CONSTANTS; k++) in[ARGUMENTS - CONSTANTS + k] = numbers[k];
                    program(in, out);
                    UNROLL for (int k = 0; k < RESULTS; k++) scratch[table[2 * SLOTS + k] + i] = out[k];
                } else if (wanted < items) {
                    store(scratch, task, OUTPUT, i, number, item / columns, item % columns, columns);
                }
            }
            BARRIER();
        }
    }
}
