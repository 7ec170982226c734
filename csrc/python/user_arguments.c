#include "python/user_arguments.h"

#include "python/strided.h"

#include <float.h>
#include <math.h>
#include <string.h>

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

bool vx_py_prepared_arguments(PyObject *module, const vx_user_kernel *kernel, PyObject *values,
                              vx_user_arg *args)
{
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        if (!to_argument(module, kernel, values, i, args))
            return false;
    return true;
}

static bool to_float(PyObject *value, size_t bytes, vx_user_arg *arg)
{
    if (!PyFloat_Check(value) && !PyLong_CheckExact(value) && !PyArray_IsScalar(value, Float))
        return false;
    const double wide = PyFloat_AsDouble(value);
    if (PyErr_Occurred() || !(fabs(wide) <= FLT_MAX))
        return false;
    const float narrow = (float)wide;
    memcpy(&arg->scalar, bytes == sizeof narrow ? (const void *)&narrow : &wide, bytes);
    arg->plain = (vx_arg){bytes, &arg->scalar};
    return true;
}

/* Devices are little-endian, so a narrow integer is the start of a wide one. */
static bool to_integer(PyObject *value, size_t bytes, long long low, long long high, vx_user_arg *arg)
{
    if (!PyLong_CheckExact(value) && !PyArray_IsScalar(value, Integer))
        return false;
    const long long number = PyLong_AsLongLong(value);
    arg->scalar = (uint64_t)number;
    arg->plain = (vx_arg){bytes, &arg->scalar};
    return !PyErr_Occurred() && low <= number && number <= high;
}

static bool to_scalar(PyObject *value, long type, vx_user_arg *arg)
{
    switch (type) {
    case NPY_FLOAT32:
        return to_float(value, sizeof(float), arg);
    case NPY_FLOAT64:
        return to_float(value, sizeof(double), arg);
    case NPY_INT32:
        return to_integer(value, sizeof(int32_t), INT32_MIN, INT32_MAX, arg);
    case NPY_UINT32:
        return to_integer(value, sizeof(uint32_t), 0, UINT32_MAX, arg);
    case NPY_INT64:
        return to_integer(value, sizeof(int64_t), INT64_MIN, INT64_MAX, arg);
    case NPY_UINT64:
        return to_integer(value, sizeof(uint64_t), 0, INT64_MAX, arg);
    default:
        return false;
    }
}

/* The Buffer keeps its entry, (handle, elements), and so the handle, for as long as it lives. */
static bool to_buffer(PyObject *module, PyObject *value, PyObject *suits_name, PyObject *key,
                      vx_user_arg *arg, size_t *elements)
{
    PyObject *suits = PyObject_GetAttr(value, suits_name);
    PyObject *entry = suits && PyDict_Check(suits) ? PyDict_GetItemWithError(suits, key) : NULL;
    if (entry && PyTuple_Check(entry) && PyTuple_Size(entry) == 2) {
        arg->buffer = vx_py_handle_get(module, PyTuple_GetItem(entry, 0), &vx_py_buffer_kind);
        *elements = PyLong_AsSize_t(PyTuple_GetItem(entry, 1));
    }
    Py_XDECREF(suits);
    return arg->buffer && !PyErr_Occurred();
}

static bool to_array(PyArrayObject *array, PyObject *shortcut, bool written, vx_user_arg *args,
                     uint32_t index)
{
    PyObject *type = PyTuple_GetItem(shortcut, 1);
    if (!PyLong_Check(type) || PyLong_AsLong(type) != PyArray_TYPE(array) || !PyArray_ISNUMBER(array) ||
        !PyArray_ISCARRAY_RO(array) || (written && !PyArray_ISWRITEABLE(array)) || PyArray_SIZE(array) == 0)
        return false;
    const uintptr_t start = (uintptr_t)PyArray_DATA(array), end = start + (size_t)PyArray_NBYTES(array);
    for (const vx_user_arg *other = args; other < args + index; other++)
        if (start < (uintptr_t)other->array.data + other->array.count * other->array.item_bytes &&
            end > (uintptr_t)other->array.data)
            return false;
    vx_user_arg *arg = &args[index];
    const ptrdiff_t bytes = PyArray_ITEMSIZE(array);
    arg->array = vx_strided_rows(PyArray_DATA(array), (size_t)bytes, false, 1, bytes, 1);
    arg->alignment = PyLong_AsSize_t(PyTuple_GetItem(shortcut, 2));
    arg->written = written;
    return vx_strided_add_axis(&arg->array, (size_t)PyArray_SIZE(array), bytes) && !PyErr_Occurred();
}

bool vx_py_plain_arguments(PyObject *module, const vx_user_kernel *kernel, PyObject *shortcuts,
                           PyObject *suits_name, PyObject *values, vx_user_arg *args, size_t *elements)
{
    size_t least = SIZE_MAX, most = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const vx_address_space space = kernel->parameters[i].space;
        PyObject *shortcut = PyTuple_GetItem(shortcuts, i), *value = PyTuple_GetItem(values, i);
        size_t count = 0;
        if (!shortcut || space == VX_SPACE_LOCAL)
            return false;
        if (space == VX_SPACE_PRIVATE) {
            if (!PyLong_Check(shortcut) || !to_scalar(value, PyLong_AsLong(shortcut), &args[i]))
                return false;
            continue;
        }
        if (!PyTuple_Check(shortcut) || PyTuple_Size(shortcut) != 3)
            return false;
        if (PyArray_CheckExact(value)) {
            if (!to_array((PyArrayObject *)value, shortcut, !kernel->parameters[i].read_only, args, i))
                return false;
            count = args[i].array.count;
        } else if (!to_buffer(module, value, suits_name, PyTuple_GetItem(shortcut, 0), &args[i], &count)) {
            return false;
        }
        least = VX_MIN(least, count);
        most = VX_MAX(most, count);
    }
    *elements = least == most ? least : SIZE_MAX;
    return true;
}
