/* A mesh's queries, one kernel for each. */
#include "mesh/flight.h"
#include "mesh/nearest.h"
#include "mesh/refill.h"

INLINE void cast_rays(const mesh_scene *scene, const query_batch *batch, const hit_arrays *arrays)
{
#if VX_INSTANCES
    FOR_EACH_QUERY (i, batch) {
        const uint number = ray_number(batch, i);
        const mesh_ray ray = read_ray(batch, number);
        write_hit(arrays, number, scene, &ray,
                  arrays->any_will_do ? any_hit(scene, ray) : first_hit(scene, ray));
    }
#elif VX_WIDE_TREE
    cast_in_flight(scene, batch, arrays);
#else
    cast_with_refills(scene, batch, arrays);
#endif
}

kernel void cast(QUERY_PARAMETERS, HIT_PARAMETERS)
{
    const mesh_scene scene = MESH_SCENE;
    const query_batch batch = QUERY_BATCH;
    const hit_arrays arrays = HIT_ARRAYS;
    cast_rays(&scene, &batch, &arrays);
}

kernel void occluded(QUERY_PARAMETERS, global uchar *results)
{
    const mesh_scene scene = MESH_SCENE;
    const query_batch batch = QUERY_BATCH;
    const hit_arrays arrays = {.any_will_do = true, .occluded = results};
    cast_rays(&scene, &batch, &arrays);
}

#if VX_WIDE_TREE && !VX_INSTANCES
/* Spares `cast_all` its two walks, which one ray at a time are each slower than this one. */
kernel void list_leaves(QUERY_PARAMETERS, global int *leaves)
{
    const mesh_scene scene = MESH_SCENE;
    const query_batch batch = QUERY_BATCH;
    const hit_arrays arrays = {.lists_leaves = true, .leaves = leaves};
    cast_in_flight(&scene, &batch, &arrays);
}
#endif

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
 * in `heaps`. `leaves` may be null. It is one kernel so that both launches round alike. */
kernel void cast_all(QUERY_PARAMETERS, HIT_PARAMETERS, global const uint *offsets, global mesh_hit *heaps,
                     global int *leaves)
{
    const mesh_scene scene = MESH_SCENE;
    const query_batch batch = QUERY_BATCH;
    const hit_arrays arrays = HIT_ARRAYS;
    FOR_EACH_QUERY (i, &batch) {
        const uint start = offsets ? offsets[i] : 0, room = offsets ? offsets[i + 1] - start : 0;
        if (offsets && room == 0)
            continue;
        const mesh_ray ray = read_ray(&batch, i);
        mesh_hit hit;
        uint count = 0;
        FOR_EACH_INSTANCE (walk, &scene, &ray) {
            global const int *list = VX_WIDE_TREE && leaves ? leaf_list(leaves, i) : 0;
            const bool is_listed = list && list[0] <= VX_LISTED_LEAVES;
            int left = is_listed ? list[0] : 0, depth = is_listed ? 0 : tree_start(stack), leaf;
            while ((leaf = left > 0
                               ? list[left--]
                               : next_leaf(scene.nodes, &walk.slabs, ray.tmin, ray.tmax, stack, &depth))) {
                FOR_EACH_CROSSING_IN (hit, leaf, walk, &scene, &ray) {
                    if (count < room)
                        heaps[start + count] = hit;
                    count += count < UINT_MAX;
                }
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
            write_hit(&arrays, start + count, &scene, &ray, hit);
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

/* One ray settles it for a closed mesh. Else rays along the three axes vote, so that a small hole misleads
 * at most one of them. */
kernel void contains(QUERY_PARAMETERS, global uchar *results)
{
    const mesh_scene scene = MESH_SCENE;
    const query_batch batch = QUERY_BATCH;
    FOR_EACH_QUERY (i, &batch) {
        uint votes = 0;
        const uint needed = values.closed ? 1 : 2;
        for (uint axis = 0; votes < needed && axis - votes < needed; axis++) {
            const float3 direction = (float3)(axis == 0, axis == 1, axis == 2);
            votes += starts_inside(&scene,
                                   make_ray(read_point(&batch, i), direction, 0, INFINITY, values.exponent));
        }
        results[i] = votes == needed;
    }
}

/* Points come back relative to the centre. */
kernel void closest(QUERY_PARAMETERS, global float *points, global float *distances, global int *faces,
                    global int *numbers)
{
    const mesh_scene scene = MESH_SCENE;
    const query_batch batch = QUERY_BATCH;
    const float unit = power_of_two(-values.exponent);
    FOR_EACH_QUERY (i, &batch) {
        const float3 point = read_point(&batch, i) * power_of_two(values.exponent);
        const mesh_nearest nearest = find_nearest(&scene, point, FLT_MAX);
        vstore3((point + nearest.offset) * unit, i, points + values.start[0]);
        distances[values.start[1] + i] = nearest_distance(nearest, values.exponent);
        faces[values.start[2] + i] = nearest.face;
        numbers[values.start[3] + i] = nearest.instance;
    }
}
