#include "volume/ray_set.h"

#include "base/memory.h"
#include "volume/daylight.h"
#include "volume/finish.h"
#include "volume/sweep.h"

#include <stdlib.h>
#include <string.h>

VX_DECLARE_SOURCE(survey);

enum { OCTANTS = 8 };

/* Which rays have work depends on the boxes of the layers alone. */
typedef struct {
    unsigned count;
    struct {
        double size[3], to_world[3][4];
    } boxes[VX_MAX_LAYERS];
} outline;

struct vx_ray_set {
    vx_device *device;
    size_t count, width;
    double centre[3];
    vx_buffer rays, states;
    vx_mutex lock;
    vx_buffer live, next_live; /* Lists of rays. */
    size_t live_count;
    outline listed_for; /* No boxes while the list is not valid. */
};

vx_status vx_ray_set_create(vx_device *device, const float (*rays)[6], const vx_ray_state *states,
                            size_t count, size_t width, const double centre[3], vx_ray_set **result,
                            vx_error *error)
{
    if (count > VX_MAX_RAYS || (width != 0 && count % width != 0))
        return VX_FAIL(error, VX_ERROR_VALUE, "a ray state holds at most %d rays, in whole rows; got %zu",
                       VX_MAX_RAYS, count);
    vx_ray_set *set = vx_allocate(1, sizeof *set, error);
    if (!set)
        return VX_ERROR_MEMORY;
    set->device = device, set->count = count, set->width = count ? width : 0;
    memcpy(set->centre, centre, sizeof set->centre);
    vx_mutex_init(&set->lock);
    vx_status status = VX_OK;
    VX_TRY(vx_buffer_upload(device, rays, count * sizeof *rays, &set->rays, error));
    VX_TRY(vx_states_create(device, count, !states, &set->states, error));
    VX_TRY(states ? vx_buffer_write(&set->states, 0, states, set->states.bytes, error) : VX_OK);
    VX_TRY(vx_buffer_create(device, count * sizeof(int), &set->live, error));
    VX_TRY(vx_buffer_create(device, count * sizeof(int), &set->next_live, error));
done:
    if (status != VX_OK)
        vx_ray_set_destroy(set);
    *result = status == VX_OK ? set : NULL;
    return status;
}

void vx_ray_set_destroy(vx_ray_set *set)
{
    vx_buffer_release(&set->rays);
    vx_buffer_release(&set->states);
    vx_buffer_release(&set->live);
    vx_buffer_release(&set->next_live);
    free(set);
}

vx_device *vx_ray_set_device(const vx_ray_set *set)
{
    return set->device;
}

size_t vx_ray_set_count(const vx_ray_set *set)
{
    return set->count;
}

/* The queue runs in order, so this sees each ray between two launches, and needs no lock. */
vx_status vx_ray_set_read(vx_ray_set *set, vx_ray_state *states, vx_error *error)
{
    return vx_buffer_read(&set->states, 0, states, set->states.bytes, error);
}

static void take_colors(void *context, size_t first, size_t count, void *items)
{
    const vx_ray_state *states = items;
    float(*colors)[4] = (float(*)[4])context + first;
    for (size_t k = 0; k < count; k++) {
        memcpy(colors[k], states[k].color, sizeof states->color);
        colors[k][3] = 1 - states[k].transmittance;
    }
}

vx_status vx_ray_set_colors(vx_ray_set *set, float (*colors)[4], vx_error *error)
{
    const vx_converter states = {take_colors, colors, set->count, sizeof(vx_ray_state)};
    return vx_buffer_read_items(&set->states, 0, &states, error);
}

typedef struct {
    const double *centre;
    const float (*rays)[6];
    double (*positions)[3];
} position_job;

static void take_positions(void *context, size_t first, size_t count, void *items)
{
    const position_job *job = context;
    const vx_ray_state *state = items;
    for (size_t k = first; k < first + count; k++, state++)
        for (int i = 0; i < 3; i++)
            job->positions[k][i] =
                job->centre[i] + job->rays[k][i] + ((double)state->base + state->t) * job->rays[k][3 + i];
}

vx_status vx_ray_set_positions(vx_ray_set *set, const float (*rays)[6], double (*positions)[3],
                               vx_error *error)
{
    position_job job = {set->centre, rays, positions};
    const vx_converter states = {take_positions, &job, set->count, sizeof(vx_ray_state)};
    return vx_buffer_read_items(&set->states, 0, &states, error);
}

vx_status vx_ray_set_picture(vx_ray_set *set, vx_canvas canvas, void *pixels, vx_error *error)
{
    const int samples = 1;
    vx_rays rays = {0};
    vx_buffer image = {0}, no_fragments = {0};
    vx_status status = VX_OK;
    vx_rays_in_line(set->device, set->count, &rays);
    VX_TRY(vx_buffer_output(set->device, pixels, set->count * (canvas.as_float ? 16 : 4), &image, error));
    const vx_arg args[] = {VX_VALUE(canvas), VX_VALUE(samples), VX_BUFFER(set->states),
                           VX_BUFFER(no_fragments), VX_BUFFER(image)};
    VX_TRY(vx_finish_launch(set->device, "develop", rays, args, VX_LEN(args), error));
    VX_TRY(vx_buffer_collect(&image, error));
done:
    vx_buffer_release(&image);
    return status;
}

static void aim_at_live_rays(const vx_ray_set *set, vx_sweep *sweep)
{
    sweep->ray_list = set->live;
    vx_rays_in_line(set->device, set->live_count, &sweep->pass.rays);
}

static void aim_at_all_rays(const vx_ray_set *set, vx_sweep *sweep)
{
    vx_rays *rays = &sweep->pass.rays;
    sweep->ray_list = (vx_buffer){0};
    vx_rays_in_line(set->device, set->count, rays);
    if (set->width >= VX_TILE_HEIGHT) { /* Listing tile by tile keeps neighbours together. */
        rays->width = rays->right = (int)set->width;
        rays->bottom = (int)(set->count / set->width);
    }
}

/* Narrows the sweep's rays to those with work; `unfinished` of them may take more steps in this call. */
static vx_status list_live_rays(vx_ray_set *set, vx_sweep *sweep, int restart, size_t *unfinished,
                                vx_error *error)
{
    const uint32_t bricks[VX_MAX_LAYERS] = {0};
    const vx_kernel *kernel = NULL;
    int counts[2] = {0, 0};
    vx_buffer counters = {0};
    vx_status status = VX_OK;
    VX_TRY(vx_sweep_kernel(sweep, vx_source_survey, "list_live_rays", true, &kernel, error));
    VX_TRY(vx_buffer_create(set->device, sizeof counts, &counters, error));
    VX_TRY(vx_buffer_zero(&counters, error));
    vx_stage stage;
    vx_stage_begin(sweep, bricks, &stage);
    const vx_arg args[] = {VX_BUFFER(counters), VX_BUFFER(set->next_live), VX_VALUE(restart)};
    VX_TRY(vx_stage_launch(sweep, &stage, kernel,
                           vx_rays_launch(kernel, &stage.block.pass.rays, vx_rays_rect(&sweep->pass.rays)),
                           args, VX_LEN(args), error));
    VX_TRY(vx_buffer_read(&counters, 0, counts, sizeof counts, error));

    const vx_buffer listed = set->next_live;
    set->next_live = set->live;
    set->live = listed;
    set->live_count = (size_t)counts[0];
    *unfinished = (size_t)counts[1];
    aim_at_live_rays(set, sweep);
done:
    vx_buffer_release(&counters);
    return status;
}

/* Rays in any direction have no common order of bricks, so each octant's order takes a turn until all are
 * done. */
static vx_status march_through_bricks(vx_ray_set *set, vx_sweep *sweep, vx_error *error)
{
    vx_regions regions;
    vx_status status = vx_regions_find(sweep->layers, sweep->layer_count, &regions, error);
    size_t unfinished = set->live_count;
    bool progressed = true;
    for (int turn = 0; status == VX_OK && unfinished > 0; turn++) {
        /* A ray can stall in a sliver between two grids' borders. Then it may jump. */
        sweep->pass.in_order = !progressed;
        vx_regions_sort_for_octant(&regions, turn % 2 ? OCTANTS - 1 - turn / 2 % 4 : turn / 2 % 4);
        status = vx_sweep_regions(sweep, &regions, NULL, &progressed, error);
        if (status == VX_OK)
            status = list_live_rays(set, sweep, false, &unfinished, error);
        if (sweep->pass.in_order)
            break;
    }
    vx_regions_free(&regions);
    return status;
}

static outline outline_of(const vx_scene *scene)
{
    outline shape;
    memset(&shape, 0, sizeof shape);
    shape.count = scene->layer_count;
    for (unsigned k = 0; k < scene->layer_count; k++) {
        const vx_volume_spec *spec = &scene->layers[k].volume->spec;
        memcpy(shape.boxes[k].to_world, spec->to_world, sizeof spec->to_world);
        for (int i = 0; i < 3; i++)
            shape.boxes[k].size[i] = spec->size[i];
    }
    return shape;
}

static vx_status march_locked(vx_ray_set *set, const vx_scene *scene, int max_steps, vx_error *error)
{
    vx_sweep sweep = {.scene = scene,
                      .layers = scene->layers,
                      .layer_count = scene->layer_count,
                      .mode = VX_MODE_COMPOSITE,
                      .pass = vx_scene_pass(scene),
                      .own_rays = set->rays,
                      .states = set->states};
    while (scene->team.devices[sweep.member] != set->device)
        sweep.member++;
    sweep.pass.max_steps = max_steps;
    for (int i = 0; i < 3; i++)
        sweep.pass.rays.to_scene[i] = (float)((set->centre[i] - scene->centre[i]) * scene->scale);
    sweep.pass.rays.to_scene[3] = (float)scene->scale;

    const outline shape = outline_of(scene);
    const bool is_listed =
        shape.count == set->listed_for.count &&
        memcmp((const char *)shape.boxes, (const char *)set->listed_for.boxes, sizeof shape.boxes) == 0;
    size_t unfinished = 0;
    set->listed_for.count = 0;
    if (is_listed) {
        aim_at_live_rays(set, &sweep);
    } else {
        aim_at_all_rays(set, &sweep);
        VX_CHECK(list_live_rays(set, &sweep, true, &unfinished, error));
    }
    if (set->live_count > 0 && max_steps > 0) {
        VX_CHECK(vx_daylight_attach(&sweep, NULL, error));
        VX_CHECK(vx_sweep_is_whole(&sweep) ? vx_sweep_view(&sweep, NULL, error)
                                           : march_through_bricks(set, &sweep, error));
        VX_CHECK(list_live_rays(set, &sweep, true, &unfinished, error));
    }
    set->listed_for = shape;
    return VX_OK;
}

vx_status vx_ray_set_march(vx_ray_set *set, vx_scene *scene, int max_steps, size_t *live_count,
                           vx_error *error)
{
    if (scene->surface_count > 0)
        return VX_FAIL(error, VX_ERROR_VALUE, "rays are marched through volumes only");
    bool shares_device = false;
    for (unsigned i = 0; i < scene->team.count; i++)
        shares_device = shares_device || scene->team.devices[i] == set->device;
    for (unsigned i = 0; i < scene->layer_count; i++)
        if (!shares_device || !scene->layers[i].transfer)
            return VX_FAIL(error, VX_ERROR_VALUE, "layer %u needs a transfer function and the rays' device",
                           i);
    VX_CHECK(vx_scene_open(scene, error));
    vx_lock(&set->lock);
    const vx_status status = march_locked(set, scene, max_steps, error);
    *live_count = set->live_count;
    vx_unlock(&set->lock);
    vx_scene_close(scene);
    return status;
}
