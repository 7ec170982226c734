/* A mesh's queries. */
#ifndef VX_MESH_QUERY_H
#define VX_MESH_QUERY_H

#include "mesh/batch.h"

/* Runs a kernel of mesh_query.cl that gives one row of results for each query. */
vx_status vx_mesh_query(const vx_mesh *mesh, const char *kernel, const vx_mesh_queries *queries,
                        const vx_mesh_results *results, vx_error *error);

/* The crossings of all rays, in pieces, since their number is known only at the end. */
typedef struct vx_crossing_piece vx_crossing_piece;

/* Fills `offsets`, which has an entry for each ray and then the total. Free `pieces` also after a failure. */
vx_status vx_mesh_cast_all(const vx_mesh *mesh, const vx_mesh_queries *rays, int64_t *offsets,
                           vx_crossing_piece **pieces, vx_error *error);
/* `results` has the columns of a cast, with a row for each crossing. */
void vx_crossings_copy(const vx_crossing_piece *pieces, const int64_t *offsets,
                       const vx_mesh_results *results);
void vx_crossings_free(vx_crossing_piece *pieces);

#endif
