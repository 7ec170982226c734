/* Prepares a mesh's faces for the tree's builder, and then for rays. */
#include "mesh/nearest.h"

INLINE float3 read_vertex(global const float *vertices, global const uint *faces, size_t face, uint corner)
{
    return vload3(faces[3 * face + corner], vertices);
}

kernel void bound_faces(global const float *vertices, global const uint *faces, uint count,
                        global float *boxes)
{
    const size_t face = get_global_id(0);
    if (face >= count)
        return;
    float3 low = INFINITY, high = -INFINITY;
    for (uint corner = 0; corner < 3; corner++) {
        const float3 vertex = read_vertex(vertices, faces, face, corner);
        low = lesser(vertex, low);
        high = greater(vertex, high);
    }
    vstore3(low, 2 * face, boxes);
    vstore3(high, 2 * face + 1, boxes);
}

INLINE bool is_same(float3 a, float3 b)
{
    return (a.x == b.x) & (a.y == b.y) & (a.z == b.z);
}

/* Whether the face is no wider than the rounding of its corners. */
INLINE bool has_no_area(const float3 *corners)
{
    const float3 ab = corners[1] - corners[0], ac = corners[2] - corners[0];
    /* Each axis is rounded by itself, so that a small face in a far plane keeps its area. */
    const float3 rounding = 0x1p-22f * fmax(fabs(corners[0]), fmax(fabs(corners[1]), fabs(corners[2])));
    const float3 span = fmax(fabs(ab), fabs(ac));
    const float3 noise = rounding.yzx * span.zxy + rounding.zxy * span.yzx;
    return all(fabs(ab.yzx * ac.zxy - ab.zxy * ac.yzx) <= noise);
}

/* Rays ignore a face with no area, unless other faces share all its edges: then it closes the crack that
 * rounding opens between them. */
INLINE bool closes_a_crack(global const float *vertices, global const uint *faces, global const float *nodes,
                           global const uint *order, const float3 *corners)
{
    if (is_same(corners[0], corners[1]) | is_same(corners[1], corners[2]) | is_same(corners[2], corners[0]))
        return false;
    enum { MOST_COPIES = 16, MOST_LEAVES = 1024 }; /* These keep a heap of such faces from taking long. */
    uint shared = 0, copies = 0, leaves = 0;
    tree_entry stack[VX_TREE_STACK];
    for (uint around = 0; around < 2; around++) {
        for (int leaf, depth = tree_start(stack);
             (leaf = next_near_leaf(nodes, 0, corners[around], 0, stack, &depth));) {
            for (uint i = 0; i < leaf_size(leaf); i++) {
                uint common = 0;
                for (uint k = 0; k < 3; k++) {
                    const float3 other = read_vertex(vertices, faces, order[leaf_first(leaf) + i], k);
                    for (uint own = 0; own < 3; own++)
                        common |= (uint)is_same(other, corners[own]) << own;
                }
                copies += common == 7;
                shared |= popcount(common) == 2 ? 7 ^ common : 0;
            }
            if (shared == 7 || copies > MOST_COPIES || ++leaves > MOST_LEAVES)
                return copies <= MOST_COPIES;
        }
    }
    return false;
}

/* One work-item for each child of each node. */
kernel void pack_faces(global const float *vertices, global const uint *faces, global const float *nodes,
                       global const uint *order, uint node_count, global float *triangles, uint first_item)
{
    const size_t item = first_item + get_global_id(0), node = item / CHILDREN;
    const int leaf = node < node_count ? read_child(node_at(nodes, node), item % CHILDREN) : 0;
    if (leaf >= 0)
        return;
    for (uint triangle = 0; triangle < leaf_size(leaf); triangle++) {
        const uint face = order[leaf_first(leaf) + triangle];
        float3 corners[3];
#pragma unroll
        for (uint i = 0; i < 3; i++) {
            corners[i] = read_vertex(vertices, faces, face, i);
            triangles[word_place(leaf, triangle, 3 * i)] = corners[i].x;
            triangles[word_place(leaf, triangle, 3 * i + 1)] = corners[i].y;
            triangles[word_place(leaf, triangle, 3 * i + 2)] = corners[i].z;
        }
        const bool ignored = has_no_area(corners) && !closes_a_crack(vertices, faces, nodes, order, corners);
        ((global uint *)triangles)[word_place(leaf, triangle, FACE_WORD)] = ignored ? ~face : face;
    }
}
