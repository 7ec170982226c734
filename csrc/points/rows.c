#include "points/rows.h"

#include "base/memory.h"
#include "cl/transfer.h"

#include <math.h>
#include <stdio.h>

enum { BLOCK_ROWS = 256, GPU_GROUP = 256 };

/* Up to here, the rounding of 2 pi to a double costs less than 1e-8 radians. */
static const double LARGE_ANGLE = 1e7;
static const double TURN = 6.283185307179586;
/* Adding and taking away 1.5 * 2^52 rounds to a whole number, without a library call. */
static const double ROUNDER = 6755399441055744.0;

static float within_a_turn(double angle)
{
    if (fabs(angle) > LARGE_ANGLE)
        return (float)atan2(sin(angle), cos(angle));
    const double shifted = angle * (1 / TURN) + ROUNDER;
    return (float)(angle - (shifted - ROUNDER) * TURN);
}

void vx_rows_narrow(const vx_strided *rows, vx_row_kind kind, size_t first, size_t count, float *to)
{
    if (rows->item_bytes == VX_ROW_BYTES) {
        vx_pack(rows, first, count, to);
        return;
    }
    const bool packed = vx_strided_is_packed(rows, sizeof(double));
    for (size_t done = 0; done < count; done += BLOCK_ROWS, to += (size_t)3 * BLOCK_ROWS) {
        const size_t scalars = 3 * VX_MIN(BLOCK_ROWS, count - done);
        double block[3 * BLOCK_ROWS];
        const double *from = packed ? (const double *)rows->data + 3 * (first + done) : block;
        if (!packed)
            vx_pack(rows, first + done, scalars / 3, block);
        for (size_t i = 0; i < scalars; i++)
            to[i] = (float)from[i];
        for (size_t i = 0; kind == VX_STEPS && i < scalars; i += 3) {
            to[i] = within_a_turn(from[i]);
            to[i + 1] = within_a_turn(from[i + 1]);
        }
    }
}

typedef struct {
    const vx_strided *rows;
    vx_row_kind kind;
    size_t first;
} window;

static void narrow_window(void *context, size_t first, size_t count, void *to)
{
    const window *part = context;
    vx_rows_narrow(part->rows, part->kind, part->first + first, count, to);
}

vx_status vx_rows_write(const vx_strided *rows, vx_row_kind kind, size_t first, size_t count,
                        const vx_buffer *buffer, vx_error *error)
{
    window part = {rows, kind, first};
    return vx_buffer_write_items(buffer, 0, &(vx_converter){narrow_window, &part, count, VX_ROW_BYTES},
                                 error);
}

bool vx_rows_stay_wide(const vx_device *device, const vx_strided *rows)
{
    return rows && rows->item_bytes != VX_ROW_BYTES && device->info.shares_memory &&
           device->info.has_double && vx_strided_is_packed(rows, sizeof(double));
}

vx_status vx_rows_input(vx_device *device, const vx_strided *rows, vx_row_kind kind, size_t first,
                        size_t count, vx_buffer *buffer, vx_error *error)
{
    if (rows->item_bytes == VX_ROW_BYTES || vx_rows_stay_wide(device, rows))
        return vx_strided_input(device, rows, first, count, buffer, error);
    VX_CHECK(vx_buffer_create(device, count * VX_ROW_BYTES, buffer, error));
    return vx_rows_write(rows, kind, first, count, buffer, error);
}

vx_strided vx_rows_of(const float *rows, size_t count)
{
    vx_strided view = vx_strided_rows(rows, sizeof(float), false, 3, sizeof(float), 3);
    (void)vx_strided_add_axis(&view, count, VX_ROW_BYTES); /* The first axis always fits. */
    return view;
}

size_t vx_rows_batch(const vx_team *team, size_t row_bytes)
{
    const size_t capacity = vx_team_capacity(team, row_bytes) / 2; /* Half, so that float64 rows fit too. */
    return VX_CLAMP(capacity, VX_MIN_ROWS, VX_MAX_ROWS);
}

vx_status vx_rows_kernel(vx_device *device, const char *source, const char *options, const char *name,
                         const vx_kernel **kernel, vx_error *error)
{
    char all_options[128];
    (void)snprintf(all_options, sizeof all_options, "-DVX_LANES=%u %s", device->info.lanes, options);
    return vx_kernel_get(device, source, all_options, name, kernel, error);
}

vx_status vx_rows_launch(vx_device *device, const char *source, const char *options, const char *name,
                         size_t rows, size_t cpu_group, const vx_arg *args, size_t arg_count, vx_error *error)
{
    const uint32_t lanes = device->info.lanes;
    const vx_kernel *kernel = NULL;
    VX_CHECK(vx_rows_kernel(device, source, options, name, &kernel, error));
    const size_t group = lanes == 1 ? GPU_GROUP : cpu_group;
    const vx_range range = {{vx_ceil_div(rows, lanes)}, {VX_MIN(group, kernel->max_group_size)}};
    return vx_launch(kernel, range, args, arg_count, error);
}
