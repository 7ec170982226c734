/* Python objects as the arguments of a user's kernel. `args` is zeroed, with one entry for each parameter. */
#ifndef VX_PYTHON_USER_ARGUMENTS_H
#define VX_PYTHON_USER_ARGUMENTS_H

#include "python/binding.h"

#include "cl/user_launch.h"

/* From what voxray/_program/_kernel.py prepared: bytes for a value, a size for local memory, and a buffer's
 * handle or a packing (see vx_py_items) followed by an alignment. One packing given twice is one array.
 * False with an exception. */
bool vx_py_prepared_arguments(PyObject *module, const vx_user_kernel *kernel, PyObject *values,
                              vx_user_arg *args);

/* Straight from the user's own, where each is a number that fits, a Buffer known to suit, or a packed array
 * of the very scalars wanted that overlaps no other. `shortcuts` has a NumPy type number for each scalar
 * parameter; and for each pointer a key of Buffer._suits, such a number or None, and an alignment. `elements`
 * becomes the count that the pointers share, or SIZE_MAX. False where Python has to take a look; any
 * exception is to be cleared. */
bool vx_py_plain_arguments(PyObject *module, const vx_user_kernel *kernel, PyObject *shortcuts,
                           PyObject *suits_name, PyObject *values, vx_user_arg *args, size_t *elements);

#endif
