// A form of known sizes: a block takes CELLS cells, with a sheet of SHEET_X × SHEET_Y threads for each.
//
// A thread gathers a column of each block along z. FORWARD takes the blocks to the points in steps: a thread holds a
// whole line of a cube in registers, so that each matrix entry is a constant, and cubes pass through shared memory to
// change their axis. Then a thread walks up one column of points. BACKWARD has the transposed steps, and ends in the
// columns that are scattered. Global memory is asked well before its answer is needed, and for many numbers at once.
//
// The form arrives as lists of the macros below, whose arguments are all constants, so every loop unrolls.

#define THREADS (SHEET_X * SHEET_Y * CELLS)
#define SHEET_POINTS (POINTS_X * POINTS_Y)
#define EACH(k, count) UNROLL for (int k = 0; k < (count); k++)

// The matrices, each with a row for every number that it makes, and the rulers.
CONSTANT real numbers[] = {NUMBERS};

// Adding to this zero, unlike the positive one, changes no number, so compilers leave the addition out.
#define NOTHING (-(real)0)

// Adds the product of a matrix and a line to `to`. If the matrix has a `parity`, 1 or −1, only its upper rows are
// given, each as an even part and then an odd part, and a pair of rows takes the products of one.
DEVICE void sweep(const real *from, real *to, int rows, int columns, int matrix, int parity) {
    const int evens = parity ? (columns + 1) / 2 : columns;
    real folded[LONGEST];
    EACH(k, columns) {
        const int mirror = columns - 1 - k;
        folded[k] = !parity || k == mirror ? from[k] : k < mirror ? from[mirror] + from[k] : from[mirror] - from[k];
    }
    EACH(row, parity ? (rows + 1) / 2 : rows) {
        const int mirror = parity ? rows - 1 - row : row, is_middle = parity && row == mirror;
        real even = NOTHING, odd = NOTHING;
        EACH(k, columns) {
            if (k < evens && !(is_middle && parity < 0)) even += numbers[matrix + row * columns + k] * folded[k];
            if (k >= evens && !(is_middle && parity > 0)) odd += numbers[matrix + row * columns + k] * folded[k];
        }
        to[row] += even + odd;
        if (mirror != row) to[mirror] += parity > 0 ? even - odd : odd - even;
    }
}

// Returns where a thread's line along `axis` starts in shared memory, if a cell has a × b such lines.
DEVICE int line_start(u32 thread, int axis, u32 a, u32 b) {
    return thread / (a * b) * WORDS + thread % a * (axis == 0 ? ROW : 1) + thread / a % b * (axis == 2 ? ROW : PLANE);
}

// Returns where a thread's column starts in a field, if each cell has `size` numbers and `count` columns from `offset`
// on. The block has `filled` cells from `first`; threads beyond them repeat the last one, and store nothing.
DEVICE u64 column_start(u32 thread, u32 first, u32 filled, u32 count, u32 size, u32 offset) {
    const u32 cell = thread / count < filled ? thread / count : filled - 1;
    return (u64)(first + cell) * size + offset + thread % count;
}
#define START(count, size, offset) column_start(thread, first, filled, count, size, offset)

// A column stays in its thread's registers from one phase to another.
#define COLUMN(cube, height)           \
    CARRIED real column##cube[height]; \
    EACH(k, height) column##cube[k] = 0;

// Gathering and scattering. Each has two halves, so that all indices are on their way before any is needed.
#define ENTRIES(cube, n, indexed, count, height, size, offset) \
    u32 entry##cube[height];                                   \
    if (indexed) EACH(k, height) entry##cube[k] = entries##n[START(count, size, offset) + k * count];
#define GATHER(cube, n, indexed, count, height, size, offset) \
    EACH(k, height)                                           \
    column##cube[k] = indexed ? gather(input##n, entry##cube[k]) : input##n[START(count, size, offset) + k * count];
#define TARGETS(cube, indexed, count, height, size, offset) \
    CARRIED u32 target##cube[height];                       \
    if (indexed) EACH(k, height) target##cube[k] = targets[START(count, size, offset) + k * count];
#define SCATTER(cube, indexed, count, height, size, offset)                                          \
    if (thread < filled * count) {                                                                   \
        GLOBAL real *to[height];                                                                     \
        real sum[height];                                                                            \
        EACH(k, height) {                                                                            \
            const u64 at = START(count, size, offset) + k * count;                                   \
            to[k] = indexed ? destination(OUTPUT, target##cube[k]) : output + at;                    \
            sum[k] = indexed ? with_sign(column##cube[k], target##cube[k]) : column##cube[k];        \
        }                                                                                            \
        if (add) EACH(k, height) if (!indexed || (target##cube[k] & ABSENT) < len) sum[k] += *to[k]; \
        EACH(k, height) if (!indexed || (target##cube[k] & ABSENT) != ABSENT) *to[k] = sum[k];       \
    }

// Copies the `size` numbers that a field has for each cell to shared memory, where they follow the planes.
#define OTHERS(cell, i) memory[(cell) * WORDS + PLANES * PLANE + (i)]
#define STAGE(n, indexed, size, start)                                                                          \
    EACH(round, (CELLS * size + THREADS - 1) / THREADS) {                                                       \
        const u32 i = thread + round * THREADS;                                                                 \
        const real value = fetch(input##n, entries##n, indexed, column_start(i, first, filled, size, size, 0)); \
        if (i < CELLS * size) OTHERS(i / size, start + i % size) = value;                                       \
    }

// A step of FORWARD or BACKWARD. Lines start as zero, and are added to. A cube in shared memory has a first `plane`.
#define STEP(axis, a, b)                                           \
    if (thread < CELLS * a * b) {                                  \
        LOCAL real *own = memory + line_start(thread, axis, a, b); \
        const int stride = axis == 0 ? 1 : axis == 1 ? ROW : PLANE;
#define END_STEP }
#define LINE(cube, len)   \
    real line##cube[len]; \
    EACH(k, len) line##cube[k] = NOTHING;
#define LOAD(cube, len, plane) EACH(k, len) line##cube[k] += own[plane * PLANE + k * stride];
#define STORE(cube, len, plane) EACH(k, len) own[plane * PLANE + k * stride] = line##cube[k];
#define RECALL(cube, len) EACH(k, len) line##cube[k] += column##cube[k];
#define KEEP(cube, len) EACH(k, len) column##cube[k] = line##cube[k];
#define SWEEP(from, to, rows, columns, matrix, parity) sweep(line##from, line##to, rows, columns, matrix, parity);

// STREAMS lists the inputs `i` of the program that are stored for each point. They are read AHEAD heights early.
#define READ_STREAM(i, n, size, offset, z) \
    stream##i[z] = input##n[START(SHEET_POINTS, size, offset) + (z) * SHEET_POINTS];
#define START_STREAM(i, n, size, offset)      \
    CARRIED real stream##i[POINTS_Z + AHEAD]; \
    EACH(z, AHEAD) READ_STREAM(i, n, size, offset, z)
#define FROM_STREAM(i, n, size, offset)                                  \
    if (z + AHEAD < POINTS_Z) READ_STREAM(i, n, size, offset, z + AHEAD) \
    in[i] = stream##i[z];

// These set input `i` of the program: INVARIANTS once for a column, and ARGUMENTS at each height `z`.
#define STAGED(i, start) in[i] = OTHERS(thread / SHEET_POINTS, start);
#define FETCH(i, n, indexed, size, offset) \
    in[i] = fetch(input##n, entries##n, indexed, START(SHEET_POINTS, size, offset) - thread % SHEET_POINTS);
#define PARAMETER(i, n) in[i] = parameter##n;
#define RULER(i, axis, ruler) \
    in[i] = numbers[ruler + (axis == 0 ? thread % POINTS_X : axis == 1 ? thread / POINTS_X % POINTS_Y : z)];
#define FROM_COLUMN(i, cube) in[i] = column##cube[z];
#define FROM_ROW(i, cube, height, matrix) \
    in[i] = NOTHING;                      \
    EACH(k, height) in[i] += numbers[matrix + z * height + k] * column##cube[k];
#define FROM_SHARED(i, plane) in[i] = own[(plane + z) * PLANE];

// DELIVERIES pass on output `i` of the program.
#define TO_COLUMN(i, cube) column##cube[z] = out[i];
#define TO_SHARED(i, plane) own[(plane + z) * PLANE] = out[i];
#define PUT(i, indexed, size, offset)   \
    if (thread < filled * SHEET_POINTS) \
        put(OUTPUT, indexed, START(SHEET_POINTS, size, offset) + z * SHEET_POINTS, out[i]);

// Spelled out for each height, since not every compiler unrolls so long a loop.
#define POINT(height)         \
    {                         \
        const int z = height; \
        STREAMS(FROM_STREAM)  \
        ARGUMENTS             \
        program(in, out);     \
        DELIVERIES            \
        KEEP_ORDER();         \
    }

KERNEL(SHEET_X, SHEET_Y, CELLS) MANY_REGISTERS
void specialized(u64 first_block, DECLARE_OUTPUT INPUTS(DECLARE_INPUT) PARAMETERS(DECLARE_PARAMETER), u32 cells) {
    SHARED real memory[CELLS * WORDS];
    // The remainder changes nothing, but tells the compiler which of the tests on the thread always hold.
    const u32 thread = (u32)(THREAD_X + SHEET_X * (THREAD_Y + SHEET_Y * THREAD_Z)) % THREADS;
    const u32 first = BLOCK * CELLS, filled = cells - first < CELLS ? cells - first : CELLS;
    COLUMNS
    STREAMS(START_STREAM)
    if (thread < CELLS * GATHERED) {
        ALL_ENTRIES
        GATHERS
    }
    STAGES
    FORWARD
    if (thread < CELLS * SHEET_POINTS) {
        LOCAL real *own = memory + line_start(thread, 2, POINTS_X, POINTS_Y);
        real in[ARGUMENT_COUNT + 1], out[RESULT_COUNT + 1];
        const int z = 0;
        INVARIANTS
        HEIGHTS(POINT)
    }
    ALL_TARGETS
    BACKWARD
    SCATTERS
}
