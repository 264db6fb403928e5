// Which file each descriptor stands for. One that was inherited, or opened out of sight, is found out when
// the program first uses it. All of this keeps errno, and may run in a signal handler.
#pragma once

struct tare_file;

// A child of vfork has descriptors of its own, but its parent's memory. It changes nothing here.
extern int tare_files_process;

void tare_descriptors_prepare(void);

// NULL unless this is a file on a disk.
struct tare_file *tare_file_at(int descriptor);
// The same, but also NULL if the program has neither opened nor used it.
struct tare_file *tare_known_file_at(int descriptor);

// `name` is as the program gave it, or NULL.
struct tare_file *tare_descriptor_opened(int descriptor, const char *name);
// Before the call, since another thread may get the number at any moment after it.
struct tare_file *tare_descriptor_closing(int descriptor);
void tare_descriptors_closing(unsigned first, unsigned last);
// Both of these return `made`, which may be negative. The first is for pipes, sockets and the like.
int tare_descriptor_is_no_file(int made);
int tare_descriptor_copied(int descriptor, int made);
