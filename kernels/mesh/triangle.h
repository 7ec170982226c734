/* The watertight test of a ray against triangles, after Woop, Benthin and Wald (2013).
 *
 * Corners are sheared so that the ray runs along z through (0, 0). A corner gets the same rounded place in
 * every face that uses it, and the side of each edge on which the ray passes is then exact. A ray right on an
 * edge is taken to pass at (e, e^2) for a vanishing e. So a closed mesh is always crossed an even number of
 * times.
 *
 * A pack is what is tested at once: a whole leaf on a CPU, and one triangle on a GPU. */
#ifndef VX_MESH_TRIANGLE_H
#define VX_MESH_TRIANGLE_H

#include "mesh/walk.h"

#if VX_WIDE_TREE
#define PACK 8
typedef float8 pack_float;
typedef int8 pack_mask;
#define as_pack_float as_float8
#define as_pack_mask as_int8
#define pack_bits lane_bits
#else
#define PACK 1
typedef float pack_float;
typedef int pack_mask;
#define as_pack_float as_float
#define as_pack_mask as_int
#define pack_bits(mask) ((uint)(mask))
#endif

/* A triangle's words are x, y and z of each corner, then the face's number, which is ~face for a face that
 * rays ignore. */
#define FACE_WORD 9

/* On a CPU a leaf keeps each word of all its triangles together. */
INLINE uint word_place(int leaf, uint triangle, uint word)
{
#if VX_WIDE_TREE
    return leaf_first(leaf) * VX_WIDE_TRIANGLE_WORDS + word * leaf_size(leaf) + triangle;
#else
    return (leaf_first(leaf) + triangle) * VX_NARROW_TRIANGLE_WORDS + word;
#endif
}

INLINE int read_face(global const float *triangles, int leaf, uint triangle)
{
    return ((global const int *)triangles)[word_place(leaf, triangle, FACE_WORD)];
}

typedef struct {
    pack_float x, y, z;
} pack_point;

/* Turns the axes so that `axis` comes last. */
INLINE float3 turn_axes(float3 v, uint axis)
{
#if VX_WIDE_TREE
    const int3 lane_axis = axis; /* As a vector it takes no branch. */
    return lane_axis == 0 ? v.yzx : lane_axis == 1 ? v.zxy : v;
#else
    return axis == 0 ? v.yzx : axis == 1 ? v.zxy : v;
#endif
}

/* Which coordinate becomes x, and which y. */
INLINE uint2 cross_axes(uint axis)
{
    return (uint2)(9u >> 2 * axis & 3, 18u >> 2 * axis & 3);
}

/* One triangle's corners in every lane, with turned axes. */
INLINE void spread_triangle(global const float *triangles, int leaf, uint triangle, uint axis,
                            pack_point *corners)
{
#pragma unroll
    for (uint i = 0; i < 3; i++) {
        corners[i].x = triangles[word_place(leaf, triangle, 3 * i + cross_axes(axis).x)];
        corners[i].y = triangles[word_place(leaf, triangle, 3 * i + cross_axes(axis).y)];
        corners[i].z = triangles[word_place(leaf, triangle, 3 * i + axis)];
    }
}

/* The corners of the pack that starts at `triangle`, with turned axes. Gives a bit for each lane in use. */
INLINE uint read_pack(global const float *triangles, int leaf, uint triangle, uint axis, pack_point *corners)
{
#if VX_WIDE_TREE
    const uint x = cross_axes(axis).x, y = cross_axes(axis).y;
#pragma unroll
    for (uint i = 0; i < 3; i++) {
        corners[i].x = vload8(0, triangles + word_place(leaf, 0, 3 * i + x));
        corners[i].y = vload8(0, triangles + word_place(leaf, 0, 3 * i + y));
        corners[i].z = vload8(0, triangles + word_place(leaf, 0, 3 * i + axis));
    }
    return (1u << leaf_size(leaf)) - 1;
#else
    global const float4 *words = (global const float4 *)(triangles + word_place(leaf, triangle, 0));
    const float4 first = words[0], second = words[1], third = words[2];
    const float3 points[] = {first.xyz, (float3)(first.w, second.xy), (float3)(second.zw, third.x)};
#pragma unroll
    for (uint i = 0; i < 3; i++) {
        const float3 turned = turn_axes(points[i], axis);
        corners[i] = (pack_point){turned.x, turned.y, turned.z};
    }
    return 1;
#endif
}

/* A ray with turned axes. */
typedef struct {
    float3 origin;
    float slope_x, slope_y, speed; /* -dx / dz, -dy / dz and dz */
    uint axis;
} ray_shear;

/* The same for each lane. */
typedef struct {
    pack_point origin;
    pack_float slope_x, slope_y, speed;
} pack_shear;

INLINE uint longest_axis(float3 direction)
{
    const float3 size = fabs(direction);
    return max(2 * ((size.z >= size.x) & (size.z >= size.y)), size.y >= size.x);
}

INLINE ray_shear make_shear(float3 origin, float3 direction)
{
    const uint axis = longest_axis(direction);
    const float3 d = turn_axes(direction, axis);
    return (ray_shear){turn_axes(origin, axis), -d.x / d.z, -d.y / d.z, d.z, axis};
}

INLINE pack_point shear_corner(const pack_shear *ray, pack_point corner)
{
    const pack_float z = corner.z - ray->origin.z;
    return (pack_point){fma(ray->slope_x, z, corner.x - ray->origin.x),
                        fma(ray->slope_y, z, corner.y - ray->origin.y), z};
}

/* a.x b.y - a.y b.x within two units in the last place (Kahan's method), so with the exact sign. The compiler
 * must fuse nothing here itself. */
INLINE pack_float edge_area(pack_point a, pack_point b)
{
#pragma OPENCL FP_CONTRACT OFF
    const pack_float product = a.y * b.x;
    return fma(a.x, b.y, -product) + fma(-a.y, b.x, product);
}

INLINE pack_point pack_difference(pack_point a, pack_point b)
{
    return (pack_point){a.x - b.x, a.y - b.y, a.z - b.z};
}

/* Accurate for a thin triangle's edges too. */
INLINE pack_point pack_cross(pack_point a, pack_point b)
{
    return (pack_point){edge_area((pack_point){a.y, a.z}, (pack_point){b.y, b.z}),
                        edge_area((pack_point){a.z, a.x}, (pack_point){b.z, b.x}), edge_area(a, b)};
}

INLINE pack_point pack_choose(pack_mask mask, pack_point a, pack_point b)
{
    return (pack_point){mask ? a.x : b.x, mask ? a.y : b.y, mask ? a.z : b.z};
}

INLINE pack_point pack_normal(const pack_point *corners)
{
    return pack_cross(pack_difference(corners[1], corners[0]), pack_difference(corners[2], corners[0]));
}

INLINE pack_float pack_magnitude(pack_point p)
{
    return greater(greater(fabs(p.x), fabs(p.y)), fabs(p.z));
}

/* For magnitudes from FLT_MIN up. */
INLINE pack_point pack_unit(pack_point p)
{
    const pack_float scale =
        as_pack_float(max(0x7f000000 - (as_pack_mask(pack_magnitude(p)) & 0x7f800000), 0x800000));
    const pack_float x = p.x * scale, y = p.y * scale, z = p.z * scale;
    const pack_float length = sqrt(fma(x, x, fma(y, y, z * z)));
    return (pack_point){x / length, y / length, z / length};
}

INLINE pack_float edge_side(pack_float area, pack_point a, pack_point b)
{
    return area != 0 ? area : a.y != b.y ? a.y - b.y : b.x - a.x;
}

/* The point of a crossing is (1 - u - v) a + u b + v c. */
typedef struct {
    uint bits;
    pack_float t, u, v;
} pack_crossings;

INLINE pack_crossings cross_triangles(const pack_shear *ray, const pack_point *corners, uint bits,
                                      pack_float tmin, pack_float tmax)
{
    const pack_point a = shear_corner(ray, corners[0]), b = shear_corner(ray, corners[1]),
                     c = shear_corner(ray, corners[2]);
    const pack_float bc = edge_area(b, c), ca = edge_area(c, a), ab = edge_area(a, b);
    const pack_float least = lesser(bc, ca), most = greater(bc, ca);
    pack_crossings found = {bits & pack_bits((lesser(least, ab) >= 0) | (greater(most, ab) <= 0))};
    if (found.bits == 0)
        return found;

    const pack_float p = edge_side(bc, b, c), q = edge_side(ca, c, a), r = edge_side(ab, a, b);
    const pack_mask inside = ((p > 0) & (q > 0) & (r > 0)) | ((p < 0) & (q < 0) & (r < 0));
    const pack_float area = bc + ca + ab;
    found.u = fabs(ca / area);
    found.v = fabs(ab / area);
    found.t = fma(found.u, b.z - a.z, fma(found.v, c.z - a.z, a.z)) / ray->speed;
    found.bits &= pack_bits(inside & (found.t >= tmin) & (found.t <= tmax));
    return found;
}

INLINE float pack_lane(pack_float values, uint lane)
{
#if VX_WIDE_TREE
    float lanes[PACK];
    vstore8(values, 0, lanes);
    return lanes[lane];
#else
    return values;
#endif
}

INLINE pack_point spread_point(float3 point)
{
    return (pack_point){point.x, point.y, point.z};
}

INLINE float3 point_in_lane(pack_point points, uint lane)
{
    return (float3)(pack_lane(points.x, lane), pack_lane(points.y, lane), pack_lane(points.z, lane));
}

#endif
