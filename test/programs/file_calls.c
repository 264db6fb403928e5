// Moves bytes in each way that the C library has. The file WAY.dat gets 100 bytes, or gives them.
#define _GNU_SOURCE
#include <aio.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

enum { SIZE = 100 };
static char bytes[SIZE];
static volatile size_t size = SIZE; // unknown to the compiler, which then calls the checking forms

static int made(const char *name) {
    const int file = open(name, O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, SIZE) != 0)
        abort();
    return file;
}

#define USE(way, moved)                                                                                      \
    do {                                                                                                     \
        const int file = made(way ".dat");                                                                   \
        if ((moved) != SIZE)                                                                                 \
            abort();                                                                                         \
        close(file);                                                                                         \
    } while (0)

static void write_through(int file) {
    if (write(file, bytes, SIZE) != SIZE)
        abort();
    close(file);
}

int main(void) {
    const struct iovec parts[] = {{bytes, 40}, {bytes, 60}};
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    USE("read", read(file, bytes, size));
    USE("read_at", pread(file, bytes, size, 0));
    USE("read_at_64", pread64(file, bytes, size, 0));
    USE("read_parts", readv(file, parts, 2));
    USE("read_parts_at", preadv64(file, parts, 2, 0));
    USE("read_with_flags", preadv2(file, parts, 2, 0, 0));
    USE("read_with_flags_64", preadv64v2(file, parts, 2, 0, 0));
    USE("read_by_number", syscall(SYS_read, file, bytes, SIZE));
    USE("read_into_pipe", splice(file, NULL, ends[1], NULL, SIZE, 0));
    USE("write_from_pipe", splice(ends[0], NULL, file, NULL, SIZE, 0));
    USE("write_at", pwrite64(file, bytes, SIZE, 0));
    USE("write_parts", writev(file, parts, 2));
    USE("write_parts_at", pwritev(file, parts, 2, 0));
    USE("write_with_flags", pwritev2(file, parts, 2, 0, 0));
    USE("write_with_flags_64", pwritev64v2(file, parts, 2, 0, 0));
    USE("write_by_number", syscall(SYS_pwritev, file, parts, 2, 0L, 0L));
    USE("write_text", dprintf(file, "%100d", 1));
    USE("write_sent", sendfile64(file, made("read_sent.dat"), NULL, SIZE));
    USE("write_copied", copy_file_range(made("read_copied.dat"), NULL, file, NULL, SIZE, 0));
    write_through(creat64("write_created.dat", 0600));
    write_through(openat(AT_FDCWD, "write_in_folder.dat", O_WRONLY | O_CREAT, 0600));
    write_through((int)syscall(SYS_openat, AT_FDCWD, "write_opened_by_number.dat", O_WRONLY | O_CREAT, 0600));
    write_through(mkstemps64((char[]){"write_XXXXXX.dat"}, 4));
    write_through(fcntl(made("write_copy.dat"), F_DUPFD, 2000 % (int)sysconf(_SC_OPEN_MAX)));
    write_through(dup3(made("write_replaced.dat"), made("unused.dat"), 0));
    FILE *wide = fdopen(made("write_wide.dat"), "w");
    fwprintf(wide, L"%100d", 1);
    fclose(wide);

    // The pipe that gets a file's number is no file, even if no wrapper sees either step.
    const int file = made("closed.dat");
    syscall(SYS_close, file);
    syscall(SYS_pipe2, ends, 0);
    write_through(ends[1]);
    if (ends[0] != file || read(file, bytes, SIZE) != SIZE)
        abort();

    struct aiocb request = {.aio_fildes = made("unseen.dat"), .aio_buf = bytes, .aio_nbytes = SIZE};
    aio_write(&request);
    aio_suspend((const struct aiocb *[]){&request}, 1, NULL);
    return mmap(NULL, SIZE, PROT_READ, MAP_SHARED, request.aio_fildes, 0) == MAP_FAILED ||
           printf("%100d", 1) != SIZE;
}
