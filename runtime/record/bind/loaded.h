// The objects of the process, and the kind of each. A kind follows from what an object defines, from who
// loaded it and from who uses it, never from the name of its file.
#pragma once

#include "record/bind/object.h"

// In the order of loading, so the executable is the first. These are valid inside tare_with_objects alone.
extern struct tare_object *tare_objects;
extern unsigned tare_object_batch; // the latest

// Brings the list up to date, and calls `work` while the loader can change nothing. That excludes other such
// calls too. Keeps errno.
void tare_with_objects(void (*work)(void *context), void *context);

// These may return NULL.
struct tare_object *tare_object_at(const void *address);
struct tare_object *tare_object_named(const char *soname);
bool tare_object_needs(const struct tare_object *object, const char *soname);
// Makes it one of Tare's own.
void tare_object_adopt(struct tare_object *object);
