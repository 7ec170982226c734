/* Takes rays through every brick of some layers, loading those that any ray still needs. */
#ifndef VX_VOLUME_SWEEP_H
#define VX_VOLUME_SWEEP_H

#include "volume/pass.h"
#include "volume/regions.h"

/* For a camera's rays, front to back; whole sweeps take any rays, and no view. Work may still be queued on
 * return. */
vx_status vx_sweep_view(const vx_sweep *sweep, const vx_view *view, vx_error *error);
/* For any rays, over regions in the order given. A ray advances only if it is waiting at a region, unless
 * pass.in_order is set. `progressed` tells whether any had work. */
vx_status vx_sweep_regions(const vx_sweep *sweep, const vx_regions *regions, const vx_view *view,
                           bool *progressed, vx_error *error);

/* Loads a layer's brick into the stage, unless its range shows that nothing of it can be seen. */
vx_status vx_stage_load(const vx_sweep *sweep, unsigned layer, size_t brick, bool with_cells, vx_stage *stage,
                        vx_error *error);

#endif
