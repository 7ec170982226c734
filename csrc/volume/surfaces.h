/* A scene's meshes and spheres, traced along a camera's rays and towards the light. */
#ifndef VX_VOLUME_SURFACES_H
#define VX_VOLUME_SURFACES_H

#include "volume/light_cells.h"
#include "volume/pass.h"

/* The rays of a sweep, and what their surfaces need. */
typedef struct {
    const vx_sweep *sweep;
    const vx_view *view;
    int antialias;
    vx_buffer volume_light; /* Borrowed: the light volume without the surfaces' own shadows. May be empty. */
    vx_buffer surfels;      /* Made on first use, and the caller's to release. */
} vx_tracer;

bool vx_has_surfaces(const vx_scene *scene, bool translucent);

/* Replaces `fragments` by nearer opaque ones, lit. */
vx_status vx_trace_opaque(vx_tracer *tracer, const vx_buffer *fragments, vx_error *error);

/* Takes the rays in `states` through the translucent surfaces before `last`, one after another. `march` must
 * take them through the volumes as far as `stops`; its final call has the same stops as `last`. */
vx_status vx_trace_translucent(vx_tracer *tracer, const vx_buffer *last, const vx_buffer *states,
                               vx_status (*march)(void *context, const vx_buffer *stops, vx_error *error),
                               void *context, vx_error *error);

/* Multiplies a float for each cell by the share of the direct light that the surfaces let through. */
vx_status vx_trace_cells(const vx_sweep *sweep, vx_light_cells cells, const vx_buffer *passed,
                         vx_error *error);

#endif
