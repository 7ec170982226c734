/* Chooses a ray's next step from the layers' step maps. */
#include "volume/scene.h"

/* Gentle cells take longer steps once less light than this gets through. What that changes stays under one
 * level of 8 bits, so parts of a volume that are marched apart still composite to the same picture. */
#define FULL_CARE (1.0f / 32)

/* What a layer's cell asks of the step from t. */
typedef struct {
    vint kind; /* VX_CELL_* */
    vmask active;
} demand;

#define USES_TABLE(cell) ((cell).kind < VX_CELL_EXACT)
#define HAS_TWO_ENDS(cell)                                                                                   \
    ((cell).active & (((cell).kind & (VX_CELL_EXACT | VX_CELL_CUBES)) == VX_CELL_EXACT))

typedef struct {
    vfloat end;   /* Of the stretch that is divided evenly. */
    vfloat reach; /* Of the empty space, where no layer is active. */
    vfloat rate;  /* Steps for each unit of t. */
    vmask active;
} stretch;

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
        const vfloat time =
            plane_time(way, i, to_vfloat((iclamp(here.v[i], 0, span_of(layer, i) - 1) | BLOCK_BITS) + 1));
        next = time > t ? vmin(time, next) : next;
    }
    return next;
}

/* Steps for each voxel of length. */
INLINE vfloat rate_of(PASS_SPACE const vx_layer *layer, vint code, vfloat care)
{
    const vfloat chosen = layer->fixed_rate > 0.0f
                              ? (vfloat)layer->fixed_rate
                              : VX_RATE_OF(code, as_vfloat) * (code < VX_CELL_EXACT ? care : (vfloat)1.0f);
    return VX_DEPTH ? vmax(chosen, 2.0f) : chosen;
}

/* For layers whose bricks coincide, one layer included: they share a cell, and the most demanding decides. */
INLINE stretch survey_one_grid(PASS_SPACE const scene *world, const layer_buffers *buffers, const walk *way,
                               vfloat t, vfloat exit, vfloat care, demand *cells)
{
    const vx_brick_shape shape = world->layers[0].brick;
    const spot here = find_spot(way, t);
    const vuint index = cell_index(way, &shape, here);
    vint highest = 0, lowest = 0xFF;
    vfloat rate = 0.0f;
    FOR_LAYERS (world, i) {
        vint code = VX_MAX_DISTANCE;
        if (world->layers[i].present)
            code = gather_byte(buffers[i].cells, index);
        cells[i] = (demand){code & VX_CELL_KIND, code >= VX_CELL_ACTIVE};
        const vfloat own_rate = rate_of(&world->layers[i], code, care);
        rate = VX_SLOTS == 1 ? own_rate : cells[i].active ? vmax(own_rate, rate) : rate;
        highest = VX_SLOTS == 1 ? code : imax(code, highest),
        lowest = VX_SLOTS == 1 ? code : imin(code, lowest);
    }
    const vmask active = highest >= VX_CELL_ACTIVE;
    if (VX_SLOTS > 1) /* A step may run through a block only if it is calm in every layer. */
        highest = active & (lowest < VX_CELL_ACTIVE) ? imax(highest, VX_CELL_GENTLE) : highest;
    const vfloat end = vmin(end_of_stretch(way, here, highest, active ? (vint)0 : (lowest - 1) << 3), exit);
    return (stretch){end, end, rate * way->speed, active};
}

INLINE demand survey_layer(PASS_SPACE const vx_layer *layer, __global const uchar *map, const walk *way,
                           vfloat t, vfloat care, stretch *ahead)
{
    const vx_brick_shape shape = layer->brick;
    const spot here = find_spot(way, t);
    vint code = VX_MAX_DISTANCE;
    if (layer->present)
        code = gather_byte(map, cell_index(way, &shape, here));

    demand cell = {code & VX_CELL_KIND, code >= VX_CELL_ACTIVE};
    const vint beyond = cell.active ? (vint)0 : (code - 1) << 3;
    const vfloat rate = rate_of(layer, code, care) * way->speed;
    const vmask before = t < way->inside.enter,
                past = (t >= way->inside.exit) | (way->inside.enter >= way->inside.exit);
    const vfloat border = past ? (vfloat)VX_FAR : before ? way->inside.enter : way->inside.exit;
    /* An empty layer ends others' stretches at its own cell: a longer reach would depend on its bricks. */
    vfloat end = end_of_stretch(way, here, code, 0);
    const vfloat reach = exit_time(way, here, CELL_BITS, beyond, 0);
    cell.active &= !(before | past);
    if (vany(before | past))
        end = before | past ? next_block_plane(layer, way, here, t) : end;
    ahead->end = vmin(vmin(end, border), ahead->end);
    ahead->reach = vmin(before | past ? border : vmin(reach, border), ahead->reach);
    ahead->rate = cell.active ? vmax(rate, ahead->rate) : ahead->rate;
    ahead->active |= cell.active;
    return cell;
}

/* Dividing what is left of the stretch afresh at every t gives the same even steps. */
INLINE vfloat end_of_step(const stretch *ahead, vfloat t)
{
    const vfloat length = ahead->end - t;
    const vint count = to_vint(length * ahead->rate + 0.99f);
    const vfloat end = ahead->active ? ahead->end : ahead->reach;
    return advance_past(t, ahead->active & (count > 1) ? t + vdivide(length, to_vfloat(count)) : end);
}

typedef struct {
    vfloat t, end;
    vmask in_matter;
    demand cells[VX_SLOTS];
} stride;

/* Where the next stride starts, and for each layer whether the one before it samples the value there. */
typedef struct {
    vfloat t, exit;
    vmask has_front[VX_SLOTS];
} pacer;

/* A ray that lacks a value at t first takes a stride of no length to sample it. */
INLINE void plan_stride(PASS_SPACE const scene *world, const layer_buffers *buffers, const walk *walks,
                        vfloat transmittance, pacer *feet, stride *next)
{
    stretch ahead = {feet->exit, feet->exit, 0.0f, NO_LANES};
    /* A light brighter than 1 magnifies what a dim ray still gathers. */
    PASS_SPACE const vx_light *light = &world->pass.light;
    const float gain = VX_LIT ? max(light->ambient + light->diffuse + light->specular, 1.0f) : 1.0f;
    const vfloat care = vsqrt(vmin(transmittance * (gain * (1.0f / FULL_CARE)), 1.0f));
    vmask waits = feet->t >= feet->exit;
    if (VX_ONE_GRID)
        ahead = survey_one_grid(world, buffers, walks, feet->t, feet->exit, care, next->cells);
    FOR_LAYERS (world, i) {
        if (!VX_ONE_GRID)
            next->cells[i] =
                survey_layer(&world->layers[i], buffers[i].cells, &walks[i], feet->t, care, &ahead);
        waits |= HAS_TWO_ENDS(next->cells[i]) & !feet->has_front[i];
        feet->has_front[i] = HAS_TWO_ENDS(next->cells[i]);
    }
    next->t = feet->t, next->in_matter = ahead.active;
    feet->t = next->end = waits ? feet->t : end_of_step(&ahead, feet->t);
}
