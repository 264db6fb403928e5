// The part of adapter.h that is about several processes sharing a run.
#include "record/adapter.h"
#include "record/buffer.h"
#include "record/clock.h"
#include "record/process.h"
#include "record/run.h"
#include "record/stack.h"

#include <stdarg.h>
#include <stdio.h>

static void note_job(uint32_t size, uint32_t paradigm) {
    tare_process->job_size = size;
    tare_process->paradigm = paradigm;
    tare_run_note_clock();
}

void tare_job_found(struct tare_job_place *place, uint32_t size, uint32_t paradigm) {
    tare_thread();
    *place = (struct tare_job_place){0};
    if (!tare_run_is_open())
        return;
    note_job(size, paradigm);
    tare_clock_estimate_rate(tare_process->first);
    snprintf(place->directory, sizeof place->directory, "%s", tare_run_directory());
    place->name_offset = (uint32_t)(tare_run_name() - tare_run_directory());
    place->ticks_per_second = (double)tare_ticks_per_second;
}

void tare_job_join(const struct tare_job_place *place, uint32_t rank, uint32_t size, uint32_t paradigm) {
    tare_thread();
    note_job(size, paradigm);
    if (!tare_run_is_open() || !*place->directory)
        return;
    tare_clock_estimate_rate(tare_process->first);
    sigset_t signals;
    tare_lock(&signals);
    tare_buffers_hold(true);
    tare_run_move(place->directory, place->name_offset, rank);
    tare_buffers_hold(false);
    tare_unlock(&signals);
}

struct tare_process_file *tare_job_process(void) {
    return tare_process;
}

const char *tare_job_parent_directory(char path[4096]) {
    return tare_run_parent(path);
}

void (*tare_flush_devices)(void);

const char *tare_job_settle(void) {
    if (!tare_run_is_open() || tare_process->ended)
        return NULL;
    if (tare_flush_devices)
        tare_flush_devices();
    tare_run_note_clock();
    return tare_run_directory();
}

void tare_job_with_room(void (*work)(void *unused)) {
    tare_with_room(work, NULL);
}

void tare_job_leave(void) {
    tare_finishes_at_any_exit = true;
}

void tare_speak_for_job(void) {
    tare_speaks = true;
}

void tare_adapter_say(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tare_say("%s", text);
}
