/* A mesh in a picture. `normals` and `colors` have a row for each vertex, and either may be null. */
#include "volume/surface_probe.h"

typedef struct {
    mesh_scene mesh;
    global const uint *faces;
    global const float *normals, *colors;
} surface;

#define SURFACE_PARAMETERS                                                                                   \
    MESH_PARAMETERS, global const uint *restrict faces, global const float *restrict normals,                \
        global const float *restrict colors
#define MAKE_SURFACE                                                                                         \
    {                                                                                                        \
        MESH_SCENE, faces, normals, colors                                                                   \
    }

/* Rays that leave a flat face would be shadowed by its neighbours where the smooth surface is lit. So they
 * start from the mean of the point's projections on the corners' tangent planes (Hanika, 2021). */
INLINE void smooth_contact(const surface *shape, mesh_hit hit, const uint *vertices, const float *weights,
                           contact *found)
{
    pack_point packed[3];
    spread_triangle(shape->mesh.triangles, hit.leaf, hit.triangle, 2, packed);
    float3 corners[3], point = 0.0f, normal = 0.0f, lift = 0.0f;
    FOR_EACH (i, 3) {
        corners[i] = point_in_lane(packed[i], 0);
        point += weights[i] * (corners[i] - corners[0]);
    }
    const float3 wound = point_in_lane(pack_normal(packed), 0);
    const bool is_front =
        dot(world_normal(&shape->mesh, hit.instance, wound, found->flat_normal), found->flat_normal) > 0.0f;
    FOR_EACH (i, 3) {
        const float3 own = facing(vload3(vertices[i], shape->normals), is_front ? wound : -wound);
        normal += weights[i] * own;
        lift += weights[i] * fmax(dot(corners[i] - corners[0] - point, own), 0.0f) * own;
    }
    found->normal = world_normal(&shape->mesh, hit.instance, normal, found->flat_normal);
    found->lift =
        shape->mesh.instances ? times_matrix(shape->mesh.instances[hit.instance].linear, lift) : lift;
}

/* The first crossing after `previous`. */
INLINE bool find_contact(const surface *shape, mesh_ray ray, mesh_hit previous, contact *found)
{
    const mesh_hit hit = next_hit(&shape->mesh, ray, previous);
    if (hit.face < 0)
        return false;
    found->t = hit.t, found->face = hit.face, found->instance = hit.instance;
    found->normal = found->flat_normal =
        facing(face_normal(&shape->mesh, hit, ray.direction), -ray.direction);
    if (!shape->colors && !shape->normals)
        return true;

    global const uint *face = shape->faces + 3 * (size_t)hit.face;
    const uint vertices[3] = {face[0], face[1], face[2]};
    const float weights[3] = {1.0f - hit.u - hit.v, hit.u, hit.v};
    if (shape->colors) {
        found->color = 0.0f;
        FOR_EACH (i, 3)
            found->color += weights[i] * vload3(vertices[i], shape->colors);
    }
    if (shape->normals)
        smooth_contact(shape, hit, vertices, weights, found);
    return true;
}

INLINE float passed_light(const surface *shape, mesh_ray ray, float opacity)
{
    float light = 1.0f;
    mesh_hit hit;
    FOR_EACH_INSTANCE (walk, &shape->mesh, &ray) {
        FOR_EACH_CROSSING (hit, walk, &shape->mesh, &ray) {
            light *= 1.0f - opacity;
            if (light < VX_OPAQUE)
                return 0.0f;
        }
    }
    return light;
}

#include "volume/surface_rays.h"
