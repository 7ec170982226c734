/* Lets tests put a Python function in the place of an engine, to watch the team's scheduler. */
#include "python/volume_parts.h"

typedef struct {
    PyObject *run;
    vx_py_failure failure;
} stand_in;

static vx_status call_python(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    stand_in *engine = context;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(engine->run, "InnO", member, (Py_ssize_t)first,
                                             (Py_ssize_t)count, error->refuses_builds ? Py_False : Py_True);
    vx_status status = answer ? VX_OK : vx_py_failure_keep(&engine->failure, error);
    if (answer && PyUnicode_Check(answer)) {
        error->needed_build = PyUnicode_CompareWithASCIIString(answer, "build") == 0;
        if (!error->needed_build || error->refuses_builds)
            status = VX_FAIL(error, VX_ERROR_DEVICE, "member %u was told to fail", member);
    }
    Py_XDECREF(answer);
    PyGILState_Release(gil);
    return status;
}

static PyObject *run_team(PyObject *module, PyObject *args)
{
    vx_team team;
    stand_in engine = {0};
    int count, min_batch;
    if (!PyArg_ParseTuple(args, "O&iiO", vx_py_to_team, &team, &count, &min_batch, &engine.run))
        return NULL;
    if (count < 0 || min_batch < 1)
        return PyErr_Format(PyExc_ValueError, "count must be at least 0, and min_batch at least 1");
    const vx_team_job job = {call_python, &engine, (size_t)count, (size_t)min_batch, INT_MAX};
    vx_py_call call;
    if (!vx_py_failure_raise(&engine.failure, VX_PY_RUN(&call, vx_team_run(&team, &job, &call.error))))
        return NULL;
    return Py_NewRef(Py_None);
}

PyMethodDef vx_py_team_methods[] = {
    {"run_team", run_team, METH_VARARGS,
     "For tests: call run(member, first, count, may_build), which gives None, \"build\" or \"fail\"."},
    {NULL, NULL, 0, NULL},
};
