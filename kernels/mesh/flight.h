/* On a CPU, one ray's walk is a chain of loads and branches that nothing predicts. So many rays are kept in
 * flight: each takes one step in turn, without a branch, and the processor overlaps their steps. A ray that
 * is done gives its place to the next. */
#include "mesh/packet.h"

#if VX_WIDE_TREE

#define FLIGHT_RAYS 32
#define LANES ((int8)(0, 1, 2, 3, 4, 5, 6, 7))
#define LONGEST_PAUSE 64 /* Packets not tried after a run of failures. */

/* The stack's first entry is the reference 0, which ends the walk. It is written a vector at a time. */
#define STACK_PLACES (1 + VX_TREE_STACK + CHILDREN)

typedef struct {
    ray_slabs slabs;
    mesh_ray ray;
    ray_shear shear;
    mesh_hit hit;
    uint number;
    int reference, depth; /* Where the ray is, and the stack's top entry. */
    /* A key is the bits of a child's distance, with its slot in the lowest three. */
    int keys[STACK_PLACES], references[STACK_PLACES];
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

/* Lane i gets values[lanes[i] % 8]. */
INLINE int8 pick_lanes(int8 values, int8 lanes)
{
#if defined(POCL_DEVICE_ADDRESS_BITS) && defined(__AVX2__)
    return __builtin_ia32_permvarsi256(values, lanes);
#else
    return shuffle(values, as_uint8(lanes));
#endif
}

/* Moves on to the stack's top entry, and gives its reference. */
INLINE int take_entry(const mesh_scene *scene, flying_ray *flyer, int depth)
{
    const int reference = flyer->reference = flyer->references[depth];
    flyer->depth = depth - 1;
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

INLINE int step_node(const mesh_scene *scene, flying_ray *flyer)
{
    node_row near, far;
    global const float *node = node_at(scene->nodes, flyer->reference);
    cross_boxes(node, &flyer->slabs, flyer->ray.tmin, flyer->ray.tmax, &near, &far);
    const int8 met = near <= far;
    const int8 keys = (max(as_int8(near), (int8)0) & ~7) | LANES;
    const int8 sorted = sort_descending(met ? keys : (int8)-1);
    const int depth = flyer->depth;
    vstore8(sorted, 0, flyer->keys + 1 + depth);
    vstore8(pick_lanes(as_int8(read_row(node, VX_CHILD_ROW)), sorted), 0, flyer->references + 1 + depth);
    return depth + count_bits(lane_bits(met));
}

INLINE int step_leaf(const mesh_scene *scene, flying_ray *flyer, const hit_arrays *arrays)
{
    pack_crossings found = cross_pack(scene, &flyer->ray, &flyer->shear, flyer->reference, 0);
    if (found.bits == 0)
        return flyer->depth;
    if (arrays->lists_leaves) {
        global int *list = leaf_list(arrays->leaves, flyer->number);
        if (++list[0] > VX_LISTED_LEAVES)
            return 0;
        list[list[0]] = flyer->reference;
        return flyer->depth;
    }
    for (mesh_hit hit; take_crossing(scene, &found, 0, flyer->reference, 0, &hit);) {
        if (comes_before(hit, flyer->hit)) {
            flyer->hit = hit;
            flyer->ray.tmax = hit.t;
        }
    }
    if (arrays->any_will_do && flyer->hit.face >= 0)
        return 0;

    /* Entries beyond the hit go now, so that taking one needs no test. */
    const int limit = max(as_int(flyer->ray.tmax), 0) | 7;
    int depth = 0, first = 1;
    do {
        const int8 keys = vload8(0, flyer->keys + first), references = vload8(0, flyer->references + first);
        const int8 kept = (keys <= limit) & (LANES <= flyer->depth - first);
        const int8 lanes = 7 - sort_descending(kept ? 7 - LANES : (int8)-1);
        vstore8(pick_lanes(keys, lanes), 0, flyer->keys + 1 + depth);
        vstore8(pick_lanes(references, lanes), 0, flyer->references + 1 + depth);
        depth += count_bits(lane_bits(kept));
        first += CHILDREN;
    } while (first <= flyer->depth);
    return depth;
}

typedef struct {
    uint next;        /* The next query of this work-item. */
    uint wait, pause; /* Packets to go by before another try, and eight times what that was last set to. */
} ray_supply;

/* Casts packets while there are any, and gives `flyer` the next ray that needs a walk of its own, if any. */
INLINE bool launch_ray(const mesh_scene *scene, const query_batch *batch, const hit_arrays *arrays,
                       ray_supply *supply, flying_ray *flyer)
{
    while (supply->next < batch->values.count) {
        const uint i = supply->next;
        if (!arrays->lists_leaves && i % PACK == 0 && i + PACK <= batch->values.count &&
            supply->wait-- == 0) {
            uint leaves = 0;
            const bool done = cast_packet(scene, batch, i, arrays, &leaves);
            /* Faces that are smaller than a pixel here will be so next door too. */
            const uint growth = leaves > PACKET_LEAVES ? 16 : 2;
            supply->pause = done ? 1 : min(growth * supply->pause, 8u * LONGEST_PAUSE);
            supply->wait = supply->pause / 8;
            if (done) {
                supply->next = query_after(batch, i + PACK - 1);
                continue;
            }
        }
        supply->next = query_after(batch, i);
        const uint number = ray_number(batch, i);
        const mesh_ray ray = read_ray(batch, number);
        if (arrays->lists_leaves)
            leaf_list(arrays->leaves, number)[0] = 0;
        if (!ray.valid) {
            write_hit(arrays, number, scene, &ray, MESH_MISS);
            continue;
        }
        flyer->slabs = make_slabs(ray.origin, ray.direction, BOX_SLACK);
        flyer->ray = ray;
        flyer->shear = make_shear(ray.origin, ray.direction);
        flyer->hit = MESH_MISS;
        flyer->number = number;
        flyer->reference = flyer->depth = flyer->references[0] = 0;
        return true;
    }
    return false;
}

/* For a mesh without instances. */
INLINE void cast_in_flight(const mesh_scene *scene, const query_batch *batch, const hit_arrays *arrays)
{
    flying_ray flyers[FLIGHT_RAYS];
    int places[FLIGHT_RAYS] = {0}; /* Each ray's reference again, side by side. */
    ray_supply supply = {first_query(), 0, 1};
    ulong at_node = 0, at_leaf = 0, idle = ULONG_MAX >> (64 - FLIGHT_RAYS);
    for (;;) {
        FOR_EACH_BIT (i, idle) {
            if (!launch_ray(scene, batch, arrays, &supply, &flyers[i]))
                break;
            at_node |= 1UL << i;
        }
        const ulong flying = at_node | at_leaf;
        if (flying == 0)
            return;
        FOR_EACH_BIT (i, at_node) {
            places[i] = take_entry(scene, &flyers[i], step_node(scene, &flyers[i]));
        }
        FOR_EACH_BIT (i, at_leaf) {
            places[i] = take_entry(scene, &flyers[i], step_leaf(scene, &flyers[i], arrays));
        }
        at_node = at_leaf = 0;
#pragma unroll
        for (uint i = 0; i < FLIGHT_RAYS; i += 8) {
            at_node |= (ulong)lane_bits(vload8(0, places + i) > 0) << i;
            at_leaf |= (ulong)lane_bits(vload8(0, places + i) < 0) << i;
        }
        idle = flying ^ at_node ^ at_leaf;
        FOR_EACH_BIT (i, idle) {
            write_hit(arrays, flyers[i].number, scene, &flyers[i].ray, flyers[i].hit);
        }
    }
}

#endif
