// A form with large matrices, as on simplices: a block takes CELLS cells, so that a sweep is a product of two matrices.
//
// The cubes lie in shared memory, each number with the cells side by side. The matrices stay in global memory, cut into
// panels of ROWS rows. A thread takes a panel and a few cells, and keeps that tile of sums in registers.
//
// The form arrives as lists of the macros below.

#define EACH(k, count) UNROLL for (int k = 0; k < (count); k++)
// An odd STRIDE keeps a cell's numbers in different banks.
#define AT(number, cell) memory[(number) * STRIDE + (cell)]
// The numbers that a thread asks global memory for at once.
#define BURST 4

// Returns where item `i` is in a field that has `size` numbers for a cell, if the items are `count` of each cell's from
// `offset` on. The block has `filled` cells from `first`; items beyond them repeat the last cell.
DEVICE u64 position(u32 i, u32 first, u32 filled, u32 count, u32 size, u32 offset) {
    return (u64)(first + (i / count < filled ? i / count : filled - 1)) * size + offset + i % count;
}
#define POSITION(i, count, size, offset) position(i, first, filled, count, size, offset)

// Moves a block of a field to or from the numbers of shared memory that begin at `start`.
#define GATHER(n, indexed, count, size, offset, start)                                                   \
    NO_UNROLL for (u32 i = thread; i < CELLS * count; i += BURST * THREADS) {                            \
        real value[BURST];                                                                               \
        EACH(k, BURST)                                                                                   \
        value[k] = fetch(input##n, entries##n, indexed, POSITION(i + k * THREADS, count, size, offset)); \
        EACH(k, BURST) {                                                                                 \
            const u32 item = i + k * THREADS;                                                            \
            if (item < CELLS * count) AT(start + item % count, item / count) = value[k];                 \
        }                                                                                                \
    }
#define SCATTER(indexed, count, size, offset, start, used)                                                 \
    NO_UNROLL for (u32 i = thread; i < filled * count; i += BURST * THREADS) {                             \
        u32 target[BURST];                                                                                 \
        EACH(k, BURST) target[k] = indexed ? targets[POSITION(i + k * THREADS, count, size, offset)] : 0;  \
        EACH(k, BURST) {                                                                                   \
            const u32 item = i + k * THREADS;                                                              \
            if (item < filled * count)                                                                     \
                deliver(OUTPUT, indexed, target[k], POSITION(item, count, size, offset),                   \
                        used ? AT(start + item % count, item / count) : 0);                                \
        }                                                                                                  \
    }

// Multiplies `count` panels, whose records begin at `start` in the table, by tiles of `width` cells.
//
// A record has the panel's number of columns, where the table lists them, where its entries are, whether it adds to
// its result, and its rows. Rows and columns are numbers of shared memory, and rows that it lacks are ABSENT.
DEVICE void products(LOCAL real *memory, GLOBAL const u32 *table, GLOBAL const real *numbers, u32 thread, u32 start,
                     u32 count, int width) {
    const u32 tiles = CELLS / width;
    NO_UNROLL for (u32 task = thread; task < count * tiles; task += THREADS) {
        GLOBAL const u32 *record = table + start + task / tiles * (4 + ROWS), *columns = table + record[1];
        GLOBAL const real *entries = numbers + record[2];
        const u32 cell = task % tiles, len = record[0];
        real sums[ROWS][WIDEST];
        EACH(r, ROWS) EACH(c, width) sums[r][c] = 0;
        // Columns come in pairs, so that one's loads are under way during the other's arithmetic.
        NO_UNROLL for (u32 j = 0; j < len; j += 2) EACH(k, 2) {
            const u32 column = columns[j + k];
            real x[WIDEST];
            EACH(c, width) x[c] = AT(column, cell + c * tiles);
            EACH(r, ROWS) {
                const real entry = entries[(j + k) * ROWS + r];
                EACH(c, width) sums[r][c] += entry * x[c];
            }
        }
        const u32 adds = record[3];
        EACH(r, ROWS) {
            const u32 row = record[4 + r];
            if (row != ABSENT) EACH(c, width) {
                if (adds) sums[r][c] += AT(row, cell + c * tiles);
                AT(row, cell + c * tiles) = sums[r][c];
            }
        }
    }
}
#define PRODUCTS(start, count, width) products(memory, table, numbers, thread, start, count, width);

// ARGUMENTS set input `i` of the program. A slot of `count` 1 has one number for a whole cell.
#define FROM_SHARED(i, count, start) in[i] = AT(start + point % count, cell);
#define FETCH(i, n, indexed, count, size, offset) \
    in[i] = fetch(input##n, entries##n, indexed, POSITION(cell * count + point % count, count, size, offset));
#define RULER(i, start) in[i] = numbers[start + point];
#define PARAMETER(i, n) in[i] = parameter##n;
// DELIVERIES pass on output `i`. It may take the place of an input, which only this thread reads at this point.
#define TO_SHARED(i, start) AT(start + point, cell) = out[i];

KERNEL(THREADS, 1, 1) MANY_REGISTERS
void dense(u64 first_block, DECLARE_OUTPUT INPUTS(DECLARE_INPUT) PARAMETERS(DECLARE_PARAMETER),
           GLOBAL const u32 *RESTRICT table, GLOBAL const real *RESTRICT numbers, u32 cells) {
    SHARED real memory[WORDS * STRIDE];
    const u32 thread = (u32)THREAD_X % THREADS;
    const u32 first = BLOCK * CELLS, filled = cells - first < CELLS ? cells - first : CELLS;
    GATHERS
    SHARED_BARRIER();
    FORWARD
    NO_UNROLL for (u32 item = thread; item < CELLS * POINTS; item += THREADS) {
        const u32 cell = item / POINTS, point = item % POINTS;
        real in[ARGUMENT_COUNT + 1], out[RESULT_COUNT + 1];
        ARGUMENTS
        program(in, out);
        DELIVERIES
    }
    SHARED_BARRIER();
    BACKWARD
    SCATTERS
}
