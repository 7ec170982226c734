/* Light through a grid of extinction, from device buffer to device buffer, on the waterfall engine.
 *
 * `extinction` holds float32 per world unit at cell centres, x fastest; negative and NaN cells are empty.
 * A step of (x, y, z) cells is the step `cell_to_world` (x, y, z)^T in the world: its columns are the grid's
 * axes.
 *
 * `light` gets float32 from 0 to 1 in the same layout: the share of the light that arrives at each cell,
 * whose own extinction is not counted. Around the grid is empty space. A zeroed `light` is created, and is
 * the caller's to release, also after an error; any other must be large enough, and not `extinction` itself.
 *
 * The work runs on the extinction's device. It takes one more grid of scratch memory if any beam runs
 * mostly along x. */
#ifndef VX_GRID_LIGHT_H
#define VX_GRID_LIGHT_H

#include "cl/buffer.h"

/* `direction` is the way that the light travels, in the world, of any length. At `softness` 0 a shadow's edge
 * is under two cells wide at any distance; at 1 the source is a cone of 30 degrees half-angle. Up to
 * VX_ONE_BEAM_SOFTNESS it takes one sweep, and above that eight. */
#define VX_ONE_BEAM_SOFTNESS 0.3f
vx_status vx_light_sweep(const vx_buffer *extinction, const uint32_t size[3],
                         const double cell_to_world[3][3], const double direction[3], float softness,
                         vx_buffer *light, vx_error *error);

/* Ambient light: the mean of 16 wide beams from all round. */
vx_status vx_light_occlusion(const vx_buffer *extinction, const uint32_t size[3],
                             const double cell_to_world[3][3], vx_buffer *light, vx_error *error);

#endif
