#include "describe/describe.h"

// The words of a help text of the form "auto (default), full or off", separated by blanks; else NULL.
static char *choices_of(const GOptionEntry *option) {
    if (!option->arg_description ||
        !g_regex_match_simple("^(\\w+( \\(.*\\))?(, | or |$)){2,}$", option->description, 0, 0))
        return NULL;
    g_auto(GStrv) words = g_regex_split_simple("(?: \\(.*\\))?(?:, | or |$)", option->description, 0, 0);
    return g_strchomp(g_strjoinv(" ", words));
}

static bool takes_path(const GOptionEntry *option) {
    return g_strv_contains((const char *[]){"FILE", "DIR", "PATH", NULL}, option->arg_description);
}

// Where nothing matches, Bash falls back on the names of files.
GString *bash_completion(void) {
    GString *script =
        g_string_new("_tare() {\n"
                     "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} words=\n"
                     "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}\n"
                     "    [[ $word == = ]] && word=\n"
                     "    case $COMP_CWORD:${COMP_WORDS[1]}:$previous:$word in\n"
                     "    1:* | 2:help:*) words='--help --version");
    FOR_EACH_COMMAND (command)
        g_string_append_printf(script, " %s", command->name);
    g_string_append(script, "' ;;\n");
    FOR_EACH_COMMAND (command) {
        g_autoptr(GString) names = g_string_new("--help");
        FOR_EACH_OPTION (option, command) {
            const char *choices = choices_of(option);
            g_string_append_printf(names, " --%s", option->long_name);
            if (choices)
                g_string_append_printf(script, "    *:%s:--%s:*) words='%s' ;;\n", command->name,
                                       option->long_name, choices);
        }
        g_string_append_printf(script, "    *:%s:*:-*) words='%s' ;;\n", command->name, names->str);
    }
    return g_string_append(script, "    esac\n"
                                   "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
                                   "}\n"
                                   "complete -o default -F _tare tare\n");
}

static void add_quoted(GString *script, const char *text) {
    g_string_append_printf(script, " %s", g_shell_quote(text));
}

static void add_zsh_option(GString *script, const GOptionEntry *option) {
    g_autoptr(GString) text = g_string_new(option->description);
    g_string_replace(text, "]", "\\]", 0);
    const char *choices = choices_of(option), *value = !option->arg_description ? ""
                                                       : takes_path(option)     ? ":path:_files"
                                                                                : ":value: ";
    add_quoted(script, format("*--%s%s[%s]%s", option->long_name, *value ? "=" : "", text->str,
                              choices ? format(":value:(%s)", choices) : value));
}

GString *zsh_completion(void) {
    GString *script = g_string_new("#compdef tare\nlocal -a names=(");
    FOR_EACH_COMMAND (command)
        add_quoted(script, format("%s:%s", command->name, command->summary));
    g_string_append(script, ")\n((CURRENT == 2)) && { _describe command names; return }\n"
                            "shift words\n((CURRENT--))\ncase $words[1] in\n");
    FOR_EACH_COMMAND (command) {
        g_string_append_printf(script, "%s) _arguments --help", command->name);
        FOR_EACH_OPTION (option, command)
            add_zsh_option(script, option);
        g_string_append(script, " '*:file:_files' ;;\n");
    }
    return g_string_append(script, "esac\n");
}

GString *fish_completion(void) {
    GString *script = g_string_new(NULL);
    FOR_EACH_COMMAND (command) {
        g_string_append_printf(script, "complete -c tare -n __fish_use_subcommand -f -a %s -d",
                               command->name);
        add_quoted(script, command->summary);
        FOR_EACH_OPTION (option, command) {
            const char *choices = choices_of(option);
            const char *value = !option->arg_description ? "" : takes_path(option) ? " -r" : " -x";
            g_string_append_printf(script,
                                   "\ncomplete -c tare -n '__fish_seen_subcommand_from %s' -l %s%s -d",
                                   command->name, option->long_name, value);
            add_quoted(script, option->description);
            if (choices)
                g_string_append_printf(script, " -a '%s'", choices);
        }
        g_string_append_c(script, '\n');
    }
    return script;
}
