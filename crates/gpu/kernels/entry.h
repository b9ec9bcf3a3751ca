// One entry of a product with stored numbers.

// Adds to `sum` the terms of the unknown that a scatter lists in place `i`. The list is in falling order of the number
// of terms, and its first `layers[k]` unknowns have a term in layer k. So the threads of a warp read neighbouring
// terms, in a fixed order.
DEVICE real add_terms(real sum, GLOBAL const real *terms, GLOBAL const u32 *layers, u32 i) {
    u32 at = i;
    for (u32 layer = *layers; i < layer; layer = *++layers) {
        sum += terms[at];
        at += layer;
    }
    return sum;
}

// Adds to `sum` the product of `input` with row `i` of a matrix in compressed rows.
DEVICE real add_row(real sum, GLOBAL const real *input, GLOBAL const u64 *starts, GLOBAL const u32 *columns,
                    GLOBAL const real *values, u64 i) {
    for (u64 k = starts[i]; k < starts[i + 1]; k++) sum += values[k] * input[columns[k]];
    return sum;
}
