/* Turns a user's voxels, of any real type, byte order and strides, into the rows of a brick. */
#ifndef VX_VOLUME_CONVERT_H
#define VX_VOLUME_CONVERT_H

#include "cl/transfer.h"
#include "volume/shared.h"

/* Integers of 8 and 16 bits are stored unsigned and halves as they are; `negate` reverses their order.
 * Wider types are stored as the float (raw - subtract) * multiply. */
typedef struct {
    char kind; /* NumPy's: 'b', 'u', 'i' or 'f'. */
    int bytes;
    bool swapped, negate;
    double subtract, multiply;
} vx_coding;

/* Part of an array: the address of its first voxel, and the strides in bytes along x, y and z. */
typedef struct {
    const char *data;
    ptrdiff_t strides[3];
} vx_voxel_view;

/* A VX_VOXEL_* value, or -1 for a type that is not supported. */
int vx_stored_type(const vx_coding *coding);
size_t vx_stored_bytes(int type);
/* Voxels from one row, and rows from one slice, to the next in a brick's buffer. */
size_t vx_row_pitch(int type, int width);
size_t vx_slice_rows(int type, int width, int height);

/* `view` holds `depth` of the brick's slices, from slice `z` of the volume on. */
vx_status vx_write_slices(const vx_coding *coding, const vx_voxel_view *view, const vx_brick_shape *shape,
                          int z, int depth, const vx_buffer *voxels, vx_error *error);

#endif
