#include "grid/light.h"

#include "base/memory.h"
#include "grid/fall.h"

#include <float.h>
#include <math.h>

VX_DECLARE_SOURCE(light);

enum { CONE_BEAMS = 8, AMBIENT_BEAMS = 16, MOST_LANES = 16 };
static const double PI = 3.14159265358979323846;

/* Blur widens a penumbra as the root of the distance, and a cone in proportion. They agree at this part of
 * the grid's diagonal, so that a coarser grid of the same scene has the same shadows. */
static const double MATCHED_DISTANCE = 1.0 / 14;
static const double AMBIENT_VARIANCE = 0.012; /* Of a beam's angle, in square radians. */
static const double MAX_BLUR = 0.25;          /* More would make rays alternate. */

typedef struct {
    double world_to_cell[3][3];
    double diagonal;
    const uint32_t *size;
} space;

typedef struct {
    vx_beam beam;
    int axis;
    bool reverse;
} sweep;

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static void cross(const double a[3], const double b[3], double product[3])
{
    for (int i = 0; i < 3; i++)
        product[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

static bool normalise(double vector[3])
{
    const double length = hypot(hypot(vector[0], vector[1]), vector[2]);
    for (int i = 0; i < 3; i++)
        vector[i] /= length;
    return length > 0 && isfinite(length);
}

static vx_status measure(const uint32_t size[3], const double cell_to_world[3][3], space *grid,
                         vx_error *error)
{
    double axes[3][3];
    *grid = (space){.size = size};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            axes[i][j] = cell_to_world[j][i];
        grid->diagonal = hypot(grid->diagonal, size[i] * sqrt(dot(axes[i], axes[i])));
    }
    for (int i = 0; i < 3; i++) {
        double *row = grid->world_to_cell[i];
        cross(axes[(i + 1) % 3], axes[(i + 2) % 3], row);
        const double determinant = dot(row, axes[i]);
        if (!isnormal(determinant))
            return VX_FAIL(error, VX_ERROR_VALUE, "the grid's matrix must be finite and invertible");
        for (int j = 0; j < 3; j++)
            row[j] /= determinant;
    }
    return VX_OK;
}

/* Sweeps along the axis on which a unit `direction` passes most cells. `variance` is that of the beam's
 * angle. */
static sweep aim(const space *grid, const double direction[3], double variance)
{
    double in_cells[3];
    for (int i = 0; i < 3; i++)
        in_cells[i] = dot(grid->world_to_cell[i], direction);
    int axis = 2;
    for (int i = 1; i >= 0; i--)
        if (fabs(in_cells[i]) > fabs(in_cells[axis]))
            axis = i;
    const double length = 1 / fabs(in_cells[axis]);
    sweep result = {.axis = axis, .reverse = in_cells[axis] < 0};
    result.beam.length = (float)fmin(length, FLT_MAX / 2);

    const int sideways[2] = {axis == 2 ? 1 : 2, axis == 0 ? 1 : 0};
    for (int i = 0; i < 2; i++) {
        const double along = in_cells[sideways[i]];
        result.beam.slope[i] = (unsigned)lround(ldexp(fmin(fabs(along) * length, 1), VX_SLOPE_BITS));
        result.beam.side[i] = along < 0 ? -1 : 1;
        /* How a step in the world moves the point where a ray meets the layer. */
        double gain[3];
        for (int j = 0; j < 3; j++)
            gain[j] =
                grid->world_to_cell[sideways[i]][j] - along / in_cells[axis] * grid->world_to_cell[axis][j];
        const double per_layer = variance * MATCHED_DISTANCE * grid->diagonal * length * dot(gain, gain);
        result.beam.blur[i] = (float)fmin(per_layer / 2, MAX_BLUR);
    }
    return result;
}

/* A ray starts to fade a cell before the face that it enters by. In x, whole runs keep the others aligned. */
static void add_entering_rays(vx_fall *fall, vx_beam *beam)
{
    for (int i = 0; i < 2; i++) {
        if (beam->slope[i] != 0 && beam->side[i] > 0)
            fall->before[i] = i == 1 ? MOST_LANES : 1;
        fall->after[i] = beam->slope[i] != 0 && beam->side[i] < 0;
        beam->first[i] = fall->before[i];
        beam->count[i] = (int)fall->size[i == 1 ? 0 : 3 - fall->axis];
    }
}

/* Runs either the sweeps along x, for which both buffers have x and y swapped, or the others. */
static vx_status run_sweeps(const vx_buffer *extinction, const uint32_t size[3], const sweep *sweeps,
                            int count, bool along_x, bool add, const vx_buffer *light, vx_error *error)
{
    for (int i = 0; i < count; i++) {
        if ((sweeps[i].axis == 0) != along_x)
            continue;
        vx_beam beam = sweeps[i].beam;
        beam.share = 1.0f / (float)count; /* A power of two, so that empty space sums to exactly 1. */
        beam.add = add;
        const vx_arg args[] = {VX_VALUE(beam), VX_BUFFER(*extinction), VX_BUFFER(*light)};
        vx_fall fall = {
            .size = {size[0], size[1], size[2]},
            .axis = along_x ? 1 : sweeps[i].axis,
            .reverse = sweeps[i].reverse,
            .rule = {.source = vx_source_light, .options = ""},
            .args = args,
            .arg_count = VX_LEN(args),
            .reach = 2,
            .input_count = 4,
            .cell_cost = 48,
        };
        add_entering_rays(&fall, &beam);
        if (add && light->device->info.kind == VX_CPU) /* Where a sweep takes long enough to matter. */
            VX_CHECK(vx_device_finish(light->device, error));
        VX_CHECK(vx_poll(error));
        VX_CHECK(vx_fall_run(light->device, &fall, error));
        add = true;
    }
    return VX_OK;
}

static vx_status shine(const vx_buffer *extinction, const uint32_t size[3], const sweep *sweeps, int count,
                       vx_buffer *light, vx_error *error)
{
    size_t cells = 0;
    VX_CHECK(vx_grid_cells(size, &cells, error));
    const size_t bytes = vx_times(cells, sizeof(float));
    if (!extinction->memory || extinction->bytes < bytes)
        return VX_FAIL(error, VX_ERROR_VALUE, "extinction must hold %zu bytes", bytes);
    if (!light->memory)
        VX_CHECK(vx_buffer_create(extinction->device, bytes, light, error));
    if (light->device != extinction->device || light->bytes < bytes || light->memory == extinction->memory)
        return VX_FAIL(error, VX_ERROR_VALUE, "light must be another %zu bytes on the same device", bytes);

    bool any_along_x = false;
    for (int i = 0; i < count; i++)
        any_along_x |= sweeps[i].axis == 0;
    vx_buffer swapped_light = {0};
    vx_status status;
    if (any_along_x) {
        const uint32_t swapped_size[3] = {size[1], size[0], size[2]};
        const vx_buffer *swapped_extinction = light;
        VX_TRY(vx_buffer_create(light->device, bytes, &swapped_light, error));
        VX_TRY(vx_swap_axes(extinction, size, swapped_extinction, error));
        VX_TRY(
            run_sweeps(swapped_extinction, swapped_size, sweeps, count, true, false, &swapped_light, error));
        VX_TRY(vx_swap_axes(&swapped_light, swapped_size, light, error));
    }
    status = run_sweeps(extinction, size, sweeps, count, false, any_along_x, light, error);
done:
    vx_buffer_release(&swapped_light);
    return status;
}

/* Of either tangent of the angle, over an evenly lit disc. */
static double cone_variance(double softness)
{
    const double radius = tan(softness * PI / 6);
    return radius * radius / 4;
}

vx_status vx_light_sweep(const vx_buffer *extinction, const uint32_t size[3],
                         const double cell_to_world[3][3], const double direction[3], float softness,
                         vx_buffer *light, vx_error *error)
{
    space grid;
    VX_CHECK(measure(size, cell_to_world, &grid, error));
    double forward[3] = {direction[0], direction[1], direction[2]};
    if (!normalise(forward))
        return VX_FAIL(error, VX_ERROR_VALUE, "the light's direction must be finite and not zero");
    if (!(softness >= 0 && softness <= 1))
        return VX_FAIL(error, VX_ERROR_VALUE, "softness must be from 0 to 1, got %g", softness);

    sweep sweeps[CONE_BEAMS];
    const double variance = cone_variance(softness);
    if (softness <= VX_ONE_BEAM_SOFTNESS) {
        sweeps[0] = aim(&grid, forward, variance);
        return shine(extinction, size, sweeps, 1, light, error);
    }

    /* The beams part gradually, on two rings that stand for equal areas of the disc. */
    const double beam_variance = fmax(cone_variance(VX_ONE_BEAM_SOFTNESS), variance / CONE_BEAMS);
    double right[3], up[3];
    cross(forward, fabs(forward[2]) < 0.9 ? (double[3]){0, 0, 1} : (double[3]){1, 0, 0}, right);
    (void)normalise(right);
    cross(right, forward, up);
    for (int i = 0; i < CONE_BEAMS; i++) {
        const double radius = sqrt((variance - beam_variance) * (i % 2 ? 3 : 1));
        const double angle = 2 * PI * (i + 0.5) / CONE_BEAMS;
        double tilted[3];
        for (int j = 0; j < 3; j++)
            tilted[j] = forward[j] + radius * (cos(angle) * right[j] + sin(angle) * up[j]);
        (void)normalise(tilted);
        sweeps[i] = aim(&grid, tilted, beam_variance);
    }
    return shine(extinction, size, sweeps, CONE_BEAMS, light, error);
}

vx_status vx_light_occlusion(const vx_buffer *extinction, const uint32_t size[3],
                             const double cell_to_world[3][3], vx_buffer *light, vx_error *error)
{
    space grid;
    VX_CHECK(measure(size, cell_to_world, &grid, error));
    /* Opposite pairs on four rings of equal area. None grazes a plane of the world's axes. */
    sweep sweeps[AMBIENT_BEAMS];
    for (int i = 0; i < AMBIENT_BEAMS; i++) {
        const double z = i % 2 ? 0.75 : 0.25, radius = sqrt(1 - z * z), angle = 2 * PI * (i + 0.5) / 8;
        const double direction[3] = {radius * cos(angle), radius * sin(angle), i < 8 ? z : -z};
        sweeps[i] = aim(&grid, direction, AMBIENT_VARIANCE);
    }
    return shine(extinction, size, sweeps, AMBIENT_BEAMS, light, error);
}
