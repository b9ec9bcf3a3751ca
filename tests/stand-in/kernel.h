// What CUDA and HIP give a kernel, for the host. It follows shared.h, and includes nothing, to compile quickly.
typedef __SIZE_TYPE__ size_t;

static Place stand_in_place;
#define threadIdx stand_in_place.thread
#define blockIdx stand_in_place.block
#define gridDim stand_in_place.grid
#define __syncthreads() stand_in_place.barrier()
#define __global__
#define __device__
#define __forceinline__ inline

template <class T> static T min(T a, T b) { return b < a ? b : a; }
template <class T> static T max(T a, T b) { return a < b ? b : a; }
template <class T> static T abs(T a) { return a < 0 ? -a : a; }
template <class T> static bool isfinite(T a) { return __builtin_isfinite(a); }
template <class T> static bool isinf(T a) { return __builtin_isinf(a); }
template <class T> static bool isnan(T a) { return __builtin_isnan(a); }

#define MATH(name)                                                                                    \
    template <class... T> static float name(float a, T... b) { return __builtin_##name##f(a, b...); } \
    template <class... T> static double name(double a, T... b) { return __builtin_##name(a, b...); }
MATH(sin) MATH(cos) MATH(tan) MATH(asin) MATH(acos) MATH(atan) MATH(atan2) MATH(sinh) MATH(cosh) MATH(tanh)
MATH(asinh) MATH(acosh) MATH(atanh) MATH(exp) MATH(exp2) MATH(expm1) MATH(log) MATH(log2) MATH(log10) MATH(log1p)
MATH(pow) MATH(sqrt) MATH(cbrt) MATH(hypot) MATH(erf) MATH(erfc) MATH(fabs) MATH(fmin) MATH(fmax) MATH(fmod) MATH(fma)
MATH(floor) MATH(ceil) MATH(round) MATH(rint) MATH(trunc) MATH(copysign)
#undef MATH
template <class T> static T rsqrt(T a) { return 1 / sqrt(a); }

namespace stand_in {
template <class T> constexpr char letter = '0' + sizeof(T);
template <class T> constexpr char letter<T *> = '*';

// Calls a kernel with the addresses of its arguments.
template <auto F> struct Entry;
template <class... A, void (*F)(A...)> struct Entry<F> {
    static constexpr char parameters[] = {letter<A>..., 0};
    template <size_t... I> static void call(void **args) { F(*(A *)args[I]...); }
    static void run(void **args) { call<__integer_pack(sizeof...(A))...>(args); }
};
} // namespace stand_in
