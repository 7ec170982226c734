/* What the host and the volume kernels both see. Structs hold only 32-bit fields.
 *
 * Scene space is the world, recentred and scaled in float64 so that the scene is about one unit across.
 * Index space has a volume's voxel centres at whole numbers, with x the axis that is contiguous in memory. */
#ifndef VX_VOLUME_SHARED_H
#define VX_VOLUME_SHARED_H

#define VX_VOXEL_U8 0
#define VX_VOXEL_U16 1
#define VX_VOXEL_F16 2
#define VX_VOXEL_F32 3

#define VX_LINEAR 0
#define VX_NEAREST 1
#define VX_CUBIC 2
#define VX_SMOOTH_LABELS 3 /* The label with the most trilinear weight. */

/* Where each is in a layer's byte of VX_TRAITS. */
enum { VX_TRAIT_TYPE = 0, VX_TRAIT_INTERPOLATION = 2, VX_TRAIT_LABELS = 4, VX_TRAIT_KNOWN = 6 };

#define VX_MODE_COMPOSITE 0
#define VX_MODE_MAX 1
#define VX_MODE_MIN 2
#define VX_MODE_MEAN 3
#define VX_MODE_SUM 4
#define VX_MODE_ISO 5
#define VX_MODE_SLICE 6

/* Cell c covers positions 4c - 1 to 4c + 3 of an axis; a block is 4 cells a side. */
#define VX_CELL 4
#define VX_BLOCK_SHIFT 2
/* Rows repeat their end voxels this often on each side, so that x neighbours load together. */
#define VX_ROW_HALO 2
#define VX_ROW_SHARERS 32 /* Work-items that copy one row of voxels on a GPU. */
/* Bytes past the end of a buffer that wide loads may touch. */
#define VX_LOAD_SLACK 512

/* A cell's byte in the step map is a kind and a rate or, below VX_CELL_ACTIVE, the Chebyshev distance to the
 * next cell that is not empty. */
#define VX_CELL_ACTIVE 0x20
#define VX_CELL_KIND 0xE0
#define VX_CELL_CALM 0x20   /* As gentle, but steps run through the whole block. */
#define VX_CELL_GENTLE 0x40 /* Midpoints, classified by the table. */
#define VX_CELL_GRAINY 0x60 /* As gentle, but may be noise. Only while a map is being built. */
#define VX_CELL_EXACT 0x80  /* Values at both ends of a step, integrated through the pieces. */
#define VX_CELL_ROUGH 0xA0  /* The same, and steps also end on voxel-centre planes, where the field kinks. */
#define VX_CELL_CUBES 0xC0  /* Midpoints through the pieces, and steps end on voxel faces. */
#define VX_CELL_RATE 0x1F   /* About 2^(rate / 4 - 4) steps for each voxel of length. */
#define VX_RATE_OF(code, as_float) as_float((((code)&VX_CELL_RATE) << 21) + (123 << 23))
#define VX_MAX_DISTANCE 16
#define VX_RUNS_PER_ITEM 64 /* On a CPU, where a work-item costs as much as several runs of cells. */
/* Catmull-Rom's negative weights sum to at most (1.25^3 - 1) / 2 in three dimensions. */
#define VX_CUBIC_OVERSHOOT 0.477f

/* A transfer function is a list of pieces, each a record of these floats. Along a piece, f runs from 0 to 1.
 */
enum {
    VX_START,
    VX_INVERSE_WIDTH, /* 0 for the two unbounded pieces, which both start at their finite end. */
    VX_INTEGRAL,      /* Of extinction over value, up to the start. */
    VX_EXTINCTION,    /* Per voxel length: three coefficients in f. */
    VX_COLOR = VX_EXTINCTION + 3,
    VX_COLOR_CHANGE = VX_COLOR + 3,
    /* Running totals that choose step lengths; each is followed by its growth along the piece. */
    VX_VARIATION = VX_COLOR_CHANGE + 3,
    VX_BEND = VX_VARIATION + 2,
    VX_HUE = VX_BEND + 2,
    VX_SWING = VX_HUE + 2,
    VX_SHOWN_BEFORE = VX_SWING + 2, /* How many earlier pieces are not transparent. */
    VX_HUE_BEND,                    /* The colour's part of VX_BEND, which grows only between pieces. */
    VX_FIELDS = VX_SHOWN_BEFORE + 4 /* Whole float4s. */
};

/* Its buffer holds, from these words on:
 * - the first VX_FEW_PIECES records as one column for each field, which fits a CPU's registers;
 * - a guide, with one row for each VX_GUIDE_BINS rows of the table;
 * - a table of VX_TABLE_BINS rows and one beyond each end, highest value first;
 * - the records, from vx_transfer_shape.records. */
#define VX_FEW_PIECES 32
#define VX_TABLE_BINS 2048
#define VX_GUIDE_BINS 4
#define VX_GUIDE_ROWS (VX_TABLE_BINS / VX_GUIDE_BINS + 2)
enum { VX_GUIDE = VX_FIELDS * VX_FEW_PIECES, VX_TABLE = VX_GUIDE + 4 * VX_GUIDE_ROWS };

/* The first and last piece that a value can lie in, and where the first ends. */
typedef struct {
    unsigned first, last;
    float first_end, padding;
} vx_guide_row;

/* Multiples of 255 and of 20, so that 8-bit and round colours are exact. */
#define VX_RED_LEVELS 2040
#define VX_GREEN_LEVELS 2040
#define VX_BLUE_LEVELS 1020
typedef struct {
    float extinction;
    unsigned color; /* From the lowest bit: 11 of red, 11 of green and 10 of blue. */
} vx_table_row;

/* The rays that a CPU core takes at a time. */
#define VX_TILE_WIDTH 32
#define VX_TILE_HEIGHT 16
/* The rays that a GPU runs in step, and how many of them share a work-group. */
enum { VX_WARP_WIDTH = 8, VX_WARP_HEIGHT = 4, VX_WARP_SIZE = VX_WARP_WIDTH * VX_WARP_HEIGHT };
enum { VX_GROUP_SIZE = 128 };
enum { VX_MAX_LAUNCH_ROWS = 65535 * VX_WARP_HEIGHT }; /* NVIDIA's limit on groups in y. */
#define VX_MAX_CLIP_PLANES 12
#define VX_MAX_LAYERS 32
#define VX_FEW_LAYERS 4 /* A GPU has code of its own for each of this many. */
#define VX_MAX_GRADIENT_POINTS 8
#define VX_OPAQUE (1.0f / 1024) /* A ray stops below this transmittance. */
#define VX_FAR 1e30f

/* The part of a volume that one buffer holds. */
typedef struct {
    int type;                    /* VX_VOXEL_* */
    int first[3], last[3];       /* The voxels held, halo included. */
    float lowest[3], highest[3]; /* The same as floats. */
    int last_corner[3];          /* The last voxel that has a next one, or a row's halo, to blend with. */
    int is_whole;                /* It is the volume's only brick. */
    unsigned row_stride, slice_stride;                  /* In voxels; 0 along an axis of one voxel. */
    unsigned origin;                                    /* Where voxel (0, 0, 0) would be, modulo 2^32. */
    int first_cell[3], cell_count[3];                   /* The cells that it owns. */
    int cell_row_stride, cell_slice_stride, cell_plane; /* A plane holds one value for every cell. */
    int block_row_stride, block_slice_stride, block_plane;
} vx_brick_shape;

typedef struct {
    int piece_count, records;
    float table_low, table_scale;
    float shown_low, shown_high;   /* Values outside are transparent. */
    float first_point, last_point; /* Beyond them nothing changes. */
    float least_extinction;        /* Below this, a ray crosses the volume before its light is spent. */
    int label_count;               /* Above 0, the table has this many rows, one for each label. */
} vx_transfer_shape;

/* What a step map depends on, besides the brick and the transfer function. */
typedef struct {
    int lit, interpolation, skip_empty;
    int surface; /* Active cells are those that hold a shown value, and have no rate. */
} vx_map_options;

typedef struct {
    vx_brick_shape brick;
    vx_transfer_shape transfer;
    int present; /* 0 where the brick is known to be transparent and is not loaded. */
    int interpolation;
    int size[3];
    float to_index[3][4];
    float region_low[3], region_high[3];   /* The brick's share of index space; outer bricks reach far out. */
    float voxels_per_unit, slabs_per_unit; /* Of t: voxel lengths, and the transfer function's slabs. */
    float fixed_rate, follows_map;         /* Steps for each voxel of length and 0, or 0 and 1. */
    float zero;                            /* The stored value that sums count from. */
    float floor;                           /* A sum takes lower values as this. */
    float color[3];                        /* Of its isosurface. */
    int gradient_points;
    float gradient_at[VX_MAX_GRADIENT_POINTS], gradient_gain[VX_MAX_GRADIENT_POINTS];
} vx_layer;

/* The ray of pixel (x, y) is [0] + x * [1] + y * [2], for both origin and direction. */
typedef struct {
    float origin[3][3], direction[3][3];
    float eye_distance; /* From the eye to the origin, in lengths of the direction before it is normalised. */
    float corner[2];    /* Added to (x, y). */
} vx_camera;

typedef struct {
    int lit, directional;
    float direction[3];
    float ambient, diffuse, specular, shininess;
    int shadows, occlusion;
    int grid_size[3]; /* Of the light volume. */
    float to_grid[3][4];
    float grid_axes[3][3]; /* The rows of to_grid, with a length of 1. */
} vx_light;

/* How colours become pixels. */
typedef struct {
    int as_float, transparent;
    float background[3];
} vx_canvas;

/* Which rays a launch serves, and where they may go. */
typedef struct {
    vx_camera camera;
    float to_scene[4];            /* For a user's rays: scene = origin * [3] + [0..2]. */
    int width, first_row;         /* Ray (x, y) is item (y - first_row) * width + x of the buffers. */
    int left, top, right, bottom; /* Half-open. With a list of rays, items are places in it. */
    int count;                    /* Items in the buffers. */
    int fresh;                    /* The state holds nothing yet. */
    int clip_count;
    float clip[VX_MAX_CLIP_PLANES][4]; /* Kept where the dot product with (x, y, z, 1) is positive. */
} vx_rays;

typedef struct {
    vx_rays rays;
    vx_light light;
    vx_canvas canvas;
    int layer_count;
    int add_colors;
    int in_order; /* Regions come front to back, so a ray may jump to this one. */
    int max_steps;
    float stop_transmittance;
    float care;      /* Gentle cells take longer steps once the transmittance is under its inverse. */
    int first_layer; /* The scene's number for layers[0]. */
} vx_pass;

/* A ray whose projection, times `sign`, is above `ceiling` cannot gain from a region. */
typedef struct {
    int slot;
    float sign, ceiling;
} vx_query;

/* How a projection or a depth is read out: value = (stored - zero) * scale + offset. */
typedef struct {
    int mode, raw, add, outline;
    float zero, scale, offset;
    float world_length; /* Of one scene unit. */
} vx_readout;

/* A ray's saved progress. A projection keeps its value and length in color[0] and color[1]. */
typedef struct {
    float color[3], transmittance;
    float base, t; /* It has come base + t along the ray; only t changes within a scene. */
    int steps;     /* Taken in this call. */
    int layer;     /* The one that stopped it, when depth is wanted. */
} vx_ray_state;

/* The next surface along a ray, in the same t. */
typedef struct {
    float color[3], opacity;
    float t; /* VX_FAR for none. */
    int layer, face, instance;
} vx_fragment;

#endif
