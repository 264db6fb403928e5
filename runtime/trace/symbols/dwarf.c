// Lines and inlined frames from DWARF. libdw's own look-up walks a whole unit for each address, so this takes
// all addresses down each unit's tree at once.
#include "trace/symbols/module.h"

#include <dwarf.h>

enum { DEEPEST_SCOPE = 512 };

struct search {
    struct tare_debug_address *addresses;
    size_t count;
    Dwarf_Die *unit;
    GHashTable *paths; // as libdw has them, and interned without dots
};

static size_t first_from(const struct search *search, uint64_t offset) {
    size_t low = 0, high = search->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (search->addresses[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The linker leaves the ranges of the code that it has dropped at 0.
#define FOR_EACH_ADDRESS_IN(address, search, die)                                                            \
    for (Dwarf_Addr base, start, end, next = 0;                                                              \
         (ptrdiff_t)(next = (Dwarf_Addr)dwarf_ranges(die, (ptrdiff_t)next, &base, &start, &end)) > 0;)       \
        for (struct tare_debug_address *address = (search)->addresses + first_from(search, start);           \
             start && address < (search)->addresses + (search)->count && address->offset < end; address++)

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? (uint32_t)number : 0;
}

// As the plugin writes it.
static const char *whole_path(const struct search *search, const char *path) {
    const char *known = path ? g_hash_table_lookup(search->paths, path) : "";
    if (known)
        return tare_intern(known);
    const char *folder = *path == '/' ? NULL : text_of(search->unit, DW_AT_comp_dir);
    g_autofree char *whole =
        *path == '/' || (folder && *folder == '/') ? g_canonicalize_filename(path, folder) : g_strdup(path);
    g_hash_table_insert(search->paths, (char *)path, (char *)(known = tare_intern(whole)));
    return known;
}

// The attribute may be in another unit, after link-time optimisation. Unlike dwarf_decl_file, this knows that
// DWARF 5 has a file 0.
static const char *file_of(const struct search *search, Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    const bool is_known = dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) == 0 &&
                          dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
                          dwarf_getsrcfiles(&unit, &files, NULL) == 0;
    return whole_path(search, is_known ? dwarf_filesrc(files, index, NULL, NULL) : NULL);
}

static struct tare_debug_frame *last_frame(const struct tare_debug_address *address) {
    return &g_array_index(address->frames, struct tare_debug_frame, address->frames->len - 1);
}

static void enter_function(const struct search *search, Dwarf_Die *die, struct tare_debug_address *address) {
    if (dwarf_tag(die) == DW_TAG_subprogram) {
        address->frames->len = 0; // the linker may have folded several into one
    } else if (address->frames->len) {
        last_frame(address)->file = file_of(search, die, DW_AT_call_file);
        last_frame(address)->line = number_of(die, DW_AT_call_line);
        last_frame(address)->column = number_of(die, DW_AT_call_column);
    }
    APPEND(address->frames, struct tare_debug_frame,
           tare_intern(text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name)),
           tare_intern(text_of(die, DW_AT_name)), file_of(search, die, DW_AT_decl_file), "",
           .function_line = number_of(die, DW_AT_decl_line));
}

// GCC puts the code of lambdas, contained procedures and OpenMP bodies inside a function that does not have
// their addresses. So only inlined code is known to hold nothing that lies elsewhere.
static void walk_scope(const struct search *search, Dwarf_Die *scope, int depth) {
    Dwarf_Die die;
    for (int status = depth < DEEPEST_SCOPE ? dwarf_child(scope, &die) : 1; status == 0;
         status = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        bool is_wanted = tag != DW_TAG_inlined_subroutine;
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            FOR_EACH_ADDRESS_IN (address, search, &die)
                if (address->frames) {
                    enter_function(search, &die, address);
                    is_wanted = true;
                }
        if (is_wanted && dwarf_haschildren(&die) > 0)
            walk_scope(search, &die, depth + 1);
    }
}

static uint32_t line_of(Dwarf_Line *row) {
    int line = 0;
    dwarf_lineno(row, &line);
    return (uint32_t)line;
}

// The last row before this offset that seems to be of the same function, or NULL.
static Dwarf_Line *row_before(const struct search *search, uint64_t offset,
                              const struct tare_debug_frame *frame, Dwarf_Line *own) {
    enum { FURTHEST = 64 };
    const char *file =
        *frame->function_file ? frame->function_file : whole_path(search, dwarf_linesrc(own, NULL, NULL));
    Dwarf_Lines *rows;
    size_t low = 0, high = 0;
    dwarf_getsrclines(search->unit, &rows, &high);
    for (Dwarf_Addr start = 0; low < high;) {
        const size_t middle = low + (high - low) / 2;
        dwarf_lineaddr(dwarf_onesrcline(rows, middle), &start);
        if (start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low > 0 && high - low < FURTHEST; low--) {
        Dwarf_Line *row = dwarf_onesrcline(rows, low - 1);
        if (line_of(row) >= MAX(frame->function_line, 1) &&
            whole_path(search, dwarf_linesrc(row, NULL, NULL)) == file)
            return row;
    }
    return NULL;
}

// Code that the optimiser has merged has the line 0. The code before it still tells its loop.
static void find_line(const struct search *search, struct tare_debug_address *address) {
    if (!address->frames->len)
        APPEND(address->frames, struct tare_debug_frame, "", "", "", .file = "");
    struct tare_debug_frame *frame = last_frame(address);
    Dwarf_Line *row = dwarf_getsrc_die(search->unit, address->offset);
    frame->lacks_line = !line_of(row);
    if (row && frame->lacks_line)
        row = row_before(search, address->offset, frame, row) ?: row;
    int column = 0;
    dwarf_linecol(row, &column);
    frame->file = whole_path(search, row ? dwarf_linesrc(row, NULL, NULL) : NULL);
    frame->line = line_of(row);
    frame->column = (uint32_t)column;
}

static void search_unit(const struct search *search, Dwarf_Die *functions) {
    const int language = dwarf_srclang(functions);
    bool is_wanted = false;
    FOR_EACH_ADDRESS_IN (address, search, search->unit) {
        if (address->frames)
            continue;
        address->frames = NEW_ROWS(struct tare_debug_frame);
        address->unit_file = whole_path(search, text_of(functions, DW_AT_name));
        address->has_flag = g_str_has_suffix(text_of(functions, DW_AT_producer) ?: "", TARE_PRODUCER_MARK);
        address->is_fortran = language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
                              language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
                              language == DW_LANG_Fortran08;
        is_wanted = true;
    }
    if (!is_wanted)
        return;
    walk_scope(search, functions, 0);
    FOR_EACH_ADDRESS_IN (address, search, search->unit)
        find_line(search, address);
}

void tare_read_debug_frames(const struct tare_module_file *module, struct tare_debug_address *addresses,
                            size_t count) {
    Elf *elf = module->debug_elf ?: module->elf;
    Dwarf *dwarf = elf && module->role == TARE_ANY_MODULE ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    Dwarf_Die unit, split;
    uint8_t type;
    for (Dwarf_CU *next = NULL;
         dwarf && dwarf_get_units(dwarf, next, &next, NULL, &type, &unit, &split) == 0;)
        search_unit(&(struct search){addresses, count, &unit, paths},
                    type == DW_UT_skeleton && split.addr ? &split : &unit);
    dwarf_end(dwarf);
}
