/* Steps are rows (phi, theta, r). Each work-item takes VX_LANES rows. */
#include "points/sines.h"
#include "points/wide_rows.h"

/* `from` may be `to`, or null for the origin. Both start at row `first`, and `steps` at row 0. */
__kernel void move_spherical(__global const step_scalar *steps, __global const position_scalar *from,
                             __global float *to, uint first, uint count)
{
    const uint row = get_global_id(0) * VX_LANES;
    if (row >= count)
        return;
    const triples step = to_columns(load_steps(steps, row, count - row));
    const triples start = from ? load_positions(from, (size_t)first + row, count - row) : (triples){0, 0, 0};

    const sines phi = sines_of(step.x), theta = sines_of(step.y);
    const vfloat across = step.z * theta.sine;
    const triples columns = {across * phi.cosine, across * phi.sine, step.z * theta.cosine};
    const triples offset = to_rows(columns);
    const triples end = {start.x + offset.x, start.y + offset.y, start.z + offset.z};
    store_rows(end, to, (size_t)first + row, count - row);
}

__kernel void to_spherical(__global const position_scalar *vectors, __global float *steps, uint count)
{
    const uint row = get_global_id(0) * VX_LANES;
    if (row >= count)
        return;
    const triples v = to_columns(load_positions(vectors, row, count - row));
    const vfloat across = hypot(v.x, v.y);
    /* Adding 0 turns -0 into 0, so that the poles and the origin get an angle of 0, not pi. */
    const triples step = {atan2(v.y + 0.0f, v.x + 0.0f), atan2(across, v.z + 0.0f), hypot(across, v.z)};
    store_rows(to_rows(step), steps, row, count - row);
}
