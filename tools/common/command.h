// What all subcommands share: their table, their options and their ways of ending.
//
// A command is short-lived. Bad input ends it on the spot, and what it builds once is never freed.
#pragma once

#include "trace/definitions.h"

enum status { SUCCEEDED, CHECK_FAILED, BAD_INPUT };

struct command {
    const char *name;
    enum status (*run)(char **operands); // they end in NULL
    // In `operands`, each word stands for one, brackets make it optional, and "..." allows any number.
    const char *operands, *summary;
    const char *examples; // NULL hides the command
    const GOptionEntry *options;
};

// The options follow the examples.
#define COMMAND(name, run, operands, summary, examples, ...)                                                 \
    const struct command name##_command = {                                                                  \
        #name, run, operands, summary, examples, (const GOptionEntry[]){__VA_ARGS__ __VA_OPT__(, ){0}}}
#define FLAG(name, variable, help) {name, 0, 0, G_OPTION_ARG_NONE, &(variable), help, NULL}
#define TEXT(name, variable, argument, help) {name, 0, 0, G_OPTION_ARG_FILENAME, &(variable), help, argument}
#define NUMBER(name, variable, argument, help) {name, 0, 0, G_OPTION_ARG_INT, &(variable), help, argument}
#define REAL(name, variable, argument, help) {name, 0, 0, G_OPTION_ARG_DOUBLE, &(variable), help, argument}

extern const struct command *const commands[]; // ends in NULL
// The first leaves out the hidden ones.
#define FOR_EACH_COMMAND(command)                                                                            \
    for (const struct command *const *each = commands, *command; (command = *each); each++)                  \
        if (command->examples)
#define FOR_EACH_OPTION(option, command)                                                                     \
    for (const GOptionEntry *option = (command)->options; option->long_name; option++)

#define TARE_SUMMARY "Tare measures a program and takes its own overhead out."
#define TARE_EXAMPLES                                                                                        \
    "  clang-" G_STRINGIFY(TARE_LLVM_MAJOR) " $(tare flags) -O2 app.c -o app\n  ./app\n  tare report\n"

// Tells the cause, after the place in the user's file if one is being read, and exits with BAD_INPUT.
G_GNUC_PRINTF(1, 2) _Noreturn void fail(const char *pattern, ...);
#define require(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
extern struct input_place {
    const char *path;
    uint32_t line; // 0 for the file as a whole
} reading;

// For a call that reports to a GError, and is false or NULL then: MUST(tare_finish(directory, &failure)).
#define MUST(call) require(call, "%s", failure->message)
extern GError *failure;

// The index of `word` among `choices`, which end in NULL.
int choose(const char *option, const char *word, const char *const *choices);

// A file that was installed with this program, such as "clang.cfg".
char *library_path(const char *name);

// For a command's result. NULL and "-" mean the standard output. Only one is open at a time, and it replaces
// an earlier file only when it is closed.
FILE *open_output(const char *path);
void close_output(FILE *file, const char *path);
void discard_output(void);
