"""Sanitizers and OpenMP tools work beside Tare: they find what they found, and nothing else."""
import pytest

from support.tare import CC, LLVM, TARE, flags, report, run

# With an argument, the two threads race, and then it reads freed memory.
SUSPECT = """#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int total;
__attribute__((noinline)) int next(int x) { __asm__ volatile(""); return x + 1; }
static void *work(void *is_faulty) {
    int n = 0;
    if (is_faulty) { /* one after the other, since ThreadSanitizer can miss two accesses at one instant */
        static long tickets, turn, shared;
        for (long ticket = __atomic_fetch_add(&tickets, 1, 0); __atomic_load_n(&turn, 0) != ticket;)
            continue;
        ++*(volatile long *)&shared;
        for (__atomic_fetch_add(&turn, 1, 0); __atomic_load_n(&turn, 0) < 2;)
            continue;
    }
    for (int i = 0; i < 300000; i++)
        n = next(n);
    FILE *file = tmpfile();
    fprintf(file, "%d", n), fclose(file);
    pthread_mutex_lock(&mutex), total += n, pthread_mutex_unlock(&mutex);
    return 0;
}
int main(int count, char **words) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(threads + i, 0, work, words[1]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
    char *volatile block = malloc(8);
    free(block);
    printf("%d\\n", words[1] ? *block : total);
}"""

BARRIER = """#include <omp.h>
#include <stdio.h>
int main(void) {
    int x = 0;
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) x = 1;
#pragma omp barrier
#pragma omp task if (0) shared(x)
        if (omp_get_thread_num() == 1) x++;
    }
    printf("%d\\n", x);
}"""

TOOL = """#include <omp-tools.h>
#include <stdio.h>
static _Atomic int tasks, strangers;
static void begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *parallel, unsigned size, int flags,
                  const void *code) {
    strangers += parallel->value != 0;
    parallel->value = 77;
}
static void implicit(ompt_scope_endpoint_t end, ompt_data_t *parallel, ompt_data_t *task, unsigned size,
                     unsigned index, int flags) {
    if (flags & ompt_task_implicit && end == ompt_scope_begin)
        tasks++, strangers += parallel->value != 77 || task->value != 0;
}
static int start(ompt_function_lookup_t look_up, int device, ompt_data_t *data) {
    const ompt_set_callback_t set = (ompt_set_callback_t)look_up("ompt_set_callback");
    set(ompt_callback_parallel_begin, (ompt_callback_t)begin);
    set(ompt_callback_implicit_task, (ompt_callback_t)implicit);
    return 1;
}
static void end(ompt_data_t *data) { printf("%d tasks, %d strangers\\n", tasks, strangers); }
ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {start, end};
    return &tool;
}"""


def has_barrier(result):
    return any(name.startswith("!$omp barrier") and calls == 2 for name, calls in result.calls.items())


@pytest.mark.parametrize("has_flag", [True, False])
@pytest.mark.parametrize("compiler", [CC, "gcc"])
@pytest.mark.parametrize("sanitizer, finding", [("address", "heap-use-after-free"), ("thread", "data race")])
def test_a_sanitizer_finds_the_fault_and_no_other(lab, sanitizer, finding, compiler, has_flag):
    flag = () if not has_flag else flags("--gcc") if compiler == "gcc" else flags()
    run(compiler, *flag, "-O1", "-g", f"-fsanitize={sanitizer}", lab.write("a.c", SUSPECT), "-o", lab.folder / "a")
    command = ("./a",) if has_flag else (TARE, "run", "./a")
    options = {"ASAN_OPTIONS": "symbolize=0", "TSAN_OPTIONS": "symbolize=0"}
    result = lab.measure(*command, memory=1, **options)
    assert (lab.output.stdout, lab.output.stderr) == ("600000\n", f"tare: wrote the run {lab.last}\n")
    assert result.calls["next"] == 600000 if has_flag else result["complete"]
    assert finding in lab.run(*command, "fault", status=None, **options).stderr


@pytest.mark.parametrize("has_flag", [True, False])
def test_archer_keeps_false_races_away(lab, has_flag):
    program = lab.build(lab.write("a.c", BARRIER), "-O2", "-g", "-fopenmp", "-fsanitize=thread", plain=not has_flag)
    result = lab.measure(*(() if has_flag else (TARE, "run")), program, LD_LIBRARY_PATH=f"/usr/lib/llvm-{LLVM}/lib",
                         TSAN_OPTIONS="ignore_noninstrumented_modules=1")
    assert lab.output.stdout == "2\n" and has_barrier(result)


@pytest.mark.parametrize("place", ["executable", "linked", "LD_PRELOAD", "OMP_TOOL_LIBRARIES"])
def test_the_programs_own_openmp_tool_has_its_callbacks_and_its_data(lab, place):
    source = lab.write("tool.c", TOOL)
    tool = lab.build(source, "-shared", "-fPIC", plain=True, output="tool.so")
    options = {"executable": [source], "linked": ["-Wl,--no-as-needed", tool]}.get(place, [])
    for plain in (False, True):
        program = lab.build(lab.write("a.c", BARRIER), "-O2", "-g", *options, "-fopenmp", plain=plain)
        lab.run(*((TARE, "run") if plain else ()), program, **({} if options else {place: tool}))
        assert lab.output.stdout == "2\n2 tasks, 0 strangers\n" and has_barrier(report(lab.last))
