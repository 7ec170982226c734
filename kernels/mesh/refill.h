/* A GPU runs work-items in lockstep, so one that has reached a leaf, or finished its ray, waits for the rest.
 * Here it waits a few steps at most, and a finished ray is replaced while the others go on (Aila and Laine,
 * 2009). */
#include "mesh/share.h"

#if !VX_WIDE_TREE

#define NODE_STEPS 3 /* In a round, before its one leaf. */
#define ROUNDS 2     /* Between replacements. A picture's rays are faster if they start and end together. */

/* For a mesh without instances. */
INLINE void cast_with_refills(const mesh_scene *scene, const query_batch *batch, const hit_arrays *arrays)
{
    const uint rounds = batch->values.row_length ? UINT_MAX : ROUNDS;
    tree_entry stack[VX_TREE_STACK];
    mesh_ray ray;
    ray_slabs slabs;
    ray_shear shear;
    mesh_hit first, hit;
    int reference, depth;
    bool walking = false;
    for (uint i = first_query(), number; i < batch->values.count;) {
        if (!walking) {
            number = ray_number(batch, i);
            ray = read_ray(batch, number);
            slabs = make_slabs(ray.origin, ray.direction, BOX_SLACK);
            shear = make_shear(ray.origin, ray.direction);
            first = MESH_MISS;
            reference = depth = 0;
            walking = ray.valid;
        }
#pragma unroll 1
        for (uint round = 0; round < rounds && walking; round++) {
#pragma unroll 1
            for (uint step = 0; step < NODE_STEPS && walking && reference >= 0; step++)
                walking = step_down(scene->nodes, &slabs, ray.tmin, ray.tmax, stack, &depth, &reference);
            if (!walking || reference >= 0)
                continue;
            for (uint triangle = 0; triangle < leaf_size(reference); triangle++) {
                pack_crossings found = cross_pack(scene, &ray, &shear, reference, triangle);
                if (take_crossing(scene, &found, 0, reference, triangle, &hit) && comes_before(hit, first)) {
                    first = hit;
                    ray.tmax = hit.t;
                }
            }
            walking =
                !(arrays->any_will_do && first.face >= 0) && pop_within(ray.tmax, stack, &depth, &reference);
        }
        if (!walking) {
            write_hit(arrays, number, scene, &ray, first);
            i = query_after(batch, i);
        }
    }
}

#endif
