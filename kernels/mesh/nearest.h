/* The point of a scene that is nearest to a given one. Instances may stretch, so distances are measured after
 * boxes and triangles are taken into the scene. */
#ifndef VX_MESH_NEAREST_H
#define VX_MESH_NEAREST_H

#include "mesh/scene.h"

typedef struct {
    float3 offset; /* From the given point. */
    float squared; /* The offset's length, squared. */
    int face, instance;
} mesh_nearest;

/* Squared distances to a node's boxes: infinite or NaN where there is no child. */
INLINE node_row box_distances(global const float *node, global const vx_mesh_instance *instance, float3 point)
{
    const float coordinates[] = {point.x, point.y, point.z};
    node_row sum = 0;
#pragma unroll
    for (uint axis = 0; axis < 3; axis++) {
        node_row low = read_row(node, 2 * axis), high = read_row(node, 2 * axis + 1);
        if (instance) {
            low = high = instance->offset[axis];
#pragma unroll
            for (uint from = 0; from < 3; from++) {
                const float factor = instance->linear[3 * axis + from];
                low += factor * read_row(node, 2 * from + (factor < 0));
                high += factor * read_row(node, 2 * from + (factor >= 0));
            }
        }
        const node_row below = low - coordinates[axis], above = coordinates[axis] - high;
        const node_row outside = greater(below, above);
        const node_row gap = greater(outside, (node_row)0);
        sum += gap * gap;
    }
    return read_row(node, 0) < INFINITY ? sum : (node_row)INFINITY;
}

/* The next leaf whose squared distance may be within the finite `limit`, or 0. */
INLINE int next_near_leaf(global const float *nodes, global const vx_mesh_instance *instance, float3 point,
                          float limit, tree_entry *stack, int *depth)
{
    int reference;
    if (!pop_within(limit, stack, depth, &reference))
        return 0;
    while (reference >= 0) {
        global const float *node = node_at(nodes, reference);
        reference = enter_nearest(node, box_distances(node, instance, point), limit, stack, depth);
        if (reference == 0 && !pop_within(limit, stack, depth, &reference))
            return 0;
    }
    return reference;
}

INLINE pack_float pack_dot(pack_point a, pack_point b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

INLINE pack_point into_scene(global const vx_mesh_instance *instance, pack_point p)
{
    global const float *m = instance->linear;
    return (pack_point){m[0] * p.x + m[1] * p.y + m[2] * p.z, m[3] * p.x + m[4] * p.y + m[5] * p.z,
                        m[6] * p.x + m[7] * p.y + m[8] * p.z};
}

/* From `point` to the nearest point of each triangle: its foot on the plane, or else a point of an edge. */
INLINE pack_point triangle_offsets(const pack_point *corners, float3 point)
{
    const pack_point normal = pack_normal(corners);
    const pack_float squared_normal = pack_dot(normal, normal);
    pack_mask over_face = squared_normal >= FLT_MIN;
    pack_point start, best = {0, 0, 0};
    pack_float least = INFINITY;
#pragma unroll
    for (uint i = 0; i < 3; i++) {
        const pack_point edge = pack_difference(corners[(i + 1) % 3], corners[i]);
        start = pack_difference(corners[i], spread_point(point));
        over_face &= pack_dot(pack_cross(edge, normal), start) >= 0;
        pack_float along = -pack_dot(start, edge) / pack_dot(edge, edge);
        along = greater(along, (pack_float)0);
        along = lesser(along, (pack_float)1);
        const pack_point offset = {start.x + along * edge.x, start.y + along * edge.y,
                                   start.z + along * edge.z};
        const pack_float squared = pack_dot(offset, offset);
        best = pack_choose(squared < least, offset, best);
        least = lesser(squared, least);
    }
    const pack_float height = pack_dot(start, normal) / squared_normal;
    return pack_choose(over_face, (pack_point){height * normal.x, height * normal.y, height * normal.z},
                       best);
}

INLINE void search_instance(const mesh_scene *scene, int number, float3 point, mesh_nearest *best)
{
    global const vx_mesh_instance *instance = scene->instances ? scene->instances + number : 0;
    const float3 shifted = instance ? point - vload3(0, instance->offset) : point;
    tree_entry stack[VX_TREE_STACK];
    for (int leaf, depth = tree_start(stack);
         (leaf = next_near_leaf(scene->nodes, instance, point, best->squared, stack, &depth));) {
        for (uint triangle = 0; triangle < leaf_size(leaf); triangle += PACK) {
            pack_point corners[3];
            uint bits = read_pack(scene->triangles, leaf, triangle, 2, corners);
            if (instance) {
#pragma unroll
                for (uint i = 0; i < 3; i++)
                    corners[i] = into_scene(instance, corners[i]);
            }
            const pack_point offsets = triangle_offsets(corners, shifted);
            const pack_float squared = pack_dot(offsets, offsets);
            for (bits &= pack_bits(squared < best->squared); bits;
                 bits &= pack_bits(squared < best->squared)) {
                const uint lane = lowest_bit(bits);
                const int face = read_face(scene->triangles, leaf, triangle + lane);
                *best = (mesh_nearest){point_in_lane(offsets, lane), pack_lane(squared, lane),
                                       max(face, ~face), number};
                bits &= bits - 1;
            }
        }
    }
}

/* Looks no farther than the root of `limit`, which is finite. The face is -1 if nothing is that near. */
INLINE mesh_nearest find_nearest(const mesh_scene *scene, float3 point, float limit)
{
    mesh_nearest best = {(float3)NAN, limit, -1, -1};
    if (!is_below(point, SCENE_REACH))
        return best;
    tree_entry stack[VX_INSTANCES ? VX_TREE_STACK : 1];
    for (int depth = tree_start(stack); depth > 0;) {
        int number = 0;
        if (scene->instances) {
            const int leaf = next_near_leaf(scene->instance_nodes, 0, point, best.squared, stack, &depth);
            if (leaf == 0)
                break;
            number = scene->instance_order[leaf_first(leaf)];
        } else {
            depth = 0;
        }
        search_instance(scene, number, point, &best);
    }
    return best;
}

/* In the world's units. */
INLINE float nearest_distance(mesh_nearest nearest, int exponent)
{
    return nearest.face < 0 ? INFINITY : sqrt(nearest.squared) * power_of_two(-exponent);
}

#endif
