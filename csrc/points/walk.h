/* Random walks whose result depends on neither the launch shape nor how the steps are split between calls. */
#ifndef VX_POINTS_WALK_H
#define VX_POINTS_WALK_H

#include "points/rows.h"

typedef struct {
    uint64_t key;
    uint64_t first_step; /* How many steps the stream has given before. */
    uint64_t steps;      /* At least 1. */
    float length;
} vx_walk;

/* Whether the walk takes one launch, and so cannot stop half way. */
bool vx_walk_is_short(const vx_device *device, const vx_walk *walk, size_t count);

/* Walks the `count` rows of `from`, numbered from `first_particle`, into `to`, which may be `from`; and
 * waits.
 */
vx_status vx_walk_buffer(const vx_walk *walk, const vx_buffer *from, const vx_buffer *to,
                         size_t first_particle, size_t count, vx_error *error);
/* The same between two separate host arrays. */
vx_status vx_walk_rows(const vx_team *team, const vx_walk *walk, const float *from, float *to, size_t count,
                       vx_error *error);

#endif
