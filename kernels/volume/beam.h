/* Sends a beam through the step maps for each patch of a CPU's tile, so that the patch's rays can start where
 * it stopped, or not at all. Their steps in matter stay the same. */
#include "volume/scene.h"

#if VX_LANES > 1
/* A tile is two rows of patches, one in each lane. */
#define PATCH_COLUMNS (VX_LANES / 2)
#define PATCH_WIDTH (VX_TILE_WIDTH / PATCH_COLUMNS)
#define PATCH_HEIGHT (VX_TILE_HEIGHT / 2)

/* In index space. A pixel's ray is origin + s * direction, with the camera's direction not normalised. All of
 * a patch's stay within radius + s * growth of the middle one, on each axis. */
typedef struct {
    vec3 origin, direction, radius, growth;
} beam;

/* With room for rounding. */
INLINE vec3 spread_of(PASS_SPACE const vx_layer *layer, PASS_SPACE const float (*terms)[3], vec3 middle)
{
    const vec3 across = TRANSFORM_VECTOR(layer->to_index, SPLAT3(terms[1])),
               down = TRANSFORM_VECTOR(layer->to_index, SPLAT3(terms[2]));
    vec3 spread;
    FOR_AXES (i) {
        spread.v[i] = 0.5f * ((PATCH_WIDTH - 1) * vabs(across.v[i]) + (PATCH_HEIGHT - 1) * vabs(down.v[i]));
        FOR_AXES (j)
            spread.v[i] += 0x1p-18f * fabs(layer->to_index[i][j]) * (vabs(middle.v[j]) + SCENE_RADIUS);
    }
    return spread;
}

/* Where a beam overlaps a layer's box. */
INLINE interval clip_beam(PASS_SPACE const vx_layer *layer, const beam *cone)
{
    interval span = {0.0f, VX_FAR};
    FOR_AXES (i) {
        const vfloat place = cone->origin.v[i], direction = cone->direction.v[i];
        keep_above(&span, cone->radius.v[i] + place + 1.0f, cone->growth.v[i] + direction);
        keep_above(&span, cone->radius.v[i] + layer->size[i] - place, cone->growth.v[i] - direction);
    }
    return span;
}

/* The s up to which a beam is in empty cells, or VX_FAR if it never leaves them. */
INLINE vfloat skip_empty(PASS_SPACE const vx_layer *layer, __global const uchar *cells, const beam *cone)
{
    const vx_brick_shape shape = layer->brick;
    const int strides[3] = {1, shape.cell_row_stride, shape.cell_slice_stride};
    const interval span = clip_beam(layer, cone);
    vfloat s = span.enter, speed = 0.0f;
    FOR_AXES (i)
        speed = vmax(vabs(cone->direction.v[i]) + cone->growth.v[i], speed);
    for (vmask moves = s < span.exit; vany(moves); moves &= s < span.exit) {
        vint cell = 0;
        vfloat width = 0.0f;
        FOR_AXES (i) {
            const vfloat place = (cone->direction.v[i] * s + cone->origin.v[i] + 1.0f) * (1.0f / VX_CELL);
            cell += to_vint(vclamp(place, 0.0f, shape.cell_count[i] - 1.0f)) * strides[i];
            width = vmax(cone->growth.v[i] * s + cone->radius.v[i], width);
        }
        const vint code = gather_byte(cells, as_vuint(cell));
        const vfloat room = to_vfloat((code - 1) * VX_CELL) - width, next = s + room / speed;
        moves &= (code < VX_CELL_ACTIVE) & (room >= 1.0f) & (next > s);
        s = moves ? next : s;
    }
    return s < span.exit ? s : (vfloat)VX_FAR;
}

/* For each patch of the tile at (left, top), a t that its rays reach in empty space, or VX_FAR. */
OUTLINE vfloat trace_beams(PASS_SPACE const scene *world, const layer_buffers *buffers, int left, int top)
{
    PASS_SPACE const vx_camera *camera = &world->pass.rays.camera;
    const vfloat column =
        to_vfloat(left + LANE_INDEX % PATCH_COLUMNS * PATCH_WIDTH) + 0.5f * (PATCH_WIDTH - 1);
    const vfloat row = to_vfloat(top + LANE_INDEX / PATCH_COLUMNS * PATCH_HEIGHT) + 0.5f * (PATCH_HEIGHT - 1);
    const vec3 origin = at_pixel(camera, camera->origin, column, row),
               direction = at_pixel(camera, camera->direction, column, row);
    vfloat s = VX_FAR;
    FOR_LAYERS (world, i) {
        PASS_SPACE const vx_layer *layer = &world->layers[i];
        if (!layer->brick.is_whole || !layer->present)
            return 0.0f;
        const beam cone = {
            TRANSFORM_POINT(layer->to_index, origin), TRANSFORM_VECTOR(layer->to_index, direction),
            spread_of(layer, camera->origin, origin), spread_of(layer, camera->direction, direction)};
        s = vmin(skip_empty(layer, buffers[i].cells, &cone), s);
    }
    vfloat shortest = vsqrt(dot3(direction, direction));
    FOR_AXES (i)
        shortest -= 0.5f * (PATCH_WIDTH * fabs(camera->direction[1][i]) +
                            PATCH_HEIGHT * fabs(camera->direction[2][i]));
    return s < VX_FAR ? s * vmax(shortest, 0.0f) : s;
}

INLINE int patch_at(const cursor *at)
{
    return (at->x - at->left) / PATCH_WIDTH + (at->y - at->top) / PATCH_HEIGHT * PATCH_COLUMNS;
}
#endif
