/* A user's rays, whose progress stays on the device from one march to the next. */
#ifndef VX_VOLUME_RAY_SET_H
#define VX_VOLUME_RAY_SET_H

#include "volume/scene.h"

enum { VX_MAX_RAYS = 1 << 28 };

typedef struct vx_ray_set vx_ray_set;

/* A row of `rays` is an origin, less `centre`, and a direction of length 1. Rays come in rows of `width`, or
 * 0 if they have none. `states` may be NULL, for rays at their start. */
vx_status vx_ray_set_create(vx_device *device, const float (*rays)[6], const vx_ray_state *states,
                            size_t count, size_t width, const double centre[3], vx_ray_set **set,
                            vx_error *error);
void vx_ray_set_destroy(vx_ray_set *set);
vx_device *vx_ray_set_device(const vx_ray_set *set);
size_t vx_ray_set_count(const vx_ray_set *set);
/* Distances in the states are in world units. */
vx_status vx_ray_set_read(vx_ray_set *set, vx_ray_state *states, vx_error *error);
/* Premultiplied RGBA. */
vx_status vx_ray_set_colors(vx_ray_set *set, float (*colors)[4], vx_error *error);
/* `rays` are those that it was made with. */
vx_status vx_ray_set_positions(vx_ray_set *set, const float (*rays)[6], double (*positions)[3],
                               vx_error *error);
/* RGBA, as bytes or floats. */
vx_status vx_ray_set_picture(vx_ray_set *set, vx_canvas canvas, void *pixels, vx_error *error);
/* Gives how many rays still have work in this scene. */
vx_status vx_ray_set_march(vx_ray_set *set, vx_scene *scene, int max_steps, size_t *live_count,
                           vx_error *error);

#endif
