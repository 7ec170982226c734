/* Builds a brick's step map for one transfer function: how each cell is sampled, or how far empty space goes.
 */
#include "volume/rates.h"
#include "volume/voxels.h"

/* Classifies cells in memory order, padding included, and leaves an empty margin on each side of them. */
__kernel void classify_cells(__global const uchar *restrict statistics, vx_brick_shape shape,
                             __global const float *restrict data, vx_transfer_shape function_shape,
                             vx_map_options options, __global uchar *restrict map)
{
    const transfer function = {data, function_shape};
    if (get_global_id(0) == 0) {
        vstore16((uchar16)VX_MAX_DISTANCE, 0, map);
        vstore16((uchar16)VX_MAX_DISTANCE, 1, map + shape.cell_plane);
    }
    map += VX_MAX_DISTANCE;
    const int runs = VX_LANES == 1 ? 1 : VX_RUNS_PER_ITEM;
    for (int run = 0; run < runs; run++) {
        const uint index = (get_global_id(0) * runs + run) * VX_LANES;
        if (index >= shape.cell_plane)
            return;
        vfloat lowest = load_statistics(statistics, shape.type, index + LOWEST * shape.cell_plane);
        vfloat highest = load_statistics(statistics, shape.type, index + HIGHEST * shape.cell_plane);
        vfloat roughness = load_statistics(statistics, shape.type, index + ROUGHNESS * shape.cell_plane);
        const vmask is_terraced =
            ((MAY_HAVE_HOLES(shape.type) ? as_vint(roughness) : to_vint(roughness)) & 1) != 0;
        if (options.interpolation == VX_CUBIC) {
            const vfloat overshoot =
                lowest <= highest ? VX_CUBIC_OVERSHOOT * (highest - lowest) : (vfloat)0.0f;
            lowest -= overshoot, highest += overshoot, roughness *= 2.0f;
        }
        vint code = VX_MAX_DISTANCE;
        const vmask real = (int)(index % shape.cell_row_stride) + LANE_INDEX < shape.cell_count[0];
        if (options.surface) /* A solid also ends at a hole. */
            lowest = roughness == INFINITY ? (vfloat)-INFINITY : lowest;
        const vmask shown = (highest >= function_shape.shown_low) & (lowest <= function_shape.shown_high);
        if (options.surface)
            code = shown ? (vint)VX_CELL_ROUGH : code;
        else if (vany(real & shown))
            code = HAS_FEW_PIECES(&function)
                       ? choose_sampling(&function, true, options, lowest, highest, roughness, is_terraced)
                       : choose_sampling(&function, false, options, lowest, highest, roughness, is_terraced);
        store_lanes(WIDE(convert_uchar)(real ? code : (vint)VX_MAX_DISTANCE), map + index);
    }
}

#define BLOCK (1 << VX_BLOCK_SHIFT)
/* A ray's chord through a cube is 2/3 of its side on average, and the last step of a chord is half wasted. */
#define STEPS_PER_VOXEL(rate, side) ((rate) + 0.75f / (side))

/* Where this share of a block's cells is grainy, steps must see every voxel: what they miss adds up. */
#define NOISY_SHARE 0.84f
#define NOISE_RATE 1.2f

typedef struct {
    __global uchar *codes;
    int count[3], row_stride, slice_stride;
} block;

#define FOR_CELLS(cells, code)                                                                               \
    for (int z = 0; z < (cells).count[2]; z++)                                                               \
        for (int y = 0; y < (cells).count[1]; y++)                                                           \
    SHORT_LOOP for (__global uchar *code =                                                                   \
                        (cells).codes + y * (cells).row_stride + z * (cells).slice_stride,                   \
                    *end = code + (cells).count[0];                                                          \
                    code < end; code++)
#define SIZE_OF(cells) ((cells).count[0] * (cells).count[1] * (cells).count[2])

INLINE void settle_grainy_cells(block cells)
{
    int grainy = 0;
    FOR_CELLS (cells, code)
        grainy += *code >= VX_CELL_GRAINY;
    if (grainy == 0)
        return;
    const int least = grainy >= NOISY_SHARE * SIZE_OF(cells) ? CODE_OF_RATE(NOISE_RATE, as_int) : 0;
    FOR_CELLS (cells, code)
        if ((*code & VX_CELL_KIND) == VX_CELL_GRAINY)
            *code = VX_CELL_GENTLE | max(*code & VX_CELL_RATE, least);
}

/* Lets steps run through a block whose cells are gentle or empty, where that takes fewer of them. */
INLINE void join_calm_cells(block cells)
{
    int busiest = 0;
    float steps = 0.0f, error = 0.0f;
    FOR_CELLS (cells, code) {
        if (*code >= VX_CELL_EXACT)
            return;
        busiest = max((int)*code, busiest);
        const float rate = *code < VX_CELL_ACTIVE ? 0.0f : VX_RATE_OF(*code, as_float);
        steps += *code < VX_CELL_ACTIVE ? 0.1f : fmax(STEPS_PER_VOXEL(rate, VX_CELL), 1.5f / VX_CELL);
        error += rate * rate * rate * rate * rate;
    }
    /* One rate for all gives the same squared error, unless a cell asks for every voxel: it may hold a ridge.
     */
    const int level =
        VX_RATE_OF(busiest, as_float) < 1.0f
            ? CODE_OF_RATE(fmax(native_powr(error / SIZE_OF(cells), 0.2f), SLOWEST_RATE), as_int)
            : busiest & VX_CELL_RATE;
    if (busiest < VX_CELL_ACTIVE ||
        STEPS_PER_VOXEL(VX_RATE_OF(level, as_float), VX_CELL * BLOCK) * SIZE_OF(cells) > steps)
        return;
    FOR_CELLS (cells, code)
        *code = VX_CELL_CALM | level;
}

__kernel void classify_blocks(vx_brick_shape shape, __global uchar *map)
{
    block cells = {.row_stride = shape.cell_row_stride, .slice_stride = shape.cell_slice_stride};
    int first[3];
    FOR_AXES (i) {
        first[i] = get_global_id(i) * BLOCK;
        cells.count[i] = min(shape.cell_count[i] - first[i], BLOCK);
    }
    if (cells.count[0] <= 0 || cells.count[1] <= 0)
        return;
    cells.codes =
        map + VX_MAX_DISTANCE + first[0] + first[1] * cells.row_stride + first[2] * cells.slice_stride;
    settle_grainy_cells(cells);
    join_calm_cells(cells);
}

INLINE uchar16 distances(uchar16 codes)
{
    return codes >= (uchar16)VX_CELL_ACTIVE ? (uchar16)0 : codes;
}

/* One axis of the Chebyshev distance transform, for sixteen cells at a time. Along x it reads into
 * neighbouring rows and the margins, which can only make a distance shorter. */
__kernel void spread_distances(__global const uchar *restrict from, vx_brick_shape shape, int axis,
                               int skip_empty, __global uchar *restrict to)
{
    from += axis == 0 ? VX_MAX_DISTANCE : 0;
    const int runs = VX_LANES == 1 ? 1 : VX_RUNS_PER_ITEM;
    for (int run = 0; run < runs; run++) {
        const int index = (get_global_id(0) * runs + run) * 16;
        if (index >= shape.cell_plane)
            return;
        const int stride = axis == 0 ? 1 : axis == 1 ? shape.cell_row_stride : shape.cell_slice_stride;
        const int place = (axis == 1 ? index % shape.cell_slice_stride : index) / stride;
        const int last = (axis == 1 ? shape.cell_count[1] : shape.cell_count[2]) - 1;
        const uchar16 own = vload16(0, from + index);
        uchar16 nearest = distances(own);
        for (int away = 1; away < VX_MAX_DISTANCE; away++) {
            const uchar16 before =
                distances(vload16(0, from + index - (axis == 0 ? away : min(away, place) * stride)));
            const uchar16 after =
                distances(vload16(0, from + index + (axis == 0 ? away : min(away, last - place) * stride)));
            uchar16 other = before < after ? before : after;
            other = other > (uchar16)away ? other : (uchar16)away;
            nearest = other < nearest ? other : nearest;
        }
        vstore16(own >= (uchar16)VX_CELL_ACTIVE ? own
                 : skip_empty                   ? nearest
                                                : (uchar16)VX_CELL_EXACT,
                 0, to + index);
    }
}
