// The five entry points, and the regions that events become. Contexts last as long as the process.
#include "adapters/gasp/gasp_adapter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum { DEEPEST = 1024, MOST_USER_EVENTS = 4096 };

static const struct {
    long tag;
    struct tare_call region;
    bool is_cheap;
} events[] = {
#define X(identifier, name, role, is_cheap) {GASP_##identifier, TARE_CALL(name, "UPC", UPC, role), is_cheap},
    EVENTS(X)
#undef X
};

// An event at a line of the source.
struct site {
    struct site_key {
        const char *file;
        unsigned tag;
        int line;
    } key;
    enum event event;
    struct tare_call region;
    UT_hash_handle hh;
};

struct open_event {
    unsigned tag;
    enum event event;
    struct call call;
};

struct _gasp_context_S {
    struct upc_thread thread;
    bool is_upc;
    int control;
    struct site *sites;
    unsigned depth, too_deep, user_count;
    struct open_event open[DEEPEST];
    struct tare_call user[MOST_USER_EVENTS];
};

// NOLINTNEXTLINE(readability-non-const-parameter): as the specification declares it
gasp_context_t gasp_init(gasp_model_t model, int *count, char ***arguments) {
    (void)count, (void)arguments;
    if (!tare_is_measuring())
        return NULL;
    tare_start_thread(TARE_NONE);
    const struct upc_thread thread = model == GASP_MODEL_UPC ? join_threads() : (struct upc_thread){0};
    gasp_context_t context = calloc(1, sizeof *context);
    if (context) {
        context->thread = thread;
        context->is_upc = model == GASP_MODEL_UPC;
        context->control = 1;
    }
    return context;
}

int gasp_control(gasp_context_t context, int on) {
    if (!context)
        return 1;
    const int previous = context->control;
    context->control = on;
    return previous;
}

// The last tag there is room for takes all further events.
unsigned int gasp_create_event(gasp_context_t context, const char *name, const char *description) {
    (void)description;
    const unsigned range = (GASP_UPC_USEREVT_END) - (GASP_UPC_USEREVT_START) + 1;
    const unsigned last = (range < MOST_USER_EVENTS ? range : MOST_USER_EVENTS) - 1;
    unsigned index = 0;
    name = name ? name : "user event";
    while (context && index < context->user_count && index < last &&
           strcmp(context->user[index].name, name) != 0)
        index++;
    if (context && index == context->user_count) {
        const char *copy = index == last ? "further user events" : strdup(name);
        context->user[context->user_count++] =
            (struct tare_call)TARE_CALL(copy ? copy : "user event", "", USER, CODE);
    }
    return (GASP_UPC_USEREVT_START) + index;
}

static struct site *add_site(gasp_context_t context, struct site_key key, va_list arguments) {
    enum event event = 0;
    while (event < USER_EVENT && events[event].tag != key.tag)
        event++;
    struct site *site = event < USER_EVENT ? calloc(1, sizeof *site) : NULL;
    if (!site)
        return NULL;
    *site = (struct site){.key = key, .event = event, .region = events[event].region};
    const char *signature = event == C_FUNC ? va_arg(arguments, const char *) : NULL;
    char *name = signature ? strdup(signature) : NULL, *file = key.file ? strdup(key.file) : NULL;
    site->region.name = name ? name : site->region.name;
    site->region.file = file ? file : site->region.file;
    site->region.line = key.line > 0 ? (uint32_t)key.line : 0;
    if (event == C_FUNC)
        site->region.kind = TARE_REGION_USER | OTF2_REGION_ROLE_FUNCTION << 8;
    HASH_ADD(hh, context->sites, key, sizeof key, site);
    return site;
}

// The region is null for an event that the specification does not have.
static struct open_event identify(gasp_context_t context, struct site_key key, va_list arguments) {
    const unsigned index = key.tag - (GASP_UPC_USEREVT_START);
    if (index < context->user_count)
        return (struct open_event){key.tag, USER_EVENT, {.region = &context->user[index]}};
    struct site *site;
    HASH_FIND(hh, context->sites, &key, sizeof key, site);
    if (!site && context->is_upc)
        site = add_site(context, key, arguments);
    return (struct open_event){
        key.tag, site ? site->event : USER_EVENT, {.region = site ? &site->region : NULL}};
}

// The other threads wait for these, so they are recorded even while this one has turned measurement off.
static bool has_partners(enum event event) {
    return event == UPC_NOTIFY || event == UPC_WAIT || event == UPC_BARRIER ||
           (event >= UPC_ALL_BROADCAST && event <= UPC_ALL_PREFIX_REDUCE);
}

static void start(gasp_context_t context, struct site_key key, va_list arguments) {
    if (context->depth == DEEPEST) {
        context->too_deep++;
        return;
    }
    struct open_event *open = &context->open[context->depth++];
    *open = identify(context, key, arguments);
    struct call *call = &open->call;
    if (!call->region || !(context->control || has_partners(open->event)))
        call->region = NULL;
    else if (open->event == UPC_LOCK_ATTEMPT)
        call->poll_start = tare_call_time();
    else if (open->event == USER_EVENT || !events[open->event].is_cheap ||
             tare_call_is_worth_timing(call->region) || tare_call_is_affordable(call->region, 2))
        call->token = tare_construct_enter(call->region, false);
    if (call->token)
        start_event(&context->thread, call, open->event, arguments);
}

// User events need not nest: an end closes those that started later too.
static void end(gasp_context_t context, unsigned tag, va_list arguments) {
    if (context->too_deep) {
        context->too_deep--;
        return;
    }
    unsigned depth = context->depth;
    while (depth && context->open[depth - 1].tag != tag)
        depth--;
    if (!depth)
        return;
    while (context->depth > depth)
        tare_call_leave(context->open[--context->depth].call.token, false);
    struct open_event *open = &context->open[--context->depth];
    if (open->call.region)
        end_event(&context->thread, &open->call, open->event, arguments);
    tare_call_leave(open->call.token, open->call.stamped);
}

void gasp_event_notifyVA(gasp_context_t context, unsigned int tag, gasp_evttype_t type, const char *file,
                         int line, int column, va_list arguments) {
    (void)column;
    if (!context)
        return;
    const int saved_errno = errno;
    va_list copy;
    va_copy(copy, arguments);
    if (type != GASP_END)
        start(context, (struct site_key){file, tag, line}, copy);
    va_end(copy);
    if (type != GASP_START)
        end(context, tag, arguments);
    errno = saved_errno;
}

void gasp_event_notify(gasp_context_t context, unsigned int tag, gasp_evttype_t type, const char *file,
                       int line, int column, ...) {
    va_list arguments;
    va_start(arguments, column);
    gasp_event_notifyVA(context, tag, type, file, line, column, arguments);
    va_end(arguments);
}
