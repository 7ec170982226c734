/* The arguments that every kernel over a scene's layers begins with. VX_SLOTS is the most layers it takes. */
#include "volume/transfer.h"
#include "volume/walk.h"

typedef struct {
    vx_pass pass;
    vx_layer layers[VX_SLOTS];
} scene;

/* clang-format off */
#if VX_SLOTS == 1
#define EACH_SLOT(F) F(0)
#elif VX_SLOTS == 2
#define EACH_SLOT(F) F(0) F(1)
#elif VX_SLOTS == 4
#define EACH_SLOT(F) F(0) F(1) F(2) F(3)
#elif VX_SLOTS == 8
#define EACH_SLOT(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7)
#else
#define EACH_SLOT(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) \
    F(16) F(17) F(18) F(19) F(20) F(21) F(22) F(23) F(24) F(25) F(26) F(27) F(28) F(29) F(30) F(31)
#endif
/* clang-format on */

/* `cells` is the step map, or the cell statistics for a projection. */
typedef struct {
    __global const uchar *voxels, *cells;
    __global const float *transfer;
} layer_buffers;

#define SLOT_PARAMETERS(i)                                                                                   \
    __global const uchar *restrict voxels##i, __global const uchar *restrict cells##i,                       \
        __global const float *restrict transfer##i,
#define SLOT_BUFFERS(i) {voxels##i, cells##i, transfer##i},

#if VX_PASS_IN_BUFFER
#define SCENE_ARGUMENT __global const scene *restrict scene_argument
#define SCENE_POINTER scene_argument
#else
#define SCENE_ARGUMENT scene scene_argument
#define SCENE_POINTER (&scene_argument)
#endif

/* Unrolling keeps a GPU's arrays of layers in registers, and its traits constant. LOOP_LAYERS is for large
 * bodies. Over half of up to 8 slots are in use. */
#define UNROLL_LAYERS(world, i)                                                                              \
    FOR_EACH (i, VX_SLOTS)                                                                                   \
        if (i <= VX_SLOTS / 2 || i < (world)->pass.layer_count)
#if VX_SLOTS == 1
#define LOOP_LAYERS(world, i) for (int i = 0; i < 1; i++)
#elif VX_LANES == 1 && VX_SLOTS <= VX_FEW_LAYERS
#define LOOP_LAYERS UNROLL_LAYERS
#else
#define LOOP_LAYERS(world, i) _Pragma("unroll 1") for (int i = 0; i < (world)->pass.layer_count; i++)
#endif
#if VX_LANES == 1 && VX_SLOTS > 1 && VX_SLOTS <= 8
#define FOR_LAYERS UNROLL_LAYERS
#else
#define FOR_LAYERS LOOP_LAYERS
#endif

/* Layers on one grid share the first layer's walk. */
#define WALK_OF(walks, i) (&(walks)[VX_ONE_GRID ? 0 : (i)])

#define SCENE_PARAMETERS                                                                                     \
    EACH_SLOT(SLOT_PARAMETERS)                                                                               \
    SCENE_ARGUMENT, __global const float *restrict own_rays, __global const int *restrict ray_list,          \
        __global vx_ray_state *restrict states, __global vx_fragment *restrict fragments,                    \
        __global const uchar *restrict light_grid, __global int *tile_counter

#define UNPACK_SCENE(world, buffers, source)                                                                 \
    PASS_SPACE const scene *world = SCENE_POINTER;                                                           \
    const layer_buffers buffers[VX_SLOTS] = {EACH_SLOT(SLOT_BUFFERS)};                                       \
    const ray_source source = {own_rays, ray_list}

/* The part of each ray that a launch covers, and where each layer is along it. */
typedef struct {
    interval whole; /* Within the layers' boxes and the clipping planes, up to the next surface. */
    interval here;  /* What is left of that in this launch's region. */
    vmask ready;    /* It has work here, and none before. */
} course;

INLINE course plan_course(PASS_SPACE const scene *world, const packet *rays, const progress *state,
                          vfloat stop, walk *walks)
{
    interval boxes = {VX_FAR, -VX_FAR}, region = {-VX_FAR, VX_FAR};
    FOR_LAYERS (world, i) {
        if (i > 0 && VX_ONE_GRID)
            break;
        walks[i] = begin_walk(&world->layers[i], rays);
        const interval inside = walks[i].inside;
        const vmask hit = inside.enter < inside.exit;
        boxes.enter = hit ? vmin(inside.enter, boxes.enter) : boxes.enter;
        boxes.exit = hit ? vmax(inside.exit, boxes.exit) : boxes.exit;
        region =
            (interval){vmax(walks[i].region.enter, region.enter), vmin(walks[i].region.exit, region.exit)};
    }
    const interval kept = clip_interval(&world->pass.rays, rays);
    course plan;
    plan.whole = (interval){vmax(boxes.enter, kept.enter), vmin(vmin(boxes.exit, kept.exit), stop)};
    const vfloat from = vmax(state->t, plan.whole.enter);
    plan.here = (interval){vmax(from, region.enter), vmin(plan.whole.exit, region.exit)};
    plan.ready = rays->valid & (plan.here.enter < plan.here.exit) &
                 (state->transmittance >= world->pass.stop_transmittance) &
                 (state->steps < world->pass.max_steps);
    if (!world->pass.in_order)
        plan.ready &= from >= region.enter - 1e-6f;
    return plan;
}
