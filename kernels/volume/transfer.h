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
    fetch_records(function->data + VX_TABLE, row, sizeof(vx_table_row), 2, packed);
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

/* Gives the fields of a piece from `first` up to `end`, both multiples of 4, in their places in `fields`. */
INLINE void load_fields(const transfer *function, bool few, vint piece, int first, int end, vfloat *fields)
{
    FOR_EACH (i, VX_FIELDS) {
        if (i < first || i >= end)
            continue;
        if (few)
            fields[i] = look_up_short(function->data + i * VX_FEW_PIECES, piece);
        else if (i % 4 == 0)
            gather_float4(function->data + function->shape.records + i, as_vuint(piece) * (VX_FIELDS / 4),
                          fields + i);
    }
}

/* Of the pieces from `low` to `high`, the last whose `field`, which rises, is at most `key`; or else `low`.
 */
OUTLINE vint search_records(__global const float *field, vfloat key, vint low, vint high)
{
    while (vany(low < high)) {
        const vint middle = (low + high + 1) >> 1;
        const vmask is_past = key >= gather_float(field, as_vuint(middle) * VX_FIELDS);
        low = is_past ? middle : low, high = is_past ? high : imax(middle - 1, low);
    }
    return low;
}

/* The same among all of a few pieces. */
INLINE vint search_column(const transfer *function, int field, vfloat key)
{
    vint piece = 0;
#pragma unroll
    for (int step = SHORT_TABLE / 2; step > 0; step /= 2)
        piece =
            key >= look_up_short(function->data + field * VX_FEW_PIECES, piece + step) ? piece + step : piece;
    return piece;
}

OUTLINE vint search_by_guide(__global const float *data, int records, vint row, vfloat value)
{
    vint words[4];
    gather_words(data + VX_GUIDE, as_vuint(row + (VX_GUIDE_BINS - 1)) / VX_GUIDE_BINS, sizeof(vx_guide_row),
                 4, words);
    const vint first = words[0], last = words[1];
    const vmask is_past = value >= as_vfloat(words[2]);
    return search_records(data + records + VX_START, value, is_past ? imin(first + 1, last) : first,
                          is_past ? last : first);
}

/* A value's place in its piece, and the first SHAPE_FIELDS of the piece's record. */
typedef struct {
    vint piece;
    vfloat f;
    vfloat fields[VX_FIELDS];
} place;

#define SHAPE_FIELDS 8

INLINE void enter_piece(const transfer *function, bool few, vint piece, vfloat value, place *at)
{
    at->piece = piece;
    load_fields(function, few, piece, 0, SHAPE_FIELDS, at->fields);
    at->f = vclamp((value - at->fields[VX_START]) * at->fields[VX_INVERSE_WIDTH], 0.0f, 1.0f);
}

INLINE void find_place(const transfer *function, bool few, vfloat value, place *at)
{
    const vint piece =
        few ? search_column(function, VX_START, value)
            : search_by_guide(function->data, function->shape.records, row_of_value(function, value), value);
    enter_piece(function, few, piece, value, at);
}

/* Along the piece, between fractions a and b. */
INLINE vfloat mean_extinction(const place *at, vfloat a, vfloat b)
{
    return at->fields[VX_EXTINCTION] + at->fields[VX_EXTINCTION + 1] * 0.5f * (a + b) +
           at->fields[VX_EXTINCTION + 2] * (1.0f / 3) * (a * a + b * (a + b));
}

/* From the start of the piece up to a value that lies in it. */
INLINE vfloat integral_into(const place *at, vfloat value)
{
    const vfloat *terms = at->fields + VX_EXTINCTION;
    return (value - at->fields[VX_START]) *
           (terms[0] + at->f * (0.5f * terms[1] + at->f * (1.0f / 3) * terms[2]));
}

INLINE vfloat extinction_at(const place *at)
{
    return at->fields[VX_EXTINCTION] +
           at->f * (at->fields[VX_EXTINCTION + 1] + at->f * at->fields[VX_EXTINCTION + 2]);
}

INLINE vec3 color_at(const transfer *function, bool few, place *at, vfloat f)
{
    load_fields(function, few, at->piece, SHAPE_FIELDS, VX_VARIATION, at->fields);
    vec3 color;
    FOR_AXES (i)
        color.v[i] = at->fields[VX_COLOR + i] + f * at->fields[VX_COLOR_CHANGE + i];
    return color;
}

INLINE material classify_exactly(const transfer *function, bool few, vfloat value)
{
    place at;
    find_place(function, few, value, &at);
    return (material){color_at(function, few, &at, at.f), vmax(extinction_at(&at), 0.0f)};
}

/* A step along which the value changes linearly, pre-integrated. */
typedef struct {
    vfloat low, high, extinction;
    vint first_piece, last_piece;
    vfloat integral_below; /* Up to `low`. */
} segment;

INLINE segment integrate_segment(const transfer *function, bool few, vfloat front, vfloat back)
{
    const vfloat low = vmin(front, back), high = vmax(front, back);
    place a, b;
    find_place(function, few, low, &a);
    find_place(function, few, high, &b);
    const vfloat into_a = integral_into(&a, low), into_b = integral_into(&b, high);
    const vfloat before_b = b.fields[VX_INTEGRAL];
    const vfloat integral = before_b - a.fields[VX_INTEGRAL] - into_a + into_b;
    /* Within one piece, or where the difference has lost its digits, the last piece alone gives the mean. */
    const vmask spans_pieces = (a.piece != b.piece) & (integral >= 0x1p-16f * before_b);
    const vfloat alone = mean_extinction(&b, a.piece == b.piece ? a.f : b.f, b.f);
    const vfloat mean = spans_pieces ? vdivide(integral, high - low) : alone;
    return (segment){low, high, vmax(mean, 0.0f), a.piece, b.piece, a.fields[VX_INTEGRAL] + into_a};
}

/* The colour where `share` of the segment's optical depth lies below, in value. `rise` is that place, from 0
 * at the low end to 1 at the high end. */
INLINE vec3 color_in_segment(const transfer *function, bool few, const segment *step, vfloat share,
                             vfloat *rise)
{
    const vfloat width = step->high - step->low, wanted = share * step->extinction * width;
    const vfloat target = step->integral_below + wanted;
    const vint piece =
        few ? iclamp(search_column(function, VX_INTEGRAL, target), step->first_piece, step->last_piece)
            : search_records(function->data + function->shape.records + VX_INTEGRAL, target,
                             step->first_piece, step->last_piece);
    place from;
    enter_piece(function, few, piece, step->low, &from);

    /* Solves for the rest of the integral, with extinction taken as linear from where the piece is entered.
     */
    const vmask in_first = piece == step->first_piece;
    const vfloat rest = in_first ? wanted : vmax(target - from.fields[VX_INTEGRAL], 0.0f);
    const vfloat level = extinction_at(&from);
    const vfloat slope = (from.fields[VX_EXTINCTION + 1] + 2.0f * from.f * from.fields[VX_EXTINCTION + 2]) *
                         from.fields[VX_INVERSE_WIDTH];
    const vfloat further =
        vdivide(2.0f * rest, vmax(level + vsqrt(vmax(level * level + 2.0f * slope * rest, 0.0f)), 1e-30f));
    const vfloat offset = (in_first ? (vfloat)0.0f : from.fields[VX_START] - step->low) + further;
    *rise = width > 0.0f ? vclamp(vdivide(offset, width), 0.0f, 1.0f) : share;
    return color_at(function, few, &from,
                    vmin(from.f + vmin(further, width) * from.fields[VX_INVERSE_WIDTH], 1.0f));
}
