/* The packets that a work-item marches side by side.
 *
 * A step is one long chain of dependent instructions, which leaves most of a CPU core idle. So it is cut into
 * short stages, and each stage is a loop over the packets that need it: the core overlaps their chains. On a
 * GPU the crew is one ray, and the stages are straight code. */
#include "volume/scene.h"

/* More than 64 rays gain nothing, since their state leaves the cache. With many layers it would also overflow
 * a stack. */
#if VX_LANES == 1 || VX_SLOTS > 8
#define CREW 1
#else
#define CREW (64 / VX_LANES)
#endif

/* One packet on its way. Lanes that are not live stay where they are. */
typedef struct {
    walk walks[VX_ONE_GRID ? 1 : VX_SLOTS];
    progress state;
    vfloat exit;
    vmask live;
    vfloat fronts[VX_SLOTS];      /* Each layer's value at the end of a step with two ends, */
    vfloat front_times[VX_SLOTS]; /* and the t of that end. */
    int leads[VX_SLOTS];
    packet rays;
    vint x, y;
    vmask changed;
} runner;

/* Some of the crew: bit k stands for packet k. */
typedef uint squad;

#ifdef __BMI__
#define FIRST_MEMBER(group) __builtin_ctz(group)
#else
#define FIRST_MEMBER(group) (31 - clz((group) & -(group)))
#endif

#if CREW == 1
#define FOR_MEMBERS(group, k) for (int k = 0; k < 1 && (group); k++)
#else
#define FOR_MEMBERS(group, k)                                                                                \
    for (uint left = (group), k; left && (k = FIRST_MEMBER(left), true); left &= left - 1)
#endif
#define IS_MEMBER(group, k) (((group) >> (k)&1) != 0)
#define MEMBER_IF(condition, k) ((uint)(condition) << (k))
