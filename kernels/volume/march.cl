/* The marcher: the emission-absorption integral through all layers at once, from and to saved ray state.
 *
 * VX_LIT shades, VX_SHADOWS reads the light volume, and VX_DEPTH stops where an opacity is reached.
 * VX_FREE_STEPS promises that the caller has neither fixed the steps nor limited them. */
#include "volume/beam.h"
#include "volume/glints.h"
#include "volume/pixel.h"

typedef struct {
    PASS_SPACE const scene *world;
    const layer_buffers *buffers;
    ray_source source;
    __global vx_ray_state *states;
    __global const vx_fragment *fragments;
    __global const uchar *light_grid;
    __global uchar *image;
    __local int2 *tray;
} launch;

/* What the layers put into one packet's step. */
typedef struct {
    deposit parts[VX_SLOTS];
    vfloat values[VX_SLOTS];
    uint layers; /* A bit for each that has a part. */
} mixture;

#define FOR_PARTS(world, mixed, i)                                                                           \
    FOR_LAYERS (world, i)                                                                                    \
        if (VX_SLOTS == 1 || (mixed)->layers >> i & 1)

/* Takes the light that one step absorbs. Lit colours go to the palette, and others to the state. */
INLINE void absorb(PASS_SPACE const scene *world, const mixture *mixed, vfloat start, progress *state,
                   palette *colors)
{
    PASS_SPACE const vx_pass *pass = &world->pass;
    vfloat depth = 0.0f, strongest = 0.0f;
    FOR_PARTS (world, mixed, i) {
        depth = VX_SLOTS == 1 ? mixed->parts[i].depth : depth + mixed->parts[i].depth;
        strongest = vmax(mixed->parts[i].depth, strongest);
    }
    const vfloat end = state->t, arriving = state->transmittance, absorption = arriving * absorbed(depth);
    state->transmittance -= absorption;
    const vfloat weight_per_depth = vdivide(absorption, vmax(pass->add_colors ? strongest : depth, 1e-30f));
    FOR_PARTS (world, mixed, i) {
        const deposit *part = &mixed->parts[i];
        const vmask absorbs = part->depth > 0.0f;
        const vfloat weight = VX_SLOTS == 1 ? absorption : weight_per_depth * part->depth;
        if (VX_LIT) {
            queue_glints(&colors->queues[i], absorbs, part->color, weight, lerp(start, end, part->place),
                         mixed->values[i]);
        } else if (VX_DEPTH) {
            const vmask stops =
                absorbs & (part->depth == strongest) & (state->transmittance < pass->stop_transmittance);
            const vfloat place = strongest < depth ? absorption_share(pass, depth, arriving) : part->place;
            state->t = stops ? lerp(start, end, place) : state->t;
            state->layer = stops ? (vint)(pass->first_layer + i) : state->layer;
        } else {
            state->color = along(state->color, part->color, weight);
        }
    }
}

/* Shades what fills every lane, and all that is left in the packets that are `ending`. */
INLINE void shade_due(const launch *job, squad all, squad ending, const runner *crew, palette *palettes)
{
    LOOP_LAYERS (job->world, i) {
        for (squad asked = all; asked;) {
            squad due = 0, due_again = 0;
            FOR_MEMBERS (asked, k) {
                const int waiting = palettes[k].queues[i].count, least = IS_MEMBER(ending, k) ? 1 : VX_LANES;
                due |= MEMBER_IF(waiting >= least, k);
                due_again |= MEMBER_IF(VX_LANES > 1 && waiting >= VX_LANES + least, k);
            }
            if (due)
                shade_glints(job->world, job->buffers, i, job->light_grid, due, crew, palettes);
            asked = due_again;
        }
    }
}

/* With one ray and one layer, no sample need wait. */
#define SHADES_AT_ONCE (VX_LANES == 1 && VX_SLOTS == 1)

INLINE void cross_layers(const launch *job, squad in_matter, const stride *steps, runner *crew,
                         palette *palettes)
{
    mixture mixtures[VX_SLOTS == 1 ? 1 : CREW];
    squad absorbing = 0;
    FOR_LAYERS (job->world, i) {
        const medium matter = medium_of(job->world, job->buffers, i);
        squad active = VX_SLOTS == 1 ? in_matter : 0;
        FOR_MEMBERS (VX_SLOTS == 1 ? 0 : in_matter, k)
            active |= MEMBER_IF(vany(IS_ACTIVE(steps[k].codes[i])), k);
        if (!active)
            continue;
        probe probes[CREW];
        const showing shown = cross_layer(&matter, active, crew, steps, probes);
        FOR_MEMBERS (shown.by_table | shown.exactly, k) {
            mixture *mixed = &mixtures[VX_SLOTS == 1 ? 0 : k];
            mixed->parts[i] = deposit_of(&matter, shown, k, &crew[k], &steps[k], &probes[k]);
            mixed->values[i] = probes[k].value;
            mixed->layers = (IS_MEMBER(absorbing, k) ? mixed->layers : 0) | 1u << i;
            if (VX_SLOTS == 1) /* Its part need not wait in memory. */
                absorb(job->world, mixed, steps[k].t, &crew[k].state, &palettes[k]);
            if (VX_LIT && SHADES_AT_ONCE)
                shade_due(job, 1, 1, crew, palettes);
        }
        absorbing |= VX_SLOTS == 1 ? 0 : shown.by_table | shown.exactly;
    }
    FOR_MEMBERS (absorbing, k)
        absorb(job->world, &mixtures[k], steps[k].t, &crew[k].state, &palettes[k]);
}

/* Takes one step in every packet. Gives those that have no more than `stragglers` rays left. */
INLINE squad advance(const launch *job, squad all, int stragglers, runner *crew, palette *palettes)
{
    PASS_SPACE const vx_pass *pass = &job->world->pass;
    stride steps[CREW];
    const squad in_matter = take_strides(job->world, job->buffers, all, crew, steps);
    if (in_matter)
        cross_layers(job, in_matter, steps, crew, palettes);
    squad ending = 0;
    FOR_MEMBERS (all, k) {
        const progress *state = &crew[k].state;
        const vmask live = (state->t < crew[k].exit) & (state->transmittance >= pass->stop_transmittance) &
                           (VX_FREE_STEPS ? ALL_LANES : state->steps < pass->max_steps);
        crew[k].live = live;
        ending |= MEMBER_IF(popcount(mask_bits(live)) <= stragglers, k);
    }
    if (VX_LIT && !SHADES_AT_ONCE)
        shade_due(job, all, ending, crew, palettes);
    return ending;
}

/* Sets the rays at (x, y) on their way: from the packet's own state if it `resumes` them, else the launch's.
 * Only fresh rays have a `head_start`. */
OUTLINE void begin_packet(const launch *job, vint x, vint y, bool resumes, float head_start, runner *packet,
                          palette *colors)
{
    PASS_SPACE const scene *world = job->world;
    packet->x = x, packet->y = y;
    packet->rays = load_rays(&world->pass.rays, job->source, x, y);
    if (!resumes)
        packet->state = load_progress(job->states, world->pass.rays.fresh, &packet->rays);
    if (VX_LIT)
        spread_colors(packet->state.color, &colors->sums);
    if (head_start == VX_FAR) {
        packet->live = NO_LANES, packet->changed = ALL_LANES;
        return;
    }
    if (head_start > 0.0f)
        packet->state.t = head_start;
    const course plan = plan_course(world, &packet->rays, &packet->state,
                                    load_stop(job->fragments, &packet->rays), packet->walks);
    packet->state.t = plan.ready ? plan.here.enter : (vfloat)0.0f;
    packet->exit = plan.ready ? plan.here.exit : (vfloat)0.0f;
    packet->live = plan.ready;
    packet->changed = world->pass.rays.fresh ? ALL_LANES : plan.ready;
    FOR_LAYERS (world, i) {
        packet->fronts[i] = 0.0f;
        packet->front_times[i] = -1.0f;
        packet->leads[i] = lead_of(&world->layers[i], WALK_OF(packet->walks, i));
        clear_queue(&colors->queues[i]);
    }
}

/* Writes the rays that have finished. */
OUTLINE void end_packet(const launch *job, runner *packet, const palette *colors)
{
    progress *state = &packet->state;
    if (VX_LIT)
        state->color = sums_of(colors);
    const vmask changed = packet->changed & !packet->live;
    if (job->image)
        store_pixels(job->image, &job->world->pass.canvas, &job->world->pass.rays, job->tray,
                     packet->rays.item, packet->rays.valid & changed, state->color, state->transmittance);
    else if (vany(changed))
        store_progress(job->states, &packet->rays, changed, *state);
}

#if VX_LANES > 1
/* A few long rays would keep a whole packet busy, so they wait until there are enough for another. */
#define STRAGGLERS (VX_LANES * 3 / 8)

INLINE void park_stragglers(lane_queue *waiting, const runner *packet)
{
    const progress *state = &packet->state;
    const vfloat fields[QUEUE_FIELDS] = {
        as_vfloat(packet->x), as_vfloat(packet->y), state->color.v[0], state->color.v[1],
        state->color.v[2],    state->transmittance, state->t,          as_vfloat(state->steps)};
    push_lanes(waiting, packet->live, fields, QUEUE_FIELDS);
}

/* Fills a packet with stragglers or with the rays at the cursor. Gives false if there are none. */
INLINE bool recruit(const launch *job, __global int *tile_counter, cursor *at, vfloat *head_starts,
                    lane_queue *waiting, runner *packet, palette *colors)
{
    PASS_SPACE const vx_rays *set = &job->world->pass.rays;
    const bool resumes = at->y >= set->bottom || waiting->count >= VX_LANES;
    if (resumes && waiting->count == 0)
        return false;
    vint x = PACKET_COLUMNS(at->x), y = PACKET_ROWS(at->y);
    float head_start = 0.0f;
    if (resumes) {
        int count;
        const vfloat *fields = pop_lanes(waiting, &count);
        x = LANE_INDEX < count ? as_vint(fields[0]) : (vint)set->right, y = as_vint(fields[1]);
        packet->state =
            (progress){{{fields[2], fields[3], fields[4]}}, fields[5], fields[6], as_vint(fields[7]), 0};
    } else {
        if (at->x == at->left && at->y == at->top && set->fresh && !job->source.rays && !job->source.list)
            *head_starts = trace_beams(job->world, job->buffers, at->left, at->top);
        head_start = LANE(*head_starts, patch_at(at));
        *at = next_packet(set, tile_counter, *at);
    }
    begin_packet(job, x, y, resumes, head_start, packet, colors);
    return true;
}

INLINE void march_tiles(const launch *job, __global int *tile_counter, runner *crew, palette *palettes)
{
    PASS_SPACE const vx_rays *set = &job->world->pass.rays;
    cursor at = start_tile(set, get_global_id(0));
    vfloat head_starts = 0.0f;
    lane_queue waiting;
    clear_queue(&waiting);
    squad busy = 0, ending = (1 << CREW) - 1;
    do {
        for (squad left = ending; left;) {
            const int k = FIRST_MEMBER(left);
            if (IS_MEMBER(busy, k)) {
                end_packet(job, &crew[k], &palettes[k]);
                if (vany(crew[k].live))
                    park_stragglers(&waiting, &crew[k]);
            }
            const bool is_busy =
                recruit(job, tile_counter, &at, &head_starts, &waiting, &crew[k], &palettes[k]);
            busy = (busy & ~(1 << k)) | MEMBER_IF(is_busy, k);
            if (!is_busy || vany(crew[k].live))
                left &= ~(1 << k);
        }
        ending = advance(job, busy, at.y < set->bottom ? STRAGGLERS : 0, crew, palettes);
    } while (busy);
}
#endif

/* Writes `image` if it is given, else `states`. */
__kernel void march(SCENE_PARAMETERS, __global uchar *restrict image)
{
    UNPACK_SCENE(world, buffers, source);
    DECLARE_TRAY(tray);
    const launch job = {world, buffers, source, states, fragments, light_grid, image, tray};
    runner crew[CREW];
    palette palettes[CREW];
#if VX_LANES == 1
    FOR_PACKETS (world->pass.rays, tile_counter, x, y) {
        begin_packet(&job, x, y, false, 0.0f, crew, palettes);
        while (crew->live)
            advance(&job, 1, 0, crew, palettes);
        end_packet(&job, crew, palettes);
    }
#else
    march_tiles(&job, tile_counter, crew, palettes);
#endif
}
