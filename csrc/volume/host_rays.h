/* Rays and pixels in double precision on the host's cores, for arrays that belong to no device. */
#ifndef VX_VOLUME_HOST_RAYS_H
#define VX_VOLUME_HOST_RAYS_H

#include "cl/pack.h"
#include "volume/scene.h"

/* The origin and the unit direction of each pixel's ray, row by row. */
void vx_view_rays(const vx_view *view, size_t width, size_t height, double (*origins)[3],
                  double (*directions)[3]);
/* The same, as the rows that vx_ray_set_create() takes. */
void vx_view_ray_rows(const vx_view *view, size_t width, size_t height, const double centre[3],
                      float (*rows)[6]);
/* Those rows, from as many origins as directions, each three floats or doubles. False if any number is not
 * finite, or a direction is zero. */
bool vx_ray_rows(const vx_strided *origins, const vx_strided *directions, const double centre[3],
                 float (*rows)[6]);

/* `matrix` takes a point, less `origin`, to (column, row, depth); times the depth in perspective, where the
 * result holds the signed distance instead. */
void vx_points_to_pixels(const vx_strided *points, const double origin[3], const double (*matrix)[3],
                         bool perspective, double (*pixels)[3]);

#endif
