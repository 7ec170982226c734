/* What the host and the mesh kernels both see. */
#ifndef VX_MESH_LAYOUT_H
#define VX_MESH_LAYOUT_H

/* A node of a tree is VX_NODE_ROWS rows of one word for each child: low x, high x, low y, high y, low z,
 * high z, the reference and padding. A reference is a node's number, 0 for no child (node 0 is the root), or
 * for a leaf the sign bit, its first place in the tree's order times 8, and its size less one. */
#define VX_NODE_ROWS 8
#define VX_CHILD_ROW 6
#define VX_WIDE_CHILDREN 8   /* On a CPU: one vector register. */
#define VX_NARROW_CHILDREN 4 /* On a GPU: one cache line. */
#define VX_TREE_MAX_BOXES (1 << 28)
/* The builder sees to it that no walk holds more entries than this. */
#define VX_TREE_STACK 128

#define VX_SORT_RUN 8        /* Keys that one work-item makes and sorts. */
#define VX_CLUSTER_CHUNK 512 /* Clusters that one work-group takes in a pass, */
#define VX_CLUSTER_SHRINK 4  /* and the factor by which it reduces them. */
#define VX_CLUSTER_RADIUS 8  /* How far one looks for a partner. Farther gives no better trees. */
#define VX_CLUSTER_WORDS 9   /* A box, a reference, a size and a height. */

/* Words of one triangle in leaf order: nine coordinates and the face's number. */
#define VX_WIDE_TRIANGLE_WORDS 10
#define VX_NARROW_TRIANGLE_WORDS 12

#define VX_WIDE_BLOCK 256 /* Queries that a CPU's work-item takes at a time. */
#define VX_MESH_COLUMNS 5
/* For each ray, after a word that counts them; a ray that crosses more walks again. */
#define VX_LISTED_LEAVES 15
#define VX_MESH_HIT_WORDS 7 /* Of a mesh_hit. */

/* A point p of the mesh lies at linear * p + offset in the scene. Matrices go row by row. */
typedef struct {
    float linear[9], inverse[9], offset[3];
} vx_mesh_instance;

/* One launch of a query kernel. */
typedef struct {
    unsigned count;
    unsigned closed;                 /* Whether the mesh has no holes. */
    unsigned row_length;             /* Where the rays are those of a picture; else 0. */
    int exponent;                    /* The scene's coordinates are the inputs' times 2 ^ exponent. */
    float constants[4][3];           /* Origin, direction, tmin and tmax, where there is no array. */
    unsigned start[VX_MESH_COLUMNS]; /* The first word of each result in its buffer. */
} vx_mesh_batch;

/* Voxel centres, x first, relative to the scene's centre. */
typedef struct {
    unsigned size[3];
    float first[3], step[3];
    unsigned closed;
    int exponent;
} vx_mesh_grid;

#define VX_WIDE_VOXEL_RUN 32 /* Voxels whose distances a CPU's work-item finds in a row. */

#endif
