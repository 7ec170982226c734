/* Builds a tree over boxes of six floats: the low corner, then the high one. */
#include "mesh/sort.h"
#include "mesh/cluster.h"
#include "mesh/collapse.h"
