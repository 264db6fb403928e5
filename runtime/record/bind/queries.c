// The part of adapter.h that answers questions about the objects of the process.
#include "record/adapter.h"
#include "record/bind/loaded.h"

struct place_query {
    const void *address;
    struct tare_library library;
};

static struct tare_library describe(const struct tare_object *object) {
    return object ? (struct tare_library){object->soname, object->mark, object->kind, object->headers,
                                          object == tare_objects}
                  : (struct tare_library){0};
}

static void find_place(void *context) {
    struct place_query *query = context;
    query->library = describe(tare_object_at(query->address));
}

struct tare_library tare_library_at(const void *address) {
    struct place_query query = {.address = address};
    tare_with_objects(find_place, &query);
    return query.library;
}

struct list_query {
    struct tare_library *libraries;
    size_t count, room;
};

static void list_marked(void *context) {
    struct list_query *query = context;
    for (const struct tare_object *object = tare_objects; object && query->count < query->room;
         object = object->next)
        if (object->mark)
            query->libraries[query->count++] = describe(object);
}

size_t tare_marked_libraries(struct tare_library *libraries, size_t room) {
    struct list_query query = {libraries, 0, room};
    tare_with_objects(list_marked, &query);
    return query.count;
}

struct definition_query {
    const char *name, *import;
    unsigned object_kinds;
    struct tare_definer definer;
};

static void find_definition(void *context) {
    struct definition_query *query = context;
    const struct tare_symbol_name name = tare_symbol_name(query->name);
    for (const struct tare_object *object = tare_objects; object; object = object->next) {
        const ElfW(Sym) *symbol =
            object->kind & query->object_kinds ? tare_object_definition(object, name, NULL) : NULL;
        if (symbol) {
            query->definer =
                (struct tare_definer){tare_object_address(object, symbol), object == tare_objects,
                                      query->import && tare_object_imports(object, query->import)};
            return;
        }
    }
}

struct tare_definer tare_first_definer(const char *name, unsigned object_kinds, const char *import) {
    struct definition_query query = {name, import, object_kinds, {0}};
    tare_with_objects(find_definition, &query);
    return query.definer;
}

bool tare_is_interposed(const char *name) {
    return tare_first_definer(name, TARE_IN_ANY, NULL).address !=
           tare_first_definer(name, TARE_IN_C_LIBRARY, NULL).address;
}

// Clears the name if it is.
static void find_import(void *context) {
    const char **name = context;
    for (const struct tare_object *object = tare_objects; object && *name; object = object->next)
        if (object->kind == TARE_IN_PROGRAM && tare_object_imports(object, *name))
            *name = NULL;
}

bool tare_is_imported(const char *name) {
    tare_with_objects(find_import, &name);
    return !name;
}
