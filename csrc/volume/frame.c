#include "volume/frame.h"

#include "base/memory.h"
#include "cl/host_block.h"
#include "volume/daylight.h"
#include "volume/finish.h"
#include "volume/surfaces.h"
#include "volume/sweep.h"

#include <float.h>

/* Bounds the state of one band: 512 MiB for each buffer. */
enum { MOST_BAND_RAYS = 1 << 24 };
static const double MOST_PIXELS = 1 << 30;

typedef struct {
    const vx_scene *scene;
    const vx_frame *frame;
    char *result;
} drawing;

/* Some rows of the frame on one device. */
typedef struct {
    const drawing *job;
    vx_device *device;
    int first_row, row_count;
    vx_sweep sweep;
    vx_tracer tracer;
    vx_buffer result, states, fragments;
    vx_host_block *lent; /* The caller's picture, while a GPU writes straight into it. */
    vx_buffer projections[VX_MAX_LAYERS];
    unsigned stage, stage_count; /* Sweeps done, and in all. */
} band;

size_t vx_pixel_bytes(vx_output output)
{
    return output == VX_OUTPUT_FLOATS || output == VX_OUTPUT_HITS ? 16
           : output == VX_OUTPUT_RAW_PROJECTION                   ? 8
                                                                  : 4;
}

static bool is_picture(const vx_frame *frame)
{
    return frame->output == VX_OUTPUT_BYTES || frame->output == VX_OUTPUT_FLOATS;
}

static bool is_depth(const vx_frame *frame)
{
    return frame->output == VX_OUTPUT_DEPTH || frame->output == VX_OUTPUT_HITS;
}

static bool is_projection(const vx_frame *frame)
{
    return frame->mode != VX_MODE_COMPOSITE && frame->mode != VX_MODE_ISO;
}

vx_status vx_frame_check(const vx_frame *frame, vx_error *error)
{
    if (frame->width < 1 || frame->height < 1 || frame->width > VX_MAX_IMAGE_SIDE ||
        frame->height > VX_MAX_IMAGE_SIDE || (double)frame->width * frame->height > MOST_PIXELS)
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "size must be 1 to %d pixels on each side and at most %.0f in all, got (%d, %d)",
                       VX_MAX_IMAGE_SIDE, MOST_PIXELS, frame->width, frame->height);
    if (frame->antialias < 1 || frame->antialias > (is_picture(frame) ? VX_MAX_ANTIALIAS : 1))
        return VX_FAIL(error, VX_ERROR_VALUE, "antialias must be from 1 to %d, got %d", VX_MAX_ANTIALIAS,
                       frame->antialias);
    if (frame->mode < VX_MODE_COMPOSITE || frame->mode > VX_MODE_SLICE ||
        (unsigned)frame->output > VX_OUTPUT_HITS ||
        (!is_picture(frame) && is_depth(frame) == is_projection(frame)))
        return VX_FAIL(error, VX_ERROR_VALUE, "mode %d cannot give output %d", frame->mode,
                       (int)frame->output);
    return VX_OK;
}

static vx_readout describe_readout(const band *part, unsigned layer)
{
    const vx_frame *frame = part->job->frame;
    const vx_scene *scene = part->job->scene;
    vx_readout readout = {.mode = frame->mode,
                          .raw = frame->output == VX_OUTPUT_RAW_PROJECTION || frame->output == VX_OUTPUT_HITS,
                          .world_length = (float)(1 / scene->scale)};
    if (!is_projection(frame))
        return readout;
    const vx_volume_spec *spec = &scene->layers[layer].volume->spec;
    const bool is_labels = is_picture(frame) && scene->layers[layer].transfer->shape.label_count > 0;
    readout.add = !is_labels && (scene->add_colors || frame->mode != VX_MODE_SLICE);
    readout.outline = is_labels && frame->outline;
    readout.zero = (float)spec->zero;
    readout.scale = (float)(frame->gain * spec->scale);
    readout.offset = (float)(frame->gain * (spec->offset + spec->scale * spec->zero) + frame->bias);
    return readout;
}

/* Paints the layers whose sweep has begun into the band's states. */
static vx_status paint_projections(band *part, vx_error *error)
{
    const vx_scene *scene = part->job->scene;
    vx_rays rays = part->sweep.pass.rays;
    for (unsigned i = 0; i < scene->layer_count && part->projections[i].memory; i++) {
        if (!part->states.memory)
            VX_CHECK(vx_states_create(part->device, (size_t)rays.count, false, &part->states, error));
        const vx_readout readout = describe_readout(part, i);
        const vx_buffer *function = NULL;
        VX_CHECK(vx_transfer_buffer(scene->layers[i].transfer, part->device, &function, error));
        const vx_arg args[] = {VX_VALUE(readout), VX_BUFFER(*function),
                               VX_VALUE(scene->layers[i].transfer->shape), VX_BUFFER(part->projections[i]),
                               VX_BUFFER(part->states)};
        rays.fresh = i == 0;
        VX_CHECK(vx_finish_launch(part->device, "paint", rays, args, VX_LEN(args), error));
    }
    return VX_OK;
}

static vx_status make_result(band *part, vx_error *error)
{
    const vx_frame *frame = part->job->frame;
    const size_t row_bytes = (size_t)frame->width * vx_pixel_bytes(frame->output);
    if (part->result.memory)
        return VX_OK;
    return vx_buffer_output(part->device, part->job->result + (size_t)part->first_row * row_bytes,
                            (size_t)part->row_count * row_bytes, &part->result, error);
}

/* Pixels that a kernel writes straight to the host cross the bus while it runs. */
static vx_status make_image(band *part, vx_buffer *image, vx_error *error)
{
    if (part->row_count == part->job->frame->height)
        VX_CHECK(vx_host_block_lend(part->device, part->job->result, &part->lent, error));
    if (!part->lent)
        VX_CHECK(make_result(part, error));
    *image = part->lent ? (vx_buffer){.device = part->device, .memory = part->lent->pinned} : part->result;
    return VX_OK;
}

/* Turns the band's states and fragments into pixels. */
static vx_status develop(band *part, vx_error *error)
{
    const vx_frame *frame = part->job->frame;
    vx_buffer image = {0};
    VX_CHECK(paint_projections(part, error));
    VX_CHECK(make_image(part, &image, error));
    const vx_rays pixels = {.width = frame->width,
                            .right = frame->width,
                            .bottom = part->row_count,
                            .count = frame->width * part->row_count};
    const vx_arg args[] = {VX_VALUE(part->sweep.pass.canvas), VX_VALUE(frame->antialias),
                           VX_BUFFER(part->states), VX_BUFFER(part->fragments), VX_BUFFER(image)};
    return vx_finish_launch(part->device, "develop", pixels, args, VX_LEN(args), error);
}

static vx_status read_numbers(band *part, vx_error *error)
{
    const vx_readout readout = describe_readout(part, 0);
    const vx_rays rays = part->sweep.pass.rays;
    VX_CHECK(make_result(part, error));
    if (is_depth(part->job->frame)) {
        const vx_arg args[] = {VX_VALUE(readout), VX_VALUE(part->sweep.pass.stop_transmittance),
                               VX_BUFFER(part->states), VX_BUFFER(part->fragments), VX_BUFFER(part->result)};
        return vx_finish_launch(part->device, "read_depth", rays, args, VX_LEN(args), error);
    }
    const vx_arg args[] = {VX_VALUE(readout), VX_BUFFER(part->projections[0]), VX_BUFFER(part->result)};
    return vx_finish_launch(part->device, "read_projection", rays, args, VX_LEN(args), error);
}

/* Brings the result so far to the host. It changes no ray, so it may be called at any time. */
static vx_status deliver(band *part, vx_error *error)
{
    if (!is_picture(part->job->frame))
        VX_CHECK(read_numbers(part, error));
    else if (!part->sweep.image.memory)
        VX_CHECK(develop(part, error));
    return part->lent ? vx_host_block_recall(part->lent, error) : vx_buffer_collect(&part->result, error);
}

static vx_status report_progress(void *context, double done, vx_error *error)
{
    band *part = context;
    const vx_frame *frame = part->job->frame;
    if (frame->previews)
        VX_CHECK(deliver(part, error));
    const double rows = part->first_row + part->row_count * (part->stage + done) / part->stage_count;
    return frame->report(frame->context, rows / frame->height, error);
}

/* Sweeps some of the scene's layers. Their rays go on from `states`, which is made if it is empty, or NULL.
 */
static vx_status sweep_layers(band *part, unsigned first, unsigned count, int mode, vx_buffer *states,
                              vx_error *error)
{
    const vx_frame *frame = part->job->frame;
    vx_sweep *sweep = &part->sweep;
    sweep->layers = part->job->scene->layers + first;
    sweep->layer_count = count;
    sweep->mode = mode;
    sweep->floor = (frame->floor - sweep->layers->volume->spec.offset) / sweep->layers->volume->spec.scale;
    sweep->pass.rays.fresh = !states || (!states->memory && vx_sweep_is_whole(sweep) && !frame->previews);
    const bool is_all = is_projection(frame)
                            ? part->job->scene->layer_count == 1 && !frame->outline && mode != VX_MODE_SUM
                            : !part->fragments.memory;
    if (is_all && sweep->pass.rays.fresh && is_picture(frame) && frame->antialias == 1)
        VX_CHECK(make_image(part, &sweep->image, error));
    else if (states && !states->memory)
        VX_CHECK(vx_states_create(part->device, (size_t)sweep->pass.rays.count, !sweep->pass.rays.fresh,
                                  states, error));
    sweep->states = states ? *states : (vx_buffer){0};
    VX_CHECK(vx_sweep_view(sweep, &frame->view, error));
    part->stage++;
    return VX_OK;
}

static vx_status draw_projections(band *part, vx_error *error)
{
    const vx_scene *scene = part->job->scene;
    part->stage_count = scene->layer_count;
    for (unsigned i = 0; i < scene->layer_count; i++)
        VX_CHECK(sweep_layers(part, i, 1, part->job->frame->mode, &part->projections[i], error));
    return VX_OK;
}

static unsigned count_isosurfaces(const vx_scene *scene)
{
    unsigned count = 0;
    while (count < scene->layer_count && scene->layers[count].transfer->is_surface)
        count++;
    return count;
}

/* Takes the rays through the layers that are not isosurfaces, as far as `stops`. It may be called again. */
static vx_status march_layers(void *context, const vx_buffer *stops, vx_error *error)
{
    band *part = context;
    const vx_scene *scene = part->job->scene;
    const unsigned first = part->stage = count_isosurfaces(scene);
    part->sweep.fragments = *stops;
    if (first == scene->layer_count)
        return VX_OK;
    return sweep_layers(part, first, scene->layer_count - first, VX_MODE_COMPOSITE, &part->states, error);
}

/* Opaque surfaces come first, so that the marcher knows where each ray ends. */
static vx_status draw_layers(band *part, vx_error *error)
{
    const vx_scene *scene = part->job->scene;
    const size_t ray_count = (size_t)part->sweep.pass.rays.count;
    const unsigned isosurfaces = count_isosurfaces(scene);
    part->stage_count = isosurfaces + (isosurfaces < scene->layer_count);
    VX_CHECK(vx_daylight_attach(&part->sweep, &part->tracer.volume_light, error));
    if (isosurfaces > 0 || scene->surface_count > 0)
        VX_CHECK(vx_fragments_create(part->device, ray_count, &part->fragments, error));
    VX_CHECK(vx_trace_opaque(&part->tracer, &part->fragments, error));
    part->sweep.fragments = part->fragments;
    for (unsigned i = 0; i < isosurfaces; i++)
        VX_CHECK(sweep_layers(part, i, 1, VX_MODE_ISO, NULL, error));
    if (!vx_has_surfaces(scene, true))
        return march_layers(part, &part->fragments, error);
    VX_CHECK(vx_states_create(part->device, ray_count, true, &part->states, error));
    return vx_trace_translucent(&part->tracer, &part->fragments, &part->states, march_layers, part, error);
}

static vx_pass describe_pass(const band *part)
{
    const vx_frame *frame = part->job->frame;
    vx_pass pass = vx_scene_pass(part->job->scene);
    pass.canvas = frame->canvas;
    pass.canvas.as_float = frame->output == VX_OUTPUT_FLOATS;
    if (is_depth(frame))
        pass.stop_transmittance = (float)fmax(1 - frame->opacity, 1e-6);
    vx_rays *rays = &pass.rays;
    rays->camera = vx_scene_camera(part->job->scene, &frame->view, frame->mode != VX_MODE_SLICE);
    rays->width = rays->right = frame->width * frame->antialias;
    rays->first_row = rays->top = part->first_row * frame->antialias;
    rays->bottom = rays->top + part->row_count * frame->antialias;
    rays->count = rays->width * (rays->bottom - rays->top);
    return pass;
}

static vx_status draw_band(void *context, unsigned member, size_t first_row, size_t row_count,
                           vx_error *error)
{
    const drawing *job = context;
    const vx_frame *frame = job->frame;
    band part = {.job = job,
                 .device = job->scene->team.devices[member],
                 .first_row = (int)first_row,
                 .row_count = (int)row_count};
    part.sweep = (vx_sweep){.scene = job->scene,
                            .member = member,
                            .finds_depth = is_depth(frame),
                            .is_painted = is_picture(frame) && is_projection(frame),
                            .pass = describe_pass(&part),
                            .report = member == 0 && frame->report ? report_progress : NULL,
                            .context = &part};
    part.tracer = (vx_tracer){.sweep = &part.sweep, .view = &frame->view, .antialias = frame->antialias};
    vx_status status = VX_OK;
    VX_TRY(is_projection(frame) ? draw_projections(&part, error) : draw_layers(&part, error));
    VX_TRY(deliver(&part, error));
    if (part.sweep.report && first_row + row_count < (size_t)frame->height)
        VX_TRY(frame->report(frame->context, (double)(first_row + row_count) / frame->height, error));
done:
    if (part.lent && part.lent->is_lent) {
        vx_error second = {0};
        (void)vx_host_block_recall(part.lent, &second);
    }
    vx_buffer_release(&part.result);
    vx_buffer_release(&part.states);
    vx_buffer_release(&part.fragments);
    vx_buffer_release(&part.tracer.surfels);
    for (unsigned i = 0; i < job->scene->layer_count; i++)
        vx_buffer_release(&part.projections[i]);
    return status;
}

static vx_team_job plan_bands(const drawing *job)
{
    const vx_scene *scene = job->scene;
    const vx_frame *frame = job->frame;
    const size_t rays_per_row = (size_t)frame->width * (size_t)frame->antialias * (size_t)frame->antialias;
    const size_t buffers = 2 + (is_projection(frame) ? scene->layer_count : scene->surface_count > 0 ? 3 : 0);
    const size_t rays =
        VX_MIN(vx_team_capacity(&scene->team, buffers * sizeof(vx_ray_state)), MOST_BAND_RAYS);
    vx_team_job bands = {draw_band, (void *)job, (size_t)frame->height, VX_TILE_HEIGHT,
                         VX_CLAMP(rays / rays_per_row, 1, (size_t)(VX_MAX_LAUNCH_ROWS / frame->antialias))};
    /* Every band reads its bricks anew, and an outline needs the rows beside its own. */
    for (unsigned i = 0; i < scene->layer_count; i++)
        if (vx_is_streamed(scene->layers[i].volume))
            bands.min_batch = vx_ceil_div(bands.count, scene->team.count);
    if (frame->outline)
        bands.min_batch = bands.count;
    bands.min_batch = VX_MIN(bands.min_batch, bands.max_batch);
    return bands;
}

/* Kernels square these numbers in float32, and a ray that is not finite would never leave the scene. */
static vx_status check_camera(const vx_scene *scene, const vx_frame *frame, vx_error *error)
{
    const float most = 1e12f;
    const vx_camera camera = vx_scene_camera(scene, &frame->view, frame->mode != VX_MODE_SLICE);
    for (int i = 0; i < 9; i++)
        if (!(fabsf(camera.origin[i / 3][i % 3]) < most && fabsf(camera.direction[i / 3][i % 3]) < most &&
              fabsf(camera.corner[i % 2]) < most && isfinite(camera.eye_distance)))
            return VX_FAIL(error, VX_ERROR_VALUE,
                           "camera is too far off, or sees too wide a field: its rays must pass within %g "
                           "times the scene's size of it",
                           most);
    return VX_OK;
}

vx_status vx_frame_draw(vx_scene *scene, const vx_frame *frame, void *result, vx_error *error)
{
    VX_CHECK(vx_frame_check(frame, error));
    for (unsigned i = 0; i < scene->layer_count; i++)
        if (!scene->layers[i].transfer && (is_picture(frame) || is_depth(frame)))
            return VX_FAIL(error, VX_ERROR_VALUE, "layer %u has no transfer function", i);
    for (unsigned i = 0; i < scene->layer_count; i++)
        if (scene->layers[i].interpolation == VX_SMOOTH_LABELS && frame->mode != VX_MODE_SLICE &&
            (is_projection(frame) || scene->layers[i].transfer->is_surface))
            return VX_FAIL(error, VX_ERROR_VALUE, "layer %u has smooth labels, which this mode cannot draw",
                           i);
    if (scene->surface_count > 0 && is_projection(frame))
        return VX_FAIL(error, VX_ERROR_VALUE, "this mode cannot draw meshes or particles");
    VX_CHECK(vx_scene_open(scene, error));
    const drawing job = {scene, frame, result};
    const vx_team_job bands = plan_bands(&job);
    vx_status status = check_camera(scene, frame, error);
    if (status == VX_OK)
        status = vx_team_run(&scene->team, &bands, error);
    vx_scene_close(scene);
    return status;
}
