// What a compiled module and the stand-in share.
struct Dim {
    unsigned x, y, z;
};
struct Place {
    Dim thread, block, grid;
    void (*barrier)();
};
struct Kernel {
    void (*run)(void **args);
    // One letter for each parameter: `*` for a pointer, or else the digit of its size.
    const char *parameters;
    int threads;
    char *shared, *shared_end;
    Place *place;
};
