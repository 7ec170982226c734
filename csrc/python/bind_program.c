/* Users' programs and their launches. */
#include "python/user_arguments.h"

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

/* From an int or a tuple of them. Gives the number of dimensions, or 0 with an exception. */
static unsigned to_sides(PyObject *value, size_t sides[3])
{
    const bool several = PyTuple_Check(value);
    const Py_ssize_t count = several ? PyTuple_Size(value) : 1;
    sides[1] = sides[2] = 1;
    for (Py_ssize_t axis = 0; axis < count && axis < 3; axis++) {
        PyObject *side = several ? PyTuple_GetItem(value, axis) : value;
        sides[axis] = PyLong_CheckExact(side) ? PyLong_AsSize_t(side) : SIZE_MAX;
        if (sides[axis] == SIZE_MAX)
            break;
        if (axis == count - 1)
            return (unsigned)count;
    }
    PyErr_SetString(PyExc_ValueError, "expected 1 to 3 sizes");
    return 0;
}

static vx_user_arg *allocate_arguments(const vx_user_kernel *kernel, PyObject *values)
{
    if (!PyTuple_Check(values) || PyTuple_Size(values) != kernel->parameter_count) {
        PyErr_Format(PyExc_TypeError, "expected a tuple of %u arguments", kernel->parameter_count);
        return NULL;
    }
    vx_user_arg *args = calloc(kernel->parameter_count + 1, sizeof *args);
    if (!args)
        PyErr_NoMemory();
    return args;
}

static PyObject *launch_kernel(PyObject *module, PyObject *arguments)
{
    PyObject *handle, *values, *sides, *group;
    Py_ssize_t max_group;
    int guarded;
    if (!PyArg_ParseTuple(arguments, "OOOOnp", &handle, &values, &sides, &group, &max_group, &guarded))
        return NULL;
    vx_user_kernel *kernel = vx_py_handle_get(module, handle, &kernel_kind);
    if (!kernel)
        return NULL;
    vx_user_size size = {.max_group = max_group > 0 ? (size_t)max_group : SIZE_MAX, .guarded = guarded};
    size.dimensions = to_sides(sides, size.size);
    if (size.dimensions == 0 || (group != Py_None && to_sides(group, size.group) == 0))
        return NULL;

    vx_user_arg *args = allocate_arguments(kernel, values);
    vx_py_call call;
    const bool launched = args && vx_py_prepared_arguments(module, kernel, values, args) &&
                          VX_PY_RUN(&call, vx_user_launch(kernel, &size, args, &call.error));
    free(args);
    return launched ? Py_NewRef(Py_None) : NULL;
}

/* The size as the user gave it. False, perhaps with an exception, unless it is plain and valid. */
static bool to_plain_size(PyObject *sides, PyObject *group, size_t elements, vx_user_size *size)
{
    size->size[0] = elements;
    size->size[1] = size->size[2] = 1;
    size->dimensions = sides != Py_None ? to_sides(sides, size->size) : elements != SIZE_MAX;
    if (size->dimensions == 0 || group == Py_None)
        return size->dimensions != 0;
    return to_sides(group, size->group) == size->dimensions && size->group[0] && size->group[1] &&
           size->group[2];
}

/* The usual launch in a loop, for which a pass through Python would cost as much again as the driver does. */
static PyObject *launch_if_plain(PyObject *module, PyObject *arguments)
{
    PyObject *handle, *shortcuts, *suits_name, *guarded, *values, *sides, *group;
    if (!PyArg_UnpackTuple(arguments, "launch_if_plain", 7, 7, &handle, &shortcuts, &suits_name, &guarded,
                           &values, &sides, &group))
        return NULL;
    vx_user_kernel *kernel = vx_py_handle_get(module, handle, &kernel_kind);
    vx_user_arg *args = kernel ? allocate_arguments(kernel, values) : NULL;
    if (!args)
        return NULL;
    size_t elements;
    vx_user_size size = {.max_group = SIZE_MAX, .guarded = guarded == Py_True};
    const bool plain =
        vx_py_plain_arguments(module, kernel, shortcuts, suits_name, values, args, &elements) &&
        to_plain_size(sides, group, elements, &size);
    if (!plain)
        PyErr_Clear();
    vx_py_call call;
    const bool failed = plain && !VX_PY_RUN(&call, vx_user_launch(kernel, &size, args, &call.error));
    free(args);
    return failed ? NULL : PyBool_FromLong(plain);
}

PyMethodDef vx_py_program_methods[] = {
    {"build_program", build_program, METH_VARARGS, "Give a program, its kernels' names and the build log."},
    {"create_kernel", create_kernel, METH_VARARGS, "Give a kernel, its parameters and its limits."},
    {"launch_kernel", launch_kernel, METH_VARARGS, "Launch a kernel over exactly these work-items."},
    {"launch_if_plain", launch_if_plain, METH_VARARGS, "Launch on plain arguments, or give False."},
    {NULL, NULL, 0, NULL},
};
