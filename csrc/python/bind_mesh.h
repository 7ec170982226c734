/* For other parts of the binding that take a mesh. */
#ifndef VX_PYTHON_BIND_MESH_H
#define VX_PYTHON_BIND_MESH_H

#include "python/binding.h"

#include "mesh/mesh.h"

/* A vx_mesh. */
extern const vx_py_kind vx_py_mesh_kind;

/* Borrows from the arrays. `faces` may be NULL, and `instances` None. */
bool vx_py_mesh_source(PyObject *vertices, PyObject *faces, PyObject *instances, vx_mesh_source *source);

#endif
