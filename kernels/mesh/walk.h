/* Walks a tree, nearest child first. The caller tests the leaves, whatever they hold:
 *
 *     tree_entry stack[VX_TREE_STACK];
 *     const ray_slabs slabs = make_slabs(origin, direction, BOX_SLACK);
 *     FOR_EACH_LEAF(leaf, nodes, &slabs, tmin, tmax, stack)
 *         for (uint i = 0; i < leaf_size(leaf); i++)
 *             test box number order[leaf_first(leaf) + i], and perhaps lower tmax;
 *
 * This is the "while-while" loop of Aila and Laine (2009). */
#ifndef VX_MESH_WALK_H
#define VX_MESH_WALK_H

#include "mesh/node.h"

typedef struct __attribute__((aligned(8))) {
    int reference;
    float distance;
} tree_entry;

/* A ray, made ready for boxes: it crosses a plane at plane * inverse + offset. */
typedef struct {
    float3 near_inverse, near_offset, far_inverse, far_offset;
    uint3 near_row, far_row; /* In bytes from the node's start. */
} ray_slabs;

/* The ray must be finite, and its direction not zero. */
INLINE ray_slabs make_slabs(float3 origin, float3 direction, float slack)
{
    const float3 least = 0x1p-40f * largest_magnitude(direction);
    const int3 backward = direction < 0;
    const float3 speed = 1.0f / greater(fabs(direction), least);
    const float3 margin = slack * largest_magnitude(origin) * speed;
    ray_slabs slabs;
    slabs.near_inverse = slabs.far_inverse = backward ? -speed : speed;
    slabs.near_offset = -origin * slabs.near_inverse - margin;
    slabs.far_offset = -origin * slabs.far_inverse + margin;
    slabs.near_row = ((uint3)(0, 2, 4) - as_uint3(backward)) * (uint)sizeof(node_row);
    slabs.far_row = slabs.near_row ^ (uint)sizeof(node_row);
    return slabs;
}

/* Single instructions on a CPU. */
#if VX_WIDE_TREE && defined(__clang__)
#define lowest_bit __builtin_ctzl
#define highest_bit(bits) (31 - __builtin_clz(bits))
#define count_bits __builtin_popcount
#else
#define lowest_bit(bits) popcount(~(bits) & ((bits)-1))
#define highest_bit(bits) (31 - clz(bits))
#define count_bits popcount
#endif

INLINE int tree_start(tree_entry *stack)
{
    stack[0] = (tree_entry){0, -INFINITY};
    return 1;
}

#if VX_WIDE_TREE

/* Gives the nearest child with near <= far, or 0, and stacks the other such children, farthest first. */
INLINE int enter_nearest(global const float *node, node_row near, node_row far, tree_entry *stack, int *depth)
{
    uint bits = lane_bits(near <= far);
    if (bits == 0)
        return 0;
    uint slot = lowest_bit(bits);
    bits &= bits - 1;
    if (bits == 0)
        return read_child(node, slot);

    float distances[CHILDREN];
    vstore8(near, 0, distances);
    tree_entry nearest = {read_child(node, slot), distances[slot]};
    const int base = *depth;
    do {
        slot = lowest_bit(bits);
        bits &= bits - 1;
        const tree_entry next = {read_child(node, slot), distances[slot]};
        const bool is_nearer = next.distance < nearest.distance;
        const tree_entry other = {is_nearer ? nearest.reference : next.reference,
                                  greater(nearest.distance, next.distance)};
        nearest.reference = is_nearer ? next.reference : nearest.reference;
        nearest.distance = lesser(next.distance, nearest.distance);
        int place = (*depth)++;
        for (; place > base && stack[place - 1].distance < other.distance; place--)
            stack[place] = stack[place - 1];
        stack[place] = other;
    } while (bits);
    return nearest.reference;
}

#else

INLINE void order_entries(tree_entry *a, tree_entry *b)
{
    const bool swap = b->distance < a->distance;
    const tree_entry first = {swap ? b->reference : a->reference, fmin(a->distance, b->distance)};
    *b = (tree_entry){swap ? a->reference : b->reference, fmax(a->distance, b->distance)};
    *a = first;
}

INLINE int enter_nearest(global const float *node, node_row near, node_row far, tree_entry *stack, int *depth)
{
    const int4 children = ((global const int4 *)node)[VX_CHILD_ROW];
    const float4 key = near <= far ? near : (float4)INFINITY;
    tree_entry a = {children.x, key.x}, b = {children.y, key.y}, c = {children.z, key.z},
               d = {children.w, key.w};
    order_entries(&a, &b);
    order_entries(&c, &d);
    order_entries(&a, &c);
    order_entries(&b, &d);
    order_entries(&b, &c);
    if (d.distance < INFINITY)
        stack[(*depth)++] = d;
    if (c.distance < INFINITY)
        stack[(*depth)++] = c;
    if (b.distance < INFINITY)
        stack[(*depth)++] = b;
    return a.distance < INFINITY ? a.reference : 0;
}

#endif

/* False when nothing within `limit` is left. */
INLINE bool pop_within(float limit, const tree_entry *stack, int *depth, int *reference)
{
    while (*depth > 0) {
        const tree_entry entry = stack[--*depth];
        *reference = entry.reference;
        if (entry.distance <= limit)
            return true;
    }
    return false;
}

INLINE node_row row_at(global const float *node, uint bytes)
{
    return *(global const node_row *)((global const char *)node + bytes);
}

/* The ray is in each box from `near` to `far`, if these are in order. */
INLINE void cross_planes(const node_row *near_planes, const node_row *far_planes, const ray_slabs *ray,
                         float tmin, float tmax, node_row *near, node_row *far)
{
    const node_row near_x = fma(near_planes[0], (node_row)ray->near_inverse.x, (node_row)ray->near_offset.x);
    const node_row near_y = fma(near_planes[1], (node_row)ray->near_inverse.y, (node_row)ray->near_offset.y);
    const node_row near_z = fma(near_planes[2], (node_row)ray->near_inverse.z, (node_row)ray->near_offset.z);
    const node_row far_x = fma(far_planes[0], (node_row)ray->far_inverse.x, (node_row)ray->far_offset.x);
    const node_row far_y = fma(far_planes[1], (node_row)ray->far_inverse.y, (node_row)ray->far_offset.y);
    const node_row far_z = fma(far_planes[2], (node_row)ray->far_inverse.z, (node_row)ray->far_offset.z);
    const node_row near_xy = greater(near_x, near_y), near_rest = greater(near_z, (node_row)tmin);
    const node_row far_xy = lesser(far_x, far_y), far_rest = lesser(far_z, (node_row)tmax);
    *near = greater(near_xy, near_rest);
    *far = lesser(far_xy, far_rest);
}

INLINE void cross_boxes(global const float *node, const ray_slabs *ray, float tmin, float tmax,
                        node_row *near, node_row *far)
{
    const node_row near_planes[] = {row_at(node, ray->near_row.x), row_at(node, ray->near_row.y),
                                    row_at(node, ray->near_row.z)};
    const node_row far_planes[] = {row_at(node, ray->far_row.x), row_at(node, ray->far_row.y),
                                   row_at(node, ray->far_row.z)};
    cross_planes(near_planes, far_planes, ray, tmin, tmax, near, far);
}

/* From a node to its nearest child on the ray, or else to the stack's top. False when the walk is over. */
INLINE bool step_down(global const float *nodes, const ray_slabs *ray, float tmin, float tmax,
                      tree_entry *stack, int *depth, int *reference)
{
    global const float *node = node_at(nodes, *reference);
    node_row near, far;
    cross_boxes(node, ray, tmin, tmax, &near, &far);
    *reference = enter_nearest(node, near, far, stack, depth);
    return *reference != 0 || pop_within(tmax, stack, depth, reference);
}

/* The next leaf that the ray may meet from tmin to tmax, or 0. */
INLINE int next_leaf(global const float *nodes, const ray_slabs *ray, float tmin, float tmax,
                     tree_entry *stack, int *depth)
{
    int reference;
    if (!pop_within(tmax, stack, depth, &reference))
        return 0;
    while (reference >= 0)
        if (!step_down(nodes, ray, tmin, tmax, stack, depth, &reference))
            return 0;
    return reference;
}

#define FOR_EACH_LEAF(leaf, nodes, slabs, tmin, tmax, stack)                                                 \
    for (int leaf, depth = tree_start(stack); (leaf = next_leaf(nodes, slabs, tmin, tmax, stack, &depth));)

#endif
