// Stdio is recorded where it meets the system: in the table through which glibc's streams fill and flush
// their buffers. So getc and fprintf cost nothing more, and even their inline forms are counted.
#include "adapters/io/descriptors.h"
#include "adapters/io/files.h"

#include <stdio.h>

extern FILE *_IO_list_all;
void _IO_list_lock(void), _IO_list_unlock(void);

static ssize_t (*real_read)(FILE *, void *, ssize_t), (*real_write)(FILE *, const void *, ssize_t);
static off64_t (*real_seek)(FILE *, off64_t, int);
static int (*real_close)(FILE *);

// Middleware's streams come here too. Those of the program have been seen to open, but for the standard ones.
static struct tare_file *file_of(const FILE *stream) {
    return stream == stdin || stream == stdout || stream == stderr ? tare_file_at(stream->_fileno)
                                                                   : tare_known_file_at(stream->_fileno);
}

static ssize_t fill(FILE *stream, void *bytes, ssize_t size) {
    const struct tare_io io = tare_io_begin(&tare_read_call, file_of(stream));
    return tare_io_moved(io, OTF2_IO_OPERATION_MODE_READ, (uint64_t)size, real_read(stream, bytes, size));
}

static ssize_t flush(FILE *stream, const void *bytes, ssize_t size) {
    const struct tare_io io = tare_io_begin(&tare_write_call, file_of(stream));
    return tare_io_moved(io, OTF2_IO_OPERATION_MODE_WRITE, (uint64_t)size, real_write(stream, bytes, size));
}

static off64_t seek(FILE *stream, off64_t offset, int whence) {
    const struct tare_io io = tare_io_begin(&tare_seek_call, file_of(stream));
    const off64_t position = real_seek(stream, offset, whence);
    tare_io_sought(io, offset, whence, position);
    return position;
}

static int shut(FILE *stream) {
    const struct tare_io io = tare_io_begin_close(stream->_fileno);
    const int result = real_close(stream);
    tare_io_closed(io);
    return result;
}

static void *in_c_library(const char *name) {
    return tare_first_definer(name, TARE_IN_C_LIBRARY, NULL).address;
}

void tare_watch_streams(void) {
    enum { TABLE_SLOTS = 21, MOST_CHANGES = 8 };
    const struct {
        const char *name;
        void *real, *replacement;
    } hooks[] = {{"_IO_file_read", &real_read, fill},
                 {"_IO_file_write", &real_write, flush},
                 {"_IO_file_seek", &real_seek, seek},
                 {"_IO_file_close", &real_close, shut}};
    void **tables[] = {in_c_library("_IO_file_jumps"), in_c_library("_IO_wfile_jumps")};
    void **slots[MOST_CHANGES], *values[MOST_CHANGES];
    size_t count = 0;
    // Only a slot that holds the expected function changes, whatever the layout of the table.
    for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++) {
        void *real = *(void **)hooks[i].real = in_c_library(hooks[i].name);
        for (size_t j = 0; real && j < sizeof tables / sizeof *tables; j++)
            for (size_t slot = 0; tables[j] && slot < TABLE_SLOTS && count < MOST_CHANGES; slot++)
                if (tables[j][slot] == real) {
                    slots[count] = &tables[j][slot];
                    values[count++] = hooks[i].replacement;
                }
    }
    tare_bind_slots(slots, values, count);
    // Constructors that have run before Tare's may have opened streams.
    _IO_list_lock();
    for (const FILE *stream = _IO_list_all; stream; stream = stream->_chain)
        if (stream != stdin && stream != stdout && stream != stderr)
            tare_file_at(stream->_fileno);
    _IO_list_unlock();
}
