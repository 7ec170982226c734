/* Rows of three doubles, which a CPU reads in place and rounds to floats. Elsewhere the host does that, to
 * halve the copy (csrc/points/rows.c). */
#ifndef VX_POINTS_WIDE_ROWS_H
#define VX_POINTS_WIDE_ROWS_H

#include "points/triples.h"

#if VX_WIDE_STEPS || VX_WIDE_POSITIONS
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef WIDE(double) vdouble;

/* Angles lose their whole turns before they lose digits. */
INLINE vfloat within_a_turn(vdouble angle)
{
    const vdouble turns = (angle * (0.5 * M_1_PI) + 0x1.8p52) - 0x1.8p52;
    return to_vfloat(angle - turns * (2 * M_PI));
}

/* The `part`th vector of scalars. With `are_steps`, those in the first two columns are angles. */
INLINE vfloat narrow(vdouble values, int part, bool are_steps)
{
    const vfloat rounded = to_vfloat(values);
    if (!are_steps)
        return rounded;
    const vmask is_angle = (LANE_INDEX + part * VX_LANES) % 3 != 2;
    const vmask large = is_angle & ((rounded > 1e7f) | (rounded < -1e7f));
    const vfloat narrowed = is_angle ? within_a_turn(values) : rounded;
    if (vany(large))
        return large ? atan2(to_vfloat(sin(values)), to_vfloat(cos(values))) : narrowed;
    return narrowed;
}

INLINE triples load_wide_rows(__global const double *array, size_t row, uint left, bool are_steps)
{
    array += 3 * row;
    vdouble parts[3];
    read_ahead(array, sizeof parts);
    if (left >= VX_LANES) {
        for (int part = 0; part < 3; part++)
            parts[part] = load_lanes(array + part * VX_LANES);
    } else {
        double rest[3 * VX_LANES] = {0};
        for (uint i = 0; i < 3 * left; i++)
            rest[i] = array[i];
        for (int part = 0; part < 3; part++)
            parts[part] = load_lanes(rest + part * VX_LANES);
    }
    return (triples){narrow(parts[0], 0, are_steps), narrow(parts[1], 1, are_steps),
                     narrow(parts[2], 2, are_steps)};
}
#endif

#if VX_WIDE_STEPS
typedef double step_scalar;
#define load_steps(array, row, left) load_wide_rows(array, row, left, true)
#else
typedef float step_scalar;
#define load_steps load_rows
#endif

#if VX_WIDE_POSITIONS
typedef double position_scalar;
#define load_positions(array, row, left) load_wide_rows(array, row, left, false)
#else
typedef float position_scalar;
#define load_positions load_rows
#endif

#endif
