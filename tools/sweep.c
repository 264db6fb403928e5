// tare sweep
#include "common/run.h"
#include "common/text.h"
#include "model/model.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char **ranges, *folder;
static int repetitions = 3;
static gboolean is_sparse;

struct sweep {
    int count;
    size_t points;
    const char *names[MOST_PARAMETERS + 1];
    char **values[MOST_PARAMETERS];
};

static void clear_sweep(struct sweep *sweep) {
    for (int i = 0; i < sweep->count; i++)
        g_strfreev(sweep->values[i]);
}

// Commas divide the values, unless semicolons do. The program gets each in a form that it cannot misread.
static bool take_values(const char *name, char **values, GError **error) {
    for (char **value = values; *value; value++) {
        double number;
        if (!tare_parse_number(g_strstrip(*value), &number))
            return tare_fail(error, "--vary gives %s the value \"%s\", which is not a number", name, *value);
        if (value > values && (*value)[0] == '0' && strspn(*value, G_CSET_DIGITS) == 3)
            return tare_fail(error, "--vary gives %s the values %s and %s; write thousands without a comma",
                             name, value[-1], *value);
        if (!tare_parse_plain_number(*value, &(double){0})) {
            g_free(*value);
            *value = g_strdup(format_real(number, 15));
        }
        for (char **earlier = values; earlier < value; earlier++)
            if (g_ascii_strtod(*earlier, NULL) == number)
                return tare_fail(
                    error, "--vary gives %s the value %s twice; commas divide values, so write 1500 and 1.5",
                    name, *value);
    }
    return true;
}

static bool add_range(struct sweep *sweep, const char *range, GError **error) {
    const size_t length = strspn(range, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    const char *name = format("%.*s", (int)length, range);
    if (!length || range[length] != '=' || !range[length + 1])
        return tare_fail(error, "--vary has \"%s\", but takes a name and its values, as in n=100,200,400",
                         range);
    if (sweep->count == MOST_PARAMETERS || g_strv_contains(sweep->names, name))
        return tare_fail(error, "--vary takes up to %d different parameters", MOST_PARAMETERS);
    sweep->names[sweep->count] = name;
    const char *list = range + length + 1;
    char **values = sweep->values[sweep->count++] = g_strsplit(list, strchr(list, ';') ? ";" : ",", -1);
    sweep->points *= g_strv_length(values);
    return sweep->points <= MOST_POINTS ? take_values(name, values, error)
                                        : tare_fail(error, "the sweep has more than %d points", MOST_POINTS);
}

// A sparse sweep has a line along each parameter, and the point at which all have their second value. That
// one tells sums from products.
static bool choose_values(const struct sweep *sweep, size_t point, const char **chosen) {
    int raised = 0, second = 0;
    for (int i = 0; i < sweep->count; i++) {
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
        for (int j = 0; j < sweep->count; j++)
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
static bool run_once(const struct sweep *sweep, const char *const *chosen, int repetition, char **command,
                     GError **error) {
    const char *setting = "";
    for (int i = 0; i < sweep->count; i++) {
        setting = format("%s%s%s=%s", setting, i ? "," : "", sweep->names[i], chosen[i]);
        if (g_str_equal(sweep->names[i], "threads"))
            g_setenv("OMP_NUM_THREADS", chosen[i], true);
    }
    const char *name = format("%s/%s-%d", folder, setting, repetition), *log_name = format("%s.log", name);
    if (g_file_test(name, G_FILE_TEST_EXISTS)) {
        fprintf(stderr, "tare: keeping the earlier run %s\n", name);
        return true;
    }
    g_autofree char *output = g_canonicalize_filename(name, NULL);
    g_setenv("TARE_OUTPUT", output, true);
    g_setenv("TARE_PARAMS", setting, true);
    fprintf(stderr, "tare: running %s (%d of %d)\n", setting, repetition, repetitions);
    int log = open(log_name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), status;
    if (log < 0)
        return tare_fail(error, "cannot write %s: %s", log_name, g_strerror(errno));
    g_auto(GStrv) words = fill_in(sweep, chosen, command);
    const bool started =
        g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, write_to_log, &log, NULL, NULL, &status, error);
    close(log);
    if (!started)
        return false;
    if (status != 0) {
        // It must not pass for a finished run when the sweep is resumed.
        const char *failed = format("%s/failed", folder);
        g_mkdir_with_parents(failed, 0777);
        rename(name, format("%s/%s-%" G_GINT64_FORMAT, failed, setting, g_get_real_time()));
        return tare_fail(error, "%s failed at %s; its output is in %s", words[0], setting, log_name);
    }
    g_auto(Run) run = {0};
    return find_run(name, &run, NULL) ||
           tare_fail(error, "%s left no run; build it with `tare flags`, or start it with `tare run`",
                     words[0]);
}

static bool check_options(struct sweep *sweep, char **command, GError **error) {
    for (char **range = ranges; range && *range; range++)
        if (!add_range(sweep, *range, error))
            return false;
    if (sweep->points < 2)
        return tare_fail(error, "name a parameter and its values, as in --vary n=100,200,400,800,1600");
    if (repetitions < 1)
        return tare_fail(error, "--repeat must be at least 1");
    g_autofree char *line = g_strjoinv(" ", command);
    for (const char *const *name = sweep->names; *name; name++)
        if (!strstr(line, format("{%s}", *name)) && !g_str_equal(*name, "threads"))
            return tare_fail(error, "the command has no {%s} to take the values of %s", *name, *name);
    return true;
}

static enum status run_sweep(char **command, GError **error) {
    __attribute__((cleanup(clear_sweep))) struct sweep sweep = {.points = 1};
    if (!check_options(&sweep, command, error))
        return BAD_INPUT;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    folder = folder ? folder : g_date_time_format(now, "tare-sweep-%Y%m%d-%H%M%S");
    if (g_mkdir_with_parents(folder, 0777) != 0) {
        tare_set_error(error, "cannot make %s: %s", folder, g_strerror(errno));
        return BAD_INPUT;
    }
    // Repetitions take turns, so that a slow spell of the machine does not fall on one point.
    for (int repetition = 1; repetition <= repetitions; repetition++)
        for (size_t point = 0; point < sweep.points; point++) {
            const char *chosen[MOST_PARAMETERS];
            if (choose_values(&sweep, point, chosen) && !run_once(&sweep, chosen, repetition, command, error))
                return BAD_INPUT;
        }
    fprintf(stderr, "tare: the runs are in %s\n", folder);
    return model_inputs((char *[]){folder, NULL}, error);
}

static const GOptionEntry options[] = {
    {"vary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &ranges,
     "A parameter and its values, which take the place of {NAME} in the command", "NAME=LIST"},
    NUMBER("repeat", repetitions, "N", "Run each point this often (default: 3)"),
    FLAG("sparse", is_sparse, "Vary one parameter at a time, and add one mixed point"),
    TEXT("output", folder, "DIR", "Keep the runs here, and reuse those it has (default: tare-sweep-TIME)"),
    MODEL_OPTIONS,
    {0},
};

const struct command sweep_command = {
    "sweep",
    "PROGRAM [ARGUMENT...]",
    "Run a program over ranges of parameters, and model the runs",
    "  tare sweep --vary n=100,200,400,800,1600 ./app {n}\n"
    "  tare sweep --vary p=2,4,8,16,32 --vary n=20,30,40,50,60 --sparse --predict p=1024 \\\n"
    "      mpirun -np {p} ./app --size {n}\n",
    options,
    1,
    G_MAXINT,
    run_sweep};
