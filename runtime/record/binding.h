// The part of adapter.h that is about other objects of the process: to redirect their calls, to find them,
// and to load Tare's own modules. None of it changes errno or what dlerror will say.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum tare_object_kind {
    TARE_IN_PROGRAM = 1,    // the executable and its libraries, but for the following
    TARE_IN_OPENMP = 2,     // an OpenMP runtime
    TARE_IN_MIDDLEWARE = 4, // MPI, OpenSHMEM, CUDA and what they are built on
    TARE_IN_C_LIBRARY = 8,
    TARE_IN_CUDA_RUNTIME = 16,
    TARE_IN_FORTRAN_BINDINGS = 32, // of MPI
    TARE_IN_ANY = 63,
};

// A library that defines one of these is an implementation of that model.
#define TARE_MARK_OF_MPI "PMPI_Init"
#define TARE_MARK_OF_SHMEM "shmem_barrier_all"
#define TARE_MARK_OF_CUDA "cuInit"

// A wrapper to put in the place of a function. In Tare's own code the name still means the real function.
struct tare_binding {
    const char *name;
    void *replacement;
    void *original;     // if not NULL, a variable that is given the real function's address
    unsigned except_in; // kinds of object that keep the real function, though the table is for them
};

#define TARE_BINDING(name_, replacement_) {.name = (name_), .replacement = (replacement_)}

struct tare_library {
    const char *soname;
    const char *mark; // the symbol that tells what it is, or NULL
    unsigned kind;
    const void *identity;
    bool is_executable;
};

struct tare_definer {
    void *address; // NULL if there is no definition
    bool is_executable, has_import;
};

enum tare_requester { TARE_BY_PROGRAM = 1, TARE_BY_MIDDLEWARE, TARE_BY_TARE };

struct tare_loader_state {
    void **place, *pending_error;
    int saved_errno;
};

enum { TARE_PROBLEM_SIZE = 256 };

// Whether binding has met an object that calls the hooks of -finstrument-functions.
extern _Atomic bool tare_hooks_are_imported;

#pragma GCC visibility push(default)

// Redirects whatever would reach these functions of the library with this SONAME, or of its Fortran bindings,
// in objects of these kinds that are loaded now or later. The table must stay.
void tare_bind_library(const char *library, const struct tare_binding *bindings, size_t count,
                       unsigned object_kinds);
// The same for the first definition of each name, which may be another tool's, unless it is the executable's.
// Without TARE_IN_PROGRAM among the kinds, only what those objects import is changed, whoever defines it.
void tare_bind(const struct tare_binding *bindings, size_t count, unsigned object_kinds);
// Looks for objects that have been loaded since, and returns a number that changes when there are any. Tables
// wait for the first call of this.
unsigned tare_bind_again(void);
// Stores into a table of one object's, which the loader may have protected.
void tare_bind_slots(void **const *slots, void *const *values, size_t count);
// If this is the address of a wrapper, returns the real function and gives its name. Otherwise that is NULL.
const void *tare_wrapped_function(const void *address, const char **name);

// All zero if no object is there.
struct tare_library tare_library_at(const void *address);
// Lists those that have a mark, and returns how many.
size_t tare_marked_libraries(struct tare_library *libraries, size_t room);
// Among objects of these kinds, in the order of loading. `import` is a name that it may import, or NULL.
struct tare_definer tare_first_definer(const char *name, unsigned object_kinds, const char *import);
// Whether another object's definition precedes the C library's.
bool tare_is_interposed(const char *name);
// By any of the program's objects.
bool tare_is_imported(const char *name);
// Before a dlopen: what middleware loads is middleware too.
void tare_note_request(const char *path, enum tare_requester requester);

// Of a file beside the runtime. Returns `path`.
char *tare_module_path(const char *name, char path[4096]);
// Loads it for good, with dlopen's flags. Returns the address of `symbol`, or without one the handle.
void *tare_load_module(const char *name, int flags, const char *symbol, char problem[TARE_PROBLEM_SIZE]);
// Any other call of dlopen or dlsym goes between these.
struct tare_loader_state tare_loader_work_begin(void);
void tare_loader_work_end(struct tare_loader_state state);

#pragma GCC visibility pop
