#include "mesh/mesh.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

VX_DECLARE_SOURCE(mesh_faces);

enum { WIDE_LEAF = 8, NARROW_LEAF = 3, CHILDREN_PER_SLICE = 1 << 16 };

/* What all parts are made from. */
typedef struct {
    const vx_mesh_source *source;
    vx_mesh_frame frame; /* Of the vertices. */
    vx_mesh_instance *instances;
    float *instance_boxes;
} recipe;

static vx_status get_kernel(vx_device *device, const vx_tree *tree, bool instances, const char *source,
                            const char *name, const vx_kernel **kernel, vx_error *error)
{
    char options[96];
    (void)snprintf(options, sizeof options, "%s -DVX_LANES=1 -DVX_INSTANCES=%d", vx_tree_options(tree),
                   instances);
    return vx_kernel_get(device, source, options, name, kernel, error);
}

vx_status vx_mesh_kernel(const vx_mesh_part *part, const char *source, const char *name,
                         const vx_kernel **kernel, vx_error *error)
{
    return get_kernel(part->faces.device, &part->tree, part->instances.memory != NULL, source, name, kernel,
                      error);
}

vx_boxes vx_boxes_in_frame(const vx_buffer *buffer, size_t count, const vx_mesh_frame *frame)
{
    vx_boxes boxes = {.buffer = buffer, .count = count};
    for (int axis = 0; axis < 3; axis++) {
        boxes.low[axis] = (float)ldexp(frame->low[axis] - frame->centre[axis], frame->exponent);
        boxes.high[axis] = (float)ldexp(frame->high[axis] - frame->centre[axis], frame->exponent);
    }
    return boxes;
}

static vx_status add_faces(const vx_mesh *mesh, const recipe *plan, const vx_mesh_part *model,
                           vx_device *device, vx_mesh_part *part, vx_error *error)
{
    const uint32_t count = (uint32_t)mesh->face_count;
    const bool wide = part->tree.wide = model ? model->tree.wide : device->info.lanes > 1;
    vx_status status = VX_OK;
    vx_buffer vertices = {0}, boxes = {0};
    const vx_kernel *bound = NULL, *pack = NULL;
    VX_TRY(get_kernel(device, &part->tree, false, vx_source_mesh_faces, "bound_faces", &bound, error));
    VX_TRY(get_kernel(device, &part->tree, false, vx_source_mesh_faces, "pack_faces", &pack, error));
    VX_TRY(vx_frame_upload(device, &plan->source->vertices, plan->frame.centre, plan->frame.exponent,
                           &vertices, error));
    VX_TRY(vx_buffer_create(device, mesh->face_count * 3 * sizeof(uint32_t), &part->faces, error));
    VX_TRY(model ? vx_buffer_copy(&part->faces, 0, &model->faces, 0, part->faces.bytes, error)
                 : vx_buffer_write(&part->faces, 0, plan->source->faces, part->faces.bytes, error));
    /* A CPU reads whole vectors, also at the end of the last leaf. */
    const size_t words = wide ? VX_WIDE_TRIANGLE_WORDS : VX_NARROW_TRIANGLE_WORDS;
    VX_TRY(vx_buffer_create(device, (mesh->face_count + 1) * words * sizeof(float), &part->triangles, error));
    VX_TRY(vx_buffer_create(device, mesh->face_count * 6 * sizeof(float), &boxes, error));

    const vx_arg bound_args[] = {VX_BUFFER(vertices), VX_BUFFER(part->faces), VX_VALUE(count),
                                 VX_BUFFER(boxes)};
    VX_TRY(vx_launch(bound, vx_tree_range(bound, count), bound_args, VX_LEN(bound_args), error));
    const vx_boxes all = vx_boxes_in_frame(&boxes, count, &plan->frame);
    VX_TRY(model ? vx_tree_refit(&model->tree, &boxes, &part->tree, error)
                 : vx_tree_build(&all, wide, wide ? WIDE_LEAF : NARROW_LEAF, &part->tree, error));

    const uint32_t nodes = vx_tree_node_count(&part->tree);
    const vx_arg pack_args[] = {
        VX_BUFFER(vertices),         VX_BUFFER(part->faces), VX_BUFFER(part->tree.nodes),
        VX_BUFFER(part->tree.order), VX_VALUE(nodes),        VX_BUFFER(part->triangles)};
    VX_TRY(vx_tree_launch(&part->tree, pack,
                          vx_tree_range(pack, (size_t)nodes * vx_tree_children(&part->tree)),
                          CHILDREN_PER_SLICE, pack_args, VX_LEN(pack_args), error));
done:
    vx_buffer_release(&vertices);
    vx_buffer_release(&boxes);
    return status;
}

static vx_status add_instances(const vx_mesh *mesh, const recipe *plan, vx_device *device, vx_mesh_part *part,
                               vx_error *error)
{
    const size_t count = plan->source->instance_count;
    vx_status status = VX_OK;
    vx_buffer boxes = {0};
    VX_TRY(
        vx_buffer_upload(device, plan->instances, count * sizeof *plan->instances, &part->instances, error));
    VX_TRY(vx_buffer_upload(device, plan->instance_boxes, count * 6 * sizeof(float), &boxes, error));
    const vx_boxes all = vx_boxes_in_frame(&boxes, count, &mesh->frame);
    VX_TRY(vx_tree_build(&all, part->tree.wide, 1, &part->instance_tree, error));
done:
    vx_buffer_release(&boxes);
    return status;
}

static uint64_t scramble(uint32_t vertex)
{
    const uint64_t product = (vertex + 1ULL) * 0x9e3779b97f4a7c15ULL;
    return (product ^ product >> 29) | 1;
}

/* Fills mesh->used and mesh->closed. */
static vx_status survey_faces(vx_mesh *mesh, const vx_mesh *model, const vx_mesh_source *source,
                              vx_error *error)
{
    const size_t vertex_count = mesh->vertex_count, face_count = mesh->face_count;
    bool *used = mesh->used = vx_allocate(vertex_count + 1, sizeof *used, error);
    if (!used)
        return VX_ERROR_MEMORY;
    if (model) {
        memcpy(used, model->used, vertex_count * sizeof *used);
        mesh->closed = model->closed;
        return VX_OK;
    }
    uint64_t edges = 0; /* An edge's hash cancels when it comes again, either way round. */
    const uint32_t *face = source->faces;
    for (size_t i = 0; i < face_count; i++, face += 3) {
        const uint32_t a = face[0], b = face[1], c = face[2];
        if (a >= vertex_count || b >= vertex_count || c >= vertex_count)
            return VX_FAIL(error, VX_ERROR_VALUE, "face %zu uses a vertex past the last of %zu", i,
                           vertex_count);
        used[a] = used[b] = used[c] = true;
        edges ^= (scramble(a) * scramble(b)) ^ (scramble(b) * scramble(c)) ^ (scramble(c) * scramble(a));
    }
    mesh->closed = edges == 0;
    return VX_OK;
}

static vx_status fill_mesh(vx_mesh *mesh, const vx_mesh *model, const vx_mesh_source *source, vx_error *error)
{
    vx_status status = VX_OK;
    recipe plan = {.source = source};
    VX_TRY(survey_faces(mesh, model, source, error));
    VX_TRY(vx_frame_around(&source->vertices, mesh->used, &plan.frame, error));
    mesh->frame = plan.frame;
    if (source->instances) {
        plan.instances = vx_allocate(source->instance_count + 1, sizeof *plan.instances, error);
        plan.instance_boxes = vx_allocate(source->instance_count + 1, 6 * sizeof(float), error);
        VX_TRY(plan.instances && plan.instance_boxes ? VX_OK : VX_ERROR_MEMORY);
        VX_TRY(vx_frame_instances(&plan.frame, source->instances, source->instance_count, &mesh->frame,
                                  plan.instances, plan.instance_boxes, error));
    }
    for (unsigned i = 0; i < mesh->team.count; i++) {
        vx_device *device = mesh->team.devices[i];
        VX_TRY(add_faces(mesh, &plan, model ? &model->parts[i] : NULL, device, &mesh->parts[i], error));
        if (source->instances)
            VX_TRY(add_instances(mesh, &plan, device, &mesh->parts[i], error));
    }
    for (unsigned i = 0; i < mesh->team.count; i++)
        VX_TRY(vx_device_finish(mesh->team.devices[i], error));
done:
    free(plan.instances);
    free(plan.instance_boxes);
    return status;
}

static vx_status make_mesh(const vx_team *team, size_t face_count, const vx_mesh *model,
                           const vx_mesh_source *source, vx_mesh **result, vx_error *error)
{
    vx_mesh *mesh = vx_allocate(1, sizeof *mesh, error);
    if (!mesh)
        return VX_ERROR_MEMORY;
    mesh->team = *team;
    mesh->vertex_count = source->vertices.count;
    mesh->face_count = face_count;
    const vx_status status = fill_mesh(mesh, model, source, error);
    if (status == VX_OK)
        *result = mesh;
    else
        vx_mesh_destroy(mesh);
    return status;
}

vx_status vx_mesh_create(const vx_team *team, const vx_mesh_source *source, vx_mesh **mesh, vx_error *error)
{
    if (source->face_count > VX_TREE_MAX_BOXES)
        return VX_FAIL(error, VX_ERROR_VALUE, "a mesh holds at most %d faces, got %zu", VX_TREE_MAX_BOXES,
                       source->face_count);

    return make_mesh(team, source->face_count, NULL, source, mesh, error);
}

vx_status vx_mesh_refit(const vx_mesh *model, const vx_mesh_source *source, vx_mesh **mesh, vx_error *error)
{
    if (source->vertices.count != model->vertex_count)
        return VX_FAIL(error, VX_ERROR_VALUE,
                       "vertices must have the mesh's shape (%zu, 3), got shape (%zu, 3)",
                       model->vertex_count, source->vertices.count);
    return make_mesh(&model->team, model->face_count, model, source, mesh, error);
}

void vx_mesh_destroy(vx_mesh *mesh)
{
    for (unsigned i = 0; i < mesh->team.count; i++) {
        vx_mesh_part *part = &mesh->parts[i];
        vx_buffer_release(&part->faces);
        vx_buffer_release(&part->triangles);
        vx_buffer_release(&part->instances);
        vx_tree_release(&part->tree);
        vx_tree_release(&part->instance_tree);
    }
    free(mesh->used);
    free(mesh);
}
