/* Turns the binary tree of cluster.h into wide nodes, a level at a time from the root, and then fits their
 * boxes, a level at a time from the leaves. The nodes of a level are numbered consecutively. */
#include "mesh/node.h"

INLINE uint4 read_pair(global const uint4 *pairs, int reference)
{
    return reference < 0 ? (uint4)(reference, 0, 1, 0) : pairs[reference];
}

INLINE uint pair_height(uint4 pair)
{
    return pair.w & 255;
}

/* Lists the boxes below a pair of at most 8. */
INLINE void list_boxes(global const uint4 *pairs, uint4 pair, global uint *order)
{
    int waiting[8] = {pair.x, pair.y};
    for (int depth = min(pair.z, 2u); depth > 0;) {
        const int reference = waiting[--depth];
        if (reference < 0) {
            *order++ = ~reference;
        } else {
            waiting[depth++] = pairs[reference].y;
            waiting[depth++] = pairs[reference].x;
        }
    }
}

/* Opens the largest pair until the node is full. `room` is the part of a walk's stack that is left here; it
 * is never less than the pair's height, which is what a walk needs if all nodes below have two children. */
INLINE uint choose_children(global const uint4 *pairs, int reference, uint leaf_limit, uint room,
                            uint4 *chosen, int *references)
{
    references[0] = reference;
    chosen[0] = read_pair(pairs, reference);
    const uint most = min((uint)CHILDREN, room - pair_height(chosen[0]) + 2);
    uint count = 1;
    for (; count < most; count++) {
        uint widest = 0, area = 0;
        for (uint i = 0; i < count; i++) {
            const uint candidate = chosen[i].z > leaf_limit ? chosen[i].w : 0;
            widest = candidate > area ? i : widest;
            area = max(area, candidate);
        }
        if (area == 0)
            break;
        references[count] = chosen[widest].y;
        references[widest] = chosen[widest].x;
        chosen[count] = read_pair(pairs, references[count]);
        chosen[widest] = read_pair(pairs, references[widest]);
    }
    return count;
}

/* Until its level is reached, a node's row of `children` holds its task: a pair, a first place and the room.
 * `level_sizes` starts as zeros, and leaves out the root's level. */
kernel void collapse(global const uint4 *pairs, int root, uint leaf_limit, uint level,
                     global uint *level_sizes, global int *children, global uint *order)
{
    uint start = 0, size = 1;
    for (uint i = 0; i < level; i++) {
        start += size;
        size = level_sizes[i];
    }
    const uint share = (size + get_global_size(0) - 1) / get_global_size(0);
    for (uint i = get_global_id(0) * share, end = min(i + share, size); i < end; i++) {
        global int *row = children + (size_t)(start + i) * CHILDREN;
        const int3 task = level == 0 ? (int3)(root, 0, VX_TREE_STACK - 1) : vload3(0, row);
        uint4 chosen[CHILDREN];
        int references[CHILDREN];
        const uint count = choose_children(pairs, task.x, leaf_limit, task.z, chosen, references);

        uint inner = 0;
        for (uint slot = 0; slot < count; slot++)
            inner += chosen[slot].z > leaf_limit;
        uint node = inner ? start + size + atomic_add(level_sizes + level, inner) : 0;
        uint first = task.y;
        for (uint slot = 0; slot < count; first += chosen[slot++].z) {
            if (chosen[slot].z > leaf_limit) {
                vstore3((int3)(references[slot], first, task.z - (count - 1)), 0,
                        children + (size_t)node * CHILDREN);
                row[slot] = node++;
            } else {
                list_boxes(pairs, chosen[slot], order + first);
                row[slot] = make_leaf(first, chosen[slot].z);
            }
        }
        for (uint slot = count; slot < CHILDREN; slot++)
            row[slot] = 0;
    }
}

/* One work-item for each child. Node n's references are at children[n * stride + offset]. */
kernel void fit(global const float *boxes, global const uint *order, global const int *children, uint stride,
                uint offset, uint first_node, uint node_count, global float *nodes, uint first_item)
{
    const size_t item = first_item + get_global_id(0), node = first_node + item / CHILDREN,
                 slot = item % CHILDREN;
    if (node >= first_node + node_count)
        return;
    const int child = children[node * stride + offset + slot];
    float3 low = INFINITY, high = -INFINITY;
    if (child < 0) {
        for (uint i = 0; i < leaf_size(child); i++) {
            const size_t box = order[leaf_first(child) + i];
            const float3 box_low = vload3(2 * box, boxes), box_high = vload3(2 * box + 1, boxes);
            low = lesser(box_low, low);
            high = greater(box_high, high);
        }
        const float slack = BOX_SLACK * fmax(largest_magnitude(low), largest_magnitude(high));
        if (slack < INFINITY) {
            low -= slack;
            high += slack;
        }
    } else if (child > 0) {
        for (uint i = 0; i < CHILDREN; i++) {
            global const float *planes = node_at(nodes, child) + i;
            const float3 box_low = (float3)(planes[0], planes[2 * CHILDREN], planes[4 * CHILDREN]);
            const float3 box_high = (float3)(planes[CHILDREN], planes[3 * CHILDREN], planes[5 * CHILDREN]);
            low = lesser(box_low, low);
            high = greater(box_high, high);
        }
    }
    const float rows[] = {low.x, high.x, low.y, high.y, low.z, high.z};
    global float *column = nodes + node * NODE_WORDS + slot;
    for (uint row = 0; row < VX_CHILD_ROW; row++)
        column[row * CHILDREN] = rows[row];
    ((global int *)column)[VX_CHILD_ROW * CHILDREN] = child;
}
