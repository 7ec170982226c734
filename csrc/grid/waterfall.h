/* Fills a grid layer by layer: out[k] = combine(source[k], transmit[k] * inflow from out[k - 1]). */
#ifndef VX_GRID_WATERFALL_H
#define VX_GRID_WATERFALL_H

#include "grid/fall.h"

enum { VX_MAX_RADIUS = 32 };

typedef struct {
    uint32_t size[3]; /* x (fastest), y, z */
    int axis;         /* 0 to 2, in the same order. */
    bool reverse, wrap;
    int combine; /* VX_SUM, VX_MAXIMUM or VX_MINIMUM */
    int radius;
    const float *weights;   /* (2 radius + 1)^2 of them, or NULL with... */
    const char *expression; /* ...OpenCL C in value, dy and dx. */
    const float *source;
    const float *transmit; /* May be NULL. */
    vx_fall_plan plan;
} vx_waterfall_job;

/* All arrays are the host's. */
vx_status vx_waterfall(vx_device *device, const vx_waterfall_job *job, float *out, vx_error *error);

#endif
