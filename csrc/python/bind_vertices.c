/* The vertex pipeline. */
#include "python/strided.h"

#include "points/vertices.h"

/* None, or uint32 or uint64 of `length`, which is filled in if it is VX_PY_ANY. */
static bool to_indices(PyObject *array, const char *name, npy_intp *length, vx_indices *indices)
{
    const bool wide = PyArray_Check(array) && PyArray_ITEMSIZE((PyArrayObject *)array) == 8;
    *indices = (vx_indices){NULL, wide ? 2 : 1};
    if (array != Py_None)
        indices->data = vx_py_input(array, name, wide ? NPY_UINT64 : NPY_UINT32, 1, length);
    return array == Py_None || indices->data;
}

static PyObject *transform_vertices(PyObject *module, PyObject *args)
{
    vx_team team;
    PyObject *vertices, *matrices, *picks, *instances;
    int homogeneous;
    if (!PyArg_ParseTuple(args, "O&OpOOO", vx_py_to_team, &team, &vertices, &homogeneous, &matrices, &picks,
                          &instances))
        return NULL;
    vx_vertex_job job = {.columns = homogeneous ? 4 : 3};
    if (!vx_py_rows(vertices, "vertices", job.columns, &job.vertices))
        return NULL;
    npy_intp matrix_shape[] = {VX_PY_ANY, 4, 4};
    npy_intp picked = picks == Py_None ? (npy_intp)job.vertices.count : VX_PY_ANY;
    job.matrices = vx_py_input(matrices, "matrices", NPY_FLOAT64, 3, matrix_shape);
    if (!job.matrices || !to_indices(picks, "indices", &picked, &job.picks) ||
        !to_indices(instances, "instance", &picked, &job.instances))
        return NULL;
    job.picked = (size_t)picked;
    job.matrix_count = (size_t)matrix_shape[0];

    const npy_intp shape[] = {job.instances.data ? 1 : matrix_shape[0], picked, 4};
    PyObject *result = vx_py_result(module, team.devices[0], NPY_FLOAT32, 3, shape);
    if (!result)
        return NULL;
    job.out = vx_py_data(result);
    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_transform_vertices(&team, &job, &call.error)))
        Py_CLEAR(result);
    return result;
}

static PyObject *swap_has_double(PyObject *module, PyObject *args)
{
    vx_device *device;
    int has_double;
    if (!PyArg_ParseTuple(args, "O&p", vx_py_to_device, &device, &has_double))
        return NULL;
    const bool previous = device->info.has_double;
    device->info.has_double = has_double;
    return PyBool_FromLong(previous);
}

PyMethodDef vx_py_vertices_methods[] = {
    {"transform_vertices", transform_vertices, METH_VARARGS, "Give (matrices or 1, picked vertices, 4)."},
    {"swap_has_double", swap_has_double, METH_VARARGS, "For tests: make a device do without doubles."},
    {NULL, NULL, 0, NULL},
};
