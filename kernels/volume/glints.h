/* Samples that wait to be shaded. Few of a packet's rays are in matter at the same step, and a gradient is
 * the dearest part of a step, so samples queue until they fill every lane. Each ray's colours still add up in
 * order. */
#include "volume/deposit.h"

enum { GLINT_RED, GLINT_GREEN, GLINT_BLUE, GLINT_WEIGHT, GLINT_T, GLINT_VALUE, GLINT_LANE, GLINT_FIELDS };

typedef struct {
    float fields[GLINT_FIELDS][2 * VX_LANES];
    int count;
} glints;

/* What the shading of a packet's samples needs, and where it adds their colours. */
typedef struct {
    PASS_SPACE const vx_light *light;
    __global const uchar *light_grid;
    const packet *rays;
    viewpoint eye;
    float4 sums[VX_LANES]; /* Red, green and blue. */
} shader;

INLINE void queue_glints(glints *queue, vmask wanted, vec3 color, vfloat weight, vfloat t, vfloat value)
{
    const uint bits = mask_bits(wanted);
    const vint order = lanes_in(bits);
    const vfloat fields[GLINT_FIELDS] = {
        color.v[0], color.v[1], color.v[2], weight, t, value, as_vfloat((vint)LANE_INDEX)};
    FOR_EACH (i, GLINT_FIELDS)
        store_lanes(permute(fields[i], order), queue->fields[i] + (VX_LANES == 1 ? 0 : queue->count));
    queue->count += popcount(bits);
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
INLINE void shade_glints(glints *queue, shader *painter, PASS_SPACE const vx_layer *layer,
                         __global const uchar *bytes, const walk *way)
{
    const int count = min(queue->count, VX_LANES);
    vfloat fields[GLINT_FIELDS];
    FOR_EACH (i, GLINT_FIELDS) {
        fields[i] = LANE_INDEX < count ? load_lanes(queue->fields[i]) : (vfloat)0.0f;
        if (VX_LANES > 1)
            store_lanes(load_lanes(queue->fields[i] + VX_LANES), queue->fields[i]);
    }
    queue->count = VX_LANES == 1 ? 0 : queue->count - count;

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
