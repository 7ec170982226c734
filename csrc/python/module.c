/* voxray._core: gathers the method tables of the bind_*.c files. */
#define VX_PY_IMPORTS_NUMPY
#include "python/binding.h"

#include "method_tables.h"

#define DECLARE_TABLE(name) extern PyMethodDef vx_py_##name##_methods[];
#define LIST_TABLE(name) vx_py_##name##_methods,
VX_PY_METHOD_TABLES(DECLARE_TABLE)

static int execute(PyObject *module)
{
    if (PyArray_ImportNumPyAPI() < 0)
        return -1;
    static bool halts_at_exit = false; /* The devices are the process's, however often the module loads. */
    halts_at_exit = halts_at_exit || Py_AtExit(vx_devices_halt) == 0;

    vx_py_state *state = PyModule_GetState(module);
    state->handle_type = PyType_FromSpec(&vx_py_handle_spec);
    if (PyModule_AddObjectRef(module, "Handle", state->handle_type) < 0)
        return -1;

    PyMethodDef *const tables[] = {VX_PY_METHOD_TABLES(LIST_TABLE) NULL};
    for (size_t i = 0; tables[i]; i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0)
            return -1;
    return 0;
}

static int traverse(PyObject *module, visitproc visit, void *arg)
{
    Py_VISIT(((vx_py_state *)PyModule_GetState(module))->handle_type);
    return 0;
}

static int clear(PyObject *module)
{
    Py_CLEAR(((vx_py_state *)PyModule_GetState(module))->handle_type);
    return 0;
}

static void release(void *module)
{
    (void)clear(module);
}

static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)execute}, {0, NULL}};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "voxray._core",
    .m_doc = "The C core. Not a public interface.",
    .m_size = sizeof(vx_py_state),
    .m_slots = slots,
    .m_traverse = traverse,
    .m_clear = clear,
    .m_free = release,
};

PyMODINIT_FUNC PyInit__core(void)
{
    return PyModuleDef_Init(&definition);
}
