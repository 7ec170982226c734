/* A ray's way through one layer's grid.
 *
 * Steps end on planes of the grid, and every plane's t comes from one formula in the coordinates of the whole
 * volume. The next step so depends on t alone, never on where a pass or a brick began.
 *
 * The walk counts half voxels from index -1. Planes are numbered with each axis mirrored so that the ray
 * climbs. */
#include "volume/ray.h"
#include "volume/sample.h"

typedef struct {
    vec3 origin, direction; /* Index space. */
    vfloat speed;           /* Voxels for each unit of t. */
    vec3 nudged_start; /* The origin a little ahead, so that a point on a plane belongs to what follows. */
    vint mirror[3];    /* XOR takes a half voxel to its mirrored number. */
    vec3 time_per_voxel, time_at_zero; /* Of mirrored planes. */
    interval inside;                   /* The volume. */
    interval region;                   /* The brick's share of space. */
} walk;

/* Adding this rounds to a whole number of halves, which is left in the low bits. Converting costs a GPU more.
 */
#define HALVES 0x1.8p22f
#define HALVES_BITS 0x4AC00000

/* The low bits that half voxels share within one step of the walk. */
#define HALF_VOXEL_BITS 0
#define VOXEL_BITS 1
#define CELL_BITS 7
#define BLOCK_BITS ((8 << VX_BLOCK_SHIFT) - 1)

/* `plane` is in voxels from the first mirrored one. */
INLINE vfloat plane_time(const walk *way, int axis, vfloat plane)
{
    return plane * way->time_per_voxel.v[axis] + way->time_at_zero.v[axis];
}

INLINE void narrow(interval *span, const walk *way, int axis, vmask falls, float span_end, float low,
                   float high)
{
    low += 1.0f, high += 1.0f;
    span->enter = vmax(plane_time(way, axis, falls ? (vfloat)(span_end - high) : (vfloat)low), span->enter);
    span->exit = vmin(plane_time(way, axis, falls ? (vfloat)(span_end - low) : (vfloat)high), span->exit);
}

/* A power of two past the last half voxel, about which an axis is mirrored. */
INLINE int span_of(PASS_SPACE const vx_layer *layer, int axis)
{
    return max(BLOCK_BITS + 1, 1 << (32 - clz(2 * layer->size[axis] + 1)));
}

INLINE walk begin_walk(PASS_SPACE const vx_layer *layer, const packet *rays)
{
    walk way = {.origin = TRANSFORM_POINT(layer->to_index, rays->origin),
                .direction = TRANSFORM_VECTOR(layer->to_index, rays->direction),
                .inside = {-VX_FAR, VX_FAR},
                .region = {-VX_FAR, VX_FAR}};
    way.speed = vsqrt(dot3(way.direction, way.direction));
    FOR_AXES (i) {
        const float span_end = 0.5f * span_of(layer, i);
        const vfloat rate = vabs(way.direction.v[i]);
        const vmask level = rate < 5e-7f * way.speed, falls = (way.direction.v[i] < 0.0f) & !level;
        vfloat start = way.origin.v[i] + 1.0f;
        /* Well above the rounding of a position, which grows with the distance from the scene's edge. */
        const vfloat nudge = 0x1p-20f * (span_end + vabs(start)) + 0x1p-14f;
        /* A ray that runs along a plane of the grid, but for rounding, is put exactly on it. */
        const vfloat plane = (start + HALVES) - HALVES;
        start = level & (vabs(start - plane) < nudge) ? plane : start;
        way.origin.v[i] = level ? start - 1.0f : way.origin.v[i];
        way.direction.v[i] = level ? (vfloat)0.0f : way.direction.v[i];
        way.mirror[i] = falls ? (vint)(span_of(layer, i) - 1) : (vint)0;
        /* A power of two, so that the time of a plane that a level ray lies in is exactly 0. */
        way.time_per_voxel.v[i] = level ? (vfloat)0x1p60f : vdivide(1.0f, rate);
        way.time_at_zero.v[i] = (falls ? start - span_end : -start) * way.time_per_voxel.v[i];
        /* Less a quarter, which makes rounding to halves go down. */
        way.nudged_start.v[i] = start + ((falls ? -nudge : level ? 0.5f * nudge : nudge) - 0.25f);
        narrow(&way.inside, &way, i, falls, span_end, -0.5f, layer->size[i] - 0.5f);
        if (!VX_WHOLE)
            narrow(&way.region, &way, i, falls, span_end, layer->region_low[i], layer->region_high[i]);
    }
    return way;
}

/* The half voxel that a ray is entering, plus HALVES_BITS. */
typedef struct {
    vint v[3];
} spot;

INLINE spot find_spot(const walk *way, vfloat t)
{
    spot here;
    FOR_AXES (i)
        here.v[i] = as_vint((way->direction.v[i] * t + way->nudged_start.v[i]) + HALVES);
    return here;
}

INLINE vint cell_along(const vx_brick_shape *shape, spot here, int axis)
{
    return iclamp((here.v[axis] >> 3) - (shape->first_cell[axis] + (HALVES_BITS >> 3)), 0,
                  shape->cell_count[axis] - 1);
}

/* For an idle lane it may be one past the last cell. */
INLINE vuint cell_index(const vx_brick_shape *shape, spot here)
{
    const uint row = shape->cell_row_stride, slice = shape->cell_slice_stride;
    /* A whole volume's cells reach half a voxel past it, so only idle lanes can be outside. */
    if (VX_WHOLE || shape->is_whole) {
        const vuint index = (as_vuint(here.v[0]) >> 3) + (as_vuint(here.v[1]) >> 3) * row +
                            (as_vuint(here.v[2]) >> 3) * slice - (HALVES_BITS >> 3) * (1 + row + slice);
        return index < (uint)shape->cell_plane ? index : (vuint)shape->cell_plane;
    }
    return as_vuint(cell_along(shape, here, 0)) + as_vuint(cell_along(shape, here, 1)) * row +
           as_vuint(cell_along(shape, here, 2)) * slice;
}

/* When the ray leaves the aligned box of half voxels that share all but `bits`, grown by `beyond` of them.
 * `shift` is 1 for boxes that end on voxel faces, else 0. */
INLINE vfloat exit_along(const walk *way, int axis, vint half_voxel, vint bits, vint beyond, int shift)
{
    const vfloat offset = as_vfloat(HALVES_BITS - (beyond + (1 - shift)));
    return plane_time(way, axis, as_vfloat((half_voxel ^ way->mirror[axis]) + shift | bits) - offset);
}

INLINE vfloat exit_time(const walk *way, spot here, vint bits, vint beyond, int shift)
{
    vec3 times;
    FOR_AXES (i)
        times.v[i] = exit_along(way, i, here.v[i], bits, beyond, shift);
    return vmin(vmin(times.v[0], times.v[1]), times.v[2]);
}

/* The next float after a positive t, at least: a step always makes progress. */
INLINE vfloat advance_past(vfloat t, vfloat wanted)
{
    return vmax(wanted, t * (1.0f + 0x1p-22f) + 1e-9f);
}

#define LEAD_ROWS 8.4f

/* How far in memory it is to the rays some eight rows below, at the same depth. They are soon to come, and
 * will sample the same planes, so what a packet prefetches there is used. */
INLINE int lead_of(PASS_SPACE const vx_layer *layer, const walk *way)
{
    const vec3 middle = along(way->origin, way->direction,
                              LANE(way->inside.enter, 0) * 0.6f + LANE(way->inside.exit, 0) * 0.4f);
    const int strides[3] = {1, layer->brick.row_stride, layer->brick.slice_stride};
    uint lead = 0;
    FOR_AXES (i) {
        const float row =
            (LANE(middle.v[i], VX_LANES - PACKET_WIDTH) - LANE(middle.v[i], 0)) / (PACKET_HEIGHT - 1);
        lead += (uint)(int)(fabs(row) < 8.0f ? LEAD_ROWS * row : 0.0f) * strides[i];
    }
    return VX_LANES > 1 ? lead : 0;
}
