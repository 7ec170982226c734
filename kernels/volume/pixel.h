/* Turns premultiplied colours into RGBA pixels. */
#include "volume/ray.h"

INLINE void store_pixels(__global uchar *image, PASS_SPACE const vx_canvas *canvas, vint item, vmask valid,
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
    for (int lane = 0; lane < VX_LANES; lane++)
        if (INT_LANE(item, lane) >= 0)
            ((__global int *)image)[INT_LANE(item, lane)] = INT_LANE(packed, lane);
}
