// tare sweep
#include "common/run.h"
#include "model/model.h"

#include <fcntl.h>

static char **ranges, *folder;
static int repetitions = 3;
static gboolean is_sparse;

struct sweep {
    uint32_t count;
    size_t points;
    const char *names[MOST_PARAMETERS + 1];
    char **values[MOST_PARAMETERS];
};

// Commas divide the values, unless semicolons do. The program gets each in a form that it cannot misread.
static char **parse_values(const char *name, const char *list) {
    char **values = g_strsplit(list, strchr(list, ';') ? ";" : ",", MOST_POINTS + 1);
    for (char **value = values; *value && value < values + MOST_POINTS; value++) {
        double number;
        require(tare_parse_number(g_strstrip(*value), &number),
                "--vary gives %s the value \"%s\", which is not a number", name, *value);
        if (value > values && (*value)[0] == '0' && strspn(*value, G_CSET_DIGITS) == 3)
            fail("--vary gives %s the values %s and %s; write thousands without a comma", name, value[-1],
                 *value);
        if (!tare_parse_plain_number(*value, &(double){0}))
            *value = g_strdup(format_real(number, 15));
        if (ANY(i, value - values, g_ascii_strtod(values[i], NULL) == number))
            fail("--vary gives %s the value %s twice; commas divide values, so write 1500 and 1.5", name,
                 *value);
    }
    return values;
}

static void add_range(struct sweep *sweep, const char *range) {
    const size_t length = strspn(range, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    const char *name = g_strndup(range, length);
    require(length && range[length] == '=' && range[length + 1],
            "--vary has \"%s\", but takes a name and its values, as in n=100,200,400", range);
    require(sweep->count < MOST_PARAMETERS && !g_strv_contains(sweep->names, name),
            "--vary takes up to %d different parameters", MOST_PARAMETERS);
    sweep->names[sweep->count] = name;
    sweep->values[sweep->count] = parse_values(name, range + length + 1);
    sweep->points *= g_strv_length(sweep->values[sweep->count++]);
    require(sweep->points <= MOST_POINTS, "the sweep has more than %d points", MOST_POINTS);
}

// A sparse sweep has a line along each parameter, and the point at which all have their second value. That
// one tells sums from products.
static bool choose_values(const struct sweep *sweep, size_t point, const char **chosen) {
    uint32_t raised = 0, second = 0;
    for (uint32_t i = 0; i < sweep->count; i++) {
        const size_t count = g_strv_length(sweep->values[i]), index = point % count;
        chosen[i] = sweep->values[i][index];
        raised += index > 0;
        second += index == MIN(1, count - 1);
        point /= count;
    }
    return !is_sparse || raised <= 1 || second == sweep->count;
}

static char **fill_in(const struct sweep *sweep, const char *const *chosen, char **command) {
    char **words = g_new0(char *, g_strv_length(command) + 1);
    for (size_t i = 0; command[i]; i++) {
        GString *word = g_string_new(command[i]);
        for (uint32_t j = 0; j < sweep->count; j++)
            g_string_replace(word, format("{%s}", sweep->names[j]), chosen[j], 0);
        words[i] = g_string_free(word, false);
    }
    return words;
}

static void write_to_log(void *log) {
    dup2(*(int *)log, STDOUT_FILENO);
    dup2(*(int *)log, STDERR_FILENO);
}

// Runs that an earlier sweep into this folder finished are kept.
static void run_once(const struct sweep *sweep, const char *const *chosen, int repetition, char **command) {
    const char *setting = JOIN(i, sweep->count, ",", format("%s=%s", sweep->names[i], chosen[i])),
               *name = g_strdup_printf("%s/%s-%d", folder, setting, repetition),
               *log_name = g_strconcat(name, ".log", NULL);
    if (g_file_test(name, G_FILE_TEST_EXISTS)) {
        fprintf(stderr, "tare: keeping the earlier run %s\n", name);
        return;
    }
    for (uint32_t i = 0; i < sweep->count; i++)
        if (g_str_equal(sweep->names[i], "threads"))
            g_setenv("OMP_NUM_THREADS", chosen[i], true);
    g_setenv("TARE_OUTPUT", g_canonicalize_filename(name, NULL), true);
    g_setenv("TARE_PARAMS", setting, true);
    fprintf(stderr, "tare: running %s (%d of %d)\n", setting, repetition, repetitions);
    int log = open(log_name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), status;
    require(log >= 0, "cannot write %s: %s", log_name, g_strerror(errno));
    g_auto(GStrv) words = fill_in(sweep, chosen, command);
    MUST(g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, write_to_log, &log, NULL, NULL, &status,
                      &failure));
    close(log);
    if (status != 0) { // it must not pass for a finished run when the sweep is resumed
        g_mkdir_with_parents(g_build_filename(folder, "failed", NULL), 0777);
        rename(name, g_strdup_printf("%s/failed/%s-%" G_GINT64_FORMAT, folder, setting, g_get_real_time()));
        fail("%s failed at %s; its output is in %s", words[0], setting, log_name);
    }
    require(look_for_run(name, &(Run){0}, NULL),
            "%s left no run; build it with `tare flags`, or start it with `tare run`", words[0]);
}

static enum status run_sweep(char **command) {
    struct sweep sweep = {.points = 1};
    for (char **range = ranges; range && *range; range++)
        add_range(&sweep, *range);
    require(sweep.points > 1, "name a parameter and its values, as in --vary n=100,200,400,800,1600");
    require(repetitions > 0, "--repeat must be at least 1");
    for (const char *const *name = sweep.names; *name; name++)
        if (!strstr(g_strjoinv(" ", command), format("{%s}", *name)) && !g_str_equal(*name, "threads"))
            fail("the command has no {%s} to take the values of %s", *name, *name);
    folder = folder ? folder : g_date_time_format(g_date_time_new_now_local(), "tare-sweep-%Y%m%d-%H%M%S");
    require(g_mkdir_with_parents(folder, 0777) == 0, "cannot make %s: %s", folder, g_strerror(errno));
    // Repetitions take turns, so that a slow spell of the machine does not fall on one point.
    const char *chosen[MOST_PARAMETERS];
    for (int repetition = 1; repetition <= repetitions; repetition++)
        for (size_t point = 0; point < sweep.points; point++)
            if (choose_values(&sweep, point, chosen))
                run_once(&sweep, chosen, repetition, command);
    fprintf(stderr, "tare: the runs are in %s\n", folder);
    return model_inputs((char *[]){folder, NULL});
}

COMMAND(sweep, run_sweep, "PROGRAM [ARGUMENT...]",
        "Run a program over ranges of parameters, and model the runs",
        "  tare sweep --vary n=100,200,400,800,1600 ./app {n}\n"
        "  tare sweep --vary p=2,4,8,16,32 --vary n=20,30,40,50,60 --sparse --predict p=1024 \\\n"
        "      mpirun -np {p} ./app --size {n}\n",
        {"vary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &ranges,
         "A parameter and its values, which take the place of {NAME} in the command", "NAME=LIST"},
        NUMBER("repeat", repetitions, "N", "Run each point this often (default: 3)"),
        FLAG("sparse", is_sparse, "Vary one parameter at a time, and add one mixed point"),
        TEXT("output", folder, "DIR",
             "Keep the runs here, and reuse those it has (default: tare-sweep-TIME)"),
        MODEL_OPTIONS);
