#include "volume/surfaces.h"

#include "base/memory.h"
#include "volume/drawable.h"
#include "volume/light_grid.h"
#include "volume/surface_layout.h"

#include <stdio.h>
#include <string.h>

VX_DECLARE_SOURCE(mesh_surface);
VX_DECLARE_SOURCE(sphere_surface);
VX_DECLARE_SOURCE(surface_light);

enum {
    MOST_ARGUMENTS = 16,
    RAYS_PER_UNIT = 1 << 17, /* In one launch, for each compute unit. */
    SAMPLES_PER_RAY = 32,    /* What a ray costs, in samples of a volume. */
    FEWEST_AMBIENT_RAYS = 8
};

static const double AMBIENT_REACH = 0.2; /* Of the scene's diagonal. */

/* A kernel and its arguments so far. */
typedef struct {
    const vx_kernel *kernel;
    vx_surface_look look;
    vx_arg args[MOST_ARGUMENTS];
    size_t count;
} call;

static void add_arguments(call *job, const vx_arg *args, size_t count)
{
    memcpy(job->args + job->count, args, count * sizeof *args);
    job->count += count;
}

#define ADD_ARGUMENTS(job, ...)                                                                              \
    add_arguments(job, (const vx_arg[]){__VA_ARGS__}, VX_LEN(((const vx_arg[]){__VA_ARGS__})))

static bool is_of_kind(const vx_scene_surface *surface, bool translucent)
{
    return surface->opacity > 0 && (surface->opacity < 1) == translucent;
}

bool vx_has_surfaces(const vx_scene *scene, bool translucent)
{
    for (unsigned i = 0; i < scene->surface_count; i++)
        if (is_of_kind(&scene->surfaces[i], translucent))
            return true;
    return false;
}

/* A kernel of surface_rays.h, with its arguments up to the look. */
static vx_status begin_call(const vx_sweep *sweep, unsigned index, const char *name, call *job,
                            vx_error *error)
{
    const vx_scene *scene = sweep->scene;
    const vx_scene_surface *surface = &scene->surfaces[index];
    const vx_mesh_frame *frame = &surface->drawable->frame;
    const vx_drawable_part *part = &surface->drawable->parts[sweep->member];
    *job =
        (call){.look = {.gain = (float)VX_CLAMP(ldexp(1 / scene->scale, frame->exponent), 0x1p-100, 0x1p100),
                        .opacity = surface->opacity,
                        .layer = (int)(scene->layer_count + index)}};
    for (int i = 0; i < 3; i++) {
        job->look.shift[i] = (float)ldexp(scene->centre[i] - frame->centre[i], frame->exponent);
        job->look.color[i] = surface->color[i];
    }
    if (surface->mesh) {
        const vx_mesh_part *mesh = &surface->mesh->parts[sweep->member];
        ADD_ARGUMENTS(job, VX_MESH_ARGS(mesh), VX_BUFFER(mesh->faces), VX_BUFFER(part->normals),
                      VX_BUFFER(part->colors), VX_VALUE(job->look));
        return vx_mesh_kernel(mesh, vx_source_mesh_surface, name, &job->kernel, error);
    }
    ADD_ARGUMENTS(job, VX_BUFFER(part->tree.nodes), VX_BUFFER(part->tree.order), VX_BUFFER(part->spheres),
                  VX_BUFFER(part->colors), VX_VALUE(job->look));
    char options[64];
    (void)snprintf(options, sizeof options, "%s -DVX_LANES=1", vx_tree_options(&part->tree));
    return vx_kernel_get(vx_sweep_device(sweep), vx_source_sphere_surface, options, name, &job->kernel,
                         error);
}

/* `rays` is one of the arguments, and is narrowed to each launch. Each of them stands for `cost` traces. */
static vx_status launch_rays(const call *job, vx_rays *rays, vx_rect rect, int cost, vx_error *error)
{
    if (rect.right <= rect.left)
        return VX_OK;
    vx_device *device = job->kernel->device;
    const size_t width = (size_t)(rect.right - rect.left);
    const size_t fit = (size_t)device->info.compute_units * RAYS_PER_UNIT / (size_t)cost / width;
    const int rows = (int)VX_CLAMP(fit, VX_WARP_HEIGHT, VX_MAX_LAUNCH_ROWS) / VX_WARP_HEIGHT * VX_WARP_HEIGHT;
    rays->left = rect.left, rays->right = rect.right;
    for (rays->top = rect.top; rays->top < rect.bottom; rays->top += rows) {
        if (rays->top > rect.top)
            VX_CHECK(vx_device_finish(device, error));
        VX_CHECK(vx_poll(error));
        rays->bottom = VX_MIN(rays->top + rows, rect.bottom);
        VX_CHECK(vx_launch(job->kernel, vx_warps_launch(job->kernel, rays), job->args, job->count, error));
    }
    return VX_OK;
}

/* The rays that may meet a surface, or any of them for NULL. */
static vx_rect rays_towards(const vx_tracer *tracer, const vx_scene_surface *only)
{
    static const double IDENTITY[3][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};
    const vx_scene *scene = tracer->sweep->scene;
    vx_box box = VX_EMPTY_BOX;
    for (unsigned i = 0; i < scene->surface_count; i++)
        if (!only || only == &scene->surfaces[i])
            box = vx_box_union(box, vx_surface_box(&scene->surfaces[i]));
    return vx_footprint(tracer->view, IDENTITY, box, vx_rays_rect(&tracer->sweep->pass.rays));
}

static vx_round describe_round(const vx_tracer *tracer, bool translucent)
{
    const vx_scene *scene = tracer->sweep->scene;
    const double *low = scene->bounds.low, *high = scene->bounds.high;
    const double diagonal = hypot(hypot(high[0] - low[0], high[1] - low[1]), high[2] - low[2]);
    const int share = VX_MOST_AMBIENT_RAYS / (tracer->antialias * tracer->antialias);
    return (vx_round){
        translucent, tracer->sweep->pass.light.occlusion ? VX_MAX(share, FEWEST_AMBIENT_RAYS) : 0,
        (float)(AMBIENT_REACH * diagonal * scene->scale), tracer->sweep->pass.stop_transmittance};
}

/* The buffers of find_fragments. */
typedef struct {
    vx_buffer states, earlier, fragments, any;
} search;

static vx_status find_fragments(vx_tracer *tracer, vx_round peel, const search *buffers, vx_error *error)
{
    const vx_sweep *sweep = tracer->sweep;
    vx_rays rays = sweep->pass.rays;
    if (!tracer->surfels.memory)
        VX_CHECK(vx_buffer_create(vx_sweep_device(sweep), (size_t)rays.count * sizeof(vx_surfel),
                                  &tracer->surfels, error));
    for (unsigned i = 0; i < sweep->scene->surface_count; i++) {
        const vx_scene_surface *surface = &sweep->scene->surfaces[i];
        if (!is_of_kind(surface, peel.translucent))
            continue;
        call job;
        VX_CHECK(begin_call(sweep, i, "find_fragments", &job, error));
        ADD_ARGUMENTS(&job, VX_VALUE(rays), VX_VALUE(peel), VX_BUFFER(buffers->states),
                      VX_BUFFER(buffers->earlier), VX_BUFFER(buffers->fragments), VX_BUFFER(tracer->surfels),
                      VX_BUFFER(buffers->any));
        VX_CHECK(launch_rays(&job, &rays, rays_towards(tracer, surface), 1, error));
    }
    return VX_OK;
}

static vx_status begin_light_call(const vx_sweep *sweep, const char *name, call *job, vx_error *error)
{
    *job = (call){0};
    return vx_kernel_get(vx_sweep_device(sweep), vx_source_surface_light, "-DVX_LANES=1", name, &job->kernel,
                         error);
}

static vx_status light_fragments(const vx_tracer *tracer, vx_round peel, const vx_buffer *fragments,
                                 vx_error *error)
{
    const vx_sweep *sweep = tracer->sweep;
    const vx_light *light = &sweep->pass.light;
    if (!sweep->scene->lighting.lit || sweep->finds_depth)
        return VX_OK;
    const vx_rect rect = rays_towards(tracer, NULL);
    vx_rays rays = sweep->pass.rays;
    call job;
    for (unsigned i = 0; (light->shadows || light->occlusion) && i < sweep->scene->surface_count; i++) {
        if (!(sweep->scene->surfaces[i].opacity > 0))
            continue;
        VX_CHECK(begin_call(sweep, i, "shadow_fragments", &job, error));
        ADD_ARGUMENTS(&job, VX_VALUE(rays), VX_VALUE(peel), VX_VALUE(*light), VX_BUFFER(*fragments),
                      VX_BUFFER(tracer->surfels));
        VX_CHECK(launch_rays(&job, &rays, rect, 1 + peel.ambient_rays, error));
    }
    VX_CHECK(begin_light_call(sweep, "light_fragments", &job, error));
    ADD_ARGUMENTS(&job, VX_VALUE(rays), VX_VALUE(peel), VX_VALUE(*light), VX_BUFFER(tracer->volume_light),
                  VX_BUFFER(tracer->surfels), VX_BUFFER(*fragments));
    return launch_rays(&job, &rays, rect, 1, error);
}

vx_status vx_trace_opaque(vx_tracer *tracer, const vx_buffer *fragments, vx_error *error)
{
    if (!vx_has_surfaces(tracer->sweep->scene, false))
        return VX_OK;
    const vx_round peel = describe_round(tracer, false);
    VX_CHECK(find_fragments(tracer, peel, &(search){.fragments = *fragments}, error));
    return light_fragments(tracer, peel, fragments, error);
}

static vx_status blend_fragments(const vx_tracer *tracer, vx_round peel, const search *buffers,
                                 const vx_buffer *last, vx_error *error)
{
    const int finds_depth = tracer->sweep->finds_depth;
    vx_rays rays = tracer->sweep->pass.rays;
    call job;
    VX_CHECK(begin_light_call(tracer->sweep, "blend_fragments", &job, error));
    ADD_ARGUMENTS(&job, VX_VALUE(rays), VX_VALUE(peel), VX_VALUE(finds_depth), VX_BUFFER(buffers->fragments),
                  VX_BUFFER(*last), VX_BUFFER(buffers->states));
    return launch_rays(&job, &rays, rays_towards(tracer, NULL), 1, error);
}

vx_status vx_trace_translucent(vx_tracer *tracer, const vx_buffer *last, const vx_buffer *states,
                               vx_status (*march)(void *context, const vx_buffer *stops, vx_error *error),
                               void *context, vx_error *error)
{
    const vx_round peel = describe_round(tracer, true);
    search buffers = {.states = *states};
    vx_status status = VX_OK;
    VX_TRY(vx_buffer_create(last->device, sizeof(int), &buffers.any, error));
    for (;;) {
        int any = 0;
        if (!buffers.fragments.memory)
            VX_TRY(vx_buffer_create(last->device, last->bytes, &buffers.fragments, error));
        VX_TRY(vx_buffer_copy(&buffers.fragments, 0, last, 0, last->bytes, error));
        VX_TRY(vx_buffer_zero(&buffers.any, error));
        VX_TRY(find_fragments(tracer, peel, &buffers, error));
        VX_TRY(vx_buffer_read(&buffers.any, 0, &any, sizeof any, error));
        VX_TRY(march(context, &buffers.fragments, error));
        if (!any)
            break;
        VX_TRY(light_fragments(tracer, peel, &buffers.fragments, error));
        VX_TRY(blend_fragments(tracer, peel, &buffers, last, error));
        const vx_buffer spare = buffers.earlier;
        buffers.earlier = buffers.fragments, buffers.fragments = spare;
    }
done:
    vx_buffer_release(&buffers.earlier);
    vx_buffer_release(&buffers.fragments);
    vx_buffer_release(&buffers.any);
    return status;
}

vx_status vx_trace_cells(const vx_sweep *sweep, vx_light_cells cells, const vx_buffer *passed,
                         vx_error *error)
{
    for (unsigned i = 0; i < sweep->scene->surface_count; i++) {
        if (!(sweep->scene->surfaces[i].opacity > 0))
            continue;
        call job;
        VX_CHECK(begin_call(sweep, i, "shadow_cells", &job, error));
        ADD_ARGUMENTS(&job, VX_VALUE(sweep->pass.rays), VX_VALUE(sweep->pass.light), VX_VALUE(cells),
                      VX_BUFFER(*passed));
        VX_CHECK(vx_cells_launch(job.kernel, &cells, SAMPLES_PER_RAY, job.args, job.count, error));
    }
    return VX_OK;
}
