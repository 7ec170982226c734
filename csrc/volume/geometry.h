/* Affine maps and boxes, in float64. */
#ifndef VX_VOLUME_GEOMETRY_H
#define VX_VOLUME_GEOMETRY_H

#include <math.h>
#include <stdbool.h>

typedef struct {
    double low[3], high[3];
} vx_box;

#define VX_EMPTY_BOX ((vx_box){{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}})

static inline double vx_dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void vx_transform(const double map[3][4], const double point[3], double result[3])
{
    for (int i = 0; i < 3; i++)
        result[i] = vx_dot(map[i], point) + map[i][3];
}

static inline void vx_box_corner(const vx_box *box, int corner, double point[3])
{
    for (int i = 0; i < 3; i++)
        point[i] = corner >> i & 1 ? box->high[i] : box->low[i];
}

static inline vx_box vx_box_union(vx_box a, vx_box b)
{
    for (int i = 0; i < 3; i++)
        a.low[i] = fmin(a.low[i], b.low[i]), a.high[i] = fmax(a.high[i], b.high[i]);
    return a;
}

static inline vx_box vx_box_intersection(vx_box a, vx_box b)
{
    for (int i = 0; i < 3; i++)
        a.low[i] = fmax(a.low[i], b.low[i]), a.high[i] = fmin(a.high[i], b.high[i]);
    return a;
}

/* Whether it is thinner than `thickness` on any axis. */
static inline bool vx_box_is_thin(vx_box box, double thickness)
{
    return !(box.high[0] - box.low[0] >= thickness && box.high[1] - box.low[1] >= thickness &&
             box.high[2] - box.low[2] >= thickness);
}

/* The smallest box around the mapped one. */
vx_box vx_box_transform(const double map[3][4], vx_box box);
/* The map that applies `first`, then `second`. */
void vx_compose(const double second[3][4], const double first[3][4], double result[3][4]);
/* Gives the determinant. The inverse is not finite where that is 0. */
double vx_invert(const double map[3][4], double inverse[3][4]);

#endif
