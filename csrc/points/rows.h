/* What the point engines share: rows of three floats on the device, and how their kernels are launched. */
#ifndef VX_POINTS_ROWS_H
#define VX_POINTS_ROWS_H

#include "cl/launch.h"
#include "cl/pack.h"
#include "cl/team.h"

enum { VX_ROW_BYTES = 3 * sizeof(float) };
/* Rows worth a launch of their own, and the most that one launch takes. */
enum { VX_MIN_ROWS = 1 << 16, VX_MAX_ROWS = 1 << 24 };

typedef enum {
    VX_POSITIONS,
    VX_STEPS /* The first two columns are angles, and lose whole turns before they lose digits. */
} vx_row_kind;

/* Rows [first, first + count) of three float32 or float64, as float32, on the calling thread. */
void vx_rows_narrow(const vx_strided *rows, vx_row_kind kind, size_t first, size_t count, float *to);
/* The same, to the start of a buffer. */
vx_status vx_rows_write(const vx_strided *rows, vx_row_kind kind, size_t first, size_t count,
                        const vx_buffer *buffer, vx_error *error);
/* Whether the device reads these rows in place, as float64. `rows` may be NULL. */
bool vx_rows_stay_wide(const vx_device *device, const vx_strided *rows);
/* As vx_buffer_input(): float32 unless they stay wide. The caller releases the buffer, also after a failure.
 */
vx_status vx_rows_input(vx_device *device, const vx_strided *rows, vx_row_kind kind, size_t first,
                        size_t count, vx_buffer *buffer, vx_error *error);
/* A view of packed float32 rows. */
vx_strided vx_rows_of(const float *rows, size_t count);

/* The largest batch for which every member has room, at `row_bytes` in the largest of up to four buffers. */
size_t vx_rows_batch(const vx_team *team, size_t row_bytes);

/* As vx_kernel_get(), with the device's VX_LANES. */
vx_status vx_rows_kernel(vx_device *device, const char *source, const char *options, const char *name,
                         const vx_kernel **kernel, vx_error *error);
/* Queues a kernel whose work-items take VX_LANES rows each, in groups of `cpu_group` where lanes are many. */
vx_status vx_rows_launch(vx_device *device, const char *source, const char *options, const char *name,
                         size_t rows, size_t cpu_group, const vx_arg *args, size_t arg_count,
                         vx_error *error);

#endif
