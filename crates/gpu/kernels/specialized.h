// A form of known sizes: a block takes CELLS cells, with a sheet of SHEET_X × SHEET_Y threads for each.
//
// FORWARD gathers blocks into shared memory and sweeps them in place: a thread takes a whole line into registers, so
// that the matrix is a constant. Then each thread walks up the column of points above its place in the sheet. The last
// sweep to each slot is done there, slice by slice, so that no cube of derivatives is ever stored; along z it stays in
// registers. BACKWARD takes the columns through the transposed sweeps and scatters them.
//
// The form arrives as lists of the macros below, whose arguments are all constants, so every loop unrolls.

#define THREADS (SHEET_X * SHEET_Y * CELLS)

// A tensor in a cell's shared memory.
typedef struct {
    int extent[3], stride[3], start;
} Cube;

CONSTANT Cube cubes[] = {CUBES};
// The matrices, each with a row for every number that it makes, and the rulers.
CONSTANT real numbers[] = {NUMBERS};

#define EXTENT(cube, axis) cubes[cube].extent[axis]
#define STRIDE(cube, axis) cubes[cube].stride[axis]
#define VOLUME(cube) (EXTENT(cube, 0) * EXTENT(cube, 1) * EXTENT(cube, 2))

// Deals the numbers below `count` out to the threads of the block.
#define DEAL(i, count)                                                 \
    UNROLL for (int dealt = 0, i = thread; dealt < (count); dealt += THREADS, i += THREADS) if (i < (count))

DEVICE int place(int cube, int x, int y, int z) {
    return cubes[cube].start + x + y * STRIDE(cube, 1) + z * STRIDE(cube, 2);
}

// Returns where number `i` of a cube is, counting on through the cells of the block.
DEVICE int nth(int cube, u32 i) {
    const u32 nx = EXTENT(cube, 0), ny = EXTENT(cube, 1), nz = EXTENT(cube, 2);
    return i / (nx * ny * nz) * WORDS + place(cube, i % nx, i / nx % ny, i / (nx * ny) % nz);
}

// Contracts every line of cube `from` along `axis` into cube `to`, which may be in the same place.
DEVICE void sweep(LOCAL real *memory, int thread, int from, int to, int axis, int matrix, int accumulate) {
    const int a = axis == 0 ? 1 : 0, b = axis == 2 ? 1 : 2, columns = EXTENT(from, axis);
    const u32 na = EXTENT(from, a), nb = EXTENT(from, b);
    DEAL(i, (int)(CELLS * na * nb)) {
        const int cell = i / (na * nb), ia = i % na, ib = i / na % nb;
        const int source = cell * WORDS + cubes[from].start + ia * STRIDE(from, a) + ib * STRIDE(from, b);
        const int target = cell * WORDS + cubes[to].start + ia * STRIDE(to, a) + ib * STRIDE(to, b);
        real line[LONGEST];
        UNROLL for (int k = 0; k < columns; k++) line[k] = memory[source + k * STRIDE(from, axis)];
        UNROLL for (int row = 0; row < EXTENT(to, axis); row++) {
            real sum = numbers[matrix + row * columns] * line[0];
            UNROLL for (int k = 1; k < columns; k++) sum += numbers[matrix + row * columns + k] * line[k];
            if (accumulate) sum += memory[target + row * STRIDE(to, axis)];
            memory[target + row * STRIDE(to, axis)] = sum;
        }
    }
}

// Returns the number at (x, y, z) of the contraction of a cube along x or y.
DEVICE real across(LOCAL const real *own, int cube, int axis, int matrix, int x, int y, int z) {
    const int columns = EXTENT(cube, axis), row = matrix + (axis == 0 ? x : y) * columns;
    const int source = place(cube, axis == 0 ? 0 : x, axis == 0 ? y : 0, z);
    real sum = numbers[row] * own[source];
    UNROLL for (int k = 1; k < columns; k++) sum += numbers[row + k] * own[source + k * STRIDE(cube, axis)];
    return sum;
}

// Returns the number at height `z` of the contraction of a column.
DEVICE real along(const real *column, int height, int matrix, int z) {
    real sum = numbers[matrix + z * height] * column[0];
    UNROLL for (int k = 1; k < height; k++) sum += numbers[matrix + z * height + k] * column[k];
    return sum;
}

// The last block is filled with copies of the last cell, which reach every barrier and are not stored.
#define CLAMPED(cell) ((cell) < cells ? (cell) : cells - 1)
#define COVERS(cube) (x < EXTENT(cube, 0) && y < EXTENT(cube, 1))
#define UP(cube) UNROLL for (int k = 0; k < EXTENT(cube, 2); k++)

// The steps of FORWARD and BACKWARD. A cell has `size` numbers in a field, and a block starts at `offset` among them.
#define WAIT() BARRIER();
#define SWEEP(from, to, axis, matrix, accumulate) sweep(memory, thread, from, to, axis, matrix, accumulate);
#define LOAD(cube, n, indexed, size, offset)                                                       \
    DEAL(i, CELLS * VOLUME(cube)) {                                                                \
        const u64 at = (u64)CLAMPED(first + i / VOLUME(cube)) * size + offset + i % VOLUME(cube);  \
        memory[nth(cube, i)] = fetch(input##n, entries##n, indexed, at);                           \
    }
#define STORE_EACH(count, indexed, size, offset, value)                                            \
    DEAL(i, CELLS * count) if (first + i / count < cells)                                          \
        put(OUTPUT, indexed, (u64)(first + i / count) * size + offset + i % count, value);
#define STORE(cube, indexed, size, offset) STORE_EACH(VOLUME(cube), indexed, size, offset, memory[nth(cube, i)])
#define STORE_ZEROS(count, indexed, size, offset) STORE_EACH(count, indexed, size, offset, 0)

// Intel's runtime for CPUs, which alone has this extension, miscompiles sums that stay in registers across barriers.
#ifdef cl_intel_vec_len_hint
#define CARRIED volatile
#else
#define CARRIED
#endif

// COLUMNS and SUMS list the cubes whose columns are read from, and summed in, registers.
#define READ_COLUMN(cube)                                              \
    real column##cube[LONGEST];                                        \
    UP(cube) column##cube[k] = COVERS(cube) ? own[place(cube, x, y, k)] : 0;
#define START_SUM(cube)              \
    CARRIED real sum##cube[LONGEST]; \
    UP(cube) sum##cube[k] = 0;
#define WRITE_SUM(cube) \
    if (COVERS(cube)) UP(cube) own[place(cube, x, y, k)] = sum##cube[k];

// The steps of ARGUMENTS, which set input `i` of the program. A slot that `varies` not is the same throughout a cell.
#define FETCH(i, varies, n, indexed, size, offset) \
    in[i] = fetch(input##n, entries##n, indexed, (u64)CLAMPED(cell) * size + offset + (varies ? point : 0));
#define VALUE(i, varies, cube) in[i] = own[varies ? place(cube, x, y, z) : place(cube, 0, 0, 0)];
#define ACROSS(i, cube, axis, matrix) in[i] = across(own, cube, axis, matrix, x, y, z);
#define ALONG(i, cube, matrix) in[i] = along(column##cube, EXTENT(cube, 2), matrix, z);
#define RULER(i, axis, ruler) in[i] = numbers[ruler + (axis == 0 ? x : axis == 1 ? y : z)];
#define PARAMETER(i, n) in[i] = parameter##n;

// The steps of DELIVERIES, which pass on output `i` of the program, and of EXCHANGES, which follow a barrier.
// Successive heights take turns in the two planes of a `slice`, so one barrier for each is enough.
#define PUT(i, indexed, size, offset) \
    if (cell < cells) put(OUTPUT, indexed, (u64)cell * size + offset + point, out[i]);
#define ADD(i, cube) sum##cube[z] += out[i];
#define ADD_ALONG(i, cube, matrix) UP(cube) sum##cube[k] += numbers[matrix + k * POINTS_Z + z] * out[i];
#define POST(i, slice) own[place(slice, x, y, z % 2)] = out[i];
#define ADD_ACROSS(slice, cube, axis, matrix) \
    if (COVERS(cube)) sum##cube[z] += across(own, slice, axis, matrix, x, y, z % 2);

// Spelled out for each height, since not every compiler unrolls a loop around a barrier.
#define SLICE(height)                                             \
    {                                                             \
        const int z = height;                                     \
        if (x < POINTS_X && y < POINTS_Y) {                       \
            const int point = x + POINTS_X * (y + POINTS_Y * z);  \
            real in[ARGUMENT_COUNT + 1], out[RESULT_COUNT + 1];   \
            ARGUMENTS                                             \
            program(in, out);                                     \
            DELIVERIES                                            \
        }                                                         \
        EXCHANGES                                                 \
    }

KERNEL(SHEET_X, SHEET_Y, CELLS)
void specialized(u64 first_block, DECLARE_OUTPUT INPUTS(DECLARE_INPUT) PARAMETERS(DECLARE_PARAMETER), u32 cells) {
    SHARED real memory[CELLS * WORDS];
    // The remainders change nothing, but tell the compiler which of the tests on x and y always hold.
    const int x = (u32)THREAD_X % SHEET_X, y = (u32)THREAD_Y % SHEET_Y;
    const int thread = x + SHEET_X * (y + SHEET_Y * ((u32)THREAD_Z % CELLS));
    const u32 first = BLOCK * CELLS, cell = first + THREAD_Z;
    LOCAL real *own = memory + THREAD_Z * WORDS;
    FORWARD
    COLUMNS(READ_COLUMN)
    SUMS(START_SUM)
    HEIGHTS(SLICE)
    // The output's cubes take the place of the inputs'.
    BARRIER();
    SUMS(WRITE_SUM)
    BACKWARD
}
