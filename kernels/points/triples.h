/* Rows of three floats with no padding, VX_LANES at a time. */
#ifndef VX_POINTS_TRIPLES_H
#define VX_POINTS_TRIPLES_H

#include "lanes.h"

/* Either one vector for each column, or the rows as they lie in memory: x0 y0 z0 x1 ... */
typedef struct {
    vfloat x, y, z;
} triples;

/* clang-format off */
#if VX_LANES == 1
#define to_columns(rows) (rows)
#define to_rows(columns) (columns)
#elif VX_LANES == 8
INLINE triples to_columns(triples r)
{
    return (triples){(float8)(r.x.s036, r.y.s147, r.z.s25),
                     (float8)(r.x.s147, r.y.s25, r.z.s036),
                     (float8)(r.x.s25, r.y.s036, r.z.s147)};
}

INLINE triples to_rows(triples c)
{
    return (triples){((float8)(c.x.s012, c.y.s012, c.z.s01)).s03614725,
                     ((float8)(c.z.s234, c.x.s345, c.y.s34)).s03614725,
                     ((float8)(c.y.s567, c.z.s567, c.x.s67)).s03614725};
}
#else
INLINE triples to_columns(triples r)
{
    return (triples){(float16)(r.x.s0369, r.x.scf, r.y.s258b, r.y.se, r.z.s147a, r.z.sd),
                     (float16)(r.x.s147a, r.x.sd, r.y.s0369, r.y.scf, r.z.s258b, r.z.se),
                     (float16)(r.x.s258b, r.x.se, r.y.s147a, r.y.sd, r.z.s0369, r.z.scf)};
}

INLINE triples to_rows(triples c)
{
    return (triples){((float16)(c.x.s0123, c.x.s45, c.y.s0123, c.y.s4, c.z.s0123, c.z.s4)).s06b17c28d39e4af5,
                     ((float16)(c.y.s5678, c.y.s9a, c.z.s5678, c.z.s9, c.x.s6789, c.x.sa)).s06b17c28d39e4af5,
                     ((float16)(c.z.sabcd, c.z.sef, c.x.sbcde, c.x.sf, c.y.sbcde, c.y.sf)).s06b17c28d39e4af5};
}
#endif
/* clang-format on */

/* Asks for the memory that a later work-item will read, on CPU drivers that compile straight to the host.
 * OpenCL's own prefetch() does nothing there. */
INLINE void read_ahead(__global const void *start, uint bytes)
{
#if VX_LANES > 1 && (defined(__x86_64__) || defined(__aarch64__))
    for (uint line = 0; line < bytes; line += 64)
        __builtin_prefetch((__global const char *)start + 2048 + line);
#endif
}

/* `left` rows remain from `row` on, at least one. Lanes past them read as zero and are not stored. */
INLINE triples load_rows(__global const float *array, size_t row, uint left)
{
    array += 3 * row;
    read_ahead(array, sizeof(triples));
    if (VX_LANES == 1 || left >= VX_LANES)
        return (triples){load_lanes(array), load_lanes(array + VX_LANES), load_lanes(array + 2 * VX_LANES)};
    float rest[3 * VX_LANES] = {0};
    for (uint i = 0; i < 3 * left; i++)
        rest[i] = array[i];
    return (triples){load_lanes(rest), load_lanes(rest + VX_LANES), load_lanes(rest + 2 * VX_LANES)};
}

INLINE void store_rows(triples rows, __global float *array, size_t row, uint left)
{
    array += 3 * row;
    if (VX_LANES == 1 || left >= VX_LANES) {
        store_lanes(rows.x, array);
        store_lanes(rows.y, array + VX_LANES);
        store_lanes(rows.z, array + 2 * VX_LANES);
        return;
    }
    float rest[3 * VX_LANES];
    store_lanes(rows.x, rest);
    store_lanes(rows.y, rest + VX_LANES);
    store_lanes(rows.z, rest + 2 * VX_LANES);
    for (uint i = 0; i < 3 * left; i++)
        array[i] = rest[i];
}

#endif
