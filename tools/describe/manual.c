#include "describe/describe.h"
#include "spool/options.h"

// One line of text, in which nothing is a request or an escape, and which can be pasted into a shell.
static void add_line(GString *page, const char *text) {
    static const char *const escapes[][2] = {{"\\", "\\e"},  {"-", "\\-"},   {"'", "\\(aq"},
                                             {"`", "\\(ga"}, {"^", "\\(ha"}, {"~", "\\(ti"}};
    g_autoptr(GString) line = g_string_new(text);
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++)
        g_string_replace(line, escapes[i][0], escapes[i][1], 0);
    g_string_append_printf(page, "\\&%s\n", line->str);
}

static void add_item(GString *page, const char *term, const char *meaning) {
    g_string_append(page, ".TP\n.B\n");
    add_line(page, term);
    add_line(page, meaning);
}

static void add_options(GString *page, const struct command *command) {
    g_string_append(page, ".SH OPTIONS\n");
    FOR_EACH_OPTION (option, command) {
        const char letter[] = {'-', option->short_name, ',', ' ', '\0'};
        const char *term = g_strconcat(option->short_name ? letter : "", "--", option->long_name,
                                       option->arg_description ? " " : "", option->arg_description, NULL);
        add_item(page, term, option->description);
    }
    add_item(page, "-h, --help", "Show the options and examples");
}

static void add_overview(GString *page) {
    g_string_append(page, ".SH COMMANDS\n");
    FOR_EACH_COMMAND (command)
        add_item(page, format("tare-%s(1)", command->name), command->summary);
    g_string_append(page, ".SH ENVIRONMENT\nA measured program reads the TARE_ variables.\n");
#define X(name, flag, argument, help) add_item(page, "TARE_" #name "=" argument, help);
    TARE_OPTIONS(X)
#undef X
    add_item(page, "NO_COLOR", "if not empty, headings are not bold");
}

GString *manual_page(const struct command *command) {
    const char *name = g_strjoin("-", "tare", command ? command->name : NULL, NULL),
               *title = g_ascii_strup(name, -1),
               *synopsis = g_strjoin(" ", "tare", command ? command->name : "COMMAND", "[OPTION...]",
                                     command ? command->operands : NULL, NULL);
    GString *page = g_string_new(NULL);
    g_string_printf(
        page, ".TH %s 1 \"\" \"Tare " TARE_VERSION "\"\n.ad l\n.nh\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n",
        title, name, command ? command->summary : TARE_SUMMARY);
    add_line(page, synopsis);
    if (command)
        add_options(page, command);
    else
        add_overview(page);
    g_string_append(page, ".SH EXAMPLES\n.EX\n");
    g_auto(GStrv) lines = g_strsplit(command ? command->examples : TARE_EXAMPLES, "\n", -1);
    for (char **line = lines; line[0] && (*line[0] || line[1]); line++)
        add_line(page, *line + 2 * g_str_has_prefix(*line, "  "));
    g_string_append(page, ".EE\n.SH EXIT STATUS\n");
    add_line(page, "0 for success, 1 if a check or an expectation failed, 2 for bad usage or input.");
    g_string_append(page, command ? ".SH SEE ALSO\n.BR tare (1)\n"
                                  : ".SH SEE ALSO\nThe manual, in share/doc/tare of the installation.\n");
    return page;
}
