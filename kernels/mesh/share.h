/* How a query kernel gets its share of a batch, reads the rays and writes the hits. */
#ifndef VX_MESH_SHARE_H
#define VX_MESH_SHARE_H

#include "mesh/scene.h"

#if VX_WIDE_TREE
#define BLOCK VX_WIDE_BLOCK
#else
#define BLOCK 1
#endif

/* An input that is null has one value for all queries, in `values`. */
typedef struct {
    vx_mesh_batch values;
    global uint *counter;
    global const float *origins, *directions, *tmins, *tmaxs;
} query_batch;

#define QUERY_PARAMETERS                                                                                     \
    MESH_PARAMETERS, vx_mesh_batch values, global uint *counter, global const float *restrict origins,       \
        global const float *restrict directions, global const float *restrict tmins,                         \
        global const float *restrict tmaxs
#define QUERY_BATCH                                                                                          \
    {                                                                                                        \
        values, counter, origins, directions, tmins, tmaxs                                                   \
    }

INLINE float3 same_point(const query_batch *batch, uint column)
{
    const float *same = batch->values.constants[column];
    return (float3)(same[0], same[1], same[2]);
}

INLINE float3 read_point(const query_batch *batch, uint i)
{
    return batch->origins ? vload3(i, batch->origins) : same_point(batch, 0);
}

INLINE mesh_ray read_ray(const query_batch *batch, uint i)
{
    return make_ray(read_point(batch, i),
                    batch->directions ? vload3(i, batch->directions) : same_point(batch, 1),
                    batch->tmins ? batch->tmins[i] : same_point(batch, 2).x,
                    batch->tmaxs ? batch->tmaxs[i] : same_point(batch, 3).x, batch->values.exponent);
}

/* Each work-item starts on the block of its own number. With a counter it is persistent (Aila and Laine,
 * 2009): it goes on to take blocks that no work-item has had, until none is left. */
INLINE uint first_query(void)
{
    return get_global_id(0) * BLOCK;
}

INLINE uint query_after(const query_batch *batch, uint i)
{
    if ((i + 1) % BLOCK != 0)
        return i + 1;
    return batch->counter ? (get_global_size(0) + atomic_inc(batch->counter)) * BLOCK : batch->values.count;
}

#define FOR_EACH_QUERY(i, batch)                                                                             \
    for (uint i = first_query(); i < (batch)->values.count; i = query_after(batch, i))

/* The rays of a picture are taken in bands, column by column, so that those cast together lie close. */
INLINE uint ray_number(const query_batch *batch, uint i)
{
    const uint width = batch->values.row_length, height = VX_WIDE_TREE ? 2 : 4;
    if (width == 0)
        return i;
    const uint place = i % (width * height), band = i - place;
    return band + width * height <= batch->values.count ? band + place % height * width + place / height : i;
}

typedef struct {
    global float *ts;
    global int *faces;
    global float *uvs, *normals;
    global int *instances;
    bool any_will_do; /* Then `occluded` is the only array. */
    global uchar *occluded;
    bool lists_leaves; /* Then `leaves` is: for each ray, those in which it has crossings. */
    global int *leaves;
} hit_arrays;

INLINE global int *leaf_list(global int *leaves, uint ray)
{
    return leaves + (size_t)ray * (1 + VX_LISTED_LEAVES);
}

#define HIT_PARAMETERS                                                                                       \
    global float *ts, global int *faces, global float *uvs, global float *normals, global int *numbers
#define HIT_ARRAYS                                                                                           \
    {                                                                                                        \
        ts + values.start[0], faces + values.start[1], uvs + values.start[2], normals + values.start[3],     \
            numbers + values.start[4]                                                                        \
    }

INLINE void write_hit(const hit_arrays *arrays, uint i, const mesh_scene *scene, const mesh_ray *ray,
                      mesh_hit hit)
{
    if (arrays->lists_leaves)
        return;
    if (arrays->any_will_do) {
        arrays->occluded[i] = hit.face >= 0;
        return;
    }
    const float3 normal = hit.face < 0 ? (float3)0 : face_normal(scene, hit, ray->direction);
    arrays->ts[i] = hit.t * ray->unit + 0.0f; /* Never -0. */
    arrays->faces[i] = hit.face;
    vstore2((float2)(hit.u, hit.v), i, arrays->uvs);
    vstore3(normal, i, arrays->normals);
    arrays->instances[i] = hit.instance;
}

#endif
