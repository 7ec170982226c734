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

/* A new array with a row for each ray of `set`, which may be NULL with an exception. */
static PyObject *rows_for(PyObject *module, const vx_ray_set *set, int type, npy_intp columns)
{
    return set ? vx_py_result(module, vx_ray_set_device(set), type, 2,
                              (npy_intp[]){(npy_intp)vx_ray_set_count(set), columns})
               : NULL;
}

static PyObject *read_rays(PyObject *module, PyObject *handle)
{
    vx_ray_set *set = vx_py_handle_get(module, handle, &rays_kind);
    PyObject *states = rows_for(module, set, NPY_FLOAT32, STATE_WORDS);
    vx_py_call call;
    if (states && !VX_PY_RUN(&call, vx_ray_set_read(set, vx_py_data(states), &call.error)))
        Py_CLEAR(states);
    return states;
}

static PyObject *ray_colors(PyObject *module, PyObject *handle)
{
    vx_ray_set *set = vx_py_handle_get(module, handle, &rays_kind);
    PyObject *colors = rows_for(module, set, NPY_FLOAT32, 4);
    vx_py_call call;
    if (colors && !VX_PY_RUN(&call, vx_ray_set_colors(set, vx_py_data(colors), &call.error)))
        Py_CLEAR(colors);
    return colors;
}

static PyObject *ray_positions(PyObject *module, PyObject *args)
{
    PyObject *handle, *table;
    vx_ray_set *set =
        PyArg_ParseTuple(args, "OO", &handle, &table) ? vx_py_handle_get(module, handle, &rays_kind) : NULL;
    const void *rays =
        set ? vx_py_input(table, "rays", NPY_FLOAT32, 2, (npy_intp[]){(npy_intp)vx_ray_set_count(set), 6})
            : NULL;
    PyObject *positions = rays ? rows_for(module, set, NPY_FLOAT64, 3) : NULL;
    vx_py_call call;
    if (positions && !VX_PY_RUN(&call, vx_ray_set_positions(set, rays, vx_py_data(positions), &call.error)))
        Py_CLEAR(positions);
    return positions;
}

static PyObject *ray_picture(PyObject *module, PyObject *args)
{
    PyObject *handle;
    vx_canvas canvas;
    if (!PyArg_ParseTuple(args, "O(fffp)p", &handle, canvas.background, canvas.background + 1,
                          canvas.background + 2, &canvas.transparent, &canvas.as_float))
        return NULL;
    vx_ray_set *set = vx_py_handle_get(module, handle, &rays_kind);
    PyObject *pixels = rows_for(module, set, canvas.as_float ? NPY_FLOAT32 : NPY_UINT8, 4);
    vx_py_call call;
    if (pixels && !VX_PY_RUN(&call, vx_ray_set_picture(set, canvas, vx_py_data(pixels), &call.error)))
        Py_CLEAR(pixels);
    return pixels;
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
    {"ray_colors", ray_colors, METH_O, "Give the rays' premultiplied colours."},
    {"ray_positions", ray_positions, METH_VARARGS, "Give where the rays are, given their rows."},
    {"ray_picture", ray_picture, METH_VARARGS, "Give the rays' colours as pixels."},
    {"march_rays", march_rays, METH_VARARGS, "Advance the rays, and give how many still have work."},
    {NULL, NULL, 0, NULL},
};
