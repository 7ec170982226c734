/* A volume is a grid of bricks, kept on each device of a team. A resident volume holds them all, and is one
 * brick unless that would pass the size of an allocation. A streamed one loads bricks as they are needed.
 * Axes are x, y, z with x contiguous on the device. Drawing and finding the range need the lock. */
#ifndef VX_VOLUME_VOLUME_H
#define VX_VOLUME_VOLUME_H

#include "cl/team.h"
#include "volume/convert.h"
#include "volume/pieces.h"

enum { VX_MAX_SIDE = 1 << 17, VX_MAX_BRICKS = 1 << 20 };

/* Gives the voxels of a box, and keeps them valid until `release`. Called on any of the team's threads. */
typedef struct {
    vx_status (*read)(void *context, const int first[3], const int size[3], vx_voxel_view *view, void **token,
                      vx_error *error);
    void (*release)(void *context, void *token);
    void *context;
} vx_source;

typedef struct {
    int size[3];
    double to_world[3][4];
    vx_coding coding;
    double offset, scale;   /* value = offset + scale * stored, with scale > 0. */
    double zero;            /* The stored value that a raw 0 becomes. */
    int brick_cells[3];     /* Whole blocks, as is the shift. */
    int brick_shift[3];     /* The first brick has this many more cells, which lines halos up with a file's
                               chunks. */
    int slab_depth;         /* Reads end at multiples of this many slices. */
    uint64_t budget;        /* Bytes for streamed bricks on each device; 0 for a resident volume. */
    uint64_t shared_budget; /* If not 0, bricks also give way once a device has this much in use. */
    /* Unless all 0, the first cell and the end, on borders of blocks, of the only part that is held and
     * drawn. That part is one streamed brick, and rays take the same steps in it as in the whole volume. */
    int window[2][3];
} vx_volume_spec;

typedef struct vx_step_map {
    uint64_t serial; /* The transfer function's. */
    vx_map_options options;
    uint64_t last_frame;
    vx_buffer cells;
    struct vx_step_map *next; /* Most recently used first. */
} vx_step_map;

typedef struct {
    vx_buffer voxels;
    vx_buffer statistics[2]; /* For linear and for cubic interpolation; built on first use. */
    bool has_blocks[2];
    vx_step_map *maps;
    bool range_known;      /* It stays known after the brick is dropped. */
    float lowest, highest; /* Stored values, halo included. Lowest is above highest if all are holes. */
    uint64_t last_frame, last_use;
} vx_brick;

typedef struct {
    vx_device *device;
    vx_brick *bricks;
    size_t *loaded, loaded_count; /* Indices of a streamed volume's bricks on the device. */
    uint64_t uses;
    uint64_t bricks_read;
    struct vx_light_cache *light;
    uint64_t light_bytes; /* Of a streamed volume's budget, set aside for that. */
} vx_store;

typedef struct {
    vx_volume_spec spec;
    vx_value_space values;
    double to_index[3][4];
    int bricks[3];
    size_t brick_count;
    vx_team team;
    vx_store stores[VX_MAX_DEVICES];
    uint64_t frame; /* Raised by each lock. */
    vx_mutex lock;
    uintptr_t owner; /* The thread that holds the lock. */
} vx_volume;

/* A resident volume is then filled by vx_volume_fill() or vx_volume_adopt(). */
vx_status vx_volume_create(const vx_team *team, const vx_volume_spec *spec, vx_volume **volume,
                           vx_error *error);
void vx_volume_destroy(vx_volume *volume);
/* Members after the first `members` read from a scene's source when they first draw. */
vx_status vx_volume_fill(vx_volume *volume, unsigned members, const vx_source *source, vx_error *error);
/* From packed floats that are already on the volume's one device. */
vx_status vx_volume_adopt(vx_volume *volume, const vx_buffer *floats, vx_error *error);

/* Fails, and does not hang, when a callback uses the volume that it was called for. */
vx_status vx_volume_lock(vx_volume *volume, vx_error *error);
void vx_volume_unlock(vx_volume *volume);

/* The lowest and highest stored value. Reads the bricks of a streamed volume whose range is not yet known. */
vx_status vx_volume_range(vx_volume *volume, const vx_source *source, float range[2], vx_error *error);
/* Copies `count` boxes of one size out of a resident volume, as stored and packed. They lie within it. */
vx_status vx_volume_read(vx_volume *volume, const int (*corners)[3], size_t count, const int size[3],
                         void *to, vx_error *error);

/* Whether both put their voxels in the same places. Their sizes may differ. */
bool vx_share_a_grid(const vx_volume *a, const vx_volume *b);

static inline bool vx_is_streamed(const vx_volume *volume)
{
    return volume->spec.budget != 0;
}

static inline bool vx_has_window(const vx_volume *volume)
{
    return volume->spec.window[1][0] != 0;
}

#endif
