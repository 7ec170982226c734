/* Samples that wait to be shaded. Few of a packet's rays are in matter at the same step, and a gradient is
 * the dearest part of a step, so samples queue until they fill every lane. Each ray's colours still add up in
 * order. */
#include "volume/deposit.h"
#include "volume/lane_queue.h"

enum { GLINT_RED, GLINT_GREEN, GLINT_BLUE, GLINT_WEIGHT, GLINT_T, GLINT_VALUE, GLINT_LANE };

/* What the shading of a packet's samples needs, and where it adds their colours. */
typedef struct {
    PASS_SPACE const vx_light *light;
    __global const uchar *light_grid;
    const packet *rays;
    viewpoint eye;
    float4 sums[VX_LANES]; /* Red, green and blue. */
} shader;

INLINE void queue_glints(lane_queue *queue, vmask wanted, vec3 color, vfloat weight, vfloat t, vfloat value)
{
    const vfloat fields[QUEUE_FIELDS] = {
        color.v[0], color.v[1], color.v[2], weight, t, value, as_vfloat((vint)LANE_INDEX)};
    push_lanes(queue, wanted, fields);
}

INLINE vec3 permute3(vec3 values, vint order)
{
    FOR_AXES (i)
        values.v[i] = permute(values.v[i], order);
    return values;
}

INLINE void add_to_rays(shader *painter, vint lanes, vec3 color)
{
#if VX_LANES == 1
    painter->sums[0] += (float4)(color.v[0], color.v[1], color.v[2], 0.0f);
#else
    SPILL(owner, as_vuint(lanes));
    union {
        vint words[4];
        float4 rows[VX_LANES];
    } shares = {{as_vint(color.v[0]), as_vint(color.v[1]), as_vint(color.v[2]), (vint)0}};
    interleave_words(shares.words);
    FOR_EACH (lane, VX_LANES)
        painter->sums[owner.at[lane]] += ((volatile float4 *)shares.rows)[lane];
#endif
}

INLINE vec3 sums_of(const shader *painter)
{
#if VX_LANES == 1
    return (vec3){{painter->sums[0].x, painter->sums[0].y, painter->sums[0].z}};
#else
    raw_row rows;
    vint words[4];
    FOR_EACH (lane, VX_LANES)
        rows.parts[lane] = as_int4(painter->sums[lane]);
    unpack_words(&rows, 4, words);
    return (vec3){{as_vfloat(words[0]), as_vfloat(words[1]), as_vfloat(words[2])}};
#endif
}

/* Shades the first VX_LANES samples, or all if there are fewer. */
OUTLINE void shade_glints(lane_queue *queue, shader *painter, PASS_SPACE const vx_layer *layer,
                          __global const uchar *bytes, const walk *way)
{
    vfloat fields[QUEUE_FIELDS];
    pop_lanes(queue, fields);
    const vint lanes = VX_LANES == 1 ? (vint)0 : as_vint(fields[GLINT_LANE]);
    const vfloat t = fields[GLINT_T];
    const brick voxels = {bytes, layer->brick};
    vfloat magnitude;
    const vec3 position = along(permute3(way->origin, lanes), permute3(way->direction, lanes), t);
    const vec3 normal = normal_at(layer, &voxels, position, fields[GLINT_VALUE], &magnitude);
    const viewpoint eye = {permute3(painter->eye.to_light, lanes), permute3(painter->eye.halfway, lanes)};
    daylight sky = FULL_DAYLIGHT;
    if (VX_SHADOWS)
        sky = sample_daylight(
            painter->light, painter->light_grid,
            along(permute3(painter->rays->origin, lanes), permute3(painter->rays->direction, lanes), t));
    const vec3 color =
        shade(painter->light, &eye, (vec3){{fields[GLINT_RED], fields[GLINT_GREEN], fields[GLINT_BLUE]}},
              normal, sky);

    add_to_rays(painter, lanes, scale3(color, fields[GLINT_WEIGHT]));
}
