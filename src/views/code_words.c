#include "views/code_words.h"

#include "analysis/demangle.h"
#include "base/file.h"
#include "base/translate.h"
#include "views/basic_words.h"

static const struct {
    const char *doing, *advice;
} routines[ROUTINE_COUNT] = {
    [ROUTINE_COLLECTOR] = {N_("collecting garbage"),
                           N_("Call gc.freeze() once the long-lived objects are loaded, raise "
                              "gc.set_threshold(), or keep fewer Python objects alive.")},
    [ROUTINE_COMPILE] =
        {N_("compiling"),
         N_("If it compiles more than once, TORCH_LOGS=recompiles says why. Pad inputs "
            "to a few shapes or pass dynamic=True, and keep the compiler's cache.")},
    [ROUTINE_IMPORT] = {N_("importing modules"),
                        N_("Import less, or once at the start, and keep the environment on a local "
                           "disk. python -X importtime lists the slow modules.")},
    [ROUTINE_CHECKPOINT] = {N_("saving a checkpoint"),
                            N_("Save in the background, as torch.distributed.checkpoint.async_save "
                               "does, or less often, or to faster storage.")},
    [ROUTINE_COLLECTIVE] = {N_("in a collective"),
                            N_("It waits for the other ranks. Look for one that comes late.")},
    [ROUTINE_GPU_WAIT] =
        {N_("waiting for the GPU's result"),
         N_("Wait for the GPU less often. Sum results on the GPU, and call .item() "
            "or .cpu() only every few steps.")},
    [ROUTINE_LOGGING] =
        {N_("logging"),
         N_("Log less often, or from another thread, as logging.handlers.QueueHandler "
            "does.")},
    [ROUTINE_HTTP] = {N_("making an HTTP request"),
                      N_("Make the request on another thread or less often, keep its connection "
                         "open, and give it a timeout.")},
    [ROUTINE_DECODE] = {N_("decoding"),
                        N_("Decode ahead of time or on the GPU, store smaller images, or use more "
                           "workers if cores are free.")},
    [ROUTINE_COLLATE] =
        {N_("collating a batch"),
         N_("Make the collate function cheaper: build each tensor in one call, such "
            "as torch.stack or pad_sequence, and not item by item.")},
    [ROUTINE_TOKENIZER] = {N_("tokenising"),
                           N_("Tokenise ahead of time, or in batches in a DataLoader's workers.")},
    [ROUTINE_DATA_LOADER] = {N_("loading a batch"), NULL},
    [ROUTINE_EVENT_LOOP] = {N_("in its event loop"), NULL},
};

static const char *const remedies[OBSTACLE_COUNT] = {
    [OBSTACLE_OTHER_USER] =
        N_("it belongs to another user. Run gpuwhy as that user, or with sudo."),
    [OBSTACLE_YAMA] =
        N_("Yama lets only its ancestors read it. Use sudo, start the program with gpuwhy "
           "run, or allow it with: sudo sysctl kernel.yama.ptrace_scope=0"),
    [OBSTACLE_YAMA_ADMIN] =
        N_("Yama lets only root read it. Use sudo, or allow it with: sudo sysctl "
           "kernel.yama.ptrace_scope=0"),
    [OBSTACLE_YAMA_FOREVER] =
        N_("Yama lets nobody read it until the next boot. Set "
           "kernel.yama.ptrace_scope to 1 or 0 in /etc/sysctl.d, and reboot."),
    [OBSTACLE_CONTAINER] = N_("this container may not read it. Start the container with --cap-add "
                              "SYS_PTRACE, or run gpuwhy on the host."),
    [OBSTACLE_PROTECTED] =
        N_("it has made itself unreadable, as a setuid program does, or a security "
           "module guards it. Use sudo, unless you did."),
    [OBSTACLE_NO_PERF] =
        N_("the kernel may not sample its native code while that runs. Use sudo, or "
           "allow it with: sudo sysctl kernel.perf_event_paranoid=2. A container "
           "needs --cap-add PERFMON."),
};

enum {
    LINES_TOLD = 3,
    FOREIGN_RUN_LIMIT = 5, /* frames in a row that are not the user's */
};

/* Of the function's loss: the lines that have this much together are told. */
static const double enough_lines = 0.7;

void words_function(struct buffer *out, const struct code_frame *frame)
{
    if (frame->is_native)
        demangle(out, frame->function);
    else
        buffer_text(out, frame->function);
}

static void begin_frame(struct buffer *out, const struct code_frame *frame)
{
    words_function(out, frame);
    buffer_format(out, " (%s", path_last_part(frame->file));
    if (frame->line)
        buffer_format(out, ":%d", frame->line);
}

void words_frame(struct buffer *out, const struct code_frame *frame)
{
    if (!*frame->file || *frame->file == '[') {
        words_function(out, frame);
        buffer_format(out, "%s%s", *frame->file ? " " : "", frame->file);
        return;
    }
    begin_frame(out, frame);
    buffer_char(out, ')');
}

static void append_lines(struct buffer *out, const struct code_profile *code,
                         const struct site *first)
{
    double share = code->shares->share;
    begin_frame(out, &first->line->frame);
    for (int i = 1;
         i < MIN(code->count, LINES_TOLD) && share < enough_lines * code_profile_share(code); i++) {
        const struct site *site = sites_get(code->sites, code->shares[i].site);
        share += code->shares[i].share;
        if (site && site->line->frame.line && site->routine != ROUTINE_COLLECTOR)
            buffer_format(out, ", %d", site->line->frame.line);
    }
    buffer_char(out, ')');
}

/*
 * Only the thread that feeds the GPU waits for it, and a worker's .item() is of a tensor in memory.
 */
static enum routine routine_of(const struct finding *finding)
{
    enum routine routine = site_routine(code_profile_site(&finding->code));
    /* A trace's own words say these already. */
    if ((routine == ROUTINE_GPU_WAIT && finding->operation[0]) ||
        finding->detail == DETAIL_LOADER_WORKERS ||
        (finding->detail == DETAIL_LOADER && routine == ROUTINE_DATA_LOADER))
        return ROUTINE_NONE;
    return routine == ROUTINE_GPU_WAIT && finding->chain_length > 1 ? ROUTINE_NONE : routine;
}

void words_code(struct buffer *out, const struct finding *finding)
{
    const struct code_profile *code = &finding->code;
    const struct site *site = code_profile_site(code), *own = code_profile_own_site(code);
    const struct site *caller =
        site && code->needs_caller ? sites_get(code->sites, site->caller) : NULL;
    enum routine routine = routine_of(finding);
    /* Where such a thread happens to be is no news. */
    if (finding->root_cause == CAUSE_CPU_STARVED || finding->detail == DETAIL_SHORT_GAPS ||
        cause_is_by_design(finding->root_cause))
        return;
    if (site && site->line->author > AUTHOR_SYSTEM) {
        buffer_text(out, _(", in "));
        append_lines(out, code, site);
    }
    if (caller) {
        buffer_text(out, _(", called by "));
        words_frame(out, &caller->line->frame);
    }
    if (routine &&
        !(routine == ROUTINE_COLLECTIVE && finding->root_cause == CAUSE_COMMUNICATION_BOUND) &&
        !(routine == ROUTINE_GPU_WAIT && finding->chain->kind == WAIT_GPU))
        buffer_format(out, ", %s", translate(routines[routine].doing));
    if (own && own != site) {
        buffer_text(out, _("; it waited in "));
        words_frame(out, &own->line->frame);
    }
}

const struct stack *finding_stack(const struct finding *finding)
{
    const struct site *site = code_profile_site(&finding->code);
    site = site ? site : sites_get(finding->code.sites, finding->code.waiter);
    return site ? site->example : NULL;
}

void words_stack(struct buffer *out, const struct stack *stack)
{
    while (stack) {
        size_t run = 0;
        for (const struct stack *level = stack; level && level->author != AUTHOR_USER;
             level = level->caller)
            run++;
        for (size_t i = 0; i < MAX(run, 1); i++, stack = stack->caller) {
            bool is_left_out = run > FOREIGN_RUN_LIMIT && i >= FOREIGN_RUN_LIMIT - 2 && i + 1 < run;
            if (!is_left_out)
                words_frame(out, &stack->frame);
            else if (i == FOREIGN_RUN_LIMIT - 2)
                buffer_format(out, _("and %zu more"), run - FOREIGN_RUN_LIMIT + 1);
            else
                continue;
            buffer_char(out, '\n');
        }
    }
}

const char *advice_for_code(const struct finding *finding)
{
    const struct site *site = code_profile_site(&finding->code);
    enum routine routine = routine_of(finding);
    enum cause root = finding->root_cause;
    bool is_own_work =
        root == CAUSE_CPU_BOUND || root == CAUSE_DISK_IO || root == CAUSE_NETWORK_WAIT;
    bool is_on_feeder = finding->chain_length == 1;
    if (!site)
        return NULL;
    if (is_own_work && is_on_feeder && routine != ROUTINE_COLLECTOR && routine != ROUTINE_IMPORT &&
        (site->is_in_loader || stack_is_in_loader(site->example)))
        return _("The DataLoader loads on the thread that feeds the GPU. Give it workers, with "
                 "num_workers, and set pin_memory=True.");
    /* A worker's requests are for its data, and the advice for those is the DataLoader's. */
    if (routine == ROUTINE_HTTP && !is_on_feeder && site->is_in_loader)
        return NULL;
    if (routines[routine].advice && (is_own_work || root == CAUSE_SYNC_BOUND ||
                                     routine == ROUTINE_COMPILE || routine == ROUTINE_COLLECTIVE))
        return translate(routines[routine].advice);
    if (root == CAUSE_CPU_BOUND && (is_on_feeder || finding->cause == CAUSE_LOCK_WAIT))
        return _("Make that code cheaper, move it to workers, or do it ahead of time.");
    if (root == CAUSE_CPU_BOUND && finding->cause == CAUSE_GIL_WAIT)
        return _(
            "Move that code into a process of its own, or into a library that releases the GIL.");
    return NULL;
}

bool stacks_are_missed(const struct explanation *explanation, const struct finding *culprit)
{
    bool lacks_line = culprit && culprit->chain_length > 0 && !code_profile_site(&culprit->code);
    bool lacks_running = explanation->status == STATUS_UNKNOWN ||
                         (lacks_line && culprit->root_cause == CAUSE_CPU_BOUND);
    for (enum stack_obstacle obstacle = 1; obstacle < OBSTACLE_COUNT; obstacle++)
        if (explanation->withheld[obstacle].count > 0 &&
            (obstacle == OBSTACLE_NO_PERF ? lacks_running
                                          : lacks_line || explanation->stack_reads == 0))
            return true;
    return false;
}

void words_withheld_stacks(struct buffer *out, const struct explanation *explanation)
{
    for (enum stack_obstacle obstacle = 1; obstacle < OBSTACLE_COUNT; obstacle++) {
        const struct withheld_stacks *withheld = &explanation->withheld[obstacle];
        if (withheld->count == 0)
            continue;
        buffer_text(out, _("No stacks of "));
        words_task(out, &withheld->who);
        if (withheld->count > 1)
            buffer_format(out, _(", and %d like it"), withheld->count - 1);
        buffer_text(out, ": ");
        if (obstacle == OBSTACLE_PYTHON_VERSION)
            buffer_format(out, _("its Python is %s, and gpuwhy reads 64-bit CPython 3.9 to 3.14."),
                          withheld->version);
        else
            buffer_text(out, translate(remedies[obstacle]));
        buffer_char(out, '\0');
    }
}
