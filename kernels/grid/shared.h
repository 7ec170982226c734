/* What the host and the grid kernels both see. Every field has 32 bits. */
#ifndef VX_GRID_SHARED_H
#define VX_GRID_SHARED_H

#define VX_SUM 0
#define VX_MAXIMUM 1
#define VX_MINIMUM 2

/* The ways of getting values across blocks; grid/fall.h describes them. */
#define VX_BY_LAYERS 1
#define VX_BY_BANDS 2
#define VX_BY_TILES 3
#define VX_BY_EXCHANGE 4

/* Places in a fall's counters. From VX_FALL_FINISHED on, each row of tiles counts its finished tasks. */
#define VX_FALL_TICKETS 0
#define VX_FALL_STALLED 1
#define VX_FALL_FINISHED 32

/* A grid seen as layers and cut into tasks. Task t takes tile t % tiles through slab t / tiles. */
typedef struct {
    int layers, height, width;
    unsigned origin, layer_stride, row_stride; /* In cells and modulo 2^32, so a stride may go backwards. */
    unsigned cells;
    int wrap;
    int depth;                 /* Layers in a slab. */
    int own_height, own_width; /* Of the cells whose results a tile writes. */
    int margin_y, margin_x;    /* Of the ghost zone, on each side. */
    unsigned tiles_across, tiles;
    int span;                        /* A task depends on this many rows of tiles to each side. */
    unsigned pitch, band_cells;      /* Of one working layer of a band. */
    unsigned first_task, task_count; /* Of this launch. */
    unsigned first_ticket;
} vx_fall_layout;

#define VX_SLOPE_BITS 24

/* Parallel light in a fall's own axes. Pairs are (y, x). */
typedef struct {
    unsigned slope[2]; /* Cells sideways for each layer, 0 to 1, with VX_SLOPE_BITS after the point. */
    int side[2];       /* Which way that is: 1 or -1. */
    float blur[2];     /* What a ray gives to each neighbour for each layer: half the variance. */
    int first[2];      /* Where the grid starts in the layer, which also has rays that are about to enter. */
    int count[2];      /* The grid's cells. */
    float length;      /* Of the path through one layer, in the world. */
    float share;       /* Of the whole light. */
    int add;           /* To what other beams have left, instead of replacing it. */
} vx_beam;

/* A flood works on blocks of this many cells a side, each in one piece of memory. */
#define VX_BLOCK 16

/* Places in a flood's state. From VX_FLOOD_HEADER on come arrays by block; see grid/flood_queue.h. */
#define VX_FLOOD_COUNTS 0 /* Three: the blocks that wait for round r are counted at r % 3. */
#define VX_FLOOD_TICKETS 3
#define VX_FLOOD_ROUND 4    /* Where a launch of many rounds has stopped. */
#define VX_FLOOD_FINISHED 5 /* Tickets that are done. */
#define VX_FLOOD_CHANGED 9  /* Blocks that have ever changed. */
#define VX_FLOOD_RESTLESS 6
#define VX_FLOOD_INFINITE_SOURCE 7
#define VX_FLOOD_INFINITE_RESULT 8
#define VX_FLOOD_HEADER 32
#define VX_FLOOD_WORDS_PER_BLOCK (3 + VX_BLOCK)

/* A block that still changes after a sweep for each of its cells has a loop that feeds itself. */
#define VX_FLOOD_MAX_SWEEPS (VX_BLOCK * VX_BLOCK * VX_BLOCK + 2)

/* Triples are (x, y, z). Moves, and the faces they leave by, are numbered +x, -x, +y, -y, +z, -z. */
typedef struct {
    unsigned size[3], cells;
    unsigned blocks[3], block_count;
    unsigned block_height, block_depth; /* Less than VX_BLOCK only where the whole grid is. */
    int barred_move;                    /* Or -1. */
    int source_is_bytes;
    float winning_infinity;
    unsigned round;
    unsigned first_item, item_limit; /* The part of the round's list that a CPU's launch takes. */
    unsigned first_ticket;
    unsigned few_blocks;     /* Up to this many, a round is not worth a launch. */
    unsigned chained_rounds; /* The most that a GPU's launch runs; 0 for one round of any size. */
} vx_flood_layout;

#endif
