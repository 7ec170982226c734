#include "volume/pieces.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A piece's parabola follows the extinction this closely, relatively; and its line the colour, absolutely. */
static const double EXTINCTION_TOLERANCE = 1e-3, COLOR_TOLERANCE = 1.5e-3;
/* Alpha 1 stops a ray within a fiftieth of a voxel. A ramp towards it is cut off where a slab passes e^-10.
 */
static const double OPAQUE_EXTINCTION = 384, STEEPEST_RAMP = 10;
static const double LARGEST_VALUE = 1e34;
enum { DEEPEST_SPLIT = 24, MAX_PIECES = 1 << 20, MAX_LABELS = 1 << 24 };

typedef struct {
    double start, width; /* Stored values. The two unbounded pieces have no width. */
    double extinction[3], color[3], color_change[3];
} piece;

typedef struct {
    const vx_transfer_source *source;
    const vx_value_space *space;
    piece *pieces;
    size_t count, capacity;
    bool out_of_memory;
} builder;

static double to_stored(const vx_value_space *space, double value)
{
    return (float)VX_CLAMP((value - space->offset) / space->scale, -LARGEST_VALUE, LARGEST_VALUE);
}

static double to_extinction(const builder *build, double alpha, bool on_ramp)
{
    if (build->source->flat)
        return alpha;
    const double slabs = build->space->voxel_length / build->source->unit;
    const double extinction = alpha < 1 ? -log1p(-alpha) : INFINITY;
    const double cap = on_ramp ? STEEPEST_RAMP * slabs : fmax(OPAQUE_EXTINCTION, STEEPEST_RAMP * slabs);
    return fmin(fmin(extinction * slabs, cap), 1e4);
}

static void add_piece(builder *build, piece next)
{
    if (build->count == build->capacity) {
        const size_t capacity = VX_MAX(2 * build->capacity, 64);
        piece *grown = capacity <= MAX_PIECES ? realloc(build->pieces, capacity * sizeof *grown) : NULL;
        if (!grown) {
            build->out_of_memory = true;
            return;
        }
        build->pieces = grown;
        build->capacity = capacity;
    }
    build->pieces[build->count++] = next;
}

static void add_unbounded_piece(builder *build, const vx_point *point)
{
    piece flat = {.start = to_stored(build->space, point->value),
                  .extinction = {to_extinction(build, point->alpha, false)}};
    memcpy(flat.color, point->color, sizeof flat.color);
    add_piece(build, flat);
}

static vx_point point_between(const builder *build, const vx_point *a, const vx_point *b, double value)
{
    const double f = build->source->logarithmic ? log(value / a->value) / log(b->value / a->value)
                                                : (value - a->value) / (b->value - a->value);
    vx_point point = {value, a->alpha + f * (b->alpha - a->alpha), {0}};
    for (int i = 0; i < 3; i++)
        point.color[i] = a->color[i] + f * (b->color[i] - a->color[i]);
    return point;
}

static double extinction_at(const piece *part, double f)
{
    return part->extinction[0] + f * (part->extinction[1] + f * part->extinction[2]);
}

static double mean_extinction(const piece *part)
{
    return part->extinction[0] + part->extinction[1] / 2 + part->extinction[2] / 3;
}

/* Fits one piece from a to b, or two halves where one would be off. */
static void add_span(builder *build, const vx_point *a, const vx_point *b, int splits)
{
    piece part = {.start = to_stored(build->space, a->value)};
    part.width = to_stored(build->space, b->value) - part.start;
    if (part.width < FLT_MIN || build->out_of_memory)
        return;

    vx_point at[5] = {*a, *a, *a, *a, *b};
    double extinction[5];
    for (int i = 0; i < 5; i++) {
        if (i % 4 != 0)
            at[i] = point_between(build, a, b, a->value + (b->value - a->value) * i / 4);
        extinction[i] = to_extinction(build, at[i].alpha, a->alpha != b->alpha);
    }
    part.extinction[0] = extinction[0];
    part.extinction[2] = 2 * (extinction[0] - 2 * extinction[2] + extinction[4]);
    part.extinction[1] = extinction[4] - extinction[0] - part.extinction[2];

    bool fits = true;
    const bool nearly_opaque = !build->source->flat && fmin(a->alpha, b->alpha) > 0.99;
    for (int i = 1; i < 4 && !nearly_opaque; i += 2)
        fits = fits &&
               fabs(extinction_at(&part, i / 4.0) - extinction[i]) <= EXTINCTION_TOLERANCE * extinction[2];
    for (int i = 0; i < 3; i++) {
        part.color[i] = a->color[i];
        part.color_change[i] = b->color[i] - a->color[i];
        fits = fits && fabs(part.color[i] + part.color_change[i] / 2 - at[2].color[i]) <= COLOR_TOLERANCE;
    }
    if (fits || splits == DEEPEST_SPLIT) {
        add_piece(build, part);
        return;
    }
    const vx_point middle =
        build->source->logarithmic ? point_between(build, a, b, sqrt(a->value) * sqrt(b->value)) : at[2];
    add_span(build, a, &middle, splits + 1);
    add_span(build, &middle, b, splits + 1);
}

static bool shows(const piece *part)
{
    return mean_extinction(part) > 0;
}

static void find_shown_range(const builder *build, vx_transfer_shape *shape)
{
    shape->shown_low = INFINITY;
    shape->shown_high = -INFINITY;
    for (size_t i = 0; i < build->count; i++) {
        const piece *part = &build->pieces[i];
        if (!shows(part))
            continue;
        /* The foot of a ramp is transparent, and is often the background's own value. */
        const float above = part->start == 0 ? FLT_MIN : nextafterf((float)part->start, INFINITY);
        shape->shown_low = fminf(shape->shown_low, i == 0                    ? -INFINITY
                                                   : part->extinction[0] > 0 ? (float)part->start
                                                                             : above);
        shape->shown_high = i + 1 == build->count ? INFINITY : (float)(part->start + part->width);
    }
}

static vx_table_row make_row(const double color[3], double extinction)
{
    const unsigned red = (unsigned)(VX_CLAMP(color[0], 0, 1) * VX_RED_LEVELS + 0.5);
    const unsigned green = (unsigned)(VX_CLAMP(color[1], 0, 1) * VX_GREEN_LEVELS + 0.5);
    const unsigned blue = (unsigned)(VX_CLAMP(color[2], 0, 1) * VX_BLUE_LEVELS + 0.5);
    return (vx_table_row){(float)VX_MAX(extinction, 0), red | green << 11 | blue << 22};
}

/* Spans the values where anything changes and shows, and that the voxel type can hold. */
static void fill_table(const builder *build, vx_transfer_shape *shape, vx_table_row *rows)
{
    const int type = build->space->type;
    const piece *pieces = build->pieces;
    size_t index = 0;
    while (index + 1 < build->count && !shows(&pieces[index]))
        index++;
    double low = pieces[index].start, high = fmin(pieces[build->count - 1].start, shape->shown_high);
    const bool starts_with_jump = index + 1 < build->count &&
                                  extinction_at(&pieces[index + (index == 0)], 0) != pieces[0].extinction[0];
    if (type == VX_VOXEL_U8 || type == VX_VOXEL_U16) {
        low = fmax(low, 0);
        high = fmin(high, type == VX_VOXEL_U8 ? UINT8_MAX : UINT16_MAX);
    }
    high = fmax(high, low + fmax(fabs(low) * 1e-3, 1e-20));
    low -= starts_with_jump ? (high - low) / VX_TABLE_BINS : 0;
    const double bin = (high - low) / VX_TABLE_BINS;
    shape->table_low = (float)low;
    shape->table_scale = (float)(1 / bin);

    index = 0;
    for (int i = 0; i < VX_TABLE_BINS + 2; i++) {
        const double value = i == 0 ? low : low + (i - 0.5) * bin;
        while (index + 1 < build->count && value >= pieces[index + 1].start)
            index++;
        const piece *part = &pieces[index];
        const double f = part->width > 0 ? (value - part->start) / part->width : 0;
        double color[3];
        for (int k = 0; k < 3; k++)
            color[k] = part->color[k] + f * part->color_change[k];
        rows[VX_TABLE_BINS + 1 - i] = make_row(color, extinction_at(part, f));
    }
}

/* How much an error in extinction shows. Errors along a ray add up at random, over the depth that light
 * reaches, and stop mattering once a voxel is opaque. An error in colour shows `extinction` times as much. */
static double visibility(const builder *build, double extinction)
{
    const double opacity = extinction / (1 + extinction / 2);
    return 1 / (sqrt(opacity + 1 / build->space->depth) * (1 + extinction / 2));
}

static double largest_difference(const double a[3], double a_scale, const double b[3], double b_scale)
{
    double largest = 0;
    for (int i = 0; i < 3; i++)
        largest = fmax(largest, fabs(a[i] * a_scale - b[i] * b_scale));
    return largest;
}

typedef struct {
    double variation, bend, hue, swing, hue_bend;
} totals;

static double inverse_width(const piece *part)
{
    return part->width > 0 ? 1 / part->width : 0;
}

static totals growth_along(const builder *build, const piece *part)
{
    const double mean = mean_extinction(part), weight = visibility(build, mean);
    const double swing = fabs(part->extinction[1] + part->extinction[2]);
    const double hue = largest_difference(part->color_change, 1, part->color_change, 0);
    return (totals){weight * (swing + mean * hue),
                    2 * (fabs(part->extinction[2]) + swing * hue) * inverse_width(part), hue * fmin(mean, 1),
                    swing, 0};
}

static totals growth_between(const builder *build, const piece *before, const piece *after,
                             double table_scale)
{
    const double level = fmax(extinction_at(before, 1), after->extinction[0]),
                 weight = visibility(build, level);
    const double swing = fabs(after->extinction[0] - extinction_at(before, 1));
    double end_color[3];
    for (int i = 0; i < 3; i++)
        end_color[i] = before->color[i] + before->color_change[i];
    const double hue = largest_difference(end_color, 1, after->color, 1), jump = swing + level * hue;
    const double slope_change =
        fabs(after->extinction[1] * inverse_width(after) -
             (before->extinction[1] + 2 * before->extinction[2]) * inverse_width(before));
    const double hue_bend = largest_difference(before->color_change, inverse_width(before),
                                               after->color_change, inverse_width(after));
    return (totals){weight * jump, slope_change + level * hue_bend + (jump > 1e-5 ? jump * table_scale : 0),
                    hue * fmin(level, 1), swing,
                    fmin(level, 1) * (hue_bend + (hue > 1e-5 ? hue * table_scale : 0))};
}

static void add_totals(totals *sum, totals more)
{
    *sum = (totals){sum->variation + more.variation, sum->bend + more.bend, sum->hue + more.hue,
                    sum->swing + more.swing, sum->hue_bend + more.hue_bend};
}

static void fill_records(const builder *build, const vx_transfer_shape *shape, float *data)
{
    double integral = 0, shown = 0;
    totals sum = {0};
    for (size_t i = 0; i < VX_MAX(build->count, VX_FEW_PIECES); i++) {
        double row[VX_FIELDS] = {[VX_START] = INFINITY, [VX_INTEGRAL] = INFINITY};
        if (i < build->count) {
            const piece *part = &build->pieces[i];
            if (i > 0)
                add_totals(&sum, growth_between(build, part - 1, part, shape->table_scale));
            const totals growth = growth_along(build, part);
            const double running[] = {sum.variation, growth.variation, sum.bend,  growth.bend,
                                      sum.hue,       growth.hue,       sum.swing, growth.swing};
            row[VX_START] = part->start;
            row[VX_INVERSE_WIDTH] = inverse_width(part);
            row[VX_INTEGRAL] = integral;
            row[VX_SHOWN_BEFORE] = shown;
            row[VX_HUE_BEND] = fmin(sum.hue_bend, FLT_MAX / 4);
            memcpy(row + VX_EXTINCTION, part->extinction, sizeof part->extinction);
            memcpy(row + VX_COLOR, part->color, sizeof part->color);
            memcpy(row + VX_COLOR_CHANGE, part->color_change, sizeof part->color_change);
            for (size_t k = 0; k < VX_LEN(running); k++)
                row[VX_VARIATION + k] = fmin(running[k], FLT_MAX / 4);
            add_totals(&sum, growth);
            integral += mean_extinction(part) * part->width;
            shown += shows(part);
        }
        for (size_t field = 0; field < VX_FIELDS; field++) {
            if (i < VX_FEW_PIECES)
                data[field * VX_FEW_PIECES + i] = (float)row[field];
            if (i < build->count)
                data[(size_t)shape->records + i * VX_FIELDS + field] = (float)row[field];
        }
    }
}

static void fill_guide(const builder *build, const vx_transfer_shape *shape, vx_guide_row *guide)
{
    const double bin = 1.0 / shape->table_scale, rounding = 0.01 * bin;
    unsigned first = 0, last = 0;
    for (int i = 0; i < VX_GUIDE_ROWS; i++) {
        const double top = i + 1 < VX_GUIDE_ROWS ? shape->table_low + i * VX_GUIDE_BINS * bin : INFINITY;
        while (last + 1 < build->count && build->pieces[last + 1].start <= top + rounding)
            last++;
        const float first_end = first < last ? (float)build->pieces[first + 1].start : INFINITY;
        guide[VX_GUIDE_ROWS - 1 - i] = (vx_guide_row){first, last, first_end, 0};
        while (first < last && build->pieces[first + 1].start <= top - rounding)
            first++;
    }
}

static void set_isovalue(const builder *build, vx_transfer *transfer)
{
    const double stored = to_stored(build->space, build->source->isovalue);
    const piece *part = build->pieces;
    while (part + 1 < build->pieces + build->count && stored >= part[1].start)
        part++;
    for (int i = 0; i < 3; i++)
        transfer->iso_color[i] =
            (float)(part->color[i] + (stored - part->start) * inverse_width(part) * part->color_change[i]);
    transfer->shape.shown_low = transfer->shape.shown_high = (float)stored;
    transfer->is_surface = true;
}

static vx_status compile(const builder *build, vx_transfer *transfer, vx_error *error)
{
    const vx_transfer_source *source = build->source;
    vx_transfer_shape *shape = &transfer->shape;
    shape->piece_count = (int)build->count;
    shape->records = VX_TABLE + 2 * (int)vx_round_up(VX_MAX(source->label_count, VX_TABLE_BINS + 2), 2);
    shape->least_extinction = (float)(1 / build->space->depth);
    shape->first_point = (float)build->pieces[0].start;
    shape->last_point = (float)build->pieces[build->count - 1].start;
    shape->label_count = (int)source->label_count;
    transfer->bytes = ((size_t)shape->records + build->count * VX_FIELDS) * sizeof(float);
    transfer->data = vx_allocate(transfer->bytes, 1, error);
    if (!transfer->data)
        return VX_ERROR_MEMORY;

    vx_table_row *rows = (vx_table_row *)(transfer->data + VX_TABLE);
    find_shown_range(build, shape);
    fill_table(build, shape, rows);
    fill_guide(build, shape, (vx_guide_row *)(transfer->data + VX_GUIDE));
    fill_records(build, shape, transfer->data);
    for (size_t i = 0; i < source->label_count; i++) {
        const float *entry = source->palette[i];
        rows[i] =
            make_row((const double[]){entry[0], entry[1], entry[2]}, to_extinction(build, entry[3], false));
    }
    if (!isnan(source->isovalue))
        set_isovalue(build, transfer);
    transfer->unit = source->unit;
    transfer->gradient_point_count = source->gradient_point_count;
    for (size_t i = 0; i < source->gradient_point_count; i++)
        memcpy(transfer->gradient_points[i], source->gradient_points[i], sizeof transfer->gradient_points[i]);
    transfer->serial = vx_next_serial();
    return VX_OK;
}

static bool is_valid(const vx_transfer_source *source)
{
    bool valid = source->point_count > 0 && source->unit > 0 &&
                 source->gradient_point_count <= VX_MAX_GRADIENT_POINTS && source->label_count <= MAX_LABELS;
    for (size_t i = 0; valid && i < source->point_count; i++) {
        const vx_point *point = &source->points[i];
        valid = isfinite(point->value) && point->alpha >= 0 && point->alpha <= 1 &&
                (i == 0 || point->value >= point[-1].value) && (!source->logarithmic || point->value > 0);
    }
    return valid;
}

vx_status vx_transfer_create(const vx_transfer_source *source, const vx_value_space *space,
                             vx_transfer **result, vx_error *error)
{
    if (!is_valid(source))
        return VX_FAIL(error, VX_ERROR_VALUE, "the transfer function's points are not valid");
    vx_transfer *transfer = vx_allocate(1, sizeof *transfer, error);
    if (!transfer)
        return VX_ERROR_MEMORY;
    vx_mutex_init(&transfer->lock);

    builder build = {.source = source, .space = space};
    add_unbounded_piece(&build, source->points);
    for (size_t i = 1; i < source->point_count; i++)
        add_span(&build, &source->points[i - 1], &source->points[i], 0);
    add_unbounded_piece(&build, &source->points[source->point_count - 1]);
    const vx_status status =
        build.out_of_memory
            ? VX_FAIL(error, VX_ERROR_MEMORY,
                      "no room for the transfer function's pieces: %zu so far, and at most %d", build.count,
                      MAX_PIECES)
            : compile(&build, transfer, error);
    free(build.pieces);
    if (status != VX_OK)
        vx_transfer_destroy(transfer);
    *result = status == VX_OK ? transfer : NULL;
    return status;
}

void vx_transfer_destroy(vx_transfer *transfer)
{
    for (size_t i = 0; i < VX_MAX_DEVICES; i++)
        vx_buffer_release(&transfer->buffers[i]);
    free(transfer->data);
    free(transfer);
}

bool vx_transfer_shows(const vx_transfer *transfer, float lowest, float highest)
{
    const vx_transfer_shape *shape = &transfer->shape;
    if (highest < shape->shown_low || lowest > shape->shown_high)
        return false;
    const float(*records)[VX_FIELDS] = (const float(*)[VX_FIELDS])(transfer->data + shape->records);
    int first = 0, end = 1;
    for (; end < shape->piece_count && records[end][VX_START] <= highest; end++)
        first = records[end][VX_START] <= lowest ? end : first;
    return end == shape->piece_count || records[end][VX_SHOWN_BEFORE] > records[first][VX_SHOWN_BEFORE];
}

vx_status vx_transfer_buffer(vx_transfer *transfer, vx_device *device, const vx_buffer **buffer,
                             vx_error *error)
{
    vx_buffer *own = &transfer->buffers[device->index];
    vx_lock(&transfer->lock);
    const vx_status status =
        own->memory ? VX_OK : vx_buffer_upload(device, transfer->data, transfer->bytes, own, error);
    vx_unlock(&transfer->lock);
    *buffer = own;
    return status;
}
