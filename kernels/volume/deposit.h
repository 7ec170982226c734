/* What one layer absorbs and emits along one step. */
#include "volume/medium.h"
#include "volume/stepping.h"

typedef struct {
    vfloat depth; /* Optical. */
    vec3 color;
    vfloat place; /* Where along the step, from 0 to 1, the light is absorbed on average. */
} deposit;

/* What the stages of one layer's sample hand on. */
typedef struct {
    vec3 fraction;
    lane_indices index; /* Of the first corner, and then of the table's row. */
    raw_row rows[4];
    vfloat value;
    vfloat table_length; /* Of the step, in voxels, in the lanes that the table classifies; else 0. */
    vfloat exact_length; /* The same for the pieces. */
    vfloat front;
    segment span;
    deposit part; /* By the pieces; or by the table too, where there is only one lane. */
} probe;

/* The packets in which a layer may show, by how it is classified there. */
typedef struct {
    squad by_table, exactly;
} showing;

#define NOT_SHOWN ((showing){0, 0})

/* Of a step's optical depth, the share in front of the mean absorption: about 1/d - 1/(e^d - 1). When depth
 * is wanted, it is the share in front of where the ray stops. */
INLINE vfloat absorption_share(PASS_SPACE const vx_pass *pass, vfloat depth, vfloat transmittance)
{
    if (VX_DEPTH)
        return vmin(vdivide(vlog(transmittance / pass->stop_transmittance), vmax(depth, 1e-30f)), 1.0f);
    return vdivide(6.0f + depth, 12.0f + depth * (4.0f + depth));
}

/* The far end where a cell has two ends, else the middle. */
INLINE vec3 sample_position(const medium *matter, const runner *packet, const stride *step)
{
    const walk *way = WALK_OF(packet->walks, SLOT(matter));
    const vfloat end = packet->state.t;
    return along(way->origin, way->direction,
                 HAS_TWO_ENDS(step->codes[SLOT(matter)]) ? end : 0.5f * (step->t + end));
}

/* One lane alone uses a length only where it is wanted. */
INLINE vfloat length_where(const medium *matter, vmask wanted, const runner *packet, const stride *step)
{
    const vfloat length = (packet->state.t - step->t) * matter->layer->voxels_per_unit;
    return VX_LANES == 1 ? length : wanted ? length : (vfloat)0.0f;
}

INLINE void load_corners(const medium *matter, squad active, const runner *crew, const stride *steps,
                         probe *probes)
{
    FOR_MEMBERS (active, k) {
        const cube around = locate_cube(&matter->voxels, sample_position(matter, &crew[k], &steps[k]));
        probes[k].fraction = around.fraction, probes[k].index.lanes = around.voxel;
    }
    FOR_MEMBERS (active, k) {
        brick voxels = matter->voxels;
        voxels.lead = crew[k].leads[SLOT(matter)];
        fetch_corners(&voxels, &probes[k].index, probes[k].rows);
    }
}

INLINE void load_cubes(const medium *matter, squad active, const runner *crew, const stride *steps,
                       probe *probes)
{
    FOR_MEMBERS (active, k)
        probes[k].index.lanes = nearest_voxel(&matter->voxels, sample_position(matter, &crew[k], &steps[k]));
    FOR_MEMBERS (active, k) {
        brick voxels = matter->voxels;
        voxels.lead = crew[k].leads[SLOT(matter)];
        load_row(&voxels, &probes[k].index, 1, &probes[k].value);
        const size_t size = VOXEL_BYTES(voxels.shape.type);
        FOR_EACH (quad, VX_LANES / QUAD)
            prefetch_ahead(voxels.bytes + probes[k].index.at[quad * QUAD] * size, voxels.lead, size);
    }
}

/* Takes each packet's sample, and finds its row of the table. */
INLINE showing take_samples(const medium *matter, squad active, const runner *crew, const stride *steps,
                            probe *probes)
{
    const int interpolation = matter->interpolation;
    const transfer *function = &matter->function;
    const bool is_labels = matter->is_labels;
    if (USES_CORNERS(interpolation))
        load_corners(matter, active, crew, steps, probes);
    else if (USES(VX_NEAREST, interpolation))
        load_cubes(matter, active, crew, steps, probes);
    showing wanted = {0, 0};
    FOR_MEMBERS (active, k) {
        if (USES_CORNERS(interpolation))
            probes[k].value = blend_rows(&matter->voxels, interpolation, probes[k].rows, probes[k].fraction);
        else if (USES(VX_CUBIC, interpolation))
            probes[k].value = sample_cubic(&matter->voxels, sample_position(matter, &crew[k], &steps[k]));
        const vfloat value = probes[k].value;
        const vint code = steps[k].codes[SLOT(matter)];
        const vmask by_pieces = is_labels ? NO_LANES : USES_PIECES(code);
        const vmask by_table = IS_ACTIVE(code) & !by_pieces & (value >= function->shape.shown_low) &
                               (value <= function->shape.shown_high);
        probes[k].table_length = length_where(matter, by_table, &crew[k], &steps[k]);
        probes[k].index.lanes =
            as_vuint(is_labels ? row_of_label(function, value) : row_of_value(function, value));
        wanted.by_table |= MEMBER_IF(vany(by_table), k);
        wanted.exactly |= MEMBER_IF(vany(by_pieces), k);
    }
    return wanted;
}

/* Gives the packets in which a step that the pieces classify reaches a shown value. */
INLINE squad find_spans(const medium *matter, squad wanted, runner *crew, const stride *steps, probe *probes)
{
    const vx_transfer_shape *shape = &matter->function.shape;
    squad shown = 0;
    FOR_MEMBERS (wanted, k) {
        const vint code = steps[k].codes[SLOT(matter)];
        const vfloat back = probes[k].value, front = HAS_TWO_ENDS(code) ? crew[k].fronts[SLOT(matter)] : back;
        const vmask shows = USES_PIECES(code) & (crew[k].state.t > steps[k].t) &
                            (vmax(front, back) >= shape->shown_low) &
                            (vmin(front, back) <= shape->shown_high);
        crew[k].fronts[SLOT(matter)] = back;
        crew[k].front_times[SLOT(matter)] = HAS_TWO_ENDS(code) ? crew[k].state.t : (vfloat)-1.0f;
        probes[k].front = front;
        probes[k].exact_length = length_where(matter, shows, &crew[k], &steps[k]);
        shown |= MEMBER_IF(vany(shows), k);
    }
    return shown;
}

/* Within a cube the value is constant, so there is nothing to integrate. */
INLINE void deposit_cubes(const medium *matter, bool few, squad shown, const runner *crew, probe *probes)
{
    FOR_MEMBERS (shown, k) {
        const material found = classify_exactly(&matter->function, few, probes[k].value);
        const vfloat depth = found.extinction * probes[k].exact_length;
        probes[k].part =
            (deposit){depth, found.color, absorption_share(matter->pass, depth, crew[k].state.transmittance)};
    }
}

INLINE void deposit_exactly(const medium *matter, bool few, squad shown, const runner *crew, probe *probes)
{
    if (USES(VX_NEAREST, matter->interpolation)) {
        deposit_cubes(matter, few, shown, crew, probes);
        return;
    }
    FOR_MEMBERS (shown, k)
        probes[k].span = integrate_segment(&matter->function, few, probes[k].front, probes[k].value);
    FOR_MEMBERS (shown, k) {
        deposit *part = &probes[k].part;
        part->depth = probes[k].span.extinction * probes[k].exact_length;
        const vfloat share = absorption_share(matter->pass, part->depth, crew[k].state.transmittance);
        const vmask rises = probes[k].value >= probes[k].front;
        vfloat rise;
        part->color =
            color_in_segment(&matter->function, few, &probes[k].span, rises ? share : 1.0f - share, &rise);
        part->place = rises ? rise : 1.0f - rise;
    }
}

INLINE deposit deposit_by_table(const medium *matter, const runner *packet, const probe *sample)
{
    const material found = unpack_material(sample->rows);
    const vfloat depth = found.extinction * sample->table_length;
    return (deposit){depth, found.color,
                     VX_DEPTH || VX_LIT ? absorption_share(matter->pass, depth, packet->state.transmittance)
                                        : (vfloat)0.5f};
}

/* Samples and classifies one layer. deposit_of() then gives each packet's result. */
OUTLINE showing cross_layer(const medium *restrict matter, squad active, runner *restrict crew,
                            const stride *restrict steps, probe *restrict probes)
{
    showing shown = take_samples(matter, active, crew, steps, probes);
    /* One lane goes one way or the other, and a GPU gains from branches that show it. */
    if (VX_LANES == 1 && !shown.exactly) {
        if (!shown.by_table)
            return NOT_SHOWN;
        fetch_material(&matter->function, &probes->index, probes->rows);
        probes->part = deposit_by_table(matter, crew, probes);
        return (showing){1, 0};
    }
    FOR_MEMBERS (VX_LANES == 1 ? 0 : shown.by_table, k)
        fetch_material(&matter->function, &probes[k].index, probes[k].rows);
    shown.exactly = find_spans(matter, shown.exactly, crew, steps, probes);
    if (VX_LANES == 1 && !shown.exactly)
        return NOT_SHOWN;
    if (shown.exactly && HAS_FEW_PIECES(&matter->function))
        deposit_exactly(matter, true, shown.exactly, crew, probes);
    else if (shown.exactly)
        deposit_exactly(matter, false, shown.exactly, crew, probes);
    return VX_LANES == 1 ? (showing){0, 1} : shown;
}

INLINE vfloat weaken_by_gradient(const medium *matter, const runner *packet, const stride *step, vfloat value,
                                 deposit part)
{
    const walk *way = WALK_OF(packet->walks, SLOT(matter));
    const vfloat length = packet->state.t - step->t;
    vfloat magnitude;
    normal_at(matter->layer, &matter->voxels,
              along(way->origin, way->direction, part.place * length + step->t), value, &magnitude);
    return weaken(part.depth, gradient_gain(matter->layer, magnitude),
                  length * matter->layer->slabs_per_unit);
}

INLINE deposit deposit_of(const medium *matter, showing shown, int k, const runner *packet,
                          const stride *step, const probe *sample)
{
    deposit part = {0.0f, {{0.0f, 0.0f, 0.0f}}, 0.5f};
    if (VX_LANES == 1)
        part = sample->part;
    else if (IS_MEMBER(shown.by_table, k))
        part = deposit_by_table(matter, packet, sample);
    if (VX_LANES > 1 && IS_MEMBER(shown.exactly, k)) {
        const vmask exactly = sample->exact_length > 0.0f;
        part.depth = exactly ? sample->part.depth : part.depth;
        part.color = choose3(exactly, sample->part.color, part.color);
        part.place = exactly ? sample->part.place : part.place;
    }
    if (VX_GRADIENT_OPACITY && matter->layer->gradient_points > 0)
        part.depth = weaken_by_gradient(matter, packet, step, sample->value, part);
    return part;
}
