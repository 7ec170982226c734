/* Solid, opaque spheres in a picture: a centre and a radius each, and a colour unless `colors` is null. */
#include "volume/surface_probe.h"

typedef struct {
    global const float *nodes;
    global const uint *order;
    global const float4 *spheres;
    global const float *colors;
} surface;

#define SURFACE_PARAMETERS                                                                                   \
    global const float *restrict nodes, global const uint *restrict order,                                   \
        global const float4 *restrict spheres, global const float *restrict colors
#define MAKE_SURFACE                                                                                         \
    {                                                                                                        \
        nodes, order, spheres, colors                                                                        \
    }

/* A ray is inside from middle - reach to middle + reach. */
typedef struct {
    float middle, reach;
    float3 miss; /* From the centre to the ray. Working from this keeps small, far spheres round. */
} chord;

INLINE bool cross_sphere(float4 sphere, const mesh_ray *ray, chord *cut)
{
    const float3 to_centre = sphere.xyz - ray->origin;
    cut->middle = dot(to_centre, ray->direction);
    cut->miss = cut->middle * ray->direction - to_centre;
    const float square = sphere.w * sphere.w - dot(cut->miss, cut->miss);
    if (square <= 0.0f)
        return false;
    cut->reach = sqrt(square);
    return cut->middle - cut->reach <= ray->tmax && cut->middle + cut->reach >= ray->tmin;
}

#define FOR_EACH_SPHERE(number, shape, ray)                                                                  \
    tree_entry stack[VX_TREE_STACK];                                                                         \
    const ray_slabs slabs = make_slabs((ray).origin, (ray).direction, BOX_SLACK);                            \
    FOR_EACH_LEAF (leaf, (shape)->nodes, &slabs, (ray).tmin, (ray).tmax, stack)                              \
        for (uint i = 0, number;                                                                             \
             i < leaf_size(leaf) && (number = (shape)->order[leaf_first(leaf) + i], true); i++)

/* An eye inside a sphere sees its far wall. Where two are as near, the lower number wins. */
INLINE bool find_contact(const surface *shape, mesh_ray ray, mesh_hit previous, contact *found)
{
    uint nearest = UINT_MAX;
    FOR_EACH_SPHERE (number, shape, ray) {
        chord cut;
        if (!cross_sphere(shape->spheres[number], &ray, &cut))
            continue;
        const bool starts_inside = cut.middle - cut.reach < ray.tmin,
                   is_cut = starts_inside && ray.tmin > 0.0f;
        const float from_middle = starts_inside ? cut.reach : -cut.reach;
        const float t = is_cut ? ray.tmin : cut.middle + from_middle;
        if (t < ray.tmax || (t == ray.tmax && number < nearest)) {
            ray.tmax = t, nearest = number;
            found->is_cut = is_cut;
            found->normal = cut.miss + from_middle * ray.direction;
        }
    }
    if (nearest == UINT_MAX)
        return false;
    found->t = ray.tmax, found->face = nearest, found->instance = -1;
    found->normal = found->flat_normal = facing(found->normal / shape->spheres[nearest].w, -ray.direction);
    if (shape->colors)
        found->color = vload3(nearest, shape->colors);
    return true;
}

INLINE float passed_light(const surface *shape, mesh_ray ray, float opacity)
{
    FOR_EACH_SPHERE (number, shape, ray) {
        chord cut;
        if (cross_sphere(shape->spheres[number], &ray, &cut))
            return 0.0f;
    }
    return 1.0f;
}

#include "volume/surface_rays.h"
