/* The boundary of the solid where one layer is at or above its isovalue, closed at the volume's border and at
 * clipping planes. It is opaque, and replaces any fragment behind it. */
#include "volume/differences.h"
#include "volume/fragment.h"
#include "volume/profile.h"
#include "volume/shade.h"

/* A step in which a ray crosses: `excess` is below 0 before the crossing and at least 0 at s = `until`. */
typedef struct {
    profile excess;
    vfloat t, length, until;
    vmask found;
} crossing;

INLINE crossing find_crossing(PASS_SPACE const vx_layer *layer, layer_buffers buffers, const walk *way,
                              vmask live, interval span, vmask starts_inside)
{
    const vx_brick_shape shape = layer->brick;
    const brick voxels = {buffers.voxels, shape, lead_of(layer, way)};
    crossing hit = {{{0.0f, 0.0f, 0.0f, 0.0f}}, 0.0f, 0.0f, 0.0f, NO_LANES};
    vfloat t = live ? span.enter : (vfloat)0.0f;
    while (vany(live)) {
        const spot here = find_spot(way, t);
        const vint code = gather_byte(buffers.cells, cell_index(&shape, here));
        const vmask fine = code >= VX_CELL_ACTIVE;
        vmask wanted = fine & live;
        vfloat end = end_of_leg(way, here, t, span.exit, fine, fine ? (vint)0 : (code - 1) << 3);
        leg step;
        if (vany(wanted)) {
            step.t = t, step.end = end;
            load_legs(&voxels, way, &step, 1);
            wanted &= starts_inside | (ceiling_of_leg(&voxels, &step, 1.0f) >= layer->transfer.shown_low);
        }
        if (vany(wanted)) {
            profile excess = profile_of(layer, &voxels, way, &step, wanted, &end);
            excess.c[0] = is_nan(excess.c[0]) ? (vfloat)-1.0f : excess.c[0] - layer->transfer.shown_low;
#pragma unroll
            for (int i = 1; i < 4; i++)
                excess.c[i] = is_nan(excess.c[i]) ? (vfloat)0.0f : excess.c[i];
            excess = negate_where(starts_inside, excess);
            const vfloat crest = find_crest(excess), least = starts_inside ? (vfloat)1e-35f : (vfloat)0.0f;
            const vfloat until = excess.c[0] >= least               ? (vfloat)0.0f
                                 : evaluate(excess, crest) >= least ? crest
                                                                    : (vfloat)1.0f;
            const vmask found = wanted & (evaluate(excess, until) >= least);
            FOR_EACH (i, 4)
                hit.excess.c[i] = found ? excess.c[i] : hit.excess.c[i];
            hit.t = found ? t : hit.t;
            hit.length = found ? end - t : hit.length;
            hit.until = found ? until : hit.until;
            hit.found |= found;
        }
        t = live ? end : t;
        live &= !hit.found & (t < span.exit);
    }
    return hit;
}

INLINE vfloat refine(crossing hit)
{
    vfloat s = 0.0f, width = hit.until;
    for (int i = 0; i < 14; i++) {
        width *= 0.5f;
        s = evaluate(hit.excess, s + width) < 0.0f ? s + width : s;
    }
    return (s + 0.5f * width) * hit.length + hit.t;
}

/* The normal of the nearest flat face: of the volume's box, of a clipping plane or, for `cubes`, of a voxel.
 */
INLINE vec3 face_normal(PASS_SPACE const scene *world, const packet *rays, const walk *way, vfloat t,
                        bool cubes)
{
    PASS_SPACE const vx_layer *layer = world->layers;
    const vec3 position = along(way->origin, way->direction, t),
               point = along(rays->origin, rays->direction, t);
    vec3 normal = rays->direction;
    vfloat nearest = VX_FAR;
    FOR_AXES (i) {
        const vec3 across = SPLAT3(layer->to_index[i]);
        const vfloat spacing = vrsqrt(dot3(across, across)), from_face = position.v[i] + 0.5f;
        const vfloat voxels = cubes ? vabs(from_face - to_vfloat(to_vint(from_face + 0.5f)))
                                    : vmin(vabs(from_face), vabs(from_face - (float)layer->size[i]));
        const vmask nearer = (voxels * spacing < nearest) & (way->direction.v[i] != 0.0f);
        normal = choose3(nearer, scale3(across, spacing), normal);
        nearest = nearer ? voxels * spacing : nearest;
    }
    PASS_SPACE const vx_rays *set = &world->pass.rays;
    for (int i = 0; i < set->clip_count; i++) {
        const vfloat distance = vabs(ROW_TIMES(set->clip[i], point) + set->clip[i][3]);
        normal = choose3(distance < nearest, SPLAT3(set->clip[i]), normal);
        nearest = vmin(distance, nearest);
    }
    return normal;
}

__kernel void isosurface(SCENE_PARAMETERS, __global uchar *unused)
{
    UNPACK_SCENE(world, buffers, source);
    PASS_SPACE const vx_pass *pass = &world->pass;
    PASS_SPACE const vx_layer *layer = world->layers;
    const brick voxels = {buffers[0].voxels, layer->brick};
    const float isovalue = layer->transfer.shown_low;
    FOR_PACKETS (pass->rays, tile_counter, x, y) {
        const packet rays = load_packet(&pass->rays, source, x, y);
        const progress start = load_progress(states, true, &rays);
        const vfloat stop = load_stop(fragments, &rays);
        walk way;
        const course plan = plan_course(world, &rays, &start, stop, &way);
        if (!vany(plan.ready))
            continue;

        /* Only a ray whose eye is in the solid goes on inside it, and sees its far side. */
        const vmask inside = sample_value(&voxels, layer->interpolation,
                                          along(way.origin, way.direction, plan.here.enter)) >= isovalue;
        const vmask enters_at_cap = plan.ready & inside & (plan.here.enter == plan.whole.enter) &
                                    (plan.here.enter + rays.base > 0.0f);
        const crossing hit =
            find_crossing(layer, buffers[0], &way, plan.ready & !enters_at_cap, plan.here, inside);
        const vmask leaves_at_cap = plan.ready & inside & !enters_at_cap & !hit.found &
                                    (plan.here.exit == plan.whole.exit) & (plan.here.exit < stop);
        const vmask at_cap = enters_at_cap | leaves_at_cap;
        if (!vany(hit.found | at_cap))
            continue;

        const vfloat t = enters_at_cap ? plan.here.enter : leaves_at_cap ? plan.here.exit : refine(hit);
        vec3 color = SPLAT3(layer->color);
#if VX_LIT
        vec3 normal;
        if (!IS_NEAREST) {
            vfloat magnitude;
            const vec3 position = along(way.origin, way.direction, t);
            normal = to_normal(layer, sample_differences(&voxels, position, false, isovalue),
                               MAY_HAVE_HOLES(layer->brick.type), &magnitude);
        }
        if (IS_NEAREST)
            normal = face_normal(world, &rays, &way, t, true);
        else if (vany(at_cap))
            normal = choose3(at_cap, face_normal(world, &rays, &way, t, false), normal);
        light_levels levels = FULL_LIGHT;
        if (VX_SHADOWS) {
            const vec3 point = along(rays.origin, rays.direction, t);
            levels = light_beside(&pass->light, light_grid, TRANSFORM_POINT(pass->light.to_grid, point),
                                  facing_eye(rays.direction, normal));
        }
        color = reflect_light(&pass->light, rays.direction, color, normal, levels);
#endif
        store_fragments(fragments, &rays, hit.found | at_cap, color, 1.0f, t, pass->first_layer, -1, -1);
    }
}
