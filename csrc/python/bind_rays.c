/* Resumable rays. A state crosses as eight float32 words, laid out as vx_ray_state. */
#include "python/volume_parts.h"

#include "volume/ray_set.h"

enum { STATE_WORDS = sizeof(vx_ray_state) / sizeof(float) };

static void destroy_rays(void *set)
{
    vx_ray_set_destroy(set);
}

static const vx_py_kind rays_kind = {"ray set", destroy_rays};

static PyObject *create_rays(PyObject *module, PyObject *args)
{
    vx_device *device;
    PyObject *table, *saved;
    Py_ssize_t width;
    double centre[3];
    if (!PyArg_ParseTuple(args, "O&OOn(ddd)", vx_py_to_device, &device, &table, &saved, &width, centre,
                          centre + 1, centre + 2))
        return NULL;
    npy_intp shape[] = {VX_PY_ANY, 6};
    const void *rays = vx_py_input(table, "rays", NPY_FLOAT32, 2, shape);
    const void *states = rays && saved != Py_None ? vx_py_input(saved, "states", NPY_FLOAT32, 2,
                                                                (npy_intp[]){shape[0], STATE_WORDS})
                                                  : NULL;
    vx_ray_set *set = NULL;
    vx_py_call call;
    if (PyErr_Occurred() || !VX_PY_RUN(&call, vx_ray_set_create(device, rays, states, (size_t)shape[0],
                                                                (size_t)width, centre, &set, &call.error)))
        return NULL;
    return vx_py_handle_new(module, &rays_kind, set);
}

static PyObject *read_rays(PyObject *module, PyObject *handle)
{
    vx_ray_set *set = vx_py_handle_get(module, handle, &rays_kind);
    PyObject *states =
        set ? PyArray_SimpleNew(2, ((npy_intp[]){(npy_intp)vx_ray_set_count(set), STATE_WORDS}), NPY_FLOAT32)
            : NULL;
    if (!states)
        return NULL;
    void *to = vx_py_data(states);
    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_ray_set_read(set, to, &call.error)))
        Py_CLEAR(states);
    return states;
}

static PyObject *march_rays(PyObject *module, PyObject *args)
{
    PyObject *handle, *description;
    int max_steps;
    vx_py_scene parsed;
    if (!PyArg_ParseTuple(args, "OO!i", &handle, &PyTuple_Type, &description, &max_steps) ||
        !vx_py_scene_parse(module, description, &parsed))
        return NULL;
    vx_ray_set *set = vx_py_handle_get(module, handle, &rays_kind);
    size_t live_count = 0;
    vx_py_call call;
    if (!set ||
        !vx_py_failure_raise(&parsed.failure, VX_PY_RUN(&call, vx_ray_set_march(set, &parsed.scene, max_steps,
                                                                                &live_count, &call.error))))
        return NULL;
    return PyLong_FromSize_t(live_count);
}

PyMethodDef vx_py_rays_methods[] = {
    {"create_rays", create_rays, METH_VARARGS, "Put rays, and any saved state, on a device."},
    {"read_rays", read_rays, METH_O, "Give the rays' state."},
    {"march_rays", march_rays, METH_VARARGS, "Advance the rays, and give how many still have work."},
    {NULL, NULL, 0, NULL},
};
