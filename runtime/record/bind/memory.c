#include "record/bind/memory.h"
#include "record/adapter.h"
#include "record/bind/loaded.h"

#include <gnu/lib-names.h>
#include <linux/futex.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGES_AT_ONCE = 512, FEW_BYTES = 16384, LARGEST_HEAP = 64 << 20 };

extern void *__curbrk; // NULL until there is a heap

static uintptr_t page_of(uintptr_t address) {
    return address & ~((uintptr_t)getpagesize() - 1);
}

void tare_edit_end(struct tare_edit *edit) {
    if (edit->start != edit->end)
        mprotect((void *)edit->start, edit->end - edit->start, edit->protection);
    edit->start = edit->end = 0;
}

// The read-only pages around the address; none if the loader has left it writable.
static struct tare_edit protected_pages(const struct tare_object *object, uintptr_t address) {
    for (size_t i = 0; object && i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        const uintptr_t start = object->base + header->p_vaddr, end = start + header->p_memsz;
        if (header->p_type == PT_GNU_RELRO && address >= page_of(start) && address < page_of(end))
            return (struct tare_edit){object, page_of(start), page_of(end), PROT_READ};
        if (header->p_type == PT_LOAD && !(header->p_flags & PF_W) && address >= start && address < end)
            return (struct tare_edit){object, page_of(start), end,
                                      PROT_READ | (header->p_flags & PF_X ? PROT_EXEC : 0)};
    }
    return (struct tare_edit){0};
}

// The program may have protected a page itself. This has the kernel add 0, which fails instead of faulting.
static bool is_writable(uintptr_t *word) {
    return syscall(SYS_futex, &(int){0}, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 1)) >= 0;
}

bool tare_edit_word(struct tare_edit *edit, uintptr_t *word, uintptr_t old, uintptr_t value) {
    if (old == value)
        return true;
    if ((uintptr_t)word < edit->start || (uintptr_t)word >= edit->end) {
        const struct tare_edit pages = protected_pages(edit->object, (uintptr_t)word);
        if (pages.object) {
            tare_edit_end(edit);
            if (mprotect((void *)pages.start, pages.end - pages.start, pages.protection | PROT_WRITE) != 0)
                return false;
            *edit = pages;
        } else if (!is_writable(word)) {
            return false;
        }
    }
    __atomic_compare_exchange_n(word, &old, value, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    return true;
}

__attribute__((no_sanitize("thread"))) static void replace_words(struct tare_edit *edit, uintptr_t start,
                                                                 uintptr_t end,
                                                                 const struct tare_replacing *replacing) {
    const uintptr_t lowest = replacing->lowest, span = replacing->highest - lowest;
    for (uintptr_t *word = (uintptr_t *)((start + 7) / 8 * 8), *last = (uintptr_t *)(end / 8 * 8);
         word < last; word++) {
        const uintptr_t value = __atomic_load_n(word, __ATOMIC_RELAXED);
        if (__builtin_expect(value - lowest <= span, 0))
            tare_edit_word(edit, word, value,
                           replacing->replace(value, edit->object ? edit->object->kind : TARE_IN_PROGRAM));
    }
}

// A page that has never been touched holds no address, and arrays of many gigabytes are common.
static void replace_in_touched_pages(struct tare_edit *edit, uintptr_t start, uintptr_t end,
                                     const struct tare_replacing *replacing) {
    static unsigned char is_resident[PAGES_AT_ONCE];
    const uintptr_t page_size = (uintptr_t)getpagesize();
    for (uintptr_t page = page_of(start), i = 0; page < end; page += page_size, i = (i + 1) % PAGES_AT_ONCE) {
        const uintptr_t size =
            end - page < PAGES_AT_ONCE * page_size ? end - page : PAGES_AT_ONCE * page_size;
        if (i == 0 && mincore((void *)page, size, is_resident) != 0)
            return;
        if (is_resident[i] & 1)
            replace_words(edit, page < start ? start : page, end - page < page_size ? end : page + page_size,
                          replacing);
    }
}

struct thread_data {
    const struct tare_object *object;
    uintptr_t start; // 0 if the calling thread has yet to get its copy
};

static int find_thread_data(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct thread_data *data = context;
    if (info->dlpi_phdr == data->object->headers)
        data->start = (uintptr_t)info->dlpi_tls_data;
    return info->dlpi_phdr == data->object->headers;
}

// The first values of thread-local variables have been copied already.
static void replace_in_thread_data(struct tare_edit *edit, size_t size,
                                   const struct tare_replacing *replacing) {
    struct thread_data data = {edit->object, 0};
    dl_iterate_phdr(find_thread_data, &data);
    if (data.start)
        replace_words(edit, data.start, data.start + size, replacing);
}

void tare_replace_in_object(const struct tare_object *object, const struct tare_replacing *replacing) {
    struct tare_edit edit = {.object = object};
    for (const ElfW(Phdr) *header = object->headers; header < object->headers + object->header_count;
         header++) {
        const uintptr_t start = object->base + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & PF_W)
            (header->p_memsz <= FEW_BYTES ? replace_words : replace_in_touched_pages)(
                &edit, start, start + header->p_memsz, replacing);
        else if (header->p_type == PT_TLS && header->p_filesz)
            replace_in_thread_data(&edit, header->p_filesz, replacing);
    }
    tare_edit_end(&edit);
}

void tare_replace_in_heap(const struct tare_replacing *replacing) {
    const struct tare_object *library = tare_object_named(LIBC_SO);
    // Another allocator may define this name too, for memory that lies elsewhere.
    struct mallinfo2 (*ask)(void) =
        library ? tare_object_address(library,
                                      tare_object_definition(library, tare_symbol_name("mallinfo2"), NULL))
                : NULL;
    const size_t size = ask && __curbrk && __libc_single_threaded ? ask().arena : 0;
    const uintptr_t end = size ? (uintptr_t)sbrk(0) : 0;
    if (size && size <= LARGEST_HEAP && size < end)
        replace_in_touched_pages(&(struct tare_edit){0}, end - size, end, replacing);
}
