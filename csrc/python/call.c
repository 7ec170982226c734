/* Releases the GIL around the core, and turns its errors into exceptions. */
#include "python/binding.h"

#include <string.h>

static bool check_signals(void *caller)
{
    vx_py_call *call = caller;
    PyEval_RestoreThread(call->thread);
    const bool raised = PyErr_CheckSignals() != 0;
    call->thread = PyEval_SaveThread();
    return raised;
}

void vx_py_call_begin(vx_py_call *call)
{
    call->error = (vx_error){.interrupted = check_signals, .caller = call};
    call->thread = PyEval_SaveThread();
}

/* Drivers write in no stated encoding, and a message may be cut inside a character. */
static PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static PyObject *make_exception(const vx_error *error)
{
    if (error->status != VX_ERROR_DEVICE && error->status != VX_ERROR_BUILD) {
        PyObject *type = error->status == VX_ERROR_TYPE     ? PyExc_TypeError
                         : error->status == VX_ERROR_MEMORY ? PyExc_MemoryError
                                                            : PyExc_ValueError;
        return PyObject_CallFunction(type, "N", decode(error->message));
    }
    PyObject *errors = PyImport_ImportModule("voxray._errors");
    if (!errors)
        return NULL;
    PyObject *exception = error->status == VX_ERROR_DEVICE
                              ? PyObject_CallMethod(errors, "DeviceError", "N", decode(error->message))
                              : PyObject_CallMethod(errors, "BuildError", "NN", decode(error->message),
                                                    decode(error->log ? error->log : ""));
    Py_DECREF(errors);
    return exception;
}

bool vx_py_call_end(vx_py_call *call, vx_status status)
{
    PyEval_RestoreThread(call->thread);
    call->error.status = status;
    if (status != VX_OK && !PyErr_Occurred()) {
        PyObject *exception = make_exception(&call->error);
        if (exception)
            PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_XDECREF(exception);
    }
    vx_error_clear(&call->error);
    if (status == VX_OK && call->error.warning[0])
        return PyErr_WarnFormat(PyExc_RuntimeWarning, 2, "%s", call->error.warning) == 0;
    return status == VX_OK;
}
