/* Surfaces along rays. Each kind of surface offers its nearest hit, and the nearest of all stays. */
#include "volume/ray.h"

/* Replaces the fragments of `hit` lanes. */
INLINE void store_fragments(__global vx_fragment *fragments, const packet *rays, vmask hit, vec3 color,
                            vfloat opacity, vfloat t, int layer, vint face, vint instance)
{
    const vint item = hit & rays->valid ? rays->item : (vint)-1;
    for (int lane = 0; lane < VX_LANES; lane++)
        if (INT_LANE(item, lane) >= 0)
            fragments[INT_LANE(item, lane)] =
                (vx_fragment){{LANE(color.v[0], lane), LANE(color.v[1], lane), LANE(color.v[2], lane)},
                              LANE(opacity, lane),
                              LANE(t, lane),
                              layer,
                              INT_LANE(face, lane),
                              INT_LANE(instance, lane)};
}
