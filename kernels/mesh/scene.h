/* Rays against a mesh and its instances, in the scene's coordinates: (world - centre) * 2 ^ exponent.
 * A kernel takes MESH_PARAMETERS, which the host fills with VX_MESH_ARGS. */
#ifndef VX_MESH_SCENE_H
#define VX_MESH_SCENE_H

#include "mesh/triangle.h"

/* With 0, the code for instances is left out, which saves registers. */
#ifndef VX_INSTANCES
#define VX_INSTANCES 1
#endif

#define SCENE_REACH 0x1p56f /* Squares of larger coordinates could overflow. */
#define INSTANCE_SLACK (16 * BOX_SLACK)

typedef struct {
    global const float *nodes, *triangles, *instance_nodes;
    global const uint *instance_order;
    global const vx_mesh_instance *instances; /* Null for a mesh that stands by itself. */
} mesh_scene;

#define MESH_PARAMETERS                                                                                      \
    global const float *restrict nodes, global const float *restrict triangles,                              \
        global const float *restrict instance_nodes, global const uint *restrict instance_order,             \
        global const vx_mesh_instance *restrict instances
#define MESH_SCENE                                                                                           \
    {                                                                                                        \
        nodes, triangles, instance_nodes, instance_order, VX_INSTANCES ? instances : 0                       \
    }

typedef struct {
    float3 origin, direction;
    float tmin, tmax;
    float unit; /* The caller's t is this times the scene's. */
    bool valid;
} mesh_ray;

typedef struct {
    float t, u, v;
    int face, instance; /* -1 for a miss. */
    int leaf;
    uint triangle;
} mesh_hit;

#define MESH_MISS ((mesh_hit){INFINITY, 0, 0, -1, -1, 0, 0})

INLINE float power_of_two(int exponent)
{
    return as_float((exponent + 127) << 23);
}

INLINE bool is_below(float3 v, float limit)
{
    return (fabs(v.x) < limit) & (fabs(v.y) < limit) & (fabs(v.z) < limit);
}

/* Directions are divided by 2 ^ this, which brings their largest part near 1. */
INLINE int direction_exponent(float length, int exponent)
{
    return clamp((as_int(length) >> 23) - 127, -126 - min(exponent, 0), 126 - max(exponent, 0));
}

/* `origin` is relative to the centre. Only powers of two are applied, so nothing is rounded. */
INLINE mesh_ray make_ray(float3 origin, float3 direction, float tmin, float tmax, int exponent)
{
    const float length = largest_magnitude(direction);
    const int shift = direction_exponent(length, exponent);
    const float scale = power_of_two(exponent + shift);
    mesh_ray ray = {origin * power_of_two(exponent), direction * power_of_two(-shift), tmin * scale,
                    tmax * scale, power_of_two(-exponent - shift)};
    ray.valid = is_below(ray.origin, SCENE_REACH) & is_below(direction, INFINITY) & (length >= FLT_MIN) &
                (tmin <= tmax);
    return ray;
}

INLINE float3 times_matrix(global const float *rows, float3 v)
{
    return (float3)(rows[0], rows[3], rows[6]) * v.x + (float3)(rows[1], rows[4], rows[7]) * v.y +
           (float3)(rows[2], rows[5], rows[8]) * v.z;
}

/* A ray's way through the instances, and the ray as the current one sees it. */
typedef struct {
    int depth, instance;
    ray_slabs scene_slabs, slabs;
    ray_shear shear;
} instance_walk;

INLINE instance_walk start_instances(const mesh_scene *scene, const mesh_ray *ray, tree_entry *stack)
{
    instance_walk walk = {ray->valid};
    if (scene->instances && ray->valid) {
        walk.depth = tree_start(stack);
        walk.scene_slabs = make_slabs(ray->origin, ray->direction, INSTANCE_SLACK);
    }
    return walk;
}

INLINE bool next_instance(const mesh_scene *scene, const mesh_ray *ray, tree_entry *stack,
                          instance_walk *walk)
{
    float3 origin = ray->origin, direction = ray->direction;
    if (scene->instances) {
        const int leaf =
            next_leaf(scene->instance_nodes, &walk->scene_slabs, ray->tmin, ray->tmax, stack, &walk->depth);
        if (leaf == 0)
            return false;
        walk->instance = scene->instance_order[leaf_first(leaf)];
        global const vx_mesh_instance *instance = scene->instances + walk->instance;
        origin = times_matrix(instance->inverse, origin - vload3(0, instance->offset));
        direction = times_matrix(instance->inverse, direction);
    } else if (walk->depth-- == 0) {
        return false;
    }
    walk->slabs = make_slabs(origin, direction, BOX_SLACK);
    walk->shear = make_shear(origin, direction);
    return true;
}

INLINE pack_crossings cross_pack(const mesh_scene *scene, const mesh_ray *ray, const ray_shear *shear,
                                 int leaf, uint triangle)
{
    pack_point corners[3];
    const uint bits = read_pack(scene->triangles, leaf, triangle, shear->axis, corners);
    const pack_shear lanes = {spread_point(shear->origin), shear->slope_x, shear->slope_y, shear->speed};
    return cross_triangles(&lanes, corners, bits, ray->tmin, ray->tmax);
}

INLINE bool take_crossing(const mesh_scene *scene, pack_crossings *found, int instance, int leaf,
                          uint triangle, mesh_hit *hit)
{
    while (found->bits) {
        const uint lane = PACK == 1 ? 0 : lowest_bit(found->bits);
        found->bits = PACK == 1 ? 0 : found->bits & (found->bits - 1);
        *hit = (mesh_hit){pack_lane(found->t, lane),
                          pack_lane(found->u, lane),
                          pack_lane(found->v, lane),
                          read_face(scene->triangles, leaf, triangle + lane),
                          instance,
                          leaf,
                          triangle + lane};
        if (hit->face >= 0)
            return true;
    }
    return false;
}

/* The body may lower ray->tmax. Crossings come in no order. */
#define FOR_EACH_INSTANCE(walk, scene, ray)                                                                  \
    tree_entry instance_stack[VX_INSTANCES ? VX_TREE_STACK : 1], stack[VX_TREE_STACK];                       \
    for (instance_walk walk = start_instances(scene, ray, instance_stack);                                   \
         next_instance(scene, ray, instance_stack, &walk);)
#define FOR_EACH_CROSSING_IN(hit, leaf, walk, scene, ray)                                                    \
    for (uint triangle = 0; triangle < leaf_size(leaf); triangle += PACK)                                    \
        for (pack_crossings found = cross_pack(scene, ray, &walk.shear, leaf, triangle);                     \
             take_crossing(scene, &found, walk.instance, leaf, triangle, &hit);)
#define FOR_EACH_CROSSING(hit, walk, scene, ray)                                                             \
    FOR_EACH_LEAF (leaf, (scene)->nodes, &walk.slabs, (ray)->tmin, (ray)->tmax, stack)                       \
        FOR_EACH_CROSSING_IN (hit, leaf, walk, scene, ray)

/* The order of crossings: by t, then instance, then face. */
INLINE bool comes_before(mesh_hit a, mesh_hit b)
{
    return a.t != b.t ? a.t < b.t : a.instance != b.instance ? a.instance < b.instance : a.face < b.face;
}

/* The first crossing that comes after `previous`, so that faces at the same t are each met once. */
INLINE mesh_hit next_hit(const mesh_scene *scene, mesh_ray ray, mesh_hit previous)
{
    mesh_hit first = MESH_MISS, hit;
    ray.tmin = greater(previous.t, ray.tmin);
    FOR_EACH_INSTANCE (walk, scene, &ray) {
        FOR_EACH_CROSSING (hit, walk, scene, &ray) {
            if (comes_before(hit, first) && comes_before(previous, hit)) {
                first = hit;
                ray.tmax = hit.t;
            }
        }
    }
    return first;
}

INLINE mesh_hit first_hit(const mesh_scene *scene, mesh_ray ray)
{
    return next_hit(scene, ray, (mesh_hit){-INFINITY, 0, 0, -1, -1, 0, 0});
}

INLINE mesh_hit any_hit(const mesh_scene *scene, mesh_ray ray)
{
    mesh_hit hit;
    FOR_EACH_INSTANCE (walk, scene, &ray) {
        FOR_EACH_CROSSING (hit, walk, scene, &ray) {
            return hit;
        }
    }
    return MESH_MISS;
}

/* A normal of the mesh, as a unit vector in the world. `fallback` stands in for one of no length. */
INLINE float3 world_normal(const mesh_scene *scene, int instance, float3 normal, float3 fallback)
{
    if (scene->instances) {
        global const float *rows = scene->instances[instance].inverse;
        normal = vload3(0, rows) * normal.x + vload3(1, rows) * normal.y + vload3(2, rows) * normal.z;
    }
    normal = largest_magnitude(normal) >= FLT_MIN ? normal : fallback;
    return point_in_lane(pack_unit(spread_point(normal)), 0);
}

/* Towards the side from which the corners run anticlockwise. A face with no area faces the ray. */
INLINE float3 face_normal(const mesh_scene *scene, mesh_hit hit, float3 direction)
{
    pack_point corners[3];
    spread_triangle(scene->triangles, hit.leaf, hit.triangle, 2, corners);
    return world_normal(scene, hit.instance, point_in_lane(pack_normal(corners), 0), -direction);
}

#endif
