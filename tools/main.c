// Finds the subcommand and parses its options.
#include "common/command.h"
#include "spool/suggest.h"

#include <locale.h>

// clang-format off
#define COMMANDS(X) X(flags), X(run), X(report), X(check), X(recover), X(filter), X(export), X(runs), \
    X(model), X(sweep), X(diff), X(doctor), X(describe), X(finish)
// clang-format on
#define NAMED(name) name##_command
#define ADDRESS(name) &name##_command
extern const struct command COMMANDS(NAMED);
const struct command *const commands[] = {COMMANDS(ADDRESS), NULL};

static enum status print_usage(FILE *output) {
    fputs("Usage: tare COMMAND [OPTION...]\n\n" TARE_SUMMARY "\n\n" TARE_EXAMPLES "\nCommands:\n", output);
    FOR_EACH_COMMAND (command)
        fprintf(output, "  %-9s %s\n", command->name, command->summary);
    fputs("\n`tare COMMAND --help` has options and examples. `tare --version` lists what is built in.\n",
          output);
    return output == stdout ? SUCCEEDED : BAD_INPUT;
}

static void suggest_option(const struct command *command, char **arguments) {
    for (; *arguments; arguments++) {
        const char *typed = g_strndup(*arguments, strcspn(*arguments, "="));
        FOR_EACH_OPTION (option, command)
            if (g_str_has_prefix(typed, "--") && strstr(failure->message, *arguments) &&
                tare_is_typo_of(typed + 2, option->long_name))
                fail("there is no option %s; did you mean --%s?", typed, option->long_name);
    }
}

static bool takes(const char *usage, uint32_t count) {
    char **words = g_strsplit(usage, " ", -1);
    uint32_t fewest = 0;
    while (words[fewest] && words[fewest][0] != '[')
        fewest++;
    return count >= fewest && (count <= g_strv_length(words) || strstr(usage, "..."));
}

static enum status parse_and_run(const struct command *command, char **arguments) {
    g_set_prgname(g_strconcat("tare ", command->name, NULL));
    GOptionContext *context = g_option_context_new(command->operands);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, g_strconcat("Examples:\n", command->examples, NULL));
    g_option_context_set_strict_posix(context, strstr(command->operands, "PROGRAM") != NULL);
    g_option_context_add_main_entries(context, command->options, NULL);
    char **rest = g_strdupv(arguments);
    if (!g_option_context_parse_strv(context, &rest, &failure) &&
        failure->code == G_OPTION_ERROR_UNKNOWN_OPTION)
        suggest_option(command, arguments);
    MUST(!failure);
    char **operands = rest + 1 + (g_strcmp0(rest[1], "--") == 0);
    require(takes(command->operands, g_strv_length(operands)), "usage: tare %s [OPTION...] %s", command->name,
            command->operands);
    return command->run(operands);
}

static enum status dispatch(char **arguments) {
    char *help[] = {arguments[1], "--help", NULL};
    if (g_str_equal(arguments[0], "help") && arguments[1])
        arguments = help;
    if (g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, arguments[0]))
        return print_usage(stdout);
    if (g_str_equal(arguments[0], "--version")) {
        printf("tare %s\nbuilt with: %s\n", TARE_VERSION, TARE_FEATURES);
        return SUCCEEDED;
    }
    for (const struct command *const *command = commands; *command; command++)
        if (g_str_equal(arguments[0], (*command)->name))
            return parse_and_run(*command, arguments);
    FOR_EACH_COMMAND (command)
        if (tare_is_typo_of(arguments[0], command->name))
            fail("there is no command %s; did you mean %s?", arguments[0], command->name);
    fail("there is no command %s; `tare --help` lists them", arguments[0]);
}

// For libotf2, which only stirs it into an archive's random identifier. The C library's may wait for a name
// server.
long gethostid(void) {
    return 0;
}

int main(int count, char **arguments) {
    setlocale(LC_CTYPE, "");
    const enum status status = count < 2 ? print_usage(stderr) : dispatch(arguments + 1);
    require(fflush(stdout) == 0 && !ferror(stdout), "cannot write the output: %s", g_strerror(errno));
    return (int)status;
}
