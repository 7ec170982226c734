#include "mesh/frame.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

static const double LARGEST_COORDINATE = 1e30;
/* Of the size of an instance beside that of the scene, along any direction: its inverse must fit a float. */
static const double SMALLEST_INSTANCE = 1e-12;
/* The mesh spans about 2 ^ this in its frame, far from both underflow and overflow in products. */
enum { SPAN_EXPONENT = 16, LARGEST_EXPONENT = 110 };

/* The centre lies between the origin and the mesh, on a coarse lattice. Subtracting it is then exact for
 * float32 vertices, and a mesh around the origin stays where it is. */
static void choose_centre(vx_mesh_frame *frame)
{
    double span = 0;
    for (int axis = 0; axis < 3; axis++)
        span = VX_MAX(span, frame->high[axis] - frame->low[axis]);
    int magnitude = 0;
    (void)frexp(span, &magnitude);
    frame->exponent = VX_MIN(SPAN_EXPONENT - magnitude, LARGEST_EXPONENT);
    const double lattice = ldexp(0.25, SPAN_EXPONENT - frame->exponent);
    for (int axis = 0; axis < 3; axis++) {
        const double nearest = VX_CLAMP(0, frame->low[axis], frame->high[axis]);
        frame->centre[axis] = trunc(nearest / lattice) * lattice;
    }
}

static void widen(double *low, double *high, double value)
{
    *low = VX_MIN(value, *low);
    *high = VX_MAX(value, *high);
}

vx_status vx_frame_around(const vx_floats *vertices, const bool *used, vx_mesh_frame *frame, vx_error *error)
{
    double low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (size_t i = 0; i < vertices->count; i++) {
        for (size_t axis = 0; axis < 3; axis++) {
            const double value = vx_floats_at(vertices, 3 * i + axis);
            if (!(fabs(value) <= LARGEST_COORDINATE))
                return VX_FAIL(error, VX_ERROR_VALUE, "vertices must be %s, but vertex %zu is (%g, %g, %g)",
                               isfinite(value) ? "within 1e30 of the origin" : "finite", i,
                               vx_floats_at(vertices, 3 * i), vx_floats_at(vertices, 3 * i + 1),
                               vx_floats_at(vertices, 3 * i + 2));
            if (used[i])
                widen(&low[axis], &high[axis], value);
        }
    }
    *frame = (vx_mesh_frame){0};
    if (low[0] <= high[0]) {
        memcpy(frame->low, low, sizeof low);
        memcpy(frame->high, high, sizeof high);
    }
    choose_centre(frame);
    return VX_OK;
}

static void bound_instance(const vx_mesh_frame *mesh, const double *matrix, double *low, double *high)
{
    for (size_t row = 0; row < 3; row++) {
        low[row] = high[row] = matrix[4 * row + 3];
        for (size_t column = 0; column < 3; column++) {
            const double a = matrix[4 * row + column] * mesh->low[column];
            const double b = matrix[4 * row + column] * mesh->high[column];
            low[row] += VX_MIN(a, b);
            high[row] += VX_MAX(a, b);
        }
    }
}

/* False where the matrix flattens the mesh. */
static bool describe_instance(const vx_mesh_frame *mesh, const vx_mesh_frame *scene, const double *matrix,
                              vx_mesh_instance *instance)
{
    const double scale = ldexp(1, scene->exponent), ratio = ldexp(1, scene->exponent - mesh->exponent);
    double m[3][3], cofactors[3][3], determinant = 0;
    for (size_t row = 0; row < 3; row++) {
        double offset = matrix[4 * row + 3] - scene->centre[row];
        for (size_t column = 0; column < 3; column++) {
            m[row][column] = matrix[4 * row + column] * ratio;
            offset += matrix[4 * row + column] * mesh->centre[column];
        }
        instance->offset[row] = (float)(offset * scale);
    }
    for (size_t row = 0; row < 3; row++) {
        const double *a = m[(row + 1) % 3], *b = m[(row + 2) % 3];
        for (size_t column = 0; column < 3; column++)
            cofactors[row][column] =
                a[(column + 1) % 3] * b[(column + 2) % 3] - a[(column + 2) % 3] * b[(column + 1) % 3];
        determinant += m[row][0] * cofactors[row][0];
    }
    bool invertible = true;
    for (size_t i = 0; i < 9; i++) {
        const double inverse = cofactors[i % 3][i / 3] / determinant;
        invertible = invertible && fabs(inverse) * SMALLEST_INSTANCE < 1;
        instance->linear[i] = (float)m[i / 3][i % 3];
        instance->inverse[i] = (float)inverse;
    }
    return invertible;
}

static vx_status check_matrix(const double *matrix, size_t number, vx_error *error)
{
    for (size_t i = 0; i < 16; i++)
        if (!(fabs(matrix[i]) <= LARGEST_COORDINATE))
            return VX_FAIL(error, VX_ERROR_VALUE,
                           "instances must be finite and at most 1e30, but instance %zu holds %g", number,
                           matrix[i]);
    const double *last = matrix + 12;
    if (fabs(last[0]) + fabs(last[1]) + fabs(last[2]) + fabs(last[3] - 1) > 1e-6)
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "the last row of instance %zu must be (0, 0, 0, 1), got (%g, %g, %g, %g); the "
                       "translation goes in the last column",
                       number, last[0], last[1], last[2], last[3]);
    return VX_OK;
}

vx_status vx_frame_instances(const vx_mesh_frame *mesh, const double *matrices, size_t count,
                             vx_mesh_frame *scene, vx_mesh_instance *instances, float *boxes, vx_error *error)
{
    *scene = (vx_mesh_frame){0};
    double low[3], high[3];
    for (size_t i = 0; i < count; i++) {
        VX_CHECK(check_matrix(matrices + 16 * i, i, error));
        bound_instance(mesh, matrices + 16 * i, low, high);
        for (int axis = 0; axis < 3; axis++) {
            if (VX_MAX(-low[axis], high[axis]) > LARGEST_COORDINATE)
                return VX_FAIL(error, VX_ERROR_VALUE, "instance %zu reaches more than 1e30 from the origin",
                               i);
            scene->low[axis] = i ? VX_MIN(low[axis], scene->low[axis]) : low[axis];
            scene->high[axis] = i ? VX_MAX(high[axis], scene->high[axis]) : high[axis];
        }
    }
    choose_centre(scene);

    const double scale = ldexp(1, scene->exponent);
    for (size_t i = 0; i < count; i++) {
        if (!describe_instance(mesh, scene, matrices + 16 * i, &instances[i]))
            return VX_FAIL(
                error, VX_ERROR_VALUE,
                "instance %zu must be invertible, but it flattens the mesh to nothing beside the scene", i);
        bound_instance(mesh, matrices + 16 * i, low, high);
        /* A ray is rounded again on its way into the instance. INSTANCE_SLACK is the ray's side of this. */
        double reach = 0;
        for (int axis = 0; axis < 3; axis++)
            reach = VX_MAX(reach, VX_MAX(high[axis] - scene->centre[axis], scene->centre[axis] - low[axis]));
        for (size_t axis = 0; axis < 3; axis++) {
            boxes[6 * i + axis] = (float)((low[axis] - scene->centre[axis] - 0x1p-15 * reach) * scale);
            boxes[6 * i + 3 + axis] = (float)((high[axis] - scene->centre[axis] + 0x1p-15 * reach) * scale);
        }
    }
    return VX_OK;
}

/* Long enough for vector instructions, and a whole number of rows. */
enum { STRIP = 12 };

typedef struct {
    const vx_floats *rows;
    double centre[STRIP], scale;
} narrowing;

static void narrow_rows(void *context, size_t first, size_t count, void *items)
{
    const narrowing job = *(const narrowing *)context;
    const size_t start = first * job.rows->width, total = count * job.rows->width;
    const double *doubles = (const double *)job.rows->data + (job.rows->is_double ? start : 0);
    const float *floats = (const float *)job.rows->data + start;
    float *restrict to = items;
    size_t i = 0;
    for (; job.rows->is_double && i + STRIP <= total; i += STRIP)
        for (size_t k = 0; k < STRIP; k++)
            to[i + k] = (float)((doubles[i + k] - job.centre[k]) * job.scale);
    for (; !job.rows->is_double && i + STRIP <= total; i += STRIP)
        for (size_t k = 0; k < STRIP; k++)
            to[i + k] = (float)((floats[i + k] - job.centre[k]) * job.scale);
    for (; i < total; i++)
        to[i] = (float)((vx_floats_at(job.rows, start + i) - job.centre[i % STRIP]) * job.scale);
}

vx_status vx_frame_upload(vx_device *device, const vx_floats *rows, const double *centre, int exponent,
                          vx_buffer *buffer, vx_error *error)
{
    narrowing job = {.rows = rows, .scale = ldexp(1, exponent)};
    for (size_t k = 0; k < STRIP; k++)
        job.centre[k] = centre[k % 3];
    const vx_converter converter = {narrow_rows, &job, rows->count, rows->width * sizeof(float)};
    VX_CHECK(vx_buffer_create(device, vx_times(converter.count, converter.item_bytes), buffer, error));
    return vx_buffer_write_items(buffer, 0, &converter, error);
}
