/* Volumes, and transfer functions compiled for them. */
#include "python/volume_parts.h"

#include "base/sort.h"

#include <string.h>

static void destroy_volume(void *volume)
{
    vx_volume_destroy(volume);
}

static void destroy_transfer(void *transfer)
{
    vx_transfer_destroy(transfer);
}

const vx_py_kind vx_py_volume_kind = {"volume", destroy_volume},
                 vx_py_transfer_kind = {"transfer function", destroy_transfer};

static PyObject *create_volume(PyObject *module, PyObject *args)
{
    vx_team team;
    vx_volume_spec spec = {0};
    vx_coding *coding = &spec.coding;
    PyObject *matrix, *contents;
    int kind, swapped, negate, lazily, *first = spec.window[0], *end = spec.window[1];
    unsigned long long budget, shared_budget;
    if (!PyArg_ParseTuple(args, "O&(iii)O(Cippddddd)(iii)(iii)iKK(iii)(iii)Op", vx_py_to_team, &team,
                          spec.size + 2, spec.size + 1, spec.size, &matrix, &kind, &coding->bytes, &swapped,
                          &negate, &coding->subtract, &coding->multiply, &spec.offset, &spec.scale,
                          &spec.zero, spec.brick_cells + 2, spec.brick_cells + 1, spec.brick_cells,
                          spec.brick_shift + 2, spec.brick_shift + 1, spec.brick_shift, &spec.slab_depth,
                          &budget, &shared_budget, first + 2, first + 1, first, end + 2, end + 1, end,
                          &contents, &lazily))
        return NULL;
    const void *to_world = vx_py_input(matrix, "to_world", NPY_FLOAT64, 2, (npy_intp[]){3, 4});
    if (!to_world)
        return NULL;
    memcpy(spec.to_world, to_world, sizeof spec.to_world);
    coding->kind = (char)kind, coding->swapped = swapped, coding->negate = negate;
    spec.budget = budget, spec.shared_budget = shared_budget;

    vx_volume *volume = NULL;
    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_volume_create(&team, &spec, &volume, &call.error)))
        return NULL;
    PyObject *handle = vx_py_handle_new(module, &vx_py_volume_kind, volume);
    if (!handle || vx_is_streamed(volume))
        return handle;

    bool filled = false;
    if (PyCallable_Check(contents)) {
        vx_py_failure failure = {0};
        vx_py_source reader;
        const vx_source *source = vx_py_source_init(&reader, contents, volume, &failure);
        const unsigned members = lazily ? 1 : team.count;
        filled = vx_py_failure_raise(&failure,
                                     VX_PY_RUN(&call, vx_volume_fill(volume, members, source, &call.error)));
    } else {
        const vx_buffer *floats = vx_py_handle_get(module, contents, &vx_py_buffer_kind);
        filled = floats && VX_PY_RUN(&call, vx_volume_adopt(volume, floats, &call.error));
    }
    if (!filled)
        Py_CLEAR(handle);
    return handle;
}

static vx_status find_range(vx_volume *volume, const vx_source *source, float range[2], vx_error *error)
{
    VX_CHECK(vx_volume_lock(volume, error));
    const vx_status status = vx_volume_range(volume, source, range, error);
    vx_volume_unlock(volume);
    return status;
}

static PyObject *volume_range(PyObject *module, PyObject *args)
{
    PyObject *handle, *read;
    vx_volume *volume = PyArg_ParseTuple(args, "OO", &handle, &read)
                            ? vx_py_handle_get(module, handle, &vx_py_volume_kind)
                            : NULL;
    if (!volume)
        return NULL;
    vx_py_failure failure = {0};
    vx_py_source reader;
    const vx_source *source = vx_py_source_init(&reader, read, volume, &failure);
    float range[2] = {0, 0};
    vx_py_call call;
    if (!vx_py_failure_raise(&failure, VX_PY_RUN(&call, find_range(volume, source, range, &call.error))))
        return NULL;
    return Py_BuildValue("ff", range[0], range[1]);
}

/* A resident volume's voxels never change, so reading them needs no lock. */
static PyObject *read_volume(PyObject *module, PyObject *args)
{
    static const int numpy_types[] = {[VX_VOXEL_U8] = NPY_UINT8,
                                      [VX_VOXEL_U16] = NPY_UINT16,
                                      [VX_VOXEL_F16] = NPY_FLOAT16,
                                      [VX_VOXEL_F32] = NPY_FLOAT32};
    PyObject *handle, *places, *boxes;
    vx_volume *volume = PyArg_ParseTuple(args, "OOO", &handle, &places, &boxes)
                            ? vx_py_handle_get(module, handle, &vx_py_volume_kind)
                            : NULL;
    npy_intp count[] = {VX_PY_ANY, 3};
    if (!volume)
        return NULL;
    const int(*corners)[3] = vx_py_input(places, "corners", NPY_INT32, 2, count);
    npy_intp shape[] = {count[0], VX_PY_ANY, VX_PY_ANY, VX_PY_ANY};
    void *to = corners ? vx_py_output(boxes, "boxes", numpy_types[volume->values.type], 4, shape) : NULL;
    if (!to)
        return NULL;
    bool inside = !vx_is_streamed(volume) && count[0] > 0 && count[0] <= INT32_MAX;
    for (npy_intp k = 0; inside && k < 3 * count[0]; k++)
        inside = corners[k / 3][k % 3] >= 0 && shape[3 - k % 3] > 0 &&
                 corners[k / 3][k % 3] + shape[3 - k % 3] <= volume->spec.size[k % 3];
    if (!inside)
        return PyErr_Format(PyExc_ValueError, "the boxes must lie inside a resident volume");
    const int size[3] = {(int)shape[3], (int)shape[2], (int)shape[1]};
    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_volume_read(volume, corners, (size_t)count[0], size, to, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *count_bricks(PyObject *module, PyObject *handle)
{
    const vx_volume *volume = vx_py_handle_get(module, handle, &vx_py_volume_kind);
    return volume ? Py_BuildValue("nK", (Py_ssize_t)volume->brick_count,
                                  (unsigned long long)volume->stores[0].bricks_read)
                  : NULL;
}

static PyObject *footprint(PyObject *module, PyObject *args)
{
    PyObject *rays, *matrix;
    vx_box box;
    vx_rect rect = {0};
    if (!PyArg_ParseTuple(args, "OO(ddd)(ddd)(ii)", &rays, &matrix, box.low, box.low + 1, box.low + 2,
                          box.high, box.high + 1, box.high + 2, &rect.right, &rect.bottom))
        return NULL;
    vx_view view;
    const void *to_world = vx_py_view_parse(rays, &view)
                               ? vx_py_input(matrix, "to_world", NPY_FLOAT64, 2, (npy_intp[]){3, 4})
                               : NULL;
    if (!to_world)
        return NULL;
    rect = vx_footprint(&view, to_world, box, rect);
    return Py_BuildValue("iiii", rect.left, rect.top, rect.right, rect.bottom);
}

/* Leaves `rows` and `count` as they are for None. */
static bool optional_table(PyObject *array, const char *name, int type, npy_intp columns, const void **rows,
                           size_t *count)
{
    npy_intp shape[] = {VX_PY_ANY, columns};
    if (array == Py_None)
        return true;
    *rows = vx_py_input(array, name, type, 2, shape);
    *count = (size_t)shape[0];
    return *rows != NULL;
}

static PyObject *create_transfer(PyObject *module, PyObject *args)
{
    vx_transfer_source source = {0};
    PyObject *handle, *points, *gradient, *palette;
    const void *rows[3] = {NULL, NULL, NULL};
    int logarithmic, flat;
    if (!PyArg_ParseTuple(args, "OOppdOOd", &handle, &points, &logarithmic, &flat, &source.unit, &gradient,
                          &palette, &source.isovalue))
        return NULL;
    const vx_volume *volume = vx_py_handle_get(module, handle, &vx_py_volume_kind);
    if (!volume || !optional_table(points, "points", NPY_FLOAT64, 5, &rows[0], &source.point_count) ||
        !optional_table(gradient, "gradient_opacity", NPY_FLOAT64, 2, &rows[1],
                        &source.gradient_point_count) ||
        !optional_table(palette, "palette", NPY_FLOAT32, 4, &rows[2], &source.label_count))
        return NULL;
    source.points = rows[0], source.gradient_points = rows[1], source.palette = rows[2];
    source.logarithmic = logarithmic, source.flat = flat;

    vx_transfer *transfer = NULL;
    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_transfer_create(&source, &volume->values, &transfer, &call.error)))
        return NULL;
    return vx_py_handle_new(module, &vx_py_transfer_kind, transfer);
}

static PyObject *sort_finite(PyObject *module, PyObject *array)
{
    npy_intp count = VX_PY_ANY;
    const double *values = vx_py_input(array, "values", NPY_FLOAT64, 1, &count);
    PyObject *room = values ? PyArray_SimpleNew(1, &count, NPY_FLOAT64) : NULL, *sorted = NULL;
    size_t finite = 0;
    vx_py_call call;
    if (room &&
        VX_PY_RUN(&call, vx_sort_finite(values, (size_t)count, vx_py_data(room), &finite, &call.error)))
        sorted = PySequence_GetSlice(room, 0, (Py_ssize_t)finite);
    Py_XDECREF(room);
    return sorted;
}

PyMethodDef vx_py_volume_methods[] = {
    {"sort_finite", sort_finite, METH_O, "Give the finite values, sorted."},
    {"create_volume", create_volume, METH_VARARGS, "Make a volume, and fill it unless it is streamed."},
    {"volume_range", volume_range, METH_VARARGS, "Give the lowest and highest stored value."},
    {"read_volume", read_volume, METH_VARARGS, "Copy boxes of stored voxels, given their (x, y, z) corners."},
    {"count_bricks", count_bricks, METH_O, "Give the number of bricks, and how often one has been read."},
    {"footprint", footprint, METH_VARARGS, "Give the left, top, right and bottom of the pixels on a box."},
    {"create_transfer", create_transfer, METH_VARARGS, "Compile a transfer function for a volume."},
    {NULL, NULL, 0, NULL},
};
