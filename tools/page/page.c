#include "page/page.h"

static int append_escaped(const char *text, size_t size, void *result) {
    for (size_t i = 0; i < size; i++)
        if (text[i] == '<')
            g_string_append(result, "\\u003c");
        else
            g_string_append_c((GString *)result, text[i]);
    return 0;
}

GString *embedded_json(const json_t *data) {
    GString *text = g_string_new(NULL);
    json_dump_callback(data, append_escaped, text, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    return text;
}

static void write_asset(FILE *file, const char *name) {
    const char *tag = g_str_has_suffix(name, ".css") ? "style" : "script";
    for (const struct asset *asset = built_in_assets; asset->name; asset++)
        if (g_str_equal(asset->name, name))
            fprintf(file, "<%s>\n%s</%s>\n", tag, asset->text, tag);
}

void write_page(const char *path, const char *title, const json_t *data, const char *assets) {
    FILE *file = open_output(path);
    const char *heading = g_markup_escape_text(tare_intern(title), -1);
    fprintf(file,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>%s</title>\n<header><h1>%s</h1></header>\n<nav></nav>\n"
            "<main><noscript>This page needs JavaScript.</noscript></main>\n"
            "<footer>Made by Tare " TARE_VERSION "</footer>\n"
            "<script type=\"application/json\" id=\"data\">%s</script>\n",
            heading, heading, embedded_json(data)->str);
    for (char **name = g_strsplit(format("page/shell.css page/shell.js page/plot.js %s", assets), " ", -1);
         *name; name++)
        write_asset(file, *name);
    fputs("</html>\n", file);
    close_output(file, path);
}
