/* Chooses the work-groups that give a user's kernel exactly the work-items asked for.
 *
 * OpenCL 1.2 wants whole groups, which for a prime size means groups of one. A `guarded` kernel is launched
 * over whole groups anyway, with the surplus as its global offset: its source subtracts that offset from ids
 * and sizes, and returns at once in the surplus (voxray/_program/_guards.py). */
#ifndef VX_CL_USER_RANGE_H
#define VX_CL_USER_RANGE_H

#include "cl/user_kernel.h"

typedef struct {
    unsigned dimensions;
    size_t size[3];   /* 1 in unused dimensions. */
    size_t group[3];  /* Likewise, or all 0 for any. */
    size_t max_group; /* For a chosen group: the elements of the smallest local array, or SIZE_MAX. */
    bool guarded;
} vx_user_size;

typedef struct {
    size_t offset[3], items[3], group[3];
} vx_user_range;

/* No size may be 0. */
vx_status vx_user_range_choose(const vx_user_kernel *kernel, const vx_user_size *size, vx_user_range *range,
                               vx_error *error);

#endif
