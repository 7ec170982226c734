/* NumPy arrays into and out of the core. The Python layer coerces; these checks keep memory safe. */
#include "python/binding.h"

#include "cl/host_block.h"

/* Below this, NumPy's own allocator and the driver's own copy are as fast. */
enum { SMALLEST_POOLED_BYTES = 65536 };

const void *vx_py_input(PyObject *object, const char *name, int type, int ndim, npy_intp *shape)
{
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || !PyArray_EquivTypenums(PyArray_TYPE(array), type) ||
        !PyArray_ISCARRAY_RO(array)) {
        PyErr_Format(PyExc_TypeError, "%s must be an aligned, C-contiguous array of NumPy type number %d",
                     name, type);
        return NULL;
    }
    if (PyArray_NDIM(array) != ndim) {
        PyErr_Format(PyExc_ValueError, "%s must have %d dimensions, got %d", name, ndim, PyArray_NDIM(array));
        return NULL;
    }
    for (int axis = 0; axis < ndim; axis++) {
        const npy_intp length = PyArray_DIM(array, axis);
        if (shape[axis] != VX_PY_ANY && shape[axis] != length) {
            PyErr_Format(PyExc_ValueError, "%s must have length %zd on axis %d, got %zd", name,
                         (Py_ssize_t)shape[axis], axis, (Py_ssize_t)length);
            return NULL;
        }
        shape[axis] = length;
    }
    return PyArray_DATA(array);
}

void *vx_py_output(PyObject *object, const char *name, int type, int ndim, npy_intp *shape)
{
    if (!vx_py_input(object, name, type, ndim, shape) ||
        PyArray_FailUnlessWriteable((PyArrayObject *)object, name))
        return NULL;
    return vx_py_data(object);
}

static void return_block(void *block)
{
    vx_host_block_return(block);
}

static const vx_py_kind host_block_kind = {"host memory", return_block};

static size_t count_bytes(int type, int ndim, const npy_intp *shape)
{
    PyArray_Descr *item = PyArray_DescrFromType(type);
    size_t bytes = item ? (size_t)PyDataType_ELSIZE(item) : 0;
    Py_XDECREF((PyObject *)item);
    for (int axis = 0; axis < ndim; axis++)
        bytes = vx_times(bytes, (size_t)shape[axis]);
    return bytes;
}

PyObject *vx_py_result(PyObject *module, vx_device *device, int type, int ndim, const npy_intp *shape)
{
    const size_t bytes = count_bytes(type, ndim, shape);
    vx_host_block *block = NULL;
    vx_py_call call;
    if (bytes >= SMALLEST_POOLED_BYTES &&
        !VX_PY_RUN(&call, vx_host_block_take(device, VX_FOR_RESULTS, bytes, &block, &call.error)))
        return NULL;
    if (!block)
        return PyArray_SimpleNew(ndim, shape, type);

    PyObject *owner = vx_py_handle_new(module, &host_block_kind, block);
    PyObject *array = owner ? PyArray_SimpleNewFromData(ndim, shape, type, block->data) : NULL;
    if (!array)
        Py_XDECREF(owner);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, owner) != 0) /* Takes `owner` either way. */
        Py_CLEAR(array);
    return array;
}
