/* The one Python type that owns core objects. */
#include "python/binding.h"

#include <stdlib.h>

typedef struct {
    PyObject base;
    const vx_py_kind *kind;
    void *object;
} handle;

static void destroy_object(const vx_py_kind *kind, void *object)
{
    PyThreadState *thread = PyEval_SaveThread();
    kind->destroy(object);
    PyEval_RestoreThread(thread);
}

static void handle_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    destroy_object(((handle *)self)->kind, ((handle *)self)->object);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *handle_repr(PyObject *self)
{
    return PyUnicode_FromFormat("<voxray %s handle>", ((handle *)self)->kind->name);
}

static PyType_Slot handle_slots[] = {
    {Py_tp_dealloc, (void *)handle_dealloc},
    {Py_tp_repr, (void *)handle_repr},
    {0, NULL},
};

PyType_Spec vx_py_handle_spec = {
    .name = "voxray._core.Handle",
    .basicsize = sizeof(handle),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = handle_slots,
};

static PyTypeObject *handle_type(PyObject *module)
{
    return (PyTypeObject *)((vx_py_state *)PyModule_GetState(module))->handle_type;
}

PyObject *vx_py_handle_new(PyObject *module, const vx_py_kind *kind, void *object)
{
    handle *self = PyObject_New(handle, handle_type(module));
    if (!self) {
        destroy_object(kind, object);
        return NULL;
    }
    self->kind = kind;
    self->object = object;
    return (PyObject *)self;
}

void *vx_py_handle_get(PyObject *module, PyObject *candidate, const vx_py_kind *kind)
{
    if (Py_TYPE(candidate) == handle_type(module) && ((handle *)candidate)->kind == kind)
        return ((handle *)candidate)->object;
    PyErr_Format(PyExc_TypeError, "expected a %s handle, got %R", kind->name, candidate);
    return NULL;
}

static void destroy_buffer(void *buffer)
{
    vx_buffer_release(buffer);
    free(buffer);
}

const vx_py_kind vx_py_buffer_kind = {"buffer", destroy_buffer};

PyObject *vx_py_buffer_new(PyObject *module, vx_buffer *buffer)
{
    vx_buffer *owned = malloc(sizeof *owned);
    if (!owned) {
        vx_buffer_release(buffer);
        return PyErr_NoMemory();
    }
    *owned = *buffer;
    *buffer = (vx_buffer){0};
    return vx_py_handle_new(module, &vx_py_buffer_kind, owned);
}
