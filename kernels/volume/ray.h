/* Which rays a work-item serves, and their saved state. A packet is VX_LANES neighbouring rays. */
#include "volume/gather.h"
#include "volume/shared.h"

/* A pass is a kernel argument where it fits. Else it comes in a buffer: a global one, since eight layers
 * overflow a GPU's cache of constants. */
#if VX_PASS_IN_BUFFER
#define PASS_SPACE __global
#else
#define PASS_SPACE
#endif

#define PACKET_WIDTH (VX_LANES == 1 ? 1 : 4)
#define PACKET_HEIGHT (VX_LANES / PACKET_WIDTH)

/* A user's own rays, as six floats each, and the list of those still at work. Either may be null. */
typedef struct {
    __global const float *rays;
    __global const int *list;
} ray_source;

typedef struct {
    vint item; /* In the state and image buffers. */
    vmask valid;
    vec3 origin, direction; /* Scene space; the direction has length 1. */
    vfloat base;            /* How far `origin` is from where the ray really starts. */
    float scale;            /* Scene units for each unit of the saved state; a power of two. */
} packet;

typedef struct {
    vec3 color; /* Premultiplied. */
    vfloat transmittance, t;
    vint steps, layer;
} progress;

typedef struct {
    vfloat enter, exit;
} interval;

/* Narrows a span to where height + t * climb is not negative. */
INLINE void keep_above(interval *span, vfloat height, vfloat climb)
{
    const vfloat crossing = -height / climb;
    span->enter = climb > 0.0f ? vmax(crossing, span->enter) : span->enter;
    span->exit = climb < 0.0f ? vmin(crossing, span->exit) : span->exit;
    span->exit = (climb == 0.0f) & (height < 0.0f) ? (vfloat)-VX_FAR : span->exit;
}

/* Runs the statement that follows for each packet of this work-item, with its top left ray at (x, y).
 * A CPU works in tiles, whose voxels stay in the cache. Its drivers deal work-items in long runs, which is
 * uneven, so an item takes further tiles from `counter`, which starts at 0, unless that is null. */
#if VX_LANES == 1
#define COLUMN_OF_ITEM(id) ((int)((uint)(id) / VX_WARP_SIZE * VX_WARP_WIDTH + (uint)(id) % VX_WARP_WIDTH))
#define ROW_OF_ITEM(id) ((int)((uint)(id) % VX_WARP_SIZE / VX_WARP_WIDTH))
#define FOR_PACKETS(rays, counter, x, y)                                                                     \
    for (int x = (rays).left + COLUMN_OF_ITEM(get_global_id(0)),                                             \
             y = (rays).top + get_global_id(1) * VX_WARP_HEIGHT + ROW_OF_ITEM(get_global_id(0)), once = 1;   \
         once && x < (rays).right && y < (rays).bottom &&                                                    \
         (y - (rays).first_row) * (rays).width + x < (rays).count;                                           \
         once = 0)
#else
typedef struct {
    int x, y, left, top; /* The packet, and its tile. */
} cursor;

INLINE cursor start_tile(PASS_SPACE const vx_rays *set, int tile)
{
    const int columns = (set->right - set->left + VX_TILE_WIDTH - 1) / VX_TILE_WIDTH;
    const int left = set->left + tile % columns * VX_TILE_WIDTH,
              top = set->top + tile / columns * VX_TILE_HEIGHT;
    return (cursor){left, top, left, top};
}

INLINE cursor next_packet(PASS_SPACE const vx_rays *set, __global int *counter, cursor at)
{
    at.x += PACKET_WIDTH;
    if (at.x >= min(at.left + VX_TILE_WIDTH, set->right))
        at.x = at.left, at.y += PACKET_HEIGHT;
    if (at.y < min(at.top + VX_TILE_HEIGHT, set->bottom))
        return at;
    return counter ? start_tile(set, get_global_size(0) + atomic_inc(counter)) : (cursor){0, set->bottom};
}

#define FOR_PACKETS(rays, counter, column, row)                                                              \
    for (cursor at = start_tile(&(rays), get_global_id(0)); at.y < (rays).bottom;                            \
         at = next_packet(&(rays), counter, at))                                                             \
        for (int column = at.x, row = at.y,                                                                  \
                 once = (row - (rays).first_row) * (rays).width + column < (rays).count;                     \
             once; once = 0)
#endif

#define LANE(vector, lane) ((const float *)&(vector))[lane]
#define INT_LANE(vector, lane) ((const int *)&(vector))[lane]

/* A scene is at most this far from the origin of scene space. */
#define SCENE_RADIUS 1.0f

/* Moves each origin up to the scene, so that t keeps its digits. */
INLINE void load_own_rays(packet *rays, __global const float *table, float4 to_scene)
{
    float columns[6][VX_LANES];
    for (int lane = 0; lane < VX_LANES; lane++)
        for (int i = 0; i < 6; i++)
            columns[i][lane] = table[(size_t)INT_LANE(rays->item, lane) * 6 + i];
    const float shift[3] = {to_scene.x, to_scene.y, to_scene.z};
    FOR_AXES (i) {
        rays->origin.v[i] = load_lanes(columns[i]) * to_scene.w + shift[i];
        rays->direction.v[i] = load_lanes(columns[3 + i]);
    }
    rays->base = vmax(-dot3(rays->origin, rays->direction) - SCENE_RADIUS, 0.0f);
    rays->origin = along(rays->origin, rays->direction, rays->base);
}

/* `terms` are the camera's origin or direction. */
INLINE vec3 at_pixel(PASS_SPACE const vx_camera *camera, PASS_SPACE const float (*terms)[3], vfloat x,
                     vfloat y)
{
    const vfloat column = x + camera->corner[0], row = y + camera->corner[1];
    vec3 sum;
    FOR_AXES (i)
        sum.v[i] = terms[0][i] + column * terms[1][i] + row * terms[2][i];
    return sum;
}

INLINE packet load_rays(PASS_SPACE const vx_rays *set, ray_source source, vint x, vint y)
{
    packet rays = {.scale = source.rays ? set->to_scene[3] : 1.0f};
    rays.item = (y - set->first_row) * set->width + x;
    rays.valid = (x < set->right) & (y < set->bottom) & (rays.item < set->count);
    /* Idle lanes load what the first does, since other work-items may be writing any other ray. */
    rays.item = rays.valid ? rays.item : (vint)(INT_LANE(rays.valid, 0) ? INT_LANE(rays.item, 0) : 0);
    if (source.list) {
        int items[VX_LANES];
        for (int lane = 0; lane < VX_LANES; lane++)
            items[lane] = source.list[INT_LANE(rays.item, lane)];
        rays.item = load_lanes(items);
    }
    if (source.rays) {
        load_own_rays(&rays, source.rays,
                      (float4)(set->to_scene[0], set->to_scene[1], set->to_scene[2], set->to_scene[3]));
        return rays;
    }
    PASS_SPACE const vx_camera *camera = &set->camera;
    rays.origin = at_pixel(camera, camera->origin, to_vfloat(x), to_vfloat(y));
    rays.direction = at_pixel(camera, camera->direction, to_vfloat(x), to_vfloat(y));
    const vfloat length = sqrt(dot3(rays.direction, rays.direction));
    rays.direction = scale3(rays.direction, 1.0f / length);
    rays.base = camera->eye_distance * length;
    return rays;
}

#define PACKET_COLUMNS(left) ((left) + LANE_INDEX % PACKET_WIDTH)
#define PACKET_ROWS(top) ((top) + LANE_INDEX / PACKET_WIDTH)

INLINE packet load_packet(PASS_SPACE const vx_rays *set, ray_source source, int left, int top)
{
    return load_rays(set, source, PACKET_COLUMNS(left), PACKET_ROWS(top));
}

INLINE interval clip_interval(PASS_SPACE const vx_rays *set, const packet *rays)
{
    interval kept = {0.0f, VX_FAR};
    for (int i = 0; i < set->clip_count; i++)
        keep_above(&kept, ROW_TIMES(set->clip[i], rays->origin) + set->clip[i][3],
                   ROW_TIMES(set->clip[i], rays->direction));
    return kept;
}

INLINE progress load_progress(__global const vx_ray_state *states, bool fresh, const packet *rays)
{
    progress state = {
        .color = {{0.0f, 0.0f, 0.0f}}, .transmittance = 1.0f, .t = 0.0f, .steps = 0, .layer = 0};
    if (fresh)
        return state;
    vfloat words[8];
    gather_float4((__global const float *)states, 2 * as_vuint(rays->item), words);
    gather_float4((__global const float *)states + 4, 2 * as_vuint(rays->item), words + 4);
    return (progress){{{words[0], words[1], words[2]}},
                      words[3],
                      (words[4] * rays->scale - rays->base) + words[5] * rays->scale,
                      as_vint(words[6]),
                      as_vint(words[7])};
}

INLINE void store_progress(__global vx_ray_state *states, const packet *rays, vmask changed, progress state)
{
    const vfloat words[8] = {state.color.v[0],       state.color.v[1],         state.color.v[2],
                             state.transmittance,    rays->base / rays->scale, state.t / rays->scale,
                             as_vfloat(state.steps), as_vfloat(state.layer)};
    const vint item = changed & rays->valid ? rays->item : (vint)-1;
    for (int lane = 0; lane < VX_LANES; lane++) {
        if (INT_LANE(item, lane) < 0)
            continue;
        __global float4 *halves = (__global float4 *)(states + INT_LANE(item, lane));
        FOR_EACH (i, 2)
            halves[i] = (float4)(LANE(words[4 * i], lane), LANE(words[4 * i + 1], lane),
                                 LANE(words[4 * i + 2], lane), LANE(words[4 * i + 3], lane));
    }
}

/* How far each ray may go before its next surface. */
INLINE vfloat load_stop(__global const vx_fragment *fragments, const packet *rays)
{
    return fragments ? gather_float(&fragments->t,
                                    as_vuint(rays->item) * (uint)(sizeof(vx_fragment) / sizeof(float)))
                     : (vfloat)VX_FAR;
}
