/* Ray state on the device: making it, and turning it into results. See finish.cl for what each step does. */
#ifndef VX_VOLUME_FINISH_H
#define VX_VOLUME_FINISH_H

#include "volume/pass.h"

/* With `clear`, every ray is at its start, and no fragment has been found. */
vx_status vx_states_create(vx_device *device, size_t count, bool clear, vx_buffer *states, vx_error *error);
vx_status vx_fragments_create(vx_device *device, size_t count, vx_buffer *fragments, vx_error *error);

/* Runs a kernel of finish.cl over `rays`, which is its first argument; `more` are the others. */
vx_status vx_finish_launch(vx_device *device, const char *name, vx_rays rays, const vx_arg *more,
                           size_t more_count, vx_error *error);

#endif
