/* What the bindings of volumes, frames and rays share. */
#ifndef VX_PYTHON_VOLUME_PARTS_H
#define VX_PYTHON_VOLUME_PARTS_H

#include "python/binding.h"

#include "volume/scene.h"

extern const vx_py_kind vx_py_volume_kind, vx_py_transfer_kind, vx_py_drawable_kind;

/* The first exception that a callback raised, on whichever thread. */
typedef struct {
    PyObject *type, *value, *traceback;
} vx_py_failure;

/* Keeps the current exception, and gives the status for the core. */
vx_status vx_py_failure_keep(vx_py_failure *failure, vx_error *error);
/* After the core's call: raises the kept exception, if any, and then gives false; else gives `succeeded`. */
bool vx_py_failure_raise(vx_py_failure *failure, bool succeeded);

/* A source that calls read(first, shape), both in (z, y, x) order, and expects an array of the volume's own
 * type. */
typedef struct {
    vx_source source;
    PyObject *read; /* Borrowed. */
    const vx_coding *coding;
    vx_py_failure *failure;
} vx_py_source;

/* NULL for None. */
const vx_source *vx_py_source_init(vx_py_source *source, PyObject *read, const vx_volume *volume,
                                   vx_py_failure *failure);

typedef struct {
    vx_scene scene;
    vx_py_source sources[VX_MAX_LAYERS];
    vx_py_failure failure;
} vx_py_scene;

/* From voxray._scene.Description; borrows from that tuple. */
bool vx_py_scene_parse(PyObject *module, PyObject *description, vx_py_scene *scene);

/* Seven rows, or eight with the corner. */
bool vx_py_view_parse(PyObject *rows, vx_view *view);

#endif
