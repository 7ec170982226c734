/* A kernel of a user's program, which describes its own parameters. */
#ifndef VX_CL_USER_KERNEL_H
#define VX_CL_USER_KERNEL_H

#include "cl/program.h"

typedef enum { VX_SPACE_GLOBAL, VX_SPACE_LOCAL, VX_SPACE_CONSTANT, VX_SPACE_PRIVATE } vx_address_space;

typedef struct {
    char name[256], type[256]; /* The type as it was written: typedefs are not resolved. */
    vx_address_space space;
    bool read_only;
} vx_parameter;

typedef struct {
    vx_kernel kernel;
    size_t required_group[3]; /* reqd_work_group_size, or zeros. */
    size_t max_group_sides[3];
    uint64_t max_constant_bytes;
    vx_mutex lock;      /* Guards the kernel's arguments and `unawaited`. */
    unsigned unawaited; /* Launches since the last wait. */
    uint32_t parameter_count;
    vx_parameter parameters[];
} vx_user_kernel;

/* The program's kernel names, separated by semicolons, for free(). */
vx_status vx_program_kernel_names(vx_device *device, cl_program program, char **names, vx_error *error);

/* The program must have been built with -cl-kernel-arg-info. The kernel keeps it alive. */
vx_status vx_user_kernel_create(vx_device *device, cl_program program, const char *name,
                                vx_user_kernel **kernel, vx_error *error);
void vx_user_kernel_destroy(vx_user_kernel *kernel);

#endif
