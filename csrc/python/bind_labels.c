/* Labels as bit patterns: arrays of unsigned integers with one axis. */
#include "python/binding.h"

#include "volume/labels.h"

static int to_items(PyObject *array, void *result)
{
    npy_intp count = VX_PY_ANY;
    const bool is_unsigned = PyArray_Check(array) && PyArray_ISUNSIGNED((PyArrayObject *)array);
    const int type = is_unsigned ? PyArray_TYPE((PyArrayObject *)array) : NPY_UINT64;
    const void *data = vx_py_input(array, "labels", type, 1, &count);
    if (data)
        *(vx_items *)result =
            (vx_items){data, (size_t)count, (size_t)PyArray_ITEMSIZE((PyArrayObject *)array)};
    return data != NULL;
}

/* The data of `array`, which must have room for `count` items of that size. */
static void *room_for(PyObject *array, size_t count, size_t item_bytes)
{
    const int type = item_bytes == 1   ? NPY_UINT8
                     : item_bytes == 2 ? NPY_UINT16
                     : item_bytes == 4 ? NPY_UINT32
                                       : NPY_UINT64;
    return vx_py_output(array, "out", type, 1, &(npy_intp){(npy_intp)count});
}

static PyObject *find_labels(PyObject *module, PyObject *args)
{
    vx_items labels;
    PyObject *out;
    void *found = PyArg_ParseTuple(args, "O&O", to_items, &labels, &out)
                      ? room_for(out, labels.count, labels.item_bytes)
                      : NULL;
    if (!found)
        return NULL;
    size_t count;
    VX_PY_WITHOUT_GIL(count = vx_labels_find(labels, found));
    return PyLong_FromSize_t(count);
}

static PyObject *replace_labels(PyObject *module, PyObject *args)
{
    vx_items labels, values;
    PyObject *table, *out;
    if (!PyArg_ParseTuple(args, "O&OO&O", to_items, &labels, &table, to_items, &values, &out))
        return NULL;
    const uint64_t *keys = vx_py_input(table, "keys", NPY_UINT64, 1, &(npy_intp){(npy_intp)values.count});
    void *to = keys ? room_for(out, labels.count, values.item_bytes) : NULL;
    if (!to)
        return NULL;
    bool all_known;
    VX_PY_WITHOUT_GIL(all_known = vx_labels_replace(labels, keys, values, to));
    return PyBool_FromLong(all_known);
}

PyMethodDef vx_py_labels_methods[] = {
    {"find_labels", find_labels, METH_VARARGS, "List each label at least once, and give the list's length."},
    {"replace_labels", replace_labels, METH_VARARGS, "Look labels up, and tell whether all were known."},
    {NULL, NULL, 0, NULL},
};
