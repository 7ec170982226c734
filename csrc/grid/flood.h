/* Repeats out = combine(out, spread(neighbour)) over the six face neighbours until nothing changes. */
#ifndef VX_GRID_FLOOD_H
#define VX_GRID_FLOOD_H

#include "cl/device.h"

typedef struct {
    uint32_t size[3];   /* x (fastest), y, z */
    const void *source; /* float32, or uint8 */
    bool source_is_bytes;
    const uint8_t *passable; /* May be NULL. */
    const float *limit;      /* On what each cell takes in. May be NULL. */
    const char *expression;  /* OpenCL C in value, dz, dy and dx. */
    int swapped_axis; /* The expression's dx lies along this axis, 0 to 2, and that one's name along x. */
    int combine;      /* VX_MAXIMUM or VX_MINIMUM */
    int barred_move;  /* 0 to 5 for +x, -x, +y, -y, +z, -z; or -1. */
} vx_flood_job;

/* All arrays are the host's. A rule that never settles is VX_ERROR_VALUE. */
vx_status vx_flood(vx_device *device, const vx_flood_job *job, float *out, vx_error *error);

#endif
