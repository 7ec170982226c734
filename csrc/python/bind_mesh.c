/* Meshes and their queries. */
#include "python/bind_mesh.h"

#include "mesh/query.h"
#include "mesh/voxels.h"

#include <string.h>

static void destroy_mesh(void *mesh)
{
    vx_mesh_destroy(mesh);
}

const vx_py_kind vx_py_mesh_kind = {"mesh", destroy_mesh};

static bool to_rows(PyObject *array, const char *name, npy_intp width, vx_floats *rows)
{
    const bool is_double = PyArray_Check(array) && PyArray_TYPE((PyArrayObject *)array) == NPY_FLOAT64;
    npy_intp shape[2] = {VX_PY_ANY, width};
    const void *data = vx_py_input(array, name, is_double ? NPY_FLOAT64 : NPY_FLOAT32, 2, shape);
    *rows = (vx_floats){data, (size_t)shape[0], (size_t)width, is_double};
    return data != NULL;
}

bool vx_py_mesh_source(PyObject *vertices, PyObject *faces, PyObject *instances, vx_mesh_source *source)
{
    *source = (vx_mesh_source){0};
    if (!to_rows(vertices, "vertices", 3, &source->vertices))
        return false;
    if (faces) {
        npy_intp rows[2] = {VX_PY_ANY, 3};
        source->faces = vx_py_input(faces, "faces", NPY_INT32, 2, rows);
        source->face_count = (size_t)rows[0];
        if (!source->faces)
            return false;
    }
    if (instances == Py_None)
        return true;
    npy_intp shape[3] = {VX_PY_ANY, 4, 4};
    source->instances = vx_py_input(instances, "instances", NPY_FLOAT64, 3, shape);
    source->instance_count = (size_t)shape[0];
    return source->instances != NULL;
}

/* The handle, the bounds and the centre. */
static PyObject *describe_mesh(PyObject *module, vx_mesh *mesh)
{
    const vx_mesh_frame f = mesh->frame;
    return Py_BuildValue("N((ddd)(ddd))(ddd)", vx_py_handle_new(module, &vx_py_mesh_kind, mesh), f.low[0],
                         f.low[1], f.low[2], f.high[0], f.high[1], f.high[2], f.centre[0], f.centre[1],
                         f.centre[2]);
}

static PyObject *mesh_create(PyObject *module, PyObject *args)
{
    vx_team team;
    PyObject *vertices, *faces, *instances;
    vx_mesh_source source;
    if (!PyArg_ParseTuple(args, "O&OOO", vx_py_to_team, &team, &vertices, &faces, &instances) ||
        !vx_py_mesh_source(vertices, faces, instances, &source))
        return NULL;
    vx_mesh *mesh = NULL;
    vx_py_call call;
    if (!VX_PY_RUN(&call, vx_mesh_create(&team, &source, &mesh, &call.error)))
        return NULL;
    return describe_mesh(module, mesh);
}

static PyObject *mesh_refit(PyObject *module, PyObject *args)
{
    PyObject *handle, *vertices, *instances;
    vx_mesh_source source;
    if (!PyArg_ParseTuple(args, "OOO", &handle, &vertices, &instances) ||
        !vx_py_mesh_source(vertices, NULL, instances, &source))
        return NULL;
    const vx_mesh *model = vx_py_handle_get(module, handle, &vx_py_mesh_kind);
    vx_mesh *mesh = NULL;
    vx_py_call call;
    if (!model || !VX_PY_RUN(&call, vx_mesh_refit(model, &source, &mesh, &call.error)))
        return NULL;
    return describe_mesh(module, mesh);
}

typedef struct {
    const char *name;
    Py_ssize_t input_count;
    size_t result_count;
    struct {
        int type;
        npy_intp width;
    } results[VX_MESH_COLUMNS];
} query_kind;

static const query_kind QUERY_KINDS[] = {
    {"cast", 4, 5, {{NPY_FLOAT32, 1}, {NPY_INT32, 1}, {NPY_FLOAT32, 2}, {NPY_FLOAT32, 3}, {NPY_INT32, 1}}},
    {"occluded", 4, 1, {{NPY_BOOL, 1}}},
    {"contains", 1, 1, {{NPY_BOOL, 1}}},
    {"closest", 1, 4, {{NPY_FLOAT32, 3}, {NPY_FLOAT32, 1}, {NPY_INT32, 1}, {NPY_INT32, 1}}},
};
static const query_kind *const CAST = &QUERY_KINDS[0];

/* Up to this many rows, the results share one allocation, so that they leave the device in one copy. */
enum { MOST_JOINED_ROWS = 1 << 16 };

static PyObject *view_of(PyObject *owner, void *data, int type, int ndim, const npy_intp *shape)
{
    PyObject *array = PyArray_SimpleNewFromData(ndim, shape, type, data);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) != 0)
        Py_CLEAR(array);
    return array;
}

/* A tuple of new arrays, which `results` then points into. */
static PyObject *new_results(PyObject *module, const vx_mesh *mesh, const query_kind *kind, npy_intp rows,
                             vx_mesh_results *results)
{
    vx_device *device = mesh->team.devices[0];
    *results = (vx_mesh_results){.count = kind->result_count};
    npy_intp words[2] = {rows, 0};
    for (size_t i = 0; i < kind->result_count; i++) {
        words[1] += kind->results[i].width;
        results->row_bytes[i] = (size_t)kind->results[i].width * (kind->results[i].type == NPY_BOOL ? 1 : 4);
    }
    const bool joined = kind->result_count > 1 && rows <= MOST_JOINED_ROWS;
    PyObject *owner = joined ? vx_py_result(module, device, NPY_INT32, 2, words) : NULL;
    PyObject *arrays = joined && !owner ? NULL : PyTuple_New((Py_ssize_t)kind->result_count);
    for (size_t i = 0, offset = 0; arrays && i < kind->result_count; i++) {
        const npy_intp shape[2] = {rows, kind->results[i].width};
        const int type = kind->results[i].type, ndim = shape[1] > 1 ? 2 : 1;
        PyObject *array = owner ? view_of(owner, (char *)vx_py_data(owner) + offset, type, ndim, shape)
                                : vx_py_result(module, device, type, ndim, shape);
        results->data[i] = array ? vx_py_data(array) : NULL;
        offset += (size_t)rows * results->row_bytes[i];
        if (!array || PyTuple_SetItem(arrays, (Py_ssize_t)i, array) < 0)
            Py_CLEAR(arrays);
    }
    Py_XDECREF(owner);
    return arrays;
}

static bool to_queries(PyObject *inputs, const query_kind *kind, Py_ssize_t count, vx_mesh_queries *queries)
{
    static const char *const names[VX_MESH_INPUTS] = {"origins", "directions", "tmin", "tmax"};
    if (count < 0 || count == PY_SSIZE_T_MAX || PyTuple_Size(inputs) != kind->input_count) {
        PyErr_Format(PyExc_ValueError, "%s takes a count and %zd arrays", kind->name, kind->input_count);
        return false;
    }
    queries->count = (size_t)count;
    for (Py_ssize_t i = 0; i < kind->input_count; i++) {
        if (!to_rows(PyTuple_GetItem(inputs, i), names[i], i < 2 ? 3 : 1, &queries->inputs[i]))
            return false;
        if (queries->inputs[i].count != 1 && queries->inputs[i].count != queries->count) {
            PyErr_Format(PyExc_ValueError, "%s must have 1 row or %zd", names[i], count);
            return false;
        }
    }
    return true;
}

static PyObject *mesh_query(PyObject *module, PyObject *args)
{
    PyObject *handle, *inputs;
    const char *name;
    Py_ssize_t count;
    int persistent = -1;
    if (!PyArg_ParseTuple(args, "OsnO!|p", &handle, &name, &count, &PyTuple_Type, &inputs, &persistent))
        return NULL;
    const query_kind *kind = QUERY_KINDS;
    while (strcmp(kind->name, name) != 0)
        if (++kind == QUERY_KINDS + VX_LEN(QUERY_KINDS))
            return PyErr_Format(PyExc_ValueError, "there is no query called %s", name);

    const vx_mesh *mesh = vx_py_handle_get(module, handle, &vx_py_mesh_kind);
    vx_mesh_queries queries = {.launch = persistent < 0 ? VX_LAUNCH_FASTEST
                                         : persistent   ? VX_LAUNCH_PERSISTENT
                                                        : VX_LAUNCH_PLAIN};
    if (!mesh || !to_queries(inputs, kind, count, &queries))
        return NULL;
    vx_mesh_results results;
    PyObject *arrays = new_results(module, mesh, kind, count, &results);
    vx_py_call call;
    if (arrays && !VX_PY_RUN(&call, vx_mesh_query(mesh, kind->name, &queries, &results, &call.error)))
        Py_CLEAR(arrays);
    return arrays;
}

static PyObject *mesh_cast_all(PyObject *module, PyObject *args)
{
    PyObject *handle, *inputs;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(args, "OnO!", &handle, &count, &PyTuple_Type, &inputs))
        return NULL;
    const vx_mesh *mesh = vx_py_handle_get(module, handle, &vx_py_mesh_kind);
    vx_mesh_queries rays = {0};
    if (!mesh || !to_queries(inputs, CAST, count, &rays))
        return NULL;
    const npy_intp length = count + 1;
    PyObject *offsets = PyArray_SimpleNew(1, &length, NPY_INT64), *arrays = NULL;
    if (!offsets)
        return NULL;

    int64_t *starts = vx_py_data(offsets);
    vx_crossing_piece *pieces = NULL;
    vx_mesh_results results;
    vx_py_call call;
    if (VX_PY_RUN(&call, vx_mesh_cast_all(mesh, &rays, starts, &pieces, &call.error)))
        arrays = new_results(module, mesh, CAST, (npy_intp)starts[count], &results);
    PyThreadState *thread = PyEval_SaveThread();
    if (arrays)
        vx_crossings_copy(pieces, starts, &results);
    vx_crossings_free(pieces);
    PyEval_RestoreThread(thread);
    return Py_BuildValue("NN", arrays, offsets);
}

static PyObject *mesh_voxelize(PyObject *module, PyObject *args)
{
    PyObject *handle;
    Py_ssize_t size[3];
    vx_voxel_grid grid;
    int signed_distance;
    if (!PyArg_ParseTuple(args, "O(nnn)(ddd)(ddd)p", &handle, &size[0], &size[1], &size[2], &grid.first[0],
                          &grid.first[1], &grid.first[2], &grid.step[0], &grid.step[1], &grid.step[2],
                          &signed_distance))
        return NULL;
    for (int axis = 0; axis < 3; axis++)
        grid.size[axis] = (size_t)size[axis];
    const vx_mesh *mesh = vx_py_handle_get(module, handle, &vx_py_mesh_kind);
    vx_buffer voxels;
    vx_py_call call;
    if (!mesh || !VX_PY_RUN(&call, vx_mesh_voxelize(mesh, &grid, signed_distance, &voxels, &call.error)))
        return NULL;
    return vx_py_buffer_new(module, &voxels);
}

PyMethodDef vx_py_mesh_methods[] = {
    {"mesh_create", mesh_create, METH_VARARGS, "Build a mesh; give its handle, bounds and centre."},
    {"mesh_refit", mesh_refit, METH_VARARGS, "As mesh_create, with another mesh's faces and tree."},
    {"mesh_query", mesh_query, METH_VARARGS, "Run a query that has one row of results for each input."},
    {"mesh_cast_all", mesh_cast_all, METH_VARARGS, "Give every crossing of each ray, and the offsets."},
    {"mesh_voxelize", mesh_voxelize, METH_VARARGS, "Give a buffer of voxels; sizes and places go x first."},
    {NULL, NULL, 0, NULL},
};
