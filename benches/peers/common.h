/* Arguments, geometry, timing and output for all the drivers. Valid as C and as C++. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  const char *problem, *variants;
  int order, quad, cells, repeat;
  /* The fastest variant so far, and a JSON list of all that were timed. */
  double seconds, form;
  char best[64], tried[1024];
} Run;

static inline int is_problem(const Run *run, const char *name) { return !strcmp(run->problem, name); }

/* Whether a comma-separated list holds a word. */
static inline int lists(const char *list, const char *word) {
  const size_t n = strlen(word);
  for (const char *at = list; n && (at = strstr(at, word)); at += n)
    if ((at == list || at[-1] == ',') && (at[n] == ',' || !at[n])) return 1;
  return 0;
}

static inline Run parse_run(int argc, char **argv, const char *problems, const char *variants) {
  Run run;
  memset(&run, 0, sizeof run);
  if (argc == 5 || argc == 6) {
    run.problem = argv[1], run.order = atoi(argv[2]), run.cells = atoi(argv[3]), run.repeat = atoi(argv[4]);
    run.variants = argc == 6 ? argv[5] : variants;
    run.quad = run.order + (is_problem(&run, "bp5") ? 1 : 2);
    if (lists(problems, run.problem) && run.order >= 1 && run.order <= 8 && run.cells > 0 && run.repeat > 0) return run;
  }
  fprintf(stderr, "usage: %s {%s} ORDER(1-8) CELLS_PER_SIDE REPEAT [%s]\n", argv[0], problems, variants);
  exit(2);
}

static inline void deform(double x[3]) {
  const double s = 0.1 * sin(M_PI * x[0]) * sin(M_PI * x[1]) * sin(M_PI * x[2]);
  x[0] += s, x[1] += 0.7 * s, x[2] -= 0.5 * s;
}

static inline double field(double x, double y, double z) { return sin(x + 2 * y + 3 * z); }

static inline double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static inline int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Median time of run->repeat calls, after one that warms up. */
static inline double median_seconds(const Run *run, void (*apply)(void *), void *context) {
  const int n = run->repeat;
  double *t = (double *)malloc(n * sizeof *t);
  apply(context);
  for (int i = 0; i < n; i++) {
    const double start = now();
    apply(context);
    t[i] = now() - start;
  }
  qsort(t, n, sizeof *t, ascending);
  const double median = (t[(n - 1) / 2] + t[n / 2]) / 2;
  free(t);
  return median;
}

/* Keeps the fastest variant. v is A u; every variant must give the same u.v. */
static inline void record(Run *run, const char *variant, double seconds, const double *u, const double *v, long n) {
  long double sum = 0;
  for (long i = 0; i < n; i++) sum += (long double)u[i] * v[i];
  const double form = (double)sum;
  const size_t used = strlen(run->tried);
  if (!isfinite(form) || (used && fabs(form - run->form) > 1e-9 * fabs(form))) {
    fprintf(stderr, "%s gives form %.17g, %s gave %.17g\n", variant, form, run->best, run->form);
    exit(1);
  }
  snprintf(run->tried + used, sizeof run->tried - used, "%s\"%s\": %.6g", used ? ", " : "", variant, seconds);
  if (!used || seconds < run->seconds) {
    run->seconds = seconds, run->form = form;
    snprintf(run->best, sizeof run->best, "%s", variant);
  }
}

static inline int report(const Run *run, const char *build, long dofs) {
  if (!*run->tried) return fprintf(stderr, "no such variant: %s\n", run->variants), 2;
  printf("{\"build\": \"%s\", \"dofs\": %ld, \"seconds\": %.6g, \"form\": %.17g, \"variant\": \"%s\", \"variants\": {%s}}\n",
         build, dofs, run->seconds, run->form, run->best, run->tried);
  return 0;
}

#ifdef __cplusplus
template <class F> double median_seconds(const Run &run, F apply) {
  return median_seconds(&run, [](void *f) { (*static_cast<F *>(f))(); }, &apply);
}
#endif
