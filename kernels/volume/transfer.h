/* Classifies values: by the uniform table, or exactly by the pieces. See shared.h for the layout. */
#include "volume/gather.h"
#include "volume/shared.h"

typedef struct {
    __global const float *data;
    vx_transfer_shape shape;
} transfer;

typedef struct {
    vec3 color;
    vfloat extinction; /* Per voxel length. */
} material;

INLINE void fetch_material(const transfer *function, const SPILLED lane_indices *row, raw_row *packed)
{
    fetch_records(function->data + VX_COLUMNS * function->shape.column_stride, row, sizeof(vx_table_row), 2,
                  packed);
}

INLINE material unpack_material(const raw_row *packed)
{
    vint words[2];
    unpack_words(packed, 2, words);
    const vint red = words[1] & 0x7FF, green = words[1] & 0x3FF800, blue = as_vint(as_vuint(words[1]) >> 22);
    return (material){
        {{to_vfloat(red) * (1.0f / VX_RED_LEVELS), to_vfloat(green) * (0x1p-11f / VX_GREEN_LEVELS),
          to_vfloat(blue) * (1.0f / VX_BLUE_LEVELS)}},
        as_vfloat(words[0])};
}

/* Counting down makes the lowest point's own value, often the background, land outside the bins. */
INLINE vint row_of_value(const transfer *function, vfloat value)
{
    const vfloat row =
        (function->shape.table_low - value) * function->shape.table_scale + (VX_TABLE_BINS + 1);
    return to_vint(vclamp(row, 0.0f, VX_TABLE_BINS + 1.0f));
}

INLINE vint row_of_label(const transfer *function, vfloat label)
{
    return to_vint(vclamp(label, 0.0f, function->shape.label_count - 1.0f));
}

INLINE material classify_label(const transfer *function, vfloat label)
{
    raw_row packed;
    SPILL(row, as_vuint(row_of_label(function, label)));
    fetch_material(function, &row, &packed);
    return unpack_material(&packed);
}

/* Callers pass `few` as a constant, once for each answer of this, so that the choice is made only once. */
#define HAS_FEW_PIECES(function) (SHORT_TABLE > 0 && (function)->shape.piece_count <= SHORT_TABLE)

INLINE vfloat look_up(const transfer *function, bool few, int column, vint piece)
{
    if (few)
        return look_up_short(function->data + column * VX_MIN_PIECES, piece);
    return gather_float_by_call(function->data + column * function->shape.column_stride, as_vuint(piece));
}

/* The last piece whose entry in this rising column is at most `key`, or else the first. */
INLINE vint find_piece(const transfer *function, bool few, int column, vfloat key)
{
    vint piece = 0;
    if (few) {
#pragma unroll
        for (int step = SHORT_TABLE / 2; step > 0; step /= 2)
            if (VX_LANES > 1 || step < function->shape.piece_count)
                piece = key >= look_up(function, few, column, piece + step) ? piece + step : piece;
    } else {
        for (int step = function->shape.piece_count / 2; step > 0; step /= 2)
            piece = key >= look_up(function, few, column, piece + step) ? piece + step : piece;
    }
    return piece;
}

/* A value's place in its piece. */
typedef struct {
    vint piece;
    vfloat start, inverse_width, f;
    vfloat extinction[3];
} place;

INLINE place place_in(const transfer *function, bool few, vint piece, vfloat value)
{
    place at = {.piece = piece,
                .start = look_up(function, few, VX_START, piece),
                .inverse_width = look_up(function, few, VX_INVERSE_WIDTH, piece)};
    at.f = vclamp((value - at.start) * at.inverse_width, 0.0f, 1.0f);
    FOR_AXES (i)
        at.extinction[i] = look_up(function, few, VX_EXTINCTION + i, piece);
    return at;
}

INLINE place find_place(const transfer *function, bool few, vfloat value)
{
    return place_in(function, few, find_piece(function, few, VX_START, value), value);
}

/* Along the piece, between fractions a and b. */
INLINE vfloat mean_extinction(const place *at, vfloat a, vfloat b)
{
    return at->extinction[0] + at->extinction[1] * 0.5f * (a + b) +
           at->extinction[2] * (1.0f / 3) * (a * a + b * (a + b));
}

INLINE vfloat extinction_at(const place *at)
{
    return at->extinction[0] + at->f * (at->extinction[1] + at->f * at->extinction[2]);
}

INLINE vec3 color_at(const transfer *function, bool few, vint piece, vfloat f)
{
    vec3 color;
    FOR_AXES (i)
        color.v[i] = look_up(function, few, VX_COLOR + i, piece) +
                     f * look_up(function, few, VX_COLOR_CHANGE + i, piece);
    return color;
}

INLINE material classify_exactly(const transfer *function, vfloat value)
{
    const place at = find_place(function, false, value);
    return (material){color_at(function, false, at.piece, at.f), vmax(extinction_at(&at), 0.0f)};
}

/* A step along which the value changes linearly, pre-integrated. */
typedef struct {
    vfloat low, high, extinction;
    vint first_piece, last_piece;
    vfloat integral_into_first; /* From the start of the first piece up to `low`. */
} segment;

INLINE segment integrate_segment(const transfer *function, bool few, vfloat front, vfloat back)
{
    const vfloat low = vmin(front, back), high = vmax(front, back);
    const place a = find_place(function, few, low), b = find_place(function, few, high);
    const vfloat into_a = (low - a.start) * mean_extinction(&a, 0.0f, a.f);
    const vfloat into_b = (high - b.start) * mean_extinction(&b, 0.0f, b.f);
    const vfloat before_b = look_up(function, few, VX_INTEGRAL, b.piece);
    const vfloat integral = before_b - look_up(function, few, VX_INTEGRAL, a.piece) - into_a + into_b;
    /* Within one piece, or where the difference has lost its digits, the last piece alone gives the mean. */
    const vmask spans_pieces = (a.piece != b.piece) & (integral >= 0x1p-16f * before_b);
    const vfloat alone = mean_extinction(&b, a.piece == b.piece ? a.f : b.f, b.f);
    const vfloat mean = spans_pieces ? vdivide(integral, high - low) : alone;
    return (segment){low, high, vmax(mean, 0.0f), a.piece, b.piece, into_a};
}

/* The colour where `share` of the segment's optical depth lies below, in value. `rise` is that place, from 0
 * at the low end to 1 at the high end. */
INLINE vec3 color_in_segment(const transfer *function, bool few, const segment *step, vfloat share,
                             vfloat *rise)
{
    const vfloat width = step->high - step->low, wanted = share * step->extinction * width;
    const vfloat target =
        look_up(function, few, VX_INTEGRAL, step->first_piece) + step->integral_into_first + wanted;
    const vint piece =
        iclamp(find_piece(function, few, VX_INTEGRAL, target), step->first_piece, step->last_piece);
    const place from = place_in(function, few, piece, step->low);

    /* Solves for the rest of the integral, with extinction taken as linear from where the piece is entered.
     */
    const vmask in_first = piece == step->first_piece;
    const vfloat rest = in_first ? wanted : vmax(target - look_up(function, few, VX_INTEGRAL, piece), 0.0f);
    const vfloat level = extinction_at(&from);
    const vfloat slope = (from.extinction[1] + 2.0f * from.f * from.extinction[2]) * from.inverse_width;
    const vfloat further =
        vdivide(2.0f * rest, vmax(level + vsqrt(vmax(level * level + 2.0f * slope * rest, 0.0f)), 1e-30f));
    const vfloat offset = (in_first ? (vfloat)0.0f : from.start - step->low) + further;
    *rise = width > 0.0f ? vclamp(vdivide(offset, width), 0.0f, 1.0f) : share;
    return color_at(function, few, piece, vmin(from.f + vmin(further, width) * from.inverse_width, 1.0f));
}
