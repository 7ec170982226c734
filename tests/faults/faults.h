/* What the test driver and the test allocator share. Python reads and sets the faults_* variables. */
#ifndef VX_TESTS_FAULTS_H
#define VX_TESTS_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>

/* Counts a call that may fail. True for the one that brings faults_countdown to 0. */
bool faults_is_due(const char *name);

#endif
