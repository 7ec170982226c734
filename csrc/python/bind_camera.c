/* Rays and pixels on the host. Each function fills arrays that the caller made. */
#include "python/strided.h"
#include "python/volume_parts.h"

#include "volume/host_rays.h"

static PyObject *view_rays(PyObject *module, PyObject *args)
{
    PyObject *rows, *origins, *directions;
    vx_view view;
    if (!PyArg_ParseTuple(args, "OOO", &rows, &origins, &directions) || !vx_py_view_parse(rows, &view))
        return NULL;
    npy_intp shape[] = {VX_PY_ANY, VX_PY_ANY, 3};
    void *starts = vx_py_output(origins, "origins", NPY_FLOAT64, 3, shape);
    void *ways = starts ? vx_py_output(directions, "directions", NPY_FLOAT64, 3, shape) : NULL;
    if (!ways)
        return NULL;
    VX_PY_WITHOUT_GIL(vx_view_rays(&view, (size_t)shape[1], (size_t)shape[0], starts, ways));
    return Py_NewRef(Py_None);
}

static PyObject *view_ray_rows(PyObject *module, PyObject *args)
{
    PyObject *rows, *table;
    double centre[3];
    vx_view view;
    if (!PyArg_ParseTuple(args, "O(ddd)O", &rows, centre, centre + 1, centre + 2, &table) ||
        !vx_py_view_parse(rows, &view))
        return NULL;
    npy_intp shape[] = {VX_PY_ANY, VX_PY_ANY, 6};
    void *rays = vx_py_output(table, "rays", NPY_FLOAT32, 3, shape);
    if (!rays)
        return NULL;
    VX_PY_WITHOUT_GIL(vx_view_ray_rows(&view, (size_t)shape[1], (size_t)shape[0], centre, rays));
    return Py_NewRef(Py_None);
}

static PyObject *ray_rows(PyObject *module, PyObject *args)
{
    PyObject *origins, *directions, *table;
    double centre[3];
    vx_strided starts, ways;
    if (!PyArg_ParseTuple(args, "OO(ddd)O", &origins, &directions, centre, centre + 1, centre + 2, &table) ||
        !vx_py_rows(origins, "origins", 3, &starts) || !vx_py_rows(directions, "directions", 3, &ways))
        return NULL;
    if (starts.count != ways.count)
        return PyErr_Format(PyExc_ValueError, "origins and directions must be equally many");
    void *rays = vx_py_output(table, "rays", NPY_FLOAT32, 2, (npy_intp[]){(npy_intp)starts.count, 6});
    if (!rays)
        return NULL;
    bool good;
    VX_PY_WITHOUT_GIL(good = vx_ray_rows(&starts, &ways, centre, rays));
    return PyBool_FromLong(good);
}

static PyObject *points_to_pixels(PyObject *module, PyObject *args)
{
    PyObject *array, *to_image, *table;
    double origin[3];
    int perspective;
    vx_strided points;
    if (!PyArg_ParseTuple(args, "O(ddd)OpO", &array, origin, origin + 1, origin + 2, &to_image, &perspective,
                          &table) ||
        !vx_py_rows(array, "points", 3, &points))
        return NULL;
    const void *matrix = vx_py_input(to_image, "matrix", NPY_FLOAT64, 2, (npy_intp[]){3, 3});
    void *pixels =
        matrix ? vx_py_output(table, "pixels", NPY_FLOAT64, 2, (npy_intp[]){(npy_intp)points.count, 3})
               : NULL;
    if (!pixels)
        return NULL;
    VX_PY_WITHOUT_GIL(vx_points_to_pixels(&points, origin, matrix, perspective, pixels));
    return Py_NewRef(Py_None);
}

PyMethodDef vx_py_camera_methods[] = {
    {"view_rays", view_rays, METH_VARARGS, "Fill in the origin and direction of each pixel's ray."},
    {"view_ray_rows", view_ray_rows, METH_VARARGS, "Fill in a ray set's rows for each pixel's ray."},
    {"ray_rows", ray_rows, METH_VARARGS, "Fill in a ray set's rows, and tell whether all rays are valid."},
    {"points_to_pixels", points_to_pixels, METH_VARARGS, "Fill in each point's column, row and distance."},
    {NULL, NULL, 0, NULL},
};
