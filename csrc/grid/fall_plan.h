/* Chooses how a fall is cut into tasks. */
#ifndef VX_GRID_FALL_PLAN_H
#define VX_GRID_FALL_PLAN_H

#include "grid/fall.h"

/* The work, in units of `cell_cost`, that takes one compute unit some tens of milliseconds at most. */
enum { VX_UNIT_WORK = 1 << 28 };

/* Completes `plan` and fills in `layout`, for work-groups of at most `max_group` items. */
vx_status vx_fall_lay_out(const vx_device_info *device, const vx_fall *fall, size_t max_group,
                          vx_fall_plan *plan, vx_fall_layout *layout, vx_error *error);

#endif
