/* NumPy arrays of any strides and byte order, described for cl/pack.h. The array must outlive the result. */
#ifndef VX_PYTHON_STRIDED_H
#define VX_PYTHON_STRIDED_H

#include "python/binding.h"

#include "cl/pack.h"

/* A float32 or float64 array of shape (..., columns), to be packed without padding. False with an exception.
 */
bool vx_py_rows(PyObject *array, const char *name, size_t columns, vx_strided *rows);

/* A tuple that starts (array, axes of one item, item bytes on the device, the bytes of its vx_runs). */
bool vx_py_items(PyObject *packing, bool writable, vx_strided *items);

#endif
