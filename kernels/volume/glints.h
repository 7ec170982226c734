/* Samples that wait to be shaded. Few of a packet's rays are in matter at the same step, and a gradient is
 * the dearest part of a step, so samples queue until they fill every lane. Each ray's colours still add up in
 * order. */
#include "volume/deposit.h"
#include "volume/lane_queue.h"

enum { GLINT_RED, GLINT_GREEN, GLINT_BLUE, GLINT_WEIGHT, GLINT_T, GLINT_LANE, GLINT_VALUE };
/* Only labels and holes need the sample's own value. */
#define NEEDS_VALUE (VX_LABELS || VX_TYPES >= 1 << VX_VOXEL_F16)

typedef union {
    vint words[4];
    float4 rows[VX_LANES];
} color_rows;

/* Where transpose_words() puts a lane. */
#if VX_LANES == 1
#define ROW_OF(lane) 0
#else
#define ROW_OF(lane) PART((lane)&3, (lane) >> 2)
#endif

/* A packet's waiting samples in each layer, and its rays' colours so far. */
typedef struct {
    lane_queue queues[VX_SLOTS];
    color_rows sums;
} palette;

INLINE void queue_glints(lane_queue *queue, vmask wanted, vec3 color, vfloat weight, vfloat t, vfloat value)
{
    const vfloat fields[QUEUE_FIELDS] = {
        color.v[0], color.v[1], color.v[2], weight, t, as_vfloat((vint)LANE_INDEX), value};
    push_lanes(queue, wanted, fields, GLINT_VALUE + NEEDS_VALUE);
}

INLINE vec3 permute3(vec3 values, vint order)
{
    FOR_AXES (i)
        values.v[i] = permute(values.v[i], order);
    return values;
}

INLINE void spread_colors(vec3 color, color_rows *spread)
{
#if VX_LANES == 1
    spread->rows[0] = (float4)(color.v[0], color.v[1], color.v[2], 0.0f);
#else
    *spread = (color_rows){{as_vint(color.v[0]), as_vint(color.v[1]), as_vint(color.v[2]), (vint)0}};
    transpose_words(spread->words);
#endif
}

INLINE void add_to_rays(palette *colors, vint lanes, vec3 color)
{
    SPILL(owner, as_vuint((vint)ROW_OF(lanes)));
    color_rows shares;
    spread_colors(color, &shares);
    FOR_EACH (lane, VX_LANES)
        colors->sums.rows[owner.at[lane]] += ((SPILLED float4 *)shares.rows)[ROW_OF(lane)];
}

INLINE vec3 sums_of(const palette *colors)
{
#if VX_LANES == 1
    return (vec3){{colors->sums.rows[0].x, colors->sums.rows[0].y, colors->sums.rows[0].z}};
#else
    color_rows sums = colors->sums;
    transpose_words(sums.words);
    return (vec3){{as_vfloat(sums.words[0]), as_vfloat(sums.words[1]), as_vfloat(sums.words[2])}};
#endif
}

/* What the stages of shading hand on. */
typedef struct {
    const vfloat *fields;
    int count; /* The other lanes repeat the first, and add nothing. */
    vint owners;
    stencil place;
    vec3 differences, normal, color;
    light_levels levels;
} glints;

#define FIELD(name) batches[k].fields[name]
#define OWNERS batches[k].owners

/* The light on the side of each sample that the eye sees. */
INLINE void find_light(PASS_SPACE const vx_light *light, __global const uchar *grid, squad due,
                       const runner *crew, glints *batches)
{
    vec3 positions[CREW];
    FOR_MEMBERS (due, k) {
        const vec3 view = permute3(crew[k].rays.direction, OWNERS);
        const vec3 point = along(permute3(crew[k].rays.origin, OWNERS), view, FIELD(GLINT_T));
        positions[k] = TRANSFORM_POINT(light->to_grid, point);
        batches[k].normal = facing_eye(view, batches[k].normal);
        batches[k].levels = FULL_LIGHT;
    }
    FOR_EACH (kind, 2) {
        const squad asking = USES_LIGHT(light, kind) ? due : 0;
        light_probe probes[CREW];
        FOR_MEMBERS (asking, k)
            locate_light(light, place_beside(light, kind, positions[k], batches[k].normal), &probes[k]);
        FOR_MEMBERS (asking, k)
            fetch_light(light, grid, kind, &probes[k]);
        FOR_MEMBERS (asking, k)
            batches[k].levels.of[kind] = blend_light(&probes[k]);
    }
}

/* Shades the first VX_LANES samples of each packet in `due`, or all if there are fewer. */
OUTLINE void shade_glints(PASS_SPACE const scene *restrict world, const layer_buffers *restrict buffers,
                          int index, __global const uchar *light_grid, squad due, const runner *restrict crew,
                          palette *restrict palettes)
{
    PASS_SPACE const vx_light *light = &world->pass.light;
    PASS_SPACE const vx_layer *layer = &world->layers[index];
    const medium matter = medium_of(world, buffers, index);
    const brick voxels = matter.voxels;
    glints batches[CREW];
    FOR_MEMBERS (due, k) {
        const walk *way = WALK_OF(crew[k].walks, index);
        batches[k].fields = pop_lanes(&palettes[k].queues[index], &batches[k].count);
        const vint order = LANE_INDEX < batches[k].count ? LANE_INDEX : (vint)0;
        OWNERS = as_vint(permute(FIELD(GLINT_LANE), order));
        batches[k].place =
            locate_stencil(&voxels, along(permute3(way->origin, OWNERS), permute3(way->direction, OWNERS),
                                          permute(FIELD(GLINT_T), order)));
    }
    FOR_MEMBERS (due, k)
        batches[k].differences = differences_in(&voxels, &batches[k].place, matter.is_labels,
                                                NEEDS_VALUE ? FIELD(GLINT_VALUE) : (vfloat)0.0f);
    FOR_MEMBERS (due, k) {
        vfloat magnitude;
        batches[k].normal =
            to_normal(layer, batches[k].differences, MAY_HAVE_HOLES(voxels.shape.type), &magnitude);
    }
    if (VX_SHADOWS)
        find_light(light, light_grid, due, crew, batches);
    FOR_MEMBERS (due, k) {
        const vec3 view = permute3(crew[k].rays.direction, OWNERS);
        const vec3 color = {{FIELD(GLINT_RED), FIELD(GLINT_GREEN), FIELD(GLINT_BLUE)}};
        const light_levels levels = VX_SHADOWS ? batches[k].levels : FULL_LIGHT;
        batches[k].color =
            scale3(reflect_light(light, view, color, batches[k].normal, levels), FIELD(GLINT_WEIGHT));
    }
    FOR_MEMBERS (due, k)
        add_to_rays(&palettes[k], OWNERS,
                    choose3(LANE_INDEX < batches[k].count, batches[k].color, (vec3){0}));
}
