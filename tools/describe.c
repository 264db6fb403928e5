// tare describe: the build runs it to make what is installed under share/.
#include "describe/describe.h"

static void save(const GString *text, const char *share, const char *name) {
    const char *path = g_build_filename(share, name, NULL);
    g_mkdir_with_parents(g_path_get_dirname(path), 0777); // writing reports a failure
    MUST(g_file_set_contents(path, text->str, (gssize)text->len, &failure));
}

static enum status describe(char **operands) {
    save(manual_page(NULL), operands[0], "man/man1/tare.1");
    FOR_EACH_COMMAND (command)
        save(manual_page(command), operands[0], format("man/man1/tare-%s.1", command->name));
    save(bash_completion(), operands[0], "bash-completion/completions/tare");
    save(zsh_completion(), operands[0], "zsh/site-functions/_tare");
    save(fish_completion(), operands[0], "fish/vendor_completions.d/tare.fish");
    return SUCCEEDED;
}

COMMAND(describe, describe, "DIR", "Write manual pages and shell completions", NULL);
