/* Lets tests put a Python function in the place of an engine, to watch the team's scheduler. */
#include "python/volume_parts.h"

#include <math.h>
#include <string.h>

typedef struct {
    PyObject *run;
    vx_py_failure failure;
    double seconds[VX_MAX_DEVICES]; /* That each member has said it took. */
} stand_in;

static vx_status call_python(void *context, unsigned member, size_t first, size_t count, vx_error *error)
{
    stand_in *engine = context;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(engine->run, "InnO", member, (Py_ssize_t)first,
                                             (Py_ssize_t)count, error->refuses_builds ? Py_False : Py_True);
    const char *verdict = NULL;
    unsigned microseconds = 0;
    const bool is_answer = answer && PyArg_Parse(answer, "(zI)", &verdict, &microseconds);
    vx_status status = is_answer ? VX_OK : vx_py_failure_keep(&engine->failure, error);
    engine->seconds[member] += 1e-6 * microseconds;
    if (is_answer && verdict) {
        error->needed_build = strcmp(verdict, "build") == 0;
        if (!error->needed_build || error->refuses_builds)
            status = VX_FAIL(error, VX_ERROR_DEVICE, "member %u was told to fail", member);
    }
    Py_XDECREF(answer);
    PyGILState_Release(gil);
    return status;
}

static double claimed_time(void *context, unsigned member)
{
    const stand_in *engine = context;
    if (member != VX_WHOLE_TEAM)
        return engine->seconds[member];
    double longest = 0;
    for (unsigned i = 0; i < VX_MAX_DEVICES; i++)
        longest = fmax(longest, engine->seconds[i]);
    return longest;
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
    if (!vx_py_failure_raise(&engine.failure,
                             VX_PY_RUN(&call, vx_team_run_by(claimed_time, &team, &job, &call.error))))
        return NULL;
    return Py_NewRef(Py_None);
}

PyMethodDef vx_py_team_methods[] = {
    {"run_team", run_team, METH_VARARGS,
     "For tests: call run(member, first, count, may_build), which gives None, \"build\" or \"fail\", and the "
     "microseconds that it took."},
    {NULL, NULL, 0, NULL},
};
