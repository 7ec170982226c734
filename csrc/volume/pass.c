#include "volume/pass.h"

#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

VX_DECLARE_SOURCE(march);

enum { PACKET_WIDTH = 4, MORE_ARGUMENTS = 4 };

static unsigned slot_count(unsigned layers)
{
    return layers <= 2 ? layers : layers <= 4 ? 4 : layers <= 8 ? 8 : VX_MAX_LAYERS;
}

bool vx_sweep_is_whole(const vx_sweep *sweep)
{
    for (unsigned i = 0; i < sweep->layer_count; i++)
        if (sweep->layers[i].volume->brick_count > 1 || vx_is_streamed(sweep->layers[i].volume))
            return false;
    return true;
}

/* Whether every region is the same brick of each layer. */
static bool has_one_grid(const vx_sweep *sweep)
{
    const vx_volume *first = sweep->layers[0].volume;
    bool same = true;
    for (unsigned layer = 1; layer < sweep->layer_count; layer++) {
        const vx_volume *other = sweep->layers[layer].volume;
        same = same && vx_share_a_grid(first, other);
        for (int i = 0; i < 3; i++)
            same = same && first->spec.size[i] == other->spec.size[i] &&
                   first->bricks[i] == other->bricks[i] &&
                   (first->bricks[i] == 1 || (first->spec.brick_cells[i] == other->spec.brick_cells[i] &&
                                              first->spec.brick_shift[i] == other->spec.brick_shift[i]));
    }
    return same;
}

void vx_stage_begin(const vx_sweep *sweep, const uint32_t *bricks, vx_stage *stage)
{
    stage->block.pass = sweep->pass;
    stage->block.pass.layer_count = (int)sweep->layer_count;
    stage->block.pass.first_layer = (int)(sweep->layers - sweep->scene->layers);
    for (unsigned i = 0; i < slot_count(sweep->layer_count); i++) {
        stage->voxels[i] = stage->cells[i] = stage->transfers[i] = (vx_buffer){0};
        stage->block.layers[i] = i < sweep->layer_count
                                     ? vx_scene_brick(sweep->scene, &sweep->layers[i], bricks[i])
                                     : (vx_layer){0};
        stage->block.layers[i].floor = (float)fmax(sweep->floor, -1e37);
    }
}

/* OpenCL promises 1 KiB of arguments, which holds one layer. NVIDIA's GPUs take 4 KiB. */
static bool is_pass_in_buffer(const vx_sweep *sweep)
{
    return sweep->layer_count > (vx_sweep_device(sweep)->info.is_nvidia ? VX_FEW_LAYERS : 1);
}

/* What a program is specialised for. */
typedef struct {
    int types, interpolations; /* A bit for each that a layer has. */
    unsigned traits;
    bool lit, shadows, labels, gradient_opacity, is_whole, has_free_steps;
} variant;

static variant variant_of(const vx_sweep *sweep)
{
    /* On a CPU another build would cost more than the tests that it saves. */
    const bool is_gpu = vx_sweep_device(sweep)->info.lanes == 1;
    variant kind = {.lit = sweep->scene->lighting.lit && !sweep->finds_depth,
                    .shadows = sweep->light_grid.memory != NULL,
                    .is_whole = is_gpu && vx_sweep_is_whole(sweep),
                    .has_free_steps = is_gpu && sweep->scene->step == 0 && sweep->pass.max_steps == INT_MAX};
    for (unsigned i = 0; i < sweep->layer_count; i++) {
        const vx_scene_layer *layer = &sweep->layers[i];
        const int type = layer->volume->values.type;
        const bool is_labels = layer->transfer && layer->transfer->shape.label_count > 0;
        kind.types |= 1 << type;
        kind.interpolations |= 1 << layer->interpolation;
        kind.labels |= is_labels;
        kind.gradient_opacity |= layer->transfer && layer->transfer->gradient_point_count > 0;
        if (is_gpu && sweep->layer_count <= VX_FEW_LAYERS)
            kind.traits |= (unsigned)(type << VX_TRAIT_TYPE | layer->interpolation << VX_TRAIT_INTERPOLATION |
                                      is_labels << VX_TRAIT_LABELS | 1 << VX_TRAIT_KNOWN)
                           << 8 * i;
    }
    return kind;
}

/* Left alone, NVIDIA's compiler takes so many registers that too few rays run at once. */
static const char *register_limit(const vx_sweep *sweep, const variant *kind)
{
    if (!vx_sweep_device(sweep)->info.is_nvidia || sweep->mode != VX_MODE_COMPOSITE || sweep->layer_count > 1)
        return "";
    const bool is_plain = !kind->gradient_opacity && kind->interpolations == 1 << VX_LINEAR;
    const bool is_lean = is_plain && kind->is_whole && kind->has_free_steps;
    if (!kind->lit)
        return is_lean ? "-cl-nv-maxrregcount=64" : is_plain ? "-cl-nv-maxrregcount=72" : "";
    if (kind->types >= 1 << VX_VOXEL_F16) /* Holes take more. */
        return kind->shadows ? "-cl-nv-maxrregcount=128" : "-cl-nv-maxrregcount=96";
    return is_lean && !kind->shadows ? "-cl-nv-maxrregcount=80" : "-cl-nv-maxrregcount=96";
}

vx_status vx_sweep_kernel(const vx_sweep *sweep, const char *source, const char *name, bool geometry_only,
                          const vx_kernel **kernel, vx_error *error)
{
    vx_device *device = vx_sweep_device(sweep);
    const variant kind = geometry_only ? (variant){.types = 1, .interpolations = 1} : variant_of(sweep);
    const char *limit = geometry_only ? "" : register_limit(sweep, &kind);
    char options[400];
    const int used = snprintf(options, sizeof options,
                              "%s -DVX_LANES=%u -DVX_SLOTS=%u -DVX_PASS_IN_BUFFER=%d -DVX_TYPES=%d "
                              "-DVX_INTERPOLATIONS=%d -DVX_ONE_GRID=%d -DVX_WHOLE=%d %s",
                              device->info.is_nvidia ? "-DVX_NVIDIA" : "-cl-denorms-are-zero",
                              device->info.lanes, slot_count(sweep->layer_count), is_pass_in_buffer(sweep),
                              kind.types, kind.interpolations, has_one_grid(sweep), kind.is_whole, limit);
    if (geometry_only)
        return vx_kernel_get(device, source, options, name, kernel, error);
    const bool marches = source == vx_source_march; /* Only the marcher reads the last two. */
    if (sweep->mode == VX_MODE_COMPOSITE || sweep->mode == VX_MODE_ISO)
        (void)snprintf(options + used, sizeof options - (size_t)used,
                       " -DVX_LIT=%d -DVX_SHADOWS=%d -DVX_DEPTH=%d -DVX_LABELS=%d -DVX_GRADIENT_OPACITY=%d "
                       "-DVX_FREE_STEPS=%d -DVX_TRAITS=%u",
                       kind.lit, kind.shadows, sweep->finds_depth, kind.labels, kind.gradient_opacity,
                       marches && kind.has_free_steps, marches ? kind.traits : 0);
    else
        (void)snprintf(options + used, sizeof options - (size_t)used, " -DVX_MODE=%d",
                       sweep->mode == VX_MODE_MEAN ? VX_MODE_SUM : sweep->mode);
    return vx_kernel_get(device, source, options, name, kernel, error);
}

vx_status vx_stage_launch(const vx_sweep *sweep, vx_stage *stage, const vx_kernel *kernel, vx_range range,
                          const vx_arg *more, size_t more_count, vx_error *error)
{
    const unsigned slots = slot_count(sweep->layer_count);
    const size_t block_bytes = sizeof stage->block.pass + slots * sizeof *stage->block.layers;
    vx_device *device = kernel->device;
    vx_buffer block = {0}, counter = {0};
    vx_status status = VX_OK;
    if (is_pass_in_buffer(sweep))
        VX_TRY(vx_buffer_upload(device, &stage->block, block_bytes, &block, error));
    if (device->info.lanes > 1 && range.items[0] > device->info.compute_units) {
        VX_TRY(vx_buffer_create(device, sizeof(int), &counter, error));
        VX_TRY(vx_buffer_zero(&counter, error));
        range.items[0] = device->info.compute_units;
    }

    vx_arg args[3 * VX_MAX_LAYERS + 7 + MORE_ARGUMENTS];
    size_t count = 0;
    for (unsigned i = 0; i < slots; i++) {
        args[count++] = (vx_arg)VX_BUFFER(stage->voxels[i]);
        args[count++] = (vx_arg)VX_BUFFER(stage->cells[i]);
        args[count++] = (vx_arg)VX_BUFFER(stage->transfers[i]);
    }
    args[count++] = block.memory ? (vx_arg)VX_BUFFER(block) : (vx_arg){block_bytes, &stage->block};
    const vx_arg shared[] = {VX_BUFFER(sweep->own_rays),   VX_BUFFER(sweep->ray_list),
                             VX_BUFFER(sweep->states),     VX_BUFFER(sweep->fragments),
                             VX_BUFFER(sweep->light_grid), VX_BUFFER(counter)};
    memcpy(args + count, shared, sizeof shared);
    count += VX_LEN(shared);
    memcpy(args + count, more, more_count * sizeof *more);

    status = vx_launch(kernel, range, args, count + more_count, error);
done:
    vx_buffer_release(&block);
    vx_buffer_release(&counter);
    return status;
}

vx_range vx_warps_launch(const vx_kernel *kernel, const vx_rays *rays)
{
    const size_t group = VX_MIN(VX_GROUP_SIZE, kernel->max_group_size);
    const size_t across = rays->width > VX_WARP_WIDTH ? group : VX_MIN(VX_WARP_SIZE, group);
    return (vx_range){{vx_ceil_div((size_t)(rays->right - rays->left), VX_WARP_WIDTH) * VX_WARP_SIZE,
                       vx_ceil_div((size_t)(rays->bottom - rays->top), VX_WARP_HEIGHT)},
                      {across, group / across}};
}

vx_range vx_rays_launch(const vx_kernel *kernel, vx_rays *rays, vx_rect rect)
{
    rays->left = rect.left, rays->top = rect.top, rays->right = rect.right, rays->bottom = rect.bottom;
    if (rect.right <= rect.left || rect.bottom <= rect.top)
        return (vx_range){0};
    const size_t width = (size_t)(rect.right - rect.left), height = (size_t)(rect.bottom - rect.top);
    if (kernel->device->info.lanes > 1)
        return (vx_range){{vx_ceil_div(width, VX_TILE_WIDTH) * vx_ceil_div(height, VX_TILE_HEIGHT)}, {1}};
    return vx_warps_launch(kernel, rays);
}

void vx_rays_in_line(const vx_device *device, size_t count, vx_rays *rays)
{
    rays->width = rays->right = device->info.lanes > 1 ? PACKET_WIDTH : VX_WARP_WIDTH;
    rays->first_row = rays->left = rays->top = 0;
    rays->bottom = (int)vx_ceil_div(count, (size_t)rays->width);
    rays->count = (int)count;
}
