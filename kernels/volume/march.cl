/* The marcher: the emission-absorption integral through all layers at once, from and to saved ray state.
 *
 * VX_LIT needs gradients, VX_SHADOWS reads the light volume, and VX_DEPTH stops where an opacity is reached.
 */
#include "volume/pixel.h"
#include "volume/scene.h"
#include "volume/shade.h"

#define IS_LABELS(layer) (VX_LABELS && (layer)->transfer.label_count > 0)

/* What a layer's cell asks of the step from t. */
typedef struct {
    vint kind; /* VX_CELL_* */
    vmask active;
} demand;

typedef struct {
    vfloat end;   /* Of the stretch that is divided evenly. */
    vfloat reach; /* Of the empty space, where no layer is active. */
    vfloat rate;  /* Steps for each unit of t. */
    vmask active;
} stretch;

INLINE demand survey_layer(PASS_SPACE const vx_layer *layer, __global const uchar *map, const walk *way,
                           vfloat t, stretch *ahead)
{
    const vx_brick_shape shape = layer->brick;
    const spot here = find_spot(way, t);
    vint code = VX_MAX_DISTANCE;
    if (layer->present)
        code = gather_byte(map, cell_index(way, &shape, here));

    demand cell = {code & VX_CELL_KIND, code >= VX_CELL_ACTIVE};
    const vmask fine = code >= (VX_CELL_ACTIVE | VX_CELL_ROUGH);
    vint bits = fine ? (vint)VOXEL_BITS : (vint)CELL_BITS;
    /* Cubes end on the half voxels between centres. Nearest has only cubes, and can skip the centres. */
    const int shift = VX_INTERPOLATIONS == 1 << VX_NEAREST;
    if (!shift)
        bits = code >= (VX_CELL_ACTIVE | VX_CELL_CUBES) ? (vint)HALF_VOXEL_BITS : bits;
    const vint beyond = cell.active ? (vint)0 : (code - 1) << 3;
    vfloat rate = as_vfloat(((code & VX_CELL_RATE) << 21) + (124 << 23));
    if (layer->fixed_rate > 0.0f)
        rate = layer->fixed_rate;
    if (VX_DEPTH)
        rate = vmax(rate, 2.0f);
    rate *= way->speed;

#if VX_SLOTS == 1
    vfloat end = exit_time(way, here, bits, beyond, 0);
    if (shift)
        end = vmin(fine ? exit_time(way, here, VOXEL_BITS, 0, 1) : end,
                   exit_time(way, here, CELL_BITS, beyond, 0));
    *ahead = (stretch){vmin(end, ahead->end), vmin(end, ahead->end), rate, cell.active};
#else
    /* An empty layer ends others' stretches at its own cell: a longer reach would depend on its bricks. */
    const vmask before = t < way->inside.enter,
                past = (t >= way->inside.exit) | (way->inside.enter >= way->inside.exit);
    const vfloat border = past ? (vfloat)VX_FAR : before ? way->inside.enter : way->inside.exit;
    vfloat end = exit_time(way, here, bits, 0, 0);
    if (shift)
        end =
            vmin(fine ? exit_time(way, here, VOXEL_BITS, 0, 1) : end, exit_time(way, here, CELL_BITS, 0, 0));
    const vfloat reach = exit_time(way, here, CELL_BITS, beyond, 0);
    cell.active &= !(before | past);
    ahead->end = vmin(before | past ? border : vmin(end, border), ahead->end);
    ahead->reach = vmin(before | past ? border : vmin(reach, border), ahead->reach);
    ahead->rate = cell.active ? vmax(rate, ahead->rate) : ahead->rate;
    ahead->active |= cell.active;
#endif
    return cell;
}

/* Dividing what is left of the stretch afresh at every t gives the same even steps. */
INLINE vfloat end_of_step(const stretch *ahead, vfloat t)
{
    const vfloat length = ahead->end - t;
    const vint count = to_vint(length * ahead->rate + 0.99f);
    const vfloat end = count > 1 ? t + vdivide(length, to_vfloat(count)) : ahead->end;
    return advance_past(t, ahead->active ? end : ahead->reach);
}

#define HAS_TWO_ENDS(cell) ((cell).active & (((cell).kind == VX_CELL_EXACT) | ((cell).kind == VX_CELL_ROUGH)))

/* One layer's share of a step. */
typedef struct {
    vfloat depth; /* Optical. */
    vec3 color;
    vfloat place; /* Where along the step, from 0 to 1, the light is absorbed on average. */
} deposit;

/* Of a step's optical depth, the share in front of the mean absorption: about 1/d - 1/(e^d - 1). */
INLINE vfloat absorption_share(vfloat depth, vfloat depth_left)
{
    if (VX_DEPTH)
        return vmin(vdivide(depth_left, vmax(depth, 1e-30f)), 1.0f);
    return vdivide(6.0f + depth, 12.0f + depth * (4.0f + depth));
}

INLINE void deposit_exactly(const transfer *function, bool few, vmask wanted, vfloat front, vfloat back,
                            vfloat length, vfloat depth_left, deposit *result)
{
    const segment step = integrate_segment(function, few, front, back);
    const vfloat depth = step.extinction * length, share = absorption_share(depth, depth_left);
    const vmask rises = back >= front;
    vfloat rise;
    const vec3 color = color_in_segment(function, few, &step, rises ? share : 1.0f - share, &rise);
    result->depth = wanted ? depth : result->depth;
    result->color = choose3(wanted, color, result->color);
    result->place = wanted ? (rises ? rise : 1.0f - rise) : result->place;
}

/* `front` is the value at t where the cell has two ends; `value` is at the far end there, else in the middle.
 */
INLINE deposit classify_step(PASS_SPACE const vx_layer *layer, __global const float *data, demand cell,
                             vfloat front, vfloat value, vfloat step, vfloat depth_left)
{
    const transfer function = {data, layer->transfer};
    const vfloat length = step * (1.0f / layer->voxel_length);
    deposit result = {0.0f, {{0.0f, 0.0f, 0.0f}}, 0.5f};
    front = HAS_TWO_ENDS(cell) ? front : value;
    const vmask shown = cell.active & (step > 0.0f) & (vmax(front, value) >= function.shape.shown_low) &
                        (vmin(front, value) <= function.shape.shown_high);
    const vmask by_table = IS_LABELS(layer) ? shown : shown & (cell.kind == VX_CELL_GENTLE);
    if (vany(by_table)) {
        const material matter =
            IS_LABELS(layer) ? classify_label(&function, value) : classify_by_table(&function, value);
        result.depth = by_table ? matter.extinction * length : (vfloat)0.0f;
        result.color = matter.color;
        if (VX_DEPTH || IS_LABELS(layer))
            result.place = absorption_share(result.depth, depth_left);
    }
    const vmask exactly = shown & !by_table;
    if (vany(exactly)) {
        if (HAS_FEW_PIECES(&function))
            deposit_exactly(&function, true, exactly, front, value, length, depth_left, &result);
        else
            deposit_exactly(&function, false, exactly, front, value, length, depth_left, &result);
    }
    return result;
}

INLINE vfloat gradient_gain(PASS_SPACE const vx_layer *layer, vfloat magnitude)
{
    vfloat gain = layer->gradient_gain[0];
    for (int i = 1; i < layer->gradient_points; i++) {
        const float width = fmax(layer->gradient_at[i] - layer->gradient_at[i - 1], 1e-30f);
        const vfloat f = vclamp((magnitude - layer->gradient_at[i - 1]) * (1.0f / width), 0.0f, 1.0f);
        gain += f * (layer->gradient_gain[i] - layer->gradient_gain[i - 1]);
    }
    return gain;
}

/* Gradient opacity scales the opacity of a slab one unit thick. */
INLINE vfloat weaken(vfloat depth, vfloat gain, vfloat units)
{
    const vfloat alpha = gain * absorbed(vdivide(depth, vmax(units, 1e-30f)));
    const vfloat extinction =
        alpha < 0.01f ? alpha * (1.0f + 0.5f * alpha) : -vlog(vmax(1.0f - alpha, 1e-7f));
    return gain >= 1.0f ? depth : extinction * units;
}

typedef struct {
    vfloat depth, strongest, place;
    vec3 emission; /* Colours weighted by optical depth. */
    vint layer;
} mixture;

INLINE void mix_in(mixture *mixed, deposit part, int layer)
{
    if (VX_SLOTS == 1) {
        *mixed = (mixture){part.depth, part.depth, part.place, part.color, 0};
        return;
    }
    mixed->depth += part.depth;
    mixed->emission = along(mixed->emission, part.color, part.depth);
    if (VX_DEPTH) {
        mixed->place = part.depth > mixed->strongest ? part.place : mixed->place;
        mixed->layer = part.depth > mixed->strongest ? (vint)layer : mixed->layer;
    }
    mixed->strongest = vmax(part.depth, mixed->strongest);
}

INLINE void march_packet(PASS_SPACE const scene *world, const layer_buffers *buffers,
                         __global const uchar *light_grid, const packet *rays, const walk *walks, course plan,
                         progress *state)
{
    PASS_SPACE const vx_pass *pass = &world->pass;
    const viewpoint eye = begin_shading(&pass->light, rays->direction);
    vfloat fronts[VX_SLOTS]; /* The value at t, or NaN where it has not been sampled. */
    FOR_LAYERS (world, i)
        fronts[i] = NAN;
    vmask live = plan.ready, primed = NO_LANES;
    vfloat t = plan.ready ? plan.here.enter : (vfloat)0.0f;

    do {
        demand cells[VX_SLOTS];
        stretch ahead = {plan.here.exit, plan.here.exit, 0.0f, NO_LANES};
        vmask lacks_front = NO_LANES;
        FOR_LAYERS (world, i) {
            cells[i] = survey_layer(&world->layers[i], buffers[i].cells, &walks[i], t, &ahead);
            cells[i].active &= live;
            lacks_front |= HAS_TWO_ENDS(cells[i]) & is_nan(fronts[i]);
        }
        /* A lane that lacks a value at t takes a step of no length to sample it. */
        primed = lacks_front & !primed;
        vfloat end = live & !primed ? end_of_step(&ahead, t) : t;
        const vfloat step = end - t;

        mixture mixed = {0.0f, 0.0f, 0.5f, {{0.0f, 0.0f, 0.0f}}, 0};
        const vfloat depth_left =
            VX_DEPTH ? vlog(state->transmittance / pass->stop_transmittance) : (vfloat)0.0f;
        bool absorbs = false;
        FOR_LAYERS (world, i) {
            PASS_SPACE const vx_layer *layer = &world->layers[i];
            const vfloat front = fronts[i];
            fronts[i] = NAN;
            if (!vany(cells[i].active))
                continue;
            const brick voxels = {buffers[i].voxels, layer->brick};
            const vmask two_ends = HAS_TWO_ENDS(cells[i]);
            const vfloat value =
                sample_value(&voxels, layer->interpolation,
                             along(walks[i].origin, walks[i].direction, two_ends ? end : t + 0.5f * step));
            fronts[i] = two_ends ? value : (vfloat)NAN;
            deposit part =
                classify_step(layer, buffers[i].transfer, cells[i], front, value, step, depth_left);
#if VX_LIT
            if (!vany(part.depth > 0.0f))
                continue;
            const vfloat place = part.place * step + t;
            const vec3 position = along(walks[i].origin, walks[i].direction, place);
            vfloat magnitude;
            const vec3 normal =
                to_normal(layer, sample_differences(&voxels, position, IS_LABELS(layer), value),
                          MAY_HAVE_HOLES(layer->brick.type), &magnitude);
            if (layer->gradient_points > 0)
                part.depth =
                    weaken(part.depth, gradient_gain(layer, magnitude), step * (1.0f / layer->unit_length));
            const daylight sky = VX_SHADOWS ? sample_daylight(&pass->light, light_grid,
                                                              along(rays->origin, rays->direction, place))
                                            : FULL_DAYLIGHT;
            part.color =
                choose3(part.depth > 0.0f, shade(&pass->light, &eye, part.color, normal, sky), part.color);
#endif
            mix_in(&mixed, part, i);
            absorbs = true;
        }

        if (absorbs) {
            vfloat weight = state->transmittance * absorbed(mixed.depth);
            state->transmittance -= weight;
            if (VX_SLOTS > 1)
                weight = vdivide(weight, vmax(pass->add_colors ? mixed.strongest : mixed.depth, 1e-30f));
            state->color = along(state->color, mixed.emission, weight);
            if (VX_DEPTH) {
                const vmask stops = live & (state->transmittance < pass->stop_transmittance);
                const vfloat place =
                    mixed.strongest < mixed.depth ? absorption_share(mixed.depth, depth_left) : mixed.place;
                end = stops ? place * step + t : end;
                state->layer = stops ? mixed.layer + pass->first_layer : state->layer;
            }
        }
        state->steps += ahead.active & (step > 0.0f) ? (vint)1 : (vint)0;
        t = end;
        live &= (t < plan.here.exit) & (state->transmittance >= pass->stop_transmittance) &
                (state->steps < pass->max_steps);
    } while (vany(live));
    state->t = plan.ready ? t : state->t;
}

/* Writes `image` if it is given, else `states`. */
__kernel void march(SCENE_PARAMETERS, __global uchar *restrict image)
{
    UNPACK_SCENE(world, buffers, source);
    PASS_SPACE const vx_pass *pass = &world->pass;
    FOR_PACKETS (pass->rays, x, y) {
        const packet rays = load_packet(&pass->rays, source, x, y);
        progress state = load_progress(states, pass->rays.fresh, &rays);
        walk walks[VX_SLOTS];
        const course plan = plan_course(world, &rays, &state, load_stop(fragments, &rays), walks);
        const bool has_work = vany(plan.ready);
        if (has_work)
            march_packet(world, buffers, light_grid, &rays, walks, plan, &state);
        if (image)
            store_pixels(image, &pass->canvas, rays.item, rays.valid, state.color, state.transmittance);
        else if (has_work || pass->rays.fresh)
            store_progress(states, &rays, pass->rays.fresh ? ALL_LANES : plan.ready, state);
    }
}
