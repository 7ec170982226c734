/* Chooses a ray's next step from the layers' step maps. */
#include "volume/crew.h"

#define COUNTS_STEPS(pass) (!VX_FREE_STEPS && (pass)->max_steps < INT_MAX)
#define IS_ACTIVE(code) ((code) >= VX_CELL_ACTIVE)
#define USES_PIECES(code) ((code) >= VX_CELL_EXACT)
#define HAS_TWO_ENDS(code) (((code) & (VX_CELL_EXACT | VX_CELL_CUBES)) == VX_CELL_EXACT)

/* Cubes end on the half voxels between centres. Where there are only cubes, steps need not end at the
 * centres. */
INLINE vfloat end_of_stretch(const walk *way, spot here, vint code, vint beyond)
{
    if (VX_INTERPOLATIONS == 1 << VX_NEAREST) {
        const vfloat end = exit_time(way, here, CELL_BITS, beyond, 0);
        return code >= VX_CELL_CUBES ? vmin(exit_time(way, here, VOXEL_BITS, 0, 1), end) : end;
    }
    const uint bits_by_kind = CELL_BITS | BLOCK_BITS << 5 | CELL_BITS << 10 | CELL_BITS << 20 |
                              VOXEL_BITS << 25 | HALF_VOXEL_BITS << 30;
    return exit_time(way, here, as_vint((vuint)bits_by_kind >> as_vuint((code >> 5) * 5)) & 31, beyond, 0);
}

/* The borders of a layer's bricks reach out beyond it and end other layers' steps. So must any plane that
 * could be one. */
INLINE vfloat next_block_plane(PASS_SPACE const vx_layer *layer, const walk *way, spot here, vfloat t)
{
    vfloat next = VX_FAR;
    FOR_AXES (i) {
        const vint within = iclamp(here.v[i], HALVES_BITS, HALVES_BITS + span_of(layer, i) - 1);
        const vfloat time = exit_along(way, i, within, BLOCK_BITS, 0, 0);
        next = time > t ? vmin(time, next) : next;
    }
    return next;
}

/* Steps for each voxel of length. */
INLINE vfloat rate_of(PASS_SPACE const vx_layer *layer, vint code, vfloat care)
{
    const vfloat own = VX_RATE_OF(code, as_vfloat) * care;
    const vfloat chosen = VX_FREE_STEPS ? own : own * layer->follows_map + layer->fixed_rate;
    return VX_DEPTH ? vmax(chosen, 2.0f) : chosen;
}

/* One step of a packet, from `t` to its state's t. */
typedef struct {
    spot here;
    lane_indices cell;
    vint codes[VX_SLOTS]; /* Each layer's cell; 0 in lanes that are not live or are outside the layer. */
    vint highest;         /* Of several layers' codes. */
    vfloat end;           /* Of the stretch that is divided evenly. */
    vfloat reach;         /* Of the empty space, where layers on several grids are all inactive. */
    vfloat rate;          /* Steps for each unit of t. */
    vfloat t;
} stride;

/* How much of their rate cells keep. */
INLINE vfloat care_of(PASS_SPACE const vx_pass *pass, vfloat transmittance)
{
    return vsqrt(vsaturate(transmittance * pass->care));
}

/* For layers whose bricks coincide, one layer included: they share a cell, and the most demanding decides. */
INLINE void survey_one_grid(PASS_SPACE const scene *world, const runner *packet, stride *step)
{
    const vfloat care = care_of(&world->pass, packet->state.transmittance);
    vint highest = 0, lowest = 0xFF;
    vfloat rate = 0.0f;
    FOR_LAYERS (world, i) {
        const vint code = step->codes[i];
        const vfloat own_rate = rate_of(&world->layers[i], code, care);
        rate = VX_SLOTS == 1 ? own_rate : IS_ACTIVE(code) ? vmax(own_rate, rate) : rate;
        highest = VX_SLOTS == 1 ? code : imax(code, highest),
        lowest = VX_SLOTS == 1 ? code : imin(code, lowest);
    }
    const vmask active = IS_ACTIVE(highest);
    if (VX_SLOTS > 1) /* A step may run through a block only if it is calm in every layer. */
        step->highest = highest = active & !IS_ACTIVE(lowest) ? imax(highest, VX_CELL_GENTLE) : highest;
    const vfloat end =
        end_of_stretch(packet->walks, step->here, highest, active ? (vint)0 : (lowest - 1) << 3);
    step->end = vmin(end, packet->exit);
    step->rate = rate * packet->walks->speed;
}

INLINE void survey_layer(PASS_SPACE const scene *world, int index, const runner *packet, stride *step)
{
    PASS_SPACE const vx_layer *layer = &world->layers[index];
    const walk *way = WALK_OF(packet->walks, index);
    const vfloat t = packet->state.t;
    const vmask before = t < way->inside.enter,
                past = (t >= way->inside.exit) | (way->inside.enter >= way->inside.exit);
    const vint code = step->codes[index] = before | past ? (vint)0 : step->codes[index];
    const vfloat rate = rate_of(layer, code, care_of(&world->pass, packet->state.transmittance)) * way->speed;
    const vfloat border = past ? (vfloat)VX_FAR : before ? way->inside.enter : way->inside.exit;
    /* An empty layer ends others' stretches at its own cell: a longer reach would depend on its bricks. */
    vfloat end = end_of_stretch(way, step->here, code, 0);
    const vfloat reach =
        exit_time(way, step->here, CELL_BITS, IS_ACTIVE(code) ? (vint)0 : (code - 1) << 3, 0);
    if (vany((before | past) & packet->live))
        end = before | past ? next_block_plane(layer, way, step->here, t) : end;
    if (index == 0)
        step->end = step->reach = packet->exit, step->rate = 0.0f, step->highest = 0;
    step->end = vmin(vmin(end, border), step->end);
    step->reach = vmin(before | past ? border : vmin(reach, border), step->reach);
    step->rate = IS_ACTIVE(code) ? vmax(rate, step->rate) : step->rate;
    step->highest = imax(code, step->highest);
}

/* Moves a packet on, and tells whether through matter. Dividing what is left of the stretch afresh at every t
 * gives the same even steps. A ray that lacks a value at t first takes a stride of no length to sample it. */
INLINE bool take_stride(PASS_SPACE const scene *world, runner *packet, stride *step)
{
    vmask moves = packet->live;
    FOR_LAYERS (world, i)
        moves &= !HAS_TWO_ENDS(step->codes[i]) | (packet->front_times[i] == packet->state.t);
    const vmask active = IS_ACTIVE(VX_SLOTS == 1 ? step->codes[0] : step->highest);
    const vfloat t = packet->state.t, length = step->end - t;
    const vfloat count = vround(length * step->rate + 0.49f);
    vfloat end = VX_ONE_GRID ? step->end : active ? step->end : step->reach;
    end = active & (count > 1.0f) ? t + vdivide(length, count) : end;
    step->t = t;
    packet->state.t = moves ? advance_past(t, end) : t;
    if (COUNTS_STEPS(&world->pass))
        packet->state.steps += moves & active ? (vint)1 : (vint)0;
    return vany(active);
}

/* Moves each packet to the end of its next stride, and gives those that pass through matter. */
OUTLINE squad take_strides(PASS_SPACE const scene *restrict world, const layer_buffers *restrict buffers,
                           squad all, runner *restrict crew, stride *restrict steps)
{
    FOR_LAYERS (world, i) {
        const vx_brick_shape shape = world->layers[i].brick;
        if (i == 0 || !VX_ONE_GRID) {
            FOR_MEMBERS (all, k) {
                const walk *way = WALK_OF(crew[k].walks, i);
                steps[k].here = find_spot(way, crew[k].state.t);
                steps[k].cell.lanes = cell_index(&shape, steps[k].here);
            }
        }
        FOR_MEMBERS (all, k) {
            const vint code = VX_WHOLE || world->layers[i].present
                                  ? fetch_byte(buffers[i].cells, &steps[k].cell)
                                  : (vint)VX_MAX_DISTANCE;
            steps[k].codes[i] = VX_LANES == 1 ? code : crew[k].live ? code : (vint)0;
        }
        FOR_MEMBERS (VX_ONE_GRID ? 0 : all, k)
            survey_layer(world, i, &crew[k], &steps[k]);
    }
    FOR_MEMBERS (VX_ONE_GRID ? all : 0, k)
        survey_one_grid(world, &crew[k], &steps[k]);
    squad in_matter = 0;
    FOR_MEMBERS (all, k)
        in_matter |= MEMBER_IF(take_stride(world, &crew[k], &steps[k]), k);
    return in_matter;
}
