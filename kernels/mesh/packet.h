/* On a CPU, rays that run side by side walk the tree once, as one thick ray, and meet each triangle together.
 * Each gets the very hit that it would get alone. */
#include "mesh/share.h"

#if VX_WIDE_TREE

#define PACKET_LEAVES 24 /* Past this many, the rays are faster apart. */

/* Crosses every plane no later, on the way in, and no sooner, on the way out, than any of the rays. */
INLINE bool bound_rays(const mesh_ray *rays, ray_slabs *slabs, float *tmin)
{
    float3 low = rays[0].origin, high = low, least = rays[0].direction, most = least;
    bool valid = true;
    *tmin = INFINITY;
    for (uint i = 0; i < PACK; i++) {
        low = lesser(rays[i].origin, low);
        high = greater(rays[i].origin, high);
        least = lesser(rays[i].direction, least);
        most = greater(rays[i].direction, most);
        *tmin = lesser(rays[i].tmin, *tmin);
        valid &= rays[i].valid;
    }
    const int3 backward = least < 0, mixed = backward ^ (most < 0);
    if (!valid || (mixed.x | mixed.y | mixed.z) || *tmin < 0)
        return false;
    const float slack = BOX_SLACK * fmax(largest_magnitude(low), largest_magnitude(high));
    low -= slack;
    high += slack;
    const ray_slabs late = make_slabs(backward ? high : low, backward ? most : least, BOX_SLACK);
    *slabs = make_slabs(backward ? low : high, backward ? least : most, BOX_SLACK);
    slabs->far_inverse = late.far_inverse;
    slabs->far_offset = late.far_offset;
    return true;
}

INLINE float greatest_lane(float8 lanes)
{
    const float4 four = greater(lanes.lo, lanes.hi);
    const float2 two = greater(four.lo, four.hi);
    return greater(two.x, two.y);
}

#define EACH_RAY(field)                                                                                      \
    (float8)(rays[0].field, rays[1].field, rays[2].field, rays[3].field, rays[4].field, rays[5].field,       \
             rays[6].field, rays[7].field)

INLINE pack_point turn_pack(pack_point p, uint axis)
{
    return axis == 0 ? (pack_point){p.y, p.z, p.x} : axis == 1 ? (pack_point){p.z, p.x, p.y} : p;
}

/* Casts the PACK rays from `first`, or gives false if they are no packet. */
INLINE bool cast_packet(const mesh_scene *scene, const query_batch *batch, uint first,
                        const hit_arrays *arrays)
{
    mesh_ray rays[PACK];
    uint axes = 0;
    for (uint i = 0; i < PACK; i++) {
        rays[i] = read_ray(batch, first + i);
        axes |= 1 << longest_axis(rays[i].direction);
    }
    ray_slabs slabs;
    float tmin;
    if ((axes & (axes - 1)) || !bound_rays(rays, &slabs, &tmin))
        return false;

    const uint axis = lowest_bit(axes);
    const pack_point origin = {EACH_RAY(origin.x), EACH_RAY(origin.y), EACH_RAY(origin.z)};
    const pack_point direction = {EACH_RAY(direction.x), EACH_RAY(direction.y), EACH_RAY(direction.z)};
    const pack_point d = turn_pack(direction, axis);
    const pack_shear shear = {turn_pack(origin, axis), -d.x / d.z, -d.y / d.z, d.z};
    const float8 tmins = EACH_RAY(tmin);
    float8 tmaxs = EACH_RAY(tmax), t = INFINITY, u = 0, v = 0;
    int8 faces = -1, leaves = 0, triangles = 0;

    float tmax = greatest_lane(tmaxs);
    uint budget = PACKET_LEAVES;
    tree_entry stack[VX_TREE_STACK];
    FOR_EACH_LEAF (leaf, scene->nodes, &slabs, tmin, tmax, stack) {
        if (budget-- == 0)
            return false;
        for (uint triangle = 0; triangle < leaf_size(leaf); triangle++) {
            pack_point corners[3];
            spread_triangle(scene->triangles, leaf, triangle, axis, corners);
            const pack_crossings found = cross_triangles(&shear, corners, 255, tmins, tmaxs);
            const int face = read_face(scene->triangles, leaf, triangle);
            if (found.bits == 0 || face < 0)
                continue;
            const int8 sooner = (((int)found.bits & LANE_BITS) != 0) & ((found.t < t) | (face < faces));
            t = sooner ? found.t : t;
            u = sooner ? found.u : u;
            v = sooner ? found.v : v;
            faces = sooner ? (int8)face : faces;
            leaves = sooner ? (int8)leaf : leaves;
            triangles = sooner ? (int8)triangle : triangles;
            tmaxs = sooner ? arrays->any_will_do ? (float8)-1 : t : tmaxs;
        }
        tmax = greatest_lane(tmaxs);
    }

    for (uint i = 0; i < PACK; i++) {
        const int face = as_int(pack_lane(as_float8(faces), i));
        const mesh_hit hit = {pack_lane(t, i),
                              pack_lane(u, i),
                              pack_lane(v, i),
                              face,
                              min(face, 0),
                              as_int(pack_lane(as_float8(leaves), i)),
                              as_uint(pack_lane(as_float8(triangles), i))};
        write_hit(arrays, first + i, scene, &rays[i], hit);
    }
    return true;
}

#endif
