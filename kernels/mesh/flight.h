/* On a CPU, one ray's walk is a chain of loads and branches that nothing predicts. So many rays are kept in
 * flight: each takes one step in turn, without a branch, and the processor overlaps their steps. A ray that
 * is done gives its place to the next. */
#include "mesh/packet.h"

#if VX_WIDE_TREE

#define FLIGHT_RAYS 64
#define LONGEST_PAUSE 64 /* Packets not tried after a run of failures. */

/* The stack is read and written a vector at a time, so it has a margin at each end. The lower one holds
 * zeros, which stop every search. */
#define STACK_BOTTOM CHILDREN
#define STACK_PLACES (VX_TREE_STACK + 2 * CHILDREN)

typedef struct {
    ray_slabs slabs;
    mesh_ray ray;
    ray_shear shear;
    mesh_hit hit;
    uint number;
    int reference, depth;
    /* A key is the bits of a child's distance, with its slot in the lowest three. */
    int keys[STACK_PLACES], parents[STACK_PLACES];
} flying_ray;

/* A bitonic network; each step names every lane's partner and the lanes that keep the greater. */
INLINE int8 sort_descending(int8 keys)
{
#define EXCHANGE(partners, ...)                                                                              \
    keys = (int8)(__VA_ARGS__) != 0 ? max(keys, keys.partners) : min(keys, keys.partners)
    EXCHANGE(s10325476, 1, 0, 1, 0, 1, 0, 1, 0);
    EXCHANGE(s32107654, 1, 1, 0, 0, 1, 1, 0, 0);
    EXCHANGE(s10325476, 1, 0, 1, 0, 1, 0, 1, 0);
    EXCHANGE(s76543210, 1, 1, 1, 1, 0, 0, 0, 0);
    EXCHANGE(s23016745, 1, 1, 0, 0, 1, 1, 0, 0);
    EXCHANGE(s10325476, 1, 0, 1, 0, 1, 0, 1, 0);
    return keys;
}

INLINE void stack_children(const mesh_scene *scene, flying_ray *flyer)
{
    node_row near, far;
    cross_boxes(node_at(scene->nodes, flyer->reference), &flyer->slabs, flyer->ray.tmin, flyer->ray.tmax,
                &near, &far);
    const int8 met = near <= far;
    const int8 keys = (max(as_int8(near), 0) & ~7) | (int8)(0, 1, 2, 3, 4, 5, 6, 7);
    const int depth = flyer->depth;
    vstore8((int8)flyer->reference, 0, flyer->parents + depth);
    vstore8(sort_descending(met ? keys : (int8)-1), 0, flyer->keys + depth);
    flyer->depth = depth + count_bits(lane_bits(met));
}

INLINE void test_leaf(const mesh_scene *scene, flying_ray *flyer, bool any_will_do)
{
    mesh_hit hit;
    for (pack_crossings found = cross_pack(scene, &flyer->ray, &flyer->shear, flyer->reference, 0);
         take_crossing(scene, &found, 0, flyer->reference, 0, &hit);) {
        if (comes_before(hit, flyer->hit)) {
            flyer->hit = hit;
            flyer->ray.tmax = hit.t;
            flyer->depth = any_will_do ? STACK_BOTTOM : flyer->depth;
        }
    }
}

/* Takes the top entry that is not beyond tmax; gives its reference, or 0 when the ray is done. */
INLINE int take_entry(const mesh_scene *scene, flying_ray *flyer)
{
    const int limit = max(as_int(flyer->ray.tmax), 0) | 7;
    int depth = flyer->depth;
    uint within;
    do {
        depth -= CHILDREN;
        within = lane_bits(vload8(0, flyer->keys + depth) <= limit);
    } while (within == 0);
    flyer->depth = depth += highest_bit(within);
    const int child = read_child(node_at(scene->nodes, flyer->parents[depth]), flyer->keys[depth] & 7);
    const int reference = flyer->reference = child & -(depth >= STACK_BOTTOM);
#ifdef __clang__
    const size_t node = (size_t)node_at(scene->nodes, reference);
    const size_t leaf = (size_t)(scene->triangles + word_place(reference, 0, 0));
    const size_t address = node ^ ((node ^ leaf) & (size_t)(reference >> 31));
#pragma unroll
    for (uint line = 0; line < 4; line++)
        __builtin_prefetch((const char *)(address + 64 * line));
#endif
    return reference;
}

typedef struct {
    uint next;        /* The next query of this work-item. */
    uint wait, pause; /* Packets to go by before another try, and how many that was last time. */
} ray_supply;

/* Casts packets while there are any, and gives `flyer` the next ray that needs a walk of its own, if any. */
INLINE bool launch_ray(const mesh_scene *scene, const query_batch *batch, const hit_arrays *arrays,
                       ray_supply *supply, flying_ray *flyer)
{
    while (supply->next < batch->values.count) {
        const uint i = supply->next;
        if (i % PACK == 0 && i + PACK <= batch->values.count && supply->wait-- == 0) {
            const bool done = cast_packet(scene, batch, i, arrays);
            supply->wait = done ? 0 : supply->pause / 4;
            supply->pause = done ? 1 : min(2 * supply->pause, 4u * LONGEST_PAUSE);
            if (done) {
                supply->next = query_after(batch, i + PACK - 1);
                continue;
            }
        }
        supply->next = query_after(batch, i);
        const mesh_ray ray = read_ray(batch, i);
        if (!ray.valid) {
            write_hit(arrays, i, scene, &ray, MESH_MISS);
            continue;
        }
        flyer->slabs = make_slabs(ray.origin, ray.direction, BOX_SLACK);
        flyer->ray = ray;
        flyer->shear = make_shear(ray.origin, ray.direction);
        flyer->hit = MESH_MISS;
        flyer->number = i;
        flyer->reference = 0;
        flyer->depth = STACK_BOTTOM;
        vstore8((int8)0, 0, flyer->keys);
        vstore8((int8)0, 0, flyer->parents);
        return true;
    }
    return false;
}

/* For a mesh without instances. */
INLINE void cast_in_flight(const mesh_scene *scene, const query_batch *batch, const hit_arrays *arrays)
{
    flying_ray flyers[FLIGHT_RAYS];
    flying_ray *at_node[FLIGHT_RAYS], *at_leaf[FLIGHT_RAYS], *idle[FLIGHT_RAYS], *moved[FLIGHT_RAYS];
    uint nodes = 0, leaves = 0, idlers = FLIGHT_RAYS;
    for (uint i = 0; i < FLIGHT_RAYS; i++)
        idle[i] = &flyers[i];
    ray_supply supply = {first_query(), 0, 1};
    for (;;) {
        for (uint i = 0; i < idlers && launch_ray(scene, batch, arrays, &supply, idle[i]); i++)
            at_node[nodes++] = idle[i];
        const uint count = nodes + leaves;
        if (count == 0)
            return;
        for (uint i = 0; i < nodes; i++)
            stack_children(scene, moved[i] = at_node[i]);
        for (uint i = 0; i < leaves; i++)
            test_leaf(scene, moved[nodes + i] = at_leaf[i], arrays->any_will_do);

        nodes = leaves = idlers = 0;
        for (uint i = 0; i < count; i++) {
            const int reference =
                take_entry(scene, at_node[nodes] = at_leaf[leaves] = idle[idlers] = moved[i]);
            nodes += reference > 0;
            leaves += reference < 0;
            idlers += reference == 0;
        }
        for (uint i = 0; i < idlers; i++)
            write_hit(arrays, idle[i]->number, scene, &idle[i]->ray, idle[i]->hit);
    }
}

#endif
