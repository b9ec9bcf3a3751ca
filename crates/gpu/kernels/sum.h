// Sums in a fixed order, in the widest type that the device has.

// The terms that a thread adds between two barriers.
#define FAN 8

// Returns to the first thread the sum of every thread's `term`, added by a tree. All threads of the block must call it.
DEVICE wide sum_block(LOCAL wide *terms, wide term) {
    terms[THREAD_X] = term;
    BARRIER();
    for (int width = THREADS; width > 1; width = (width + FAN - 1) / FAN) {
        const int narrower = (width + FAN - 1) / FAN;
        if (THREAD_X < narrower) {
            wide sum = 0;
            for (int k = THREAD_X; k < width; k += narrower) sum += terms[k];
            terms[THREAD_X] = sum;
        }
        BARRIER();
    }
    // Each thread reads the place that it alone writes, so the next sum can start at once.
    return terms[THREAD_X];
}
