#include "mesh/tree.h"

#include "base/memory.h"
#include "cl/transfer.h"

#include <stdio.h>
#include <string.h>

VX_DECLARE_SOURCE(mesh_tree);

enum {
    MOST_ARGS = 12,
    /* Work-items for each compute unit of a CPU. */
    CHUNKS_PER_SLICE = 1024,
    CHILDREN_PER_SLICE = 1 << 17,
    /* Rounds of clustering; each adds at most one to the height. Forced rounds halve the clusters. */
    FORCED_ROUNDS = 2,
    MOST_FREE_ROUNDS = 24,
    LAST_FORCED_ROUNDS = 9,
    LAST_FREE_ROUNDS = 30,
    WAIT_ABOVE_BOXES = 1 << 20 /* On a CPU, so that Ctrl-C is heard between the steps. */
};

static uint32_t cluster_group(const vx_device *device, bool wide)
{
    return wide || device->info.max_group_size < 256 ? 1 : 256;
}

static vx_status get_kernel(vx_device *device, const vx_tree *tree, const char *name,
                            const vx_kernel **kernel, vx_error *error)
{
    char options[96];
    (void)snprintf(options, sizeof options, "%s -DVX_LANES=%u -DVX_CLUSTER_GROUP=%u", vx_tree_options(tree),
                   tree->wide ? device->info.lanes : 1, cluster_group(device, tree->wide));
    return vx_kernel_get(device, vx_source_mesh_tree, options, name, kernel, error);
}

static vx_status end_step(vx_device *device, const vx_tree *tree, vx_error *error)
{
    if (tree->wide && tree->box_count > WAIT_ABOVE_BOXES)
        VX_CHECK(vx_device_finish(device, error));
    return vx_poll(error);
}

vx_status vx_tree_launch(const vx_tree *tree, const vx_kernel *kernel, vx_range range, size_t slice,
                         const vx_arg *args, size_t arg_count, vx_error *error)
{
    const size_t total = range.items[0];
    const size_t step =
        tree->wide ? vx_round_up(slice * kernel->device->info.compute_units, range.group[0]) : total;
    uint32_t first_item = 0;
    vx_arg all_args[MOST_ARGS];
    memcpy(all_args, args, arg_count * sizeof *args);
    all_args[arg_count] = (vx_arg)VX_VALUE(first_item);
    for (size_t first = 0; first < total; first += step) {
        first_item = (uint32_t)first;
        range.items[0] = VX_MIN(step, total - first);
        VX_CHECK(vx_launch(kernel, range, all_args, arg_count + 1, error));
        VX_CHECK(end_step(kernel->device, tree, error));
    }
    return VX_OK;
}

static void swap_buffers(vx_buffer *a, vx_buffer *b)
{
    const vx_buffer first = *a;
    *a = *b;
    *b = first;
}

/* Leaves the boxes' numbers, in Morton order, in tree->order. */
static vx_status sort_boxes(const vx_boxes *boxes, vx_tree *tree, vx_error *error)
{
    vx_device *device = boxes->buffer->device;
    const uint32_t count = tree->box_count, span = tree->wide ? 4096 : 2;
    float side = 0;
    for (int axis = 0; axis < 3; axis++)
        side = VX_MAX(side, boxes->high[axis] - boxes->low[axis]);
    const float cube[4] = {boxes->low[0], boxes->low[1], boxes->low[2], side > 0 ? 1 / side : 0};

    vx_status status = VX_OK;
    vx_buffer keys = {0}, merged_keys = {0}, merged_ids = {0};
    const vx_kernel *sort = NULL, *merge = NULL;
    VX_TRY(get_kernel(device, tree, "sort_runs", &sort, error));
    VX_TRY(get_kernel(device, tree, "merge_runs", &merge, error));
    VX_TRY(vx_buffer_create(device, count * sizeof(uint64_t), &keys, error));
    VX_TRY(vx_buffer_create(device, keys.bytes, &merged_keys, error));
    VX_TRY(vx_buffer_create(device, tree->order.bytes, &merged_ids, error));

    const vx_arg sort_args[] = {VX_BUFFER(*boxes->buffer), VX_VALUE(count), VX_VALUE(cube), VX_BUFFER(keys),
                                VX_BUFFER(tree->order)};
    VX_TRY(vx_launch(sort, vx_tree_range(sort, vx_ceil_div(count, VX_SORT_RUN)), sort_args, VX_LEN(sort_args),
                     error));
    vx_range range = vx_tree_range(merge, vx_ceil_div(count, span));
    if (tree->wide)
        range.group[0] = 1;
    for (uint32_t run = VX_SORT_RUN, passes = 1; run < count; run <<= passes) {
        passes = 1;
        while (run << passes < VX_MIN(span, count))
            passes++;
        const vx_arg args[] = {VX_BUFFER(keys),        VX_BUFFER(tree->order), VX_VALUE(count),
                               VX_VALUE(run),          VX_VALUE(passes),       VX_VALUE(span),
                               VX_BUFFER(merged_keys), VX_BUFFER(merged_ids)};
        VX_TRY(vx_launch(merge, range, args, VX_LEN(args), error));
        if (passes % 2 != 0) {
            swap_buffers(&keys, &merged_keys);
            swap_buffers(&tree->order, &merged_ids);
        }
        VX_TRY(end_step(device, tree, error));
    }
done:
    vx_buffer_release(&keys);
    vx_buffer_release(&merged_keys);
    vx_buffer_release(&merged_ids);
    return status;
}

static uint32_t survivor_count(uint32_t count)
{
    return count <= VX_CLUSTER_CHUNK ? 1 : (uint32_t)vx_ceil_div(count, VX_CLUSTER_SHRINK);
}

/* Shares out the height that a walk's stack allows among the passes before the last. */
static int32_t free_rounds_per_pass(uint32_t count)
{
    int32_t passes = 0;
    for (; count > VX_CLUSTER_CHUNK; count = survivor_count(count))
        passes++;
    const int32_t height = VX_TREE_STACK - 1 - LAST_FREE_ROUNDS - LAST_FORCED_ROUNDS;
    return VX_MIN(height / VX_MAX(passes, 1) - FORCED_ROUNDS, MOST_FREE_ROUNDS);
}

/* Fills `pairs` with a binary tree whose root comes last. */
static vx_status cluster_boxes(const vx_boxes *boxes, const vx_tree *tree, const vx_buffer *pairs,
                               vx_error *error)
{
    vx_device *device = pairs->device;
    vx_status status = VX_OK;
    vx_buffer clusters = {0}, survivors = {0}, ids = tree->order;
    const vx_kernel *kernel = NULL;
    VX_TRY(get_kernel(device, tree, "cluster", &kernel, error));
    const size_t group = cluster_group(device, tree->wide), bytes = VX_CLUSTER_WORDS * sizeof(uint32_t);
    VX_TRY(vx_buffer_create(device, survivor_count(tree->box_count) * bytes, &survivors, error));
    VX_TRY(
        vx_buffer_create(device, survivor_count(survivor_count(tree->box_count)) * bytes, &clusters, error));

    for (uint32_t count = tree->box_count; count > 1; count = survivor_count(count)) {
        const uint32_t first_pair = tree->box_count - count;
        const int32_t rounds =
            count > VX_CLUSTER_CHUNK ? free_rounds_per_pass(tree->box_count) : LAST_FREE_ROUNDS;
        const vx_arg args[] = {VX_BUFFER(*boxes->buffer), VX_BUFFER(ids),      VX_BUFFER(clusters),
                               VX_VALUE(count),           VX_VALUE(rounds),    VX_VALUE(first_pair),
                               VX_BUFFER(*pairs),         VX_BUFFER(survivors)};
        const vx_range range = {{vx_ceil_div(count, VX_CLUSTER_CHUNK) * group}, {group}};
        VX_TRY(vx_tree_launch(tree, kernel, range, CHUNKS_PER_SLICE, args, VX_LEN(args), error));
        swap_buffers(&clusters, &survivors);
        ids = (vx_buffer){0};
    }
done:
    vx_buffer_release(&clusters);
    vx_buffer_release(&survivors);
    return status;
}

/* Fills `children`, tree->order and the tree's levels. */
static vx_status collapse_pairs(const vx_buffer *pairs, uint32_t leaf_limit, const vx_buffer *children,
                                vx_tree *tree, vx_error *error)
{
    vx_device *device = pairs->device;
    const int32_t root = (int32_t)tree->box_count - 2; /* For a single box, -1 is its reference. */
    const size_t most_items = (size_t)device->info.compute_units * (tree->wide ? 512 : 2048);
    uint32_t sizes[VX_TREE_STACK] = {0};
    vx_status status = VX_OK;
    vx_buffer level_sizes = {0};
    const vx_kernel *kernel = NULL;
    VX_TRY(get_kernel(device, tree, "collapse", &kernel, error));
    VX_TRY(vx_buffer_create(device, sizeof sizes, &level_sizes, error));
    VX_TRY(vx_buffer_zero(&level_sizes, error));

    /* The depth is unknown, so levels are queued several at a time. One past the last does nothing. */
    uint32_t at_a_time = 1;
    for (size_t reach = leaf_limit; reach < tree->box_count; reach *= vx_tree_children(tree) - 1)
        at_a_time++;
    size_t items = 1;
    uint32_t level = 0;
    do {
        for (uint32_t end = VX_MIN(level + at_a_time, VX_TREE_STACK); level < end; level++) {
            const vx_arg args[] = {VX_BUFFER(*pairs),     VX_VALUE(root),         VX_VALUE(leaf_limit),
                                   VX_VALUE(level),       VX_BUFFER(level_sizes), VX_BUFFER(*children),
                                   VX_BUFFER(tree->order)};
            VX_TRY(vx_launch(kernel, vx_tree_range(kernel, items), args, VX_LEN(args), error));
            items =
                VX_MIN(items * vx_tree_children(tree), VX_MIN(most_items, tree->box_count / leaf_limit + 1));
            VX_TRY(end_step(device, tree, error));
        }
        VX_TRY(vx_buffer_read(&level_sizes, 0, sizes, sizeof sizes, error));
        at_a_time = 4;
    } while (level < VX_TREE_STACK && sizes[level - 1] != 0);

    tree->level_ends[0] = 1;
    for (level = 0; level < VX_TREE_STACK && sizes[level] != 0; level++)
        tree->level_ends[level + 1] = tree->level_ends[level] + sizes[level];
    tree->level_count = level + 1;
done:
    vx_buffer_release(&level_sizes);
    return status;
}

/* Makes tree->nodes. Node n's references are at word n * stride + offset of `children`. */
static vx_status fit_nodes(const vx_buffer *boxes, const vx_buffer *children, uint32_t stride,
                           uint32_t offset, vx_tree *tree, vx_error *error)
{
    vx_device *device = children->device;
    const size_t width = vx_tree_children(tree);
    const vx_kernel *kernel = NULL;
    VX_CHECK(get_kernel(device, tree, "fit", &kernel, error));
    VX_CHECK(vx_buffer_create(device, vx_tree_node_count(tree) * width * VX_NODE_ROWS * sizeof(float),
                              &tree->nodes, error));
    for (uint32_t level = tree->level_count; level-- > 0;) {
        const uint32_t first = level ? tree->level_ends[level - 1] : 0,
                       count = tree->level_ends[level] - first;
        const vx_arg args[] = {VX_BUFFER(*boxes), VX_BUFFER(tree->order), VX_BUFFER(*children),
                               VX_VALUE(stride),  VX_VALUE(offset),       VX_VALUE(first),
                               VX_VALUE(count),   VX_BUFFER(tree->nodes)};
        VX_CHECK(vx_tree_launch(tree, kernel, vx_tree_range(kernel, count * width), CHILDREN_PER_SLICE, args,
                                VX_LEN(args), error));
    }
    return VX_OK;
}

vx_status vx_tree_build(const vx_boxes *boxes, bool wide, uint32_t leaf_limit, vx_tree *tree, vx_error *error)
{
    *tree = (vx_tree){.wide = wide, .box_count = (uint32_t)boxes->count, .level_count = 1, .level_ends = {1}};
    if (boxes->count > VX_TREE_MAX_BOXES)
        return VX_FAIL(error, VX_ERROR_VALUE, "a tree holds at most %d things, got %zu", VX_TREE_MAX_BOXES,
                       boxes->count);
    vx_device *device = boxes->buffer->device;
    const uint32_t width = vx_tree_children(tree);
    const size_t most_nodes = boxes->count > leaf_limit ? boxes->count - leaf_limit : 1;
    vx_status status = VX_OK;
    vx_buffer pairs = {0}, children = {0};
    VX_TRY(vx_buffer_create(device, boxes->count * sizeof(uint32_t), &tree->order, error));
    VX_TRY(vx_buffer_create(device, most_nodes * width * sizeof(int32_t), &children, error));
    if (boxes->count == 0) {
        VX_TRY(vx_buffer_zero(&children, error));
    } else {
        VX_TRY(sort_boxes(boxes, tree, error));
        VX_TRY(vx_buffer_create(device, boxes->count * 4 * sizeof(uint32_t), &pairs, error));
        VX_TRY(cluster_boxes(boxes, tree, &pairs, error));
        VX_TRY(collapse_pairs(&pairs, leaf_limit, &children, tree, error));
    }
    VX_TRY(fit_nodes(boxes->buffer, &children, width, 0, tree, error));
done:
    vx_buffer_release(&pairs);
    vx_buffer_release(&children);
    if (status != VX_OK)
        vx_tree_release(tree);
    return status;
}

vx_status vx_tree_refit(const vx_tree *model, const vx_buffer *boxes, vx_tree *tree, vx_error *error)
{
    *tree = *model;
    tree->nodes = tree->order = (vx_buffer){0};
    const uint32_t width = vx_tree_children(tree);
    vx_status status = VX_OK;
    VX_TRY(vx_buffer_create(boxes->device, model->order.bytes, &tree->order, error));
    VX_TRY(vx_buffer_copy(&tree->order, 0, &model->order, 0, model->order.bytes, error));
    VX_TRY(fit_nodes(boxes, &model->nodes, width * VX_NODE_ROWS, width * VX_CHILD_ROW, tree, error));
done:
    if (status != VX_OK)
        vx_tree_release(tree);
    return status;
}

void vx_tree_release(vx_tree *tree)
{
    vx_buffer_release(&tree->nodes);
    vx_buffer_release(&tree->order);
}
