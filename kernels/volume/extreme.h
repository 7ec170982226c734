/* The exact maximum along each ray; the minimum is the maximum of the negated field.
 *
 * A few samples give a first guess, against which most blocks and cells lose unread. Each ray notes the runs
 * of cells that may still win, and all rays then walk their runs together, voxel by voxel. */
#include "volume/profile.h"

#define SIGN (VX_MODE == VX_MODE_MIN ? -1.0f : 1.0f)
#define TOP (VX_MODE == VX_MODE_MIN ? LOWEST : HIGHEST)

#define SCOUTING_STRIDE 8.0f           /* Voxels. */
#define LONGEST_RUN 8.0f               /* Voxels. A longer one would miss what its first part rules out. */
#define SCOUTS (VX_LANES == 1 ? 4 : 1) /* A GPU waits for this many loads at once. */
#define RUNS 4

typedef struct {
    PASS_SPACE const vx_layer *layer;
    brick voxels;
    __global const uchar *statistics;
    const walk *way;
    vfloat t, exit; /* What is yet to be searched. */
    vfloat best;
    float enough;        /* Above this, the picture is the same. */
    interval runs[RUNS]; /* The latest first. One that is unused ends at 0. */
} search;

INLINE vfloat ceiling_of(const search *quest, vuint index, int plane)
{
    const int type = quest->layer->brick.type;
    const vfloat top = SIGN * gather_statistic(quest->statistics, type, index + TOP * plane);
    if (!IS_CUBIC)
        return top;
    const vfloat bottom = SIGN * gather_statistic(quest->statistics, type, index + (1 - TOP) * plane);
    return top >= bottom ? top + VX_CUBIC_OVERSHOOT * (top - bottom) : top;
}

INLINE vfloat block_ceiling(const search *quest, const vx_brick_shape *shape, spot here)
{
    vint block[3];
    FOR_AXES (i)
        block[i] = cell_along(shape, here, i) >> VX_BLOCK_SHIFT;
    const vint index = 3 * shape->cell_plane + block[0] + block[1] * shape->block_row_stride +
                       block[2] * shape->block_slice_stride;
    return ceiling_of(quest, as_vuint(index), shape->block_plane);
}

#define IS_OPEN(quest, t) (((t) < (quest)->exit) & ((quest)->best <= (quest)->enough))

/* Samples where the cells along the ray reach highest. */
INLINE void scout(search *quest)
{
    const walk *way = quest->way;
    const vx_brick_shape *shape = &quest->voxels.shape;
    const vfloat voxel = vdivide(1.0f, way->speed), stride = SCOUTING_STRIDE * voxel;
    vfloat highest = -INFINITY, place = quest->t;
    for (vfloat t = quest->t + 0.5f * vmin(stride, quest->exit - quest->t); vany(t < quest->exit);
         t = advance_past(t, t + SCOUTS * stride)) {
        FOR_EACH (i, SCOUTS) {
            const vfloat at = t + i * stride;
            const vfloat ceiling =
                ceiling_of(quest, cell_index(shape, find_spot(way, at)), shape->cell_plane);
            const vmask is_higher = (at < quest->exit) & (ceiling > highest);
            highest = is_higher ? ceiling : highest, place = is_higher ? at : place;
        }
    }
    const vmask may_win = highest > quest->best;
#pragma unroll 1
    for (int i = -1; i <= 1 && vany(may_win); i++) {
        const vfloat t = vclamp(place + 1.5f * i * voxel, quest->t, quest->exit);
        const vfloat value = SIGN * sample_value(&quest->voxels, quest->layer->interpolation,
                                                 along(way->origin, way->direction, t));
        quest->best = may_win & (value > quest->best) ? value : quest->best;
    }
}

#define HAS_ROOM(quest) ((quest)->runs[RUNS - 1].exit == 0.0f)

/* A ray with no room for another run lengthens its latest. */
INLINE void note_cell(search *quest, vmask may_win, interval cell)
{
    interval *runs = quest->runs;
    const vmask is_apart = (runs[0].exit < cell.enter) | (runs[0].exit == 0.0f);
    const vmask is_long = (cell.enter - runs[0].enter) * quest->way->speed > LONGEST_RUN;
    const vmask begins = may_win & HAS_ROOM(quest) & (is_apart | is_long);
    FOR_EACH (k, RUNS - 1) {
        const int i = RUNS - 1 - k;
        runs[i].enter = begins ? runs[i - 1].enter : runs[i].enter;
        runs[i].exit = begins ? runs[i - 1].exit : runs[i].exit;
    }
    runs[0].enter = begins ? cell.enter : runs[0].enter;
    runs[0].exit = may_win ? cell.exit : runs[0].exit;
}

/* Goes on, block by block, until each ray is through or has no room for another run. */
INLINE void find_runs(search *quest)
{
    const vx_brick_shape *shape = &quest->voxels.shape;
    const walk *way = quest->way;
    FOR_EACH (i, RUNS)
        quest->runs[i] = (interval){0.0f, 0.0f};
    for (vmask open; open = settled(IS_OPEN(quest, quest->t) & HAS_ROOM(quest)), vany(open);) {
        spot here = find_spot(way, quest->t);
        const vfloat block_end =
            advance_past(quest->t, vmin(exit_time(way, here, BLOCK_BITS, 0, 0), quest->exit));
        const vmask may_win = settled(open & (block_ceiling(quest, shape, here) > quest->best));
        vfloat t = quest->t;
        quest->t = open ? block_end : t;
        if (!vany(may_win))
            continue;
        for (vmask within = may_win; vany(within); here = find_spot(way, t)) {
            const vfloat end = advance_past(t, vmin(exit_time(way, here, CELL_BITS, 0, 0), quest->exit));
            const vfloat ceiling = ceiling_of(quest, cell_index(shape, here), shape->cell_plane);
            note_cell(quest, within & (ceiling > quest->best), (interval){t, end});
            t = vmin(end, quest->exit);
            within &= end < block_end;
        }
    }
}

/* Takes the next leg off the latest run. Lanes without one get a leg of no length. */
INLINE void take_leg(search *quest, leg *step)
{
    interval *runs = quest->runs;
    const vfloat t = runs[0].enter;
    const vfloat end = end_of_leg(quest->way, find_spot(quest->way, t), t, runs[0].exit, ALL_LANES, 0);
    const vmask ends = end >= runs[0].exit;
    step->t = t, step->end = runs[0].exit > 0.0f ? end : t;
    runs[0].enter = end;
    FOR_EACH (i, RUNS) {
        const interval next = i + 1 < RUNS ? runs[(i + 1) % RUNS] : (interval){0.0f, 0.0f};
        runs[i].enter = ends ? next.enter : runs[i].enter;
        runs[i].exit = ends ? next.exit : runs[i].exit;
    }
}

/* A cubic stays under its Bezier points, which spares most searches for a crest. */
INLINE vfloat raise_to_peak(vfloat best, profile shape)
{
    best = vmax(shape.c[0], vmax(evaluate(shape, 1.0f), best));
    const vfloat bulge = shape.c[0] + (1.0f / 3) * vmax(shape.c[1], 2.0f * shape.c[1] + shape.c[2]);
    if (vany(bulge > best))
        best = vmax(evaluate(shape, find_crest(shape)), best);
    return best;
}

INLINE void walk_runs(search *quest)
{
    while (vany(quest->runs[0].exit > 0.0f)) {
        leg steps[LEGS];
        int count = 0;
        do
            take_leg(quest, &steps[count++]);
        while (count < LEGS && vany(quest->runs[0].exit > 0.0f));
        load_legs(&quest->voxels, quest->way, steps, count);
        FOR_LEGS (i, count) {
            const vfloat ceiling = vmax(ceiling_of_leg(&quest->voxels, &steps[i], SIGN), quest->best);
            if (!vany((steps[i].t < steps[i].end) & (ceiling > quest->best)))
                continue;
            vfloat end;
            do {
                const vmask live = steps[i].t < steps[i].end;
                profile shape = profile_of(quest->layer, &quest->voxels, quest->way, &steps[i], live, &end);
                FOR_EACH (k, 4)
                    shape.c[k] *= SIGN;
                shape.c[0] = live ? shape.c[0] : (vfloat)-INFINITY;
                /* Beside a hole the profile is only a fit, and may overshoot. */
                quest->best = vmin(raise_to_peak(quest->best, shape), ceiling);
            } while (shorten_leg(&quest->voxels, &steps[i], end));
        }
    }
}

/* For a picture, values that are transparent count as none, and the search ends once the colour is settled.
 */
INLINE void seek_extreme(PASS_SPACE const vx_layer *layer, layer_buffers buffers, const walk *way,
                         course plan, progress *state)
{
    PASS_SPACE const vx_transfer_shape *shown = &layer->transfer;
    const bool is_windowed = buffers.transfer && shown->label_count == 0;
    const float edge = !is_windowed ? -INFINITY : SIGN > 0 ? shown->shown_low : -shown->shown_high;
    const float least = edge == 0.0f ? -FLT_MIN : nextafter(edge, -INFINITY); /* Denormals may count as 0. */
    search quest = {layer,
                    {buffers.voxels, layer->brick, lead_of(layer, way)},
                    buffers.cells,
                    way,
                    plan.ready ? plan.here.enter : (vfloat)0.0f,
                    plan.ready ? plan.here.exit : (vfloat)0.0f,
                    state->color.v[1] > 0.0f ? SIGN * state->color.v[0] : (vfloat)least,
                    is_windowed ? (SIGN > 0 ? shown->last_point : -shown->first_point) : INFINITY};
    if (!IS_CUBIC)
        scout(&quest);
    while (vany(IS_OPEN(&quest, quest.t))) {
        find_runs(&quest);
        walk_runs(&quest);
    }
    state->color.v[0] = SIGN * quest.best;
    state->color.v[1] = quest.best > least ? (vfloat)1.0f : (vfloat)0.0f;
}
