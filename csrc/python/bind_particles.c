/* Spherical moves and particle clouds. */
#include "python/particles.h"
#include "python/strided.h"

#include "points/density.h"
#include "points/spherical.h"

/* A new reference to `out`, or to a fresh array if that is None. */
static PyObject *rows_result(PyObject *module, vx_device *device, PyObject *out, size_t rows)
{
    npy_intp shape[] = {(npy_intp)rows, 3};
    if (out == Py_None)
        return vx_py_result(module, device, NPY_FLOAT32, 2, shape);
    return vx_py_output(out, "out", NPY_FLOAT32, 2, shape) ? Py_NewRef(out) : NULL;
}

static PyObject *move_spherical(PyObject *module, PyObject *args)
{
    vx_team team;
    PyObject *position_array, *step_array, *out;
    vx_strided positions, steps;
    if (!PyArg_ParseTuple(args, "O&OOO", vx_py_to_team, &team, &position_array, &step_array, &out) ||
        !vx_py_rows(step_array, "steps", 3, &steps))
        return NULL;
    const vx_strided *from = position_array == Py_None ? NULL : &positions;
    if (from && !vx_py_rows(position_array, "positions", 3, &positions))
        return NULL;
    if (from && from->count != steps.count)
        return PyErr_Format(PyExc_ValueError, "positions and steps must have as many rows");
    PyObject *result = rows_result(module, team.devices[0], out, steps.count);
    vx_py_call call;
    if (result && !VX_PY_RUN(&call, vx_move_spherical(&team, from, &steps, vx_py_data(result), &call.error)))
        Py_CLEAR(result);
    return result;
}

static PyObject *to_spherical(PyObject *module, PyObject *args)
{
    vx_team team;
    PyObject *array;
    vx_strided vectors;
    if (!PyArg_ParseTuple(args, "O&O", vx_py_to_team, &team, &array) ||
        !vx_py_rows(array, "vectors", 3, &vectors))
        return NULL;
    PyObject *result = rows_result(module, team.devices[0], Py_None, vectors.count);
    vx_py_call call;
    if (result && !VX_PY_RUN(&call, vx_to_spherical(&team, &vectors, vx_py_data(result), &call.error)))
        Py_CLEAR(result);
    return result;
}

static void destroy_particles(void *cloud)
{
    vx_particles_destroy(cloud);
}

const vx_py_kind vx_py_particles_kind = {"particles", destroy_particles};

static PyObject *create_particles(PyObject *module, PyObject *args)
{
    vx_team team;
    PyObject *array;
    vx_strided positions;
    unsigned long long steps_taken;
    vx_particles *cloud;
    vx_py_call call;
    if (!PyArg_ParseTuple(args, "O&OK", vx_py_to_team, &team, &array, &steps_taken) ||
        !vx_py_rows(array, "positions", 3, &positions) ||
        !VX_PY_RUN(&call, vx_particles_create(&team, &positions, &cloud, &call.error)))
        return NULL;
    cloud->steps_taken = steps_taken;
    const unsigned home = cloud->team.devices[0]->index;
    return Py_BuildValue("NI", vx_py_handle_new(module, &vx_py_particles_kind, cloud), home);
}

static PyObject *read_particles(PyObject *module, PyObject *handle)
{
    const vx_particles *cloud = vx_py_handle_get(module, handle, &vx_py_particles_kind);
    PyObject *result = cloud ? rows_result(module, cloud->team.devices[0], Py_None, cloud->count) : NULL;
    vx_py_call call;
    if (result && !VX_PY_RUN(&call, vx_particles_read(cloud, vx_py_data(result), &call.error)))
        Py_CLEAR(result);
    return result;
}

static PyObject *move_particles(PyObject *module, PyObject *args)
{
    PyObject *handle, *array;
    vx_strided steps;
    if (!PyArg_ParseTuple(args, "OO", &handle, &array) || !vx_py_rows(array, "steps", 3, &steps))
        return NULL;
    vx_particles *cloud = vx_py_handle_get(module, handle, &vx_py_particles_kind);
    vx_py_call call;
    if (!cloud || !VX_PY_RUN(&call, vx_particles_move(cloud, &steps, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *walk_particles(PyObject *module, PyObject *args)
{
    PyObject *handle;
    unsigned long long key, steps;
    float length;
    if (!PyArg_ParseTuple(args, "OKKf", &handle, &key, &steps, &length))
        return NULL;
    vx_particles *cloud = vx_py_handle_get(module, handle, &vx_py_particles_kind);
    vx_py_call call;
    if (!cloud || !VX_PY_RUN(&call, vx_particles_walk(cloud, key, steps, length, &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *particle_steps(PyObject *module, PyObject *handle)
{
    const vx_particles *cloud = vx_py_handle_get(module, handle, &vx_py_particles_kind);
    if (!cloud)
        return NULL;
    return PyLong_FromUnsignedLongLong(cloud->steps_taken);
}

static PyObject *particle_density(PyObject *module, PyObject *args)
{
    PyObject *handle;
    vx_density_grid grid;
    if (!PyArg_ParseTuple(args, "O(iii)(ddd)(ddd)", &handle, &grid.cells[0], &grid.cells[1], &grid.cells[2],
                          &grid.low[0], &grid.low[1], &grid.low[2], &grid.high[0], &grid.high[1],
                          &grid.high[2]))
        return NULL;
    const vx_particles *cloud = vx_py_handle_get(module, handle, &vx_py_particles_kind);
    vx_buffer counts;
    vx_py_call call;
    if (!cloud || !VX_PY_RUN(&call, vx_particles_density(cloud, &grid, &counts, &call.error)))
        return NULL;
    return vx_py_buffer_new(module, &counts);
}

PyMethodDef vx_py_particles_methods[] = {
    {"move_spherical", move_spherical, METH_VARARGS, "Give positions, or the origin, moved by steps."},
    {"to_spherical", to_spherical, METH_VARARGS, "Give the step (phi, theta, r) of each vector."},
    {"create_particles", create_particles, METH_VARARGS, "Give a cloud and the index of its first device."},
    {"read_particles", read_particles, METH_O, "Give a copy of a cloud's positions."},
    {"move_particles", move_particles, METH_VARARGS, "Move each particle by its step."},
    {"walk_particles", walk_particles, METH_VARARGS, "Take the next steps of a key's stream."},
    {"particle_steps", particle_steps, METH_O, "Give the random steps taken."},
    {"particle_density", particle_density, METH_VARARGS, "Give a buffer of counts; the grid is by x, y, z."},
    {NULL, NULL, 0, NULL},
};
