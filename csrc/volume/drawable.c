#include "volume/drawable.h"

#include "base/memory.h"
#include "volume/geometry.h"

#include <stdlib.h>

enum { SPHERES_PER_LEAF = 2, POLL_INTERVAL = 1 << 20 };
static const double FARTHEST_SPHERE = 1e30;

void vx_drawable_destroy(vx_drawable *drawable)
{
    for (unsigned i = 0; i < drawable->team.count; i++) {
        vx_drawable_part *part = &drawable->parts[i];
        vx_buffer_release(&part->colors);
        vx_buffer_release(&part->normals);
        vx_buffer_release(&part->spheres);
        vx_tree_release(&part->tree);
    }
    free(drawable);
}

static vx_drawable *begin(const vx_team *team, size_t count, vx_error *error)
{
    vx_drawable *drawable = vx_allocate(1, sizeof *drawable, error);
    if (drawable)
        drawable->serial = vx_next_serial(), drawable->team = *team, drawable->count = count;
    return drawable;
}

static vx_status end(vx_drawable *drawable, const float *colors, vx_status status, vx_drawable **result,
                     vx_error *error)
{
    for (unsigned i = 0; colors && status == VX_OK && i < drawable->team.count; i++)
        status = vx_buffer_upload(drawable->team.devices[i], colors, drawable->count * 3 * sizeof(float),
                                  &drawable->parts[i].colors, error);
    if (status != VX_OK)
        vx_drawable_destroy(drawable);
    *result = status == VX_OK ? drawable : NULL;
    return status;
}

/* Each face counts by its area over the squares of the two edges at the vertex, which is exact for vertices
 * on a sphere (Max, 1999). */
static void add_face(const vx_mesh_source *source, const uint32_t *face, double (*sums)[3])
{
    double edges[3][3], normal[3];
    for (size_t k = 0; k < 3; k++)
        for (size_t i = 0; i < 3; i++)
            edges[k][i] = vx_floats_at(&source->vertices, 3 * (size_t)face[(k + 1) % 3] + i) -
                          vx_floats_at(&source->vertices, 3 * (size_t)face[k] + i);
    for (int i = 0; i < 3; i++)
        normal[i] =
            edges[0][(i + 1) % 3] * edges[1][(i + 2) % 3] - edges[0][(i + 2) % 3] * edges[1][(i + 1) % 3];
    for (int k = 0; k < 3; k++) {
        const double squares = vx_dot(edges[k], edges[k]) * vx_dot(edges[(k + 2) % 3], edges[(k + 2) % 3]);
        for (int i = 0; squares > 0 && i < 3; i++)
            sums[face[k]][i] += normal[i] / squares;
    }
}

static void write_normals(void *context, size_t first, size_t count, void *items)
{
    const double(*sums)[3] = (const double(*)[3])context + first;
    float(*normals)[3] = items;
    for (size_t k = 0; k < count; k++) {
        const double length = sqrt(vx_dot(sums[k], sums[k]));
        for (int i = 0; i < 3; i++)
            normals[k][i] = isnormal(length) ? (float)(sums[k][i] / length) : 0;
    }
}

static vx_status upload(vx_device *device, vx_converter items, vx_buffer *buffer, vx_error *error)
{
    VX_CHECK(vx_buffer_create(device, vx_times(items.count, items.item_bytes), buffer, error));
    return vx_buffer_write_items(buffer, 0, &items, error);
}

static vx_status add_normals(vx_drawable *drawable, const vx_mesh_source *source, vx_error *error)
{
    const size_t count = drawable->count;
    double(*sums)[3] = vx_allocate(count + 1, sizeof *sums, error);
    if (!sums)
        return VX_ERROR_MEMORY;
    vx_status status = VX_OK;
    for (size_t i = 0; i < source->face_count; i++) {
        const uint32_t *face = source->faces + 3 * i;
        if (i % POLL_INTERVAL == 0)
            VX_TRY(vx_poll(error));
        if (VX_MAX(VX_MAX(face[0], face[1]), face[2]) >= VX_MIN(count, source->vertices.count))
            VX_TRY(VX_FAIL(error, VX_ERROR_VALUE, "face %zu is not one of this mesh", i));
        add_face(source, face, sums);
    }
    for (unsigned i = 0; i < drawable->team.count; i++)
        VX_TRY(upload(drawable->team.devices[i],
                      (vx_converter){write_normals, sums, count, 3 * sizeof(float)},
                      &drawable->parts[i].normals, error));
done:
    free(sums);
    return status;
}

vx_status vx_drawable_of_mesh(const vx_mesh *mesh, const float *colors, const vx_mesh_source *smooth,
                              vx_drawable **result, vx_error *error)
{
    vx_drawable *drawable = begin(&mesh->team, mesh->vertex_count, error);
    if (!drawable)
        return VX_ERROR_MEMORY;
    drawable->is_mesh = true, drawable->frame = mesh->frame;
    return end(drawable, colors, smooth ? add_normals(drawable, smooth, error) : VX_OK, result, error);
}

typedef struct {
    const vx_spheres *spheres;
    const vx_mesh_frame *frame;
} placing;

/* Negative for a sphere that is left out. */
static double radius_of(const vx_spheres *spheres, size_t number)
{
    const float *centre = spheres->centres + 3 * number;
    const double radius = spheres->radii[spheres->radius_count > 1 ? number : 0];
    return isfinite(radius + centre[0] + centre[1] + centre[2]) ? radius : -1;
}

static void place_sphere(const placing *job, size_t number, double gain, float sphere[4])
{
    const double radius = radius_of(job->spheres, number);
    for (size_t i = 0; i < 3; i++)
        sphere[i] = (float)(((radius < 0 ? job->frame->low[i] : job->spheres->centres[3 * number + i]) -
                             job->frame->centre[i]) *
                            gain);
    sphere[3] = radius < 0 ? 0 : (float)(radius * gain);
}

static void write_spheres(void *context, size_t first, size_t count, void *items)
{
    const placing *job = context;
    const double gain = ldexp(1, job->frame->exponent);
    for (size_t k = 0; k < count; k++)
        place_sphere(job, first + k, gain, (float *)items + 4 * k);
}

static void write_boxes(void *context, size_t first, size_t count, void *items)
{
    const placing *job = context;
    const double gain = ldexp(1, job->frame->exponent);
    float(*boxes)[2][3] = items;
    for (size_t k = 0; k < count; k++) {
        float sphere[4];
        place_sphere(job, first + k, gain, sphere);
        for (int i = 0; i < 3; i++)
            boxes[k][0][i] = sphere[i] - sphere[3], boxes[k][1][i] = sphere[i] + sphere[3];
    }
}

static vx_status frame_spheres(const vx_spheres *spheres, vx_mesh_frame *frame, vx_error *error)
{
    double corners[2][3] = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (size_t k = 0; k < spheres->count; k++) {
        const double radius = radius_of(spheres, k);
        for (size_t i = 0; radius >= 0 && i < 3; i++) {
            const double centre = spheres->centres[3 * k + i];
            if (fabs(centre) + radius > FARTHEST_SPHERE)
                return VX_FAIL(error, VX_ERROR_VALUE, "particle %zu reaches beyond 1e30, too far to draw", k);
            corners[0][i] = VX_MIN(corners[0][i], centre - radius);
            corners[1][i] = VX_MAX(corners[1][i], centre + radius);
        }
    }
    const bool used[] = {true, true};
    return vx_frame_around(&(vx_floats){corners, corners[0][0] <= corners[1][0] ? 2 : 0, 3, true}, used,
                           frame, error);
}

static vx_status add_spheres(vx_drawable *drawable, const vx_spheres *spheres, vx_error *error)
{
    placing job = {spheres, &drawable->frame};
    vx_buffer boxes = {0};
    vx_status status = VX_OK;
    VX_TRY(frame_spheres(spheres, &drawable->frame, error));
    for (unsigned i = 0; i < drawable->team.count; i++) {
        vx_device *device = drawable->team.devices[i];
        vx_drawable_part *part = &drawable->parts[i];
        VX_TRY(upload(device, (vx_converter){write_spheres, &job, spheres->count, 4 * sizeof(float)},
                      &part->spheres, error));
        VX_TRY(upload(device, (vx_converter){write_boxes, &job, spheres->count, 6 * sizeof(float)}, &boxes,
                      error));
        const vx_boxes all = vx_boxes_in_frame(&boxes, spheres->count, &drawable->frame);
        VX_TRY(vx_tree_build(&all, device->info.lanes > 1, SPHERES_PER_LEAF, &part->tree, error));
        vx_buffer_release(&boxes);
    }
done:
    vx_buffer_release(&boxes);
    return status;
}

vx_status vx_drawable_of_spheres(const vx_team *team, const vx_spheres *spheres, vx_drawable **result,
                                 vx_error *error)
{
    if (spheres->count > VX_TREE_MAX_BOXES)
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "at most %d particles can be drawn, got %zu; draw their density()", VX_TREE_MAX_BOXES,
                       spheres->count);
    if (spheres->radius_count != 1 && spheres->radius_count != spheres->count)
        return VX_FAIL(error, VX_ERROR_VALUE, "there must be one radius, or one for each sphere");
    vx_drawable *drawable = begin(team, spheres->count, error);
    if (!drawable)
        return VX_ERROR_MEMORY;
    return end(drawable, spheres->colors, add_spheres(drawable, spheres, error), result, error);
}
