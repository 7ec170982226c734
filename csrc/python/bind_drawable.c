/* Meshes and particles, made ready to be drawn. */
#include "python/bind_mesh.h"
#include "python/volume_parts.h"

#include "volume/drawable.h"

static void destroy_drawable(void *drawable)
{
    vx_drawable_destroy(drawable);
}

const vx_py_kind vx_py_drawable_kind = {"drawable", destroy_drawable};

static bool to_colors(PyObject *array, size_t count, const float **colors)
{
    *colors = array == Py_None
                  ? NULL
                  : vx_py_input(array, "colors", NPY_FLOAT32, 2, (npy_intp[]){(npy_intp)count, 3});
    return *colors || array == Py_None;
}

static PyObject *mesh_drawable(PyObject *module, PyObject *args)
{
    PyObject *handle, *color_array, *vertices, *faces;
    int smooth;
    if (!PyArg_ParseTuple(args, "OOOOp", &handle, &vertices, &faces, &color_array, &smooth))
        return NULL;
    const vx_mesh *mesh = vx_py_handle_get(module, handle, &vx_py_mesh_kind);
    const float *colors = NULL;
    vx_mesh_source source;
    vx_drawable *drawable = NULL;
    vx_py_call call;
    if (!mesh || !to_colors(color_array, mesh->vertex_count, &colors) ||
        !vx_py_mesh_source(vertices, faces, Py_None, &source) ||
        !VX_PY_RUN(&call, vx_drawable_of_mesh(mesh, colors, smooth ? &source : NULL, &drawable, &call.error)))
        return NULL;
    return vx_py_handle_new(module, &vx_py_drawable_kind, drawable);
}

static PyObject *spheres_drawable(PyObject *module, PyObject *args)
{
    vx_team team;
    PyObject *centres, *radii, *colors;
    if (!PyArg_ParseTuple(args, "O&OOO", vx_py_to_team, &team, &centres, &radii, &colors))
        return NULL;
    npy_intp shape[] = {VX_PY_ANY, 3}, radius_count = VX_PY_ANY;
    vx_spheres spheres = {.centres = vx_py_input(centres, "centres", NPY_FLOAT32, 2, shape)};
    spheres.radii = spheres.centres ? vx_py_input(radii, "radii", NPY_FLOAT32, 1, &radius_count) : NULL;
    spheres.count = (size_t)shape[0], spheres.radius_count = (size_t)radius_count;
    vx_drawable *drawable = NULL;
    vx_py_call call;
    if (!spheres.radii || !to_colors(colors, spheres.count, &spheres.colors) ||
        !VX_PY_RUN(&call, vx_drawable_of_spheres(&team, &spheres, &drawable, &call.error)))
        return NULL;
    const vx_mesh_frame f = drawable->frame;
    return Py_BuildValue("N((ddd)(ddd))", vx_py_handle_new(module, &vx_py_drawable_kind, drawable), f.low[0],
                         f.low[1], f.low[2], f.high[0], f.high[1], f.high[2]);
}

PyMethodDef vx_py_drawable_methods[] = {
    {"mesh_drawable", mesh_drawable, METH_VARARGS, "Put a mesh's colours and normals on its devices."},
    {"spheres_drawable", spheres_drawable, METH_VARARGS, "Build a tree over spheres, and give their bounds."},
    {NULL, NULL, 0, NULL},
};
