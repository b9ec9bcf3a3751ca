#if USE_F64
typedef double real;
#else
typedef float real;
#endif

CONSTANT real WEIGHTS[3] = {1, 2, 4};

DEVICE real weigh(LOCAL const real *value, CONSTANT_PTR real *weights) {
    real sum = 0;
    UNROLL for (int i = 0; i < 3; i++) sum += weights[i] * *value;
    return sum;
}

// Reverses each block's 24 values, multiplies them by 7 times `scale`, and adds `shift`.
KERNEL(4, 3, 2) void reverse(GLOBAL const real *RESTRICT x, GLOBAL real *RESTRICT y, real scale, u64 shift) {
    SHARED real tile[24];
    const int thread = THREAD_X + 4 * (THREAD_Y + 3 * THREAD_Z);
    const u32 at = thread + 24 * (BLOCK_X + BLOCKS_X * (BLOCK_Y + BLOCKS_Y * BLOCK_Z));
    tile[thread] = x[at];
    BARRIER();
    y[at] = scale * weigh(tile + 23 - thread, WEIGHTS) + (real)(shift >> 32);
}

// The last thread adds `term` to `sum`, once for each thread of the grid.
KERNEL(8, 1, 1) void tally(GLOBAL real *sum, u32 term) {
    if (THREAD_X != 7 || BLOCK_X + BLOCK_Y + BLOCK_Z != BLOCKS_X + BLOCKS_Y + BLOCKS_Z - 3) return;
    NO_UNROLL for (u32 i = 0; i < BLOCKS_Z; i++) *sum += (real)(8 * BLOCKS_X * BLOCKS_Y * term);
}

// Each of the nine terms is one.
KERNEL(1, 1, 1) void identities(GLOBAL real *y, real x) {
    y[0] = fma(sin(x), sin(x), pow(cos(x), (real)2)) + exp(log(x)) / x + sqrt(x * x) / fabs(-x) + tan(atan2(x, x)) +
           fmax(x, -x) / x + fmin(x, x + x) / x + tanh(x) * cosh(x) / sinh(x) + (ceil(x) - floor(x)) +
           (sizeof(sqrt(x)) == sizeof(real));
}
