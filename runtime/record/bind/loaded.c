#include "record/bind/loaded.h"
#include "record/adapter.h"
#include "record/map.h"
#include "record/system.h"

#include <errno.h>
#include <gnu/lib-names.h>
#include <string.h>

struct tare_object *tare_objects;
unsigned tare_object_batch;
_Atomic bool tare_hooks_are_imported;

static struct tare_object *unused;
static struct tare_map by_name;  // by the hashes of SONAME and file name; an entry may be out of date
static struct tare_map requests; // by the hash of a file name: who asked for it last, as a tare_requester

// An object is of the kind of the first of these that it defines.
static const struct {
    const char *symbol;
    unsigned kind;
} marks[] = {
    {TARE_MARK_OF_MPI, TARE_IN_MIDDLEWARE},   {TARE_MARK_OF_SHMEM, TARE_IN_MIDDLEWARE},
    {TARE_MARK_OF_CUDA, TARE_IN_MIDDLEWARE},  {"pmpi_init_", TARE_IN_FORTRAN_BINDINGS},
    {"opal_progress", TARE_IN_MIDDLEWARE}, // Open MPI's base, which its bindings for C++ use too
    {"cuptiSubscribe", TARE_IN_MIDDLEWARE},   {"__cudaRegisterFatBinary", TARE_IN_CUDA_RUNTIME},
    {"__kmpc_fork_call", TARE_IN_OPENMP},     {"GOMP_parallel", TARE_IN_OPENMP},
    {"_Unwind_Find_FDE", TARE_IN_MIDDLEWARE}, // takes a lock for each frame that an exception passes
    {"gasp_init", TARE_IN_MIDDLEWARE},
};

enum { MARK_COUNT = sizeof marks / sizeof *marks };

static uint64_t hash_of(const char *text) {
    return tare_hash(0, text, strlen(text));
}

struct tare_object *tare_object_at(const void *address) {
    struct tare_object *object = tare_objects;
    while (object && !tare_object_segment(object, address))
        object = object->next;
    return object;
}

struct tare_object *tare_object_named(const char *soname) {
    struct tare_object *object = (void *)tare_map_get(&by_name, hash_of(basename(soname)));
    return object && object->headers &&
                   (strcmp(basename(object->soname), basename(soname)) == 0 ||
                    strcmp(basename(object->path), basename(soname)) == 0)
               ? object
               : NULL;
}

bool tare_object_needs(const struct tare_object *object, const char *soname) {
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(object->strings + entry->d_un.d_val, soname) == 0)
            return true;
    return false;
}

void tare_object_adopt(struct tare_object *object) {
    object->has_new_kind |= !object->is_own;
    object->is_own = true;
    object->is_dependency = false;
    object->kind = 0;
}

static void classify_alone(struct tare_object *object) {
    static struct tare_symbol_name names[MARK_COUNT];
    for (size_t i = 0; !names[MARK_COUNT - 1].text; i++)
        names[i] = tare_symbol_name(marks[i].symbol);
    const uint64_t requester = tare_map_get(&requests, hash_of(basename(object->path)));
    object->has_new_kind = true;
    object->kind = requester == TARE_BY_MIDDLEWARE ? TARE_IN_MIDDLEWARE : TARE_IN_PROGRAM;
    if (requester == TARE_BY_TARE || tare_object_segment(object, &tare_objects)) {
        tare_object_adopt(object);
    } else if (strcmp(object->soname, LIBC_SO) == 0) {
        object->kind = TARE_IN_C_LIBRARY;
    } else if (strcmp(object->soname, LD_SO) == 0) {
        object->kind = 0;
    } else {
        for (size_t i = 0; i < MARK_COUNT && !object->mark; i++)
            if (tare_object_definition(object, names[i], NULL)) {
                object->mark = marks[i].symbol;
                object->kind = object == tare_objects ? TARE_IN_PROGRAM : marks[i].kind;
            }
    }
    if (object->kind == TARE_IN_PROGRAM && !tare_hooks_are_imported &&
        tare_object_imports(object, "__cyg_profile_func_enter"))
        tare_hooks_are_imported = true;
}

static bool uses(const struct tare_object *object, const struct tare_object *library) {
    for (size_t i = 1, bound = tare_object_import_bound(object); i < bound; i++)
        if (object->symbols[i].st_shndx == SHN_UNDEF &&
            tare_object_definition(library, tare_symbol_name(object->strings + object->symbols[i].st_name),
                                   NULL))
            return true;
    return false;
}

// What came with middleware is middleware. It becomes the program's if that uses it too, as it may use zlib.
// Being on the program's link line says nothing, since MPI's compilers put all their libraries there.
static bool pass_kind_on(const struct tare_object *object) {
    bool has_changed = false;
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        struct tare_object *library =
            entry->d_tag == DT_NEEDED ? tare_object_named(object->strings + entry->d_un.d_val) : NULL;
        if (!library || library == tare_objects)
            continue;
        const bool changes = object->kind == TARE_IN_PROGRAM
                                 ? library->is_dependency && uses(object, library)
                                 : library->kind == TARE_IN_PROGRAM && library->batch == tare_object_batch;
        if (changes) {
            library->is_dependency = object->kind != TARE_IN_PROGRAM;
            library->kind = library->is_dependency ? TARE_IN_MIDDLEWARE : TARE_IN_PROGRAM;
            has_changed = library->has_new_kind = true;
        }
    }
    return has_changed;
}

static void classify(struct tare_object *first_new) {
    for (struct tare_object *object = first_new; object; object = object->next)
        classify_alone(object);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (const struct tare_object *object = first_new; object; object = object->next)
            has_changed |= object->kind != TARE_IN_PROGRAM && pass_kind_on(object);
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (const struct tare_object *object = tare_objects; object; object = object->next)
            has_changed |= object->kind == TARE_IN_PROGRAM && object->has_new_kind && pass_kind_on(object);
    }
}

// An object that another thread is still loading is not relocated, and its protection is about to change.
static bool is_ready(const struct dl_phdr_info *info) {
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD)
            return _dl_find_object((void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr), &found) == 0;
#endif
    return info != NULL;
}

struct update {
    struct tare_object **link, *first_new;
    bool some_have_gone;
};

static void drop(struct tare_object **link) {
    struct tare_object *object = *link;
    *link = object->next;
    *object = (struct tare_object){.next = unused};
    unused = object;
}

// The loader adds at the end of its list. Returns 1 if the rest must wait.
static int meet(struct dl_phdr_info *info, size_t size, void *context) {
    static struct tare_arena arena;
    (void)size;
    struct update *update = context;
    while (*update->link && update->some_have_gone &&
           ((*update->link)->headers != info->dlpi_phdr || (*update->link)->path != info->dlpi_name ||
            (*update->link)->path_hash != hash_of(info->dlpi_name)))
        drop(update->link);
    if (!*update->link) {
        struct tare_object *object = !is_ready(info) ? NULL
                                     : unused        ? unused
                                                     : tare_arena_take(&arena, sizeof *object);
        if (!object)
            return 1;
        unused = object->next;
        if (!update->first_new) {
            update->first_new = object;
            tare_object_batch++;
        }
        tare_object_read(object, info);
        object->batch = tare_object_batch;
        object->path_hash = hash_of(object->path);
        tare_map_put(&by_name, hash_of(basename(object->path)), (uintptr_t)object);
        tare_map_put(&by_name, hash_of(basename(object->soname)), (uintptr_t)object);
        *update->link = object;
    }
    update->link = &(*update->link)->next;
    return 0;
}

struct task {
    void (*work)(void *context);
    void *context;
};

#ifdef __SANITIZE_THREAD__ // it does not see the loader's lock
#include <sanitizer/tsan_interface.h>
#define ACQUIRED() __tsan_acquire(&tare_objects)
#define RELEASING() __tsan_release(&tare_objects)
#else
#define ACQUIRED() (void)0
#define RELEASING() (void)0
#endif

// The loader's lock is held for as long as this runs, and the same thread may take it again.
static int run_locked(struct dl_phdr_info *info, size_t size, void *context) {
    static unsigned long long seen_loads, seen_unloads;
    (void)size;
    ACQUIRED();
    if (info->dlpi_adds != seen_loads || info->dlpi_subs != seen_unloads) {
        struct update update = {&tare_objects, NULL, info->dlpi_subs != seen_unloads};
        seen_loads = dl_iterate_phdr(meet, &update) ? 0 : info->dlpi_adds;
        seen_unloads = info->dlpi_subs;
        while (*update.link)
            drop(update.link);
        if (update.first_new)
            classify(update.first_new);
    }
    const struct task *task = context;
    task->work(task->context);
    RELEASING();
    return 1;
}

void tare_with_objects(void (*work)(void *context), void *context) {
    const int saved_errno = errno;
    dl_iterate_phdr(run_locked, &(struct task){work, context});
    errno = saved_errno;
}

struct request {
    const char *path;
    enum tare_requester requester;
};

static void note_request(void *context) {
    const struct request *request = context;
    const uint64_t key = hash_of(basename(request->path));
    if (request->requester != TARE_BY_PROGRAM || tare_map_get(&requests, key))
        tare_map_put(&requests, key, request->requester);
}

void tare_note_request(const char *path, enum tare_requester requester) {
    if (path && *path)
        tare_with_objects(note_request, &(struct request){path, requester});
}
