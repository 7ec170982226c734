/* On a CPU, rays that run side by side walk the tree once, as one thick ray, and meet each triangle together.
 * Each gets the very hit that it would get alone. */
#include "mesh/share.h"

#if VX_WIDE_TREE

#define PACKET_LEAVES 20 /* Past this many, the rays are faster apart. */

#define FOR_EACH_BIT(i, set)                                                                                 \
    for (ulong left = (set), i; left && (i = lowest_bit(left), true); left &= left - 1)

INLINE float greatest_lane(float8 lanes)
{
    const float4 four = greater(lanes.lo, lanes.hi);
    const float2 two = greater(four.lo, four.hi);
    return greater(two.x, two.y);
}

INLINE float3 greatest_point(pack_point p, float sign)
{
    return sign * (float3)(greatest_lane(sign * p.x), greatest_lane(sign * p.y), greatest_lane(sign * p.z));
}

INLINE pack_point turn_pack(pack_point p, uint axis)
{
    return axis == 0 ? (pack_point){p.y, p.z, p.x} : axis == 1 ? (pack_point){p.z, p.x, p.y} : p;
}

/* A packet is two runs of four rays, which start at runs.x and runs.y. */
INLINE float8 read_lanes(const query_batch *batch, global const float *array, uint column, uint2 runs)
{
    return array ? (float8)(vload4(0, array + runs.x), vload4(0, array + runs.y))
                 : (float8)same_point(batch, column).x;
}

INLINE pack_point read_points(const query_batch *batch, global const float *array, uint column, uint2 runs,
                              float scale)
{
    if (!array)
        return spread_point(same_point(batch, column) * scale);
    global const float *first = array + 3 * runs.x, *second = array + 3 * runs.y;
    const float16 a = (float16)(vload8(0, first), vload4(2, first), (float4)0);
    const float16 b = (float16)(vload8(0, second), vload4(2, second), (float4)0);
    return (pack_point){(float8)(a.s0369, b.s0369) * scale, (float8)(a.s147a, b.s147a) * scale,
                        (float8)(a.s258b, b.s258b) * scale};
}

INLINE void write_run(const hit_arrays *arrays, uint i, float4 t, int4 face, float4 u, float4 v, float4 x,
                      float4 y, float4 z)
{
    if (arrays->any_will_do) {
        vstore4(convert_uchar4(-(face >= 0)), 0, arrays->occluded + i);
        return;
    }
    vstore4(t + 0.0f, 0, arrays->ts + i);
    vstore4(face, 0, arrays->faces + i);
    vstore8(((float8)(u, v)).s04152637, 0, arrays->uvs + 2 * i);
    const float16 normals = (float16)(x, y, z, (float4)0);
    vstore8(normals.s04815926, 0, arrays->normals + 3 * i);
    vstore4(normals.sa37b, 2, arrays->normals + 3 * i);
    vstore4(min(face, 0), 0, arrays->instances + i);
}

typedef struct {
    pack_shear shear;
    uint axis;
    ray_slabs slabs; /* No ray enters a box before these do, or leaves it after. */
    float8 tmins, tmaxs;
    float unit;
} ray_packet;

/* False unless the rays are valid and point the same way. They are all scaled like the first. */
INLINE bool read_packet(const query_batch *batch, uint2 runs, ray_packet *packet)
{
    const float3 first = batch->directions ? vload3(runs.x, batch->directions) : same_point(batch, 1);
    const int exponent = batch->values.exponent,
              shift = direction_exponent(largest_magnitude(first), exponent);
    const pack_point directions = read_points(batch, batch->directions, 1, runs, power_of_two(-shift));
    const pack_point origins = read_points(batch, batch->origins, 0, runs, power_of_two(exponent));
    packet->tmins = read_lanes(batch, batch->tmins, 2, runs) * power_of_two(exponent + shift);
    packet->tmaxs = read_lanes(batch, batch->tmaxs, 3, runs) * power_of_two(exponent + shift);
    packet->unit = power_of_two(-exponent - shift);
    packet->axis = longest_axis(first);
    const pack_point d = turn_pack(directions, packet->axis);
    const float8 speed = fabs(d.z), reach = fabs(origins.x) + fabs(origins.y) + fabs(origins.z);
    const int8 alike = (speed > fabs(d.x)) & (speed > fabs(d.y)) & (speed > 0.25f) & (speed < 4);
    if (lane_bits(alike & (reach < SCENE_REACH) & (packet->tmins >= 0) & (packet->tmins <= packet->tmaxs)) !=
        255)
        return false;

    const float3 least = greatest_point(directions, -1), most = greatest_point(directions, 1);
    const int3 backward = least < 0, mixed = backward ^ (most < 0);
    const float slack = BOX_SLACK * greatest_lane(reach);
    const float3 low = greatest_point(origins, -1) - slack, high = greatest_point(origins, 1) + slack;
    const ray_slabs late = make_slabs(backward ? high : low, backward ? most : least, BOX_SLACK);
    packet->slabs = make_slabs(backward ? low : high, backward ? least : most, BOX_SLACK);
    packet->slabs.far_inverse = late.far_inverse;
    packet->slabs.far_offset = late.far_offset;
    packet->shear = (pack_shear){turn_pack(origins, packet->axis), -d.x / d.z, -d.y / d.z, d.z};
    return !(mixed.x | mixed.y | mixed.z);
}

/* A bit for each triangle of the leaf whose own box the thick ray meets. */
INLINE uint triangles_in_reach(const mesh_scene *scene, int leaf, const ray_slabs *slabs, float tmin,
                               float tmax)
{
    pack_point corners[3];
    const uint bits = read_pack(scene->triangles, leaf, 0, 2, corners);
    const float8 coordinates[3][3] = {{corners[0].x, corners[1].x, corners[2].x},
                                      {corners[0].y, corners[1].y, corners[2].y},
                                      {corners[0].z, corners[1].z, corners[2].z}};
    float8 low[3], high[3], reach = 0, near, far;
#pragma unroll
    for (uint axis = 0; axis < 3; axis++) {
        const float8 *c = coordinates[axis];
        low[axis] = lesser(lesser(c[0], c[1]), c[2]);
        high[axis] = greater(greater(c[0], c[1]), c[2]);
        reach = greater(greater(-low[axis], high[axis]), reach);
    }
    const float inverse[] = {slabs->near_inverse.x, slabs->near_inverse.y, slabs->near_inverse.z};
    float8 near_planes[3], far_planes[3];
#pragma unroll
    for (uint axis = 0; axis < 3; axis++) {
        const float8 below = low[axis] - BOX_SLACK * reach, above = high[axis] + BOX_SLACK * reach;
        near_planes[axis] = (float8)inverse[axis] < 0 ? above : below;
        far_planes[axis] = (float8)inverse[axis] < 0 ? below : above;
    }
    cross_planes(near_planes, far_planes, slabs, tmin, tmax, &near, &far);
    return bits & lane_bits(near <= far);
}

/* Casts the PACK queries from `first`, or gives false if they are no packet. Counts `leaves`. */
INLINE bool cast_packet(const mesh_scene *scene, const query_batch *batch, uint first,
                        const hit_arrays *arrays, uint *leaves)
{
    const uint start = ray_number(batch, first), below = ray_number(batch, first + 1);
    const bool is_tile = below != start + 1;
    const uint2 runs = (uint2)(start, is_tile ? below : start + 4);
    ray_packet packet;
    if ((is_tile && ray_number(batch, first + 6) != start + 3) || !read_packet(batch, runs, &packet))
        return false;

    float8 t = INFINITY, u = 0, v = 0;
    int8 faces = -1;
    pack_point normals = {0, 0, 1};
    const float tmin = -greatest_lane(-packet.tmins);
    float tmax = greatest_lane(packet.tmaxs);
    tree_entry stack[VX_TREE_STACK];
    FOR_EACH_LEAF (leaf, scene->nodes, &packet.slabs, tmin, tmax, stack) {
        if (++*leaves > PACKET_LEAVES)
            return false;
        FOR_EACH_BIT (triangle, triangles_in_reach(scene, leaf, &packet.slabs, tmin, tmax)) {
            pack_point corners[3];
            spread_triangle(scene->triangles, leaf, triangle, packet.axis, corners);
            const pack_crossings found =
                cross_triangles(&packet.shear, corners, 255, packet.tmins, packet.tmaxs);
            const int face = read_face(scene->triangles, leaf, triangle);
            if (found.bits == 0 || face < 0)
                continue;
            const int8 sooner = (((int)found.bits & LANE_BITS) != 0) & ((found.t < t) | (face < faces));
            t = sooner ? found.t : t;
            u = sooner ? found.u : u;
            v = sooner ? found.v : v;
            faces = sooner ? (int8)face : faces;
            normals = pack_choose(sooner, pack_normal(corners), normals);
            packet.tmaxs = sooner ? arrays->any_will_do ? (float8)-1 : t : packet.tmaxs;
        }
        tmax = greatest_lane(packet.tmaxs);
    }
    if (!arrays->any_will_do && lane_bits(pack_magnitude(normals) < FLT_MIN))
        return false;

    const uint turn_back = packet.axis == 2 ? 2 : 1 - packet.axis;
    const pack_point n = pack_choose(faces >= 0, pack_unit(turn_pack(normals, turn_back)), spread_point(0));
    t *= packet.unit;
    write_run(arrays, runs.x, t.lo, faces.lo, u.lo, v.lo, n.x.lo, n.y.lo, n.z.lo);
    write_run(arrays, runs.y, t.hi, faces.hi, u.hi, v.hi, n.x.hi, n.y.hi, n.z.hi);
    return true;
}

#endif
