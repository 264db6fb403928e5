#include "common/facts.h"

const char *const fact_headings[FACTS] = {
    [COMMAND] = "Command", [PARAMETERS] = "Parameters", [RANKS] = "Ranks",       [THREADS] = "Threads",
    [HOSTS] = "Host",      [COMPILERS] = "Compiler",    [REVISION] = "Revision", [MODE] = "Mode",
    [NOTE] = "Note"};

static GArray *list_hosts(const Summary *summary) {
    g_autoptr(GHashTable) index = new_row_index();
    GArray *hosts = NEW_ROWS(const char *);
    TARE_FOR_EACH_POINTER (struct tare_process_profile, process, summary->processes)
        if (*process->host)
            obtain_row(hosts, index, &process->host, "%s", process->host);
    return hosts;
}

json_t *describe_run(const Summary *summary) {
    const struct tare_run_profile *run = summary->run;
    g_autoptr(GArray) hosts = list_hosts(summary);
    json_t *row =
        JSON_OBJECT(MEMBER("run", summary->source.name), MEMBER("runtime_s", summary->runtime),
                    MEMBER("parameters", tare_parameters_to_json(summary->parameters)),
                    MEMBER("hosts", tare_json_texts(hosts)), MEMBER("threads", count_threads(summary)),
                    MEMBER("complete", run->is_complete), MEMBER("live", summary->source.is_live),
                    MEMBER("program", run->program), MEMBER("command", tare_json_texts(run->command)),
                    MEMBER("date", run->date), MEMBER("ranks", run->ranks), MEMBER("mode", mode_name(run)),
                    MEMBER("compilers", tare_json_texts(run->compilers)),
                    MEMBER("revision", *run->revision ? JSON_VALUE(run->revision) : json_null()),
                    MEMBER("note", run->note));
    if (run->is_archive)
        JSON_ADD(row, MEMBER("command", json_null()), MEMBER("date", json_null()),
                 MEMBER("compilers", json_null()), MEMBER("note", json_null()));
    return row;
}

static const char *as_argument(const char *word) {
    g_autofree char *quoted = g_shell_quote(word);
    return *word && !strpbrk(word, " \t\n'\"\\$`;&|<>()*?[]{}#~!") ? word : tare_intern(quoted);
}

struct facts facts_of(const Summary *summary) {
    enum { SHORT_COMMIT = 10, MOST_HOSTS = 3 };
    const struct tare_run_profile *run = summary->run;
    g_autoptr(GArray) hosts = list_hosts(summary);
    const struct tare_parameter *all = (const struct tare_parameter *)summary->parameters->data;
    const char *parameters = JOIN(i, summary->parameters->len, ",",
                                  format("%s=%s", all[i].name, format_parameter(&all[i]))),
               *unread = run->unread_parameters;
    return (struct facts){{
        [COMMAND] = join_texts(run->command, " ", as_argument),
        [PARAMETERS] = format("%s%s%s", parameters, *parameters && *unread ? ", " : "", unread),
        [RANKS] = format("%u", run->ranks),
        [THREADS] = format("%u", count_threads(summary)),
        [HOSTS] = hosts->len > MOST_HOSTS
                      ? format("%s and %u more", g_array_index(hosts, char *, 0), hosts->len - 1)
                      : join_texts(hosts, ", ", tare_intern),
        [COMPILERS] = join_texts(run->compilers, ", ", tare_intern),
        [REVISION] =
            format("%.*s%s", SHORT_COMMIT, run->revision, g_str_has_suffix(run->revision, "+") ? "+" : ""),
        [MODE] = tare_intern(mode_name(run)),
        [NOTE] = tare_intern(run->note),
    }};
}
