// POSIX threads, and so those of C++.
#pragma once

#include "record/adapter.h"

#include <pthread.h>

#define PTHREAD_CALL(name, role) TARE_CALL_OF_CLASS(name, "PTHREAD", PTHREAD, role, TARE_CLASS_WAITS)

// The identity of the OpenMP runtime that Tare is attached to. Any other is noticed when it makes a thread.
extern const void *_Atomic tare_traced_openmp;
