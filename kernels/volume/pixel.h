/* Turns premultiplied colours into RGBA pixels. */
#include "volume/ray.h"

#ifdef VX_NVIDIA
#define DECLARE_TRAY(name) __local int2 name[VX_GROUP_SIZE]

/* These GPUs write to the host's memory, where a warp's four rows of 32 bytes take twice as long as one of
 * 128. So a group trades its pixels for whole rows, if all of it is here to do so. */
INLINE void trade_pixels(PASS_SPACE const vx_rays *set, __local int2 *tray, vint *item, vuint *packed)
{
    const int width = VX_GROUP_SIZE / VX_WARP_HEIGHT, own = get_local_id(0);
    if (get_local_size(0) != VX_GROUP_SIZE || set->left + (get_group_id(0) + 1) * width > set->right ||
        set->top + (get_group_id(1) + 1) * VX_WARP_HEIGHT > set->bottom)
        return;
    tray[ROW_OF_ITEM(own) * width + COLUMN_OF_ITEM(own)] = (int2)(*item, *packed);
    barrier(CLK_LOCAL_MEM_FENCE);
    *item = tray[own].x, *packed = tray[own].y;
}
#else
#define DECLARE_TRAY(name) __local int2 *name = 0
#define trade_pixels(set, tray, item, packed)
#endif

INLINE void store_pixels(__global uchar *image, PASS_SPACE const vx_canvas *canvas,
                         PASS_SPACE const vx_rays *set, __local int2 *tray, vint item, vmask valid,
                         vec3 color, vfloat transmittance)
{
    const vfloat alpha = 1.0f - transmittance;
    vfloat channels[4] = {0.0f, 0.0f, 0.0f, canvas->transparent ? alpha : (vfloat)1.0f};
    const vfloat gain = canvas->transparent ? (alpha > 0.0f ? 1.0f / alpha : (vfloat)0.0f) : (vfloat)1.0f;
    FOR_AXES (i)
        channels[i] = vclamp(color.v[i] * gain + transmittance * canvas->background[i], 0.0f, 1.0f);

    item = valid ? item : (vint)-1;
    if (canvas->as_float) {
        for (int lane = 0; lane < VX_LANES; lane++)
            if (INT_LANE(item, lane) >= 0)
                vstore4((float4)(LANE(channels[0], lane), LANE(channels[1], lane), LANE(channels[2], lane),
                                 LANE(channels[3], lane)),
                        INT_LANE(item, lane), (__global float *)image);
        return;
    }
    vuint packed = 0;
    FOR_EACH (i, 4)
        packed |= as_vuint(to_vint(channels[i] * 255.0f + 0.5f)) << 8 * i;
    trade_pixels(set, tray, &item, &packed);
    for (int lane = 0; lane < VX_LANES; lane++)
        if (INT_LANE(item, lane) >= 0)
            ((__global int *)image)[INT_LANE(item, lane)] = INT_LANE(packed, lane);
}
