#include "volume/daylight.h"

#include "base/memory.h"
#include "grid/light.h"
#include "volume/brick.h"
#include "volume/light_grid.h"
#include "volume/surfaces.h"

#include <stdlib.h>
#include <string.h>

VX_DECLARE_SOURCE(light_bytes);

/* An open surface sees half of all directions, and that is full ambient light. */
static const float AMBIENT_GAIN = 2;

/* Bytes for each cell, with an eighth for rounding: that the cache keeps, and that a sweep needs as well. */
enum { KEPT_BYTES = 9, SCRATCH_BYTES = 9 };

/* What the extinction depends on. It has no padding. New voxels come with a new transfer function. */
typedef struct {
    struct {
        uint64_t volume, transfer, interpolation;
    } layers[VX_MAX_LAYERS];
    double clip[VX_MAX_CLIP_PLANES][2][3];
} matter_key;

/* The same for the shadows of surfaces. */
typedef struct {
    uint64_t serials[VX_MAX_LAYERS];
    float opacities[VX_MAX_LAYERS];
} caster_key;

typedef struct vx_light_cache {
    bool is_valid, has_bytes[2], has_shadowed;
    matter_key matter;
    caster_key casters;
    vx_lighting lighting; /* That the direct light was swept for. */
    vx_light_grid grid;
    vx_buffer extinction, bytes;
    vx_buffer shadowed; /* The bytes with the shadows of surfaces. */
} vx_light_cache;

static void empty(vx_light_cache *cache)
{
    vx_buffer_release(&cache->extinction);
    vx_buffer_release(&cache->bytes);
    vx_buffer_release(&cache->shadowed);
    *cache = (vx_light_cache){0};
}

void vx_light_cache_destroy(vx_light_cache *cache)
{
    if (cache)
        empty(cache);
    free(cache);
}

/* A streamed volume's bricks give way to the light. A budget too small for the least grid keeps half. */
static void make_room(const vx_scene *scene, unsigned member, size_t scratch_per_cell)
{
    vx_volume *volume = scene->layers[0].volume;
    vx_store *store = &volume->stores[member];
    const size_t cells = vx_light_grid_count(&store->light->grid);
    store->light_bytes = VX_MIN(cells * KEPT_BYTES, volume->spec.budget / 2);
    if (vx_is_streamed(volume))
        vx_bricks_make_room(volume, store, cells * scratch_per_cell);
}

static vx_status refresh_matter(vx_light_cache *cache, const vx_scene *scene, unsigned member,
                                vx_error *error)
{
    matter_key key = {0};
    for (unsigned i = 0; i < scene->layer_count; i++) {
        key.layers[i].volume = (uintptr_t)scene->layers[i].volume;
        key.layers[i].transfer = scene->layers[i].transfer->serial;
        key.layers[i].interpolation = (uint64_t)scene->layers[i].interpolation;
    }
    memcpy(key.clip, scene->clip, scene->clip_count * sizeof *key.clip);
    if (cache->is_valid && memcmp((const char *)&key, (const char *)&cache->matter, sizeof key) == 0)
        return VX_OK;

    empty(cache);
    cache->matter = key;
    cache->grid = vx_light_grid_plan(scene);
    make_room(scene, member, 0);
    VX_CHECK(vx_light_grid_extinction(&cache->grid, scene, member, &cache->extinction, error));
    VX_CHECK(vx_buffer_create(cache->extinction.device, 2 * vx_light_grid_count(&cache->grid) + VX_LOAD_SLACK,
                              &cache->bytes, error));
    cache->is_valid = true;
    return VX_OK;
}

static vx_status shine(const vx_light_cache *cache, int kind, vx_buffer *light, vx_error *error)
{
    const vx_light_grid *grid = &cache->grid;
    double axes[3][3];
    for (int i = 0; i < 9; i++)
        axes[i / 3][i % 3] = grid->to_world[i / 3][i % 3] / grid->cell_size;
    if (kind == VX_AMBIENT)
        return vx_light_occlusion(&cache->extinction, grid->size, axes, light, error);
    return vx_light_sweep(&cache->extinction, grid->size, axes, cache->lighting.direction,
                          (float)cache->lighting.softness, light, error);
}

static bool is_same_beam(const vx_lighting *a, const vx_lighting *b)
{
    return a->softness == b->softness && a->direction[0] == b->direction[0] &&
           a->direction[1] == b->direction[1] && a->direction[2] == b->direction[2];
}

static vx_status fill_bytes(vx_light_cache *cache, const vx_scene *scene, unsigned member, int kind,
                            vx_error *error)
{
    if (cache->has_bytes[kind])
        return VX_OK;
    make_room(scene, member, SCRATCH_BYTES);
    cache->has_shadowed = false;
    vx_light_cells cells = vx_light_grid_cells(&cache->grid, scene);
    const float gain = kind == VX_AMBIENT ? AMBIENT_GAIN : 1;
    const vx_kernel *kernel = NULL;
    vx_buffer light = {0};
    vx_status status = VX_OK;
    VX_TRY(vx_kernel_get(cache->bytes.device, vx_source_light_bytes, NULL, "store_light", &kernel, error));
    VX_TRY(shine(cache, kind, &light, error));
    const vx_arg args[] = {VX_VALUE(cells),  VX_VALUE(kind),
                           VX_VALUE(gain),   VX_BUFFER(cache->extinction),
                           VX_BUFFER(light), VX_BUFFER(cache->bytes)};
    VX_TRY(vx_cells_launch(kernel, &cells, 1, args, VX_LEN(args), error));
    cache->has_bytes[kind] = true;
done:
    vx_buffer_release(&light);
    return status;
}

static vx_status add_shadows(vx_light_cache *cache, const vx_sweep *sweep, vx_error *error)
{
    const vx_scene *scene = sweep->scene;
    caster_key key = {0};
    for (unsigned i = 0; i < scene->surface_count; i++)
        key.serials[i] = scene->surfaces[i].drawable->serial, key.opacities[i] = scene->surfaces[i].opacity;
    if (cache->has_shadowed && memcmp((const char *)&key, (const char *)&cache->casters, sizeof key) == 0)
        return VX_OK;

    make_room(scene, sweep->member, SCRATCH_BYTES);
    cache->has_shadowed = false;
    vx_device *device = cache->bytes.device;
    vx_light_cells cells = vx_light_grid_cells(&cache->grid, scene);
    const float all = 1;
    const vx_kernel *kernel = NULL;
    vx_buffer passed = {0};
    vx_status status = VX_OK;
    if (!cache->shadowed.memory)
        VX_TRY(vx_buffer_create(device, cache->bytes.bytes, &cache->shadowed, error));
    VX_TRY(vx_buffer_create(device, cache->extinction.bytes, &passed, error));
    VX_TRY(vx_buffer_fill(&passed, 0, passed.bytes, &all, sizeof all, error));
    VX_TRY(vx_trace_cells(sweep, cells, &passed, error));
    VX_TRY(vx_kernel_get(device, vx_source_light_bytes, NULL, "add_shadows", &kernel, error));
    const vx_arg args[] = {VX_VALUE(cells), VX_BUFFER(passed), VX_BUFFER(cache->bytes),
                           VX_BUFFER(cache->shadowed)};
    VX_TRY(vx_cells_launch(kernel, &cells, 2, args, VX_LEN(args), error));
    cache->casters = key, cache->has_shadowed = true;
done:
    vx_buffer_release(&passed);
    return status;
}

static void place_light(const vx_light_grid *grid, const vx_scene *scene, vx_light *light)
{
    double to_grid[3][4], from_corner[3];
    (void)vx_invert(grid->to_world, to_grid);
    for (int i = 0; i < 3; i++)
        from_corner[i] = scene->centre[i] - grid->to_world[i][3];
    for (int i = 0; i < 3; i++) {
        light->grid_size[i] = (int)grid->size[i];
        for (int k = 0; k < 3; k++) {
            light->to_grid[i][k] = (float)(to_grid[i][k] / scene->scale);
            light->grid_axes[i][k] = (float)(to_grid[i][k] / sqrt(vx_dot(to_grid[i], to_grid[i])));
        }
        light->to_grid[i][3] = (float)vx_dot(to_grid[i], from_corner);
    }
}

vx_status vx_daylight_attach(vx_sweep *sweep, vx_buffer *volume_light, vx_error *error)
{
    const vx_scene *scene = sweep->scene;
    if (!scene->lighting.lit || !(scene->lighting.shadows || scene->lighting.occlusion) ||
        scene->layer_count == 0 || sweep->finds_depth)
        return VX_OK;
    vx_store *store = &scene->layers[0].volume->stores[sweep->member];
    if (!store->light)
        store->light = vx_allocate(1, sizeof *store->light, error);
    vx_light_cache *cache = store->light;
    if (!cache)
        return VX_ERROR_MEMORY;
    VX_CHECK(refresh_matter(cache, scene, sweep->member, error));
    if (scene->lighting.shadows) {
        cache->has_bytes[VX_DIRECT] &= is_same_beam(&cache->lighting, &scene->lighting);
        cache->lighting = scene->lighting;
        VX_CHECK(fill_bytes(cache, scene, sweep->member, VX_DIRECT, error));
    }
    if (scene->lighting.occlusion)
        VX_CHECK(fill_bytes(cache, scene, sweep->member, VX_AMBIENT, error));
    place_light(&cache->grid, scene, &sweep->pass.light);
    const bool has_casters = scene->lighting.shadows && scene->surface_count > 0;
    if (has_casters)
        VX_CHECK(add_shadows(cache, sweep, error));
    sweep->light_grid = has_casters ? cache->shadowed : cache->bytes;
    if (volume_light)
        *volume_light = cache->bytes;
    return VX_OK;
}
