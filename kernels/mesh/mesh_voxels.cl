/* Fills a grid from a mesh by the rule of `contains`, but with one ray for a whole row of voxels. A voxel's
 * byte has a bit for the vote of each axis. Each launch does items `first` up to `end`. */
#include "mesh/nearest.h"

#define CROSSED 8 /* An odd number of crossings lies between this voxel and the next. */

#if VX_WIDE_TREE
#define RUN VX_WIDE_VOXEL_RUN
#else
#define RUN 1
#endif

#define GRID_PARAMETERS                                                                                      \
    MESH_PARAMETERS, vx_mesh_grid grid, ulong first, ulong end, uint axis, global uchar *votes,              \
        global float *voxels

INLINE float3 voxel_centre(const vx_mesh_grid *grid, ulong voxel)
{
    const ulong row = voxel / grid->size[0];
    const float3 index = (float3)(voxel % grid->size[0], row % grid->size[1], row / grid->size[1]);
    return fma(index, vload3(0, grid->step), vload3(0, grid->first));
}

kernel void vote_rows(GRID_PARAMETERS)
{
    const ulong row = first + get_global_id(0);
    if (row >= end)
        return;
    const mesh_scene scene = MESH_SCENE;
    const ulong stride = (axis > 0 ? grid.size[0] : 1) * (ulong)(axis > 1 ? grid.size[1] : 1);
    const int length = grid.size[axis];
    const ulong start = row / stride * stride * length + row % stride;
    global uchar *cells = votes + start;
    const float3 direction = (float3)(axis == 0, axis == 1, axis == 2);
    const mesh_ray ray = make_ray(voxel_centre(&grid, start), direction, 0, INFINITY, grid.exponent);

    mesh_hit hit;
    FOR_EACH_INSTANCE (walk, &scene, &ray) {
        int low = length, high = -1;
        FOR_EACH_CROSSING (hit, walk, &scene, &ray) {
            const int before = (int)fmin(ceil(hit.t * ray.unit / grid.step[axis]), (float)length) - 1;
            if (before >= 0) {
                cells[before * stride] ^= CROSSED;
                low = min(low, before);
                high = max(high, before);
            }
        }
        for (int i = high, inside = 0; i >= 0 && (i >= low || inside); i--) {
            const uchar cell = cells[i * stride];
            inside ^= cell / CROSSED;
            cells[i * stride] = cell % CROSSED | inside << axis;
        }
    }
}

INLINE bool is_inside(const vx_mesh_grid *grid, uchar votes)
{
    return (grid->closed ? votes : votes & (votes - 1)) != 0;
}

kernel void fill_occupancy(GRID_PARAMETERS)
{
    const ulong voxel = first + get_global_id(0);
    if (voxel < end)
        voxels[voxel] = is_inside(&grid, votes[voxel]);
}

kernel void fill_distances(GRID_PARAMETERS)
{
    const mesh_scene scene = MESH_SCENE;
    const ulong run = first + get_global_id(0), total = (ulong)grid.size[0] * grid.size[1] * grid.size[2];
    float3 previous = NAN;
    for (ulong voxel = run * RUN; run < end && voxel < min((run + 1) * RUN, total); voxel++) {
        /* The last voxel's nearest point bounds this one's search, unless rounding hides it. */
        const float3 point = voxel_centre(&grid, voxel) * power_of_two(grid.exponent), way = previous - point;
        float limit = fmin(1.001f * (way.x * way.x + way.y * way.y + way.z * way.z), FLT_MAX);
        mesh_nearest nearest;
        while ((nearest = find_nearest(&scene, point, limit)).face < 0 && limit < FLT_MAX)
            limit = FLT_MAX;
        previous = point + nearest.offset;
        const float distance = nearest_distance(nearest, grid.exponent);
        voxels[voxel] = is_inside(&grid, votes[voxel]) ? -distance : distance;
    }
}
