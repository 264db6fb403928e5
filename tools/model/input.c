// Tells the kinds of input apart, and reads the files that users write.
#include "common/run.h"
#include "model/dataset.h"

enum { LARGEST_FILE = 1 << 30 };

// Not g_file_get_contents, which would read /dev/zero until memory ends.
char *read_text_file(const char *path) {
    FILE *file = fopen(path, "re");
    GString *text = g_string_new(NULL);
    for (char block[1 << 16]; file && !feof(file) && !ferror(file) && text->len <= LARGEST_FILE;)
        g_string_append_len(text, block, (gssize)fread(block, 1, sizeof block, file));
    require(file && !ferror(file) && fclose(file) == 0, "cannot read %s: %s", path, g_strerror(errno));
    require(text->len <= LARGEST_FILE, "cannot read %s: it is over 1 GiB", path);
    require(g_utf8_validate_len(text->str, text->len, NULL),
            "%s is not text in UTF-8; save it in that encoding", path);
    if (g_str_has_prefix(text->str, "\xef\xbb\xbf"))
        g_string_erase(text, 0, 3);
    for (char *at = text->str; (at = strchr(at, '\r'));)
        *at = at[1] == '\n' ? ' ' : '\n';
    reading = (struct input_place){path, 0};
    return g_string_free(text, false);
}

char *next_line(char **rest) {
    for (char *line; (line = strsep(rest, "\n"));) {
        reading.line++;
        if (*g_strstrip(line))
            return line;
    }
    return NULL;
}

static void read_input(Dataset *dataset, const char *name) {
    if (look_for_run(name, &(Run){0}, NULL)) {
        read_run(dataset, name);
    } else if (g_file_test(name, G_FILE_TEST_IS_DIR)) {
        const GArray *runs = list_runs(name);
        require(runs->len, "there is no run in %s; `tare sweep` makes some",
                g_str_equal(name, ".") ? "this directory" : name);
        TARE_FOR_EACH (const char *, run, runs)
            read_run(dataset, *run);
    } else {
        g_autofree char *text = read_text_file(name);
        const char first = text[strspn(text, " \t\n")];
        (first == '{' || first == '[' ? read_extrap_json : read_extrap_text)(dataset, text);
        reading.path = NULL;
    }
}

Dataset *read_inputs(char **inputs, const char *parameters, bool hides_arrows) {
    Dataset *dataset = NEW(Dataset, NEW_ROWS(struct series), NEW_ROWS(struct setting), new_row_index(),
                           .hides_arrows = hides_arrows);
    for (char **input = *inputs ? inputs : (char *[]){".", NULL}; *input; input++)
        read_input(dataset, *input);
    settle_dataset(dataset, parameters);
    return dataset;
}
