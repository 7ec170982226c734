#include "volume/scene.h"

#include "base/memory.h"
#include "volume/brick.h"

#include <float.h>
#include <limits.h>
#include <string.h>

/* Steps lengthen once less light than this gets through. What that changes stays under one level of 8 bits,
 * so parts of a volume that are marched apart still composite to the same picture. */
static const float DIM = 1.0f / 64;

vx_box vx_index_box(const vx_volume *volume)
{
    const int *size = volume->spec.size;
    return (vx_box){{-0.5, -0.5, -0.5}, {size[0] - 0.5, size[1] - 0.5, size[2] - 0.5}};
}

vx_box vx_surface_box(const vx_scene_surface *surface)
{
    const double *low = surface->drawable->frame.low, *high = surface->drawable->frame.high;
    return (vx_box){{low[0], low[1], low[2]}, {high[0], high[1], high[2]}};
}

/* The scene's volume with the lowest address above `after`. Locking in this order cannot deadlock. */
static vx_volume *next_volume(const vx_scene *scene, const vx_volume *after)
{
    vx_volume *next = NULL;
    for (unsigned i = 0; i < scene->layer_count; i++) {
        vx_volume *volume = scene->layers[i].volume;
        if ((uintptr_t)volume > (uintptr_t)after && (!next || (uintptr_t)volume < (uintptr_t)next))
            next = volume;
    }
    return next;
}

static void unlock_before(const vx_scene *scene, const vx_volume *end)
{
    for (vx_volume *volume = next_volume(scene, NULL); volume != end; volume = next_volume(scene, volume))
        vx_volume_unlock(volume);
}

static bool is_same_team(const vx_team *a, const vx_team *b)
{
    return a->count == b->count && memcmp(a->devices, b->devices, a->count * sizeof *a->devices) == 0;
}

static vx_status check_surface(const vx_scene *scene, unsigned index, vx_error *error)
{
    const vx_scene_surface *surface = &scene->surfaces[index];
    const vx_drawable *drawable = surface->drawable;
    const vx_mesh *mesh = surface->mesh;
    if (!is_same_team(&drawable->team, &scene->team) || (mesh && !is_same_team(&mesh->team, &scene->team)))
        return VX_FAIL(error, VX_ERROR_VALUE, "surface %u is on other devices than the scene", index);
    if (drawable->is_mesh != (mesh != NULL) || (mesh && mesh->vertex_count != drawable->count) ||
        !(surface->opacity >= (mesh ? 0.0f : 1.0f) && surface->opacity <= 1))
        return VX_FAIL(error, VX_ERROR_VALUE, "the parts of surface %u do not belong together", index);
    return VX_OK;
}

static vx_status check_layer(const vx_scene *scene, unsigned index, vx_error *error)
{
    const vx_scene_layer *layer = &scene->layers[index];
    if (!is_same_team(&layer->volume->team, &scene->team))
        return VX_FAIL(error, VX_ERROR_VALUE, "layer %u is on other devices than the scene", index);
    if (layer->interpolation < VX_LINEAR || layer->interpolation > VX_SMOOTH_LABELS)
        return VX_FAIL(error, VX_ERROR_VALUE, "layer %u has an unknown interpolation", index);
    return VX_OK;
}

vx_status vx_scene_open(vx_scene *scene, vx_error *error)
{
    scene->bounds = VX_EMPTY_BOX;
    for (unsigned i = 0; i < scene->layer_count; i++) {
        VX_CHECK(check_layer(scene, i, error));
        const vx_volume *volume = scene->layers[i].volume;
        scene->bounds =
            vx_box_union(scene->bounds, vx_box_transform(volume->spec.to_world, vx_index_box(volume)));
    }
    for (unsigned i = 0; i < scene->surface_count; i++) {
        VX_CHECK(check_surface(scene, i, error));
        const vx_box box = vx_surface_box(&scene->surfaces[i]);
        if (box.low[0] < box.high[0] || box.low[1] < box.high[1] || box.low[2] < box.high[2])
            scene->bounds = vx_box_union(scene->bounds, box);
        else
            scene->surfaces[i].opacity = 0;
    }
    if (scene->bounds.low[0] > scene->bounds.high[0]) /* There is nothing to see. */
        scene->bounds = (vx_box){{-1, -1, -1}, {1, 1, 1}};
    double half[3];
    for (int i = 0; i < 3; i++) {
        half[i] = (scene->bounds.high[i] - scene->bounds.low[i]) / 2;
        scene->centre[i] = scene->bounds.low[i] + half[i];
    }
    const double radius = sqrt(vx_dot(half, half));
    if (!(radius > 1e-30 && radius < 1e30))
        return VX_FAIL(error, VX_ERROR_VALUE, "the scene must be from 1e-30 to 1e30 units across, got %g",
                       2 * radius);
    if (!(scene->step == 0 || scene->step >= VX_SHORTEST_STEP))
        return VX_FAIL(error, VX_ERROR_VALUE, "step must be at least %g voxels, got %g", VX_SHORTEST_STEP,
                       scene->step);
    scene->scale = exp2(-ceil(log2(radius * 1.01)));

    for (vx_volume *volume = next_volume(scene, NULL); volume; volume = next_volume(scene, volume)) {
        if (vx_volume_lock(volume, error) != VX_OK) {
            unlock_before(scene, volume);
            return error->status;
        }
    }
    return VX_OK;
}

void vx_scene_close(vx_scene *scene)
{
    unlock_before(scene, NULL);
}

vx_pass vx_scene_pass(const vx_scene *scene)
{
    const vx_lighting *lighting = &scene->lighting;
    vx_pass pass = {.light = {.directional = lighting->directional, .ambient = 1},
                    .add_colors = scene->add_colors,
                    .in_order = true,
                    .max_steps = INT_MAX,
                    .stop_transmittance = VX_OPAQUE};
    if (lighting->lit) {
        pass.light.shadows = lighting->shadows, pass.light.occlusion = lighting->occlusion;
        pass.light.ambient = (float)lighting->ambient;
        pass.light.diffuse = (float)lighting->diffuse;
        pass.light.specular = (float)lighting->specular;
        pass.light.shininess = (float)lighting->shininess;
    }
    /* A light brighter than 1 magnifies what a dim ray still gathers. */
    pass.care = fmaxf(pass.light.ambient + pass.light.diffuse + pass.light.specular, 1) / DIM;
    for (int i = 0; i < 3; i++)
        pass.light.direction[i] = (float)lighting->direction[i];

    pass.rays.clip_count = (int)scene->clip_count;
    for (unsigned k = 0; k < scene->clip_count; k++) {
        double height = 0;
        for (int i = 0; i < 3; i++) {
            pass.rays.clip[k][i] = (float)scene->clip[k][1][i];
            height += scene->clip[k][1][i] * (scene->centre[i] - scene->clip[k][0][i]) * scene->scale;
        }
        pass.rays.clip[k][3] = (float)VX_CLAMP(height, -1e6, 1e6);
    }
    return pass;
}

static void describe_transfer(const vx_scene *scene, const vx_scene_layer *layer, vx_layer *result)
{
    const vx_transfer *transfer = layer->transfer;
    result->transfer = transfer->shape;
    result->slabs_per_unit = (float)(1 / (transfer->unit * scene->scale));
    memcpy(result->color, transfer->iso_color, sizeof result->color);
    result->gradient_points = (int)transfer->gradient_point_count;
    for (int i = 0; i < result->gradient_points; i++) {
        /* The kernel has differences of stored values over two voxels, for each scene unit. */
        result->gradient_at[i] =
            (float)(2 * transfer->gradient_points[i][0] / (layer->volume->values.scale * scene->scale));
        result->gradient_gain[i] = (float)transfer->gradient_points[i][1];
    }
}

vx_layer vx_scene_brick(const vx_scene *scene, const vx_scene_layer *layer, size_t index)
{
    const vx_volume *volume = layer->volume;
    vx_layer result = {.brick = vx_brick_layout(volume, index),
                       .interpolation = layer->interpolation,
                       .voxels_per_unit = (float)(1 / (volume->values.voxel_length * scene->scale)),
                       .fixed_rate = scene->step > 0 ? (float)fmax(1 / scene->step, 1e-3) : 0,
                       .follows_map = scene->step > 0 ? 0 : 1,
                       .zero = (float)volume->spec.zero,
                       .floor = -FLT_MAX};
    int place[3];
    vx_brick_place(volume, index, place);
    for (int i = 0; i < 3; i++) {
        result.size[i] = volume->spec.size[i];
        result.region_low[i] = (float)vx_brick_border(volume, i, place[i]);
        result.region_high[i] = (float)vx_brick_border(volume, i, place[i] + 1);
        double from_corner[3];
        for (int k = 0; k < 3; k++) {
            result.to_index[i][k] = (float)(volume->to_index[i][k] / scene->scale);
            from_corner[k] = scene->centre[k] - volume->spec.to_world[k][3];
        }
        result.to_index[i][3] = (float)vx_dot(volume->to_index[i], from_corner);
    }
    if (layer->transfer)
        describe_transfer(scene, layer, &result);
    return result;
}

vx_camera vx_scene_camera(const vx_scene *scene, const vx_view *view, bool advance)
{
    double eye[3];
    for (int i = 0; i < 3; i++)
        eye[i] = (view->origin[0][i] - scene->centre[i]) * scene->scale;
    /* Rays start just short of the scene's box, so that t keeps its digits even across a thin slab. A flat
     * surface needs more room than its box gives. */
    double reach = scene->surface_count > 0 ? 0.01 : 0;
    for (int i = 0; i < 3; i++)
        reach += fabs(view->forward[i]) * (scene->bounds.high[i] - scene->centre[i]) * scene->scale;
    const double distance = advance ? fmax(-vx_dot(eye, view->forward) - 1.02 * reach, 0) : 0;
    vx_camera camera = {.eye_distance = (float)distance,
                        .corner = {(float)view->corner[0], (float)view->corner[1]}};
    for (int k = 0; k < 3; k++) {
        for (int i = 0; i < 3; i++) {
            camera.origin[k][i] = (float)((k == 0 ? eye[i] : view->origin[k][i] * scene->scale) +
                                          distance * view->direction[k][i]);
            camera.direction[k][i] = (float)view->direction[k][i];
        }
    }
    return camera;
}

vx_rect vx_footprint(const vx_view *view, const double to_world[3][4], vx_box box, vx_rect within)
{
    /* A point is origin + x * across + y * down + depth * first direction; in perspective x and y grow with
     * depth. */
    const bool perspective = vx_dot(view->origin[1], view->origin[1]) == 0;
    const double(*steps)[3] = perspective ? view->direction : view->origin;
    double from_pixels[3][4], to_pixels[3][4];
    for (int i = 0; i < 3; i++) {
        const double row[4] = {steps[1][i], steps[2][i], view->direction[0][i], 0};
        memcpy(from_pixels[i], row, sizeof row);
    }
    (void)vx_invert(from_pixels, to_pixels);

    vx_box seen = VX_EMPTY_BOX;
    int behind = 0;
    for (int corner = 0; corner < 8; corner++) {
        double index[3], point[3], pixel[3];
        vx_box_corner(&box, corner, index);
        vx_transform(to_world, index, point);
        for (int i = 0; i < 3; i++)
            point[i] -= view->origin[0][i];
        vx_transform(to_pixels, point, pixel);
        behind += pixel[2] <= 0;
        const double shrink = perspective ? 1 / pixel[2] : 1;
        const double x = pixel[0] * shrink - view->corner[0], y = pixel[1] * shrink - view->corner[1];
        const vx_box dot = {{x, y, 0}, {x, y, 0}};
        seen = vx_box_union(seen, dot);
    }
    if (behind == 8)
        return (vx_rect){0};
    if (perspective && behind > 0)
        return within;
    return (vx_rect){(int)fmin(fmax(floor(seen.low[0]), within.left), within.right),
                     (int)fmin(fmax(floor(seen.low[1]), within.top), within.bottom),
                     (int)fmax(fmin(ceil(seen.high[0]) + 1, within.right), within.left),
                     (int)fmax(fmin(ceil(seen.high[1]) + 1, within.bottom), within.top)};
}
