/* Moves by steps (phi, theta, r), and the conversion back. Results are packed rows of three float32. */
#ifndef VX_POINTS_SPHERICAL_H
#define VX_POINTS_SPHERICAL_H

#include "points/rows.h"

/* `positions` has as many rows as `steps`, or is NULL for the origin. On a team of one, `out` may be it. */
vx_status vx_move_spherical(const vx_team *team, const vx_strided *positions, const vx_strided *steps,
                            float *out, vx_error *error);
vx_status vx_to_spherical(const vx_team *team, const vx_strided *vectors, float *out, vx_error *error);

/* Queues the move of rows [first, first + count) of `from` to those of `to`, by the first rows of `steps`. */
vx_status vx_queue_move(const vx_buffer *steps, bool wide_steps, const vx_buffer *from, bool wide_from,
                        const vx_buffer *to, uint32_t first, uint32_t count, vx_error *error);

#endif
