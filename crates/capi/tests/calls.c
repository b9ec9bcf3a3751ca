// Calls the C library on the CPU: rightly, with answers from the mathematics, and wrongly.
// Its arguments are a file of quadrilaterals and the library's version.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sumfact.h>

#define EXPECT(holds) ((holds) ? (void)0 : (printf("line %d: %s\n%s\n", __LINE__, #holds, sumfact_message()), exit(1)))
#define OK(call) EXPECT((call) == SUMFACT_OK)
#define FAILS(kind, words, call) EXPECT((call) == SUMFACT_ERROR_##kind && strstr(sumfact_message(), words))
#define IS_NULL(call) FAILS(ARGUMENT, "is null", call)

// Aligned for a double, and for nothing wider.
static double numbers[600], *const u = numbers + 1, *const v = numbers + 201, *const y = numbers + 401;
static sumfact_device *device;
static sumfact_mesh *mesh;
static sumfact_coefficient *made[64];
static size_t coefficients;

static sumfact_view view(double *data, size_t len) { return (sumfact_view){.data = data, .len = len}; }

static sumfact_coefficient *f(const char *text) {
    OK(sumfact_coefficient_parse(text, &made[coefficients]));
    return made[coefficients++];
}

static int dot_is(const double *a, const double *b, size_t n, double exact) {
    for (size_t i = 0; i < n; i++) exact -= a[i] * b[i];
    return fabs(exact) < 1e-12;
}

// The rectangle [0, 2] × [0, 1] in two squares, which are regions 5 and 6. Its side x = 2 is boundary 9.
static const double POINTS[] = {0, 0, 1, 0, 2, 0, 0, 1, 1, 1, 2, 1};
static const size_t CELLS[] = {0, 1, 3, 4, 1, 2, 4, 5}, FACES[] = {2, 5};
static const int64_t REGIONS[] = {5, 6}, BOUNDARIES[] = {9};
static const sumfact_mesh_arrays ARRAYS = {
    sizeof ARRAYS, 2, 0, 0, POINTS, 12, CELLS, 8, REGIONS, 2, FACES, 2, BOUNDARIES, 1, SUMFACT_BODIES_REFUSE, NULL, 0};

static sumfact_space *space_of(sumfact_family family, size_t components, size_t *n) {
    sumfact_space *space;
    const sumfact_space_options options = {.size = sizeof options, .components = components};
    OK(sumfact_space_new(device, mesh, family, 2, &options, &space));
    OK(sumfact_space_dofs(space, n));
    return space;
}

static void meshes_come_from_files_and_arrays(const char *path) {
    sumfact_mesh *coarse, *fine;
    size_t before, after;
    OK(sumfact_mesh_read(path, &coarse));
    OK(sumfact_mesh_refine(coarse, 1, &fine));
    OK(sumfact_mesh_cells(coarse, &before));
    OK(sumfact_mesh_cells(fine, &after));
    EXPECT(after == 4 * before && sumfact_mesh_dimension(fine, &after) == SUMFACT_OK && after == 2);
    sumfact_mesh_free(coarse);
    sumfact_mesh_free(fine);

    FAILS(IO, "absent.msh", sumfact_mesh_read("absent.msh", &fine));
    EXPECT(fine == NULL);
    FAILS(ARGUMENT, "UTF-8", sumfact_mesh_read("\xff", &fine));
    FAILS(ARGUMENT, "not 4", sumfact_mesh_unit_box(CELLS, 4, &fine));
    sumfact_mesh_arrays arrays = ARRAYS;
    arrays.cells_len = 7;
    EXPECT(sumfact_mesh_from_arrays(&arrays, &fine) != SUMFACT_OK && strstr(sumfact_message(), "7"));
    arrays.cells_len = (size_t)-1;
    FAILS(ARGUMENT, "check its length", sumfact_mesh_from_arrays(&arrays, &fine));
    arrays.points = NULL;
    IS_NULL(sumfact_mesh_from_arrays(&arrays, &fine));
}

static void simplices_stay_whole_unless_they_are_split(void) {
    const double points[] = {0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1};
    const size_t cells[] = {0, 1, 2, 3, 1, 2, 3, 4};
    sumfact_shape shape = SUMFACT_TETRAHEDRON;
    sumfact_mesh_arrays arrays = {.size = sizeof arrays, .dimension = 3, .points = points, .points_len = 15,
                                  .cells = cells, .cells_len = 8, .shapes = &shape, .shapes_len = 1};
    sumfact_mesh *whole, *split;
    sumfact_space *space;
    size_t count;
    OK(sumfact_mesh_from_arrays(&arrays, &whole));
    OK(sumfact_space_new(device, whole, SUMFACT_HCURL, 1, NULL, &space));
    EXPECT(sumfact_space_dofs(space, &count) == SUMFACT_OK && count == 9);
    OK(sumfact_mesh_split(whole, &split));
    EXPECT(sumfact_mesh_cells(split, &count) == SUMFACT_OK && count == 8);
    sumfact_space_free(space);
    sumfact_mesh_free(whole);
    sumfact_mesh_free(split);
    shape = 8;
    FAILS(ARGUMENT, "shape", sumfact_mesh_from_arrays(&arrays, &whole));
}

static void bodies_that_touch_are_refused_fused_or_left_apart(const char *path) {
    const double points[] = {0, 1, 1, 2};
    const size_t cells[] = {0, 1, 2, 3};
    sumfact_mesh_arrays arrays = {
        .size = sizeof arrays, .dimension = 1, .points = points, .points_len = 4, .cells = cells, .cells_len = 4};
    sumfact_mesh *rods;
    FAILS(MESH, "touch", sumfact_mesh_from_arrays(&arrays, &rods));
    for (arrays.bodies = SUMFACT_BODIES_FUSE; arrays.bodies <= SUMFACT_BODIES_APART; arrays.bodies++) {
        sumfact_space *space;
        size_t dofs;
        OK(sumfact_mesh_from_arrays(&arrays, &rods));
        OK(sumfact_space_new(device, rods, SUMFACT_H1, 1, NULL, &space));
        OK(sumfact_space_dofs(space, &dofs));
        EXPECT(dofs == (arrays.bodies == SUMFACT_BODIES_FUSE ? 3 : 4));
        sumfact_space_free(space);
        sumfact_mesh_free(rods);
    }
    sumfact_mesh_options options = {.size = sizeof options, .bodies = 3};
    FAILS(ARGUMENT, "bodies", sumfact_mesh_read_with(path, &options, &rods));
    options.bodies = SUMFACT_BODIES_FUSE;
    OK(sumfact_mesh_read_with(path, &options, &rods));
    sumfact_mesh_free(rods);
    options.groups = "material";
    FAILS(ARGUMENT, "VTK file", sumfact_mesh_read_with(path, &options, &rods));
}

static void a_value_with_no_name_leaves_what_is_excepted(void) {
    const size_t cells = 1;
    sumfact_coefficient *flux = f("1 + x");
    sumfact_mesh *rod;
    sumfact_space *space;
    double b[2];
    OK(sumfact_coefficient_except(flux, "xmin"));
    OK(sumfact_mesh_unit_box(&cells, 1, &rod));
    OK(sumfact_space_new(device, rod, SUMFACT_H1, 1, NULL, &space));
    OK(sumfact_space_neumann(space, flux, view(b, 2)));
    EXPECT(b[0] + b[1] == 2);
    sumfact_space_free(space);
    sumfact_mesh_free(rod);
}

static void structs_of_other_versions_are_read_as_far_as_they_go(void) {
    sumfact_mesh *other;
    struct {
        sumfact_mesh_arrays known;
        size_t newer;
    } arrays = {ARRAYS, 1};
    arrays.known.size = sizeof arrays;
    FAILS(UNAVAILABLE, "newer libsumfact", sumfact_mesh_from_arrays(&arrays.known, &other));
    arrays.newer = 0;
    OK(sumfact_mesh_from_arrays(&arrays.known, &other));
    sumfact_mesh_free(other);
    arrays.known.size = offsetof(sumfact_mesh_arrays, regions), arrays.known.regions_len = 99;
    OK(sumfact_mesh_from_arrays(&arrays.known, &other));
    sumfact_mesh_free(other);
    arrays.known.size = 0;
    FAILS(ARGUMENT, "sizeof", sumfact_mesh_from_arrays(&arrays.known, &other));

    sumfact_counters counters = {.size = offsetof(sumfact_counters, downloads), .uploads = 7, .downloads = 7};
    OK(sumfact_device_counters(device, &counters));
    EXPECT(counters.uploads == 0 && counters.downloads == 7);
}

static void each_term_gives_its_integral(void) {
    sumfact_coefficient *stepped = f("1");
    OK(sumfact_coefficient_on(stepped, "6", "3"));
    const struct {
        sumfact_family family;
        size_t components;
        sumfact_term term;
        const char *u, *v;
        double exact;
    } cases[] = {
        {SUMFACT_L2, 1, {SUMFACT_MASS, stepped}, "x", "1", 5},
        {SUMFACT_H1, 1, {SUMFACT_DIFFUSION, f("2, 5; -1, 3")}, "x", "y", -2},
        {SUMFACT_H1, 1, {SUMFACT_CONVECTION, f("3, 0")}, "x", "y", 3},
        {SUMFACT_HCURL, 1, {SUMFACT_CURL_CURL, f("1")}, "-y, x", "0, x", 4},
        {SUMFACT_HDIV, 1, {SUMFACT_DIV_DIV, f("1")}, "x, 2*y", "x, 0", 6},
        {SUMFACT_H1, 2, {SUMFACT_ELASTICITY, f("2, 3")}, "x, 0", "x, y", 20},
        {SUMFACT_H1, 1, {SUMFACT_ROBIN, f("1")}, "x", "1", 6},
    };
    for (size_t i = 0, n; i < sizeof cases / sizeof *cases; i++) {
        sumfact_space *space = space_of(cases[i].family, cases[i].components, &n);
        const sumfact_operator_options options = {.size = sizeof options, .assembly = (int)i % 4};
        sumfact_operator *a;
        OK(sumfact_operator_new(space, &cases[i].term, 1, &options, &a));
        OK(sumfact_space_interpolate(space, f(cases[i].u), view(u, n)));
        OK(sumfact_space_interpolate(space, f(cases[i].v), view(v, n)));
        sumfact_space_free(space);
        OK(sumfact_operator_apply(a, view(u, n), view(y, n)));
        EXPECT(dot_is(v, y, n, cases[i].exact));
        OK(sumfact_operator_apply_add(a, view(u, n), view(y, n)));
        EXPECT(dot_is(v, y, n, 2 * cases[i].exact));
        OK(sumfact_operator_apply_transposed(a, view(v, n), view(y, n)));
        EXPECT(dot_is(u, y, n, cases[i].exact));
        sumfact_operator_free(a);
    }
}

static void a_lobatto_mass_matrix_in_f32_is_its_diagonal(void) {
    const sumfact_space_options options = {sizeof options, 1, 2, SUMFACT_LOBATTO, SUMFACT_F32};
    sumfact_space *space;
    sumfact_operator *m;
    float diagonal[6], trace = 0;
    OK(sumfact_space_new(device, mesh, SUMFACT_H1, 1, &options, &space));
    OK(sumfact_operator_new(space, &(sumfact_term){SUMFACT_MASS, f("1")}, 1, NULL, &m));
    OK(sumfact_operator_diagonal(m, (sumfact_view){diagonal, 6, SUMFACT_DEVICE_POINTER, SUMFACT_F32}));
    for (int i = 0; i < 6; i++) trace += diagonal[i];
    EXPECT(fabsf(trace - 2) < 1e-6f);
    FAILS(ARGUMENT, "f64 and f32", sumfact_operator_diagonal(m, view(y, 6)));
    sumfact_operator_free(m);
    sumfact_space_free(space);
}

static void solves_report_and_mistakes_give_statuses(void) {
    size_t n, count, fixed[2];
    double error;
    sumfact_space *space = space_of(SUMFACT_H1, 1, &n), *other = space_of(SUMFACT_L2, 1, &count);
    sumfact_coefficient *side;
    sumfact_operator *a, *mixed;
    sumfact_dirichlet *wall, *whole;
    sumfact_solver *solver;
    sumfact_term term = {SUMFACT_MASS, f("1")};
    const sumfact_operator_options test = {.size = sizeof test, .test_space = other};
    OK(sumfact_operator_new(space, &term, 1, &test, &mixed));
    FAILS(NOT_SQUARE, "one space", sumfact_operator_diagonal(mixed, view(y, n)));
    term.kind = SUMFACT_DIFFUSION;
    OK(sumfact_operator_new(space, &term, 1, NULL, &a));

    // u = x is fixed on the right, and has the flux -1 on the left.
    OK(sumfact_coefficient_piecewise(&side));
    OK(sumfact_coefficient_on(side, "9", "x"));
    OK(sumfact_space_dirichlet(space, side, &wall));
    OK(sumfact_space_dirichlet(space, f("x"), &whole));
    OK(sumfact_dirichlet_dofs(wall, fixed, 2, &count));
    EXPECT(count == 3 && fixed[0] < fixed[1]);
    OK(sumfact_space_neumann(space, f("-(x < 1e-9)"), view(y, n)));
    sumfact_solver_options options = {sizeof options, SUMFACT_PRECONDITIONER_JACOBI, wall, 1e-13, 1};
    sumfact_report report = {.size = sizeof report};
    memset(u, 0, n * sizeof *u);
    OK(sumfact_solver_new(a, &options, &solver));
    FAILS(ARGUMENT, "sizeof", sumfact_solver_solve(solver, view(y, n), view(u, n), &(sumfact_report){0}));
    EXPECT(dot_is(u, u, n, 0));
    FAILS(SOLVER, "iteration", sumfact_solver_solve(solver, view(y, n), view(u, n), &report));
    EXPECT(report.iterations == 1 && report.tolerance == 1e-13 && report.residual > 1e-3 && report.error_estimate > 1e-7);
    sumfact_solver_free(solver);
    options.max_iterations = 0;
    OK(sumfact_solver_new(a, &options, &solver));
    OK(sumfact_solver_set_dirichlet(solver, wall));
    OK(sumfact_solver_solve(solver, view(y, n), view(u, n), NULL));
    OK(sumfact_space_l2_error(space, view(u, n), f("x"), &error));
    EXPECT(error < 1e-11);
    double found[4];
    OK(sumfact_space_probe(space, view(u, n), "u, grad(u).x", (double[]){0.3, 0.4, 0, 0}, 2, found, 4));
    EXPECT(fabs(found[0] - 0.3) + fabs(found[1] - 1) + fabs(found[2]) + fabs(found[3] - 1) < 1e-9);
    FAILS(ARGUMENT, "distance of 2.000e0", sumfact_space_probe(space, view(u, n), "u", (double[]){-2, 0}, 1, found, 1));
    IS_NULL(sumfact_space_probe(space, view(u, n), "u", NULL, 1, found, 1));
    OK(sumfact_space_integral(space, view(u, n), "dot(grad(u), n), 1", "9", found, 2));
    EXPECT(found[1] > 0.1 && fabs(found[0] - found[1]) < 1e-9);
    FAILS(ARGUMENT, "1 entries where 2", sumfact_space_integral(space, view(u, n), "grad(u)", NULL, found, 1));

    FAILS(ARGUMENT, "other unknowns", sumfact_solver_set_dirichlet(solver, whole));
    FAILS(ARGUMENT, "14 entries where 15", sumfact_operator_apply(a, view(u, n - 1), view(y, n)));
    FAILS(ARGUMENT, "16 entries where 15", sumfact_solver_solve(solver, view(y, n), view(u, n + 1), NULL));
    FAILS(ARGUMENT, "0 entries where 15", sumfact_space_source(space, term.coefficient, view(NULL, 0)));
    FAILS(ARGUMENT, "overlap", sumfact_operator_apply(a, view(u, n), view(u + n - 1, n)));
    FAILS(ARGUMENT, "cl_mem", sumfact_operator_diagonal(a, (sumfact_view){y, n, SUMFACT_OPENCL_BUFFER, SUMFACT_F64}));
    FAILS(ARGUMENT, "kind of memory", sumfact_operator_diagonal(a, (sumfact_view){y, n, -1, SUMFACT_F64}));
    FAILS(ARGUMENT, "not a family", sumfact_space_new(device, mesh, 4, 1, NULL, &(sumfact_space *){0}));
    FAILS(LIMIT, "order", sumfact_space_new(device, mesh, SUMFACT_H1, (size_t)-1, NULL, &(sumfact_space *){0}));
    FAILS(EXPRESSION, "sin(", sumfact_coefficient_on(side, "9", "sin("));
    FAILS(ARGUMENT, "no backend", sumfact_device_open("abacus", 0, &(sumfact_device *){0}));
    FAILS(IO, "absent", sumfact_vtu_write("absent/u.vtu", &(sumfact_vtu_field){"u", space, view(u, n)}, 1));

    IS_NULL(sumfact_device_from_env(NULL));
    IS_NULL(sumfact_device_open(NULL, 0, &(sumfact_device *){0}));
    IS_NULL(sumfact_device_from_cuda_stream(NULL, NULL));
    IS_NULL(sumfact_device_from_hip_stream(NULL, NULL));
    IS_NULL(sumfact_device_from_opencl_queue(NULL, &(sumfact_device *){0}));
    IS_NULL(sumfact_device_synchronize(NULL));
    IS_NULL(sumfact_device_counters(device, NULL));
    IS_NULL(sumfact_mesh_read(NULL, &(sumfact_mesh *){0}));
    IS_NULL(sumfact_mesh_unit_box(NULL, 2, &(sumfact_mesh *){0}));
    IS_NULL(sumfact_mesh_from_arrays(NULL, &(sumfact_mesh *){0}));
    IS_NULL(sumfact_mesh_refine(NULL, 1, &(sumfact_mesh *){0}));
    IS_NULL(sumfact_mesh_dimension(NULL, &count));
    IS_NULL(sumfact_mesh_cells(mesh, NULL));
    IS_NULL(sumfact_coefficient_parse(NULL, &(sumfact_coefficient *){0}));
    IS_NULL(sumfact_coefficient_on(side, NULL, "1"));
    IS_NULL(sumfact_space_new(device, NULL, SUMFACT_H1, 1, NULL, &(sumfact_space *){0}));
    IS_NULL(sumfact_space_dofs(NULL, &count));
    IS_NULL(sumfact_space_interpolate(space, NULL, view(u, n)));
    IS_NULL(sumfact_space_source(NULL, side, view(u, n)));
    IS_NULL(sumfact_space_neumann(space, side, view(NULL, n)));
    IS_NULL(sumfact_space_l2_error(space, view(NULL, n), side, &error));
    IS_NULL(sumfact_space_dirichlet(space, side, NULL));
    IS_NULL(sumfact_dirichlet_dofs(wall, NULL, 3, &count));
    IS_NULL(sumfact_operator_new(space, NULL, 1, NULL, &(sumfact_operator *){0}));
    IS_NULL(sumfact_operator_new(space, &(sumfact_term){SUMFACT_MASS, NULL}, 1, NULL, &(sumfact_operator *){0}));
    IS_NULL(sumfact_operator_apply(NULL, view(u, n), view(y, n)));
    IS_NULL(sumfact_operator_apply_add(a, view(NULL, n), view(y, n)));
    IS_NULL(sumfact_operator_apply_transposed(a, view(u, n), view(NULL, n)));
    IS_NULL(sumfact_solver_new(NULL, NULL, &(sumfact_solver *){0}));
    IS_NULL(sumfact_solver_set_dirichlet(solver, NULL));
    IS_NULL(sumfact_solver_solve(NULL, view(y, n), view(u, n), NULL));
    IS_NULL(sumfact_vtu_write("u.vtu", &(sumfact_vtu_field){NULL, space, view(u, n)}, 1));

    sumfact_space_free(space), sumfact_space_free(other), sumfact_space_free(NULL);
    sumfact_operator_free(a), sumfact_operator_free(mixed);
    sumfact_dirichlet_free(wall), sumfact_dirichlet_free(whole);
    sumfact_coefficient_free(side);
    sumfact_solver_free(solver);
}

int main(int argc, char **argv) {
    EXPECT(argc == 3 && !strcmp(sumfact_version(), argv[2]) && !*sumfact_message() && !*sumfact_device_label(NULL));
    OK(sumfact_device_open("cpu", 0, &device));
    OK(sumfact_mesh_from_arrays(&ARRAYS, &mesh));
    meshes_come_from_files_and_arrays(argv[1]);
    simplices_stay_whole_unless_they_are_split();
    bodies_that_touch_are_refused_fused_or_left_apart(argv[1]);
    a_value_with_no_name_leaves_what_is_excepted();
    structs_of_other_versions_are_read_as_far_as_they_go();
    each_term_gives_its_integral();
    a_lobatto_mass_matrix_in_f32_is_its_diagonal();
    solves_report_and_mistakes_give_statuses();
    OK(sumfact_device_synchronize(device));
    while (coefficients) sumfact_coefficient_free(made[--coefficients]), made[coefficients] = NULL;
    sumfact_mesh_free(mesh), mesh = NULL;
    sumfact_device_free(device), device = NULL;
}
