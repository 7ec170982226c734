/* What the host and the kernels that fill the light volume both see. */
#ifndef VX_VOLUME_LIGHT_CELLS_H
#define VX_VOLUME_LIGHT_CELLS_H

/* The two bytes of a cell. */
enum { VX_DIRECT, VX_AMBIENT };

/* The cells that a launch covers. Extinction on the grid is per cell size. */
typedef struct {
    int size[3];
    int low[3], high[3]; /* Half-open. */
    float to_scene[3][4];
    float cell_size; /* In scene units. */
} vx_light_cells;

#ifdef __OPENCL_VERSION__
/* Runs the statement that follows for each run of `lanes` cells of this work-item. A CPU's takes a row. */
#define FOR_CELLS(cells, lanes, x, y, z)                                                                     \
    for (int x = (cells).low[0] + get_global_id(0) * (lanes), y = (cells).low[1] + get_global_id(1),         \
             z = (cells).low[2] + get_global_id(2);                                                          \
         x < (cells).high[0] && y < (cells).high[1]; x += get_global_size(0) * (lanes))
#define CELL_INDEX(cells, x, y, z) ((x) + (cells).size[0] * ((y) + (cells).size[1] * (z)))
#endif

#endif
