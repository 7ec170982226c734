/* Reads the nodes of a tree. Build with the options of vx_tree_options(). */
#ifndef VX_MESH_NODE_H
#define VX_MESH_NODE_H

#include "lanes.h"
#include "mesh/layout.h"

#if VX_WIDE_TREE
#define CHILDREN VX_WIDE_CHILDREN
typedef float8 node_row;
/* One instruction each, where fmin() and fmax() spend more on NaN. The second value wins over a NaN. */
#define lesser(a, b) ((a) < (b) ? (a) : (b))
#define greater(a, b) ((a) > (b) ? (a) : (b))
#else
#define CHILDREN VX_NARROW_CHILDREN
typedef float4 node_row;
#define lesser fmin
#define greater fmax
#endif

#define NODE_WORDS (VX_NODE_ROWS * CHILDREN)

/* Rounding moves a vertex, as a ray sees it, by less than this share of the largest coordinates of the two.
 * The builder widens each box by the vertex's part, and a ray widens itself by its own. */
#define BOX_SLACK 0x1p-19f

INLINE global const float *node_at(global const float *nodes, int node)
{
    return nodes + (size_t)(uint)node * NODE_WORDS;
}

INLINE node_row read_row(global const float *node, uint row)
{
    return ((global const node_row *)node)[row];
}

INLINE int read_child(global const float *node, uint slot)
{
    return ((global const int *)node)[VX_CHILD_ROW * CHILDREN + slot];
}

INLINE int make_leaf(uint first, uint size)
{
    return as_int(0x80000000u | first << 3 | (size - 1));
}

INLINE uint leaf_first(int leaf)
{
    return (leaf & 0x7fffffff) >> 3;
}

INLINE uint leaf_size(int leaf)
{
    return (leaf & 7) + 1;
}

INLINE float largest_magnitude(float3 v)
{
    const float3 size = fabs(v);
    const float xy = greater(size.x, size.y);
    return greater(xy, size.z);
}

#endif
