/* What meshes and spheres have in common. Each kind defines SURFACE_PARAMETERS, a `surface` made by
 * MAKE_SURFACE, find_contact() and passed_light(), and then includes surface_rays.h. VX_LANES is 1. */
#include "mesh/scene.h"
#include "volume/ray.h"
#include "volume/surface_layout.h"

/* Where a ray meets a surface, in the surface's own coordinates. Normals face the ray. */
typedef struct {
    float t;
    int face, instance;
    float3 color, normal, flat_normal;
    float3 lift; /* From a face to the curved surface that its normals describe. */
    bool is_cut; /* A clipping plane has opened a solid here. */
} contact;

/* The part of a ray in scene space that the clipping planes keep, up to `limit`. */
INLINE mesh_ray probe(const vx_surface_look *look, const vx_rays *set, float3 origin, float3 direction,
                      float limit)
{
    const packet line = {.origin = TO_VEC3(origin), .direction = TO_VEC3(direction)};
    const interval kept = clip_interval(set, &line);
    mesh_ray ray = {origin * look->gain + vload3(0, look->shift), direction, kept.enter * look->gain,
                    fmin(kept.exit, limit) * look->gain};
    ray.valid = is_below(ray.origin, SCENE_REACH) & is_below(direction, 2.0f) & (ray.tmin <= ray.tmax);
    return ray;
}

INLINE float3 facing(float3 normal, float3 side)
{
    return dot(normal, side) < 0.0f ? -normal : normal;
}
