/* The grid of a scene's light volume, and the scene's extinction on it. */
#ifndef VX_VOLUME_LIGHT_GRID_H
#define VX_VOLUME_LIGHT_GRID_H

#include "cl/launch.h"
#include "volume/light_cells.h"
#include "volume/scene.h"

/* Cells about as long on every side, along the first layer's axes, with one empty cell all round. */
typedef struct {
    uint32_t size[3];
    double to_world[3][4];
    double cell_size; /* In world units. */
} vx_light_grid;

/* The same for every member of the team, so that their bands match. */
vx_light_grid vx_light_grid_plan(const vx_scene *scene);
/* All its cells, as kernels take them. */
vx_light_cells vx_light_grid_cells(const vx_light_grid *grid, const vx_scene *scene);

static inline size_t vx_light_grid_count(const vx_light_grid *grid)
{
    return (size_t)grid->size[0] * grid->size[1] * grid->size[2];
}

/* Runs a kernel that uses FOR_CELLS in bounded launches. `cells` is one of `args`, and is changed between
 * them. `cost` is that of a cell, in samples of a volume. */
vx_status vx_cells_launch(const vx_kernel *kernel, vx_light_cells *cells, double cost, const vx_arg *args,
                          size_t arg_count, vx_error *error);

/* Makes a float for each cell: the extinction of all layers, per cell size. The caller releases it, also
 * after an error. */
vx_status vx_light_grid_extinction(const vx_light_grid *grid, const vx_scene *scene, unsigned member,
                                   vx_buffer *extinction, vx_error *error);

#endif
