/* A bounding volume hierarchy over any boxes, built by kernels. kernels/mesh/walk.h walks it. */
#ifndef VX_MESH_TREE_H
#define VX_MESH_TREE_H

#include "cl/launch.h"
#include "mesh/layout.h"

/* Never changed once built. A zeroed tree may be released. */
typedef struct {
    vx_buffer nodes;
    vx_buffer order; /* The boxes' numbers; a leaf is a range of these. */
    bool wide;       /* Made for a CPU. */
    uint32_t box_count, level_count;
    uint32_t level_ends[VX_TREE_STACK + 1]; /* How many nodes there are down to each level. */
} vx_tree;

/* Six floats for each box, the low corner and then the high one, and a box around them all. */
typedef struct {
    const vx_buffer *buffer;
    size_t count;
    float low[3], high[3];
} vx_boxes;

/* `leaf_limit` is the most boxes in a leaf, from 1 to 8. Work may still be queued when these return. */
vx_status vx_tree_build(const vx_boxes *boxes, bool wide, uint32_t leaf_limit, vx_tree *tree,
                        vx_error *error);
/* A tree of the same shape as `model`, around as many new boxes. */
vx_status vx_tree_refit(const vx_tree *model, const vx_buffer *boxes, vx_tree *tree, vx_error *error);
void vx_tree_release(vx_tree *tree);

/* What a kernel that includes walk.h must be built with, beside VX_LANES. */
static inline const char *vx_tree_options(const vx_tree *tree)
{
    return tree->wide ? "-DVX_WIDE_TREE=1" : "-DVX_WIDE_TREE=0";
}

static inline uint32_t vx_tree_node_count(const vx_tree *tree)
{
    return tree->level_ends[tree->level_count - 1];
}

static inline uint32_t vx_tree_children(const vx_tree *tree)
{
    return tree->wide ? VX_WIDE_CHILDREN : VX_NARROW_CHILDREN;
}

/* A launch of one work-item for each of `count` things. */
static inline vx_range vx_tree_range(const vx_kernel *kernel, size_t count)
{
    return (vx_range){{count}, {kernel->max_group_size < 64 ? kernel->max_group_size : 64}};
}

/* For a kernel whose last parameter, after `args`, is the first work-item's number. A CPU does the work in
 * slices of `slice` work-items for each compute unit, between which Ctrl-C is heard. */
vx_status vx_tree_launch(const vx_tree *tree, const vx_kernel *kernel, vx_range range, size_t slice,
                         const vx_arg *args, size_t arg_count, vx_error *error);

#endif
