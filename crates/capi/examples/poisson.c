// Solves -Δu = f on the unit cube for a known cubic u, checks the answer, and writes it to the file that is named.
#include <stdio.h>
#include <stdlib.h>
#include <sumfact.h>

static void check(sumfact_status status) {
    if (status == SUMFACT_OK) return;
    fprintf(stderr, "error: %s\n", sumfact_message());
    exit(1);
}

int main(int argc, char **argv) {
    sumfact_device *device;
    sumfact_mesh *mesh;
    sumfact_space *space;
    size_t n;
    check(sumfact_device_from_env(&device));
    if (*sumfact_device_notices(device)) fprintf(stderr, "%s\n", sumfact_device_notices(device));
    check(sumfact_mesh_unit_box((size_t[]){3, 3, 2}, 3, &mesh));
    check(sumfact_space_new(device, mesh, SUMFACT_H1, 3, NULL, &space));
    check(sumfact_space_dofs(space, &n));

    sumfact_coefficient *one, *f, *exact;
    check(sumfact_coefficient_parse("1", &one));
    check(sumfact_coefficient_parse("-6*x - 2*z", &f));
    check(sumfact_coefficient_parse("x^3 + y^2*z", &exact));

    sumfact_operator *a;
    sumfact_dirichlet *wall;
    sumfact_solver *solver;
    check(sumfact_operator_new(space, &(sumfact_term){SUMFACT_DIFFUSION, one}, 1, NULL, &a));
    check(sumfact_space_dirichlet(space, exact, &wall));
    const sumfact_solver_options options = {.size = sizeof options, .dirichlet = wall};
    check(sumfact_solver_new(a, &options, &solver));

    const sumfact_view b = {.data = calloc(n, sizeof(double)), .len = n};
    const sumfact_view u = {.data = calloc(n, sizeof(double)), .len = n};
    sumfact_report report = {.size = sizeof report};
    double error;
    check(sumfact_space_source(space, f, b));
    check(sumfact_solver_solve(solver, b, u, &report));
    check(sumfact_space_l2_error(space, u, exact, &error));
    printf("%s: %zu unknowns, %zu iterations, error %.1e\n", sumfact_device_label(device), n, report.iterations, error);
    if (argc > 1) check(sumfact_vtu_write(argv[1], &(sumfact_vtu_field){"u", space, u}, 1));

    free(b.data);
    free(u.data);
    sumfact_solver_free(solver);
    sumfact_dirichlet_free(wall);
    sumfact_operator_free(a);
    sumfact_coefficient_free(one);
    sumfact_coefficient_free(f);
    sumfact_coefficient_free(exact);
    sumfact_space_free(space);
    sumfact_mesh_free(mesh);
    sumfact_device_free(device);
    return error < 1e-9 ? 0 : 1;
}
