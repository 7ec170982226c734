/* Launches a user's kernel on values, buffers and host arrays. */
#ifndef VX_CL_USER_LAUNCH_H
#define VX_CL_USER_LAUNCH_H

#include "cl/launch.h"
#include "cl/pack.h"
#include "cl/user_range.h"

/* Zeroed, then one of `plain`, `buffer` and `array` is set. */
typedef struct {
    vx_arg plain;            /* A value, or the size of local memory. */
    const vx_buffer *buffer; /* May point at an earlier argument's `staged`, to share its array. */
    vx_strided array;        /* Present where item_bytes is not 0. */
    size_t alignment;        /* What the kernel may assume of the array; 0 to work on a copy in any case. */
    bool written;            /* The array is read back. */
    uint64_t scalar;         /* Room for a small value. */
    vx_buffer staged;
} vx_user_arg;

/* One argument for each parameter. Waits for the kernel only if it was given host arrays. */
vx_status vx_user_launch(vx_user_kernel *kernel, const vx_user_size *size, vx_user_arg *args,
                         vx_error *error);

#endif
