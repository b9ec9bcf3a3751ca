// The kernel language in CUDA C++, which HIP accepts unchanged.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
// Unless one resident block will do, the assembler for these GPUs spills a few registers to make room for more.
#define KERNEL(x, y, z) extern "C" __global__ __launch_bounds__((x) * (y) * (z), 1)
#else
#define KERNEL(x, y, z) extern "C" __global__ __launch_bounds__((x) * (y) * (z))
#endif
#define MANY_REGISTERS
#define DEVICE static __device__ __forceinline__
#define CARRIED
#define GLOBAL
#define LOCAL
#define SHARED __shared__
// Not __constant__, which serves a warp one address at a time.
#define CONSTANT static __device__ const
#define CONSTANT_PTR const
#define RESTRICT __restrict__
#define BARRIER() __syncthreads()
#define SHARED_BARRIER() __syncthreads()
#ifdef __AMDGCN__
#define KEEP_ORDER() __builtin_amdgcn_sched_barrier(0)
#else
#define KEEP_ORDER()
#endif
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define THREAD_X ((int)threadIdx.x)
#define THREAD_Y ((int)threadIdx.y)
#define THREAD_Z ((int)threadIdx.z)
#define BLOCK_X ((u32)blockIdx.x)
#define BLOCK_Y ((u32)blockIdx.y)
#define BLOCK_Z ((u32)blockIdx.z)
#define BLOCKS_X ((u32)gridDim.x)
#define BLOCKS_Y ((u32)gridDim.y)
#define BLOCKS_Z ((u32)gridDim.z)
