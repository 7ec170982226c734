/* The part of OpenCL 1.2 that voxray calls, so that a build needs no OpenCL headers.
 * tests/test_opencl_api.py holds every constant, signature and slot against Khronos's own. */
#ifndef VX_CL_API_H
#define VX_CL_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define VX_CL_CALL __stdcall
#else
#define VX_CL_CALL
#endif

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;
/* NOLINTBEGIN(bugprone-reserved-identifier): the tags are OpenCL's. */
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;
/* NOLINTEND(bugprone-reserved-identifier) */

/* clang-format off */
#define VX_CL_CONSTANTS(X) \
    X(CL_SUCCESS, 0) \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(CL_OUT_OF_RESOURCES, -5) \
    X(CL_OUT_OF_HOST_MEMORY, -6) \
    X(CL_BUILD_PROGRAM_FAILURE, -11) \
    X(CL_INVALID_BUILD_OPTIONS, -43) \
    X(CL_PLATFORM_NAME, 0x0902) \
    X(CL_DEVICE_TYPE_CPU, (1 << 1)) \
    X(CL_DEVICE_TYPE_GPU, (1 << 2)) \
    X(CL_DEVICE_TYPE, 0x1000) \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
    X(CL_DEVICE_MAX_WORK_ITEM_SIZES, 0x1005) \
    X(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, 0x103A) \
    X(CL_DEVICE_MAX_CLOCK_FREQUENCY, 0x100C) \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
    X(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101E) \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
    X(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, 0x1020) \
    X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023) \
    X(CL_DEVICE_NAME, 0x102B) \
    X(CL_DEVICE_VENDOR, 0x102C) \
    X(CL_DRIVER_VERSION, 0x102D) \
    X(CL_DEVICE_EXTENSIONS, 0x1030) \
    X(CL_QUEUE_PROFILING_ENABLE, (1 << 1)) \
    X(CL_CONTEXT_PLATFORM, 0x1084) \
    X(CL_MEM_READ_WRITE, (1 << 0)) \
    X(CL_MEM_READ_ONLY, (1 << 2)) \
    X(CL_MEM_USE_HOST_PTR, (1 << 3)) \
    X(CL_MEM_ALLOC_HOST_PTR, (1 << 4)) \
    X(CL_MAP_READ, (1 << 0)) \
    X(CL_MAP_WRITE, (1 << 1)) \
    X(CL_MAP_WRITE_INVALIDATE_REGION, (1 << 2)) \
    X(CL_PROGRAM_NUM_KERNELS, 0x1167) \
    X(CL_PROGRAM_KERNEL_NAMES, 0x1168) \
    X(CL_PROGRAM_BUILD_LOG, 0x1183) \
    X(CL_KERNEL_NUM_ARGS, 0x1191) \
    X(CL_KERNEL_ARG_ADDRESS_QUALIFIER, 0x1196) \
    X(CL_KERNEL_ARG_TYPE_NAME, 0x1198) \
    X(CL_KERNEL_ARG_TYPE_QUALIFIER, 0x1199) \
    X(CL_KERNEL_ARG_NAME, 0x119A) \
    X(CL_KERNEL_ARG_ADDRESS_GLOBAL, 0x119B) \
    X(CL_KERNEL_ARG_ADDRESS_LOCAL, 0x119C) \
    X(CL_KERNEL_ARG_ADDRESS_CONSTANT, 0x119D) \
    X(CL_KERNEL_ARG_TYPE_CONST, (1 << 0)) \
    X(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0) \
    X(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, 0x11B1) \
    X(CL_KERNEL_LOCAL_MEM_SIZE, 0x11B2) \
    X(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, 0x11B3) \
    X(CL_PROFILING_COMMAND_START, 0x1282)

typedef void (VX_CL_CALL *vx_cl_context_callback)(const char *, const void *, size_t, void *);
typedef void (VX_CL_CALL *vx_cl_build_callback)(cl_program, void *);

/* X(slot in a driver's dispatch table, result, name without "cl", parameters) */
#define VX_CL_FUNCTIONS(X) \
    X(1, cl_int, GetPlatformInfo, (cl_platform_id, cl_uint, size_t, void *, size_t *)) \
    X(2, cl_int, GetDeviceIDs, (cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *)) \
    X(3, cl_int, GetDeviceInfo, (cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(4, cl_context, CreateContext, (const intptr_t *, cl_uint, const cl_device_id *, vx_cl_context_callback, void *, cl_int *)) \
    X(7, cl_int, ReleaseContext, (cl_context)) \
    X(9, cl_command_queue, CreateCommandQueue, (cl_context, cl_device_id, cl_ulong, cl_int *)) \
    X(11, cl_int, ReleaseCommandQueue, (cl_command_queue)) \
    X(14, cl_mem, CreateBuffer, (cl_context, cl_ulong, size_t, void *, cl_int *)) \
    X(18, cl_int, ReleaseMemObject, (cl_mem)) \
    X(26, cl_program, CreateProgramWithSource, (cl_context, cl_uint, const char **, const size_t *, cl_int *)) \
    X(29, cl_int, ReleaseProgram, (cl_program)) \
    X(30, cl_int, BuildProgram, (cl_program, cl_uint, const cl_device_id *, const char *, vx_cl_build_callback, void *)) \
    X(32, cl_int, GetProgramInfo, (cl_program, cl_uint, size_t, void *, size_t *)) \
    X(33, cl_int, GetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(34, cl_kernel, CreateKernel, (cl_program, const char *, cl_int *)) \
    X(37, cl_int, ReleaseKernel, (cl_kernel)) \
    X(38, cl_int, SetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(39, cl_int, GetKernelInfo, (cl_kernel, cl_uint, size_t, void *, size_t *)) \
    X(40, cl_int, GetKernelWorkGroupInfo, (cl_kernel, cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(41, cl_int, WaitForEvents, (cl_uint, const cl_event *)) \
    X(44, cl_int, ReleaseEvent, (cl_event)) \
    X(45, cl_int, GetEventProfilingInfo, (cl_event, cl_uint, size_t, void *, size_t *)) \
    X(46, cl_int, Flush, (cl_command_queue)) \
    X(47, cl_int, Finish, (cl_command_queue)) \
    X(48, cl_int, EnqueueReadBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, cl_uint, const cl_event *, cl_event *)) \
    X(49, cl_int, EnqueueWriteBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, const void *, cl_uint, const cl_event *, cl_event *)) \
    X(50, cl_int, EnqueueCopyBuffer, (cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, cl_uint, const cl_event *, cl_event *)) \
    X(56, void *, EnqueueMapBuffer, (cl_command_queue, cl_mem, cl_uint, cl_ulong, size_t, size_t, cl_uint, const cl_event *, cl_event *, cl_int *)) \
    X(58, cl_int, EnqueueUnmapMemObject, (cl_command_queue, cl_mem, void *, cl_uint, const cl_event *, cl_event *)) \
    X(59, cl_int, EnqueueNDRangeKernel, (cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *, cl_uint, const cl_event *, cl_event *)) \
    X(101, cl_int, GetKernelArgInfo, (cl_kernel, cl_uint, cl_uint, size_t, void *, size_t *)) \
    X(102, cl_int, EnqueueFillBuffer, (cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, cl_uint, const cl_event *, cl_event *)) \
    X(107, void *, GetExtensionFunctionAddressForPlatform, (cl_platform_id, const char *))
/* clang-format on */

#ifndef CL_VERSION_1_2 /* Khronos's headers come first in that test. */
#define VX_CL_ENUMERATOR(name, value) name = (value),
enum { VX_CL_CONSTANTS(VX_CL_ENUMERATOR) };
#endif

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration. */
#define VX_CL_MEMBER(slot, result, name, parameters) result(VX_CL_CALL *name) parameters;
typedef struct {
    VX_CL_FUNCTIONS(VX_CL_MEMBER)
} vx_cl;

#endif
