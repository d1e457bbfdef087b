#include "analysis/samples/holders.h"

#include "base/clock.h"

/* A display server takes less VRAM than this, and a job more. */
static const double job_vram_mib = 1024;

/* A process that has a GPU open takes more. */
static const double context_vram_mib = 100;

/* A card that has worked this long for nobody in sight has a list that hides its users. */
static const double hidden_work_s = 0.5;

/* With only a display server in sight, a card counts as held for a while after such a load. */
static const double real_load = 0.15, load_lingers_s = 30;

static void update_filtered_out(struct holdings *holdings, struct process_sample process,
                                bool is_there)
{
    size_t kept = 0;
    ARRAY_EACH (known, &holdings->filtered_out)
        if (known->who.pid != process.who.pid || known->gpu != process.gpu)
            holdings->filtered_out.items[kept++] = *known;
    holdings->filtered_out.count = kept;
    if (is_there && kept < SAMPLE_PROCESS_LIMIT)
        (void)ARRAY_ADD(&holdings->filtered_out, process);
}

static void take_event(struct holdings *holdings, const struct tick_event *event)
{
    if (event->type != EVENT_GPU_JOINED && event->type != EVENT_GPU_LEFT &&
        event->type != EVENT_GPU_NEIGHBOUR && event->type != EVENT_PROCESS_LIST)
        return;
    int pid = (int)event_get(event, "pid").number;
    int gpu = (int)CLAMP(event_get(event, "gpu_index").number, 0, GPU_LIMIT - 1);
    const char *status = event_get(event, "status").text;
    struct process_sample process = {task_of_process(pid, event_get(event, "name").text),
                                     PROCESS_OTHER_ON_GPU, .gpu = gpu};
    if (event->type == EVENT_PROCESS_LIST)
        holdings->cards[gpu].has_partial_list = !status || strcmp(status, "ok") != 0;
    else if (event->type != EVENT_GPU_NEIGHBOUR)
        update_filtered_out(holdings, process, event->type == EVENT_GPU_JOINED);
    else
        ARRAY_EACH (known, &holdings->filtered_out)
            if (known->who.pid == pid && known->gpu == gpu)
                known->load = measured((double)event_get(event, "util_pct").number);
}

static void take_rows(struct holdings *holdings, const struct run_info *info,
                      const struct tick *tick)
{
    /* monitor, which writes no header, lists processes only in whole seconds. */
    if (tick->processes.count == 0 && !info->host[0] &&
        tick_epoch_ns(tick) - holdings->listed_ns < NS_PER_S + info->interval_ns)
        return;
    holdings->listed.count = 0;
    holdings->listed_ns = tick->processes.count ? tick_epoch_ns(tick) : holdings->listed_ns;
    ARRAY_EACH (row, &tick->processes)
        if (holdings->listed.count < SAMPLE_PROCESS_LIMIT)
            (void)ARRAY_ADD(&holdings->listed,
                            (struct process_sample){task_of_process(row->pid, row->name),
                                                    PROCESS_OTHER_ON_GPU, row->gpu_index,
                                                    !strchr(row->type, 'C'), row->vram_mib.number,
                                                    row->util_pct});
}

static void add_processes(struct holdings *holdings, struct sample *sample,
                          const struct program *program)
{
    bool has_loads = false;
    ARRAY_EACH (process, &holdings->listed) {
        sample_add_process(sample, *process);
        has_loads |= is_present(process->load);
    }
    /* Where processes have loads, one that had no event for its own was all but idle. */
    ARRAY_EACH (process, &holdings->filtered_out) {
        process->load = has_loads ? measured(process->load.number) : process->load;
        sample_add_process(sample, *process);
        process->load = absent(ABSENT_UNSUPPORTED);
    }
    ARRAY_EACH (process, &sample->processes) {
        if (process->role == PROCESS_OTHER_ON_GPU &&
            (!program->is_named || program_member(program, process->who.pid)))
            process->role = PROCESS_OWN_ON_GPU;
        holdings->lists_program |= process->role == PROCESS_OWN_ON_GPU;
    }
}

struct tenancy {
    bool has_any, has_job;
    bool has_foreign; /* of another PID namespace, and so perhaps the program's own */
};

static struct tenancy list_holders(const struct sample *sample, struct gpu_sample *gpu)
{
    struct tenancy tenancy = {0};
    ARRAY_EACH (process, &sample->processes) {
        if (!process_is_on_gpu(process) || process->gpu != gpu->index)
            continue;
        tenancy.has_any = true;
        tenancy.has_foreign |= !process->who.name[0];
        if (process->role == PROCESS_OTHER_ON_GPU) {
            gpu->has_other_program |= !process->only_draws;
            gpu->others_load += CLAMP(process->load.number / 100, 0, 1);
            continue;
        }
        gpu->has_compute_holder |= !process->only_draws;
        tenancy.has_job |= !process->only_draws || process->amount >= job_vram_mib;
        if (gpu->holders.count < HOLDER_LIMIT && !holders_have(&gpu->holders, process->who.pid))
            gpu->holders.pids[gpu->holders.count++] = process->who.pid;
    }
    return tenancy;
}

static enum holding holding_by_program(const struct holdings *holdings, struct card_holding *card,
                                       const struct gpu_sample *gpu, struct tenancy tenancy,
                                       bool has_list)
{
    double used_mib =
        gpu->gauges[GAUGE_VRAM_PCT].number / 100 * gpu->gauges[GAUGE_VRAM_TOTAL].number;
    if (gpu->holders.count > 0)
        return HELD_AS_LISTED;
    bool may_hide = !has_list || card->has_partial_list || tenancy.has_foreign ||
                    card->unlisted_busy_s >= hidden_work_s ||
                    (!tenancy.has_any && used_mib >= job_vram_mib);
    return may_hide && !holdings->lists_program ? HELD_PRESUMABLY : HELD_BY_NOBODY;
}

static enum holding holding_by_anyone(struct card_holding *card, struct tenancy tenancy,
                                      bool has_list)
{
    if (tenancy.has_job)
        return HELD_AS_LISTED;
    /* The load that a job left behind is nobody else's. */
    if (card->holding == HELD_AS_LISTED)
        card->has_had_load = false;
    return card->has_had_load && (!has_list || card->unloaded_s < load_lingers_s) ? HELD_PRESUMABLY
                                                                                  : HELD_BY_NOBODY;
}

/* Another tool's log lists no process, so the VRAM in use says when a job has come and gone. */
static enum holding holding_in_log(struct card_holding *card, const struct gpu_sample *gpu,
                                   enum format format)
{
    if (is_present(gpu->vram_mib) && gpu->vram_mib.number < context_vram_mib &&
        gpu->load.number < real_load)
        card->has_had_load = false;
    if (is_present(gpu->vram_mib) ? gpu->vram_mib.number >= 2 * job_vram_mib : card->has_had_load)
        return HELD_AS_LISTED;
    bool is_held = card->has_had_load || !is_present(gpu->load) || format == FORMAT_MANGOHUD;
    return is_held ? HELD_PRESUMABLY : HELD_BY_NOBODY;
}

static void find_holders(struct holdings *holdings, const struct sample *sample,
                         const struct program *program, struct gpu_sample *gpu,
                         const struct run_info *info)
{
    bool has_list = info->has_table[TABLE_PROCESSES];
    struct card_holding *card = &holdings->cards[gpu->index];
    /* A card that does not answer lists nobody. */
    if (gpu->is_silent) {
        gpu->holding = card->holding;
        gpu->holders = card->holders;
        return;
    }
    struct tenancy tenancy = list_holders(sample, gpu);
    card->unlisted_busy_s += tenancy.has_any ? 0 : gpu->load.number * sample->seconds;
    card->unloaded_s = gpu->load.number >= real_load ? 0 : card->unloaded_s + sample->seconds;
    card->has_had_load |= gpu->load.number >= real_load;
    gpu->holding = format_is_log(info->format) ? holding_in_log(card, gpu, info->format)
                   : program->is_named ? holding_by_program(holdings, card, gpu, tenancy, has_list)
                                       : holding_by_anyone(card, tenancy, has_list);
    gpu->others_load = gpu->holding == HELD_AS_LISTED ? MIN(gpu->others_load, gpu->load.number) : 0;
    card->holding = gpu->holding;
    card->holders = gpu->holders;
}

static bool works_on_another(const struct sample *sample, const struct gpu_sample *gpu, int pid)
{
    ARRAY_EACH (other, &sample->gpus)
        if (other != gpu && other->load.number >= real_load && holders_have(&other->holders, pid))
            return true;
    return false;
}

/* CUDA programs often leave a context on the first card, whichever one they use. */
static void find_stray_context(struct card_holding *card, const struct sample *sample,
                               struct gpu_sample *gpu)
{
    double held_mib = 0;
    card->has_served =
        gpu->holders.count > 0 && (card->has_served || gpu->load.number >= real_load);
    gpu->works_elsewhere = gpu->holders.count > 0 && gpu->load.number < real_load;
    for (int i = 0; gpu->works_elsewhere && i < gpu->holders.count; i++)
        gpu->works_elsewhere = works_on_another(sample, gpu, gpu->holders.pids[i]);
    if (gpu->works_elsewhere || card->is_stray)
        ARRAY_EACH (process, &sample->processes)
            if (process->role == PROCESS_OWN_ON_GPU && process->gpu == gpu->index)
                held_mib = MAX(held_mib, process->amount);
    card->is_stray = (card->is_stray || gpu->works_elsewhere) && !card->has_served &&
                     held_mib > 0 && held_mib < job_vram_mib;
    gpu->holding = card->is_stray ? HELD_BY_NOBODY : gpu->holding;
}

/*
 * In a container the driver's ids match no process, but each rank takes the card of its local
 * number.
 */
static void deal_to_ranks(struct sample *sample, const struct program *program)
{
    int pids[GPU_LIMIT] = {0}, ranks = 0, cards = 0;
    ARRAY_EACH (gpu, &sample->gpus)
        cards += gpu->holding == HELD_PRESUMABLY && gpu->holders.count == 0;
    ARRAY_EACH (pid, &program->ranked) {
        const struct member *member = cards ? program_member(program, *pid) : NULL;
        if (!member || member->rank.local_number < 0 || program_is_wrapper(member->who.name))
            continue;
        if (member->rank.local_number >= cards || pids[member->rank.local_number])
            return;
        pids[member->rank.local_number] = *pid;
        ranks = MAX(ranks, MAX(member->rank.local_count, member->rank.local_number + 1));
    }
    const int *pid = pids;
    ARRAY_EACH (gpu, &sample->gpus)
        if (ranks == cards && gpu->holding == HELD_PRESUMABLY && gpu->holders.count == 0 && *pid++)
            gpu->holders = (struct holders){1, {pid[-1]}};
}

void holdings_take(struct holdings *holdings, struct sample *sample, const struct program *program,
                   const struct run_info *info, const struct tick *tick)
{
    ARRAY_EACH (event, &tick->events)
        take_event(holdings, event);
    take_rows(holdings, info, tick);
    add_processes(holdings, sample, program);
    ARRAY_EACH (gpu, &sample->gpus)
        find_holders(holdings, sample, program, gpu, info);
    deal_to_ranks(sample, program);
    bool has_holders = false;
    ARRAY_EACH (gpu, &sample->gpus)
        has_holders |= gpu->holders.count > 0;
    ARRAY_EACH (gpu, &sample->gpus) {
        gpu->has_hidden_users = has_holders && gpu->holders.count == 0 && !program->is_named;
        find_stray_context(&holdings->cards[gpu->index], sample, gpu);
    }
}

void holdings_free(struct holdings *holdings)
{
    ARRAY_FREE(&holdings->filtered_out);
    ARRAY_FREE(&holdings->listed);
    memset(holdings, 0, sizeof *holdings);
}

bool holdings_cover(const struct sample *sample, const struct program *program,
                    const struct gpu_sample *gpu, int pid)
{
    if (gpu->index == STAND_IN || holders_have(&gpu->holders, pid))
        return true;
    if (gpu->holding == HELD_BY_NOBODY || (!program->is_named && pid))
        return false;
    ARRAY_EACH (other, &sample->gpus)
        if (holders_have(&other->holders, pid))
            return false;
    const struct member *member = program_member(program, pid);
    return !member || !member->end_ns || member->end_ns == sample->end_ns;
}
