/* A cloud of particles. Calls on one cloud must not overlap. One that fails or is interrupted changes
 * nothing.
 */
#ifndef VX_POINTS_PARTICLES_H
#define VX_POINTS_PARTICLES_H

#include "points/walk.h"

/* The positions are in `resident` on a team of one that has room. Otherwise they are in `host`, and pass
 * through the devices in batches: so any member can take any batch, and a member that fails loses nothing. */
typedef struct {
    vx_team team;
    size_t count; /* Below 2^32. */
    vx_buffer resident;
    float *host, *spare;  /* A change writes to `spare`, and the two swap. */
    uint64_t steps_taken; /* The place in the stream of random steps. */
} vx_particles;

vx_status vx_particles_create(const vx_team *team, const vx_strided *positions, vx_particles **particles,
                              vx_error *error);
void vx_particles_destroy(vx_particles *particles);

/* `steps` has a row for each particle. */
vx_status vx_particles_move(vx_particles *particles, const vx_strided *steps, vx_error *error);
vx_status vx_particles_walk(vx_particles *particles, uint64_t key, uint64_t steps, float length,
                            vx_error *error);
vx_status vx_particles_read(const vx_particles *particles, float *positions, vx_error *error);

#endif
