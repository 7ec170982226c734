/* Vertices to rows (x / w, y / w, z / w, w), with NaN for the first three unless w > 0. */
#ifndef VX_POINTS_VERTICES_H
#define VX_POINTS_VERTICES_H

#include "points/rows.h"

/* Little-endian integers of 1 or 2 32-bit words, whose values fit the first. */
typedef struct {
    const uint32_t *data; /* NULL for none. */
    uint32_t words;
} vx_indices;

typedef struct {
    vx_strided vertices; /* Rows of float32 or float64. With `picks`, they must fit one allocation. */
    uint32_t columns;    /* 3 or 4. */
    vx_indices picks;
    size_t picked;          /* The length of `picks` and `instances`; without picks, the count of vertices. */
    const double *matrices; /* 4x4, row by row. */
    size_t matrix_count;
    vx_indices instances; /* A matrix for each picked vertex. Without, every matrix takes every one. */
    float *out;           /* Aligned to 16 bytes. */
} vx_vertex_job;

vx_status vx_transform_vertices(const vx_team *team, const vx_vertex_job *job, vx_error *error);

#endif
