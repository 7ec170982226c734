#include "python/volume_parts.h"

#include "python/bind_mesh.h"

#include <string.h>

vx_status vx_py_failure_keep(vx_py_failure *failure, vx_error *error)
{
    if (failure->type)
        PyErr_Clear();
    else
        PyErr_Fetch(&failure->type, &failure->value, &failure->traceback);
    return VX_FAIL(error, VX_ERROR_CALLER, "a callback failed");
}

bool vx_py_failure_raise(vx_py_failure *failure, bool succeeded)
{
    if (!failure->type)
        return succeeded;
    PyErr_Restore(failure->type, failure->value, failure->traceback);
    *failure = (vx_py_failure){0};
    return false;
}

static bool view_array(PyObject *object, const vx_coding *coding, const int size[3], vx_voxel_view *view)
{
    PyArrayObject *array = (PyArrayObject *)object;
    bool matches = PyArray_Check(object) && PyArray_NDIM(array) == 3 &&
                   PyArray_DESCR(array)->kind == coding->kind && PyArray_ITEMSIZE(array) == coding->bytes &&
                   !PyArray_ISNOTSWAPPED(array) == coding->swapped;
    for (int i = 0; matches && i < 3; i++) {
        matches = PyArray_DIM(array, 2 - i) == size[i];
        view->strides[i] = PyArray_STRIDE(array, 2 - i);
    }
    if (matches)
        view->data = PyArray_DATA(array);
    else
        PyErr_SetString(PyExc_ValueError,
                        "the volume's source gave a block of another shape or type than was asked for");
    return matches;
}

static vx_status read_block(void *context, const int first[3], const int size[3], vx_voxel_view *view,
                            void **token, vx_error *error)
{
    const vx_py_source *source = context;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *array = PyObject_CallFunction(source->read, "(iii)(iii)", first[2], first[1], first[0], size[2],
                                            size[1], size[0]);
    vx_status status = VX_OK;
    if (array && view_array(array, source->coding, size, view)) {
        *token = array;
    } else {
        status = vx_py_failure_keep(source->failure, error);
        Py_XDECREF(array);
    }
    PyGILState_Release(gil);
    return status;
}

static void release_block(void *context, void *token)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    Py_DECREF((PyObject *)token);
    PyGILState_Release(gil);
}

const vx_source *vx_py_source_init(vx_py_source *source, PyObject *read, const vx_volume *volume,
                                   vx_py_failure *failure)
{
    *source = (vx_py_source){{read_block, release_block, source}, read, &volume->spec.coding, failure};
    return read == Py_None ? NULL : &source->source;
}

static bool parse_layer(PyObject *module, PyObject *item, unsigned index, vx_py_scene *parsed)
{
    vx_scene_layer *layer = &parsed->scene.layers[index];
    PyObject *volume, *transfer, *read;
    if (!PyTuple_Check(item)) {
        PyErr_SetString(PyExc_TypeError, "a layer must be a tuple");
        return false;
    }
    if (!PyArg_ParseTuple(item, "OOOi", &volume, &transfer, &read, &layer->interpolation))
        return false;
    layer->volume = vx_py_handle_get(module, volume, &vx_py_volume_kind);
    if (!layer->volume)
        return false;
    layer->source = vx_py_source_init(&parsed->sources[index], read, layer->volume, &parsed->failure);
    layer->transfer = transfer == Py_None ? NULL : vx_py_handle_get(module, transfer, &vx_py_transfer_kind);
    return layer->transfer || transfer == Py_None;
}

static bool parse_surface(PyObject *module, PyObject *item, vx_scene_surface *surface)
{
    PyObject *drawable, *mesh;
    float *color = surface->color;
    if (!PyTuple_Check(item)) {
        PyErr_SetString(PyExc_TypeError, "a surface must be a tuple");
        return false;
    }
    if (!PyArg_ParseTuple(item, "OO(fff)f", &drawable, &mesh, color, color + 1, color + 2, &surface->opacity))
        return false;
    surface->drawable = vx_py_handle_get(module, drawable, &vx_py_drawable_kind);
    if (!surface->drawable)
        return false;
    surface->mesh = mesh == Py_None ? NULL : vx_py_handle_get(module, mesh, &vx_py_mesh_kind);
    return surface->mesh || mesh == Py_None;
}

bool vx_py_view_parse(PyObject *rows, vx_view *view)
{
    npy_intp shape[] = {VX_PY_ANY, 3};
    const void *values = vx_py_input(rows, "view", NPY_FLOAT64, 2, shape);
    if (!values)
        return false;
    if (shape[0] != 7 && shape[0] != 8) {
        PyErr_Format(PyExc_ValueError, "view must have 7 or 8 rows, got %zd", (Py_ssize_t)shape[0]);
        return false;
    }
    *view = (vx_view){0};
    memcpy(view, values, (size_t)shape[0] * sizeof view->corner);
    return true;
}

static bool parse_lighting(PyObject *item, vx_lighting *lighting)
{
    int directional, shadows, occlusion;
    double *direction = lighting->direction;
    *lighting = (vx_lighting){.lit = item != Py_None};
    if (item == Py_None)
        return true;
    if (!PyArg_Parse(item, "(p(ddd)dddddpp)", &directional, direction, direction + 1, direction + 2,
                     &lighting->ambient, &lighting->diffuse, &lighting->specular, &lighting->shininess,
                     &lighting->softness, &shadows, &occlusion))
        return false;
    lighting->directional = directional, lighting->shadows = shadows, lighting->occlusion = occlusion;
    return true;
}

static bool parse_clip(PyObject *planes, vx_scene *scene)
{
    npy_intp shape[] = {VX_PY_ANY, 2, 3};
    scene->clip_count = 0;
    if (planes == Py_None)
        return true;
    const void *values = vx_py_input(planes, "clip", NPY_FLOAT64, 3, shape);
    if (values && shape[0] > VX_MAX_CLIP_PLANES)
        PyErr_Format(PyExc_ValueError, "clip takes at most %d planes, got %zd", VX_MAX_CLIP_PLANES,
                     (Py_ssize_t)shape[0]);
    if (PyErr_Occurred() || !values)
        return false;
    scene->clip_count = (unsigned)shape[0];
    memcpy(scene->clip, values, scene->clip_count * sizeof *scene->clip);
    return true;
}

bool vx_py_scene_parse(PyObject *module, PyObject *description, vx_py_scene *parsed)
{
    vx_scene *scene = &parsed->scene;
    PyObject *layers, *lighting, *clip, *surfaces = NULL;
    int add_colors, skip_empty;
    parsed->failure = (vx_py_failure){0};
    if (!PyArg_ParseTuple(description, "O&O!OdppO|O!", vx_py_to_team, &scene->team, &PyTuple_Type, &layers,
                          &lighting, &scene->step, &add_colors, &skip_empty, &clip, &PyTuple_Type, &surfaces))
        return false;
    scene->add_colors = add_colors, scene->skip_empty = skip_empty;
    const Py_ssize_t count = PyTuple_Size(layers), surface_count = surfaces ? PyTuple_Size(surfaces) : 0;
    if (count + surface_count < 1 || count + surface_count > VX_MAX_LAYERS) {
        PyErr_Format(PyExc_ValueError, "a scene takes 1 to %d layers, got %zd", VX_MAX_LAYERS,
                     count + surface_count);
        return false;
    }
    scene->layer_count = (unsigned)count;
    for (unsigned i = 0; i < scene->layer_count; i++)
        if (!parse_layer(module, PyTuple_GetItem(layers, i), i, parsed))
            return false;
    scene->surface_count = (unsigned)surface_count;
    for (unsigned i = 0; i < scene->surface_count; i++)
        if (!parse_surface(module, PyTuple_GetItem(surfaces, i), &scene->surfaces[i]))
            return false;
    return parse_lighting(lighting, &scene->lighting) && parse_clip(clip, scene);
}
