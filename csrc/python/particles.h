/* For other engines' bindings: the kind of Particles._handle, which holds a vx_particles.
 * Python holds Particles._lock around every call that takes one. */
#ifndef VX_PYTHON_PARTICLES_H
#define VX_PYTHON_PARTICLES_H

#include "python/binding.h"

#include "points/particles.h"

extern const vx_py_kind vx_py_particles_kind;

#endif
