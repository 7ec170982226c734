/* The vertex pipeline. Each output row has one writer, so shared vertices cannot race. */
#include "points/clip_space.h"

/* A CPU work-item takes VX_RUN adjacent rows; a GPU's takes rows a group apart, so that loads coalesce. */

typedef struct {
    __global const uint *words; /* Floats, or doubles if `wide`. */
    uint columns;
    bool wide;
} vertex_table;

INLINE precise coordinate(vertex_table table, size_t vertex, uint axis)
{
    const size_t place = vertex * table.columns + axis;
    return table.wide ? from_double_bits(((__global const ulong *)table.words)[place])
                      : from_float(as_float(table.words[place]));
}

/* The matrix is four columns. */
INLINE float4 to_clip(vertex_table table, size_t vertex, ulong16 matrix)
{
    precise4 clip = from_column_bits(matrix.scdef);
    if (table.columns == 4)
        clip = add_product((precise4)0, clip, coordinate(table, vertex, 3));
    clip = add_product(clip, from_column_bits(matrix.s0123), coordinate(table, vertex, 0));
    clip = add_product(clip, from_column_bits(matrix.s4567), coordinate(table, vertex, 1));
    clip = add_product(clip, from_column_bits(matrix.s89ab), coordinate(table, vertex, 2));
    return to_float4(clip);
}

INLINE float4 divide(float4 clip)
{
    const float4 divided = clip / (clip.w > 0 ? clip.w : NAN);
    return (float4)(divided.xyz, clip.w);
}

INLINE size_t row_of(uint turn)
{
#if VX_LANES == 1
    return (get_group_id(0) * VX_RUN + turn) * get_local_size(0) + get_local_id(0);
#else
    return get_global_id(0) * VX_RUN + turn;
#endif
}

INLINE void transform_run(vertex_table table, ulong16 matrix, __global float4 *out, uint count)
{
    if (row_of(VX_RUN - 1) >= count) {
        for (uint turn = 0; turn < VX_RUN && row_of(turn) < count; turn++)
            out[row_of(turn)] = divide(to_clip(table, row_of(turn), matrix));
        return;
    }
    /* Four at once: one wide division on a CPU, and more loads in flight on a GPU. */
    for (uint turn = 0; turn < VX_RUN; turn += 4) {
        const float16 clip =
            (float16)(to_clip(table, row_of(turn), matrix), to_clip(table, row_of(turn + 1), matrix),
                      to_clip(table, row_of(turn + 2), matrix), to_clip(table, row_of(turn + 3), matrix));
        const float16 w = clip.s33337777bbbbffff;
        float16 rows = clip / (w > 0 ? w : (float16)NAN);
        rows.s37bf = clip.s37bf;
        out[row_of(turn)] = rows.s0123;
        out[row_of(turn + 1)] = rows.s4567;
        out[row_of(turn + 2)] = rows.s89ab;
        out[row_of(turn + 3)] = rows.scdef;
    }
}

/* Rows of three in order, and one matrix. */
__kernel void transform_floats(__global const uint *words, ulong16 matrix, __global float4 *out, uint count)
{
    transform_run((vertex_table){words, 3, false}, matrix, out, count);
}

__kernel void transform_doubles(__global const uint *words, ulong16 matrix, __global float4 *out, uint count)
{
    transform_run((vertex_table){words, 3, true}, matrix, out, count);
}

/* `picks` and `instances` may be null. Without instances, each matrix in turn takes all `picked` vertices.
 * Indices were checked on the host; the limits here keep memory safe should they change meanwhile. */
__kernel void transform_any(__global const uint *words, uint columns, uint wide, uint last_vertex,
                            __global const uint *picks, uint pick_words, uint picked,
                            __global const ulong *matrices, uint last_matrix, __global const uint *instances,
                            uint instance_words, __global float4 *out, uint count)
{
    const vertex_table table = {words, columns, wide};
    for (uint turn = 0; turn < VX_RUN && row_of(turn) < count; turn++) {
        const uint row = row_of(turn);
        const uint repeat = count > picked ? row / picked : 0, place = row - repeat * picked;
        const uint vertex = picks ? min(picks[place * pick_words], last_vertex) : place;
        const uint model = instances ? min(instances[place * instance_words], last_matrix) : repeat;
        out[row] = divide(to_clip(table, vertex, vload16(model, matrices)));
    }
}
