/* From rays' saved state to what the caller gets. `set` covers the rays, or for `develop` the pixels. */
#include "volume/paint.h"
#include "volume/pixel.h"

#define NO_SOURCE ((ray_source){0, 0})

typedef struct {
    vec3 color;
    vfloat transmittance;
} tint;

INLINE tint load_tint(__global const float *records, vint item)
{
    vfloat words[4];
    gather_float4(records, 2 * as_vuint(item), words);
    return (tint){{{words[0], words[1], words[2]}}, words[3]};
}

/* Averages `samples` x `samples` rays for each pixel, each ending on its fragment. Either input may be null.
 */
__kernel void develop(vx_rays set, vx_canvas canvas, int samples, __global const float *restrict states,
                      __global const float *restrict fragments, __global uchar *restrict image)
{
    DECLARE_TRAY(tray);
    FOR_PACKETS (set, 0, x, y) {
        const packet pixels = load_packet(&set, NO_SOURCE, x, y);
        const vint column = x + LANE_INDEX % PACKET_WIDTH,
                   row = y - set.first_row + LANE_INDEX / PACKET_WIDTH;
        const vint first = pixels.valid ? (row * set.width * samples + column) * samples : (vint)0;
        tint sum = {{{0.0f, 0.0f, 0.0f}}, 0.0f};
        for (int i = 0; i < samples * samples; i++) {
            const vint item = first + i / samples * set.width * samples + i % samples;
            tint ray = states ? load_tint(states, item) : (tint){{{0.0f, 0.0f, 0.0f}}, 1.0f};
            if (fragments) {
                const tint surface = load_tint(fragments, item);
                const vfloat weight =
                    ray.transmittance * surface.transmittance; /* A fragment holds opacity there. */
                ray = (tint){along(ray.color, surface.color, weight), ray.transmittance - weight};
            }
            sum = (tint){along(sum.color, ray.color, 1.0f), sum.transmittance + ray.transmittance};
        }
        const float share = 1.0f / (samples * samples);
        store_pixels(image, &canvas, &set, tray, pixels.item, pixels.valid, scale3(sum.color, share),
                     samples > 1 ? sum.transmittance * share : sum.transmittance);
    }
}

#define VALUE_OF(readout, state)                                                                             \
    projected_value((readout).mode == VX_MODE_MEAN, (readout).zero, (state).color)

/* Whether a label differs from any of the four next to it. The picture's edge is no border. */
INLINE vmask is_on_border(const vx_rays *set, __global const float *states, const packet *rays, int x,
                          tint own)
{
    const vint column = x + LANE_INDEX % PACKET_WIDTH;
    const vint others[4] = {column > 0 ? rays->item - 1 : rays->item,
                            column < set->width - 1 ? rays->item + 1 : rays->item, rays->item - set->width,
                            rays->item + set->width};
    vmask differs = NO_LANES;
    for (int i = 0; i < 4; i++) {
        const tint other =
            load_tint(states, (others[i] >= 0) & (others[i] < set->count) ? others[i] : rays->item);
        differs |= (other.color.v[0] != own.color.v[0]) | (other.color.v[1] != own.color.v[1]);
    }
    return differs;
}

/* Colours one layer's projection, and adds it to the picture so far or lays it over. */
__kernel void paint(vx_rays set, vx_readout readout, __global const float *restrict data,
                    vx_transfer_shape shape, __global const float *restrict states,
                    __global vx_ray_state *restrict picture)
{
    const transfer function = {data, shape};
    FOR_PACKETS (set, 0, x, y) {
        const packet rays = load_packet(&set, NO_SOURCE, x, y);
        const tint state = load_tint(states, rays.item);
        const material matter = paint_of(&function, VALUE_OF(readout, state));
        vfloat alpha = matter.extinction;
        if (readout.outline)
            alpha =
                (alpha > 0.0f) & is_on_border(&set, states, &rays, x, state) ? (vfloat)1.0f : (vfloat)0.0f;

        progress result = load_progress(picture, set.fresh, &rays);
        result.color =
            along(scale3(result.color, readout.add ? (vfloat)1.0f : 1.0f - alpha), matter.color, alpha);
        /* Added light needs at least its own brightness as alpha to be stored unpremultiplied. */
        const vfloat brightest =
            vmin(vmax(vmax(result.color.v[0], result.color.v[1]), result.color.v[2]), 1.0f);
        result.transmittance = vmin(result.transmittance * (1.0f - alpha), 1.0f - brightest);
        store_progress(picture, &rays, ALL_LANES, result);
    }
}

INLINE void store_numbers(__global float *numbers, const packet *rays, int stride, vfloat values)
{
    for (int lane = 0; lane < VX_LANES; lane++)
        if (INT_LANE(rays->valid, lane))
            numbers[(size_t)INT_LANE(rays->item, lane) * stride] = LANE(values, lane);
}

/* A projection in the data's units or, for `raw`, as stored with the ray's length beside it. */
__kernel void read_projection(vx_rays set, vx_readout readout, __global const float *restrict states,
                              __global float *restrict numbers)
{
    FOR_PACKETS (set, 0, x, y) {
        const packet rays = load_packet(&set, NO_SOURCE, x, y);
        const tint state = load_tint(states, rays.item);
        const vfloat length = state.color.v[1] * readout.world_length;
        vfloat value = readout.mode == VX_MODE_SUM ? state.color.v[0] * readout.world_length
                                                   : VALUE_OF(readout, state) - readout.zero;
        if (readout.raw) {
            store_numbers(numbers, &rays, 2, value);
            store_numbers(numbers + 1, &rays, 2, length);
        } else {
            value = value * readout.scale +
                    readout.offset * (readout.mode == VX_MODE_SUM ? length : (vfloat)1.0f);
            store_numbers(numbers, &rays, 1, value);
        }
    }
}

/* The world distance at which each ray stopped, or met its fragment. With `raw`, the layer, face and instance
 * follow it as integers. Either input may be null. */
__kernel void read_depth(vx_rays set, vx_readout readout, float stop_transmittance,
                         __global const vx_ray_state *restrict states,
                         __global const vx_fragment *restrict fragments, __global float *restrict numbers)
{
    FOR_PACKETS (set, 0, x, y) {
        const packet rays = load_packet(&set, NO_SOURCE, x, y);
        const progress state = load_progress(states, !states, &rays);
        const vmask stopped = state.transmittance < stop_transmittance;
        const vfloat t = stopped ? state.t : load_stop(fragments, &rays);
        store_numbers(numbers, &rays, readout.raw ? 4 : 1,
                      t < VX_FAR ? (rays.base + t) * readout.world_length : (vfloat)INFINITY);
        for (int lane = 0; readout.raw && lane < VX_LANES; lane++) {
            const int item = INT_LANE(rays.item, lane);
            const bool on_surface = fragments && !INT_LANE(stopped, lane);
            if (INT_LANE(rays.valid, lane))
                vstore3(on_surface
                            ? (int3)(fragments[item].layer, fragments[item].face, fragments[item].instance)
                            : (int3)(INT_LANE(state.layer, lane), -1, -1),
                        0, (__global int *)numbers + 4 * (size_t)item + 1);
        }
    }
}
