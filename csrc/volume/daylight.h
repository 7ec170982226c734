/* The light volume: how much direct and ambient light reaches each place among a scene's layers.
 *
 * The first layer's volume keeps it on each device, and only the parts whose inputs changed are made anew. */
#ifndef VX_VOLUME_DAYLIGHT_H
#define VX_VOLUME_DAYLIGHT_H

#include "volume/pass.h"

/* Gives the sweep its `light_grid`, if the scene's lighting wants one. It lasts while the scene is open.
 * `volume_light`, unless NULL, gets the same without the shadows of meshes and spheres. */
vx_status vx_daylight_attach(vx_sweep *sweep, vx_buffer *volume_light, vx_error *error);
/* May be NULL. */
void vx_light_cache_destroy(struct vx_light_cache *cache);

#endif
