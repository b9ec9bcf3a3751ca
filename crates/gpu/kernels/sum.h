// Sums in a fixed order, in the widest type that the device has.

// Stores the sum of every thread's `term` at `to`. All threads of the block must call it.
DEVICE void sum_block(LOCAL wide *terms, wide term, GLOBAL wide *to) {
    terms[THREAD_X] = term;
    BARRIER();
    if (THREAD_X == 0) {
        wide sum = 0;
        NO_UNROLL for (int k = 0; k < THREADS; k++) sum += terms[k];
        *to = sum;
    }
    BARRIER();
}
