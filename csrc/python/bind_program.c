/* Users' programs and their launches. */
#include "python/strided.h"

#include "cl/user_launch.h"

#include <stdlib.h>

typedef struct {
    vx_device *device;
    cl_program program;
} built_program;

static void destroy_program(void *object)
{
    const built_program *built = object;
    vx_program_release(built->device, built->program);
    free(object);
}

static void destroy_kernel(void *kernel)
{
    vx_user_kernel_destroy(kernel);
}

static const vx_py_kind program_kind = {"program", destroy_program}, kernel_kind = {"kernel", destroy_kernel};

static vx_status build(built_program *built, const char *source, const char *options, char **names,
                       char **log, vx_error *error)
{
    VX_CHECK(vx_program_build(built->device, &source, 1, options, &built->program, error));
    *log = vx_program_log(built->device, built->program);
    return vx_program_kernel_names(built->device, built->program, names, error);
}

static PyObject *build_program(PyObject *module, PyObject *args)
{
    vx_device *device;
    const char *source, *options;
    if (!PyArg_ParseTuple(args, "O&ss", vx_py_to_device, &device, &source, &options))
        return NULL;
    built_program *built = malloc(sizeof *built);
    if (!built)
        return PyErr_NoMemory();
    *built = (built_program){device, NULL};
    PyObject *handle = vx_py_handle_new(module, &program_kind, built), *result = NULL;
    char *names = NULL, *log = NULL;
    vx_py_call call;
    if (handle && VX_PY_RUN(&call, build(built, source, options, &names, &log, &call.error)))
        result = Py_BuildValue("Osy", handle, names, log ? log : "");
    Py_XDECREF(handle);
    free(names);
    free(log);
    return result;
}

static PyObject *describe_parameters(const vx_user_kernel *kernel)
{
    static const char *const spaces[] = {[VX_SPACE_GLOBAL] = "global",
                                         [VX_SPACE_LOCAL] = "local",
                                         [VX_SPACE_CONSTANT] = "constant",
                                         [VX_SPACE_PRIVATE] = "private"};
    PyObject *list = PyList_New(kernel->parameter_count);
    for (uint32_t i = 0; list && i < kernel->parameter_count; i++) {
        const vx_parameter *parameter = &kernel->parameters[i];
        PyObject *description =
            Py_BuildValue("sssN", parameter->name, parameter->type, spaces[parameter->space],
                          PyBool_FromLong(parameter->read_only));
        if (!description || PyList_SetItem(list, i, description) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *create_kernel(PyObject *module, PyObject *args)
{
    PyObject *handle;
    const char *name;
    if (!PyArg_ParseTuple(args, "Os", &handle, &name))
        return NULL;
    const built_program *built = vx_py_handle_get(module, handle, &program_kind);
    vx_user_kernel *kernel;
    vx_py_call call;
    if (!built ||
        !VX_PY_RUN(&call, vx_user_kernel_create(built->device, built->program, name, &kernel, &call.error)))
        return NULL;
    PyObject *owner = vx_py_handle_new(module, &kernel_kind, kernel);
    if (!owner)
        return NULL;
    return Py_BuildValue("NNnn", owner, describe_parameters(kernel),
                         (Py_ssize_t)kernel->kernel.preferred_multiple,
                         (Py_ssize_t)kernel->kernel.max_group_size);
}

/* Gives the number of dimensions, or 0 with an exception. */
static unsigned to_sides(PyObject *tuple, size_t sides[3])
{
    const Py_ssize_t count = PyTuple_Check(tuple) ? PyTuple_Size(tuple) : 0;
    if (count < 1 || count > 3) {
        PyErr_SetString(PyExc_TypeError, "expected a tuple of 1 to 3 sizes");
        return 0;
    }
    for (Py_ssize_t axis = 0; axis < 3; axis++) {
        sides[axis] = axis < count ? PyLong_AsSize_t(PyTuple_GetItem(tuple, axis)) : 1;
        if (sides[axis] == SIZE_MAX && PyErr_Occurred())
            return 0;
    }
    return (unsigned)count;
}

/* A buffer's handle, or a packing (see vx_py_items) followed by an alignment. The same packing given twice is
 * one array on the device. */
static bool to_memory(PyObject *module, const vx_user_kernel *kernel, PyObject *values, uint32_t index,
                      vx_user_arg *args)
{
    PyObject *value = PyTuple_GetItem(values, index);
    if (!PyTuple_Check(value)) {
        args[index].buffer = vx_py_handle_get(module, value, &vx_py_buffer_kind);
        return args[index].buffer != NULL;
    }
    uint32_t owner = 0;
    while (PyTuple_GetItem(values, owner) != value)
        owner++;
    const bool written = !kernel->parameters[index].read_only;
    PyObject *alignment = PyTuple_GetItem(value, 4);
    if (!alignment || !vx_py_items(value, written, &args[owner].array))
        return false;
    args[owner].alignment = PyLong_AsSize_t(alignment);
    args[owner].written = args[owner].written || written;
    args[index].buffer = owner == index ? NULL : &args[owner].staged;
    return !PyErr_Occurred();
}

static bool to_argument(PyObject *module, const vx_user_kernel *kernel, PyObject *values, uint32_t index,
                        vx_user_arg *args)
{
    PyObject *value = PyTuple_GetItem(values, index);
    char *bytes;
    Py_ssize_t length;
    switch (kernel->parameters[index].space) {
    case VX_SPACE_PRIVATE:
        if (PyBytes_AsStringAndSize(value, &bytes, &length) < 0)
            return false;
        args[index].plain = (vx_arg){(size_t)length, bytes};
        return true;
    case VX_SPACE_LOCAL:
        args[index].plain = (vx_arg)VX_LOCAL(PyLong_AsSize_t(value));
        return !PyErr_Occurred();
    default:
        return to_memory(module, kernel, values, index, args);
    }
}

static PyObject *launch_kernel(PyObject *module, PyObject *arguments)
{
    PyObject *handle, *values, *sides, *group;
    Py_ssize_t max_group;
    int guarded;
    if (!PyArg_ParseTuple(arguments, "OO!OOnp", &handle, &PyTuple_Type, &values, &sides, &group, &max_group,
                          &guarded))
        return NULL;
    vx_user_kernel *kernel = vx_py_handle_get(module, handle, &kernel_kind);
    if (!kernel)
        return NULL;
    vx_user_size size = {.max_group = max_group > 0 ? (size_t)max_group : SIZE_MAX, .guarded = guarded};
    size.dimensions = to_sides(sides, size.size);
    if (size.dimensions == 0 || (group != Py_None && to_sides(group, size.group) == 0))
        return NULL;
    if (PyTuple_Size(values) != kernel->parameter_count)
        return PyErr_Format(PyExc_TypeError, "expected %u arguments", kernel->parameter_count);

    vx_user_arg *args = calloc(kernel->parameter_count + 1, sizeof *args);
    if (!args)
        return PyErr_NoMemory();
    bool succeeded = true;
    for (uint32_t i = 0; succeeded && i < kernel->parameter_count; i++)
        succeeded = to_argument(module, kernel, values, i, args);
    vx_py_call call;
    succeeded = succeeded && VX_PY_RUN(&call, vx_user_launch(kernel, &size, args, &call.error));
    free(args);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef vx_py_program_methods[] = {
    {"build_program", build_program, METH_VARARGS, "Give a program, its kernels' names and the build log."},
    {"create_kernel", create_kernel, METH_VARARGS, "Give a kernel, its parameters and its limits."},
    {"launch_kernel", launch_kernel, METH_VARARGS, "Launch a kernel over exactly these work-items."},
    {NULL, NULL, 0, NULL},
};
