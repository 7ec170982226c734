/* Waterfalls, floods and light. Axes here are NumPy's: 0 is z. */
#include "python/binding.h"

#include "cl/transfer.h"
#include "grid/flood.h"
#include "grid/light.h"
#include "grid/waterfall.h"

/* The data of a 3D array, with its shape and its size as the engines take it. */
static const void *grid_input(PyObject *array, const char *name, int type, npy_intp shape[3],
                              uint32_t size[3])
{
    shape[0] = shape[1] = shape[2] = VX_PY_ANY;
    const void *data = vx_py_input(array, name, type, 3, shape);
    if (!data)
        return NULL;
    for (int i = 0; i < 3; i++)
        size[i] = (uint32_t)VX_MIN((uint64_t)shape[2 - i], UINT32_MAX);
    size_t cells;
    vx_py_call call;
    return VX_PY_RUN(&call, vx_grid_cells(size, &cells, &call.error)) ? data : NULL;
}

/* False with an exception. None gives NULL. */
static bool optional_input(PyObject *array, const char *name, int type, int ndim, npy_intp *shape,
                           const void **data)
{
    *data = array == Py_None ? NULL : vx_py_input(array, name, type, ndim, shape);
    return array == Py_None || *data;
}

static PyObject *waterfall(PyObject *module, PyObject *args)
{
    vx_device *device;
    PyObject *source, *transmit, *weights;
    int axis, reverse, wrap;
    vx_waterfall_job job = {0};
    vx_fall_plan *plan = &job.plan;
    if (!PyArg_ParseTuple(args, "O&OOOziiipp|(iiiiii)", vx_py_to_device, &device, &source, &transmit,
                          &weights, &job.expression, &job.radius, &job.combine, &axis, &reverse, &wrap,
                          &plan->strategy, &plan->depth, &plan->rows, &plan->group_x, &plan->group_y,
                          &plan->ahead))
        return NULL;
    if (job.radius < 0 || job.radius > VX_MAX_RADIUS || (weights == Py_None) == !job.expression)
        return PyErr_Format(PyExc_ValueError, "expected weights or an expression, and a radius from 0 to %d",
                            VX_MAX_RADIUS);
    npy_intp shape[3], sides[2] = {2 * job.radius + 1, 2 * job.radius + 1};
    const void *transmit_data, *weight_data;
    job.source = grid_input(source, "source", NPY_FLOAT32, shape, job.size);
    if (!job.source || !optional_input(transmit, "transmit", NPY_FLOAT32, 3, shape, &transmit_data) ||
        !optional_input(weights, "spread", NPY_FLOAT32, 2, sides, &weight_data))
        return NULL;
    job.transmit = transmit_data;
    job.weights = weight_data;
    job.axis = 2 - VX_CLAMP(axis, -1, 3);
    job.reverse = reverse;
    job.wrap = wrap;

    PyObject *out = vx_py_result(module, device, NPY_FLOAT32, 3, shape);
    vx_py_call call;
    if (out && !VX_PY_RUN(&call, vx_waterfall(device, &job, vx_py_data(out), &call.error)))
        Py_CLEAR(out);
    return out;
}

static PyObject *flood(PyObject *module, PyObject *args)
{
    vx_device *device;
    PyObject *source, *passable, *limit;
    int swapped_axis;
    vx_flood_job job = {0};
    if (!PyArg_ParseTuple(args, "O&O!OOsiii", vx_py_to_device, &device, &PyArray_Type, &source, &passable,
                          &limit, &job.expression, &job.combine, &job.barred_move, &swapped_axis))
        return NULL;
    npy_intp shape[3];
    const void *passable_data, *limit_data;
    job.source_is_bytes = PyArray_TYPE((PyArrayObject *)source) == NPY_UINT8;
    job.source = grid_input(source, "source", job.source_is_bytes ? NPY_UINT8 : NPY_FLOAT32, shape, job.size);
    if (!job.source || !optional_input(passable, "passable", NPY_BOOL, 3, shape, &passable_data) ||
        !optional_input(limit, "limit", NPY_FLOAT32, 3, shape, &limit_data))
        return NULL;
    job.passable = passable_data;
    job.limit = limit_data;
    job.swapped_axis = 2 - VX_CLAMP(swapped_axis, -1, 3);

    PyObject *out = vx_py_result(module, device, NPY_FLOAT32, 3, shape);
    vx_py_call call;
    if (out && !VX_PY_RUN(&call, vx_flood(device, &job, vx_py_data(out), &call.error)))
        Py_CLEAR(out);
    return out;
}

typedef struct {
    const float *extinction;
    uint32_t size[3];
    const double (*cell_to_world)[3];
    const double *direction; /* NULL for ambient light. */
    float softness;
} light_job;

static vx_status light_on_host(vx_device *device, const light_job *job, float *out, vx_error *error)
{
    const size_t bytes = sizeof(float) * job->size[0] * job->size[1] * job->size[2];
    vx_buffer extinction = {0}, light = {0};
    vx_status status;
    VX_TRY(vx_buffer_input(device, job->extinction, bytes, &extinction, error));
    VX_TRY(vx_buffer_output(device, out, bytes, &light, error));
    VX_TRY(job->direction ? vx_light_sweep(&extinction, job->size, job->cell_to_world, job->direction,
                                           job->softness, &light, error)
                          : vx_light_occlusion(&extinction, job->size, job->cell_to_world, &light, error));
    status = vx_buffer_collect(&light, error);
done:
    vx_buffer_release(&light);
    vx_buffer_release(&extinction);
    return status;
}

static PyObject *compute_light(PyObject *module, vx_device *device, PyObject *extinction, PyObject *matrix,
                               light_job *job)
{
    npy_intp shape[3];
    job->extinction = grid_input(extinction, "extinction", NPY_FLOAT32, shape, job->size);
    if (!job->extinction)
        return NULL;
    job->cell_to_world = vx_py_input(matrix, "cell_to_world", NPY_FLOAT64, 2, (npy_intp[]){3, 3});
    PyObject *out = job->cell_to_world ? vx_py_result(module, device, NPY_FLOAT32, 3, shape) : NULL;
    vx_py_call call;
    if (out && !VX_PY_RUN(&call, light_on_host(device, job, vx_py_data(out), &call.error)))
        Py_CLEAR(out);
    return out;
}

static PyObject *light_sweep(PyObject *module, PyObject *args)
{
    vx_device *device;
    PyObject *extinction, *matrix;
    double direction[3];
    light_job job = {.direction = direction};
    if (!PyArg_ParseTuple(args, "O&OO(ddd)f", vx_py_to_device, &device, &extinction, &matrix, &direction[0],
                          &direction[1], &direction[2], &job.softness))
        return NULL;
    return compute_light(module, device, extinction, matrix, &job);
}

static PyObject *light_occlusion(PyObject *module, PyObject *args)
{
    vx_device *device;
    PyObject *extinction, *matrix;
    if (!PyArg_ParseTuple(args, "O&OO", vx_py_to_device, &device, &extinction, &matrix))
        return NULL;
    return compute_light(module, device, extinction, matrix, &(light_job){0});
}

static PyObject *rules_kept(PyObject *module, PyObject *unused)
{
    return PyLong_FromSize_t(vx_rules_kept());
}

static PyObject *swap_rule_limit(PyObject *module, PyObject *count)
{
    const size_t limit = PyLong_AsSize_t(count);
    return PyErr_Occurred() ? NULL : PyLong_FromSize_t(vx_rules_swap_limit(limit));
}

PyMethodDef vx_py_grid_methods[] = {
    {"waterfall", waterfall, METH_VARARGS, "Fill a grid layer by layer."},
    {"flood", flood, METH_VARARGS, "Spread values to face neighbours until nothing changes."},
    {"light_sweep", light_sweep, METH_VARARGS, "For tests: the light that arrives from one direction."},
    {"light_occlusion", light_occlusion, METH_VARARGS, "For tests: the light that arrives from all round."},
    {"rules_kept", rules_kept, METH_NOARGS, "For tests: how many built rules are kept."},
    {"swap_rule_limit", swap_rule_limit, METH_O, "For tests: set how many may be, and give the old limit."},
    {NULL, NULL, 0, NULL},
};
