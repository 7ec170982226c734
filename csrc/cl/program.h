/* Compiles OpenCL C, and keeps voxray's own kernels for the life of the process. */
#ifndef VX_CL_PROGRAM_H
#define VX_CL_PROGRAM_H

#include "cl/device.h"

/* The build embeds kernels/NAME.cl, with its includes, as vx_source_NAME. */
#define VX_DECLARE_SOURCE(name) extern const char vx_source_##name[]

typedef struct {
    vx_device *device;
    cl_kernel handle;
    char name[64];
    size_t max_group_size;     /* For this kernel on this device. */
    size_t preferred_multiple; /* Of the work-group size. */
    uint64_t local_memory;     /* Bytes that the kernel itself declares. */
} vx_kernel;

/* A kernel of an embedded source, built as OpenCL C 1.2 on first use. `options` (-D choices) may be NULL. */
vx_status vx_kernel_get(vx_device *device, const char *source, const char *options, const char *name,
                        const vx_kernel **kernel, vx_error *error);

/* An uncached program from `count` texts, with exactly these options. VX_ERROR_BUILD comes with error->log.
 */
vx_status vx_program_build(vx_device *device, const char *const *texts, unsigned count, const char *options,
                           cl_program *program, vx_error *error);
/* The same, for a cache that holds the open device's build lock. */
vx_status vx_program_build_locked(vx_device *device, const char *const *texts, unsigned count,
                                  const char *options, cl_program *program, vx_error *error);
/* The compiler's output, for free(); NULL where the driver or the memory failed. */
char *vx_program_log(const vx_device *device, cl_program program);
void vx_program_release(const vx_device *device, cl_program program);
vx_status vx_kernel_create(vx_device *device, cl_program program, const char *name, vx_kernel *kernel,
                           vx_error *error);
void vx_kernel_release(vx_kernel *kernel);

/* Fails on a device that is listed but cannot compile, as an old PoCL on a newer CPU. */
vx_status vx_device_probe(vx_device *device, vx_error *error);

#endif
