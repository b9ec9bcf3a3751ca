// The kernel language in OpenCL C 1.2.
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef long i64;

#define KERNEL(x, y, z) __kernel __attribute__((reqd_work_group_size(x, y, z)))
// Intel's runtime for CPUs, which alone has this extension, miscompiles some arrays that live across a barrier.
#ifdef cl_intel_vec_len_hint
#define CARRIED volatile
#else
#define CARRIED
#endif
// Intel's GPUs divide a hardware thread's registers among its lanes, and double them if half as many threads run.
#if defined(cl_intel_required_subgroup_size) && !defined(cl_intel_vec_len_hint)
#define MANY_REGISTERS __attribute__((intel_reqd_sub_group_size(16), annotate("num-thread-per-eu 4")))
#else
#define MANY_REGISTERS
#endif
#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define CONSTANT __constant
#define CONSTANT_PTR __constant
#define RESTRICT restrict
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define SHARED_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define KEEP_ORDER()
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define THREAD_X ((int)get_local_id(0))
#define THREAD_Y ((int)get_local_id(1))
#define THREAD_Z ((int)get_local_id(2))
#define BLOCK_X ((u32)get_group_id(0))
#define BLOCK_Y ((u32)get_group_id(1))
#define BLOCK_Z ((u32)get_group_id(2))
#define BLOCKS_X ((u32)get_num_groups(0))
#define BLOCKS_Y ((u32)get_num_groups(1))
#define BLOCKS_Z ((u32)get_num_groups(2))

#if USE_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
