/* The vertex pipeline. Each output row has one writer, so shared vertices cannot race. */
#include "points/clip_space.h"
#include "points/triples.h"

#define VERTEX_WORDS (VX_COLUMNS * (VX_WIDE ? 2 : 1))

/* Where each output row finds its vertex and its matrix. */
typedef struct {
    __global const uint *words;             /* The vertices: VX_COLUMNS floats each, or doubles if VX_WIDE. */
    uint first_row;                         /* The one that takes the first picked vertex. */
    __global const uint *picks, *instances; /* Null unless VX_PICKS and VX_INSTANCES. */
    uint pick_words, instance_words;
    uint last_vertex, last_matrix; /* The host checked the indices, but another thread may change them. */
    __global const ulong16 *matrices;
} inputs;

INLINE precise coordinate(inputs in, size_t vertex, uint axis)
{
    const size_t place = vertex * VX_COLUMNS + axis;
    return VX_WIDE ? from_double_bits(((__global const ulong *)in.words)[place])
                   : from_float(as_float(in.words[place]));
}

/* The matrix is four columns. */
INLINE float4 to_clip(inputs in, size_t row, ulong16 matrix)
{
    const size_t place = row - in.first_row;
    const size_t vertex = VX_PICKS ? min(in.picks[place * in.pick_words], in.last_vertex) : place;
    if (VX_INSTANCES)
        matrix = in.matrices[min(in.instances[place * in.instance_words], in.last_matrix)];
    precise4 clip = from_column_bits(matrix.scdef);
    if (VX_COLUMNS == 4)
        clip = add_product((precise4)0, clip, coordinate(in, vertex, 3));
    clip = add_product(clip, from_column_bits(matrix.s0123), coordinate(in, vertex, 0));
    clip = add_product(clip, from_column_bits(matrix.s4567), coordinate(in, vertex, 1));
    clip = add_product(clip, from_column_bits(matrix.s89ab), coordinate(in, vertex, 2));
    return to_float4(clip);
}

INLINE float4 divide(float4 clip)
{
    return (float4)(clip.xyz / (clip.w > 0 ? clip.w : NAN), clip.w);
}

#if VX_LANES == 1
INLINE void transform_run(inputs in, ulong16 matrix, __global float4 *out, uint count)
{
    const uint row = get_global_id(0);
    if (row < count)
        out[row] = divide(to_clip(in, row, matrix));
}

INLINE void transform_repeats(inputs in, uint picked, __global float4 *out, uint count)
{
    const uint repeat = min((uint)get_global_id(0), count - 1) / picked;
    in.first_row = repeat * picked;
    transform_run(in, in.matrices[repeat], out, count);
}

#else
/* Four rows at a time share one wide division and fill a cache line. */
INLINE void transform_span(inputs in, ulong16 matrix, __global float4 *out, size_t row, size_t end)
{
    while (row < end) {
        if (end - row < 4 || (size_t)(out + row) % sizeof(float16) != 0) {
            out[row] = divide(to_clip(in, row, matrix));
            row++;
            continue;
        }
        for (; end - row >= 4; row += 4) {
            if (!VX_PICKS)
                read_ahead(in.words + (row - in.first_row) * VERTEX_WORDS, 4 * VERTEX_WORDS * sizeof(uint));
            const float16 clip = (float16)(to_clip(in, row, matrix), to_clip(in, row + 1, matrix),
                                           to_clip(in, row + 2, matrix), to_clip(in, row + 3, matrix));
            const float16 w = clip.s33337777bbbbffff;
            float16 rows = clip / (w > 0 ? w : (float16)NAN);
            rows.s37bf = clip.s37bf;
#if VX_STREAMS
            __builtin_nontemporal_store(rows, (__global float16 *)(out + row));
#else
            *(__global float16 *)(out + row) = rows;
#endif
        }
    }
}

/* A work-item takes VX_RUN rows. */
INLINE void transform_run(inputs in, ulong16 matrix, __global float4 *out, uint count)
{
    const uint start = get_global_id(0) * VX_RUN;
    transform_span(in, matrix, out, start, min(start + VX_RUN, count));
}

INLINE void transform_repeats(inputs in, uint picked, __global float4 *out, uint count)
{
    const uint start = get_global_id(0) * VX_RUN, end = min(start + VX_RUN, count);
    for (uint repeat = start / picked; repeat * picked < end; repeat++) {
        in.first_row = repeat * picked;
        transform_span(in, in.matrices[repeat], out, max(start, in.first_row),
                       min(end, in.first_row + picked));
    }
}
#endif

/* Vertices in order, and one matrix. */
__kernel void transform_plain(__global const uint *words, ulong16 matrix, __global float4 *out, uint count)
{
    transform_run((inputs){words}, matrix, out, count);
}

/* Without instances, each matrix in turn takes all `picked` vertices. */
__kernel void transform_any(__global const uint *words, uint last_vertex, __global const uint *picks,
                            uint pick_words, uint picked, __global const ulong16 *matrices, uint last_matrix,
                            __global const uint *instances, uint instance_words, __global float4 *out,
                            uint count)
{
    const inputs in = {words,          0,           picks,       instances, pick_words,
                       instance_words, last_vertex, last_matrix, matrices};
    transform_repeats(in, picked, out, count);
}
