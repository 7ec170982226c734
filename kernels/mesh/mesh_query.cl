/* A mesh's queries, one kernel for each. */
#include "mesh/nearest.h"

#if VX_WIDE_TREE
#define BLOCK VX_WIDE_BLOCK
#else
#define BLOCK 1
#endif

/* An input that is null has one value for all queries, in `batch`. */
#define QUERY_PARAMETERS                                                                                     \
    MESH_PARAMETERS, vx_mesh_batch batch, global uint *counter, global const float *restrict origins,        \
        global const float *restrict directions, global const float *restrict tmins,                         \
        global const float *restrict tmaxs

#define READ_POINT(array, column, i)                                                                         \
    (array ? vload3(i, array)                                                                                \
           : (float3)(batch.constants[column][0], batch.constants[column][1], batch.constants[column][2]))
#define READ_RAY(i)                                                                                          \
    make_ray(READ_POINT(origins, 0, i), READ_POINT(directions, 1, i),                                        \
             tmins ? tmins[i] : batch.constants[2][0], tmaxs ? tmaxs[i] : batch.constants[3][0],             \
             batch.exponent)

/* Each work-item starts on the block of its own number. With a counter it is persistent (Aila and Laine,
 * 2009): it goes on to take blocks that no work-item has had, until none is left. */
#define FOR_EACH_BLOCK(first)                                                                                \
    for (uint first = get_global_id(0) * BLOCK; first < batch.count;                                         \
         first = counter ? (get_global_size(0) + atomic_inc(counter)) * BLOCK : batch.count)
#define FOR_EACH_QUERY(i)                                                                                    \
    FOR_EACH_BLOCK (first)                                                                                   \
        for (uint i = first; i < min(first + BLOCK, batch.count); i++)

#define HIT_PARAMETERS                                                                                       \
    global float *ts, global int *faces, global float *uvs, global float *normals, global int *numbers
#define WRITE_HIT(i, hit, ray)                                                                               \
    do {                                                                                                     \
        const float3 normal = hit.face < 0 ? (float3)0 : face_normal(&scene, hit, ray.direction);            \
        ts[batch.start[0] + i] = hit.t * ray.unit + 0.0f;                                                    \
        faces[batch.start[1] + i] = hit.face;                                                                \
        vstore2((float2)(hit.u, hit.v), i, uvs + batch.start[2]);                                            \
        vstore3(normal, i, normals + batch.start[3]);                                                        \
        numbers[batch.start[4] + i] = hit.instance;                                                          \
    } while (0)

kernel void cast(QUERY_PARAMETERS, HIT_PARAMETERS)
{
    const mesh_scene scene = MESH_SCENE;
    FOR_EACH_QUERY (i) {
        const mesh_ray ray = READ_RAY(i);
        const mesh_hit hit = first_hit(&scene, ray);
        WRITE_HIT(i, hit, ray);
    }
}

kernel void occluded(QUERY_PARAMETERS, global uchar *results)
{
    const mesh_scene scene = MESH_SCENE;
    FOR_EACH_QUERY (i) {
        results[i] = hits_anything(&scene, READ_RAY(i));
    }
}

/* Moves a hit down a heap whose root comes last. */
INLINE void sift_down(global mesh_hit *heap, uint size, uint place, mesh_hit hit)
{
    for (uint child; (child = 2 * place + 1) < size; place = child) {
        child += child + 1 < size && comes_before(heap[child], heap[child + 1]);
        if (!comes_before(hit, heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = hit;
}

/* Without `offsets`, counts each ray's crossings into `faces`. With them, lists the crossings, and sorts them
 * in `heaps`. It is one kernel so that both launches round alike. */
kernel void cast_all(QUERY_PARAMETERS, HIT_PARAMETERS, global const uint *offsets, global mesh_hit *heaps)
{
    const mesh_scene scene = MESH_SCENE;
    FOR_EACH_QUERY (i) {
        const uint start = offsets ? offsets[i] : 0, room = offsets ? offsets[i + 1] - start : 0;
        if (offsets && room == 0)
            continue;
        const mesh_ray ray = READ_RAY(i);
        mesh_hit hit;
        uint count = 0;
        FOR_EACH_INSTANCE (walk, &scene, &ray) {
            FOR_EACH_CROSSING (hit, walk, &scene, &ray) {
                if (count < room)
                    heaps[start + count] = hit;
                count += count < UINT_MAX;
            }
        }
        if (!offsets) {
            faces[i] = count;
            continue;
        }
        global mesh_hit *heap = heaps + start;
        count = min(count, room);
        for (uint place = count / 2; place-- > 0;)
            sift_down(heap, count, place, heap[place]);
        while (count-- > 0) {
            hit = heap[0];
            WRITE_HIT(start + count, hit, ray);
            sift_down(heap, count, 0, heap[count]);
        }
    }
}

/* Whether the ray leaves some instance: it crosses that one an odd number of times. */
INLINE bool starts_inside(const mesh_scene *scene, mesh_ray ray)
{
    mesh_hit hit;
    FOR_EACH_INSTANCE (walk, scene, &ray) {
        bool odd = false;
        FOR_EACH_CROSSING (hit, walk, scene, &ray) {
            odd ^= hit.t > 0;
        }
        if (odd)
            return true;
    }
    return false;
}

/* Rays along the three axes vote, so that a small hole in the mesh misleads at most one of them. */
kernel void contains(QUERY_PARAMETERS, global uchar *results)
{
    const mesh_scene scene = MESH_SCENE;
    FOR_EACH_QUERY (i) {
        uint votes = 0;
        for (uint axis = 0; axis < 2 || (axis == 2 && votes == 1); axis++) {
            const float3 direction = (float3)(axis == 0, axis == 1, axis == 2);
            votes += starts_inside(
                &scene, make_ray(READ_POINT(origins, 0, i), direction, 0, INFINITY, batch.exponent));
        }
        results[i] = votes >= 2;
    }
}

/* Points come back relative to the centre. */
kernel void closest(QUERY_PARAMETERS, global float *points, global float *distances, global int *faces,
                    global int *numbers)
{
    const mesh_scene scene = MESH_SCENE;
    const float unit = power_of_two(-batch.exponent);
    FOR_EACH_QUERY (i) {
        const float3 point = READ_POINT(origins, 0, i) * power_of_two(batch.exponent);
        const mesh_nearest nearest = find_nearest(&scene, point, FLT_MAX);
        vstore3((point + nearest.offset) * unit, i, points + batch.start[0]);
        distances[batch.start[1] + i] = nearest.face < 0 ? INFINITY : sqrt(nearest.squared) * unit;
        faces[batch.start[2] + i] = nearest.face;
        numbers[batch.start[3] + i] = nearest.instance;
    }
}
