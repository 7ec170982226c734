/* Counts a cloud's particles in a grid, as numpy.histogramdd does. */
#ifndef VX_POINTS_DENSITY_H
#define VX_POINTS_DENSITY_H

#include "points/particles.h"

/* All by x, y, z. A cell holds its lower faces, and the last one its upper face too. */
typedef struct {
    int32_t cells[3];
    double low[3], high[3];
} vx_density_grid;

/* `counts` becomes C-order float32 of shape (z, y, x), on the cloud's first device. */
vx_status vx_particles_density(const vx_particles *particles, const vx_density_grid *grid, vx_buffer *counts,
                               vx_error *error);

#endif
