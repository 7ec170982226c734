/* What every file of the binding shares. Each bind_NAME.c defines a method table, vx_py_NAME_methods,
 * and the build lists those for module.c.
 *
 * A core lock may be held while the core asks for the GIL, so never take one with the GIL held. */
#ifndef VX_PYTHON_BINDING_H
#define VX_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL vx_py_numpy_api
#ifndef VX_PY_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "base/memory.h"
#include "cl/buffer.h"
#include "cl/team.h"

typedef struct {
    PyObject *handle_type;
} vx_py_state;

/* A call into the core, during which the GIL is released and Ctrl-C is heard:
 *
 *     vx_py_call call;
 *     if (!VX_PY_RUN(&call, vx_work(device, &call.error)))
 *         return NULL;
 */
typedef struct {
    vx_error error;
    PyThreadState *thread;
} vx_py_call;

void vx_py_call_begin(vx_py_call *call);
/* False, with the matching exception set, unless `status` is VX_OK. */
bool vx_py_call_end(vx_py_call *call, vx_status status);
#define VX_PY_RUN(call, expression) (vx_py_call_begin(call), vx_py_call_end(call, expression))

/* For work that cannot fail. */
#define VX_PY_WITHOUT_GIL(statement)                                                                         \
    do {                                                                                                     \
        PyThreadState *thread_ = PyEval_SaveThread();                                                        \
        statement;                                                                                           \
        PyEval_RestoreThread(thread_);                                                                       \
    } while (0)

/* Every core object reaches Python as a Handle, which owns it and knows its kind. */
typedef struct {
    const char *name;
    void (*destroy)(void *object); /* Called without the GIL. */
} vx_py_kind;

extern PyType_Spec vx_py_handle_spec;
/* Takes over `object`, also when it fails. */
PyObject *vx_py_handle_new(PyObject *module, const vx_py_kind *kind, void *object);
/* NULL, with a TypeError, for anything but a handle of this kind. */
void *vx_py_handle_get(PyObject *module, PyObject *handle, const vx_py_kind *kind);

/* A plain vx_buffer, as engines hand to one another. Takes over `buffer`, also when it fails. */
extern const vx_py_kind vx_py_buffer_kind;
PyObject *vx_py_buffer_new(PyObject *module, vx_buffer *buffer);

/* "O&" converters: a device index to a vx_device *, and a tuple of them to a vx_team. */
int vx_py_to_device(PyObject *index, void *device);
int vx_py_to_team(PyObject *indices, void *team);

/* The data of an aligned, C-contiguous, native-endian array of exactly this type, or NULL with an exception.
 * Entries of `shape` that are VX_PY_ANY are filled in; the others must match. */
enum { VX_PY_ANY = -1 };
const void *vx_py_input(PyObject *array, const char *name, int type, int ndim, npy_intp *shape);
void *vx_py_output(PyObject *array, const char *name, int type, int ndim, npy_intp *shape);

/* A new array, not zeroed, in pooled memory that the device fills at full speed. */
PyObject *vx_py_result(PyObject *module, vx_device *device, int type, int ndim, const npy_intp *shape);

static inline void *vx_py_data(PyObject *array)
{
    return PyArray_DATA((PyArrayObject *)array);
}

#endif
