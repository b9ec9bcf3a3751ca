// The calls of PETSc. They are in C so that its headers settle the width of its integers, and check each signature.
// petsc.rs states the contract.

#include <petscksp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(PETSC_USE_COMPLEX) || !defined(PETSC_USE_REAL_DOUBLE) || !defined(PETSC_HAVE_HYPRE)
#error "this PETSc lacks hypre, or is not for real numbers in double precision"
#endif

// How many seconds a rank that PETSc has failed on waits for the others to come out of PETSc too.
#define PATIENCE 30.0

// The arrays of a `NodalMatrix`.
typedef struct {
    size_t block, nodes, owned, total;
    const uint32_t *numbers, *foreign, *columns;
    const size_t *starts;
    const double *values;
} Rows;

typedef struct {
    MPI_Comm ranks;
    // These stand in for the program's options, so that neither affects the other.
    PetscOptions options;
    Mat matrix;
    Vec b, x;
    KSP solver;
    char message[256];
} Solver;

static PetscErrorCode keep_message(MPI_Comm comm, int line, const char *function, const char *file, PetscErrorCode code,
                                   PetscErrorType type, const char *message, void *context) {
    (void)comm, (void)line, (void)file;
    Solver *s = context;
    if (type == PETSC_ERROR_INITIAL) snprintf(s->message, sizeof s->message, "%s: %s", function, message);
    return code;
}

static void enter(Solver *s) {
    s->message[0] = 0;
    PetscPushErrorHandler(keep_message, s);
    PetscOptionsPush(s->options);
}

static void leave(void) {
    PetscOptionsPop();
    PetscPopErrorHandler();
}

// Leaves together with all ranks. Returns NULL if none has failed, and otherwise this rank's message, if any.
static const char *settle(Solver *s, PetscErrorCode code) {
    leave();
    int failed = code != 0, any = 0, done = 0;
    MPI_Request request;
    MPI_Iallreduce(&failed, &any, 1, MPI_INT, MPI_MAX, s->ranks, &request);
    for (double start = MPI_Wtime(); !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE)) {
        if (failed && MPI_Wtime() - start > PATIENCE) {
            // The others wait for this rank inside PETSc, where nothing else can reach them.
            fprintf(stderr, "error: PETSc failed on one rank alone, in %s\n", s->message);
            MPI_Abort(s->ranks, 1);
        }
    }
    return any ? s->message : NULL;
}

// Starts PETSc unless the program has. Its world is this process, since other ranks may never come here.
static PetscErrorCode start(void) {
    static char *words[] = {"sumfact", "-skip_petscrc", "-no_signal_handler", NULL};
    char **arguments = words;
    int count = 3;
    PetscBool is_started, has_ended;
    PetscInitialized(&is_started), PetscFinalized(&has_ended);
    if (is_started && !has_ended) return 0;
    MPI_Comm_dup(MPI_COMM_SELF, &PETSC_COMM_WORLD);
    return PetscInitialize(&count, &arguments, NULL, NULL);
}

// Returns NULL if PETSc cannot start, or the memory has run out.
Solver *sumfact_petsc_new(MPI_Comm ranks, const char *options) {
    MPI_Comm own;
    MPI_Comm_dup(ranks, &own);
    Solver *s = start() ? NULL : calloc(1, sizeof *s);
    if (!s) return NULL;
    s->ranks = own;
    if (!PetscOptionsCreate(&s->options) && !PetscOptionsInsertString(s->options, options)) return s;
    free(s);
    return NULL;
}

static PetscErrorCode assemble(Solver *s, const Rows *rows) {
    PetscInt block = rows->block, owned = rows->owned, total = rows->total, *inside, *outside, *columns;
    size_t longest = 0;
    for (size_t i = 0; i < rows->nodes; i++) longest = PetscMax(longest, rows->starts[i + 1] - rows->starts[i]);
    PetscCall(PetscMalloc3(owned, &inside, owned, &outside, longest, &columns));
    // PETSc keeps the columns of this rank's own nodes apart from the others, and wants a bound on each count.
    for (PetscInt i = 0; i < owned; i++) {
        PetscInt counts[2] = {rows->foreign[i], rows->foreign[i]};
        for (size_t k = rows->starts[i]; k < rows->starts[i + 1]; k++) counts[rows->columns[k] >= rows->owned]++;
        inside[i] = PetscMin(counts[0], owned), outside[i] = PetscMin(counts[1], total - owned);
    }
    PetscCall(MatCreate(s->ranks, &s->matrix));
    PetscCall(MatSetSizes(s->matrix, block * owned, block * owned, block * total, block * total));
    PetscCall(MatSetType(s->matrix, MATAIJ));
    PetscCall(MatXAIJSetPreallocation(s->matrix, block, inside, outside, NULL, NULL));
    for (size_t i = 0; i < rows->nodes; i++) {
        PetscInt row = rows->numbers[i], count = rows->starts[i + 1] - rows->starts[i];
        for (PetscInt k = 0; k < count; k++) columns[k] = rows->numbers[rows->columns[rows->starts[i] + k]];
        const double *values = rows->values + rows->starts[i] * rows->block * rows->block;
        PetscCall(MatSetValuesBlocked(s->matrix, 1, &row, count, columns, values, ADD_VALUES));
    }
    PetscCall(PetscFree3(inside, outside, columns));
    PetscCall(MatAssemblyBegin(s->matrix, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(s->matrix, MAT_FINAL_ASSEMBLY));
    PetscCall(MatSetOption(s->matrix, MAT_SPD, PETSC_TRUE));
    return MatCreateVecs(s->matrix, &s->x, &s->b);
}

const char *sumfact_petsc_assemble(Solver *s, const Rows *rows) {
    enter(s);
    return settle(s, assemble(s, rows));
}

static PetscErrorCode set_up(Solver *s, const double *points) {
    PetscCall(KSPCreate(s->ranks, &s->solver));
    PetscCall(KSPSetOperators(s->solver, s->matrix, s->matrix));
    PetscCall(KSPSetFromOptions(s->solver));
    PetscCall(KSPSetComputeSingularValues(s->solver, PETSC_TRUE));
    if (points) {
        PC cycle;
        PetscInt block, rows;
        PetscCall(MatGetBlockSize(s->matrix, &block));
        PetscCall(MatGetLocalSize(s->matrix, &rows, NULL));
        PetscCall(KSPGetPC(s->solver, &cycle));
        PetscCall(PCSetCoordinates(cycle, block, rows / block, (double *)points));
    }
    PetscCall(KSPSetUp(s->solver));
    return KSPSetUpOnBlocks(s->solver);
}

const char *sumfact_petsc_set_up(Solver *s, const double *points) {
    enter(s);
    return settle(s, set_up(s, points));
}

static PetscErrorCode solve(Solver *s, double *values) {
    PetscInt len;
    double *b;
    const double *x;
    PetscCall(VecGetLocalSize(s->b, &len));
    PetscCall(VecGetArrayWrite(s->b, &b));
    PetscCall(PetscArraycpy(b, values, len));
    PetscCall(VecRestoreArrayWrite(s->b, &b));
    PetscCall(KSPSolve(s->solver, s->b, s->x));
    PetscCall(VecGetArrayRead(s->x, &x));
    PetscCall(PetscArraycpy(values, x, len));
    return VecRestoreArrayRead(s->x, &x);
}

const char *sumfact_petsc_solve(Solver *s, double *values) {
    enter(s);
    return settle(s, solve(s, values));
}

const char *sumfact_petsc_spectrum(Solver *s, double *least, double *most) {
    enter(s);
    return settle(s, KSPComputeExtremeSingularValues(s->solver, most, least));
}

static PetscErrorCode fix_polynomial(Solver *s, int degree, double least, double most) {
    PetscCall(KSPSetComputeSingularValues(s->solver, PETSC_FALSE));
    PetscCall(KSPSetType(s->solver, degree > 1 ? KSPCHEBYSHEV : KSPPREONLY));
    PetscCall(KSPSetNormType(s->solver, KSP_NORM_NONE));
    if (degree > 1) PetscCall(KSPChebyshevSetEigenvalues(s->solver, most, least));
    return KSPSetTolerances(s->solver, 0.0, 0.0, PETSC_DEFAULT, degree);
}

const char *sumfact_petsc_fix_polynomial(Solver *s, int degree, double least, double most) {
    enter(s);
    return settle(s, fix_polynomial(s, degree, least, most));
}

// Says whether the program has not ended PETSc.
int sumfact_petsc_is_running(void) {
    PetscBool has_ended;
    PetscFinalized(&has_ended);
    return !has_ended;
}

void sumfact_petsc_free(Solver *s) {
    enter(s);
    KSPDestroy(&s->solver), VecDestroy(&s->x), VecDestroy(&s->b), MatDestroy(&s->matrix);
    leave();
    PetscOptionsDestroy(&s->options);
    MPI_Comm_free(&s->ranks);
    free(s);
}
