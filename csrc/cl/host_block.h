/* Pooled host memory for results and staging: pinned for a GPU, already paged in for a CPU. */
#ifndef VX_CL_HOST_BLOCK_H
#define VX_CL_HOST_BLOCK_H

#include "cl/device.h"

/* Each use has a share of its own, so that results that a user keeps never slow other copies down. */
typedef enum { VX_FOR_RESULTS, VX_FOR_STAGING } vx_host_use;

typedef struct vx_host_block {
    void *data; /* Aligned for any OpenCL type; the contents are undefined. */
    size_t capacity;
    vx_device *device;
    cl_mem pinned;     /* The mapped buffer behind `data`, or NULL for plain pages. */
    bool is_reachable; /* Kernels can write to `pinned` across the bus, with no copy on the device. */
    vx_host_use use;
    bool in_use;
    bool is_lent;               /* It is not mapped. One that could not be recalled is never used again. */
    struct vx_host_block *next; /* Most recently taken first. */
} vx_host_block;

/* `block` is NULL, with VX_OK, when the share is used up or the driver has no more: use plain memory then. */
vx_status vx_host_block_take(vx_device *device, vx_host_use use, size_t bytes, vx_host_block **block,
                             vx_error *error);
void vx_host_block_return(vx_host_block *block);
/* Gives the blocks that are not in use back to the system. */
void vx_host_blocks_trim(vx_device *device);
/* Whether the device can reach these bytes at full speed, without staging. */
bool vx_host_is_pinned(vx_device *device, const void *data, size_t bytes);

/* Takes the block that starts at `data` from the host, so that kernels may write to it. `block` is NULL if
 * there is no such block that they can reach. */
vx_status vx_host_block_lend(vx_device *device, const void *data, vx_host_block **block, vx_error *error);
/* Waits for queued work, and gives a lent block back to the host. */
vx_status vx_host_block_recall(vx_host_block *block, vx_error *error);

#endif
