/* Packing, on the host and to and from plain buffers. */
#include "python/strided.h"

static bool add_axes(vx_strided *items, PyArrayObject *array, int axes)
{
    for (int axis = 0; axis < axes; axis++)
        if (!vx_strided_add_axis(items, (size_t)PyArray_DIM(array, axis), PyArray_STRIDE(array, axis))) {
            PyErr_Format(PyExc_ValueError, "arrays may have at most %d strided axes", VX_MAX_AXES);
            return false;
        }
    return true;
}

bool vx_py_rows(PyObject *object, const char *name, size_t columns, vx_strided *rows)
{
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) ||
        (PyArray_TYPE(array) != NPY_FLOAT32 && PyArray_TYPE(array) != NPY_FLOAT64)) {
        PyErr_Format(PyExc_TypeError, "%s must be an array of float32 or float64", name);
        return false;
    }
    const int last = PyArray_NDIM(array) - 1;
    if (last < 0 || (size_t)PyArray_DIM(array, last) != columns || columns > VX_MAX_COLUMNS) {
        PyErr_Format(PyExc_ValueError, "%s must have shape (..., %zu)", name, columns);
        return false;
    }
    *rows = vx_strided_rows(PyArray_DATA(array), (size_t)PyArray_ITEMSIZE(array),
                            PyArray_ISBYTESWAPPED(array), columns, PyArray_STRIDE(array, last), columns);
    return add_axes(rows, array, last);
}

/* Whether each run stays inside one item, which is the array's axes from `first_axis` on. */
static bool runs_fit(const vx_strided *items, PyArrayObject *array, int first_axis)
{
    int64_t low = 0, high = PyArray_ITEMSIZE(array);
    for (int axis = first_axis; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_DIM(array, axis) == 0)
            return false;
        const int64_t reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        *(reach < 0 ? &low : &high) += reach;
    }
    for (size_t i = 0; i < items->run_count; i++) {
        const vx_run *run = &items->runs[i];
        if (run->scalar_bytes < 1 || run->scalar_bytes > 8 || run->count < 1 || run->count > INT32_MAX)
            return false;
        const int64_t bytes = run->scalar_bytes * run->count;
        if (run->host_offset < low || run->host_offset > high - bytes || run->device_offset < 0 ||
            run->device_offset > (int64_t)items->item_bytes - bytes)
            return false;
    }
    return true;
}

bool vx_py_items(PyObject *packing, bool writable, vx_strided *items)
{
    if (!PyTuple_Check(packing) || PyTuple_Size(packing) < 4 || !PyArray_Check(PyTuple_GetItem(packing, 0))) {
        PyErr_SetString(PyExc_TypeError, "expected (array, item axes, item bytes, runs)");
        return false;
    }
    PyArrayObject *array = (PyArrayObject *)PyTuple_GetItem(packing, 0);
    const Py_ssize_t item_axes = PyLong_AsSsize_t(PyTuple_GetItem(packing, 1));
    const Py_ssize_t item_bytes = PyLong_AsSsize_t(PyTuple_GetItem(packing, 2));
    char *runs;
    Py_ssize_t run_bytes;
    if (PyErr_Occurred() || PyBytes_AsStringAndSize(PyTuple_GetItem(packing, 3), &runs, &run_bytes) < 0 ||
        (writable && PyArray_FailUnlessWriteable(array, "the array")))
        return false;

    *items = vx_strided_items(PyArray_DATA(array), (size_t)item_bytes, (const vx_run *)runs,
                              (size_t)run_bytes / sizeof(vx_run));
    if (item_axes < 0 || item_axes > PyArray_NDIM(array) || item_bytes < 1 ||
        PyDataType_REFCHK(PyArray_DESCR(array)) ||
        !runs_fit(items, array, PyArray_NDIM(array) - (int)item_axes)) {
        PyErr_SetString(PyExc_ValueError, "the packing does not fit the array");
        return false;
    }
    return add_axes(items, array, PyArray_NDIM(array) - (int)item_axes);
}

static PyObject *pack_items(PyObject *module, PyObject *packing)
{
    vx_strided items;
    if (!vx_py_items(packing, false, &items))
        return NULL;
    const size_t bytes = vx_times(items.count, items.item_bytes);
    PyObject *packed = PyArray_SimpleNew(1, &(npy_intp){(npy_intp)VX_MIN(bytes, NPY_MAX_INTP)}, NPY_UINT8);
    if (!packed)
        return NULL;
    VX_PY_WITHOUT_GIL(vx_pack(&items, 0, items.count, vx_py_data(packed)));
    return packed;
}

static PyObject *pooled_bytes(PyObject *module, PyObject *args)
{
    vx_device *device;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&n", vx_py_to_device, &device, &bytes))
        return NULL;
    return vx_py_result(module, device, NPY_UINT8, 1, &(npy_intp){bytes});
}

static vx_status upload(vx_device *device, const vx_strided *items, vx_buffer *buffer, vx_error *error)
{
    VX_CHECK(vx_buffer_create(device, vx_times(items->count, items->item_bytes), buffer, error));
    const vx_status status = vx_strided_write(items, 0, items->count, buffer, error);
    if (status != VX_OK)
        vx_buffer_release(buffer);
    return status;
}

static PyObject *upload_items(PyObject *module, PyObject *args)
{
    vx_device *device;
    PyObject *packing;
    vx_strided items;
    vx_buffer buffer;
    vx_py_call call;
    if (!PyArg_ParseTuple(args, "O&O", vx_py_to_device, &device, &packing) ||
        !vx_py_items(packing, false, &items) ||
        !VX_PY_RUN(&call, upload(device, &items, &buffer, &call.error)))
        return NULL;
    return vx_py_buffer_new(module, &buffer);
}

static PyObject *transfer_items(PyObject *module, PyObject *args, bool to_host)
{
    PyObject *handle, *packing;
    vx_strided items;
    if (!PyArg_ParseTuple(args, "OO", &handle, &packing) || !vx_py_items(packing, to_host, &items))
        return NULL;
    const vx_buffer *buffer = vx_py_handle_get(module, handle, &vx_py_buffer_kind);
    if (!buffer)
        return NULL;
    if (vx_times(items.count, items.item_bytes) != buffer->bytes)
        return PyErr_Format(PyExc_ValueError, "the array must pack to %zu bytes", buffer->bytes);
    vx_py_call call;
    if (!VX_PY_RUN(&call, (to_host ? vx_strided_read : vx_strided_write)(&items, 0, items.count, buffer,
                                                                         &call.error)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *read_items(PyObject *module, PyObject *args)
{
    return transfer_items(module, args, true);
}

static PyObject *write_items(PyObject *module, PyObject *args)
{
    return transfer_items(module, args, false);
}

PyMethodDef vx_py_pack_methods[] = {
    {"pack_items", pack_items, METH_O, "Give an array's bytes in the device's layout."},
    {"pooled_bytes", pooled_bytes, METH_VARARGS,
     "Give an array, not zeroed, that a device reaches at full speed."},
    {"upload_items", upload_items, METH_VARARGS, "Give a new buffer with a packed copy of an array."},
    {"read_items", read_items, METH_VARARGS, "Unpack a buffer into an array."},
    {"write_items", write_items, METH_VARARGS, "Pack an array into a buffer."},
    {NULL, NULL, 0, NULL},
};
